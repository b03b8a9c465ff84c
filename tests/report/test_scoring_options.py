"""Whatever `score` can be asked, the report shows."""

import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.report.section import OPENING
from readerlab.report.verdict import verdict
from support import in_process

pytestmark = pytest.mark.usefixtures("figures")
SAVED = Path(__file__).parents[1] / "study" / "saved-tables"


def ratings():
    rng = np.random.default_rng(0)
    names = ["reader", "recon", "dose", "case"]
    cells = pd.MultiIndex.from_product([["A", "B", "CAD"], ["fbp", "dl"], [25, 100], range(60)], names=names)
    table = cells.to_frame(index=False).assign(truth=lambda rows: rows["case"] % 2)
    strength = np.sqrt(table["dose"]) / 7 * np.where(table["recon"] == "dl", 1.3, 1)
    table["score"] = (table["truth"] * strength + rng.normal(size=len(table))).round(1)
    return table


def localized():
    table = ratings()
    return table.assign(localized=np.where(table["truth"], table["case"] % 5 > 0, np.nan))


def choices():
    rng = np.random.default_rng(0)
    names = ["reader", "condition", "case"]
    table = pd.MultiIndex.from_product([["A", "B"], ["x", "y", "z"], range(150)], names=names).to_frame(index=False)
    table["level"] = 1 + table["case"] % 5
    table["correct"] = (rng.random(len(table)) < 0.5 + 0.5 / (1 + np.exp(6 - 2 * table["level"]))).astype(int)
    return table


def counts():
    by_level = choices().groupby(["reader", "condition", "level"])["correct"]
    return by_level.agg(n_correct="sum", n_trials="size").reset_index()


def long_table(folder, name):
    return pd.read_csv(folder / "part" / f"{name}-long.csv")


def test_report_takes_every_option_of_score():
    of_score, of_report = (inspect.signature(call).parameters for call in (api.score, api.report))
    # A report always writes its curves' points.
    for name in of_score.keys() - {"curves"}:
        assert of_report[name].default == of_score[name].default


FACTORS = {"factors": ["recon", "dose"]}


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (choices, {"measure": "threshold"}),
        (choices, {"measure": "width", "reference": "y"}),
        (choices, {"threshold_at": 0.8}),
        (counts, {"threshold_at": [0.7, 0.8]}),
        (ratings, FACTORS | {"reference": "CAD"}),
        (localized, FACTORS | {"measure": "lroc"}),
        (ratings, FACTORS | {"measure": "risk", "prevalence": 0.2}),
        (ratings, FACTORS | {"measure": "equivalent_ratio", "compare": "recon", "along": "dose"}),
    ],
)
def test_the_report_has_the_figures_of_score(text_of, tmp_path, table, options):
    text_of(table(), "Scores", **options)
    keys = ["measure", "condition", "reader"]
    shown = long_table(tmp_path, "scores").fillna({"reader": ""}).set_index(keys)
    wanted = api.score(table(), **options).results.fillna({"reader": ""}).set_index(keys)
    np.testing.assert_allclose(shown.loc[wanted.index, ["estimate", "low"]], wanted[["estimate", "low"]], rtol=1e-5)


def test_a_threshold_opens_the_report_and_is_compared_with_the_reference(text_of, tmp_path):
    options = {"threshold_at": 0.8, "reference": "y"}
    text = text_of(choices(), OPENING, "Differences", "Psychometric functions", **options)
    assert " ".join(verdict(api.score(choices(), **options))) in text
    assert "mean threshold at 80% was" in text
    assert "threshold_80" in set(long_table(tmp_path, "thresholds")["measure"])
    assert "threshold_80" in set(pd.read_csv(tmp_path / "part/summary-points.csv")["measure"])
    differences = long_table(tmp_path, "differences-conditions").query("measure == 'threshold_80'")
    assert differences[["a", "b"]].to_numpy().tolist() == [["x", "y"], ["z", "y"]]


def test_a_reader_named_as_the_reference_leaves_the_mean(text_of, tmp_path):
    table = ratings().query("recon == 'dl' and dose == 25").drop(columns=["recon", "dose"])
    text_of(table, "Scores", reference="CAD")
    areas = long_table(tmp_path, "scores").query("measure == 'auc'").fillna({"reader": "mean"})
    areas = areas.set_index("reader")["estimate"]
    assert areas["mean"] == pytest.approx((areas["A"] + areas["B"]) / 2, abs=1e-5)


def test_a_person_named_as_the_reference_is_not_called_a_model(text_of, tmp_path):
    table = ratings().query("dose == 25").drop(columns="dose").rename(columns={"recon": "condition"})
    text = text_of(table, OPENING, "Scores", "Differences", "Methods", reference="B")
    assert "Readers against the reference reader" in text
    assert "Model observers" not in (tmp_path / "part/methods.txt").read_text("utf-8")
    assert "model" not in text
    assert "by 2 readers and 1 reference reader in" in api.score(table, reference="B").notes[0]


def test_the_methods_state_the_prevalence(tmp_path):
    ratings().query("recon == 'dl' and dose == 25").drop(columns=["recon", "dose"]).to_csv(tmp_path / "ratings.csv")
    in_process("report", tmp_path / "ratings.csv", "--out", tmp_path / "a.html", "--measure=risk", "--prevalence=0.2")
    assert "at a prevalence of 0.2." in (tmp_path / "a/methods.txt").read_text("utf-8")


def test_a_study_of_several_amplitudes_opens_with_its_threshold(text_of, tmp_path):
    conditions = {f"level-{amplitude}": {"signal": {"amplitude": amplitude}} for amplitude in (1, 4, 8, 20)}
    protocol = {"image": {"size": 12}, "noise": {"sigma": 10}, "signal": {"sigma": 1.5}, "task": {"trials": 30}}
    study = api.stimuli(protocol | {"conditions": conditions}, tmp_path / "study", workers=1)
    api.simulate(study)
    lead = " ".join(verdict(api.score(study, measure="threshold")))
    assert "threshold" in lead
    assert lead in text_of(study, OPENING, measure="threshold")


@pytest.mark.parametrize("call", [api.score, api.report])
@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (counts, {"margin": 0.1}, "Thresholds take no"),
        (choices, {"measure": ["threshold", "pc"]}, "on its own"),
        (ratings, FACTORS | {"measure": "threshold"}, "three or more signal levels"),
    ],
)
def test_both_refuse_alike(call, table, options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.InputError, match=cause):
        call(table(), **options)


def test_thresholds_are_compared_in_one_order_with_and_without_exclusions(text_of, tmp_path):
    sweep = {"signal.sigma": [1.5, 2], "signal.amplitude": [1, 5, 20]}
    protocol = {"image": {"size": 12}, "noise": {"sigma": 10}, "signal": {}, "task": {"trials": 20}, "sweep": sweep}
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    api.simulate(study, 5)
    for reader in ("simulated-1", "simulated-2", "simulated-3"):
        api.exclude(study, reader=reader, reason="a test")
        text_of(study, "Exclusions", measure="threshold")
        table = pd.read_csv(tmp_path / "part/exclusions-both-ways-long.csv").query("measure == 'threshold'")
        assert set(table["condition"]) == {"signal.sigma=1.5", "signal.sigma=2", "signal.sigma=1.5 − signal.sigma=2"}


def test_a_staircase_opens_with_its_threshold(text_of):
    lead = text_of(SAVED / "psychopy-staircase" / "data.csv", OPENING).splitlines()[0]
    assert "threshold was 0.26" in lead
