"""`report`: gather what is needed, then write the page and its figures and tables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from ...protocols.errors import InputError
from ...study.disk import PathLike, write_whole
from ...study.folder import open_study
from ...study.outputs import OwnedFiles, claim_file
from ...study.tables import table_paths
from ...study.workers import Workers, report_progress
from ..evidence import Evidence, gather, is_study, single, study_evidence, under_protocol
from ..fitting.command import fit, fit_table
from ..fitting.results import FitResults
from ..observing import run_observers
from ..scoring import score_evidence
from . import checks, curves, estimates, fits, images, methods, summary
from .material import Material
from .parts import Attached, Part, report_style

if TYPE_CHECKING:
    from ...protocols.loading import ProtocolLike
    from ..evidence import Source

SECTIONS: dict[str, Callable[[Material], Iterator[Part]]] = {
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
_FEWEST_TO_FIT = 50


def report(
    source: Source,
    out: PathLike | None = None,
    *,
    protocol: ProtocolLike | None = None,
    columns: Mapping[str, str] | None = None,
    method: str = "jackknife",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Write one offline HTML page on a study or a table, first running any observers that have no current results.

    Its figures and tables also go into a folder of the same name beside it.
    """
    source = single(source)
    inputs = [] if is_study(source) or isinstance(source, pd.DataFrame) else table_paths(source)
    if is_study(source):
        study = under_protocol(open_study(source), protocol)
        path = _page_path(out or study.path / "report.html")
        run_observers(study, Workers(workers, scheduler))
        evidence, title, description = (
            study_evidence(study),
            study.protocol.common.name,
            study.protocol.common.description,
        )
    else:
        path = _page_path(out or "report.html")
        evidence, description = gather(source, protocol, columns), ""
        title = Path(source).stem if isinstance(source, str | Path) else "Reader study"
    scores = score_evidence(evidence, method=method)
    material = Material(evidence, scores, method.lower(), _fits(evidence, scores.notes))
    _write(material, title, description, path, inputs)
    return path


def _page_path(out: PathLike) -> Path:
    if (path := Path(out)).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html.")
    return claim_file(path, signed=True)


def _fits(evidence: Evidence, notes: list[str]) -> FitResults | None:
    frame = evidence.table.frame
    if not evidence.study:
        with suppress(InputError):  # Most tables have neither repeats nor features.
            return fit_table(evidence.table)
    elif "correct" in frame and (frame["reader_kind"] != "observer").sum() >= _FEWEST_TO_FIT:
        try:
            return fit(evidence.study, save=False)
        except InputError as reason:
            notes.append(f"No observer was fitted to the readers: {reason}")
    return None


def _split_interval(cell: object) -> tuple[str, str]:
    """An interval goes under its estimate, which keeps tables narrow."""
    found = re.fullmatch(r"(-?[\d.e+-]+) \((\S+ to \S+)\)", str(cell))
    return (found[1], found[2]) if found else (str(cell), "")


def _write(material: Material, title: str, description: str, path: Path, inputs: list[Path]) -> None:
    sections, files = {}, dict[str, bytes]()
    with report_style():
        for done, (heading, build) in enumerate(SECTIONS.items()):
            report_progress("Drawing the report", done, len(SECTIONS))
            if parts := list(build(material)):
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
    simulated = bool(material.readers) and material.panel.averaged == "simulated"
    about = {"title": title, "description": description, "date": date.today(), "simulated": simulated}
    page = template.render(sections=sections, split_interval=_split_interval, **about)
    OwnedFiles(path.with_suffix("")).replace(files, inputs)
    write_whole(path, page)
