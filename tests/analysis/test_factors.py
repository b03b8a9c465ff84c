"""Comparisons that follow factors, and the dose that one level saves."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from readerlab import api
from readerlab.analysis.factors.design import FactorDesign

DOSES = (25, 50, 100)


def choices(dprime, cases=400, readers="A", doses=DOSES, recons=("new", "old"), inserts=("disk",), seed=None):
    """Forced choices with d′ = dprime(recon, dose, insert, reader). Without a seed, the counts are those expected."""
    rng = np.random.default_rng(seed)
    frames = []
    for recon, dose, insert, reader in itertools.product(recons, doses, inserts, readers):
        pc = stats.norm.cdf(dprime(recon, dose, insert, reader) / np.sqrt(2))
        correct = rng.random(cases) < pc if seed is not None else np.arange(cases) < round(pc * cases)
        levels = {"recon": recon, "dose": dose, "insert": insert, "reader": reader}
        names = [f"{recon}{dose}{insert}{case}" for case in range(cases)]
        frames.append(pd.DataFrame(levels | {"case": names, "correct": correct.astype(int)}))
    return pd.concat(frames)


def saving(ratio, slope=0.5, top=2.0):
    return lambda recon, dose, *_: top * (dose / (ratio if recon == "new" else 1) / 100) ** slope


def ratios(table, **options):
    options = {"compare": "recon", "along": "dose", "factors": ["recon", "dose", "insert"]} | options
    results = api.score(table, **options)
    return results.differences.query("measure == 'equivalent_ratio'"), " ".join(results.notes)


@pytest.mark.parametrize(("ratio", "slope"), [(0.64, 0.5), (1.0, 0.5), (1.8, 0.3), (0.5, -0.5)])
def test_the_ratio_is_the_shift_between_the_curves(ratio, slope):
    rows, _ = ratios(choices(saving(ratio, slope, top=1.2), cases=4000))
    (row,) = rows.itertuples()
    assert (row.a, row.b) == ("new", "old")
    assert (row.estimate, row.slope) == pytest.approx((ratio, slope), rel=0.01)
    assert row.low < ratio < row.high
    assert (row.p > 0.99) if ratio == 1 else (row.p < 1e-4)
    assert row.p_parallel > 0.9


def test_a_reference_level_is_the_denominator():
    table = choices(saving(0.64))
    forward, backward = ratios(table)[0].iloc[0], ratios(table, reference="NEW")[0].iloc[0]
    assert (backward.a, backward.b) == ("old", "new")
    assert [backward.estimate, backward.low] == pytest.approx([1 / forward.estimate, 1 / forward.high])


def test_the_standard_error_is_that_of_a_binomial_regression():
    """The inverse of Fisher's information, worked out here by finite differences."""
    row = ratios(choices(saving(0.64), cases=4000))[0].iloc[0]

    def pcs(log_ratio, slope, log_top):
        dprime = saving(np.exp(log_ratio), slope, np.exp(log_top))
        return stats.norm.cdf(np.array([dprime(*point) for point in itertools.product(("new", "old"), DOSES)]) / 2**0.5)

    truth = np.array([np.log(0.64), 0.5, np.log(2)])
    jacobian = np.transpose([(pcs(*(truth + step)) - pcs(*(truth - step))) / 2e-5 for step in 1e-5 * np.eye(3)])
    information = 4000 * jacobian.T @ (jacobian / (pcs(*truth) * (1 - pcs(*truth)))[:, None])
    assert row.se / row.estimate == pytest.approx(np.linalg.inv(information)[0, 0] ** 0.5, rel=0.01)


def test_readers_who_gain_unequally_widen_the_interval():
    own = {"A": 0.5, "B": 0.64, "C": 0.82}
    table = choices(lambda recon, dose, _, reader: saving(own[reader])(recon, dose), cases=4000, readers=own)
    table["case"] += table["reader"]
    random, fixed = ratios(table)[0].iloc[0], ratios(table, fixed_readers=True)[0].iloc[0]
    assert pd.isna(random.reader)
    assert random.se / random.estimate == pytest.approx(stats.sem(np.log(list(own.values()))), rel=0.05)
    assert random.df == pytest.approx(2, abs=0.01)
    assert fixed.se < random.se / 3


def test_readers_who_agree_by_chance_give_no_surer_ratio_than_their_cases_allow():
    table = choices(lambda recon, dose, _, reader: saving(0.64 + (reader == "B") / 200)(recon, dose), readers="AB")
    second = table["reader"] == "B"
    # The second reader is right about as often, but on other cases.
    table.loc[second, "correct"] = np.roll(table.loc[second, "correct"].to_numpy().reshape(6, -1), 20, axis=1).ravel()
    random, fixed = ratios(table)[0].iloc[0], ratios(table, fixed_readers=True)[0].iloc[0]
    assert random.high / random.low >= 0.999 * fixed.high / fixed.low


def test_different_readers_at_each_level_vary_as_two_samples_do():
    skills = dict(zip("ABCDEF", [0.9, 1.0, 1.1] * 2, strict=True))
    table = choices(lambda recon, dose, _, reader: skills[reader] * saving(0.64)(recon, dose), 4000, readers=skills)
    table["case"] += table["reader"]
    row = ratios(table[(table["recon"] == "new") == table["reader"].isin(list("ABC"))])[0].iloc[0]
    assert row.se / row.estimate == pytest.approx(np.sqrt(2) * stats.sem(np.log([0.9, 1, 1.1])) / 0.5, rel=0.05)


def test_each_insert_has_a_ratio_and_so_do_all_together():
    own = {"small": 0.5, "large": 0.8}
    rows, _ = ratios(choices(lambda recon, dose, insert, _: saving(own[insert])(recon, dose), 4000, inserts=own))
    assert rows["at"].tolist() == ["insert=small", "insert=large", "overall"]
    assert rows["estimate"].tolist() == pytest.approx([0.5, 0.8, np.sqrt(0.4)], rel=0.03)
    assert rows["p_adjusted"].iloc[0] == pytest.approx(2 * rows["p"].iloc[0])


@pytest.mark.parametrize(("others", "differ"), [([0.64], False), ([0.9], True), ([0.64] * 2, False), ([0.64, 1], True)])
def test_an_overall_ratio_says_if_its_inserts_disagree(others, differ):
    own = dict(zip("abc", [0.64, *others], strict=False))
    rows, notes = ratios(choices(lambda recon, dose, insert, _: saving(own[insert])(recon, dose), 2000, inserts=own))
    assert (rows["p_same_ratio"].iloc[-1] < 0.001) if differ else (rows["p_same_ratio"].iloc[-1] > 0.9)
    assert ("ratios that differ" in notes) == differ


def test_a_score_that_falls_with_the_dose_is_pointed_out():
    assert "falls as dose rises" in ratios(choices(saving(0.64, slope=-0.5, top=1)))[1]
    assert "falls" not in ratios(choices(saving(0.64)))[1]


def test_the_ends_of_crossing_curves_are_not_extrapolated_far():
    _, notes = ratios(choices(lambda recon, dose, *_: 1.5 * (dose / 50) ** (0.7 if recon == "old" else 0.1), 4000))
    assert "from below 0.25 at the lowest dose to above 4 at the highest" in notes


@pytest.mark.parametrize("unit", [" mAs", "%", "mGy"])
def test_doses_may_be_written_with_one_unit(unit):
    table = choices(saving(0.64))
    with_unit = table.assign(dose=table["dose"].astype(str) + unit)
    assert ratios(with_unit)[0]["estimate"].item() == pytest.approx(ratios(table)[0]["estimate"].item())
    with pytest.raises(api.InputError, match="numbers above 0"):
        ratios(with_unit.replace({"dose": {f"25{unit}": "25 Gy"}}))


def test_a_filter_that_can_be_undone_saves_hotelling_nothing(tmp_path):
    protocol = {"image": {"size": 12}, "signal": {"amplitude": 8, "sigma": 1.5}, "task": {"trials": 60}}
    protocol["factors"] = {
        "dose": {str(dose): {"noise": {"sigma": 100 / dose**0.5}} for dose in DOSES},
        "recon": {"new": {"process": [{"kind": "unsharp", "amount": 0.3}]}, "old": {}},
    }
    study = api.stimuli(protocol | {"observers": {"hotelling": "hotelling"}}, tmp_path / "study")
    api.observe(study)
    row = api.score(study, compare="recon", along="dose").differences.query("measure == 'equivalent_ratio'").iloc[0]
    assert (row.estimate, row.p, row.p_parallel) == pytest.approx((1, 1, 1))


def test_one_dose_is_enough_for_one_of_the_levels_but_not_for_both():
    table = choices(saving(0.5), cases=4000)
    one_sided = ratios(table[(table["recon"] == "old") | (table["dose"] == 25)])[0].iloc[0]
    assert one_sided.estimate == pytest.approx(0.5, rel=0.01)
    with pytest.raises(api.InputError, match="at least two"):
        ratios(table[table["dose"] == np.where(table["recon"] == "old", 100, 25)])


def test_curves_that_are_not_parallel_are_said_to_be():
    rows, notes = ratios(choices(lambda recon, dose, *_: 1.5 * (dose / 50) ** (0.7 if recon == "old" else 0.3), 4000))
    assert "not parallel" in notes
    # They cross at a dose of 50, and from there the ratio is (dose / 50) ** (0.7 / 0.3 - 1).
    assert rows.iloc[0].ratio_at_lowest < 0.5 < 2 < rows.iloc[0].ratio_at_highest


@pytest.mark.parametrize(("reference", "limits"), [("old", (0, 0.25)), ("new", (4, np.inf))])
def test_a_ratio_far_past_the_measured_doses_has_only_a_limit(reference, limits):
    rows, notes = ratios(choices(saving(0.05, top=0.7), cases=4000), reference=reference)
    assert np.isnan(rows.iloc[0].estimate)
    assert (rows.iloc[0].low, rows.iloc[0].high) == pytest.approx(limits)
    assert "extrapolated" in notes


@pytest.mark.parametrize("dprime", [0.0, 1.0, 50.0])
@pytest.mark.parametrize("cases", [1, 3, 40])
def test_scores_that_ignore_the_dose_give_no_closed_interval(dprime, cases):
    try:
        rows, _ = ratios(choices(lambda *_: dprime, cases, seed=1))
    except api.InputError as refusal:
        reason = str(refusal)
        assert "No ratio of dose" in reason
    else:
        assert not ((rows["low"] > 0) & (rows["high"] < np.inf)).any()


def test_levels_are_compared_at_each_setting_of_the_others_with_holms_adjustment():
    table = choices(saving(0.64), cases=100, readers="AB", seed=0)
    options = {"factors": ["recon", "dose"], "measure": "pc"}
    rows = api.score(table, compare="Recon", **options).differences
    assert rows["at"].tolist() == ["dose=25", "dose=50", "dose=100"]
    every_pair = api.score(table, **options).differences.set_index(["a", "b"])
    assert rows["p"].tolist() == every_pair.loc[list(zip(rows["a"], rows["b"], strict=True)), "p"].tolist()
    assert rows["p_adjusted"].min() == pytest.approx(min(3 * rows["p"].min(), 1))


def test_of_many_conditions_those_that_differ_in_one_factor_are_compared():
    table = choices(saving(0.64), cases=10, inserts="abcd", seed=0)
    rows = api.score(table, factors=["recon", "dose", "insert"], measure="pc").differences
    assert rows["factor"].value_counts().to_dict() == {"recon": 12, "dose": 3 * 8, "insert": 6 * 6}


def test_a_factor_that_only_follows_from_others_is_not_held_fixed():
    cells = itertools.product(("new", "old"), DOSES, (2, 4))
    factors = {
        f"{recon}{dose}{size}": {
            "recon": recon,
            "dose": dose,
            "noise": f"{recon}{dose}",
            "size": size,
            "name": f"{size}",
        }
        for recon, dose, size in cells
    }
    design = FactorDesign(factors)
    assert [str(setting) for setting in design.settings(["recon", "dose"])] == ["size=2", "size=4"]
    assert len(design.pairs("recon")) == len(design.pairs("size")) == 6
    assert "noise" in design.confounding_notes(["recon"])[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compare": "recom"}, "Did you mean 'recon'"),
        ({"compare": "insert"}, "only one level"),
        ({"compare": None}, "goes with --compare"),
        ({"compare": "dose"}, "different factors"),
        ({"compare": "dose", "along": "recon"}, "numbers above 0"),
        ({"reference": "fbp"}, "level of recon"),
    ],
)
def test_a_request_that_cannot_be_met_is_explained(options, message):
    with pytest.raises(api.InputError, match=message):
        ratios(choices(saving(0.64), cases=10), **options)
