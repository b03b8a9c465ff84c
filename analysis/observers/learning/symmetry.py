"""The reflections and turns that map an image's rectangle onto itself."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.core.geometry import Shape
from readerlab.core.types import Array


@dataclass(frozen=True)
class Symmetry:
    """A reflection along some of the last two axes, and then perhaps a swap of them. The default changes nothing."""

    flipped_axes: tuple[int, ...] = ()
    transposes: bool = False

    def apply(self, images: Array) -> Array:
        """A reflected copy."""
        flipped = np.flip(images, self.flipped_axes)
        return (flipped.swapaxes(-2, -1) if self.transposes else flipped).copy()

    def undo(self, images: Array) -> Array:
        """What `apply` would turn into these."""
        return np.flip(images.swapaxes(-2, -1) if self.transposes else images, self.flipped_axes)


def symmetries(shape: Shape) -> list[Symmetry]:
    """The eight of a square, or the four of any other rectangle."""
    swaps = (False, True) if shape[0] == shape[1] else (False,)
    return [Symmetry(axes, swap) for swap in swaps for axes in ((), (-2,), (-1,), (-2, -1))]
