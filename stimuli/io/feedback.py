"""Keeping the images whose answers are shown, in practice or in a staircase, out of every condition's main trials."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from readerlab.core.types import Array
from readerlab.stimuli.io.pairing import random_lineups
from readerlab.stimuli.io.pool import Pool


@dataclass
class ImageUses:
    """The images that conditions have used so far, each known by its entry in `Pool.identities`."""

    with_feedback: set[str] = field(default_factory=set)
    in_main_trials: set[str] = field(default_factory=set)

    def add(self, pool: Pool, main: Array, preliminary: Array) -> None:
        """Take note of one condition's line-ups."""
        self.in_main_trials |= _identities(pool, main)
        self.with_feedback |= _identities(pool, preliminary)

    def clash_with(self, pool: Pool, main: Array, preliminary: Array) -> bool:
        """Whether these line-ups would give away the answer to a main trial of any condition."""
        return bool(
            _identities(pool, main) & self.with_feedback or _identities(pool, preliminary) & self.in_main_trials
        )

    def lineups_apart(
        self, pool: Pool, alternatives: int, has_signals: bool, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Main line-ups, and up to `count` for feedback. Those take first the images that have had it elsewhere."""
        had_feedback = np.isin(pool.identities, list(self.with_feedback))
        in_main_trials = np.isin(pool.identities, list(self.in_main_trials))
        free = np.ones(len(pool.images), bool)
        preliminary = np.empty((0, alternatives), int)
        for allowed in (had_feedback, ~in_main_trials):
            more = random_lineups(pool, alternatives, has_signals, rng, allowed & free)
            preliminary = np.concatenate([preliminary, more])[:count]
            free[preliminary] = False
        return random_lineups(pool, alternatives, has_signals, rng, free & ~had_feedback), preliminary


def _identities(pool: Pool, lineups: Array) -> set[str]:
    return set(pool.identities[lineups].ravel().tolist()) - {""}
