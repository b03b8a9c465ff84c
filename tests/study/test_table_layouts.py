"""Every layout gives its known answer as it was saved.

The files in `saved-tables` are synthetic, and their answers were worked out independently of readerlab.
"""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata

from readerlab import api
from readerlab.study.tables.reading import read_table
from support import expected, shared

SAVED = Path(__file__).parent / "saved-tables"


def files(name):
    return sorted((SAVED / name).iterdir())


def means(results, measure):
    rows = results.results
    return rows[(rows.measure == measure) & rows.reader.isna()].estimate.tolist()


@pytest.mark.parametrize(
    ("name", "areas", "se", "p"),
    [
        ("birads-letters", [0.694048, 0.848810], 0.087535, 0.1653),
        ("imrmc-named-csv", [0.836905, 0.938095], 0.063965, 0.2545),
        ("jafroc-workbook", [0.759524, 0.800000], 0.065201, 0.5829),
        ("lrc-file", [0.705952, 0.844048], 0.059273, 0.1452),
        ("one-file-per-reader", [0.750000, 0.855952], 0.074554, 0.2023),
        ("rdata-file", [0.823810, 0.915476], 0.041772, 0.1496),
        ("reversed-scale", [0.372619, 0.114286], 0.105433, 0.0662),
        ("truth-in-second-file", [0.725000, 0.804762], 0.058986, 0.1842),
        ("truth-words", [0.861905, 0.852381], 0.014036, 0.5674),
        ("unused-text-column", [0.826190, 0.923810], 0.043645, 0.0312),
        ("wide-readers", [0.701190, 0.861905], 0.102440, 0.2056),
    ],
)
def test_ratings_as_saved(name, areas, se, p):
    results = api.score(files(name))
    difference = results.differences.query("measure == 'auc'").iloc[0]
    assert means(results, "auc") == pytest.approx(areas, abs=1e-6)
    assert difference.se == pytest.approx(se, abs=1e-6)
    assert difference.p == pytest.approx(p, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "measure", "values"),
    [
        ("comment-header", {"columns": {"case": "trial"}}, "pc", [5 / 6]),
        ("jspsych-rows", {"columns": {"reader": "subject", "case": "stimulus"}}, "pc", [0.84375]),
        ("jspsych-rows", {}, "pc", [0.84375]),
        ("psychopy-staircase", {}, "pc", [0.85]),
        ("viewdex-log", {}, "auc", [0.855952]),
        ("froc-workbook", {}, "wafroc", [0.611545, 0.670573]),
        ("positives-only", {}, "sensitivity", [0.466667, 0.6]),
        ("sens-spec-cutoff", {"measure": "sensitivity", "cutoff": 4}, "sensitivity", [0.566667, 0.766667]),
    ],
)
def test_other_tables_as_saved(name, options, measure, values):
    assert means(api.score(files(name), **options), measure) == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize("options", [{"reference": "r1"}, {"algorithms": "r1"}])
def test_a_reader_can_be_declared_an_algorithm(options):
    results = api.score(files("cad-as-reader"), measure="auc", **options)
    assert means(results, "auc") == pytest.approx([0.843305], abs=1e-6)
    assert results.differences.iloc[0][["estimate", "se"]].tolist() == pytest.approx([0.031339, 0.060529], abs=1e-6)


def study():
    """Three readers rate 12 cases in two conditions."""
    levels = [["R1", "R2", "R3"], ["CT", "MR"], [f"K{number}" for number in range(12)]]
    table = pd.MultiIndex.from_product(levels, names=["reader", "condition", "case"]).to_frame(index=False)
    return table.assign(truth=np.arange(72) % 2, score=np.random.default_rng(0).integers(1, 6, 72))


def rows(source, **options):
    frame = read_table(source, **options).frame[study().columns]
    return sorted(map(tuple, frame.to_numpy().tolist()))


def side_by_side(header):
    table = study().assign(header=[header.format(**row) for row in study().to_dict("records")])
    return table.pivot(index=["case", "truth"], columns="header", values="score").reset_index()


@pytest.mark.parametrize("header", ["{reader}_{condition}", "{condition} {reader}", "{reader} ({condition}) score"])
def test_a_column_for_each_reader_and_condition(tmp_path, header):
    side_by_side(header).to_csv(tmp_path / "t.csv", index=False)
    assert rows(tmp_path / "t.csv") == rows(study())


def test_readers_with_plain_names_are_asked_about():
    names = {"R1": "Lee", "R2": "Kim", "R3": "Roy"}
    wide = study().pivot(index=["case", "condition", "truth"], columns="reader", values="score").rename(columns=names)
    with pytest.raises(api.InputError, match="--score-columns lee,kim,roy"):
        read_table(wide.reset_index())
    assert rows(wide.reset_index(), score_columns=["lee", "kim", "roy"]) == rows(study().replace(names))


def test_a_sheet_for_each_reader_and_one_of_truth(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["a pilot"]}).to_excel(book, sheet_name="notes", index=False)
        study()[["case", "truth"]].drop_duplicates().to_excel(book, sheet_name="key", index=False)
        for reader, own in study().groupby("reader"):
            own[["condition", "case", "score"]].to_excel(book, sheet_name=reader, index=False)
    assert rows(tmp_path / "t.xlsx") == rows(study())


@pytest.mark.parametrize("options", [{}, {"file_names": "{condition}-{reader}"}])
def test_a_file_for_each_reader_and_condition(tmp_path, options):
    for (reader, condition), own in study().groupby(["reader", "condition"]):
        own[["case", "truth", "score"]].to_csv(tmp_path / f"{condition}-{reader}.csv", index=False)
    assert rows(tmp_path, **options) == rows(study())


def test_a_case_that_the_file_of_truth_lacks_is_named():
    key = study()[["case", "truth"]].drop_duplicates().iloc[1:]
    with pytest.raises(api.InputError, match="case is 'K0', which is not in Table 2"):
        read_table([study().drop(columns="truth"), key])


@pytest.mark.parametrize("words", [("Normal", "Cancer"), ("no lesion", "lesion"), ("B", "M"), (-1, 1)])
def test_truth_in_plain_words(words):
    assert rows(study().assign(truth=study().truth.map(dict(enumerate(words))))) == rows(study())


@pytest.mark.parametrize("words", [("1", "2"), ("nodule", "cancer"), ("A", "B")])
def test_doubtful_truth_asks_for_the_option_that_settles_it(words):
    table = study().assign(truth=study().truth.map(dict(enumerate(words))))
    with pytest.raises(api.InputError, match="--positive"):
        read_table(table)
    assert rows(table, positive=words[1]) == rows(study())


@pytest.mark.parametrize(
    "steps", [["2", "3", "4a", "4B", "5"], ["1%", "2 %", "3%", "4%", "5%"], ["I", "II", "III", "IV", "V"]]
)
def test_ordered_scores(steps):
    assert rows(study().assign(score=study().score.map(dict(enumerate(steps, 1))))) == rows(study())


@pytest.mark.parametrize("steps", [["3", "4a", "4", "4b", "5"], ["never", "rare", "some", "often", "always"]])
def test_a_doubtful_order_is_asked_for(steps):
    table = study().assign(score=study().score.map(dict(enumerate(steps, 1))))
    with pytest.raises(api.InputError, match="--order"):
        read_table(table)
    assert rows(table, order=steps) == rows(study())


@pytest.mark.parametrize(("cell", "cause"), [(None, "truth is blank"), ("maybe", "truth is 'maybe'")])
def test_a_slip_in_the_file_of_truth_names_that_file(cell, cause):
    key = study()[["case", "truth"]].drop_duplicates().astype(object)
    key.loc[3, "truth"] = cell
    with pytest.raises(api.InputError, match=f"Table 2, row 4: {cause}"):
        read_table([study().drop(columns="truth"), key])


def readers_wafroc(source):
    return api.score(source, measure="wafroc").results.dropna(subset="reader").set_index(["condition", "reader"])


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("frocCr", [".xlsx"]),
        ("JT2Rdrs", [".xlsx"]),
        ("synthetic", ["_marks.csv", "_truth.csv"]),
        ("thompson", ["_truth.csv", "_marks.csv"]),
    ],
)
def test_free_response_files_score_as_in_rjafroc(name, parts):
    rows = readers_wafroc([shared(f"reference/froc/{name}{part}") for part in parts])
    answer = expected(f"reference/froc/{name}.expected.json")
    cells = pd.MultiIndex.from_product([answer["n"]["conditions"], answer["n"]["readers"]])
    wanted = np.ravel(answer["fom"]["wAFROC"]["condition_by_reader"])
    assert rows.estimate[cells].to_numpy() == pytest.approx(wanted, abs=1e-9)


def marks_and_lesions():
    """Two readers, of whom neither marked case d."""
    marks = pd.DataFrame({"reader": list("AAABB"), "case": list("abcab"), "lesion": [1, 1, None, 2, None]})
    lesions = pd.DataFrame({"case": list("aabcd"), "lesion": [1, 2, 1, None, None]})
    return marks.assign(rating=[5, 2, 3, 4, 1]), lesions.assign(weight=[0.3, 0.7, 1, None, None])


@pytest.mark.parametrize("row", [0, 2])
def test_one_blank_rating_does_not_make_unmarked_cases_unread(row):
    marks, lesions = marks_and_lesions()
    assert read_table([marks, lesions]).counts.readings == 8
    with pytest.raises(api.InputError, match=f"row {row + 1} .* the rating is blank"):
        read_table([marks.assign(rating=marks.rating.mask(marks.index == row)), lesions])


def test_rows_with_no_rating_say_who_read_what():
    marks, lesions = marks_and_lesions()
    read = pd.DataFrame({"reader": list("AAAABBB"), "case": list("abcdabd")})
    assert read_table([pd.concat([marks, read]), lesions]).counts.readings == 7
    read = read.assign(reader_kind="simulated", truth=read.case.isin(["a", "b"]))
    table = read_table([read, marks, lesions.dropna()])
    assert table.counts.readings == 7
    assert set(table.frame.reader_kind) == {"simulated"}
    assert table.free_response.marks.lesion.count() == 3


def test_a_blank_weight_is_not_zero():
    marks, lesions = marks_and_lesions()
    with pytest.raises(api.InputError, match="row 2: weight is blank"):
        read_table([marks, lesions.assign(weight=[0.3, None, 1, None, None])])


def test_a_row_of_totals_is_no_case(tmp_path):
    marks, lesions = marks_and_lesions()
    (tmp_path / "truth.csv").write_text(lesions.to_csv(index=False) + "Total,,2\n")
    assert read_table([marks, tmp_path / "truth.csv"]).counts.cases == 4


def test_a_workbook_survives_export(tmp_path):
    again = api.export(files("froc-workbook"), "jafroc", tmp_path / "again.xlsx")
    pd.testing.assert_frame_equal(readers_wafroc(again), readers_wafroc(files("froc-workbook")), check_like=True)


def write_jafroc(path, truth, true_marks, false_marks):
    with pd.ExcelWriter(path) as book:
        names = ["ReaderID", "ModalityID", "CaseID"]
        sheets = {
            "Truth": pd.DataFrame(truth, columns=["CaseID", "LesionID", "Weight"]),
            "LL": pd.DataFrame(true_marks, columns=[*names, "LesionID", "LL_Rating"]),
            "NL": pd.DataFrame(false_marks, columns=[*names, "NL_Rating"]),
        }
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name, index=False)
    return path


def test_a_workbook_with_one_mark_for_each_case_and_some_misplaced_is_lroc(tmp_path):
    truth = [(1, 0, 0), (2, 0, 0), (3, 1, 1), (4, 1, 1)]
    path = write_jafroc(tmp_path / "t.xlsx", truth, [(1, 1, 3, 1, 4)], [(1, 1, 1, 1), (1, 1, 2, 3), (1, 1, 4, 2)])
    results = api.score(path)
    assert (results.get("auc").estimate, results.get("lroc").estimate) == (0.75, 0.5)


def test_an_rjafroc_dataset(tmp_path):
    none = -np.inf
    false_marks = np.array([[2, 1], [none, none], [3, none], [none, none]]).reshape(1, 1, 4, 2)
    true_marks = np.array([[4, 1], [none, none]]).reshape(1, 1, 2, 2)
    dataset = {
        "ratings": {"NL": false_marks, "LL": true_marks},
        "lesions": {"perCase": np.array([2, 1]), "weights": np.array([[0.75, 0.25], [1, none]])},
        "descriptions": {"type": "FROC", "modalityID": "CT", "readerID": "A"},
    }
    rdata.write_rda(tmp_path / "t.RData", {"pilot": dataset})
    # Against the two cases without lesions, the three lesions win 2, 1 and ½ of their comparisons.
    assert api.score(tmp_path / "t.RData").get("wafroc").estimate == pytest.approx((0.75 * 2 + 0.25 + 0.5) / 4)


def test_jspsychs_json_is_read_as_its_csv(tmp_path):
    (path,) = files("jspsych-rows")
    pd.read_csv(path).to_json(tmp_path / "t.json", orient="records")
    assert api.score(tmp_path / "t.json").get("pc").estimate == pytest.approx(0.84375)


def test_a_staircase_saved_as_text(tmp_path):
    lines = ["reversalIntensities=\t0.3", "intensities=\t0.5\t0.4\t0.3\t0.4", "responses=\t1\t1\t0"]
    (tmp_path / "p1.dlm").write_text("\n" + "\n".join(lines) + "\n")
    table = read_table(tmp_path / "p1.dlm")
    assert table.frame[["level", "correct"]].to_numpy().tolist() == [[0.5, 1], [0.4, 1], [0.3, 0]]
    assert table.staircase


def test_an_r_workspace_with_a_function_and_an_ordered_factor():
    results = api.score(files("r-workspace"))
    # "Unlikely" and "surely" against "surely not" and "maybe" win three of four pairs. One more answer is NA.
    assert results.get("auc").estimate == 0.75
    assert any(note.endswith("are not used: tools.") for note in results.notes)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_row_names_as_r_writes_them(tmp_path, separator):
    table = study().set_axis([str(row + 1) for row in range(72)])
    table.to_csv(tmp_path / "table.txt", sep=separator, index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    assert rows(tmp_path / "table.txt") == rows(study())
    (tmp_path / "padded.txt").write_text((tmp_path / "table.txt").read_text().replace("\n", " \n"))
    assert rows(tmp_path / "padded.txt") == rows(study())
    table.to_csv(tmp_path / "table.txt", sep=separator, index_label=False)
    with pytest.raises(api.InputError, match=r"row\.names = FALSE"):
        read_table(tmp_path / "table.txt")


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("has_row_names", [True, False])
def test_empty_cells_and_remarks_as_r_writes_them(tmp_path, separator, has_row_names):
    cells = [
        ["1", "", "0", "3", '"a 5\\" \\"blob\\" here"'],
        ["2", "61", "1", "", '"two\nlines"'],
        ["3", "", "1", "4", '"C:\\scans\\new"'],
        ["4", "58", "0", "1", '""'],
    ]
    lines = [['"case"', '"age"', '"truth"', '"score"', '"notes"']]
    lines += [[f'"{row[0]}"'] * has_row_names + row for row in cells]
    (tmp_path / "table.txt").write_text("".join(separator.join(line) + "\n" for line in lines))
    frame = read_table(tmp_path / "table.txt").frame
    assert frame[["case", "truth", "score"]].to_numpy().tolist() == [["1", 0, 3], ["3", 1, 4], ["4", 0, 1]]


def test_a_column_for_each_reader_as_r_writes_it(tmp_path):
    (tmp_path / "table.txt").write_text('"truth" "Lee" "Kim"\n"img1" 0 2 5\n"img2" 1 4 3\n')
    assert read_table(tmp_path / "table.txt", score_columns=["Lee", "Kim"]).frame["score"].tolist() == [2, 4, 5, 3]


def test_headers_of_a_reader_and_a_condition_are_asked_for_a_pattern():
    table = pd.DataFrame({"case": [1, 2], "truth": [0, 1]}).assign(lee_ct=1, kim_ct=2, lee_mr=3, kim_mr=4)
    with pytest.raises(api.InputError, match=r"add --score-columns '\{reader\}_\{condition\}' or"):
        read_table(table)


def test_a_decimal_comma_is_no_sign_of_row_names(tmp_path):
    (tmp_path / "table.csv").write_text('"case","truth","score"\n"a",0,1,5\n"b",1,2,5\n')
    with pytest.raises(api.InputError, match="decimal comma"):
        read_table(tmp_path / "table.csv")


def test_a_sheet_for_each_reader_beside_one_of_truth(tmp_path):
    table = study().replace({"R1": "Dr A", "R2": "Dr B", "R3": "Dr C"})
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        table[["case", "truth"]].drop_duplicates().to_excel(book, sheet_name="Key", index=False)
        for reader, own in table.groupby("reader"):
            own.pivot(index="case", columns="condition", values="score").to_excel(book, sheet_name=reader)
    with pytest.raises(api.InputError, match=r"sheet Dr A .* --score-columns ct,mr --file-names '\{reader\}'\.$"):
        read_table(tmp_path / "book.xlsx")
    assert rows(tmp_path / "book.xlsx", score_columns=["ct", "mr"], file_names="{reader}") == rows(table)
