"""Fitting a linear observer to a condition, with whatever the protocol says about its images."""

from __future__ import annotations

from typing import Any

import numpy as np

from readerlab.analysis.observations import Method
from readerlab.analysis.observers.channelized import ChannelizedHotelling
from readerlab.analysis.observers.channels import matched_width
from readerlab.analysis.observers.likelihoods import effective_gain
from readerlab.analysis.observers.linear import LinearObserver
from readerlab.analysis.observers.scanning import Scanning
from readerlab.api.observing.built import snr_values
from readerlab.api.observing.context import TaskContext, TrainingSet
from readerlab.api.observing.named import channels_from_files
from readerlab.api.observing.trained import BuiltTrained, Viewing
from readerlab.core.geometry import Position
from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.protocols.channels import FAMILIES, FROM_FILE
from readerlab.protocols.observers import ChannelizedSettings, LinearSettings
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.signals import SignalModel

_CALIBRATION_PIXELS = 2**26
_MOST_CALIBRATION_PAIRS = 500


def build_linear(
    observer: LinearObserver,
    settings: LinearSettings,
    task: TaskContext,
    training: TrainingSet | None,
    learns_signal: bool = False,
    signal: Array | None = None,
) -> BuiltTrained:
    """Fit an observer, as a search if the signal calls for one.

    Unless it `learns_signal`, it is told `signal`, or by default whatever signal the protocol fixes.
    """
    model, viewing, scans = task.model, Viewing.of(settings, task), task.scans(settings)
    training = training or training_for(settings, task)
    if signal is None:
        signal = known_signal(task, training)
    observer.set_params(
        internal_noise=settings.internal_noise,
        random_state=int(stream(task.seed, "observer").integers(2**32)),
        signal=None if learns_signal else signal,
    )
    sample = training
    if training:
        method = Method("trained", training_images=len(training.labels), scanning=scans)
    else:
        observer.set_params(**_exact_statistics(task, scans))
        method = Method("exact", scanning=scans)
        if scans and (settings.internal_noise or task.for_fit):  # A search's external SD has no formula.
            sample = _calibration_set(task)
    X, y, patients = (viewing(sample.images), sample.labels, sample.patients) if sample else (None, None, None)

    if scans and model.signal:
        search = Scanning(
            observer, model.signal, model.absent_signal, settings.nodes, task.search_peaks, task.most_marks
        )
        return BuiltTrained(search.fit(X, y, patients), method, viewing=viewing)
    observer.fit(X, y, patients)
    return BuiltTrained(
        observer,
        method,
        snr_values(task, observer.snr_, model.is_gaussian),
        learns_signal=not observer.is_told_signal,
        viewing=viewing,
        template=observer.template_,
        signal=observer.signal if observer.is_told_signal else None,
    )


def training_for(settings: LinearSettings, task: TaskContext, usual_pairs: int | None = None) -> TrainingSet | None:
    """Generated images to learn from, or None if it can be given their exact statistics."""
    if task.knows_statistics(settings):
        return None
    # Internal noise is measured against the external SD, of which a changing contrast is no part.
    return task.training_set(settings.training or usual_pairs, fixed_contrast=settings.is_noisy or task.for_fit)


def known_signal(task: TaskContext, training: TrainingSet | None) -> Array | None:
    """The difference between the classes' mean images, if the protocol fixes it but for its strength."""
    model = task.model
    if not model.signal or task.is_random(ignoring=("amplitude",)):
        return None
    level = training.images if model.mean is None and training else model.mean
    assert level is not None
    signal = _added_by(model.signal, level)
    if model.absent_signal:
        signal = signal - _added_by(model.absent_signal, level)
    if not signal.any():  # A control condition: the observer looks for the same shape, in vain.
        return model.signal.render({"amplitude": 1e-9})
    return signal


def _added_by(signal: SignalModel, background: Array) -> Array:
    """What a known signal adds to the mean image."""
    return signal.render() * effective_gain(signal, background)


def channelized_observer(settings: ChannelizedSettings, task: TaskContext) -> ChannelizedHotelling:
    """An untrained CHO, with what the protocol leaves to the signal: where the channels sit, and how wide they are."""
    observer = ChannelizedHotelling(
        channels=settings.channels,
        count=settings.count,
        width=settings.width,
        scale=settings.scale,
        first_index=settings.first_index,
        domain=settings.domain,
        centre=settings.centre,
        slices=settings.slices,
        channel_noise=settings.channel_noise,
        channel_noise_kind=settings.channel_noise_kind,
    )
    if settings.channels == FROM_FILE:
        return observer.set_params(channels=channels_from_files(settings, settings.channel_grid(task.geometry)))

    signal = task.model.unprocessed.signal  # So that conditions which differ only in processing have the same channels.
    centre = expected_centre(task)
    if settings.centre == "signal" and centre:
        observer.set_params(centre=centre)
    has_width = settings.channels in FAMILIES and FAMILIES[settings.channels].has_width
    if signal and centre and has_width and not settings.width and not task.scans(settings):
        in_plane = settings.slices != "volume"
        observer.set_params(width=matched_width(signal.render({"amplitude": 1.0}), centre, in_plane))
    return observer


def expected_centre(task: TaskContext) -> Position | None:
    """The signal's typical place, if the protocol or a manifest gives one."""
    typical = task.model.signal.typical if task.model.signal else {}
    typical |= {name: float(np.median(values)) for name, values in task.imported_truth.items()}
    return task.geometry.position(typical) if set(task.geometry.axes) <= set(typical) else None


def _exact_statistics(task: TaskContext, scans: bool) -> dict[str, Any]:
    """The observer's `mean` and `covariance`."""
    model = task.model
    assert model.mean is not None
    assert model.covariance is not None
    if scans:
        return {"mean": model.mean, "covariance": model.covariance}
    absent_signal = _added_by(model.absent_signal, model.mean) if model.absent_signal else 0.0
    covariance = _with_photon_noise_of_signals(model) if model.poisson_gain else model.covariance
    return {"mean": model.mean + absent_signal, "covariance": covariance}


def _with_photon_noise_of_signals(model: ImageModel) -> Covariance | None:
    """Hotelling's covariance is the mean of the two classes', and each signal adds noise before any processing."""
    raw = model.unprocessed
    assert raw.poisson_gain
    assert raw.covariance is not None
    assert raw.mean is not None
    added = sum(_added_by(signal, raw.mean) for signal in raw.signals) / 2
    covariance = raw.covariance + Covariance(raw.geometry, raw.poisson_gain * added)
    return model.processor.covariance_after(raw.mean, covariance) if model.condition.process else covariance


def _calibration_set(task: TaskContext) -> TrainingSet:
    pairs = int(np.clip(_CALIBRATION_PIXELS // task.geometry.pixels, 50, _MOST_CALIBRATION_PAIRS))
    return task.training_set(pairs, fixed_contrast=True)
