"""The pieces that a report is made of. Each names the macro in page.html that shows it."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd
from matplotlib.figure import Figure

from readerlab.core.sheets import csv_text
from readerlab.report.methods.references import references_in
from readerlab.report.plotting import TELEPHONE_WIDTH
from readerlab.report.table_parts import blocks_of, with_plain_numbers
from readerlab.report.terms import ADVICE, measure_definition, measure_title


@dataclass(frozen=True)
class Attachment:
    """A file that is both inside the page and in the folder beside it."""

    stem: str
    extension: str
    media_type: str
    content: bytes
    label: str
    """The words of the link to it."""

    @classmethod
    def of_table(cls, stem: str, table: pd.DataFrame, label: str) -> Attachment:
        """A CSV file."""
        return cls(stem, "csv", "text/csv", csv_text(table).encode(), label)

    @property
    def name(self) -> str:
        """Its name in the folder."""
        return f"{self.stem}.{self.extension}"

    @property
    def address(self) -> str:
        """The whole file as a data URL."""
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


class Part:
    """Anything that a section can hold."""

    macro: ClassVar[str]
    attachments: tuple[Attachment, ...] = ()


@dataclass
class Paragraph(Part):
    """Running text."""

    macro = "paragraph"
    words: str


class Subheading(Paragraph):
    """A title within a section."""

    macro = "subheading"


class Lead(Paragraph):
    """The report's answer, which comes first."""

    macro = "lead"


class Finding(Paragraph):
    """One sentence of the report's opening."""

    macro = "finding"


class Note(Paragraph):
    """A remark in small type."""

    macro = "note"


class Banner(Paragraph):
    """Something that nobody should miss."""

    macro = "banner"


@dataclass(frozen=True)
class Definition(Part):
    """A term, and what it means. The page keeps only the first of several that are the same."""

    macro = "definition"
    term: str
    meaning: str

    @classmethod
    def of_measure(cls, measure: str) -> Definition:
        """A measure's, with any advice on reading it."""
        meaning = measure_definition(measure)
        return cls(measure_title(measure), f"{meaning} {ADVICE[measure]}" if measure in ADVICE else meaning)


class References(Part):
    """The works that some paragraphs cite. Both are attached as plain text, to be pasted into a paper."""

    macro = "references"

    def __init__(self, parts: Sequence[Part]) -> None:
        paragraphs = [part.words for part in parts if isinstance(part, Subheading) or type(part) is Paragraph]
        self.works = references_in(" ".join(paragraphs))
        text = "\n\n".join([*paragraphs, "References", *self.works] if self.works else paragraphs)
        self.attachments = (Attachment("methods", "txt", "text/plain", f"{text}\n".encode(), "methods (text)"),)


@dataclass
class Verbatim(Part):
    """The text of a file, folded away under its caption."""

    macro = "verbatim"
    caption: str
    text: str


class ReportFigure(Part):
    """A figure, attached as SVG and PDF. The page shows the SVG.

    Parameters
    ----------
    name : str
        The stem of its files' names.
    figure : matplotlib.figure.Figure
        It is rendered at once, and not kept.
    *caption : str
        The sentences under it. Empty ones are skipped.
    points : DataFrame, optional
        What is drawn, to be attached as CSV.
    """

    macro = "figure"

    def __init__(self, name: str, figure: Figure, *caption: str, points: pd.DataFrame | None = None) -> None:
        self.caption = " ".join(filter(None, caption))
        self.is_wide = figure.get_figwidth() > TELEPHONE_WIDTH
        # Without dates, the same figure gives the same bytes.
        svg = _rendered(figure, "svg", {"Date": None})
        figure.set_layout_engine("none")  # The layout is the slow part, and is the same for both.
        pdf = _rendered(figure, "pdf", {"CreationDate": None})
        self.attachments = (
            Attachment(name, "svg", "image/svg+xml", svg, "SVG"),
            Attachment(name, "pdf", "application/pdf", pdf, "PDF"),
        )
        if points is not None:
            self.attachments += (Attachment.of_table(f"{name}-points", points, "points (CSV)"),)


def _rendered(figure: Figure, extension: str, metadata: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=extension, dpi=150, metadata=metadata)
    return file.getvalue()


class ReportTable(Part):
    """A table, attached as CSV, with the rows of results behind it as a second file.

    Parameters
    ----------
    name : str
        The stem of its files' names.
    shown : DataFrame
        What the page shows. A cell is text, a `ShownEstimate` or a `ShownNumber`.
    data : DataFrame
        The long form: a row for each estimate. A table that has no estimates is attached in this form alone.
    caption : str
        What the table is.
    folded : bool
        Whether only the caption shows until it is clicked. Paper shows it all.
    """

    macro = "table"

    def __init__(self, name: str, shown: pd.DataFrame, data: pd.DataFrame, caption: str, folded: bool = False) -> None:
        self.blocks = blocks_of(shown)
        self.caption = caption
        self.folded = folded
        if any(self.blocks[0].is_numeric):
            as_shown = Attachment.of_table(name, with_plain_numbers(shown), "CSV")
            self.attachments = (as_shown, Attachment.of_table(f"{name}-long", data, "long form (CSV)"))
        else:
            self.attachments = (Attachment.of_table(name, data, "CSV"),)
