"""A study folder, from format 1 to format 2.

The pixels stay where they are: each part in images.h5 becomes a batch. Every step either adds a file or replaces
one whole, can be repeated, and comes before the new record. So whatever a kill leaves, the next opening finishes.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tomli_w
from filelock import FileLock

from readerlab.core.disk import write_whole
from readerlab.core.errors import InputError
from readerlab.core.outputs import OwnedFiles
from readerlab.core.signature import is_signed, signed
from readerlab.core.workers import Workers
from readerlab.protocols.loading import load_protocol
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.sources import sources_of
from readerlab.study.batch_making import BatchRequest, make_batches, scratch_folder
from readerlab.study.building import remove_report
from readerlab.study.design import common_design, condition_design
from readerlab.study.freezing import WITHHELD, FrozenProtocol, freeze, named_files, with_files_renamed, withholds_images
from readerlab.study.image_store import images_hash
from readerlab.study.log import add_to_log
from readerlab.study.migration.format_1 import IMAGES, OldPart, OldRecord, group_name, observed, read_parts
from readerlab.study.migration.readers import upgrade_reader_file
from readerlab.study.owed_results import owe_results
from readerlab.study.record import (
    ASSETS,
    FORMAT,
    PROTOCOL,
    REPORT,
    Batch,
    Record,
    StoredCondition,
    read_header,
    text_hash,
)
from readerlab.study.responses import reader_lock, reader_paths
from readerlab.study.restoring import not_reproduced
from readerlab.study.stored import changed_protocol

_log = logging.getLogger("readerlab")


def upgrade_study(folder: Path, store: Path, given: Protocol | None = None, workers: Workers | None = None) -> None:
    """Bring a study to the current format.

    Parameters
    ----------
    folder : Path
        The study's folder, in which its images are.
    store : Path
        The folder of its other files, which are converted: `folder`, or a copy.
    given : Protocol, optional
        A protocol from the user. If it has the study's design, it takes the place of an edited or lost protocol.toml,
        and names the files of any lost images.
    workers : Workers, optional
        With these, lost images are made again.

    Raises
    ------
    OSError
        If `store` can't be written to, or someone is reading the study. Nothing is lost by that.
    """
    with _sole_use(store):
        if read_header(store).format == FORMAT:
            return
        for leftover in [*store.glob(".*.partial"), *store.glob("*/.*.partial")]:
            if leftover.is_file():
                leftover.unlink()
        old = OldRecord.read(store)
        if given and not old.has_design_of(freeze(given).protocol):
            given = None
        frozen = _frozen_protocol(folder, store, old, given)
        for name, content in frozen.assets.items():
            write_whole(store / name, content)
        protocol = load_protocol(frozen.protocol.table, store)
        batches = _stored_batches(folder, store, old) or _remade_batches(folder, old, given or protocol, workers)
        record = _new_record(old, frozen, batches)
        for path in _all_reader_paths(store):
            upgrade_reader_file(path)
        _mark_report_as_ours(store)
        if frozen.text != _protocol_text(store):
            remove_report(store)
            old.store_protocol(store, frozen.text)
        # Format 1's results could be stale or another study's, so they are worked out again instead of converted.
        owe_results(store, observed(store, old, protocol))
        add_to_log(store, "upgraded", format=FORMAT, made_by=old.versions["readerlab"])
        record.save(store)
    if store == folder:
        _log.warning(
            "Note: %s is now in study format %d, which readerlab %s can't open.",
            folder,
            FORMAT,
            old.versions["readerlab"],
        )


@contextmanager
def _sole_use(store: Path) -> Iterator[None]:
    """Wait for any other upgrade, and keep readers out. A lock that is taken raises a kind of OSError."""
    with ExitStack() as locks:
        locks.enter_context(FileLock(store / ".upgrade.lock"))
        if read_header(store).format < FORMAT:
            for path in _all_reader_paths(store):
                locks.enter_context(reader_lock(path))
        yield


def _all_reader_paths(store: Path) -> list[Path]:
    return [*reader_paths(store), *reader_paths(store, pilot=True)]


def _protocol_text(store: Path) -> str:
    path = store / PROTOCOL
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _frozen_protocol(folder: Path, store: Path, old: OldRecord, given: Protocol | None) -> FrozenProtocol:
    text = _protocol_text(store)
    if text_hash(text) not in old.protocols:
        if given:
            return freeze(given)
        raise changed_protocol(folder)
    # Format 1 kept the name of a file that every condition overrode, which may be a patient's.
    table = FrozenProtocol(text, {}).protocol.table
    leaked = [name for name in named_files(table) if not name.startswith((f"{WITHHELD}-", f"{ASSETS}/"))]
    if leaked:
        text = tomli_w.dumps(with_files_renamed(table, dict.fromkeys(leaked, f"{WITHHELD}-0")))
    return FrozenProtocol(text, {})


def _stored_batches(folder: Path, store: Path, old: OldRecord) -> dict[str, list[Batch]] | None:
    parts = read_parts(folder, old)
    if parts is None:
        return None
    batches: dict[str, list[Batch]] = {name: [] for name in old.conditions}
    for part in parts:
        batch = Batch(
            part=part.part,
            trials=len(part.checksums),
            images=IMAGES,
            group=group_name(old, part.condition, part.part),
            images_hash=images_hash(part.checksums),
            cases=part.cases.file_name,
            cases_hash=part.cases.hash,
        )
        part.cases.save(store / batch.cases)
        batches[part.condition].append(batch)
    return batches


def _remade_batches(
    folder: Path, old: OldRecord, protocol: Protocol, workers: Workers | None
) -> dict[str, list[Batch]]:
    if workers is None or withholds_images(protocol):
        raise InputError(
            f"{folder / IMAGES} is missing, damaged or another study's. Restore it from a copy, or run "
            "`readerlab stimuli` with the original protocol to make it again."
        )
    sources = sources_of(old.settled(protocol)).values()
    requests = [BatchRequest.whole(source, part) for source in sources for part in source.parts]
    batches: dict[str, list[Batch]] = {name: [] for name in old.conditions}
    with scratch_folder(folder) as scratch:
        made = make_batches(requests, scratch, old.id, workers)
        parts = [OldPart(result.condition, result.batch.part, result.checksums, result.cases) for result in made]
        if not old.was_made_with(parts):
            raise not_reproduced(folder, old.versions)
        for result in made:
            result.install(folder)
            batches[result.condition].append(result.batch)
    return batches


def _new_record(old: OldRecord, frozen: FrozenProtocol, batches: dict[str, list[Batch]]) -> Record:
    protocol = frozen.protocol
    conditions = {}
    for name, condition in old.settled(protocol).conditions.items():
        conditions[name] = StoredCondition(
            size=condition.geometry.shape,
            spacing_mm=condition.geometry.spacing_mm,
            window=old.conditions[name].window,
            contrast=old.conditions[name].contrast,
            design=condition_design(protocol.conditions[name]),
            batches=batches[name],
        )
    return Record(
        id=old.id,
        seed=old.seed,
        # Readers who begin later get the orders that a station still on format 1 gives them.
        order_key=str(old.seed),
        created=old.created,
        versions=old.versions,
        protocols=[text_hash(frozen.text)],
        readers=protocol.common.procedure.readers,
        cautions=_cautions(protocol),
        fixed_view=True,
        design=common_design(protocol),
        conditions=conditions,
    )


def _cautions(protocol: Protocol) -> list[str]:
    if not any(condition.images for condition in protocol.conditions.values()):
        return []
    return [
        "These images were imported by readerlab 0.1.0, which often took each for a patient of its own. If any share "
        "a patient, intervals are too narrow and trained observers too good. Run `readerlab stimuli` on this study "
        "with the original protocol: it takes the patients from the files, and keeps the responses."
    ]


def _mark_report_as_ours(store: Path) -> None:
    """Format 1's report had no hashes: its page named its writer, and contents.txt listed its files."""
    page = store / REPORT
    if page.is_file() and b"Written by readerlab" in page.read_bytes() and not is_signed(page):
        write_whole(page, signed(page.read_bytes(), page.suffix))
    folder = store / "report"
    contents = folder / "contents.txt"
    if contents.is_file():
        listed = contents.read_text("utf-8", "replace").split()
        files = [path for path in folder.iterdir() if path.name in listed and path.suffix in (".svg", ".pdf", ".csv")]
        OwnedFiles(folder).adopt(path.name for path in [contents, *files])
