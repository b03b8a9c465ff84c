"""Which images are one patient's, and so are not independent."""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum

from readerlab.core.errors import InputError
from readerlab.core.geometry import Position
from readerlab.stimuli.io.frames import Frame
from readerlab.stimuli.io.rows import Row
from readerlab.stimuli.io.spare_columns import key_to_ignore


class Grouping(Enum):
    """How an image's patient was decided."""

    NAMED = "named by the manifest or the file"
    FILE = "each file is one patient"
    STACK = "each of several stacks is one patient"
    FOLDER = "each of several folders is one patient"
    SAME_NAME = "stacks or folders of one name in both classes are one patient"
    IMAGE = "each image is one patient"
    REGION = "each region that is cut from an image is one patient"


@dataclass(frozen=True)
class Origin:
    """Where one frame came from. It outlasts the frame's pixels."""

    description: str
    file: str
    frame: int
    folder: str
    array_name: str
    in_stack: bool
    is_volume: bool
    fingerprint: str
    present: bool
    patient_in_file: str | None
    """Whose the file says it is. A volume, which can only be one patient's, gives its own full name."""
    pair: str | None
    row: Row | None
    stack_number: int | None
    doubt: str | None

    @property
    def patient(self) -> str | None:
        """The patient that the manifest or the file names."""
        if self.row and self.row.patient:
            return self.row.patient
        return None if self.patient_in_file == self.file else self.patient_in_file

    @classmethod
    def of(cls, frame: Frame, file: str, folder: str) -> Origin:
        """The origin of a frame, whose file and folder have these full names."""
        scan = frame.scan
        return cls(
            description=str(frame),
            file=file,
            frame=scan.frame_number(frame.number),
            folder=folder,
            array_name=scan.array_name,
            in_stack=len(scan.frames) > 1,
            is_volume=scan.geometry.is_volume,
            fingerprint=frame.fingerprint,
            present=frame.present,
            patient_in_file=scan.patients[frame.number] if scan.patients else None,
            pair=frame.pair,
            row=frame.row,
            stack_number=scan.stack_numbers[frame.number] if scan.stack_numbers else None,
            doubt=scan.doubt,
        )


@dataclass(frozen=True)
class Patient:
    """A key that is equal for all images of one patient, in every condition. It never reaches a study."""

    key: str
    grouping: Grouping

    def key_at(self, centre: Position) -> str:
        """The key of the region that is cut around `centre` from one of this patient's images."""
        return f"{self.key} {centre}" if self.grouping is Grouping.REGION else self.key


def identify_patients(origins: Sequence[Origin], group: str, named_pairs: bool) -> list[Patient]:
    """Each frame's patient. `group` is the protocol's key of that name."""
    if group == "file":
        return [Patient(origin.file, Grouping.FILE) for origin in origins]
    images = _keys_in_pairs(origins) if named_pairs else _keys_in_files(origins)
    if group == "image":
        return [Patient(image, Grouping.IMAGE) for image in images]
    if group == "region":
        return [Patient(image, Grouping.REGION) for image in images]
    patients = []
    folders = _folder_keys(origins, named_pairs)
    for origin, stack, folder, image in zip(origins, _stack_keys(origins), folders, images, strict=True):
        if origin.patient:
            patients.append(Patient(origin.patient, Grouping.NAMED))
        elif origin.doubt:
            raise InputError(f'{origin.file}: {origin.doubt} If every image is independent, set group = "image".')
        elif folder:
            patients.append(Patient(folder, Grouping.FOLDER))
        elif origin.patient_in_file:
            patients.append(Patient(origin.patient_in_file, Grouping.NAMED))
        elif stack:
            patients.append(Patient(stack, Grouping.STACK))
        else:
            patients.append(Patient(image, Grouping.IMAGE))
    return _joined_by_name(origins, patients)


def refuse_split_patients(origins: Sequence[Origin], header: str) -> None:
    """Stop where a manifest's column makes several patients of one that its files name."""
    listed: dict[str, dict[str, int]] = defaultdict(dict)
    for origin in origins:
        if origin.row and origin.row.patient and origin.patient_in_file not in (None, origin.file):
            listed[str(origin.patient_in_file)].setdefault(origin.row.patient, origin.row.number)
    if len(listed) < 2:
        return  # Anonymisers often give every file the same name.
    for first_rows in listed.values():
        if len(first_rows) > 1:
            first, second, *_ = first_rows.values()
            raise InputError(
                f"Rows {first} and {second} of the manifest name different patients, but their files name the same "
                f"one. If the files are right, add {key_to_ignore(header)}. "
                f'If the manifest is, add columns.patient = "{header}".'
            )


def numbered_alike(origins: Sequence[Origin], patients: Sequence[Patient]) -> bool:
    """Whether the classes have stacks or folders such as `p3` and `n3`, which were not taken for one patient."""
    present, absent = _stacks_and_folders(origins, patients)
    numbers = []
    for keys in (present - absent, absent - present):
        numbers.append({tuple(re.findall(r"\d+", name)) for name in _short_names(keys)} - {()})
    return not numbers[0].isdisjoint(numbers[1])


def _joined_by_name(origins: Sequence[Origin], patients: list[Patient]) -> list[Patient]:
    """`pos/patient3.npy` and `neg/patient3.npy` as one patient. Apart, each would teach an observer the other."""
    present, absent = _stacks_and_folders(origins, patients)
    present_names = _short_names(present)
    absent_names = _short_names(absent)
    joined: dict[str, Patient] = {}
    for name in present_names.keys() & absent_names.keys():
        if present_names[name] not in absent and absent_names[name] not in present:
            # The absent key is kept, since conditions often share their absent images.
            patient = Patient(absent_names[name], Grouping.SAME_NAME)
            joined |= {present_names[name]: patient, absent_names[name]: patient}
    return [joined.get(patient.key, patient) for patient in patients]


def _stacks_and_folders(origins: Sequence[Origin], patients: Sequence[Patient]) -> tuple[set[str], set[str]]:
    """The keys of the patients that are known only by a stack, a volume or a folder: present, then absent."""
    keys: dict[bool, set[str]] = {True: set(), False: set()}
    for origin, patient in zip(origins, patients, strict=True):
        is_collection = origin.in_stack or origin.is_volume or patient.grouping is Grouping.FOLDER
        if is_collection and not origin.patient and patient.grouping is not Grouping.IMAGE:
            keys[origin.present].add(patient.key)
    return keys[True], keys[False]


def _short_names(paths: Collection[str]) -> dict[str, str]:
    """One class's paths by their own names, without the folders and the ending, such as `_pos.npy`, that all have."""
    if len(paths) < 2:
        return {}
    pieces = {path: re.split(r"([\W_])", path) for path in paths}
    start = "".join(_shared_start(pieces.values())).rfind(os.sep) + 1
    ending = "".join(reversed(_shared_start([split[::-1] for split in pieces.values()])))
    return {path[start:].removesuffix(ending): path for path in paths}


def _shared_start(sequences: Collection[list[str]]) -> list[str]:
    alike = itertools.takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))
    return [items[0] for items in alike]


def _folder_keys(origins: Sequence[Origin], named_pairs: bool) -> list[str | None]:
    """A key for each single image in a class that comes as several folders. A lone folder is a set of images."""
    folders: dict[bool, set[str]] = {True: set(), False: set()}
    files = defaultdict(set)
    for origin in origins:
        if not origin.in_stack:
            folders[origin.present].add(origin.folder)
            files[origin.folder, origin.present if named_pairs else None].add(origin.file)
    # Folders of one image each, or of one named pair, group nothing.
    fuller = {folder for (folder, _), names in files.items() if len(names) > 1}
    grouped = {present: len(names) > 1 and not fuller.isdisjoint(names) for present, names in folders.items()}
    return [origin.folder if grouped[origin.present] and not origin.in_stack else None for origin in origins]


def _stack_keys(origins: Sequence[Origin]) -> list[str | None]:
    """A key for each frame of a stack where a class has several. One stack for each class is a set of images."""
    arrays: dict[bool, dict[str, set[str]]] = {True: defaultdict(set), False: defaultdict(set)}
    for origin in origins:
        arrays[origin.present][origin.file].add(origin.array_name)
    stacks = {(origin.present, origin.file) for origin in origins if origin.in_stack}
    has_several = max(Counter(present for present, _ in stacks).values(), default=0) > 1
    keys: list[str | None] = []
    for origin in origins:
        files = arrays[origin.present]
        if not origin.in_stack:
            keys.append(None)
        elif len(files[origin.file]) > 1:
            keys.append(os.path.join(origin.file, origin.array_name))
        elif len(files) > 1:
            # The array's name is left out, so that `p1.npz#present` and `p1.npz#absent` are one patient.
            keys.append(origin.file)
        elif origin.stack_number is not None:
            keys.append(f"{origin.file} stack {origin.stack_number}")
        else:
            keys.append(origin.file if has_several else None)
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
