"""A mark in the pages and plots that readerlab writes, by which it knows one that is still as it wrote it."""

import hashlib
import zlib
from pathlib import Path

_COMMENTS = {
    ".html": b"\n<!-- %s -->\n",
    ".htm": b"\n<!-- %s -->\n",
    ".svg": b"\n<!-- %s -->\n",
    ".pdf": b"%% %s\n%%%%EOF\n",
}
_PNG_END = 12
"""Bytes in the chunk that must come last in a PNG."""


def signed(content: bytes, suffix: str) -> bytes:
    """A file's content with a hash of itself added, where programs that show the file ignore it."""
    words = b"Written by readerlab: " + hashlib.sha256(content).hexdigest()[:20].encode()
    if suffix.lower() != ".png":
        return content + _COMMENTS[suffix.lower()] % words
    text = b"Comment\0" + words
    chunk = len(text).to_bytes(4) + b"tEXt" + text + zlib.crc32(b"tEXt" + text).to_bytes(4)
    return content[:-_PNG_END] + chunk + content[-_PNG_END:]


def is_signed(path: Path) -> bool:
    """Whether a page or a plot is exactly as readerlab wrote it."""
    if not path.is_file():
        return False
    content = path.read_bytes()
    mark = len(signed(b"", path.suffix))
    after_mark = _PNG_END if path.suffix.lower() == ".png" else 0
    end_of_mark = len(content) - after_mark
    unsigned = content[: end_of_mark - mark] + content[end_of_mark:]
    return signed(unsigned, path.suffix) == content
