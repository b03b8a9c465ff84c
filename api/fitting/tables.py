"""Tying a table of responses to the study whose images they are about."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

import pandas as pd

from readerlab.analysis.fitting.trials import POOLED
from readerlab.analysis.measures.detectability import pc_from_dprime
from readerlab.analysis.table import Table, averaged_kind
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import clean_name
from readerlab.study.exclusions import kept_rows
from readerlab.study.folder import Study
from readerlab.study.responses import readers_of
from readerlab.study.rows import case_columns, response_table
from readerlab.study.tables.options import TableOptions
from readerlab.study.tables.reading import TableLike, read_table

_NO_CONDITION = "default"


def table_on_study(study: Study, trials: TableLike, **table_options: Unpack[TableOptions]) -> Table:
    """A table of forced choices or of scores, checked against a study.

    Every row gets one of the study's conditions. In a table of choices, cases are written "1", "2" and so on. A table
    of scores gets a `pc` and an `n_trials` in every row.
    """
    table = read_table(trials, **table_options)
    conditions = _study_conditions(study, table.frame)
    frame = table.frame.assign(condition=table.frame["condition"].map(conditions).astype("category"))
    notes = list(table.notes)
    alternatives = study.protocol.task.alternatives
    if "alternatives" in frame and (frame["alternatives"] != alternatives).any():
        raise InputError(f"The table's 'alternatives' differ from the study's {alternatives}.")
    if table.holds_totals:
        return Table(_with_proportions(study, frame, notes), notes)
    if "correct" not in frame:
        raise InputError("Observers are fitted to forced choices, and this table holds ratings.")
    if alternatives == 2 and "present_side" in frame and not frame["present_side"].dropna().isin([0, 1]).all():
        raise InputError("present_side must be 0 or left, and 1 or right.")
    if alternatives > 2:
        frame = frame.assign(alternatives=float(alternatives))
    blanks = {(conditions[name], reader) for name, reader in table.blanks if name in conditions}
    return Table(kept_rows(study, _with_case_numbers(study, frame)), notes, blanks=blanks)


def with_truth(study: Study, table: Table) -> Table:
    """Responses with the study's own record of each case, as its observers' rows have: its truth and its patients."""
    frame = table.frame.drop(columns=["patient", "present_case", "absent_case"], errors="ignore")
    if "reader_kind" not in frame:
        frame = frame.assign(reader_kind="human")
    parts = []
    for condition, rows in frame.groupby("condition", observed=True, sort=False):
        cases = rows["case"].astype(int).to_numpy() - 1
        parts.append(rows.assign(**case_columns(study, str(condition), cases)))
    return replace(table, frame=pd.concat(parts))


def readers_to_fit(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of people, or if there are none, of simulated readers."""
    if "reader_kind" in frame:
        frame = frame[frame["reader_kind"] == averaged_kind(frame["reader_kind"])]
    if frame.empty:
        raise InputError("The table holds only model observers' choices, and no reader's.")
    if (frame["reader"] == POOLED).any():
        raise InputError(f"A reader can't be named '{POOLED}', which stands for all readers together.")
    return frame


def has_random_pairs(study: Study, conditions: Iterable[str]) -> bool:
    """Whether any of these conditions has imported images that readerlab paired at random."""
    return any(study.protocol.conditions[name].images and not study.has_named_pairs(name) for name in conditions)


def is_from_study(study: Study, frame: pd.DataFrame) -> bool:
    """Whether every choice in a table is one that the study itself recorded."""
    if not set(frame["reader"]) <= set(readers_of(study)):
        return False
    responses = response_table(study)
    return not responses.empty and _choices(frame) <= _choices(responses)


def _choices(frame: pd.DataFrame) -> set[tuple[str, str, str, float]]:
    choices = frame[["reader", "condition", "case"]].astype(str).assign(correct=frame["correct"].astype(float))
    return set(choices.itertuples(index=False, name=None))


def _study_conditions(study: Study, frame: pd.DataFrame) -> dict[str, str]:
    """The study's name for each of a table's conditions."""
    # Reading a table tidies its names, so the study's are compared in that form.
    study_names = {clean_name(name): name for name in study.conditions}
    table_names = list(frame["condition"].unique())
    if table_names == [_NO_CONDITION] and _NO_CONDITION not in study_names:
        if len(study_names) > 1:
            raise InputError(f"The table needs a 'condition' column, since the study has {', '.join(study_names)}.")
        study_names = {_NO_CONDITION: study.conditions[0]}
    for name in table_names:
        if name not in study_names:
            raise unknown("condition", name, study.conditions)
    return study_names


def _trials_in_study(study: Study, frame: pd.DataFrame) -> pd.Series:
    """For each row, the number of trials that its condition has."""
    return frame["condition"].map({name: study.trials(name) for name in study.conditions}).astype(float)


def _with_case_numbers(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
    numbers = pd.to_numeric(frame["case"].astype(str), errors="coerce")
    is_known = (numbers >= 1) & (numbers <= _trials_in_study(study, frame)) & (numbers % 1 == 0)
    if not is_known.all():
        row = frame[~is_known].iloc[0]
        raise InputError(
            f"Row {row.name}: case '{row['case']}' is not one of the study's, "
            f"which run from 1 to {study.trials(row['condition'])}."
        )
    return frame.assign(case=numbers.astype(int).astype("category").cat.rename_categories(str))


def _with_proportions(study: Study, frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    if "n_trials" not in frame:
        frame = frame.assign(n_trials=_trials_in_study(study, frame))
        notes.append("The table has no n_trials, so each score is taken to come from as many trials as the study has.")
    if "pc" not in frame and "n_correct" in frame:
        frame = frame.assign(pc=frame["n_correct"] / frame["n_trials"])
    elif "pc" not in frame:
        frame = frame.assign(pc=pc_from_dprime(frame["dprime"], study.protocol.task.alternatives))
    is_complete = frame["pc"].notna() & (frame["n_trials"] > 0)
    if not is_complete.all():
        raise InputError(f"Row {frame.index[~is_complete][0]}: it needs a score, and a number of trials above 0.")
    return frame
