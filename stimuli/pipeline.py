"""A condition's imaging, as a background followed by a sequence of steps.

Each step changes an image and, if it can, says what that does to the mean and the covariance. The steps of one image
draw from one random stream in turn, so their order is part of what a seed means.

Blur comes before noise, and is linear. So it is no step of its own: the background and the signal each arrive already
blurred, which most of them can do exactly. Processing comes after these steps, and takes images in batches.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from readerlab.core.types import Array
from readerlab.protocols.signals import Point
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.signals import SignalModel


class Acquisition(NamedTuple):
    """What is particular to one image: its kind of signal, each such signal's parameters, and its random stream."""

    signal: SignalModel | None
    points: Sequence[Point]
    rng: np.random.Generator


class ImagingStep(ABC):
    """One stage of the imaging. Its statistics are those of an image with no signal of either class.

    A step that can't state a statistic gives None, as it does by default. Observers then learn it from samples.
    """

    @abstractmethod
    def apply(self, image: Array, acquisition: Acquisition) -> Array:
        """The image after this step, in single precision. It must leave `image` as it is."""

    def mean_after(self, mean: Array) -> Array | None:
        """The mean image after this step, given the mean before it."""
        return None

    def covariance_after(self, mean: Array, covariance: Covariance) -> Covariance | None:
        """The covariance after this step, given the mean and the covariance before it."""
        return None


class SignalInsertion(ImagingStep):
    """Adds the signal to the background, or scales the background by 1 + signal."""

    def apply(self, image: Array, acquisition: Acquisition) -> Array:
        if acquisition.signal is None:
            return image
        picture = np.zeros(image.shape, np.float32)
        for point in acquisition.points:
            acquisition.signal.add_to(picture, point)
        if acquisition.signal.is_multiplicative:
            return image + image * picture
        return image + picture

    def mean_after(self, mean: Array) -> Array:
        return mean

    def covariance_after(self, mean: Array, covariance: Covariance) -> Covariance:
        return covariance


@dataclass(frozen=True)
class Pipeline:
    """The steps that turn a background into an image, in order."""

    steps: Sequence[ImagingStep]

    def apply(self, background: Array, acquisition: Acquisition) -> Array:
        """One finished image."""
        image = background
        for step in self.steps:
            image = step.apply(image, acquisition)
        return image

    def mean_after(self, mean: Array | None) -> Array | None:
        """The mean of a finished image, given the background's. None if any stage can't state it."""
        for step in self.steps:
            if mean is None:
                return None
            mean = step.mean_after(mean)
        return mean

    def covariance_after(self, mean: Array | None, covariance: Covariance | None) -> Covariance | None:
        """The covariance of a finished image, given the background's statistics. None if any stage can't state it."""
        for step in self.steps:
            if mean is None or covariance is None:
                return None
            covariance = step.covariance_after(mean, covariance)
            mean = step.mean_after(mean)
        return covariance
