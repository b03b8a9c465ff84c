"""Any number of signals in an image or a volume."""

import itertools

import numpy as np
import pytest
from scipy import stats

from readerlab import api
from readerlab.study.cases import Cases, load_cases
from readerlab.study.record import Batch

ANYWHERE = {"x": {"uniform": [3, 36]}, "y": {"uniform": [3, 28]}}
SIGNAL = ANYWHERE | {"sigma": {"uniform": [1, 2]}, "amplitude": {"uniform": [5, 9]}}
VOLUME = {"size": [8, 32, 40], "pixel_mm": [2, 0.5, 0.5]}


def protocol_of(image=None, **signal):
    return {"image": image or {"size": [32, 40]}, "task": {"kind": "free-response"}, "signal": SIGNAL | signal}


def rows_by_trial(lesions):
    rows = [dict(zip(lesions, values, strict=True)) for values in zip(*lesions.values(), strict=True)]
    return {trial: list(group) for trial, group in itertools.groupby(rows, lambda row: row["trial"])}


def test_an_image_holds_exactly_the_signals_in_its_table():
    trials = api.generate(protocol_of(count={"choice": [0, 1, 3]}), stop=20)
    lesions = rows_by_trial(trials.lesions)
    y, x = np.indices((32, 40))
    assert set(trials.truth["count"]) == {0, 1, 3}
    for trial, image in enumerate(trials.present):
        rows = lesions.get(trial, [])
        assert len(rows) == trials.truth["count"][trial]
        blobs = [r["amplitude"] * np.exp(-((x - r["x"]) ** 2 + (y - r["y"]) ** 2) / 2 / r["sigma"] ** 2) for r in rows]
        np.testing.assert_allclose(image, sum(blobs), atol=1e-5)
    assert not trials.absent.any()


def test_counts_and_sizes_follow_their_priors_in_a_crowd():
    trials = api.generate(protocol_of(count={"choice": [0, 5], "weights": [1, 3]}), stop=400)
    assert stats.binomtest(int((trials.truth["count"] == 0).sum()), 400, 0.25).pvalue > 0.01
    assert stats.kstest(trials.lesions["sigma"], "uniform", (1, 1)).pvalue > 0.01


@pytest.mark.parametrize(
    ("image", "signal", "sides", "least"),
    [
        (None, {}, {"y": 1, "x": 1}, lambda a, b: 2 * (a["sigma"] + b["sigma"])),
        (None, {"separation": 11}, {"y": 1, "x": 1}, lambda a, b: 11),
        (VOLUME, {"z": {"uniform": [0, 7]}}, {"z": 4, "y": 1, "x": 1}, lambda a, b: 2 * (a["sigma"] + b["sigma"])),
        (VOLUME, {"z": {"uniform": [0, 7]}, "separation": "6 mm"}, {"z": 2, "y": 0.5, "x": 0.5}, lambda a, b: 6),
    ],
)
def test_signals_are_kept_apart_and_no_further_than_needed(image, signal, sides, least):
    lesions = api.generate(protocol_of(image, count=3, **signal), stop=150).lesions
    ratios = [
        np.linalg.norm([(a[axis] - b[axis]) * side for axis, side in sides.items()]) / least(a, b)
        for rows in rows_by_trial(lesions).values()
        for a, b in itertools.combinations(rows, 2)
    ]
    assert 1 <= min(ratios) < 1.1


def test_a_trial_does_not_depend_on_which_others_are_made():
    protocol = protocol_of(count={"choice": [0, 2, 4]}) | {"noise": {"sigma": 1}}
    whole, part = api.generate(protocol, stop=12), api.generate(protocol, start=7, stop=9)
    np.testing.assert_array_equal(part.images, whole.images[7:9])
    np.testing.assert_array_equal(part.lesions["x"], whole.lesions["x"][np.isin(whole.lesions["trial"], [7, 8])])


def test_images_may_all_have_no_signal():
    trials = api.generate(protocol_of(count=0), stop=3)
    assert not trials.images.any()
    assert len(trials.lesions["x"]) == 0


def test_stored_batches_join_into_the_table_that_they_were_cut_from(tmp_path):
    lesions = {"trial": np.array([0, 0, 3]), "image": np.zeros(3, int), "x": np.array([1.5, 2.5, 3.5])}
    cases = Cases({"count": np.array([2, 0, 0, 1, 0])}, counted_lesions=lesions)
    batches = []
    for start, stop in [(0, 2), (2, 3), (3, 5)]:
        part = cases.trials(start, stop)
        part.save(tmp_path / part.file_name)
        batches.append(Batch.model_construct(cases=part.file_name, cases_hash=part.hash))
    joined = load_cases(tmp_path, batches)
    np.testing.assert_equal(joined.lesions, lesions)
    np.testing.assert_equal(joined.truth, cases.truth)


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        (protocol_of(count=2) | {"task": {"kind": "rating"}}, "signal.count needs .*free-response"),
        (protocol_of(count={"choice": [0, 1]}) | {"task": {}}, "signal.count needs .*free-response"),
        (protocol_of(count=1.5), "a whole number"),
        (protocol_of(count=-1), "a whole number"),
        (protocol_of(count={"uniform": [0, 3]}), "a whole number"),
        (protocol_of(count=2, x=5, y=5), "no room for 2 signals"),
        (protocol_of(count=2) | {"absent_signal": {"sigma": 1}}, "absent_signal"),
    ],
)
def test_counts_that_cannot_be_used_are_refused(protocol, message):
    with pytest.raises(api.InputError, match=message):
        api.generate(protocol, stop=2)


def test_imported_lesions_stay_with_their_images_and_take_missing_sizes_from_the_signal(tmp_path):
    places = {0: [(2, 3, 1.5), (9, 8, "")], 1: [(5, 5, 2.5)], 2: [(1, 9, 1.5), (7, 2, 1.5), (10, 10, "")]}
    rows = ["file,truth,x,y,radius"]
    for number in range(6):
        image = np.random.default_rng(number).random((12, 12))
        for x, y, radius in places.get(number, []):
            image[y, x] = 10 * (radius or 4)
            rows.append(f"{number}.npy,1,{x},{y},{radius}")
        if number not in places:
            rows.append(f"{number}.npy,0,,,")
        np.save(tmp_path / f"{number}.npy", image)
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    protocol = {"images": {"manifest": tmp_path / "cases.csv"}, "signal": {"shape": "disk", "radius": 4}}
    trials = api.generate(protocol | {"task": {"kind": "free-response"}})
    lesions = trials.lesions
    pixels = trials.present[lesions["trial"], lesions["y"].astype(int), lesions["x"].astype(int)]
    np.testing.assert_array_equal(pixels, 10 * lesions["radius"])
    np.testing.assert_array_equal(trials.truth["count"], (trials.present > 1).sum(axis=(1, 2)))
