"""How one answer did against the truth and under the study's costs, as feedback tells it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from readerlab.analysis.matching import FALSE_MARK, acceptance_radii, match_marks, physical_lengths
from readerlab.core.text import counted
from readerlab.experiment.feedback import was_right
from readerlab.experiment.fields import as_heading, to_three_figures, with_unit
from readerlab.experiment.pictures import TrialImages
from readerlab.experiment.screens import FeedbackRow
from readerlab.protocols.costs import LocalisationCosts
from readerlab.protocols.outcome_cost import Cost
from readerlab.protocols.questions import RATING
from readerlab.protocols.signals import bare_name, is_absent, is_position
from readerlab.protocols.tasks import FreeResponse
from readerlab.study.folder import Study
from readerlab.study.response_tables import Response

Parameters = Mapping[str, float]


class ShownSignal(NamedTuple):
    """A signal that was on screen, and a word on what became of it."""

    parameters: Parameters
    label: str = ""


@dataclass(frozen=True)
class Judgement:
    """All that feedback can say of one answer."""

    right: bool
    verdict: str
    signals: list[ShownSignal]
    rows: list[FeedbackRow]
    points: int
    """100, less the trial's cost as a percentage of the worst miss and the worst false alarm together."""


def judge_for(study: Study, condition: str) -> Judge:
    """The judge of a condition's trials."""
    return MarkJudge(study, condition) if study.protocol.task.has_free_marks else DecisionJudge(study, condition)


class Judge:
    """Tells a reader how an answer did."""

    def __init__(self, study: Study, condition: str) -> None:
        self.study, self.task = study, study.protocol.task
        self.geometry = study.protocol.conditions[condition].geometry
        self.costs = study.protocol.costs.on(self.geometry)

    def judge(self, response: Response, images: TrialImages) -> Judgement:
        """Compare an answer with the truth about its images."""
        raise NotImplementedError

    def _points(self, cost: float) -> int:
        return round(100 * float(np.clip(1 - cost / (self._costliest or 1), 0, 1)))

    @cached_property
    def _costliest(self) -> float:
        ranges = self.study.supports | self.study.response_ranges
        return self.costs.false_negative.largest(ranges) + self.costs.false_positive.largest(ranges)


def _charge(cost: Cost, estimate: Parameters, truth: Parameters) -> float:
    """A cost that needs an estimate which wasn't asked for is left out."""
    return float(np.nan_to_num(cost(estimate, truth)))


def _amount(cost: float) -> str:
    return f"{to_three_figures(cost):g}" if cost else "nothing"


def _total_row(cost: float) -> FeedbackRow:
    return FeedbackRow(label="This trial", words=f"costs {_amount(cost)}")


class DecisionJudge(Judge):
    """For tasks in which each image is called present or absent, and has at most one set of estimates."""

    def judge(self, response: Response, images: TrialImages) -> Judgement:
        truth, right = images.truth, was_right(self.task, response)
        calls = self.task.calls(response.choice, response.ratings)
        total = of_decision = of_estimates = 0.0
        rows: list[FeedbackRow] = []
        for alternative, says_present, estimate in zip(response.shown, calls, response.estimates, strict=True):
            has_signal = alternative == 0
            cost = self._outcome(has_signal, says_present)
            total += _charge(cost, estimate, truth)
            # A right decision is charged as if its estimates were exact, and each estimate for what it adds.
            of_decision += _charge(cost, truth if says_present == has_signal else estimate, truth)
            for names in self._estimated(estimate, truth, has_signal):
                words = self._error_in_words(names, estimate, truth)
                if says_present == has_signal and set(names) & set(cost.estimated):
                    alone = {**truth, **{name: estimate[name] for name in names}}
                    added = _charge(cost, alone, truth) - _charge(cost, truth, truth)
                    words += f": costs {_amount(added)}"
                    of_estimates += added
                rows.append(FeedbackRow(label=as_heading(self.task.word_for(names[0])), words=words))
        rows.insert(0, self._decision_row(response, right, of_decision))
        if len(rows) > 1:
            total_row = _total_row(total)
            if not np.isclose(of_decision + of_estimates, total):
                total_row["words"] += ". Each error above is costed as if it were the only one"
            rows.append(total_row)
        signal = {name: value for name, value in truth.items() if not is_absent(name)}
        signals = [ShownSignal(signal)] if 0 in response.shown else []
        return Judgement(right, self._verdict(response, truth, right), signals, rows, self._points(total))

    def _outcome(self, has_signal: bool, says_present: bool) -> Cost:
        if has_signal:
            return self.costs.true_positive if says_present else self.costs.false_negative
        return self.costs.false_positive if says_present else self.costs.true_negative

    def _decision_row(self, response: Response, right: bool, cost: float) -> FeedbackRow:
        errors = ["a miss"] if 0 in response.shown else []
        if max(response.shown) > 0:
            errors.append("a false alarm")
        outcome = "correct" if right else " and ".join(errors)
        label = "Your choice" if self.task.asks_choice else "Your rating"
        return FeedbackRow(label=label, words=f"{outcome}: costs {_amount(cost)}")

    @staticmethod
    def _estimated(estimate: Parameters, truth: Parameters, has_signal: bool) -> list[list[str]]:
        """The parameters of the signal that was really in one image, a row's at a time. A position has one row."""
        known = [name for name in estimate if name in truth and is_absent(name) != has_signal]
        position = [name for name in known if is_position(name)]
        others = [[name] for name in known if name not in position]
        return [position, *others] if position else others

    def _error_in_words(self, names: list[str], estimate: Parameters, truth: Parameters) -> str:
        if is_position(names[0]):
            errors = {bare_name(name): estimate[name] - truth[name] for name in names}
            offset = np.array([errors.get(axis, 0.0) for axis in self.geometry.axes])
            return f"{physical_lengths(offset, self.geometry.spacing_mm):.1f} pixels off"
        (name,) = names
        given = with_unit(to_three_figures(estimate[name]), self.task.unit_for(name))
        return f"you gave {given}, and it was {to_three_figures(truth[name]):g}"

    def _verdict(self, response: Response, truth: Parameters, right: bool) -> str:
        """Says "Correct" only where there is no estimate that could still make the answer a poor one."""
        signal = self.task.signal_word
        if not right or 0 not in response.shown or not self.task.estimate:
            verdict = "Correct" if right else "Incorrect"
            if self.task.asks_choice:
                return verdict
            return f"{verdict}: the {signal} was there" if 0 in response.shown else f"{verdict}: there was no {signal}"
        found = f"You chose the image with the {signal}" if self.task.asks_choice else f"The {signal} was there"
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


class MarkJudge(Judge):
    """For free response. Marks are matched as in scoring, and each is charged, whatever its rating."""

    def judge(self, response: Response, images: TrialImages) -> Judgement:
        lesions = images.lesions
        marks = sorted(response.marks, key=lambda mark: mark[RATING])
        matches = self._matches(marks, lesions)
        # Of several marks on one lesion, the last and so the highest stands.
        found = {lesion: mark for lesion, mark in zip(matches, marks, strict=True) if lesion != FALSE_MARK}
        missed = [lesion for row, lesion in enumerate(lesions) if row not in found]
        false = [mark for lesion, mark in zip(matches, marks, strict=True) if lesion == FALSE_MARK]

        charges = {
            "Found": [_charge(self.costs.true_positive, mark, lesions[row]) for row, mark in found.items()],
            "Missed": [_charge(self.costs.false_negative, {}, lesion) for lesion in missed],
            "False marks": [_charge(self.costs.false_positive, mark, {}) for mark in false],
        }
        total = sum(sum(costs) for costs in charges.values())
        rows = [
            FeedbackRow(label=label, words=f"{len(costs)}: costs {_amount(sum(costs))}")
            for label, costs in charges.items()
            if costs
        ]
        # Readers are asked to mark what they only suspect, so a doubtful false mark is not held against them.
        right = not missed and not any(self.task.calls(None, [mark[RATING] for mark in false]))
        signals = [ShownSignal(lesion, "found") for row, lesion in enumerate(lesions) if row in found]
        signals = [ShownSignal(lesion, "missed") for lesion in missed] + signals
        verdict = f"You found {len(found)} of {len(lesions)}" if lesions else "There was nothing to find"
        if false:
            verdict += f", and {'made' if lesions else 'you made'} {counted(len(false), 'false mark')}"
        return Judgement(right, verdict, signals, [*rows, _total_row(total)], self._points(total))

    def _matches(self, marks: list[dict[str, float]], lesions: list[dict[str, float]]) -> list[int]:
        if not marks or not lesions:
            return [FALSE_MARK] * len(marks)
        assert isinstance(self.task, FreeResponse)
        stated = self.task.match_radius
        if stated is None and isinstance(self.costs.settings, LocalisationCosts):
            stated = self.costs.settings.radius
        radii = acceptance_radii({name: np.array([each[name] for each in lesions]) for name in lesions[0]}, stated)
        marked = np.array([self.geometry.position(mark) for mark in marks])
        true = np.array([self.geometry.position(lesion) for lesion in lesions])
        return match_marks(marked, true, radii, self.geometry.spacing_mm).tolist()
