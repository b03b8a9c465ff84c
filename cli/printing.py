"""Tables on standard output, and notes on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable

import pandas as pd

from readerlab.analysis.results import Results
from readerlab.report.wording import differences_grid, measure_name, results_grid

_DETAILED = ("pc", "auc", "lroc", "eroc", "common_area", "threshold", "internal_noise")
"""Measures whose every reader and difference is printed unasked."""


def print_table(table: pd.DataFrame, indent: str = "") -> None:
    rows = [list(map(str, row)) for row in [table.columns, *table.astype(object).where(table.notna(), "-").to_numpy()]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(indent + "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_notes(notes: Iterable[str]) -> None:
    sys.stdout.flush()
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def print_results(results: Results, as_json: bool, as_csv: bool = False, everything: bool = False) -> None:
    if as_json or as_csv:
        print(results.to_json() if as_json else results.to_csv().rstrip("\n"))
    else:
        _print_readably(results, everything)
    print_notes(results.notes)


def _print_readably(results: Results, everything: bool) -> None:
    table, shortened = results.results, False
    readers = set(table.loc[table.get("kind", table["reader"]) != "observer", "reader"].dropna()) - set(
        table.get("model", [])
    )
    print("Estimates, with 95% intervals in brackets")
    for measure, rows in table.groupby("measure", sort=False):
        if not (everything or measure in _DETAILED) and rows["reader"].isna().any() and len(readers) > 1:
            rows, shortened = rows[~rows["reader"].isin(readers)], True
        name = measure_name(str(measure))
        print(f"\n{measure}" + f": {name}" * (name != str(measure).replace("_", " ")))
        narrow = rows["condition"].nunique() <= 3
        print_table(
            results_grid(rows, "condition")
            if narrow
            else results_grid(rows, "measure").rename(columns={name: "estimate"}),
            "  ",
        )
    differences = results.differences
    if not everything and "comparison" in differences:
        between_models = (differences["comparison"] == "observer") & bool(readers)
        differences = differences[differences["measure"].isin(_DETAILED) & ~between_models]
    if len(differences):
        print("\nDifferences")
        print_table(differences_grid(differences), "  ")
    if shortened or len(differences) < len(results.differences):
        print("\nEvery reader's value and every difference is in --json and --csv.")
