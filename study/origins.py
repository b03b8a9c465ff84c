"""Which of the user's images a study's trials were made from, known by a hash of pixels and never by a file's name."""

from __future__ import annotations

import hashlib
import io
import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from readerlab.core.disk import write_whole
from readerlab.core.types import Array
from readerlab.core.workers import spans
from readerlab.stimuli.io.pool import Pool
from readerlab.study.image_store import ImageFile
from readerlab.study.record import Batch, StoredCondition

MISSING = -1
"""The place of an image that a pool doesn't have."""


def origins_of(pool: Pool) -> Array:
    """A number for each image of a pool, which stays the same whatever other files are added."""
    return np.array([_number(identity.encode()) for identity in pool.identities], "<u8")


def _number(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little")


def origins_file(origins: Array) -> str:
    """Where a study keeps a batch's origins."""
    return f"cases/origins-{_number(origins.tobytes()):016x}.npy"


def save_origins(folder: Path, origins: Array) -> None:
    """Store a batch's origins, as (trial, alternative)."""
    content = io.BytesIO()
    np.save(content, origins)
    write_whole(folder / origins_file(origins), content.getvalue())


def load_origins(folder: Path, batches: Sequence[Batch]) -> Array | None:
    """The origins of consecutive batches. None if any are unknown or damaged."""
    loaded = []
    for batch in batches:
        if batch.origins is None:
            return None
        try:
            loaded.append(np.load(folder / batch.origins, allow_pickle=False))
        except (OSError, ValueError, EOFError):
            return None
        if origins_file(loaded[-1]) != batch.origins:
            return None
    return np.concatenate(loaded)


def places_by_origin(pool: Pool, origins: Array, as_dealt: Array) -> Array | None:
    """(trial, alternative): where the images of these origins are in a pool. None if one is missing.

    `as_dealt` are the line-ups that the files now give, whose first ones are the answer if they have these origins.
    """
    first_dealt = as_dealt[: len(origins)]
    if np.array_equal(origins, origins_of(pool)[first_dealt]):
        return first_dealt
    return _if_all_found(find_by_origin(pool, origins))


def find_by_origin(pool: Pool, origins: Array) -> Array:
    """(trial, alternative): where the images of these origins are in a pool, with `MISSING` for each that isn't."""
    in_pool = origins_of(pool).tolist()
    return _places_in_turn(in_pool, origins) if pool.named_pairs else _places(in_pool, origins)


def places_by_pixels(pool: Pool, folder: Path, stored: StoredCondition, part: str) -> Array | None:
    """The same for stored images of unknown origin. It finds only those that were stored as they were imported."""
    file = ImageFile(folder, stored)
    in_study = []
    for start, stop in spans(stored.trials_of(part), file.trials_at_once):
        in_study += [[_of_pixels(image) for image in trial] for trial in file.images(part, start, stop)]
    return _if_all_found(_places([_of_pixels(image) for image in pool.images], np.array(in_study, "<u8")))


def _of_pixels(image: Array) -> int:
    return _number(np.asarray(image, "<f4").tobytes())


def _places(in_pool: list[int], wanted: Array) -> Array:
    place_of = {number: place for place, number in enumerate(in_pool)}
    return np.array([[place_of.get(number, MISSING) for number in trial] for trial in wanted.tolist()])


def _places_in_turn(in_pool: list[int], wanted: Array) -> Array:
    """Named pairs may list an image several times, each with a jitter of its own."""
    places = defaultdict(list)
    for place, number in enumerate(in_pool):
        places[number].append(place)
    turns = {number: itertools.cycle(own) for number, own in places.items()}
    return np.array(
        [[next(turns[number]) if number in turns else MISSING for number in trial] for trial in wanted.tolist()]
    )


def _if_all_found(places: Array) -> Array | None:
    return None if (places == MISSING).any() else places
