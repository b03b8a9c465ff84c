"""study.json: what a study holds, and the hashes that everything in it is checked against."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from readerlab.core.disk import write_whole
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.geometry import Shape
from readerlab.core.types import Range

FORMAT = 2
RECORD = "study.json"
PROTOCOL = "protocol.toml"
ASSETS = "assets"
REPORT = "report.html"
PACKS = "packs"
"""The folder of the keys to packed stations."""
UNFINISHED = ".readerlab-unfinished"
"""The folder in which images are made, before they join the study."""
_SECONDS_TO_WAIT = 3

Design = dict[str, Any]
"""The settings that decide what readers see and are asked, by their dotted keys."""
Stage = dict[str, int]
"""The size of a study at one time: each condition's number of main trials."""
Entry = TypeVar("Entry", bound=BaseModel)


class Batch(BaseModel):
    """Consecutive trials of one condition, which were made together and never change."""

    part: str
    """Which of the condition's sets of trials it continues: main, practice or adaptive."""
    trials: int
    images: str
    """The HDF5 file of its pixels, from the study's folder."""
    group: str = "/"
    """Where its pixels are within that file."""
    images_hash: str
    cases: str
    """The file of its lesions and patients, which is kept apart so that scores need no pixels."""
    cases_hash: str
    origins: str | None = None
    """For images from the user's files, the file that says which they were."""


class Deal(BaseModel):
    """Which of the user's images some trials show, and whose they are. Each list is (trial, alternative)."""

    origins: list[list[int]]
    patients: list[list[int]]
    shifts: list[list[list[int]]] | None = None
    """How far jitter moved each one along each axis, if there is any."""


class StoredCondition(BaseModel):
    """What was settled about a condition when its images were made."""

    size: Shape
    spacing_mm: tuple[float, ...] | None
    units: str | None = None
    """Of its pixel values, where its files name them."""
    presets: dict[str, Range] = {}
    """The windows that its files suggest, by name."""
    window: Range
    contrast: float | None
    """The factor on the signal's amplitude that solved [difficulty]."""
    named_pairs: bool = False
    """Whether the user said which images make each trial."""
    plugins: dict[str, str] = {}
    """The fingerprint of each plug-in that processed its images."""
    design: Design
    batches: list[Batch]
    deals: dict[str, Deal] = {}
    """Each part's, if it has jitter or the study has grown. With added files, nothing else could replace a loss."""

    @property
    def records_jitter(self) -> bool:
        """Whether its deals have their shifts. Release 0.1.0 kept none."""
        return any(deal.shifts for deal in self.deals.values())

    def batches_of(self, part: str) -> list[Batch]:
        """One part's batches, in the order of their trials."""
        return [batch for batch in self.batches if batch.part == part]

    def trials_of(self, part: str) -> int:
        """The number of trials in one part."""
        return sum(batch.trials for batch in self.batches_of(part))

    @property
    def trials(self) -> int:
        """The number of main trials."""
        return self.trials_of("main")


class StationRecord(BaseModel):
    """What a packed station is told, since it has neither the protocol nor the truth to work it out from."""

    places: int
    """The number of readers that it has plans for."""
    knows_truth: bool
    """Whether its main trials get feedback, and so carry their truth."""
    supports: dict[str, Range]
    sharing_cases: dict[str, list[str]]
    salt: str
    """The study's, for hashing the ID of anyone who withdraws here."""


class Record(BaseModel):
    """The contents of study.json."""

    format: int = FORMAT
    id: str
    """Ties responses to the study. It is a hash of the first design and images, and never changes."""
    earlier_ids: list[str] = []
    """Those of smaller studies that it replaced, all of whose trials it has. Their copies can still be merged."""
    seed: int
    order_key: str
    """Seeds the order and the sides of readers' trials."""
    created: str
    versions: dict[str, str]
    protocols: list[str]
    """Hashes that protocol.toml may have: two only while it is being replaced."""
    readers: tuple[str, ...]
    """The protocol's list of readers, whose order fixes the counterbalancing."""
    understood: list[str] = []
    """What was made of the user's image files, in sentences."""
    cautions: list[str] = []
    """Doubts about the stored study, which go with every result."""
    design: Design
    amendable: dict[str, str] = {}
    """A hash of each setting that may change once reading has begun, but whose change a paper must report."""
    conditions: dict[str, StoredCondition]
    earlier_stages: list[Stage] = []
    """The study's size before each time that it grew."""
    response_ranges: dict[str, Range] = {}
    """Limits of estimates that stand, whatever the protocol would now give, since readers have answered within them."""
    fixed_view: bool = False
    """Whether it was made before readers had viewing tools, and so has only those that its protocol asks for."""
    takes_lone_images: bool = False
    """Whether imported images that have no partner join its trials. A study made without them keeps to whole pairs."""
    station: StationRecord | None = None
    """None unless this is a station's packed copy."""

    @property
    def stages(self) -> list[Stage]:
        """The study's size when it was made, and after each time that it grew."""
        return [*self.earlier_stages, {name: stored.trials for name, stored in self.conditions.items()}]

    @property
    def batches(self) -> list[Batch]:
        """Those of every condition."""
        return [batch for condition in self.conditions.values() for batch in condition.batches]

    @property
    def batch_files(self) -> set[str]:
        """Every file that its batches name."""
        return {name for batch in self.batches for name in (batch.images, batch.cases, batch.origins) if name}

    @property
    def contrasts(self) -> dict[str, float]:
        """The factor on the signal's amplitude in each condition that has [difficulty]."""
        return {name: stored.contrast for name, stored in self.conditions.items() if stored.contrast is not None}

    def save(self, folder: Path) -> None:
        """Replace the folder's record in one step."""
        write_whole(folder / RECORD, self.model_dump_json(indent=2))


class RecordHeader(BaseModel):
    """What the record has in every format."""

    format: int
    seed: int | None = None
    station: dict[str, object] | None = None
    """Only a packed station has it. Its seed is withheld, and stands as 0."""


def read_header(folder: Path) -> RecordHeader:
    """A study's format and seed. It raises unless the folder is a study that this release can open."""
    if not (folder / RECORD).is_file():
        if (folder / UNFINISHED).exists():
            raise InputError(f"{folder} is unfinished. Run `readerlab stimuli` again to complete it.")
        problem = "is not a study" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}. Make one with `readerlab stimuli PROTOCOL --out STUDY`.")
    try:
        header = RecordHeader.model_validate_json((folder / RECORD).read_bytes())
    except ValidationError:
        raise damaged(folder / RECORD) from None
    require_known_format(folder, header.format)
    return header


def read_record(folder: Path) -> Record:
    """The record of a study in the current format."""
    try:
        return Record.model_validate_json((folder / RECORD).read_bytes())
    except ValidationError:
        raise damaged(folder / RECORD) from None


@contextmanager
def sole_manager(folder: Path) -> Iterator[None]:
    """Keep other processes from changing a study meanwhile. Readers may go on reading it."""
    lock = FileLock(folder / ".manager.lock", timeout=_SECONDS_TO_WAIT)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is changing {folder}. Try again when it has finished.") from None
    try:
        yield
    finally:
        lock.release()


def load_list(path: Path, kind: type[Entry]) -> list[Entry]:
    """The entries of a JSON file, which has none until it is first written."""
    if not path.exists():
        return []
    try:
        return [kind.model_validate(entry) for entry in json.loads(path.read_bytes())]
    except (ValueError, TypeError):
        raise damaged(path) from None


def save_list(path: Path, entries: Sequence[BaseModel]) -> None:
    """Write what `load_list` reads, in one step."""
    content = [entry.model_dump(exclude_none=True) for entry in entries]
    write_whole(path, json.dumps(content, indent=2, ensure_ascii=False))


def require_known_format(path: Path, version: int) -> None:
    """Refuse what a later release wrote."""
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, newer than this readerlab's {FORMAT}. Upgrade readerlab.")


def damaged(path: Path) -> DamagedStudy:
    """The error for a stored file that can't be made again."""
    return DamagedStudy(f"{path} is damaged. Restore it from a copy of the study.")


def text_hash(text: str) -> str:
    """A hash that is blind to line endings, which copying between systems can change."""
    return hashlib.sha256("\n".join(text.splitlines()).encode()).hexdigest()[:20]


def asset_name(content: bytes, suffix: str) -> str:
    """Where a study keeps its copy of a small file."""
    return f"{ASSETS}/{hashlib.sha256(content).hexdigest()[:16]}{suffix}"


def package_versions(*extra: str) -> dict[str, str]:
    """The versions of readerlab, of the libraries that its numbers depend on, and of any `extra` ones."""
    names = ("readerlab", "numpy", "scipy", "pandas", "scikit-learn", *extra)
    return {name: metadata.version(name) for name in names}


def now() -> str:
    """The time in UTC, as a study stores it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")
