"""Images that are read one at a time and are left without a partner, as where the classes differ in size.

A study keeps its images in twos. Beside a lone image is a vacant place, which holds a copy of an earlier image so that
every array stays whole. It is never shown, scored, learned from or exported.
"""

import numpy as np

from readerlab.core.types import Array
from readerlab.protocols.condition import Condition
from readerlab.stimuli.io.pool import Pool


def may_have_lone_images(condition: Condition, pool: Pool) -> bool:
    """Whether the pairs are only readerlab's way of keeping ready-made images, and mean nothing to a reader."""
    return bool(condition.images) and condition.task.images_shown == 1 and not pool.named_pairs


def takes_every_image(condition: Condition, pool: Pool) -> bool:
    """Whether a condition's lone images join its trials. `task.trials` asks for a number of whole pairs instead."""
    return may_have_lone_images(condition, pool) and not condition.task.trials


def with_lone_images(pool: Pool, main: Array, allowed: Array, rng: np.random.Generator) -> Array:
    """The `main` line-ups, followed by one for each `allowed` image that they lack."""
    is_new = ~np.isin(pool.identities, pool.identities[main])
    # A place that only one class has would give its images away.
    is_in_shown_place = np.isin(pool.places, pool.places[main])
    lone = rng.permutation(np.flatnonzero(allowed & is_new & is_in_shown_place))
    # Copying each pair in turn spreads the lone images evenly over an observer's folds.
    lineups = np.resize(whole_pairs(main), (len(lone), 2))
    lineups[np.arange(len(lone)), np.where(pool.present[lone], 0, 1)] = lone
    return np.concatenate([main, lineups])


def vacant_places(lineups: Array) -> Array:
    """(trial, alternative): True for each copy of an earlier image."""
    vacant = np.ones(lineups.shape, bool)
    vacant.flat[np.unique(lineups, return_index=True)[1]] = False
    return vacant


def whole_pairs(lineups: Array) -> Array:
    """The line-ups that have no vacant place."""
    return lineups[~vacant_places(lineups).any(axis=1)]
