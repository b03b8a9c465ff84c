"""A formula that failed never passes for a blank or a name, and a workbook is read as the CSV saved from it."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from readerlab import api
from readerlab.core.errors import InputError
from readerlab.core.sheets import read_sheet

ERRORS = ["#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"]
RATINGS = pd.DataFrame({"reader": "A", "case": range(8), "truth": [0, 1] * 4, "score": [1, 3, 2, 2, 4, 5, 1, 4]})
LESIONS = pd.DataFrame({"case": ["a", "b", "c", "d"], "lesion": [1, 1, None, None]})
MARKS = pd.DataFrame({"reader": "A", "case": ["a", "b", "c", "d"], "lesion": [1, 1, None, None], "score": [4, 2, 3, 1]})


def write_csv(table, path):
    table.to_csv(path.with_suffix(".csv"), index=False)
    return path.with_suffix(".csv")


def write_xlsx(table, path):
    book = openpyxl.Workbook()
    for row in [table.columns, *table.to_numpy(object)]:
        book.active.append([None if pd.isna(value) else value for value in row])
    for row in book.active.iter_rows():
        for cell in row:
            if str(cell.value).startswith("#"):
                cell.data_type = "e"
    book.save(path.with_suffix(".xlsx"))
    return path.with_suffix(".xlsx")


def ods_cell(value):
    if pd.isna(value):
        return "<table:table-cell/>"
    if str(value).startswith("#"):  # As LibreOffice stores it.
        kind = 'table:formula="of:=1/0" office:value-type="string" office:string-value="" calcext:value-type="error"'
    elif isinstance(value, str):
        kind = 'office:value-type="string"'
    else:
        kind = f'office:value-type="float" office:value="{value}"'
    return f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"


def write_ods(table, path):
    rows = [table.columns, *table.to_numpy(object)]
    cells = "".join(f"<table:table-row>{''.join(map(ods_cell, row))}</table:table-row>" for row in rows)
    sheet = f'<office:spreadsheet><table:table table:name="Sheet">{cells}</table:table></office:spreadsheet>'
    names = [f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")]
    names.append('xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"')
    with zipfile.ZipFile(path.with_suffix(".ods"), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f"<office:body>{sheet}</office:body>"
        book.writestr("content.xml", f"<office:document-content {' '.join(names)}>{body}</office:document-content>")
    return path.with_suffix(".ods")


every_format = pytest.mark.parametrize("write", [write_csv, write_xlsx, write_ods])


def with_cell(table, column, value):
    """The table with one cell replaced, in row 3 of a spreadsheet."""
    table = table.astype(object)
    table.loc[1, column] = value
    return table


@every_format
@pytest.mark.parametrize("error", ERRORS)
def test_a_failed_score_is_no_unanswered_trial(tmp_path, write, error):
    with pytest.raises(InputError, match="where a formula fails") as refusal:
        api.score(write(with_cell(RATINGS, "score", error), tmp_path / "ratings"))
    assert f"row 3: score is '{error}'" in str(refusal.value)


@every_format
@pytest.mark.parametrize(("column", "options"), [("case", {}), ("truth", {}), ("truth", {"positive": "1"})])
def test_other_columns_are_refused_alike(tmp_path, write, column, options):
    with pytest.raises(InputError, match=f"row 3: {column} is '#REF!', which a spreadsheet writes"):
        api.score(write(with_cell(RATINGS, column, "#REF!"), tmp_path / "ratings"), **options)


@every_format
def test_a_failed_lesion_is_neither_absent_nor_a_name(tmp_path, write):
    marks = write(MARKS, tmp_path / "marks")
    assert api.score([marks, write(LESIONS, tmp_path / "truth")]).get("wafroc").estimate == 0.75
    with pytest.raises(InputError, match="row 3: lesion is '#REF!'"):
        api.score([marks, write(with_cell(LESIONS, "lesion", "#REF!"), tmp_path / "truth")])


@every_format
def test_a_failed_column_of_a_wide_table_is_named(tmp_path, write):
    wide = RATINGS.drop(columns="reader").rename(columns={"score": "R1"}).assign(R2=RATINGS["score"])
    with pytest.raises(InputError, match=r"(?i)row 3: R2 is '#VALUE!'"):
        api.score(write(with_cell(wide, "R2", "#VALUE!"), tmp_path / "wide"))


@every_format
def test_not_available_is_a_blank_and_an_unused_column_may_fail(tmp_path, write):
    table = with_cell(RATINGS, "score", "#N/A").assign(ratio=["#DIV/0!", *np.arange(7.0)])
    results = api.score(write(table, tmp_path / "ratings"))
    # 2, 5 and 4 against 1, 2, 4 and 1 win 2.5, 4 and 3.5 times.
    assert results.get("auc").estimate == pytest.approx(10 / 12)


@pytest.mark.parametrize("error", ["#BEZUG!", "#¡VALOR!", "#NOM?"])
def test_errors_in_other_languages(tmp_path, error):
    sheet = read_sheet(write_csv(with_cell(LESIONS, "lesion", error), tmp_path / "truth"), ["case"])
    with pytest.raises(InputError, match="formula fails"):
        sheet.text("lesion")


def test_a_name_may_have_a_hash_in_it(tmp_path):
    names = ["#1", "#A", "see #REF!", "#a?"]
    sheet = read_sheet(write_csv(LESIONS.assign(lesion=names), tmp_path / "truth"), ["case"])
    assert list(sheet.names("lesion")) == names


def test_a_formula_that_was_never_calculated_is_no_unanswered_trial(tmp_path):
    with pytest.raises(InputError, match="row 3: score is a formula that has not been calculated"):
        api.score(write_xlsx(with_cell(RATINGS, "score", "=1+2"), tmp_path / "ratings"))
    with pytest.raises(InputError, match=r"row 10: .* has not been calculated"):
        api.score(write_xlsx(pd.concat([RATINGS, RATINGS[:1].map(lambda _: "=A1")]), tmp_path / "ratings"))
    unused = write_xlsx(RATINGS.assign(twice="=2*D2"), tmp_path / "ratings")
    assert api.score(unused).get("auc").estimate == api.score(RATINGS).get("auc").estimate


def test_a_formula_whose_result_is_empty_text_is_a_blank(tmp_path):
    path = write_xlsx(with_cell(RATINGS, "score", '=""'), tmp_path / "written")
    with zipfile.ZipFile(path) as written, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in written.namelist():
            saved.writestr(name, written.read(name).replace(b'<c r="D3">', b'<c r="D3" t="str">'))
    assert api.score(tmp_path / "saved.xlsx").get("auc").estimate == pytest.approx(10 / 12)
