"""The steps of `process`, which act on finished images. Each kind has a builder in `stimuli/processing/building.py`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, SerializeAsAny, model_validator

from readerlab.core import limits
from readerlab.protocols.section import Family, Length, Positive, about


class Processing(Family):
    """One step of `process = [{ ... }, { ... }]`. The steps act in turn, after the noise."""

    each_slice: bool = about("Treat each slice of a volume as an image of its own.", False)


class GaussianFilter(Processing):
    """Smoothing by a Gaussian. It is linear."""

    kind: Literal["gaussian"] = "gaussian"
    sigma: Length = about("SD of the Gaussian.", le=256)


class UnsharpMask(Processing):
    """image + amount × (image - smoothed image). It is linear."""

    kind: Literal["unsharp"] = "unsharp"
    sigma: Length = about("SD of the smoothing Gaussian.", 1.0, le=256)
    amount: Positive = about("How much of the detail is added.", 1.0, le=1000)


class MedianFilter(Processing):
    """The median of a square or a cube around each pixel."""

    kind: Literal["median"] = "median"
    size: Length = about("Its width. Along each axis, it covers the nearest odd number of pixels.", 3.0, le=31)


class TotalVariation(Processing):
    """Chambolle's total-variation denoising, from scikit-image."""

    kind: Literal["total-variation"] = "total-variation"
    weight: Positive = about("In pixel values. More is smoother: start near the noise's SD.")


class NonLocalMeans(Processing):
    """Non-local means, from scikit-image."""

    kind: Literal["non-local-means"] = "non-local-means"
    h: Positive = about("In pixel values. More is smoother: start near the noise's SD.")
    patch_size: int = about("Width of the patches that are compared, in pixels.", 7, ge=3, le=31)
    patch_distance: int = about("How far to look for like patches, in pixels.", 11, ge=1, le=31)


class PluginStep(Processing):
    """Your own function of a batch of images. Any other keys are passed to it as keyword arguments."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["plugin"] = "plugin"
    name: str = about("What the function is called in a loaded plug-in.", max_length=limits.NAME_CHARACTERS)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        """Only the user's function knows which keys are right."""
        return table | {"kind": "plugin"}

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of the user's function."""
        return dict(self.model_extra or {})


AnyProcessing = Annotated[SerializeAsAny[Processing], BeforeValidator(Processing.pick)]
