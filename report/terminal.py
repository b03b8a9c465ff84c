"""Results as the terminal shows them: the answer in a sentence, one table, and how to see the rest."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.factors.dose_saved import EQUIVALENT_RATIO
from readerlab.analysis.fitting.results import FitResults
from readerlab.analysis.headline import deciding_measure, with_companions
from readerlab.analysis.margins import measures_with_margin
from readerlab.analysis.measures.catalogue import THRESHOLD
from readerlab.analysis.power import Plan
from readerlab.analysis.remarks import notes_on
from readerlab.analysis.results import Results
from readerlab.core.text import counted
from readerlab.report import fit_summary
from readerlab.report.tables import differences_table, outside_the_mean, p_value_meanings, ratios_table, results_table
from readerlab.report.terms import COST_AREAS, measure_definition, measure_family, measure_title, more_is_better, titled
from readerlab.report.text_table import grouped_lines, table_lines
from readerlab.report.verdict import has_one_reference, verdict
from readerlab.report.wording import listing, ratio_heading

Block = list[str]
"""Lines that stand together, with an empty line after them."""

_LINE_WIDTH = 100
_INDENT = "  "
_MOST_ACROSS = 3
_MOST_ROWS = 16
_APART = "*"
_INTERVALS = "Brackets hold 95% intervals."


def summary(results: Results | Plan, everything: bool = False) -> str:
    """Put results into words and a table, as the command line prints them.

    Parameters
    ----------
    results : Results or Plan
        What `score`, `observe`, `fit` or `plan` returned.
    everything : bool
        Whether to give every measure, reader and difference, as `--measure` does for the measures that it names.

    Returns
    -------
    str
        The text. The results' `notes` are not part of it.

    Examples
    --------
    >>> from readerlab import api
    >>> results = api.score(pd.DataFrame({"reader": "A", "case": range(40), "correct": [1, 1, 0, 1] * 10}))
    >>> api.summary(results).splitlines()[0]
    'For the reader, the proportion correct was 0.75 (0.59 to 0.86).'
    """
    if isinstance(results, Plan):
        return _plan_summary(results)
    sentences = fit_summary.fit_verdict(results) if isinstance(results, FitResults) else verdict(results)
    blocks = [_wrapped(" ".join(sentences))]
    ratios = results.differences[results.differences["measure"] == EQUIVALENT_RATIO]
    if len(ratios):
        blocks += [_wrapped(f"{ratio_heading(ratios)}:"), table_lines(ratios_table(ratios), _INDENT)]
    if everything:
        blocks += _every_result(results)
    elif isinstance(results, FitResults):
        blocks += _main_fit(results)
    elif not results.headline:
        blocks += _every_result(results)
    elif _is_of_thresholds(results):
        blocks += _main_thresholds(results)
    elif len(ratios):
        blocks.append(_wrapped(f"{_INTERVALS} For the scores behind these ratios, add --measure dprime."))
    else:
        blocks += _main_scores(results)
    return "\n\n".join("\n".join(block) for block in blocks if block)


def printed_notes(results: Results, everything: bool = False) -> list[str]:
    """The notes that go with `summary`: all but those that are only about measures which it leaves out."""
    has_ratios = (results.differences["measure"] == EQUIVALENT_RATIO).any()
    if (
        everything
        or isinstance(results, FitResults)
        or has_ratios
        or not results.headline
        or _is_of_thresholds(results)
    ):
        return results.notes
    shown = {*_main_rows(results)["measure"], deciding_measure(results), *measures_with_margin(results.differences)}
    return notes_on(results, shown)


def _is_of_thresholds(results: Results) -> bool:
    return results.headline[0].startswith(THRESHOLD.name)


def _plan_summary(plan: Plan) -> str:
    """A plan as `plan` prints it: the sizes in a sentence, and then the table."""
    table = plan.table
    if table.drop(columns="readers").isna().all(axis=None):
        return "\n".join(_wrapped(_sizes_needed(plan, table)))
    powers = {name: table[name].map("{:.2f}".format, na_action="ignore") for name in table if name.startswith("power")}
    blocks = [_wrapped(_sizes_needed(plan, table)), table_lines(table.assign(**powers), _INDENT)]
    return "\n\n".join("\n".join(block) for block in blocks)


def _sizes_needed(plan: Plan, table: pd.DataFrame) -> str:
    """For the fewest and the most readers who can reach the power."""
    aim = (
        f"For {plan.comparison}, to detect a difference of {plan.effect:.3g} in {titled(plan.measure)} with "
        f"{100 * plan.target:g}% power at the {100 * plan.alpha:g}% level,"
    )
    possible = table.dropna(subset="cases").sort_values("readers")
    if possible.empty:
        return f"{aim} no number of cases is enough with {counted(table['readers'].max(), 'reader')}."
    ends = possible.iloc[[0, -1]].drop_duplicates("readers")
    sizes = [f"{row.cases:,} cases with {counted(row.readers, 'reader')}" for row in ends.itertuples()]
    answer, lowest_power = f"{aim} you need {', or '.join(sizes)}.", ends["power_low"].min()
    if lowest_power >= plan.target:
        return answer
    return f"{answer} The pilot leaves that uncertain, so the real power may be as low as {lowest_power:.0%}."


def _wrapped(*paragraphs: str, indent: str = "") -> Block:
    wrapper = textwrap.TextWrapper(_LINE_WIDTH, indent, indent, break_long_words=False, break_on_hyphens=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(paragraph)]


def _table(rows: pd.DataFrame) -> Block:
    """Measures across the page. One measure alone has its conditions, or else its observers, across."""
    if rows["measure"].nunique() > 1 or rows["condition"].nunique() == 1:
        table = results_table(rows, "measure")
    elif rows["condition"].nunique() <= _MOST_ACROSS:
        table = results_table(rows, "condition")
    elif rows["reader"].nunique(dropna=False) <= _MOST_ACROSS:
        table = results_table(rows, "reader")
    else:
        table = results_table(rows, "measure")
    return grouped_lines(table, _INDENT, _LINE_WIDTH)


def _marked_table(rows: pd.DataFrame) -> Block:
    """Those who are not in the readers' mean come last, with a mark."""
    is_apart = outside_the_mean(rows)
    if not is_apart.any():
        return _table(rows)
    apart = rows[is_apart].assign(reader=rows.loc[is_apart, "reader"] + f" {_APART}")
    return [*_table(pd.concat([rows[~is_apart], apart])), f"{_INDENT}{_APART} Not in the mean."]


def _main_rows(results: Results) -> pd.DataFrame:
    """As much as fits one screen. Each reader gives way first, and then all but the ranking measure."""
    measures = with_companions(results)[:_MOST_ACROSS]
    rows = pd.concat(results.results[results.results["measure"] == measure] for measure in measures)
    if _row_count(rows) > _MOST_ROWS:
        rows = rows[rows["reader"].isna() | (rows["kind"] == "observer")]
    if _row_count(rows) > _MOST_ROWS:
        rows = results.results[results.results["measure"] == results.headline[-1]]
        rows = rows[rows["reader"].isna() | (rows["kind"] == "observer")]
    return rows


def _main_scores(results: Results) -> Iterator[Block]:
    rows, asked_for = _main_rows(results), _differences_asked_for(results)
    if _row_count(rows) <= _MOST_ROWS:
        yield _marked_table(rows)
    elif asked_for.empty or not ("margin" in asked_for or "factor" in asked_for):
        yield [f"{measure_title(results.headline[-1])}:", *_marked_table(rows)]
    yield _differences(asked_for)

    costs = [measure_title(measure) for measure in rows["measure"].unique() if not more_is_better(measure)]
    remarks = [_INTERVALS, f"Less is better for the {listing(costs)}."] if costs else [_INTERVALS]
    yield _wrapped(" ".join(remarks), _how_to_see_more(results, "each reader and difference"))


def _main_thresholds(results: Results) -> Iterator[Block]:
    """Each function's parameters side by side, and what the one in the answer means."""
    if results.results["estimate"].isna().all():
        yield ["No threshold could be estimated. The notes say why."]
        return
    measure = results.headline[-1]
    yield _marked_table(results.results)
    yield _differences(_differences_asked_for(results))
    meaning = f"The {measure_title(measure)} is {measure_definition(measure).replace('The', 'the', 1)}"
    more = "For what the other columns mean, and any differences between conditions, add --measure all."
    yield _wrapped(meaning, _INTERVALS, more)


def _row_count(rows: pd.DataFrame) -> int:
    return len(rows.drop_duplicates(["condition", "reader"]))


def _lengths_in_mm(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the lengths in pixels that are also given in mm."""
    return rows[~(rows["measure"] + "_mm").isin(rows["measure"])]


def _differences_asked_for(results: Results) -> pd.DataFrame:
    """Those that have a margin, or that are between the levels of one factor, or from one reference or model."""
    differences = results.differences.drop(columns="p_overall", errors="ignore")
    measures = measures_with_margin(differences) or [deciding_measure(results)]
    differences = differences[differences["measure"].isin(measures)]
    if differences.empty:
        return differences
    between, from_models, of_models = (
        differences[differences["comparison"] == kind] for kind in ("conditions", "readers", "observer")
    )
    if "margin" in differences:
        return of_models if len(of_models) == len(differences) else differences.drop(of_models.index)
    if "factor" in differences and differences["factor"].nunique() == 1:
        return between if len(between) else of_models
    if has_one_reference(between):
        return between if len(between) <= _MOST_ROWS else between[:0]
    is_of_one_model = from_models["b"].nunique() == 1 and 1 < len(from_models) <= _MOST_ACROSS
    return from_models if is_of_one_model else from_models[:0]


def _differences(rows: pd.DataFrame) -> Block:
    """Their table, and under it what its kinds of p-value mean."""
    if rows.empty:
        return []
    table = differences_table(rows)
    meanings = [f"{heading}: {meaning}" for heading, meaning in p_value_meanings(table, rows).items()]
    key = ["", *_wrapped(*meanings, indent=_INDENT)] if meanings else []
    return [*grouped_lines(table, _INDENT, _LINE_WIDTH), *key]


def _how_to_see_more(results: Results, what: str) -> str:
    """Names the measures, with one name for each family such as bias_x and bias_y."""
    restating = () if results.has_own_costs else (*COST_AREAS, "risk")
    names = dict.fromkeys(measure_family(name) for name in results.results["measure"].unique() if name not in restating)
    return f"For {what}, add --measure NAME, where NAME is all, {listing(names, 'or')}."


def _main_fit(fits: FitResults) -> Iterator[Block]:
    if fit_summary.merit_rows(fits).empty:  # A table without images has only its readers' parameters.
        yield from _every_result(fits)
        return
    yield table_lines(fit_summary.models_table(fits), _INDENT)
    if len(fit_summary.prediction_rows(fits)):
        yield table_lines(fit_summary.predictions_table(fits), _INDENT)
    yield _wrapped(_INTERVALS, _how_to_see_more(fits, "each reader's parameters and the rest"))


def _every_result(results: Results) -> Iterator[Block]:
    for measure, rows in _lengths_in_mm(results.results).groupby("measure", sort=False):
        yield _heading(str(measure)) + (_table(rows) if isinstance(results, FitResults) else _marked_table(rows))
    differences = results.differences[results.differences["measure"] != EQUIVALENT_RATIO]
    if len(differences):
        yield ["Differences", *_differences(differences)]
    yield [_INTERVALS]


def _heading(measure: str) -> Block:
    title = measure_title(measure)
    heading = measure if title == measure.replace("_", " ") else f"{measure}: {title}"
    return [heading, *_wrapped(measure_definition(measure), indent=_INDENT)]
