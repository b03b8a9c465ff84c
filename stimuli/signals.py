"""Signals as pixels, blurred and at sub-pixel positions."""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import lru_cache

import numpy as np
from scipy import ndimage

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array
from readerlab.protocols.priors import Choice, Prior
from readerlab.protocols.profiles import Profile
from readerlab.protocols.signals import Point, Signal
from readerlab.stimuli.io.reading import read_stack

_BLUR_REACH = 4
"""In SDs. It is where SciPy cuts its Gaussian filter."""
_PICTURES_IN_MEAN = 2048


class SignalModel:
    """A signal's priors, and its blurred picture at any values of its parameters.

    Parameters
    ----------
    shape : Signal
        The `[signal]` table.
    geometry : Geometry
        The image's grid.
    blur : float, default: 0
        The SD of the imaging system's Gaussian blur, in pixels.

    Attributes
    ----------
    priors : dict of str to Prior
        The distribution of each parameter.
    pictures : ndarray
        For a signal made from files, the stack of its pictures, each with a peak of 1.

    Examples
    --------
    >>> from readerlab import api
    >>> signal = api.ImageModel.of({"image": {"size": 9}, "signal": {"sigma": 2, "amplitude": 5}}).signal
    >>> float(signal.render({"x": 2})[4, 2])
    5.0
    """

    def __init__(self, shape: Signal, geometry: Geometry, blur: float = 0.0) -> None:
        if shape.two_dimensional:
            geometry.require_plane(f"A signal of shape '{shape.kind_name}'")
        self.shape = shape
        self.geometry = geometry
        self.blur = blur
        self.priors: dict[str, Prior] = shape.priors(geometry)
        self.pictures = np.empty(0)
        if shape.picture_files:
            self._read_pictures()

    def _read_pictures(self) -> None:
        pictures = read_stack(self.shape.picture_files).astype(float)
        peaks = np.abs(pictures).max(axis=self.geometry.array_axes, keepdims=True)
        if not peaks.all():
            raise InputError("signal: a picture is blank, so it can't be scaled to its amplitude. Remove it.")
        self.pictures = pictures / peaks

        indices = range(len(pictures))
        index = self.priors.setdefault("index", Choice.evenly(indices))
        if not isinstance(index, Choice) or not set(index.values) <= set(indices):
            raise InputError(f"signal: index must be a choice from 0 to {indices[-1]}.")

    def __repr__(self) -> str:
        priors = ", ".join(f"{name} = {prior.as_toml()}" for name, prior in self.priors.items())
        return f"<SignalModel {self.shape.kind_name}: {priors}>"

    @property
    def typical(self) -> dict[str, float]:
        """The median of each parameter."""
        return {name: prior.median for name, prior in self.priors.items()}

    @property
    def is_multiplicative(self) -> bool:
        """Whether the signal scales the background, rather than adding to it."""
        return self.shape.insertion == "multiplicative"

    def is_random(self, ignoring: Collection[str] = ()) -> bool:
        """Whether any parameter but those named in `ignoring` varies from image to image."""
        return any(prior.is_random for name, prior in self.priors.items() if name not in ignoring)

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """A value of each parameter, drawn from its prior with the generator `rng`."""
        # A probability of exactly 0 would take a normal prior to minus infinity.
        return {name: float(prior.quantile(np.array(rng.uniform(1e-9, 1)))) for name, prior in self.priors.items()}

    def render(self, point: Point | None = None) -> Array:
        """The signal alone in a whole image.

        Parameters
        ----------
        point : mapping of str to float, optional
            Values of the signal's parameters. Those not given take their medians.

        Returns
        -------
        ndarray
            The blurred signal, in the image's shape.
        """
        point = dict(point or {})
        for name in self.priors.keys() - point.keys():
            point[name] = self.priors[name].median
        position = self.geometry.position(point)
        return placed(point["amplitude"] * self.patch(point, position), position, self.geometry)

    def mean_picture(self) -> Array:
        """The signal alone in a whole image, averaged over its priors.

        Returns
        -------
        ndarray
            The mean of many pictures whose parameters are spread evenly, in the image's shape.
        """
        if not self.is_random():
            return self.render()
        from scipy.stats.qmc import Sobol  # scipy.stats is slow to import, and drawing doesn't need it.

        points = Sobol(len(self.priors), scramble=False).random(_PICTURES_IN_MEAN) + 0.5 / _PICTURES_IN_MEAN
        columns = [prior.quantile(column) for prior, column in zip(self.priors.values(), points.T, strict=True)]
        total = np.zeros(self.geometry.shape)
        for values in np.transpose(columns).tolist():
            total += self.render(dict(zip(self.priors, values, strict=True)))
        return total / _PICTURES_IN_MEAN

    def patch(self, point: Point, position: Position | None = None) -> Array:
        """The signal at unit amplitude, on a small array whose sides are odd.

        Parameters
        ----------
        point : mapping of str to float
            Values of the shape's parameters. The amplitude and position among them are not used.
        position : tuple of float, optional
            Where the signal's centre is, in array order. By default, it is on the centre of a pixel.

        Returns
        -------
        ndarray
            The blurred signal. Its middle pixel is the one nearest `position`, as `placed` expects.
        """
        if position is None:
            position = tuple(np.zeros(self.geometry.ndim))
        blurred = self.shape.blurred_profile(point, self.blur, self.geometry.ndim)
        if blurred:
            return self._sampled(blurred, position, blur=0.0)
        return self._sampled(self.shape.profile(point, self.pictures), position, self.blur)

    def _sampled(self, profile: Profile, position: Position, blur: float) -> Array:
        """A profile's pixels. One that has an edge, or is still to be blurred, is first sampled more finely."""
        ndim = self.geometry.ndim
        margin = _BLUR_REACH * blur
        half_width = min(math.ceil(profile.reach + margin + 0.5), max(self.geometry.shape) + math.ceil(margin))
        width = 2 * half_width + 1
        per_pixel = _samples_per_pixel(half_width) if profile.hard_edged or blur else 1

        places = _sample_places(half_width, per_pixel)
        offsets = []
        for axis, centre in enumerate(position):
            along_axis = (width * per_pixel,) + (1,) * (ndim - 1 - axis)
            offsets.append((places - (centre - round(centre))).reshape(along_axis))
        samples = profile.values(offsets, 1 / per_pixel)
        if blur:
            samples = ndimage.gaussian_filter(samples, blur * per_pixel, mode="constant")

        if per_pixel == 1:
            return samples
        if profile.hard_edged:
            by_pixel = samples.reshape((width, per_pixel) * ndim)
            return by_pixel.mean(axis=tuple(range(1, 2 * ndim, 2)))
        pixel_centres = slice(per_pixel // 2, None, per_pixel)
        return samples[(pixel_centres,) * ndim]


@lru_cache(maxsize=256)
def _sample_places(half_width: int, per_pixel: int) -> Array:
    """Each sample's offset from the middle pixel of a patch, along one axis. Every trial needs it."""
    return (np.arange((2 * half_width + 1) * per_pixel) - per_pixel // 2) / per_pixel - half_width


def _samples_per_pixel(half_width: int) -> int:
    """Odd, so that one sample is on the pixel's centre. Large shapes need fewer, and can afford fewer."""
    if half_width < 64:
        return 5
    if half_width <= 400:
        return 3
    return 1


def placed(patch: Array, position: Position, geometry: Geometry) -> Array:
    """An image that holds a patch, with its middle pixel on the pixel nearest `position`. The edges may cut it."""
    image = np.zeros(geometry.shape)
    in_image, in_patch = [], []
    for centre, patch_length, image_length in zip(position, patch.shape, geometry.shape, strict=True):
        corner = round(centre) - patch_length // 2
        start = max(corner, 0)
        stop = min(corner + patch_length, image_length)
        if start >= stop:
            return image
        in_image.append(slice(start, stop))
        in_patch.append(slice(start - corner, stop - corner))
    image[*in_image] = patch[*in_patch]
    return image
