"""Which trials a reader gets, in what order and on which side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from readerlab.core.seeds import stream
from readerlab.experiment.checks import check_groups
from readerlab.experiment.spacing import CaseContents, Spacer
from readerlab.study.exclusions import kept_images
from readerlab.study.folder import Study
from readerlab.study.record import Stage
from readerlab.study.response_tables import Planned
from readerlab.study.responses import ReaderFile
from readerlab.study.station import issued_plan

Item = TypeVar("Item")
_SPACING_ATTEMPTS = 20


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
    """A reader's scored trials. `number` is the reader's place in the counterbalancing, from 0.

    Each time that the study grew, its new trials come after all the earlier ones, so a plan only ever gets longer.
    """
    if study.packed:
        return issued_plan(study, number)
    procedure = study.protocol.common.procedure
    row, group = divmod(number, procedure.split_plot)
    rng = stream(study.order_key, "order", reader)
    plan: list[Planned] = []
    before: Stage = {}
    for stage in study.stages:
        grown = [name for name, trials in stage.items() if trials > before.get(name, 0)]
        cases = {}
        for index in latin_row(len(grown), row):
            name = grown[index]
            check_groups(procedure, stage[name])
            cases[name] = [
                case for case in range(before.get(name, 0), stage[name]) if case % procedure.split_plot == group
            ]
        plan += _in_order(study, cases, plan, rng)
        before = stage
    return _numbered(plan, 0)


def current_plan(study: Study, file: ReaderFile) -> list[Planned]:
    """A reader's stored plan, and after it the trials that the study has gained since. Nothing is written."""
    stored = file.plan()
    if not _may_gain_trials(study):
        return stored
    # They are found by their cases, since a merged file may have been planned for an earlier form of the study.
    planned = {(trial.condition, trial.trial) for trial in stored}
    gained = [
        trial for trial in main_plan(study, file.reader, file.number) if (trial.condition, trial.trial) not in planned
    ]
    return stored + _numbered(gained, len(stored))


def _may_gain_trials(study: Study) -> bool:
    """Whether a stored plan can lack some of the study's trials. A station's plans are as they were issued."""
    return not study.packed and bool(study.record.earlier_stages or study.record.earlier_ids)


def _numbered(trials: list[Planned], first: int) -> list[Planned]:
    return [
        Planned("main", position, trial.condition, trial.trial, trial.repeat, trial.shown)
        for position, trial in enumerate(trials, first)
    ]


def without_excluded(study: Study, plan: Sequence[Planned]) -> list[Planned]:
    """The main trials whose images count. Nobody's time is spent on the others."""
    kept = {name: kept_images(study, name) for name in study.conditions}
    with_exclusions = {name for name, images in kept.items() if not images.all()}
    return [
        trial
        for trial in plan
        if trial.condition not in with_exclusions or kept[trial.condition][trial.trial, list(trial.shown)].all()
    ]


def still_to_read(study: Study, file: ReaderFile) -> list[Planned]:
    """The main trials that a reader has yet to be shown, in order."""
    answered = file.answered_positions()
    if len(answered) == file.planned() and not _may_gain_trials(study):
        return []
    return [trial for trial in without_excluded(study, current_plan(study, file)) if trial.position not in answered]


def _in_order(
    study: Study, cases: dict[str, list[int]], earlier: list[Planned], rng: np.random.Generator
) -> list[Planned]:
    """The trials of some cases of each condition. If no order has the gap asked for, it is the best one found."""
    least_gap = study.protocol.common.procedure.min_gap
    if not least_gap:
        return [trial for run in _runs(study, cases, rng) for trial in run]
    contents = CaseContents(study)
    recent = earlier[-least_gap:]
    best: list[Planned] = []
    best_gap = -1.0
    for _ in range(_SPACING_ATTEMPTS):
        spacer = Spacer(contents, recent)
        trials = [trial for run in _runs(study, cases, rng) for trial in spacer.add_spaced(run, least_gap)]
        spacer = Spacer(contents, recent)
        gap = min((spacer.add(trial) for trial in trials), default=least_gap)
        if gap > best_gap:
            best, best_gap = trials, gap
        if gap >= least_gap:
            break
    return best


def _runs(study: Study, cases: dict[str, list[int]], rng: np.random.Generator) -> list[list[Planned]]:
    """Stretches of trials, in the order read, within each of which the order is random. They have no positions yet."""
    task, procedure = study.protocol.task, study.protocol.common.procedure
    first_passes, second_passes = [], []
    for condition, numbers in cases.items():
        vacant = study.vacant(condition)
        shown = [(case, lineup) for case, lineup in task.trials_of(numbers, rng) if not vacant[case, lineup[0]]]
        trials = _shuffled(shown, rng)
        # Repeats are taken from the start of the pass, where they are furthest from their second showing.
        repeats = _shuffled(trials[: round(procedure.repeats * len(trials))], rng)
        first_passes.append([Planned("main", 0, condition, case, 0, lineup) for case, lineup in trials])
        second_passes.append([Planned("main", 0, condition, case, 1, lineup) for case, lineup in repeats])
    if procedure.order == "interleaved":
        return [
            _shuffled([trial for one_pass in passes for trial in one_pass], rng)
            for passes in (first_passes, second_passes)
        ]
    return [one_pass for passes in zip(first_passes, second_passes, strict=True) for one_pass in passes]


def practice_plan(study: Study, reader: str) -> list[Planned]:
    """Every practice trial that a reader may need. They go round the conditions, each with a case of its own."""
    practice, conditions = study.protocol.common.procedure.practice, study.conditions
    if not practice:
        return []
    cases = [(conditions[case % len(conditions)], case) for case in range(practice.most_trials)]
    return _with_lineups(study, reader, "practice", cases)


def adaptive_plan(study: Study, reader: str) -> list[Planned]:
    """A track for each condition in turn, in the order in which they joined the study."""
    adaptive = study.protocol.common.procedure.adaptive
    if not adaptive:
        return []
    cases = [(condition, case) for condition in study.stages[-1] for case in range(adaptive.trials)]
    return _with_lineups(study, reader, "adaptive", cases)


def _with_lineups(study: Study, reader: str, part: str, cases: list[tuple[str, int]]) -> list[Planned]:
    lineups = study.protocol.task.balanced_lineups(len(cases), stream(study.order_key, part, reader))
    return [
        Planned(part, position, condition, case, 0, lineups[position])
        for position, (condition, case) in enumerate(cases)
    ]
