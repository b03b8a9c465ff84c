"""Captions and the methods text name the interval that was used, and what it takes as a sample."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scored_tables import least_se_of_areas

from readerlab import api
from readerlab.report.section import OPENING

pytestmark = pytest.mark.usefixtures("figures")
SECTIONS = (OPENING, "Scores", "Differences", "Methods")


def ratings(readers="ABCD", cases=80):
    rng = np.random.default_rng(1)
    names = ["reader", "condition", "case"]
    table = pd.MultiIndex.from_product([list(readers), ["x", "y"], range(cases)], names=names).to_frame(index=False)
    table["truth"] = table["case"] % 2
    return table.assign(
        score=table["truth"] * np.where(table["condition"] == "x", 1, 1.4) + rng.normal(size=len(table))
    )


def choices(readers="ABCD"):
    rng = np.random.default_rng(0)
    names = ["reader", "condition", "case"]
    table = pd.MultiIndex.from_product([list(readers), ["x", "y"], range(150)], names=names).to_frame(index=False)
    table["level"] = 1 + table["case"] % 5
    return table.assign(correct=rng.random(len(table)) < 0.5 + 0.5 / (1 + np.exp(6 - 2 * table["level"])))


def counts(readers="ABCD"):
    by_level = choices(readers).groupby(["reader", "condition", "level"])["correct"]
    return by_level.agg(n_correct="sum", n_trials="size").reset_index()


def multiple(row):
    return (row.high - row.estimate) / row.se


def test_fixed_readers_have_normal_intervals_over_cases(text_of):
    assert multiple(api.score(ratings(), fixed_readers=True).differences.iloc[0]) == pytest.approx(
        stats.norm.ppf(0.975)
    )
    text = text_of(ratings(), *SECTIONS, fixed_readers=True)
    assert "were normal intervals" in text
    assert text.count("cover cases only, since the readers are fixed") == 2
    assert "Student" not in text
    assert "readers and cases" not in text


def test_random_readers_have_students_intervals_over_both(text_of):
    text = text_of(ratings(), *SECTIONS)
    assert "were Student's t intervals" in text
    assert text.count("cover readers and cases") == 2
    assert "normal intervals" not in text


def test_imrmcs_many_degrees_of_freedom_are_called_normal(text_of):
    table = ratings("A", cases=300)
    assert multiple(api.score(table, method="ustat").differences.iloc[0]) == pytest.approx(stats.norm.ppf(0.975))
    assert "were normal intervals" in text_of(table, "Methods", method="ustat")


def test_one_reader_speaks_for_no_others(text_of):
    assert "readers and cases" not in text_of(ratings("A"), *SECTIONS)


def test_the_agreement_of_two_readers_covers_cases_only(text_of):
    table = ratings("AB").drop(columns="truth")
    assert "cases only for the agreement of two readers" in text_of(table, "Differences")


def test_counts_are_described_and_have_a_plain_t(text_of):
    rows = api.score(counts()).results.query("measure == 'threshold' and condition == 'x'")
    own = rows.estimate[rows.reader.notna()]
    assert rows.iloc[0][["low", "high"]].tolist() == pytest.approx(stats.t.interval(0.95, 3, own.mean(), own.sem()))
    text = text_of(counts(), *SECTIONS)
    assert "The readers' mean threshold was" in text
    assert "Each of 4 readers gave 150 forced choices among 2 alternatives, in each of 2 conditions." in text
    assert "5 levels from 1 to 5, with 30 trials at each" in text
    assert "Beta(1, 10) for the lapse rate" in text
    assert "Mean thresholds and their differences had Student's t intervals over readers." in text
    assert "Obuchowski" not in text
    assert "cases" not in text


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (choices(), {}, "allowed for readers and their shared cases (Obuchowski"),
        (choices(), {"fixed_readers": True}, "normal intervals, from the readers' own posterior SDs and the cases"),
        (counts(), {"fixed_readers": True}, "normal intervals, from the readers' own posterior SDs, with"),
        (counts("A"), {}, "Differences between one observer's thresholds"),
    ],
)
def test_each_design_of_thresholds_has_its_own_method(text_of, table, options, words):
    assert words in text_of(table, "Methods", measure="threshold", **options)


def test_a_threshold_beyond_the_levels_is_said_to_be_a_limit(text_of):
    table = counts()
    assert "left open" not in text_of(table, "Methods")
    table.loc[(table.reader == "A") & (table.condition == "x"), "n_correct"] = 15
    assert "taken at the nearest of them, and the interval was left open" in text_of(table, "Methods")


def test_a_tables_csv_has_whole_p_values(text_of, tmp_path):
    text = text_of(ratings(), "Differences", margin=0.05)
    assert "p, first not worse: Below 0.025" in text
    saved = pd.read_csv(tmp_path / "part/differences-conditions.csv").iloc[0]
    row = api.score(ratings()).differences.iloc[0]
    assert saved["p"] == pytest.approx(2 * stats.t.sf(abs(row.estimate) / row.se, row.df), rel=1e-9)
    se = least_se_of_areas(api.score(ratings()).get("auc", "y").estimate, 0.05, cases=40, readers=4)
    assert saved["p, first not worse"] == pytest.approx(stats.t.sf((row.estimate + 0.05) / se, row.df), rel=1e-9)


def test_advice_on_options_is_folded_away(text_of, tmp_path):
    table = ratings().assign(true_sigma=lambda rows: np.where(rows["truth"], 2.0, np.nan))
    text = text_of(table, "Scores", margin=0.05)
    assert "Without costs, there is no penalty" in text
    assert "The margin of 0.05 applies to: ROC area." in text
    shown, _, folded = (tmp_path / "part.html").read_text("utf-8").partition('<pre class="folded">')
    assert " --" not in shown
    assert "Give them with --protocol." in folded


def test_single_panels_fit_a_telephone(text_of, figures):
    text_of(ratings(), OPENING, "Curves")
    assert [figure.get_figwidth() for figure in figures if len(figure.axes) == 1] == [5, 5]
