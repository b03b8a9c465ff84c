"""A reader's way through a study: practice, adaptive tracks, then the main trials, with the messages between them."""

from __future__ import annotations

import statistics
from collections import deque
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from readerlab.experiment.adaptive import Track
from readerlab.experiment.feedback import was_right, without_feedback
from readerlab.experiment.judging import Judgement
from readerlab.experiment.schedule import adaptive_plan, practice_plan, without_excluded
from readerlab.experiment.washout import washout_ends
from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned, Response

_FEWEST_IN_A_SCORE = 10
"""A score over fewer trials would say too much about each of them."""


class Message(NamedTuple):
    """Something to tell the reader between trials."""

    title: str
    body: str


class Course:
    """Says which trial comes next. That depends only on the answers so far, so a resumed sitting goes the same way."""

    def __init__(self, study: Study, reader: str, main: list[Planned], earlier: Iterable[Response]) -> None:
        self.study = study
        self.task, self.procedure = study.protocol.task, study.protocol.common.procedure
        self.plans = {"practice": practice_plan(study, reader), "adaptive": adaptive_plan(study, reader), "main": main}
        self.responses: dict[str, list[Response]] = {part: [] for part in self.plans}
        for response in earlier:
            self.responses[response.part].append(response)
        answered = {response.position for response in self.responses["main"]}
        self.remaining = deque(trial for trial in without_excluded(study, main) if trial.position not in answered)
        """The main trials still to read."""
        self._last_saved = {response.condition: response.saved for response in self.responses["main"]}
        self._hidden: dict[str, set[int]] = {"adaptive": set(), "main": set()}
        if self.procedure.feedback != "none":
            self._hidden = {part: without_feedback(study, self.plans[part]) for part in self._hidden}
        self._track: Track | None = None
        self._previous: Response | None = None
        """The last response of this sitting."""
        self._block: list[Judgement | None] = []
        """How each main trial since the last break went, where readers are told that."""

    @property
    def done(self) -> int:
        """The number of main trials answered."""
        return len(self.responses["main"])

    @property
    def planned(self) -> int:
        """The number of main trials in all."""
        return self.done + len(self.remaining)

    @property
    def hides_feedback(self) -> bool:
        """Whether some trials go without the feedback that the protocol asks for."""
        return any(self._hidden.values())

    def next_trial(self) -> Planned | None:
        """The first trial without an answer, or None at the end."""
        for part in ("practice", "adaptive"):
            answered = len(self.responses[part])
            if answered < len(self.plans[part]) and not (part == "practice" and self._passed_practice()):
                return self.plans[part][answered]
        return self.remaining[0] if self.remaining else None

    def likely_after(self, trial: Planned) -> Planned | None:
        """The trial that follows the next one unless practice ends early. None where its images can't be known yet."""
        if trial.part == "main":
            return self.remaining[1] if len(self.remaining) > 1 else None
        if trial.part == "practice" and trial.position + 1 < len(self.plans["practice"]):
            return self.plans["practice"][trial.position + 1]
        return None

    def washout_message(self, trial: Planned) -> Message | None:
        """What the reader is told if it is too soon for a trial's condition."""
        ends = washout_ends(self.study, trial.condition, self._last_saved) if trial.part == "main" else None
        if ends is None:
            return None
        body = (
            f"You have read {self.done} of {self.planned} trials, and all of your answers are saved."
            f"{self._block_score()} The study asks for a pause before its next part. "
            f"You can go on from {_local_time(ends)}."
        )
        return Message("That is all for now", body)

    def _count_right(self, responses: list[Response]) -> int:
        return sum(was_right(self.task, response) for response in responses)

    def _passed_practice(self) -> bool:
        practice, answered = self.procedure.practice, len(self.responses["practice"])
        if not practice or not answered or answered % practice.trials:
            return False
        last_round = self.responses["practice"][-practice.trials :]
        return self._count_right(last_round) / practice.trials >= practice.criterion

    def contrast(self, trial: Planned) -> float | None:
        """The multiple of the signal's amplitude that the next trial has, if it is an adaptive one."""
        if trial.part != "adaptive" or not self.procedure.adaptive:
            return None
        if self._track is None or trial.trial == 0:
            self._track = Track(self.procedure.adaptive, self.task.alternatives)
            for response in self.responses["adaptive"][trial.position - trial.trial :]:
                self._track.add(response)
        return self._track.contrast

    def feedback(self, trial: Planned) -> str:
        """The kind of feedback that follows a trial."""
        if trial.part == "practice":
            return "correct"
        return "none" if trial.position in self._hidden[trial.part] else self.procedure.feedback

    def progress(self, trial: Planned) -> str:
        """Where a trial comes, as readers are shown it."""
        if trial.part == "practice" and self.procedure.practice:
            length = self.procedure.practice.trials
            return f"practice {trial.position % length + 1} / {length}"
        if trial.part == "adaptive":
            return f"threshold {trial.position + 1} / {len(self.plans['adaptive'])}"
        return f"{self.done + 1} / {self.planned}"

    def record(self, response: Response, judgement: Judgement | None) -> None:
        """Note a saved response: to the next trial, or if it is a revision, to the last one again."""
        if response.revision:
            self.responses["main"][-1], self._block[-1] = response, judgement
            self._last_saved[response.condition] = response.saved
            return
        if self._is_break_before(response):
            self._block = []
        if response.part == "main":
            self.remaining.popleft()
            self._block.append(judgement)
            self._last_saved[response.condition] = response.saved
        elif response.part == "adaptive" and self._track:
            self._track.add(response)
        self.responses[response.part].append(response)
        self._previous = response

    def message_before(self, trial: Planned) -> Message | None:
        """What the reader is told before the next trial, if anything."""
        previous = self._previous
        if trial.part == "practice":
            return self._practice_message(trial)
        if trial.part == "adaptive":
            if trial.trial > 0 and previous:
                return None
            body = "The signal will get fainter or stronger as you go. These trials don't count."
            return Message("Finding your threshold", body)
        if previous and previous.part != "main":
            return Message("The study starts now", "From here on, your answers count.")
        if not self._is_break_before(trial):
            return None
        body = f"You have read {self.done} of {self.planned} trials.{self._block_score()}"
        if self._starts_condition(trial):
            body += " The next images may look different."
        return Message("Time for a break", body)

    def last_message(self) -> Message:
        """What the reader is told at the end."""
        return Message("Finished. Thank you!", f"All of your answers are saved.{self._block_score()}")

    def _practice_message(self, trial: Planned) -> Message | None:
        assert self.procedure.practice
        length = self.procedure.practice.trials
        if trial.position % length:
            return None
        body = f"The next {length} trials don't count, and each shows you the answer."
        if length == 1:
            body = "The next trial doesn't count, and shows you the answer."
        if trial.position:
            body = f"You got {self._count_right(self.responses['practice'][-length:])} of {length} right. {body}"
        return Message("Practice", body)

    def _starts_condition(self, trial: Planned) -> bool:
        previous = self._previous
        if not previous or previous.part != "main" or self.procedure.order == "interleaved":
            return False
        return trial.condition != previous.condition

    def _is_break_before(self, trial: Planned) -> bool:
        return self._starts_condition(trial) or len(self._block) >= self.procedure.block

    def _block_score(self) -> str:
        """A score for the last block, which stands in for feedback that was hidden."""
        judged = [judgement for judgement in self._block if judgement]
        count = len(judged)
        if not self._hidden["main"] or count < _FEWEST_IN_A_SCORE:
            return ""
        if self.procedure.feedback == "points":
            mean = statistics.fmean(judgement.points for judgement in judged)
            return f" Over the last {count} trials you averaged {mean:.0f} of 100 points."
        return f" Of the last {count} trials you got {sum(judgement.right for judgement in judged)} right."


def _local_time(time: datetime) -> str:
    """By this station's clock, and rounded up so that the reader is never early."""
    return (time + timedelta(seconds=59)).astimezone().strftime("%H:%M %Z on %A %d %B %Y")
