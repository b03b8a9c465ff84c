"""What an observer makes of each trial's images, kept in a form that serves for any level of internal noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline

from readerlab.analysis.fitting.parameters import Parameters
from readerlab.analysis.fitting.template_error import TemplateErrors
from readerlab.analysis.fitting.weighting import NOISE_LEVELS, TINY, ChannelWeighting, LevelWeighting, padded
from readerlab.analysis.measures.detectability import chance_first_is_largest
from readerlab.analysis.observers.design import CHANNEL_NOISES, Design, whitener
from readerlab.analysis.observers.slice_channels import Channels, mixed
from readerlab.analysis.observers.statistics import project
from readerlab.core.types import Array, Values

_SMALL_STEP = 1e-4


@dataclass(frozen=True)
class NoiseBasis:
    """Channels in which internal noise of level k has covariance k² I, and the images' covariance is diagonal."""

    channels: Channels
    signal: Array
    """The signal's output on each channel."""
    variances: Array
    """The external variance of each channel."""

    @classmethod
    def of(cls, design: Design, noise: str) -> NoiseBasis:
        """For noise of the kind named. On the "decision" variable, the only channel is the template."""
        if noise == "decision":
            external_sd = max(design.external_variance, TINY) ** 0.5
            return cls(design.template[None] / external_sd, np.ones(1), np.ones(1))
        external = design.moments.covariance
        whiten = whitener(CHANNEL_NOISES[noise](external))
        variances, rotation = np.linalg.eigh(whiten @ external @ whiten.T)
        change = rotation.T @ whiten
        return cls(mixed(change, design.channels), change @ design.signal, np.maximum(variances, 0))


@dataclass(frozen=True)
class SearchPeaks:
    """A searching observer's best separate places in each image. Every array is (trial, alternative, peak)."""

    heights: Array
    """In external SDs."""
    estimates: Values
    """What the observer would estimate for each signal parameter, if it picked that peak."""
    sides: Mapping[str, float] = field(default_factory=dict)
    """A pixel's side along each axis, in pixel widths. It is 1 where none is given."""

    def take(self, index: Array | tuple[Array | slice, ...]) -> SearchPeaks:
        """The peaks of some trials, or of some trials and alternatives."""
        estimates = {name: values[index] for name, values in self.estimates.items()}
        return SearchPeaks(self.heights[index], estimates, self.sides)

    @classmethod
    def join(cls, parts: Sequence[SearchPeaks]) -> SearchPeaks:
        """The trials of several conditions, with the estimates that all of them have."""
        shared = [name for name in parts[0].estimates if all(name in part.estimates for part in parts)]
        estimates = {name: np.concatenate([part.estimates[name] for part in parts]) for name in shared}
        return cls(np.concatenate([part.heights for part in parts]), estimates, parts[0].sides)


@dataclass
class Features:
    """Images' outputs on a `NoiseBasis`, or their decision variables at `NOISE_LEVELS`.

    Either is kept at a few scales of the channels, and scales between are interpolated.
    """

    outputs: Array
    """(trial, alternative, scale, channel or level), with the signal-present alternative first."""
    weighting: ChannelWeighting | LevelWeighting
    conditions: Array
    """The number of each trial's condition."""
    scales: Array
    peaks: SearchPeaks | None = None
    template_errors: TemplateErrors | None = None
    """Of decision variables at `NOISE_LEVELS`, where the template was learned from the study's own images."""

    @classmethod
    def from_ratings(cls, ratings: Sequence[Array], scales: Array, peaks: SearchPeaks | None = None) -> Features:
        """From a decision variable in external SDs, as (trial, alternative) for each scale."""
        outputs = np.stack(ratings, axis=2)[..., None]
        ones = np.ones((1, len(scales), 1))
        return cls(outputs, ChannelWeighting(ones, ones), np.zeros(len(outputs), int), scales, peaks)

    @classmethod
    def from_channels(cls, outputs: Sequence[Array], bases: Sequence[NoiseBasis], scales: Array) -> Features:
        """From (trial, alternative, channel) outputs on each scale's basis."""
        count = max(len(basis.signal) for basis in bases)
        signals = np.stack([padded(basis.signal, count) for basis in bases])
        variances = np.stack([padded(basis.variances, count) for basis in bases])
        return cls(
            outputs=np.stack([padded(values, count) for values in outputs], axis=2),
            weighting=ChannelWeighting(signals[None], variances[None]),
            conditions=np.zeros(len(outputs[0]), int),
            scales=scales,
        )

    @classmethod
    def from_levels(cls, ratings: Array, scales: Array, template_errors: TemplateErrors | None = None) -> Features:
        """From decision variables in SDs of the internal noise, as (trial, alternative, scale, level)."""
        return cls(ratings, LevelWeighting(), np.zeros(len(ratings), int), scales, template_errors=template_errors)

    @classmethod
    def join(cls, parts: Sequence[Features]) -> Features:
        """Several conditions' features, one after another."""
        by_channel = [part.weighting for part in parts if isinstance(part.weighting, ChannelWeighting)]
        weighting: ChannelWeighting | LevelWeighting
        if len(by_channel) == len(parts):
            weighting = ChannelWeighting.join(by_channel)
            outputs = [padded(part.outputs, weighting.signals.shape[-1]) for part in parts]
        else:
            weighting = LevelWeighting()
            outputs = [part._ratings_by_level() for part in parts]
        errors = TemplateErrors.join([part.template_errors for part in parts], [each.shape for each in outputs])
        searches = [part.peaks for part in parts if part.peaks]
        return cls(
            outputs=np.concatenate(outputs),
            weighting=weighting,
            conditions=np.repeat(np.arange(len(parts)), [len(part.outputs) for part in parts]),
            scales=parts[0].scales,
            peaks=SearchPeaks.join(searches) if len(searches) == len(parts) else None,
            template_errors=errors,
        )

    def take(self, rows: Array) -> Features:
        """The features of some trials."""
        peaks = self.peaks.take(rows) if self.peaks else None
        errors = self.template_errors.take(rows) if self.template_errors else None
        return Features(self.outputs[rows], self.weighting, self.conditions[rows], self.scales, peaks, errors)

    def of_cases(self, conditions: Array, cases: Array) -> Features:
        """From joined features, those of the trials with these condition and case numbers, both counted from 0."""
        return self.take(np.searchsorted(self.conditions, conditions) + cases)

    @property
    def alternatives(self) -> int:
        """The number of images in a trial."""
        return self.outputs.shape[1]

    def decision_variables(self, parameters: Parameters) -> Array:
        """(trial, alternative), in SDs of the internal noise, which the template allows for."""
        weights = self._weights(parameters)
        weights = weights.reshape(len(weights), -1)
        outputs = self.outputs.reshape(len(self.outputs), self.alternatives, -1)
        if len(weights) == 1:  # One matrix product is several times quicker.
            return (outputs.reshape(-1, outputs.shape[-1]) @ weights[0]).reshape(outputs.shape[:2])
        return np.einsum("tac,tc->ta", outputs, weights.take(self.conditions, axis=0))

    def chance_correct(self, parameters: Parameters, sides: Array | float = 0.0) -> Array:
        """Each trial's chance of a right choice.

        `sides` is 1 where the signal was on the right or second, -1 on the left or first, and 0 if that is unknown.
        """
        attentive = _attentive_chance(self.decision_variables(parameters), parameters, sides)
        return with_lapses(attentive, parameters["lapse"], self.alternatives)

    def chance_slopes(self, parameters: Parameters, sides: Array | float = 0.0) -> Array:
        """(error, trial): how the chance of a right choice without lapses changes with each of `template_errors`."""
        assert self.template_errors
        ratings = self.decision_variables(parameters)
        chances = _attentive_chance(ratings, parameters, sides)
        steps = _SMALL_STEP * np.eye(self.alternatives)
        changes = np.stack([_attentive_chance(ratings + step, parameters, sides) - chances for step in steps], axis=1)
        errors = self.template_errors.of_decision_variables(self._weights(parameters))
        return np.einsum("eta,ta->et", errors, changes / _SMALL_STEP)

    def _weights(self, parameters: Parameters) -> Array:
        """(condition, scale, channel or level)."""
        shares = self._share_of_each_scale(parameters["scale"])
        return self.weighting.weights(parameters["internal_noise"]) * shares[:, None]

    def _ratings_by_level(self) -> Array:
        """(trial, alternative, scale, level), of one condition's features."""
        by_level = [np.sum(self.outputs * self.weighting.weights(level), axis=-1) for level in NOISE_LEVELS]
        return np.stack(by_level, axis=-1)

    @cached_property
    def _spline(self) -> CubicSpline:
        return CubicSpline(np.log(self.scales), np.eye(len(self.scales)))

    def _share_of_each_scale(self, scale: float) -> Array:
        return self._spline(np.log(scale)) if len(self.scales) > 1 else np.ones(1)


def _attentive_chance(ratings: Array, parameters: Parameters, sides: Array | float) -> Array:
    bias = np.sqrt(2) * parameters["side_bias"] * np.reshape(sides, (-1, 1))
    return chance_first_is_largest(ratings[:, :1] - ratings[:, 1:] + bias)


def with_lapses(chance_correct: Array, lapse: float, alternatives: int) -> Array:
    """The chance of a right choice, for a reader who guesses on a fraction `lapse` of the trials."""
    return lapse / alternatives + (1 - lapse) * chance_correct


def project_trials(images: Array, channels: Channels) -> Array:
    """(trial, alternative, channel), from (trial, alternative, ...) images."""
    outputs = project(images.reshape(-1, *images.shape[2:]), channels)
    return outputs.reshape(*images.shape[:2], len(channels))
