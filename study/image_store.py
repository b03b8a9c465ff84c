"""Reading a study's pixels, each checked against the study's record.

A batch's HDF5 group holds `images`, as float32 (trial, alternative, ...), and `checksums`, a CRC-32 for each trial.
The record holds a hash of the checksums, so that one trial can be checked without reading the others.
"""

from __future__ import annotations

import hashlib
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.types import Array
from readerlab.study.record import Batch, StoredCondition

_PIXELS_AT_ONCE = 2**22
_REMEDY = "Restore it from a copy, or run `readerlab stimuli` with the study's protocol to make it again."


class DamagedImages(DamagedStudy):
    """A batch's file is missing, or its pixels have changed."""


class ForeignImages(DamagedImages):
    """A batch's file is whole, but holds other images than the study's."""


def checksums(images: Array) -> Array:
    """A CRC-32 of each trial's pixels."""
    return np.array([zlib.crc32(np.ascontiguousarray(trial, "<f4").data) for trial in images], np.uint32)


def images_hash(trial_checksums: Array) -> str:
    """The hash by which the record knows a batch's pixels."""
    return hashlib.sha256(trial_checksums.astype("<u4").tobytes()).hexdigest()[:20]


@dataclass(frozen=True)
class ImageFile:
    """Where one condition's pixels are. It is small enough to hand to a worker."""

    folder: Path
    condition: StoredCondition

    @property
    def trials_at_once(self) -> int:
        """How many trials to read at a time, when going through them all."""
        return max(_PIXELS_AT_ONCE // int(np.prod(self.condition.size)), 1)

    def images(self, part: str, start: int = 0, stop: int | None = None) -> Array:
        """Trials `start` to `stop` of one part, as (trial, alternative, ...)."""
        batches = self.condition.batches_of(part)
        if not batches:
            raise InputError(f"This condition has no {part} trials.")
        start, stop, _ = slice(start, stop).indices(self.condition.trials_of(part))
        pieces = []
        first = 0
        for batch in batches:
            if start < first + batch.trials and stop > first:
                pieces.append(self._read(batch, max(start - first, 0), min(stop - first, batch.trials), first))
            first += batch.trials
        if not pieces:
            return self._read(batches[0], 0, 0)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def check(self, batch: Batch, every_pixel: bool) -> None:
        """Raise `DamagedImages` unless a batch is there and is the study's, and if asked, whole."""
        if not every_pixel:
            self._read(batch, batch.trials - 1, batch.trials)
            return
        for start in range(0, batch.trials, self.trials_at_once):
            self._read(batch, start, min(start + self.trials_at_once, batch.trials))

    def _read(self, batch: Batch, start: int, stop: int, first_case: int = 0) -> Array:
        import h5py  # It is slow to import, and scoring needs no pixels.

        path = self.folder / batch.images
        try:
            # A finished file is never written to, and locks fail on network drives.
            with h5py.File(path, "r", locking=False) as file:
                stored = file[batch.group]["checksums"][...]
                images = file[batch.group]["images"][start:stop]
        except (OSError, KeyError, RuntimeError):
            raise DamagedImages(f"{path} is missing or damaged. {_REMEDY}") from None
        if images_hash(stored) != batch.images_hash or images.shape[2:] != self.condition.size:
            raise ForeignImages(f"{path} holds other images than this study's. {_REMEDY}")
        wrong = checksums(images) != stored[start:stop]
        if wrong.any():
            raise DamagedImages(f"{path} is damaged at case {first_case + start + wrong.argmax() + 1}. {_REMEDY}")
        return images
