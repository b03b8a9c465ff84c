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
TRUTH: Colour = (0, 200, 150)


@dataclass(frozen=True)
class Sprite:
    picture: Image.Image
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def of(cls, picture: Image.Image, zoom: int = 1) -> Sprite:
        return cls(picture, 0, 0, picture.width * zoom, picture.height * zoom)

    def moved(self, right: int, down: int) -> Sprite:
        return replace(self, left=self.left + right, top=self.top + down)

    def at(self, middle: int, top: int) -> Sprite:
        return replace(self, left=middle - self.width // 2, top=top)


def grey_picture(levels: Array) -> Image.Image:
    """PsychoPy shows an 8-bit RGB picture unchanged, which is not so for arrays or other modes."""
    return Image.fromarray(levels).convert("RGB")


@lru_cache(64)
def _pixel(colour: Colour) -> Image.Image:
    return Image.new("RGB", (1, 1), colour)


def box(left: int, top: int, width: int, height: int, colour: Colour) -> Sprite:
    return Sprite(_pixel(colour), left, top, width, height)


def frame(left: int, top: int, width: int, height: int, colour: Colour, gap: int = 4, line: int = 4) -> list[Sprite]:
    """Around a rectangle, clear of its pixels."""
    left, top, width, height = left - gap - line, top - gap - line, width + 2 * (gap + line), height + 2 * (gap + line)
    rows = [box(left, edge, width, line, colour) for edge in (top, top + height - line)]
    return rows + [box(edge, top, line, height, colour) for edge in (left, left + width - line)]


@lru_cache(16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu is on every machine that readerlab is, and covers most alphabets."""
    package = find_spec("matplotlib")
    assert package
    return ImageFont.truetype(Path(str(package.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


@lru_cache(64)
def text(words: str, size: int = 20, colour: Colour = INK) -> Sprite:
    font, lines, step = _font(size), words.split("\n"), round(size * 1.4)
    picture = Image.new("RGBA", (math.ceil(max(map(font.getlength, lines))) + 2, step * len(lines)), (*colour, 0))
    for number, line in enumerate(lines):
        ImageDraw.Draw(picture).text((1, number * step), line, colour, font)
    return Sprite.of(picture)


def paragraph(words: str, width: int, height: int) -> Sprite:
    """Wrapped to a width, in the largest type that fits the height."""
    for size in range(20, 9, -1):
        lines = []
        for given in words.split("\n"):
            lines.append("")
            for word in given.split():
                if lines[-1] and _font(size).getlength(f"{lines[-1]} {word}") > width:
                    lines.append("")
                lines[-1] = f"{lines[-1]} {word}".lstrip()
        if len(lines) * round(size * 1.4) <= height:
            break
    return text("\n".join(lines), size)


@lru_cache(16)
def _ring(radius: int, colour: Colour, cross: bool) -> Sprite:
    half = max(radius, 10) + 2
    picture = Image.new("RGBA", (2 * half + 1,) * 2, (*colour, 0))
    draw = ImageDraw.Draw(picture)
    if radius:
        draw.ellipse((half - radius, half - radius, half + radius, half + radius), outline=colour, width=2)
    for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)) if cross else ():
        draw.line((half + 4 * dx, half + 4 * dy, half + 10 * dx, half + 10 * dy), colour, 3)
    return Sprite.of(picture).moved(-half, -half)


def marker(x: float, y: float, radius: float, colour: Colour, cross: bool = True) -> Sprite:
    """An open cross, within a ring if there is a radius."""
    return _ring(min(round(radius), 1024), colour, cross).moved(round(x), round(y))


def compose(sprites: list[Sprite], size: tuple[int, int], surround: int = SURROUND) -> Image.Image:
    """The screen that these sprites should give."""
    canvas = Image.new("RGB", size, (surround,) * 3)
    for sprite in sprites:
        picture = sprite.picture.resize((sprite.width, sprite.height), Image.Resampling.NEAREST)
        canvas.paste(picture, (sprite.left, sprite.top), picture if picture.mode == "RGBA" else None)
    return canvas
