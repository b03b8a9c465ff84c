"""How a section of the report is defined: one decorated function, in any module of `report.sections`."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part

SectionWriter = Callable[[ReportContents], Iterator[Part]]

OPENING = ""
"""The heading of the parts that come first, under the page's title."""

METHODS = "Methods"
"""The heading of the text for a paper. The works that it cites are listed at its end."""

_PACKAGE = "readerlab.report.sections"


@dataclass(frozen=True)
class ReportSection:
    """A function that yields parts of the page, and where they go."""

    heading: str
    position: int
    write: SectionWriter


SECTIONS: list[ReportSection] = []


def section(heading: str, position: int) -> Callable[[SectionWriter], SectionWriter]:
    """Put a function's parts in every report. It yields nothing where it doesn't apply.

    Sections come in order of `position`. Several may share a heading, and then one can fail without the others.
    """

    def register(write: SectionWriter) -> SectionWriter:
        SECTIONS.append(ReportSection(heading, position, write))
        return write

    return register


def all_sections() -> list[ReportSection]:
    """Every section, in the page's order."""
    for module in pkgutil.iter_modules(importlib.import_module(_PACKAGE).__path__):
        importlib.import_module(f"{_PACKAGE}.{module.name}")
    return sorted(SECTIONS, key=lambda section: section.position)
