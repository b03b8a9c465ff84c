"""Splitting images from files so that no observer is tested on a patient, or an image, that it was trained on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from readerlab.core.errors import InputError
from readerlab.core.types import Array

FOLDS = 10


@dataclass(frozen=True)
class Split:
    """The trials that one observer reads, and the images that it is trained on."""

    trials: Array
    training: Array
    """True for each training image, as (trial, alternative)."""

    @property
    def class_sizes(self) -> tuple[int, int]:
        """The numbers of training images with the signal, and without."""
        return int(self.training[:, 0].sum()), int(self.training[:, 1:].sum())


def cross_fitting_splits(patients: Array, image_numbers: Array | None) -> list[Split]:
    """Splits that between them read each trial once. Both arguments are (trial, alternative)."""
    folds = fold_of_each(patients, image_numbers)
    distinct = first_showings(patients.shape, image_numbers)
    held_out_folds, split_of_trial = np.unique(np.sort(folds, axis=1), axis=0, return_inverse=True)
    splits = []
    for number, held_out in enumerate(held_out_folds):
        splits.append(Split(np.flatnonzero(split_of_trial.ravel() == number), distinct & ~np.isin(folds, held_out)))
    if min(min(split.class_sizes) for split in splits) < 2:
        _require_distinct_images(distinct)
        raise InputError(
            f"the images come from {len(np.unique(patients))} patient(s), too few to train on some and test on others. "
            'A stack counts as one patient: if its frames are independent, set group = "image".'
        )
    return splits


def _require_distinct_images(distinct: Array) -> None:
    for count, kind in ((distinct[:, 0].sum(), "signal-present"), (distinct[:, 1:].sum(), "signal-absent")):
        if count < 3:
            raise InputError(
                f"the trials hold only {count} different {kind} image(s), too few to train on some and test on "
                "others. Add more of them."
            )


def fold_of_each(patients: Array, image_numbers: Array | None = None) -> Array:
    """A fold for each image, the same for all of one patient. A trial lies in one fold wherever its patients allow."""
    patients = _numbered(patients)
    if image_numbers is not None:  # Patients who share an image count as one.
        patients = _numbered(_linked_groups(patients, patients.max() + 1 + _numbered(image_numbers))[patients])
    first_of_trial = np.broadcast_to(patients[:, :1], patients.shape)
    clusters = _linked_groups(first_of_trial, patients)[patients]
    trials_per_cluster = np.bincount(clusters[:, 0])
    # Where trials chain most patients together, patients are dealt out singly, and a trial holds out several folds.
    if len(trials_per_cluster) < 3 or trials_per_cluster.max() > len(patients) / 3:
        return patients % FOLDS
    return clusters % FOLDS


def first_showings(shape: tuple[int, ...], image_numbers: Array | None) -> Array:
    """True for each image unless it came earlier in the same class, so that a reused image is learned from once."""
    if image_numbers is None:
        return np.ones(shape, bool)
    has_signal = np.arange(shape[1]) == 0
    first = np.zeros(shape, bool)
    first.flat[np.unique(2 * image_numbers + has_signal, return_index=True)[1]] = True
    return first


def _numbered(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


def _linked_groups(first: Array, second: Array) -> Array:
    """A group for each number, where the numbers at the same place in two arrays belong together."""
    count = max(first.max(), second.max()) + 1
    links = coo_array((np.ones(first.size), (first.ravel(), second.ravel())), (count, count))
    return connected_components(links, directed=False)[1]
