"""Which trials may show their answer, and what the reader is then told."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np

from readerlab.protocols.backgrounds import Flat
from readerlab.protocols.condition import Condition
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.tasks import Task
from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned, Response


def _random_draws(condition: Condition) -> set[str]:
    """Which of the draws that conditions can share differ from case to case."""
    draws = set()
    if not isinstance(condition.background, Flat):
        draws.add("background")
    if any(prior.is_random for prior in condition.priors().values()):
        draws.add("signal")
    if condition.noise:
        draws.add("noise")
    return draws


def conditions_share_cases(protocol: Protocol) -> bool:
    """Whether a case of one condition may come back, in part, in another."""
    conditions = list(protocol.conditions.values())
    # Nothing in two sets of files says that they are not the same patients.
    if len(conditions) > 1 and any(condition.uses_files for condition in conditions):
        return True
    shared = [_random_draws(condition) & set(protocol.common.share) for condition in conditions]
    return any(first & second for first, second in itertools.combinations(shared, 2))


def without_feedback(study: Study, plan: Sequence[Planned]) -> set[int]:
    """The positions in a plan whose answer must stay hidden, because the reader will see their case again.

    Where conditions share cases that is every trial. Otherwise the last condition read would be the only one with
    feedback.
    """
    if conditions_share_cases(study.protocol):
        return {trial.position for trial in plan}
    image_numbers = {name: study.image_numbers(name) for name in study.conditions}
    hidden: set[int] = set()
    still_to_come: set[Hashable] = set()
    for trial in reversed(plan):
        # The images of a case are independent if generated. From files, they may be one patient's or one background.
        from_files = study.protocol.conditions[trial.condition].uses_files
        contents: set[Hashable] = {(trial.condition, trial.trial, None if from_files else trial.shown)}
        numbers = image_numbers[trial.condition]
        if numbers is not None and trial.part == "main":
            contents.update(numbers[trial.trial].tolist())
        if contents & still_to_come:
            hidden.add(trial.position)
        still_to_come |= contents
    return hidden


def was_right(task: Task, response: Response) -> bool:
    """Whether the reader said of each image rightly whether it has the signal."""
    return task.calls(response.choice, response.ratings) == [alternative == 0 for alternative in response.shown]


class Judge:
    """Tells a reader how an answer did under the study's costs."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.task, self.costs = study.protocol.task, study.protocol.costs

    def verdict(self, response: Response, truth: Mapping[str, float]) -> str:
        """Says "Correct" only where there is no estimate that could still make the answer a poor one."""
        if not was_right(self.task, response):
            return "Incorrect"
        if 0 not in response.shown or not self.task.estimate:
            return "Correct"
        found = "You chose the image with the signal" if self.task.asks_choice else "There was a signal"
        if not self.costs.true_positive.estimated:
            return found
        estimate = response.estimates[response.shown.index(0)]
        hit = float(self.costs.true_positive(estimate, truth))
        miss = float(self.costs.false_negative(estimate, truth))
        if hit >= miss:
            comparison = "as much as" if np.isclose(hit, miss) else "more than"
            return f"{found}, but your error costs {comparison} a miss"
        if hit <= 0:
            return "Correct"
        return f"{found}, and your error costs {hit / miss:.0%} of a miss"

    def points(self, response: Response, truth: Mapping[str, float]) -> int:
        """100, less the trial's cost as a percentage of the worst miss and the worst false alarm together."""
        calls = self.task.calls(response.choice, response.ratings)
        total = 0.0
        for alternative, says_present, estimate in zip(response.shown, calls, response.estimates, strict=True):
            if alternative == 0:
                cost = self.costs.true_positive if says_present else self.costs.false_negative
            else:
                cost = self.costs.false_positive if says_present else self.costs.true_negative
            total += float(np.nan_to_num(cost(estimate, truth)))
        return round(100 * float(np.clip(1 - total / (self._costliest or 1), 0, 1)))

    @cached_property
    def _costliest(self) -> float:
        ranges = self.study.supports | self.study.response_ranges
        return self.costs.false_negative.largest(ranges) + self.costs.false_positive.largest(ranges)
