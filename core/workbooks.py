"""Excel and OpenDocument workbooks, turned into delimited text so that they are read as any other table is."""

import csv
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from readerlab.core import limits
from readerlab.core.delimited import HeaderTest, find_header
from readerlab.core.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula that a program wrote, and that no spreadsheet has yet worked out."""
_Place = tuple[int, int]
# A formula whose result is empty text has no value either, but its cell has the type `str`.
_FORMULA_WITHOUT_VALUE = re.compile(rb'<c (?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def read_worksheets(path: Path) -> dict[str, str]:
    """Each sheet of a workbook as tab-separated text, by name. A failed formula gives its error, such as #REF!."""
    # Only workbooks should pay for this import.
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    limits.require_file(path, limits.TABLE_BYTES // 10)
    lists_merges = path.suffix.lower() != ".ods"  # The library can't find them there.
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets, merged = {}, {}
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=lists_merges)
                sheets[name] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                merged[name] = sheet.merged_cell_ranges if lists_merges else []
        if _has_uncalculated_formulas(path):
            _mark_uncalculated(path, sheets)
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} can't be read as a workbook ({error}). Save it again, or as CSV.") from None
    texts = {}
    for name, rows in sheets.items():
        _fill_down(rows, merged[name])
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        for row in rows:
            writer.writerow(cell.value if isinstance(cell, CellError) else _as_shown(cell) for cell in row)
        texts[name] = text.getvalue()
    return texts


def _has_uncalculated_formulas(path: Path) -> bool:
    """Looking first spares other workbooks a second reading, which takes ten times as long."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return False
    with zipfile.ZipFile(path) as book:
        sheets = (book.read(name) for name in book.namelist() if name.startswith("xl/worksheets/"))
        return any(b"</f>" in xml and _FORMULA_WITHOUT_VALUE.search(xml) for xml in sheets)


def _mark_uncalculated(path: Path, sheets: dict[str, list[list[Any]]]) -> None:
    """Calamine gives such a formula as an empty cell, which would pass for an answer that was not given."""
    import openpyxl

    for sheet in openpyxl.load_workbook(path).worksheets:
        rows = sheets[sheet.title]
        places = [(cell.row - 1, cell.column - 1) for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
        width = max([*map(len, rows), *(column + 1 for _, column in places)], default=0)
        rows += [[] for _ in range(len(rows), places[-1][0] + 1 if places else 0)]
        for row in rows:
            row += [""] * (width - len(row))
        for line, column in places:
            if rows[line][column] == "":
                rows[line][column] = UNCALCULATED


def _fill_down(rows: list[list[Any]], merged: Sequence[tuple[_Place, _Place]]) -> None:
    """A cell that is merged over several rows is stored only in the first, but stands for them all."""
    # Cells are merged sideways only in titles and headers, whose second row must stay as it is.
    header_rows = {top for (top, left), (_, right) in merged if right > left}
    for (top, column), (bottom, _) in merged:
        if top not in header_rows:
            for row in rows[top + 1 : bottom + 1]:
                row[column : column + 1] = rows[top][column : column + 1]


def _as_shown(cell: object) -> object:
    """A workbook stores case 12 as 12.0, and may wrap a header over two lines."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    return cell


def choose_worksheet(path: Path, worksheets: dict[str, str], expected: HeaderTest) -> str:
    """The text of the one sheet whose header has the most expected names."""
    matches = {name: find_header(text, expected).matches for name, text in worksheets.items() if text.strip()}
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1:
        raise InputError(
            f"{path}: any of the sheets {', '.join(best)} could be the table. Keep one, or save each as CSV."
        )
    return worksheets[best[0]] if best else ""
