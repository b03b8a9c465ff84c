"""Everything on screen is an array of pixels at a whole position. That keeps the view thin, and lets tests see."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from PIL import Image

from readerlab.core.types import Array
from readerlab.experiment.places import Rectangle, Size

Colour = tuple[int, int, int]
SURROUND = 64
BAR: Colour = (40, 42, 47)
CARD: Colour = (50, 52, 57)
BUTTON: Colour = (84, 88, 96)
INK: Colour = (232, 233, 236)
DIM: Colour = (178, 181, 188)
TRACK: Colour = (122, 125, 132)
CHOSEN: Colour = (86, 180, 233)
MARK: Colour = (240, 228, 66)
OTHER_MARK: Colour = (230, 159, 0)
WARNING: Colour = (255, 170, 90)
TRUTH: Colour = (0, 200, 150)
_DASH = 5


@dataclass(frozen=True, eq=False)
class Sprite:
    """Grey levels as (row, column), or red, green, blue and opacity as (row, column, 4), and where they go."""

    pixels: Array
    left: int = 0
    top: int = 0

    @property
    def width(self) -> int:
        """In screen pixels."""
        return self.pixels.shape[1]

    @property
    def height(self) -> int:
        """In screen pixels."""
        return self.pixels.shape[0]

    @property
    def place(self) -> Rectangle:
        """The rectangle that it fills."""
        return Rectangle(self.left, self.top, self.width, self.height)

    def moved(self, right: int, down: int) -> Sprite:
        """The same pixels, shifted."""
        return replace(self, left=self.left + right, top=self.top + down)

    def centred(self, centre_x: int, top: int) -> Sprite:
        """The same pixels, with the middle of their top edge at a screen pixel."""
        return replace(self, left=centre_x - self.width // 2, top=top)

    def inside(self, place: Rectangle) -> Sprite:
        """The same pixels, in the middle of a rectangle."""
        return self.centred(place.centre_x, place.centre_y - self.height // 2)


def _painted(colour: Colour, opacity: Array) -> Array:
    """One colour, with an opacity from 0 to 1 at each pixel."""
    pixels = np.empty((*opacity.shape, 4), np.uint8)
    pixels[..., :3] = colour
    pixels[..., 3] = np.rint(255 * np.clip(opacity, 0, 1))
    return pixels


@lru_cache(128)
def _filled(width: int, height: int, colour: Colour, corner: int) -> Array:
    rows, columns = np.ogrid[:height, :width]
    across = np.maximum(np.abs(columns - (width - 1) / 2) - (width / 2 - corner), 0)
    down = np.maximum(np.abs(rows - (height - 1) / 2) - (height / 2 - corner), 0)
    return _painted(colour, corner + 0.5 - np.hypot(across, down) if corner else np.ones((height, width)))


def box(place: Rectangle, colour: Colour, corner: int = 0) -> Sprite:
    """A filled rectangle, whose corners are rounded to a radius of `corner`."""
    return Sprite(_filled(place.width, place.height, colour, corner), place.left, place.top)


def frame(place: Rectangle, colour: Colour, gap: int, line: int) -> list[Sprite]:
    """Four lines around a rectangle, `gap` pixels clear of it."""
    outer = place.grown(gap + line)
    return [
        box(Rectangle(outer.left, outer.top, outer.width, line), colour),
        box(Rectangle(outer.left, outer.bottom - line, outer.width, line), colour),
        box(Rectangle(outer.left, outer.top, line, outer.height), colour),
        box(Rectangle(outer.right - line, outer.top, line, outer.height), colour),
    ]


@dataclass(frozen=True)
class Marker:
    """An open cross with arms of `arm` pixels, within a ring. Either is left out if its size is 0."""

    radius: float
    arm: int
    colour: Colour
    dashed: bool = False

    def at(self, x: float, y: float, within: Rectangle) -> Sprite:
        """The part that falls within a rectangle, when it is centred on a screen pixel."""
        column, row = round(x), round(y)
        reach = math.ceil(max(self.radius, self.arm)) + 3
        part = Rectangle(column, row, 1, 1).grown(reach).overlap(within)
        from_centre = replace(part, left=part.left - column, top=part.top - row)
        return Sprite(_marker_pixels(self, from_centre), part.left, part.top)


@lru_cache(64)
def _marker_pixels(marker: Marker, part: Rectangle) -> Array:
    """`part` is counted from the marker's centre."""
    down, across = np.ogrid[part.top : part.bottom, part.left : part.right]
    distance = np.hypot(across, down, dtype=np.float32)
    opacity = np.zeros_like(distance)
    if marker.radius:
        opacity = 1.5 - np.abs(distance - marker.radius)
        if marker.dashed:
            opacity[np.sin(12 * np.arctan2(down, across, dtype=np.float32)) < 0] = 0
    if marker.arm:
        on_an_arm = np.minimum(np.abs(across), np.abs(down)) <= (0 if marker.dashed else 1)
        opacity[on_an_arm & (distance >= 0.4 * marker.arm) & (distance <= marker.arm + 0.5)] = 1
    return _edged(_painted(marker.colour, opacity))


Polyline = tuple[tuple[float, float], ...]
"""Places on screen as (x, y), to be joined in order."""


def strokes(paths: Sequence[Polyline], colour: Colour, dashed: bool, within: Rectangle) -> list[Sprite]:
    """Lines as thick as a marker's ring, as far as they fall within a rectangle."""
    return [_stroke(path, colour, dashed, within) for path in paths if _part_near(path, within).width]


def _part_near(path: Polyline, within: Rectangle) -> Rectangle:
    """The part of a rectangle that a line may touch. It has no width if there is none."""
    (left, top), (right, bottom) = np.floor([np.min(path, axis=0), np.max(path, axis=0)]).astype(int).tolist()
    part = Rectangle(left, top, right - left + 2, bottom - top + 2).grown(3).overlap(within)
    return part if part.height else replace(part, width=0)


@lru_cache(64)
def _stroke(path: Polyline, colour: Colour, dashed: bool, within: Rectangle) -> Sprite:
    whole = _part_near(path, within)
    opacity = np.zeros((whole.height, whole.width), np.float32)
    travelled = 0.0
    for start, end in pairwise(path):
        part, length = _part_near((start, end), whole), math.dist(start, end)
        if part.width and length:
            rows, columns = np.ogrid[part.top : part.bottom, part.left : part.right]
            # As complex numbers, turned so that the piece lies along the real axis.
            place = (columns + 1j * rows - complex(*start)) * length / (complex(*end) - complex(*start))
            along = np.clip(place.real, 0, length)
            piece = 1.5 - np.abs(place - along)
            if dashed:
                piece[(travelled + along) % (2 * _DASH) > _DASH] = 0
            drawn = opacity[whole.slices_of(part)]
            np.maximum(drawn, piece, out=drawn)
        travelled += length
    return Sprite(_edged(_painted(colour, opacity)), whole.left, whole.top)


def _edged(pixels: Array) -> Array:
    """Over a thin black edge, so that a light colour shows on white too."""
    opacity = pixels[..., 3]
    padded = np.pad(opacity, 1)
    edge = np.maximum.reduce([opacity, padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    drawn = edge > 0
    pixels[drawn, :3] = np.rint(pixels[drawn, :3] * (opacity[drawn] / edge[drawn])[:, None])
    pixels[..., 3] = edge
    return pixels


def compose(sprites: list[Sprite], size: Size, background: Colour = (SURROUND,) * 3) -> Image.Image:
    """The screen that these sprites should give."""
    canvas = Image.new("RGB", size, background)
    for sprite in sprites:
        picture = Image.fromarray(sprite.pixels)
        canvas.paste(picture, (sprite.left, sprite.top), picture if picture.mode == "RGBA" else None)
    return canvas
