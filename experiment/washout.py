"""The time that a reader must leave between conditions that share cases, so that they forget them."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime

from readerlab.experiment.schedule import still_to_read
from readerlab.study.folder import Study
from readerlab.study.responses import ReaderFile


def washout_ends(study: Study, condition: str, last_saved: Mapping[str, str]) -> datetime | None:
    """When a condition may be read, given when each condition's last main trial was saved. None if it may be now."""
    washout = study.protocol.common.procedure.washout
    if not washout:
        return None
    times = [
        datetime.fromisoformat(last_saved[name]) for name in study.sharing_cases(condition) if last_saved.get(name)
    ]
    if times and max(times) + washout > datetime.now(UTC):
        return max(times) + washout
    return None


def may_go_on_at(study: Study, file: ReaderFile) -> datetime | None:
    """When a reader's washout ends. None if they may read now, or have finished."""
    if not study.protocol.common.procedure.washout or file.kind != "human":
        return None
    remaining = still_to_read(study, file)
    if not remaining:
        return None
    return washout_ends(study, remaining[0].condition, file.last_saved())
