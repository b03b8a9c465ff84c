"""Everything on screen is a small picture at whole pixels. That keeps the view thin, and lets tests see a screen."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from readerlab.core.types import Array

Colour = tuple[int, int, int]
SURROUND = 64
INK: Colour = (235, 235, 235)
DIM: Colour = (175, 175, 175)
TRACK: Colour = (110, 110, 110)
CHOSEN: Colour = (86, 180, 233)
MARK: Colour = (240, 228, 66)
OTHER_MARK: Colour = (230, 159, 0)
WARNING: Colour = (255, 170, 90)
TRUTH: Colour = (0, 200, 150)


@dataclass(frozen=True)
class Sprite:
    """A picture, and the rectangle of the screen that it fills."""

    picture: Image.Image
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def of(cls, picture: Image.Image, zoom: int = 1) -> Sprite:
        """A picture at the screen's top left."""
        return cls(picture, 0, 0, picture.width * zoom, picture.height * zoom)

    def moved(self, right: int, down: int) -> Sprite:
        """The same picture, shifted."""
        return replace(self, left=self.left + right, top=self.top + down)

    def centred(self, middle: int, top: int) -> Sprite:
        """The same picture, with the middle of its top edge at a screen pixel."""
        return replace(self, left=middle - self.width // 2, top=top)


def grey_picture(levels: Array) -> Image.Image:
    """PsychoPy shows an 8-bit RGB picture unchanged, which is not so for arrays or other modes."""
    return Image.fromarray(levels).convert("RGB")


@lru_cache(64)
def _pixel(colour: Colour) -> Image.Image:
    return Image.new("RGB", (1, 1), colour)


def box(left: int, top: int, width: int, height: int, colour: Colour) -> Sprite:
    """A filled rectangle."""
    return Sprite(_pixel(colour), left, top, width, height)


def frame(left: int, top: int, width: int, height: int, colour: Colour, gap: int = 4, line: int = 4) -> list[Sprite]:
    """Four lines around a rectangle, `gap` pixels clear of it."""
    margin = gap + line
    left, top = left - margin, top - margin
    width, height = width + 2 * margin, height + 2 * margin
    return [
        box(left, top, width, line, colour),
        box(left, top + height - line, width, line, colour),
        box(left, top, line, height, colour),
        box(left + width - line, top, line, height, colour),
    ]


@lru_cache(16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu is on every machine that readerlab is, and covers most alphabets."""
    package = find_spec("matplotlib")
    assert package
    return ImageFont.truetype(Path(str(package.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def _line_height(size: int) -> int:
    return round(size * 1.4)


@lru_cache(64)
def text(words: str, size: int = 20, colour: Colour = INK, centre_lines: bool = False) -> Sprite:
    """One or more lines on a clear background."""
    font, lines = _font(size), words.split("\n")
    widest = max(font.getlength(line) for line in lines)
    picture = Image.new("RGBA", (math.ceil(widest) + 2, _line_height(size) * len(lines)), (*colour, 0))
    for number, line in enumerate(lines):
        indent = round((widest - font.getlength(line)) / 2) if centre_lines else 0
        ImageDraw.Draw(picture).text((1 + indent, number * _line_height(size)), line, colour, font)
    return Sprite.of(picture)


def fitted_line(words: str, width: int, size: int, colour: Colour = INK) -> Sprite:
    """One line, in smaller type if it would be wider than `width`."""
    sprite = text(words, size, colour)
    return sprite if sprite.width <= width else text(words, max(size * width // sprite.width - 1, 8), colour)


def paragraph(words: str, width: int, height: int) -> Sprite:
    """Wrapped to a width, in the largest type that fits the height."""
    for size in range(20, 9, -1):
        lines = [line for given in words.split("\n") for line in _wrapped(given, width, size)]
        if len(lines) * _line_height(size) <= height:
            break
    return text("\n".join(lines), size)


def _wrapped(words: str, width: int, size: int) -> list[str]:
    """textwrap counts letters, and this font's letters differ in width."""
    lines = [""]
    for word in words.split():
        if lines[-1] and _font(size).getlength(f"{lines[-1]} {word}") > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    return lines


@lru_cache(16)
def _ring(radius: int, colour: Colour, cross: bool) -> Sprite:
    half = max(radius, 10) + 2
    picture = Image.new("RGBA", (2 * half + 1,) * 2, (*colour, 0))
    draw = ImageDraw.Draw(picture)
    if radius:
        draw.ellipse((half - radius, half - radius, half + radius, half + radius), outline=colour, width=2)
    if cross:
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            draw.line((half + 4 * dx, half + 4 * dy, half + 10 * dx, half + 10 * dy), colour, 3)
    return Sprite.of(picture).moved(-half, -half)


def marker(x: float, y: float, radius: float, colour: Colour, cross: bool = True) -> Sprite:
    """An open cross, within a ring if there is a radius."""
    return _ring(min(max(round(radius), 0), 1024), colour, cross).moved(round(x), round(y))


def compose(sprites: list[Sprite], size: tuple[int, int], surround: int = SURROUND) -> Image.Image:
    """The screen that these sprites should give."""
    canvas = Image.new("RGB", size, (surround,) * 3)
    for sprite in sprites:
        picture = sprite.picture.resize((sprite.width, sprite.height), Image.Resampling.NEAREST)
        canvas.paste(picture, (sprite.left, sprite.top), picture if picture.mode == "RGBA" else None)
    return canvas
