"""A condition's processing: its steps in turn, on a stack of images."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from readerlab.core.geometry import Geometry
from readerlab.core.plugins import find
from readerlab.core.types import Array
from readerlab.core.workers import spans
from readerlab.protocols.processing import PluginStep, Processing
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.processing.base import ProcessingStep
from readerlab.stimuli.processing.building import build_step
from readerlab.stimuli.processing.filtered import FilteredCovariance, filtered
from readerlab.stimuli.processing.filters import EachSlice

_BATCH_PIXELS = 2**20
"""The most that a step is given at once, unless one image is larger. A network's layers take many times as much."""


class Processor:
    """The steps of a condition's `process`, for images on one grid. A plug-in is looked up only when it is to run."""

    def __init__(self, settings: Sequence[Processing], geometry: Geometry) -> None:
        self.settings = settings
        self.geometry = geometry

    @cached_property
    def _steps(self) -> list[ProcessingStep]:
        steps: list[ProcessingStep] = []
        for settings in self.settings:
            if settings.each_slice:
                steps.append(EachSlice(self.geometry, build_step(settings, self.geometry.plane)))
            else:
                steps.append(build_step(settings, self.geometry))
        return steps

    def apply(self, images: Array) -> Array:
        """Images after every step, as a new array in single precision. With no steps, they are returned as they are.

        They may have any axes in front of the grid's.
        """
        if not self.settings:
            return images
        stack = np.asarray(images, np.float32).reshape(-1, *self.geometry.shape)
        processed = np.empty_like(stack)
        for start, stop in spans(len(stack), _BATCH_PIXELS // self.geometry.pixels):
            batch = stack[start:stop]
            for step in self._steps:
                batch = step.apply(batch)
            processed[start:stop] = batch
        return processed.reshape(np.shape(images))

    def require_plugins(self) -> None:
        """Refuse now, rather than part of the way through, if a plug-in is not loaded."""
        for step in self.settings:
            if isinstance(step, PluginStep):
                find(step.name)

    @property
    def is_linear(self) -> bool:
        """Whether every step is known to be linear. A plug-in never is."""
        return all(step.is_linear for step in self.settings)

    @cached_property
    def gain(self) -> Array:
        """What linear steps, all together, multiply each coefficient of an image's cosine transform by."""
        total = np.ones(self.geometry.shape)
        for step in self._steps:
            gain = step.gain
            assert gain is not None
            total *= gain
        return total

    def mean_after(self, mean: Array | None) -> Array | None:
        """The mean of processed images, given that of unprocessed ones. None if there is no formula."""
        if mean is None or not self.is_linear:
            return None
        return filtered(mean, self.gain)

    def covariance_after(self, mean: Array | None, covariance: Covariance | None) -> Covariance | None:
        """The covariance of processed images, given the statistics of unprocessed ones. None if there is no formula."""
        if mean is None or covariance is None or not self.is_linear:
            return None
        return FilteredCovariance.of(covariance, self.gain, mean)
