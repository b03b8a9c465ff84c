"""The three things that a sitting can be showing, and the screen that each gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from secrets import token_hex

from readerlab.core.types import Array
from readerlab.experiment import screens
from readerlab.experiment.course import Message
from readerlab.experiment.pictures import ConditionPictures, TrialImages
from readerlab.experiment.prompts import fields_of, outline_of, prompt
from readerlab.experiment.trial import Trial
from readerlab.protocols.procedure import Duration
from readerlab.protocols.questions import plain_word, questions_about
from readerlab.protocols.signals import is_absent, is_position
from readerlab.study.response_tables import Planned


@dataclass(kw_only=True)
class Step:
    """One screen of a sitting, from when it appears until the reader leaves it."""

    id: str = field(default_factory=lambda: token_hex(8))
    actions_taken: int = 0

    def screen(self) -> screens.Screen:
        """The screen as it is now."""
        raise NotImplementedError

    def greys(self) -> dict[str, Array]:
        """The grey levels of each picture that may be shown now, by its ID."""
        raise NotImplementedError

    def _picture(self, name: str, grey: Array, zoom: int) -> screens.Picture:
        return screens.Picture(id=f"{self.id}-{name}", shape=list(grey.shape), zoom=zoom)


@dataclass(kw_only=True)
class MessageStep(Step):
    """Text, with a picture of the signal if `examples_from` is given."""

    message: Message
    examples_from: ConditionPictures | None = None
    last: bool = False

    def screen(self) -> screens.MessageScreen:
        return screens.MessageScreen(
            kind="message",
            id=self.id,
            step=self.actions_taken,
            title=self.message.title,
            body=self.message.body,
            examples=self._examples(),
            last=self.last,
        )

    def greys(self) -> dict[str, Array]:
        reference = self.examples_from.reference if self.examples_from else None
        return {f"{self.id}-reference": reference.grey} if reference else {}

    def _examples(self) -> list[screens.Example]:
        """A typical signal, and where its size is asked for, the outline that counts as that size."""
        if not self.examples_from or not self.examples_from.reference:
            return []
        reference, condition = self.examples_from.reference, self.examples_from.condition
        picture = self._picture("reference", reference.grey, condition.zoom)
        examples = [screens.Example(picture=picture, label=reference.label, outline=None)]
        for question in condition.task.questions:
            if question.size and question.size in reference.parameters:
                middle = dict.fromkeys(condition.geometry.axes, (len(reference.grey) - 1) / 2)
                outline = outline_of({question.size: reference.parameters[question.size]}, middle)
                examples.append(screens.Example(picture=picture, label="outlined\ncorrectly", outline=outline))
        return examples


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

    def _visible(self) -> list[Array]:
        if self.trial.is_timed and not (self.trial.begun and self.trial.awaits_showing):
            return []
        return self.images.greys

    def greys(self) -> dict[str, Array]:
        greys = {f"{self.id}-{place}": grey for place, grey in enumerate(self._visible())}
        if self.arrangement["reference_width"] and self.source.reference:
            greys[f"{self.id}-reference"] = self.source.reference.grey
        return greys

    def screen(self) -> screens.TrialScreen:
        trial, answer, zoom = self.trial, self.trial.answer, self.arrangement["zoom"]
        return screens.TrialScreen(
            kind="trial",
            id=self.id,
            step=self.actions_taken,
            arrangement=self.arrangement,
            pictures=[self._picture(str(place), grey, zoom) for place, grey in enumerate(self._visible())],
            timing=self._timing(),
            reference=self._reference(),
            progress=self.progress,
            prompt=prompt(trial),
            notice=trial.notice,
            choice=answer.choice,
            fields=fields_of(answer, self.source.usual_place),
            focus=answer.items.index(trial.focus) if trial.focus else None,
            needs_confirming=trial.needs_confirming,
        )

    def _timing(self) -> screens.Timing | None:
        protocol = self.source.study.protocol
        exposure = protocol.common.procedure.exposure(protocol.task)
        if not exposure or not self.trial.awaits_showing:
            return None
        return screens.Timing(gap=_length(protocol.common.procedure.gap), exposure=_length(exposure))

    def _reference(self) -> screens.Example | None:
        if not self.arrangement["reference_width"] or not self.source.reference:
            return None
        picture = self._picture("reference", self.source.reference.grey, self.arrangement["zoom"])
        # An adaptive trial's own contrast would tell whether the last answer was right.
        label = self.source.reference.label if self.contrast is None else "the signal's shape,\nnot its contrast"
        return screens.Example(picture=picture, label=label, outline=None)


def _length(duration: Duration) -> screens.Length:
    return screens.Length(amount=duration.amount, unit=duration.unit)


@dataclass(kw_only=True)
class FeedbackStep(Step):
    """A saved trial again, with the truth."""

    answered: TrialStep
    verdict: str

    def greys(self) -> dict[str, Array]:
        return {f"{self.id}-{place}": grey for place, grey in enumerate(self.answered.images.greys)}

    def screen(self) -> screens.FeedbackScreen:
        answered = self.answered
        answer, shown, truth = answered.trial.answer, answered.planned.shown, answered.images.truth
        zoom, place = answered.arrangement["zoom"], answered.source.usual_place
        signal = {name: value for name, value in truth.items() if not is_absent(name)} if 0 in shown else {}
        return screens.FeedbackScreen(
            kind="feedback",
            id=self.id,
            step=self.actions_taken,
            arrangement=answered.arrangement,
            pictures=[self._picture(str(place), grey, zoom) for place, grey in enumerate(answered.images.greys)],
            choice=answer.choice,
            fields=fields_of(answer, place),
            verdict=self.verdict,
            signal_image=shown.index(0) if 0 in shown else None,
            signal_outline=outline_of(signal, place) if any(map(is_position, signal)) else None,
            true_values=self._true_values(),
        )

    def _true_values(self) -> str:
        """The right answer to each slider whose signal was on screen."""
        shown, truth = self.answered.planned.shown, self.answered.images.truth
        sentences = []
        for question in questions_about(self.answered.trial.answer.task.asked):
            was_shown = max(shown) > 0 if question.of_absent_signal else 0 in shown
            if was_shown and not question.is_mark:
                sentences.append(f"True {plain_word(question.names[0])}: {truth[question.names[0]]:.3g}.")
        return " ".join(sentences)
