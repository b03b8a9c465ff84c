"""The `[display]` table: how pixel values become light."""

from typing import Literal

from readerlab.protocols.section import DataFile, Positive, Section, about


class Display(Section):
    """How pixel values become light. Conditions in the same units share their automatic window's width."""

    window: Positive | None = about("Width of the values shown. Default: from a sample of the images.", None)
    level: float | None = about("Value shown as mid-grey. Default: from the same sample.", None)
    zoom: int | None = about(
        "Screen pixels per image pixel. Default: the most within 384 pixels, up to 8.", None, ge=1, le=64
    )
    pixel_pitch_mm: Positive = about("Size of a screen pixel.", 0.25)
    viewing_distance_mm: Positive = about("From eye to screen.", 500.0)
    calibration: Literal["none", "gsdf", "linear"] = about("Needs the station's photometer readings.", "none")
    photometer: DataFile | None = about("Table with `level` (0-255) and `luminance` (cd/m²).", None)
