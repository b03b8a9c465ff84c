"""withdrawals.json: all that a study keeps of people who have withdrawn, which is enough to keep their data out."""

from __future__ import annotations

import copy
import hashlib
from pathlib import Path

from pydantic import BaseModel

from readerlab.core.errors import InputError
from readerlab.core.text import name_key
from readerlab.protocols.protocol import Protocol, digest
from readerlab.study.log import add_to_log, read_log
from readerlab.study.record import load_list, now, save_list
from readerlab.study.responses import readers_of
from readerlab.study.stored import StoredStudy

WITHDRAWALS = "withdrawals.json"


class Withdrawal(BaseModel):
    """One person's withdrawal. It knows their ID again, but does not hold it."""

    time: str
    salt: str
    id_hash: str
    stand_in: str
    """What keeps their place in `procedure.readers`, and names them in the log."""

    def is_of(self, reader: str) -> bool:
        """Whether this is that person's, however their ID is typed."""
        return _id_hash(reader, self.salt) == self.id_hash


def _id_hash(reader: str, salt: str) -> str:
    return hashlib.sha256(f"{salt} {name_key(reader)}".encode()).hexdigest()


def read_withdrawals(folder: Path) -> list[Withdrawal]:
    """A study's withdrawals, oldest first."""
    return load_list(folder / WITHDRAWALS, Withdrawal)


def withdrawal_of(folder: Path, reader: str) -> Withdrawal | None:
    """A reader's withdrawal, if they have withdrawn."""
    return next((withdrawal for withdrawal in read_withdrawals(folder) if withdrawal.is_of(reader)), None)


def salt_of(study: StoredStudy) -> str:
    """It is the same in a study's copies and stations, so that one who withdraws at several is counted once."""
    return study.record.station.salt if study.record.station else digest("withdrawals", study.record.id)


def add_withdrawal(study: StoredStudy, reader: str) -> Withdrawal:
    """Record that a reader has withdrawn. From then on their answers count nowhere, and can't be merged."""
    salt = salt_of(study)
    return _append(study.store, Withdrawal(time=now(), salt=salt, id_hash=_id_hash(reader, salt), stand_in=""))


def adopt_withdrawals(study: StoredStudy, other: Path) -> None:
    """Record the withdrawals at one of a study's copies or stations, so that no other can bring those people in."""
    known = {withdrawal.id_hash for withdrawal in read_withdrawals(study.store)}
    for withdrawal in read_withdrawals(other):
        if withdrawal.id_hash not in known:
            _append(study.store, withdrawal)


def _append(folder: Path, withdrawal: Withdrawal) -> Withdrawal:
    """Store a withdrawal under the next stand-in."""
    earlier = read_withdrawals(folder)
    withdrawal = withdrawal.model_copy(update={"stand_in": f"withdrawn-{len(earlier) + 1}"})
    save_list(folder / WITHDRAWALS, [*earlier, withdrawal])
    return withdrawal


def log_withdrawals(folder: Path) -> None:
    """Enter in the log each withdrawal that it lacks."""
    logged = [entry["reader"] for entry in read_log(folder) if entry["action"] == "withdrawn"]
    for withdrawal in read_withdrawals(folder):
        if withdrawal.stand_in not in logged:
            add_to_log(folder, "withdrawn", reader=withdrawal.stand_in)


def not_yet_erased(study: StoredStudy) -> list[str]:
    """Those who have withdrawn, but whose responses or ID the study still holds."""
    named = [*readers_of(study), *readers_of(study, pilot=True), *study.protocol.common.procedure.readers]
    return [reader for reader in dict.fromkeys(named) if withdrawal_of(study.store, reader)]


def is_withdrawn(folder: Path, reader: str) -> bool:
    """Whether an ID is that of someone who has withdrawn, or stands in for one."""
    return any(reader == withdrawal.stand_in or withdrawal.is_of(reader) for withdrawal in read_withdrawals(folder))


def refuse_withdrawn(study: StoredStudy, reader: str) -> None:
    """Raise if a reader has withdrawn."""
    if is_withdrawn(study.store, reader):
        raise InputError(f"Reader '{reader}' has withdrawn from this study. A new reader needs another ID.")


def without_withdrawn(protocol: Protocol, folder: Path) -> Protocol:
    """A protocol whose `procedure.readers` has a stand-in for each person who has withdrawn from a study."""
    readers = list(protocol.common.procedure.readers)
    renamed = [withdrawal.stand_in if (withdrawal := withdrawal_of(folder, name)) else name for name in readers]
    if renamed == readers:
        return protocol
    table = copy.deepcopy(protocol.table)
    table["procedure"]["readers"] = renamed
    return protocol.with_table(table)


def copy_withdrawals(study: Path, station: Path) -> None:
    """Keep those who have withdrawn from a study from reading at its station."""
    if read_withdrawals(study):
        save_list(station / WITHDRAWALS, read_withdrawals(study))
