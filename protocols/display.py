"""The `[display]` table: how pixel values become light, and what readers may change about that."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import Shape
from readerlab.protocols.section import DataFile, Positive, Section, about, spelled

Tool = Literal["window", "zoom", "pan"]
TOOLS: tuple[Tool, ...] = ("window", "zoom", "pan")
_MOST_PRESETS = 8
_LARGEST_REGION = 192


def is_whole_image(shape: Shape) -> bool:
    """Whether an image from a file is large enough to be a whole clinical one, rather than a region cut from one."""
    return max(shape[-2:]) > _LARGEST_REGION


class WindowPreset(Section):
    """A window that readers can pick by name."""

    name: Annotated[str, Field(min_length=1, max_length=30)] = about("What readers see it called.")
    window: Positive = about("Width of the values shown.")
    level: float = about("Value shown as mid-grey.")


CT_PRESETS = (
    WindowPreset(name="soft tissue", window=400, level=40),
    WindowPreset(name="lung", window=1500, level=-600),
    WindowPreset(name="bone", window=1800, level=400),
    WindowPreset(name="brain", window=80, level=40),
    WindowPreset(name="liver", window=150, level=60),
)
"""Usual windows for images in Hounsfield units."""


def _named_preset(preset: Any) -> Any:
    if not isinstance(preset, str):
        return preset
    known = {spelled(usual.name): usual for usual in CT_PRESETS}
    if spelled(preset) not in known:
        raise unknown("CT preset", preset, known)
    return known[spelled(preset)]


def _spelled_tools(tools: Any) -> Any:
    return [spelled(tool) for tool in tools] if isinstance(tools, list) else tools


class Display(Section):
    """How pixel values become light. Conditions in the same units share their automatic window's width."""

    window: Positive | None = about(
        "Width of the values shown. Default: from a sample of the images. Whole images that readers may window "
        "start with their DICOM files' own, or for CT with that for soft tissue.",
        None,
    )
    level: float | None = about("Value shown as mid-grey. Default: likewise.", None)
    zoom: int | None = about(
        "Screen pixels across an image pixel. Default: the most within 384 pixels, up to 8.", None, ge=1, le=64
    )
    fit: bool | None = about(
        "Start with images as large as the screen allows, in place of `zoom`. "
        "Default: if readers may zoom, and images have a side of over 192 pixels.",
        None,
    )
    tools: Annotated[tuple[Tool, ...] | None, BeforeValidator(_spelled_tools)] = about(
        "What readers may change. Default: nothing, but for untimed images from files `window`, and all three if they "
        "have a side of over 192 pixels and no stated `zoom`.",
        None,
    )
    presets: tuple[Annotated[WindowPreset, BeforeValidator(_named_preset)], ...] | None = about(
        'Windows to pick from, each as `{ name = "vessels", window = 600, level = 150 }` or as one of CT\'s '
        "`soft-tissue`, `lung`, `bone`, `brain` and `liver`. "
        "Default, if readers may window: those in DICOM files, and these five for CT.",
        None,
        max_length=_MOST_PRESETS,
    )
    scroll: bool = about("Whether readers may go through a volume's slices by hand.", True)
    cine: Positive | None = about("Slices a second at which a volume plays, to and fro.", None, le=60)
    mark_slices: int = about("Slices either side of its own on which a mark is shown.", 2, ge=0, le=100)
    pixel_pitch_mm: Positive = about("Size of a screen pixel.", 0.25)
    viewing_distance_mm: Positive = about("From eye to screen.", 500.0)
    calibration: Literal["none", "gsdf", "linear"] = about("Needs the station's photometer readings.", "none")
    photometer: DataFile | None = about("Table with `level` (0-255) and `luminance` (cd/m²).", None)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.fit and self.zoom:
            raise InputError("give either 'zoom' or 'fit', not both.")
        if not self.scroll and not self.cine:
            raise InputError("without 'scroll', a volume needs a 'cine' rate, or readers would see only one slice.")
        return self
