"""A manifest: the table that lists image files with their truth, patients, pairs and conditions."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from readerlab.core.columns import Columns, determines, possible_role
from readerlab.core.errors import InputError
from readerlab.core.geometry import AXES, PLANE_AXES
from readerlab.core.sheets import BLANKS, TRUTH_WORDS, Sheet, read_sheet
from readerlab.core.text import column_key, name_key
from readerlab.core.types import Array
from readerlab.protocols.factors import Level, as_level
from readerlab.protocols.imports import Cutting
from readerlab.protocols.signals import DEPTH_PARAMETERS, Signal, bare_name
from readerlab.protocols.tasks import Task
from readerlab.stimuli.io.exported import Scaling
from readerlab.stimuli.io.exported_rows import ARCHIVES, exported_rows
from readerlab.stimuli.io.rows import Row
from readerlab.stimuli.io.scan import SetOfVolumes
from readerlab.stimuli.io.spare_columns import SpareColumns, as_a_factor

PARAMETERS = (*PLANE_AXES, "amplitude", "sigma", "radius", "aspect", "angle", "frequency", "phase", "exponent")
"""The true parameters that are read unasked. Any other column could identify a patient."""

FACTOR_PREFIX = "factor_"
"""Starts the header of a column that is a factor without being asked for, as `export` writes them."""
SIDE_COLUMNS = ("slice_mm", "row_mm", "pixel_mm")
"""The columns that give a pixel's side along each axis. `row_mm` is needed only where pixels aren't square."""

_ROLES = ("file", "truth", "patient", "condition", "pair", "slice", "frame", "slope", "intercept")
_EXPORTED = ("case", "slices", "window_low", "window_high")
_NO_PATIENT = (*BLANKS, "unknown", "missing", "ditto", "same")
_LEADING_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")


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
    instance_column: str | None = None
    """The header of the slices' column, if it says that they are instance numbers, which don't count from 0."""

    @property
    def conditions(self) -> list[str]:
        """The conditions that the rows name, in their order."""
        return list(dict.fromkeys(row.condition for row in self.rows if row.condition))

    @property
    def numbers_slices(self) -> bool:
        """Whether `Row.frame` is a place in one scan, and not in a stack of several patients or conditions."""
        scans = {(row.file, row.patient, row.condition) for row in self.rows}
        return len(scans) == len({row.file for row in self.rows})


def read_manifest(path: Path, settings: Cutting, factors: Sequence[str], task: Task, ndim: int) -> Manifest:
    """Read a table, or an .npz or .mat file that `export` wrote, which lists images that have `ndim` axes."""
    parameters = _parameters(task, ndim)
    if path.suffix.lower() in ARCHIVES:
        return Manifest(path, exported_rows(path, [*parameters, "z"], ndim), [])
    roles = [*_ROLES, *SIDE_COLUMNS[-ndim:], *parameters]
    columns = Columns(roles, settings.columns, 'columns.{} = "{}"', factors=[column_key(name) for name in factors])
    written = read_sheet(path, columns.recognises, columns.holds_names)
    if ndim == 2 and _is_export(written) and "slices" in written:
        raise SetOfVolumes(f"{path} lists volumes. Set image.size = [slices, rows, columns].")
    headers = columns.assign(written)
    slice_headers = [headers[role] for role in ("slice", "frame") if role in headers]
    instance_column = next((header for header in slice_headers if "instance" in header), None)
    if ndim == 3 and "slice" in headers:
        headers["z"] = headers.pop("slice")  # In a volume, a slice is a position, and picks no image.
        parameters.append("z")
    factor_headers = _factor_headers(written, factors)
    levels = {name: _levels(written, header) for name, header in factor_headers.items()}
    sheet, unused, spare = _sort_columns(written, columns, headers, factor_headers.values())
    frame_column = "slice" if "slice" in sheet and "frame" not in sheet else "frame"
    files = _names(sheet, "file")
    present = _truth(sheet, task.has_free_marks and settings.ready_made)
    conditions = _names(sheet, "condition")
    patients = _names(sheet, "patient")
    _check_patients(sheet)
    pairs = _names(sheet, "pair")
    frames = _frame_numbers(sheet, frame_column)
    scalings = _scalings(sheet)
    spacings = _spacings(sheet, ndim)
    all_conditions = _condition_numbers(written, headers, factor_headers.values())
    _check_positions(sheet, present, all_conditions)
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
                patient_as_written=patient or None,
                pair=pairs[index],
                frame=frames[index],
                scaling=scalings[index],
                spacing_mm=spacings[index],
                truth=truth,
                levels={name: column[index] for name, column in levels.items()},
            )
        )
    used = pd.DataFrame({"file": files, "truth": present, "condition": all_conditions}, sheet.frame.index)
    if task.has_free_marks:
        spare = spare[[header for header in spare if not _describes_lesions(spare[header], files, frames)]]
    spare_columns = SpareColumns(sheet.source, spare, used)
    guessed_patients = None if "patient" in columns.mapped else headers.get("patient")
    return Manifest(path, rows, unused, frame_column, spare_columns, guessed_patients, instance_column)


def _parameters(task: Task, ndim: int) -> list[str]:
    """The true parameters to read, but for `z`, whose column is that of the slice."""
    names = [*PARAMETERS, *task.estimate]
    if ndim == 3:
        names += DEPTH_PARAMETERS
    if task.has_free_marks:
        names.append("weight")
    return [name for name in dict.fromkeys(names) if name != "z"]


def _factor_headers(sheet: Sheet, factors: Sequence[str]) -> dict[str, str]:
    """The header of each factor's column."""
    headers = {}
    for name in factors:
        prefixed = FACTOR_PREFIX + column_key(name)
        headers[name] = prefixed if prefixed in sheet else column_key(name)
    unasked = [header for header in sheet.headers if header.startswith(FACTOR_PREFIX)]
    return headers | {
        header.removeprefix(FACTOR_PREFIX): header for header in unasked if header not in headers.values()
    }


def _levels(sheet: Sheet, header: str) -> list[Level]:
    """A factor's column: numbers if all of its cells are, and otherwise names."""
    try:
        return [int(number) if number.is_integer() else number for number in sheet.filled(header).tolist()]
    except InputError:
        names = pd.Series(np.asarray(sheet.names(header), object))
    # One stray cell would make a condition of its own, and turn every number into a name.
    is_number = names.map(lambda name: not isinstance(as_level(name), str)).astype(bool)
    if is_number.any() and names[is_number].duplicated(keep=False).all():
        is_stray = ~is_number & ~names.duplicated(keep=False)
        sheet.refuse(is_stray.to_numpy(), "but other rows have numbers. Correct it, or remove the row.", header)
    return list(names)


def _condition_numbers(sheet: Sheet, headers: dict[str, str], factor_headers: Collection[str]) -> Array:
    """A number for each row, which is the same where rows have the same condition and levels."""
    dividing = list(factor_headers)
    if "condition" in headers:
        dividing.append(headers["condition"])
    if not dividing:
        return np.zeros(len(sheet.frame), int)
    return sheet.frame.groupby(dividing, dropna=False, observed=True).ngroup().to_numpy()


def _describes_lesions(column: pd.Series, files: list[str | None], frames: list[int | None]) -> bool:
    """Whether a column differs between the rows of one image, or says that it is about lesions."""
    images = pd.Series([f"{file} {frame}" for file, frame in zip(files, frames, strict=True)], column.index)
    return "lesion" in str(column.name) or not determines(images, column)


def _is_export(sheet: Sheet) -> bool:
    return "case" in sheet and "window_low" in sheet


def _sort_columns(
    sheet: Sheet, columns: Columns, headers: dict[str, str], factor_headers: Collection[str]
) -> tuple[Sheet, list[str], pd.DataFrame]:
    """The table with its columns named for their roles, the headers of the rest, and those left unexplained."""
    if "file" not in headers:
        raise InputError(
            f"{sheet.source} has no column of files. Name it 'file', or add {columns.spell('file', 'NAME')}."
        )
    is_export = _is_export(sheet)
    if is_export:
        headers = {"pair": "case"} | headers
    unused = [header for header in sheet.headers if header not in (*headers.values(), *factor_headers)]
    if is_export:
        unused = [header for header in unused if header not in _EXPORTED]
        if sheet.text(headers["pair"]).isna().all():  # Some of the study's images had no partner.
            del headers["pair"]
    named = sheet.with_columns(headers)
    in_use = named.frame.rename(columns={"z": "slice"})
    if factor_headers:
        in_use = in_use.assign(condition=_condition_numbers(sheet, headers, factor_headers))
    # `group` may as well be a study's arm as its patients, so it is left to its values, which ask about both.
    for header in [header for header in unused if header != "group"]:
        try:
            columns.refuse_doubtful(sheet.source, sheet.frame[[header]], in_use)
        except InputError as error:
            is_factor = possible_role(header) == "condition"
            raise InputError(f"{error} {as_a_factor(header)}" if is_factor else str(error)) from None
    explained = {*headers.values(), *factor_headers, *columns.ignored}
    explained |= {header for header in unused if possible_role(header) in ("slice", "pair")}
    if is_export:
        explained |= {header for header in sheet.headers if _is_exported(header)}
    return named, unused, sheet.frame[[header for header in sheet.frame if header not in explained]]


def _is_exported(header: str) -> bool:
    """Whether `export` writes such a column: its own, or a parameter of a signal."""
    parameters = {name for shape in Signal.kinds().values() for name in shape.model_fields}
    return header in _EXPORTED or bare_name(header) in {*parameters, "index", "weight"}


def _check_patients(sheet: Sheet) -> None:
    """Refuse cells that would join different patients, or split one."""
    if "patient" not in sheet:
        return
    names = pd.Series(np.asarray(sheet.text("patient"), object))
    keys = names.map(name_key)
    no_name = keys.isin(_NO_PATIENT) | ~names.str.contains(r"\w")
    sheet.refuse(no_name.to_numpy(bool), "which names no patient. Write each row's own in full.", "patient")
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


def _truth(sheet: Sheet, lists_lesions: bool) -> list[bool | None]:
    if "truth" not in sheet and lists_lesions and "x" in sheet:
        return (~np.isnan(sheet.numbers("x"))).tolist()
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


def _check_positions(sheet: Sheet, present: list[bool | None], conditions: Array) -> None:
    """A signal with a blank position would be looked for in the middle of its image."""
    if not all(axis in sheet for axis in PLANE_AXES):
        return
    given = sorted(axis for axis in AXES if axis in sheet)
    axes = f"{', '.join(given[:-1])} and {given[-1]}"
    blanks = np.isnan([sheet.numbers(axis) for axis in given])
    no_position = np.asarray(blanks.all(axis=0))
    how_many = "one of x and y. Give both." if len(given) == 2 else f"some of {axes}. Give all."
    sheet.refuse(blanks.any(axis=0) & ~no_position, f"it has only {how_many}")
    has_signal = np.array(present, bool)
    others_have_one = np.isin(conditions, conditions[has_signal & ~no_position])
    sheet.refuse(has_signal & no_position & others_have_one, f"{axes} are blank, though other signals have them.")


def _scalings(sheet: Sheet) -> list[Scaling | None]:
    count = len(sheet.frame)
    if "slope" not in sheet and "intercept" not in sheet:
        return [None] * count
    slopes = sheet.filled("slope") if "slope" in sheet else np.ones(count)
    intercepts = sheet.filled("intercept") if "intercept" in sheet else np.zeros(count)
    return [Scaling(slope, intercept) for slope, intercept in zip(slopes, intercepts, strict=True)]


def _spacings(sheet: Sheet, ndim: int) -> list[tuple[float, ...] | None]:
    """Each row's pixel sides, in array order."""
    if "pixel_mm" not in sheet:
        return [None] * len(sheet.frame)
    if ndim == 3 and "slice_mm" not in sheet:
        raise InputError(f"{sheet.source} gives pixel_mm, so for volumes it needs slice_mm too.")
    sides = np.transpose([sheet.numbers(name if name in sheet else "pixel_mm") for name in SIDE_COLUMNS[-ndim:]])
    sides[:, -2] = np.where(np.isnan(sides[:, -2]), sides[:, -1], sides[:, -2])
    if ndim == 3:
        sheet.refuse(np.isnan(sides[:, 0]) & (sides[:, -1] > 0), "it gives pixel_mm, so it needs slice_mm too.")
    sheet.refuse(np.count_nonzero(sides < 0, axis=1) > 0, "a pixel's side is below 0.")
    return [tuple(row.tolist()) if (row > 0).all() else None for row in sides]
