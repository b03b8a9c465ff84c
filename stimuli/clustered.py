"""Clustered lumpy backgrounds. A blob's tail spans the image, so every blob is summed at every pixel."""

from functools import cached_property

import numba
import numpy as np
from scipy import fft, ndimage

from ..protocols.backgrounds import ClusteredLumpy
from ..protocols.priors import Array
from .covariance import Covariance, Size, Stationary
from .spectra import blur_power

_BLOBS_AT_ONCE = 2**16
"""Pixel values worked on between passes, few enough to stay in the cache."""


@numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
def _distances(down: Array, across: Array, forms: Array, root: bool, elliptic: Array, squared: Array) -> None:
    """Fill (row, blob, column) with -alpha r^beta / L for beta = 1/2, or else with -alpha r / L and r²."""
    for row in range(down.shape[1]):
        for blob in range(down.shape[0]):
            dy = down[blob, row]
            xx, xy, yy = forms[blob, 0], forms[blob, 1] * dy, forms[blob, 2] * dy * dy
            dy2 = dy * dy + np.float32(1e-20)
            offsets, first, second = across[blob], elliptic[row, blob], squared[row, blob]
            if root:
                for column in range(len(offsets)):
                    dx = offsets[column]
                    first[column] = -np.sqrt(abs((xx * dx + xy) * dx + yy) / np.sqrt(dx * dx + dy2))
            else:
                for column in range(len(offsets)):
                    dx = offsets[column]
                    first[column] = -np.sqrt(abs((xx * dx + xy) * dx + yy))
                    second[column] = dx * dx + dy2


class ClusteredField:
    """Unless its edges are open, the image is part of a periodic field, and a pixel sees each blob's nearest copy."""

    def __init__(self, settings: ClusteredLumpy, size: Size, blur: float = 0) -> None:
        self.settings, self.size, self.blur = settings, size, blur
        self.domain = (2 * size[0], 2 * size[1]) if settings.edges == "extend" else size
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
        offsets = [places - centres[:, axis, None] for axis, places in enumerate((rows, columns))]
        if settings.edges != "open":
            offsets = [d - period * np.rint(d / period) for d, period in zip(offsets, self.domain, strict=True)]
        down, across = (np.ascontiguousarray(d, np.float32) for d in offsets)
        along, normal = ((settings.alpha / half_axis) ** 2 for half_axis in settings.half_axes)
        cos, sin = np.cos(angles), np.sin(angles)
        forms = [along * cos**2 + normal * sin**2, 2 * (along - normal) * cos * sin, along * sin**2 + normal * cos**2]
        form = np.stack(forms, axis=1).astype(np.float32)
        image = np.zeros((len(rows), len(columns)))
        step = max(1, _BLOBS_AT_ONCE // len(columns))
        for start in range(0, len(angles), step):
            part = slice(start, start + step)
            ones = np.ones(len(form[part]), np.float32)
            exponent, squared = np.empty((2, 1, len(ones), len(columns)), np.float32)
            for row, heights in enumerate(np.ascontiguousarray(down[part].T)):
                _distances(heights[:, None], across[part], form[part], settings.beta == 0.5, exponent, squared)
                if settings.beta != 0.5:
                    exponent *= np.power(squared, (settings.beta - 1) / 2, out=squared)
                    np.maximum(exponent, -80, out=exponent)
                image[row] += ones @ np.exp(exponent, out=exponent)[0]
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
