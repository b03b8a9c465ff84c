"""Figures show everything, or say what they leave out."""

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.report.factor_axis import FactorAxis
from readerlab.report.plotting import SeriesStyle, draw_estimates, even_sample, facets, interval_caption
from support import small

STYLE = SeriesStyle("a", "black", "o")


def bars(axes):
    return [segment for collection in axes.collections for segment in collection.get_segments()]


def test_the_headline_figure_has_every_condition(text_of, figures):
    names = [f"condition {number}" for number in range(40)]
    rows = [
        {"reader": "A", "condition": name, "case": case, "correct": int(case <= number)}
        for number, name in enumerate(names)
        for case in range(50)
    ]
    text_of(pd.DataFrame(rows), "")
    (axes,) = figures[0].axes
    assert [label.get_text() for label in axes.get_yticklabels()] == names
    assert axes.lines[0].get_xdata() == pytest.approx(np.arange(1, 41) / 50)


def test_figures_of_some_conditions_say_so(tmp_path, text_of, figures):
    sweep = {"noise.sigma": list(range(5, 20))}
    study = api.stimuli(small(task={"trials": 4}, sweep=sweep, observers={"npw": "npw"}), tmp_path / "s")
    captions = text_of(study, "Images", "Curves").splitlines()
    assert len(captions) == len(figures) > 1
    assert all("Only 12 of the 15 conditions are shown." in caption for caption in captions)


def test_one_wild_interval_does_not_flatten_the_others():
    figure, (axes,) = facets(1)
    rows = pd.DataFrame({"estimate": [0.4, 0.5], "low": [0.3, 0.0], "high": [0.5, 700]})
    draw_estimates(axes, np.array([1.0, 2.0]), rows, STYLE, within=(-2, 3))
    assert axes.get_ylim()[1] < 1
    assert [arrow.xy for arrow in axes.texts] == [(2.0, 1)]
    assert "arrow" in interval_caption(figure)


@pytest.mark.parametrize(("task", "said"), [({"ratings": True}, True), ({"kind": "rating"}, False)])
def test_a_curve_that_is_not_the_scores_own_says_so(tmp_path, text_of, figures, task, said):
    study = api.stimuli(small(task=task | {"trials": 12}, costs={"c01": 2}), tmp_path / "s")
    api.simulate(study, 1)
    assert ("their scores from their choices" in text_of(study, "Curves")) == said


def test_a_sample_runs_from_the_first_to_the_last():
    assert even_sample(range(13), 4) == [0, 4, 8, 12]
    assert even_sample(range(3), 4) == [0, 1, 2]


def test_a_wide_interval_is_drawn_whole_on_a_logarithmic_axis():
    figure, (axes,) = facets(1)
    axes.set_yscale("log")
    draw_estimates(axes, np.array([1.0]), pd.DataFrame([{"estimate": 5, "low": 0.01, "high": 9}]), STYLE)
    assert bars(axes)[0][:, 1].tolist() == [0.01, 9]
    assert axes.get_ylim()[0] < 0.01
    assert "arrow" not in interval_caption(figure)


@pytest.mark.parametrize(
    ("scale", "low", "high", "edge"), [("log", -2, 9, 0), ("linear", 1, np.inf, 1), ("linear", np.nan, 9, 0)]
)
def test_an_end_that_the_axis_cannot_hold_gets_an_arrow(scale, low, high, edge):
    figure, (axes,) = facets(1)
    axes.set_yscale(scale)
    draw_estimates(axes, np.array([1.0]), pd.DataFrame([{"estimate": 5, "low": low, "high": high}]), STYLE)
    assert [arrow.xy for arrow in axes.texts] == [(1.0, edge)]
    assert "arrow" in interval_caption(figure)


@pytest.mark.parametrize(("heading", "algorithms"), [("", []), ("Factors", list("ABCDEFG"))])
def test_series_stand_apart_and_nearest_to_their_own_level(text_of, figures, heading, algorithms):
    doses = [10, 25, 50, 400]
    recons = ["fbp"] if algorithms else list("uvwxyz")
    names = ["reader", "recon", "dose", "case"]
    table = pd.MultiIndex.from_product([["R", *algorithms], recons, doses, range(10)], names=names).to_frame(
        index=False
    )
    text_of(table.assign(correct=table["case"] < 7), heading, factors=["recon", "dose"], algorithms=algorithms)
    (axes,) = figures[0].axes
    assert [label.get_text() for label in axes.get_xticklabels()] == list(map(str, doses))
    places = np.array([line.get_xdata() for line in axes.lines])
    assert len({line.get_color() for line in axes.lines}) == len(places) == len(recons) + len(algorithms)
    assert (np.abs(places[..., None] - axes.get_xticks()).argmin(axis=-1) == range(len(doses))).all()
    assert np.diff(places, axis=0).min() > 0.01 * np.ptp(axes.get_xlim())


@pytest.mark.parametrize(
    ("levels", "is_logarithmic"), [([25, 50, 100], True), ([1, 2, 3, 4], False), ([0, 1, 10], False), ([1, 100], False)]
)
def test_only_levels_that_grow_by_ratios_get_a_logarithmic_axis(levels, is_logarithmic):
    assert ("logarithmic" in FactorAxis(levels).title("dose")) == is_logarithmic


def test_crowded_levels_keep_their_ticks_and_lose_their_labels():
    _, (axes,) = facets(1)
    FactorAxis([0, 1, 50, 100]).mark_levels(axes)
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0", "", "50", "100"]
