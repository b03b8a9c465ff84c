"""The one form of table that every analysis takes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from readerlab.analysis.free_response import FreeResponse
from readerlab.core.errors import unknown
from readerlab.core.text import clean_name, counted, listed
from readerlab.core.types import Array

Shape = Literal["trials", "ratings", "counts"]
"""What a row is: one forced choice, one rated image, or a total over many forced choices."""

Factors = dict[str, dict[str, float | str]]
"""Each condition's level of each factor."""

NAMES = ("reader", "reader_kind", "condition", "case", "present_case", "absent_case", "patient", "repeat")
"""The columns that hold names."""
TOTALS = ("n_correct", "pc", "dprime")
"""The columns that hold a result over many trials."""


@dataclass(frozen=True)
class TableCounts:
    """How much a table holds.

    Attributes
    ----------
    readings : int or None
        The readers' answered readings, with repeats. None for totals that don't give their number of trials.
    cases : int or None
        Different cases. None for a table of totals.
    patients : int or None
        Different names in `patient`, or else in `present_case` and `absent_case`. None without those columns.
    readers : int
        People and simulated readers.
    models : int
        Model observers, which are not readers.
    conditions : int
        Different conditions.
    """

    readings: int | None
    cases: int | None
    patients: int | None
    readers: int
    models: int
    conditions: int


@dataclass
class Table:
    """Responses in readerlab's own columns.

    Attributes
    ----------
    frame : DataFrame
        Names are categories and all else is floats. The index is each row's number in its file. Where
        `alternatives` is 1, `n_correct` counts the answers "yes" to one image.
    notes : list of str
        What the user should know about how the table was read.
    unused : list of str
        The headers of the user's columns that are not in `frame`.
    blanks : set of (str, str)
        Each condition and reader that had rows with no answer. Those rows are not in `frame`.
    factors : dict
        Each condition's level of each factor, as a number or as text. Empty unless factor columns were named.
    score_levels : dict of str to float
        The number in `score` for each of the table's own ordered words, such as "4a". Empty for plain numbers.
    staircase : bool
        Whether each trial's level followed from the answers before it, so that the threshold is the main result.
    free_response : FreeResponse or None
        The marks and lesions of a free-response study, whose `frame` has a row for each case that a reader read.
    reference : str or None
        A reader who was set apart to be compared with the others. They are scored as a model is, but may be a person.
    """

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    blanks: set[tuple[str, str]] = field(default_factory=set)
    factors: Factors = field(default_factory=dict)
    score_levels: dict[str, float] = field(default_factory=dict)
    staircase: bool = False
    free_response: FreeResponse | None = None
    reference: str | None = None

    @property
    def shape(self) -> Shape:
        """What each row is."""
        return shape_of(self.frame.columns)

    @property
    def holds_totals(self) -> bool:
        """Whether each row is a total over many trials, so that there are no cases."""
        return self.shape == "counts"

    @property
    def holds_choices(self) -> bool:
        """Whether each row is one forced choice."""
        return self.shape == "trials"

    @property
    def lacks_truth(self) -> bool:
        """Whether these are ratings with no truth, which can show only how well readers agree."""
        return self.shape == "ratings" and "truth" not in self.frame

    def with_algorithms(self, names: Iterable[str]) -> Table:
        """The same table, in which these readers are fixed observers and so are not averaged with the rest."""
        readers = self.frame["reader"]
        algorithms = [clean_name(name) for name in names]
        for name in algorithms:
            if not (readers == name).any():
                raise unknown("reader", name, readers.unique())
        kinds = self.frame.get("reader_kind", "human")
        kinds = pd.Series(kinds, self.frame.index, object).mask(readers.isin(algorithms), "observer")
        return self._summarised_anew(replace(self, frame=self.frame.assign(reader_kind=kinds.astype("category"))))

    def with_reference(self, name: str) -> Table:
        """The same table, in which this reader leaves the mean to be compared with it."""
        table = self.with_algorithms([name])
        if table.counts.models == self.counts.models:
            return self
        return table._summarised_anew(replace(table, reference=clean_name(name)))

    def _summarised_anew(self, table: Table) -> Table:
        table.notes = [table.summary if note == self.summary else note for note in self.notes]
        return table

    @property
    def counts(self) -> TableCounts:
        """The numbers of readings, cases, patients, readers, model observers and conditions."""
        frame = self.frame
        by_model = np.zeros(len(frame), bool)
        if "reader_kind" in frame:
            by_model = (frame["reader_kind"] == "observer").to_numpy()
        # Models may have read cases that no reader has yet.
        read = frame[~by_model] if by_model.any() and not by_model.all() else frame
        readings: int | None = len(read)
        cases = None
        if self.holds_totals:
            readings = int(read["n_trials"].sum()) if "n_trials" in read else None
        else:
            # Conditions that don't share their images may still number their cases alike.
            cases = len(pd.unique(combined_codes(read, ["case", "patient", "present_case", "absent_case"])))
        return TableCounts(
            readings=readings,
            cases=cases,
            patients=_count_patients(read),
            readers=frame["reader"][~by_model].nunique(),
            models=frame["reader"][by_model].nunique(),
            conditions=frame["condition"].nunique(),
        )

    @property
    def summary(self) -> str:
        """One sentence that says how the table was understood."""
        counts = self.counts
        if counts.cases is None:
            amount = counted(len(self.frame), "total")
            if counts.readings is not None:
                amount += f" over {counted(counts.readings, 'trial')}"
        else:
            amount = f"{counted(counts.readings or 0, 'reading')} of {counted(counts.cases, 'case')}"
            amount += self._origin_of_cases(counts.cases, counts.patients)
        references = int(self.reference is not None)
        people = [
            (counts.readers, "reader"),
            (references, "reference reader"),
            (counts.models - references, "model observer"),
        ]
        who = " and ".join(counted(number, noun) for number, noun in people if number)
        sentence = f"{amount}, by {who} in {counted(counts.conditions, 'condition')}"
        if self.unused:
            sentence += f"; columns not used: {listed(self.unused)}"
        return sentence + "."

    def _origin_of_cases(self, cases: int, patients: int | None) -> str:
        """Patients are only mentioned where cases share them."""
        if patients is None:
            return ""
        if "patient" in self.frame:
            return f" from {counted(patients, 'patient')}" if patients < cases else ""
        return f" from {patients:,} images or patients" if patients < 2 * cases else ""


def _count_patients(frame: pd.DataFrame) -> int | None:
    if "patient" in frame:
        return int(frame["patient"].nunique())
    if "present_case" in frame and "absent_case" in frame:
        return len({*frame["present_case"].unique(), *frame["absent_case"].unique()})
    return None


def shape_of(columns: Collection[str]) -> Shape:
    """What the rows of a table with these columns are."""
    if "correct" in columns or "chosen_side" in columns:
        return "trials"
    if "truth" in columns or "score" in columns:
        return "ratings"
    if "n_correct" in columns or "pc" in columns or "dprime" in columns:
        return "counts"
    return "trials"


def combined_codes(frame: pd.DataFrame, names: Sequence[str]) -> Array:
    """One integer for each combination of some name columns. Those that the table lacks are passed over."""
    codes = np.zeros(len(frame), np.int64)
    combinations = 1
    for name in names:
        if name not in frame:
            continue
        column = frame[name].array
        if combinations * len(column.categories) > 2**62:
            codes = pd.factorize(codes)[0]  # Numbering afresh keeps the product within 64 bits.
            combinations = len(frame)
        codes = codes * len(column.categories) + column.codes
        combinations *= len(column.categories)
    return codes


def averaged_kind(kinds: Iterable[str]) -> str:
    """People if there are any. They are never averaged with simulated readers, and a model is not a reader."""
    return "human" if "human" in set(kinds) else "simulated"
