"""Which trials a reader gets, in what order and on which side."""

from __future__ import annotations

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.study.folder import Study
from readerlab.study.responses import Planned

Entry = tuple[str, int, int, tuple[int, ...]]


def latin_row(count: int, number: int) -> list[int]:
    """Row `number` of a Williams design, in which each condition takes each place and follows each other equally."""
    row = [(number + ((step + 1) // 2 if step % 2 else -(step // 2))) % count for step in range(count)]
    return row[::-1] if count % 2 and number // count % 2 else row


def balanced_sides(count: int, alternatives: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
    """For each trial, its alternatives in the order shown, with the signal equally often in each place."""
    places = rng.permutation(np.resize(rng.permutation(alternatives), count))
    return [tuple(shown) for shown in ((np.arange(alternatives) - places[:, None]) % alternatives).tolist()]


def _cases(study: Study, condition: str, number: int) -> Array:
    groups, count = study.protocol.common.procedure.split_plot, study.trials(condition)
    if groups > count:
        raise InputError(f"procedure.split_plot makes {groups} groups from only {count} trials.")
    return np.arange(number % groups, count, groups)


def _passes(study: Study, condition: str, number: int, rng: np.random.Generator) -> list[list[Entry]]:
    """The first pass, and the trials of it that come again, on the same sides."""
    task, cases = study.protocol.task, _cases(study, condition, number)
    if task.kind == "rating":
        shown: list[tuple[int, ...]] = [(side,) for side in (0, 1) for _ in cases]
        cases = np.tile(cases, 2)
    else:
        shown = balanced_sides(len(cases), task.alternatives, rng)
    first = [(condition, int(cases[at]), 0, shown[at]) for at in rng.permutation(len(cases))]
    # Repeats are taken from the start of the pass, where they are furthest from their second showing.
    repeated = round(study.protocol.common.procedure.repeats * len(first))
    return [first, [(condition, first[at][1], 1, first[at][3]) for at in rng.permutation(repeated)]]


def main_plan(study: Study, reader: str, number: int) -> list[Planned]:
    """`number` is the reader's place in the counterbalancing, from 0."""
    procedure, names = study.protocol.common.procedure, study.conditions
    rng = stream(study.record.seed, "order", reader)
    order = latin_row(len(names), number // procedure.split_plot)
    passes = [_passes(study, names[index], number, rng) for index in order]
    if procedure.order == "interleaved":
        joined = [[entry for both in passes for entry in both[which]] for which in (0, 1)]
        passes = [[[entries[at] for at in rng.permutation(len(entries))] for entries in joined]]
    entries = [entry for both in passes for one in both for entry in one]
    return [Planned("main", position, *entry) for position, entry in enumerate(entries)]


def warm_up_plan(study: Study, reader: str, part: str, count: int) -> list[Planned]:
    """Practice goes round the conditions. Adaptive tracks take one condition at a time, `count` trials each."""
    task, names = study.protocol.task, study.conditions
    trials = [(names[at % len(names)], at) for at in range(count)]
    if part == "adaptive":
        trials = [(name, at) for name in names for at in range(count)]
    sides = balanced_sides(len(trials), task.alternatives, stream(study.record.seed, part, reader))
    length = 1 if task.kind == "rating" else None
    return [Planned(part, at, *trial, 0, sides[at][:length]) for at, trial in enumerate(trials)]
