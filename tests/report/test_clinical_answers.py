"""The questions of a clinical study are answered in words: non-inferiority, an algorithm, grades and agreement."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scored_tables import least_se_of_areas
from sklearn.metrics import roc_auc_score

from readerlab import api
from readerlab.report.section import OPENING
from readerlab.report.wording import ShownEstimate
from support import in_process


def rated(separations, readers="ABCD", cases=120):
    """Ratings from 1 to 5, where the classes lie so far apart in each condition."""
    rng = np.random.default_rng(0)
    truth, difficulty = np.arange(cases) % 2, rng.normal(size=cases)
    frames = []
    for condition, separation in separations.items():
        for reader in readers:
            score = 1 + np.digitize(difficulty + truth * separation + rng.normal(size=cases) / 2, [-0.5, 0.3, 1.1, 1.9])
            who = {"reader": reader, "condition": condition, "case": range(cases)}
            frames.append(pd.DataFrame(who | {"truth": truth, "score": score}))
    return pd.concat(frames)


def answer(table, **options):
    return " ".join(api.summary(api.score(table, **options)).split("\n\n")[0].split())


@pytest.mark.parametrize("order", [("full", "low"), ("low", "full")])
def test_non_inferiority_is_said_of_the_side_whose_interval_clears_the_margin(order):
    table = rated({name: {"full": 2.0, "low": 1.2}[name] for name in order})
    row = api.score(table, measure="auc", reference="low").differences.iloc[0]
    assert 0.01 < row.low < row.high < 0.3
    one_sided = answer(table, margin=row.high - 0.005)
    assert "full was non-inferior to low" in one_sided
    assert "low was non-inferior" not in one_sided
    margin = row.high + 0.01
    least_se = least_se_of_areas(api.score(table).get("auc", "full").estimate, margin, cases=60, readers=4)
    p = stats.t.sf((margin - row.estimate) / max(row.se, least_se), row.df)
    assert 0.01 < p < 0.025
    assert f"low was non-inferior to full (one-sided p = {p:.3f})" in answer(table, margin=margin)


def test_few_cases_show_neither_side_to_be_non_inferior():
    assert "neither was shown to be non-inferior" in answer(rated({"a": 1, "b": 1}, cases=10), margin=0.01)


def test_a_margin_is_answered_in_words_for_three_conditions():
    table = rated({"full": 2.0, "half": 2.0, "tenth": 0.6})
    rows = api.score(table, measure="auc", reference="full").differences.set_index("a")
    assert -0.1 < rows.low["half"] < rows.high["half"] < 0.1
    assert rows.high["tenth"] < -0.1
    expected = "With a margin of 0.1, half was non-inferior to full; full was non-inferior to half and tenth."
    assert expected in answer(table, reference="full", margin=0.1)
    alike = rated(dict.fromkeys("abc", 2))
    rows = api.score(alike, measure="auc").differences
    assert rows.low.max() < -1e-4 < 1e-4 < rows.high.min()
    assert "no condition was shown" in answer(alike, margin=1e-4)
    assert "12 of 12 one-sided tests" in answer(rated(dict.fromkeys("abcd", 2)), margin=0.2)


def test_a_plan_starts_with_the_sizes_in_a_sentence(tmp_path):
    rated({"full": 2.0, "low": 1.2}).to_csv(tmp_path / "pilot.csv", index=False)
    plan = api.plan(tmp_path / "pilot.csv", effect=0.05)
    printed = in_process("plan", "pilot.csv", "--effect", 0.05, "--readers", 10, "--readers", 6, cwd=tmp_path)
    words, table = printed.split("\n\n")
    sizes = f"you need {plan.cases(6):,} cases with 6 readers, or {plan.cases(10):,} cases with 10 readers."
    assert sizes in " ".join(words.split())
    assert [line.split()[2] for line in table.splitlines()] == ["power", "0.80", "0.80"]
    hopeless = in_process("plan", "pilot.csv", "--effect", 1e-5, "--readers", 3, cwd=tmp_path)
    assert "no number of cases is enough with 3 readers." in " ".join(hopeless.split())


def test_the_report_compares_sensitivity_and_tests_a_margin(tmp_path, figures):
    rated({"full": 2.0, "low": 1.2}).to_csv(tmp_path / "ratings.csv", index=False)
    in_process("report", "ratings.csv", "--cutoff", "3", "--margin", "0.05", "--out", "page.html", cwd=tmp_path)
    shown = pd.read_csv(tmp_path / "page" / "differences-conditions.csv").set_index("measure")
    diseased = pd.read_csv(tmp_path / "ratings.csv").query("truth == 1")
    found = (diseased.score >= 3).groupby(diseased.condition).mean()
    assert list(shown.index) == ["ROC area", "sensitivity", "specificity"]
    assert shown.difference["sensitivity"] == pytest.approx(found["full"] - found["low"])
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "full was non-inferior to low" in page
    assert "had a margin of 0.05" in page


def test_an_algorithm_is_compared_with_the_readers():
    table = pd.concat([rated({"only": 1.0}), rated({"only": 3.0}, readers=["CAD"])])
    areas = {name: roc_auc_score(own.truth, own.score) for name, own in table.groupby("reader")}
    lead = areas.pop("CAD") - np.mean(list(areas.values()))
    assert f"CAD was better than the readers' mean, by {lead:.2f}" in answer(table, algorithms="CAD")


@pytest.mark.parametrize("separations", [{"a": 0, "b": 2}, {"a": 0, "b": 2, "c": 0.1}])
def test_a_higher_rating_without_truth_is_not_called_better(separations):
    said = answer(rated(separations).drop(columns="truth"))
    assert "higher than" in said
    assert "better" not in said
    assert "best" not in said


def test_ratings_without_truth_lead_with_agreement_and_cite_it(text_of):
    table = rated({"only": 1.0}).drop(columns="truth")
    said = answer(table)
    assert said.startswith(f"For the 4 readers, the mean score was {table.score.mean():.2f} (")
    assert "by Fleiss's kappa and 0.7" in said
    assert "Fleiss's kappa (Fleiss 1971) is" in text_of(table, "Methods")


@pytest.mark.parametrize(("measure", "words"), [("grade", "mean score"), ("fleiss_kappa", "Fleiss's kappa")])
def test_the_opening_takes_no_mean_of_a_mean_or_of_agreement(text_of, figures, measure, words):
    table = rated({"a": 0, "b": 2}, cases=20).drop(columns="truth")
    assert f"The readers' {words} was" in text_of(table, OPENING, measure=measure)


def test_a_margin_is_tested_only_on_the_scale_of_the_ranking_measure():
    table = rated({"full": 2.0, "low": 1.7})

    def tested(**options):
        rows = api.score(table, specificity=0.95, **options).differences
        return rows.dropna(subset="p_b_noninferior").measure.tolist()

    # This partial area is at most 0.05, so nothing could be inferior by that much.
    assert tested(margin=0.05, cutoff=3) == ["auc", "sensitivity", "specificity", "sensitivity_at_specificity"]
    assert tested(margin=0.005, measure=["partial_auc", "auc"]) == ["partial_auc"]
    assert tested(margin=1.5, measure=["dprime", "auc"]) == ["dprime"]
    with pytest.raises(api.InputError, match="more than auc can differ"):
        tested(margin=5)


def test_a_measure_that_ranks_nothing_is_given_in_each_condition():
    truth = np.tile([0, 1], 20)
    error = np.tile([0, 0.3, 0, -0.3], 10)
    rows = pd.DataFrame({"case": range(40), "truth": truth, "score": truth, "true_sigma": np.where(truth, 3, np.nan)})
    table = pd.concat(
        rows.assign(condition=name, estimate_sigma=3 + bias + error) for name, bias in {"full": 0.5, "low": -1}.items()
    )
    assert re.fullmatch(r"For the reader, .* was 0.50 .* in full and -1.00 .* in low\.", answer(table, measure="bias"))


def test_a_fits_errors_in_proportion_correct_have_three_decimals():
    rows = [
        {"measure": "heldout_pc_error", "estimate": error, "low": np.nan, "high": np.nan}
        for error in (0.016681, 0.0031)
    ]
    assert [str(shown) for shown in ShownEstimate.of_each(rows)] == ["0.017", "0.003"]
