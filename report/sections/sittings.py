"""How each sitting was shown: its front end, browser, screen and frame times."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd

from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportTable
from readerlab.report.section import section
from readerlab.report.wording import BLANK

_MOST_UNFOLDED = 12


@section("Reader checks", position=105)
def sittings(contents: ReportContents) -> Iterator[Part]:
    """A row for each time that a person sat down to read."""
    rows = [
        _row(reader, number, details)
        for reader, file in contents.reader_files.items()
        if file.kind == "human" and reader in contents.readers
        for number, details in enumerate(file.sittings(), 1)
        if "window" in details
    ]
    if not rows:
        return
    table = pd.DataFrame(rows).dropna(axis=1, how="all")
    caption = "Each sitting's front end and screen as it began. Sizes are in the screen's own pixels."
    yield ReportTable("screens", table.map(_cell_text), table, caption, folded=len(rows) > _MOST_UNFOLDED)


def _row(reader: str, number: int, details: dict[str, Any]) -> dict[str, Any]:
    frame_ms = details.get("frame_ms") or {}
    return {
        "reader": reader,
        "sitting": number,
        "began (UTC)": details["started"][:16].replace("T", " "),
        "front end": details.get("front_end", "window"),
        "browser": details.get("browser"),
        "window": _size(details["window"]),
        "screen": _size(details.get("screen")),
        "pixel ratio": details.get("device_pixel_ratio"),
        "refresh (Hz)": details.get("refresh_hz"),
        "median frame (ms)": frame_ms.get("median"),
        "longest frame (ms)": frame_ms.get("longest"),
    }


def _size(size: list[int] | None) -> str | None:
    return f"{size[0]} × {size[1]}" if size else None


def _cell_text(value: object) -> str:
    if pd.isna(value):
        return BLANK
    return f"{value:.3g}" if isinstance(value, float) else str(value)
