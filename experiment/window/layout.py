"""How a trial shares the screen: a bar at the top and the bottom, and between them the prompt, images and questions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from readerlab.core.errors import InputError
from readerlab.experiment.places import SMALLEST_SCALE, Rectangle, Scale, Size
from readerlab.experiment.screens import Arrangement, Field, can_scroll, has_slices
from readerlab.experiment.window.panel import Panel
from readerlab.experiment.window.viewport import fitted_zoom, size_at

# In screen pixels, so that a study's images are as far apart on every screen.
_GAP, _MARGIN = 48, 12
_SMALLEST_PANE = 160
# Before scaling.
KEY_LINE, TABLE_ROW = 28, 26
_TOP_BAR, _PROMPT, _SLICE_BAR, _UNDER_IMAGES = 38, 52, 26, 22
_NARROWEST_COLUMN, _WIDEST_COLUMN, _NARROWEST_REFERENCE = 340, 520, 96
_USUAL_TABLE_ROWS = 5
_MOST_SHRINKING, _WORTH_SHRINKING = 0.7, 1.2
"""Type gives way to this fraction of its size, if images that are fitted to the screen then grow by this factor."""


def has_viewing_tools(arrangement: Arrangement) -> bool:
    """Whether the reader can change the view in any way."""
    return bool(arrangement["tools"] or arrangement["presets"]) or can_scroll(arrangement)


def _is_resizable(arrangement: Arrangement) -> bool:
    return arrangement["fit"] or "zoom" in arrangement["tools"]


def bottom_bar(size: Size, scale: Scale, lines: int) -> Rectangle:
    """The bar that lists the keys."""
    height = lines * scale(KEY_LINE) + scale(12)
    return Rectangle(0, size[1] - height, size[0], height)


class Layout:
    """One way to lay out a trial, which may not fit. `choose_layout` gives the best.

    The questions are in `side_columns` beside the images, or under them if that is 0. There is room for a feedback
    table of `table_rows` in their place. Each image is seen in one of `panes`, and starts at `zoom`.
    """

    fits: bool
    panes: list[Rectangle]

    def __init__(self, size: Size, arrangement: Arrangement, scale: Scale, side_columns: int, table_rows: int) -> None:
        self.size, self.arrangement, self.scale = size, arrangement, scale
        self._side_columns, self._is_resizable = side_columns, _is_resizable(arrangement)
        self._by_image = arrangement["images"] == 2 and not side_columns
        self.top_bar = Rectangle(0, 0, size[0], scale(_TOP_BAR))
        self.bottom_bar = bottom_bar(size, scale, 2 if has_viewing_tools(arrangement) else 1)
        top = self.top_bar.bottom + scale(_PROMPT)
        room = Rectangle(_MARGIN, top, size[0] - 2 * _MARGIN, self.bottom_bar.top - _MARGIN - top)

        self._column_width = self._width_for_questions(room)
        self._columns = self._columns_from(0, 0)
        panel_height = max(self.panel(arrangement["questions"]).height, table_rows * scale(TABLE_ROW))
        slice_bar = scale(_SLICE_BAR) + _MARGIN if has_slices(arrangement) else 0
        beside = side_columns * (self._column_width + _MARGIN) + _MARGIN if side_columns else 0
        under = slice_bar + (scale(_UNDER_IMAGES) + panel_height if panel_height and not side_columns else 0)

        # Where there is room, the images sit high enough for a feedback table, so that they needn't move for it.
        for_table = 0 if side_columns else slice_bar + scale(_UNDER_IMAGES) + _USUAL_TABLE_ROWS * scale(TABLE_ROW)
        self._place_panes(replace(room, width=room.width - beside, height=room.height - under), for_table - under)
        self.fits = self.fits and panel_height <= room.height
        first, last = self.panes[0], self.panes[-1]
        self.images = Rectangle(
            first.left, first.top, max(pane.right for pane in self.panes) - first.left, last.bottom - first.top
        )
        """The rectangle around all the panes."""
        under_images = replace(self.images, top=last.bottom + _MARGIN, height=slice_bar - _MARGIN)
        self.slice_bar = under_images if slice_bar else None
        if side_columns:
            left = min(self.images.right + _GAP, room.right - beside + 2 * _MARGIN)
            self._columns = self._columns_from(left, min(first.top, room.bottom - panel_height))
        else:
            self._columns = self._columns_under(last.bottom + slice_bar + scale(_UNDER_IMAGES))
        left, top = self._columns[0].left, self._columns[0].top
        self.panel_room = Rectangle(left, top, self._columns[-1].right - left, room.bottom - top)
        """All that is free for the questions."""
        self.table_room = (
            self.panel_room if side_columns else replace(self.panel_room, left=room.left, width=room.width)
        )
        prompt_top = min(first.top, top) - scale(_PROMPT)
        self.prompt = Rectangle(room.left, prompt_top, room.width, scale(_PROMPT) - _MARGIN - 4)

    def panel(self, fields: list[Field]) -> Panel:
        """Where some fields go."""
        return Panel(fields, self._columns, self._by_image, self.arrangement, self.scale)

    def has_room_for_table(self, rows: int) -> bool:
        """Whether a feedback table fits in place of the questions."""
        return not rows or rows * self.scale(TABLE_ROW) <= self.panel_room.height

    def pane_under(self, x: int, y: int) -> int | None:
        """The image whose pane holds a screen pixel, if any does."""
        return next((image for image, pane in enumerate(self.panes) if pane.holds(x, y)), None)

    @property
    def centre(self) -> Rectangle:
        """Where images appear when they are shown in turn."""
        return replace(self.panes[0], left=self.images.centre_x - self.panes[0].width // 2)

    @property
    def _column_count(self) -> int:
        if self._side_columns:
            return self._side_columns
        return 2 if self._by_image or len(self.arrangement["questions"]) > 1 else 1

    def _width_for_questions(self, room: Rectangle) -> int:
        narrowest = self.scale(_NARROWEST_COLUMN) + self.arrangement["sample_width"]
        if self._side_columns:
            return narrowest
        widest = max(self.scale(_WIDEST_COLUMN), narrowest)
        if self._by_image and not self._is_resizable:
            widest = min(max(self.arrangement["shape"][-1] * self.arrangement["zoom"], narrowest), widest)
        return min(widest, (room.width - _GAP) // self._column_count)

    def _columns_from(self, left: int, top: int) -> list[Rectangle]:
        width = self._column_width
        return [Rectangle(left + index * (width + _MARGIN), top, width, 0) for index in range(self._column_count)]

    def _columns_under(self, top: int) -> list[Rectangle]:
        width = self._column_width
        if self._by_image and self.arrangement["questions"]:
            return [Rectangle(pane.centre_x - width // 2, top, width, 0) for pane in self.panes]
        return self._columns_from((self.size[0] + _MARGIN - self._column_count * (width + _MARGIN)) // 2, top)

    @property
    def _reference_room(self) -> int:
        """A pair has its reference between the two, so that it favours neither side.

        Other trials have it to the left, with as much room on the right, which keeps the images in the middle.
        """
        if not self.arrangement["reference_width"]:
            return 0
        return self._reference_width + _GAP if self.arrangement["images"] == 2 else 2 * (self._reference_width + _GAP)

    @property
    def _reference_width(self) -> int:
        return max(self.arrangement["reference_width"], self.scale(_NARROWEST_REFERENCE))

    def _place_panes(self, room: Rectangle, wanted_under: int) -> None:
        arrangement, count = self.arrangement, self.arrangement["images"]
        columns, cell = self._grid(room)
        fitted = fitted_zoom(arrangement, cell)
        self.largest_zoom = fitted
        if arrangement["fit"]:
            self.zoom = fitted
        else:
            self.zoom = min(arrangement["zoom"], fitted) if self._is_resizable else arrangement["zoom"]
        width, height = size_at(arrangement, self.zoom)
        self.fits = min(cell) >= _SMALLEST_PANE if self._is_resizable else width <= cell[0] and height <= cell[1]
        if "zoom" in arrangement["tools"]:
            # A pane much longer than its image would only push the prompt and the questions away from it.
            width, height = size_at(arrangement, fitted)
            width, height = min(cell[0], 2 * width), min(cell[1], round(1.5 * height))

        pitch = width + _GAP + (self._reference_room if count == 2 else 0)
        if self._by_image and arrangement["questions"]:
            pitch = max(pitch, self._column_width + _GAP)
        left = room.left + (room.width - (columns - 1) * pitch - width) // 2
        spare = room.height + _GAP - math.ceil(count / columns) * (height + _GAP)
        top = room.top + max(min(spare // 2, spare - wanted_under), 0)
        self.panes = [
            Rectangle(left + image % columns * pitch, top + image // columns * (height + _GAP), width, height)
            for image in range(count)
        ]
        reference = self._reference_width
        reference_left = room.centre_x - reference // 2 if count == 2 else left - _GAP - reference
        self.reference = Rectangle(reference_left, top + (height - reference) // 2, reference, reference)

    def _grid(self, room: Rectangle) -> tuple[int, Size]:
        """How many images go across, and the room for each. A pair is always side by side."""
        count = self.arrangement["images"]
        most_rows = count if count > 2 else 1
        grids = []
        for rows in range(1, most_rows + 1):
            columns = math.ceil(count / rows)
            width = (room.width - self._reference_room + _GAP) // columns - _GAP
            height = (room.height + _GAP) // math.ceil(count / columns) - _GAP
            grids.append((columns, (max(width, 1), max(height, 1))))
        # Images of a fixed size take as few rows as will do.
        enough = math.inf if self._is_resizable else self.arrangement["zoom"]
        return max(grids, key=lambda grid: min(fitted_zoom(self.arrangement, grid[1]), enough))


def choose_layout(size: Size, arrangement: Arrangement, table_rows: int = 0) -> Layout:
    """The layout with the largest type that fits, unless somewhat smaller type gives much larger images.

    A table may be left without room.
    """
    sides = (0, 1, 2) if arrangement["questions"] or table_rows else (0,)
    best: Layout | None = None
    for scale in _scales(size):
        if best and scale.factor < _MOST_SHRINKING * Scale.of(size).factor:
            break
        layouts = [Layout(size, arrangement, scale, side_columns, table_rows) for side_columns in sides]
        fitting = [layout for layout in layouts if layout.fits]
        if not fitting:
            continue
        if not _is_resizable(arrangement):
            return fitting[0]
        largest = max(fitting, key=lambda layout: layout.largest_zoom)
        if best is None or largest.largest_zoom > _WORTH_SHRINKING * best.largest_zoom:
            best = largest
    if best:
        return best
    if table_rows:
        return choose_layout(size, arrangement)
    raise InputError(_too_small(size, arrangement))


def _scales(size: Size) -> Iterator[Scale]:
    factor = Scale.of(size).factor
    while factor > SMALLEST_SCALE:
        yield Scale(factor)
        factor *= 0.92
    yield Scale(SMALLEST_SCALE)


def _too_small(size: Size, arrangement: Arrangement) -> str:
    screen = f"this {size[0]}x{size[1]} screen"
    if _is_resizable(arrangement):
        return f"A trial's images and questions don't fit on {screen}. Use a larger screen, or ask fewer questions."
    width, height = size_at(arrangement, arrangement["zoom"])
    return (
        f"At zoom {arrangement['zoom']}, each image takes {width}x{height} pixels, and a trial doesn't fit on "
        f"{screen}. Images are never shrunk or cropped unless the protocol allows it. Use a larger screen or a "
        'smaller display.zoom, or add "zoom" and "pan" to display.tools.'
    )
