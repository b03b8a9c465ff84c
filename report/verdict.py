"""The answer in a sentence or two, from scores alone: which condition or model did best, and how sure that is."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from readerlab.analysis.factors.dose_saved import EQUIVALENT_RATIO, OVERALL
from readerlab.analysis.headline import deciding_measure, is_at_the_ceiling, ranking_measure, rivals, share_the_ceiling
from readerlab.analysis.measures.catalogue import describe
from readerlab.analysis.measures.coefficients import COEFFICIENTS
from readerlab.analysis.results import Results
from readerlab.core.text import counted, listed
from readerlab.report.terms import mean_title, measure_family, measure_title, more_is_better, titled
from readerlab.report.wording import (
    NON_INFERIOR_BELOW,
    ResultRow,
    ShownEstimate,
    condition_label,
    conditions_listed,
    in_each_condition,
    is_capped,
    listing,
    p_clause,
    ratio_sentence,
    reader_label,
    sentence,
    with_estimate_or_limit,
)

_SIGNIFICANT = 0.05
_ROUNDING = 1e-5
"""Two ways to the same observer give scores whose ratio is this near to 1."""
_MOST_LISTED = 3
_CHANCE_AUC = 0.5


def verdict(results: Results) -> list[str]:
    """Sentences on the readers or, without any, on the first model."""
    differences = results.differences
    ratios = differences[differences["measure"] == EQUIVALENT_RATIO]
    if len(ratios):
        return ratio_verdict(ratios)
    if not results.headline:
        return []
    measure = deciding_measure(results)
    scored = results.results[results.results["measure"] == measure]
    rows = with_estimate_or_limit(scored)
    if rows.empty:
        return []
    findings = [*_findings(results, rows), *_blank_conditions(scored, rows), *_at_chance(rows)]
    if measure != ranking_measure(results):
        return [sentence(f"{titled(ranking_measure(results))} is too near its ceiling of 1 to rank by"), *findings]
    if share_the_ceiling(rivals(rows)):
        findings.append(_at_the_ceiling(rivals(rows)))
    return findings


def _at_the_ceiling(rows: pd.DataFrame) -> str:
    count = int(is_at_the_ceiling(rows).sum())
    if count == len(rows):
        return "Scores so near 1 leave little room for a difference to show."
    return f"Of the {len(rows)} scores, {count} are so near 1 that a difference between them has little room to show."


def _blank_conditions(scored: pd.DataFrame, rows: pd.DataFrame) -> Iterator[str]:
    """Conditions with no estimate are in no other sentence, though one of them may be the best or the worst."""
    measure, means = rows["measure"].iloc[0], rows[rows["reader"].isna()]
    if len(means):
        scored, rows = scored[scored["kind"] != "observer"], means
    blank = [condition_label(name) for name in scored["condition"].unique() if name not in set(rows["condition"])]
    if blank:
        title = f"the {mean_title(measure)}" if len(means) and means["readers"].max() > 1 else titled(measure)
        only = f"is in {condition_label(rows['condition'].iloc[0])}, and " if rows["condition"].nunique() == 1 else ""
        yield f"That {only}leaves out {_some(blank)}, where {title} could not be estimated."


def _at_chance(rows: pd.DataFrame) -> Iterator[str]:
    """Among ROC areas that may all be chance's, the highest means nothing."""
    if len(rows) > 1 and rows["measure"].iloc[0] == "auc" and (rows["low"] <= _CHANCE_AUC).all():
        yield "No ROC area was clearly above 0.5, which guessing gives."


def _findings(results: Results, rows: pd.DataFrame) -> list[str]:
    """From the estimates of the measure that ranks."""
    differences, measure = results.differences, rows["measure"].iloc[0]
    columns = differences.columns.union(["reader", "comparison"])
    pairs = differences[differences["measure"] == measure].reindex(columns=columns)
    means = rows[rows["reader"].isna()]
    if len(means):
        sentences = list(_on_conditions(means, pairs[pairs["comparison"] == "conditions"]))
        sentences += _against_models(means, pairs[pairs["comparison"] == "readers"])
        if len(means) == 1:
            sentences += _on_agreement(results, measure)
        return sentences
    if rows["condition"].nunique() == 1:
        return [_on_models(rows)]
    first = rows["reader"].iloc[0]
    pairs = pairs[pairs["reader"] == first]
    pairs = pairs.assign(**{side: _without_model(pairs[side], first) for side in "ab"})
    return [*_on_conditions(rows[rows["reader"] == first], pairs), *_other_models(rows, pairs)]


def ratio_verdict(ratios: pd.DataFrame) -> list[str]:
    """The overall doses saved by the readers or, without any, by the first few models."""
    if "at" in ratios and (ratios["at"] == OVERALL).any():
        ratios = ratios[ratios["at"] == OVERALL]
    if ratios["reader"].isna().any():
        ratios = ratios[ratios["reader"].isna()]
    return [ratio_sentence(row) for row in ratios.to_dict("records")[:_MOST_LISTED]]


def _without_model(labels: pd.Series, model: str) -> list[str]:
    return [label.removesuffix(f" ({model})") for label in labels]


def _whose(rows: pd.DataFrame) -> str:
    """The model, or the readers, to whom some rows belong."""
    row = rows.iloc[0]
    if pd.notna(row["reader"]):
        return str(row["reader"])
    noun = "simulated reader" if row.get("kind") == "simulated" else "reader"
    counts = rows["readers"].dropna().unique() if "readers" in rows else []
    if len(counts) != 1:
        return f"the {noun}s"
    return f"the {noun}" if counts[0] == 1 else f"the {counted(int(counts[0]), noun)}"


def _leaders(rows: pd.DataFrame) -> pd.DataFrame:
    """The best row, and any that tie with it."""
    estimates = rows["estimate"]
    best = estimates.max() if more_is_better(rows["measure"].iloc[0]) else estimates.min()
    return rows[np.isclose(estimates, best, rtol=_ROUNDING, atol=0)]


def _some(names: list[str]) -> str:
    return listing(names) if len(names) <= _MOST_LISTED else listed(names, _MOST_LISTED)


def _capped(rows: pd.DataFrame, column: str) -> list[str]:
    """The readers or the conditions whose value may lie any distance beyond a limit."""
    return [row[column] for row in rows.to_dict("records") if is_capped(row)]


def _only_a_limit(names: list[str]) -> str:
    return f"the data give only a limit for {listed(names, _MOST_LISTED)}"


def has_direction(measure: str) -> bool:
    """A bias, for one, is neither better high nor better low."""
    description = describe(measure)
    return description is not None and description.better != 0


def _on_models(rows: pd.DataFrame) -> str:
    # An upper bound was told more than the images hold, so it is no rival. Every efficiency may be marked as one.
    is_told = rows.reindex(columns=["bound"])["bound"] == "upper"
    if not is_told.all():
        rows = rows[~is_told]
    measure, leaders = rows["measure"].iloc[0], _leaders(rows)
    if len(rows) == 1 or not has_direction(measure):
        return f"For {rows['reader'].iloc[0]}, the {measure_title(measure)} was {ShownEstimate.of(rows.iloc[0])}."
    if capped := _capped(rows, "reader"):
        return f"By {measure_title(measure)}, the {len(rows)} models can't be ranked: {_only_a_limit(capped)}."
    extreme = "highest" if more_is_better(measure) else "lowest"
    score = f"{extreme} {measure_title(measure)}: {ShownEstimate.of(leaders.iloc[0])}"
    which = " that are not upper bounds" if len(rows) < len(is_told) else ""
    verb = "had" if len(leaders) == 1 else "tied for"
    return f"Of the {len(rows)} models{which}, {_some(leaders['reader'].tolist())} {verb} the {score}."


def _other_models(rows: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    """Whether they put the same condition first as the first model does."""
    by_model = dict(list(rows.groupby("reader", sort=False)))
    compared = set(next(iter(by_model.values()))["condition"])
    # One that read other conditions had another choice to make.
    best = {
        model: set(_leaders(own)["condition"]) for model, own in by_model.items() if set(own["condition"]) == compared
    }
    first, *others = best
    if not others or "factor" in pairs or _capped(rows, "reader") or not has_direction(rows["measure"].iloc[0]):
        return
    if len(best[first]) > 1 or (len(pairs) == 1 and _is_level(pairs.iloc[0])):
        return  # No condition was named as the first.
    differing = [str(model) for model in others if best[model].isdisjoint(best[first])]
    tied = [str(model) for model in others if best[model] > best[first]]
    if differing:
        yield f"Another condition came first for {listed(differing, _MOST_LISTED)}."
    elif tied:
        yield f"It tied with another condition for {listed(tied, _MOST_LISTED)}."
    else:
        yield f"The same condition came first for {others[0] if len(others) == 1 else 'the other models'}."


def _on_conditions(rows: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    """One observer's rows, and its differences between conditions."""
    measure, whose = rows["measure"].iloc[0], _whose(rows)
    if len(rows) == 1 or not has_direction(measure):
        is_mean = rows.iloc[0].get("readers", 1) > 1 and measure not in COEFFICIENTS
        name = f"the {mean_title(measure)}" if is_mean else titled(measure)
        if len(rows) > 1:
            yield f"For {whose}, {name} was {in_each_condition(rows)}."
            return
        compared = f" of {rows.iloc[0]['condition']}" if measure_family(measure) == "vgc" else ""
        yield f"For {whose}, {name}{compared} was {ShownEstimate.of(rows.iloc[0])}."
        return
    opening = f"For {whose}, by {measure_title(measure)},"
    if len(pairs) == 1:
        pair = pairs.iloc[0]
        if pd.notna(pair.get("readers_left_out")):
            count = int(rows["readers"].max() - pair["readers_left_out"])
            opening = f"For {count} of {whose}, since the others could not be compared, by {measure_title(measure)},"
        first, second = condition_label(pair["a"]), condition_label(pair["b"])
        yield f"{opening} {_difference(pair, first, second)}."
        yield from _non_inferiority(pair, first, second)
    elif level_pairs := _simplest_factor(pairs):
        yield f"{opening} {'; '.join(map(_two_levels, level_pairs))}."
    elif capped := [condition_label(name) for name in _capped(rows, "condition")]:
        yield f"{opening} the {len(rows)} conditions can't be ranked: {_only_a_limit(capped)}."
    else:
        yield from _ranking(rows, pairs, opening)
    if len(pairs) > 1:
        yield from _non_inferiority_among(pairs)


def _ranking(rows: pd.DataFrame, pairs: pd.DataFrame, opening: str) -> Iterator[str]:
    """The best of several conditions, and then its lead, or else how each did against the reference."""
    leaders = _leaders(rows)
    names, score = [condition_label(name) for name in leaders["condition"]], ShownEstimate.of(leaders.iloc[0])
    extreme = "highest" if _is_grade(rows["measure"].iloc[0]) else "best"
    if len(leaders) == len(rows):
        yield f"{opening} all {len(rows)} conditions tied, at {score}."
        return
    if len(leaders) > 1:
        yield f"{opening} {_some(names)} tied as the {extreme} of {len(rows)} conditions, at {score.value}."
    else:
        yield f"{opening} the {extreme} of {len(rows)} conditions was {names[0]}, at {score}."
    if has_one_reference(pairs):
        yield from _against_the_reference(pairs)
    elif len(leaders) == 1:
        yield from _lead_of(leaders["condition"].iloc[0], pairs, len(rows) - 1)


def has_one_reference(pairs: pd.DataFrame) -> bool:
    """Whether several conditions were each compared with the same one."""
    return len(pairs) > 1 and pairs["b"].nunique() == 1


def _against_the_reference(pairs: pd.DataFrame) -> Iterator[str]:
    reference, measure = condition_label(pairs["b"].iloc[0]), pairs["measure"].iloc[0]
    if len(pairs) <= _MOST_LISTED:
        for pair in pairs.assign(p=pairs["p_adjusted"]).to_dict("records"):
            yield f"{_difference(pair, condition_label(pair['a']), reference)}."
        yield "Those p-values are adjusted for their number."
        return
    clear = pairs["p_adjusted"] < _SIGNIFICANT
    wins = int((clear & _first_is_better(pairs, measure)).sum())
    yield (
        f"Of the {len(pairs)} that were compared with {reference}, {wins or 'none'} did clearly {_better(measure)}, "
        f"and {int(clear.sum()) - wins or 'none'} clearly {_worse(measure)}."
    )


def _against_models(means: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    """With only one model, or one reader set apart, the study also asks how the readers compare with it."""
    if pairs["b"].nunique() != 1:
        return
    mean, model = means.iloc[0], pairs["b"].iloc[0]
    readers = f"the {reader_label(mean)}" if means["readers"].max() > 1 else _whose(means)
    if len(means) == 1:
        yield f"On the same cases, {_difference(pairs.iloc[0], readers, model)}."
        yield from _non_inferiority(pairs.iloc[0], readers, model)
        return
    measure, clear = mean["measure"], pairs["p"] < _SIGNIFICANT
    is_behind = _first_is_better(pairs, measure)
    outcomes = {
        f"clearly {_better(measure)} than {readers}": clear & ~is_behind,
        f"clearly {_worse(measure)} than {readers}": clear & is_behind,
        f"not clearly different from {readers}": ~clear & pairs["p"].notna(),
    }
    if found := [f"{words} {_where(pairs, chosen)}" for words, chosen in outcomes.items() if chosen.any()]:
        yield f"{model} was {', and '.join(found)}."
    if "margin" in pairs and pairs["margin"].notna().any():
        shown = {side: pairs[f"p_{side}_noninferior"] < NON_INFERIOR_BELOW for side in "ab"}
        yield (
            f"{model} was shown to be non-inferior to {readers} {_where(pairs, shown['b'])}, and {readers} to "
            f"{model} {_where(pairs, shown['a'])}."
        )


def _where(pairs: pd.DataFrame, chosen: pd.Series) -> str:
    """The conditions of some differences from a model."""
    if not chosen.any():
        return "in no condition"
    if chosen.sum() > _MOST_LISTED:
        return f"in {chosen.sum()} of {len(pairs)} conditions"
    return f"in {conditions_listed(pairs.loc[chosen, 'condition'])}"


def _on_agreement(results: Results, measure: str) -> Iterator[str]:
    """Beside one mean grade, which says little alone, how well the readers agreed."""
    rows = results.results[results.results["measure"].isin(COEFFICIENTS) & results.results["reader"].isna()]
    if _is_grade(measure) and len(rows):
        values = [f"{ShownEstimate.of(row)} by {titled(row['measure'])}" for row in rows.to_dict("records")]
        yield f"Their agreement, which is 0 by chance and 1 if complete, was {listing(values)}."


def _is_grade(measure: str) -> bool:
    return measure_family(measure) == "grade"


def _better(measure: str) -> str:
    """Nothing says that a higher grade is a better one: it may be a suspicion, a size or an amount of noise."""
    return "higher" if _is_grade(measure) else "better"


def _worse(measure: str) -> str:
    return "lower" if _is_grade(measure) else "worse"


def _simplest_factor(pairs: pd.DataFrame) -> list[pd.DataFrame]:
    """The differences for each two levels of the factor that has fewest, if they are few enough to go through."""
    if "factor" not in pairs:
        return []
    by_factor = [
        [level_pairs for _, level_pairs in own.groupby(["level_a", "level_b"], sort=False)]
        for _, own in pairs.groupby("factor", sort=False)
    ]
    fewest = min(by_factor, key=len, default=[])
    return fewest if len(fewest) <= _MOST_LISTED else []


def _first_is_better(pairs: pd.DataFrame | ResultRow, measure: str) -> pd.Series:
    return (pairs["estimate"] > 0) == more_is_better(measure)


def _is_level(pair: ResultRow) -> bool:
    """Whether a difference is printed as 0 and is not clear, so that neither side is said to be ahead."""
    shown = ShownEstimate.of(pair)
    return bool(round(shown.estimate, shown.decimals) == 0 and pair["p"] >= _SIGNIFICANT)


def _difference(pair: ResultRow, first: str, second: str) -> str:
    """One row of differences in words, with the names of its two sides."""
    if pd.isna(pair["p"]):
        return f"{first} less {second} was {ShownEstimate.of(pair)}, but the data are too few to test that"
    if is_capped(pair):
        return _difference_from_a_limit(pair, first, second)
    shown, measure = ShownEstimate.of(pair), pair["measure"]
    if _is_level(pair):
        return f"{first} and {second} did not clearly differ: the difference was {shown}, {p_clause(pair['p'])}"
    better, worse = (first, second) if _first_is_better(pair, measure) else (second, first)
    if pair["estimate"] < 0:
        pair = {"estimate": -pair["estimate"], "low": -pair["high"], "high": -pair["low"], "p": pair["p"]}
    margin = f"by {ShownEstimate.of(pair)}, {p_clause(pair['p'])}"
    if pair["p"] >= _SIGNIFICANT:
        return f"{first} and {second} did not clearly differ: {better} was ahead {margin}"
    return f"{better} was {_better(measure)} than {worse}, {margin}"


def _difference_from_a_limit(pair: ResultRow, first: str, second: str) -> str:
    """A capped side has no estimate, so neither has the difference."""
    if pair["p"] >= _SIGNIFICANT:
        return f"{first} and {second} can't be told apart, since the data give only a limit"
    better, worse = (first, second) if _first_is_better(pair, pair["measure"]) else (second, first)
    least = min(abs(pair["low"]), abs(pair["high"]))
    return f"{better} was better than {worse}, by at least {least:.3g}, {p_clause(pair['p'])}"


def _non_inferiority(pair: ResultRow, first: str, second: str) -> Iterator[str]:
    """Which side was shown to be worse than the other by less than the margin, if one was given."""
    if pd.isna(pair.get("margin")):
        return
    tests = [(first, second, pair["p_a_noninferior"]), (second, first, pair["p_b_noninferior"])]
    passed = [
        f"{side} was non-inferior to {other} (one-sided {p_clause(p)})"
        for side, other, p in tests
        if p < NON_INFERIOR_BELOW
    ]
    finding = listing(passed) or "neither was shown to be non-inferior to the other"
    reverse = ", but the reverse was not shown" if len(passed) == 1 else ""
    yield f"With a margin of {pair['margin']:g}, {finding}{reverse}."


def _non_inferiority_among(pairs: pd.DataFrame) -> Iterator[str]:
    """The same for several pairs of conditions, each of which is tested both ways."""
    if "margin" not in pairs or pairs["margin"].isna().all():
        return
    matched: dict[str, list[str]] = {}
    for pair in pairs.to_dict("records"):
        for side, other in ("ab", "ba"):
            if pair[f"p_{side}_noninferior"] < NON_INFERIOR_BELOW:
                matched.setdefault(pair[side], []).append(pair[other])
    opening = f"With a margin of {pairs['margin'].max():g},"
    passed, tests = sum(map(len, matched.values())), 2 * len(pairs)
    if not passed:
        yield f"{opening} no condition was shown to be non-inferior to one that it was compared with."
        return
    if passed <= 2 * _MOST_LISTED:
        findings = [
            f"{condition_label(name)} was non-inferior to {conditions_listed(others)}"
            for name, others in matched.items()
        ]
        yield f"{opening} {'; '.join(findings)}."
    else:
        yield f"{opening} {passed} of {tests} one-sided tests showed non-inferiority."
    yield "Those tests were not adjusted for their number."


def _two_levels(pairs: pd.DataFrame) -> str:
    """How often one level of a factor clearly beat another, over the settings of the other factors."""
    row = pairs.iloc[0]
    first, second = f"{row['factor']} {row['level_a']}", f"{row['factor']} {row['level_b']}"
    clear = pairs["p_adjusted"] < _SIGNIFICANT
    wins = int((clear & _first_is_better(pairs, row["measure"])).sum())
    losses = int(clear.sum()) - wins
    if losses > wins:
        first, second, wins, losses = second, first, losses, wins
    beat = f"{first} was clearly {_better(row['measure'])} than {second}"
    if len(pairs) == 1:
        return beat if wins else f"{first} and {second} did not clearly differ"
    if not wins:
        return f"{first} and {second} did not clearly differ in any of {len(pairs)} settings"
    return f"{beat} in {wins} of {len(pairs)} settings, and {_worse(row['measure'])} in {losses or 'none'}"


def _lead_of(best: str, pairs: pd.DataFrame, others: int) -> Iterator[str]:
    """Which conditions the best one clearly beat, after Holm's adjustment."""
    own = pairs[(pairs["a"] == best) | (pairs["b"] == best)]
    if own.empty:
        yield "Its lead was not tested."
        return
    beaten = (own["p_adjusted"] < _SIGNIFICANT) & (_first_is_better(own, own["measure"].iloc[0]) == (own["a"] == best))
    close = [condition_label(b if a == best else a) for a, b in own.loc[~beaten, ["a", "b"]].to_numpy()]
    compared = "the others" if len(own) == others else f"the {len(own)} that it was compared with"
    clearly = f"clearly {_better(own['measure'].iloc[0])} than"
    if len(own) == 1:
        (other,) = {own["a"].iloc[0], own["b"].iloc[0]} - {best}
        yield f"It was compared only with {condition_label(other)}, and was {'not ' if close else ''}{clearly} that."
    elif not close:
        yield sentence(f"it was {clearly} each of {compared}")
    elif not beaten.any():
        yield sentence(f"it was not {clearly} any of {compared}")
    elif len(close) <= _MOST_LISTED:
        yield sentence(f"it was {clearly} {beaten.sum()} of {compared}, though not {clearly} {listing(close, 'or')}")
    else:
        yield sentence(f"it was {clearly} {beaten.sum()} of {compared}")
