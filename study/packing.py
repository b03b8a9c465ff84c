"""Writing a station's copy of a study.

It is built up from what reading needs, and never copied and then cut down, so nothing gets in by being forgotten.
"""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tomli_w

from readerlab.core.disk import flush, require_room
from readerlab.core.types import Array
from readerlab.core.workers import report_progress, spans
from readerlab.protocols.condition import Condition
from readerlab.study.cases import Cases, load_cases
from readerlab.study.exclusions import IMAGE_LETTERS, Exclusion, save_exclusions
from readerlab.study.folder import Study
from readerlab.study.freezing import FrozenProtocol, named_files
from readerlab.study.image_store import checksums, images_hash
from readerlab.study.record import ASSETS, Batch, Record, StationRecord, StoredCondition, now
from readerlab.study.response_tables import Planned
from readerlab.study.responses import ReaderFile, sole_use
from readerlab.study.station import save_aids, save_plan
from readerlab.study.station_key import StationKey
from readerlab.study.withdrawals import copy_withdrawals, salt_of

_BYTES_PER_PIXEL = 4


@dataclass(frozen=True)
class Place:
    """One reader's place at a station.

    Attributes
    ----------
    number : int
        Its place in the study's counterbalancing.
    plan : list of Planned
        Its main trials, as the study knows them.
    file : ReaderFile or None
        That of the reader who has it, if they have begun.
    """

    number: int
    plan: list[Planned]
    file: ReaderFile | None = None


def write_station(
    study: Study, folder: Path, places: Sequence[Place], aids: Mapping[str, object], with_truth: bool
) -> StationKey:
    """Write a station into a new folder, and return its key. Only `with_truth` do its main trials have answers."""
    first_new = next((place.number for place in places if place.file is None), None)
    key = StationKey.draw(study, [place.number for place in places], first_new, shuffled=not with_truth)
    folder.mkdir()
    require_room(folder, _image_bytes(study))
    conditions = {}
    # In the order of their aliases, which is random.
    for name in sorted(study.conditions, key=key.aliases.__getitem__):
        conditions[key.aliases[name]] = _pack_condition(study, name, key, folder, with_truth)
        save_aids(folder, key.aliases[name], aids[name])
    for number, place in enumerate(places):
        save_plan(folder, number, [key.at_station(trial) for trial in place.plan])
        if place.file:
            _pack_reader(study, place.file, place.plan, number, key, folder)
    _pack_exclusions(study, key, folder)
    copy_withdrawals(study.store, folder)
    _station_protocol(study, key).save(folder, _station_record(study, key, conditions, with_truth))
    return key


def _image_bytes(study: Study) -> int:
    images_in_trial = study.protocol.task.alternatives
    return sum(
        _BYTES_PER_PIXEL * images_in_trial * int(np.prod(stored.size)) * batch.trials
        for stored in study.record.conditions.values()
        for batch in stored.batches
    )


def _pack_condition(study: Study, name: str, key: StationKey, folder: Path, with_truth: bool) -> StoredCondition:
    stored = study.record.conditions[name]
    batches = []
    for part in ("practice", "main"):
        if not stored.batches_of(part):
            continue
        is_hidden = part == "main" and not with_truth
        cases = Cases({}) if is_hidden else load_cases(study.store, stored.batches_of(part))
        cases.save(folder / cases.file_name)
        images = f"images/{key.aliases[name]}-{part}.h5"
        destinations = key.destinations[name] if is_hidden else None
        pixels_hash = _write_images(study, name, part, destinations, folder / images)
        batch = Batch(
            part=part,
            trials=stored.trials_of(part),
            images=images,
            images_hash=pixels_hash,
            cases=cases.file_name,
            cases_hash=cases.hash,
        )
        batches.append(batch)
    return StoredCondition(
        size=stored.size, spacing_mm=stored.spacing_mm, window=stored.window, contrast=None, design={}, batches=batches
    )


def _write_images(study: Study, name: str, part: str, destinations: Array | None, path: Path) -> str:
    """Copy a part's images a few at a time, each to its place among the `destinations`, and return their hash."""
    source = study.image_file(name)
    trials, alternatives = source.condition.trials_of(part), study.protocol.task.alternatives
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w", locking=False) as file:
        images = file.create_dataset("images", (trials, alternatives, *source.condition.size), "<f4", fill_time="never")
        for start, stop in spans(trials, source.trials_at_once):
            pixels = source.images(part, start, stop)
            if destinations is None:
                images[start:stop] = pixels
            else:
                for index, destination in np.ndenumerate(destinations[start:stop]):
                    images[divmod(int(destination), alternatives)] = pixels[index]
            report_progress(f"Packing {name}", stop, trials)
        sums = np.concatenate([checksums(images[start:stop]) for start, stop in spans(trials, source.trials_at_once)])
        file["checksums"] = sums
    flush(path)
    return images_hash(sums)


def _pack_reader(
    study: Study, file: ReaderFile, plan: list[Planned], place: int, key: StationKey, folder: Path
) -> None:
    copy = folder / "responses" / file.path.name
    copy.parent.mkdir(exist_ok=True)
    with sole_use(study, file.reader):
        shutil.copyfile(file.path, copy)
    copied = ReaderFile(copy)
    copied.extend_plan(plan[len(copied.plan()) :])
    key.pack_reader(copy, place)


def _pack_exclusions(study: Study, key: StationKey, folder: Path) -> None:
    """A station skips excluded images and readers as the study does. It is told no reason, which may hold an answer."""
    exclusions = [Exclusion(reader=each.reader, reason="", time="") for each in study.exclusions if each.reader]
    for name, alias in key.aliases.items():
        # A vacant place is in no reader's plan, so it needs no exclusion.
        kept = (study.kept(name) | study.vacant(name)).ravel()[key.sources[name]]
        if study.protocol.task.images_shown == 1:
            cases = [f"{IMAGE_LETTERS[alternative]}{trial + 1}" for trial, alternative in np.argwhere(~kept)]
        else:
            cases = [str(trial + 1) for trial in np.flatnonzero(~kept.all(axis=1))]
        exclusions += [Exclusion(case=case, condition=alias, reason="", time="") for case in cases]
    if exclusions:
        save_exclusions(folder, sorted(exclusions, key=lambda exclusion: exclusion.condition or ""))


def _station_protocol(study: Study, key: StationKey) -> FrozenProtocol:
    """How to read, and nothing about how the images were made."""
    own = study.protocol.table
    table: dict[str, Any] = {name: own[name] for name in ("procedure", "costs") if name in own}
    table["task"] = {name: value for name, value in own.get("task", {}).items() if name != "trials"}
    table["conditions"] = {
        alias: _how_shown(study.protocol.conditions[name])
        for name, alias in sorted(key.aliases.items(), key=lambda names: names[1])
    }
    assets = {name: (study.store / name).read_bytes() for name in named_files(table)}
    return FrozenProtocol(tomli_w.dumps(table), assets)


def _how_shown(condition: Condition) -> dict[str, Any]:
    image = condition.image.model_dump(mode="json", include={"size", "pixel_mm"}, exclude_none=True)
    display = condition.display.model_dump(mode="json", exclude_defaults=True)
    if condition.display.photometer:
        display["photometer"] = [f"{ASSETS}/{path.name}" for path in condition.display.photometer]
    return {"image": image, "display": display}


def _station_record(study: Study, key: StationKey, conditions: dict[str, StoredCondition], with_truth: bool) -> Record:
    sharing = {
        key.aliases[name]: sorted(key.aliases[other] for other in study.sharing_cases(name))
        for name in study.conditions
    }
    station = StationRecord(
        places=len(key.places),
        knows_truth=with_truth,
        supports=study.supports,
        sharing_cases=dict(sorted(sharing.items())),
        salt=salt_of(study),
    )
    return Record(
        id=key.id,
        seed=0,
        order_key=key.id,
        created=now(),
        versions=study.record.versions,
        protocols=[],
        readers=study.record.readers,
        design={},
        conditions=conditions,
        response_ranges=study.response_ranges,
        station=station,
    )
