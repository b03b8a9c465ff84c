"""The training images that an observer sets aside, to measure how its ratings vary on new ones."""

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array


def held_out_sets(has_signal: Array) -> list[Array]:
    """Every fourth image of each class or, where that would be fewer than two, each pair of images in turn."""
    place_in_class = np.where(has_signal, np.cumsum(has_signal), np.cumsum(~has_signal))
    smaller_class = min(has_signal.sum(), (~has_signal).sum())
    if smaller_class < 3:
        raise InputError("with internal noise, this observer needs at least three training images of each class.")
    if smaller_class >= 8:
        return [place_in_class % 4 == 0]
    return [place_in_class == place for place in range(1, smaller_class + 1)]
