"""The report's page, with its figures and tables in a folder beside it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import jinja2

from readerlab.core.disk import replacing
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.outputs import OwnedFiles, claim_file
from readerlab.core.signature import signed
from readerlab.core.types import PathLike
from readerlab.core.workers import report_progress
from readerlab.report.advice import with_advice_folded
from readerlab.report.code_spans import code_spans
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Banner, Definition, Part, References
from readerlab.report.plotting import report_style
from readerlab.report.section import METHODS, ReportSection, all_sections

_TEMPLATE = Path(__file__).with_name("page.html")
_USUAL_FILES = ("summary.svg", "summary.pdf", "scores.csv")
"""Those of nearly every report. The others' names are known only once it is drawn."""


@dataclass(frozen=True)
class ReportDestination:
    """Where a report goes, and the inputs that it must not replace."""

    page: Path
    folder: OwnedFiles
    inputs: Sequence[object]

    @classmethod
    def claim(cls, out: PathLike, inputs: Sequence[object]) -> ReportDestination:
        """Check that a page and its folder may be written, before the work of making them begins."""
        if Path(out).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{out}: a report's name must end in .html.")
        page = claim_file(out, inputs=inputs, signed=True)
        folder = OwnedFiles(page.with_suffix(""))
        folder.check(_USUAL_FILES, inputs)
        return cls(page, folder, inputs)

    def save(self, html: str, files: dict[str, bytes]) -> None:
        """Replace the page and its files. Wherever this stops, the folder holds no file of another page."""
        self.folder.check(files, self.inputs)
        with replacing(self.page) as scratch:
            scratch.write_bytes(signed(html.encode(), self.page.suffix))
            self.folder.remove()
        self.folder.replace(files, self.inputs)


def write_report(contents: ReportContents, destination: ReportDestination) -> None:
    """Draw every section that applies, and save the page with its files."""
    sections = all_sections()
    parts_by_heading: dict[str, list[Part]] = {}
    defined: set[Definition] = set()
    with report_style():
        for done, section in enumerate(sections):
            report_progress("Drawing the report", done, len(sections))
            for part in _parts_of(section, contents):
                if isinstance(part, Definition):
                    if part in defined:
                        continue
                    defined.add(part)
                parts_by_heading.setdefault(section.heading, []).append(part)
    report_progress("Drawing the report", len(sections), len(sections))
    parts_by_heading = {heading: list(with_advice_folded(parts)) for heading, parts in parts_by_heading.items()}
    if METHODS in parts_by_heading:
        parts_by_heading[METHODS].append(References(parts_by_heading[METHODS]))
    parts = [part for own in parts_by_heading.values() for part in own]
    files = {attachment.name: attachment.content for part in parts for attachment in part.attachments}

    template = jinja2.Template(_TEMPLATE.read_text("utf-8"), autoescape=True, trim_blocks=True)
    html = template.render(
        title=contents.title,
        description=contents.description,
        date=date.today(),
        sections=parts_by_heading,
        code_spans=partial(code_spans, users_texts=contents.users_texts),
    )
    destination.save(html, files)


def _parts_of(section: ReportSection, contents: ReportContents) -> Iterator[Part]:
    """A section's parts. One that fails says so in its place, and costs the report nothing else."""
    name = f"the section '{section.heading}'" if section.heading else "the opening"
    try:
        yield from section.write(contents)
    except DamagedStudy:
        raise
    except InputError as error:
        yield Banner(f"Part of {name} could not be drawn. {error}")
    except Exception as error:
        message = f"Part of {name} could not be drawn from these data ({type(error).__name__}: {error})."
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        yield Banner(message)
