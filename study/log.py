"""log.jsonl: what was done to a study, one entry to a line. Only a withdrawal changes earlier entries."""

import json
import os
from pathlib import Path
from typing import Any

from readerlab import __version__
from readerlab.core.disk import write_whole
from readerlab.study.record import now

LOG = "log.jsonl"


def add_to_log(folder: Path, action: str, **details: Any) -> None:
    """Record an action, such as "merged", with whatever says what it did.

    A change is entered just before it is made. A kill can then lead to an entry that is repeated, but to none lost.
    """
    entry = {"time": now(), "readerlab": __version__, "action": action, **details}
    path = folder / LOG
    # A kill can leave half a line, which must not swallow the next entry.
    torn = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("a", encoding="utf-8") as log:
        if torn:
            log.write("\n")
        log.write(json.dumps(entry) + "\n")
        log.flush()
        os.fsync(log.fileno())


def read_log(folder: Path) -> list[dict[str, Any]]:
    """Every whole entry, oldest first."""
    if not (folder / LOG).exists():
        return []
    entries = []
    for line in (folder / LOG).read_bytes().splitlines():
        try:
            entries.append(json.loads(line))
        except ValueError:
            continue
    return entries


def rewrite_log(folder: Path, entries: list[dict[str, Any]]) -> None:
    """Replace the whole log in one step."""
    write_whole(folder / LOG, "".join(json.dumps(entry) + "\n" for entry in entries))
