"""From an image's values to the grey levels of the screen pixels that show it.

At a whole zoom each image pixel is a solid block. Other enlargements are interpolated linearly. An image is shrunk
by a cubic filter that widens as it shrinks, so that every pixel counts and fine detail makes no false patterns.
"""

from __future__ import annotations

import math

import numpy as np
from PIL import Image

from readerlab.core.types import Array
from readerlab.experiment.screens import UNEVEN_ROWS_FROM
from readerlab.experiment.window.places import Placement, Size
from readerlab.stimuli.display import Window


class Resampler:
    """Draws one image or volume. It keeps the last slice that it shrank, so that windowing and panning are quick."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self._slices = values.reshape(-1, *values.shape[-2:])
        self._shrunk: dict[tuple[int, Size], Array] = {}

    def greys(self, placement: Placement, slice_index: int, window: Window) -> Array:
        """The grey levels of the placement's visible part."""
        whole = placement.whole
        if whole.width < placement.columns or whole.height < placement.rows:
            shrunk = self.shrunk(slice_index, (whole.width, whole.height))
            return window.grey(shrunk[whole.slices_of(placement.visible)])
        return _enlarged(self._slices[slice_index], placement, window)

    def shrunk(self, slice_index: int, size: Size) -> Array:
        """A whole slice's values at a smaller size."""
        if (slice_index, size) not in self._shrunk:
            picture = Image.fromarray(self._slices[slice_index].astype(np.float32, copy=False))
            self._shrunk = {(slice_index, size): np.asarray(picture.resize(size, Image.Resampling.BICUBIC))}
        return self._shrunk[slice_index, size]


def _enlarged(values: Array, placement: Placement, window: Window) -> Array:
    """Only the image pixels that are in view are windowed, with one more on each side to interpolate from."""
    whole, visible = placement.whole, placement.visible
    rows, columns = whole.slices_of(visible)
    left, right = (edge * placement.columns / whole.width for edge in (columns.start, columns.stop))
    top, bottom = (edge * placement.rows / whole.height for edge in (rows.start, rows.stop))
    first_row, first_column = max(int(top) - 1, 0), max(int(left) - 1, 0)
    greys = window.grey(values[first_row : math.ceil(bottom) + 1, first_column : math.ceil(right) + 1])
    has_solid_rows = whole.height % placement.rows == 0 or whole.height >= UNEVEN_ROWS_FROM * placement.rows
    is_whole_zoom = whole.width % placement.columns == 0 and has_solid_rows
    picture = Image.fromarray(greys).resize(
        (visible.width, visible.height),
        Image.Resampling.NEAREST if is_whole_zoom else Image.Resampling.BILINEAR,
        box=(left - first_column, top - first_row, right - first_column, bottom - first_row),
    )
    return np.asarray(picture)
