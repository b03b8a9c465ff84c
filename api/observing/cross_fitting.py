"""Reading images from files, where there are no others to train on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from readerlab.analysis.observers.answers import TrialAnswers, concatenate, select
from readerlab.analysis.observers.contrast import fixed_contrast_factor
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.built import BuiltObserver
from readerlab.api.observing.context import TaskContext, TrainingSet
from readerlab.api.observing.folds import cross_fitting_splits, first_showings, fold_of_each
from readerlab.core.seeds import stream
from readerlab.core.types import Array, Values
from readerlab.protocols.observers import ObserverSettings
from readerlab.study.folder import Study

_IMAGES_FOR_SCALE = 200


@dataclass(frozen=True)
class ImportedTrials:
    """A condition's trials, whose images come from files. The first three fields start with (trial, alternative)."""

    images: Array
    patients: Array
    image_numbers: Array | None
    truth: Values

    @classmethod
    def of(cls, study: Study, condition: str) -> ImportedTrials:
        """Those of a study."""
        patients = study.patients(condition)
        assert patients is not None
        return cls(study.images(condition), patients, study.image_numbers(condition), study.truth(condition))

    def training_set(self, chosen: Array) -> TrainingSet:
        """The images for which `chosen` is true."""
        alternatives = np.nonzero(chosen)[1]
        return TrainingSet(self.images[chosen], (alternatives == 0).astype(int), self.patients[chosen])


def cross_fit(settings: ObserverSettings, task: TaskContext, trials: ImportedTrials, name: str) -> TrialAnswers:
    """Each trial is read by an observer trained on none of its patients. `name` seeds any channel noise."""
    splits = cross_fitting_splits(trials.patients, trials.image_numbers)
    parts = []
    for number, split in enumerate(splits):
        training = trials.training_set(split.training)
        built = build_observer(settings, task, training)
        rng = stream(task.seed, "channel noise", task.name, name, number)
        part = built.read(trials.images[split.trials], rng)
        if built.learns_signal:  # Otherwise the folds already share a scale.
            _rescale(part, _spread_of_ratings(built, training, rng))
        parts.append(part)
    answers = select(concatenate(parts), np.argsort(np.concatenate([split.trials for split in splits])))

    has_one_template = built.method.scanning is False
    contrast_may_vary = task.condition.images or task.model.signals[0].priors["amplitude"].is_random
    if has_one_template and contrast_may_vary and answers.external_sd.all():
        present, absent = answers.ratings[:, :2].T / answers.external_sd
        factor = fixed_contrast_factor(present, absent, trials.truth.get("amplitude"))
        answers.external_sd *= factor
        answers.noise_sd *= factor
    return answers


def _spread_of_ratings(built: BuiltObserver, training: TrainingSet, rng: np.random.Generator) -> float:
    """The unit in which a fold's ratings are pooled with the others'.

    Holding out trials that go against the rest leaves a more confident observer. In raw units its mistakes would
    count for more than other folds' successes, and the pooled AUC would be too low.
    """
    ratings = built.estimator.answer(built.seen(training.images[:_IMAGES_FOR_SCALE]), rng).ratings
    return float(ratings.std()) or 1.0


def _rescale(answers: TrialAnswers, unit: float) -> None:
    answers.ratings = answers.ratings / unit
    answers.noise_sd /= unit
    answers.external_sd /= unit


def train_on_all(settings: ObserverSettings, task: TaskContext, trials: ImportedTrials) -> BuiltObserver:
    """The observer that stands for the cross-fitted ones, in its template and in its formula values."""
    distinct = first_showings(trials.patients.shape, trials.image_numbers)
    built = build_observer(settings, task, trials.training_set(distinct))
    folds = len(np.unique(fold_of_each(trials.patients, trials.image_numbers)))
    built.method = replace(built.method, statistics="cross-fitted", training_images=None, folds=folds)
    if len(np.unique(trials.patients[distinct])) < distinct.sum():
        built.formula_values = []  # The exact interval needs independent images.
    return built
