"""Linear observers that search for a random signal, and estimate its parameters."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from readerlab.analysis.grid import Grid
from readerlab.analysis.observations import MOST_MARKS
from readerlab.analysis.observers.answers import Answers, Peaks, concatenate
from readerlab.analysis.observers.base import LabelledImages, Observer, external_sd
from readerlab.analysis.observers.correlation import KernelPatch, as_patch, make_correlator
from readerlab.analysis.observers.likelihoods import GaussianLikelihood, Likelihood, batches, effective_gain
from readerlab.analysis.observers.linear import LinearObserver
from readerlab.analysis.observers.local_level import level_tuned
from readerlab.analysis.observers.marking import Marker, highest_peaks
from readerlab.analysis.observers.signal_means import without_signal
from readerlab.analysis.observers.signal_sign import require_sign_of_search
from readerlab.analysis.observers.statistics import Statistics, require_level_near_zero
from readerlab.analysis.observers.validation import finite, require_instance, require_integer
from readerlab.core.errors import InputError
from readerlab.core.geometry import Position
from readerlab.core.threads import with_own_threads
from readerlab.core.types import Array
from readerlab.protocols.observers import MOST_NODES
from readerlab.protocols.signals import ABSENT_PREFIX, Point
from readerlab.stimuli.signals import SignalModel


class Scanning(Observer):
    """Tries a linear observer's template for every position, size and amplitude, and reports the best.

    The rating is the largest Gaussian log likelihood ratio plus log prior, and the estimate is where it occurs.

    Parameters
    ----------
    observer : Hotelling, NonPrewhitening or ChannelizedHotelling
        The linear observer, whose internal noise and `random_state` apply. Its own `signal` is not used. If it has no
        `mean` and there are no training images, the mean is taken as 0 and images at another level are refused.
    signal : SignalModel
        The signal's shape and priors, which an `ImageModel` has as its `signal`. Where the images are processed, take
        it from a `ProcessedModel`.
    absent_signal : SignalModel, optional
        The other class's signal, in Clarkson's application II. The best of that class is subtracted from the rating.
    nodes : int, optional
        The number of values of each random parameter other than position. By default it is 12.
    peaks : int, default=0
        How many of its best separate places `answer` lists.
    marks : int, default=0
        In place of those, the most marks that it puts on an image, which may hold any number of signals. A mark is a
        local maximum with no higher one within the signal's reach.

    Attributes
    ----------
    likelihoods_ : list of Likelihood
        What rates each hypothesis: for the signal, and then for any signal of the other class.
    external_sd_ : float
        The SD of the rating on the training images, or NaN without images of both classes.
    noise_sd_ : float
        The SD of the internal noise on the rating.
    classes_ : ndarray of shape (2,)
        The labels. The second is the signal's.

    Examples
    --------
    >>> from readerlab.analysis.observers import Hotelling
    >>> from readerlab.api import ImageModel
    >>> signal = {"sigma": 2, "x": {"uniform": [8, 24]}}
    >>> model = ImageModel.of({"image": {"size": 32}, "noise": {"sigma": 1}, "signal": signal})
    >>> search = Scanning(Hotelling(covariance=model.covariance, mean=model.mean), model.signal).fit()
    >>> search.estimate([model.signal.render({"x": 11})])["x"]
    array([11.])
    """

    def __init__(
        self,
        observer: LinearObserver,
        signal: SignalModel,
        absent_signal: SignalModel | None = None,
        nodes: int | None = None,
        peaks: int = 0,
        marks: int = 0,
    ) -> None:
        self.observer = observer
        self.signal = signal
        self.absent_signal = absent_signal
        self.nodes = nodes
        self.peaks = peaks
        self.marks = marks

    @with_own_threads
    def fit(self, X: ArrayLike | None = None, y: ArrayLike | None = None, patients: ArrayLike | None = None) -> Self:
        """Work out the templates.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels), optional
            Training images. They are needed for statistics that weren't given, and for the SD that scales internal
            noise.
        y : array-like of shape (images,), optional
            Their labels, of which the greater is the signal's.
        patients : array-like of shape (images,), optional
            Each image's patient. Whenever it holds images out, it holds out all of a patient's together.

        Returns
        -------
        self
            The fitted observer.
        """
        self._check_parameters()
        linear, geometry = self.observer, self.signal.geometry
        sample = None if X is None else LabelledImages.checked(X, y, geometry.shape, patients)
        self._start_fit(geometry, sample, linear.random_state)

        statistics = linear._statistics(geometry, sample.subset(~sample.has_signal) if sample else None)
        mean = statistics.mean
        if self.absent_signal and sample and linear.mean is None:
            mean = without_signal(mean, self.absent_signal)
        signals = filter(None, (self.signal, self.absent_signal))
        self.likelihoods_ = [self._likelihood(signal, statistics, mean) for signal in signals]
        is_learned = linear.prewhitens_fully and statistics.operator is not None and statistics.exact_covariance is None
        if is_learned and sample and not self.absent_signal:
            self.likelihoods_[0] = level_tuned(self.likelihoods_[0], self.signal, mean, sample) or self.likelihoods_[0]
        self._marker = Marker(self.signal, self.likelihoods_[0].grid, self.marks) if self.marks else None
        # The covariance is kept only if it is needed to test a mean that had to be assumed.
        self._covariance = statistics.exact_covariance if linear.mean is None and not sample else None

        if sample and sample.has_signal.any():
            self.external_sd_ = external_sd(self.answer(sample.images, self.rng_).ratings, sample.has_signal)
            self.noise_sd_ = linear.internal_noise * self.external_sd_
        elif linear.internal_noise:
            raise InputError("Internal noise needs training images of both classes, to measure the external SD.")
        self._require_signal_in_greater_label(sample)
        if sample:
            require_sign_of_search(self, sample)
        return self

    def answer(self, images: Array, rng: np.random.Generator) -> Answers:
        if self._covariance is not None:
            require_level_near_zero(images, self._covariance, self._largest_signal_level())
        peaks = self._search(self.likelihoods_[0], images, rng, max(self.peaks, 1))
        ratings = peaks.heights[:, 0]
        estimates = {name: values[:, 0] for name, values in peaks.parameters.items()}
        if self.absent_signal:
            rival = self._search(self.likelihoods_[1], images, rng, 1)
            ratings = ratings - rival.heights[:, 0]
            estimates |= {ABSENT_PREFIX + name: values[:, 0] for name, values in rival.parameters.items()}
        return Answers(ratings, estimates, peaks if self.peaks or self.marks else None)

    def _search(self, likelihood: Likelihood, images: Array, rng: np.random.Generator, count: int) -> Peaks:
        found = []
        for batch in batches(images, likelihood.grid.size):
            log_joints = likelihood.noisy_log_joints(batch, rng)
            if self._marker:
                found.append(self._marker(log_joints))
            else:
                found.append(highest_peaks(log_joints, likelihood.grid, count, self.geometry_))
        return concatenate(found)

    def _check_parameters(self) -> None:
        require_instance("observer", self.observer, LinearObserver)
        self.observer._check_parameters()
        require_instance("signal", self.signal, SignalModel)
        if self.absent_signal is not None:
            require_instance("absent_signal", self.absent_signal, SignalModel)
        if self.nodes is not None:
            require_integer("nodes", self.nodes, 1, MOST_NODES)
        require_integer("peaks", self.peaks, 0, 100)
        require_integer("marks", self.marks, 0, MOST_MARKS)
        if self.marks and self.absent_signal:
            raise InputError("Marks are for one kind of signal. Leave out `absent_signal`.")

    def _likelihood(self, signal: SignalModel, statistics: Statistics, mean: Array) -> Likelihood:
        grid = Grid.even(signal, self.nodes)
        if self.observer.prewhitens_fully and statistics.operator is not None:
            return GaussianLikelihood(signal, grid, mean, statistics.operator)
        return TemplateLikelihood(self.observer, signal, grid, statistics, mean)

    def _largest_signal_level(self) -> float:
        """About the most that a signal adds to an image's mean pixel value."""
        rng = np.random.default_rng(0)
        levels = []
        for signal in filter(None, (self.signal, self.absent_signal)):
            levels += [abs(signal.render(signal.draw(rng)).mean()) for _ in range(16)]
        return max(levels)


class TemplateLikelihood(Likelihood):
    """The Gaussian likelihood of the output of a linear observer's template, which is made for each variant."""

    def __init__(
        self, observer: LinearObserver, signal: SignalModel, grid: Grid, statistics: Statistics, mean: Array
    ) -> None:
        self._mean = mean.astype(np.float32)
        geometry, gain = signal.geometry, effective_gain(signal, mean)

        def kernel(variant: Point, position: Position) -> KernelPatch:
            picture = gain * signal.render({**variant, **dict(zip(geometry.axes, position, strict=True))})
            design = observer._design(picture, statistics, position)
            return KernelPatch(as_patch(design.template, position), (design.energy, design.channel_variance**0.5))

        correlator = make_correlator(geometry, grid.variants(unit_amplitude=True), grid.positions, kernel)
        energy, self.channel_sd = correlator.constants
        super().__init__(grid, correlator, grid.amplitudes, energy)

    def filtered(self, images: Array) -> Array:
        return self.correlator(finite(images - self._mean))

    def noisy_log_joints(self, images: Array, rng: np.random.Generator) -> Array:
        outputs = self.filtered(images)
        if self.channel_sd.any():
            outputs += self.channel_sd * rng.standard_normal(outputs.shape, np.float32)
        return self.log_joints(outputs)
