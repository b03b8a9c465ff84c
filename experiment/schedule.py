"""Which trials a reader gets, in what order and on which side."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from readerlab.core.seeds import stream
from readerlab.experiment.checks import check_groups
from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned

Item = TypeVar("Item")


def latin_row(count: int, number: int) -> list[int]:
    """Row `number` of a Williams design, in which each condition takes each place and follows each other equally."""
    # The first row is 0, 1, -1, 2, -2 and so on. An odd count also needs each row backwards.
    offsets = [(step + 1) // 2 if step % 2 else -(step // 2) for step in range(count)]
    row = [(number + offset) % count for offset in offsets]
    backwards = count % 2 == 1 and (number // count) % 2 == 1
    return row[::-1] if backwards else row


def _shuffled(items: list[Item], rng: np.random.Generator) -> list[Item]:
    return [items[index] for index in rng.permutation(len(items))]


def main_plan(study: Study, reader: str, number: int) -> list[Planned]:
    """A reader's scored trials. `number` is the reader's place in the counterbalancing, from 0."""
    task, procedure = study.protocol.task, study.protocol.common.procedure
    row, group = divmod(number, procedure.split_plot)
    rng = stream(study.order_key, "order", reader)
    first_passes, second_passes = [], []
    for index in latin_row(len(study.conditions), row):
        condition = study.conditions[index]
        check_groups(procedure, study.trials(condition))
        cases = range(group, study.trials(condition), procedure.split_plot)
        trials = _shuffled(task.trials_of(cases, rng), rng)
        # Repeats are taken from the start of the pass, where they are furthest from their second showing.
        repeats = _shuffled(trials[: round(procedure.repeats * len(trials))], rng)
        first_passes.append([(condition, case, 0, lineup) for case, lineup in trials])
        second_passes.append([(condition, case, 1, lineup) for case, lineup in repeats])

    entries = []
    if procedure.order == "interleaved":
        for passes in (first_passes, second_passes):
            entries += _shuffled([entry for one_pass in passes for entry in one_pass], rng)
    else:
        for first, second in zip(first_passes, second_passes, strict=True):
            entries += first + second
    return [Planned("main", position, *entry) for position, entry in enumerate(entries)]


def practice_plan(study: Study, reader: str) -> list[Planned]:
    """Every practice trial that a reader may need. They go round the conditions, each with a case of its own."""
    practice, conditions = study.protocol.common.procedure.practice, study.conditions
    if not practice:
        return []
    cases = [(conditions[case % len(conditions)], case) for case in range(practice.most_trials)]
    return _with_lineups(study, reader, "practice", cases)


def adaptive_plan(study: Study, reader: str) -> list[Planned]:
    """A track for each condition in turn."""
    adaptive = study.protocol.common.procedure.adaptive
    if not adaptive:
        return []
    cases = [(condition, case) for condition in study.conditions for case in range(adaptive.trials)]
    return _with_lineups(study, reader, "adaptive", cases)


def _with_lineups(study: Study, reader: str, part: str, cases: list[tuple[str, int]]) -> list[Planned]:
    lineups = study.protocol.task.balanced_lineups(len(cases), stream(study.order_key, part, reader))
    return [
        Planned(part, position, condition, case, 0, lineups[position])
        for position, (condition, case) in enumerate(cases)
    ]
