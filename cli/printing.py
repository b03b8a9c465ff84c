"""Tables on standard output, and notes on standard error."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable

import pandas as pd

from readerlab.analysis.factors.dose_saved import EQUIVALENT_RATIO
from readerlab.analysis.measures.catalogue import describe
from readerlab.analysis.results import Results
from readerlab.report.tables import differences_table, ratios_table, results_table
from readerlab.report.wording import BLANK, measure_title, ratio_heading

_INDENT = "  "
_LINE_WIDTH = 100
_MOST_CONDITIONS_ACROSS = 3
_MAIN_FITTED = ("threshold", "internal_noise")
"""What a fit is run for. Like a `detailed` measure of `score`, these are printed for every reader."""


def print_table(table: pd.DataFrame, indent: str = "") -> None:
    """Print a table with its columns aligned left, and a dash for each blank."""
    # DataFrame.to_string aligns cells to the right, which scatters names and intervals.
    lines = [[str(heading) for heading in table.columns]]
    for row in table.to_numpy(dtype=object):
        lines.append([BLANK if pd.isna(cell) else str(cell) for cell in row])
    widths = [max(len(cell) for cell in column) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [cell.ljust(width) for cell, width in zip(line, widths, strict=True)]
        print(indent + "   ".join(cells).rstrip())


def print_notes(notes: Iterable[str]) -> None:
    """Print remarks on standard error, after whatever has been printed so far."""
    sys.stdout.flush()
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def print_results(results: Results, as_json: bool, as_csv: bool = False, everything: bool = False) -> None:
    """Print results for programs or for people. `everything` gives people each reader and difference too."""
    if as_json:
        print(results.to_json())
    elif as_csv:
        print(results.to_csv().rstrip("\n"))
    else:
        _print_for_people(results, everything)
    print_notes(results.notes)


def _print_for_people(results: Results, everything: bool) -> None:
    readers = _reader_names(results.results)
    rows, differences = results.results, results.differences
    is_ratio = differences["measure"] == EQUIVALENT_RATIO
    if is_ratio.any():
        print(ratio_heading(differences[is_ratio]))
        print_table(ratios_table(differences[is_ratio]), _INDENT)
        if not everything:
            print("\nEvery score and every difference is in --json and --csv.")
            return
        print()
        differences = differences[~is_ratio]
    if not everything:
        rows = _main_results(rows, readers)
        differences = _main_differences(differences, readers)

    print("Estimates, with 95% intervals in brackets")
    for measure, measure_rows in rows.groupby("measure", sort=False):
        _print_measure(str(measure), measure_rows)
    if len(differences):
        print("\nDifferences")
        print_table(differences_table(differences), _INDENT)
    if len(rows) < len(results.results) or len(differences) < (~is_ratio).sum():
        print("\nEvery reader's value and every difference is in --json and --csv.")


def _print_measure(measure: str, rows: pd.DataFrame) -> None:
    title = measure_title(measure)
    print(f"\n{measure}" if title == measure.replace("_", " ") else f"\n{measure}: {title}")
    description = describe(measure)
    if description and description.better < 0:  # Costs are the measures that few people know.
        print(textwrap.fill(description.definition, _LINE_WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT))
    if rows["condition"].nunique() <= _MOST_CONDITIONS_ACROSS:
        print_table(results_table(rows, "condition"), _INDENT)
    else:
        print_table(results_table(rows, "measure").rename(columns={title: "estimate"}), _INDENT)


def _reader_names(rows: pd.DataFrame) -> set[str]:
    """Those of people and simulated readers. Models' rows have the kind "observer", or in a fit their own `model`."""
    if "kind" in rows:
        rows = rows[rows["kind"] != "observer"]
    return set(rows["reader"].dropna()) - set(rows.get("model", []))


def _is_detailed(measure: str) -> bool:
    description = describe(measure)
    return description.detailed if description else measure in _MAIN_FITTED


def _main_results(rows: pd.DataFrame, readers: set[str]) -> pd.DataFrame:
    """Lengths are in mm where they can be. Where a lesser measure has a mean over readers, that stands for them."""
    rows = rows[~(rows["measure"] + "_mm").isin(rows["measure"])]
    if len(readers) < 2:
        return rows
    with_means = set(rows.loc[rows["reader"].isna(), "measure"])
    summarised = [measure for measure in with_means if not _is_detailed(measure)]
    return rows[~(rows["measure"].isin(summarised) & rows["reader"].isin(readers))]


def _main_differences(differences: pd.DataFrame, readers: set[str]) -> pd.DataFrame:
    """Those of the detailed measures. Beside readers, a model's own differences between conditions are an aside."""
    if "comparison" not in differences:
        return differences
    if readers:
        differences = differences[differences["comparison"] != "observer"]
    detailed = [measure for measure in set(differences["measure"]) if _is_detailed(measure)]
    return differences[differences["measure"].isin(detailed)]
