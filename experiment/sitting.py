"""One sitting, as a sequence of screens. Each answer is on disk before the next screen is made."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np

from readerlab.core.sheets import csv_text
from readerlab.core.types import Array
from readerlab.experiment.adaptive import Track
from readerlab.experiment.instructions import instructions
from readerlab.experiment.schedule import adaptive_plan, main_plan, practice_plan
from readerlab.experiment.screen import Message, Screen, WindowSize
from readerlab.experiment.staging import Staging
from readerlab.experiment.trial import Trial
from readerlab.experiment.trial_drawing import Feedback
from readerlab.study.folder import Study
from readerlab.study.responses import Planned, ReaderFile, Response, readers_of
from readerlab.study.rows import response_rows


class Sitting:
    def __init__(self, study: Study, reader: str, size: WindowSize, lookup: Array, pilot: bool = False) -> None:
        self.study, self.reader, self.size, self.pilot = study, reader, size, pilot
        self.procedure = study.protocol.common.procedure
        self.stagings = {name: Staging(study, name, size, lookup) for name in study.conditions}
        self.file = readers_of(study, pilot).get(reader)
        earlier = self.file.responses() if self.file else []
        self.last_saved = earlier[-1].saved if earlier else None
        self.results: dict[str, list[bool]] = {"practice": [], "adaptive": [], "main": []}
        """Whether each trial so far was right, by part. Their number is where each part resumes."""
        for response in earlier:
            self.results[response.part].append(self._was_right(response))
        self.plan = self.file.plan() if self.file else main_plan(study, reader, self._number())
        self.number = 0

    def _number(self) -> int:
        """A new reader's place in the counterbalancing."""
        if self.reader in self.procedure.readers:
            return self.procedure.readers.index(self.reader)
        taken = {file.number for file in readers_of(self.study, self.pilot).values() if file.kind != "simulated"}
        return min(set(range(len(taken) + 1)) - taken)

    @property
    def done(self) -> int:
        return len(self.results["main"])

    def _was_right(self, response: Response) -> bool:
        if response.correct is not None:
            return response.correct
        return ((response.ratings[0] or 0) > (1 + self.study.protocol.task.rating_steps) / 2) == (
            response.shown[0] == 0
        )

    def _welcome(self) -> Message:
        """Says whose reading this is, so that a mistyped ID is seen before anything is stored."""
        others = [name for name, file in readers_of(self.study, self.pilot).items() if file.kind != "simulated"]
        title = f"Welcome back, {self.reader}" if self.file else f"New reader: {self.reader}"
        if self.file:
            last = f", most recently on {self.last_saved[:10]}" if self.last_saved else ""
            status = (
                f"{self.reader} has read {self.done} of {len(self.plan)} trials{last}. If that isn't you, press Escape."
            )
        else:
            similar = ", ".join(get_close_matches(self.reader, others, 4, 0.5))
            status = (
                f"There are {len(self.plan)} trials. If you have read here before, press Escape and use the same ID."
            )
            status += f" Similar IDs in this study: {similar}." * bool(similar)
        title = f"Pilot run, not scored. {title}" if self.pilot else title
        example = self.stagings[self.plan[self.done].condition].example()
        return Message(self.size, title, f"{status}\n\n{instructions(self.study.protocol)}", example)

    def screens(self, details: dict[str, Any]) -> Iterator[Screen]:
        """Take the next only once the last is done."""
        yield self._welcome()
        if not self.file:
            # Another station's reader may have started meanwhile.
            number = self._number()
            self.plan = main_plan(self.study, self.reader, number)
            self.file = ReaderFile.create(
                self.study, self.reader, "pilot" if self.pilot else "human", number, self.plan
            )
        self.number = self.file.begin_sitting(details)
        warmed_up = (yield from self._practice()) + (yield from self._adaptive())
        if warmed_up:
            yield Message(self.size, "The study starts now", "From here on, your answers count.")
        yield from self._main()
        yield Message(self.size, "Finished. Thank you!", "All of your answers are saved.", seconds=3)

    def _practice(self) -> Generator[Screen, None, int]:
        practice, results, shown = self.procedure.practice, self.results["practice"], 0
        if not practice:
            return 0
        for trial in practice_plan(self.study, self.reader)[len(results) :]:
            starts_round, last_round = trial.position % practice.trials == 0, results[-practice.trials :]
            if starts_round and last_round and np.mean(last_round) >= practice.criterion:
                break
            if starts_round:
                so_far = f"You got {sum(last_round)} of {practice.trials} right. " * bool(last_round)
                yield Message(
                    self.size,
                    "Practice",
                    f"{so_far}The next {practice.trials} trials don't count, and each shows you the answer.",
                )
            yield from self._trial(
                trial, f"practice {trial.position % practice.trials + 1} / {practice.trials}", "correct"
            )
            shown += 1
        return shown

    def _adaptive(self) -> Generator[Screen, None, int]:
        adaptive, results = self.procedure.adaptive, self.results["adaptive"]
        if not adaptive:
            return 0
        plan, track = adaptive_plan(self.study, self.reader), None
        left = plan[len(results) :]
        for trial in left:
            if track is None or trial.trial == 0:
                yield Message(
                    self.size,
                    "Finding your threshold",
                    "The signal will get fainter or stronger as you go. These trials don't count.",
                )
                track = Track(adaptive, self.study.protocol.task.alternatives, results[trial.position - trial.trial :])
            yield from self._trial(
                trial, f"threshold {trial.position + 1} / {len(plan)}", self.procedure.feedback, track.contrast
            )
            track.answered(results[-1])
        return len(left)

    def _main(self) -> Iterator[Screen]:
        start, blocked, since_break = self.done, self.procedure.order == "counterbalanced", 0
        for trial in self.plan[start:]:
            new_condition = blocked and since_break and trial.condition != self.plan[trial.position - 1].condition
            if new_condition or since_break == self.procedure.block:
                note = " The next images may look different." * bool(new_condition)
                yield Message(
                    self.size, "Time for a break", f"You have read {self.done} of {len(self.plan)} trials.{note}"
                )
                since_break = 0
            yield from self._trial(trial, f"{trial.position + 1} / {len(self.plan)}", self.procedure.feedback)
            since_break += 1

    def _trial(self, planned: Planned, progress: str, feedback: str, contrast: float | None = None) -> Iterator[Screen]:
        assert self.file
        staging = self.stagings[planned.condition]
        yield (trial := Trial(staging.stage, staging.pictures(planned, contrast), progress))
        answer = trial.answer
        response = Response(
            **vars(planned),
            choice=answer.choice,
            estimates=answer.estimates(),
            ratings=answer.ratings(),
            seconds=trial.seconds,
            total_seconds=trial.total_seconds,
            contrast=contrast,
            dropped_frames=trial.dropped_frames,
            sitting=self.number,
        )
        self.file.save(response)
        self.results[planned.part].append(self._was_right(response))
        if planned.part == "main" and not self.pilot:
            self._append_to_sheet(response)
        if feedback != "none":
            truth = {
                name: float(values[planned.trial])
                for name, values in self.study.truth(planned.condition, planned.part).items()
            }
            verdict = "Correct" if self._was_right(response) else "Incorrect"
            verdict += f": {self._points(response, truth)} of 100 points" if feedback == "points" else ""
            yield Feedback(trial, verdict, planned.shown.index(0) if 0 in planned.shown else None, truth)

    def _append_to_sheet(self, response: Response) -> None:
        """A plain copy for people. The SQLite file is the record."""
        assert self.file
        path = self.study.path / "sittings" / f"{self.file.path.stem}.{self.number}.csv"
        path.parent.mkdir(exist_ok=True)
        row = response_rows(self.study, self.reader, "human", [response]).reindex(columns=self._sheet_columns)
        with path.open("a", encoding="utf-8") as sheet:
            sheet.write(csv_text(row, header=sheet.tell() == 0))

    @cached_property
    def _sheet_columns(self) -> list[str]:
        """Those of every condition, whose signals may have different parameters."""
        firsts, rated = (
            {trial.condition: trial for trial in self.plan}.values(),
            1.0 if self.study.protocol.task.rated else None,
        )
        blanks = [
            Response(**vars(t), choice=0, estimates=[{}] * len(t.shown), ratings=[rated] * len(t.shown)) for t in firsts
        ]
        return list(response_rows(self.study, self.reader, "human", blanks))

    @cached_property
    def _costliest(self) -> float:
        costs, ranges = self.study.protocol.costs, self.study.supports | self.study.response_ranges
        return costs.false_negative.largest(ranges) + costs.false_positive.largest(ranges)

    def _points(self, response: Response, truth: dict[str, float]) -> int:
        """100, less the trial's cost as a percentage of the worst miss and the worst false alarm together."""
        costs, cost = self.study.protocol.costs, 0.0
        for place, (alternative, estimate) in enumerate(zip(response.shown, response.estimates, strict=True)):
            called = (
                place == response.choice
                if response.choice is not None
                else self._was_right(response) == (alternative == 0)
            )
            outcomes = (
                (costs.false_negative, costs.true_positive)
                if alternative == 0
                else (costs.true_negative, costs.false_positive)
            )
            cost += float(np.nan_to_num(outcomes[called](estimate, truth)))
        return round(100 * float(np.clip(1 - cost / (self._costliest or 1), 0, 1)))
