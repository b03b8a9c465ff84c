"""The inner products of many images with a few channels, which take most of a channelized observer's time.

They use `np.dot`, because `@` holds Python's lock on a product with few outputs, and the threads would take turns.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from readerlab.core.threads import BYTES_WORTH_A_THREAD, share_out
from readerlab.core.types import Array

_FEWEST_IMAGES_TO_FOLD = 128
_FEWEST_CHANNELS_TO_FOLD = 3
_BYTES_IN_CACHE = 2**20
_MOST_PIECES = 16
_FEWEST_IMAGES_IN_A_PIECE = 32
_FEWEST_IMAGES_AT_ONCE = 16
_ROUNDING = 1e-12


def inner_products(images: Array, channels: Array) -> Array:
    """(image, channel), in the images' precision. The number of threads changes no bit of them."""
    rows = images.reshape(len(images), -1)
    flat_channels = channels.reshape(len(channels), -1)
    is_large = len(rows) >= _FEWEST_IMAGES_TO_FOLD and len(channels) >= _FEWEST_CHANNELS_TO_FOLD
    if is_large and rows.nbytes > 8 * _BYTES_IN_CACHE and _are_symmetric(flat_channels):
        products = partial(_folded_products, _folded_weights(flat_channels, rows.dtype))
    else:
        products = partial(_plain_products, flat_channels.astype(rows.dtype, copy=False))
    pieces = min(rows.nbytes // BYTES_WORTH_A_THREAD, len(rows) // _FEWEST_IMAGES_IN_A_PIECE, _MOST_PIECES)
    return np.concatenate(share_out(products, np.array_split(rows, max(pieces, 1))))


def _plain_products(channels: Array, rows: Array) -> Array:
    # Some BLAS kernels are twice as slow with the factors the other way round.
    return np.dot(channels, rows.T).T


def _are_symmetric(channels: Array) -> bool:
    """Whether each is the same from either end but for rounding, as are round channels in the middle of an image."""
    return all(np.abs(channel - channel[::-1]).max() <= _ROUNDING * np.abs(channel).max() for channel in channels)


def _folded_weights(channels: Array, dtype: np.dtype) -> Array:
    """The first half of symmetric channels, as (pixel, channel)."""
    half, has_middle = divmod(channels.shape[1], 2)
    weights = np.array(channels[:, : half + has_middle].T, dtype, order="C")
    weights[half:] /= 2  # A middle pixel is added to itself.
    return weights


def _folded_products(weights: Array, rows: Array) -> Array:
    """Opposite pixels have one weight, so adding them first halves the multiplications."""
    step = max(_BYTES_IN_CACHE // weights[:, 0].nbytes, _FEWEST_IMAGES_AT_ONCE)
    folded = np.empty((step, len(weights)), rows.dtype)
    products = []
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        np.add(some[:, : len(weights)], some[:, ::-1][:, : len(weights)], out=folded[: len(some)])
        products.append(np.dot(folded[: len(some)], weights))
    return np.concatenate(products)
