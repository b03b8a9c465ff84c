"""Imported pixels, kept in a temporary file, since a study's volumes or mammograms may not fit in memory."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from readerlab.core.errors import InputError
from readerlab.core.geometry import Shape
from readerlab.core.types import Array

ALL_ZERO = -1
"""Stands in for the offset of an image that is not stored, as all of its pixels are zero."""
_BYTES_IN_MEMORY = 2**23


class PixelStore:
    """Arrays, one after another. It stays in memory while it is small, and leaves no file behind."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, pixels: Array) -> int:
        """Store an array, and give its offset."""
        try:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(pixels).data)
        except OSError as error:
            raise InputError(
                f"Imported images wait in {tempfile.gettempdir()}, which can't take them: {error.strerror}. "
                "Set the environment variable TMPDIR to a folder with more room."
            ) from None
        return offset

    def read_into(self, pixels: Array, offset: int) -> None:
        """Fill an array with the one that was stored at an offset."""
        self._file.seek(offset)
        self._file.readinto(pixels.data)


@dataclass(frozen=True)
class StoredImages:
    """Images of one shape in a store. Indexing them reads an array, as it would from (image, ...) in memory."""

    store: PixelStore
    offsets: Array
    image_shape: Shape
    dtype: DTypeLike = np.float32

    @property
    def shape(self) -> Shape:
        """That of the array of them all."""
        return (len(self), *self.image_shape)

    def __len__(self) -> int:
        return len(self.offsets)

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, indices: int | slice | Array) -> Array:
        offsets = np.asarray(self.offsets[indices])
        images = np.zeros((offsets.size, *self.image_shape), self.dtype)
        for image, offset in zip(images, offsets.ravel().tolist(), strict=True):
            if offset != ALL_ZERO:
                self.store.read_into(image, offset)
        return images.reshape(*offsets.shape, *self.image_shape)

    def reordered(self, order: Array) -> StoredImages:
        """The same images in another order."""
        return replace(self, offsets=self.offsets[order])
