"""A capped d′ never reads as an estimate, and never loses to one."""

import json

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.analysis.results import Results
from readerlab.report.plotting import SeriesStyle, draw_estimates, facets
from support import small

CAPPED = {"estimate": 3.6, "low": 1.4, "high": np.inf, "capped": True}
ESTIMATED = {"estimate": 10.2, "low": 7.0, "high": 13.0}


def answer(results):
    return " ".join(api.summary(results).split("\n\n")[0].split())


def choices(**errors):
    """By condition, the errors in 60 trials."""
    trials = pd.DataFrame({"reader": "A", "case": range(60)})
    return pd.concat(trials.assign(condition=name, correct=trials.case >= count) for name, count in errors.items())


def test_a_capped_model_shows_its_limit_and_is_not_ranked():
    about = {"measure": "dprime", "condition": "a", "kind": "observer"}
    results = Results.of([about | CAPPED | {"reader": "ideal"}, about | ESTIMATED | {"reader": "hotelling"}], [], [])
    results.headline = ["dprime"]
    assert answer(results) == "By d′, the 2 models can't be ranked: the data give only a limit for ideal."
    assert "above 1.4" in api.summary(results)
    assert "3.6" not in api.summary(results)


@pytest.mark.parametrize(
    ("errors", "words"),
    [
        ({"a": 0, "b": 1}, "a and b can't be told apart"),
        ({"a": 25, "b": 0}, "b was better than a, by at least"),
        ({"a": 0, "b": 1, "c": 2}, "the 3 conditions can't be ranked: the data give only a limit for a."),
    ],
)
def test_a_perfect_condition_is_compared_by_its_limit(errors, words):
    assert words in answer(api.score(choices(**errors), measure="dprime"))


def test_a_capped_value_is_drawn_as_an_arrow_from_its_limit():
    _, (axes,) = facets(1)
    draw_estimates(axes, np.arange(2), pd.DataFrame([CAPPED, ESTIMATED]), SeriesStyle("a", "black", "o"))
    np.testing.assert_equal(axes.lines[0].get_ydata(), [np.nan, 10.2])
    assert [arrow.xyann for arrow in axes.texts] == [(0, 1.4)]


def test_the_reports_opening_gives_no_range_that_a_capped_value_may_leave(tmp_path):
    page = api.report(choices(a=0, b=1, c=5, d=9, e=20), out=tmp_path / "report.html", measure="dprime").read_text()
    assert "known only as a limit in 1 of the 5 conditions, as in a" in page


def test_only_capped_rows_are_marked():
    rows = json.loads(api.score(choices(a=0, b=1)).to_json())["results"]
    assert {(row["measure"], row["condition"]) for row in rows if row.get("capped")} == {("dprime", "a")}


@pytest.mark.parametrize(
    ("images", "efficiency"),
    [
        ({"background": {"kind": "flat", "level": 100}, "noise": {"kind": "poisson"}}, pytest.approx(1, abs=0.05)),
        ({"background": {"kind": "lumpy", "count": 400, "amplitude": 1, "sigma": 3}, "noise": {"sigma": 8}}, 1),
    ],
)
def test_a_linear_ideal_observer_has_the_dprime_of_hotelling(tmp_path, images, efficiency):
    observers = {"ideal": {"kind": "ideal", "training_steps": 0}, "hotelling": "hotelling"}
    protocol = small(signal={"amplitude": 60, "sigma": 1.5}, observers=observers) | images
    results = api.observe(api.stimuli(protocol, tmp_path / "study"))
    ideal, hotelling = (results.get("dprime", reader=name) for name in observers)
    assert hotelling.estimate > 8
    assert ideal.estimate == pytest.approx(hotelling.estimate, rel=0.05)
    assert results.get("efficiency", reader="hotelling").estimate == efficiency
