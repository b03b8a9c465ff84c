"""Exported images, imported again."""

import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK

from image_files import write_manifest
from readerlab import api
from support import small

FILES = {"npz": "out.npz", "mat": "out.mat"} | dict.fromkeys(("png", "tiff", "dicom", "nifti"), "out")


def exported(study, format, folder):
    """The `manifest` of a protocol that imports this export."""
    path = api.export(study, format, folder / FILES[format])
    return path / "manifest.csv" if path.is_dir() else path


def grouping(study):
    """The patients of every condition's images, numbered as they first appear."""
    return pd.factorize(np.ravel([study.patients(name) for name in study.conditions]))[0].tolist()


@pytest.fixture(scope="module")
def two_doses(tmp_path_factory):
    """Six patients with four images each, at two doses."""
    folder = tmp_path_factory.mktemp("doses")
    np.save(folder / "stack.npy", np.random.default_rng(0).normal(100, 10, (48, 8, 12)))
    rows = [("stack.npy", n, n % 2, n % 24 // 4, ("full dose", "1/2")[n // 24], n) for n in range(48)]
    manifest = write_manifest(folder / "list.csv", rows, ["file", "frame", "truth", "patient", "condition", "radius"])
    return api.stimuli({"image": {"pixel_mm": 0.4}, "images": {"manifest": manifest}}, folder / "study")


@pytest.mark.parametrize("format", FILES)
def test_an_export_comes_back_with_its_conditions_pairs_patients_and_truth(two_doses, tmp_path, format):
    again = api.stimuli({"seed": 9, "images": {"manifest": exported(two_doses, format, tmp_path)}}, tmp_path / "again")
    assert again.conditions == ["full dose", "1/2"]
    assert grouping(again) == grouping(two_doses)
    for name in again.conditions:
        np.testing.assert_allclose(again.images(name), two_doses.images(name), atol=1e-3)
        np.testing.assert_array_equal(again.truth(name)["radius"], two_doses.truth(name)["radius"])
        assert again.protocol.conditions[name].image.pixel_mm == 0.4


@pytest.mark.parametrize(
    ("format", "pattern"), [("npz", "#full dose/{}"), ("mat", "#full_dose.{}"), ("dicom", "/full*/*{}.dcm")]
)
def test_patients_come_back_without_the_manifest(two_doses, tmp_path, format, pattern):
    path = api.export(two_doses, format, tmp_path / FILES[format])
    images = {name: f"{path}{pattern.format(name)}" for name in ("present", "absent")}
    assert len(np.unique(api.stimuli({"images": images}, tmp_path / "again").patients())) == 6


@pytest.mark.parametrize("format", [format for format in FILES if format != "nifti"])
def test_generated_trials_of_three_alternatives_come_back_as_the_same_cases(tmp_path, format):
    task = {"trials": 3, "alternatives": 3}
    protocol = {"image": {"size": 8}, "noise": {"sigma": 1}, "signal": {"sigma": 1}, "task": task}
    study = api.stimuli(protocol | {"conditions": {"CON": {}, "b": {"noise.sigma": 2}}}, tmp_path / "study")
    again = api.stimuli({"images": {"manifest": exported(study, format, tmp_path)}, "task": task}, tmp_path / "again")
    assert grouping(again) == [*range(9), *range(9)]
    np.testing.assert_allclose(again.images("CON"), study.images("CON"), atol=1e-3)
    assert not (tmp_path / "out" / "CON").exists()


def test_a_manifest_that_numbers_only_its_cases_keeps_its_pairs(two_doses, tmp_path):
    manifest = exported(two_doses, "tiff", tmp_path)
    pd.read_csv(manifest).drop(columns="pair").to_csv(manifest, index=False)
    np.testing.assert_array_equal(api.generate({"images": {"manifest": manifest}}).images, two_doses.images())


def test_exported_dicom_has_the_tags_that_the_standard_requires(two_doses, tmp_path):
    files = [pydicom.dcmread(path) for path in exported(two_doses, "dicom", tmp_path).parent.rglob("*.dcm")]
    # PS3.3 A.8.1: the type 1 and type 2 attributes of a Secondary Capture's modules.
    required = """PatientName PatientID PatientBirthDate PatientSex StudyInstanceUID StudyDate StudyTime
        ReferringPhysicianName StudyID AccessionNumber Modality SeriesInstanceUID SeriesNumber Laterality ConversionType
        InstanceNumber PatientOrientation SOPClassUID SOPInstanceUID"""
    assert [keyword for keyword in required.split() if keyword not in files[0]] == []
    counts = [len({data.get(f"{level}InstanceUID") for data in files}) for level in ("Study", "Series", "SOP")]
    assert counts == [6, 12, 48]


@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize(("size", "sides"), [([3, 8, 10], (2.5, 0.75, 0.5)), ([8, 10], (0.75, 0.5))])
def test_volumes_and_oblong_pixels_come_back_with_their_sides(tmp_path, format, size, sides):
    signal = {"sigma": 1, "x": {"uniform": [2, 7]}}
    protocol = small(image={"size": size, "pixel_mm": sides}, signal=signal, task={"trials": 3})
    study = api.stimuli(protocol | {"factors": {"dose": {"50": {}, "100": {"noise.sigma": 7}}}}, tmp_path / "study")
    again = api.stimuli({"images": {"manifest": exported(study, format, tmp_path)}}, tmp_path / "again")
    np.testing.assert_allclose(again.images("dose=100"), study.images("dose=100"), atol=1e-3)
    assert again.protocol.conditions["dose=100"].geometry == study.protocol.conditions["dose=100"].geometry
    for name, values in study.truth().items():
        np.testing.assert_allclose(again.truth()[name], values)
    if format not in ("npz", "mat"):
        assert again.protocol.factors == study.protocol.factors


@pytest.mark.parametrize(("format", "suffix"), [("nifti", ".nii"), ("dicom", "")])
def test_itk_reads_an_exported_volume_as_it_is_shown(tmp_path, format, suffix):
    study = api.stimuli(small(image={"size": [3, 8, 10], "pixel_mm": [2.5, 0.75, 0.5]}), tmp_path / "study")
    path = str(exported(study, format, tmp_path).parent / "default" / f"000002-absent{suffix}")
    image = SimpleITK.ReadImage(path if suffix else SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(path))
    np.testing.assert_allclose(SimpleITK.GetArrayFromImage(image), study.images()[1, 1], atol=1e-2)
    assert image.GetSpacing() == (0.5, 0.75, 2.5)
    np.testing.assert_allclose(image.GetDirection(), np.eye(3).ravel())


@pytest.mark.parametrize("format", ["npz", "mat", "tiff"])
def test_any_number_of_lesions_comes_back(tmp_path, format):
    task = {"kind": "free-response", "trials": 8}
    signal = {"sigma": 1, "count": {"choice": [0, 1, 3]}, "x": {"uniform": [2, 29]}, "y": {"uniform": [2, 21]}}
    study = api.stimuli(small(signal=signal, task=task), tmp_path / "study")
    assert set(study.truth()["count"]) == {0, 1, 3}
    again = api.stimuli({"images": {"manifest": exported(study, format, tmp_path)}, "task": task}, tmp_path / "again")
    np.testing.assert_array_equal(again.images(), study.images())
    for name in ("trial", "x", "y", "sigma"):
        np.testing.assert_allclose(again.lesions("default")[name], study.lesions("default")[name])


@pytest.mark.parametrize("format", ["npz", "mat", "png"])
def test_an_excluded_case_is_left_out_and_the_others_keep_their_numbers(tmp_path, format):
    study = api.stimuli(small(task={"trials": 4}), tmp_path / "study")
    api.exclude(study, case="2", reason="motion")
    manifest = exported(api.Study(study.path), format, tmp_path)
    images = api.generate({"images": {"manifest": manifest}}).images
    np.testing.assert_allclose(images, study.images()[[0, 2, 3]], atol=1e-2)
    if format == "png":
        assert pd.read_csv(manifest)["case"].unique().tolist() == [1, 3, 4]
