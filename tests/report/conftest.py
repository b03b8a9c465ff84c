import html
import re

import pytest

from readerlab import api
from readerlab.report import page, parts
from readerlab.report.section import all_sections


@pytest.fixture
def text_of(tmp_path, monkeypatch):
    """Report only the sections with some headings, which is quick, and return their paragraphs and captions."""

    def text(source, *headings, **options):
        wanted = [section for section in all_sections() if section.heading in headings]
        monkeypatch.setattr(page, "all_sections", lambda: wanted)
        written = api.report(source, tmp_path / "part.html", workers=1, **options).read_text("utf-8")
        pieces = re.findall(r"<(?:p\b[^>]*|figcaption)>([^<]*)", re.sub("</?(dfn|code)>", "", written))
        return html.unescape("\n".join(pieces[1:]))

    return text


@pytest.fixture
def figures(monkeypatch):
    """The figures of the reports that a test writes, kept in a list instead of being rendered."""
    kept = []

    def keep(figure, extension, metadata):
        if extension == "svg":
            kept.append(figure)
        return b""

    monkeypatch.setattr(parts, "_rendered", keep)
    return kept
