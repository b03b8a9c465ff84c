"""The things that a reader sets on an image, and the words for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from readerlab.core.errors import InputError
from readerlab.core.geometry import AXES
from readerlab.protocols.section import Section, about
from readerlab.protocols.signals import ABSENT_PREFIX, bare_name, is_absent, is_position, is_size

RATING = "rating"
OUTLINE_IN_SIGMAS = 2.0
"""A Gaussian has no edge, so its outline is drawn where it has all but faded."""
MOST_OPTIONS = 12

QuestionKind = Literal["mark", "slider", "options", "text", "flag"]
Words = Annotated[str, Field(min_length=1, max_length=80, coerce_numbers_to_str=True)]

_PLAIN_WORDS = {
    "amplitude": "contrast",
    "aspect": "width over length",
    "exponent": "softness of the rim",
    "frequency": "stripe frequency",
    "index": "picture number",
    "sigma_z": "depth",
}
_UNITS = {"angle": "degrees", "phase": "degrees", "frequency": "cycles per pixel", "sigma_z": "slices"}


class Label(Section):
    """The study's own words for an estimate or for the rating. Text alone stands for `text`."""

    text: Words | None = about("What readers are told that it is.", None)
    unit: Words | None = about("Shown after its value.", None)
    ends: tuple[Words, Words] | None = about("Words for the two ends of its slider.", None)

    @model_validator(mode="before")
    @classmethod
    def _text_alone(cls, table: Any) -> Any:
        return {"text": table} if isinstance(table, str) else table


@dataclass(frozen=True)
class Question:
    """One thing to set: a mark, with or without a size, or a single value."""

    names: tuple[str, ...]
    """The parameters that it sets."""
    kind: QuestionKind
    label: str
    unit: str = ""
    ends: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    """Those of its names that may be left without a value."""

    @property
    def is_mark(self) -> bool:
        """Whether it is set by pointing at the image."""
        return self.kind == "mark"

    @property
    def size(self) -> str | None:
        """Which of its parameters is drawn as an outline."""
        return next((name for name in self.names if is_size(name)), None)

    @property
    def of_absent_signal(self) -> bool:
        """Whether it is about the absent class's signal."""
        return is_absent(self.names[0])


def questions_about(parameters: Sequence[str], labels: dict[str, Label]) -> list[Question]:
    """A mark for each signal whose position is asked for, which takes its size too, and a slider for each other."""
    questions = []
    for prefix in ("", ABSENT_PREFIX):
        position = [prefix + axis for axis in sorted(AXES) if prefix + axis in parameters]
        sizes = [name for name in parameters if is_size(name) and name == prefix + bare_name(name)]
        if position:
            questions.append(Question((*position, *sizes[:1]), "mark", plain_word(position[0])))
    marked = {name for mark in questions for name in mark.names}
    for name in parameters:
        if name not in marked:
            label = labels.get(name, Label())
            unit = label.unit or usual_unit(name)
            questions.append(Question((name,), "slider", label.text or plain_word(name), unit, label.ends or ()))
    return questions


def plain_word(name: str) -> str:
    """What readers are told that a parameter is, unless the study has its own word."""
    word = _PLAIN_WORDS.get(bare_name(name), bare_name(name).replace("_", " "))
    if is_position(name):
        word = "position"
    elif is_size(name):
        word = "size"
    return f"{word} of the other kind of signal" if is_absent(name) else word


def usual_unit(name: str) -> str:
    """What a parameter is measured in, unless the study says otherwise."""
    return "pixels" if is_size(name) else _UNITS.get(bare_name(name), "")


def outline_factor(size: str) -> float:
    """The radius of a signal's outline, as a multiple of its size parameter."""
    return OUTLINE_IN_SIGMAS if bare_name(size) == "sigma" else 1.0


def require_different(words: Sequence[str], key: str) -> None:
    """Refuse a list of answers in which two couldn't be told apart."""
    if len(set(words)) < len(words):
        raise InputError(f"an answer is listed twice in '{key}'.")
