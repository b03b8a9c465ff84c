"""Observers' results that a study had before it was upgraded, and that are to be worked out again unasked."""

from __future__ import annotations

import json
from pathlib import Path

from readerlab.core.disk import write_whole

_OWED = "observers/owed.json"


def owe_results(store: Path, owed: list[tuple[str, str]]) -> None:
    """List results, each by its condition and its observer."""
    if owed:
        write_whole(store / _OWED, json.dumps(owed))


def owed_results(store: Path) -> list[tuple[str, str]]:
    """The results still listed."""
    if not (store / _OWED).exists():
        return []
    return [(condition, observer) for condition, observer in json.loads((store / _OWED).read_bytes())]


def settle_results(store: Path) -> None:
    """Clear the list."""
    (store / _OWED).unlink(missing_ok=True)
