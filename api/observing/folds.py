"""Splitting images from files so that no observer is tested on a patient, or an image, that it was trained on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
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


def cross_fitting_splits(
    patients: Array, image_numbers: Array | None, folds: Array | None = None, kept: Array | None = None
) -> list[Split]:
    """Splits that between them read each trial once, and train only on `kept` images. All are (trial, alternative)."""
    folds = fold_of_each(patients, image_numbers) if folds is None else folds
    distinct = first_showings(patients.shape, image_numbers, kept)
    held_out_folds, split_of_trial = np.unique(np.sort(folds, axis=1), axis=0, return_inverse=True)
    splits = []
    for number, held_out in enumerate(held_out_folds):
        splits.append(Split(np.flatnonzero(split_of_trial.ravel() == number), distinct & ~np.isin(folds, held_out)))
    if min(min(split.class_sizes) for split in splits) < 2:
        _require_distinct_images(distinct)
        raise InputError(
            f"the images come from {len(np.unique(patients))} patient(s), too few to train on some and test on others. "
            'A stack counts as one patient: if its frames are independent, set group = "image", '
            'or if its tiles are, "region".'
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
    patients = _sharing_images(patients, image_numbers)
    first_of_trial = np.broadcast_to(patients[:, :1], patients.shape)
    clusters = _linked_groups(first_of_trial, patients)[patients]
    trials_per_cluster = np.bincount(clusters[:, 0])
    # Where trials chain most patients together, patients are dealt out singly, and a trial holds out several folds.
    if len(trials_per_cluster) < 3 or trials_per_cluster.max() > len(patients) / 3:
        return patients % FOLDS
    return clusters % FOLDS


def shared_folds(conditions: Iterable[tuple[Array, Array | None]]) -> Iterator[Array]:
    """The folds of each condition's patients and image numbers, in which a patient keeps the fold that they first had.

    Conditions are then read by observers that were trained on the same patients, so that much of the luck of training
    cancels in their differences.
    """
    fold_of_patient: dict[int, int] = {}
    for patients, image_numbers in conditions:
        own = fold_of_each(patients, image_numbers)
        earlier = np.array([fold_of_patient.get(patient, -1) for patient in patients.flat]).reshape(patients.shape)
        # A new patient joins one from the same trial, which then holds out a single fold.
        wanted = np.where(earlier >= 0, earlier, earlier.max(axis=1, keepdims=True))
        groups = _sharing_images(patients, image_numbers)
        fold_of_group = np.full(groups.max() + 1, -1)
        np.maximum.at(fold_of_group, groups, wanted)
        folds = np.where(fold_of_group[groups] >= 0, fold_of_group[groups], own)
        if 2 * len(np.unique(folds)) <= len(np.unique(own)):  # A few of the earlier patients may fill too few folds.
            folds = own
        fold_of_patient = dict(zip(patients.flat, folds.flat, strict=True)) | fold_of_patient
        yield folds


def first_showings(shape: tuple[int, ...], image_numbers: Array | None, kept: Array | None = None) -> Array:
    """True for each `kept` image unless it came earlier in the same class, so that it is learned from once."""
    first = np.full(shape, image_numbers is None)
    if image_numbers is not None:
        has_signal = np.arange(shape[1]) == 0
        _, places = np.unique(2 * image_numbers + has_signal, return_index=True)
        first.flat[places] = True
    return first if kept is None else first & kept


def _sharing_images(patients: Array, image_numbers: Array | None) -> Array:
    """The patients numbered from 0, with one number for those who share an image."""
    patients = _numbered(patients)
    if image_numbers is None:
        return patients
    return _numbered(_linked_groups(patients, patients.max() + 1 + _numbered(image_numbers))[patients])


def _numbered(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


def _linked_groups(first: Array, second: Array) -> Array:
    """A group for each number, where the numbers at the same place in two arrays belong together."""
    count = max(first.max(), second.max()) + 1
    links = coo_array((np.ones(first.size), (first.ravel(), second.ravel())), (count, count))
    return connected_components(links, directed=False)[1]
