"""Tables on standard output, and notes on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable

import pandas as pd

from readerlab.analysis.results import Results
from readerlab.report.terminal import printed_notes, summary
from readerlab.report.text_table import table_lines


def print_table(table: pd.DataFrame) -> None:
    """Print a table with its columns aligned, and a dash for each blank."""
    print("\n".join(table_lines(table)))


def print_notes(notes: Iterable[str]) -> None:
    """Print remarks on standard error, after whatever has been printed so far."""
    sys.stdout.flush()
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def print_results(results: Results, as_json: bool, as_csv: bool = False, everything: bool = False) -> None:
    """Print results for programs or for people. `everything` gives people each reader and difference too."""
    notes = results.notes
    if as_json:
        print(results.to_json())
    elif as_csv:
        print(results.to_csv().rstrip("\n"))
    else:
        text = summary(results, everything)
        print(text)
        unwrapped = " ".join(text.split())
        notes = [note for note in printed_notes(results, everything) if note not in unwrapped]
    print_notes(notes)
