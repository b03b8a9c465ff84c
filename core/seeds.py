"""Random streams named by what they are for, so that no draw depends on another."""

import hashlib

import numpy as np

from readerlab.core.types import Array


def _entropy(names: tuple[object, ...]) -> int:
    return int.from_bytes(hashlib.blake2b("\0".join(map(str, names)).encode(), digest_size=16).digest(), "little")


def stream(*names: object) -> np.random.Generator:
    """A generator that depends on these names alone, such as a seed, "noise" and a trial's number."""
    return np.random.Generator(np.random.SFC64(_entropy(names)))


def uniforms(start: int, stop: int, *names: object) -> Array:
    """Numbers `start` to `stop` of an endless sequence, strictly between 0 and 1."""
    bits = np.random.PCG64(_entropy(names)).advance(start).random_raw(stop - start)
    # The top 52 bits fit a float exactly, and the half keeps it off 0 and 1.
    return ((bits >> np.uint64(12)) + 0.5) / 2.0**52
