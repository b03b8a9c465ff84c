"""A condition's trials where the images come from files, and which of them each observer may learn from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from readerlab.analysis.observations import Method
from readerlab.api.observing.context import TrainingSet
from readerlab.api.observing.folds import Split, cross_fitting_splits, first_showings, fold_of_each, shared_folds
from readerlab.core.errors import InputError
from readerlab.core.text import counted
from readerlab.core.types import Array, Values
from readerlab.study.folder import Study
from readerlab.study.observer_twin import unprocessed_twin


@dataclass(frozen=True)
class ImportedTrials:
    """Every array but those of `truth` starts with (trial, alternative)."""

    images: Array
    patients: Array
    image_numbers: Array | None
    truth: Values
    folds: Array | None = None
    """By default they are made from these patients alone."""
    kept: Array | None = None
    """False for a vacant place and for an image that is excluded, which is read but never learned from."""
    signal_counts: Array | None = None
    """By default, the first image of each trial has the signal."""

    @classmethod
    def of(cls, study: Study, condition: str, before_processing: bool = False) -> ImportedTrials:
        """Those of a study."""
        shown_in = unprocessed_twin(study, condition) if before_processing else condition
        assert shown_in
        images = study.images(shown_in)
        names = study.conditions[: study.conditions.index(condition) + 1]
        known = [
            (patients, study.image_numbers(name)) for name in names if (patients := study.patients(name)) is not None
        ]
        *_, folds = shared_folds(known)
        kept, counts = study.kept(condition), study.signal_counts(condition)
        return cls(images, *known[-1], study.truth(condition), folds, kept, counts)

    @property
    def splits(self) -> list[Split]:
        """Between them, they read each trial once."""
        splits = cross_fitting_splits(self.patients, self.image_numbers, self.folds, self.kept)
        for kind, images in (("with lesions", self.has_signal), ("with no lesion", ~self.has_signal)):
            if any(images[split.training].sum() < 2 for split in splits):
                raise InputError(
                    f"the trials hold {counted(int(images.sum()), 'image')} {kind}, too few for a model observer or "
                    "a simulated reader to learn from. People can still read them."
                )
        return splits

    @property
    def distinct(self) -> Array:
        """True for each image that an observer of the whole condition would learn from."""
        return first_showings(self.patients.shape, self.image_numbers, self.kept)

    @property
    def whole_trials(self) -> Array:
        """The numbers of the trials in which nothing is excluded."""
        return np.arange(len(self.images)) if self.kept is None else np.flatnonzero(self.kept.all(axis=1))

    @property
    def scored(self) -> Array:
        """True for each image that enters results."""
        return np.ones(self.patients.shape, bool) if self.kept is None else self.kept

    @property
    def has_signal(self) -> Array:
        """True for each image with one or more."""
        if self.signal_counts is None:
            return np.indices(self.patients.shape)[1] == 0
        return self.signal_counts > 0

    def training_set(self, chosen: Array) -> TrainingSet:
        """The images for which `chosen` is true."""
        return TrainingSet(self.images[chosen], self.has_signal[chosen].astype(int), self.patients[chosen])

    def cross_fitted(self, method: Method) -> Method:
        """One fold's method, as that of the whole condition."""
        folds = fold_of_each(self.patients, self.image_numbers) if self.folds is None else self.folds
        return replace(method, statistics="cross-fitted", training_images=None, folds=len(np.unique(folds)))
