"""MetaImage volumes."""

from pathlib import Path

import numpy as np
import SimpleITK

from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.scan import Scan, as_stack, check_pixel_count, grey_channel


def read(path: Path, array_name: str, ndim: int) -> Scan:
    """The volume or its slices in the standard view, as one patient."""
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    check_pixel_count(reader.GetSize())
    pixels = SimpleITK.GetArrayFromImage(reader.Execute())
    if reader.GetNumberOfComponents() > 1:
        pixels = grey_channel(pixels)
    frames = as_stack(pixels, ndim)
    orientation = Orientation()
    if reader.GetDimension() >= 3:
        orientation = Orientation.of_axes(np.reshape(reader.GetDirection(), (reader.GetDimension(), -1))[:3, :3])
    sides = reader.GetSpacing()[:ndim][::-1]
    # The format has no way to leave the spacing unsaid, so writers that don't know it put 1.
    spacing_mm = None if set(sides) == {1} or len(sides) < ndim else orientation.swapped(sides)
    return Scan(
        path,
        orientation.turn(frames),
        patients=[str(path.resolve())] * len(frames),
        spacing_mm=spacing_mm,
        orientation=orientation,
    )
