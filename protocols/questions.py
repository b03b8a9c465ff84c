"""The things that a reader sets on an image, and the words for them."""

from collections.abc import Sequence
from dataclasses import dataclass

from readerlab.core.geometry import AXES
from readerlab.protocols.signals import ABSENT_PREFIX, bare_name, is_absent, is_position, is_size

RATING = "rating"
OUTLINE_IN_SIGMAS = 2.0
"""A Gaussian has no edge, so its outline is drawn where it has all but faded."""


@dataclass(frozen=True)
class Question:
    """One thing to set on an image: a mark, with or without a size, or a slider for one value."""

    names: tuple[str, ...]
    """The parameters that it sets."""
    is_mark: bool = False

    @property
    def size(self) -> str | None:
        """Which of its parameters is drawn as an outline."""
        return next((name for name in self.names if is_size(name)), None)

    @property
    def of_absent_signal(self) -> bool:
        """Whether it is about the absent class's signal."""
        return is_absent(self.names[0])


def questions_about(parameters: Sequence[str]) -> list[Question]:
    """A mark for each signal whose position is asked for, which takes its size too, and a slider for each other."""
    marks = []
    for prefix in ("", ABSENT_PREFIX):
        position = [prefix + axis for axis in sorted(AXES) if prefix + axis in parameters]
        sizes = [name for name in parameters if is_size(name) and name == prefix + bare_name(name)]
        if position:
            marks.append(Question((*position, *sizes[:1]), is_mark=True))
    marked = {name for mark in marks for name in mark.names}
    return marks + [Question((name,)) for name in parameters if name not in marked]


def plain_word(name: str) -> str:
    """What readers are told that a parameter is."""
    word = bare_name(name)
    if is_position(name):
        word = "position"
    elif is_size(name):
        word = "size"
    elif word == "amplitude":
        word = "contrast"
    return f"{word} of the other kind of signal" if is_absent(name) else word


def outline_factor(size: str) -> float:
    """The radius of a signal's outline, as a multiple of its size parameter."""
    return OUTLINE_IN_SIGMAS if bare_name(size) == "sigma" else 1.0
