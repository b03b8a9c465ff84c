"""Signals as pixels, blurred and at sub-pixel positions."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array, Values
from readerlab.protocols.priors import Choice, Prior
from readerlab.protocols.signals import Point, Signal
from readerlab.stimuli.io.reading import read_stack
from readerlab.stimuli.sampling import sampled

_PICTURES_IN_MEAN = 2048
_PLACES_CHECKED = 64
_LEAST_SEEN = 0.1
"""The fraction of its peak that a signal of typical size must show in the nearest slice."""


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
        self._last_patch: tuple[object, Array] = (None, np.empty(0))
        if shape.picture_files:
            self._read_pictures()

    def require_seen_by_slices(self) -> None:
        """Refuse a signal that is so thin that it can all but vanish between the centres of two slices."""
        if not self.geometry.has_depth:
            return
        places, _ = self.priors["z"].quadrature(_PLACES_CHECKED)
        furthest = float(np.abs(places - np.rint(places)).max())
        point = self.typical
        on_a_slice = np.abs(self.patch(point)).max()
        if np.abs(self.patch(point, (furthest, 0.0, 0.0))).max() < _LEAST_SEEN * on_a_slice:
            raise InputError(
                f"signal: a {self.shape.kind_name} this thin all but vanishes when its z falls between two slices. "
                'Put it on a slice, as with z = 3 or z = { choice = [2, 3, 4] }, make it thicker, or use a "sphere", '
                "which is averaged over each slice."
            )

    def _read_pictures(self) -> None:
        grid = self.geometry.squeezed
        pictures = read_stack(self.shape.picture_files, grid.ndim, grid.spacing_mm).astype(float)
        peaks = np.abs(pictures).max(axis=grid.array_axes, keepdims=True)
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

    @property
    def changes_sign(self) -> bool:
        """Whether it is bright on more than a twentieth of images, and dark on more than a twentieth."""
        low, high = self.priors["amplitude"].quantile(np.array([0.05, 0.95]))
        return bool(low < 0 < high)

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
        image = np.zeros(self.geometry.shape)
        self.add_to(image, point)
        return image

    def add_to(self, image: Array, point: Point) -> None:
        """Add the signal to an `image` in place, given a `point` with a value for every parameter."""
        position = self.geometry.position(point)
        patch = self._kept_patch(point, position)
        in_image, in_patch = _overlap(patch, position, self.geometry)
        image[in_image] += point["amplitude"] * patch[in_patch]

    def _kept_patch(self, point: Point, position: Position) -> Array:
        """`patch`, which is drawn again only if it differs from the last. Many studies have one for every trial."""
        shape = {name: value for name, value in point.items() if name not in ("amplitude", *self.geometry.axes)}
        wanted = (shape, [centre - round(centre) for centre in position])
        kept, patch = self._last_patch
        if wanted != kept:
            patch = self.patch(point, position)
            self._last_patch = (wanted, patch)
        return patch

    def sizes(self, parameters: Values) -> Array:
        """How large some signals are: their SD or radius, or a quarter of their picture.

        Parameters
        ----------
        parameters : dict of str to ndarray
            Each parameter's value for each signal.

        Returns
        -------
        ndarray
            (signal, axis), in pixels along that axis.
        """
        name = self.shape.size_parameter
        if name is None:
            picture = np.reshape(self.pictures[0], (-1, *self.pictures.shape[-2:]))
            return np.tile(picture.shape[-self.geometry.ndim :], (len(parameters["amplitude"]), 1)) / 4
        widest = parameters[name] * np.maximum(parameters.get("aspect", 1), 1)
        sizes = widest[:, None] / np.array(self.geometry.pixel_sides)
        if f"{name}_z" in parameters:
            sizes[:, 0] = parameters[f"{name}_z"]
        return sizes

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
            self.add_to(total, dict(zip(self.priors, values, strict=True)))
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
        grid = self.geometry.squeezed
        position = (0.0,) * grid.ndim if position is None else position[-grid.ndim :]
        blurred = self.shape.blurred_profile(point, self.blur, grid)
        if blurred:
            patch = sampled(blurred, position, grid, blur=0.0)
        else:
            patch = sampled(self.shape.profile(point, self.pictures, grid), position, grid, self.blur)
        return patch if grid.ndim == self.geometry.ndim else patch[np.newaxis]


def placed(patch: Array, position: Position, geometry: Geometry) -> Array:
    """An image that holds a patch, with its middle pixel on the pixel nearest `position`. The edges may cut it."""
    image = np.zeros(geometry.shape)
    in_image, in_patch = _overlap(patch, position, geometry)
    image[in_image] = patch[in_patch]
    return image


def _overlap(patch: Array, position: Position, geometry: Geometry) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The part of an image that a patch at `position` covers, and the same part of the patch. It may be empty."""
    in_image, in_patch = [], []
    for centre, patch_length, image_length in zip(position, patch.shape, geometry.shape, strict=True):
        corner = round(centre) - patch_length // 2
        start = max(corner, 0)
        stop = max(min(corner + patch_length, image_length), start)
        in_image.append(slice(start, stop))
        in_patch.append(slice(start - corner, stop - corner))
    return tuple(in_image), tuple(in_patch)
