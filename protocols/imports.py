"""The keys that bring in the user's own images: the `[images]` table, and those it shares with real backgrounds."""

from typing import Any, ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import PLANE_AXES
from readerlab.protocols.factors import Level
from readerlab.protocols.section import PatientFiles, Section, about


class Cutting(Section):
    """How images from files are chosen, cut and grouped by patient."""

    ready_made: ClassVar[bool] = False
    """Whether the files hold both classes, rather than backgrounds for readerlab's signals."""

    regions: tuple[dict[str, float], ...] = about(
        "Centres to cut `image.size` around, as `{ x = 160, y = 94 }`, with `z` in a volume. `name` names one, and "
        "other keys are its signal's true parameters.",
        (),
    )
    jitter: int = about(
        "Shift each cut by up to this many pixels, which makes the signal's position random.",
        0,
        ge=0,
        le=limits.IMAGE_SIDE,
    )
    jitter_z: int = about("Likewise, by up to this many slices of a volume.", 0, ge=0, le=limits.IMAGE_SIDE)
    subtract_mean: bool = about("Level each image, as it is cut, by subtracting its own mean.", False)
    group: Literal["patient", "file", "image", "region"] = about(
        "What counts as one patient. `patient`: the manifest's column, else the DICOM patient, else a NIfTI or "
        "MetaImage volume, else each of a class's several stacks or folders, else each image. `region`: each "
        "tile or region that is cut, as from a uniform phantom.",
        "patient",
    )
    signal_as_shown: bool = about(
        "The position in `[signal]` is in the images as they are shown, and not in a turned volume's own voxels.", False
    )
    z_order: Literal["position", "instance"] | None = about(
        "How a `z` or a manifest's `slice` counts a DICOM series' slices, from 0: by `position`, as ITK does, or by "
        "`instance` number, as most viewers do. It is needed where the two orders differ.",
        None,
    )
    condition: str | None = about("Use the manifest's rows of this condition. Default: those of the same name.", None)
    columns: dict[str, str] = about(
        'What the manifest\'s columns hold, where their names don\'t say: `{ patient = "donor", dose = "ignore" }`.', {}
    )

    factors: tuple[str, ...] = about(
        "The manifest's columns that are factors. Each combination of their levels makes a condition, as does each of "
        "a pattern's `{placeholders}`.",
        (),
    )
    select: dict[str, Level] = about(
        'Use only the files with these levels, as `{ recon = "fbp" }`. Default: the condition\'s own levels.', {}
    )
    same_scans: tuple[str, ...] = about(
        "The factors whose levels are made from the same scans, in the same order, so that their cases pair.", ()
    )

    @field_validator("regions", mode="before")
    @classmethod
    def _without_names(cls, regions: Any) -> Any:
        """A region's name matters only as the level of a factor."""
        if not isinstance(regions, list) or not all(isinstance(region, dict) for region in regions):
            return regions
        return [{key: value for key, value in region.items() if key != "name"} for region in regions]

    @model_validator(mode="after")
    def _regions_have_centres(self) -> Self:
        if not all(set(PLANE_AXES) <= set(region) for region in self.regions):
            raise InputError(f"each of the regions needs {' and '.join(sorted(PLANE_AXES))}.")
        return self

    @model_validator(mode="after")
    def _manifest_keys_have_a_manifest(self) -> Self:
        if self.condition and not getattr(self, "manifest", None):
            raise InputError("'condition' chooses rows of a manifest, but there is none.")
        return self


class ImportedImages(Cutting):
    """Ready-made images of both classes, used instead of `[background]` and `[noise]`."""

    ready_made = True
    # A tile of a ready-made image could lack its signal.
    tile: ClassVar[bool] = False
    within: ClassVar[None] = None

    present: PatientFiles | None = about("File, folder or pattern, or a list of them.", None)
    absent: PatientFiles | None = about("Likewise, without the signal.", None)
    manifest: PatientFiles | None = about("Table of files, truth and patients, instead of the two above.", None)
    pad: bool = about(
        "Show each image whole, padded at its far edges up to `image.size`, instead of cutting it.", False
    )
    region_factor: str | None = about(
        "Make each region a condition, as a level of the factor with this name. By default regions are pooled.", None
    )
    pairing: Literal["order", "random"] | None = about(
        "`order` pairs the nth present image with the nth absent one, as case n. "
        "Default: the manifest's `pair` column, else `random`.",
        None,
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        only_classes = self.present and self.absent and not self.manifest
        only_manifest = self.manifest and not self.present and not self.absent
        if not (only_classes or only_manifest):
            raise InputError("give either both 'present' and 'absent', or a 'manifest'.")
        if self.pad and (self.regions or self.jitter or self.jitter_z):
            raise InputError("'pad' shows each image whole, so it goes with neither regions nor jitter.")
        return self
