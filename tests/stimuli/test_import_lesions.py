import numpy as np
import pandas as pd
import pytest

from image_files import write_manifest
from readerlab import api
from readerlab.core.errors import InputError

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
