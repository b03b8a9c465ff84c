"""Words as sprites."""

from __future__ import annotations

import math
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from readerlab.experiment.window.sprites import INK, Colour, Sprite

_SMALLEST = 10
_UNDER_BULLET = "   "
"""As wide as a bullet and its space."""


@lru_cache(32)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu is on every machine that readerlab is, and covers most alphabets."""
    package = find_spec("matplotlib")
    assert package
    return ImageFont.truetype(Path(str(package.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def line_height(size: int) -> int:
    """From one line of type to the next."""
    return round(size * 1.35)


@lru_cache(4096)
def width_of(line: str, size: int) -> int:
    """The screen pixels that one line takes."""
    return math.ceil(_font(size).getlength(line)) + 2


@lru_cache(256)
def text(words: str, size: int, colour: Colour = INK, centre_lines: bool = False) -> Sprite:
    """One or more lines on a clear background."""
    lines = words.split("\n")
    widest = max(width_of(line, size) for line in lines)
    picture = Image.new("RGBA", (widest, line_height(size) * len(lines)), (*colour, 0))
    for number, line in enumerate(lines):
        indent = (widest - width_of(line, size)) // 2 if centre_lines else 0
        middle = (number + 0.5) * line_height(size)
        ImageDraw.Draw(picture).text((1 + indent, round(middle)), line, colour, _font(size), anchor="lm")
    return Sprite(np.asarray(picture))


def fitted(words: str, width: int, height: int, size: int, colour: Colour = INK, centre_lines: bool = False) -> Sprite:
    """Wrapped to a width, in the largest type up to `size` that fits the height. What still doesn't fit is cut."""
    return text(*_fitting(words, width, height, size), colour, centre_lines)


@lru_cache(256)
def _fitting(words: str, width: int, height: int, largest: int) -> tuple[str, int]:
    for size in range(max(largest, _SMALLEST), _SMALLEST - 1, -1):
        lines = wrapped(words, width, size)
        if len(lines) * line_height(size) <= height:
            return "\n".join(lines), size
    return "\n".join(lines[: max(height // line_height(size), 1)]) + "…", size


def wrapped(words: str, width: int, size: int) -> list[str]:
    """The lines that words take. textwrap counts letters, and this font's letters differ in width."""
    lines = []
    for paragraph in words.split("\n"):
        line, indent = "", _UNDER_BULLET if paragraph.startswith("•") else ""
        for word in paragraph.split():
            if line and width_of(f"{line} {word}", size) > width:
                lines.append(line)
                line = f"{indent}{word}"
            else:
                line = f"{line} {word}" if line else word
        lines.append(line)
    return lines
