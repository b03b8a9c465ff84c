"""The built-in steps. SciPy's filters mirror an image at its edges."""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft, ndimage

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, outer_product
from readerlab.core.types import Array
from readerlab.stimuli.processing.base import ProcessingStep

_LARGEST_WINDOW = 2500
"""In pixels. SciPy's median needs memory that grows as the square of this."""


class Smoothing(ProcessingStep):
    """A Gaussian filter whose SD is `sigma` pixel widths."""

    def __init__(self, geometry: Geometry, sigma: float) -> None:
        super().__init__(geometry)
        self.sigmas = geometry.spread(sigma)

    def apply(self, images: Array) -> Array:
        return ndimage.gaussian_filter(images, self.sigmas, mode="reflect", axes=self.geometry.array_axes)

    @property
    def gain(self) -> Array:
        """The cosines are the eigenvectors of any symmetric filter with mirrored edges (Strang 1999)."""
        gains = []
        for length, sigma in zip(self.geometry.shape, self.sigmas, strict=True):
            every_cosine = fft.idct(np.ones(length))
            gains.append(fft.dct(ndimage.gaussian_filter(every_cosine, sigma, mode="reflect")))
        return outer_product(gains)


class Sharpening(ProcessingStep):
    """An unsharp mask, which adds `amount` times the detail that smoothing removes."""

    def __init__(self, geometry: Geometry, sigma: float, amount: float) -> None:
        super().__init__(geometry)
        self.smoothing = Smoothing(geometry, sigma)
        self.amount = amount

    def apply(self, images: Array) -> Array:
        return images + self.amount * (images - self.smoothing.apply(images))

    @property
    def gain(self) -> Array:
        return 1 + self.amount * (1 - self.smoothing.gain)


class Median(ProcessingStep):
    """The median of a window with an odd number of pixels along each axis."""

    def __init__(self, geometry: Geometry, window: tuple[int, ...]) -> None:
        super().__init__(geometry)
        if math.prod(window) > _LARGEST_WINDOW:
            raise InputError(
                f"process: a median of {Geometry(window)} pixels is past the limit of {_LARGEST_WINDOW:,}. "
                "Lower its size, or set each_slice = true."
            )
        self.window = window

    def apply(self, images: Array) -> Array:
        return ndimage.median_filter(images, self.window, mode="reflect", axes=self.geometry.array_axes)


class ImageByImage(ProcessingStep):
    """A library's function of one image."""

    def __init__(self, geometry: Geometry, function: Callable[[Array], Array]) -> None:
        super().__init__(geometry)
        self.function = function

    def apply(self, images: Array) -> Array:
        processed = np.empty_like(images)
        for index, image in enumerate(images):
            result = self.function(image.reshape(self.geometry.squeezed.shape))
            processed[index] = result.reshape(image.shape)
        return processed


class EachSlice(ProcessingStep):
    """A two-dimensional step, to which each slice of a volume is an image."""

    def __init__(self, geometry: Geometry, step: ProcessingStep) -> None:
        super().__init__(geometry)
        self.step = step

    def apply(self, images: Array) -> Array:
        slices = images.reshape(-1, *self.step.geometry.shape)
        return self.step.apply(slices).reshape(images.shape)

    @property
    def gain(self) -> Array | None:
        gain = self.step.gain
        return None if gain is None else np.broadcast_to(gain, self.geometry.shape)
