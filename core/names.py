"""Users' names for things: their order, and the files named after them."""

import hashlib
import re
from typing import Any


def natural_key(name: object) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(name).lower())]


def file_name(name: str) -> str:
    """A user's name for something as a file name: itself if plain, else its plain part and a hash."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
        return name
    plain = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:50]
    return f"{plain or 'x'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
