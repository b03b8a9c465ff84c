import numpy as np
import pandas as pd
import pytest

from image_files import write_manifest
from readerlab import api
from readerlab.core.errors import InputError
from support import read

COLUMNS = ["file", "x", "y", "radius", "weight", "lesion_type"]
LESIONS = [
    ("0.npy", 3, 4, 2, 3, "mass"),
    ("1.npy", 10, 2, None, None, "mass"),
    ("0.npy", 12, 9, 1, 1, "cyst"),
    *[(f"{number}.npy", None, None, None, None, None) for number in range(2, 8)],
]


def protocol_for(folder, rows=LESIONS, **images):
    """Each image's first pixel is its number, and its lesions are pixels of 100."""
    for number in range(8):
        pixels = np.eye(12, 16)[::-1] + number
        for file, x, y, *_ in LESIONS:
            if file == f"{number}.npy" and x:
                pixels[y, x] = 100
        np.save(folder / f"{number}.npy", pixels)
    manifest = write_manifest(folder / "m.csv", rows, COLUMNS)
    return {"images": {"manifest": manifest} | images, "task": {"kind": "free-response"}}


def assert_lesions_are_bright(study):
    lesions = pd.DataFrame(study.lesions("default"))
    images = study.images()
    assert (images[lesions["trial"], lesions["image"], lesions["y"].astype(int), lesions["x"].astype(int)] == 100).all()
    assert (images == 100).sum() == len(lesions)
    return lesions


def test_every_image_is_read_with_its_own_lesions(tmp_path):
    study = api.stimuli(protocol_for(tmp_path), tmp_path / "s")
    assert sorted(study.images()[..., 0, 0].ravel()) == list(range(8))
    lesions = assert_lesions_are_bright(study).sort_values("x")
    assert lesions["weight"].tolist() == [0.75, 1, 0.25]
    assert "The manifest lists 3 lesions in 2 images, and 6 with none." in study.record.understood


def test_a_region_keeps_the_lesions_that_lie_in_it(tmp_path):
    protocol = protocol_for(tmp_path, regions=[{"x": 4.5, "y": 7.5}]) | {"image": {"size": 8}}
    assert assert_lesions_are_bright(api.stimuli(protocol, tmp_path / "s"))["weight"].tolist() == [1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("0.npy", None, None, None, None, None), "rows 2 and 11 say that one image has lesions and has none"),
        (("0.npy", 3, 4, 2, 3, "mass"), "repeat a lesion"),
        (("0.npy", 5, 5, 2, None, "mass"), "give every lesion of this image a weight"),
        (("0.npy", 16, 5, 2, 1, "mass"), "lies outside the 12x16 image"),
        (("1.npy", 5, None, 2, 1, "mass"), "only one of x and y"),
    ],
)
def test_mistakes_in_a_list_of_lesions_are_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        api.generate(protocol_for(tmp_path, [*LESIONS, row]))


def mostly_lesions(folder, images=40, lesion_free=12):
    """Noise, in which all but the first few images have one or two bright spots."""
    rng, rows = np.random.default_rng(0), []
    y, x = np.indices((24, 24))
    for number in range(images):
        places = [] if number < lesion_free else [(6, 5 + number % 12), (17, 17 - number % 12)][: 1 + number % 2]
        spots = sum(8 * np.exp(-((x - at_x) ** 2 + (y - at_y) ** 2) / 4.5) for at_x, at_y in places)
        np.save(folder / f"{number}.npy", rng.normal(size=(24, 24)) + spots)
        rows += [(f"{number}.npy", *place) for place in places or [(None, None)]]
    return {
        "images": {"manifest": write_manifest(folder / "m.csv", rows, ["file", "x", "y"])},
        "signal": {"sigma": 1.5, "amplitude": 8},
        "task": {"kind": "free-response"},
        "observers": {"npw": {"kind": "npw"}},
        "simulation": {"lapse": 0, "pointing": 0, "observer": "npw"},
    }


def test_a_set_of_mostly_lesion_images_is_read_and_scored_whole(tmp_path):
    study = api.stimuli(mostly_lesions(tmp_path), tmp_path / "s")
    assert np.bincount(study.signal_counts().ravel()).tolist() == [12, 14, 14]
    assert np.array_equal(study.images().max(axis=(2, 3)) > 5.5, study.signal_counts() > 0)
    (reader,) = api.simulate(study, 1)
    api.observe(study)
    assert api.response_table(study).truth.value_counts().to_dict() == {1: 28, 0: 12}
    results = api.score(study, measure="wafroc")
    assert results.get("wafroc", reader="npw").estimate == 1
    assert results.get("wafroc", reader=reader).estimate > 0.9
    # A model's rows beside the readers' must not hide their marks from the export.
    exported = api.score(api.export(study, "jafroc", tmp_path / "marks.xlsx"), measure="wafroc")
    assert exported.get("wafroc").estimate == pytest.approx(results.get("wafroc").estimate)


def test_a_reader_who_marks_what_feedback_would_show_finds_the_lesions_of_both_images(tmp_path):
    study = api.stimuli(mostly_lesions(tmp_path, 10, 2) | {"observers": {}, "simulation": {}}, tmp_path / "s")
    read(study, "R1")
    results = api.score(study, measure="llf,nlf_all")
    assert (results.get("llf").estimate, results.get("nlf_all").estimate) == (1, 0)


def test_a_set_with_no_lesion_free_image_is_for_people_only(tmp_path):
    study = api.stimuli(mostly_lesions(tmp_path, 20, 0) | {"observers": {}, "simulation": {}}, tmp_path / "s")
    assert study.signal_counts().all()
    with pytest.raises(InputError, match="0 images with no lesion"):
        api.simulate(study, 1)


@pytest.mark.parametrize(("format", "out", "manifest"), [("npz", "a.npz", "a.npz"), ("tiff", "a", "a/manifest.csv")])
def test_lesions_in_both_images_of_a_case_come_back_from_an_export(tmp_path, format, out, manifest):
    protocol = mostly_lesions(tmp_path)
    study = api.stimuli(protocol, tmp_path / "s")
    api.export(study, format, tmp_path / out)
    again = api.stimuli(protocol | {"images": {"manifest": str(tmp_path / manifest)}}, tmp_path / "again")
    np.testing.assert_array_equal(again.images(), study.images())
    np.testing.assert_equal(again.lesions(), study.lesions())
