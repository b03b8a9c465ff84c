"""TIFF pictures and stacks, including ImageJ's."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.stimuli.io.exported import ExportedImage
from readerlab.stimuli.io.scan import Scan, as_stack, check_pixel_count, grey_channel

_MILLIMETRES = {"cm": 10.0, "mm": 1.0, "micron": 1e-3, "um": 1e-3, "µm": 1e-3, "\\u00B5m": 1e-3}
_IMAGEJ_STRAIGHT_LINE = 0
_IMAGEJ_UNCALIBRATED = 20


def read(path: Path, array_name: str, ndim: int) -> Scan:
    """Every full-size image in the file. Thumbnails are left out."""
    with tifffile.TiffFile(path) as tiff:
        _check_complete(tiff)
        full_size = [series for series in tiff.series if not series.keyframe.is_reduced] or tiff.series
        stacks = [_grey_stack(series, ndim) for series in full_size]
        if len({stack.shape[1:] for stack in stacks}) > 1:
            raise InputError("its pages differ in size.")
        frames = np.concatenate(stacks)
        # A stack that was written page by page has a series for each page.
        if len(stacks) == math.prod(frames.shape[:-2]):
            frames = as_stack(frames.reshape(-1, *frames.shape[-2:]), ndim)
        imagej = tiff.imagej_metadata or {}
        pages = math.prod(frames.shape[:-2])
        if pages < imagej.get("images", 0):
            raise InputError(f"it is truncated: it holds {pages} of its {imagej['images']} images.")
        scan = Scan(path, _calibrated(frames, imagej), spacing_mm=_spacing(full_size[0].keyframe, imagej, ndim))
    if 1 < len(stacks) < len(frames):
        scan.stack_numbers = [number for number, stack in enumerate(stacks) for _ in stack]
    return scan


def _check_complete(tiff: Any) -> None:
    """tifffile only logs a missing page, and gives those before it."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if any(tiff.filehandle.read(tiff.tiff.offsetsize)):
        raise InputError("it is truncated: its last page points to one that is missing.")


def _grey_stack(series: Any, ndim: int) -> Array:
    check_pixel_count(series.shape)
    page = series.keyframe
    pixels = series.asarray()
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
        # A colour map has 16 bits, of which programs fill only the high 8 or repeat them in the low 8.
        colours = page.colormap.T
        if ((colours % 256 == 0) | (colours % 257 == 0)).all():
            colours = colours // 256
        pixels = grey_channel(colours[pixels])
    elif page.samplesperpixel > 1:
        pixels = grey_channel(np.moveaxis(pixels, page.axes.index("S") - len(page.axes), -1))
    elif pixels.ndim > 2 and pixels.shape[-1] == 1:
        pixels = pixels[..., 0]
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        pixels = 2.0**page.bitspersample - 1 - pixels
    return as_stack(pixels, ndim)


def _calibrated(frames: Array, imagej: dict[str, Any]) -> Array:
    """ImageJ stores signed and rescaled images as unsigned numbers, with a line that gives their values."""
    function = imagej.get("cf", _IMAGEJ_UNCALIBRATED)
    if function == _IMAGEJ_UNCALIBRATED:
        return frames
    if function != _IMAGEJ_STRAIGHT_LINE:
        raise InputError("its ImageJ calibration is not a straight line. In ImageJ, convert it to 32 bits and save it.")
    return float(imagej["c0"]) + float(imagej["c1"]) * frames


def _spacing(page: Any, imagej: dict[str, Any], ndim: int) -> tuple[float, ...] | None:
    """Only ImageJ's unit counts. Other programs' resolution is that of a printed page."""
    unit_mm = _MILLIMETRES.get(imagej.get("unit", ""))
    columns_per_unit, rows_per_unit = page.resolution
    if not (unit_mm and columns_per_unit and rows_per_unit):
        return None
    # ImageJ leaves out a spacing of one unit.
    sides = (unit_mm * imagej.get("spacing", 1), unit_mm / rows_per_unit, unit_mm / columns_per_unit)
    return sides[-ndim:]


def write(path: Path, image: ExportedImage) -> None:
    """A picture of 32-bit floats, which needs no scaling. A volume is an ImageJ stack."""
    if image.pixels.ndim == 2:
        tifffile.imwrite(path, image.pixels, photometric="minisblack", metadata=None)
    elif image.spacing_mm:
        slice_mm, row_mm, column_mm = image.spacing_mm
        metadata = {"axes": "ZYX", "unit": "mm", "spacing": slice_mm}
        tifffile.imwrite(path, image.pixels, imagej=True, resolution=(1 / column_mm, 1 / row_mm), metadata=metadata)
    else:
        tifffile.imwrite(path, image.pixels, imagej=True, metadata={"axes": "ZYX"})
