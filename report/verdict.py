"""The answer in a sentence or two, from scores alone: which condition or model did best, and how sure that is."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.factors.dose_saved import EQUIVALENT_RATIO, OVERALL
from readerlab.analysis.headline import ranking_measure
from readerlab.analysis.measures.catalogue import describe
from readerlab.analysis.measures.coefficients import COEFFICIENTS
from readerlab.analysis.results import Results
from readerlab.core.text import counted, listed
from readerlab.report.terms import mean_title, measure_family, measure_title, more_is_better, titled
from readerlab.report.wording import (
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
)

_SIGNIFICANT = 0.05
_SIGNIFICANT_ON_ONE_SIDE = _SIGNIFICANT / 2
"""So that a test of non-inferiority agrees with the 95% interval."""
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
    measure = ranking_measure(results)
    scored = results.results[results.results["measure"] == measure]
    rows = scored.dropna(subset="estimate")
    if rows.empty:
        return []
    return [*_findings(results, rows), *_blank_conditions(scored, rows), *_at_chance(rows)]


def _blank_conditions(scored: pd.DataFrame, rows: pd.DataFrame) -> Iterator[str]:
    """Conditions with no estimate are in no other sentence, though one of them may be the best or the worst."""
    blank = [condition_label(name) for name in scored["condition"].unique() if name not in set(rows["condition"])]
    if blank:
        title = titled(rows["measure"].iloc[0])
        yield f"That leaves out {listed(blank, _MOST_LISTED)}, where {title} could not be estimated."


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
        if len(means) == 1:
            sentences += _against_a_model(means, pairs[pairs["comparison"] == "readers"])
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


def _best(rows: pd.DataFrame) -> ResultRow:
    estimates = rows["estimate"].to_numpy()
    return rows.iloc[estimates.argmax() if more_is_better(rows["measure"].iloc[0]) else estimates.argmin()]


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
    measure, best = rows["measure"].iloc[0], _best(rows)
    if len(rows) == 1 or not has_direction(measure):
        return f"For {rows['reader'].iloc[0]}, the {measure_title(measure)} was {ShownEstimate.of(rows.iloc[0])}."
    if capped := _capped(rows, "reader"):
        return f"By {measure_title(measure)}, the {len(rows)} models can't be ranked: {_only_a_limit(capped)}."
    extreme = "highest" if more_is_better(measure) else "lowest"
    score = f"{extreme} {measure_title(measure)}: {ShownEstimate.of(best)}"
    which = " that are not upper bounds" if len(rows) < len(is_told) else ""
    return f"Of the {len(rows)} models{which}, {best['reader']} had the {score}."


def _other_models(rows: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    """Whether they put the same condition first as the first model does."""
    by_model = dict(list(rows.groupby("reader", sort=False)))
    compared = set(next(iter(by_model.values()))["condition"])
    # One that read other conditions had another choice to make.
    best = {model: _best(own)["condition"] for model, own in by_model.items() if set(own["condition"]) == compared}
    first, *others = best
    if not others or "factor" in pairs or _capped(rows, "reader") or not has_direction(rows["measure"].iloc[0]):
        return
    differing = [str(model) for model in others if best[model] != best[first]]
    if differing:
        yield f"Another condition came first for {listed(differing, _MOST_LISTED)}."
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
        first, second = condition_label(pair["a"]), condition_label(pair["b"])
        yield f"{opening} {_difference(pair, first, second)}."
        yield from _non_inferiority(pair, first, second)
    elif level_pairs := _simplest_factor(pairs):
        yield f"{opening} {'; '.join(map(_two_levels, level_pairs))}."
    elif capped := [condition_label(name) for name in _capped(rows, "condition")]:
        yield f"{opening} the {len(rows)} conditions can't be ranked: {_only_a_limit(capped)}."
    else:
        best = _best(rows)
        name = condition_label(best["condition"])
        extreme = "highest" if _is_grade(measure) else "best"
        yield f"{opening} the {extreme} of {len(rows)} conditions was {name}, at {ShownEstimate.of(best)}."
        yield from _lead_of(best["condition"], pairs, len(rows) - 1)
    if len(pairs) > 1:
        yield from _non_inferiority_among(pairs)


def _against_a_model(means: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    """With one condition and one model, the study's question is how the readers compare with it."""
    if len(pairs) != 1:
        return
    mean, pair = means.iloc[0], pairs.iloc[0]
    readers = f"the {reader_label(mean)}" if mean["readers"] > 1 else _whose(means)
    yield f"On the same cases, {_difference(pair, readers, pair['b'])}."
    yield from _non_inferiority(pair, readers, pair["b"])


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


def _difference(pair: ResultRow, first: str, second: str) -> str:
    """One row of differences in words, with the names of its two sides."""
    if pd.isna(pair["p"]):
        return f"{first} less {second} was {ShownEstimate.of(pair)}, but the data are too few to test that"
    if is_capped(pair):
        return _difference_from_a_limit(pair, first, second)
    shown, measure = ShownEstimate.of(pair), pair["measure"]
    if round(shown.estimate, shown.decimals) == 0 and pair["p"] >= _SIGNIFICANT:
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
        return f"{first} and {second} can't be told apart, since a score of 0 or 1 gives only a limit"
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
        if p < _SIGNIFICANT_ON_ONE_SIDE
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
            if pair[f"p_{side}_noninferior"] < _SIGNIFICANT_ON_ONE_SIDE:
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
    worse = "lower" if _is_grade(row["measure"]) else "worse"
    return f"{beat} in {wins} of {len(pairs)} settings, and {worse} in {losses or 'none'}"


def _lead_of(best: str, pairs: pd.DataFrame, others: int) -> Iterator[str]:
    """Which conditions the best one clearly beat, after Holm's adjustment."""
    own = pairs[(pairs["a"] == best) | (pairs["b"] == best)]
    if own.empty:
        yield "Its lead was not tested."
        return
    beaten = (own["p_adjusted"] < _SIGNIFICANT) & (_first_is_better(own, own["measure"].iloc[0]) == (own["a"] == best))
    close = [condition_label(b if a == best else a) for a, b in own.loc[~beaten, ["a", "b"]].to_numpy()]
    rivals = "the others" if len(own) == others else f"the {len(own)} that it was compared with"
    clearly = f"clearly {_better(own['measure'].iloc[0])} than"
    if not close:
        yield sentence(f"it was {clearly} each of {rivals}")
    elif not beaten.any():
        yield sentence(f"it was not {clearly} any of {rivals}")
    elif len(close) <= _MOST_LISTED:
        yield sentence(f"it was {clearly} {beaten.sum()} of {rivals}, but not than {listing(close, 'or')}")
    else:
        yield sentence(f"it was {clearly} {beaten.sum()} of {rivals}")
