"""MetaImage volumes."""

from pathlib import Path

import numpy as np
import SimpleITK

from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.scan import Scan, as_stack, check_pixel_count, grey_channel


def read(path: Path, array_name: str) -> Scan:
    """The volume's slices in the standard view, as one patient."""
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    check_pixel_count(reader.GetSize())
    pixels = SimpleITK.GetArrayFromImage(reader.Execute())
    if reader.GetNumberOfComponents() > 1:
        pixels = grey_channel(pixels)
    frames = as_stack(pixels)
    orientation = Orientation()
    if reader.GetDimension() == 3:
        orientation = Orientation.of_axes(np.reshape(reader.GetDirection(), (3, 3)))
    x_mm, y_mm = reader.GetSpacing()[:2]
    # The format has no way to leave the spacing unsaid, so writers that don't know it put 1.
    spacing_mm = None if x_mm == y_mm == 1 else orientation.spacing(x_mm, y_mm)
    return Scan(
        path,
        orientation.turn(frames),
        patients=[str(path.resolve())] * len(frames),
        spacing_mm=spacing_mm,
        orientation=orientation,
    )
