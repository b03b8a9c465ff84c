"""Each format's pixels, orientation and spacing."""

import re

import h5py
import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from scipy.io import savemat

from image_files import STACK, dicom_data, write_dicom
from readerlab import api
from readerlab.stimuli.io.reading import SkippedFiles, read_scan, read_scans, read_stack

BYTES = (STACK[0] // 16).astype(np.uint8)


def write_matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["results/stack"] = STACK.transpose(0, 2, 1)


def write_nifti(path, voxels, affine):
    nibabel.save(nibabel.Nifti1Image(voxels, affine), path)


WRITERS = {
    "a.npy": lambda path: np.save(path, STACK),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(STACK)),
    "channel-first.npy": lambda path: np.save(path, STACK[:, None]),
    "channel-last.npy": lambda path: np.save(path, STACK[..., None]),
    "a.npz": lambda path: np.savez(path, images=STACK, dose=3),
    "a.mat": lambda path: savemat(path, {"stack": STACK.transpose(1, 2, 0), "dose": 3}),
    "struct.mat": lambda path: savemat(path, {"results": {"stack": STACK.transpose(1, 2, 0), "dose": 3}}),
    "new.mat": write_matlab_73,
    "a.TIF": lambda path: tifffile.imwrite(path, STACK, compression="lzw", photometric="minisblack"),
    "pages.tif": lambda path: tifffile.imwrite(path, STACK, photometric="minisblack", metadata=None),
    "one-page.tif": lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True),
    "a.mha": lambda path: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(STACK), path),
    "unoriented.nii": lambda path: write_nifti(path, STACK.T, None),
    "a.nii.gz": lambda path: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(STACK), path),
    "a.dcm": lambda path: write_dicom(path, STACK),
    "a.png": lambda path: Image.fromarray(np.vstack(STACK)).save(path),
    "rgb.png": lambda path: path.write_bytes(imagecodecs.png_encode(np.dstack([np.vstack(STACK)] * 3))),
    "opacity.png": lambda path: path.write_bytes(imagecodecs.png_encode(np.dstack([np.vstack(STACK)] * 2))),
    "12-bit.pgm": lambda path: path.write_bytes(b"P5\n40 128\n4095\n" + STACK.astype(">u2").tobytes()),
    "16-bit.pgm": lambda path: path.write_bytes(b"P5\n40 128\n65535\n" + STACK.astype(">u2").tobytes()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_whole_and_truncated(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    np.testing.assert_array_equal(read_stack([path]).reshape(-1, 40), np.vstack(STACK))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(api.InputError, match=re.escape(name)):
        read_stack([path])


@pytest.mark.parametrize("scale", [256, 257])
def test_a_tiff_palette_reads_as_a_png_palette_does(tmp_path, scale):
    greys = np.arange(256)[::-1]
    picture = Image.fromarray(BYTES)
    picture.putpalette(np.repeat(greys, 3).tolist())
    picture.save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.tif", BYTES, colormap=np.tile(greys * scale, (3, 1)).astype(np.uint16))
    np.testing.assert_array_equal(read_stack([tmp_path]), [255 - BYTES] * 2)


def test_imagej_gives_the_calibration_and_the_spacing(tmp_path):
    metadata = {"cf": 0, "c0": -32768.0, "c1": 2.0, "unit": "um", "axes": "ZYX"}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, metadata=metadata, resolution=(1 / 500, 1 / 250))
    scan = read_scan(tmp_path / "a.tif")
    np.testing.assert_array_equal(scan.frames, 2.0 * STACK - 32768)
    assert scan.spacing_mm == pytest.approx((0.25, 0.5))


def test_a_tiff_thumbnail_is_left_out(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(BYTES)
        tiff.write(BYTES[::4, ::4], subfiletype=1)
    np.testing.assert_array_equal(read_stack([tmp_path]), [BYTES])


@pytest.mark.parametrize("axes", ["LPS", "LAS", "RAI", "PRS", "ALI"])
@pytest.mark.parametrize("suffix", [".nii", ".mha"])
def test_a_volume_reads_the_same_however_it_is_stored(tmp_path, axes, suffix):
    volume = SimpleITK.GetImageFromArray(STACK)
    volume.SetSpacing((0.5, 0.75, 3))
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(volume, axes), tmp_path / f"a{suffix}")
    scan = read_scan(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(scan.frames, STACK)
    assert scan.spacing_mm == (0.75, 0.5)


@pytest.mark.parametrize(("stored", "viewed"), [("RSA", "LIP"), ("ASL", "PIR")])
def test_coronal_and_sagittal_slices_keep_their_plane_with_the_head_up(tmp_path, stored, viewed):
    volume = SimpleITK.GetImageFromArray(STACK)
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(volume, stored), tmp_path / "a.nii")
    expected = SimpleITK.GetArrayFromImage(SimpleITK.DICOMOrient(volume, viewed))
    np.testing.assert_array_equal(read_stack([tmp_path]), expected)


@pytest.mark.parametrize(
    ("syntax", "encode", "error"),
    [
        (uid.JPEGLosslessSV1, lambda image: imagecodecs.jpeg8_encode(image, lossless=True, bitspersample=12), 0),
        (uid.JPEGExtended12Bit, lambda image: imagecodecs.jpeg8_encode(image, level=100, bitspersample=12), 2),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, 0),
        (uid.JPEG2000Lossless, lambda image: imagecodecs.jpeg2k_encode(image, codecformat="j2k", level=0), 0),
    ],
)
def test_compressed_dicom_whole_and_truncated(tmp_path, syntax, encode, error):
    data = dicom_data(STACK[:2])
    data.file_meta.TransferSyntaxUID = syntax
    frames = [bytes(encode(image)) for image in STACK[:2]]
    data.PixelData = encapsulate(frames)
    data.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    np.testing.assert_allclose(read_stack([tmp_path]), STACK[:2], atol=error, rtol=0)
    data.PixelData = encapsulate([frames[0], frames[1][:1000]])
    data.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    with pytest.raises(api.InputError, match="truncated"):
        read_stack([tmp_path])


def test_signed_values_survive_lossless_jpeg_and_rle(tmp_path):
    signed = STACK[0].astype(np.int16) - 2000
    data = dicom_data(signed)
    data.compress(uid.RLELossless)
    data.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    data.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    twelve_bits = signed.view(np.uint16) & 0xFFF
    data.PixelData = encapsulate([bytes(imagecodecs.jpeg8_encode(twelve_bits, lossless=True, bitspersample=12))])
    data.save_as(tmp_path / "b.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(read_stack([tmp_path]), [signed, signed])


def test_dicom_rescaling_and_slice_order(tmp_path):
    for number, name in enumerate(("IM3", "IM0", "IM2", "IM1")):
        place = {"ImagePositionPatient": [0, 0, 2.5 * number], "InstanceNumber": 9 - number}
        write_dicom(tmp_path / name, STACK[number], RescaleSlope=2, RescaleIntercept=-1000, **place)
    np.testing.assert_array_equal(read_stack([tmp_path]), 2.0 * STACK - 1000)


def test_monochrome1_is_inverted_after_its_lookup_table(tmp_path):
    write_dicom(tmp_path / "a.dcm", STACK[0], "MONOCHROME1", WindowCenter=1000, WindowWidth=200)
    scan = read_scan(tmp_path / "a.dcm")
    np.testing.assert_array_equal(scan.frames[0], 4095 - STACK[0])
    assert scan.window == (2995, 3195)
    table = np.rint(4095 * np.log1p(np.arange(4096)) / np.log(4096)).astype("<u2")
    lookup = pydicom.Dataset()
    lookup.add_new("LUTDescriptor", "US", [4096, 0, 16])
    lookup.add_new("LUTData", "OW", table.tobytes())
    write_dicom(tmp_path / "a.dcm", STACK[0], "MONOCHROME1", ModalityLUTSequence=[lookup])
    np.testing.assert_array_equal(read_stack([tmp_path])[0], 4095 - table[STACK[0]])


def test_floating_point_dicom_keeps_its_fractions(tmp_path):
    pixels = STACK[0].astype("<f4") / 1000
    data = dicom_data(STACK[0], BitsAllocated=32, FloatPixelData=pixels.tobytes())
    del data.PixelData, data.BitsStored, data.HighBit, data.PixelRepresentation
    data.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(read_stack([tmp_path])[0], pixels)


@pytest.mark.parametrize("name", ["a.dcm", "IM0001"])
@pytest.mark.parametrize("implicit", [True, False])
def test_dicom_with_no_preamble_is_read(tmp_path, name, implicit):
    data = dicom_data(STACK[0])
    del data.file_meta
    data.save_as(tmp_path / name, implicit_vr=implicit, little_endian=True)
    np.testing.assert_array_equal(read_stack([tmp_path]), STACK[:1])


def test_scouts_reports_and_other_files_are_skipped_and_counted(tmp_path):
    write_dicom(tmp_path / "slice.dcm", STACK[0])
    write_dicom(tmp_path / "scout.dcm", STACK[1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_dicom(tmp_path / "dose.dcm", STACK[2], Modality="RTDOSE", SOPClassUID=uid.RTDoseStorage)
    others = {"report.dcm": uid.BasicTextSRStorage, "plan": uid.RTPlanStorage}
    for name, sop_class in (others | {"dicomdir": uid.MediaStorageDirectoryStorage}).items():
        data = pydicom.Dataset()
        data.update({"SOPClassUID": sop_class, "SOPInstanceUID": "1.2"})
        data.save_as(tmp_path / name, implicit_vr=True, enforce_file_format=True)
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "._slice.dcm").write_bytes(b"\0\5\26\7")
    skipped = SkippedFiles()
    assert [scan.path.name for scan in read_scans(tmp_path, skipped)] == ["slice.dcm"]
    assert (len(skipped.not_images), len(skipped.scouts)) == (5, 1)
    np.testing.assert_array_equal(read_stack([tmp_path / "sco*"]), STACK[1:2])


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
@pytest.mark.parametrize("length", [140, 180, 300, 420])
def test_a_dicom_image_cut_short_is_never_skipped(tmp_path, length):
    write_dicom(tmp_path / "whole", STACK[0])
    (tmp_path / "short").write_bytes((tmp_path / "whole").read_bytes()[:length])
    with pytest.raises(api.InputError, match=r"short.*truncated"):
        read_stack([tmp_path])


VOLUMES = STACK.reshape(2, 2, 32, 40)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("b.npy", lambda path: np.save(path, np.ones((9, 9))), "are 9x9"),
        ("b.npy", lambda path: np.save(path, np.where(STACK[0] > 99, STACK[0], np.nan)), "NaN"),
        ("b.npy", lambda path: np.save(path, np.array([[{}, {}]] * 2), allow_pickle=True), "can't be read"),
        ("b.npy", lambda path: np.save(path, 1e9 + STACK / 100), "would flatten"),
        ("b.png", lambda path: Image.fromarray(STACK[:3].T.astype(np.uint8)).save(path), "colour"),
        ("b.tif", lambda path: tifffile.imwrite(path, STACK[:3].T, photometric="rgb"), "colour"),
        ("b.npz", lambda path: np.savez(path, a=STACK, b=STACK), "b.npz#NAME"),
        ("b.npy", lambda path: np.save(path, STACK[1]), "same image as"),
        ("b.npy", lambda path: np.save(path, VOLUMES), "4 dimensions"),
        ("b.mat", lambda path: savemat(path, {"volumes": VOLUMES.T}), "4 dimensions"),
        ("b.nii", lambda path: write_nifti(path, VOLUMES.T, np.eye(4)), "4 dimensions"),
        ("b.tif", lambda path: tifffile.imwrite(path, VOLUMES, imagej=True), "4 dimensions"),
    ],
)
def test_a_bad_image_names_its_file(tmp_path, name, write, cause):
    np.save(tmp_path / "a.npy", STACK)
    write(tmp_path / name)
    with pytest.raises(api.InputError, match=f"{name}.*{cause}"):
        api.generate({"background": {"kind": "images", "files": tmp_path}, "signal": {"sigma": 2}})
