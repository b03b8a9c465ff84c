"""The layouts in which programs and people save responses. To add one, write its reader and list it in `LAYOUTS`."""

from collections.abc import Callable
from dataclasses import dataclass

from readerlab.study.tables import builder, imrmc, jspsych, lrc, roles, staircases, viewdex, wide
from readerlab.study.tables.long import read_long
from readerlab.study.tables.source import LongTable, TableSource


@dataclass(frozen=True)
class TableLayout:
    """One way of saving responses: how to tell it from its text or headers, and how to turn it into the long table."""

    recognises: Callable[[TableSource], bool]
    read: Callable[[TableSource], LongTable]


LAYOUTS = (
    TableLayout(imrmc.is_imrmc, imrmc.read_imrmc),
    TableLayout(lrc.is_lrc, lrc.read_lrc),
    TableLayout(viewdex.is_viewdex_log, viewdex.read_viewdex_log),
    TableLayout(jspsych.is_jspsych_file, jspsych.read_jspsych_file),
    TableLayout(staircases.is_saved_staircase, staircases.read_saved_staircase),
    TableLayout(staircases.is_builder_staircase, staircases.read_builder_staircase),
    TableLayout(builder.is_builder_file, builder.read_builder_file),
    TableLayout(imrmc.has_truth_rows, imrmc.read_truth_rows),
    TableLayout(wide.is_wide, wide.read_wide),
)
"""Tried in order. What none of them recognises is taken to be a long table already."""


def holds_readings(source: TableSource) -> bool:
    """Whether a source has readers' answers, in any layout."""
    return not source.roles.isdisjoint(roles.ANSWERS) or any(layout.recognises(source) for layout in LAYOUTS)


def read_layout(source: TableSource) -> LongTable:
    """A source's long table, whatever its layout."""
    for layout in LAYOUTS:
        if layout.recognises(source):
            return layout.read(source)
    return read_long(source)
