"""Rectangles of the screen, and the conversion between screen and image pixels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

Size = tuple[int, int]
"""Width and height in the screen's own pixels."""
SMALLEST_SCALE = 0.7
"""Type is hard to read below this."""


@dataclass(frozen=True)
class Rectangle:
    """Whole screen pixels, counted from the top left."""

    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        """The first column beyond."""
        return self.left + self.width

    @property
    def bottom(self) -> int:
        """The first row below."""
        return self.top + self.height

    @property
    def centre_x(self) -> int:
        """The column half way across."""
        return self.left + self.width // 2

    @property
    def centre_y(self) -> int:
        """The row half way down."""
        return self.top + self.height // 2

    def holds(self, x: int, y: int) -> bool:
        """Whether a screen pixel is inside."""
        return self.left <= x < self.right and self.top <= y < self.bottom

    def grown(self, margin: int) -> Rectangle:
        """With a margin on every side."""
        return Rectangle(self.left - margin, self.top - margin, self.width + 2 * margin, self.height + 2 * margin)

    def overlap(self, other: Rectangle) -> Rectangle:
        """The part that lies in another rectangle too. It has no area if they don't meet."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Rectangle(left, top, max(right - left, 0), max(bottom - top, 0))

    def slices_of(self, part: Rectangle) -> tuple[slice, slice]:
        """The rows and columns of a part, in an array that fills this rectangle."""
        top, left = part.top - self.top, part.left - self.left
        return slice(top, top + part.height), slice(left, left + part.width)


@dataclass(frozen=True)
class Placement:
    """Where an image of `rows` and `columns` is drawn. Its `whole` may reach beyond the `pane` that it is seen in."""

    whole: Rectangle
    pane: Rectangle
    rows: int
    columns: int

    @property
    def visible(self) -> Rectangle:
        """The screen pixels that show the image."""
        return self.whole.overlap(self.pane)

    @property
    def zoom(self) -> float:
        """Screen pixels for each of the image's columns."""
        return self.whole.width / self.columns

    def to_image(self, x: float, y: float) -> dict[str, float]:
        """The centre of a screen pixel, from the centre of the image's top-left pixel."""
        return {
            "x": (x - self.whole.left + 0.5) * self.columns / self.whole.width - 0.5,
            "y": (y - self.whole.top + 0.5) * self.rows / self.whole.height - 0.5,
        }

    def to_screen(self, position: Mapping[str, float]) -> tuple[float, float]:
        """The inverse of `to_image`."""
        x = self.whole.left + (position["x"] + 0.5) * self.whole.width / self.columns - 0.5
        y = self.whole.top + (position["y"] + 0.5) * self.whole.height / self.rows - 0.5
        return x, y


@dataclass(frozen=True)
class Scale:
    """Turns the sizes of type and controls, which are given for a 1366x768 screen, into this screen's pixels."""

    factor: float

    @classmethod
    def of(cls, size: Size) -> Scale:
        """The scale that suits a screen."""
        width, height = size
        return cls(max(min(math.sqrt(width * height / (1366 * 768)), width / 1024, height / 768), SMALLEST_SCALE))

    def __call__(self, length: float) -> int:
        """A length in screen pixels."""
        return max(round(length * self.factor), 1)
