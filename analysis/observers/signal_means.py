"""What the classes' signals add to their mean images."""

from __future__ import annotations

from readerlab.analysis.observers.likelihoods import effective_gain
from readerlab.core.types import Array
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.signals import SignalModel


def mean_difference(model: ImageModel, background: Array | float) -> Array:
    """Between the classes' mean images, given the mean background."""
    added = [signal.mean_picture() * (background if signal.is_multiplicative else 1) for signal in model.signals]
    return added[0] - sum(added[1:])


def without_signal(class_mean: Array, signal: SignalModel) -> Array:
    """The mean background, from the mean image of a class that has this signal."""
    return class_mean - effective_gain(signal, class_mean) * signal.mean_picture()
