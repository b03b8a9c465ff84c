"""The `[background]` table. Each kind that is drawn has a builder in `stimuli/backgrounds/building.py`."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, SerializeAsAny, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.types import Range
from readerlab.protocols.imports import Cutting
from readerlab.protocols.section import Family, Length, PatientFiles, Positive, about
from readerlab.protocols.spectra import AnySpectrum

_EDGES = (
    "`extend`: stationary, and opposite edges are unrelated. `wrap`: periodic. "
    "`open`: centres stay inside the image, and nothing wraps."
)


class Background(Family):
    """What lies under the signal."""

    default_kind: ClassVar[str] = "flat"
    slow_to_draw: ClassVar[bool] = False
    """Whether an image takes so long that fewer should be made at a time."""
    from_files: ClassVar[bool] = False
    """Whether the backgrounds are read from the user's images, rather than drawn."""

    level: float = about("Constant added to every pixel.", 0.0, gt=-1e15, lt=1e15)

    @property
    def variation(self) -> float:
        """The size of the background's features in pixel values, or 0 if it states none."""
        return 0.0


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

    @property
    def variation(self) -> float:
        return self.amplitude


class ClusteredLumpy(Background):
    """Clusters of blobs exp(-alpha r^beta / L(θ)), with one angle per cluster (Bochud, Abbey and Eckstein 1999)."""

    slow_to_draw = True

    kind: Literal["clustered-lumpy"] = "clustered-lumpy"
    clusters: Positive = about("Mean number of clusters within the image's area.", 150.0, le=limits.LUMPS // 10)
    blobs: Positive = about("Mean number of blobs in a cluster.", 20.0, le=200)
    cluster_sigma: Length = about("SD of a blob's offset from its cluster.", 12.0)
    half_axes: tuple[Length, Length] = about("The ellipse whose radius is L(θ).", (5.0, 2.0))
    alpha: Positive = about("Rate of decay.", 2.1)
    beta: Positive = about("Power of the distance.", 0.5, le=4)
    amplitude: Positive = about("Peak of a blob.", 1.0)
    edges: Literal["extend", "wrap", "open"] = about(_EDGES, "extend")

    @property
    def variation(self) -> float:
        return self.amplitude


class Texture(Background):
    """What the Gaussian textures share."""

    sigma: Positive = about("SD of a pixel, before blur.")
    edges: Literal["extend", "wrap"] = about("`wrap` makes the image periodic.", "extend")

    @property
    def variation(self) -> float:
        return self.sigma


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

    from_files = True

    kind: Literal["images"] = "images"
    files: PatientFiles | None = about("File, folder or pattern, or a list of them.", None)
    manifest: PatientFiles | None = about("Table of files and patients, instead of `files`.", None)
    tile: bool = about("Cut every image into as many regions as fit.", False)
    within: tuple[Range, ...] | None = about(
        "Tile only `[[x0, x1], [y0, y1]]`, and in a volume `[z0, z1]`.", None, min_length=2, max_length=3
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.files) == bool(self.manifest):
            raise InputError("give either 'files' or a 'manifest'.")
        return self


AnyBackground = Annotated[SerializeAsAny[Background], BeforeValidator(Background.pick)]
