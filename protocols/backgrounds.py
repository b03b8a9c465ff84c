"""The `[background]` and `[noise]` tables, and the spectra that both can have."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, SerializeAsAny

from readerlab.core import limits
from readerlab.core.types import Range
from readerlab.protocols.imports import Cutting
from readerlab.protocols.section import DataFile, Family, ImageFiles, Length, NonNegative, PatientFiles, Positive, about

_EDGES = (
    "`extend`: stationary, and opposite edges are unrelated. `wrap`: periodic. "
    "`open`: centres stay inside the image, and nothing wraps."
)


class Spectrum(Family):
    """The shape of a noise power spectrum P(f), with f in cycles per pixel."""


class PowerLawSpectrum(Spectrum):
    """P = 1 / f^exponent."""

    kind: Literal["power-law"] = "power-law"
    exponent: float = about("About 3 for mammograms.", 3.0, ge=-6, le=6)


class BandPassSpectrum(Spectrum):
    """P = f exp(-f² / 2 peak²): a ramp under a roll-off, as in filtered back-projection CT."""

    kind: Literal["band-pass"] = "band-pass"
    peak: float = about("Frequency of the most power, in cycles per pixel.", 0.15, ge=0.005, le=0.5)


class LowPassSpectrum(Spectrum):
    """White noise smoothed by a Gaussian."""

    kind: Literal["low-pass"] = "low-pass"
    length: Length = about("SD of the smoothing Gaussian.", le=256)


class FileSpectrum(Spectrum):
    """A measured radial spectrum."""

    kind: Literal["file"] = "file"
    file: DataFile = about("Table with columns `frequency` and `power`.")
    per_mm: bool = about("The frequencies are in cycles per mm.", False)


class ImagesSpectrum(Spectrum):
    """The two-dimensional spectrum of example images."""

    kind: Literal["images"] = "images"
    files: ImageFiles = about("Images of noise alone, all of one size.")


AnySpectrum = Annotated[SerializeAsAny[Spectrum], BeforeValidator(Spectrum.pick)]


class Background(Family):
    """What lies under the signal."""

    default_kind: ClassVar[str] = "flat"
    level: float = about("Constant added to every pixel.", 0.0, gt=-1e15, lt=1e15)


class Flat(Background):
    """A constant."""

    kind: Literal["flat"] = "flat"


class Lumpy(Background):
    """A Poisson number of Gaussian lumps."""

    kind: Literal["lumpy"] = "lumpy"
    count: Positive = about("Mean number of lumps within the image's area.", 200.0, le=limits.LUMPS)
    amplitude: Positive = about("Peak of a lump.", 10.0)
    sigma: Length = about("SD of a lump.", 7.0)
    edges: Literal["extend", "wrap", "open"] = about(_EDGES, "extend")


class ClusteredLumpy(Background):
    """Clusters of blobs exp(-alpha r^beta / L(θ)), with one angle per cluster (Bochud, Abbey and Eckstein 1999)."""

    kind: Literal["clustered-lumpy"] = "clustered-lumpy"
    clusters: Positive = about("Mean number of clusters within the image's area.", 150.0, le=limits.LUMPS / 10)
    blobs: Positive = about("Mean number of blobs in a cluster.", 20.0, le=200)
    cluster_sigma: Length = about("SD of a blob's offset from its cluster.", 12.0)
    half_axes: tuple[Length, Length] = about("The ellipse whose radius is L(θ).", (5.0, 2.0))
    alpha: Positive = about("Rate of decay.", 2.1)
    beta: Positive = about("Power of the distance.", 0.5, le=4)
    amplitude: Positive = about("Peak of a blob.", 1.0)
    edges: Literal["extend", "wrap", "open"] = about(_EDGES, "extend")


class Texture(Background):
    sigma: Positive = about("SD of a pixel, before blur.")
    edges: Literal["extend", "wrap"] = about("`wrap` makes the image periodic.", "extend")


class PowerLaw(Texture):
    """Mammography-like Gaussian texture."""

    kind: Literal["power-law"] = "power-law"
    exponent: float = about("P = 1 / f^exponent.", 3.0, ge=-6, le=6)


class GaussianTexture(Texture):
    """Gaussian texture of any spectrum."""

    kind: Literal["gaussian"] = "gaussian"
    spectrum: AnySpectrum = about("See the spectra below.")


class RealBackground(Background, Cutting):
    """Your own images. Each region is used once."""

    kind: Literal["images"] = "images"
    files: PatientFiles | None = about("File, folder or pattern, or a list of them.", None)
    manifest: PatientFiles | None = about("Table of files and patients, instead of `files`.", None)
    tile: bool = about("Cut every image into as many regions as fit.", False)
    within: tuple[Range, Range] | None = about("Tile only `[[x0, x1], [y0, y1]]`.", None)


class Noise(Family):
    """Noise added after blur. Write `[[noise]]` twice for a mixture."""

    default_kind: ClassVar[str] = "gaussian"


class GaussianNoise(Noise):
    """Additive noise, white unless it has a spectrum."""

    kind: Literal["gaussian"] = "gaussian"
    sigma: NonNegative = about("SD of a pixel.")
    spectrum: AnySpectrum | None = about("Makes the noise correlated.", None)
    edges: Literal["extend", "wrap"] = about("`wrap` makes correlated noise periodic.", "extend")


class PoissonNoise(Noise):
    """Photon noise: a pixel is gain × Poisson(mean / gain). It is drawn before any Gaussian noise."""

    kind: Literal["poisson"] = "poisson"
    gain: Positive = about("Pixel value of one photon.", 1.0)


AnyBackground = Annotated[SerializeAsAny[Background], BeforeValidator(Background.pick)]
AnyNoise = Annotated[SerializeAsAny[Noise], BeforeValidator(Noise.pick)]
