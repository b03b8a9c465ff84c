"""Delimited text as people save it: any separator, a title above the header, blank rows, and files joined together."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.text import column_key, read_text
from readerlab.core.types import Array

HeaderTest = Callable[[str], bool]
"""Picks out some headers, given as `column_key` spells them."""

_SEPARATORS = (",", ";", "\t", "|", " ")
_LINES_SEARCHED = 100
_COMMENT_MARKS = ("#", "%")
_FOOTER = re.compile(r"```|(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(median|sd|std|stdev|sem?|min|max|count|n|auc|sensitivity|specificity):?", re.IGNORECASE)
"""Labels that are a footer's only below its first row, since `SD` or `Max` may be a reader."""
_COMMENT = re.compile(r"^[#%]+(?:[ \t][^\n]*|[-=#%]*)\r?$", re.MULTILINE)
_ROW = re.compile(r'(?:"[^"]*"|[^"\n])+')
_HEADER_FROM_R = re.compile(r'"[^"\n]*"([ \t])"[^"\n]*"(?:\1"[^"\n]*")*\r?\n')
_ESCAPED_QUOTE = re.compile(r'\\"(?![\t\r\n]|\Z)')


@dataclass(frozen=True)
class Header:
    """A line of text read as a table's header. Lines count from 0, and `matches` is how many names were expected.

    `titles` are its cells as they are written, and `above` and `below` are those of the lines next to it.
    """

    line: int
    separator: str
    names: list[str]
    matches: int
    titles: list[str] = field(default_factory=list)
    above: list[str] = field(default_factory=list)
    below: list[str] = field(default_factory=list)

    @property
    def is_continued(self) -> bool:
        """Whether the line below is a second row of headers, with words where this one has merged cells."""
        under_blanks = [cell for title, cell in zip(self.titles, self.below, strict=False) if cell and not title]
        return bool(under_blanks) and not self.below[0] and all(cell[0].isalpha() for cell in self.below if cell)

    @property
    def merit(self) -> tuple[int, bool, int]:
        """The best header has the most expected names, then a real separator, then the most names."""
        return self.matches, self.separator != " ", sum(name != "" for name in self.names)


def read_delimited(path: Path) -> str:
    """A table's text. What R's `write.table` wrote is turned into tab-separated text with quotes as in CSV."""
    text = read_text(path, limits.TABLE_BYTES)
    from_r = _HEADER_FROM_R.match(text)
    if not from_r:
        return text
    pieces = _ESCAPED_QUOTE.sub('""', text).split('"')
    # Every other piece is outside the quotes. Two spaces there hold an empty cell, and are no padding.
    pieces[::2] = [piece.replace(from_r[1], "\t") for piece in pieces[::2]]
    return '"'.join(pieces)


def find_header(text: str, expected: HeaderTest) -> Header:
    """The line near the top, and the separator, that give the most expected names."""
    headers = []
    lines = text[: 2**20].replace("\xa0", " ").split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            if separator not in line and separator != ",":
                continue
            cells = split_cells(line, separator)
            if (
                len(cells) > 1
                and cells[0] in _COMMENT_MARKS
                and (separator == " " or _is_wider(lines, number, separator))
            ):
                cells = cells[1:]  # The mark of a comment stands above no column.
            names = [column_key(cell) for cell in cells]
            matches = sum(expected(name) for name in set(names))
            if separator == " " and 2 * matches <= len(names) and not line.startswith(_COMMENT_MARKS):
                matches = 0  # The words of a title must not pass for a header.
            titles = [cells[0].lstrip("#% "), *cells[1:]] if cells else []
            header = Header(number, separator, names, matches, titles)
            if separator == " " and line.startswith(_COMMENT_MARKS):
                header = _fitted_to_rows(header, lines)
            headers.append(header)
    best = max(headers, key=lambda header: header.merit, default=Header(0, ",", [], 0))
    if _has_row_names(best, lines):
        best = replace(best, names=["", *best.names], titles=["", *best.titles])
    above, _, below = ["", *lines, ""][best.line : best.line + 3]
    return replace(best, above=split_cells(above, best.separator), below=split_cells(below, best.separator))


def _has_row_names(header: Header, lines: list[str]) -> bool:
    """R's `write.table` quotes its headers, and begins each row with a quoted name that has no header."""
    text = "\n".join(lines[header.line :])
    if text.count('"') % 2:
        text = text.rpartition('\n"')[0]  # The lines end within a remark of several.
    filled = [row.rstrip(" \r") for row in _ROW.findall(text) if row.strip()]
    if len(filled) < 2 or not all(line.startswith('"') for line in filled):
        return False
    titles, *rows = (split_cells(line, header.separator) for line in filled)
    if any(len(row) != len(titles) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    names = {row[0] for row in rows}
    # Between commas, the extra cell could also come from a decimal comma.
    return len(names) == len(rows) and (header.separator != "," or all(map(str.isdecimal, names)))


def split_cells(line: str, separator: str) -> list[str]:
    """One line's cells, trimmed."""
    try:
        cells = next(csv.reader([line.strip("\r")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _first_row(lines: list[str], header_line: int) -> str:
    below = (line.strip() for line in lines[header_line + 1 :])
    return next((line for line in below if line and not _COMMENT.fullmatch(line)), "")


def _is_wider(lines: list[str], header_line: int, separator: str) -> bool:
    return len(split_cells(lines[header_line], separator)) > len(split_cells(_first_row(lines, header_line), separator))


def _fitted_to_rows(header: Header, lines: list[str]) -> Header:
    """A comment is a header only if the rows have a cell for each of its words, whatever separates those."""
    row, words = _first_row(lines, header.line), [title for title in header.titles if title]
    for separator in ("\t", ";", ",", " "):
        if len(split_cells(row, separator)) == len(words) and re.search(r"\d", row):
            return replace(header, separator=separator)
    return replace(header, matches=header.matches if 2 * header.matches > len(words) else 0)


def distinct_names(source: str, names: Iterable[str], expected: HeaderTest) -> list[str]:
    """A name for every column. Blank and repeated headers get one that begins with an underscore."""
    distinct: dict[str, None] = {}
    for position, name in enumerate(names):
        if name in distinct and expected(name):
            raise InputError(f"{source} has two columns named '{name}'. Rename or remove one.")
        distinct[name if name and name not in distinct else f"_{position}"] = None
    return list(distinct)


def read_rows(source: str, text: str, header: Header, expected: HeaderTest, holds_text: HeaderTest) -> pd.DataFrame:
    """The rows below a header, indexed by the row numbers that a spreadsheet shows."""
    if not any(header.names):
        raise InputError(f"{source} is empty.")
    if len(header.names) > limits.TABLE_COLUMNS:
        raise InputError(f"{source} has {len(header.names):,} columns, past the limit of {limits.TABLE_COLUMNS:,}.")
    # One more column than the header has catches rows that are too long.
    names = distinct_names(source, [*header.names, ""], expected)
    lines = text.split("\n", header.line + 1)
    body = lines[-1] if len(lines) > header.line + 1 else ""
    if any(line.startswith(("# ", "% ")) for line in lines[: header.line + 1]):
        body = _COMMENT.sub("", body)
    body = _without_footer(body, header.separator)
    # A blank row of the full width stands in for the header. Otherwise pandas takes the width from the first row.
    blank_row = header.separator * len(header.names) + "\n"
    try:
        frame = pd.read_csv(
            io.BytesIO((blank_row + body).encode()),
            sep=header.separator,
            names=names,
            dtype={name: object for name in names if holds_text(name)},
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        place = source + _row_named_in(error, header)
        raise InputError(f"{place}: more cells than the header has, or a quotation mark left open.") from None
    frame.index = frame.index + header.line + 1
    extra = frame.pop(names[-1])
    if (too_long := extra.first_valid_index()) is not None:
        cause = "Is a decimal comma unquoted?" if header.separator == "," else "Does a column lack its header?"
        if extra.count() == frame[names[0]].count() == frame[names[0]].nunique() > 1:
            cause += " If the rows begin with R's row names, write the table with row.names = FALSE."
        raise InputError(f"{source}, row {too_long}: more cells than the header has. {cause}")
    padding = np.union1d(_blank_rows(frame), _repeated_headers(frame, [name for name in frame if expected(name)]))
    if len(padding) == len(frame):
        raise InputError(f"{source} has no rows below its header.")
    return frame.drop(frame.index[padding]) if len(padding) > 1 else frame.iloc[1:]


def _without_footer(body: str, separator: str) -> str:
    """Without last rows of totals, or the fence of a table that was copied from a page. Either would pass for data."""
    kept = above = body
    while start := above.rfind("\n", 0, len(above.rstrip(f" \r\n{separator}"))) + 1:
        label = next(filter(None, split_cells(above[start:].partition("\n")[0], separator)), "")
        if not _FOOTER.fullmatch(label) and not _STATISTIC.fullmatch(label):
            break
        above = above[:start]
        if f"\n{label}{separator}" in f"\n{above}":
            break
        if _FOOTER.fullmatch(label):
            kept = above
    return kept


def _row_named_in(error: Exception, header: Header) -> str:
    """pandas gives the place only in its message, where lines count from 1 and rows from 0."""
    found = re.search(r"(line|row) (\d+)", str(error))
    if found is None:
        return ""
    first = 1 if found[1] == "row" else 0
    return f", row {int(found[2]) + header.line + first}"


def _blank_rows(frame: pd.DataFrame) -> Array:
    rows = np.arange(len(frame))
    # Numbers are the quickest to rule rows out.
    for name in frame.select_dtypes("number"):
        rows = rows[np.isnan(frame[name].to_numpy()[rows])]
    for name in frame.select_dtypes(exclude="number"):
        cells = frame[name].iloc[rows]
        rows = rows[cells.isna() | (cells.astype(str).str.strip() == "")]
    return rows


def _repeated_headers(frame: pd.DataFrame, names: list[str]) -> Array:
    """The rows at which the header recurs, in files that were joined."""
    if not names or any(pd.api.types.is_numeric_dtype(frame[name]) for name in names):
        return np.arange(0)
    rows = np.arange(len(frame))
    for name in names:
        cells = frame[name].iloc[rows]
        spellings = [cell for cell in cells.dropna().unique() if column_key(str(cell)) == name]
        rows = rows[cells.isin(spellings)]
    return rows
