"""Where a trial's images and sliders go, and the conversion between screen and image pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass

from readerlab.core.errors import InputError
from readerlab.experiment.answer import questions_for
from readerlab.experiment.screen import WindowSize
from readerlab.protocols.protocol import Condition

HEADER, FOOTER, SLIDER_ROW = 60, 44, 46
_GAP, _MARGIN, _NARROWEST = 48, 12, 240


@dataclass(frozen=True)
class Panel:
    """An image's rectangle on screen."""

    left: int
    top: int
    width: int
    height: int
    zoom: int

    @property
    def middle(self) -> int:
        return self.left + self.width // 2

    @property
    def bottom(self) -> int:
        return self.top + self.height

    def holds(self, x: int, y: int) -> bool:
        return self.left <= x < self.left + self.width and self.top <= y < self.bottom

    def to_image(self, x: int, y: int) -> tuple[float, float]:
        """The centre of a screen pixel, from the centre of the image's top-left pixel."""
        return (x - self.left + 0.5) / self.zoom - 0.5, (y - self.top + 0.5) / self.zoom - 0.5

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        return self.left + (x + 0.5) * self.zoom - 0.5, self.top + (y + 0.5) * self.zoom - 0.5


class Layout:
    """Images are never shrunk or cropped to fit: a screen that is too small is refused."""

    def __init__(self, size: WindowSize, condition: Condition, reference_width: int = 0) -> None:
        task, zoom = condition.task, condition.zoom
        count = 1 if task.kind == "rating" else task.alternatives
        height, width = (side * zoom for side in condition.size)
        sliders = sum(not question.is_marker for question in questions_for(condition)) + task.rated
        self.slider_width = cell = max(width, _NARROWEST * bool(sliders))
        room_for_reference = reference_width and reference_width + _GAP
        for columns in range(count, 0 if count > 2 else count - 1, -1):
            rows = math.ceil(count / columns)
            columns = math.ceil(count / rows)
            needed = (
                columns * (cell + _GAP) - _GAP + room_for_reference * (1 if count == 2 else 2) + 2 * _MARGIN,
                rows * (height + _GAP) - _GAP + 16 + sliders * SLIDER_ROW + HEADER + FOOTER,
            )
            if needed[0] <= size[0] and needed[1] <= size[1]:
                break
        else:
            raise InputError(
                f"At zoom {zoom}, a trial needs {needed[0]}x{needed[1]} pixels, "
                f"and this screen has {size[0]}x{size[1]}. "
                "Images are never shrunk or cropped. Use a larger screen, or a smaller display.zoom or image."
            )
        self.size = size
        # A pair has its reference between the two, so that it favours neither side.
        pitch = cell + _GAP + room_for_reference * (count == 2)
        left, top = (size[0] - (columns - 1) * pitch - width) // 2, (size[1] - needed[1]) // 2 + HEADER
        self.panels = [
            Panel(left + at % columns * pitch, top + at // columns * (height + _GAP), width, height, zoom)
            for at in range(count)
        ]
        self.centre = Panel((size[0] - width) // 2, top, width, height, zoom)
        self.reference_middle = size[0] // 2 if count == 2 else left - (cell - width) // 2 - _GAP - reference_width // 2
        self.prompt_top, self.help_top = top - HEADER + 8, top + needed[1] - HEADER - FOOTER + 12

    def slider(self, image: int, row: int) -> Panel:
        """Its track, with some room above and below to click in."""
        middle = self.panels[image].middle if len(self.panels) <= 2 else self.size[0] // 2
        return Panel(
            middle - self.slider_width // 2, self.panels[-1].bottom + 36 + row * SLIDER_ROW, self.slider_width, 22, 1
        )
