"""Making a study's lost images again, and proving them the same."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.plugins import find
from readerlab.core.workers import Workers
from readerlab.protocols.protocol import digest
from readerlab.stimuli.sources import Source
from readerlab.study.batch_making import MadeBatch, make_batches, requests_for, scratch_folder
from readerlab.study.cases import Cases
from readerlab.study.deals import deals_of, is_jittered
from readerlab.study.image_store import DamagedImages, ForeignImages, ImageFile
from readerlab.study.log import add_to_log
from readerlab.study.origins import load_origins, origins_file, save_origins
from readerlab.study.plugin_edits import edited_plugins
from readerlab.study.record import Batch, Record, StoredCondition, now, read_record


def restore_batches(sources: Mapping[str, Source], folder: Path, record: Record, workers: Workers) -> list[str]:
    """Make again whatever images or truth are missing or damaged, and say in which conditions.

    Nothing is stored unless it has the hashes in the record, which proves it to be what readers saw.
    """
    lost = {
        name: [batch for batch in condition.batches if not _is_whole(folder, condition, batch)]
        for name, condition in record.conditions.items()
    }
    names = [name for name, batches in lost.items() if batches]
    if not names:
        return []
    if not set(names) <= set(sources):
        raise InputError(
            f"Some images of {folder} are missing or damaged, and they came from files that this protocol doesn't "
            "name. Give the original protocol, or restore them from a copy of the study."
        )
    wanted = [
        (request, batch)
        for name in names
        for request, batch in requests_for(sources[name], record.conditions[name])
        if batch in lost[name]
    ]
    with scratch_folder(folder) as scratch:
        made = make_batches([request for request, _ in wanted], scratch, record.id, workers)
        for (_, batch), result in zip(wanted, made, strict=True):
            if (result.batch.images_hash, result.batch.cases_hash) != (batch.images_hash, batch.cases_hash):
                raise not_reproduced(folder, record.versions)
        _install_again([batch for _, batch in wanted], made, folder, record)
    add_to_log(folder, "images made again", conditions=names)
    return names


def _is_whole(folder: Path, condition: StoredCondition, batch: Batch) -> bool:
    try:
        Cases.load(folder / batch.cases, batch.cases_hash)
        ImageFile(folder, condition).check(batch, every_pixel=True)
    except InputError:
        return False
    return True


def _install_again(lost: list[Batch], made: list[MadeBatch], folder: Path, record: Record) -> None:
    record = record.model_copy(deep=True)
    for batch, result in zip(lost, made, strict=True):
        condition = record.conditions[result.condition]
        try:
            ImageFile(folder, condition).check(result.batch, every_pixel=False)
        except ForeignImages:
            # They may be the only copy of another study's images.
            path = folder / result.batch.images
            path.rename(path.with_name(f"{path.stem}-set-aside-{digest(now())[:6]}.h5"))
        except DamagedImages:
            pass
        result.install(folder)
        condition.batches[condition.batches.index(batch)] = result.batch
    record.save(folder)


def gives_same_images(source: Source, stored: StoredCondition) -> bool:
    """Whether a source makes every pixel of a stored condition. It makes them all to find out."""
    return all(request.images_hash() == batch.images_hash for request, batch in requests_for(source, stored))


def note_sources(sources: Mapping[str, Source], folder: Path) -> None:
    """Record what sources that give a study's images tell of them: their origins, jitter and plug-ins."""
    before = read_record(folder)
    record = before.model_copy(deep=True)
    for name in record.conditions.keys() & sources.keys():
        source, stored = sources[name], record.conditions[name]
        stored.plugins |= {plugin: find(plugin).fingerprint for plugin in edited_plugins(stored)}
        if is_jittered(source) and not stored.records_jitter:
            stored.deals = deals_of(source, stored)
        for request, batch in requests_for(source, stored):
            origins = request.origins
            if origins is not None and load_origins(folder, [batch]) is None:
                save_origins(folder, origins)
                batch.origins = origins_file(origins)
    if sources.keys() >= record.conditions.keys():
        # The files were read again and gave the same study, which settles any doubt about how they were first read.
        record.cautions = []
    if record != before:
        record.save(folder)


def not_reproduced(folder: Path, versions: Mapping[str, str]) -> InputError:
    """The error for images that came out otherwise when they were made again."""
    made_with = ", ".join(f"{name} {version}" for name, version in versions.items())
    return InputError(
        f"The lost images of {folder} come out differently here, so nothing was changed. Restore them from a copy, "
        f"or try on the kind of machine that made them, with {made_with}."
    )
