"""The things that a reader sets on an image, and the words for them."""

from collections.abc import Sequence
from dataclasses import dataclass

from readerlab.core.geometry import AXES
from readerlab.protocols.signals import ABSENT_PREFIX

RATING = "rating"
SIZES = ("sigma", "radius")
"""The parameters that are drawn as an outline."""
OUTLINE_IN_SIGMAS = 2.0
"""A Gaussian has no edge, so its outline is drawn where it has all but faded."""

_WORDS = {"amplitude": "contrast"} | dict.fromkeys(SIZES, "size") | dict.fromkeys(AXES, "position")


@dataclass(frozen=True)
class Question:
    """One thing to set on an image: a mark, with or without a size, or a slider for one value."""

    names: tuple[str, ...]
    """The parameters that it sets."""
    is_mark: bool = False

    @property
    def size(self) -> str | None:
        """Which of its parameters is drawn as an outline."""
        return next((name for name in self.names if bare_name(name) in SIZES), None)

    @property
    def of_absent_signal(self) -> bool:
        """Whether it is about the absent class's signal."""
        return self.names[0].startswith(ABSENT_PREFIX)


def questions_about(parameters: Sequence[str]) -> list[Question]:
    """A mark for each signal whose position is asked for, which takes its size too, and a slider for each other."""
    marks = []
    for prefix in ("", ABSENT_PREFIX):
        position = [prefix + axis for axis in sorted(AXES) if prefix + axis in parameters]
        sizes = [prefix + size for size in SIZES if prefix + size in parameters]
        if position:
            marks.append(Question((*position, *sizes[:1]), is_mark=True))
    marked = {name for mark in marks for name in mark.names}
    return marks + [Question((name,)) for name in parameters if name not in marked]


def bare_name(name: str) -> str:
    """A parameter's name, whichever class's signal it belongs to."""
    return name.removeprefix(ABSENT_PREFIX)


def plain_word(name: str) -> str:
    """What readers are told that a parameter is."""
    word = _WORDS.get(bare_name(name), bare_name(name))
    return f"{word} of the other kind of signal" if name.startswith(ABSENT_PREFIX) else word


def outline_factor(size: str) -> float:
    """The radius of a signal's outline, as a multiple of its size parameter."""
    return OUTLINE_IN_SIGMAS if bare_name(size) == "sigma" else 1.0
