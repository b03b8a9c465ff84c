"""Making channels, and the eye filter. The families' formulas are in `readerlab.protocols.channels`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from readerlab.analysis.observers.validation import as_finite_array, require_choice, require_integer, require_number
from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array
from readerlab.protocols.channels import FAMILIES, ChannelOptions
from readerlab.protocols.section import spelled


def make_channels(
    family: str,
    size: Sequence[int],
    *,
    centre: str | Sequence[float] = "middle",
    count: int | None = None,
    width: float | None = None,
    scale: float = 1.0,
    first_index: int = 1,
    domain: str = "frequency",
) -> Array:
    """Make a family of channels, each of unit energy.

    Parameters
    ----------
    family : {"laguerre-gauss", "dense-dog", "sparse-dog", "square", "gabor"}
        The family. DOG stands for difference of Gaussians.
    size : tuple of int
        The images' rows and columns, after any slices. In a volume, r is the distance in voxels, and Gabor channels
        have no form.
    centre : {"middle", "half"} or tuple of float, default="middle"
        At (N - 1)/2 along each axis, at N/2, or at this row and column.
    count : int, optional
        The number of channels. By default it is 5, 10, 3, 4 or 40, in the families' order above.
    width : float, optional
        The width a of Laguerre-Gauss channels, in pixels. By default it is a quarter of the longer side.
    scale : float, default=1.0
        Stretches the channels by this factor.
    first_index : {0, 1}, default=1
        The index j of the first DOG channel.
    domain : {"frequency", "space"}, default="frequency"
        Where DOG channels are sampled. Sampled in frequency, they pass no mean.

    Returns
    -------
    ndarray of shape (channels, rows, columns)
        The channels. Any that is too fine or too coarse for the image to hold is zero.

    Examples
    --------
    >>> make_channels("laguerre-gauss", (64, 64), width=15).shape
    (5, 64, 64)
    """
    require_choice("channel family", spelled(family), FAMILIES)
    check_channel_options(count, width, scale, first_index, domain)
    if np.shape(size) not in ((2,), (3,)):
        raise InputError(f"size must be (rows, columns) or (slices, rows, columns), not {size!r}.")
    for side in size:
        require_integer("size", side, 1, limits.IMAGE_SIDE)
    geometry, chosen = Geometry(tuple(size)), FAMILIES[spelled(family)]
    chosen.require_form_for(geometry)
    grid = geometry if geometry.has_depth else geometry.plane
    options = ChannelOptions(
        grid,
        centre_position(centre, geometry)[-grid.ndim :],
        chosen.count(count),
        width or max(size[-2:]) / 4,
        scale,
        first_index,
        domain,
    )
    channels = np.fromiter(chosen.formula(options), np.dtype((float, grid.shape)), options.count)
    return scale_to_unit_energy(channels).reshape(-1, *geometry.shape)


def check_channel_options(count: int | None, width: float | None, scale: float, first_index: int, domain: str) -> None:
    """Refuse invalid values of these options of `make_channels`."""
    if count is not None:
        require_integer("count", count, 1, limits.CHANNELS)
    if width is not None:
        require_number("width", width, positive=True)
    require_number("scale", scale, positive=True)
    require_integer("first_index", first_index, 0, 1)
    require_choice("domain", domain, ("frequency", "space"))


def centre_position(centre: str | Sequence[float], geometry: Geometry) -> Position:
    """The position that the `centre` of `make_channels` stands for."""
    if isinstance(centre, str):
        require_choice("centre", centre, ("middle", "half"))
        return geometry.centre if centre == "middle" else tuple(length / 2 for length in geometry.shape)
    position = as_finite_array("centre", centre)
    if position.shape != (geometry.ndim,):
        raise InputError(f"centre must be a word, or a place along each of {geometry.ndim} axes, not {centre!r}.")
    if (position < -0.5).any() or (position > np.array(geometry.shape) - 0.5).any():
        raise InputError(f"The channels' centre, {centre!r}, lies outside images shaped {geometry.shape}.")
    return tuple(position.tolist())


def scale_to_unit_energy(channels: Array) -> Array:
    """Scale each channel in place, and return them. One that is as good as empty becomes zero."""
    norms = [np.linalg.norm(channel) for channel in channels]
    negligible = 1e-12 * max(norms)
    for channel, norm in zip(channels, norms, strict=True):
        channel /= norm if norm > negligible else np.inf
    return channels


def moved_from_middle(channels: Array, position: Position) -> Array:
    """Channels that were centred on the image, moved to `position`."""
    middle = Geometry(channels.shape[1:]).centre
    return ndimage.shift(channels, (0, *np.subtract(position, middle)), order=1)


def centroid(signal: Array) -> Position:
    """The centre of a signal's energy."""
    return tuple(float(place) for place in ndimage.center_of_mass(signal**2))


def matched_width(signal: Array, centre: Position, in_plane: bool = False) -> float:
    """The Laguerre-Gauss width whose first channel spreads its energy as far as the signal does.

    `in_plane` is for two-dimensional channels on the slices of a volume.
    """
    geometry, energy = Geometry(signal.shape), signal**2
    if geometry.is_volume and (in_plane or not geometry.has_depth):
        geometry, energy, centre = geometry.plane, energy.sum(axis=0), centre[1:]
    spread = np.average(geometry.distances(centre) ** 2, weights=energy)
    return float(max(np.sqrt(4 * np.pi / geometry.ndim * spread), 1.0))


def partial_least_squares(signal: Array, apply_covariance: Callable[[Array], Array], count: int) -> Array:
    """PLS weights, which for two classes are the orthonormalised sequence s, K s, K² s, ..."""
    channels = [signal / np.linalg.norm(signal)]
    while len(channels) < count:
        candidate = apply_covariance(channels[-1])
        original_norm = np.linalg.norm(candidate)
        for _ in range(2):  # A second pass removes what rounding left.
            for earlier in channels:
                candidate = candidate - np.vdot(earlier, candidate) * earlier
        if np.linalg.norm(candidate) <= 1e-9 * original_norm:
            break
        channels.append(candidate / np.linalg.norm(candidate))
    return np.stack(channels)


def eye_filter(geometry: Geometry, pixels_per_degree: float, peak: float, rise: float, fall: float) -> Array:
    """f^rise exp(-c f^fall) on a slice's FFT grid, with c set to put its peak of 1 at `peak` cycles per degree."""
    frequency = geometry.plane.radial_frequency() * pixels_per_degree / peak
    return frequency**rise * np.exp(rise / fall * (1 - frequency**fall))
