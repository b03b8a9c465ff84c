"""Bringing readers' files from other stations into a study. The stations' own files are never changed."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from readerlab.core.disk import replacing
from readerlab.core.errors import InputError
from readerlab.core.text import name_key
from readerlab.protocols.simulated import SimulationRecord
from readerlab.study.log import add_to_log
from readerlab.study.migration.readers import upgrade_reader_file
from readerlab.study.response_tables import transaction
from readerlab.study.responses import (
    ReaderFile,
    of_another_study,
    reader_path,
    reader_paths,
    readers_of,
    sole_use,
)
from readerlab.study.stored import StoredStudy


@dataclass(frozen=True)
class _Candidate:
    """A reader's file, and where the user has it."""

    file: ReaderFile
    origin: Path


def merge_readers(study: StoredStudy, others: Sequence[Path]) -> dict[str, str]:
    """Keep the fullest file of each reader, and say what became of each. Nothing is copied unless all of them fit."""
    study.require_writable()
    here = {reader: _Candidate(file, file.path) for reader, file in readers_of(study).items()}
    fullest = dict(here)
    outcomes = {}
    with tempfile.TemporaryDirectory() as scratch:
        origins = [path for other in others for path in _paths_in(other)]
        for number, origin in enumerate(origins):
            candidate = _current_copy(origin, Path(scratch) / f"{number}.sqlite")
            reader = candidate.file.reader
            if reader in here and candidate.file.kind == "simulated" and candidate.file.study_id == study.record.id:
                outcomes[reader] = "already here"
                continue
            _require_fit(study, candidate, fullest)
            if reader not in fullest or _continues(candidate, fullest[reader]):
                fullest[reader] = candidate
            outcomes[reader] = "already here"
        for reader in outcomes:
            if fullest[reader] is not here.get(reader) and _bring_in(study, fullest[reader], here.get(reader)):
                outcomes[reader] = "updated" if reader in here else "added"
                add_to_log(study.store, "merged", reader=reader, trials=fullest[reader].file.totals()[0])
    return outcomes


def _paths_in(other: Path) -> list[Path]:
    if other.is_file() and other.suffix.lower() == ".sqlite":
        return [other]
    paths = reader_paths(other) or sorted(other.glob("[!.]*.sqlite"))
    if not paths:
        raise InputError(f"{other} is neither a study with responses nor a reader's .sqlite file.")
    return paths


def _current_copy(origin: Path, copy: Path) -> _Candidate:
    """A whole copy in the current format, even of a file that a killed station left with a journal beside it."""
    shutil.copyfile(origin, copy)
    journal = origin.with_name(f"{origin.name}-journal")
    if journal.exists():
        shutil.copyfile(journal, copy.with_name(f"{copy.name}-journal"))
    try:
        upgrade_reader_file(copy)
        with transaction(copy) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise InputError(f"{copy} is damaged. Copy it again from its station, while nobody is reading there.")
        return _Candidate(ReaderFile(copy), origin)
    except InputError as error:
        raise InputError(str(error).replace(str(copy), str(origin))) from None


def _require_fit(study: StoredStudy, candidate: _Candidate, known_readers: Mapping[str, _Candidate]) -> None:
    file = candidate.file
    if file.study_id != study.record.id:
        raise of_another_study(candidate.origin, study)
    if file.kind == "pilot":
        raise InputError(f"{candidate.origin} is a pilot's file, which never enters the results.")
    for known, other in known_readers.items():
        if known != file.reader and file.kind == other.file.kind == "simulated":
            _require_simulated_alike(candidate, other)
        if known != file.reader and name_key(known) == name_key(file.reader):
            raise InputError(f"{candidate.origin} is from reader '{file.reader}', but the study has '{known}'.")


def _require_simulated_alike(new: _Candidate, old: _Candidate) -> None:
    if SimulationRecord.from_sittings(new.file.sittings()) != SimulationRecord.from_sittings(old.file.sittings()):
        raise InputError(
            f"{new.origin} and {old.origin} are simulated readers of different settings, which must not be pooled. "
            "Name the files of the readers that you want."
        )


def _continues(new: _Candidate, old: _Candidate) -> bool:
    """Whether `new` holds all of `old` and more. Files that have gone separate ways are refused."""
    if new.file.kind == old.file.kind == "simulated":
        return False
    new_responses = new.file.responses()
    old_responses = old.file.responses()
    shared = min(len(new_responses), len(old_responses))
    if new_responses[:shared] != old_responses[:shared]:
        raise InputError(
            f"{new.origin} and {old.origin} hold different responses from '{new.file.reader}', so merging would lose "
            "some. Both are unchanged. Keep the one that counts, and set the other aside."
        )
    return len(new_responses) > len(old_responses)


def _bring_in(study: StoredStudy, new: _Candidate, old: _Candidate | None) -> bool:
    """False if the reader has gone on here since the first look."""
    target = old.file.path if old else reader_path(study, new.file.reader)
    with sole_use(study, new.file.reader):
        if target.exists() and not _continues(new, _Candidate(ReaderFile(target), target)):
            return False
        with replacing(target) as scratch:
            shutil.copyfile(new.file.path, scratch)
    for sheet in (new.origin.parent.parent / "sittings").glob(f"{target.stem}.*.csv"):
        _bring_in_sheet(sheet, study.store / "sittings" / sheet.name)
    return True


def _bring_in_sheet(sheet: Path, target: Path) -> None:
    """A sitting's CSV copy replaces only an earlier state of itself."""
    if not target.exists() or sheet.read_bytes().startswith(target.read_bytes()):
        with replacing(target) as scratch:
            shutil.copyfile(sheet, scratch)
