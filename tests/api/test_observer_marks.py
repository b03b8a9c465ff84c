"""Observers' and simulated readers' marks in a free-response study."""

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.study.observer_cache import current_observations
from readerlab.study.reading_tables import mark_table

SEARCHES = {"hotelling": "hotelling", "npw": "npw", "cho": "cho"}


def protocol(amplitude, size=(40, 48), trials=20, **tables):
    places = {
        axis: {"uniform": [side // 8, side - 1 - side // 8]} for axis, side in zip("xyz", size[::-1], strict=False)
    }
    return {
        "seed": 2,
        "image": {"size": list(size)},
        "noise": {"sigma": 1},
        "signal": {"amplitude": amplitude, "sigma": 1.2, "count": {"choice": [1, 2]}, **places},
        "task": {"kind": "free-response", "trials": trials, "match_radius": 3},
    } | tables


def marks_of(study, name):
    return current_observations(study)[0]["default", name].marks


@pytest.mark.parametrize("size", [(40, 48), (8, 32, 32)])
def test_searches_mark_each_clear_lesion_above_every_false_place(size, tmp_path):
    observers = SEARCHES | {"ideal": "ideal", "still": {"kind": "npw", "scan": False}}
    study = api.stimuli(protocol(6, size, observers=observers), tmp_path / "s")
    results = api.observe(study)
    assert set(results.results.reader) == set(SEARCHES)
    assert sum("gives no marks" in note for note in results.notes) == 2
    lesions, axes = pd.DataFrame(study.lesions()), list("xyz"[: len(size)])
    for name in SEARCHES:
        assert results.get("wafroc", reader=name).estimate > 0.9
        marks = marks_of(study, name)
        table = pd.DataFrame(
            {"trial": marks.cases, "image": marks.alternatives, "rating": marks.ratings} | marks.parameters
        )
        best = table.loc[table[table.image == 0].groupby("trial").rating.idxmax()]
        pairs = best.merge(lesions, on=["trial", "image"], suffixes=("", "_true"))
        pairs["miss"] = np.linalg.norm(pairs[axes].to_numpy() - pairs[[f"{axis}_true" for axis in axes]], axis=1)
        assert pairs.groupby("trial").miss.min().max() < 2


def test_a_search_for_nothing_is_no_better_than_chance(tmp_path):
    study = api.stimuli(protocol(1e-3, trials=60, observers={"npw": "npw"}), tmp_path / "s")
    assert api.observe(study).get("wafroc", reader="npw").estimate < 0.2


def test_simulated_readers_do_worse_with_more_noise_and_sometimes_mark_nothing(tmp_path):
    scores = []
    for noise in (0.1, 2):
        tables = {
            "observers": {"npw": "npw"},
            "simulation": {"observer": "npw", "internal_noise": noise, "pointing": 0.5},
        }
        study = api.stimuli(protocol(2.2, trials=80, **tables), tmp_path / f"s{noise}")
        api.simulate(study, 3)
        scores.append(api.score(study).get("wafroc").estimate)
        marks = mark_table(study)
        assert 0.4 < marks.groupby(["reader", "case"], observed=True).ngroups / (3 * 160) < 0.9
        assert marks.rating.nunique() == study.protocol.task.rating_steps
    searched = api.observe(study).get("wafroc", reader="npw").estimate
    assert scores[1] + 0.05 < scores[0] < searched + 0.03


def brightest(images):
    rows, columns = np.unravel_index(images.reshape(len(images), -1).argmax(axis=1), images.shape[1:])
    peaks = zip(images.max(axis=(1, 2)), columns, rows, strict=True)
    return [[{"rating": peak, "x": x, "y": y}] if peak > 3.5 else [] for peak, x, y in peaks]


def test_a_plugin_and_a_table_of_its_marks_score_alike(tmp_path):
    study = api.stimuli(protocol(3, observers={"mine": {"kind": "plugin", "name": "brightest"}}), tmp_path / "s")
    own = api.observe(study, plugins={"brightest": brightest}).get("wafroc", reader="mine").estimate
    rows = []
    for case, trial in enumerate(study.images(), 1):
        for letter, marks in zip("pa", brightest(trial), strict=True):
            rows += [{"case": f"{letter}{case}", "score": mark.pop("rating"), **mark} for mark in marks]
    pd.DataFrame(rows).to_csv(tmp_path / "marks.csv", index=False)
    tabled = api.observe(study, protocol={"observers": {"ai": {"kind": "scores", "file": tmp_path / "marks.csv"}}})
    assert 0.5 < own < 1
    assert tabled.get("wafroc", reader="ai").estimate == pytest.approx(own)
    with pytest.raises(api.InputError, match="a list of marks for each"):
        api.observe(study, plugins={"brightest": lambda images: images.max(axis=(1, 2))})


def test_a_cross_fitted_search_marks_processed_real_backgrounds_through_to_the_report(tmp_path):
    np.save(tmp_path / "backgrounds.npy", np.random.default_rng(0).normal(size=(40, 40, 48)))
    tables = {
        "background": {"kind": "images", "files": tmp_path / "backgrounds.npy", "group": "image"},
        "process": {"kind": "gaussian", "sigma": 0.6},
        "observers": {"npw": "npw"},
    }
    study = api.stimuli(protocol(7, **tables), tmp_path / "s")
    api.simulate(study, 2)
    assert api.observe(study).get("wafroc", reader="npw").estimate > 0.9
    assert "npw" in api.report(study).read_text("utf-8")
    with pytest.raises(api.InputError, match="fitted to forced choices"):
        api.fit(study)
