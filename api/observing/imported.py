"""A condition's trials where the images come from files, and which of them each observer may learn from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from readerlab.analysis.observations import Method
from readerlab.api.observing.context import TrainingSet
from readerlab.api.observing.folds import Split, cross_fitting_splits, first_showings, fold_of_each, shared_folds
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
    """False for an image that is excluded, which is read but never learned from."""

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
        return cls(images, *known[-1], study.truth(condition), folds, study.kept(condition))

    @property
    def splits(self) -> list[Split]:
        """Between them, they read each trial once."""
        return cross_fitting_splits(self.patients, self.image_numbers, self.folds, self.kept)

    @property
    def distinct(self) -> Array:
        """True for each image that an observer of the whole condition would learn from."""
        return first_showings(self.patients.shape, self.image_numbers, self.kept)

    @property
    def whole_trials(self) -> Array:
        """The numbers of the trials in which nothing is excluded."""
        return np.arange(len(self.images)) if self.kept is None else np.flatnonzero(self.kept.all(axis=1))

    def training_set(self, chosen: Array) -> TrainingSet:
        """The images for which `chosen` is true."""
        trials, alternatives = np.nonzero(chosen)
        has_signal = alternatives == 0
        if "count" in self.truth:
            has_signal &= self.truth["count"][trials] > 0
        return TrainingSet(self.images[chosen], has_signal.astype(int), self.patients[chosen])

    def cross_fitted(self, method: Method) -> Method:
        """One fold's method, as that of the whole condition."""
        folds = fold_of_each(self.patients, self.image_numbers) if self.folds is None else self.folds
        return replace(method, statistics="cross-fitted", training_images=None, folds=len(np.unique(folds)))
