"""Clustered lumpy backgrounds. A blob's tail spans the image, so every blob is summed at every pixel."""

from functools import cached_property

import numba
import numpy as np
from scipy import fft, ndimage

from readerlab.core.types import Array
from readerlab.protocols.backgrounds import ClusteredLumpy
from readerlab.stimuli.covariance import Covariance, Size, Stationary
from readerlab.stimuli.spectra import blur_power

_BLOBS_AT_ONCE = 32
"""Few enough that their sum in single precision loses nothing that matters."""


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

    `powers` holds r^(beta - 1) as (blob, row, column). For the usual beta = 1/2, square roots are quicker.
    """
    image = np.zeros((down.shape[1], across.shape[1]), np.float32)
    for blob in range(len(down)):
        offsets = across[blob]
        for row in range(len(image)):
            dy, sums = down[blob, row], image[row]
            xx, xy, yy = forms[blob, 0], forms[blob, 1] * dy, forms[blob, 2] * dy * dy
            for column in range(len(offsets)):
                dx = offsets[column]
                form = abs((xx * dx + xy) * dx + yy)
                if powers is None:
                    sums[column] += _decay(np.sqrt(form / np.sqrt(dx * dx + (dy * dy + np.float32(1e-20)))))
                else:
                    sums[column] += _decay(np.sqrt(form) * powers[blob, row, column])
    return image


@numba.njit(cache=True)
def _offsets(places: Array, centres: Array, period: float) -> Array:
    """(blob, place): from each blob's nearest copy."""
    offsets = places.reshape(1, -1) - centres.copy().reshape(-1, 1)
    return (offsets - period * np.rint(offsets / period)).astype(np.float32)


class ClusteredField:
    """Unless its edges are open, the image is part of a periodic field, and a pixel sees each blob's nearest copy."""

    def __init__(self, settings: ClusteredLumpy, size: Size, blur: float = 0) -> None:
        self.settings, self.size, self.blur = settings, size, blur
        self.domain = (2 * size[0], 2 * size[1]) if settings.edges == "extend" else size
        self._periods = (1e9, 1e9) if settings.edges == "open" else self.domain
        self.density = settings.clusters / (size[0] * size[1])

    def blobs(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Each blob's row and column, and its angle."""
        clusters = rng.poisson(self.density * self.domain[0] * self.domain[1])
        owners = np.repeat(np.arange(clusters), rng.poisson(self.settings.blobs, clusters))
        centres = (rng.random((clusters, 2)) * self.domain - 0.5)[owners]
        centres += rng.normal(0, self.settings.cluster_sigma, centres.shape)
        return centres, rng.uniform(0, np.pi, clusters)[owners]

    def render(self, centres: Array, angles: Array, rows: Array, columns: Array) -> Array:
        """The sum of blobs at the given rows and columns."""
        settings = self.settings
        along, normal = ((settings.alpha / half_axis) ** 2 for half_axis in settings.half_axes)
        cos, sin = np.cos(angles), np.sin(angles)
        forms = [along * cos**2 + normal * sin**2, 2 * (along - normal) * cos * sin, along * sin**2 + normal * cos**2]
        form = np.stack(forms, axis=1).astype(np.float32)
        image = np.zeros((len(rows), len(columns)))
        for start in range(0, len(angles), _BLOBS_AT_ONCE):
            part, powers = slice(start, start + _BLOBS_AT_ONCE), None
            down, across = map(_offsets, (rows, columns), centres[part].T, self._periods)
            if settings.beta != 0.5:
                powers = (down[..., None] ** 2 + np.float32(1e-20)) + across[:, None] ** 2
                np.power(powers, (settings.beta - 1) / 2, out=powers)
            image += _blob_sum(down, across, form[part], powers)
        return settings.amplitude * image

    def draw(self, rng: np.random.Generator) -> Array:
        margin = int(4 * self.blur + 0.5)
        image = self.render(*self.blobs(rng), *(np.arange(-margin, side + margin) for side in self.size))
        image = ndimage.gaussian_filter(image, self.blur)[
            margin : margin + self.size[0], margin : margin + self.size[1]
        ]
        return (image + self.settings.level).astype(np.float32)

    @cached_property
    def _blob_power(self) -> tuple[float, Array]:
        """A blob's sum and |FFT|², averaged over evenly spread angles and sub-pixel offsets."""
        from scipy.stats.qmc import Sobol

        lattice = Sobol(3, scramble=False).random(64) + 1 / 128
        total, power = 0.0, np.zeros(self.domain)
        for turn, *offset in lattice:
            blob = self.render(np.array([offset]), np.array([turn * np.pi]), *map(np.arange, self.domain))
            total, power = total + blob.sum(), power + np.abs(fft.fft2(blob)) ** 2
        return total / len(lattice), power / len(lattice)

    @property
    def mean(self) -> Array | None:
        if self.settings.edges == "open":
            return None
        return np.full(self.size, self.settings.level + self.density * self.settings.blobs * self._blob_power[0])

    @property
    def covariance(self) -> Covariance | None:
        """A Neyman-Scott process: each blob with itself, and each pair of blobs in one cluster."""
        if self.settings.edges == "open":
            return None
        blobs = self.settings.blobs
        pairs = blobs + blobs**2 * blur_power(self.domain, self.settings.cluster_sigma)
        power = self.density * pairs * self._blob_power[1] * blur_power(self.domain, self.blur)
        return Covariance(self.size, 0.0, (Stationary(power),))
