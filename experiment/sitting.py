"""One sitting, for any front end: it gives screens and takes actions, and keeps order, rules and storage to itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.experiment import actions
from readerlab.experiment.answer import Answer
from readerlab.experiment.checks import check_aids, stored_id
from readerlab.experiment.course import Course, Message
from readerlab.experiment.feedback import Judge
from readerlab.experiment.instructions import instructions
from readerlab.experiment.pictures import ConditionPictures
from readerlab.experiment.schedule import main_plan
from readerlab.experiment.screens import Arrangement, Screen
from readerlab.experiment.sheet import SittingSheet
from readerlab.experiment.steps import FeedbackStep, MessageStep, Step, TrialStep
from readerlab.experiment.trial import Trial
from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned, Response
from readerlab.study.responses import ReaderFile, readers_of, sole_use


@contextmanager
def open_sitting(study: Study, reader: str, pilot: bool = False) -> Iterator[Sitting]:
    """Check a reader's ID, and hold the only sitting that they can have open. A pilot is stored apart."""
    reader = stored_id(study.protocol, reader, readers_of(study, pilot), pilot)
    with sole_use(study, reader, pilot):
        yield Sitting(study, reader, pilot)


class Sitting:
    """A reader's time at a station. Get one from `open_sitting`.

    A front end shows `current()`, and passes what the reader does to `submit()`. Nothing is stored until the reader
    leaves the first screen, and each answer is on disk before the next screen is made.
    """

    def __init__(self, study: Study, reader: str, pilot: bool) -> None:
        self.study, self.reader, self.pilot = study, reader, pilot
        self.station: dict[str, Any] = {}
        """What the front end wants recorded about itself and its screen. It is stored with the first action."""
        self._procedure = study.protocol.common.procedure
        for name, condition in study.protocol.conditions.items():
            check_aids(self._procedure, condition, study.truth(name))
        self._pictures = {name: ConditionPictures(study, name, pilot) for name in study.conditions}
        self._arrangements = self._arrange()
        self._judge = Judge(study)
        self._file = readers_of(study, pilot).get(reader)
        if self._file:
            self._course = Course(study, reader, self._file.plan(), self._file.responses())
        else:
            self._course = Course(study, reader, main_plan(study, reader, self._free_number()), [])
        self._number: int | None = None
        self._sheet: SittingSheet | None = None
        self._announced: Planned | None = None
        self._step: Step | None = None

    @property
    def progress(self) -> tuple[int, int]:
        """The main trials done and planned."""
        return self._course.done, self._course.planned

    def arrangements(self) -> list[Arrangement]:
        """Every way in which trials will be laid out, so that a screen that is too small is refused at the start."""
        return list(self._arrangements.values())

    def current(self) -> Screen:
        """The screen to show, as JSON. Asking again changes nothing."""
        return self._current_step().screen()

    def pixels(self, picture: str) -> Array:
        """The 8-bit grey levels of one of the current screen's pictures, by its ID."""
        greys = self._current_step().greys()
        if picture not in greys:
            raise InputError("That picture is not on the current screen.")
        return greys[picture]

    def submit(self, action: Mapping[str, Any]) -> Screen:
        """Act on what the reader did, and return the screen to show. `experiment.actions` lists the actions.

        An action counts only if it quotes the current screen's `id` and `step`, so one that is repeated or late does
        nothing. If an answer can't be saved, this raises, and the same action can be sent again.
        """
        parsed, step = actions.parse_action(action), self._current_step()
        if (parsed.screen, parsed.step) == (step.id, step.actions_taken):
            if isinstance(step, TrialStep):
                self._act_on_trial(step, parsed)
            elif isinstance(parsed, actions.Continue):
                self._go_on()
            step.actions_taken += 1
        return self.current()

    def _arrange(self) -> dict[str, Arrangement]:
        task = self.study.protocol.task
        reference_widths = [
            len(source.reference.grey) * source.condition.zoom
            for source in self._pictures.values()
            if self._procedure.reference and source.reference
        ]
        return {
            name: Arrangement(
                images=task.images_shown,
                shape=list(source.condition.geometry.shape),
                zoom=source.condition.zoom,
                in_turn=task.in_turn,
                sliders=sum(not question.is_mark for question in task.questions),
                reference_width=max(reference_widths, default=0),
                cues=source.places if self._procedure.cues else [],
            )
            for name, source in self._pictures.items()
        }

    def _people(self) -> dict[str, ReaderFile]:
        return {name: file for name, file in readers_of(self.study, self.pilot).items() if file.kind != "simulated"}

    def _free_number(self) -> int:
        """A new reader's place in the counterbalancing."""
        if self.reader in self._procedure.readers:
            return self._procedure.readers.index(self.reader)
        taken = {file.number for file in self._people().values()}
        return min(set(range(len(taken) + 1)) - taken)

    def _current_step(self) -> Step:
        if self._step is None:
            self._step = self._next_step()
        return self._step

    def _next_step(self) -> Step:
        planned = self._course.next_trial()
        if planned is None:
            return MessageStep(message=self._course.last_message(), last=True)
        if self._number is None:
            condition = self._course.plans["main"][self._course.done].condition
            return MessageStep(message=self._welcome(), examples_from=self._pictures[condition])
        message = self._course.message_before(planned)
        if message and self._announced != planned:
            self._announced = planned
            return MessageStep(message=message)
        source, contrast = self._pictures[planned.condition], self._course.contrast(planned)
        seed = f"{self.study.order_key} start {self.reader} {planned.part} {planned.position}"
        return TrialStep(
            planned=planned,
            contrast=contrast,
            trial=Trial(Answer(self.study.protocol.task, self.study.response_ranges, seed), self._procedure),
            images=source.trial(planned, contrast),
            source=source,
            arrangement=self._arrangements[planned.condition],
            progress=self._course.progress(planned),
        )

    def _welcome(self) -> Message:
        """Says whose reading this is, so that a mistyped ID is seen before anything is stored."""
        done, planned = self.progress
        if self._file:
            title = f"Welcome back, {self.reader}"
            days = [response.saved[:10] for part in self._course.responses.values() for response in part]
            when = f", most recently on {max(days)}" if days else ""
            status = f"{self.reader} has read {done} of {planned} trials{when}. If that isn't you, press Escape."
        else:
            title = f"New reader: {self.reader}"
            status = f"There are {planned} trials. If you have read here before, press Escape and use the same ID."
            similar = get_close_matches(self.reader, self._people(), n=4, cutoff=0.5)
            if similar:
                status += f" Similar IDs in this study: {', '.join(similar)}."
        if self.pilot:
            title = f"Pilot run, not scored. {title}"
            if not all(source.makes_new_images for source in self._pictures.values()):
                status += " This pilot shows the study's own images, so don't read the study itself afterwards."
        return Message(title, f"{status}\n\n{instructions(self.study.protocol, self._course.hides_feedback)}")

    def _go_on(self) -> None:
        if self._number is None and self._course.next_trial():
            self._begin()
        self._step = None

    def _begin(self) -> None:
        if not self._file:
            # Another reader may have started since the first screen was made.
            number = self._free_number()
            plan = main_plan(self.study, self.reader, number)
            self._course = Course(self.study, self.reader, plan, [])
            self._file = ReaderFile.create(self.study, self.reader, "pilot" if self.pilot else "human", number, plan)
        self._number = self._file.begin_sitting(self.station)
        if not self.pilot:
            self._sheet = SittingSheet(self.study, self._file, self._number, self._course.plans["main"])

    def _act_on_trial(self, step: TrialStep, action: actions.Action) -> None:
        assert self._file
        assert self._number is not None
        if isinstance(action, actions.Begin) and step.trial.awaits_showing:
            # This is on disk before the images are handed over, so no kill can hide that they were seen.
            step.earlier_showings = self._file.begin_trial(step.planned, self._number)
            step.trial.begun = True
        elif step.trial.take(action):
            response = self._response(step, action.seconds, self._number)
            self._file.save(response)
            self._after_saving(step, response)

    def _response(self, step: TrialStep, seconds: float, sitting: int) -> Response:
        trial, details = step.trial, step.trial.details()
        if self._procedure.feedback != "none":
            details["feedback"] = self._course.feedback(step.planned) != "none"
        if step.source.makes_new_images:
            details["new_images"] = True
        return Response(
            **vars(step.planned),
            choice=trial.answer.choice,
            estimates=trial.answer.estimates(),
            ratings=trial.answer.ratings(),
            seconds=seconds if trial.choice_seconds is None else trial.choice_seconds,
            total_seconds=seconds,
            contrast=step.contrast,
            dropped_frames=trial.showing.dropped_frames if trial.showing else 0,
            sitting=sitting,
            earlier_showings=step.earlier_showings,
            details=details,
        )

    def _after_saving(self, step: TrialStep, response: Response) -> None:
        # The trial is left first, so that whatever fails below, it can't be answered twice.
        self._step = None
        self._course.record(response)
        if self._sheet and response.part == "main":
            self._sheet.append(response)
        truth, feedback = step.images.truth, self._course.feedback(response)
        if self._procedure.feedback == "points" and response.part == "main":
            self._course.block_points.append(self._judge.points(response, truth))
        if feedback != "none":
            verdict = self._judge.verdict(response, truth)
            if feedback == "points":
                verdict += f". {self._judge.points(response, truth)} of 100 points"
            self._step = FeedbackStep(answered=step, verdict=verdict)
