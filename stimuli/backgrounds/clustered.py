"""Clustered lumpy backgrounds. A blob's tail spans the image, so every blob is summed at every pixel."""

from functools import cached_property

import numba
import numpy as np
from scipy import ndimage

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.protocols.backgrounds import ClusteredLumpy
from readerlab.stimuli.backgrounds.base import BackgroundModel
from readerlab.stimuli.covariance import Covariance, Stationary

_BLOBS_AT_ONCE = 32
"""Few enough that their sum in single precision loses nothing that matters."""
_NEVER_WRAPS = 1e9
"""A period so long that a blob's nearest copy is always the blob itself."""


@numba.njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _decay(exponent: np.float32) -> np.float32:
    """exp(-exponent) to about 2e-6, as a short series to the 32nd power. Unlike the library's, it vectorises."""
    single = np.float32
    t = min(exponent, single(20)) * single(-1 / 32)
    value = single(1) + t * (
        single(1) + t * (single(1 / 2) + t * (single(1 / 6) + t * (single(1 / 24) + t * single(1 / 120))))
    )
    return value**32


@numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
def _blob_sum(down: Array, across: Array, forms: Array, powers: Array | None) -> Array:
    """Σ exp(-√(form) r^(beta - 1)), where a blob's quadratic form is (alpha r / L)².

    `down` and `across` hold each blob's offsets to the rows and the columns, and `forms` its coefficients of dx²,
    dx dy and dy². `powers` holds r^(beta - 1) as (blob, row, column), or None for the usual beta = 1/2, where
    square roots are quicker.
    """
    image = np.zeros((down.shape[1], across.shape[1]), np.float32)
    exponents = np.empty_like(image)
    sums, flat_exponents = image.reshape(-1), exponents.reshape(-1)
    # Two short loops keep the processor fuller than one long one.
    for blob in range(len(down)):
        offsets = across[blob]
        for row in range(len(image)):
            dy = down[blob, row]
            xx, xy, yy = forms[blob, 0], forms[blob, 1] * dy, forms[blob, 2] * dy * dy
            for column in range(len(offsets)):
                dx = offsets[column]
                form = abs((xx * dx + xy) * dx + yy)
                if powers is None:
                    exponents[row, column] = np.sqrt(form / np.sqrt(dx * dx + (dy * dy + np.float32(1e-20))))
                else:
                    exponents[row, column] = np.sqrt(form) * powers[blob, row, column]
        for pixel in range(len(sums)):
            sums[pixel] += _decay(flat_exponents[pixel])
    return image


@numba.njit(cache=True, nogil=True)
def _offsets(places: Array, centres: Array, period: float) -> Array:
    """The offset of each place from each blob's nearest copy, as (blob, place)."""
    offsets = places.reshape(1, -1) - centres.copy().reshape(-1, 1)
    return (offsets - period * np.rint(offsets / period)).astype(np.float32)


class ClusteredField(BackgroundModel):
    """Clusters of oriented blobs, each exp(-alpha r^beta / L(θ)) (Bochud, Abbey and Eckstein 1999).

    Unless its edges are open, the image is part of a periodic `domain`, and a pixel sees each blob's nearest copy.
    """

    def __init__(self, settings: ClusteredLumpy, geometry: Geometry, blur: float = 0) -> None:
        geometry.require_plane("A clustered lumpy background")
        if geometry.plane.pixel_sides != (1, 1):
            raise InputError("A clustered lumpy background needs square pixels. Give image.pixel_mm equal sides.")
        super().__init__(geometry, settings.level)
        self.settings = settings
        self.blur = blur
        self.domain = geometry.plane.doubled() if settings.edges == "extend" else geometry.plane
        self.is_stationary = settings.edges != "open"
        self.density = settings.clusters / geometry.pixels

    def draw(self, rng: np.random.Generator) -> Array:
        # The blur reaches in from pixels outside the image, so those are rendered too.
        margin = int(4 * self.blur + 0.5)
        height, width = self.geometry.plane.shape
        rows = np.arange(-margin, height + margin)
        columns = np.arange(-margin, width + margin)
        centres, angles = self.blobs(rng)
        blurred = ndimage.gaussian_filter(self.render(centres, angles, rows, columns), self.blur)
        image = blurred[margin : margin + height, margin : margin + width]
        return (image + self.level).astype(np.float32).reshape(self.geometry.shape)

    def blobs(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The blobs of one background: each one's row and column, and its angle."""
        height, width = self.domain.shape
        clusters = rng.poisson(self.density * height * width)
        cluster_of_blob = np.repeat(np.arange(clusters), rng.poisson(self.settings.blobs, clusters))
        cluster_centres = rng.random((clusters, 2)) * self.domain.shape - 0.5
        centres = cluster_centres[cluster_of_blob]
        centres += rng.normal(0, self.settings.cluster_sigma, centres.shape)
        cluster_angles = rng.uniform(0, np.pi, clusters)
        return centres, cluster_angles[cluster_of_blob]

    def render(self, centres: Array, angles: Array, rows: Array, columns: Array) -> Array:
        """The sum of blobs at the given rows and columns."""
        row_period, column_period = self.domain.shape if self.is_stationary else (_NEVER_WRAPS, _NEVER_WRAPS)
        forms = self._quadratic_forms(angles)
        image = np.zeros((len(rows), len(columns)))
        for start in range(0, len(angles), _BLOBS_AT_ONCE):
            batch = slice(start, start + _BLOBS_AT_ONCE)
            down = _offsets(rows, centres[batch, 0], row_period)
            across = _offsets(columns, centres[batch, 1], column_period)
            powers = None
            if self.settings.beta != 0.5:
                squared_distances = (down[..., None] ** 2 + np.float32(1e-20)) + across[:, None] ** 2
                powers = np.power(squared_distances, (self.settings.beta - 1) / 2, out=squared_distances)
            image += _blob_sum(down, across, forms[batch], powers)
        return self.settings.amplitude * image

    def _quadratic_forms(self, angles: Array) -> Array:
        """For a blob at each angle, the coefficients of dx², dx dy and dy² in (alpha r / L)²."""
        along = (self.settings.alpha / self.settings.half_axes[0]) ** 2
        across = (self.settings.alpha / self.settings.half_axes[1]) ** 2
        cos, sin = np.cos(angles), np.sin(angles)
        xx = along * cos**2 + across * sin**2
        xy = 2 * (along - across) * cos * sin
        yy = along * sin**2 + across * cos**2
        return np.stack([xx, xy, yy], axis=1).astype(np.float32)

    @property
    def mean(self) -> Array | None:
        if not self.is_stationary:
            return None
        blob_sum, _ = self._mean_blob
        return np.full(self.geometry.shape, self.level + self.density * self.settings.blobs * blob_sum)

    @property
    def covariance(self) -> Covariance | None:
        """That of a Neyman-Scott process: each blob with itself, and each pair of blobs in one cluster."""
        if not self.is_stationary:
            return None
        _, blob_power = self._mean_blob
        blobs = self.settings.blobs
        pairs = blobs + blobs**2 * self.domain.blur_power(self.settings.cluster_sigma)
        power = self.density * pairs * blob_power * self.domain.blur_power(self.blur)
        return Covariance(self.geometry, terms=(Stationary(np.array(power, ndmin=self.geometry.ndim)),))

    @cached_property
    def _mean_blob(self) -> tuple[float, Array]:
        """A blob's sum and its |FFT|², averaged over evenly spread angles and sub-pixel offsets.

        The offsets are the middles of an 8 x 8 grid. One nearer a pixel's centre would overweight the cusp.
        """
        count = 64
        offsets = (np.indices((8, 8)).reshape(2, count).T + 0.5) / 8
        turns = (np.arange(count) * 27 % count + 0.5) / count  # A step of 27 gives neighbours unlike angles.
        height, width = self.domain.shape
        total = 0.0
        power = np.zeros(self.domain.shape)
        for turn, (row, column) in zip(turns, offsets, strict=True):
            blob = self.render(np.array([[row, column]]), np.array([turn * np.pi]), np.arange(height), np.arange(width))
            total += blob.sum()
            power += np.abs(self.domain.fft(blob)) ** 2
        return total / count, power / count
