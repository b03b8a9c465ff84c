"""Readers' answers, exported with all that they gave and did, and for RJafroc."""

import openpyxl
import pandas as pd
import pytest

from readerlab import api
from readerlab.core.errors import InputError
from support import command, shared, small

SIGNAL = {
    "amplitude": 12,
    "sigma": 1.5,
    "count": {"choice": [0, 1, 2]},
    "x": {"uniform": [4, 27]},
    "y": {"uniform": [4, 19]},
}
DOSES = {"full": {}, "=half, noisy": {"noise.sigma": 14}}


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    protocol = small(signal=SIGNAL, task={"kind": "free-response", "trials": 15}, conditions=DOSES)
    study = api.stimuli(protocol, tmp_path_factory.mktemp("marked") / "study")
    api.simulate(study, 2)
    return study


def readers_scores(source, measure, **options):
    results = api.score(source, measure=[measure], **options).results
    return results[results["reader"].notna()]["estimate"].tolist()


@pytest.mark.parametrize("options", [{}, {"match_radius": 1}])
def test_a_workbook_of_marks_scores_as_its_study_does(marked, tmp_path, options):
    path = api.export(marked, "jafroc", tmp_path / "marks.xlsx", **options)
    assert sorted(readers_scores(path, "wafroc")) == pytest.approx(sorted(readers_scores(marked, "wafroc", **options)))
    book = openpyxl.load_workbook(path)
    assert [cell.value for cell in book["TRUTH"][2]][4:] == ["full,=half_noisy", "FROC"]
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}


def test_marks_and_lesions_go_beside_the_responses_and_score_alike(marked, tmp_path):
    printed = command("export", marked.path, "--format", "csv", "--out", tmp_path / "a.csv").stdout
    assert [line.split("/")[-1] for line in printed.splitlines()] == ["a.csv", "a-marks.csv", "a-lesions.csv"]
    tables = [tmp_path / name for name in ("a.csv", "a-marks.csv", "a-lesions.csv")]
    assert sorted(readers_scores(tables, "wafroc")) == pytest.approx(sorted(readers_scores(marked, "wafroc")))
    tables[0].unlink()
    with pytest.raises(InputError, match=r"a-marks\.csv already exists"):
        api.export(marked, "csv", tables[0])
    assert not tables[0].exists()


def test_rjafrocs_own_workbook_comes_out_with_the_same_scores(tmp_path):
    original = shared("reference/froc/frocCr.xlsx")
    path = api.export(original, "jafroc", tmp_path / "again.xlsx")
    assert readers_scores(path, "wafroc") == pytest.approx(readers_scores(original, "wafroc"))


def test_ratings_make_a_workbook_only_if_everyone_read_every_independent_case(tmp_path):
    rows = [(reader, case, case % 2, (case * reader) % 5) for reader in (1, 2) for case in range(1, 9)]
    table = pd.DataFrame(rows, columns=["reader", "case", "truth", "score"])
    path = api.export(table, "jafroc", tmp_path / "a.xlsx")
    assert readers_scores(path, "auc") == pytest.approx(readers_scores(table, "auc"))
    with pytest.raises(InputError, match="2 has not read case 8"):
        api.export(table[:-1], "jafroc", tmp_path / "b.xlsx")
    with pytest.raises(InputError, match="several here have one patient"):
        api.export(table.assign(patient=table["case"] // 2), "jafroc", tmp_path / "b.xlsx")
    assert not (tmp_path / "b.xlsx").exists()


BI_RADS = ["1", "2", "3", "4a", "4b", "5"]


@pytest.mark.parametrize(
    ("task", "file", "columns"),
    [
        ({"kind": "rating"}, "a.csv", {"score": "rating_label"}),
        ({"ratings": True}, "a.csv", {f"{side}_rating": f"rating_label_{side}" for side in ("present", "absent")}),
        ({"kind": "free-response"}, "a-marks.csv", {"rating": "rating_label"}),
    ],
)
def test_a_rating_is_exported_with_its_label_and_scores_the_same(tmp_path, task, file, columns):
    signal = SIGNAL if file == "a-marks.csv" else {"amplitude": 5, "sigma": 2}
    study = api.stimuli(small(signal=signal, task=task | {"trials": 30, "rating_labels": BI_RADS}), tmp_path / "s")
    api.simulate(study, 2)
    api.export(study, "csv", tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / file, dtype=dict.fromkeys(columns.values(), str))
    for steps, labels in columns.items():
        assert table[labels].tolist() == [BI_RADS[int(step) - 1] for step in table[steps]]
    assert table[list(columns)].max(axis=None) > 3

    measure = "wafroc" if file == "a-marks.csv" else "auc"
    own = api.score(study, measure=measure).get(measure)
    back = api.score(sorted(tmp_path.glob("a*.csv")), measure=measure).get(measure)
    assert (back.estimate, back.se) == pytest.approx((own.estimate, own.se))
