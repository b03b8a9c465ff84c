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
from readerlab.experiment.arranging import arrange
from readerlab.experiment.checks import check_aids, refuse_excluded, stored_id, taken_places
from readerlab.experiment.course import Course, Message
from readerlab.experiment.instructions import instructions
from readerlab.experiment.judging import Judgement, judge_for
from readerlab.experiment.pictures import ConditionPictures, PendingImages
from readerlab.experiment.schedule import current_plan, main_plan
from readerlab.experiment.screens import Arrangement, Screen
from readerlab.experiment.sheet import SittingSheet
from readerlab.experiment.steps import FeedbackStep, MessageStep, Step, TrialStep
from readerlab.experiment.trial import Trial
from readerlab.experiment.viewing import ViewLog
from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned, Response
from readerlab.study.responses import ReaderFile, readers_of, sole_use
from readerlab.study.withdrawals import refuse_withdrawn


@contextmanager
def open_sitting(study: Study, reader: str, pilot: bool = False, id_was_typed: bool = True) -> Iterator[Sitting]:
    """Check a reader's ID, and hold the only sitting that they can have open. A pilot is stored apart.

    Unless `id_was_typed`, the first screen doesn't ask the reader to check the ID, and so names no other reader.
    """
    refuse_withdrawn(study, reader)
    reader = stored_id(study.protocol, reader, readers_of(study, pilot), pilot)
    if not pilot:
        refuse_excluded(study, reader)
    with sole_use(study, reader, pilot):
        yield Sitting(study, reader, pilot, id_was_typed)


class Sitting:
    """A reader's time at a station. Get one from `open_sitting`.

    A front end shows `current()`, and passes what the reader does to `submit()`. Nothing is stored until the reader
    leaves the first screen, and each answer is on disk before the next screen is made.
    """

    def __init__(self, study: Study, reader: str, pilot: bool, id_was_typed: bool = True) -> None:
        self.study, self.reader, self.pilot = study, reader, pilot
        self._id_was_typed = id_was_typed
        self.station: dict[str, Any] = {}
        """What the front end wants recorded about itself and its screen. It is stored with the first action."""
        self._procedure = study.protocol.common.procedure
        if not study.packed:
            for name, condition in study.protocol.conditions.items():
                check_aids(self._procedure, condition, study.truth(name))
        self._pictures = {name: ConditionPictures(study, name, pilot) for name in study.conditions}
        self._arrangements = arrange(study.protocol, self._pictures)
        self._judges = {name: judge_for(study, name) for name in study.conditions}
        self._file = readers_of(study, pilot).get(reader)
        if self._file:
            self._course = Course(study, reader, current_plan(study, self._file), self._file.responses())
        else:
            self._course = Course(study, reader, main_plan(study, reader, self._free_number()), [])
        self._number: int | None = None
        self._sheet: SittingSheet | None = None
        self._announced: Planned | None = None
        self._step: Step | None = None
        self._upcoming: PendingImages | None = None
        self._just_saved: TrialStep | None = None
        """The trial that the reader may go back to."""
        self._interrupted: TrialStep | None = None
        """The trial that they left to do so."""

    @property
    def progress(self) -> tuple[int, int]:
        """The main trials done and planned."""
        return self._course.done, self._course.planned

    @property
    def can_read(self) -> bool:
        """Whether there is a trial to read now. If not, the only screen says that it is over, or when to come back."""
        screen = self.current()
        return not (screen["kind"] == "message" and screen["last"])

    @property
    def shown_trial(self) -> Planned | None:
        """The trial whose images the current screen has. It is for a front end's own use, never for a reader."""
        step = self._current_step()
        if isinstance(step, FeedbackStep):
            step = step.answered
        return step.planned if isinstance(step, TrialStep) else None

    @property
    def pending(self) -> PendingImages | None:
        """The images that `upcoming` reads, with the trial that they belong to."""
        return self._upcoming

    def arrangements(self) -> list[Arrangement]:
        """Every way in which trials will be laid out, so that a screen that is too small is refused at the start."""
        return list(self._arrangements.values())

    def current(self) -> Screen:
        """The screen to show, as JSON. Asking again changes nothing."""
        return self._current_step().screen()

    def pixels(self, picture: str) -> Array:
        """The values of one of the current screen's pictures, by its ID, at the depth at which they are stored."""
        pixels = self._current_step().pixels()
        if picture not in pixels:
            raise InputError("That picture is not on the current screen.")
        return pixels[picture]

    def upcoming(self) -> list[Array]:
        """Read the next trial's images, so that it appears at once. A front end calls this from another thread.

        `pixels` later gives these same arrays. There are none where trials are timed or adaptive, or at the end.
        """
        upcoming = self._upcoming
        try:
            return upcoming.get().pixels if upcoming else []
        except InputError:
            return []  # It is raised again when that trial is reached, after the current one is saved.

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

    def _people(self) -> dict[str, ReaderFile]:
        return {name: file for name, file in readers_of(self.study, self.pilot).items() if file.kind != "simulated"}

    def _free_number(self) -> int:
        """A new reader's place in the counterbalancing."""
        if self.reader in self._procedure.readers:
            return self._procedure.readers.index(self.reader)
        taken = taken_places(self.study, self.pilot)
        return min(set(range(len(taken) + 1)) - taken)

    def _current_step(self) -> Step:
        if self._step is None:
            self._step = self._next_step()
        return self._step

    def _next_step(self) -> Step:
        planned = self._course.next_trial()
        if planned is None:
            return MessageStep(message=self._course.last_message(), last=True)
        washout = None if self.pilot else self._course.washout_message(planned)
        if washout:
            return MessageStep(message=washout, last=True)
        if self._number is None:
            first = self._course.remaining[0] if self._course.remaining else planned
            return MessageStep(message=self._welcome(), examples_from=self._pictures[first.condition])
        message = self._course.message_before(planned)
        if message and self._announced != planned:
            self._announced = planned
            return MessageStep(message=message)
        return self._trial_step(planned)

    def _trial_step(self, planned: Planned) -> TrialStep:
        source, contrast = self._pictures[planned.condition], self._course.contrast(planned)
        arrangement = self._arrangements[planned.condition]
        seed = f"{self.study.order_key} start {self.reader} {planned.part} {planned.position}"
        answer = Answer(source.task, source.condition.geometry, self.study.response_ranges, seed)
        trial = Trial(answer, self._procedure, ViewLog(arrangement))
        if self._upcoming and self._upcoming.planned == planned:
            images = self._upcoming.get()
        else:
            images = source.trial(planned, contrast)
        following = None if trial.is_timed else self._course.likely_after(planned)
        self._upcoming = PendingImages(self._pictures[following.condition], following) if following else None
        return TrialStep(
            planned=planned,
            contrast=contrast,
            trial=trial,
            images=images,
            source=source,
            arrangement=arrangement,
            progress=self._course.progress(planned),
            can_go_back=self._just_saved is not None,
        )

    def _welcome(self) -> Message:
        """Says whose reading this is, so that a mistyped ID is seen before anything is stored."""
        done, planned = self.progress
        if self._file:
            title = f"Welcome back, {self.reader}"
            days = [response.saved[:10] for part in self._course.responses.values() for response in part]
            when = f", most recently on {max(days)}" if days else ""
            status = f"{self.reader} has read {done} of {planned} trials{when}."
            if self._id_was_typed:
                status += " If that isn't you, press Escape."
        else:
            title = f"New reader: {self.reader}"
            status = f"There are {planned} trials."
            if self._id_was_typed:
                status += " If you have read here before, press Escape and use the same ID."
                similar = get_close_matches(self.reader, self._people(), n=4, cutoff=0.5)
                if similar:
                    status += f" Similar IDs in this study: {', '.join(similar)}."
        if self.pilot:
            title = f"Pilot run, not scored. {title}"
            if not all(source.makes_new_images for source in self._pictures.values()):
                status += " This pilot shows the study's own images, so don't read the study itself afterwards."
        how_to_read = instructions(self.study.protocol, self.arrangements(), self._course.hides_feedback)
        return Message(title, f"{status}\n\n{how_to_read}")

    def _go_on(self) -> None:
        if self._number is None and self.can_read:
            self._begin()
        self._step = self._just_saved = None

    def _begin(self) -> None:
        if self._file:
            self._file.extend_plan(self._course.plans["main"][len(self._file.plan()) :])
        else:
            # Another reader may have started since the first screen was made.
            number = self._free_number()
            plan = main_plan(self.study, self.reader, number)
            self._course = Course(self.study, self.reader, plan, [])
            self._file = ReaderFile.create(self.study, self.reader, "pilot" if self.pilot else "human", number, plan)
        self._number = self._file.begin_sitting(self.station)
        if not self.pilot and not self.study.packed:
            self._sheet = SittingSheet(self.study, self._file, self._number, self._course.plans["main"])

    def _act_on_trial(self, step: TrialStep, action: actions.Action) -> None:
        assert self._file
        assert self._number is not None
        if isinstance(action, actions.Begin) and step.trial.awaits_showing:
            # This is on disk before the images are handed over, so no kill can hide that they were seen.
            step.earlier_showings = self._file.begin_trial(step.planned, self._number)
            if action.resumed:
                step.earlier_showings = max(step.earlier_showings - 1, 0)
            step.trial.begun = True
        elif step.trial.take(action):
            self._save(step, self._file, self._number)
        elif isinstance(action, actions.GoBack) and step.can_go_back and self._just_saved:
            self._interrupted, self._step = step, self._just_saved
            self._just_saved.can_go_back = False
            self._just_saved.reappear()

    def _save(self, step: TrialStep, file: ReaderFile, sitting: int) -> None:
        feedback = self._course.feedback(step.planned)
        response = step.response(sitting)
        if self._procedure.feedback != "none":
            response.details["feedback"] = feedback != "none"
        if step.planned.part == "practice" and self.study.protocol.task.has_free_marks:
            response.details["right"] = self._judges[response.condition].judge(response, step.images).right
        file.save(response)

        # The trial is left first, so that whatever fails below, it can't be answered twice.
        step.times_saved += 1
        self._step, self._interrupted = self._interrupted, None
        if isinstance(self._step, TrialStep):
            self._step.reappear()
        may_go_back = self._procedure.go_back and response.part == "main" and feedback == "none"
        self._just_saved = step if may_go_back else None
        judgement = None
        try:
            judgement = self._judgement(step, response)
        finally:
            self._course.record(response, judgement)
        if self._sheet and response.part == "main":
            self._sheet.append(response)
        if judgement and feedback != "none":
            self._step = FeedbackStep(answered=step, judgement=judgement, with_points=feedback == "points")

    def _judgement(self, step: TrialStep, response: Response) -> Judgement | None:
        """None where the reader will be told nothing of this answer, not even in a block's score."""
        if response.part == "practice" or (self._procedure.feedback != "none" and self.study.knows_truth):
            return self._judges[response.condition].judge(response, step.images)
        return None
