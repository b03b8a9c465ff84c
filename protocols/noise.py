"""The `[noise]` table."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, SerializeAsAny

from readerlab.protocols.section import Family, NonNegative, Positive, about
from readerlab.protocols.spectra import AnySpectrum


class Noise(Family):
    """Noise added after blur. Write `[[noise]]` twice for a mixture."""

    default_kind: ClassVar[str] = "gaussian"


class GaussianNoise(Noise):
    """Additive noise, white unless it has a spectrum."""

    kind: Literal["gaussian"] = "gaussian"
    sigma: NonNegative = about("SD of a pixel.")
    spectrum: AnySpectrum | None = about("Makes the noise correlated.", None)
    slice_correlation: float | None = about(
        "In a volume, slices k apart are correlated by this to the power k, and `spectrum` holds within each slice. "
        "Default: white noise is independent, and a spectrum is three-dimensional.",
        None,
        gt=-1,
        lt=1,
    )
    edges: Literal["extend", "wrap"] = about("`wrap` makes correlated noise periodic.", "extend")


class PoissonNoise(Noise):
    """Photon noise: a pixel is gain × Poisson(mean / gain). It is drawn before any Gaussian noise."""

    kind: Literal["poisson"] = "poisson"
    gain: Positive = about("Pixel value of one photon.", 1.0)


AnyNoise = Annotated[SerializeAsAny[Noise], BeforeValidator(Noise.pick)]
