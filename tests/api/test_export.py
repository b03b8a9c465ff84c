"""Exported images, imported again."""

import numpy as np
import pandas as pd
import pydicom
import pytest

from image_files import write_manifest
from readerlab import api

FILES = {"npz": "out.npz", "mat": "out.mat"} | dict.fromkeys(("png", "tiff", "dicom"), "out")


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


@pytest.mark.parametrize("format", FILES)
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
