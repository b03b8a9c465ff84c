"""Scores against other programs' answers, and against independent arithmetic on the same tables."""

import numpy as np
import pandas as pd
import pytest

from readerlab.analysis.rating_area import rating_area
from readerlab.api.commands.score import score
from support import expected, shared

EXACT = {"rel": 1e-9, "abs": 1e-12}
QUADRATIC = {"task": {"estimate": ["amplitude"]}, "costs": {"kind": "quadratic", "c01": 2, "x_max": 9}}


def reference(name, **options):
    suffix = ".imrmc" if name == "fda_test" else ".csv"
    return score(shared(f"reference/mrmc/{name}{suffix}"), **options), expected(f"reference/mrmc/{name}.expected.json")


def difference(results, a, b):
    """The row for a - b, and -1 if it is listed the other way round."""
    for row in results.differences.itertuples():
        if {row.a, row.b} == {a, b}:
            return row, 1 if row.a == a else -1
    raise AssertionError((a, b))


@pytest.mark.parametrize("measure", ["pc", "penalty", "area", "common_area"])
def test_rb_eroc_trials(measure):
    results = score(shared("reference/rb-eroc/trials.csv"), protocol=QUADRATIC, measure=measure)
    for name, answers in expected("reference/rb-eroc/trials.expected.json")[measure].items():
        row = results.differences.iloc[0] if " minus " in name else results.get(measure, name)
        assert {key: row[key] for key in answers} == pytest.approx(answers, **EXACT)


def check_against_mrmcaov(results, answers, measure):
    for mean in answers["test_means"]:
        row = results.get(measure, mean["row"])
        assert [row.estimate, row.se, row.df] == pytest.approx([mean["Estimate"], mean["StdErr"], mean["df"]], **EXACT)
        if mean["CI.Upper"] <= 1:
            assert [row.low, row.high] == pytest.approx([mean["CI.Lower"], mean["CI.Upper"]], **EXACT)
    (answer,) = answers["test_diffs"]
    row, sign = difference(results, *answer["Comparison"].split(" - "))
    wanted = [answer[key] for key in ("Estimate", "StdErr", "df", "p-value")]
    assert [sign * row.estimate, row.se, row.df, row.p] == pytest.approx(wanted, **EXACT)


@pytest.mark.parametrize(
    ("name", "method"),
    [("vandyke", "jackknife"), ("vandyke", "DeLong"), ("viper_screeningLowP", "jackknife")],
)
def test_obuchowski_rockette_matches_mrmcaov(name, method):
    results, answers = reference(name, measure="auc", method=method)
    check_against_mrmcaov(results, answers["MRMCaov"][method], "auc")


def test_van_dyke_p_value():
    assert reference("vandyke", measure="auc")[0].differences.p[0] == pytest.approx(0.051666, abs=5e-7)


@pytest.mark.parametrize("name", ["vandyke", "fda_test", "viper_screeningLowP", "colorscale_cardioCT"])
def test_u_statistics_match_imrmc(name):
    results, answers = reference(name, measure="auc", method="ustat")
    for answer in answers["iMRMC"]["Ustat"]:
        a, b = str(answer["modalityA"]), str(answer["modalityB"])
        (row, sign), key = (
            ((results.get("auc", a), 1), "AUCA") if b == "NO_MOD" else (difference(results, a, b), "AUCAminusAUCB")
        )
        assert sign * row.estimate == pytest.approx(answer[key], **EXACT)
        if answer[f"var{key}"] < 0:
            assert np.isnan(row.se)
            assert any("negative" in note for note in results.notes)
            continue
        assert [row.se**2, row.df] == pytest.approx([answer[f"var{key}"], answer["dfBDG"]], **EXACT)
        if answer["topCIBDG"] <= 1:
            assert sorted([sign * row.low, sign * row.high]) == pytest.approx(
                [answer["botCIBDG"], answer["topCIBDG"]], **EXACT
            )
    for answer in [row for row in answers["iMRMC"]["perReader"] if row["modalityB"] == "NO_MOD"]:
        row = results.get("auc", str(answer["modalityA"]), str(answer["readerID"]))
        assert [row.estimate, row.se**2] == pytest.approx([answer["AUCA"], answer["varAUCA"]], **EXACT)


def test_the_default_gives_an_interval_where_the_peers_fail():
    results, _ = reference("colorscale_cardioCT", measure="auc")
    assert (results.differences.se > 0).all()
    assert results.differences.p_overall.between(0, 1).all()


def test_forced_choices_need_no_fake_cases():
    results, answers = reference("twoafc_crossed", measure="pc", method="ustat")
    rows = [results.get("pc", "A"), results.get("pc", "B"), results.differences.iloc[0]]
    assert [row.se**2 for row in rows] == pytest.approx(answers["uStat11.jointD"]["var"], **EXACT)
    assert [row.df for row in rows] == pytest.approx(
        [row["dfBDG"] for row in answers["doIMRMC_with_5_fake_negatives"]["Ustat"]], **EXACT
    )


@pytest.mark.parametrize(("measure", "key"), [("auc", "roc"), ("lroc", "lroc"), ("eroc", "eroc")])
def test_one_reader_matches_iqmodelo(measure, key):
    results = score(shared("reference/eroc/ratings.csv"), measure=measure, method="delong")
    answers = expected("reference/eroc/ratings.expected.json")[key]
    covariance = np.array(answers["cov"])
    rows = [results.get(measure, condition) for condition in "12"]
    assert [row.estimate for row in rows] == pytest.approx(answers["area"], **EXACT)
    assert [row.se**2 for row in rows] == pytest.approx(np.diag(covariance), **EXACT)
    assert results.differences.se[0] ** 2 == pytest.approx(np.array([1, -1]) @ covariance @ [1, -1], **EXACT)


def test_plain_arrays_match_iqmodelo():
    table = pd.read_csv(shared("reference/eroc/ratings.csv")).query("condition == 1")
    present, answers = table[table.truth == 1], expected("reference/eroc/ratings.expected.json")["eroc"]
    area = rating_area(present.score, table.score[table.truth == 0], present.utility, "delong")
    assert [area.estimate, area.se**2] == pytest.approx([answers["area"][0], answers["cov"][0][0]], **EXACT)


def test_readers_against_an_algorithm_match_rjafroc():
    table = pd.read_csv(shared("reference/mrmc/nico_cad_lroc.csv"))
    table["reader_kind"] = np.where(table.reader == "CAD", "observer", "human")
    answer = expected("reference/mrmc/nico_cad_lroc.expected.json")["Wilcoxon_FPF0.2"]["cad_vs_rad_1T_RRRC"]
    results = score(table, measure="auc")
    row = results.differences.iloc[0]
    assert results.get("auc").estimate == pytest.approx(answer["avgRadFom"], **EXACT)
    assert [row.estimate, row.df, row.p] == pytest.approx(
        [answer[key] for key in ("avgDiffFom", "df", "pval")], **EXACT
    )
    assert [row.low, row.high] == pytest.approx(answer["CIAvgDiffFom"], **EXACT)


def test_murrays_22_people():
    path = shared("data/human/murray2015_exp2_2ifc_noise.csv")
    results = score(path, columns={"reader": "observer", "case": "trial"}, measure="pc")
    means = pd.read_csv(path).groupby("observer").correct.mean()
    assert results.results.dropna(subset="reader").set_index("reader").estimate.to_dict() == pytest.approx(
        means.to_dict()
    )
    assert len(means) == 22
    assert results.get("pc").estimate == pytest.approx(0.7269, abs=1e-4)
