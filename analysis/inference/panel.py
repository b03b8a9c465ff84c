"""Who is in the mean over readers: people before simulated readers, and no one who has barely begun."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.table import averaged_kind
from readerlab.core.text import counted, listed
from readerlab.core.types import Array

_ENOUGH_CASES = 50
"""Of each class. In a table, a reader with this many and no blank rows is taken as finished."""


@dataclass(frozen=True)
class Shortfall:
    """A condition in which a reader has answered fewer than half as many cases as another."""

    reader: str
    condition: str
    cases: int
    most: int
    """The other reader's number of cases."""


@dataclass(frozen=True)
class ReaderPanel:
    """Who counts as what."""

    kinds: dict[str, str]
    """Each reader's kind, by name."""
    left_out: frozenset[tuple[str, str]] = frozenset()
    """The conditions and readers that are in no mean or comparison, though they have scores of their own."""
    shortfalls: dict[str, Shortfall] = field(default_factory=dict)
    """Why, by reader."""
    in_some_conditions: tuple[str, ...] = ()
    """A table's readers who count though they have no row in a condition, where others have read every condition."""

    @classmethod
    def of(
        cls,
        cells: Sequence[Readings],
        unfinished: Collection[str] | None = None,
        blanks: Collection[tuple[str, str]] = (),
    ) -> ReaderPanel:
        """The panel of these cells.

        A study knows which readers are `unfinished`. A table shows only its `blanks`: the conditions and readers that
        have rows with no answer.

        Readers weigh the same in a mean, so one with a few answers would swamp it with noise. Leaving that reader out
        of one condition alone would compare different people, so they are left out of all. Where that would leave a
        condition with no one, those who aren't short in that condition stay.
        """
        kinds = {cell.reader: cell.kind for cell in cells}
        averaged = averaged_kind(kinds.values())
        by_condition = by_conditions(cell for cell in cells if cell.kind == averaged)
        shortfalls = []
        for condition, group in by_condition.items():
            with_blanks = {reader for name, reader in blanks if name == condition}
            shortfalls += _shortfalls(group, unfinished, with_blanks)
        short_somewhere = {shortfall.reader for shortfall in shortfalls}
        left_out = set()
        for condition, group in by_condition.items():
            readers = {cell.reader for cell in group}
            short = readers & short_somewhere
            if short == readers:
                short &= {shortfall.reader for shortfall in shortfalls if shortfall.condition == condition}
            if short != readers:
                left_out |= {(condition, reader) for reader in short}
        omitted = {reader for _, reader in left_out}
        reasons = {shortfall.reader: shortfall for shortfall in shortfalls if shortfall.reader in omitted}
        partial = _in_some_conditions(by_condition) if unfinished is None else set()
        return cls(kinds, frozenset(left_out), reasons, tuple(sorted(partial - short_somewhere)))

    @property
    def averaged(self) -> str:
        """The kind of reader that means are over."""
        return averaged_kind(self.kinds.values())

    @property
    def label(self) -> str:
        """What to call those in the mean."""
        return "readers" if self.averaged == "human" else "simulated readers"

    def is_left_out(self, cell: Readings) -> bool:
        """Whether a reader has answered too little to be in means and comparisons."""
        return (cell.condition, cell.reader) in self.left_out

    def in_mean(self, cell: Readings) -> bool:
        """Whether a cell is in its condition's mean over readers."""
        return cell.kind == self.averaged and not self.is_left_out(cell)

    def groups(self, cells: Iterable[Readings]) -> dict[str, list[Readings]]:
        """Those of some cells that are in the mean, by condition."""
        return by_conditions(cell for cell in cells if self.in_mean(cell))

    def notes(self) -> list[str]:
        """Who is left out of the mean, and why."""
        notes = self.left_out_notes()
        if self.in_some_conditions:
            notes.append(
                f"{listed(self.in_some_conditions)} read only some conditions, so differences compare different "
                "readers. That is taken as the design. Remove the rows of anyone who has yet to finish."
            )
        if "simulated" not in self.kinds.values():
            return notes
        if self.averaged == "simulated":
            return ["The readers are simulated.", *notes]
        return ["Simulated readers are left out of the mean.", *notes]

    def left_out_notes(self) -> list[str]:
        """A sentence on each unfinished reader who is left out."""
        notes = []
        for reader, shortfall in self.shortfalls.items():
            conditions = listed(sorted(condition for condition, name in self.left_out if name == reader))
            notes.append(
                f"{reader} is left out of the means and comparisons (in {conditions}) as unfinished, having answered "
                f"{counted(shortfall.cases, 'case')} in {shortfall.condition} "
                f"where another reader answered {shortfall.most:,}."
            )
        return notes


def by_conditions(cells: Iterable[Readings]) -> dict[str, list[Readings]]:
    """Cells in lists, by their condition."""
    groups: dict[str, list[Readings]] = {}
    for cell in cells:
        groups.setdefault(cell.condition, []).append(cell)
    return groups


def _in_some_conditions(by_condition: dict[str, list[Readings]]) -> set[str]:
    """The readers who are absent from a condition, provided that some reader is in all."""
    conditions_read = Counter(cell.reader for group in by_condition.values() for cell in group)
    partial = {reader for reader, number in conditions_read.items() if number < len(by_condition)}
    return partial if len(partial) < len(conditions_read) else set()


def _shortfalls(
    group: Sequence[Readings], unfinished: Collection[str] | None, with_blanks: set[str]
) -> list[Shortfall]:
    """The readers who are short of cases in one condition."""
    with_trials_left = with_blanks.union(unfinished or ())
    suspects = []
    for cell in group:
        has_few = min(len(cell.present), len(cell.absent)) < _ENOUGH_CASES
        if cell.reader in with_trials_left or (unfinished is None and has_few):
            suspects.append(cell)
    if not suspects and not with_trials_left:
        return []
    condition = group[0].condition
    cases = {cell: set(cell.distinct_cases.tolist()) for cell in group}
    counts = {cell: _cases_per_class(cell) for cell in group}
    shortfalls = []
    for cell in suspects:
        others = [other for other in group if other is not cell]
        # The blocks of a split plot may differ in size, so a reader is set against those with the same cases.
        peers = [other for other in others if not cases[cell].isdisjoint(cases[other])]
        if unfinished is not None or not peers:
            peers = others
        ahead = [other for other in peers if (2 * counts[cell] < counts[other]).any()]
        if ahead:
            most = max(len(cases[other]) for other in ahead)
            shortfalls.append(Shortfall(cell.reader, condition, len(cases[cell]), most))
    most = max(len(read) for read in cases.values())
    not_begun = sorted(with_trials_left - {cell.reader for cell in group})
    return shortfalls + [Shortfall(reader, condition, 0, most) for reader in not_begun]


def _cases_per_class(cell: Readings) -> Array:
    return np.array([len(np.unique(images.case_numbers)) for images in (cell.present, cell.absent)])
