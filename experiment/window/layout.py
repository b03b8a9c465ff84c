"""Where a trial's images and sliders go, and the conversion between screen and image pixels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from readerlab.core.errors import InputError
from readerlab.experiment.screens import Arrangement, Field
from readerlab.experiment.window.events import WindowSize

# All in screen pixels.
_HEADER, _FOOTER, _SLIDER_ROW = 60, 44, 46
_GAP, _MARGIN = 48, 12
_UNDER_IMAGES = 16
_NARROWEST_SLIDER, _NARROWEST_REFERENCE = 240, 72


@dataclass(frozen=True)
class Rectangle:
    """Where an image or a slider is on screen."""

    left: int
    top: int
    width: int
    height: int
    zoom: int = 1

    @property
    def middle(self) -> int:
        """The column half way across."""
        return self.left + self.width // 2

    @property
    def bottom(self) -> int:
        """The first row below."""
        return self.top + self.height

    def holds(self, x: int, y: int) -> bool:
        """Whether a screen pixel is inside."""
        return self.left <= x < self.left + self.width and self.top <= y < self.bottom

    def to_image(self, x: int, y: int) -> dict[str, float]:
        """The centre of a screen pixel, from the centre of the image's top-left pixel."""
        return {"x": (x - self.left + 0.5) / self.zoom - 0.5, "y": (y - self.top + 0.5) / self.zoom - 0.5}

    def to_screen(self, position: Mapping[str, float]) -> tuple[float, float]:
        """The inverse of `to_image`."""
        return self.left + (position["x"] + 0.5) * self.zoom - 0.5, self.top + (position["y"] + 0.5) * self.zoom - 0.5


class Layout:
    """Images are never shrunk or cropped to fit: a screen that is too small is refused."""

    def __init__(self, size: WindowSize, arrangement: Arrangement) -> None:
        self.size, self._arrangement = size, arrangement
        count, zoom = arrangement["images"], arrangement["zoom"]
        height, width = arrangement["shape"][-2] * zoom, arrangement["shape"][-1] * zoom
        self._image_height = height
        self._cell_width = max(width, _NARROWEST_SLIDER) if arrangement["sliders"] else width
        reference_width = max(arrangement["reference_width"], _NARROWEST_REFERENCE)
        self._reference_room = reference_width + _GAP if arrangement["reference_width"] else 0
        columns = self._columns_that_fit()
        needed_height = self._room_needed(columns)[1]

        # A pair has its reference between the two, so that it favours neither side.
        pitch = self._cell_width + _GAP + (self._reference_room if count == 2 else 0)
        left = (size[0] - (columns - 1) * pitch - width) // 2
        top = (size[1] - needed_height) // 2 + _HEADER
        self.images = []
        for image in range(count):
            row, column = divmod(image, columns)
            self.images.append(Rectangle(left + column * pitch, top + row * (height + _GAP), width, height, zoom))
        self.centre = Rectangle((size[0] - width) // 2, top, width, height, zoom)
        """Where images appear when they are shown in turn."""
        left_of_all = left - (self._cell_width - width) // 2 - _GAP - reference_width // 2
        self.reference_middle = size[0] // 2 if count == 2 else left_of_all
        self.prompt_top = top - _HEADER + 8
        self.help_top = top + needed_height - _HEADER - _FOOTER + 12

    def _room_needed(self, columns: int) -> WindowSize:
        count = self._arrangement["images"]
        # A reference to one side gets as much room on the other, which keeps the images in the middle.
        reference = self._reference_room if count == 2 else 2 * self._reference_room
        width = columns * (self._cell_width + _GAP) - _GAP + reference + 2 * _MARGIN
        images = math.ceil(count / columns) * (self._image_height + _GAP) - _GAP
        return width, _HEADER + images + _UNDER_IMAGES + self._arrangement["sliders"] * _SLIDER_ROW + _FOOTER

    def _columns_that_fit(self) -> int:
        """As few rows as will do. A pair is always side by side."""
        count = self._arrangement["images"]
        for rows in range(1, count + 1 if count > 2 else 2):
            columns = math.ceil(count / rows)
            width, height = self._room_needed(columns)
            if width <= self.size[0] and height <= self.size[1]:
                return columns
        width, height = self._room_needed(math.ceil(math.sqrt(count)))
        raise InputError(
            f"At zoom {self._arrangement['zoom']}, a trial needs {width}x{height} pixels, "
            f"and this screen has {self.size[0]}x{self.size[1]}. "
            "Images are never shrunk or cropped. Use a larger screen, or a smaller display.zoom or image."
        )

    def sliders(self, fields: list[Field]) -> dict[int, Rectangle]:
        """The track of each slider, with some room above and below to click in, by its place among the fields."""
        tracks = {}
        rows_used = [0] * len(self.images)
        for index, field in enumerate(fields):
            if not field["is_mark"]:
                image = field["image"]
                middle = self.images[image].middle if len(self.images) <= 2 else self.size[0] // 2
                top = self.images[-1].bottom + 36 + rows_used[image] * _SLIDER_ROW
                tracks[index] = Rectangle(middle - self._cell_width // 2, top, self._cell_width, 22)
                rows_used[image] += 1
        return tracks

    def image_under(self, x: int, y: int) -> int | None:
        """The image that holds a screen pixel, if any does."""
        return next((image for image, place in enumerate(self.images) if place.holds(x, y)), None)
