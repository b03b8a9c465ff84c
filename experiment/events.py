"""Keys and clicks, as either front end reports them."""

from dataclasses import dataclass
from typing import Literal

MouseKind = Literal["press", "drag", "release", "wheel"]
Button = Literal["left", "middle", "right"]


@dataclass(frozen=True)
class Key:
    """One press. Only keys that scroll or erase come again while they are held, and then `repeated` is set."""

    name: str
    shift: bool = False
    time: float = 0.0
    repeated: bool = False


@dataclass(frozen=True)
class Typed:
    """The letters that a key gave, in the reader's own keyboard layout."""

    letters: str
    time: float = 0.0


@dataclass(frozen=True)
class Mouse:
    """At a screen pixel, counted from the top left."""

    kind: MouseKind
    x: int
    y: int
    steps: float = 0
    time: float = 0.0
    button: Button = "left"
    shift: bool = False
    control: bool = False


Event = Key | Typed | Mouse
