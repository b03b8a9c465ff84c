"""The structure of imported images: patients, conditions, slices, pairs and pixel sizes."""

import re

import nibabel
import numpy as np
import pandas as pd
import pytest

from image_files import STACK, numbered_images, numbers_of, open_sources, write_dicom, write_manifest
from readerlab import api
from readerlab.stimuli.sources import describe_sources, private_notes


def understood(protocol):
    return " ".join(describe_sources(open_sources(protocol)))


@pytest.fixture
def clinic(tmp_path):
    """Twelve patients with two slices each. A lesion is the brightest pixel of its slice."""
    rng = np.random.default_rng(1)
    rows = []
    for patient, number in np.ndindex(12, 2):
        pixels = rng.integers(100, 200, (64, 64)).astype(np.uint16)
        x, y = rng.integers(20, 44, 2)
        pixels[y, x] += 1000 * (patient < 6)
        name = f"Lovelace{patient}_{number}.dcm"
        write_dicom(tmp_path / name, pixels, PatientName=f"Lovelace^{patient}", PatientID=f"MRN77{patient}")
        rows.append((name, "yes" if patient < 6 else "no", x, y, 99887766))
    manifest = pd.DataFrame(rows, columns=["File", "Truth", "X", "Y", "Record"])
    manifest.to_csv(tmp_path / "Lovelace.csv", sep=";", index=False)
    return {
        "image": {"size": 21},
        "images": {"manifest": tmp_path / "Lovelace.csv", "jitter": 5},
        "signal": {"sigma": 0.7, "amplitude": 1000},
        "task": {"estimate": ["x", "y"]},
        "costs": {"kind": "localisation", "radius": 1},
        "observers": {"search": {"kind": "npw"}},
    }


def test_regions_keep_their_truth_and_nothing_of_the_patient(clinic, tmp_path):
    out = tmp_path / "out"
    study = api.stimuli(clinic, out / "study")
    rows, columns = np.unravel_index(study.images()[:, 0].reshape(12, -1).argmax(axis=1), (21, 21))
    assert (study.truth()["x"].tolist(), study.truth()["y"].tolist()) == (columns.tolist(), rows.tolist())
    assert len(set(columns)) > 3
    assert api.observe(study).get("lroc", reader="search").estimate == 1
    api.simulate(study, 2)
    api.report(study)
    for format in ("csv", "npz", "mat", "dicom"):
        api.export(study, format, out / format)
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        assert not re.search(rb"Lovelace|MRN77|99887766", path.read_bytes() + bytes(path.relative_to(out))), path
    assert api.response_table(study).present_case.nunique() == 6
    assert understood(clinic) == "24 images from 12 patients, in 1 condition."
    assert private_notes(open_sources(clinic)) == ["Columns not used: record."]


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
    assert "Most pairs show two images of one patient" in understood(protocol)


def auc_with_no_signal(folder, seed, **settings):
    """A stack for each of 24 patients, whose images share that patient's texture."""
    folder.mkdir()
    rng = np.random.default_rng(seed)
    for patient in range(24):
        images = rng.normal(size=(12, 12)) + 0.2 * rng.normal(size=(8, 12, 12))
        np.save(folder / f"{'present' if patient < 12 else 'absent'}{patient}.npy", images)
    files = {"present": folder / "present*", "absent": folder / "absent*", **settings}
    study = api.stimuli({"images": files, "observers": {"cho": {"kind": "cho", "channels": "gabor"}}}, folder / "study")
    return api.observe(study).get("auc", reader="cho")


def test_patients_textures_are_not_taken_for_a_signal(tmp_path):
    results = [auc_with_no_signal(tmp_path / str(seed), seed) for seed in range(10)]
    # One study's AUC has an SD of 0.15, so that of the mean is 0.05.
    assert np.mean([auc.estimate for auc in results]) == pytest.approx(0.5, abs=0.125)
    assert sum(auc.low < 0.5 < auc.high for auc in results) >= 7
    assert auc_with_no_signal(tmp_path / "by-image", 0, group="image").low > 0.8


def test_one_stack_for_each_class_is_a_set_of_independent_images(tmp_path):
    for patient in range(3):
        images = numbered_images(range(10 * patient, 10 * patient + 8))
        np.savez(tmp_path / f"p{patient}.npz", present=images[:4], absent=images[4:])
    lone = {"present": f"{tmp_path}/p0.npz#present", "absent": f"{tmp_path}/p0.npz#absent"}
    assert understood({"images": lone}).startswith("8 images from 8 patients")
    several = {"present": f"{tmp_path}/*.npz#present", "absent": f"{tmp_path}/*.npz#absent"}
    assert understood({"images": several}).startswith("24 images from 3 patients")


def listed(tmp_path, rows, headers, **settings):
    """A protocol whose manifest takes frames of one stack, in which image n has the number n."""
    np.save(tmp_path / "stack.npy", numbered_images(range(200)))
    rows = [("stack.npy", *row) for row in rows]
    return {"images": {"manifest": write_manifest(tmp_path / "list.csv", rows, ["file", *headers]), **settings}}


@pytest.mark.parametrize("header", ["patient", "subject_id", "MRN", "Patient ID"])
def test_a_patient_column_is_used_under_any_usual_name(tmp_path, header):
    protocol = listed(tmp_path, [(n, n % 2, f"P{n // 4}") for n in range(12)], ["frame", "truth", header])
    assert understood(protocol).startswith("12 images from 3 patients")


def test_a_column_that_may_be_the_patient_is_asked_about(tmp_path):
    rows = [(n, n % 2, n // 4) for n in range(12)]
    columns = ["frame", "truth", "accession"]
    with pytest.raises(api.InputError, match=r'columns\.patient = "accession"'):
        open_sources(listed(tmp_path, rows, columns))
    assert "from 3 patients" in understood(listed(tmp_path, rows, columns, columns={"patient": "accession"}))
    assert "from 12 patients" in understood(listed(tmp_path, rows, columns, columns={"accession": "ignore"}))


@pytest.mark.parametrize("header", ["z", "slice"])
def test_a_slice_is_found_in_the_voxels_of_a_turned_volume(tmp_path, header):
    rng = np.random.default_rng(3)
    rows = []
    for patient in range(4):
        voxels = rng.random((20, 24, 6))
        x, y, z = 4 + patient, 15 - patient, patient
        voxels[x, y, z] = 100
        affine = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1.0]])
        nibabel.save(nibabel.Nifti1Image(voxels, affine), tmp_path / f"{patient}.nii")
        rows.append((f"{patient}.nii", patient % 2, x, y, z))
    manifest = write_manifest(tmp_path / "list.csv", rows, ["file", "truth", "x", "y", header])
    trials = api.generate({"image": {"size": 5}, "images": {"manifest": manifest}})
    assert trials.images[..., 2, 2].tolist() == [[100, 100], [100, 100]]


def test_a_slice_counts_through_a_folder_of_dicom_files(tmp_path):
    for number, pixels in enumerate(STACK):
        write_dicom(tmp_path / "series" / f"{9 - number}.dcm", pixels, ImagePositionPatient=[0, 0, number])
    manifest = write_manifest(tmp_path / "list.csv", [("series", 1, 2), ("series", 0, 0)], ["file", "truth", "slice"])
    np.testing.assert_array_equal(api.generate({"images": {"manifest": manifest}}).images, [STACK[[2, 0]]])
    for wrong, cause in ((4, "has slices 0 to 3"), (-12.5, "not a position in mm")):
        write_manifest(manifest, [("series", 1, wrong), ("series", 0, 0)], ["file", "truth", "slice"])
        with pytest.raises(api.InputError, match=f"row 2.*{cause}"):
            api.generate({"images": {"manifest": manifest}})


DOSE_HEADERS = ["frame", "truth", "patient", "condition"]


def two_doses():
    """Image n + 100 is image n at the low dose. The low dose's rows go backwards through the patients."""
    rows = [(n, n % 2, n // 2, "full") for n in range(20)]
    return rows + [(n + 100, n % 2, n // 2, "low") for n in reversed(range(20))]


def test_a_manifests_conditions_show_the_same_cases(tmp_path):
    study = api.stimuli(listed(tmp_path, two_doses(), DOSE_HEADERS), tmp_path / "study")
    assert api.Study(study.path).conditions == ["full", "low"]
    assert numbers_of(study.images("low") - 100) == numbers_of(study.images("full"))
    np.testing.assert_array_equal(study.patients("low"), study.patients("full"))
    generated = api.generate(listed(tmp_path, two_doses(), DOSE_HEADERS), "low")
    np.testing.assert_array_equal(generated.images, study.images("low"))
    assert api.stimuli(study.path / "protocol.toml", study.path).conditions == ["full", "low"]


def test_a_protocols_conditions_take_the_rows_of_their_name(tmp_path):
    protocol = listed(tmp_path, two_doses(), DOSE_HEADERS)
    named = protocol | {"conditions": {"low": {}, "reference": {"images.condition": "full"}}}
    assert api.generate(named, "low").images.min() >= 100 > api.generate(named, "reference").images.max()
    assert "1 other condition, not used" in understood(protocol | {"conditions": {"low": {}}})
    with pytest.raises(api.InputError, match=r"no rows for the condition 'half'.*full, low"):
        open_sources(protocol | {"conditions": {"half": {}}})


def test_a_row_missing_in_one_condition_stops_the_import(tmp_path):
    protocol = listed(tmp_path, two_doses()[:-1], DOSE_HEADERS)
    with pytest.raises(api.InputError, match="Patient 0 has 1 signal-absent image in 'full' but 0 in 'low'"):
        open_sources(protocol)
    assert "don't match one for one" in understood(protocol | {"share": []})


def test_pairs_in_order_may_reuse_images(tmp_path):
    np.save(tmp_path / "present.npy", numbered_images([1, 2, 3, 1]))
    np.save(tmp_path / "absent.npy", numbered_images([7, 7, 8, 9]))
    images = {"present": tmp_path / "present.npy", "absent": tmp_path / "absent.npy", "pairing": "order"}
    study = api.stimuli({"images": images}, tmp_path / "study")
    assert numbers_of(study.images()) == [[1, 7], [2, 7], [3, 8], [1, 9]]
    for numbers in (study.image_numbers(), study.patients()):
        assert pd.factorize(numbers.ravel())[0].tolist() == [0, 1, 2, 1, 3, 4, 0, 5]
    assert open_sources({"images": images, "task": {"trials": 1}})["default"].image_numbers("main") is None
    with pytest.raises(api.InputError, match="reuse images of the main trials"):
        open_sources({"images": images, "procedure": {"practice": {"trials": 1}}})
    np.save(tmp_path / "absent.npy", numbered_images([7, 8, 9]))
    with pytest.raises(api.InputError, match=r"needs 4 signal-absent images.*there are 3"):
        open_sources({"images": images})
    np.save(tmp_path / "absent.npy", numbered_images([7, 8, 9, 2]))
    with pytest.raises(api.InputError, match="only one of them is said to have a signal"):
        open_sources({"images": images})


@pytest.mark.parametrize(
    ("first", "second", "expected"), [("b", "a", [[1, 4], [3, 2]]), (2, 1, [[3, 2], [1, 4]]), (9, 5, [[1, 4], [3, 2]])]
)
def test_case_n_is_the_nth_named_pair(tmp_path, first, second, expected):
    rows = [(1, 1, first), (2, 0, second), (3, 1, second), (4, 0, first)]
    assert numbers_of(api.generate(listed(tmp_path, rows, ["frame", "truth", "pair"])).images) == expected


def test_an_incomplete_or_missing_pair_stops_the_import(tmp_path):
    rows = [(n, n % 2, n // 2 % 5, "ab"[n // 10]) for n in range(20)]
    headers = ["frame", "truth", "pair", "condition"]
    with pytest.raises(api.InputError, match="In 'b', pair 1 has 1 signal-present and 0 signal-absent"):
        open_sources(listed(tmp_path, rows[:12] + rows[13:], headers))
    with pytest.raises(api.InputError, match="Pair 1 is in 'a' but not in 'b'"):
        open_sources(listed(tmp_path, rows[:12] + rows[14:], headers))


def scans(folder, sizes):
    for number, size in enumerate(sizes):
        write_dicom(folder / f"{number}.dcm", STACK[number], PixelSpacing=[size, size])
    return {"kind": "images", "files": folder}


def test_the_pixel_size_comes_from_the_files(tmp_path):
    protocol = {"background": scans(tmp_path / "scans", [0.5, 0.501]), "signal": {"sigma": 2}}
    assert api.stimuli(protocol, tmp_path / "study").protocol.conditions["default"].image.pixel_mm == 0.5
    assert "though the files say 0.5 to 0.501" in understood(protocol | {"image": {"pixel_mm": 0.7}})


def test_a_mixture_of_pixel_sizes_is_refused(tmp_path):
    background = scans(tmp_path, [0.5, 0.98])
    for sigma in (2, "1 mm"):
        with pytest.raises(api.InputError, match=r"0\.dcm has pixels of 0\.5 mm, but .*1\.dcm has 0\.98 mm"):
            open_sources({"background": background, "signal": {"sigma": sigma}})


def test_lengths_in_mm_use_each_conditions_files_and_the_study_opens_without_them(tmp_path):
    scans(tmp_path / "fine", [0.5, 0.5])
    scans(tmp_path / "coarse", [1.5, 1.5])
    (tmp_path / "p.toml").write_text(
        'background.kind = "images"\nsignal = { sigma = "3 mm", x = "15 mm" }\n'
        'conditions.fine.background.files = "fine"\nconditions.coarse.background.files = "coarse"'
    )
    api.stimuli(tmp_path / "p.toml", tmp_path / "study")
    (tmp_path / "fine").rename(tmp_path / "moved")
    conditions = api.Study(tmp_path / "study").protocol.conditions
    assert [condition.priors()["sigma"].median for condition in conditions.values()] == [6, 2]
    np.save(tmp_path / "a.npy", STACK)
    with pytest.raises(api.InputError, match=r"need image\.pixel_mm"):
        open_sources({"background": {"kind": "images", "files": tmp_path / "a.npy"}, "signal": {"sigma": "3 mm"}})


@pytest.mark.parametrize(("position", "cause"), [((None, 4), "only one of x and y"), ((None, None), "are blank")])
def test_a_signal_without_its_position_is_not_cut_from_the_middle(tmp_path, position, cause):
    rows = [(0, 1, 4, 4), (1, 1, *position), (2, 0, None, None), (3, 0, None, None)]
    with pytest.raises(api.InputError, match=f"row 3.*{cause}"):
        open_sources(listed(tmp_path, rows, ["frame", "truth", "x", "y"], jitter=1) | {"image": {"size": 3}})


def test_columns_in_another_language_are_mapped(tmp_path):
    np.save(tmp_path / "stack.npy", numbered_images(range(4)))
    rows = [("stack.npy", n, n % 2, n // 2) for n in range(4)]
    manifest = write_manifest(tmp_path / "list.csv", rows, ["Datei", "Schicht", "Befund", "Paar"])
    columns = {"file": "Datei", "slice": "Schicht", "truth": "Befund", "pair": "Paar"}
    protocol = {"images": {"manifest": manifest, "columns": columns}}
    study = api.stimuli(protocol, tmp_path / "study")
    assert numbers_of(study.images()) == [[1, 0], [3, 2]]
    assert api.stimuli(protocol, study.path).record.id == study.record.id
