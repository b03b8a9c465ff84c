"""Making a study folder from a protocol. It counts as a study only once its last file, study.json, is there."""

from __future__ import annotations

import hashlib
import os
import shutil
import tomllib
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from filelock import FileLock, Timeout

from readerlab.core.disk import flush, require_room, write_whole
from readerlab.core.errors import InputError
from readerlab.core.outputs import OwnedFiles, is_signed
from readerlab.core.types import Array, PathLike
from readerlab.core.workers import Workers, spans
from readerlab.protocols.backgrounds import ClusteredLumpy
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.protocols.protocol import Condition, Protocol, digest
from readerlab.stimuli.display import choose_window
from readerlab.stimuli.sources import Source
from readerlab.stimuli.synthesis import Part
from readerlab.study import folder
from readerlab.study.folder import Record, StoredCondition, Study
from readerlab.study.freezing import Frozen, design_digest, freeze, names_no_images
from readerlab.study.responses import reader_files


def trials_per_job(condition: Condition) -> int:
    """About 16 MB of images, or fewer where each is slow to make."""
    pixels = condition.task.alternatives * condition.size[0] * condition.size[1]
    return int(np.clip(2 ** (18 if isinstance(condition.background, ClusteredLumpy) else 22) // pixels, 1, 1024))


def create_study(
    protocol: ProtocolLike,
    out: PathLike,
    *,
    contrasts: Mapping[str, float] | None = None,
    replace: bool = False,
    workers: Workers | None = None,
) -> Study:
    """Make a study, finish an interrupted one, or give an existing one new observers and costs."""
    protocol, out, contrasts = load_protocol(protocol), Path(out), contrasts or {}
    frozen = freeze(protocol)
    old = folder.read_record(out) if (out / folder.RECORD).exists() else None
    if old and names_no_images(protocol):
        # The study's own protocol no longer names its images, so it can only be adopted.
        return _adopt(out, old, frozen, _design(frozen, old.conditions))
    patient_numbers: dict[str, int] = {}
    solved = protocol.with_contrasts(contrasts)
    sources = [Source(solved, name, patient_numbers) for name in protocol.conditions]
    stored = {source.name: _describe(source, contrasts.get(source.name)) for source in sources}
    design, imported = _design(frozen, stored), _imported_digest(sources)
    if old and (old.design, old.imported) == (design, imported) and (out / folder.IMAGES).exists():
        return _adopt(out, old, frozen, design)
    _check_free_to_build(out, replace)
    work = out / folder.UNFINISHED
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / "lock", timeout=0):
            scratch = work / f"{digest(design, imported, folder.package_versions())}.h5"
            pixels = _write_images(scratch, sources, workers or Workers())
            _check_free_to_build(out, replace)
            _clear(out)
            scratch.replace(out / folder.IMAGES)
            record = Record(
                format=folder.FORMAT,
                id=digest(design, pixels),
                design=design,
                imported=imported,
                seed=protocol.common.seed,
                created=datetime.now(UTC).isoformat(timespec="seconds"),
                versions=folder.package_versions(),
                protocols=[],
                conditions=stored,
            )
            _write_protocol(out, record, frozen)
    except Timeout:
        raise InputError(f"Another process is making {out}.") from None
    shutil.rmtree(work)
    return Study(out)


def _describe(source: Source, contrast: float | None) -> StoredCondition:
    window = choose_window(source.condition.display, sample := source.sample())
    if window.clipped(sample) > 0.99:
        raise InputError(
            f"In '{source.name}', the display window would leave the images blank: their values run from "
            f"{sample.min():.4g} to {sample.max():.4g}. Change display.level or display.window."
        )
    return StoredCondition(
        size=source.condition.size, trials=source.counts["main"], window=(window.low, window.high), contrast=contrast
    )


def _design(frozen: Frozen, stored: dict[str, StoredCondition]) -> str:
    protocol: Protocol = load_protocol(tomllib.loads(frozen.text))
    return design_digest(folder.settled(protocol, stored)) if list(protocol.conditions) == list(stored) else ""


def _imported_digest(sources: list[Source]) -> str:
    pools = [source.pool for source in sources if source.pool]
    return digest([(hashlib.sha256(p.images.data).hexdigest(), p.present, p.patients, p.truth) for p in pools])


def _adopt(out: Path, record: Record, frozen: Frozen, design: str) -> Study:
    if design != record.design:
        raise InputError(
            f"This protocol changes what the readers of {out} see. Make a new study from the original files."
        )
    if record.protocols != [folder.text_hash(frozen.text)]:
        _remove_report(out)
    both = record.model_copy(update={"protocols": [*record.protocols, folder.text_hash(frozen.text)]})
    write_whole(out / folder.RECORD, both.model_dump_json(indent=2))
    _write_protocol(out, record, frozen)
    return Study(out)


def _write_protocol(out: Path, record: Record, frozen: Frozen) -> None:
    for name, content in {**frozen.assets, folder.PROTOCOL: frozen.text.encode()}.items():
        write_whole(out / name, content)
    record = record.model_copy(update={"protocols": [folder.text_hash(frozen.text)]})
    write_whole(out / folder.RECORD, record.model_dump_json(indent=2))


def _check_free_to_build(out: Path, replace: bool) -> None:
    ours = (out / folder.RECORD).exists() or (out / folder.UNFINISHED).exists()
    if out.is_file() or (out.is_dir() and not ours and any(out.iterdir())):
        raise InputError(f"{out} already exists and is not a study. Choose a new or an empty folder.")
    files = [*reader_files(out), *reader_files(out, pilot=True)]
    if people := [file.reader for file in files if file.kind == "human"]:
        raise InputError(
            f"{out} holds responses from {', '.join(people)}, and this would replace the images or the task that "
            "they belong to. Choose another folder. Only observers, costs and instructions can still change."
        )
    if any((out / "sittings").glob("*.csv")):
        raise InputError(f"{out / 'sittings'} holds people's responses to the present images. Choose another folder.")
    if files and not replace:
        raise InputError(f"{out} holds simulated or pilot responses to other images. Add --replace to discard them.")


def _clear(out: Path) -> None:
    """Remove what speaks of the old images alone. Fits, assets and the user's own files stay."""
    (out / folder.RECORD).unlink(missing_ok=True)
    _remove_report(out)
    for file in [*reader_files(out), *reader_files(out, pilot=True)]:
        file.path.unlink()


def _remove_report(out: Path) -> None:
    if is_signed(out / "report.html"):
        (out / "report.html").unlink()
    OwnedFiles(out / "report").remove()


def _store(make: Callable[[], Array], path: Path, offset: int) -> Array:
    """Write trials straight to their place in the file, as several processes can at once, and give their checksums."""
    images = make().astype("<f4", copy=False)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(images.data)
    return folder.checksums(images)


def _maker(source: Source, part: Part, start: int, stop: int) -> Callable[[], Array]:
    # Adaptive trials get their signal and noise once the staircase has picked a contrast.
    make = partial(source.backgrounds if part == "adaptive" else source.images, part, start, stop)
    return make().copy if source.pool else make  # A worker is sent its own trials, not the whole pool.


def _write_images(path: Path, sources: list[Source], workers: Workers) -> str:
    """Fill the file job by job, keeping whatever an interrupted run finished, and return a hash of its contents."""
    laid_out = path.with_suffix(".ready")
    if not (laid_out.exists() and path.exists()):
        for stale in [*path.parent.glob("*.h5"), *path.parent.glob("*.ready")]:
            stale.unlink()
        _lay_out(path, sources)
        laid_out.touch()
    with h5py.File(path, "r+", locking=False) as file:
        parts = [(s, part, file[f"conditions/{n}/{part}"]) for n, s in enumerate(sources) for part in s.parts]
        todo = [
            (source, part, group, start, stop)
            for source, part, group in parts
            for start, stop in spans(source.counts[part], trials_per_job(source.condition))
            if not _finished(group, start, stop)
        ]
        makers = (_maker(source, part, start, stop) for source, part, _, start, stop in todo)
        places = [(path.absolute(), _offset(group["images"], start)) for *_, group, start, _ in todo]
        # A cluster's workers may not see this disk, so they send their images back.
        jobs = (
            makers
            if workers.scheduler
            else (partial(_store, make, *at) for make, at in zip(makers, places, strict=True))
        )
        for result, place, (*_, group, start, stop) in zip(
            workers.run("Making images", jobs, len(todo)), places, todo, strict=True
        ):
            group["checksums"][start:stop] = _store(result.view, *place) if workers.scheduler else result
            file.flush()
        contents = digest([(group["checksums"][...], int(group["truth"].attrs["checksum"])) for *_, group in parts])
    flush(path)
    return contents


def _offset(images: h5py.Dataset, trial: int) -> int:
    return images.id.get_offset() + trial * (images.nbytes // len(images))


def _finished(group: h5py.Group, start: int, stop: int) -> bool:
    sums = group["checksums"][start:stop]
    return bool(sums.any() and (folder.checksums(group["images"][start:stop]) == sums).all())


def _lay_out(path: Path, sources: list[Source]) -> None:
    """Write all of the file's structure now, so that a kill later can only lose pixels."""
    shapes = {source.name: (source.condition.task.alternatives, *source.condition.size) for source in sources}
    pixels = sum(4 * sum(s.counts.values()) * int(np.prod(shapes[s.name])) for s in sources)
    structure = sum(2**16 + 200 * sum(s.counts.values()) for s in sources)
    require_room(path.parent, pixels + structure)
    # HDF5 copes badly with a failed write, so a quota or a size limit is met by a plain file first.
    path.write_bytes(bytes(structure))
    os.truncate(path, pixels + structure)
    with h5py.File(path, "w", locking=False) as file:
        for number, source in enumerate(sources):
            file.create_group(f"conditions/{number}").attrs["name"] = source.name
            for part in source.parts:
                group = file.create_group(f"conditions/{number}/{part}")
                images = group.create_dataset(
                    "images", (source.counts[part], *shapes[source.name]), "<f4", fill_time="never"
                )
                images[(-1,) * images.ndim] = 0  # The first write allocates the space.
                group["checksums"] = np.zeros(source.counts[part], np.uint32)
                truth = source.truth(part)
                group.create_group("truth").attrs["checksum"] = folder.truth_checksum(truth)
                group["truth"].update(truth)
                if (patients := source.patients(part)) is not None:
                    group["patients"] = patients
    flush(path)
