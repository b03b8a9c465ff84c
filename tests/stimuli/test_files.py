"""Users' images in every format, and what must never come with them."""

import re

import h5py
import nibabel
import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK
import tifffile
from PIL import Image
from pydicom import uid
from scipy.io import savemat

from readerlab import api
from readerlab.api.observing.reading import fold_of_each
from readerlab.stimuli.io.reading import read_stack

STACK = np.random.default_rng(0).integers(0, 4000, (4, 32, 40)).astype(np.uint16)


def dicom(path, pixels, photometric="MONOCHROME2", syntax=None, **tags):
    data = pydicom.Dataset()
    data.SOPClassUID, data.SeriesInstanceUID = uid.CTImageStorage, "1.2.3"
    data.set_pixel_data(pixels, photometric, 12)
    data.update(tags)
    if syntax == uid.RLELossless:
        data.compress(syntax)
    data.save_as(path, enforce_file_format=True)
    if syntax and syntax != uid.RLELossless:
        import gdcm

        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(str(syntax))))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID == syntax


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["stack"] = STACK.transpose(0, 2, 1)


WRITERS = {
    "a.npy": lambda path: np.save(path, STACK),
    "a.npz": lambda path: np.savez(path, images=STACK, dose=3),
    "a.mat": lambda path: savemat(path, {"stack": STACK.transpose(1, 2, 0), "dose": 3}),
    "new.mat": matlab_73,
    "a.TIF": lambda path: tifffile.imwrite(path, STACK, compression="lzw", photometric="minisblack"),
    "a.mha": lambda path: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(STACK), path),
    "a.nii": lambda path: nibabel.save(nibabel.Nifti1Image(STACK.T, np.eye(4)), path),
    "a.nii.gz": lambda path: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(STACK), path),
    "a.dcm": lambda path: dicom(path, STACK),
    "a.png": lambda path: Image.fromarray(np.vstack(STACK)).save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_whole_and_truncated(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    np.testing.assert_array_equal(read_stack([path]).reshape(STACK.shape), STACK)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(api.InputError, match=re.escape(name)):
        read_stack([path])


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_compressed_dicom(tmp_path, syntax):
    dicom(tmp_path / "a.dcm", STACK[0], syntax=syntax)
    np.testing.assert_array_equal(read_stack([tmp_path])[0], STACK[0])


def test_dicom_rescaling_inversion_and_slice_order(tmp_path):
    for name, at in zip(("IM3", "IM0", "IM2", "IM1"), range(4), strict=True):
        place = {"ImagePositionPatient": [0, 0, 2.5 * at], "InstanceNumber": 9 - at}
        dicom(tmp_path / name, STACK[at], RescaleSlope=2, RescaleIntercept=-1000, **place)
    (tmp_path / "notes.txt").write_text("not an image")
    np.testing.assert_array_equal(read_stack([tmp_path]), 2.0 * STACK - 1000)
    dicom(tmp_path / "inverted.dcm", STACK[0], "MONOCHROME1")
    np.testing.assert_array_equal(read_stack([tmp_path / "*.dcm"])[0], 4095 - STACK[0])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("b.npy", lambda path: np.save(path, np.ones((9, 9))), "are 9x9"),
        ("b.npy", lambda path: np.save(path, np.where(STACK[0] > 99, STACK[0], np.nan)), "NaN"),
        ("b.npy", lambda path: np.save(path, np.array([[{}, {}]] * 2), allow_pickle=True), "can't be read"),
        ("b.png", lambda path: Image.fromarray(STACK[:3].T.astype(np.uint8)).save(path), "colour"),
        ("b.tif", lambda path: tifffile.imwrite(path, STACK[:3].T, photometric="rgb"), "colour"),
        ("b.npz", lambda path: np.savez(path, a=STACK, b=STACK), "b.npz#NAME"),
        ("b.npy", lambda path: np.save(path, STACK[1]), "same image as"),
    ],
)
def test_a_bad_image_names_its_file(tmp_path, name, write, cause):
    np.save(tmp_path / "a.npy", STACK)
    write(tmp_path / name)
    with pytest.raises(api.InputError, match=f"{name}.*{cause}"):
        api.generate({"background": {"kind": "images", "files": tmp_path}, "signal": {"sigma": 2}})


@pytest.fixture
def clinic(tmp_path):
    """Twelve patients with two slices each. A lesion is the brightest pixel of its slice."""
    rng, rows = np.random.default_rng(1), []
    for patient, at in np.ndindex(12, 2):
        pixels, (x, y) = rng.integers(100, 200, (64, 64)).astype(np.uint16), rng.integers(20, 44, 2)
        pixels[y, x] += 1000 * (patient < 6)
        dicom(
            tmp_path / f"Lovelace{patient}_{at}.dcm",
            pixels,
            PatientName=f"Lovelace^{patient}",
            PatientID=f"MRN77{patient}",
        )
        rows.append((f"Lovelace{patient}_{at}.dcm", "yes" if patient < 6 else "no", x, y, 99887766))
    pd.DataFrame(rows, columns=["File", "Truth", "X", "Y", "Record"]).to_csv(
        tmp_path / "Lovelace.csv", sep=";", index=False
    )
    return {
        "image": {"size": 21},
        "images": {"manifest": tmp_path / "Lovelace.csv", "jitter": 5},
        "signal": {"sigma": 0.7, "amplitude": 1000},
        "task": {"estimate": ["x", "y"]},
        "costs": {"kind": "localisation", "radius": 1},
        "observers": {"search": {"kind": "npw"}},
    }


def test_regions_keep_their_truth_and_nothing_of_the_patient(clinic, tmp_path):
    study = api.stimuli(clinic, tmp_path / "out" / "study")
    rows, columns = np.unravel_index(study.images()[:, 0].reshape(12, -1).argmax(axis=1), (21, 21))
    assert (study.truth()["x"].tolist(), study.truth()["y"].tolist()) == (columns.tolist(), rows.tolist())
    assert len(set(columns)) > 3
    assert api.observe(study).get("lroc", reader="search").estimate == 1
    api.simulate(study, 2)
    api.report(study)
    for format in ("csv", "npz", "mat", "dicom"):
        api.export(study, format, tmp_path / "out" / format)
    for path in (path for path in (tmp_path / "out").rglob("*") if path.is_file()):
        assert not re.search(
            rb"Lovelace|MRN77|99887766", path.read_bytes() + str(path.relative_to(tmp_path)).encode()
        ), path
    assert api.response_table(study).present_case.nunique() == 6


def test_too_few_images_are_never_reused(clinic):
    with pytest.raises(api.InputError, match=r"needs images for 13 trials.* only 12"):
        api.generate(clinic | {"task": {"trials": 13}, "costs": {}})


def test_signals_go_into_tiles_of_real_backgrounds(tmp_path):
    np.save(tmp_path / "scans.npy", STACK)
    protocol = {
        "image": {"size": [16, 20]},
        "background": {"kind": "images", "files": tmp_path / "scans.npy", "tile": True},
        "signal": {"sigma": 2, "amplitude": 64},
    }
    trials = api.generate(protocol)
    tiles = STACK.reshape(4, 2, 16, 2, 20).transpose(0, 1, 3, 2, 4).reshape(16, -1)
    recovered = np.concatenate([trials.present - api.ImageModel.of(protocol).signal.render(), trials.absent])
    assert sorted(np.rint(recovered).reshape(16, -1).tolist()) == sorted(tiles.tolist())


@pytest.mark.parametrize("patients", [5, 12, 200])
def test_a_patient_is_in_one_fold(patients):
    numbers = np.random.default_rng(0).integers(0, patients, (60, 2))
    folds = pd.Series(fold_of_each(numbers).ravel()).groupby(numbers.ravel())
    assert folds.nunique().max() == 1
    assert folds.first().nunique() >= 5
