"""The ideal observer against closed forms, brute force and published results."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

from readerlab import api
from readerlab.analysis.observers import Hotelling, Ideal
from readerlab.protocols.catalogue import ready_path
from support import expected, small


def ideal_of(protocol, **options):
    loaded = api.load_protocol(protocol)
    return Ideal(api.ImageModel.of(loaded), loaded.costs, loaded.response_ranges(loaded.supports()), **options).fit()


def uniform(low, high):
    return {"uniform": [low, high]}


SCALAR = {
    "image": {"size": [1, 2]},
    "noise": {"sigma": 1},
    "signal": {"sigma": 0.1, "x": 0, "amplitude": {"normal": [2, 0.7]}},
}
APPLICATIONS = {
    "application_I": SCALAR
    | {"task": {"trials": 30000, "estimate": ["amplitude"]}, "costs": {"kind": "quadratic", "c01": 2, "x_max": 9}},
    "application_II": SCALAR
    | {
        "absent_signal": {"sigma": 0.1, "x": 1, "amplitude": {"normal": [1, 0.5]}},
        "task": {"trials": 30000, "estimate": ["amplitude", "phi_amplitude"]},
        "costs": {"kind": "quadratic", "c01": 2, "c10": 2, "x_max": 12, "y_max": 14},
    },
}


@pytest.mark.parametrize("name", APPLICATIONS)
def test_clarksons_examples(tmp_path, name):
    answers = expected("reference/rb-eroc/gaussian_tasks.expected.json")[name]
    study = api.stimuli(
        APPLICATIONS[name] | {"observers": {"ideal": "ideal", "scan": {"kind": "hotelling", "nodes": 40}}},
        tmp_path / "s",
    )
    results, curves = api.observe(study), api.curves(study)
    for measure, key in (("area", "area"), ("common_area", "common_area"), ("risk", "risk_at_even_priors")):
        row = results.get(measure, reader="ideal")
        assert row.estimate == pytest.approx(answers["ideal"][key], abs=3 * row.se)
        assert row.se < 0.02 * row.estimate
        assert all(
            row.estimate < results.get(measure, reader=other).estimate for other in ("scan", "ideal (fixed estimator)")
        )
    curve = curves[(curves.curve == "rb_eroc") & (curves.reader == "ideal")].sort_values("x")
    for tau, (x, y) in answers["ideal"]["points"].items():
        assert np.interp(x, curve.x, curve.y) == pytest.approx(y, rel=0.04)
        rise = np.diff(np.interp([0.85 * x, 1.15 * x], curve.x, curve.y))[0]
        assert rise / (0.3 * x) == pytest.approx(-float(tau), rel=0.25)


def test_the_scalar_task_in_closed_form():
    g, ideal = np.linspace(-2, 5, 15), ideal_of(APPLICATIONS["application_I"])
    X = np.column_stack([g, np.zeros(15)])[:, None]
    ratio, mean, variance = stats.norm.pdf(g, 2, 1.49**0.5) / stats.norm.pdf(g), (2 + 0.49 * g) / 1.49, 0.49 / 1.49
    assert ideal.decision_function(X) == pytest.approx(np.log(ratio), abs=1e-3)
    called, estimate = ideal.decide(X, 4.0)
    shrunk = ratio / (4 + ratio) * mean  # Eq. 36
    assert estimate["amplitude"] == pytest.approx(shrunk, abs=1e-3)
    beta = 2 * (mean**2 + variance) - (shrunk - mean) ** 2 - variance
    assert called.tolist() == (beta * ratio >= 4 * shrunk**2).tolist()
    fixed = ideal.best_classifier(X, {"amplitude": 2.0})
    assert np.sign(fixed) * np.expm1(np.abs(fixed)) == pytest.approx(
        ratio * (2 * (mean**2 + variance) - (2 - mean) ** 2 - variance) / 4, rel=2e-3
    )


def test_no_orientation_costs_less_than_the_ideal_observers_estimate():
    signal = {"shape": "ellipse", "radius": 5, "amplitude": 6, "angle": uniform(0, 180)}
    protocol = small(signal=signal, task={"trials": 20, "estimate": ["angle"]}, costs={"kind": "quadratic"})
    ideal, X = ideal_of(protocol, nodes=12), api.generate(protocol).present
    (posterior,), truths = ideal.posteriors(X), ideal.present_class_.values["angle"].ravel()

    def squared_turn(degrees):
        return (np.angle(np.exp(2j * np.radians(degrees)), deg=True) / 2) ** 2

    def expected_costs(angles, q):
        errors = squared_turn(angles[..., None] - truths)
        return q * np.sum(errors * posterior.present_mass.reshape(20, -1), axis=-1) + (1 - q) * squared_turn(angles)

    tried = np.linspace(0, 180, 721)[:, None]
    for tau in (1e-9, 1, 30):
        q, estimate = special.expit(posterior.log_ratio - np.log(tau)), ideal.decide(X, tau)[1]["angle"]
        assert (np.abs(estimate - 90) <= 90).all()
        assert (expected_costs(estimate, q) <= expected_costs(tried, q).min(axis=0) + 1e-3).all()
    # Without costs, it gives the posterior mean, which is 0° and not 90° for a posterior split between 1° and 179°.
    mean = Ideal(api.ImageModel.of(protocol), nodes=12).fit().estimate(X)["angle"]
    assert (expected_costs(mean, 1) <= expected_costs(tried, 1).min(axis=0) + 1e-3).all()


SEARCH = small(
    image={"size": 20}, signal={"amplitude": 14, "sigma": uniform(1.2, 2.4), "x": uniform(0, 19), "y": uniform(4, 15)}
)


@pytest.mark.parametrize(
    "tables",
    [
        {},
        {"background": {"kind": "power-law", "sigma": 8, "level": 30}},
        {"background": {"level": 20}, "noise": {"kind": "poisson", "gain": 4}},
    ],
)
def test_the_likelihood_ratio_equals_a_fine_direct_sum(tables):
    model, X = (
        api.ImageModel.of(SEARCH | tables),
        api.generate(SEARCH | tables, stop=4).images.reshape(8, -1).astype(float),
    )
    middles = [
        low + (high - low) * (np.arange(count) + 0.5) / count
        for low, high, count in ((1.2, 2.4, 16), (4, 15, 44), (0, 19, 76))
    ]
    sigma, y, x = (values.ravel()[:, None] for values in np.meshgrid(*middles))
    rows, columns = np.divmod(np.arange(400), 20)
    signals = 14 * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * sigma**2))
    if model.poisson_gain:
        each = X / 4 @ np.log1p(signals / 20).T - signals.sum(axis=1) / 4
    else:
        templates = signals @ np.linalg.inv(model.covariance.apply(np.eye(400).reshape(-1, 20, 20)).reshape(400, 400))
        each = (X - model.mean.ravel()) @ templates.T - np.sum(templates * signals, axis=1) / 2
    assert Ideal(model).fit().decision_function(X) == pytest.approx(
        special.logsumexp(each, axis=1) - np.log(len(signals)), abs=0.05
    )


@pytest.mark.parametrize(
    "costs",
    [
        {
            "false_positive": "0.2 + estimate_sigma / 4",
            "true_positive": "min(1, (distance / true_sigma)^2 / 4 + abs(estimate_sigma - true_sigma))",
        },
        {
            "false_positive": "0.2 + estimate_x / 20",
            "false_negative": "true_sigma",
            "true_positive": "min(1, distance * true_x / 40 + (estimate_sigma - true_sigma)^2)",
        },
    ],
    ids=["by convolution", "by table"],
)
def test_general_costs_agree_with_brute_force(costs):
    protocol = SEARCH | {"task": {"estimate": ["x", "y", "sigma"]}, "costs": {"kind": "expression", **costs}}
    ideal, X = ideal_of(protocol, nodes=4), api.generate(protocol, stop=3).images.reshape(6, 20, 20)
    (posterior,), truth, matrix = ideal.posteriors(X), ideal.present_class_.values, ideal.costs_
    every = dict(
        zip(
            ("sigma", "y", "x"),
            np.transpose(list(itertools.product(np.linspace(0, 3.6, 19), range(20), range(20)))),
            strict=True,
        )
    )

    def expected_costs(estimate):
        hit = matrix.true_positive({name: values[:, None, None, None] for name, values in estimate.items()}, truth)
        return posterior.present_mass.reshape(6, -1) @ hit.reshape(len(hit), -1).T, matrix.false_positive(estimate, {})

    hits, alarms = expected_costs(every)
    for tau in (0.3, 3):
        q = special.expit(posterior.log_ratio - np.log(tau))[:, None]
        called, estimate = ideal.decide(X, tau)
        hit, alarm = expected_costs(estimate)
        best = (q * hits + (1 - q) * alarms).min(axis=1)
        assert (np.diag(q * hit + (1 - q) * alarm) < best + 0.015).all()
        miss = q[:, 0] * np.sum(posterior.present_mass * matrix.false_negative({}, truth), axis=(1, 2, 3))
        assert called.tolist() == (best < miss).tolist()


def test_no_observer_beats_the_ideal_at_localising(tmp_path):
    observers = {
        "ideal": "ideal",
        "hotelling": "hotelling",
        "cho": {"kind": "cho", "channels": "sparse-dog", "channel_noise": 0.5},
    }
    protocol = SEARCH | {
        "task": {"trials": 3000, "estimate": ["x", "y"]},
        "costs": {"kind": "localisation", "radius": 3},
        "observers": observers,
    }
    results = api.observe(api.stimuli(protocol, tmp_path / "s"))
    ideal, lroc_ideal = (results.get("common_area", reader=name) for name in ("ideal", "ideal (fixed estimator)"))
    # With constant miss and false-alarm costs, the standard LROC ideal observer is the ideal.
    assert ideal.estimate == pytest.approx(lroc_ideal.estimate, abs=1.5 * ideal.se)
    assert results.get("lroc", reader="ideal (fixed estimator)").estimate == pytest.approx(1 - lroc_ideal.estimate)
    assert (
        ideal.estimate
        < results.get("common_area", reader="hotelling").estimate
        < results.get("common_area", reader="cho").estimate
    )


@pytest.mark.parametrize(("edges", "x"), [("open", 4), ("wrap", uniform(1, 7)), ("extend", {"choice": [2, 5]})])
def test_mcmc_equals_averaging_over_the_prior(edges, x):
    # Faint lumps keep the plain average over the prior precise enough to judge by.
    background = {"kind": "lumpy", "count": 1.5, "amplitude": 4, "sigma": 1.5, "edges": edges, "level": 3}
    protocol = small(
        image={"size": 9},
        background=background,
        signal={"sigma": 1, "amplitude": 9, "x": x, "y": uniform(1, 7) if edges == "wrap" else 4},
    )
    model, rng = api.ImageModel.of(protocol), np.random.default_rng(0)
    X = api.generate(protocol, stop=3).images.reshape(6, -1).astype(float)
    backgrounds = np.array([model.background.draw(rng).ravel() for _ in range(40000)], float)
    signals = np.array([model.signal.render(model.signal.draw(rng)).ravel() for _ in range(4000)])

    def log_evidence(means):
        return special.logsumexp((X @ means.T - np.sum(means**2, axis=1) / 2) / 100, axis=1)

    ideal = Ideal(model, steps=400_000).fit()
    assert ideal.decision_function(X) == pytest.approx(
        log_evidence(backgrounds + np.tile(signals, (10, 1))) - log_evidence(backgrounds), abs=0.08
    )
    assert ideal.convergence_.converged


def test_the_standard_lumpy_task(tmp_path):
    protocol = api.load_protocol(ready_path("lumpy-detection")).table
    protocol["signal"]["amplitude"] = 7.7838  # The standard one. The ready-made study's is stronger, for people.
    protocol |= {
        "task": {"trials": 600},
        "observers": {"ideal": "ideal", "hotelling": "hotelling", "bound": {"kind": "ideal", "background": "known"}},
    }
    results = api.observe(api.stimuli(protocol, tmp_path / "s"))
    assert results.get("snr", reader="hotelling").estimate == pytest.approx(0.8719, abs=1e-4)
    assert results.get("expected_pc", reader="bound").estimate == pytest.approx(0.8387, abs=1e-4)
    ideal = results.get("auc", reader="ideal")
    assert ideal.estimate == pytest.approx(0.80, abs=2.5 * ideal.se)
    assert (
        results.get("auc", reader="hotelling").estimate < ideal.estimate < results.get("auc", reader="bound").estimate
    )
    assert any("Monte Carlo error" in note for note in results.notes)


def test_the_ideal_for_a_known_signal_is_the_prewhitening_matched_filter():
    protocol = small(noise=[{"sigma": 10, "spectrum": "band-pass"}, {"sigma": 2}])
    model, X = api.ImageModel.of(protocol), api.generate(protocol).present
    assert Ideal(model).fit().decision_function(X) == pytest.approx(
        Hotelling(model.signal.render(), model.covariance).fit().decision_function(X), abs=2e-3
    )
