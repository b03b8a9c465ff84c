"""Signals as they look after a condition's processing, which is what an observer of those images must look for.

Linear steps multiply each coefficient of an image's cosine transform by a known gain. For any other step, the gain is
the one that best predicts processed images from unprocessed ones. In Gaussian noise, that is exactly what the step does
to a faint signal on average (Bussgang's theorem).
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from readerlab.core.geometry import Geometry
from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.protocols.signals import Point
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.processing.filtered import filtered
from readerlab.stimuli.signals import SignalModel

_PIXELS_TO_MEASURE = 2**20
_FEWEST_TO_MEASURE = 8
_MOST_TO_MEASURE = 400
_SMOOTHING = 1 / 32
"""The SD over which a measured gain is averaged, as a fraction of the range of frequencies."""
_LEAST_INVERTIBLE_GAIN = 1e-4
"""Below this, a filter pushes detail too near to the rounding of single precision."""


class ProcessedModel(ImageModel):
    """A model whose `signal` and `absent_signal` render themselves as they are in the processed images.

    Parameters
    ----------
    model : ImageModel
        The model of a condition that has processing.
    measured_gain : ndarray, optional
        What `measure_gain` gave for images from files, where a step is not linear.

    Examples
    --------
    >>> step = {"kind": "gaussian", "sigma": 2}
    >>> model = ImageModel.of({"image": {"size": 33}, "noise": {"sigma": 1}, "signal": {"sigma": 2}, "process": step})
    >>> round(float(ProcessedModel(model).signal.render().max()), 2)
    0.5
    """

    def __init__(self, model: ImageModel, measured_gain: Array | None = None) -> None:
        vars(self).update(vars(model))
        self.unprocessed = model.unprocessed
        self._measured_gain = measured_gain
        self.signal = ProcessedSignal(model.signal, self) if model.signal else None
        self.absent_signal = ProcessedSignal(model.absent_signal, self) if model.absent_signal else None

    @cached_property
    def signal_gain(self) -> Array:
        """What the processing multiplies each coefficient of a signal's cosine transform by."""
        if self.is_linear:
            return self.processor.gain
        if self._measured_gain is not None:
            return self._measured_gain
        raw, rng = self.unprocessed, stream(0, "gain of processing")
        if raw.background is None:  # Nothing is known of the unprocessed images, so the signal is taken as described.
            return np.ones(self.geometry.shape)
        count = images_to_measure(self.geometry)
        before = np.stack([raw.compose(raw.background.draw(rng), None, {}, rng) for _ in range(count)])
        return measure_gain(before, self.process(before))

    def compose(self, background: Array, signal: SignalModel | None, point: Point, rng: np.random.Generator) -> Array:
        return super().compose(background, signal.source if isinstance(signal, ProcessedSignal) else signal, point, rng)


class ProcessedSignal(SignalModel):
    """Its whole images are processed. Its `patch` is not, as what a filter does near an edge depends on the place."""

    def __init__(self, source: SignalModel, model: ProcessedModel) -> None:
        vars(self).update(vars(source))
        self.source = source
        self.model = model

    def __deepcopy__(self, memo: dict[int, object]) -> ProcessedSignal:
        """Cloning an estimator copies its signal, and must not copy the whole model with it."""
        return self

    def render(self, point: Point | None = None) -> Array:
        return through_processing(self, self.source.render(point))

    def mean_picture(self) -> Array:
        return through_processing(self, self.source.mean_picture())


def as_observed(model: ImageModel, measured_gain: Array | None = None) -> ImageModel:
    """The model, with signals that look as they do in its finished images."""
    if not model.condition.process or isinstance(model, ProcessedModel):
        return model
    return ProcessedModel(model, measured_gain)


def through_processing(signal: SignalModel, images: Array) -> Array:
    """A g, for the filter A that any processing applies to the signal. A is symmetric, so (A s)ᵀ g is sᵀ (A g)."""
    return filtered(images, signal.model.signal_gain) if isinstance(signal, ProcessedSignal) else images


def is_invertible(model: ImageModel) -> bool:
    """Whether the unprocessed images could be got back from the processed ones, which then hold all that they did."""
    return model.is_linear and bool(np.abs(model.processor.gain).min() >= _LEAST_INVERTIBLE_GAIN)


def images_to_measure(geometry: Geometry) -> int:
    """How many images `measure_gain` should be given."""
    return int(np.clip(_PIXELS_TO_MEASURE // geometry.pixels, _FEWEST_TO_MEASURE, _MOST_TO_MEASURE))


def measure_gain(before: Array, after: Array) -> Array:
    """By least squares, from a stack of images before and after processing. It is 1 wherever they have no power."""
    geometry = Geometry(before.shape[1:])
    inputs, changes = (
        fft.dctn(images - images.mean(axis=0), axes=geometry.array_axes) for images in (before, after - before)
    )
    power = np.square(inputs).sum(axis=0, dtype=float)
    change = (changes * inputs).sum(axis=0, dtype=float) / (power + 1e-6 * np.median(power) + 1e-300)
    return 1 + ndimage.gaussian_filter(change, np.multiply(_SMOOTHING, geometry.shape), mode="mirror")
