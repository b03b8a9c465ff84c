"""The best observer that can be had where none is proven ideal: the Gaussian posterior, unless another beats it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from readerlab.analysis.observations import Method, PosteriorName, WhyNotLearned
from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.departure import nonlinear_gain
from readerlab.analysis.observers.gaussian import gaussian_model
from readerlab.analysis.observers.gaussian_start import GaussianStart
from readerlab.analysis.observers.imaging import NoIdealObserver
from readerlab.analysis.observers.learning import can_learn
from readerlab.analysis.observers.learning.examples import (
    AddedNoise,
    Examples,
    OwnNoise,
    training_backgrounds,
    with_noise,
)
from readerlab.analysis.observers.learning.posterior import LearnedPosterior, ScoreRemainder
from readerlab.analysis.observers.posteriors import BestHypothesisPosterior, ClosedFormPosterior, PosteriorMethod
from readerlab.analysis.observers.samples import HeldOutScore, generated_sample, split_by_patient
from readerlab.analysis.observers.solution import Options, Solution
from readerlab.core.types import Array
from readerlab.stimuli.model import ImageModel

_GAIN_WORTH_LEARNING = 0.015
"""By the quick estimate of `nonlinear_gain`. A texture on which it gives 0.04 gained 0.4 from learning."""
_GAIN_WORTH_LEARNING_LUMPS = 0.05
"""Lumps have no fine structure for that estimate to miss. Where it gave 0.02 for them, learning did no better."""
_PIXELS_FOR_GAIN = 2**20
_MOST_PIXELS_TO_LEARN = 512**2
_ADDED_VARIANCE = 0.5
"""As a fraction of the white noise that would hide the signal as well as the image's own texture and noise do."""
_IMAGES_FOR_SECOND_ORDER = 16


class TrainingImages(ABC):
    """Where a lower bound's knowledge of the images comes from."""

    def __init__(self, model: ImageModel, options: Options) -> None:
        self.model = model
        self.options = options
        self.multiplies = any(signal.is_multiplicative for signal in model.signals)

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
    def absent_images(self) -> Array:
        """Some images of the signal-absent class."""

    @abstractmethod
    def examples(self) -> Examples:
        """What the network learns from, which leaves out the images in `held_out`."""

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

    def absent_images(self) -> Array:
        return self.held_out.images[~self.held_out.has_signal]

    def examples(self) -> Examples:
        model, statistics = self.model, self.start.statistics
        if model.gaussian_noise.is_white and (model.has_gaussian_noise or model.poisson_gain):
            return OwnNoise(model, statistics.mean, statistics.covariance, self.multiplies)

        def draw(count: int, rng: np.random.Generator) -> Array:
            return with_noise(model, training_backgrounds(model, count, rng), rng)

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

    def absent_images(self) -> Array:
        return self._sample.images[~self._sample.has_signal]

    def examples(self) -> Examples:
        images, statistics = self._training.images[~self._training.has_signal], self.trial_start.statistics

        def draw(count: int, rng: np.random.Generator) -> Array:
            return images[rng.integers(len(images), size=count)]

        return AddedNoise(draw, statistics.mean, statistics.covariance, self._variance_to_add(), self.multiplies)


def best_lower_bound(images: TrainingImages) -> Solution:
    """The Gaussian posterior, or whichever of Hotelling's search and the learned posterior beats it when held out."""
    is_forced = images.options.method == "learned"
    if is_forced and not _is_suitable(images):
        raise NoIdealObserver(
            "learning needs a signal that isn't 0, and two-dimensional images of up to 512x512 pixels. From files, it "
            "needs about 50 of each class and 5 patients. Leave out 'method'."
        )
    gaussian = _solution(images.start, "Gaussian posterior", ClosedFormPosterior(images.start.likelihoods))
    if images.options.method == "gaussian":
        return gaussian

    reason = None if is_forced else _why_not_learn(images)
    is_search = any(likelihood.grid.size > 1 for likelihood in images.start.likelihoods)
    held_out = images.held_out
    if held_out is None or (reason and not is_search):
        return _with_findings(gaussian, reason, {})

    def score(posterior: PosteriorMethod) -> HeldOutScore:
        return HeldOutScore(posterior.log_ratios(held_out.images), held_out.has_signal)

    best, best_score = gaussian, score(ClosedFormPosterior(images.trial_start.likelihoods))
    aucs = {"Gaussian posterior": best_score.auc}
    if is_search:
        search_score = score(BestHypothesisPosterior(images.trial_start.likelihoods))
        aucs["Hotelling's search"] = search_score.auc
        if search_score.clearly_beats(best_score):
            best = _solution(images.start, "Hotelling's search", BestHypothesisPosterior(images.start.likelihoods))
            best_score = search_score
    if reason is None:
        learned = _learned(images)
        learned_score = score(learned.posterior)
        aucs["learned posterior"] = learned_score.auc
        if is_forced or learned_score.beats(best_score):
            best = learned
        else:
            reason = "no better"
    return _with_findings(best, reason, aucs)


def _why_not_learn(images: TrainingImages) -> WhyNotLearned | None:
    if images.are_nearly_gaussian:
        return "nearly Gaussian"
    if not _is_suitable(images):
        return "unsuitable"
    if not images.options.training_steps:
        return "no budget"
    return None if can_learn() else "not installed"


def _is_suitable(images: TrainingImages) -> bool:
    geometry = images.model.geometry
    if geometry.ndim != 2 or geometry.pixels > _MOST_PIXELS_TO_LEARN:
        return False
    return images.held_out is not None and bool(images.start.typical_signal.any())


def _learned(images: TrainingImages) -> Solution:
    from readerlab.analysis.observers.learning.training import train  # PyTorch is optional, and slow to import.

    options, examples, start = images.options, images.examples(), images.trial_start
    network = train(examples, options.training_steps, options.seed, options.network_folder)
    remainder = ScoreRemainder(network, examples.features, examples.score_unit, examples.level)
    absent_images = examples.images(_IMAGES_FOR_SECOND_ORDER, np.random.default_rng(options.seed))
    solution = _solution(start, "learned posterior", LearnedPosterior(start.likelihoods, remainder, absent_images))
    return replace(solution, method=replace(solution.method, training_steps=options.training_steps))


def _solution(start: GaussianStart, name: PosteriorName, posterior: PosteriorMethod) -> Solution:
    training_images = start.statistics.training_images
    method = Method(
        statistics="trained" if training_images else "exact",
        training_images=training_images,
        posterior=name,
        lower_bound=True,
        background_known=False,
        hypotheses=start.likelihoods[0].grid.shape,
        grid_change=start.grid_change,
    )
    return Solution(start.likelihoods, posterior, method)


def _with_findings(solution: Solution, reason: WhyNotLearned | None, aucs: dict[str, float]) -> Solution:
    return replace(solution, method=replace(solution.method, why_not_learned=reason, held_out_aucs=aucs or None))
