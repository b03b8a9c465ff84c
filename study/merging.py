"""Bringing readers' files from other stations into a study. The stations' own files are never changed."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from readerlab.core.disk import replacing, write_whole
from readerlab.core.errors import InputError
from readerlab.core.outputs import is_study_folder
from readerlab.core.text import listed, name_key
from readerlab.protocols.simulated import SimulationRecord
from readerlab.study.design import changed_keys
from readerlab.study.log import add_to_log
from readerlab.study.migration.readers import upgrade_reader_file
from readerlab.study.record import FORMAT, StoredCondition, read_header, read_record, sole_manager
from readerlab.study.response_tables import transaction
from readerlab.study.responses import (
    ReaderFile,
    of_another_study,
    reader_path,
    reader_paths,
    readers_of,
    sole_use,
)
from readerlab.study.station_key import STATION_PREFIX, StationKey
from readerlab.study.stored import StoredStudy
from readerlab.study.withdrawals import (
    adopt_withdrawals,
    is_withdrawn,
    log_withdrawals,
    not_yet_erased,
    read_withdrawals,
)


@dataclass(frozen=True)
class _Candidate:
    """A reader's file, and where the user has it."""

    file: ReaderFile
    origin: Path


@dataclass(frozen=True)
class _Merged:
    """What became of one reader's files."""

    errors: list[InputError]
    """What is wrong with those that were refused."""
    outcome: str | None = None
    """None if all were."""
    origin: Path | None = None
    """The file that the study gained, if it gained one."""


class IncompleteMerge(InputError):
    """Some readers could not be merged. The others were.

    Attributes
    ----------
    outcomes : dict of str to str
        What became of each reader that was taken.
    refusals : list of str
        Why each file that was left out was refused. Another file of the same reader may have been taken.
    """

    def __init__(self, outcomes: dict[str, str], refusals: list[str]) -> None:
        taken = [reader for reader, outcome in outcomes.items() if outcome in ("added", "updated")]
        opening = f"Merged {listed(taken)}, but not everything:" if taken else "Nothing new was merged:"
        super().__init__("\n  ".join([opening, *refusals]))
        self.outcomes = outcomes
        self.refusals = refusals


def merge_readers(study: StoredStudy, others: Sequence[Path]) -> dict[str, str]:
    """Keep the fullest file of each reader, and say what became of each.

    A file that doesn't fit keeps no other reader out. `IncompleteMerge` names it once they are in.
    """
    study.require_writable()
    outcomes = {}
    with sole_manager(study.store), tempfile.TemporaryDirectory() as scratch:
        copies, refusals = _copies(others, Path(scratch))
        refusals += _take_withdrawals(study, others)
        here = {name: _Candidate(file, file.path) for name, file in readers_of(study).items()}
        for reader, candidates in copies.items():
            merged = _merge_reader(study, reader, candidates, here)
            refusals += [_refusal(reader, merged, error, candidates) for error in merged.errors]
            if merged.outcome:
                outcomes[reader] = merged.outcome
    if refusals:
        raise IncompleteMerge(outcomes, refusals)
    return outcomes


def _copies(others: Sequence[Path], scratch: Path) -> tuple[dict[str, list[_Candidate]], list[str]]:
    """Each reader's files, and why any others can't be read."""
    copies: dict[str, list[_Candidate]] = {}
    refusals = []
    origins = []
    for other in others:
        paths = _paths_in(other)
        origins += paths
        if not paths and not is_study_folder(other):
            refusals.append(f"{other} is neither a study, nor a station, nor a reader's .sqlite file.")
    for number, origin in enumerate(origins):
        copy = scratch / f"{number}.sqlite"
        try:
            candidate = _Candidate(_current_copy(origin, copy), origin)
        except InputError as error:
            refusals.append(str(error).replace(str(copy), str(origin)))
        except OSError as error:
            refusals.append(f"{origin} can't be read: {error.strerror}.")
        else:
            copies.setdefault(candidate.file.reader, []).append(candidate)
    return copies, refusals


def _paths_in(other: Path) -> list[Path]:
    if other.is_file() and other.suffix.lower() == ".sqlite":
        return [other]
    return reader_paths(other) or sorted(other.glob("[!.]*.sqlite"))


def _current_copy(origin: Path, copy: Path) -> ReaderFile:
    """A whole copy in the current format, even of a file that a killed station left with a journal beside it."""
    shutil.copyfile(origin, copy)
    journal = origin.with_name(f"{origin.name}-journal")
    if journal.exists():
        shutil.copyfile(journal, copy.with_name(f"{copy.name}-journal"))
    upgrade_reader_file(copy)
    with transaction(copy) as database:
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise InputError(f"{copy} is damaged. Copy it again from its station, while nobody is reading there.")
    return ReaderFile(copy)


def _refusal(reader: str, merged: _Merged, error: InputError, candidates: Sequence[_Candidate]) -> str:
    """It says whether the reader changed all the same. It names the user's files, and not the copies worked on."""
    reason = str(error)
    for candidate in candidates:
        reason = reason.replace(str(candidate.file.path), str(candidate.origin))
    if merged.origin:
        return f"{reader}: {merged.outcome} from {merged.origin}, but another of their files was refused. {reason}"
    return f"{reader}: nothing was changed. {reason}"


def _merge_reader(
    study: StoredStudy, reader: str, candidates: Sequence[_Candidate], here: dict[str, _Candidate]
) -> _Merged:
    """Bring the fullest of a reader's files `here`."""
    if is_withdrawn(study.store, reader):
        return _Merged([], "withdrawn, so left out")
    fitting = []
    errors = []
    for candidate in candidates:
        try:
            _make_fit(study, candidate, here)
            fitting.append(candidate)
        except InputError as error:
            errors.append(error)
    if not fitting:
        return _Merged(errors)
    try:
        # Two stations that disagree with each other are both refused, since only the user knows which counts.
        fullest = fitting[0]
        for candidate in fitting[1:]:
            if _continues(candidate, fullest):
                fullest = candidate
        target = here[reader].origin if reader in here else reader_path(study, reader)
        outcome = _bring_in(study, fullest, target)
    except InputError as error:
        return _Merged([*errors, error])
    here[reader] = _Candidate(ReaderFile(target), target)
    return _Merged(errors, outcome, None if outcome == "already here" else fullest.origin)


def _make_fit(study: StoredStudy, candidate: _Candidate, here: Mapping[str, _Candidate]) -> None:
    """Put a copy into the study's own terms, or raise if it doesn't go with the study and the readers `here`."""
    file = candidate.file
    if file.kind == "pilot":
        raise InputError(f"{candidate.origin} is a pilot's file, which never enters the results.")
    own = here.get(file.reader)
    _tie_to_study(study, candidate, own)
    _require_trials(study, candidate)
    if own and own.file.kind == file.kind == "simulated":
        return
    for known, other in here.items():
        if known != file.reader and file.kind == other.file.kind == "simulated":
            _require_simulated_alike(candidate, other)
        if known != file.reader and name_key(known) == name_key(file.reader):
            raise InputError(f"{candidate.origin} is from reader '{file.reader}', but the study has '{known}'.")
    if own:
        _continues(candidate, own)


def _tie_to_study(study: StoredStudy, candidate: _Candidate, own: _Candidate | None) -> None:
    file = candidate.file
    key = StationKey.find(study, file.study_id)
    if key:
        key.unpack_reader(file.path, study.record.id, own.file.path if own else None)
    elif file.study_id in study.record.earlier_ids:
        with transaction(file.path) as database:
            database.execute("UPDATE reader SET study = ?", (study.record.id,))
    elif file.study_id.startswith(STATION_PREFIX):
        raise InputError(
            f"{candidate.origin} is from a station whose key is not in {study.path}: it belongs to another study, or "
            "was packed from another copy of this one. Merge it there."
        )
    elif file.study_id != study.record.id:
        raise of_another_study(candidate.origin, study)
    else:
        _require_grown_alike(study, candidate.origin)


def _require_trials(study: StoredStudy, candidate: _Candidate) -> None:
    trials = study.stages[-1]
    if any(trial.trial >= trials.get(trial.condition, 0) for trial in candidate.file.plan()):
        raise InputError(
            f"{candidate.origin} has trials that {study.path} lacks, since that copy has grown further. Run "
            "`readerlab stimuli` here with the same protocol, and merge again."
        )


def _require_grown_alike(study: StoredStudy, origin: Path) -> None:
    """Two copies keep one `id` as they grow, so only their records show whether they gained the same trials."""
    folder = origin.parent.parent
    if not is_study_folder(folder) or read_header(folder).format < FORMAT:
        return
    for name, theirs in read_record(folder).conditions.items():
        ours = study.record.conditions.get(name)
        if ours and not _same_trials(ours, theirs):
            raise InputError(
                f"{folder} and {study.path} have each grown, but with other images in '{name}', so its readers can't "
                "be merged. Grow a study in one place, and copy or pack it afterwards."
            )


def _same_trials(ours: StoredCondition, theirs: StoredCondition) -> bool:
    """As far as both go. Generated trials follow from the design, however they were split into batches."""
    if not any(batch.origins for batch in [*ours.batches, *theirs.batches]):
        return not changed_keys(ours.design, theirs.design)
    batches = zip(ours.batches_of("main"), theirs.batches_of("main"), strict=False)
    return all(own.images_hash == other.images_hash for own, other in batches)


def _take_withdrawals(study: StoredStudy, others: Sequence[Path]) -> list[str]:
    """Record who has withdrawn elsewhere. Erasing can't be undone, so a merge only asks for it."""
    refusals = []
    for other in others:
        try:
            if read_withdrawals(other) and _is_of_study(study, read_record(other).id):
                adopt_withdrawals(study, other)
        except InputError as error:
            refusals.append(str(error))
    log_withdrawals(study.store)
    return refusals + [
        f"{reader}: they have withdrawn, and count in no result, but this study still has their data or their ID. "
        "Run `readerlab withdraw` here."
        for reader in not_yet_erased(study)
    ]


def _is_of_study(study: StoredStudy, record_id: str) -> bool:
    return record_id in (study.record.id, *study.record.earlier_ids) or bool(StationKey.find(study, record_id))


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
    new_responses = new.file.every_response()
    old_responses = old.file.every_response()
    shared = min(len(new_responses), len(old_responses))
    if new_responses[:shared] != old_responses[:shared]:
        raise InputError(
            f"{new.origin} and {old.origin} hold different responses from '{new.file.reader}', so merging them would "
            "lose some. Keep the one that counts, and set the other aside."
        )
    return len(new_responses) > len(old_responses)


def _bring_in(study: StoredStudy, new: _Candidate, target: Path) -> str:
    """Store a reader's file unless the study has all of it, and say which it was."""
    outcome = "already here"
    with sole_use(study, new.file.reader):
        if not target.exists() or _continues(new, _Candidate(ReaderFile(target), target)):
            outcome = "updated" if target.exists() else "added"
            was_packed = new.file.study_id.startswith(STATION_PREFIX)
            add_to_log(study.store, "merged", reader=new.file.reader, trials=new.file.totals()[0], packed=was_packed)
            with replacing(target) as scratch:
                shutil.copyfile(new.file.path, scratch)
    for sheet in (new.origin.parent.parent / "sittings").glob(f"{target.stem}.*.csv"):
        _bring_in_sheet(sheet, study.store / "sittings" / sheet.name)
    return outcome


def _bring_in_sheet(sheet: Path, target: Path) -> None:
    """A sitting's CSV copy replaces only an earlier state of itself."""
    new, old = sheet.read_bytes(), target.read_bytes() if target.exists() else b""
    if new != old and new.startswith(old):
        write_whole(target, new)
