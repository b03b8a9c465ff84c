"""An answer in progress as a screen gives it: its fields, and the line that says what to do next."""

from __future__ import annotations

from collections.abc import Mapping

from readerlab.experiment.answer import Answer, Item
from readerlab.experiment.screens import Field, Outline
from readerlab.experiment.trial import Trial
from readerlab.protocols.questions import RATING, outline_factor, plain_word
from readerlab.protocols.signals import bare_name, is_position, is_size
from readerlab.protocols.tasks import Task


def outline_of(values: Mapping[str, float], place: Mapping[str, float]) -> Outline:
    """A signal's position and size. It is drawn at `place` along any axis that `values` leaves out."""
    position, radius = dict(place), 0.0
    for name, value in values.items():
        if is_position(name):
            position[bare_name(name)] = value
        elif is_size(name):
            radius = value * outline_factor(name)
    return Outline(position=position, radius=radius)


def fields_of(answer: Answer, place: Mapping[str, float]) -> list[Field]:
    """Each item of an answer. A size that has no mark of its own is outlined at `place`."""
    fields = []
    for item in answer.items:
        question, given = item.question, answer.given(item)
        is_drawn = bool(given) and (question.is_mark or question.size is not None)
        fields.append(
            Field(
                image=item.image,
                names=list(question.names),
                is_mark=question.is_mark,
                label=plain_word(question.names[0]),
                of_absent_signal=question.of_absent_signal,
                position_names={bare_name(name): name for name in question.names if is_position(name)},
                size_name=question.size,
                radius_per_size=outline_factor(question.size) if question.size else 1.0,
                ranges={name: list(answer.ranges[name]) for name in question.names},
                values=given,
                outline=outline_of(given, place) if is_drawn else None,
            )
        )
    return fields


def prompt(trial: Trial) -> str:
    """What to do next. While anything is missing it speaks of the item in focus, which is the one that keys change."""
    answer, focus = trial.answer, trial.focus
    if answer.needs_choice:
        return "Which image had the signal?" if trial.is_timed else "Which image has the signal?"
    unanswered = answer.unanswered()
    if focus and focus in unanswered:
        return _ask(answer, focus)
    if focus and unanswered:
        what = "mark" if focus.question.is_mark else plain_word(focus.question.names[0])
        return f"Adjust the {what} for {_image_name(answer.task, focus.image)}, or press Tab to go on"
    if answer.ratings_contradict_choice:
        return "You rated the other image higher. Change a rating, or your choice"
    return "Press Return to confirm"


def _ask(answer: Answer, item: Item) -> str:
    question, image = item.question, _image_name(answer.task, item.image)
    missing = next(name for name in question.names if name not in answer.given(item))
    if missing == RATING:
        return f"How sure are you that {image} has the signal?"
    if not question.is_mark:
        return f"Set the {plain_word(missing)} for {image}"
    if missing == question.size:
        return f"Drag or scroll to set the {plain_word(missing)} on {image}"
    signal = "the other kind of signal" if question.of_absent_signal else "the signal"
    verb = "is" if item.image == answer.choice and not question.of_absent_signal else "would most likely be"
    request = f"Click where {signal} {verb} on {image}"
    return f"{request}, and drag to its edge" if question.size else request


def _image_name(task: Task, image: int) -> str:
    if task.images_shown == 1:
        return "the image"
    if task.images_shown > 2:
        return f"image {image + 1}"
    names = ("first", "second") if task.in_turn else ("left", "right")
    return f"the {names[image]} image"
