"""Observers' results that an upgrade or a change made stale, and that are to be worked out again unasked."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

from readerlab.core.disk import write_whole
from readerlab.protocols.protocol import Protocol

_OWED = "observers/owed.json"


def owe_results(store: Path, owed: list[tuple[str, str]]) -> None:
    """List results, each by its condition and its observer."""
    if owed:
        write_whole(store / _OWED, json.dumps(owed))


def owe_earlier_results(store: Path, protocol: Protocol, conditions: Iterable[str]) -> None:
    """List the observers of conditions whose trials are about to change, if the study has been observed at all."""
    if any((store / "observers").glob("*.npz")):
        more = [(name, observer) for name in conditions for observer in protocol.conditions[name].observers]
        owe_results(store, [*owed_results(store), *more])


def owed_results(store: Path) -> list[tuple[str, str]]:
    """The results still listed."""
    if not (store / _OWED).exists():
        return []
    return [(condition, observer) for condition, observer in json.loads((store / _OWED).read_bytes())]


def settle_results(store: Path) -> None:
    """Clear the list."""
    (store / _OWED).unlink(missing_ok=True)
