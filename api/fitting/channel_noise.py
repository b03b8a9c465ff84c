"""A CHO with channel noise in a search or on imported images, where it has many templates and each allows for noise.

Its decision variables are worked out at each of `NOISE_LEVELS`, between which a fit interpolates.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from readerlab.analysis.fitting.features import Features, NoiseBasis, project_trials
from readerlab.analysis.fitting.noisy_search import equivalent_ratings
from readerlab.analysis.fitting.template_error import MOST_ERRORS, TemplateErrors
from readerlab.analysis.fitting.weighting import NOISE_LEVELS, TINY
from readerlab.analysis.observers.scanning import Scanning
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.built import BuiltObserver
from readerlab.api.observing.conditions import image_batches
from readerlab.api.observing.context import TaskContext, TrainingSet
from readerlab.api.observing.cross_fitting import contrast_factor
from readerlab.api.observing.imported import ImportedTrials
from readerlab.api.observing.linear import training_for
from readerlab.api.observing.trained import Viewing
from readerlab.core.types import Array
from readerlab.core.workers import report_progress
from readerlab.protocols.observers import LinearSettings
from readerlab.study.folder import Study


def with_channel_noise(settings: LinearSettings, kind: str, level: float) -> LinearSettings:
    """A CHO's settings, as a protocol would give them for this noise."""
    return settings.model_copy(update={"channel_noise": level, "channel_noise_kind": kind})


def features_by_level(
    study: Study, condition: str, variants: Sequence[LinearSettings], kind: str, scales: Array
) -> Features:
    """A condition's features at each level of noise. There is a variant for each scale, given without noise."""
    task = TaskContext.of(study, condition)
    if not task.condition.uses_files:
        return Features.from_levels(_search_of_generated(study, task, variants, kind), scales)
    trials = ImportedTrials.of(study, condition)
    if task.scans(variants[0]):
        return Features.from_levels(_search_of_imported(trials, task, variants, kind), scales)

    by_variant = [_one_template_of_imported(trials, task, variant, kind) for variant in variants]
    ratings, by_template = (np.stack(arrays, axis=2) for arrays in zip(*by_variant, strict=True))
    training_share = np.mean([split.training.sum() for split in trials.splits[:MOST_ERRORS]]) / trials.distinct.sum()
    return Features.from_levels(ratings, scales, TemplateErrors.by_jackknife(by_template, 1 - float(training_share)))


def _one_template_of_imported(
    trials: ImportedTrials, task: TaskContext, settings: LinearSettings, kind: str
) -> tuple[Array, Array]:
    """Decision variables as (trial, alternative, level), and every trial's by each of some folds on one more axis.

    Each fold's channel statistics give its template and its noise at every level.
    """
    seen = Viewing.of(settings, task)
    # Every fold rates this image as 0, so that their ratings can be pooled.
    whole_trials = trials.images[trials.whole_trials]
    typical_image = np.mean([seen(trial).mean(axis=0, dtype=float) for trial in whole_trials], axis=0)
    in_external_sds = np.empty((*trials.patients.shape, len(NOISE_LEVELS)))
    noise_sds = np.empty((len(trials.patients), 1, len(NOISE_LEVELS)))
    by_template = []
    for number, split in enumerate(trials.splits):
        built = build_observer(settings, replace(task, for_fit=True), trials.training_set(split.training))
        basis = NoiseBasis.of(built.estimator.design_, kind)
        weights = basis.signal / (basis.variances + NOISE_LEVELS[:, None] ** 2)
        external_sds = np.sqrt(weights**2 @ basis.variances) + TINY
        internal_sds = NOISE_LEVELS * np.linalg.norm(weights, axis=1)
        outputs = project_trials(seen(trials.images[split.trials]) - typical_image, basis.channels)
        in_external_sds[split.trials] = outputs @ weights.T / external_sds
        noise_sds[split.trials] = internal_sds / external_sds
        if number < MOST_ERRORS:
            outputs = project_trials(seen(trials.images), basis.channels)
            by_template.append((outputs - outputs[:, :1]) @ weights.T / (internal_sds + TINY))
    factors = np.array([contrast_factor(task, trials, ratings) for ratings in np.moveaxis(in_external_sds, -1, 0)])
    return in_external_sds / (noise_sds * factors + TINY), np.stack(by_template, axis=-1) / factors[:, None]


def _search_of_generated(study: Study, task: TaskContext, variants: Sequence[LinearSettings], kind: str) -> Array:
    training = training_for(with_channel_noise(variants[0], kind, 1.0), task)
    training = _without_signals(training) if training else None
    steps = list(np.ndindex(len(variants), len(NOISE_LEVELS)))
    ratings = np.empty((study.trials(task.name), task.condition.task.alternatives, len(variants), len(NOISE_LEVELS)))
    for done, (variant, level) in enumerate(steps, start=1):
        built = build_observer(with_channel_noise(variants[variant], kind, NOISE_LEVELS.item(level)), task, training)
        parts = [_read(built, images) for images in image_batches(study, task.name)]
        ratings[..., variant, level] = np.concatenate(parts)
        report_progress(f"Searching {task.name} with channel noise", done, len(steps))
    return ratings


def _search_of_imported(
    trials: ImportedTrials, task: TaskContext, variants: Sequence[LinearSettings], kind: str
) -> Array:
    splits = trials.splits
    ratings = np.empty((*trials.patients.shape, len(variants), len(NOISE_LEVELS)))
    for done, split in enumerate(splits, start=1):
        training = _without_signals(trials.training_set(split.training))
        images = trials.images[split.trials]
        for variant, level in np.ndindex(len(variants), len(NOISE_LEVELS)):
            built = build_observer(
                with_channel_noise(variants[variant], kind, NOISE_LEVELS.item(level)), task, training
            )
            ratings[split.trials, :, variant, level] = _read(built, images)
        report_progress(f"Searching {task.name} with channel noise", done, len(splits))
    return ratings


def _without_signals(training: TrainingSet) -> TrainingSet:
    """A search learns only from these. It would read the rest for an external SD, which channel noise doesn't need."""
    return training.subset(training.labels == 0)


def _read(built: BuiltObserver, images: Array) -> Array:
    assert isinstance(built.estimator, Scanning)
    return equivalent_ratings(built.estimator, built.seen(images))
