"""Fitting the Hotelling observer to a condition, and measuring how much its training limits it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.bracket import auc_bracket
from readerlab.analysis.observers.detectability import hotelling_detectability
from readerlab.analysis.observers.gaussian import learn_mean
from readerlab.analysis.observers.hotelling import Hotelling
from readerlab.analysis.observers.local_level import LevelTuned
from readerlab.analysis.observers.scanning import Scanning
from readerlab.analysis.observers.signal_means import mean_difference
from readerlab.api.observing.context import TaskContext, TrainingSet
from readerlab.api.observing.linear import build_linear, expected_centre, training_for
from readerlab.api.observing.trained import BuiltTrained
from readerlab.core.types import Array
from readerlab.protocols.observers import HotellingSettings

_CHEAP_PIXELS = 2**22
_MOST_PAIRS = 1000


def build_hotelling(
    settings: HotellingSettings, task: TaskContext, training: TrainingSet | None, learns_signal: bool
) -> BuiltTrained:
    """From exact statistics, from generated images, or from the `training` images of one fold."""
    is_cross_fitted = training is not None
    training = training or training_for(settings, task, _usual_pairs(task))
    signal = None
    if training and not (learns_signal or settings.shrinkage or task.scans(settings)):
        signal = _mean_signal(task, training, settings.remove_mean)
    observer = Hotelling(shrinkage=settings.shrinkage, centre=expected_centre(task))
    built = build_linear(observer, settings, task, training, learns_signal, signal)
    if isinstance(built.estimator, Scanning) and isinstance(built.estimator.likelihoods_[0], LevelTuned):
        built.method = replace(built.method, level_tuned=True)
    built.brackets_training = training is not None
    if training and not is_cross_fitted and task.for_study and not task.for_fit and len(training.labels) >= 6:
        sample = LabelledImages.checked(built.seen(training.images), training.labels, task.geometry.shape)
        held_out_auc, training_auc = auc_bracket(built.estimator, sample)
        built.method = replace(built.method, held_out_auc=held_out_auc, training_auc=training_auc)
    if settings.detectability_map:
        built.map_detectability = partial(hotelling_detectability, nodes=settings.nodes)
    return built


def _usual_pairs(task: TaskContext) -> int:
    """Small images are quick to make even on a slow background, and it puts more of them to use than a CHO can."""
    return max(task.training_pairs(None), min(_CHEAP_PIXELS // task.geometry.pixels, _MOST_PAIRS))


def _mean_signal(task: TaskContext, training: TrainingSet, removes_mean: bool) -> Array | None:
    """The difference between the classes' mean images, if the protocol describes one. The signal may be random."""
    model = task.model
    if model.signal is None:
        return None
    background = model.mean
    if background is None and model.has_multiplicative_signal:
        background = learn_mean(training.images[training.labels == 0])
    difference = mean_difference(model, 0.0 if background is None else background)
    if removes_mean:
        difference = difference - np.mean(difference)
    return difference if difference.any() else None
