"""Refusing observers that could never run, before anyone reads. It is quick, and makes no images."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import singledispatch
from typing import Any

import numpy as np

from readerlab.analysis.grid import Grid
from readerlab.analysis.held_out import held_out_sets
from readerlab.api.observing.context import TaskContext, imported_truth
from readerlab.api.observing.named import channel_count, sklearn_classifier
from readerlab.core.errors import InputError
from readerlab.core.text import refuse_two_spellings
from readerlab.protocols.channels import PLS
from readerlab.protocols.observers import (
    ChannelizedSettings,
    ClassifierSettings,
    FittedSettings,
    HotellingSettings,
    IdealSettings,
    LinearSettings,
    ObserverSettings,
    ScoresSettings,
    TrainedSettings,
)
from readerlab.protocols.protocol import Protocol
from readerlab.study.cases import Cases

_MOST_IMAGES_TO_TRY = 200
_MOST_VALUES_TO_TRY = 2**20
_MOST_OUTPUTS = 4096


def check_observers(protocol: Protocol, cases: Mapping[str, Cases]) -> None:
    """Raise `InputError` for an observer that can't run, in a protocol whose image sizes are settled.

    `cases` has the main trials of each condition.
    """
    refuse_two_spellings("observers", [name for each in protocol.conditions.values() for name in each.observers])
    for name, condition in protocol.conditions.items():
        truth = imported_truth(cases[name].truth, cases[name].lesions) if condition.images else {}
        task = TaskContext(protocol, name, imported_truth=truth)
        for observer, settings in condition.observers.items():
            if task.gives_marks and not settings.gives_marks:  # It stays out, with a note.
                continue
            try:
                _check(settings, task, cases[name])
            except InputError as error:
                raise InputError(f"Observer '{observer}' in condition '{name}': {error}") from None


@singledispatch
def _check(settings: ObserverSettings, task: TaskContext, cases: Cases) -> None:
    """A kind of observer with no check of its own is always accepted."""


@_check.register
def _(settings: IdealSettings, task: TaskContext, cases: Cases) -> None:
    if not task.condition.uses_files:
        for signal in task.model.signals:
            Grid.first_quadrature(signal, settings.nodes)
    if settings.method == "mcmc":
        from readerlab.analysis.observers.imaging import require_mcmc_applies  # Imports scikit-learn, which is slow.

        require_mcmc_applies(task.model)


@_check.register
def _(settings: LinearSettings, task: TaskContext, cases: Cases) -> None:
    _check_linear(settings, task, cases)


@_check.register
def _(settings: HotellingSettings, task: TaskContext, cases: Cases) -> None:
    _check_linear(settings, task, cases, holds_out=True)


@_check.register
def _(settings: ChannelizedSettings, task: TaskContext, cases: Cases) -> None:
    channels = channel_count(settings.channels, settings, task.geometry)
    slices = task.geometry.pixels // task.geometry.plane.pixels
    weighed_together = {"joint": slices * channels, "each": max(slices, channels), "shared": max(slices, channels)}
    channels = weighed_together.get(settings.slices, channels)
    if channels > _MOST_OUTPUTS:
        raise InputError(
            f"{channels:,} channel outputs are past the limit of {_MOST_OUTPUTS:,}. "
            "Use fewer, or another form of 'slices'."
        )
    _check_linear(settings, task, cases, channels, holds_out=settings.channels == PLS)


@_check.register
def _(settings: ScoresSettings, task: TaskContext, cases: Cases) -> None:
    from readerlab.api.observing.score_tables import read_score_table  # It imports pandas and scikit-learn.

    read_score_table(settings, task.protocol.task)


@_check.register
def _(settings: ClassifierSettings, task: TaskContext, cases: Cases) -> None:
    channels = channel_count(settings.channels, settings, task.geometry) if settings.channels else 1
    _check_training(settings, task, cases, channels, holds_out=True)
    classifier = sklearn_classifier(settings, task.seed)
    if not hasattr(classifier, "decision_function") and not hasattr(classifier, "predict_proba"):
        raise InputError(f"{settings.classifier} gives no rating with these parameters. Choose another classifier.")
    class_sizes = min(_class_sizes(settings, task, cases), key=sum)
    features = channels if settings.channels else task.geometry.pixels
    try:
        classifier._validate_params()  # What `fit` does first. scikit-learn has no public way to ask.
        if sum(class_sizes) <= _MOST_IMAGES_TO_TRY and sum(class_sizes) * features <= _MOST_VALUES_TO_TRY:
            _try_on_noise(classifier, class_sizes, features)
    except (ValueError, np.linalg.LinAlgError) as error:
        raise InputError(
            f"{settings.classifier} can't be trained with these parameters, on {sum(class_sizes)} images: {error}"
        ) from None


def _try_on_noise(classifier: Any, class_sizes: tuple[int, int], features: int) -> None:
    """Some classifiers need more images than they have neighbours, folds or features, and say so only when run."""
    labels = np.repeat([1, 0], class_sizes)
    # Positive, and with the classes apart, so that only their number can be at fault.
    values = np.random.default_rng(0).random((len(labels), features)) + labels[:, None]
    with warnings.catch_warnings(action="ignore"):
        classifier.fit(values, labels).predict(values[:2])


@_check.register
def _(settings: FittedSettings, task: TaskContext, cases: Cases) -> None:
    from readerlab.analysis.fitting.model import FittedModel  # Slow to import, and seldom needed.

    _check(FittedModel.load(settings.file[0]).settings, task, cases)


def _check_linear(
    settings: LinearSettings, task: TaskContext, cases: Cases, channels: int = 1, holds_out: bool = False
) -> None:
    scans = task.scans(settings)
    if scans:
        for signal in task.model.signals:
            Grid.even(signal, settings.nodes)
    if not task.knows_statistics(settings):
        _check_training(settings, task, cases, channels, holds_out and not scans, absent_only=scans)


def _check_training(
    settings: TrainedSettings,
    task: TaskContext,
    cases: Cases,
    channels: int,
    holds_out: bool,
    absent_only: bool = False,
) -> None:
    """`holds_out` is for one that scales its internal noise on held-out images. A search learns from `absent_only`."""
    remedy = "Raise 'training'" if cases.patients is None else "Add images from more patients"
    for present, absent in _class_sizes(settings, task, cases):
        images = absent if absent_only else present + absent
        if holds_out and settings.internal_noise:
            images -= held_out_sets(np.arange(images) < present)[0].sum()
        classes = 1 if absent_only else 2
        if images - classes < channels:
            raise InputError(
                f"{images} training images are too few for {channels} channels. {remedy}, or use fewer channels."
            )


def _class_sizes(settings: TrainedSettings, task: TaskContext, cases: Cases) -> list[tuple[int, int]]:
    """The numbers of images with the signal and without, in each set that it will be trained on."""
    if cases.patients is None:
        pairs = task.training_pairs(settings.training)
        return [(pairs, pairs)]
    from readerlab.api.observing.folds import cross_fitting_splits  # scipy.sparse is slow to import.

    return [split.class_sizes for split in cross_fitting_splits(cases.patients, cases.image_numbers)]
