"""Users' names for things: their order, and the files named after them."""

import hashlib
import re
from collections.abc import Iterable

_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com[0-9]|lpt[0-9]", re.IGNORECASE)


def natural_key(name: object) -> list[int | str]:
    """A sort key under which numbers go by their value, so that R2 comes before R10."""
    parts = re.split(r"(\d+)", str(name).lower())
    return [int(part) if part.isdecimal() else part for part in parts]


def file_name(name: str, others: Iterable[str] = ()) -> str:
    """A user's name for something, as a name that every file system takes and keeps apart.

    Parameters
    ----------
    name : str
        Any text.
    others : iterable of str
        The names that get files in the same folder. It may include `name`.

    Returns
    -------
    str
        The name itself if that is safe. Otherwise its letters and digits, and a hash of the whole.

    Examples
    --------
    >>> file_name("half-dose"), file_name("../x"), file_name("CON"), file_name("A", others=["a"])
    ('half-dose', 'x-d6b96a97', 'CON-a3dbc4b6', 'A-559aead0')
    """
    differs_only_in_case = any(other != name and other.casefold() == name.casefold() for other in others)
    if _PLAIN_NAME.fullmatch(name) and not _WINDOWS_DEVICE.fullmatch(name) and not differs_only_in_case:
        return name
    letters = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:50]
    return f"{letters or 'x'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
