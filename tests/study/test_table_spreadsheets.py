"""A statistician's own spreadsheets give the figures of the plain table, or a message that names the cause."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from readerlab import api
from readerlab.core.errors import InputError

READERS = ("R1", "R2", "R3")


def plain(readers=READERS, conditions=("CT", "MR"), cases=60):
    rng = np.random.default_rng(0)
    truth = np.arange(cases) % 2
    of_case = 2 + truth + rng.normal(size=cases)
    columns = {"case": [f"c{number}" for number in range(cases)], "truth": truth}
    tables = []
    for reader in readers:
        for condition in conditions:
            scores = (of_case + 0.5 * rng.normal(size=cases)).round().clip(1, 5).astype(int)
            tables.append(pd.DataFrame({"reader": reader, "condition": condition, **columns, "score": scores}))
    return pd.concat(tables, ignore_index=True)


def wide(table, joint="_"):
    titled = table.assign(title=table.reader + joint + table.condition)
    return titled.pivot(index=["case", "truth"], columns="title", values="score").reset_index()


def assert_same(source, table, **options):
    found, wanted = (
        results.results.fillna({"reader": ""}).sort_values(["condition", "reader"])
        for results in (api.score(source, measure="auc", **options), api.score(table, measure="auc"))
    )
    assert found[["condition", "reader"]].to_numpy().tolist() == wanted[["condition", "reader"]].to_numpy().tolist()
    assert found[["estimate", "se"]].to_numpy() == pytest.approx(wanted[["estimate", "se"]].to_numpy())


@pytest.mark.parametrize(
    ("readers", "conditions", "joint"),
    [
        (("O'Neil", "Lee"), ("CT", "MR"), " "),
        (("de Wit", "Lee"), ("CT", "MR"), " "),
        (("Kim", "Lee"), ("with AI", "alone"), " "),
        (("Smith-Jones", "de Wit"), ("low dose", "T2-FS"), "_"),
    ],
)
def test_a_pattern_keeps_names_of_several_words_whole(readers, conditions, joint):
    table = plain(readers, conditions)
    assert_same(wide(table, joint), table, score_columns=f"{{reader}}{joint}{{condition}}")


def test_an_apostrophe_does_not_end_a_name():
    table = plain(("Dr O'Neil", "Dr Lee"))
    assert_same(wide(table), table)


@pytest.mark.parametrize(("readers", "file_names"), [(READERS, None), (("O'Neil", "Lee"), "{reader}")])
def test_a_sheet_for_each_reader_with_a_column_for_each_condition(tmp_path, readers, file_names):
    table = plain(readers)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for reader, rows in table.groupby("reader"):
            wide(rows.assign(reader=""), "").to_excel(book, sheet_name=reader, index=False)
    assert_same(tmp_path / "book.xlsx", table, score_columns=["CT", "MR"], file_names=file_names)


@pytest.mark.parametrize(("header", "factor"), [("Mean", 1), ("panel", 1), ("panel", 6), ("panel", -6)])
def test_a_column_that_follows_the_scores_names_no_patients(header, factor):
    table = plain()
    sheet = wide(table)
    sheet[header] = (sheet.iloc[:, 2:].mean(axis=1) * factor).round(6)
    assert_same(sheet, table)


def test_a_readers_other_columns_are_not_proposed_as_patients():
    sheet = wide(plain()).assign(R1_time=np.arange(60) % 7, R2_time=np.arange(60) % 9)
    assert not any("patient" in note for note in api.score(sheet).notes)


@pytest.mark.parametrize(("code", "scale"), [(99, 1), (999, 20), (-99, 20), (-999, 1)])
def test_a_code_for_a_missing_answer_is_not_scored(code, scale):
    table = plain()
    table["score"] *= scale
    table.loc[4, "score"] = code
    with pytest.raises(InputError, match=f"row 5: score is {code}, which looks like a code for a missing answer"):
        api.score(table)


def test_99_is_a_rating_on_a_scale_of_100():
    table = plain()
    assert_same(table.assign(score=table.score * 20 - 1), table)


def test_merged_cells_stand_for_each_of_their_rows(tmp_path):
    table = plain()
    table.set_index(["reader", "condition", "case"]).to_excel(tmp_path / "merged.xlsx")
    assert_same(tmp_path / "merged.xlsx", table)


def test_merged_headers_over_two_rows(tmp_path):
    table, book = plain(), openpyxl.Workbook()
    book.active.append(["Case", "Truth", "R1", None, "R2", None, "R3", None])
    book.active.append([None, None, *["CT", "MR"] * 3])
    for row in wide(table).to_numpy().tolist():
        book.active.append(row)
    for cells in ("A1:A2", "B1:B2", "C1:D1", "E1:F1", "G1:H1"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "headers.xlsx")
    assert_same(tmp_path / "headers.xlsx", table)


def test_rows_of_statistics_below_a_table_are_no_cases(tmp_path):
    table = plain()
    footer = "".join(f"{label},0.5{',1.2' * 6}\n" for label in ("Total", "Mean", "SD", "Max"))
    (tmp_path / "wide.csv").write_text(f"{wide(table).to_csv(index=False)}\n{footer}")
    assert_same(tmp_path / "wide.csv", table)


def test_a_last_case_named_like_a_statistic_is_kept(tmp_path):
    table = plain().replace({"case": {"c9": "max"}})
    wide(table).to_csv(tmp_path / "wide.csv", index=False)
    assert_same(tmp_path / "wide.csv", table)


def test_one_readers_lettered_grades_beside_anothers_numbers(tmp_path):
    (tmp_path / "grades.csv").write_text("case,truth,R1,R2\na,0,2,3\nb,0,3,\nc,1,4a,2\nd,1,3,5\n")
    results = api.score(tmp_path / "grades.csv")
    assert [results.get("auc", reader=reader).estimate for reader in ("R1", "R2")] == [0.875, 0.5]


def test_the_order_that_is_proposed_for_bounded_percentages():
    table = plain()
    table["score"] = table.score.map({1: "0%", 2: "<2%", 3: "10%", 4: "50%", 5: ">95%"})
    with pytest.raises(InputError, match=r"score is '[<>].*--order '0%,<2%,10%,50%,>95%'"):
        api.score(table)


def test_marks_with_swapped_coordinates_are_pointed_out():
    lesions = pd.DataFrame({"case": range(12), "x": 20, "y": 80})
    marks = lesions.assign(reader="A", rating=3)
    for given, is_swapped in ((marks, False), (marks.assign(x=80, y=20), True)):
        assert any("same order" in note for note in api.score([given, lesions]).notes) == is_swapped
