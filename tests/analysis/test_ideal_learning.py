"""The ideal observer's learned correction, on images small enough to learn in seconds."""

import logging

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from readerlab import api
from readerlab.analysis.grid import Grid
from readerlab.analysis.observers import Ideal, lower_bounds, samples
from readerlab.analysis.observers.learning.posterior import LearnedPosterior
from readerlab.analysis.observers.learning.symmetry import symmetries
from readerlab.analysis.observers.likelihoods import GaussianLikelihood
from readerlab.analysis.observers.posteriors import ClosedFormPosterior
from readerlab.stimuli.covariance import Covariance
from support import small

training = pytest.importorskip("readerlab.analysis.observers.learning.training", reason="PyTorch is not installed")

LUMPY = small(
    image={"size": 16},
    background={"kind": "lumpy", "count": 1.5, "sigma": 3, "amplitude": 40, "edges": "open"},
    signal={"sigma": 2, "amplitude": 10},
)
PHOTONS = LUMPY | {"background": LUMPY["background"] | {"level": 100}, "noise": {"kind": "poisson"}}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(training, "_PIXELS_PER_STEP", 2**12)


@pytest.fixture
def few_held_out(monkeypatch):
    """Where the method is forced, held-out images decide nothing."""
    monkeypatch.setattr(samples, "_MOST_GENERATED", 16)


def labelled(protocol, pairs):
    images = api.generate(protocol, stop=pairs).images
    return images.reshape(-1, *images.shape[2:]), np.tile([1, 0], pairs)


@pytest.mark.usefixtures("few_held_out")
def test_it_learns_what_mcmc_computes(tmp_path):
    for signal in (
        LUMPY["signal"],
        {"sigma": 2, "amplitude": 16, "x": {"uniform": [4, 11]}, "y": {"uniform": [4, 11]}},
    ):
        protocol = LUMPY | {"signal": signal}
        model, (X, _) = api.ImageModel.of(protocol), labelled(protocol, 40)
        truth = Ideal(model, method="mcmc", steps=20_000).fit().decision_function(X)
        errors = {}
        for method in ("gaussian", "learned"):
            ideal = Ideal(model, method=method, training_steps=600, network_folder=tmp_path).fit()
            errors[method] = np.median(np.abs(ideal.decision_function(X) - truth))
        assert errors["learned"] < errors["gaussian"] / 2
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.usefixtures("few_held_out")
def test_a_studys_network_is_used_again_with_the_studys_seed(tmp_path, monkeypatch):
    settings = {"method": "learned", "training_steps": 20}
    study = api.stimuli(LUMPY | {"observers": {"ideal": {"kind": "ideal", **settings}}}, tmp_path / "study", workers=1)
    api.observe(study, workers=1)
    monkeypatch.setattr(training._Training, "run_round", lambda *_: pytest.fail("it trained again"))
    folder = study.path / "observers"
    ideal = Ideal(api.ImageModel.of(LUMPY), random_state=LUMPY["seed"], network_folder=folder, **settings).fit()
    assert ideal.method_.training_steps == 20


@pytest.mark.parametrize(
    "protocol",
    [
        PHOTONS,
        PHOTONS | {"signal": {"sigma": 2, "amplitude": 0.09, "insertion": "multiplicative"}},
        LUMPY | {"noise": [{"sigma": 9}, {"sigma": 4, "spectrum": "band-pass"}]},
    ],
    ids=["photons", "multiplicative", "correlated"],
)
def test_it_chooses_to_learn_and_beats_the_gaussian_posterior(protocol):
    model, (X, y) = api.ImageModel.of(protocol), labelled(protocol, 600)
    ideal = Ideal(model, training_steps=300).fit()
    assert ideal.method_.posterior == "learned posterior"
    assert ideal.score(X, y) > Ideal(model, method="gaussian").fit().score(X, y) + 0.02


def test_it_learns_from_imported_images_whose_signal_nothing_describes():
    X, y = labelled(LUMPY, 1400)
    model = api.ImageModel.of({"images": {"present": "a", "absent": "b"}, "image": {"size": 16}})
    scores = {}
    for method in ("gaussian", "auto"):
        ideal = Ideal(model, method=method, training_steps=400).fit(X[:1600], y[:1600], np.arange(1600) // 20)
        scores[method] = roc_auc_score(y[1600:], ideal.decision_function(X[1600:]))
    assert scores["auto"] > scores["gaussian"] + 0.015


def test_a_correction_that_loses_on_held_out_images_is_dropped(monkeypatch):
    def network(features):
        return np.random.default_rng(0).normal(size=features[:, 0].shape)

    network.steps = 100
    monkeypatch.setattr(training, "train", lambda *_: network)
    method = Ideal(api.ImageModel.of(PHOTONS)).fit().method_
    assert (method.training_steps, method.why_not_learned) == (None, "no better")


@pytest.mark.usefixtures("few_held_out")
def test_it_gives_up_on_gaussian_images_and_leaves_their_closed_form(tmp_path):
    protocol = LUMPY | {"background": {"kind": "power-law", "sigma": 30}}
    model, (X, _) = api.ImageModel.of(protocol), labelled(protocol, 10)
    for _ in ("trained", "resumed"):
        ideal = Ideal(model, method="learned", network_folder=tmp_path).fit()
        assert ideal.method_.training_steps == 500
        assert ideal.decision_function(X) == pytest.approx(Ideal(model).fit().decision_function(X), abs=1e-3)


@pytest.mark.parametrize(("shape", "count"), [((3, 3), 8), ((2, 3), 4)])
def test_each_symmetry_is_distinct_and_is_undone(shape, count):
    images = np.random.default_rng(0).random((2, *shape))
    assert len({symmetry.apply(images).tobytes() for symmetry in symmetries(shape)}) == count
    assert all(np.array_equal(each.undo(each.apply(images)), images) for each in symmetries(shape))


class LinearRemainder:
    """What turns the score of white noise of SD 12 into that of SD 10."""

    def __call__(self, images):
        return images * (1 / 100 - 1 / 144)

    def along_path(self, images, pictures):
        return self(images - pictures / 2)


def test_the_candidates_of_a_search_recover_a_known_remainder():
    protocol = small(signal={"sigma": 2, "amplitude": 12, "x": {"uniform": [6, 26]}, "y": {"uniform": [6, 18]}})
    model, (X, y) = api.ImageModel.of(protocol), labelled(protocol, 30)
    grid = Grid.first_quadrature(model.signal, None)
    right, wrong = (
        GaussianLikelihood(model.signal, grid, model.mean, Covariance(model.geometry, variance))
        for variance in (100.0, 144.0)
    )
    truth = ClosedFormPosterior([right]).log_ratios(X)
    corrected = LearnedPosterior([wrong], LinearRemainder(), X[y == 0]).log_ratios(X)
    assert np.std(corrected - truth) < 0.3 * np.std(ClosedFormPosterior([wrong]).log_ratios(X) - truth)


@pytest.mark.usefixtures("few_held_out")
def test_training_is_seeded_resumes_and_survives_a_damaged_file(tmp_path, monkeypatch):
    model, (X, _) = api.ImageModel.of(PHOTONS), labelled(PHOTONS, 3)
    monkeypatch.setattr(training, "_STEPS_PER_ROUND", 5)
    run_round, rounds = training._Training.run_round, []

    def ratings(stop_at=None, **parameters):
        def counted(self, start, stop):
            if start == stop_at:
                raise KeyboardInterrupt
            rounds.append(start)
            run_round(self, start, stop)

        rounds.clear()
        monkeypatch.setattr(training._Training, "run_round", counted)
        return Ideal(model, method="learned", training_steps=15, **parameters).fit().decision_function(X).tolist()

    whole = ratings()
    assert ratings(random_state=1) != whole
    with pytest.raises(KeyboardInterrupt):
        ratings(stop_at=10, network_folder=tmp_path)
    assert ratings(network_folder=tmp_path) == whole
    assert rounds == [10]
    (path,) = tmp_path.iterdir()
    with np.load(path, allow_pickle=False) as stored:
        assert all(array.dtype.kind in "fi" for array in stored.values())
    path.write_bytes(path.read_bytes()[:1000])
    assert ratings(network_folder=tmp_path) == whole
    assert rounds == [0, 5, 10]


def test_a_study_learns_once_pytorch_is_there_and_conditions_share_the_network(tmp_path, monkeypatch, caplog):
    protocol = PHOTONS | {
        "conditions": {"faint": {}, "bright": {"signal": {"amplitude": 14}}},
        "observers": {"ideal": {"kind": "ideal", "training_steps": 200}},
    }
    study = api.stimuli(protocol, tmp_path / "study")
    with monkeypatch.context() as without_pytorch:
        without_pytorch.setattr(lower_bounds, "can_learn", lambda: False)
        assert api.observe(study).get("auc", reader="ideal").posterior != "learned posterior"
    with caplog.at_level(logging.INFO, "readerlab.progress"):
        results = api.observe(study)
    assert set(results.results.posterior) == {"learned posterior"}
    assert caplog.messages.count("Ideal observer learning: 100 of 200") == 1
    assert len(list((study.store / "observers").glob("network-*.npz"))) == 1
    assert "a lower bound on the ideal observer, by the Gaussian posterior with" in api.report(study).read_text()
