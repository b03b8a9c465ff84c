"""Visual grading, errors of hits alone, lengths in mm and mean curves, against plain arithmetic."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid
from scipy.stats import mannwhitneyu
from scored_tables import ratings

from readerlab import api
from readerlab.analysis.measures.curves import with_readers_means
from readerlab.analysis.measures.mean_curves import mean_at_thresholds, mean_height
from readerlab.core.errors import InputError


def grades(seed=0, readers=3, cases=9, lead=1):
    rng = np.random.default_rng(seed)
    condition, reader, case = np.indices((2, readers, cases)).reshape(3, -1)
    score = rng.integers(1, 4, cases)[case] + rng.integers(0, 3, len(case)) + lead * (condition == 0)
    return pd.DataFrame({"condition": np.array(["a", "b"])[condition], "reader": reader, "case": case, "score": score})


def vgc(table):
    first, second = (table.score[table.condition == name] for name in "ab")
    return mannwhitneyu(first, second).statistic / (len(first) * len(second))


def test_a_vgc_area_and_its_jackknife_match_brute_force():
    table = grades()
    results = api.score(table, measure=["vgc", "grade"])
    areas = [vgc(rows) for _, rows in table.groupby("reader")]
    assert results.get("vgc_score").estimate == pytest.approx(np.mean(areas))
    assert results.get("grade_score", "b").estimate == pytest.approx(table.score[table.condition == "b"].mean())
    first = table[table.reader == 0]
    left_out = [vgc(first[first.case != case]) for case in range(9)]
    assert results.get("vgc_score", reader="0").se == pytest.approx(np.std(left_out) * 8**0.5)


def test_conditions_that_are_graded_alike_have_a_vgc_area_of_a_half():
    first = grades(cases=3).query("condition == 'a'")
    results = api.score(pd.concat([first, first.assign(condition="b")]), measure="vgc")
    assert results.get("vgc_score").estimate == pytest.approx(0.5)
    assert not results.differences.p[0] < 0.99
    with pytest.raises(InputError, match="two conditions"):
        api.score(first, measure="vgc")


VOLUME = {
    "image": {"size": [8, 64, 64], "pixel_mm": [3.0, 0.5, 0.5]},
    "signal": {"shape": "sphere", "radius": {"uniform": [4, 9]}}
    | {axis: {"uniform": [2, 5] if axis == "z" else [10, 50]} for axis in "xyz"},
    "task": {"estimate": ["x", "y", "z", "radius"]},
    "costs": {"kind": "localisation", "radius": "3.5 mm"},
}


def marks_in_a_volume():
    """The marks are 0, 3, 6 and 3.6 mm from their signals, and the choices are all right."""
    truth = {"x": 20, "y": 20, "z": 3, "radius": 6}
    given = {"x": [20, 20, 20, 24], "y": 20, "z": [3, 4, 5, 4], "radius": [7, 8, 4, 9]}
    columns = {f"true_{name}": value for name, value in truth.items()}
    columns |= {f"{side}_{name}": value for name, value in given.items() for side in ("present", "absent")}
    return pd.DataFrame({"reader": "A", "case": range(4), "correct": 1} | columns)


def test_hits_in_a_volume_are_told_by_physical_distance_and_their_errors_are_in_mm():
    results = api.score(marks_in_a_volume(), protocol=VOLUME)
    assert results.get("lroc").estimate == 0.5
    assert results.get("bias_radius").estimate == 1
    assert results.get("bias_radius_mm").estimate == 0.5
    assert results.get("bias_z_mm").estimate == 3
    assert results.get("hit_bias_radius_mm").estimate == 0.75
    assert results.get("hit_rmse_radius_mm").estimate == pytest.approx(0.5 * 2.5**0.5)
    wider = api.score(marks_in_a_volume(), protocol=VOLUME, measure="hit_bias_radius", match_radius="4 mm")
    assert wider.get("hit_bias_radius").estimate == 2


def test_the_area_under_the_readers_mean_curve_is_their_mean_area():
    table = ratings(0).drop(columns=["true_a", "estimate_a"])
    points = with_readers_means(api.curves(table))
    mean = points[points.reader.isna() & (points.curve == "roc")]
    assert trapezoid(mean.y, mean.x) == pytest.approx(api.score(table).get("auc").estimate, abs=1e-12)


def test_a_mean_curve_keeps_upright_steps_and_continues_a_short_curve_flat():
    curves = [(np.array([0, 0, 1.0]), np.array([0, 0.5, 1])), (np.array([0, 2.0]), np.array([0, 1.0]))]
    assert np.column_stack(mean_height(curves)).tolist() == [[0, 0], [0, 0.25], [1, 0.75], [2, 1]]


def test_a_threshold_that_a_reader_never_used_acts_as_their_next():
    curves = [(np.array([1, 3, np.inf]), np.array([4, 2, 6])), (np.array([2, np.inf]), np.array([0, 8]))]
    assert np.column_stack(mean_at_thresholds(curves)).tolist() == [[1, 2], [2, 1], [3, 5], [np.inf, 7]]
