"""Turning a volume's slices to face the way that radiologists view them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from readerlab.core.geometry import Position, Shape
from readerlab.core.types import Array

Value = TypeVar("Value")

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
        """A file's array, which ends in (slice, row, column), in the standard view."""
        if self.swap_x_and_y:
            frames = frames.swapaxes(-2, -1)
        reversals = (self.reverse_slices, self.reverse_y, self.reverse_x)
        return np.flip(frames, tuple(axis for axis, reverse in enumerate(reversals, -3) if reverse))

    def swapped(self, values: Sequence[Value]) -> tuple[Value, ...]:
        """Something for each of the file's axes, such as a voxel's sides, in the order of the turned axes."""
        *slices, rows, columns = values
        return (*slices, columns, rows) if self.swap_x_and_y else (*slices, rows, columns)

    def reversals(self, ndim: int) -> tuple[bool, ...]:
        """Whether each axis of a turned slice or volume runs against the file's."""
        return (self.reverse_slices, self.reverse_y, self.reverse_x)[-ndim:]

    def frame_number(self, stored_number: int, frames: int) -> int:
        """Where one of the file's slices is in the turned stack."""
        return frames - 1 - stored_number if self.reverse_slices else stored_number

    def position(self, voxel: Position, turned_shape: Shape) -> Position:
        """Where one of the file's voxels is in a turned slice or volume. Both are in array order."""
        axes = zip(self.swapped(voxel), turned_shape, self.reversals(len(voxel)), strict=True)
        return tuple(length - 1 - place if reverse else place for place, length, reverse in axes)
