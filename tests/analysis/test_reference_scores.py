"""Scores against other programs' answers: on the synthetic tables in peers/, and on public ones if at hand."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from support import expected, shared

PEERS = Path(__file__).parent / "peers"
EXACT = {"rel": 1e-9, "abs": 1e-12}
QUADRATIC = {"task": {"estimate": ["amplitude"]}, "costs": {"kind": "quadratic", "c01": 2, "x_max": 9}}


def answers_for(name):
    return json.loads((PEERS / f"{name}.expected.json").read_text())


def scored(name, **options):
    """Our results and the peers' answers, on a synthetic table or else on a public one."""
    if (PEERS / f"{name}.csv").exists():
        return api.score(PEERS / f"{name}.csv", **options), answers_for(name)
    suffix = ".imrmc" if name == "fda_test" else ".csv"
    results = api.score(shared(f"reference/mrmc/{name}{suffix}"), **options)
    return results, expected(f"reference/mrmc/{name}.expected.json")


def difference(results, a, b):
    """The row for a - b, and -1 if it is listed the other way round."""
    row = next(row for row in results.differences.itertuples() if {row.a, row.b} == {a, b})
    return row, 1 if row.a == a else -1


@pytest.mark.parametrize("measure", ["pc", "penalty", "area", "common_area"])
def test_rb_eroc_trials(measure):
    results, answers = scored("rb_eroc_trials", protocol=QUADRATIC, measure=measure)
    for name, numbers in answers[measure].items():
        row = results.differences.iloc[0] if " minus " in name else results.get(measure, name)
        assert {key: row[key] for key in numbers} == pytest.approx(numbers, **EXACT)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("crossed", "jackknife"),
        ("crossed", "DeLong"),
        ("split_plot", "jackknife"),
        ("vandyke", "jackknife"),
        ("vandyke", "DeLong"),
        ("viper_screeningLowP", "jackknife"),
        ("incomplete", "jackknife"),
    ],
)
def test_obuchowski_rockette_matches_mrmcaov(name, method):
    results, answers = scored(name, measure="auc", method=method)
    answers = answers["MRMCaov"][method]
    for mean in answers["test_means"]:
        row = results.get("auc", mean["row"])
        assert [row.estimate, row.se, row.df] == pytest.approx([mean["Estimate"], mean["StdErr"], mean["df"]], **EXACT)
        assert row.variance == f"or-{method.lower()}"
        assert row.interval == ("t" if mean["CI.Upper"] <= 1 else "wilson")
        if mean["CI.Upper"] <= 1:
            assert [row.low, row.high] == pytest.approx([mean["CI.Lower"], mean["CI.Upper"]], **EXACT)
    (answer,) = answers["test_diffs"]
    row, sign = difference(results, *answer["Comparison"].split(" - "))
    wanted = [answer[key] for key in ("Estimate", "StdErr", "df", "p-value", "CI.Lower", "CI.Upper")]
    ends = sorted([sign * row.low, sign * row.high])
    assert [sign * row.estimate, row.se, row.df, row.p, *ends] == pytest.approx(wanted, **EXACT)


@pytest.mark.parametrize("method", ["jackknife", "DeLong"])
@pytest.mark.parametrize("reference", [None, "B"])
def test_the_overall_test_matches_mrmcaov(method, reference):
    results, answers = scored("three_conditions", measure="auc", method=method, reference=reference)
    (answer,) = answers["MRMCaov"][method]["test_equality"]
    row = results.differences.iloc[0]
    wanted = [answer[key] for key in ("F", "df2", "p-value")]
    assert [row.f_overall, row.df_overall, row.p_overall] == pytest.approx(wanted, **EXACT)


def test_van_dyke_p_value():
    results, _ = scored("vandyke", measure="auc")
    assert results.differences.p[0] == pytest.approx(0.051666, abs=5e-7)


@pytest.mark.parametrize(
    "name",
    [
        "crossed",
        "three_conditions",
        "split_plot",
        "incomplete",
        "vandyke",
        "fda_test",
        "viper_screeningLowP",
        "colorscale_cardioCT",
    ],
)
def test_u_statistics_match_imrmc(name):
    results, answers = scored(name, measure="auc", method="ustat")
    for answer in answers["iMRMC"]["Ustat"]:
        a, b = str(answer["modalityA"]), str(answer["modalityB"])
        if b == "NO_MOD":
            row, sign, key = results.get("auc", a), 1, "AUCA"
        else:
            row, sign = difference(results, a, b)
            key = "AUCAminusAUCB"
        assert sign * row.estimate == pytest.approx(answer[key], **EXACT)
        if answer[f"var{key}"] < 0:
            assert np.isnan(row.se)
            assert any("negative" in note for note in results.notes)
            continue
        assert [row.se**2, row.df] == pytest.approx([answer[f"var{key}"], answer["dfBDG"]], **EXACT)
        if answer["topCIBDG"] <= 1:
            ends = sorted([sign * row.low, sign * row.high])
            assert ends == pytest.approx([answer["botCIBDG"], answer["topCIBDG"]], **EXACT)
    for answer in answers["iMRMC"]["perReader"]:
        if answer["modalityB"] == "NO_MOD":
            row = results.get("auc", str(answer["modalityA"]), str(answer["readerID"]))
            assert [row.estimate, row.se**2] == pytest.approx([answer["AUCA"], answer["varAUCA"]], **EXACT)


def test_ustat_is_centred_where_readers_partly_overlap():
    """iMRMC gives 0.103 here. The difference's SD over simulated studies of this design is 0.028."""
    results = api.score(PEERS / "overlapping_readers.csv", measure="auc", method="ustat")
    row = results.differences.iloc[0]
    assert row.se == pytest.approx(0.028, rel=0.2)
    assert row.estimate == pytest.approx(results.get("auc", "A").estimate - results.get("auc", "B").estimate)
    assert row.variance == "ustat-centred"
    assert any("partly overlap" in note for note in results.notes)
    assert not any("overlap" in note for note in scored("split_plot", measure="auc", method="ustat")[0].notes)


def test_the_default_gives_an_interval_where_the_peers_fail():
    results, _ = scored("colorscale_cardioCT", measure="auc")
    assert (results.differences.se > 0).all()
    assert results.differences.p_overall.between(0, 1).all()


def test_forced_choices_need_no_fake_cases():
    results, answers = scored("twoafc_crossed", measure="pc", method="ustat")
    rows = [results.get("pc", "A"), results.get("pc", "B"), results.differences.iloc[0]]
    assert [row.se**2 for row in rows] == pytest.approx(answers["uStat11.jointD"]["var"], **EXACT)
    wanted = [row["dfBDG"] for row in answers["doIMRMC_with_5_fake_negatives"]["Ustat"]]
    assert [row.df for row in rows] == pytest.approx(wanted, **EXACT)


@pytest.mark.parametrize(("measure", "key"), [("auc", "roc"), ("lroc", "lroc"), ("eroc", "eroc")])
def test_one_reader_matches_iqmodelo(measure, key):
    results, answers = scored("eroc_ratings", measure=measure, method="delong")
    covariance = np.array(answers[key]["cov"])
    rows = [results.get(measure, condition) for condition in "12"]
    assert [row.estimate for row in rows] == pytest.approx(answers[key]["area"], **EXACT)
    assert [row.se**2 for row in rows] == pytest.approx(np.diag(covariance), **EXACT)
    assert results.differences.se[0] ** 2 == pytest.approx(np.array([1, -1]) @ covariance @ [1, -1], **EXACT)
    assert {row.variance for row in rows} == {"delong"}


def test_plain_arrays_match_iqmodelo():
    table = pd.read_csv(PEERS / "eroc_ratings.csv").query("condition == 1")
    present, absent = table[table.truth == 1], table[table.truth == 0]
    answers = answers_for("eroc_ratings")["eroc"]
    area = api.rating_area(present.score, absent.score, present.utility, "delong")
    assert [area.estimate, area.se**2] == pytest.approx([answers["area"][0], answers["cov"][0][0]], **EXACT)


def test_readers_against_a_model_match_mrmcaov():
    table = pd.read_csv(PEERS / "crossed.csv").query("condition == 'A'")
    table["reader_kind"] = np.where(table.reader == "R1", "observer", "human")
    answer = answers_for("crossed")["MRMCaov"]["readers_against_R1"]
    row = api.score(table, measure="auc").differences.iloc[0]
    wanted = [answer[key] for key in ("Estimate", "StdErr", "df", "CI.Lower", "CI.Upper", "p-value")]
    assert [row.estimate, row.se, row.df, row.low, row.high, row.p] == pytest.approx(wanted, **EXACT)


def test_readers_against_an_algorithm_match_rjafroc():
    table = pd.read_csv(shared("reference/mrmc/nico_cad_lroc.csv"))
    table["reader_kind"] = np.where(table.reader == "CAD", "observer", "human")
    answer = expected("reference/mrmc/nico_cad_lroc.expected.json")["Wilcoxon_FPF0.2"]["cad_vs_rad_1T_RRRC"]
    results = api.score(table, measure="auc")
    row = results.differences.iloc[0]
    assert results.get("auc").estimate == pytest.approx(answer["avgRadFom"], **EXACT)
    wanted = [answer[key] for key in ("avgDiffFom", "df", "pval")]
    assert [row.estimate, row.df, row.p] == pytest.approx(wanted, **EXACT)
    assert [row.low, row.high] == pytest.approx(answer["CIAvgDiffFom"], **EXACT)


def test_power_matches_rjafroc():
    plan = api.plan(PEERS / "crossed.csv", effect=0.1)
    for answer in answers_for("crossed")["RJafroc"]["power"]:
        assert plan.power(answer["readers"], answer["cases"]) == pytest.approx(answer["power"], rel=1e-7)


def test_van_dyke_needs_163_cases_for_10_readers():
    plan = api.plan(shared("reference/mrmc/vandyke.csv"), readers=10)
    answer = expected("reference/mrmc/vandyke.sizing.expected.json")["size"][0]
    row = plan.table.iloc[0]
    assert [row.readers, row.cases, row.power] == pytest.approx([10, answer["KRRRC"], answer["powerRRRC"]], rel=1e-9)


def test_murrays_22_people():
    path = shared("data/human/murray2015_exp2_2ifc_noise.csv")
    results = api.score(path, columns={"reader": "observer", "case": "trial"}, measure="pc")
    means = pd.read_csv(path).groupby("observer").correct.mean()
    each = results.results.dropna(subset="reader").set_index("reader").estimate
    assert each.to_dict() == pytest.approx(means.to_dict())
    assert len(means) == 22
    assert results.get("pc").estimate == pytest.approx(0.7269, abs=1e-4)
