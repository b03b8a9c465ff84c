"""The tables in a file. A text file is one table, and a workbook or an R data file may hold several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from readerlab.core.delimited import read_delimited
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import listed, name_key
from readerlab.core.workbooks import WORKBOOK_SUFFIXES, read_worksheets
from readerlab.study.tables import jafroc, r_data
from readerlab.study.tables.layouts import holds_readings
from readerlab.study.tables.source import Origin, TableSource
from readerlab.study.tables.stacked_headers import with_one_header_row
from readerlab.study.tables.truth_files import holds_truth


def open_file(
    path: Path, blank: TableSource, wanted: Sequence[str], notes: list[str], is_alone: bool
) -> list[TableSource]:
    """A file's tables, each with the options of `blank`. `wanted` names sheets. Adds to `notes`.

    A file that `is_alone` must hold the readings, while one of several may give only the truth.
    """
    source = replace(blank, name=str(path), origin=Origin(path.absolute().with_suffix("").as_posix()))
    suffix = path.suffix.lower()
    if suffix in r_data.SUFFIXES:
        objects = r_data.read_objects(path, notes)
        objects = {name: objects[name] for name in _named(objects, wanted)}
        studies = [name for name, value in objects.items() if r_data.is_rjafroc_dataset(value)]
        if studies and len(objects) > 1:
            raise InputError(f"{path} holds {listed(objects)}. Pick one, as in --sheet {studies[0]}.")
        if studies:
            return r_data.rjafroc_sources(source, objects[studies[0]], notes)
        return _chosen(source, {name: source.holding(frame) for name, frame in objects.items()}, notes, is_alone)
    if suffix in WORKBOOK_SUFFIXES:
        texts = {name: text for name, text in read_worksheets(path).items() if text.strip()}
        sheets = {name: with_one_header_row(replace(source, text=texts[name])) for name in _named(texts, wanted)}
        if jafroc.is_jafroc_workbook(sheets):
            return jafroc.workbook_sources(sheets, notes)
        return _chosen(source, sheets, notes, is_alone)
    return [with_one_header_row(replace(source, text=read_delimited(path)))]


def _named(sheets: dict[str, object] | dict[str, str], wanted: Sequence[str]) -> list[str]:
    by_key = {name_key(name): name for name in sheets}
    for name in wanted:
        if name_key(name) not in by_key:
            raise unknown("sheet", name, sheets)
    return [by_key[name_key(name)] for name in wanted] or list(sheets)


def _chosen(file: TableSource, sheets: dict[str, TableSource], notes: list[str], is_alone: bool) -> list[TableSource]:
    """The sheets that hold readings or truth. Without any, the likeliest sheet, whose error says what it lacks."""
    if len(sheets) <= 1:
        return list(sheets.values()) or [file]
    readings = [name for name, sheet in sheets.items() if holds_readings(sheet)]
    # Beside readings of cases, a sheet with scores and no cases is a summary.
    fullest: set[str] = max((sheets[name].roles for name in readings), key=len, default=set())
    if "case" in fullest:
        readings = [name for name in readings if sheets[name].roles & {"case", "patient"}]
    truths = [name for name, sheet in sheets.items() if holds_truth(sheet)]
    if is_alone and truths and not readings:
        # The scores are under headers that we don't know, and it is their sheets that the error must name.
        readings = [name for name, sheet in sheets.items() if name not in truths and sheet.header.matches]
    if readings and all("truth" in sheets[name].roles for name in readings):
        truths = [name for name in truths if sheets[name].roles - fullest]
    used = readings + truths or [max(sheets, key=lambda name: sheets[name].header.matches)]
    if unused := [name for name in sheets if name not in used]:
        notes.append(f"Sheets of {file.name} that are not used: {listed(unused)}.")
    return [
        replace(
            sheets[name],
            name=f"{file.name}, sheet {name}",
            origin=Origin(file.origin.file, name if len(readings) > 1 else ""),
        )
        for name in used
    ]
