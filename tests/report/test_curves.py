"""What the figures of curves draw."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri
from scored_tables import ratings

from readerlab import api
from support import small

SIZED = {"task": {"estimate": ["x", "y"]}, "costs": {"kind": "error", "c01": 3}}
TRUTH = pd.DataFrame({"case": [1, 2, 2, 3, 4], "lesion": [1, 1, 2, None, None]})
MARKS = pd.DataFrame(
    [("A", 1, 1, 3), ("A", 2, 1, 1), ("A", 3, None, 2), ("B", 2, 2, 3), ("B", 1, None, 1)],
    columns=["reader", "case", "lesion", "rating"],
)


def line(axes, label):
    (found,) = (line for line in axes.lines if line.get_label() == label)
    return found.get_xydata()


def test_free_response_has_afroc_froc_and_cost_curves(text_of, figures):
    captions = text_of([MARKS, TRUTH], "Curves", protocol=SIZED).splitlines()
    assert [caption.split()[0] for caption in captions] == ["Weighted", "AFROC", "FROC", "The", "Empirical"]
    assert line(figures[2].axes[0], "readers' mean")[-1] == pytest.approx([0.25, 0.5])
    costs = figures[3].axes[0].lines
    assert costs[-2].get_xydata() == pytest.approx(np.array([[1, 11 / 8], [2, 13 / 8], [3, 12 / 8]]))
    assert costs[-1].get_ydata()[0] == 9 / 4


def test_the_methods_define_and_cite_the_free_response_measure(text_of):
    text = text_of([MARKS, TRUTH], "Methods", protocol=SIZED)
    assert "The weighted AFROC area (Chakraborty and Zhai 2016) is the chance" in text
    assert "The cost of a case was the sum" in text


def test_roc_curves_have_the_operating_point_smooth_curves_and_conditions_together(text_of, figures):
    table = pd.concat([ratings(seed, cases=15).assign(condition=name) for seed, name in enumerate("ab")])
    table = table.drop(columns=["true_a", "estimate_a"])
    text = text_of(table, "Curves", cutoff=2, specificity=0.8, measure="binormal_auc")
    assert all(words in text for words in ("Fitted binormal", "at the cut-off", "is shaded"))
    positive = (table.score >= 2).groupby([table.condition, table.truth]).mean()
    points = [line.get_xydata()[0] for line in figures[0].axes[1].lines if line.get_markeredgecolor() == "white"]
    assert points == [pytest.approx(positive["b"].to_numpy())]
    assert [line.get_label() for line in figures[-1].axes[0].lines] == ["a", "b"]


def test_size_errors_of_hits_stand_beside_those_of_all_marks_in_mm(tmp_path, text_of, figures):
    protocol = {"image": {"size": 64, "pixel_mm": 0.5}, "signal": {"sigma": {"uniform": [2, 6]}}}
    table = pd.DataFrame({"reader": "A", "case": range(3), "correct": 1, "true_x": 20, "true_y": 20, "true_sigma": 3})
    table = table.assign(present_x=[20, 21, 50], present_y=20, present_sigma=[4, 4, 7])
    text_of(table, "Estimates", protocol=protocol)
    shown = pd.read_csv(tmp_path / "part/estimation-errors.csv").set_index("estimate of").loc["sigma (mm)"]
    assert (shown["bias"], shown["bias, hits only"]) == (1, 0.5)
    assert figures[0].axes[-1].get_xlabel() == "true sigma (mm)"
    assert figures[0].axes[-1].lines[-1].get_ydata().max() == 3.5


def test_contrast_detail_sizes_are_in_mm_and_panels_are_in_order(tmp_path, text_of, figures):
    sweep = {"signal.amplitude": [1, 4, 16], "signal.sigma": [1.5, 3], "noise.sigma": [7.5, 7.25]}
    protocol = small(image={"size": 24, "pixel_mm": 0.5}, task={"trials": 20}, sweep=sweep, observers={"npw": "npw"})
    text_of(api.stimuli(protocol, tmp_path / "s"), "Psychometric functions")
    functions, detail = figures
    assert ["7.25" in axes.get_title() for axes in functions.axes] == [True, False, True, False]
    assert detail.axes[0].get_xlabel() == "signal SD (mm)"
    assert detail.axes[0].get_xticks().tolist() == [0.75, 1.5]


def test_psychometric_panels_keep_the_order_of_named_conditions(tmp_path, text_of, figures):
    signal = {"amplitude": {"choice": [1, 4, 16]}, "sigma": 2}
    conditions = {"quiet": {}, "noisy": {"noise": {"sigma": 15}}}
    protocol = small(signal=signal, task={"trials": 40}, conditions=conditions, observers={"npw": "npw"})
    text_of(api.stimuli(protocol, tmp_path / "s"), "Psychometric functions")
    assert [axes.get_title() for axes in figures[0].axes] == ["quiet", "noisy"]


def test_each_condition_has_a_contrast_detail_curve_and_a_limit_is_an_arrow(text_of, figures):
    rows = [
        (condition, size, reader, level, round(200 * (0.5 + 0.5 * ndtr(level - factor * 8 / size))), 200)
        for condition, factor in {"A": 1, "B": 1.5, "too hard": 20}.items()
        for size in (2, 4)
        for reader in "xy"
        for level in range(1, 10)
    ]
    table = pd.DataFrame(rows, columns=["condition", "size", "reader", "level", "n_correct", "n_trials"])
    assert "leaves out" not in text_of(table, "Psychometric functions").split("Contrast-detail")[1].splitlines()[0]
    (axes,) = figures[-1].axes
    assert line(axes, "A")[:, 1] == pytest.approx([4, 2], abs=0.05)
    assert line(axes, "B")[:, 1] == pytest.approx([6, 3], abs=0.05)
    assert np.isnan(line(axes, "too hard")[:, 1]).all()
    assert len(axes.texts) == 2


def test_contrast_detail_curves_are_of_the_threshold_that_was_asked_for(text_of, figures):
    rows = [(size, level, round(1000 * (1 + ndtr(level - 8 / size))), 2000) for size in (2, 4) for level in range(8)]
    table = pd.DataFrame(rows, columns=["size", "level", "n_correct", "n_trials"])
    assert "curves of the threshold at 90%" in text_of(table, "Psychometric functions", threshold_at=0.9)
    assert figures[-1].axes[0].lines[0].get_ydata() == pytest.approx(np.array([4, 2]) + ndtri(0.8), abs=0.02)


def test_a_contrast_near_chance_does_not_swamp_one_near_the_ceiling(tmp_path, text_of, figures):
    right = {(1, 0.1): 55, (1, 60): 100, (2, 0.1): 60, (2, 60): 97}
    table = pd.concat(
        pd.DataFrame({"size": size, "contrast": contrast, "case": range(100), "correct": np.arange(100) < count})
        for (size, contrast), count in right.items()
    )
    text_of(table.rename(columns={"size": "diameter"}), "Contrast and detail", factors=["diameter", "contrast"])
    rows = pd.read_csv(tmp_path / "part/threshold-contrast-long.csv").set_index("size")
    assert rows.loc[1, "high"] == np.inf
    assert rows.loc[2, "estimate"] == pytest.approx(2 * 60 / (2**0.5 * ndtri(0.97)), rel=0.02)


def test_the_contrast_for_a_dprime_near_chance_has_only_a_lower_limit(tmp_path, text_of, figures):
    conditions = {"plain": {"noise": {"sigma": 10}}, "hidden": {"noise": {"sigma": 500}}}
    protocol = small(signal={"amplitude": 8}, task={"trials": 60}, sweep={"signal.sigma": [1.5, 2, 2.5, 3]})
    study = api.stimuli(protocol | {"conditions": conditions, "observers": {"npw": "npw"}}, tmp_path / "s")
    text_of(study, "Contrast and detail")
    rows = pd.read_csv(tmp_path / "part/threshold-contrast-long.csv")
    hidden = rows[rows["at"].str.contains("hidden")]
    assert len(hidden)
    assert (hidden["high"] == np.inf).all()
    plain = rows.drop(hidden.index)
    assert (1 / plain["low"] + 1 / plain["high"]).tolist() == pytest.approx((2 / plain["estimate"]).tolist())
    # In white noise with an SD of 10, a Gaussian's SNR is its amplitude times sigma √π / 10.
    truth = 2 * 10 / (plain["size"] * np.sqrt(np.pi))
    assert ((plain["low"] < truth) & (truth < plain["high"])).all()
