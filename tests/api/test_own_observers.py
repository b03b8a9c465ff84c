"""The user's own functions, estimators, networks and tables of scores, as observers."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from readerlab import api
from readerlab.analysis.observers import ChannelizedHotelling
from readerlab.study.observer_cache import current_observations
from support import small

MINE = {"mine": {"kind": "plugin", "name": "rate"}}
PROTOCOL = small(signal={"amplitude": 6, "sigma": 2}, task={"trials": 40})
TEMPLATE = api.ImageModel.of(PROTOCOL).signal.render()


def matched(images, sign=1):
    return sign * np.tensordot(images, TEMPLATE, 2)


def observation(study, name="mine", condition="default"):
    return current_observations(api.Study(study))[0][condition, name]


@pytest.fixture
def study(tmp_path):
    return api.stimuli(PROTOCOL | {"observers": MINE | {"npw": "npw"}}, tmp_path / "s")


def test_a_function_scores_as_the_observer_that_it_imitates_and_is_not_needed_afterwards(study):
    api.observe(study, plugins={"rate": matched})
    assert observation(study).ratings == pytest.approx(matched(study.images()), rel=1e-6)
    for results in (api.score(study), api.observe(study)):
        assert results.get("auc", reader="mine").estimate == results.get("auc", reader="npw").estimate


def test_an_edit_makes_a_result_stale(tmp_path):
    study = api.stimuli(PROTOCOL | {"observers": MINE}, tmp_path / "s")
    plugin = tmp_path / "mine.py"
    plugin.write_text("def rate(images):\n    return images[:, 10:14, 14:18].sum(axis=(1, 2))\n")
    api.observe(study, plugins=plugin)
    before = api.score(study).get("auc", reader="mine").estimate
    plugin.write_text(plugin.read_text().replace("return ", "return -"))
    with pytest.raises(api.InputError, match="no results for these settings: mine"):
        api.score(study, plugins=plugin)
    assert api.observe(study, plugins=plugin).get("auc", reader="mine").estimate == pytest.approx(1 - before)


def raising(images):
    return 1 / 0


@pytest.mark.parametrize(
    ("plugins", "message"),
    [
        ({"rate": raising}, r"(?s)'rate' raised ZeroDivisionError.*return 1 / 0"),
        ({"rate": lambda images: matched(images) * np.nan}, "'rate' returned ratings that are NaN"),
        ({"rate": lambda images: matched(images)[1:]}, r"'rate' returned ratings shaped \(79,\) for 80 images"),
        ({"rate": lambda images: images}, "'rate' returned ratings shaped"),
        ({"rate": lambda images: None}, "'rate' returned ratings that are not real numbers"),
        ({"rate": lambda images: {"score": 1}}, "none is named 'rating'"),
        ({"rate": lambda images: matched(gaussian_filter(images, 2))}, "when the others in its batch changed"),
        ({"rate": lambda images: matched(images - images.mean(axis=0))}, "when the others in its batch changed"),
        ({"rate": LogisticRegression}, "'rate' is a class"),
        ({"rate": 3}, "'rate' must be a function"),
        (None, "'rate' is not loaded"),
    ],
)
def test_a_faulty_plugin_is_named_and_costs_no_other_result(plugins, message, study):
    with pytest.raises(api.InputError, match=message):
        api.observe(study, plugins=plugins)
    assert set(api.score(study).results.reader) == {"npw"}


def test_a_plugin_may_add_noise_of_its_own(study):
    fresh = np.random.default_rng(0)
    for draw in (fresh.normal, lambda size: np.random.default_rng(0).normal(size=size)):
        api.observe(study, plugins={"rate": lambda images, draw=draw: matched(images) + 5 * draw(size=len(images))})
        noise = observation(study).ratings - matched(study.images())
        assert noise.std() == pytest.approx(5, rel=0.25)


def test_parameters_estimates_and_internal_noise(tmp_path):
    def locate(images, row):
        profile = images[:, row - 1 : row + 2].sum(axis=1)
        images[:] = 0  # It has a copy.
        return profile.max(axis=1), {"x": profile.argmax(axis=1), "unasked": None}

    signal = {"amplitude": 80, "sigma": 1, "y": 5, "x": {"choice": [4, 15, 25]}}
    mine = {"kind": "plugin", "name": "locate", "parameters": {"row": 5}, "internal_noise": 2}
    protocol = small(signal=signal, task={"trials": 200, "estimate": ["x"]}, observers={"mine": mine})
    study = api.stimuli(protocol, tmp_path / "s")
    api.observe(study, plugins={"locate": locate})
    found = observation(study)
    assert (np.abs(found.estimates["x"][:, 0] - study.truth()["x"]) <= 1).all()
    assert found.noise_sd == pytest.approx(2 * np.sqrt(found.ratings.var(axis=0).mean()), rel=0.15)


@pytest.mark.parametrize("estimator", [make_pipeline(StandardScaler(), LogisticRegression()), ChannelizedHotelling()])
def test_an_estimator_is_trained_on_other_images_and_the_users_own_is_left_alone(estimator, tmp_path):
    protocol = small(signal={"amplitude": 15, "sigma": 2}, task={"trials": 40})
    study = api.stimuli(protocol | {"observers": {"mine": MINE["mine"] | {"training": 200}}}, tmp_path / "s")
    assert api.observe(study, plugins={"rate": estimator}).get("auc", reader="mine").estimate > 0.9
    assert observation(study).method.training_images == 400
    assert not hasattr(estimator, "classes_")


def test_an_estimator_that_is_already_trained_is_used_as_it_is(study):
    rows = study.images().reshape(80, -1)
    upside_down = LogisticRegression().fit(rows, np.arange(80) % 2)
    assert api.observe(study, plugins={"rate": upside_down}).get("auc", reader="mine").estimate == 0
    with_parameters = {"observers": {"mine": MINE["mine"] | {"parameters": {"C": 0.01}}}}
    with pytest.raises(api.InputError, match=r"'rate' is trained already.*Leave out 'parameters'"):
        api.observe(study, protocol=with_parameters, plugins={"rate": upside_down})


class Memoriser(BaseEstimator):
    """Rates 1 for an image of a patient whom it was trained on. A patient's number is their first pixel."""

    def fit(self, X, y):
        self.patients_ = X[:, 0]
        return self

    def decision_function(self, X):
        return np.isin(X[:, 0], self.patients_).astype(float)


def test_an_estimator_of_imported_images_is_cross_fitted_by_patient(tmp_path):
    rows = []
    for patient in range(12):
        for truth in (0, 1):
            slices = np.random.default_rng([patient, truth]).normal(size=(2, 8, 8))
            slices[:, 0, 0] = patient
            np.save(tmp_path / f"{patient}-{truth}.npy", slices)
            rows.append({"file": f"{patient}-{truth}.npy", "truth": truth, "patient": patient})
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    study = api.stimuli({"images": {"manifest": tmp_path / "manifest.csv"}, "observers": MINE}, tmp_path / "s")
    api.observe(study, plugins={"rate": Memoriser()})
    assert observation(study).method.statistics == "cross-fitted"
    assert not observation(study).ratings.any()


def test_a_network_is_run_in_evaluation_mode(study):
    torch = pytest.importorskip("torch")
    logits = torch.nn.Conv2d(1, 2, TEMPLATE.shape, bias=False)
    logits.weight.data[:, 0] = torch.tensor(np.stack([-TEMPLATE, TEMPLATE]) / 2)
    network = torch.nn.Sequential(torch.nn.Dropout(), logits, torch.nn.Flatten())
    api.observe(study, plugins={"rate": network})
    assert observation(study).ratings == pytest.approx(matched(study.images()), abs=0.01)
    assert network.training


def test_own_observers_are_fitted_and_reported_from_their_stored_results(tmp_path):
    observers = MINE | {"wrong": {"kind": "npw", "eye_peak": 20}, "lost": {"kind": "plugin", "name": "lost"}}
    tables = {"observers": observers | {"npw": "npw"}, "simulation": {"observer": "npw"}, "task": {"trials": 300}}
    study = api.stimuli(PROTOCOL | tables, tmp_path / "s")
    api.simulate(study, 3)
    with pytest.raises(api.InputError, match="'lost'"):
        api.observe(study, plugins={"rate": matched})
    results = api.fit(study)
    noise = {merit.name: merit.internal_noise for merit in results.merits}
    assert noise["mine"] == pytest.approx(noise["npw"], rel=0.1)
    assert results.verdict.beaten == ("wrong",)
    assert any(note.startswith("lost was not fitted") for note in results.notes)
    assert "mine.toml" not in [path.name for path in results.files]
    assert "own algorithm" in api.report(study).read_text("utf-8")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A study of two conditions, and its exported manifest with an algorithm's scores."""
    folder = tmp_path_factory.mktemp("scores")
    conditions = {"full dose": {}, "half": {"noise.sigma": 14}}
    study = api.stimuli(small(conditions=conditions), folder / "s")
    api.export(study, "tiff", folder / "out")
    manifest = pd.read_csv(folder / "out/manifest.csv")
    return study, manifest.assign(score=np.concatenate([matched(study.images(name)).ravel() for name in conditions]))


def scored(study, table, path, **keys):
    table.to_csv(path, index=False)
    return api.observe(study, protocol={"observers": {"ai": {"kind": "scores", "file": path, **keys}}})


def as_pairs(table):
    pairs = table.pivot(index=["condition", "case"], columns="truth", values="score")
    return pairs.set_axis(["absent_score", "present_score"], axis=1).reset_index()


@pytest.mark.parametrize(
    "saved",
    [
        lambda table: table,
        lambda table: table[["file", "score"]].sample(frac=1, random_state=0),
        lambda table: table[["score"]].assign(Filename="C:\\out\\" + table["file"].str.replace("/", "\\")),
        lambda table: table[["condition", "case", "truth", "score"]],
        lambda table: table[["condition", "score"]].assign(
            case=table["truth"].map({1: "p", 0: "a"}) + table["case"].astype(str)
        ),
        as_pairs,
    ],
)
def test_a_table_of_scores_finds_its_images(saved, exported, tmp_path):
    study, table = exported
    results = scored(study, saved(table), tmp_path / "ai.csv")
    for condition in study.conditions:
        ratings = matched(study.images(condition))
        auc = np.mean(ratings[:, :1] > ratings[:, 1])
        assert results.get("auc", reader="ai", condition=condition).estimate == pytest.approx(auc)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (lambda table: table.drop(index=3), "no score for 1 image.*signal-absent one of case 2"),
        (lambda table: pd.concat([table, table[:1]]), "row 50: its image already has a score"),
        (lambda table: table[["case", "truth", "score"]], "needs a 'condition' column"),
        (lambda table: table.rename(columns={"score": "prob"}), 'columns.score = "prob"'),
        (lambda table: table.assign(condition="low"), "the study's conditions are"),
        (lambda table: table.drop(columns="file").assign(case=table["case"] - 1), "cases run from 1 to 12"),
        (lambda table: table[["score"]].assign(file="scan.dcm"), "`readerlab export` didn't write"),
    ],
)
def test_a_table_that_does_not_match_is_refused(saved, message, exported, tmp_path):
    study, table = exported
    with pytest.raises(api.InputError, match=message):
        scored(study, saved(table), tmp_path / "ai.csv")
