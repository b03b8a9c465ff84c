"""PNG, BMP, JPEG and PGM pictures."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageFile

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.stimuli.io.exported import ExportedImage
from readerlab.stimuli.io.scan import Scan, as_stack, grey_channel


def read(path: Path, array_name: str, ndim: int) -> Scan:
    """The picture's values as they are stored."""
    with Image.open(path) as picture:
        if picture.format == "PNG":
            if getattr(picture, "is_animated", False):
                raise InputError("it is an animated PNG. Save its frames as separate pictures, or as a TIFF stack.")
            # Pillow would drop the low 8 bits of a 16-bit picture that has channels.
            pixels = imagecodecs.png_decode(path.read_bytes())
        elif picture.format == "PPM":
            pixels = _unstretched(picture)
        elif picture.mode in ("P", "CMYK"):
            pixels = np.asarray(picture.convert("RGB"))
        else:
            pixels = np.asarray(picture)
    if pixels.ndim == 3:
        pixels = grey_channel(pixels)
    return Scan(path, as_stack(pixels, ndim), is_png=path.suffix.lower() == ".png")


def _unstretched(picture: ImageFile.ImageFile) -> Array:
    """Pillow stretches a PGM file to fill 8 or 16 bits, unless its stated maximum already does."""
    decoder, _, _, arguments = picture.tile[0]
    pixels = np.asarray(picture)
    if decoder == "raw" or not isinstance(arguments, tuple):
        return pixels
    stretched_maximum = 65535 if picture.mode == "I" else 255
    return np.rint(pixels * (arguments[-1] / stretched_maximum))


def write(path: Path, image: ExportedImage) -> None:
    """A 16-bit PNG, whose scaling goes in the manifest."""
    Image.fromarray(image.scaling.stored(image.pixels)).save(path, compress_level=1)
