"""Efficiency against the delta method, written out."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scored_tables import has_note, rated_trials

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.observations import FormulaValue, Observation
from readerlab.analysis.scoring import score_dataset
from readerlab.core.errors import InputError
from readerlab.study.tables.reading import read_table

CASES = 40


def scored(ideal, other, snr=None, names=("dprime", "efficiency")):
    ratings = ideal[["present_rating", "absent_rating"]].to_numpy()
    formulas = [FormulaValue.exact("snr", snr)] if snr else []
    observation = Observation("ideal", ratings, ideal.correct.to_numpy(), ideal=True, formula_values=formulas)
    table = read_table(pd.concat([other, ideal]).filter(regex="reader|case|correct|rating"))
    return score_dataset(Dataset(table, None, observations={("default", "ideal"): observation}), names)


def dprime_and_influences(correct):
    z = stats.norm.ppf(correct.mean())
    return 2**0.5 * z, 2**0.5 / stats.norm.pdf(z) * (correct - correct.mean()) / np.sqrt(CASES * (CASES - 1))


def test_a_readers_efficiency_is_against_the_ideal_on_the_same_pairs():
    ideal = rated_trials(0, CASES, "ideal", dprime=2.0)
    reader = ideal.assign(reader="A", reader_kind="human", correct=ideal.correct * (ideal.case % 6 > 0))
    top, top_influences = dprime_and_influences(ideal.correct)
    dprime, influences = dprime_and_influences(reader.correct)
    ratio = dprime / top
    se = np.linalg.norm(influences - ratio * top_influences) / top
    ends = np.square(stats.t.interval(0.95, CASES - 1, ratio, se))
    results = scored(ideal, reader, snr=9.0)
    for name in (None, "A"):
        row = results.get("efficiency", "default", name)
        assert [row.estimate, row.se, row.low, row.high] == pytest.approx([ratio**2, 2 * ratio * se, *ends])
        assert (row.kind, row.readers, row.pairs, row.interval) == ("human", 1, "shown", "squared-t")


def test_a_models_efficiency_uses_all_scores():
    results = scored(rated_trials(0, CASES, "ideal", dprime=2.0), rated_trials(1, CASES))
    areas = []
    for table in (rated_trials(1, CASES), rated_trials(0, CASES, dprime=2.0)):
        areas.append(stats.mannwhitneyu(table.present_rating, table.absent_rating).statistic / CASES**2)
    z = stats.norm.ppf(areas)
    assert results.get("efficiency", reader="model").estimate == pytest.approx((z[0] / z[1]) ** 2)


@pytest.mark.parametrize("wrong", [8, 24])
def test_the_exact_snr_serves_where_the_ideal_is_perfect(wrong):
    ideal = rated_trials(0, CASES, "ideal", dprime=9.0)
    reader = ideal.assign(reader="A", reader_kind="human", correct=ideal.case >= wrong)
    results = scored(ideal, reader, snr=9.0)
    dprime, row = results.get("dprime"), results.get("efficiency")
    ends = stats.t.interval(0.95, CASES - 1, dprime.estimate, dprime.se)
    wanted = (np.maximum([dprime.estimate, *ends], 0) / 9) ** 2
    assert [row.estimate, row.low, row.high] == pytest.approx(wanted)


def test_a_perfect_ideal_with_no_formula_gives_no_efficiency():
    ideal = rated_trials(0, CASES, "ideal", dprime=9.0)
    assert has_note(scored(ideal, rated_trials(1, CASES), names=()), "No efficiency for model")
    with pytest.raises(InputError, match="No efficiency"):
        scored(ideal, rated_trials(1, CASES))


def test_a_perfect_reader_has_no_efficiency_and_nor_has_the_mean():
    ideal = rated_trials(0, CASES, "ideal", dprime=9.0)
    perfect = ideal.assign(reader="A", reader_kind="human")
    results = scored(ideal, pd.concat([perfect, perfect.assign(reader="B", correct=ideal.case >= 8)]), snr=9.0)
    assert results.results.query("measure == 'efficiency'").reader.tolist() == ["B"]
    assert has_note(results, "No efficiency for the readers' mean, A", "only a lower limit")
    with pytest.raises(InputError, match="only a lower limit"):
        scored(ideal, perfect, snr=9.0)


def test_a_perfect_model_is_not_set_against_the_exact_snr():
    ideal = rated_trials(0, CASES, "ideal", dprime=9.0)
    assert has_note(scored(ideal, ideal.assign(reader="twin"), snr=9.0, names=()), "No efficiency for twin")


def test_a_reader_is_set_against_all_pairs_where_the_ideal_got_those_shown_right():
    ideal = rated_trials(0, CASES, "ideal").assign(correct=1)
    ideal = ideal.assign(present_rating=ideal.absent_rating + 1.5)
    results = scored(ideal, ideal.assign(reader="A", reader_kind="human", correct=ideal.case >= 8))
    area = stats.mannwhitneyu(ideal.present_rating, ideal.absent_rating).statistic / CASES**2
    assert results.get("efficiency").estimate == pytest.approx((stats.norm.ppf(0.8) / stats.norm.ppf(area)) ** 2)


def test_the_mean_of_a_split_plot_is_of_the_readers_own_rows():
    # The ideal is perfect on the first block.
    ideal = rated_trials(0, CASES, "ideal").assign(correct=lambda rows: rows.case < 37)
    first = ideal[:20].assign(reader="A", reader_kind="human", correct=lambda rows: rows.case >= 6)
    second = ideal[20:].assign(reader="B", reader_kind="human", correct=lambda rows: rows.case < 38)
    results = scored(ideal, pd.concat([first, second]))
    roots = stats.norm.ppf([14 / 20, 18 / 20]) / stats.norm.ppf(37 / 40)
    found = [results.get("efficiency", reader=name).estimate for name in ("A", "B", None)]
    assert found == pytest.approx([*roots**2, roots.mean() ** 2])


def test_a_model_that_is_the_ideal_observer_has_an_efficiency_of_exactly_1():
    ideal = rated_trials(0, CASES, "ideal", dprime=1.5)
    twin = ideal.assign(reader="twin", present_rating=3 * ideal.present_rating, absent_rating=3 * ideal.absent_rating)
    row = scored(ideal, twin).get("efficiency", reader="twin")
    assert [row.estimate, row.low, row.high] == pytest.approx([1, 1, 1])


def test_a_reader_who_happens_to_match_the_ideals_choices_is_not_proven_ideal():
    ideal = rated_trials(0, CASES, "ideal", dprime=1.5)
    results = scored(ideal, ideal.assign(reader="A", reader_kind="human"))
    dprime, row = results.get("dprime", reader="A"), results.get("efficiency", reader="A")
    assert [row.low, row.high] == pytest.approx(np.square([dprime.low, dprime.high]) / dprime.estimate**2)


@pytest.mark.parametrize("snr", [None, 0.01])
@pytest.mark.parametrize("right", [18, 21, 25])
def test_efficiency_is_undetermined_where_the_ideal_may_be_guessing(right, snr):
    assert stats.binomtest(right, CASES).pvalue > 0.05
    ideal = rated_trials(0, CASES, "ideal", dprime=0.0).assign(correct=lambda rows: rows.case < right)
    reader = ideal.assign(reader="A", reader_kind="human", correct=ideal.case >= 15)
    results = scored(ideal, reader, snr, names=())
    assert "efficiency" not in set(results.results.measure)
    assert has_note(results, "No efficiency for the readers' mean, A", "undetermined")
