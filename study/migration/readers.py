"""A reader's file, from format 1 to format 2."""

from __future__ import annotations

import json
import sqlite3
from pathlib import Path
from typing import Any

from readerlab.study.record import FORMAT
from readerlab.study.response_tables import (
    TABLES,
    Response,
    insert_responses,
    stored_format,
    transaction,
)

_NEW_TABLES = ("showings", "responses", "marks", "answers")


def upgrade_reader_file(path: Path) -> None:
    """Convert a file in place if it needs it. It is one transaction, so a kill leaves the old file or the new."""
    if stored_format(path) == FORMAT:
        return
    with transaction(path) as database:
        database.row_factory = sqlite3.Row
        responses = [_response(dict(row)) for row in database.execute("SELECT * FROM responses ORDER BY rowid")]
        database.execute("DROP TABLE responses")
        for name in _NEW_TABLES:
            database.execute(f"CREATE TABLE {name} ({TABLES[name]})")
        insert_responses(database, responses)
        database.execute("UPDATE reader SET format = ?", (FORMAT,))


def _response(row: dict[str, Any]) -> Response:
    """Format 1 kept a trial's estimates and ratings as JSON."""
    row["shown"] = tuple(json.loads(row["shown"]))
    row["estimates"] = json.loads(row["estimates"])
    row["ratings"] = json.loads(row["ratings"])
    return Response(**row)
