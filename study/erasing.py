"""Erasing a person who has withdrawn from everything in a study's folder."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

import tomli_w

from readerlab.analysis.fitting.model import FIRST_LINE
from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.outputs import OwnedFiles
from readerlab.core.signature import is_signed
from readerlab.core.text import counted, listed
from readerlab.study.exclusions import read_exclusions, save_exclusions
from readerlab.study.freezing import FrozenProtocol
from readerlab.study.log import read_log, rewrite_log
from readerlab.study.record import read_record
from readerlab.study.responses import SIMULATED, ReaderFile, reader_path, reader_paths, sole_use
from readerlab.study.stored import StoredStudy
from readerlab.study.withdrawals import (
    Withdrawal,
    add_withdrawal,
    is_withdrawn,
    log_withdrawals,
    withdrawal_of,
    without_withdrawn,
)

_SIGNED = (".html", ".png", ".svg", ".pdf")
_SEARCHED = (".html", ".svg", ".csv", ".tsv", ".txt", ".md", ".toml", ".imrmc")
_COUNTED = ("responses", "sittings")
_OF_EACH_READER = (*_COUNTED, "pilot", "links")
_IN_USE = ("responses", "pilot", "observers")
"""Where another process may be writing a file that is not yet whole."""


def erase_reader(study: StoredStudy, reader: str) -> list[str]:
    """Erase a person from a study, and say what went and what is left for the user to do.

    The withdrawal is recorded first, which takes their answers out of every result. Every later step can be repeated,
    so whatever a kill leaves, the same command finishes.
    """
    study.require_writable()
    folder = study.store
    withdrawal = withdrawal_of(folder, reader)
    if withdrawal is None:
        _require_person(study, reader)
    with sole_use(study, reader), sole_use(study, reader, pilot=True):
        withdrawal = withdrawal or add_withdrawal(study, reader)
        files = _files_of(study, reader, withdrawal)
        # These go before the responses, which show that they must.
        derived = _remove_derived(folder) if any(path.parent.name in _COUNTED for path in files) else []
        for path in files:
            path.unlink()
    for lock in folder.glob(f"*/.{reader_path(study, reader).stem}.lock"):
        lock.unlink()
    _erase_from_exclusions(folder, reader, withdrawal)
    _erase_from_protocol(study)
    _erase_from_log(folder, reader, withdrawal)

    notes = [f"{reader} is withdrawn. Erased {counted(len(files), 'file')} of theirs, and their ID from the study."]
    if derived:
        notes.append(f"Removed what may have been made from their answers: {listed(derived)}.")
    if mentions := _files_mentioning(folder, reader):
        notes.append(f"These files of your own, or edited by you, still name {reader}: {listed(mentions)}.")
    notes.append(
        "Copies, stations, exports and backups are not changed. Run `readerlab withdraw` on each copy and station, or "
        "delete it. `merge` won't take this reader from them."
    )
    return notes


def _require_person(study: StoredStudy, reader: str) -> None:
    if reader.startswith(SIMULATED):
        raise InputError(f"'{reader}' is no person. Use `readerlab exclude`, or `readerlab simulate --replace`.")
    known = [*study.protocol.common.procedure.readers, *_readers_in_files(study.store).values()]
    known = [name for name in known if not is_withdrawn(study.store, name)]
    if reader not in known and not _files_named_after(study, reader):
        raise InputError(f"{unknown('reader', reader, known)} If they read only at a station, merge that first.")


def _readers_in_files(folder: Path) -> dict[Path, str]:
    """Whose each reader's file is. One that is damaged must not stand in the way."""
    readers = {}
    for path in [*reader_paths(folder), *reader_paths(folder, pilot=True)]:
        with suppress(InputError):
            readers[path] = ReaderFile(path).reader
    return readers


def _files_of(study: StoredStudy, reader: str, withdrawal: Withdrawal) -> list[Path]:
    """A person's files, however their ID was typed and whatever the files have been renamed to."""
    files = set(_files_named_after(study, reader))
    for path, name in _readers_in_files(study.store).items():
        if withdrawal.is_of(name):
            files |= {path, *_files_named_after(study, name)}
    # The responses go last, since they are how a second attempt finds the rest.
    return sorted(files, key=lambda path: (path.suffix == ".sqlite", path))


def _files_named_after(study: StoredStudy, reader: str) -> list[Path]:
    """Responses, sheets, pilots and links, with the journals and half-written copies that a kill can leave."""
    stem = reader_path(study, reader).stem
    patterns = [f"{name}/{dot}{stem}.*" for name in _OF_EACH_READER for dot in ("", ".")]
    return [path for pattern in patterns for path in study.store.glob(pattern) if path.suffix != ".lock"]


def _remove_derived(folder: Path) -> list[str]:
    """Remove every fit, and every report and plot that is still as readerlab wrote it. They can be made again."""
    removed = []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.name == OwnedFiles.LEDGER:
            OwnedFiles(path.parent).remove()
        elif not path.is_file():
            continue
        elif path.name.endswith(".partial") and name.parts[0] not in _IN_USE:
            path.unlink()
        elif _is_fit(path, name) or (path.suffix.lower() in _SIGNED and is_signed(path)):
            path.unlink()
            removed.append(name.as_posix())
    return removed


def _is_fit(path: Path, name: Path) -> bool:
    return name.parts[0] == "fits" and FIRST_LINE.encode() in path.read_bytes()


def _erase_from_exclusions(folder: Path, reader: str, withdrawal: Withdrawal) -> None:
    exclusions = read_exclusions(folder)
    kept = [
        exclusion.model_copy(update={"reason": _without_id(exclusion.reason, reader, withdrawal)})
        for exclusion in exclusions
        if not (exclusion.reader and withdrawal.is_of(exclusion.reader))
    ]
    if kept != exclusions:
        save_exclusions(folder, kept)


def _erase_from_protocol(study: StoredStudy) -> None:
    protocol = without_withdrawn(study.protocol, study.store)
    record = read_record(study.store)
    readers = protocol.common.procedure.readers
    if protocol is not study.protocol or record.readers != readers:
        frozen = FrozenProtocol(tomli_w.dumps(protocol.table), {})
        frozen.save(study.store, record.model_copy(update={"readers": readers}))


def _erase_from_log(folder: Path, reader: str, withdrawal: Withdrawal) -> None:
    """Entries about the person go, and any other mention of them becomes their stand-in."""
    entries = [entry for entry in read_log(folder) if not withdrawal.is_of(str(entry.get("reader", "")))]
    for entry in entries:
        for key in entry.keys() & {"readers", "discarded"}:
            entry[key] = [withdrawal.stand_in if withdrawal.is_of(name) else name for name in entry[key]]
        if "reason" in entry:
            entry["reason"] = _without_id(entry["reason"], reader, withdrawal)
    rewrite_log(folder, entries)
    log_withdrawals(folder)


def _mention(reader: str) -> re.Pattern[str] | None:
    """Finds an ID in text. None for one letter or a number, which can't be told from an ordinary word."""
    if len(reader) < 2 or reader.isdecimal():
        return None
    return re.compile(rf"(?<!\w){re.escape(reader)}(?!\w)", re.IGNORECASE)


def _without_id(text: str, reader: str, withdrawal: Withdrawal) -> str:
    mention = _mention(reader)
    return mention.sub(withdrawal.stand_in, text) if mention else text


def _files_mentioning(folder: Path, reader: str) -> list[str]:
    """The files that name a person, or that may: those of an edited report, if the ID can't be searched for."""
    mention = _mention(reader)
    found = []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and (_mentions(path, mention) if mention else name.startswith("report")):
            found.append(name)
    return found


def _mentions(path: Path, mention: re.Pattern[str]) -> bool:
    if mention.search(path.name):
        return True
    is_searched = path.suffix.lower() in _SEARCHED and path.stat().st_size <= limits.TABLE_BYTES
    return is_searched and bool(mention.search(path.read_text("utf-8", "replace")))
