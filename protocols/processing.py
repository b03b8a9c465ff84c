"""The steps of `process`, which act on finished images. Each kind has a builder in `stimuli/processing/building.py`."""

import math
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, ConfigDict, SerializeAsAny, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.protocols.section import Distance, Family, Length, Positive, about


class Processing(Family):
    """One step of `process = [{ ... }, { ... }]`. The steps act in turn, after the noise."""

    is_linear: ClassVar[bool] = False
    """Whether the step has a `gain`, from which the processed images' mean and covariance follow."""

    each_slice: bool = about("Treat each slice of a volume as an image of its own.", False)


class GaussianFilter(Processing):
    """Smoothing by a Gaussian. It is linear."""

    is_linear = True

    kind: Literal["gaussian"] = "gaussian"
    sigma: Distance = about("SD of the Gaussian. 0 changes nothing.", le=256)


class UnsharpMask(Processing):
    """image + amount × (image - smoothed image). It is linear."""

    is_linear = True

    kind: Literal["unsharp"] = "unsharp"
    sigma: Length = about("SD of the smoothing Gaussian.", 1.0, le=256)
    amount: Positive = about("How much of the detail is added.", 1.0, le=1000)


class MedianFilter(Processing):
    """The median of a square or a cube around each pixel."""

    kind: Literal["median"] = "median"
    size: Length = about("Its width. Along each axis, it covers the nearest odd number of pixels.", 3.0, le=49)

    def window(self, geometry: Geometry) -> tuple[int, ...]:
        """The pixels that it covers along each axis of a grid."""
        return tuple(2 * int(pixels / 2) + 1 for pixels in geometry.spread(self.size))


class TotalVariation(Processing):
    """Chambolle's total-variation denoising, from scikit-image."""

    kind: Literal["total-variation"] = "total-variation"
    weight: Positive = about("In pixel values. More is smoother: start near the noise's SD.")


class NonLocalMeans(Processing):
    """Non-local means, from scikit-image."""

    kind: Literal["non-local-means"] = "non-local-means"
    h: Positive = about("In pixel values. More is smoother: start near the noise's SD.")
    patch_size: int = about("Width of the patches that are compared, in pixels.", 7, ge=3, le=31)
    patch_distance: int | None = about(
        "How far to look for like patches, in pixels. Default: 11, or 3 in a volume.", None, ge=1, le=31
    )

    def distance(self, geometry: Geometry) -> int:
        """How far it looks on a grid. A volume has far more patches within any distance."""
        return self.patch_distance or (3 if geometry.has_depth else 11)


class PluginStep(Processing):
    """Your own function of a batch of images. Any other keys are passed to it as keyword arguments."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["plugin"] = "plugin"
    name: str = about("What the function is called in a loaded plug-in.", max_length=limits.NAME_CHARACTERS)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        """Only the user's function knows which keys are right."""
        for key, value in table.items():
            if not _is_plain(value):
                raise InputError(
                    f"'{key}' must be a number, text, true or false, or a list or table of those, so that a study can "
                    "store it. Build anything else into the function."
                )
        return table | {"kind": "plugin"}

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of the user's function."""
        return dict(self.model_extra or {})


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))


AnyProcessing = Annotated[SerializeAsAny[Processing], BeforeValidator(Processing.pick)]
