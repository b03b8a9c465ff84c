"""A manifest's columns that have no role, judged by their values, since no list of headers has every lab's words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from readerlab.core.columns import determines, has_fractions, is_descriptive, without_dots
from readerlab.core.errors import InputError


@dataclass(frozen=True)
class SpareColumns:
    """The columns that may hold patients or conditions unannounced, beside those in use. Both go by row number."""

    source: str
    spare: pd.DataFrame
    used: pd.DataFrame

    def refuse_structure(self, patients: Mapping[int, str] | None) -> None:
        """Stop at a column that groups the rows in a way that nothing in use does.

        `patients` has the patient of each of one condition's rows, where the manifest or the files name them all.
        """
        used = self.used
        if patients is not None:
            used = used.loc[list(patients)].assign(patient=list(patients.values()))
        in_use = [_combined(used, ["patient", "truth"]), _combined(used, ["condition", "truth"])]
        for header in self.spare:
            column = self.spare.loc[used.index, header]
            if is_descriptive(header) or not _forms_groups(column):
                continue
            only_names_files = determines(used["file"], column) and determines(column, used["file"])
            if not only_names_files and not any(determines(groups, column) for groups in in_use):
                raise InputError(f"{self.source}: {_question(header)}")


def _combined(used: pd.DataFrame, roles: list[str]) -> pd.Series:
    """A number for each combination of values in those of the roles that are in use."""
    columns = used.reindex(columns=roles)
    return columns.groupby(roles, dropna=False).ngroup()


def _forms_groups(column: pd.Series) -> bool:
    """Whether values repeat as names do. Occasional remarks, and measurements that tie by chance, don't."""
    filled = column.dropna()
    if filled.is_unique or len(filled) < len(column) / 2:
        return False
    return not (has_fractions(filled) and filled.nunique() > len(filled) / 2)


def _question(header: str) -> str:
    doubt = "repeats its values, so it may hold patients or conditions, and leaving those out makes the figures wrong."
    if header.startswith("_"):
        return f"a column with no header of its own {doubt} Head it 'patient', 'condition' or 'notes'."
    return (
        f"the column '{header}' {doubt} Beside `manifest`, add columns.patient = \"{header}\" or "
        f'columns.condition = "{header}". If it is neither, add {key_to_ignore(header)}. {as_a_factor(header)}'
    )


def as_a_factor(header: str) -> str:
    """How to make a column one of several that divide the conditions."""
    return f'If it is one of several factors, list them as factors = ["{header}", ...].'


def key_to_ignore(header: str) -> str:
    """The line of a protocol that leaves a column out."""
    key = without_dots(header)
    if not key.isascii():
        key = f'"{key}"'
    return f'columns.{key} = "ignore"'
