"""Text files as editors and spreadsheets save them."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from readerlab.core.limits import require_file


def read_text(path: Path, most_bytes: int) -> str:
    require_file(path, most_bytes)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text if "\n" in text else text.replace("\r", "\n")
