"""Channel families. Frequencies are in cycles per pixel, and every channel has unit energy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft, special

from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array
from readerlab.protocols.section import spelled
from readerlab.stimuli.covariance import Size
from readerlab.stimuli.spectra import radial_frequency


@dataclass(frozen=True)
class Layout:
    size: Size
    centre: tuple[float, float]
    count: int | None
    width: float
    scale: float
    first_index: int
    domain: str

    @property
    def offsets(self) -> tuple[Array, Array]:
        """In y and x, shrunk so that the channels come out stretched by `scale`."""
        rows, columns = ((np.arange(side) - at) / self.scale for side, at in zip(self.size, self.centre, strict=True))
        return rows[:, None], columns

    @property
    def radius(self) -> Array:
        return np.hypot(*self.offsets)

    def octaves(self, bands: int) -> Array:
        """(band, low and high edge), ending at a quarter cycle per pixel."""
        return 0.25 / 2.0 ** (np.arange(bands, 0, -1)[:, None] - [0, 1])


def _laguerre_gauss(layout: Layout) -> Array:
    """exp(-π r² / a²) L_j(2π r² / a²)"""
    u = 2 * np.pi * (layout.radius / layout.width) ** 2
    return np.stack([np.exp(-u / 2) * special.eval_laguerre(j, np.minimum(u, 1500)) for j in range(layout.count or 5)])


def _dog(layout: Layout, count: int, first_sigma: float, ratio: float, q: float) -> Array:
    """exp(-f² / 2 Q² s²) - exp(-f² / 2 s²), with s = first_sigma × ratio^j."""
    s = first_sigma * ratio ** (np.arange(layout.count or count) + layout.first_index)[:, None, None]
    if layout.domain == "space":
        wide, narrow = (sd**2 * np.exp(-2 * (np.pi * sd * layout.radius) ** 2) for sd in (q * s, s))
        return wide - narrow
    frequency = radial_frequency(layout.size) * layout.scale
    down, across = (np.exp(-2j * np.pi * fft.fftfreq(n) * at) for n, at in zip(layout.size, layout.centre, strict=True))
    profile = np.exp(-((frequency / (q * s)) ** 2) / 2) - np.exp(-((frequency / s) ** 2) / 2)
    return fft.ifft2(profile * np.outer(down, across)).real


def _square(layout: Layout) -> Array:
    """Rings of frequency, an octave wide."""
    radius = np.maximum(layout.radius, 1e-9)
    bands = layout.octaves(layout.count or 4)
    return (
        np.stack(
            [
                high * special.j1(2 * np.pi * high * radius) - low * special.j1(2 * np.pi * low * radius)
                for low, high in bands
            ]
        )
        / radius
    )


def _gabor(layout: Layout) -> Array:
    """Two phases, then octave bands, then five angles."""
    if (layout.count or 40) % 10:
        raise InputError("Gabor channels come in tens: five angles and two phases for each band.")
    dy, dx = layout.offsets
    return np.stack(
        [
            np.exp(-((np.pi * (high - low) * layout.radius) ** 2) / (4 * np.log(2)))
            * np.cos(np.pi * (low + high) * (dy * np.cos(angle) + dx * np.sin(angle)) + phase)
            for phase in (0, np.pi / 2)
            for low, high in layout.octaves((layout.count or 40) // 10)
            for angle in np.arange(5) * np.pi / 5
        ]
    )


FAMILIES: dict[str, Callable[[Layout], Array]] = {
    "laguerre-gauss": _laguerre_gauss,
    "dense-dog": lambda layout: _dog(layout, 10, 0.005, 1.4, 1.67),
    "sparse-dog": lambda layout: _dog(layout, 3, 0.015, 2.0, 2.0),
    "square": _square,
    "gabor": _gabor,
}


def unit_energy(channels: Array) -> Array:
    """Channels too fine or too coarse for the image to hold stay zero."""
    norms = np.linalg.norm(channels, axis=(1, 2), keepdims=True)
    return np.divide(channels, norms, out=np.zeros(channels.shape), where=norms > 1e-12 * norms.max())


def make_channels(
    family: str,
    size: Size,
    *,
    centre: Any = "middle",
    count: int | None = None,
    width: float | None = None,
    scale: float = 1.0,
    first_index: int = 1,
    domain: str = "frequency",
) -> Array:
    """(channel, row, column). `centre` is (row, column), "middle" for (N - 1)/2, or "half" for N/2.

    >>> make_channels("laguerre-gauss", (64, 64), width=15).shape
    (5, 64, 64)
    """
    if spelled(family) not in FAMILIES:
        raise unknown("channel family", family, FAMILIES)
    if isinstance(centre, str):
        centre = tuple((side - (centre != "half")) / 2 for side in size)
    layout = Layout(size, centre, count, width or max(size) / 4, scale, first_index, domain)
    return unit_energy(FAMILIES[spelled(family)](layout))


def matched_width(signal: Array, centre: tuple[float, float]) -> float:
    """The Laguerre-Gauss width whose first channel spreads its energy as far as the signal does."""
    rows, columns = np.ogrid[: signal.shape[0], : signal.shape[1]]
    spread = np.sum(signal**2 * ((rows - centre[0]) ** 2 + (columns - centre[1]) ** 2)) / np.sum(signal**2)
    return float(max(np.sqrt(2 * np.pi * spread), 1.0))


def partial_least_squares(signal: Array, covariance: Callable[[Array], Array], count: int) -> Array:
    """PLS weights, which for two classes are the orthonormalised sequence s, K s, K² s, ..."""
    channels = [signal / np.linalg.norm(signal)]
    while len(channels) < count:
        new = covariance(channels[-1])
        whole = np.linalg.norm(new)
        for old in channels * 2:  # A second pass removes what rounding left.
            new = new - np.vdot(old, new) * old
        if np.linalg.norm(new) < 1e-9 * whole:
            break
        channels.append(new / np.linalg.norm(new))
    return np.stack(channels)


def eye_filter(size: Size, pixels_per_degree: float, peak: float, rise: float = 1.3, fall: float = 2.0) -> Array:
    """f^rise exp(-c f^fall) on the FFT grid, with c set to put its peak of 1 at `peak` cycles per degree."""
    frequency = radial_frequency(size) * pixels_per_degree / peak
    return frequency**rise * np.exp(rise / fall * (1 - frequency**fall))
