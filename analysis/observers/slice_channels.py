"""Channels on volumes that are made of two-dimensional ones, and so need never be held as volumes themselves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from readerlab.analysis.observers.inner_products import inner_products
from readerlab.core.types import Array


@dataclass(frozen=True)
class SliceChannels:
    """Each channel is a weighted sum of the outputs of some two-dimensional channels on every slice."""

    planes: Array
    """The two-dimensional channels, as (plane, row, column)."""
    mixing: Array
    """(channel, slice, plane)"""

    @classmethod
    def across(cls, planes: Array, profiles: Array) -> SliceChannels:
        """Each plane with each of some profiles across the slices, which are (profile, slice)."""
        mixing = np.kron(profiles, np.eye(len(planes)))
        return cls(planes, mixing.reshape(len(mixing), -1, len(planes)))

    def __len__(self) -> int:
        return len(self.mixing)

    def __getitem__(self, chosen: slice) -> Array:
        """Some of the channels as whole volumes."""
        return np.tensordot(self.mixing[chosen], self.planes, 1)

    def outputs(self, volumes: Array) -> Array:
        """(volume, channel)"""
        used = np.flatnonzero(self.mixing.any(axis=(0, 2)))
        span = slice(used[0], used[0] + 1) if len(used) == 1 else slice(None)
        slices, mixing = volumes.reshape(len(volumes), self.mixing.shape[1], -1)[:, span], self.mixing[:, span]
        if (mixing == mixing[:, :1]).all():  # Every slice counts alike, and a sum is quicker than the products.
            slices, mixing = np.ones((1, slices.shape[1]), slices.dtype) @ slices, mixing[:, :1]
        by_slice = inner_products(slices.reshape(-1, slices.shape[-1]), self.planes)
        return by_slice.reshape(len(volumes), -1) @ mixing.reshape(len(self), -1).T


Channels = Array | SliceChannels
"""An array of them is (channel, ...), with the images' own axes last."""


def weighted_sum(weights: Array, channels: Channels) -> Array:
    """The one image that has these weights on the channels."""
    return mixed(weights[None], channels)[:1][0]


def mixed(weights: Array, channels: Channels) -> Channels:
    """New channels, each with one row of weights on the old."""
    if isinstance(channels, SliceChannels):
        return SliceChannels(channels.planes, np.tensordot(weights, channels.mixing, 1))
    return np.tensordot(weights, channels, 1)


def joined(sets: Sequence[Channels]) -> Channels:
    """Several sets of channels of one kind as one, which takes one pass over the images."""
    by_slice = [channels for channels in sets if isinstance(channels, SliceChannels)]
    if not by_slice:
        return np.concatenate([channels[:] for channels in sets])
    slices = range(by_slice[0].mixing.shape[1])
    mixing = [block_diag(*(channels.mixing[:, number] for channels in by_slice)) for number in slices]
    return SliceChannels(np.concatenate([channels.planes for channels in by_slice]), np.stack(mixing, axis=1))
