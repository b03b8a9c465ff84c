"""A study that gains files keeps cutting its earlier cases where its readers saw them."""

import numpy as np
import pandas as pd
import pytest
from managed import read_by_eye

from readerlab import api

SIDE = 24
BETWEEN_IMAGES = 1000
BETWEEN_CONDITIONS = 100_000


def ramp(number):
    """An image in which each pixel tells its row, its column and the image's number."""
    return BETWEEN_IMAGES * number + np.arange(SIDE * SIDE, dtype=np.float32).reshape(SIDE, SIDE)


def listed(folder, pairs, conditions=("a",), named_pairs=False, patients=True, **keys):
    """A protocol whose manifest has these pairs of images, by number, in this order."""
    rows = []
    for level, condition in enumerate(conditions):
        for pair, numbers in pairs.items():
            for truth, number in zip((1, 0), numbers, strict=True):
                file = f"{condition}-{number}.npy"
                np.save(folder / file, ramp(number) + BETWEEN_CONDITIONS * level)
                row = {"file": file, "condition": condition, "truth": truth, "x": 12, "y": 11}
                rows.append(row | {"patient": f"P{number if patients else number // 2}", "pair": pair})
    pd.DataFrame(rows).drop(columns=[] if named_pairs else "pair").to_csv(folder / "list.csv", index=False)
    images = {"manifest": folder / "list.csv", "jitter": 3}
    return {"image": {"size": 9}, "images": images, "conditions": {name: {} for name in conditions}} | keys


def pairs_of(*numbers):
    return {f"pair-{number}": (2 * number, 2 * number + 1) for number in numbers}


def cuts(study, name):
    """(trial, alternative): which image each is and where it was cut, whatever its condition."""
    return study.images(name)[..., 0, 0] % BETWEEN_CONDITIONS


def read_study(protocol, folder):
    study = api.stimuli(protocol, folder / "study", workers=1)
    read_by_eye(study, "R1", trials=1)
    return study


def assert_made_again(protocol, study):
    before = {name: study.images(name) for name in study.conditions}
    for path in [*study.path.glob("images/*"), *study.path.glob("cases/*")]:
        path.unlink()
    restored = api.stimuli(protocol, study, workers=1)
    for name, images in before.items():
        np.testing.assert_array_equal(restored.images(name), images)


@pytest.mark.parametrize("named_pairs", [False, True])
@pytest.mark.parametrize("later", [False, True])
def test_a_condition_that_comes_with_files_or_after_them_is_cut_as_the_others(tmp_path, named_pairs, later):
    keys = {"named_pairs": named_pairs, "procedure": {"practice": {"trials": 1}}}
    study = read_study(listed(tmp_path, pairs_of(2, 3, 4, 5, 6), **keys), tmp_path)
    earlier = cuts(study, "a")
    more = pairs_of(0, 2, 3, 1, 4, 5, 6)
    if later:
        api.stimuli(listed(tmp_path, more, **keys), study, workers=1)
    protocol = listed(tmp_path, more, ("a", "b"), **keys)
    grown = api.stimuli(protocol, study, workers=1)

    assert cuts(grown, "a").shape == (6, 2)
    np.testing.assert_array_equal(cuts(grown, "a")[:4], earlier)
    np.testing.assert_array_equal(cuts(grown, "b"), cuts(grown, "a"))
    top, left = np.divmod(cuts(grown, "b")[:, 0] % BETWEEN_IMAGES, SIDE)
    np.testing.assert_array_equal([grown.truth("b")["x"], grown.truth("b")["y"]], [12 - left, 11 - top])
    assert_made_again(protocol, grown)


def test_a_condition_that_catches_up_is_cut_as_the_one_ahead(tmp_path):
    protocol = listed(tmp_path, pairs_of(2, 3, 4, 5), ("a", "b"))
    study = read_study(protocol | {"conditions": {"a": {}, "b": {"task": {"trials": 2}}}}, tmp_path)
    grown = api.stimuli(listed(tmp_path, pairs_of(0, 2, 3, 4, 5), ("a", "b")), study, workers=1)
    np.testing.assert_array_equal(cuts(grown, "b"), cuts(grown, "a"))


def test_an_image_that_several_pairs_use_keeps_the_cut_of_each(tmp_path):
    pairs = {"first": (2, 3), "second": (4, 3), "third": (6, 3)}
    study = read_study(listed(tmp_path, pairs, named_pairs=True), tmp_path)
    assert len(set(cuts(study, "a")[:, 1])) > 1
    protocol = listed(tmp_path, pairs_of(0) | pairs, ("a", "b"), named_pairs=True)
    grown = api.stimuli(protocol, study, workers=1)
    np.testing.assert_array_equal(cuts(grown, "b"), cuts(grown, "a"))
    assert_made_again(protocol, grown)


def test_real_backgrounds_keep_their_cuts_too(tmp_path):
    def protocol(numbers, **conditions):
        for number in numbers:
            np.save(tmp_path / f"{number}.npy", ramp(number))
        background = {"kind": "images", "files": str(tmp_path / "*.npy"), "jitter": 3, "group": "image"}
        return {"image": {"size": 9}, "background": background, "signal": {"sigma": 0.5}, "conditions": conditions}

    study = read_study(protocol(range(2, 8), a={}), tmp_path)
    larger = protocol(range(8), a={}, b={"signal": {"amplitude": 3}})
    grown = api.stimuli(larger, study, workers=1)
    np.testing.assert_array_equal(cuts(grown, "b").round(), cuts(grown, "a").round())
    assert_made_again(larger, grown)


def test_patients_can_be_corrected_after_files_were_added(tmp_path):
    study = read_study(listed(tmp_path, pairs_of(2, 3, 4)), tmp_path)
    earlier = cuts(api.stimuli(listed(tmp_path, pairs_of(0, 2, 3, 4)), study, workers=1), "a")
    corrected = api.stimuli(listed(tmp_path, pairs_of(0, 2, 3, 4), patients=False), study, workers=1)
    np.testing.assert_array_equal(cuts(corrected, "a"), earlier)
    assert len(np.unique(corrected.patients("a"))) == 4


def test_a_study_of_the_first_release_records_its_jitter_before_it_takes_files(tmp_path):
    study = read_study(listed(tmp_path, pairs_of(2, 3, 4)), tmp_path)
    earlier = cuts(study, "a")
    stored = study.record.conditions["a"]
    stored.deals, stored.batches[0].origins = {}, None
    study.record.save(study.path)
    with pytest.raises(api.InputError, match="run `stimuli` once without them"):
        api.stimuli(listed(tmp_path, pairs_of(0, 2, 3, 4), ("a", "b")), study, workers=1)
    api.stimuli(listed(tmp_path, pairs_of(2, 3, 4)), study, workers=1)
    grown = api.stimuli(listed(tmp_path, pairs_of(0, 2, 3, 4), ("a", "b")), study, workers=1)
    np.testing.assert_array_equal(cuts(grown, "b")[:3], earlier)


def test_a_packed_station_is_not_told_the_jitter(tmp_path):
    study = api.stimuli(listed(tmp_path, pairs_of(2, 3, 4)), tmp_path / "study", workers=1)
    api.pack(study, tmp_path / "station")
    assert '"shifts"' in (study.path / "study.json").read_text()
    assert '"shifts"' not in (tmp_path / "station/study.json").read_text()


def near_the_edge(folder, pairs, numbers, conditions=("a",)):
    """A protocol in which the images with these numbers have no room to be cut further left."""
    protocol = listed(folder, pairs, conditions)
    rows = pd.read_csv(folder / "list.csv")
    rows.loc[rows.patient.isin([f"P{number}" for number in numbers]), "x"] = 4
    rows.to_csv(folder / "list.csv", index=False)
    return protocol


def test_only_a_new_case_is_refused_for_jitter_that_runs_off_its_image(tmp_path):
    old, new = 5, 0  # With one more pair, the draw for image 5 turns to the left, as is that for image 0.
    study = read_study(near_the_edge(tmp_path, pairs_of(2, 3, 4), [old]), tmp_path)
    earlier, more = cuts(study, "a"), pairs_of(0, 2, 3, 4)
    with pytest.raises(api.InputError, match=f"a-{new}.npy.*runs off"):
        api.stimuli(near_the_edge(tmp_path, more, [old, new]), study, workers=1)

    unread = api.stimuli(near_the_edge(tmp_path, pairs_of(2, 3, 4), [old]), tmp_path / "unread", workers=1)
    protocol = near_the_edge(tmp_path, more, [old], ("a", "b"))
    for folder in (tmp_path / "new", unread):
        with pytest.raises(api.InputError, match=f"a-{old}.npy.*runs off"):
            api.stimuli(protocol, folder, workers=1)
    grown = api.stimuli(protocol, study, workers=1)
    np.testing.assert_array_equal(cuts(grown, "a")[:3], earlier)
    np.testing.assert_array_equal(cuts(grown, "b"), cuts(grown, "a"))
    assert (
        len(pd.read_csv(api.export(grown, "files", tmp_path / "key.csv", protocol=protocol)).dropna(subset="file"))
        == 16
    )
    assert_made_again(protocol, grown)
