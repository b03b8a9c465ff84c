"""Text as editors and spreadsheets save it, and names as people type them."""

import logging
import re
import unicodedata
from pathlib import Path

from bs4.dammit import UnicodeDammit

from readerlab.core.limits import require_file

# A file that is not text gets our own refusal, and the library's remark would only come before it.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_DASHES = re.compile("[\u2010-\u2015\u2212]")


def read_text(path: Path, most_bytes: int) -> str:
    """A text file's content, whether it was saved as UTF-8, UTF-16 or Windows text."""
    require_file(path, most_bytes)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text if "\n" in text else text.replace("\r", "\n")


def clean_name(name: str) -> str:
    """A name without the differences that nobody can see: how accents are stored, and odd or invisible spaces.

    >>> clean_name(" Zoe\\u0301\\u00a0 B ") == "Zo\\u00e9 B"
    True
    """
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


def name_key(name: str) -> str:
    """What is left of a name without the usual slips of typing. Two names with one key are probably one name.

    Letter case, accents, spaces, underscores, the kind of dash or apostrophe, full stops after letters, punctuation at
    the end and a spreadsheet's `.0` make no difference. Leading zeros, signs and decimal points do.

    >>> name_key("Dr. Zoé B.") == name_key("dr zoe b"), name_key("01") == name_key("1")
    (True, False)
    """
    key = unicodedata.normalize("NFKD", clean_name(name)).casefold()
    key = re.sub("[\u0300-\u036f]", "", key)
    key = _DASHES.sub("-", key).replace("\u2019", "'")
    key = key.rstrip(" .,;:").removesuffix(".0")
    key = re.sub(r"(?<=[^\W\d_])\.(?!\d)", "", key)
    # A gap between digits is kept, since `1_12` is not `11_2`.
    key = re.sub(r"(?<!\d)[ _]+|[ _]+(?!\d)", "", key).replace(" ", "_")
    return key or clean_name(name)
