"""Which images are one patient's, and so are not independent."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from readerlab.stimuli.io.frames import Frame


class Grouping(Enum):
    """How an image's patient was decided."""

    NAMED = "named by the manifest or the file"
    FILE = "each file is one patient"
    STACK = "each of several stacks is one patient"
    IMAGE = "each image is one patient"


@dataclass(frozen=True)
class Origin:
    """Where one frame came from. It outlasts the frame's pixels."""

    description: str
    file: str
    array_name: str
    in_stack: bool
    fingerprint: str
    present: bool
    patient: str | None
    pair: str | None

    @classmethod
    def of(cls, frame: Frame, file: str) -> Origin:
        """The origin of a frame, whose file has this full name."""
        scan = frame.scan
        patient = frame.patient
        if patient is None and scan.patients:
            patient = scan.patients[frame.number]
        return cls(
            description=str(frame),
            file=file,
            array_name=scan.array_name,
            in_stack=len(scan.frames) > 1,
            fingerprint=hashlib.sha1(scan.frames[frame.number].data).hexdigest(),
            present=frame.present,
            patient=patient,
            pair=frame.pair,
        )


@dataclass(frozen=True)
class Patient:
    """A key that is equal for all images of one patient, in every condition. It never reaches a study."""

    key: str
    grouping: Grouping


def identify_patients(origins: Sequence[Origin], group: str, named_pairs: bool) -> list[Patient]:
    """Each frame's patient. `group` is the protocol's key of that name."""
    stacks = _stack_keys(origins)
    images = _keys_in_pairs(origins) if named_pairs else _keys_in_files(origins)
    patients = []
    for origin, stack, image in zip(origins, stacks, images, strict=True):
        if group == "file":
            patients.append(Patient(origin.file, Grouping.FILE))
        elif group == "patient" and origin.patient:
            patients.append(Patient(origin.patient, Grouping.NAMED))
        elif group == "patient" and stack:
            patients.append(Patient(stack, Grouping.STACK))
        else:
            patients.append(Patient(image, Grouping.IMAGE))
    return patients


def _stack_keys(origins: Sequence[Origin]) -> list[str | None]:
    """A key for each frame of a stack that is one of several in its class. A lone stack is a set of images."""
    arrays: dict[bool, dict[str, set[str]]] = {True: defaultdict(set), False: defaultdict(set)}
    for origin in origins:
        arrays[origin.present][origin.file].add(origin.array_name)
    keys: list[str | None] = []
    for origin in origins:
        files = arrays[origin.present]
        if not origin.in_stack:
            keys.append(None)
        elif len(files[origin.file]) > 1:
            keys.append(f"{origin.file}#{origin.array_name}")
        elif len(files) > 1:
            # The array's name is left out, so that `p1.npz#present` and `p1.npz#absent` are one patient.
            keys.append(origin.file)
        else:
            keys.append(None)
    return keys


def _keys_in_pairs(origins: Sequence[Origin]) -> list[str]:
    """Each image is known by its first place among the pairs, which is the same case in every condition."""
    seen: Counter[tuple[str | None, bool]] = Counter()
    first_places: dict[str, str] = {}
    keys = []
    for origin in origins:
        side = (origin.pair, origin.present)
        seen[side] += 1
        keys.append(first_places.setdefault(origin.fingerprint, f"{side} {seen[side]}"))
    return keys


def _keys_in_files(origins: Sequence[Origin]) -> list[str]:
    """Each image is known by its file and its pixels."""
    return [f"{origin.file} {origin.fingerprint}" for origin in origins]
