import tracemalloc

import h5py
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
import tifffile
from managed import read_by_eye
from PIL import Image
from scipy.io import savemat

from image_files import dicom_data, write_manifest, write_series
from readerlab import api
from readerlab.core.errors import InputError
from readerlab.stimuli.io.reading import SkippedFiles, read_scans, read_stack

VOLUMES = np.random.default_rng(1).integers(0, 4000, (4, 5, 8, 10)).astype(np.uint16)
VOLUME = VOLUMES[0]


def only_volume(path):
    [scan] = read_scans(path, SkippedFiles(), 3)
    return scan


def test_a_series_is_ordered_by_position_and_not_by_name(tmp_path):
    scan = only_volume(write_series(tmp_path / "a", VOLUME, order=[3, 0, 4, 2, 1], SliceThickness=5))
    assert np.array_equal(scan.frames[0], VOLUME)
    assert scan.spacing_mm == (2, 0.5, 0.5)


@pytest.mark.parametrize(
    "directions",
    [(1, 0, 0, 0, 1, 0), (-1, 0, 0, 0, -1, 0), (1, 0, 0, 0, -1, 0), (0, 1, 0, 1, 0, 0), (0, 1, 0, 0, 0, -1)],
)
def test_a_series_agrees_with_itk_and_with_its_own_conversions(tmp_path, directions):
    folder = write_series(tmp_path / "a", VOLUME, directions=directions, PixelSpacing=[0.5, 0.8])
    image = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    view = SimpleITK.DICOMOrient(image, "PIR" if directions[-1] else "LPS")
    for name in ("a.nii.gz", "a.mha"):
        SimpleITK.WriteImage(image, tmp_path / name)
    for name in ("a", "a.nii.gz", "a.mha"):
        scan = only_volume(tmp_path / name)
        assert np.array_equal(scan.frames[0], SimpleITK.GetArrayFromImage(view))
        assert scan.spacing_mm == pytest.approx(view.GetSpacing()[::-1])


@pytest.mark.parametrize(
    ("order", "message"), [([0, 1, 3, 4], "a gap of 4 mm"), ([0, 1, 1, 2], "several of its slices")]
)
def test_a_missing_or_repeated_slice_is_refused(tmp_path, order, message):
    with pytest.raises(InputError, match=message):
        only_volume(write_series(tmp_path / "a", VOLUME, order=order))


@pytest.mark.parametrize(("depths", "order"), [([4, 3, 2, 1, 0], [0, 1, 2, 3, 4]), ([1, 0, 2, 4, 3], [1, 0, 2, 4, 3])])
def test_tomosynthesis_stays_as_it_is_hung(tmp_path, depths, order):
    def group(**sequences):
        tags = pydicom.Dataset()
        for sequence, values in sequences.items():
            tags.update({sequence: [pydicom.Dataset()]})
            tags[sequence][0].update(values)
        return tags

    shared = group(
        PlaneOrientationSequence={"ImageOrientationPatient": [0, -1, 0, 1, 0, 0]},
        PixelMeasuresSequence={"PixelSpacing": [0.1, 0.1]},
    )
    frames = [group(PlanePositionSequence={"ImagePositionPatient": [0, 0, depth]}) for depth in depths]
    tags = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    dicom_data(VOLUME, Modality="MG", **tags).save_as(tmp_path / "a.dcm", enforce_file_format=True)
    scan = only_volume(tmp_path / "a.dcm")
    assert np.array_equal(scan.frames[0], VOLUME[order])
    assert scan.spacing_mm == (1, 0.1, 0.1)


def write_matlab_73(path):
    with h5py.File(path, "w") as file:
        file["volumes"] = VOLUMES.transpose(2, 3, 1, 0).T


def write_pictures(folder):
    for number, volume in enumerate(VOLUMES):
        (folder / str(number)).mkdir(parents=True)
        for depth, pixels in enumerate(volume, 8):
            Image.fromarray(pixels).save(folder / str(number) / f"{depth}.png")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npy", lambda path: np.save(path, VOLUMES)),
        ("a.npy", lambda path: np.save(path, np.asfortranarray(VOLUMES))),
        ("a.npz", lambda path: np.savez_compressed(path, volumes=VOLUMES.astype(">f8"))),
        ("a.mat", lambda path: savemat(path, {"volumes": VOLUMES.transpose(2, 3, 1, 0)})),
        ("a.mat", write_matlab_73),
        ("a.tif", lambda path: tifffile.imwrite(path, VOLUMES, imagej=True)),
        ("a.nii", lambda path: nibabel.save(nibabel.Nifti1Image(VOLUMES.T, np.diag([-1, -1, 1, 1])), path)),
        ("pictures", write_pictures),
    ],
)
def test_sets_of_volumes(tmp_path, name, write):
    write(tmp_path / name)
    assert np.array_equal(read_stack([tmp_path / name], 3), VOLUMES)


def test_arrays_with_four_dimensions_are_volumes_and_those_with_three_stay_stacks(tmp_path):
    np.savez(tmp_path / "a.npz", present=VOLUMES[:2], absent=VOLUMES[2:], p=VOLUMES[0], a=VOLUMES[1])
    volumes = api.stimuli({"images": {key: tmp_path / f"a.npz#{key}" for key in ("present", "absent")}}, tmp_path / "s")
    assert volumes.images().shape == (2, 2, 5, 8, 10)
    assert "4 volumes of 5x8x10 from 4 patients" in volumes.record.understood[0]
    stacks = {"images": {"present": tmp_path / "a.npz#p", "absent": tmp_path / "a.npz#a"}}
    assert api.generate(stacks).images.shape == (5, 2, 8, 10)


@pytest.mark.parametrize(
    "affine", [np.diag([-1, -1, 3, 1]), np.diag([1, 1, -3, 1]), np.diag([1, 1, 3, 1])[:, [1, 0, 2, 3]]]
)
def test_a_cut_holds_the_voxel_that_the_manifest_names(tmp_path, affine):
    rng = np.random.default_rng(0)
    for name in "pa":
        volume = rng.random((20, 24, 12))
        volume[7, 13, 4] = 100
        nibabel.save(nibabel.Nifti1Image(volume, affine), tmp_path / f"{name}.nii")
    rows = [("p.nii", 1, 7, 13, 4), ("a.nii", 0, 7, 13, 4)]
    manifest = write_manifest(tmp_path / "m.csv", rows, ["file", "truth", "x", "y", "slice"])
    protocol = {"image": {"size": [5, 8, 8]}, "images": {"manifest": manifest, "jitter": 2, "jitter_z": 1}}
    trials = api.generate(protocol)
    assert trials.present[0][tuple(int(trials.truth[axis][0]) for axis in "zyx")] == 100


def test_the_position_in_signal_is_turned_with_whole_volumes(tmp_path):
    for name, volume in zip("pa", VOLUMES.astype(float), strict=False):
        volume[1, 2, 3] = 4090
        nibabel.save(nibabel.Nifti1Image(volume.T, np.diag([1, 1, -2, 1])), tmp_path / f"{name}.nii")
    images = {"present": tmp_path / "p.nii", "absent": tmp_path / "a.nii"}
    signal = {"sigma": "2 mm", "x": 3, "y": 2, "z": 1}
    study = api.stimuli({"image": {"size": [5, 8, 10]}, "images": images, "signal": signal}, tmp_path / "s")
    assert study.images()[0, 0][tuple(int(study.truth()[axis][0]) for axis in "zyx")] == 4090
    assert study.protocol.conditions["default"].geometry.spacing_mm == (2, 1, 1)


def test_series_of_different_lengths_are_padded_or_refused(tmp_path):
    write_series(tmp_path / "present" / "one", VOLUME)
    write_series(tmp_path / "absent" / "two", VOLUMES[1, :3])
    images = {"present": tmp_path / "pres*" / "*", "absent": tmp_path / "absent"}
    protocol = {"image": {"size": [5, 8, 10]}, "images": images}
    with pytest.raises(InputError, match="3x8x10, but the study's"):
        api.generate(protocol)
    absent = api.generate(protocol | {"images": images | {"pad": True}}).absent[0]
    assert np.array_equal(absent[:3], VOLUMES[1, :3])
    assert (absent[3:] == VOLUMES[1, :3].min()).all()
    with pytest.raises(InputError, match="needs all three sides"):
        api.generate(protocol | {"image": {"size": [5, 8, 10], "pixel_mm": 0.5}})


def test_memory_does_not_grow_with_the_number_of_volumes(tmp_path):
    volumes = np.random.default_rng(0).random((2, 100, 16, 64, 64), np.float32)
    np.savez(tmp_path / "a.npz", present=volumes[0], absent=volumes[1])
    protocol = {"images": {key: tmp_path / f"a.npz#{key}" for key in ("present", "absent")}}
    api.generate(protocol, stop=1)  # Loads the modules.
    tracemalloc.start()
    api.generate(protocol, stop=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < volumes.nbytes / 3


def test_a_blank_distance_between_slices_does_not_make_voxels_cubes(tmp_path):
    for name, volume in zip("pa", VOLUMES, strict=False):
        np.save(tmp_path / f"{name}.npy", volume)
    rows = [("p.npy", 1, 0.5, ""), ("a.npy", 0, 0.5, "")]
    manifest = write_manifest(tmp_path / "m.csv", rows, ["file", "truth", "pixel_mm", "slice_mm"])
    with pytest.raises(InputError, match="row 2: it gives pixel_mm, so it needs slice_mm"):
        api.generate({"image": {"size": [5, 8, 10]}, "images": {"manifest": manifest}})


def lesion_protocol(folder, order, **settings):
    """Four series, each with a bright voxel in its second file, to which the manifest gives a z of 1."""
    rows = []
    for number, volume in enumerate(VOLUMES.copy()):
        volume[order[1], 2, 7] = 4090
        rows.append((write_series(folder / f"p{number}", volume, order=order).name, number % 2, 7, 2, 1))
    manifest = write_manifest(folder / "cases.csv", rows, ["file", "truth", "x", "y", "z"])
    return {"image": {"size": [5, 8, 10]}, "images": {"manifest": manifest, **settings}}


@pytest.mark.parametrize(
    ("order", "settings", "z"),
    [
        ([0, 1, 2, 3, 4], {}, 1),
        ([0, 1, 2, 3, 4], {"z_order": "instance"}, 1),
        ([4, 3, 2, 1, 0], {"z_order": "instance"}, 3),
        ([4, 3, 2, 1, 0], {"z_order": "position"}, 1),
    ],
)
def test_z_counts_slices_in_the_stated_order(tmp_path, order, settings, z):
    trials = api.generate(lesion_protocol(tmp_path, order, **settings))
    assert trials.truth["z"].tolist() == [z, z]
    assert (trials.present[:, order[1], 2, 7] == 4090).all()


@pytest.mark.parametrize(
    ("order", "settings", "message"),
    [
        ([4, 3, 2, 1, 0], {}, "in either order"),
        ([0, 2, 4, 1, 3], {}, "in either order"),
        ([0, 2, 4, 1, 3], {"z_order": "instance"}, "can't give z"),
    ],
)
def test_a_z_that_could_mean_two_slices_is_refused(tmp_path, order, settings, message):
    with pytest.raises(InputError, match=message):
        api.generate(lesion_protocol(tmp_path, order, **settings))


def slices_protocol(folder, order, header="slice", **settings):
    """Single slices of one series: number 1 has a signal, and number 0 has none."""
    write_series(folder / "a", VOLUME, order=order)
    manifest = write_manifest(folder / "cases.csv", [("a", 1, 1), ("a", 0, 0)], ["file", "truth", header])
    return {"images": {"manifest": manifest, **settings}}


@pytest.mark.parametrize(
    ("order", "settings", "depths"),
    [
        ([0, 1, 2, 3, 4], {}, [1, 0]),
        ([4, 3, 2, 1, 0], {"z_order": "position"}, [1, 0]),
        ([4, 3, 2, 1, 0], {"z_order": "instance"}, [3, 4]),
        ([2, 4, 0, 1, 3], {"z_order": "instance"}, [4, 2]),
    ],
)
def test_single_slices_are_counted_in_the_stated_order(tmp_path, order, settings, depths):
    assert np.array_equal(api.generate(slices_protocol(tmp_path, order, **settings)).images, [VOLUME[depths]])


@pytest.mark.parametrize("header", ["slice", "z", "frame"])
def test_a_single_slice_that_could_be_either_of_two_is_refused(tmp_path, header):
    with pytest.raises(InputError, match="in either order"):
        api.generate(slices_protocol(tmp_path, [4, 3, 2, 1, 0], header))


def test_a_signal_whose_slice_was_left_blank_is_not_put_in_every_slice(tmp_path):
    for number, volume in enumerate(VOLUMES):
        np.save(tmp_path / f"{number}.npy", volume)
    rows = [("0.npy", 1, 2), ("1.npy", 0, None), ("2.npy", 1, None)]
    manifest = write_manifest(tmp_path / "cases.csv", rows, ["file", "truth", "slice"])
    with pytest.raises(InputError, match="row 4: slice is blank"):
        api.generate({"images": {"manifest": manifest}})


def test_instance_numbers_are_not_taken_to_count_from_0(tmp_path):
    with pytest.raises(InputError, match="Subtract each series' first number"):
        api.generate(slices_protocol(tmp_path, range(5), "InstanceNumber", columns={"slice": "InstanceNumber"}))


def test_a_study_that_was_read_can_be_told_the_order_that_gave_its_images(tmp_path):
    study = api.stimuli(slices_protocol(tmp_path, range(5)), tmp_path / "study", workers=1)
    read_by_eye(study, "R1")
    protocol = slices_protocol(tmp_path, [4, 3, 2, 1, 0], z_order="position")
    assert api.stimuli(protocol, study, workers=1).record.id == study.record.id
    protocol["images"]["z_order"] = "instance"
    with pytest.raises(InputError, match="changes the images"):
        api.stimuli(protocol, study, workers=1)


def tiles_protocol(files, image=(), **settings):
    background = {"kind": "images", "files": files, "tile": True, "group": "region", **settings}
    return {"image": {"size": [2, 4, 5], **dict(image)}, "background": background, "signal": {"sigma": 3}}


def test_the_order_of_slices_is_asked_for_only_where_a_z_is_given(tmp_path):
    folder = write_series(tmp_path / "a", VOLUME, order=[4, 3, 2, 1, 0])
    assert len(api.generate(tiles_protocol(folder)).absent) == 4
    within = [[0, 9], [0, 7], [0, 1]]
    with pytest.raises(InputError, match="in either order"):
        api.generate(tiles_protocol(folder, within=within))
    tiles = api.generate(tiles_protocol(folder, within=within, z_order="instance")).absent
    assert np.isin(tiles, VOLUME[3:]).all()


def series_at(folder, corners):
    write_series(folder, np.resize(VOLUMES, (len(corners), 8, 10)))
    for number, corner in enumerate(corners):
        data = pydicom.dcmread(folder / f"{number}.dcm")
        data.ImagePositionPatient = list(map(float, corner))
        data.save_as(folder / f"{number}.dcm")
    return folder


def test_slices_whose_distance_changes_are_refused_but_rounded_positions_are_not(tmp_path):
    with pytest.raises(InputError, match=r"from 2\.5 to 3 mm apart"):
        only_volume(series_at(tmp_path / "a", [(0, 0, z) for z in np.cumsum([2.5] * 6 + [3] * 5)]))
    rounded = series_at(tmp_path / "b", [(0, 0, round(0.625 * number, 1)) for number in range(17)])
    assert only_volume(rounded).spacing_mm[0] == pytest.approx(0.625)


@pytest.mark.parametrize(("slide", "is_noted"), [(0, False), (2, True)])
def test_a_tilted_gantry_is_noted(tmp_path, slide, is_noted):
    folder = series_at(tmp_path / "a", [(0, slide * number, 2 * number) for number in range(4)])
    notes = " ".join(api.stimuli(tiles_protocol(folder), tmp_path / "study").notes)
    assert ("a slant of up to 45 degrees" in notes) == is_noted


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        ({"pixel_mm": [0.5, 0.5, 2]}, {}, "with x last"),
        ({"size": [10, 8, 5]}, {}, "are 5x8x10, too small for an image.size of 10x8x5"),
        ({}, {"within": [[0, 2], [0, 7]]}, "leaves no room"),
        ({"size": [3, 3, 3]}, {"tile": False, "regions": [{"x": 4, "y": 4, "z": 0}]}, "by 1 along z"),
    ],
)
def test_sizes_that_do_not_suit_the_files_are_explained(tmp_path, image, settings, message):
    with pytest.raises(InputError, match=message):
        api.generate(tiles_protocol(write_series(tmp_path / "a", VOLUME), image, **settings))


@pytest.mark.parametrize("table", ["signal", "noise"])
def test_a_lesion_or_an_example_with_other_voxels_is_refused(tmp_path, table):
    files = write_series(tmp_path / "a", VOLUME)
    tables = {"signal": {"shape": "image", "files": files}}
    tables["noise"] = {"sigma": 1, "spectrum": {"kind": "images", "files": files}}
    protocol = {"signal": {"sigma": 3}, "noise": {"sigma": 1}, "task": {"trials": 2}, table: tables[table]}
    api.stimuli(protocol | {"image": {"size": [5, 8, 10], "pixel_mm": [2, 0.5, 0.5]}}, tmp_path / "right")
    with pytest.raises(InputError, match="would be stretched"):
        api.stimuli(protocol | {"image": {"size": [5, 8, 10], "pixel_mm": [1, 0.5, 0.5]}}, tmp_path / "wrong")
