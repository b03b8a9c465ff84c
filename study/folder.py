"""Opening a study folder and reading its images."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, ValidationError

from readerlab.core.errors import InputError
from readerlab.core.types import Array, PathLike, Range, Values
from readerlab.protocols.loading import load_protocol
from readerlab.protocols.protocol import Protocol

if TYPE_CHECKING:
    from readerlab.stimuli.display import Window

FORMAT = 1
RECORD, PROTOCOL, IMAGES = "study.json", "protocol.toml", "images.h5"
UNFINISHED = "unfinished"


class StoredCondition(BaseModel):
    size: tuple[int, int]
    trials: int
    window: Range
    contrast: float | None
    """The factor on the signal's amplitude that solved [difficulty]."""


class Record(BaseModel):
    """The contents of study.json."""

    format: int
    id: str
    """Ties responses to the images shown."""
    design: str
    imported: str
    seed: int
    created: str
    versions: dict[str, str]
    protocols: list[str]
    """Hashes that protocol.toml may have: two only while it is being replaced."""
    conditions: dict[str, StoredCondition]


class _Version(BaseModel):
    format: int


def text_hash(text: str) -> str:
    """Blind to line endings, which copying between systems can change."""
    return hashlib.sha256("\n".join(text.splitlines()).encode()).hexdigest()[:20]


def checksums(images: Array) -> Array:
    return np.array([zlib.crc32(trial) for trial in images], np.uint32)


def package_versions(*extra: str) -> dict[str, str]:
    return {name: metadata.version(name) for name in ("readerlab", "numpy", "scipy", "pandas", "scikit-learn", *extra)}


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    if not path.is_file():
        if (folder / UNFINISHED).exists():
            raise InputError(f"{folder} is unfinished. Run `readerlab stimuli` again to complete it.")
        what = "is not a study" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {what}. Make one with `readerlab stimuli PROTOCOL --out STUDY`.")
    try:
        if (version := _Version.model_validate_json(path.read_bytes()).format) > FORMAT:
            raise InputError(f"{folder} has format {version}, newer than this readerlab's {FORMAT}. Upgrade readerlab.")
        return Record.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path} is damaged. Restore it from a copy of the study.") from None


def settled(protocol: Protocol, stored: dict[str, StoredCondition]) -> Protocol:
    """A protocol with the image sizes and amplitudes that were settled when the study was made."""
    contrasts = {name: own.contrast for name, own in stored.items() if own.contrast is not None}
    sized = {name: protocol.conditions[name].with_size(own.size) for name, own in stored.items()}
    return protocol.with_conditions(sized).with_contrasts(contrasts)


@dataclass(frozen=True)
class ImageFile:
    """One condition's group in images.h5. It is small enough to hand to a worker."""

    path: Path
    number: int

    @contextmanager
    def _part(self, part: str) -> Iterator[Any]:
        import h5py

        try:
            # The finished file is never written to, and locks fail on network drives.
            with h5py.File(self.path, "r", locking=False) as file:
                yield file[f"conditions/{self.number}/{part}"]
        except (OSError, KeyError, RuntimeError) as error:
            raise InputError(f"{self.path} is missing or damaged. Restore it from a copy. ({error})") from None

    def images(self, part: str, start: int, stop: int | None) -> Array:
        with self._part(part) as group:
            images, expected = group["images"][start:stop], group["checksums"][start:stop]
        if (wrong := checksums(images) != expected).any():
            raise InputError(f"{self.path} is damaged at case {start + wrong.argmax() + 1}. Restore it from a copy.")
        return images

    def truth(self, part: str) -> Values:
        with self._part(part) as group:
            truth = {name: values[...] for name, values in group["truth"].items()}
            if truth_checksum(truth) != group["truth"].attrs["checksum"]:
                raise KeyError("the truth has changed")
        return truth

    def patients(self) -> Array | None:
        with self._part("main") as group:
            return group["patients"][...] if "patients" in group else None


def truth_checksum(truth: Values) -> int:
    return zlib.crc32(b"".join(np.asarray(truth[name], "<f8").tobytes() for name in sorted(truth)))


class Study:
    """A study folder. Opening it checks its format and its frozen protocol."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.record = read_record(self.path)
        frozen = self.path / PROTOCOL
        if not frozen.is_file() or text_hash(frozen.read_text("utf-8", "replace")) not in self.record.protocols:
            raise InputError(
                f"{frozen} has changed since the study was made. To adopt new observers or costs, or to restore it, "
                f"run `readerlab stimuli PROTOCOL --out {self.path}` with the edited or the original protocol."
            )
        self.protocol = settled(load_protocol(frozen), self.record.conditions)
        self._truths: dict[tuple[str, str], Values] = {}

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    @property
    def conditions(self) -> list[str]:
        return list(self.protocol.conditions)

    def trials(self, condition: str) -> int:
        return self.record.conditions[condition].trials

    def window(self, condition: str) -> Window:
        from readerlab.stimuli.display import Window

        return Window(*self.record.conditions[condition].window)

    def image_file(self, condition: str | None) -> ImageFile:
        return ImageFile((self.path / IMAGES).absolute(), self.conditions.index(self.protocol.condition(condition)[0]))

    def images(
        self, condition: str | None = None, start: int = 0, stop: int | None = None, part: str = "main"
    ) -> Array:
        """(trial, alternative, row, column), checked against their checksums. Alternative 0 holds the signal."""
        return self.image_file(condition).images(part, start, stop)

    def patients(self, condition: str | None = None) -> Array | None:
        """(trial, alternative): an anonymous number for each image's patient, where images come from files."""
        return self.image_file(condition).patients()

    def image_numbers(self, condition: str | None = None) -> Array | None:
        """(trial, alternative): a number for each image, where some are shown in several trials."""
        return None

    def content_id(self, condition: str) -> str:
        """A hash of a condition's images, truth and patients."""
        return f"{self.record.id} {condition}"

    @property
    def order_key(self) -> str:
        """Seeds the order and the sides of readers' trials."""
        return str(self.record.seed)

    @property
    def store(self) -> Path:
        """The folder of the study's stored files."""
        return self.path

    def truth(self, condition: str | None = None, part: str = "main") -> Values:
        key = self.protocol.condition(condition)[0], part
        if key not in self._truths:
            self._truths[key] = self.image_file(condition).truth(part)
        return self._truths[key]

    @cached_property
    def supports(self) -> dict[str, Range]:
        """The span of each true parameter: its prior's, or that of the imported values."""
        spans = self.protocol.supports()
        for name, condition in self.protocol.conditions.items():
            for parameter, values in self.truth(name).items():
                if condition.images or parameter not in spans:
                    ends = (float(values.min()), float(values.max()), *spans.get(parameter, ()))
                    spans[parameter] = min(ends), max(ends)
        return spans

    @property
    def response_ranges(self) -> dict[str, Range]:
        return self.protocol.response_ranges(self.supports)


StudyLike = Study | PathLike


def open_study(study: StudyLike) -> Study:
    return study if isinstance(study, Study) else Study(study)
