"""Making batches of images in a scratch folder, on any number of workers, and going on after an interruption."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from filelock import FileLock, Timeout

from readerlab.core.disk import flush, require_room
from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.core.workers import Workers, spans
from readerlab.protocols.condition import Condition
from readerlab.protocols.procedure import Part
from readerlab.protocols.protocol import digest
from readerlab.stimuli.sources import Source
from readerlab.study.cases import Cases
from readerlab.study.image_store import checksums, images_hash
from readerlab.study.record import UNFINISHED, Batch, package_versions

_BYTES_PER_PIXEL = 4
_STRUCTURE_BYTES = 2**14
"""More than HDF5 needs in a batch's file for all but the pixels and their checksums."""


def trials_per_job(condition: Condition) -> int:
    """About 16 MB of images, or fewer where each is slow to make."""
    pixels = 2**18 if condition.background.slow_to_draw else 2**22
    return int(np.clip(pixels // (condition.task.alternatives * condition.geometry.pixels), 1, 1024))


@dataclass(frozen=True)
class BatchRequest:
    """A batch to make: one part of one condition."""

    source: Source
    part: Part

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its array of images."""
        condition = self.source.condition
        return (self.source.counts[self.part], condition.task.alternatives, *condition.geometry.shape)

    @property
    def cases(self) -> Cases:
        """Its lesions and patients."""
        source = self.source
        return Cases(source.truth(self.part), source.patients(self.part), source.image_numbers(self.part))

    def spans(self) -> list[tuple[int, int]]:
        """The trials of each job."""
        return spans(self.source.counts[self.part], trials_per_job(self.source.condition))

    def images(self, start: int, stop: int) -> Array:
        """Some of its trials. Adaptive ones get their signal and noise only once a contrast has been picked."""
        if self.part == "adaptive":
            return self.source.backgrounds(self.part, start, stop)
        return self.source.images(self.part, start, stop)

    def images_hash(self) -> str:
        """The hash that its images would have, without storing them."""
        return images_hash(np.concatenate([checksums(self.images(*span)) for span in self.spans()]))


@dataclass(frozen=True)
class MadeBatch:
    """A finished batch that is still in the scratch folder."""

    condition: str
    batch: Batch
    scratch: Path
    cases: Cases
    checksums: Array

    def install(self, folder: Path) -> None:
        """Move its files to where `batch` says they are."""
        self.cases.save(folder / self.batch.cases)
        (folder / self.batch.images).parent.mkdir(exist_ok=True)
        self.scratch.replace(folder / self.batch.images)


@contextmanager
def scratch_folder(study_folder: Path) -> Iterator[Path]:
    """A study's scratch folder, for this process alone. It is removed only if the work succeeds."""
    scratch = study_folder / UNFINISHED
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(scratch / "lock", timeout=0):
            yield scratch
    except Timeout:
        raise InputError(f"Another process is making {study_folder}.") from None
    shutil.rmtree(scratch)


def make_batches(requests: Sequence[BatchRequest], scratch: Path, purpose: object, workers: Workers) -> list[MadeBatch]:
    """Make the images of some batches, keeping whatever an interrupted run finished.

    `purpose` holds everything that generated images depend on, so that work done for another purpose is not kept.
    """
    imported = [request.images_hash() for request in requests if request.source.condition.uses_files]
    wanted = [(request.source.name, request.part, request.shape) for request in requests]
    key = digest(purpose, wanted, imported, package_versions())
    paths = [scratch.absolute() / f"{key}-{number}.h5" for number in range(len(requests))]
    _lay_out(requests, paths)
    _fill(requests, paths, workers)
    return [_finish(request, path) for request, path in zip(requests, paths, strict=True)]


def _lay_out(requests: Sequence[BatchRequest], paths: Sequence[Path]) -> None:
    """Write all of each file's structure first, so that a kill later can only lose pixels."""
    scratch = paths[0].parent
    for stale in set(scratch.glob("*.h5")) - set(paths):
        stale.unlink()
    new = [(request, path) for request, path in zip(requests, paths, strict=True) if not path.exists()]
    require_room(scratch, sum(_file_bytes(request) for request, _ in new))
    for request, path in new:
        empty = scratch / "empty"
        # HDF5 copes badly with a failed write, so a quota or a size limit is met by a plain file first.
        empty.write_bytes(bytes(_STRUCTURE_BYTES + 4 * request.shape[0]))
        os.truncate(empty, _file_bytes(request))
        with h5py.File(empty, "w", locking=False) as file:
            file["checksums"] = np.zeros(request.shape[0], np.uint32)
            images = file.create_dataset("images", request.shape, "<f4", fill_time="never")
            images[(-1,) * images.ndim] = 0  # The first write allocates the space.
        flush(empty)
        empty.replace(path)


def _file_bytes(request: BatchRequest) -> int:
    return _BYTES_PER_PIXEL * int(np.prod(request.shape)) + 4 * request.shape[0] + _STRUCTURE_BYTES


@dataclass(frozen=True)
class _Slot:
    """Where one job's trials and their checksums go in a batch's file."""

    path: Path
    images_offset: int
    checksums_offset: int

    def store(self, images: Array) -> None:
        """Write straight to the file, as several processes can at once."""
        images = np.ascontiguousarray(images, "<f4")
        with self.path.open("r+b") as file:
            file.seek(self.images_offset)
            file.write(images.data)
            file.seek(self.checksums_offset)
            file.write(checksums(images).astype("<u4").tobytes())


def _unfinished_slots(request: BatchRequest, path: Path) -> Iterator[tuple[tuple[int, int], _Slot]]:
    with h5py.File(path, "r", locking=False) as file:
        images = file["images"]
        stored = file["checksums"][...]
        bytes_per_trial = images.nbytes // len(images)
        for start, stop in request.spans():
            if stored[start:stop].any() and np.array_equal(checksums(images[start:stop]), stored[start:stop]):
                continue
            images_offset = images.id.get_offset() + start * bytes_per_trial
            checksums_offset = file["checksums"].id.get_offset() + start * stored.itemsize
            yield (start, stop), _Slot(path, images_offset, checksums_offset)


def _make_and_store(make: Callable[[], Array], slot: _Slot) -> None:
    slot.store(make())


def _fill(requests: Sequence[BatchRequest], paths: Sequence[Path], workers: Workers) -> None:
    generated = []
    for request, path in zip(requests, paths, strict=True):
        for span, slot in list(_unfinished_slots(request, path)):
            if request.source.condition.uses_files:
                # The pixels are in this process already, and sending them to a worker would cost more than the work.
                slot.store(request.images(*span))
            else:
                generated.append((partial(request.images, *span), slot))
    if workers.scheduler:
        # A cluster's workers may not see this disk, so they send their images back.
        results = workers.run("Making images", [make for make, _ in generated], len(generated))
        for images, (_, slot) in zip(results, generated, strict=True):
            slot.store(images)
    else:
        jobs = [partial(_make_and_store, make, slot) for make, slot in generated]
        list(workers.run("Making images", jobs, len(jobs)))


def _finish(request: BatchRequest, path: Path) -> MadeBatch:
    flush(path)
    with h5py.File(path, "r", locking=False) as file:
        stored = file["checksums"][...]
    cases = request.cases
    batch = Batch(
        part=request.part,
        trials=len(stored),
        images=f"images/{digest(images_hash(stored), request.shape)}.h5",
        images_hash=images_hash(stored),
        cases=cases.file_name,
        cases_hash=cases.hash,
    )
    return MadeBatch(request.source.name, batch, path, cases, stored)
