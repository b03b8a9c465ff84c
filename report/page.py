"""The report's page, with its figures and tables in a folder beside it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path

import jinja2

from readerlab.core.disk import write_whole
from readerlab.core.outputs import OwnedFiles
from readerlab.core.workers import report_progress
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Attached, Part, report_style
from readerlab.report.sections import checks, curves, estimates, fits, images, methods, summary

SECTIONS: dict[str, Callable[[ReportContents], Iterator[Part]]] = {
    "": summary.answer,
    "Images": images.examples,
    "Scores": summary.scores,
    "Sweep": summary.sweep,
    "Curves": curves.operating_curves,
    "Differences": summary.differences,
    "Estimates": estimates.estimation_errors,
    "Psychometric functions": curves.psychometric_functions,
    "Detectability": images.detectability_maps,
    "Fitted observers": fits.fitted_observers,
    "Reader checks": checks.reader_checks,
    "Methods": methods.methods,
}


def _split_interval(cell: object) -> tuple[str, str]:
    """An interval goes under its estimate, which keeps tables narrow."""
    found = re.fullmatch(r"(-?[\d.e+-]+) \((\S+ to \S+)\)", str(cell))
    return (found[1], found[2]) if found else (str(cell), "")


def write_page(contents: ReportContents, title: str, description: str, path: Path, inputs: list[Path]) -> None:
    sections, files = {}, dict[str, bytes]()
    with report_style():
        for done, (heading, build) in enumerate(SECTIONS.items()):
            report_progress("Drawing the report", done, len(SECTIONS))
            if parts := list(build(contents)):
                sections[heading] = parts
                files |= {
                    name: content
                    for part in parts
                    if isinstance(part, Attached)
                    for name, content in part.files.items()
                }
    report_progress("Drawing the report", len(SECTIONS), len(SECTIONS))
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True, trim_blocks=True
    )
    simulated = bool(contents.readers) and contents.panel.averaged == "simulated"
    about = {"title": title, "description": description, "date": date.today(), "simulated": simulated}
    page = template.render(sections=sections, split_interval=_split_interval, **about)
    OwnedFiles(path.with_suffix("")).replace(files, inputs)
    write_whole(path, page)
