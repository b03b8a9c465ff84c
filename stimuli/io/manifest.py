"""A manifest: the table that lists image files with their truth, patients, pairs and conditions."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from readerlab.core.columns import Columns, possible_role
from readerlab.core.errors import InputError
from readerlab.core.geometry import PLANE_AXES
from readerlab.core.sheets import BLANKS, TRUTH_WORDS, Sheet, read_sheet
from readerlab.core.text import name_key
from readerlab.protocols.signals import Signal, bare_name
from readerlab.stimuli.io.archives import CLASSES, exported_groups
from readerlab.stimuli.io.exported import Scaling
from readerlab.stimuli.io.reading import format_module, naming_file
from readerlab.stimuli.io.spare_columns import SpareColumns

PARAMETERS = (*PLANE_AXES, "amplitude", "sigma", "radius", "aspect", "angle", "frequency", "phase", "exponent")
"""The true parameters that are read unasked. Any other column could identify a patient."""

_ROLES = ("file", "truth", "patient", "condition", "pair", "slice", "frame", "slope", "intercept", "pixel_mm")
_EXPORTED = ("case", "window_low", "window_high")
_ARCHIVES = {".npz": "numpy_files", ".mat": "matlab"}
_NO_PATIENT = (*BLANKS, "unknown", "missing", "ditto", "same")
_LEADING_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")


@dataclass(frozen=True)
class Row:
    """One row of a manifest. What it leaves unsaid is None."""

    number: int
    file: str
    present: bool | None
    condition: str | None = None
    patient: str | None = None
    pair: str | None = None
    frame: int | None = None
    scaling: Scaling | None = None
    pixel_mm: float | None = None
    truth: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Manifest:
    """The rows of a manifest, and the headers of the columns that were not used."""

    path: Path
    rows: list[Row]
    unused_columns: list[str]
    frame_column: str = "frame"
    """Whether the user's word for `Row.frame` is frame or slice."""
    spare_columns: SpareColumns | None = None
    guessed_patients: str | None = None
    """The header of the patients' column, unless the protocol itself chose it."""

    @property
    def conditions(self) -> list[str]:
        """The conditions that the rows name, in their order."""
        return list(dict.fromkeys(row.condition for row in self.rows if row.condition))

    @property
    def numbers_slices(self) -> bool:
        """Whether `Row.frame` is a place in one scan, and not in a stack of several patients or conditions."""
        scans = {(row.file, row.patient, row.condition) for row in self.rows}
        return len(scans) == len({row.file for row in self.rows})


def read_manifest(path: Path, chosen_columns: Mapping[str, str], estimates: Collection[str]) -> Manifest:
    """Read a table, or an .npz or .mat file that `export` wrote. `estimates` are true parameters to read too."""
    parameters = list(dict.fromkeys([*PARAMETERS, *estimates]))
    if path.suffix.lower() in _ARCHIVES:
        return Manifest(path, _exported_rows(path, parameters), [])
    columns = Columns([*_ROLES, *parameters], chosen_columns, option='columns.{} = "{}"')
    written = read_sheet(path, columns.recognises, columns.holds_names)
    headers = columns.assign(written)
    sheet, unused, spare = _sort_columns(written, columns, headers)
    frame_column = "slice" if "slice" in sheet and "frame" not in sheet else "frame"
    files = _names(sheet, "file")
    present = _truth(sheet)
    conditions = _names(sheet, "condition")
    patients = _names(sheet, "patient")
    _check_patients(sheet)
    pairs = _names(sheet, "pair")
    frames = _frame_numbers(sheet, frame_column)
    scalings = _scalings(sheet)
    pixel_sizes = _numbers(sheet, "pixel_mm")
    _check_positions(sheet, present)
    values = {name: sheet.numbers(name) for name in parameters if name in sheet}
    rows = []
    for index, number in enumerate(sheet.frame.index):
        patient = patients[index]
        truth = {name: float(column[index]) for name, column in values.items() if not np.isnan(column[index])}
        rows.append(
            Row(
                number=number,
                file=str(files[index]).replace("\\", "/"),
                present=present[index],
                condition=conditions[index],
                patient=name_key(patient) if patient else None,
                pair=pairs[index],
                frame=frames[index],
                scaling=scalings[index],
                pixel_mm=pixel_sizes[index],
                truth=truth,
            )
        )
    used = pd.DataFrame({"file": files, "truth": present, "condition": conditions}, sheet.frame.index)
    spare_columns = SpareColumns(sheet.source, spare, used)
    guessed_patients = None if "patient" in columns.mapped else headers.get("patient")
    return Manifest(path, rows, unused, frame_column, spare_columns, guessed_patients)


def _sort_columns(sheet: Sheet, columns: Columns, headers: dict[str, str]) -> tuple[Sheet, list[str], pd.DataFrame]:
    """The table with its columns named for their roles, the headers of the rest, and those left unexplained."""
    if "file" not in headers:
        raise InputError(
            f"{sheet.source} has no column of files. Name it 'file', or add {columns.spell('file', 'NAME')}."
        )
    is_export = "case" in sheet and "window_low" in sheet
    if is_export:
        headers = {"pair": "case"} | headers
    unused = [header for header in sheet.headers if header not in headers.values()]
    if is_export:
        unused = [header for header in unused if header not in _EXPORTED]
    named = sheet.with_columns(headers)
    # `group` may as well be a study's arm as its patients, so it is left to its values, which ask about both.
    columns.refuse_doubtful(sheet.source, sheet.frame[unused].drop(columns="group", errors="ignore"), named.frame)
    explained = {*headers.values(), *columns.ignored}
    explained |= {header for header in unused if possible_role(header) in ("slice", "pair")}
    if is_export:
        explained |= {header for header in sheet.headers if _is_exported(header)}
    return named, unused, sheet.frame[[header for header in sheet.frame if header not in explained]]


def _is_exported(header: str) -> bool:
    """Whether `export` writes such a column: its own, or a parameter of a signal."""
    parameters = {name for shape in Signal.kinds().values() for name in shape.model_fields}
    return header in _EXPORTED or bare_name(header) in {*parameters, "index"}


def _check_patients(sheet: Sheet) -> None:
    """Refuse cells that would join different patients, or split one."""
    if "patient" not in sheet:
        return
    names = pd.Series(np.asarray(sheet.text("patient"), object))
    no_name = names.str.lower().isin(_NO_PATIENT) | ~names.str.contains(r"\w")
    sheet.refuse(no_name.to_numpy(bool), "which names no patient. Write each row's own in full.", "patient")
    keys = names.map(name_key)
    first_spellings = keys.groupby(keys.str.replace(_LEADING_ZEROS, "", regex=True)).transform("first")
    sheet.refuse(
        (keys != first_spellings).to_numpy(bool),
        "which differs from an earlier one only in leading zeros. Spell one patient one way, and two differently.",
        "patient",
    )


def _names(sheet: Sheet, role: str) -> list[str | None]:
    if role not in sheet:
        return [None] * len(sheet.frame)
    # A file's name must stay as it is on disk, and two spellings of a patient are safely taken as one.
    names = sheet.text(role) if role in ("file", "patient") else sheet.names(role)
    sheet.refuse(np.asarray(names.isna()), f"{role} is blank.")
    return list(names)


def _numbers(sheet: Sheet, role: str) -> list[float | None]:
    if role not in sheet:
        return [None] * len(sheet.frame)
    return [None if np.isnan(value) else value for value in sheet.numbers(role).tolist()]


def _truth(sheet: Sheet) -> list[bool | None]:
    if "truth" not in sheet:
        return [None] * len(sheet.frame)
    values = sheet.filled("truth", TRUTH_WORDS)
    sheet.refuse(~np.isin(values, (0, 1)), "but must be 0 or 1.", "truth")
    return (values == 1).tolist()


def _frame_numbers(sheet: Sheet, role: str) -> list[int | None]:
    numbers = _numbers(sheet, role)
    wrong = np.array([number is not None and (number < 0 or number % 1 > 0) for number in numbers])
    sheet.refuse(wrong, "but must be a whole number, counted from 0, and not a position in mm.", role)
    return [None if number is None else int(number) for number in numbers]


def _check_positions(sheet: Sheet, present: list[bool | None]) -> None:
    """A signal with a blank position would be looked for in the middle of its image."""
    if not all(axis in sheet for axis in PLANE_AXES):
        return
    axes = " and ".join(sorted(PLANE_AXES))
    blanks = np.isnan([sheet.numbers(axis) for axis in PLANE_AXES])
    no_position = np.asarray(blanks.all(axis=0))
    sheet.refuse(blanks.any(axis=0) & ~no_position, f"it has only one of {axes}. Give both.")
    has_signal = np.array(present, bool)
    conditions = pd.factorize(sheet.text("condition"))[0] if "condition" in sheet else np.zeros(len(present))
    others_have_one = np.isin(conditions, conditions[has_signal & ~no_position])
    sheet.refuse(has_signal & no_position & others_have_one, f"{axes} are blank, though other signals have them.")


def _scalings(sheet: Sheet) -> list[Scaling | None]:
    count = len(sheet.frame)
    if "slope" not in sheet and "intercept" not in sheet:
        return [None] * count
    slopes = sheet.filled("slope") if "slope" in sheet else np.ones(count)
    intercepts = sheet.filled("intercept") if "intercept" in sheet else np.zeros(count)
    return [Scaling(slope, intercept) for slope, intercept in zip(slopes, intercepts, strict=True)]


def _exported_rows(path: Path, parameters: list[str]) -> list[Row]:
    """The rows that describe an exported archive. Its patients come with its images."""
    archive = format_module(_ARCHIVES[path.suffix.lower()])
    rows: list[Row] = []
    with naming_file(path):
        shapes = archive.array_shapes(path)
        if not exported_groups(shapes):
            raise InputError("`readerlab export` did not write it. Name its arrays with `present` and `absent`.")
        for group in exported_groups(shapes):
            condition = archive.load_array(path, f"{group}/name").item() if f"{group}/name" in shapes else group
            stored = [name for name in parameters if f"{group}/true_{name}" in shapes]
            values = {name: archive.load_array(path, f"{group}/true_{name}").ravel() for name in stored}
            cases = int(np.prod(shapes[f"{group}/case"]))
            for key in CLASSES:
                images_per_case = int(np.prod(shapes[f"{group}/{key}"]) // np.prod(shapes[f"{group}/present"]))
                for frame in range(cases * images_per_case):
                    case = frame // images_per_case
                    rows.append(
                        Row(
                            number=len(rows) + 1,
                            file=f"{path.name}#{group}/{key}",
                            present=key == "present",
                            condition=condition,
                            pair=str(case + 1),
                            frame=frame,
                            truth={name: float(column[case]) for name, column in values.items()},
                        )
                    )
    return rows
