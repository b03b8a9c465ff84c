"""What a lower bound on the ideal observer learns from: generated images, or a sample of the user's."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.departure import nonlinear_gain
from readerlab.analysis.observers.gaussian import gaussian_model
from readerlab.analysis.observers.gaussian_start import (
    GaussianStart,
    has_one_hypothesis,
    has_one_template,
    trained_hotelling,
)
from readerlab.analysis.observers.hotelling import Hotelling
from readerlab.analysis.observers.learning.examples import (
    AddedNoise,
    Examples,
    OwnNoise,
    training_backgrounds,
    with_noise,
)
from readerlab.analysis.observers.likelihoods import Likelihood
from readerlab.analysis.observers.local_level import level_tuned
from readerlab.analysis.observers.samples import generated_sample, split_by_patient, training_sample
from readerlab.analysis.observers.signal_means import mean_difference
from readerlab.analysis.observers.solution import Options
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.model import ImageModel

_GAIN_WORTH_LEARNING = 0.015
"""By the quick estimate of `nonlinear_gain`. A texture on which it gives 0.04 gained 0.4 from learning."""
_GAIN_WORTH_LEARNING_LUMPS = 0.05
"""Lumps have no fine structure for that estimate to miss. Where it gave 0.02 for them, learning did no better."""
_PIXELS_FOR_GAIN = 2**20
_ADDED_VARIANCE = 0.5
"""As a fraction of the white noise that would hide the signal as well as the image's own texture and noise do."""


class TrainingImages(ABC):
    """Where a lower bound's knowledge of the images comes from."""

    def __init__(self, model: ImageModel, options: Options) -> None:
        self.model = model
        self.options = options
        self.multiplies = model.has_multiplicative_signal

    @property
    @abstractmethod
    def start(self) -> GaussianStart:
        """The Gaussian posterior, from all that there is to learn from."""

    @property
    @abstractmethod
    def trial_start(self) -> GaussianStart:
        """The same, without the images in `held_out`."""

    @property
    @abstractmethod
    def held_out(self) -> LabelledImages | None:
        """Images on which to compare methods, if there are enough."""

    @abstractmethod
    def hotelling(self, for_trial: bool) -> Hotelling | None:
        """The Hotelling observer, if it has one template and differs from the Gaussian posterior.

        It allows for both classes' covariance, where the Gaussian posterior knows only that of images with no signal.
        """

    @abstractmethod
    def linear_sample(self, for_trial: bool) -> LabelledImages | None:
        """Images of both classes, if Hotelling would be trained on some rather than given exact statistics."""

    @abstractmethod
    def absent_images(self, for_trial: bool = False) -> Array:
        """Some images of the signal-absent class."""

    @abstractmethod
    def examples(self) -> Examples:
        """What the network learns from, which leaves out the images in `held_out`."""

    def start_for(self, for_trial: bool) -> GaussianStart:
        """`trial_start` to compare methods, and `start` to read a study."""
        return self.trial_start if for_trial else self.start

    def hotelling_search(self, for_trial: bool) -> Sequence[Likelihood]:
        """The likelihoods of which `kind = "hotelling"` takes the best hypothesis."""
        start = self.start_for(for_trial)
        if self.model.absent_signal or not (sample := self.linear_sample(for_trial)):
            return start.likelihoods
        gaussian = start.likelihoods[0]
        return [level_tuned(gaussian, self.model.signals[0], start.statistics.mean, sample) or gaussian]

    @cached_property
    def are_nearly_gaussian(self) -> bool:
        """Whether a quick estimate says that a nonlinear observer has little to gain."""
        statistics = self.start.statistics
        images = self.absent_images()[: max(8, _PIXELS_FOR_GAIN // self.model.geometry.pixels)]
        signal = self.start.typical_signal
        if not signal.any():
            return not self.multiplies
        gain = nonlinear_gain(images, statistics.mean, statistics.covariance, signal)
        if self.multiplies:  # The signal is then stronger on a brighter background, which no linear observer can use.
            gain += images.var() / statistics.mean.mean() ** 2
        return gain < (_GAIN_WORTH_LEARNING_LUMPS if self.model.lumps else _GAIN_WORTH_LEARNING)

    def _variance_to_add(self) -> float:
        signal = self.trial_start.typical_signal
        snr_squared = np.sum(signal * self.trial_start.statistics.covariance.solve(signal))
        # Two figures, so that signals which differ only in amplitude share a network.
        return float(f"{_ADDED_VARIANCE * np.sum(signal**2) / snr_squared:.2g}")


class GeneratedImages(TrainingImages):
    """As many as are wanted, from seeds that no study uses."""

    @cached_property
    def start(self) -> GaussianStart:
        statistics = gaussian_model(self.model, self.options.seed)
        return GaussianStart.of_generated(self.model, statistics, self.options.nodes, self.options.seed)

    @property
    def trial_start(self) -> GaussianStart:
        return self.start

    @cached_property
    def held_out(self) -> LabelledImages:
        return generated_sample(self.model, self.options.seed)

    def hotelling(self, for_trial: bool) -> Hotelling | None:
        return self._hotelling

    def linear_sample(self, for_trial: bool) -> LabelledImages | None:
        return self._linear_sample

    @cached_property
    def _linear_sample(self) -> LabelledImages | None:
        is_trained = self.multiplies or self.start.statistics.training_images
        return training_sample(self.model, self.options.seed) if is_trained else None

    @cached_property
    def _hotelling(self) -> Hotelling | None:
        model, statistics = self.model, self.start.statistics
        if not has_one_template(model):
            return None
        if self._linear_sample:
            return trained_hotelling(model, self._linear_sample, statistics.mean)
        difference = mean_difference(model, statistics.mean)
        if not model.poisson_gain or model.condition.process or not difference.any():
            return None
        absent_signal = model.absent_signal.mean_picture() if model.absent_signal else 0.0
        photons = Covariance(model.geometry, model.poisson_gain * (absent_signal + difference / 2))
        return Hotelling(difference, statistics.covariance + photons, statistics.mean + absent_signal).fit()

    def absent_images(self, for_trial: bool = False) -> Array:
        return self.held_out.images[~self.held_out.has_signal]

    def examples(self) -> Examples:
        model, statistics = self.model, self.start.statistics
        has_white_noise = model.gaussian_noise.is_white and (model.has_gaussian_noise or model.poisson_gain)
        if has_white_noise and not model.condition.process:
            return OwnNoise(model, statistics.mean, statistics.covariance, self.multiplies)

        def draw(count: int, rng: np.random.Generator) -> Array:
            return model.process(with_noise(model.unprocessed, training_backgrounds(model, count, rng), rng))

        return AddedNoise(draw, statistics.mean, statistics.covariance, self._variance_to_add(), self.multiplies)


class FileImages(TrainingImages):
    """A sample of the user's images, of which some patients are held out."""

    def __init__(self, model: ImageModel, options: Options, sample: LabelledImages) -> None:
        super().__init__(model, options)
        self._sample = sample
        parts = split_by_patient(sample)
        self._training = parts[0] if parts else sample
        self._held_out = parts[1] if parts else None

    @cached_property
    def start(self) -> GaussianStart:
        return GaussianStart.learned_from(self.model, self._sample, self.options.nodes)

    @cached_property
    def trial_start(self) -> GaussianStart:
        return GaussianStart.learned_from(self.model, self._training, self.options.nodes)

    @property
    def held_out(self) -> LabelledImages | None:
        return self._held_out

    def hotelling(self, for_trial: bool) -> Hotelling | None:
        if has_one_hypothesis(self.model) or not has_one_template(self.model):
            return None
        return trained_hotelling(self.model, self.linear_sample(for_trial), self.start_for(for_trial).statistics.mean)

    def linear_sample(self, for_trial: bool) -> LabelledImages:
        return self._training if for_trial else self._sample

    def absent_images(self, for_trial: bool = False) -> Array:
        sample = self.linear_sample(for_trial)
        return sample.images[~sample.has_signal]

    def examples(self) -> Examples:
        images, statistics = self._training.images[~self._training.has_signal], self.trial_start.statistics

        def draw(count: int, rng: np.random.Generator) -> Array:
            return images[rng.integers(len(images), size=count)]

        return AddedNoise(draw, statistics.mean, statistics.covariance, self._variance_to_add(), self.multiplies)
