"""The three things that a sitting can be showing, and the screen that each gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from secrets import token_hex

from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.experiment import screens
from readerlab.experiment.aids import SHAPE_ONLY
from readerlab.experiment.answer import Item
from readerlab.experiment.course import Message
from readerlab.experiment.fields import SAMPLE_LABEL, field_of, mark_names, sampled_signal
from readerlab.experiment.judging import Judgement
from readerlab.experiment.outlines import estimate_outline, true_outline
from readerlab.experiment.pictures import ConditionPictures, TrialImages
from readerlab.experiment.prompts import prompt
from readerlab.experiment.trial import Trial
from readerlab.protocols.procedure import Duration
from readerlab.protocols.signals import is_position, is_size
from readerlab.stimuli.display import Window
from readerlab.study.response_tables import Planned, Response

_GREYS = Window(0, 255)


def _new_id() -> str:
    return token_hex(8)


@dataclass(kw_only=True)
class Step:
    """One screen of a sitting, from when it appears until the reader leaves it."""

    id: str = field(default_factory=_new_id)
    actions_taken: int = 0
    _pixels: dict[str, Array] = field(default_factory=dict)

    def screen(self) -> screens.Screen:
        """The screen as it is now."""
        self._pixels = {}
        return self._make_screen()

    def pixels(self) -> dict[str, Array]:
        """The values of each picture on that screen, by its ID."""
        self.screen()
        return self._pixels

    def _make_screen(self) -> screens.Screen:
        raise NotImplementedError

    def _picture(self, name: str, pixels: Array, window: Window, source: ConditionPictures) -> screens.Picture:
        """Put a picture on the screen that is being made."""
        picture_id = f"{self.id}-{name}"
        self._pixels[picture_id] = pixels
        return source.picture(picture_id, pixels, window)

    def _images(self, images: TrialImages, source: ConditionPictures) -> list[screens.Picture]:
        return [self._picture(str(place), pixels, source.window, source) for place, pixels in enumerate(images.pixels)]

    def _reference(self, source: ConditionPictures, window: Window, label: str = "") -> screens.Example | None:
        if "" not in source.aids.signals:
            return None
        grey, own_label = source.aids.signals[""].reference(window)
        label = (label or own_label).replace("signal", source.task.signal_word)
        picture = self._picture(f"reference-{window.width}", grey, _GREYS, source)
        return screens.Example(picture=picture, label=label, outline=None)


@dataclass(kw_only=True)
class MessageStep(Step):
    """Text, with a picture of the signal if `examples_from` is given."""

    message: Message
    examples_from: ConditionPictures | None = None
    last: bool = False

    def _make_screen(self) -> screens.MessageScreen:
        return screens.MessageScreen(
            kind="message",
            id=self.id,
            step=self.actions_taken,
            title=self.message.title,
            body=self.message.body,
            examples=self._examples(self.examples_from) if self.examples_from else [],
            last=self.last,
        )

    def _examples(self, source: ConditionPictures) -> list[screens.Example]:
        """A typical signal, and where its size or its angle is asked for, the outline that counts as right."""
        reference = self._reference(source, source.window)
        if not reference:
            return []
        typical = source.aids.signals[""]
        asked = {name: value for name, value in typical.parameters.items() if name in source.task.asked}
        if not any(is_size(name) or name == "angle" for name in asked):
            return [reference]
        y, x = Geometry(typical.shape.shape).centre
        shape = {name: value for name, value in asked.items() if not is_position(name)}
        outline = estimate_outline(shape | {"x": x, "y": y}, source)
        label = "outlined\ncorrectly" if outline["radius"] else "marked\ncorrectly"
        return [reference, screens.Example(picture=reference["picture"], label=label, outline=outline)]


@dataclass(kw_only=True)
class TrialStep(Step):
    """A trial that is being answered."""

    planned: Planned
    contrast: float | None
    trial: Trial
    images: TrialImages
    source: ConditionPictures
    arrangement: screens.Arrangement
    progress: str
    earlier_showings: int = 0
    times_saved: int = 0
    can_go_back: bool = False

    def reappear(self) -> None:
        """Become a new screen, so that no action meant for the last appearance counts."""
        self.id, self.actions_taken = _new_id(), 0
        self.trial.reappear()

    def response(self, sitting: int) -> Response:
        """The answer as it now stands, to be stored."""
        trial, answer, details = self.trial, self.trial.answer, self.trial.details()
        if self.source.makes_new_images:
            details["new_images"] = True
        return Response(
            **vars(self.planned),
            choice=answer.choice,
            estimates=answer.estimates(),
            ratings=answer.ratings(),
            marks=answer.marks(),
            replies=answer.replies(),
            revision=self.times_saved,
            seconds=trial.seconds if trial.choice_seconds is None else trial.choice_seconds,
            total_seconds=trial.seconds,
            contrast=self.contrast,
            dropped_frames=trial.showing.dropped_frames if trial.showing else 0,
            sitting=sitting,
            earlier_showings=self.earlier_showings,
            details=details,
        )

    def _make_screen(self) -> screens.TrialScreen:
        trial, task, items = self.trial, self.trial.answer.task, self.trial.items_shown
        is_visible = not trial.is_timed or (trial.begun and trial.awaits_showing)
        reference = None
        if self.arrangement["reference_width"]:
            # An adaptive trial's own contrast would tell whether the last answer was right.
            reference = self._reference(self.source, self._window, "" if self.contrast is None else SHAPE_ONLY)
        return screens.TrialScreen(
            kind="trial",
            id=self.id,
            step=self.actions_taken,
            arrangement=self.arrangement,
            pictures=self._images(self.images, self.source) if is_visible else [],
            timing=self._timing(),
            reference=reference,
            progress=f"back at {self.progress}" if self.times_saved else self.progress,
            prompt=prompt(trial),
            notice=trial.notice,
            choice=trial.answer.choice,
            fields=[self._field(item) for item in items],
            focus=items.index(trial.focus) if trial.focus else None,
            new_mark=mark_names(task.mark_questions[0]) if task.has_free_marks else None,
            needs_confirming=trial.needs_confirming,
            complete=trial.answer.is_complete,
            can_go_back=self.can_go_back,
        )

    @property
    def _window(self) -> Window:
        """The one that the reader last reported. Pictures of the signal follow it, to keep their real contrast."""
        view = self.trial.view.latest
        return Window(view.low, view.high) if view and view.high > view.low else self.source.window

    def _timing(self) -> screens.Timing | None:
        protocol = self.source.study.protocol
        exposure = protocol.common.procedure.exposure(protocol.task)
        if not exposure or not self.trial.awaits_showing:
            return None
        return screens.Timing(gap=_length(protocol.common.procedure.gap), exposure=_length(exposure))

    def _field(self, item: Item) -> screens.Field:
        """With a sample, if it asks for a contrast."""
        shown = field_of(self.trial.answer, item, self.source)
        signal = sampled_signal(item, self.source)
        if signal:
            (name,) = item.question.names
            window, amplitude = self._window, shown["values"].get(name, 0.0)
            picture_name = f"{name}-{amplitude}-{window.width}"
            picture = self._picture(picture_name, signal.grey(amplitude, window), _GREYS, self.source)
            shown["sample"] = screens.Example(picture=picture, label=SAMPLE_LABEL, outline=None)
        return shown


def _length(duration: Duration) -> screens.Length:
    return screens.Length(amount=duration.amount, unit=duration.unit)


@dataclass(kw_only=True)
class FeedbackStep(Step):
    """A saved trial again, with the truth."""

    answered: TrialStep
    judgement: Judgement
    with_points: bool

    def _make_screen(self) -> screens.FeedbackScreen:
        answered, judgement = self.answered, self.judgement
        answer, source = answered.trial.answer, answered.source
        truth = [
            screens.Truth(
                image=answered.planned.shown.index(0),
                outline=true_outline(signal.parameters, source),
                label=signal.label,
            )
            for signal in judgement.signals
        ]
        items = [item for item in answer.items if item.mark is None or item.question.is_mark]
        return screens.FeedbackScreen(
            kind="feedback",
            id=self.id,
            step=self.actions_taken,
            arrangement=answered.arrangement,
            pictures=self._images(answered.images, source),
            choice=answer.choice,
            fields=[field_of(answer, item, source) for item in items],
            verdict=f"{judgement.verdict}. {judgement.points} of 100 points" if self.with_points else judgement.verdict,
            truth=truth,
            rows=judgement.rows,
        )
