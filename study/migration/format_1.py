"""What format 1 stored, and the hashes by which it tied those things together."""

from __future__ import annotations

import hashlib
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pydantic import BaseModel, ValidationError

from readerlab.core.disk import write_whole
from readerlab.core.types import Array, Range
from readerlab.protocols.protocol import Protocol
from readerlab.study.cases import Cases
from readerlab.study.record import PROTOCOL, RECORD, damaged, text_hash

_RELEASE = "0.1.0"
"""The only release that wrote format 1."""
IMAGES = "images.h5"
PARTS = ("practice", "adaptive", "main")
"""In the order in which they were hashed."""


class OldCondition(BaseModel):
    """A condition in format 1's study.json."""

    size: tuple[int, int]
    trials: int
    window: Range
    contrast: float | None


class OldRecord(BaseModel):
    """Format 1's study.json."""

    id: str
    design: str
    seed: int
    created: str
    versions: dict[str, str]
    protocols: list[str]
    conditions: dict[str, OldCondition]

    @classmethod
    def read(cls, folder: Path) -> OldRecord:
        """From a study's folder."""
        try:
            return cls.model_validate_json((folder / RECORD).read_bytes())
        except ValidationError:
            raise damaged(folder / RECORD) from None

    def store_protocol(self, folder: Path, text: str) -> None:
        """Replace protocol.toml, in steps that each leave a whole study of format 1."""
        stored = json.loads((folder / RECORD).read_bytes())
        stored["protocols"].append(text_hash(text))
        write_whole(folder / RECORD, json.dumps(stored, indent=2))
        write_whole(folder / PROTOCOL, text)

    def settled(self, protocol: Protocol) -> Protocol:
        """A protocol with the sizes and amplitudes that were settled when the study was made."""
        sized = {name: protocol.conditions[name].with_size(old.size) for name, old in self.conditions.items()}
        contrasts = {name: old.contrast for name, old in self.conditions.items() if old.contrast is not None}
        return protocol.with_conditions(sized).with_contrasts(contrasts)

    def has_design_of(self, protocol: Protocol) -> bool:
        """Whether a frozen protocol shows and asks what this study did."""
        if list(protocol.conditions) != list(self.conditions):
            return False
        free: Any = {
            "observers": True,
            "difficulty": True,
            "display": {"photometer", "pixel_pitch_mm", "viewing_distance_mm"},
        }
        conditions = []
        for name, condition in self.settled(protocol).conditions.items():
            tables = condition.model_dump(exclude_defaults=True, exclude=free)
            if tables.get("task", {}).get("kind") == "forced-choice":
                del tables["task"]["kind"]
            conditions.append((name, {key: table for key, table in tables.items() if table}))
        common = protocol.common
        procedure = common.procedure.model_dump(exclude_defaults=True, exclude={"instructions", "readers", "block"})
        return self.design == old_digest(common.seed, sorted(common.share), procedure, conditions)

    def was_made_with(self, parts: list[OldPart]) -> bool:
        """Whether these are the images and the truth that the study's `id` was made from."""
        contents = old_digest([(part.checksums.tolist(), part.truth_checksum) for part in parts])
        return self.id == old_digest(self.design, contents)


@dataclass(frozen=True)
class OldPart:
    """One part of one condition, but for its pixels."""

    condition: str
    part: str
    checksums: Array
    cases: Cases

    @property
    def truth_checksum(self) -> int:
        """As format 1 computed it."""
        truth = self.cases.truth
        return zlib.crc32(b"".join(np.asarray(truth[name], "<f8").tobytes() for name in sorted(truth)))


def group_name(record: OldRecord, condition: str, part: str) -> str:
    """Where a part is within images.h5."""
    return f"conditions/{list(record.conditions).index(condition)}/{part}"


def read_parts(folder: Path, record: OldRecord) -> list[OldPart] | None:
    """Every part in images.h5, or None if that is missing, damaged or another study's."""
    parts = []
    try:
        with h5py.File(folder / IMAGES, "r", locking=False) as file:
            for condition in record.conditions:
                for part in PARTS:
                    group = file.get(group_name(record, condition, part))
                    if group is None:
                        continue
                    truth = {name: values[...] for name, values in group["truth"].items()}
                    patients = group["patients"][...] if "patients" in group else None
                    parts.append(OldPart(condition, part, group["checksums"][...], Cases(truth, patients)))
    except (OSError, KeyError, RuntimeError):
        return None
    return parts if record.was_made_with(parts) else None


def observed(folder: Path, record: OldRecord, protocol: Protocol) -> list[tuple[str, str]]:
    """The conditions and observers that have a current result."""
    found = []
    # Format 1's quadratic costs didn't wrap angles.
    costs = [re.sub(r"wrap\((.+?), \d+\)", r"\1", cost.formula.text) for cost in protocol.costs]
    for condition_name, condition in record.settled(protocol).conditions.items():
        for name, observer in condition.observers.items():
            settings = observer.model_dump(exclude_defaults=True)
            key = old_digest(
                _RELEASE,
                record.id,
                condition_name,
                name,
                settings,
                condition.pixels_per_degree,
                protocol.task.estimate,
                costs if settings["kind"] in ("ideal", "fitted") else None,
            )
            if (folder / "observers" / f"{key}.npz").exists():
                found.append((condition_name, name))
    return found


def old_digest(*parts: Any) -> str:
    """Format 1's hash of plain values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
