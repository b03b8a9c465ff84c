"""Running a study over several days and stations: who has read what, and bringing files together."""

from __future__ import annotations

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd

from readerlab.core.disk import replacing
from readerlab.core.errors import InputError
from readerlab.core.types import PathLike
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.responses import ReaderFile, reader_files, reader_path, readers_of, require_same_study, sole_use


def status(study: StudyLike) -> pd.DataFrame:
    """A row for each reader and condition: trials done and planned, sittings, and any working amplitude found."""
    study = open_study(study)
    started = readers_of(study)
    files = [*started.values(), *readers_of(study, pilot=True).values()]
    rows: list[tuple[object, ...]] = []
    for file in files:
        responses, sittings, progress = file.responses("adaptive"), len(file.sittings()), file.progress()
        for name, condition in study.protocol.conditions.items():
            track = [r.contrast or 0 for r in responses if r.condition == name]
            amplitude = None
            if (
                condition.signal
                and (adaptive := study.protocol.common.procedure.adaptive)
                and len(track) == adaptive.trials
            ):
                # QUEST shows its current estimate. A staircase hovers around its own.
                settled = track[-1:] if adaptive.method == "quest" else track[len(track) // 2 :]
                amplitude = condition.signal.amplitude.median * pd.Series(settled).prod() ** (1 / len(settled))
            done, planned, last = progress[name]
            rows.append((file.reader, file.kind, name, done, planned, sittings, last[:16].replace("T", " "), amplitude))
    waiting = [reader for reader in study.protocol.common.procedure.readers if reader not in started]
    rows += [(reader, "human", name, 0, None, 0, "", None) for reader in waiting for name in study.conditions]
    columns = ["reader", "kind", "condition", "done", "planned", "sittings", "last_utc", "working_amplitude"]
    return pd.DataFrame(rows, columns=columns).astype({"planned": "Int64"})


def merge(study: StudyLike, *others: PathLike) -> dict[str, str]:
    """Bring in readers from other stations' folders or files. Nothing is copied unless all of them fit."""
    study = open_study(study)
    own = readers_of(study)
    best, outcome = dict(own), {}
    for file in (file for other in others for file in _files_in(Path(other))):
        require_same_study(study, file)
        if file.kind == "pilot":
            raise InputError(f"{file.path} is a pilot's file, which never enters the results.")
        if (
            twin := next((name for name in best if name.casefold() == file.reader.casefold()), file.reader)
        ) != file.reader:
            raise InputError(f"{file.path} is from reader '{file.reader}', but the study has '{twin}'.")
        if file.reader not in best or _continues(file, best[file.reader]):
            best[file.reader] = file
        outcome[file.reader] = "updated" if file.reader in own else "added"
    for reader in outcome:
        if best[reader] is own.get(reader):
            outcome[reader] = "already here"
        else:
            _copy_in(study, best[reader], own.get(reader))
    return outcome


def _files_in(path: Path) -> list[ReaderFile]:
    loose = [path] if path.is_file() and path.suffix == ".sqlite" else path.glob("[!.]*.sqlite")
    files = reader_files(path) or [*map(ReaderFile, loose)]
    if not files:
        raise InputError(f"{path} is neither a study with responses nor a reader's .sqlite file.")
    return files


def _continues(new: ReaderFile, old: ReaderFile) -> bool:
    """Whether `new` holds all of `old` and more. Files that have gone separate ways are refused."""
    theirs, ours = new.responses(), old.responses()
    if any(a != b for a, b in zip(theirs, ours, strict=False)) and not new.kind == old.kind == "simulated":
        raise InputError(
            f"{new.path} and {old.path} hold different responses from '{new.reader}', so merging would lose some. "
            "Both are unchanged. Keep the one that counts, and set the other aside."
        )
    return len(theirs) > len(ours)


def _copy_in(study: Study, new: ReaderFile, old: ReaderFile | None) -> None:
    with sole_use(study, new.reader):
        if old and not _continues(new, old):  # The reader may have gone on since the first look.
            return
        with (
            replacing(old.path if old else reader_path(study, new.reader)) as scratch,
            closing(sqlite3.connect(new.path)) as source,
            closing(sqlite3.connect(scratch)) as copy,
        ):
            source.backup(copy)
    for sheet in (new.path.parent.parent / "sittings").glob(f"{new.path.stem}.*.csv"):
        (study.path / "sittings").mkdir(exist_ok=True)
        if (
            not (target := study.path / "sittings" / sheet.name).exists()
            or target.stat().st_size < sheet.stat().st_size
        ):
            shutil.copyfile(sheet, target)
