"""A sitting's responses as a CSV file for people to look at. The reader's SQLite file is the record."""

from __future__ import annotations

from contextlib import suppress

from readerlab.core.sheets import csv_text
from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned, Response
from readerlab.study.responses import ReaderFile
from readerlab.study.rows import response_rows


class SittingSheet:
    """Gains a row for each main trial, as it is saved."""

    def __init__(self, study: Study, file: ReaderFile, sitting: int, plan: list[Planned]) -> None:
        self._study, self._reader = study, file.reader
        self._path = study.store / "sittings" / f"{file.path.stem}.{sitting}.csv"
        # Conditions' signals may have different parameters, so the header needs a row from each.
        rating = 1.0 if study.protocol.task.rated else None
        examples = [
            Response(**vars(trial), choice=0, estimates=[{}] * len(trial.shown), ratings=[rating] * len(trial.shown))
            for trial in {trial.condition: trial for trial in plan}.values()
        ]
        self._columns = list(response_rows(study, self._reader, "human", examples))
        self._unwritten: list[Response] = []

    def append(self, response: Response) -> None:
        """Add a row. If the file can't be written, as while a spreadsheet has it open, the row waits for the next."""
        self._unwritten.append(response)
        rows = response_rows(self._study, self._reader, "human", self._unwritten).reindex(columns=self._columns)
        with suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("a", encoding="utf-8") as sheet:
                sheet.write(csv_text(rows, header=sheet.tell() == 0))
            self._unwritten = []
