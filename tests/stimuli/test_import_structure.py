"""Structure that files hold without naming it is read or asked for: patients, conditions, matches and positions."""

import itertools

import nibabel
import numpy as np
import pandas as pd
import pydicom
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat

from image_files import STACK, numbered_images, numbers_of, open_sources, write_dicom, write_manifest
from readerlab import api
from readerlab.stimuli.completion import complete_protocol
from readerlab.stimuli.display import choose_windows
from readerlab.stimuli.sources import describe_sources
from support import command


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def understood(protocol):
    return " ".join(describe_sources(open_sources(protocol)))


def save_all(folder, names, frames=1):
    """A file of distinct images for each name."""
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        images = numbered_images(range(frames * number, frames * (number + 1))).astype(np.uint8)
        if name.endswith(".png"):
            Image.fromarray(images[0]).save(folder / name)
        elif name.endswith(".nii"):
            nibabel.save(nibabel.Nifti1Image(images.T, np.eye(4)), folder / name)
        else:
            np.save(folder / name, images)


CLASSES = {"present": "pos", "absent": "neg"}


@pytest.mark.parametrize(
    ("layout", "frames", "patients"),
    [
        ("{side}/{side}{patient}/{image}.png", 1, 6),
        ("{side}/patient{patient}/{image}.png", 1, 3),
        ("{side}/{patient}{image}.png", 1, 12),
        ("{side}/{patient}{image}/image.png", 1, 12),
        ("{side}/patient{patient}.npy", 2, 3),
        ("{side}/patient{patient}.nii", 2, 3),
        ("{side}/patient{patient}_{side}.npy", 2, 3),
        ("{side}/patient{patient}/stack.npy", 2, 3),
        ("{side}/{side}{patient}.npy", 2, 6),
        ("{side}/stack.npy", 6, 12),
    ],
)
def test_folders_and_names_say_whose_images_are(tmp_path, layout, frames, patients):
    names = {layout.format(side=side, patient=p, image=i) for side in ("pos", "neg") for p, i in np.ndindex(3, 2)}
    save_all(tmp_path, sorted(names), frames)
    assert understood({"images": CLASSES}).startswith(f"12 images from {patients} patients")
    assert ("numbered alike" in understood({"images": CLASSES})) == (patients == 6)
    assert understood({"images": CLASSES | {"group": "image"}}).startswith("12 images from 12 patients")


def test_a_manifests_folders_are_patients(tmp_path):
    save_all(tmp_path, [f"{folder}/{image}.png" for folder in "abcd" for image in range(3)])
    write_manifest("list.csv", zip("abcd", (1, 1, 0, 0), strict=True), ["file", "truth"])
    assert understood({"images": {"manifest": "list.csv"}}).startswith("12 images from 4 patients")


def test_archives_and_tiff_series_give_their_patients():
    for first, side in ((0, "pos"), (6, "neg")):
        images = numbered_images(range(first, first + 6))
        patients = (first + np.arange(6)) // 2
        np.savez(f"{side}.npz", images=images, patient=patients)
        np.savez(f"{side}-doubt.npz", images=images, study_id=patients)
        np.savez(f"{side}-short.npz", images=images, patient=patients[:3])
        savemat(f"{side}.mat", {"images": images.transpose(1, 2, 0), "patient_id": patients})
        cells = np.array([f"P{patient}" for patient in patients], object)
        savemat(f"{side}-cells.mat", {"images": images.transpose(1, 2, 0), "PatientID": cells})
        with tifffile.TiffWriter(f"{side}.tif") as series, tifffile.TiffWriter(f"{side}-pages.tif") as pages:
            for stack in images.reshape(3, 2, 8, 8):
                series.write(stack)
            for image in images:
                pages.write(image)

    def files(ending, **settings):
        return {"images": {"present": f"pos{ending}", "absent": f"neg{ending}", **settings}}

    for ending in (".npz", ".mat", "-cells.mat", ".tif"):
        assert understood(files(ending)).startswith("12 images from 6 patients"), ending
    assert "from 12 patients" in understood(files("-pages.tif"))
    for ending, cause in (("-doubt.npz", "'study_id' may list patients"), ("-short.npz", "each of 6 images")):
        with pytest.raises(api.InputError, match=cause):
            understood(files(ending))
        assert "from 12 patients" in understood(files(ending, group="image"))


def test_each_class_of_an_archive_may_have_its_own_patients():
    images = numbered_images(range(8))
    np.savez("a.npz", present=images[:4], absent=images[4:], present_patient=[1, 1, 2, 2], patient_absent=[2, 3, 4, 5])
    assert "from 5 patients" in understood({"images": {"present": "a.npz#present", "absent": "a.npz#absent"}})


def listed(more, **settings):
    """A protocol for twelve images, the odd ones with a signal, whose manifest has some more columns."""
    np.save("stack.npy", numbered_images(range(12)))
    table = {"file": "stack.npy", "frame": range(12), "truth": np.arange(12) % 2}
    pd.DataFrame(table | more).to_csv("list.csv", index=False)
    return {"images": {"manifest": "list.csv", **settings}}


THREE_PATIENTS = np.repeat(["a", "b", "c"], 4)


@pytest.mark.parametrize(
    ("header", "key"), [("woman", "woman"), ("group", "group"), ("Hosp. ref", "hosp_ref"), ("Größe", '"größe"')]
)
def test_a_column_that_groups_the_rows_is_asked_about(header, key):
    with pytest.raises(api.InputError, match=f'columns.patient = .*columns.condition = .*columns.{key} = "ignore"'):
        understood(listed({header: THREE_PATIENTS}))
    assert "from 3 patients" in understood(listed({header: THREE_PATIENTS}, columns={"patient": header}))
    assert "from 12 patients" in understood(listed({header: THREE_PATIENTS}, columns={key.strip('"'): "ignore"}))


@pytest.mark.parametrize("header", ["series", "setting", ""])
def test_a_column_that_divides_each_patients_images_is_asked_about(header):
    with pytest.raises(api.InputError, match="may hold patients or conditions"):
        understood(listed({"patient": THREE_PATIENTS, header: [40, 40, 5, 5] * 3}))


def test_a_column_that_groups_separate_files_is_asked_about(tmp_path):
    save_all(tmp_path, [f"{number}.png" for number in range(8)])
    write_manifest("list.csv", [(f"{n}.png", n // 4, n // 2) for n in range(8)], ["file", "truth", "woman"])
    with pytest.raises(api.InputError, match=r'columns\.patient = "woman"'):
        understood({"images": {"manifest": "list.csv"}})


def test_a_lone_stack_is_a_patient_where_the_other_class_has_several(tmp_path):
    save_all(tmp_path, ["pos/a.npy", "neg/b.npy", "neg/c.npy"], frames=4)
    assert understood({"images": CLASSES}).startswith("12 images from 3 patients")


def test_an_export_has_the_files_pixel_sides_or_says_that_it_has_none(tmp_path):
    for number, pixels in enumerate(STACK):
        write_dicom(tmp_path / "oblong" / f"{number}.dcm", pixels, PixelSpacing=[0.5, 1])
        write_dicom(tmp_path / "unsized" / f"{number}.dcm", pixels)
    conditions = {name: {"background": {"kind": "images", "files": name}} for name in ("oblong", "unsized")}
    study = api.stimuli({"conditions": conditions, "signal": {"sigma": 2}}, "study")
    printed = command("export", study.path, "--format", "dicom", "--out", tmp_path / "out")
    assert "of unsized have no PixelSpacing" in printed.stdout
    assert pydicom.dcmread(tmp_path / "out/oblong/000001-absent.dcm").PixelSpacing == [0.5, 1]


def test_columns_that_add_no_structure_pass():
    harmless = {
        "scanned_in": "Oslo",
        "": range(12),
        "finding": ["none", "cyst"] * 6,
        "Bemerkung": ["blurred"] * 3 + [""] * 9,
        "comments": ["ok", "ok", "check"] * 4,
        "sex": list("ffm") * 4,
        "diameter": [1.5, *np.arange(11) + 1.5],
    }
    assert "from 12 patients" in understood(listed(harmless))
    assert "from 3 patients" in understood(listed({"patient": THREE_PATIENTS, "site": ["x"] * 8 + ["y"] * 4}))


@pytest.mark.parametrize(("cell", "cause"), [("001", "leading zeros"), ("N/A", "no patient"), ('"', "no patient")])
def test_a_cell_that_would_split_or_join_patients_is_refused(cell, cause):
    with pytest.raises(api.InputError, match=f"row 3.*{cause}"):
        understood(listed({"patient": ["1", cell] + ["2"] * 10}))


def test_a_manifest_is_checked_against_the_patients_in_dicom_files(tmp_path):
    def protocol(header, values, ids="aabb", **settings):
        for number, pixels in enumerate(STACK):
            write_dicom(tmp_path / f"{number}.dcm", pixels, PatientID=ids[number])
        write_manifest("list.csv", [(f"{n}.dcm", n % 2, values[n]) for n in range(4)], ["file", "truth", header])
        return {"images": {"manifest": "list.csv", **settings}}

    with pytest.raises(api.InputError, match=r'Rows 2 and 3 .* columns\.subject = "ignore"'):
        understood(protocol("subject", "wxyz"))
    assert "from 4 patients" in understood(protocol("subject", "wxyz", columns={"patient": "subject"}))
    assert "from 2 patients" in understood(protocol("subject", "wxyz", columns={"subject": "ignore"}))
    assert "from 4 patients" in understood(protocol("subject", "wxyz", ids="aaaa"))
    assert "from 2 patients" in understood(protocol("group", "AABB"))


def test_cases_are_matched_by_slice():
    def protocol(slices_in_b):
        rows = []
        for patient, (condition, slices) in itertools.product(range(3), [("a", (0, 1, 3, 4)), ("b", slices_in_b)]):
            np.save(f"{patient}{condition}.npy", numbered_images(range(10 * patient, 10 * patient + 6)))
            rows += [(f"{patient}{condition}.npy", int(z < 3), patient, condition, z) for z in slices]
        write_manifest("list.csv", rows, ["file", "truth", "patient", "condition", "slice"])
        return {"images": {"manifest": "list.csv"}}

    backwards = protocol((4, 3, 1, 0))
    assert numbers_of(api.generate(backwards, "b").images) == numbers_of(api.generate(backwards, "a").images)
    with pytest.raises(api.InputError, match="different slices"):
        understood(protocol((0, 2, 3, 4)))


def test_cases_are_matched_by_position_and_get_the_same_jitter():
    rows = []
    for patient in range(3):
        np.save(f"{patient}.npy", np.random.default_rng(patient).random((40, 40)))
        rows += [(f"{patient}.npy", truth, patient, x, 10 + 20 * truth) for truth in (0, 1) for x in (10, 20, 30)]
    both = [(*row, "a") for row in rows] + [(*row, "b") for row in reversed(rows)]
    headers = ["file", "truth", "patient", "x", "y", "condition"]
    write_manifest("list.csv", both, headers)
    protocol = {"image": {"size": 9}, "images": {"manifest": "list.csv", "jitter": 3}}
    first, second = api.generate(protocol, "a"), api.generate(protocol, "b")
    np.testing.assert_array_equal(first.images, second.images)
    assert first.truth["x"].tolist() == second.truth["x"].tolist() != [4] * 9
    write_manifest("list.csv", [*both[:-1], ("0.npy", 0, 0, 25, 10, "b")], headers)
    with pytest.raises(api.InputError, match="different positions"):
        understood(protocol)


def volumes(affines):
    """Slices of 12 by 10 voxels. The odd ones have a bright voxel at x = 2, y = 3."""
    for number, affine in enumerate(affines):
        voxels = np.random.default_rng(number).random((12, 10, 1))
        voxels[2, 3] += 100 * (number % 2)
        nibabel.save(nibabel.Nifti1Image(voxels, affine), f"{'np'[number % 2]}{number}.nii")
    return {"images": {"present": "p*.nii", "absent": "n*.nii"}, "signal": {"sigma": 1, "x": 2, "y": 3}}


SWAPPED = np.eye(4)[[1, 0, 2, 3]]


@pytest.mark.parametrize("affine", [np.eye(4), SWAPPED, np.diag([-1, 1, 1, 1.0])])
@pytest.mark.parametrize("conditions", [{}, {"conditions": {"a": {}, "b": {"display.zoom": 2}}}])
def test_the_signals_position_is_turned_with_the_volume(tmp_path, affine, conditions):
    protocol = volumes([affine] * 4) | conditions
    made = api.stimuli(protocol, "study")
    assert api.stimuli(protocol, "study").record.id == made.record.id
    for path in tmp_path.glob("*.nii"):
        path.unlink()
    study = api.stimuli("study/protocol.toml", "study")
    for name, condition in study.protocol.conditions.items():
        y, x = np.argwhere(study.images(name)[0, 0] > 50)[0]
        assert (study.truth(name)["x"][0], study.truth(name)["y"][0]) == (x, y)
        assert (condition.signal.x.median, condition.signal.y.median) == (x, y)


def test_a_prior_is_turned_too():
    protocol = volumes([SWAPPED] * 2)
    protocol["signal"] |= {"x": {"uniform": [1, 4]}, "y": {"choice": [2, 3]}}
    signal = complete_protocol(protocol).conditions["default"].signal
    assert (signal.x.support, signal.y.support) == ((6, 7), (7, 10))


def test_a_position_with_no_one_way_to_turn_is_refused():
    with pytest.raises(api.InputError, match=r"differ in orientation.*images\.signal_as_shown = true"):
        understood(volumes([np.eye(4), np.diag([-1, 1, 1, 1.0])]))
    cut = volumes([np.eye(4)] * 2) | {"image": {"size": 5}, "images.regions": [{"x": 2, "y": 3}]}
    with pytest.raises(api.InputError, match="regions are cut"):
        understood(cut)
    for settled in ({"signal": {"sigma": 1, "x": 2, "y": 2}}, {"images.signal_as_shown": True}):
        assert api.generate(cut | settled).present[0, 2, 2] > 50


def test_a_position_outside_the_image_is_refused():
    with pytest.raises(api.InputError, match=r"row 3 of the manifest: the signal lies outside the 8x8 image"):
        understood(listed({"x": [3, 400] * 6, "y": 3}))
    with pytest.raises(api.InputError, match=r"no signal is where signal\.x says"):
        understood(listed({"x": 6, "y": 3}) | {"signal": {"sigma": 1, "x": 2}})


def test_an_absent_row_needs_a_position_to_be_cut():
    with pytest.raises(api.InputError, match="row 2 of the manifest has no x and y to cut 3x3 around"):
        understood(listed({"x": [None, 3] * 6, "y": [None, 3] * 6}) | {"image": {"size": 3}})


def test_animations_and_cell_arrays_are_refused_by_name():
    first, *others = [Image.fromarray(image.astype(np.uint8)) for image in numbered_images(range(3))]
    first.save("film.png", save_all=True, append_images=others)
    cells = np.empty(2, object)
    cells[:] = list(numbered_images(range(2)))
    savemat("cells.mat", {"c": cells})
    for file, cause in (("film.png", "animated"), ("cells.mat", "cell array"), ("cells.mat#c", "cell array")):
        with pytest.raises(api.InputError, match=cause):
            understood({"images": {"present": file, "absent": file}})


def test_a_strong_denoiser_shares_its_window_and_other_units_do_not():
    noise = np.random.default_rng(0).normal(size=(8, 32, 32))
    conditions = {}
    for name, images in {"plain": 40 + 40 * noise, "denoised": 40 + 2 * noise, "unit": 0.5 + noise / 10}.items():
        np.savez(f"{name}.npz", present=images[:4], absent=images[4:])
        conditions[name] = {"images": {key: f"{name}.npz#{key}" for key in ("present", "absent")}}
    windows = choose_windows(open_sources({"conditions": conditions}))
    assert windows["plain"] == windows["denoised"] != windows["unit"]


@pytest.mark.parametrize("trials", [{}, {"task": {"trials": 5}}])
@pytest.mark.parametrize("share", [[], ["background"]])
def test_no_image_with_feedback_is_a_main_image_of_another_condition(share, trials):
    for name, first in (("absent", 0), ("a", 20), ("b", 40)):
        np.save(f"{name}.npy", numbered_images(range(first, first + 12)))
    conditions = {name: {"images.present": f"{file}.npy"} for name, file in zip("abc", "aba", strict=True)}
    protocol = {"share": share, "images.absent": "absent.npy", "procedure.practice.trials": 4, "conditions": conditions}
    shown = {"main": set(), "practice": set()}
    for source in open_sources(protocol | trials).values():
        assert (source.counts["main"], source.counts["practice"]) == (5 if trials else 8, 4)
        for part, numbers in shown.items():
            numbers.update(np.ravel(numbers_of(source.images(part, 0, source.counts[part]))))
    assert shown["main"].isdisjoint(shown["practice"])


def test_named_pairs_that_give_away_another_conditions_answers_are_refused():
    np.savez("a.npz", present=numbered_images([1, 2]), absent=numbered_images([3, 4]))
    np.savez("b.npz", present=numbered_images([2, 1]), absent=numbered_images([5, 6]))
    conditions = {name: {"images": {key: f"{name}.npz#{key}" for key in ("present", "absent")}} for name in "ab"}
    with pytest.raises(api.InputError, match="shown with its answer"):
        understood({"images.pairing": "order", "procedure.practice.trials": 1, "conditions": conditions})


def test_the_tiles_of_one_volume_can_be_independent_and_still_pair_across_conditions():
    np.save("phantom.npy", np.random.default_rng(0).random((4, 16, 16)))
    background = {"kind": "images", "files": "phantom.npy", "tile": True}
    protocol = {
        "image": {"size": [2, 8, 8]},
        "signal": {"sigma": 1},
        "conditions": {"a": {}, "b": {"process": ["median"]}},
    }
    assert "from 1 patient," in understood(protocol | {"background": background | {"group": "image"}})
    sources = open_sources(protocol | {"background": background | {"group": "region"}})
    assert sorted(sources["a"].patients("main").ravel()) == list(range(8))
    assert np.array_equal(sources["a"].patients("main"), sources["b"].patients("main"))


def test_regions_that_overlap_are_not_independent():
    np.save("phantom.npy", np.random.default_rng(0).random((2, 16, 32)))
    background = {"kind": "images", "files": "phantom.npy", "group": "region"}
    protocol = {"image": {"size": 7}, "signal": {"sigma": 1}}
    apart, overlapping = ([{"x": 5, "y": 5}, {"x": x, "y": 5}] for x in (12, 11))
    assert "from 4 patients" in understood(protocol | {"background": background | {"regions": apart}})
    with pytest.raises(api.InputError, match="regions 1 and 2 share pixels"):
        understood(protocol | {"background": background | {"regions": overlapping}})
