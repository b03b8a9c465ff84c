"""The pieces that a report is made of. Each names the macro in page.html that shows it."""

from __future__ import annotations

import base64
import io
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd
from matplotlib.figure import Figure

from readerlab.core.sheets import csv_text


@dataclass(frozen=True)
class Attachment:
    """A file that is both inside the page and in the folder beside it."""

    stem: str
    extension: str
    media_type: str
    content: bytes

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


class Finding(Paragraph):
    """One sentence of the report's opening."""

    macro = "finding"


class Note(Paragraph):
    """A remark in small type."""

    macro = "note"


class Banner(Paragraph):
    """Something that nobody should miss."""

    macro = "banner"


@dataclass
class Definition(Part):
    """A term, and what it means."""

    macro = "definition"
    term: str
    meaning: str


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
    """

    macro = "figure"

    def __init__(self, name: str, figure: Figure, *caption: str) -> None:
        self.caption = " ".join(filter(None, caption))
        # Without dates, the same figure gives the same bytes.
        svg = _rendered(figure, "svg", {"Date": None})
        figure.set_layout_engine("none")  # The layout is the slow part, and is the same for both.
        pdf = _rendered(figure, "pdf", {"CreationDate": None})
        self.attachments = (
            Attachment(name, "svg", "image/svg+xml", svg),
            Attachment(name, "pdf", "application/pdf", pdf),
        )


def _rendered(figure: Figure, extension: str, metadata: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=extension, dpi=150, metadata=metadata)
    return file.getvalue()


class ReportTable(Part):
    """A table, with its numbers attached as CSV.

    Parameters
    ----------
    name : str
        The stem of its file's name.
    shown : DataFrame
        What the page shows. A cell is text or a `ShownEstimate`.
    data : DataFrame
        What the file holds, at full precision.
    caption : str
        What the table is.
    folded : bool
        Whether only the caption shows until it is clicked.
    """

    macro = "table"

    def __init__(self, name: str, shown: pd.DataFrame, data: pd.DataFrame, caption: str, folded: bool = False) -> None:
        self.headings = list(shown.columns)
        self.rows = shown.to_numpy(dtype=object).tolist()
        self.caption = caption
        self.folded = folded
        self.attachments = (Attachment(name, "csv", "text/csv", csv_text(data).encode()),)
