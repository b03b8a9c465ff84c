"""Making a study folder, or giving one a new protocol."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.outputs import OwnedFiles
from readerlab.core.signature import is_signed
from readerlab.core.workers import Workers
from readerlab.protocols.protocol import Protocol, digest
from readerlab.stimuli.display import Window
from readerlab.stimuli.io.frames import file_settings
from readerlab.stimuli.sources import Source
from readerlab.study.batch_making import BatchRequest, MadeBatch, make_batches, scratch_folder
from readerlab.study.cases import Cases
from readerlab.study.deals import deals_of, is_jittered
from readerlab.study.design import amendable_settings, common_design, condition_design, design_changes
from readerlab.study.exclusions import read_exclusions, save_exclusions
from readerlab.study.freezing import FrozenProtocol
from readerlab.study.image_store import images_hash
from readerlab.study.log import add_to_log
from readerlab.study.plugin_edits import fingerprints
from readerlab.study.record import (
    ASSETS,
    PACKS,
    REPORT,
    UNFINISHED,
    Record,
    StoredCondition,
    now,
    package_versions,
    text_hash,
)
from readerlab.study.responses import ReaderFile, reader_paths
from readerlab.study.withdrawals import is_withdrawn


@dataclass(frozen=True)
class Draft:
    """A study before it is stored: its protocol, and a source of images for each condition."""

    frozen: FrozenProtocol
    sources: Mapping[str, Source]
    contrasts: Mapping[str, float]
    """The factor on the amplitude in each condition that has [difficulty]."""
    windows: Mapping[str, Window]
    understood: list[str] = field(default_factory=list)

    @property
    def requests(self) -> list[BatchRequest]:
        """Every batch that it needs."""
        return [BatchRequest.whole(source, part) for source in self.sources.values() for part in source.parts]

    @cached_property
    def main_cases(self) -> dict[str, Cases]:
        """Of each condition."""
        return {name: BatchRequest.whole(source, "main").cases for name, source in self.sources.items()}

    @property
    def design(self) -> object:
        """All of the protocol that its images depend on."""
        protocol = self.frozen.protocol
        designs = [(name, condition_design(condition)) for name, condition in protocol.conditions.items()]
        return common_design(protocol), designs, dict(self.contrasts)

    def stored_condition(self, name: str, made: list[MadeBatch]) -> StoredCondition:
        """A new condition's entry in the record, given the batches that were made."""
        source = self.sources[name]
        files = file_settings(source.condition)
        # Levelled images are no longer on their files' scale.
        findings = source.pool.findings if source.pool and files and not files.subtract_mean else None
        stored = StoredCondition(
            size=source.condition.geometry.shape,
            spacing_mm=source.condition.geometry.spacing_mm,
            units=findings.common_units if findings else None,
            presets=findings.window_presets() if findings else {},
            window=(self.windows[name].low, self.windows[name].high),
            contrast=self.contrasts.get(name),
            named_pairs=source.named_pairs,
            plugins=fingerprints(source.condition),
            design=condition_design(self.frozen.protocol.conditions[name]),
            batches=[result.batch for result in made if result.condition == name],
        )
        if is_jittered(source):
            stored.deals = deals_of(source, stored)
        return stored


def create_study(
    draft: Draft, folder: Path, earlier: Record | None, replace: bool, workers: Workers, changes: list[str]
) -> None:
    """Make a study's images and store it, in place of any `earlier` one whose design it `changes`.

    Of an earlier study, the images, the exclusions and the report go, and with `replace` its simulated and pilot
    responses. Fits, assets and the user's own files stay.
    """
    _require_free(folder, earlier, replace, changes)
    protocol = draft.frozen.protocol
    with scratch_folder(folder) as scratch:
        made = make_batches(draft.requests, scratch, draft.design, workers)
        study_id = digest(draft.design, [(result.batch.images_hash, result.batch.cases_hash) for result in made])
        record = Record(
            id=study_id,
            seed=protocol.common.seed,
            order_key=study_id,
            created=now(),
            versions=package_versions(),
            protocols=[],
            readers=protocol.common.procedure.readers,
            understood=draft.understood,
            takes_lone_images=True,
            design=common_design(protocol),
            amendable=amendable_settings(protocol),
            conditions={name: draft.stored_condition(name, made) for name in draft.sources},
        )
        extends = earlier and not design_changes(earlier, protocol) and _has_all_trials_of(earlier, record, made)
        if earlier and extends:
            # Someone may be reading a copy of the earlier study.
            record.earlier_ids = [*earlier.earlier_ids, earlier.id]
        # Someone may have begun to read while the images were being made.
        _require_free(folder, earlier, replace, changes)
        for result in made:
            result.install(folder)
        discarded = _discard_responses(folder)
        # A number that was excluded may now be that of another case.
        dropped = [exclusion for exclusion in read_exclusions(folder) if exclusion.reader or not extends]
        if dropped:
            save_exclusions(folder, [exclusion for exclusion in read_exclusions(folder) if exclusion not in dropped])
        remove_report(folder)
        draft.frozen.save(folder, record)
        if earlier:
            _remove_unused(folder, earlier, record)
        add_to_log(folder, "made", id=study_id, changed=changes, discarded=discarded)


def _has_all_trials_of(earlier: Record, record: Record, made: list[MadeBatch]) -> bool:
    """Whether each condition begins with the trials of an earlier study, and shows them through the same window."""
    for result in made:
        stored = earlier.conditions.get(result.condition)
        if stored is None:
            continue
        if stored.window != record.conditions[result.condition].window:
            return False
        start = 0
        for batch in stored.batches_of(result.batch.part):
            stop = start + batch.trials
            hashes = images_hash(result.checksums[start:stop]), result.cases.trials(start, stop).hash
            if hashes != (batch.images_hash, batch.cases_hash):
                return False
            start = stop
    return True


def has_been_read(folder: Path) -> bool:
    """Whether any person's responses are in a study, or may be waiting on a station that was packed from it."""
    return _has_been_packed(folder) or any(file.kind == "human" for file in _reader_files(folder))


def has_responses(folder: Path) -> bool:
    """Whether anyone has read a study, be it only a simulated reader or a pilot."""
    return bool(_reader_files(folder))


def _has_been_packed(folder: Path) -> bool:
    return any((folder / PACKS).glob("*.npz"))


def _require_free(folder: Path, earlier: Record | None, replace: bool, changes: list[str]) -> None:
    if earlier is None:
        _require_unused(folder)
        return
    difference = f"This protocol changes {', '.join(changes[:6])}"
    files = _reader_files(folder)
    people = [file.reader for file in files if file.kind == "human"]
    if has_been_read(folder):
        readers = f"holds responses from {', '.join(people)}" if people else "has been packed for a station"
        raise InputError(
            f"{difference}, but {folder} {readers}. Choose another folder. Trials, conditions and readers can still be "
            "added, and observers, costs, factors and instructions can change. To change just those four, edit the "
            "study's own protocol.toml, and give that file."
        )
    if any((folder / "sittings").glob("*.csv")):
        raise InputError(f"{difference}, but {folder / 'sittings'} holds people's responses. Choose another folder.")
    if files and not replace:
        raise InputError(
            f"{difference}, but {folder} holds simulated or pilot responses. Add --replace to discard them."
        )


def _require_unused(folder: Path) -> None:
    """A new study takes a new or empty folder, or one that holds only what an interrupted run left."""
    if not folder.exists():
        return
    left_by_us = {UNFINISHED, "images", "cases", ASSETS} if (folder / UNFINISHED).is_dir() else set()
    if folder.is_file() or any(entry.name not in left_by_us for entry in folder.iterdir()):
        raise InputError(f"{folder} already exists and is not a study. Choose a new or an empty folder.")


def _reader_files(folder: Path) -> list[ReaderFile]:
    return [ReaderFile(path) for path in [*reader_paths(folder), *reader_paths(folder, pilot=True)]]


def _discard_responses(folder: Path) -> list[str]:
    """Only simulated and pilot responses can be here by now."""
    files = _reader_files(folder)
    for file in files:
        file.path.unlink()
    return [file.reader for file in files]


def _remove_unused(folder: Path, earlier: Record, record: Record) -> None:
    """Remove the files of an earlier record's batches that the new one has no use for."""
    for name in earlier.batch_files - record.batch_files:
        (folder / name).unlink(missing_ok=True)


def remove_report(folder: Path) -> None:
    """Remove a study's own report, which would pass for current. Whatever the user has edited stays."""
    if is_signed(folder / REPORT):
        (folder / REPORT).unlink()
    OwnedFiles(folder / "report").remove()


def adopt_protocol(frozen: FrozenProtocol, folder: Path, record: Record) -> None:
    """Give a study a protocol that changes none of the trials that it has."""
    protocol = frozen.protocol
    require_same_places(protocol, folder, record.readers)
    conditions = {
        name: stored.model_copy(update={"design": condition_design(protocol.conditions[name])})
        for name, stored in record.conditions.items()
    }
    readers, amendable = protocol.common.procedure.readers, amendable_settings(protocol)
    is_read = has_been_read(folder)
    if text_hash(frozen.text) not in record.protocols:
        remove_report(folder)
        amended = [name for name, then in record.amendable.items() if is_read and amendable[name] != then]
        add_to_log(folder, "protocol changed", amended=amended)
    added = [reader for reader in readers if reader not in record.readers and not is_withdrawn(folder, reader)]
    if added and record.readers and is_read:
        add_to_log(folder, "readers added", readers=added)
    frozen.save(
        folder, record.model_copy(update={"conditions": conditions, "readers": readers, "amendable": amendable})
    )


def require_same_places(protocol: Protocol, folder: Path, earlier_readers: tuple[str, ...]) -> None:
    """A reader's place in `procedure.readers` decides their order of conditions and their share of the cases."""
    readers = protocol.common.procedure.readers
    begun = {file.reader: file.number for file in _reader_files(folder) if file.kind == "human"}
    if not has_been_read(folder) or not readers or readers == earlier_readers:
        return
    # Those who have not begun here may have begun on another station.
    places = {reader: place for place, reader in enumerate(earlier_readers) if reader in readers} | begun
    for reader, place in places.items():
        if readers[place : place + 1] != (reader,):
            raise InputError(
                f"Reading has begun, so '{reader}' must stay number {place + 1} in procedure.readers, whose order "
                "fixes the counterbalancing. Add new readers at the end."
            )
