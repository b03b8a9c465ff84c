"""withdrawals.json: all that a study keeps of people who have withdrawn, which is enough to keep their data out."""

from __future__ import annotations

import copy
import hashlib
import secrets
from pathlib import Path

from pydantic import BaseModel

from readerlab.core.errors import InputError
from readerlab.core.text import name_key
from readerlab.protocols.protocol import Protocol
from readerlab.study.record import load_list, now, save_list
from readerlab.study.stored import StoredStudy

_FILE = "withdrawals.json"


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
    return load_list(folder / _FILE, Withdrawal)


def withdrawal_of(folder: Path, reader: str) -> Withdrawal | None:
    """A reader's withdrawal, if they have withdrawn."""
    return next((withdrawal for withdrawal in read_withdrawals(folder) if withdrawal.is_of(reader)), None)


def add_withdrawal(folder: Path, reader: str) -> Withdrawal:
    """Record that a reader has withdrawn. From then on their answers count nowhere, and can't be merged."""
    earlier = read_withdrawals(folder)
    salt = secrets.token_hex(8)
    stand_in = f"withdrawn-{len(earlier) + 1}"
    withdrawal = Withdrawal(time=now(), salt=salt, id_hash=_id_hash(reader, salt), stand_in=stand_in)
    save_list(folder / _FILE, [*earlier, withdrawal])
    return withdrawal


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
        save_list(station / _FILE, read_withdrawals(study))
