"""Kappa and the ICC against R's irr package, scikit-learn and brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from readerlab import api
from readerlab.analysis.measures.coefficients import COEFFICIENTS
from support import expected, shared


def ratings(readers=4, cases=30, conditions="A", signal=1.0, seed=0):
    """Steps from 1 to 5, by readers who differ in their habits."""
    rng = np.random.default_rng(seed)
    levels = [list(conditions), [f"R{number}" for number in range(readers)], range(cases)]
    table = pd.MultiIndex.from_product(levels, names=["condition", "reader", "case"]).to_frame(index=False)
    latent = signal * rng.normal(size=cases) + rng.normal(0, 0.3, (readers, 1))
    latent = latent + rng.normal(0, 0.7, (len(conditions), readers, cases))
    return table.assign(score=np.clip(np.round(3 + latent.ravel()), 1, 5))


def value(table, name, **options):
    return api.score(table, measure=name, **options).get(name)


def test_van_dykes_readers_agree_as_irr_says():
    path = shared("reference/mrmc/vandyke.csv")
    scores = api.score(path, measure=list(COEFFICIENTS))
    calls = api.score(path, measure="fleiss_kappa,kappa", cutoff=3)
    for condition, irr in expected("reference/mrmc/vandyke.binary.expected.json")["agreement_by_modality"].items():
        wanted = {
            (scores.get, "fleiss_kappa", None): irr["fleiss_kappa_scores"],
            (calls.get, "fleiss_kappa", None): irr["fleiss_kappa_binary"],
            (scores.get, "icc", None): irr["icc_2_1_agreement"]["value"],
            (scores.get, "icc_consistency", None): irr["icc_3_1_consistency"]["value"],
        }
        for pair in irr["cohen_pairs"]:
            both = f"{pair['reader_a']} & {pair['reader_b']}"
            wanted[calls.get, "cohen_kappa", both] = pair["binary"]
            wanted[scores.get, "cohen_kappa", both] = pair["unweighted"]
            wanted[scores.get, "linear_kappa", both] = pair["linear"]
            wanted[scores.get, "quadratic_kappa", both] = pair["quadratic"]
        for (get, name, reader), number in wanted.items():
            assert get(name, condition, reader).estimate == pytest.approx(number, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "weights"), [("cohen_kappa", None), ("linear_kappa", "linear"), ("quadratic_kappa", "quadratic")]
)
def test_two_readers_on_the_cases_that_they_share(name, weights):
    table = ratings(2, 60).drop([3, 70])
    both = table.pivot(index="case", columns="reader", values="score").dropna()
    wanted = cohen_kappa_score(both.R0, both.R1, weights=weights, labels=range(1, 6))
    assert value(table, name).estimate == pytest.approx(wanted)


def brute_force(table, name):
    """From every pair of readings."""
    a, b = (table.iloc[list(side)] for side in zip(*itertools.product(range(len(table)), repeat=2), strict=True))
    gap = abs(a.score.to_numpy() - b.score.to_numpy())
    distance = {"cohen_kappa": gap > 0, "fleiss_kappa": gap > 0, "linear_kappa": gap}.get(name, gap**2)
    two_readers, two_cases = (a[column].to_numpy() != b[column].to_numpy() for column in ("reader", "case"))
    observed, unrelated = distance[two_readers & ~two_cases].mean(), distance[two_readers & two_cases].mean()
    if name == "icc_consistency":
        return (unrelated - observed) / distance[~two_readers & two_cases].mean()
    return 1 - observed / {"fleiss_kappa": distance.mean(), "icc": unrelated}.get(name, distance[two_readers].mean())


@pytest.mark.parametrize("name", COEFFICIENTS)
def test_the_jackknife_leaves_out_whole_patients(name):
    table = ratings(3, 14).drop([2, 19]).assign(patient=lambda rows: rows.case % 6)
    without = [brute_force(table[table.patient != patient], name) for patient in range(6)]
    row = value(table, name, fixed_readers=True)
    assert row.estimate == pytest.approx(brute_force(table, name))
    assert row.se == pytest.approx(np.sqrt(5 * np.var(without)))


def test_random_readers_add_the_jackknife_over_readers():
    table = ratings(5, 20)
    without = [brute_force(table[table.reader != reader], "icc") for reader in table.reader.unique()]
    row = value(table, "icc")
    assert row.estimate == pytest.approx(brute_force(table, "icc"))
    over_readers = np.sqrt(4 * np.var(without))
    assert over_readers < row.se < np.hypot(over_readers, value(table, "icc", fixed_readers=True).se)


def test_readers_who_happen_to_score_alike_are_no_surer_than_fixed_ones():
    table = ratings(4, 30, "AB").query("condition == 'B'")
    split_plot = table[(table.case % 2) == (table.reader < "R2")]
    random, fixed = (value(split_plot, "fleiss_kappa", fixed_readers=fixed) for fixed in (False, True))
    assert (random.low, random.high) == pytest.approx((fixed.low, fixed.high))


def test_a_difference_is_paired_on_cases():
    table = ratings(2, 15, "AB")

    def difference(rows):
        return brute_force(rows[rows.condition == "A"], "icc") - brute_force(rows[rows.condition == "B"], "icc")

    row = api.score(table, measure="icc", margin=0.5).differences.iloc[0]
    assert row.estimate == pytest.approx(difference(table))
    assert row.se == pytest.approx(np.sqrt(14 * np.var([difference(table[table.case != n]) for n in range(15)])))
    assert row.p_a_noninferior < row.p


def test_readers_who_guess_agree_by_chance():
    results = api.score(ratings(5, 400, signal=0), measure=["cohen_kappa", "icc"]).results
    panels = results[results.reader.isna()]
    assert (panels.low * panels.high < 0).all()
    assert (panels.estimate.abs() < 0.03).all()


def test_perfect_agreement_on_rare_findings_is_less_sure():
    table = ratings(3, 100)
    common, rare = (value(table.assign(score=(table.case < n) * 1), "fleiss_kappa") for n in (50, 3))
    assert common.estimate == rare.estimate == 1
    assert rare.low < 0.5 < 0.9 < common.low < 1


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (ratings(1), "two readers"),
        (ratings().assign(score=3), "ratings that vary"),
        (ratings().assign(case=range(120)), "the same cases"),
        (ratings().assign(score=range(120)), "--cutoff"),
    ],
)
def test_what_has_no_kappa_says_why(table, cause):
    with pytest.raises(api.InputError, match=cause):
        api.score(table, measure="fleiss_kappa")


@pytest.mark.parametrize("readers", [2, 3])
def test_two_cases_give_a_value_or_a_blank(readers):
    table = ratings(readers, 2).assign(score=[1, 2, 1, 2, 2, 2][: 2 * readers])
    row = value(table, "cohen_kappa")
    assert row.estimate == pytest.approx(brute_force(table, "cohen_kappa"))
    assert not row.high - row.low < 1


def test_a_table_with_no_truth_gives_agreement_unasked():
    assert {"fleiss_kappa", "icc"} <= set(api.score(ratings()).results.measure)


def test_an_algorithm_is_set_beside_each_reader_and_is_in_no_panel():
    table = ratings()
    results = api.score(table, measure="icc", algorithms="R3")
    assert results.get("icc").estimate == pytest.approx(brute_force(table.query("reader != 'R3'"), "icc"))
    pair = table.query("reader in ['R0', 'R3']")
    assert results.get("icc", reader="R0 & R3").estimate == pytest.approx(brute_force(pair, "icc"))


@pytest.mark.parametrize("readers", [2, 5])
def test_a_plan_at_the_pilots_size_has_the_pilots_error(readers):
    table = ratings(readers, 200, "AB", seed=1)
    se = api.score(table, measure="icc").differences.se.iloc[0]
    plan = api.plan(table, measure="icc", effect=0.05, readers=[readers, 10])
    variance = (plan.between_readers + plan.error - plan.covariance) / readers + plan.covariance
    assert variance >= se**2 * (1 - 1e-9)
    assert plan.power(readers, plan.cases(readers)) == pytest.approx(0.8, abs=0.01)
    assert plan.table.readers.tolist() == ([2] if readers == 2 else [5, 10])
