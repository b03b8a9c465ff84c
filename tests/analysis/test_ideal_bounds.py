"""The ideal observer where it has no closed form, and learning plays no part."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from readerlab import api
from readerlab.analysis.observations import Method
from readerlab.analysis.observers import Hotelling, Ideal, NoIdealObserver, Scanning, lower_bounds
from readerlab.analysis.observers.areas import HeldOutScore
from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.departure import nonlinear_gain
from readerlab.analysis.observers.samples import split_by_patient
from readerlab.api.observing import ideal_from_files
from readerlab.api.observing.ideal_notes import method_notes
from readerlab.core.errors import InputError
from readerlab.study.observer_cache import current_observations
from support import small

SEARCH = {"sigma": {"uniform": [1.5, 2.5]}, "amplitude": 30, "x": {"uniform": [6, 26]}, "y": {"uniform": [6, 18]}}
LOCATE = {"task": {"trials": 60, "estimate": ["x", "y"]}, "costs": {"kind": "localisation", "radius": 3}}
DENSE = {"kind": "lumpy", "count": 150, "sigma": 3, "amplitude": 3}
SPARSE = {"kind": "lumpy", "count": 4, "sigma": 3, "amplitude": 60}
CLUSTERED = {"kind": "clustered-lumpy", "clusters": 6, "amplitude": 20, "edges": "wrap"}
NO_LEARNING = {"ideal": {"kind": "ideal", "training_steps": 0}, "hotelling": "hotelling"}


def observed(protocol, folder, observers=NO_LEARNING):
    study = api.stimuli(protocol | {"observers": observers}, folder / "study")
    results = api.observe(study)
    return results, {name: each for (_, name), each in current_observations(study)[0].items()}


def test_the_gaussian_posterior_is_that_of_gaussian_images_with_the_same_moments():
    protocol = small(image={"size": 8}, background=DENSE, signal={"sigma": 1, "amplitude": 20, "x": {"choice": [2, 5]}})
    model, X = api.ImageModel.of(protocol), api.generate(protocol).present.reshape(-1, 64)
    covariance = model.covariance.apply(np.eye(64).reshape(64, 8, 8)).reshape(64, 64)
    density = stats.multivariate_normal(model.mean.ravel(), covariance).logpdf
    ratios = np.array([density(X - model.signal.render({"x": x}).ravel()) - density(X) for x in (2, 5)])

    ideal = Ideal(model, method="gaussian").fit()
    assert ideal.decision_function(X) == pytest.approx(special.logsumexp(ratios, axis=0, b=0.5), abs=2e-3)
    assert next(ideal.posteriors(X)).present_mass[:, 0, 0] == pytest.approx(special.softmax(ratios, axis=0).T, abs=1e-3)
    assert (ideal.method_.posterior, ideal.method_.lower_bound, ideal.snr_) == ("Gaussian posterior", True, None)


@pytest.mark.parametrize(
    ("tables", "has_upper_bound"),
    [
        ({"background": DENSE}, True),
        ({"background": CLUSTERED | {"amplitude": 8}}, True),
        ({"background": DENSE, "noise": [{"sigma": 10}, {"sigma": 4, "spectrum": "band-pass"}]}, True),
        ({"background": DENSE | {"level": 60}, "noise": {"kind": "poisson"}}, False),
        ({"background": {"level": 60}, "noise": [{"kind": "poisson"}, {"sigma": 5}]}, False),
        (
            {"background": DENSE | {"level": 70}, "signal": SEARCH | {"amplitude": 0.3, "insertion": "multiplicative"}},
            False,
        ),
    ],
)
def test_it_searches_any_generated_images_and_says_that_it_is_a_bound(tmp_path, tables, has_upper_bound):
    results, observations = observed(small(signal=SEARCH) | LOCATE | tables, tmp_path)
    ideal, hotelling = (results.get("common_area", reader=name) for name in NO_LEARNING)
    assert ideal.estimate < min(0.35, hotelling.estimate + hotelling.se + 0.01)
    name = "skew-corrected Gaussian posterior" if observations["ideal"].method.skew_corrected else "Gaussian posterior"
    assert (ideal.posterior, ideal.bound) == (name, "lower")
    assert any("Gaussian posterior, so it is a lower bound" in note for note in results.notes)
    assert ("ideal (background known)" in observations) == has_upper_bound
    if has_upper_bound:
        upper = results.get("common_area", reader="ideal (background known)")
        assert upper.bound == "upper"
        assert upper.estimate <= ideal.estimate


def test_both_classes_are_estimated_in_the_second_application(tmp_path):
    protocol = small(
        background=DENSE,
        signal={"sigma": 2, "amplitude": {"uniform": [20, 60]}, "x": 8},
        absent_signal={"sigma": 2, "amplitude": {"uniform": [20, 60]}, "x": 24},
        task={"trials": 40, "estimate": ["amplitude", "phi_amplitude"]},
        costs={"kind": "quadratic", "c00": 1, "c11": 1, "c01": 2, "c10": 2},
    )
    estimates = observed(protocol, tmp_path)[1]["ideal (fixed estimator)"].estimates
    truth = api.generate(protocol).truth
    assert np.corrcoef(estimates["amplitude"][:, 0], truth["amplitude"])[0, 1] > 0.8
    assert np.corrcoef(estimates["phi_amplitude"][:, 1], truth["phi_amplitude"])[0, 1] > 0.8


def test_a_multiplicative_signal_of_the_absent_class_is_kept_out_of_a_learned_mean():
    signal = {"sigma": 2, "amplitude": {"uniform": [0.1, 0.3]}, "insertion": "multiplicative"}
    signals = {"signal": signal | {"x": 8}, "absent_signal": signal | {"x": 24}}
    protocol = small(background={"level": 100}, noise={"sigma": 5}, task={"trials": 60}, **signals)
    trials = api.generate(protocol)
    X, y = trials.images.reshape(-1, 24, 32), np.tile([1, 0], 60)
    model = api.ImageModel.of({"images": {"present": "a", "absent": "b"}, "image": protocol["image"]} | signals)
    exact = Ideal(api.ImageModel.of(protocol)).fit().decision_function(X)
    for observer in (Scanning(Hotelling(), model.signal, model.absent_signal), Ideal(model, method="gaussian")):
        errors = observer.fit(X, y).estimate(trials.absent)["phi_amplitude"] - trials.truth["phi_amplitude"]
        assert np.abs(errors).mean() < 0.025
        assert observer.decision_function(X).mean() == pytest.approx(exact.mean(), abs=10)


def test_no_snr_is_called_exact_where_the_absent_class_scales_a_texture(tmp_path):
    protocol = small(
        background={"kind": "power-law", "level": 100, "sigma": 30},
        absent_signal={"sigma": 3, "amplitude": 0.5, "insertion": "multiplicative"},
    )
    results, observations = observed(protocol, tmp_path, {"npw": "npw"})
    assert observations["npw"].method.statistics == "trained"
    assert "snr" not in set(results.results.measure)


def test_the_upper_bound_is_the_matched_filter_on_the_same_noise(tmp_path):
    protocol = small(background=DENSE, task={"trials": 40})
    results, observations = observed(protocol, tmp_path)
    signal = api.ImageModel.of(protocol).signal.render()
    on_nothing = api.generate(small(task={"trials": 40})).images
    expected = np.sum((on_nothing - signal / 2) * signal, axis=(2, 3)) / 100
    assert observations["ideal (background known)"].ratings == pytest.approx(expected, abs=1e-4)
    assert results.get("efficiency", reader="hotelling").bound == "upper"
    assert any(note.startswith("Efficiency is an upper bound") for note in results.notes)


def test_a_sampler_that_would_not_converge_is_run_only_if_forced(tmp_path):
    protocol = small(background=SPARSE | {"count": 30}, signal={"sigma": 3, "amplitude": 40})
    short = {"kind": "ideal", "steps": 1000, "training_steps": 0}
    results, observations = observed(protocol, tmp_path, {"auto": short, "forced": short | {"method": "mcmc"}})
    assert observations["auto"].method.posterior == "Gaussian posterior"
    assert observations["forced"].method.lower_bound
    assert "forced (background known)" in observations
    assert any("forced: its method is unconverged MCMC" in note for note in results.notes)


def test_dense_lumps_get_neither_a_sampler_nor_a_network():
    script = (
        "import sys; from readerlab import api; from readerlab.analysis.observers import Ideal;"
        "model = api.ImageModel.of({'background': 'lumpy', 'noise': {'sigma': 20}, 'signal': {'sigma': 4}});"
        "print(Ideal(model).fit().method_.why_not_learned, sorted({'torch', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "nearly Gaussian []"


def test_the_quick_test_gives_edgeworths_gain_and_none_on_gaussian_images():
    rng, pixel = np.random.default_rng(0), np.zeros((32, 32))
    pixel[16, 16] = 1
    white = api.ImageModel.of({"image": {"size": 32}, "noise": {"sigma": 1}}).covariance
    # The information about a shift in a gamma variable of shape k is k / (k - 2) times a Gaussian's.
    gamma = (rng.gamma(40, size=(1000, 32, 32)) - 40) / 40**0.5
    assert nonlinear_gain(gamma, 0 * pixel, white, pixel) == pytest.approx(40 / 38 - 1, abs=0.01)
    assert nonlinear_gain(rng.normal(size=(20, 32, 32)), 0 * pixel, white, pixel) < 0.005


def test_without_pytorch_one_line_says_how_to_get_more(tmp_path, monkeypatch):
    monkeypatch.setattr(lower_bounds, "can_learn", lambda: False)
    protocol = small(background=SPARSE | {"level": 50}, noise={"kind": "poisson"})
    results, observations = observed(protocol, tmp_path, {"ideal": "ideal"})
    assert observations["ideal"].method.lower_bound
    assert sum("readerlab[learned]" in note for note in results.notes) == 1


def test_a_pytorch_that_cannot_be_imported_leaves_the_gaussian_posterior(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise OSError('a library is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    ideal = Ideal(api.ImageModel.of(small(background=SPARSE | {"level": 50}, noise={"kind": "poisson"}))).fit()
    assert ideal.method_.why_not_learned == "broken"
    assert ideal.method_.lower_bound
    with pytest.raises(api.InputError, match=r"`import torch` fails \(.+\)\. Reinstall PyTorch"):
        ideal.set_params(method="learned").fit()


def test_it_keeps_up_with_hotelling_when_the_signal_changes_the_covariance(tmp_path):
    protocol = small(
        image={"size": 16},
        background={"kind": "power-law", "sigma": 20, "level": 20},
        noise={"sigma": 2},
        signal={"amplitude": 0.8, "sigma": 1.5, "insertion": "multiplicative"},
        task={"trials": 1000},
    )
    results, _ = observed(protocol, tmp_path, NO_LEARNING | {"gaussian": {"kind": "ideal", "method": "gaussian"}})
    ideal, hotelling, gaussian = (results.get("auc", reader=name) for name in ("ideal", "hotelling", "gaussian"))
    assert ideal.posterior == "Hotelling's template"
    assert ideal.estimate == pytest.approx(hotelling.estimate, abs=0.008)
    assert ideal.estimate > gaussian.estimate + 0.01


def test_a_few_imported_images_give_their_size_and_are_called_too_few():
    X, y = api.generate(small(), stop=3).images.reshape(6, 24, 32), np.tile([1, 0], 3)
    ideal = Ideal(api.ImageModel.of({"images": {"present": "a", "absent": "b"}, "signal": {"sigma": 2}})).fit(X, y)
    assert ideal.decision_function(X).shape == (6,)
    assert ideal.method_.why_not_learned == "too few"


def saved_classes(protocol, folder):
    trials = api.generate(protocol)
    np.save(folder / "present.npy", trials.present)
    np.save(folder / "absent.npy", trials.absent)
    return {"present": folder / "present.npy", "absent": folder / "absent.npy", "group": "image", "pairing": "order"}


def test_splits_that_choose_differently_are_all_named(tmp_path, monkeypatch):
    build, splits = ideal_from_files.build_ideal, []

    def first_split_learns(*arguments):
        built = build(*arguments)
        if not splits:
            built.method = replace(built.method, posterior="learned posterior", why_not_learned=None, training_steps=9)
        splits.append(built)
        return built

    monkeypatch.setattr(ideal_from_files, "build_ideal", first_split_learns)
    images = saved_classes(small(image={"size": 12}, task={"trials": 20}), tmp_path)
    protocol = {"images": images, "observers": {"ideal": {"kind": "ideal", "method": "gaussian"}}}
    study = api.stimuli(protocol, tmp_path / "study")
    results = api.observe(study, workers=1)
    assert results.get("auc", reader="ideal").posterior == "Gaussian posterior or learned posterior"
    words = "the Gaussian posterior in 9 and the learned posterior in 1 of its 10 splits"
    assert any(words in note for note in results.notes)
    assert f"a lower bound on the ideal observer, by {words}" in api.report(study).read_text()


@pytest.mark.parametrize(
    ("forced", "learned_auc", "ending"),
    [(None, 0.9, "likely to be too high."), (True, 0.9, "0.900."), (True, 0.7, 'only because of method = "learned".')],
)
def test_held_out_aucs_are_said_to_choose_the_method_only_if_they_did(forced, learned_auc, ending):
    aucs = {"Gaussian posterior": 0.8, "learned posterior": learned_auc}
    method = Method(posterior="learned posterior", learning_forced=forced, held_out_aucs=aucs, held_out_images=100)
    assert method_notes(method, None)[-1].endswith(ending)


def test_a_correction_for_skewness_is_named():
    method = Method(posterior="Gaussian posterior", lower_bound=True, skew_corrected=True)
    assert method_notes(method, None)[0].startswith("its method is the skew-corrected Gaussian posterior,")


@pytest.mark.parametrize("description", [{}, {"signal": {"sigma": 2}}])
def test_on_imported_sets_it_ranks_as_hotelling_does(tmp_path, description):
    images = saved_classes(small(signal={"sigma": 2, "amplitude": 8}, task={"trials": 40}), tmp_path)
    results, observations = observed({"images": images} | description, tmp_path)
    for measure in ("auc", "pc"):
        ideal, hotelling = (results.get(measure, reader=name) for name in NO_LEARNING)
        assert [ideal.estimate, ideal.se] == pytest.approx([hotelling.estimate, hotelling.se])
    assert ideal.estimate > 0.75
    assert observations["ideal"].method.statistics == "cross-fitted"


def test_an_imported_search_finds_how_strong_its_signals_are():
    protocol = small(signal=SEARCH | {"amplitude": 16, "sigma": 2}, task={"trials": 160})
    X, y = api.generate(protocol).images.reshape(-1, 24, 32), np.tile([1, 0], 160)
    described = {"images": {"present": "a", "absent": "b"}, "image": protocol["image"]}
    model = api.ImageModel.of(described | {"signal": protocol["signal"] | {"amplitude": 1}})
    learned = Ideal(model, method="gaussian").fit(X[:200], y[:200]).decision_function(X[200:])
    assert np.corrcoef(learned, Ideal(api.ImageModel.of(protocol)).fit().decision_function(X[200:]))[0, 1] > 0.97
    with pytest.raises(InputError, match="needs some of both classes"):
        Ideal(model).fit()


def test_signals_inserted_in_real_backgrounds_are_found_between_two_bounds(tmp_path):
    np.save(tmp_path / "scans.npy", api.generate(small(background=DENSE, noise=[], task={"trials": 80})).absent)
    background = {"kind": "images", "files": tmp_path / "scans.npy", "group": "image"}
    protocol = small(background=background, signal=SEARCH | {"sigma": 2}) | LOCATE
    observers = NO_LEARNING | {"told": {"kind": "ideal", "background": "known"}}
    results, _ = observed(protocol | {"task": LOCATE["task"] | {"trials": 40}}, tmp_path, observers)
    area = {name: results.get("common_area", reader=name).estimate for name in [*observers, "ideal (background known)"]}
    assert area["told"] == pytest.approx(area["ideal (background known)"], abs=0.01)
    assert area["told"] <= area["ideal"] < min(0.3, area["hotelling"] + 0.05)


def test_no_patient_is_both_trained_on_and_held_out():
    patients = np.random.default_rng(0).integers(12, size=200)
    sample = LabelledImages.checked(np.zeros((200, 4, 4)), np.arange(200) % 2, None, patients)
    training, held_out = split_by_patient(sample)
    assert not set(training.patients) & set(held_out.patients)
    assert len(training.images) + len(held_out.images) == 200
    assert split_by_patient(sample.subset(patients == 0)) is None


def test_held_out_scores_are_aucs_and_luck_does_not_clearly_win():
    rng, y = np.random.default_rng(0), np.arange(200) % 2 == 0
    tied = np.round(y + rng.normal(size=200))
    assert HeldOutScore(tied, y).auc == pytest.approx(roc_auc_score(y, tied))
    equals = [[HeldOutScore(y + rng.normal(size=200), y) for _ in range(2)] for _ in range(200)]
    assert np.mean([first.clearly_beats(second) for first, second in equals]) < 0.06
    assert HeldOutScore(3 * y + rng.normal(size=200), y).clearly_beats(equals[0][0])


def test_a_method_that_does_not_apply_is_refused(tmp_path):
    with pytest.raises(InputError, match="MCMC needs a lumpy background"):
        api.stimuli(small(observers={"ideal": {"kind": "ideal", "method": "mcmc"}}), tmp_path / "study")
    with pytest.raises(InputError, match="Leave out 'method'"):
        api.load_protocol(small(observers={"ideal": {"kind": "ideal", "method": "learned", "background": "known"}}))
    with pytest.raises(NoIdealObserver, match="additive signal"):
        Ideal(api.ImageModel.of(small(background=DENSE, noise={"kind": "poisson"})), background="known").fit()


def test_difficulty_never_depends_on_learning():
    protocol = small(background=SPARSE | {"level": 50}, noise={"kind": "poisson"})
    protocol |= {"difficulty": {"observer": "ideal", "pc": 0.8}}
    with pytest.raises(InputError, match="would have to learn"):
        api.solve_difficulty(protocol | {"observers": {"ideal": "ideal"}})
    by_gaussian = api.solve_difficulty(protocol | {"observers": {"ideal": {"kind": "ideal", "method": "gaussian"}}})
    by_hotelling = api.solve_difficulty(protocol | {"observers": {"ideal": "hotelling"}})
    assert by_gaussian["default"] == pytest.approx(by_hotelling["default"], rel=0.1)
