"""exclusions.json: the readers and cases that count in no result. Their responses and images stay in the study."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.study.record import load_list, save_list
from readerlab.study.responses import SIMULATED, ReaderFile, readers_of
from readerlab.study.stored import StoredStudy
from readerlab.study.withdrawals import is_withdrawn

if TYPE_CHECKING:  # Opening a study doesn't need pandas, which is slow to import.
    import pandas as pd

EXCLUSIONS = "exclusions.json"
IMAGE_LETTERS = "pa"
"""Where images are read one at a time, case 17 is the two images p17 and a17: with the signal present, and absent."""


class Exclusion(BaseModel):
    """A reader or a case that is left out of every result.

    Attributes
    ----------
    reader : str or None
        The reader's ID.
    case : str or None
        The case, as the table of responses names it.
    condition : str or None
        The one condition in which the case is left out. None for all of them.
    reason : str
        Why.
    time : str
        When, in UTC.

    Examples
    --------
    >>> Exclusion(case="17", condition="low", reason="motion", time="2025-01-31T09:00").subject
    'case 17 in low'
    """

    reader: str | None = None
    case: str | None = None
    condition: str | None = None
    reason: str
    time: str

    @property
    def subject(self) -> str:
        """What is left out, in words."""
        if self.case is None:
            return f"reader {self.reader}"
        return f"case {self.case} in {self.condition}" if self.condition else f"case {self.case}"

    @property
    def images(self) -> set[str]:
        """The images of its case that it names, as they are called where they are read one at a time."""
        if self.case is None:
            return set()
        return {letter + self.case for letter in IMAGE_LETTERS} if self.case.isdecimal() else {self.case}


def read_exclusions(folder: Path) -> list[Exclusion]:
    """A study's exclusions, oldest first."""
    return load_list(folder / EXCLUSIONS, Exclusion)


def save_exclusions(folder: Path, exclusions: list[Exclusion]) -> None:
    """Replace a study's exclusions in one step."""
    save_list(folder / EXCLUSIONS, exclusions)


def forget_simulated(folder: Path) -> None:
    """Drop the exclusions of simulated readers who were discarded, since new ones take the same IDs."""
    exclusions = read_exclusions(folder)
    kept = [exclusion for exclusion in exclusions if not (exclusion.reader or "").startswith(f"{SIMULATED}-")]
    if kept != exclusions:
        save_exclusions(folder, kept)


def exclusions_in_force(study: StoredStudy) -> list[Exclusion]:
    """They are read each time, so that a study that is already open sees a new one."""
    return read_exclusions(study.store) if study.honours_exclusions else []


def counted_readers(study: StoredStudy) -> dict[str, ReaderFile]:
    """The readers whose answers enter results, by ID."""
    excluded = {exclusion.reader for exclusion in exclusions_in_force(study)}
    return {
        reader: file
        for reader, file in readers_of(study).items()
        if reader not in excluded and not is_withdrawn(study.store, reader)
    }


def kept_images(study: StoredStudy, condition: str) -> Array:
    """(trial, alternative): whether each of a condition's main images enters results."""
    return _kept_under(exclusions_in_force(study), study, condition)


def require_some_kept(study: StoredStudy, exclusions: list[Exclusion]) -> None:
    """Refuse exclusions that would leave a condition with nothing to compare."""
    for condition in study.conditions:
        if not _kept_under(exclusions, study, condition).any(axis=0).all():
            raise InputError(f"That would leave '{condition}' with no case to score.")


def _kept_under(exclusions: list[Exclusion], study: StoredStudy, condition: str) -> Array:
    kept = ~study.vacant(condition)
    for exclusion in exclusions:
        if exclusion.case is None or exclusion.condition not in (None, condition):
            continue
        number = int(exclusion.case.lstrip(IMAGE_LETTERS))
        # A slice, since a condition may have fewer cases than another.
        images = kept[number - 1 : number]
        if exclusion.case.isdecimal():
            images[:] = False
        else:
            images[:, IMAGE_LETTERS.index(exclusion.case[0])] = False
    return kept


def kept_rows(study: StoredStudy, table: pd.DataFrame) -> pd.DataFrame:
    """A table with `condition`, `case` and perhaps `reader`, without what is excluded or vacant."""
    exclusions = exclusions_in_force(study)
    if table.empty or not (exclusions or any(study.vacant(name).any() for name in study.conditions)):
        return table
    dropped = np.zeros(len(table), bool)
    for condition in study.conditions:
        names = _excluded_names(_kept_under(exclusions, study, condition))
        if names:
            dropped |= ((table["condition"] == condition) & table["case"].isin(names)).to_numpy()
    if "reader" in table:
        readers = [exclusion.reader for exclusion in exclusions if exclusion.reader]
        dropped |= table["reader"].isin(readers).to_numpy()
    kept = table[~dropped]
    # A table that was read from a file keeps its row numbers, which its messages cite.
    for column in kept.select_dtypes("category"):
        kept = kept.assign(**{column: kept[column].cat.remove_unused_categories()})
    return kept


def _excluded_names(kept: Array) -> list[str]:
    """Every name that a table may have for an excluded case or image."""
    names = [str(trial + 1) for trial in np.flatnonzero(~kept.all(axis=1))]
    for alternative, letter in enumerate(IMAGE_LETTERS):
        names += [f"{letter}{trial + 1}" for trial in np.flatnonzero(~kept[:, alternative])]
    return names
