"""From an image's values to the grey levels of the screen pixels that show it.

At a whole zoom each image pixel is a solid block. Other enlargements are interpolated linearly. An image is shrunk
by a cubic filter that widens as it shrinks, so that every pixel counts and fine detail makes no false patterns.
"""

from __future__ import annotations

import itertools
import math

import numpy as np
from PIL import Image

from readerlab.core.types import Array
from readerlab.experiment.places import Placement, Rectangle
from readerlab.experiment.screens import UNEVEN_ROWS_FROM
from readerlab.stimuli.display import Window

Edges = tuple[float, float, float, float]
"""Left, top, right and bottom."""

_TILE = 128
"""Screen pixels along the side of each square that is shrunk at a time."""
_CUBIC_REACH = 2
"""The screen pixels on each side of its own from which the cubic filter takes values."""


class Resampler:
    """Draws one image or volume.

    Only the tiles that are in view are shrunk, so that zooming is quick. They are kept until the slice or the zoom
    changes, so that windowing and panning are too.
    """

    def __init__(self, values: Array) -> None:
        self.values = values
        self._slices = values.reshape(-1, *values.shape[-2:])
        self._shrunk = np.empty((0, 0), np.float32)
        self._shrunk_slice = 0
        self._tiles_done: set[Rectangle] = set()

    def greys(self, placement: Placement, slice_index: int, window: Window) -> Array:
        """The grey levels of the placement's visible part."""
        whole = placement.whole
        if whole.width < placement.columns or whole.height < placement.rows:
            return window.grey(self.shrunk(placement, slice_index))
        return _enlarged(self._slices[slice_index], placement, window)

    def shrunk(self, placement: Placement, slice_index: int) -> Array:
        """The values of the visible part, where the image takes fewer screen pixels than it has of its own."""
        whole = Rectangle(0, 0, placement.whole.width, placement.whole.height)
        if (slice_index, (whole.height, whole.width)) != (self._shrunk_slice, self._shrunk.shape):
            self._shrunk = np.empty((whole.height, whole.width), np.float32)
            self._shrunk_slice, self._tiles_done = slice_index, set()
        rows, columns = placement.whole.slices_of(placement.visible)
        for top, left in itertools.product(_tile_starts(rows), _tile_starts(columns)):
            tile = Rectangle(left, top, _TILE, _TILE).overlap(whole)
            if tile not in self._tiles_done:
                self._shrunk[whole.slices_of(tile)] = _shrunk_tile(self._slices[slice_index], whole, tile)
                self._tiles_done.add(tile)
        return self._shrunk[rows, columns]


def _tile_starts(pixels: slice) -> range:
    return range(pixels.start - pixels.start % _TILE, pixels.stop, _TILE)


def _shrunk_tile(values: Array, whole: Rectangle, tile: Rectangle) -> Array:
    """It has the values that it would have if the whole image were shrunk at once."""
    step = max(values.shape[0] / whole.height, values.shape[1] / whole.width)
    region, box = _region_under(values, whole, tile, margin=math.ceil(_CUBIC_REACH * step))
    picture = Image.fromarray(region.astype(np.float32))
    return np.asarray(picture.resize((tile.width, tile.height), Image.Resampling.BICUBIC, box))


def _enlarged(values: Array, placement: Placement, window: Window) -> Array:
    """Only the image pixels that are in view are windowed, with one more on each side to interpolate from."""
    whole, visible = placement.whole, placement.visible
    region, box = _region_under(values, whole, visible, margin=1)
    has_solid_rows = whole.height % placement.rows == 0 or whole.height >= UNEVEN_ROWS_FROM * placement.rows
    is_whole_zoom = whole.width % placement.columns == 0 and has_solid_rows
    method = Image.Resampling.NEAREST if is_whole_zoom else Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(window.grey(region)).resize((visible.width, visible.height), method, box))


def _region_under(values: Array, whole: Rectangle, part: Rectangle, margin: int) -> tuple[Array, Edges]:
    """The image pixels that a part of the screen shows, with a margin, and that part's edges among them."""
    rows, columns = whole.slices_of(part)
    left, right = (edge * values.shape[1] / whole.width for edge in (columns.start, columns.stop))
    top, bottom = (edge * values.shape[0] / whole.height for edge in (rows.start, rows.stop))
    first_row, first_column = max(int(top) - margin, 0), max(int(left) - margin, 0)
    region = values[first_row : math.ceil(bottom) + margin, first_column : math.ceil(right) + margin]
    return region, (left - first_column, top - first_row, right - first_column, bottom - first_row)
