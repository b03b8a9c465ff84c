"""Turning a volume's slices to face the way that radiologists view them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.core.geometry import Position, Shape
from readerlab.core.types import Array

# Directions in DICOM's patient coordinates (PS3.3 C.7.6.2.1.1).
_LEFT = np.array([1, 0, 0])
_BACK = np.array([0, 1, 0])
_HEAD = np.array([0, 0, 1])

# The directions in which x, y and the slice number grow, in sagittal, coronal and axial views.
_VIEWS = ((_BACK, -_HEAD, -_LEFT), (_LEFT, -_HEAD, _BACK), (_LEFT, _BACK, _HEAD))


@dataclass(frozen=True)
class Orientation:
    """The changes that take a file's slices to the standard view. The swap comes before the reversals."""

    swap_x_and_y: bool = False
    reverse_x: bool = False
    reverse_y: bool = False
    reverse_slices: bool = False

    @classmethod
    def of_axes(cls, directions: Array) -> Orientation:
        """From a matrix whose columns are the file's x, y and slice axes, in DICOM's patient coordinates."""
        x_axis, y_axis, slice_axis = (directions / np.linalg.norm(directions, axis=0)).T
        right, down, onward = _VIEWS[int(np.abs(slice_axis).argmax())]
        swap = bool(abs(y_axis @ right) > abs(x_axis @ right))
        if swap:
            x_axis, y_axis = y_axis, x_axis
        return cls(swap, bool(x_axis @ right < 0), bool(y_axis @ down < 0), bool(slice_axis @ onward < 0))

    def turn(self, frames: Array) -> Array:
        """A file's (slice, row, column) array in the standard view."""
        if self.swap_x_and_y:
            frames = frames.swapaxes(1, 2)
        reversals = (self.reverse_slices, self.reverse_y, self.reverse_x)
        return np.flip(frames, tuple(axis for axis, reverse in enumerate(reversals) if reverse))

    def spacing(self, x_mm: float, y_mm: float) -> tuple[float, float]:
        """The distance between the turned rows, and between the turned columns."""
        return (x_mm, y_mm) if self.swap_x_and_y else (y_mm, x_mm)

    def frame_number(self, stored_number: int, frames: int) -> int:
        """Where one of the file's slices is in the turned stack."""
        return frames - 1 - stored_number if self.reverse_slices else stored_number

    def position(self, voxel: Position, turned_shape: Shape) -> Position:
        """Where one of the file's voxels is in a turned slice. Both are in array order."""
        y, x = voxel
        rows, columns = turned_shape
        if self.swap_x_and_y:
            x, y = y, x
        if self.reverse_x:
            x = columns - 1 - x
        if self.reverse_y:
            y = rows - 1 - y
        return y, x
