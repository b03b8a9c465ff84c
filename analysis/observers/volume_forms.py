"""The ways in which a channelized observer uses two-dimensional channels on a volume.

`each`, `shared` and `joint` are the multi-slice types a, b and c of Platiša and colleagues ("Channelized Hotelling
observers for the assessment of volumetric imaging data sets", J Opt Soc Am A). In the first two, a template gives each
slice a score, and those scores are the channels of a second stage.
"""

from __future__ import annotations

import math

import numpy as np

from readerlab.analysis.observers.design import whitener
from readerlab.analysis.observers.slice_channels import SliceChannels
from readerlab.analysis.observers.statistics import Moments
from readerlab.core.types import Array

TWO_STAGE_FORMS = ("each", "shared")
_NO_SIGNAL = 1e-6
"""A slice whose SNR is below this fraction of the best slice's has nothing to make a template from."""


def central_slice(z: float, slices: int) -> int:
    """The slice nearest a position. Of two that are as near, but for rounding, it is the later."""
    return min(max(math.floor(z + 0.5 + 1e-6), 0), slices - 1)


def first_stage(form: str, planes: Array, slices: int, central: int) -> SliceChannels:
    """The channels whose outputs the form starts from."""
    profiles = np.eye(slices)
    if form == "central":
        profiles = profiles[[central]]
    elif form == "summed":
        profiles = np.ones((1, slices)) / np.sqrt(slices)
    return SliceChannels.across(planes, profiles)


def slice_scores(form: str, moments: Moments, signal: Array, slices: int, central: int) -> Array:
    """(slice, output): the weights that turn a two-stage form's first outputs into a score for each slice.

    `signal` is those outputs for the signal. Each template is scaled to give a variance of 1 on its own slice.
    """
    signals = signal.reshape(slices, -1)
    covariance = moments.covariance.reshape(*signals.shape, *signals.shape)
    templates, snrs = np.zeros(signals.shape), np.zeros(slices)
    for number in range(slices):
        source = central if form == "shared" else number
        own_covariance = covariance[source, :, source]
        if own_covariance.any():  # A slice of padding never varies.
            whiten = whitener(own_covariance)
            templates[number] = whiten.T @ (whiten @ signals[source])
            snrs[number] = np.linalg.norm(whiten @ signals[source])
    templates /= np.where(snrs > _NO_SIGNAL * snrs.max(), snrs, np.inf)[:, None]
    return (np.eye(slices)[:, :, None] * templates).reshape(slices, -1)
