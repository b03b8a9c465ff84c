"""Text as editors and spreadsheets save it, and names as people type them."""

import logging
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.limits import require_file

# A file that is not text gets our own refusal, and the library's remark would only come before it.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_MARKS = str.maketrans("\u2010\u2011\u2012\u2013\u2014\u2212\u2018\u2019", "------''")
_NO_MARKS = str.maketrans("", "", " _-.,;:")
# A mark before a digit may be a sign or a decimal point, and a gap between digits tells `1_12` from `11_2`.
_IDLE_MARKS = re.compile(r"[ _](?!\d)|(?<!\d)[ _]|(?<=[^\W\d])(?:\.(?!\d)|-(?=[^\W\d]))")


def read_text(path: Path, most_bytes: int) -> str:
    """A text file's content, whether it was saved as UTF-8, UTF-16 or Windows text."""
    from bs4.dammit import UnicodeDammit  # Importing it would double the time that --help takes.

    require_file(path, most_bytes)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text if "\n" in text else text.replace("\r", "\n")


def clean_name(name: str) -> str:
    r"""A name without the differences that nobody can see: how accents are stored, and odd or invisible spaces.

    >>> clean_name(" Zoe\u0301\u00a0 B ") == "Zo\u00e9 B"
    True
    """
    if not name.isascii():
        name = unicodedata.normalize("NFC", _INVISIBLE.sub("", name))
    return " ".join(name.split())


def name_key(name: str) -> str:
    """What is left of a name without the usual slips of typing. Two names with one key are probably one name.

    Letter case, accents, spaces, underscores, hyphens and full stops after words, punctuation at the end and a
    spreadsheet's `.0` make no difference. Leading zeros, signs and decimal points do.

    >>> name_key("Dr. Zoé B.") == name_key("dr zoe b"), name_key("01") == name_key("1")
    (True, False)
    """
    name = clean_name(name)
    if not name.isascii():
        name = _ACCENTS.sub("", unicodedata.normalize("NFKD", name)).translate(_PLAIN_MARKS)
    key = name.casefold().rstrip(" .,;:").removesuffix(".0")
    return _IDLE_MARKS.sub("", key).replace(" ", "_") or name


def two_spellings(names: list[str]) -> tuple[str, str] | None:
    """The first two of some different, clean names that are probably one, if there are any.

    >>> two_spellings(["CT", "MR", "ct."])
    ('CT', 'ct.')
    """
    # A table may have a million names. Most are told apart even with every mark gone, which takes a tenth of the time.
    joined = "\n".join(names) + "\n"
    if joined.isascii():
        bare = re.sub(r"\.0[ .,;:]*\n", "\n", joined.lower()).translate(_NO_MARKS)
        if bare == joined or len(set(bare.splitlines())) == len(names):
            return None
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(name_key(name), name)
        if first != name:
            return first, name
    return None


def refuse_two_spellings(kind: str, names: Iterable[str]) -> None:
    """Refuse names of one `kind`, such as "conditions", that a table of responses could not tell apart."""
    if clash := two_spellings(list(dict.fromkeys(names))):
        raise InputError(f"The {kind} '{clash[0]}' and '{clash[1]}' would pass for one in a table. Rename one of them.")


def column_key(header: str) -> str:
    """A header in lower case, with underscores in place of spaces and punctuation, so that it is easy to type.

    >>> column_key(" Patient ID: ")
    'patient_id'
    """
    spelled = clean_name(header).lower().replace("%", " percent ")
    return re.sub(r"[^\w.]+", "_", spelled).strip("_").rstrip(".")


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in `1 case` and `1,200 cases`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Iterable[object], most: int = 12) -> str:
    """Some names between commas, or semicolons if they hold commas, and cut short if they are many."""
    words = [str(name) for name in names]
    shown = ("; " if any(", " in word for word in words) else ", ").join(words[:most])
    return f"{shown} and {len(words) - most:,} more" if len(words) > most else shown


def as_list(given: object) -> list[str]:
    """An option's items as text. One may be given alone, and None stands for none."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [str(item) for item in items if item is not None]
