"""What `fit` says where the trials leave some of its figures open."""

import re

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.report.fit_summary import fit_verdict
from support import small


def simulated(path, amplitude, trials):
    protocol = small(
        image={"size": 16},
        signal={"amplitude": amplitude, "sigma": 2},
        task={"trials": trials},
        conditions={"a": {}, "b": {}},
        observers={"cho": "cho", "npw": "npw"},
    )
    study = api.stimuli(protocol, path / "study")
    api.simulate(study, readers=4)
    return study


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("fit"), amplitude=5, trials=200)


def test_an_easy_study_is_predicted_as_its_accuracy_allows_and_no_fit_is_saved(tmp_path):
    results = api.fit(simulated(tmp_path, amplitude=60, trials=40))
    held_out = results.get("heldout_loglik", reader="cho")
    in_sample = results.get("loglik", reader="cho").estimate / 320
    assert in_sample - 0.04 < held_out.estimate < in_sample < 0
    assert held_out.high < 0
    assert not results.files
    verdict, on_noise, against_free_template = fit_verdict(results)
    assert "no estimate of the internal noise" in on_noise
    assert verdict.startswith("No observer is called best")
    assert against_free_template.count("free radial template") == 1
    assert sum("only an upper limit" in note for note in results.notes) == 1


def test_the_opening_tells_the_mean_from_the_pooled_noise(ordinary):
    results = api.fit(ordinary, observers=["cho"], save=False)
    noises = [results.get("internal_noise", "all conditions", f"simulated-{n}").estimate for n in range(1, 5)]
    pooled = results.get("internal_noise_by_model", reader="cho").estimate
    sentence = fit_verdict(results)[0]
    assert f"4 simulated readers' mean internal noise was {np.mean(noises):.1f} (" in sentence
    assert f"Pooled, which takes them to be alike, it was {pooled:.2f}" in sentence


def test_no_mean_drops_a_reader_who_cannot_be_fitted(ordinary):
    rng = np.random.default_rng(0)
    parts = []
    for condition in "ab":
        template = api.ImageModel.of(ordinary.protocol, condition).signal.render()
        ratings = np.tensordot(ordinary.images(condition), template, 2)
        leads = (ratings[:, 0] - ratings[:, 1]) / (ratings[:, 0] - ratings[:, 1]).std()
        answers = {"A": leads > rng.normal(size=200), "B": leads > rng.normal(size=200), "perfect": True}
        for reader, correct in answers.items():
            labels = {"reader": reader, "condition": condition, "case": np.arange(1, 201)}
            parts.append(pd.DataFrame(labels | {"correct": correct}))
    results = api.fit(ordinary, trials=pd.concat(parts), observers=["npw"], save=False)
    rows = results.results[results.results["measure"].isin(["internal_noise", "lapse", "kappa"])]
    means = rows[rows["reader"].isna()]
    assert len(means) == 5
    assert means[["estimate", "low", "high"]].isna().all(axis=None)
    assert results.get("internal_noise", "a", "A").estimate > 0
    assert any("Some means are blank" in note for note in results.notes)
    assert "pooled internal noise" in fit_verdict(results)[0]


def test_a_mean_names_the_readers_who_had_too_few_repeats():
    rng = np.random.default_rng(0)
    ease = rng.normal(0.7, size=200)
    cases = {"A": np.arange(400) % 200, "B": np.arange(400) % 200, "C": np.arange(205) % 200}
    table = pd.concat(
        pd.DataFrame({"reader": reader, "case": seen, "correct": ease[seen] > rng.normal(size=len(seen))})
        for reader, seen in cases.items()
    )
    table["repeat"] = table.groupby(["reader", "case"]).cumcount()
    assert any(note.startswith("Some means leave out C,") for note in api.fit(table).notes)


def test_the_report_gives_the_pooled_noise_beside_a_mean_that_is_blank(tmp_path):
    study = simulated(tmp_path, amplitude=5, trials=15)
    results = api.fit(study, save=False)
    noises = results.results.query("measure == 'internal_noise' and condition == 'all conditions'")
    assert 0 < noises[noises["reader"].str.startswith("simulated", na=False)]["estimate"].count() < 4
    api.report(study, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    row = re.search(r"What the fit of.*?>internal noise<(.*?)</tr>", page, re.DOTALL)[1]
    mean, pooled = (re.sub("<.*?>", " ", cell).split() for cell in re.findall("<td.*?</td>", row, re.DOTALL))
    assert mean == ["-"]
    assert float(pooled[0]) == pytest.approx(results.get("internal_noise_by_model", reader="cho").estimate, abs=0.05)
