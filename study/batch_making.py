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
from readerlab.stimuli.synthesis import Synthesiser
from readerlab.study.cases import Cases
from readerlab.study.image_store import checksums, images_hash
from readerlab.study.origins import origins_file, origins_of, save_origins
from readerlab.study.plugin_edits import fingerprints
from readerlab.study.record import UNFINISHED, Batch, StoredCondition, package_versions

_BYTES_PER_PIXEL = 4
_STRUCTURE_BYTES = 2**14
"""More than HDF5 needs in a batch's file for all but the pixels and their checksums."""


def trials_per_job(condition: Condition) -> int:
    """About 16 MB of images, or fewer where each is slow to make."""
    pixels = 2**18 if condition.background.slow_to_draw else 2**22
    return int(np.clip(pixels // (condition.task.alternatives * condition.geometry.pixels), 1, 1024))


@dataclass(frozen=True)
class BatchRequest:
    """A batch to make: trials `start` to `stop` of one part of one condition."""

    source: Source
    part: Part
    start: int
    stop: int

    @classmethod
    def whole(cls, source: Source, part: Part) -> BatchRequest:
        """All the trials of a part."""
        return cls(source, part, 0, source.counts[part])

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its array of images."""
        condition = self.source.condition
        return (self.stop - self.start, condition.task.alternatives, *condition.geometry.shape)

    @property
    def cases(self) -> Cases:
        """Its lesions and patients."""
        source, part = self.source, self.part
        whole = Cases(
            source.truth(part),
            source.patients(part),
            source.image_numbers(part),
            source.counted_lesions(part),
            source.vacant(part),
        )
        return whole.trials(self.start, self.stop)

    @property
    def lineups(self) -> Array:
        """(trial, alternative): where its images are in the source's pool, if they come from files."""
        return self.source.lineups[self.part][self.start : self.stop]

    @property
    def origins(self) -> Array | None:
        """(trial, alternative): which of the user's images it is made from. None for generated ones."""
        return origins_of(self.source.pool)[self.lineups] if self.source.pool else None

    def spans(self) -> list[tuple[int, int]]:
        """The trials of each job, counted within the batch."""
        return spans(self.stop - self.start, trials_per_job(self.source.condition))

    def images(self, start: int, stop: int) -> Array:
        """Some of its trials. Adaptive ones get their signal and noise only once a contrast has been picked."""
        if self.part == "adaptive":
            return self.source.backgrounds(self.part, self.start + start, self.start + stop)
        return self.source.images(self.part, self.start + start, self.start + stop)

    def job(self, start: int, stop: int) -> Callable[[], Array]:
        """A call that gives `images`, and can be sent to a worker. It holds only its own share of the pool."""
        if not self.source.pool:
            return partial(self.images, start, stop)
        first = self.start + start
        backgrounds = self.source.backgrounds(self.part, first, self.start + stop)
        return partial(_composed, self.source.synthesiser, self.part, first, backgrounds)

    @property
    def is_worth_sending(self) -> bool:
        """Whether making its images is more work than sending the user's pixels to a worker."""
        condition = self.source.condition
        is_processed_here = bool(condition.process) and not condition.images and self.part != "adaptive"
        return is_processed_here or not condition.uses_files

    def images_hash(self) -> str:
        """The hash that its images would have, without storing them."""
        return images_hash(np.concatenate([checksums(self.images(*span)) for span in self.spans()]))


def _composed(synthesiser: Synthesiser, part: Part, start: int, backgrounds: Array) -> Array:
    return synthesiser.compose(part, start, backgrounds).images


def requests_for(source: Source, stored: StoredCondition) -> list[tuple[BatchRequest, Batch]]:
    """Each of a condition's batches, after the request that would make it again."""
    requests = []
    for part in source.parts:
        start = 0
        for batch in stored.batches_of(part):
            requests.append((BatchRequest(source, part, start, start + batch.trials), batch))
            start += batch.trials
    return requests


@dataclass(frozen=True)
class MadeBatch:
    """A finished batch that is still in the scratch folder."""

    condition: str
    batch: Batch
    scratch: Path
    cases: Cases
    origins: Array | None
    checksums: Array

    def install(self, folder: Path) -> None:
        """Move its files to where `batch` says they are."""
        self.cases.save(folder / self.batch.cases)
        if self.origins is not None:
            save_origins(folder, self.origins)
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
    key = digest(purpose, [_description(request) for request in requests], package_versions())
    paths = [scratch.absolute() / f"{key}-{number}.h5" for number in range(len(requests))]
    _lay_out(requests, paths)
    _fill(requests, paths, workers)
    return [_finish(request, path) for request, path in zip(requests, paths, strict=True)]


def _description(request: BatchRequest) -> list[object]:
    """What a batch's images depend on besides the protocol: the user's plug-ins, and their files as they were cut."""
    source = request.source
    shifts = source.pool.shifts[request.lineups] if source.pool else None
    plugins = fingerprints(source.condition)
    return [source.name, request.part, request.start, request.shape, plugins, request.origins, shifts]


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
    to_send = []
    for request, path in zip(requests, paths, strict=True):
        for span, slot in list(_unfinished_slots(request, path)):
            if request.is_worth_sending:
                to_send.append((request, span, slot))
            else:
                slot.store(request.images(*span))
    # A job may hold pixels, so each is made only when a worker is ready for it.
    if workers.scheduler:
        # A cluster's workers may not see this disk, so they send their images back.
        results = workers.run("Making images", (request.job(*span) for request, span, _ in to_send), len(to_send))
        for images, (_, _, slot) in zip(results, to_send, strict=True):
            slot.store(images)
    else:
        jobs = (partial(_make_and_store, request.job(*span), slot) for request, span, slot in to_send)
        list(workers.run("Making images", jobs, len(to_send)))


def _finish(request: BatchRequest, path: Path) -> MadeBatch:
    flush(path)
    with h5py.File(path, "r", locking=False) as file:
        stored = file["checksums"][...]
    cases, origins = request.cases, request.origins
    batch = Batch(
        part=request.part,
        trials=len(stored),
        images=f"images/{digest(images_hash(stored), request.shape)}.h5",
        images_hash=images_hash(stored),
        cases=cases.file_name,
        cases_hash=cases.hash,
        origins=None if origins is None else origins_file(origins),
    )
    return MadeBatch(request.source.name, batch, path, cases, origins, stored)
