"""The layouts in which programs and people save responses. To add one, write its reader and list it in `LAYOUTS`."""

from collections.abc import Callable
from dataclasses import dataclass

from readerlab.core.errors import InputError
from readerlab.core.text import listed
from readerlab.study.tables import builder, imrmc
from readerlab.study.tables.source import LongTable, TableSource

_WANTED = (
    "readerlab needs one row for each reading, under a header with reader, case, truth and score for ratings, "
    "or reader, case and correct for forced choices."
)


@dataclass(frozen=True)
class TableLayout:
    """One way of saving responses: how to tell it, and how to turn it into the long table."""

    recognises: Callable[[TableSource], bool]
    read: Callable[[TableSource], LongTable]


def _read_long(source: TableSource) -> LongTable:
    sheet = source.sheet
    if not any(source.columns.recognises(header) for header in sheet.headers):
        raise InputError(
            f"{source.name} has no header that readerlab knows. Its fullest row reads: {listed(sheet.headers)}. "
            f"{_WANTED} Map other names with --column, as in --column reader=who."
        )
    return LongTable.of(sheet, source.columns.assign(sheet))


def _unsupported(kind: str) -> Callable[[TableSource], LongTable]:
    def refuse(source: TableSource) -> LongTable:
        raise InputError(f"{source.name} is {kind}, which can't be read. {_WANTED} Save that as CSV.")

    return refuse


def _is_jafroc_workbook(source: TableSource) -> bool:
    sheets = {name.lower() for name in source.worksheets}
    return {"truth", "tp", "fp"} <= sheets or {"truth", "ll", "nl"} <= sheets


def _refuse_jafroc_workbook(source: TableSource) -> LongTable:
    raise InputError(
        f"{source.name} is a JAFROC workbook. That layout and free response (FROC) are not supported. "
        "If it has one rating for each case, save those as CSV, with reader, condition, case, truth and score."
    )


LAYOUTS = (
    TableLayout(lambda source: source.suffix in (".rdata", ".rda", ".rds"), _unsupported("an R data file")),
    TableLayout(lambda source: source.suffix == ".lrc", _unsupported("an OR-DBM MRMC file")),
    TableLayout(_is_jafroc_workbook, _refuse_jafroc_workbook),
    TableLayout(imrmc.is_imrmc, imrmc.read_imrmc),
    TableLayout(builder.is_builder_file, builder.read_builder_file),
)
"""Tried in order. What none of them recognises is taken to be a long table already."""


def read_layout(source: TableSource) -> LongTable:
    """A source's long table, whatever its layout."""
    for layout in LAYOUTS:
        if layout.recognises(source):
            return layout.read(source)
    return _read_long(source)
