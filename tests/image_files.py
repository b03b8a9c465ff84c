"""Writing the image files and manifests that several test files import."""

import numpy as np
import pandas as pd
import pydicom
from pydicom import uid

from readerlab.stimuli.completion import complete_protocol
from readerlab.stimuli.sources import sources_of

STACK = np.random.default_rng(0).integers(0, 4000, (4, 32, 40)).astype(np.uint16)


def open_sources(protocol):
    return sources_of(complete_protocol(protocol))


def dicom_data(pixels, photometric="MONOCHROME2", bits=12, **tags):
    data = pydicom.Dataset()
    data.SOPClassUID = uid.CTImageStorage
    data.SeriesInstanceUID = "1.2.3"
    data.set_pixel_data(pixels, photometric, bits)
    data.update(tags)
    return data


def write_dicom(path, pixels, photometric="MONOCHROME2", bits=12, **tags):
    path.parent.mkdir(exist_ok=True)
    dicom_data(pixels, photometric, bits, **tags).save_as(path, enforce_file_format=True)


def write_manifest(path, rows, columns):
    pd.DataFrame(rows, columns=columns).to_csv(path, index=False)
    return path


def numbered_images(numbers):
    """Distinct images whose first pixel is their number."""
    return np.add.outer(np.asarray(numbers, float), np.eye(8)[::-1])


def numbers_of(images):
    return np.rint(images[..., 0, 0]).astype(int).tolist()


def write_series(folder, volume, gap=2.0, directions=(1, 0, 0, 0, 1, 0), order=None, **tags):
    """A volume as DICOM slices along the normal, whose names and instance numbers are in `order`."""
    folder.mkdir(parents=True, exist_ok=True)
    normal = np.cross(directions[:3], directions[3:])
    tags = {"SeriesInstanceUID": uid.generate_uid(), "PixelSpacing": [0.5, 0.5], "PatientID": folder.name} | tags
    for number, depth in enumerate(range(len(volume)) if order is None else order):
        place = {"ImageOrientationPatient": list(directions), "ImagePositionPatient": (normal * gap * depth).tolist()}
        write_dicom(folder / f"{number}.dcm", volume[depth], InstanceNumber=number, **place, **tags)
    return folder
