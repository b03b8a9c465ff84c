"""Anyone's table of trials, ratings or counts, checked and brought to one form."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from readerlab.analysis.table import NAMES, Shape, Table, combined_codes, shape_of
from readerlab.core.errors import InputError, unknown
from readerlab.core.sheets import TRUTH_WORDS, Sheet, column_key, read_sheet
from readerlab.core.types import Array, PathLike
from readerlab.study.tables import psychopy_tables
from readerlab.study.tables.imrmc import read_imrmc

TableLike: TypeAlias = pd.DataFrame | PathLike | Sequence[PathLike]
_FLAGS = ("correct", "truth", "localized")
_NUMBERS = ("score", "utility", "alternatives", "level", "size", "n_correct", "n_trials", "pc", "dprime")
_CONDUCT = ("present_side", "chosen_side", "position", "seconds")
_OTHERS = ("response", "answer", "repeat_of")
_PREFIXES = ("true_", "present_", "absent_", "estimate_", "feature_")
_SYNONYMS = {
    **dict.fromkeys(("modality", "modalityid", "modality_id", "treatment"), "condition"),
    **dict.fromkeys(("readerid", "reader_id", "participant"), "reader"),
    **dict.fromkeys(("caseid", "case_id"), "case"),
    "rating": "score",
    "localised": "localized",
}
_SIDES = {"left": 0.0, "right": 1.0, "first": 0.0, "second": 1.0}
_MAPPING_HINT = "Map your own column names with --column, as in --column reader=observer."


def _answer(frame: pd.DataFrame) -> str:
    """The column of a trial's answer. Reverse correlation has choices, but nothing to be right about."""
    unscored = "correct" not in frame and any(name.startswith("feature_") for name in frame)
    return "chosen_side" if unscored else "correct"


def read_table(source: TableLike, columns: Mapping[str, str] | None = None) -> Table:
    """Read one table or many. `columns` maps readerlab's names to the table's, as {"reader": "observer"}."""
    mapping = {column_key(ours): column_key(theirs) for ours, theirs in (columns or {}).items()}
    mapping = {_SYNONYMS.get(ours, ours): theirs for ours, theirs in mapping.items()}
    for name in mapping:
        if name not in (known := (*NAMES, *_FLAGS, *_NUMBERS, *_CONDUCT, *_OTHERS)) and not name.startswith(_PREFIXES):
            raise unknown("column role", name, known)
    sheets = _sheets(source, mapping)
    frames = [_standard(sheet, mapping) for sheet in sheets]
    if len({shape_of(set(frame)) for frame in frames}) > 1:
        raise InputError("Some of the files hold trials and others ratings. Score them separately.")
    table = Table(frames[0] if len(frames) == 1 else _joined(frames, sheets))
    origin = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    if table.shape != "counts":
        _check_agreement(table.frame, [sheet.source for sheet in sheets], origin)
        _set_aside_unanswered(table)
    return table


def table_paths(source: PathLike | Sequence[PathLike]) -> list[Path]:
    """The files that some names, folders or patterns stand for."""
    paths: list[Path] = []
    for name in [source] if isinstance(source, str | os.PathLike) else source:
        path = Path(name)
        found = path.glob("*.[ct]sv") if path.is_dir() else [] if path.exists() else map(Path, glob.glob(str(path)))
        paths += sorted(found) or [path]
    return paths


def _sheets(source: TableLike, mapping: dict[str, str]) -> list[Sheet]:
    if isinstance(source, pd.DataFrame):
        frame = source.rename(columns=lambda name: column_key(str(name))).set_axis(np.arange(len(source)) + 1)
        if frame.empty or frame.columns.has_duplicates:
            raise InputError("The table is empty, or has two columns of one name.")
        return [Sheet("The table", frame)]
    paths = table_paths(source)
    text = [*NAMES, "repeat_of", *(name for name, ours in _SYNONYMS.items() if ours in NAMES)]
    text += [theirs for ours, theirs in mapping.items() if ours in text]
    expected = [*text, *_FLAGS, *_NUMBERS, *_CONDUCT, *_SYNONYMS, *mapping.values(), *psychopy_tables.HEADER_NAMES]
    return [read_imrmc(path) if path.suffix.lower() == ".imrmc" else read_sheet(path, expected, text) for path in paths]


def _standard(sheet: Sheet, mapping: dict[str, str]) -> pd.DataFrame:
    sheet.frame = sheet.frame.assign(**{ours: sheet.column(theirs) for ours, theirs in mapping.items()})
    for other, name in _SYNONYMS.items():
        if other in sheet and name not in sheet:
            sheet.frame[name] = sheet.frame[other]
    if psychopy_tables.is_builder_file(sheet):
        psychopy_tables.tidy_builder_file(sheet, mapping)
    if "correct" not in sheet and "response" in sheet and "answer" in sheet:
        sheet.frame["correct"] = _matches(sheet)
    shape = shape_of(set(sheet.frame))
    for name in {
        "trials": ("reader", "case", _answer(sheet.frame)),
        "ratings": ("reader", "case", "truth", "score"),
    }.get(shape, ()):
        if name not in sheet:
            own = ", ".join(name for name in list(sheet.frame)[:40] if not name.startswith("_"))
            raise InputError(f"{sheet.source} has no column '{name}'. Its columns are: {own}. {_MAPPING_HINT}")
    if "repeat_of" in sheet:
        _link_repeats(sheet)
    columns = {name: _names(sheet, name) for name in NAMES if name in sheet}
    for name in sheet.frame:
        if name not in NAMES and (name in (*_FLAGS, *_NUMBERS, *_CONDUCT) or name.startswith(_PREFIXES)):
            columns[name] = sheet.numbers(name, TRUTH_WORDS if name in _FLAGS else _SIDES if "side" in name else None)
    for name, default in (("reader", "reader"), ("condition", "default")):
        columns.setdefault(name, pd.Categorical.from_codes(np.zeros(len(sheet.frame), np.int8), [default]))
    _check_values(sheet, columns, shape)
    return pd.DataFrame(columns, index=sheet.frame.index, copy=False)


def _matches(sheet: Sheet) -> Array:
    given, right = (
        pd.Series(sheet.text(name).astype(object)).fillna("").str.strip("[]'\" ").str.lower()
        for name in ("response", "answer")
    )
    sheet.refuse(given.str.contains(",").to_numpy(), "which is several responses.", "response")
    sheet.refuse((right == "").to_numpy(), "the right answer is blank.")
    return np.where(given.isin(["", "none"]), np.nan, given == right)


def _link_repeats(sheet: Sheet) -> None:
    """A row that repeats an earlier case becomes a second reading of that case."""
    case, earlier = (pd.Series(sheet.text(name).astype(object), sheet.frame.index) for name in ("case", "repeat_of"))
    repeats = earlier.notna() & ~earlier.isin(["-1", "0"])
    sheet.frame = sheet.frame.assign(case=case.mask(repeats, earlier), repeat=case.where(repeats, "first"))


def _names(sheet: Sheet, name: str) -> pd.Categorical:
    names = sheet.text(name)
    if name == "repeat" and names.isna().any():
        names = names.set_categories(names.categories.union(["first"])).fillna("first")
    sheet.refuse(names.isna(), f"{name} is blank.")
    folded = names.categories.str.lower().str.removesuffix(".0")
    if not folded.equals(names.categories) and folded.has_duplicates:
        first, second = names.categories[folded == folded[folded.duplicated()][0]][:2]
        sheet.refuse(np.asarray(names == second), f"but elsewhere '{first}'. Spell one {name} one way.", name)
    return names


def _check_values(sheet: Sheet, columns: dict[str, Array], shape: Shape) -> None:
    def allow(name: str, fits: Array, wanted: str) -> None:
        sheet.refuse(~fits & ~np.isnan(columns[name]), f"but must be {wanted}.", name)

    for name in {"correct", "pc"} & set(columns):
        allow(name, (columns[name] >= 0) & (columns[name] <= 1), "from 0 to 1")
    for name in {"truth", "localized"} & set(columns) if shape == "ratings" else ():
        allow(name, (columns[name] == 0) | (columns[name] == 1), "0 or 1")
    if shape == "ratings":
        sheet.refuse(np.isnan(columns["truth"]), "truth is blank.")
    if "alternatives" in columns:
        allow("alternatives", np.isin(columns["alternatives"], np.arange(2, 1001)), "a whole number from 2")
    if "n_correct" in columns:
        allow(
            "n_correct",
            (columns["n_correct"] >= 0) & (columns["n_correct"] <= sheet.filled("n_trials")),
            "0 to n_trials",
        )
    if "reader_kind" in columns:
        kinds = ("human", "simulated", "observer")
        sheet.refuse(~np.asarray(columns["reader_kind"].isin(kinds)), f"but must be one of {kinds}.", "reader_kind")  # type: ignore[attr-defined]


def _joined(frames: list[pd.DataFrame], sheets: list[Sheet]) -> pd.DataFrame:
    joined = pd.concat(frames)
    for name in set(NAMES) & set(joined):
        for frame, sheet in zip(frames, sheets, strict=True):
            if name not in frame:
                raise InputError(f"{sheet.source} has no column '{name}', which the other files have.")
        joined[name] = union_categoricals([frame[name].array for frame in frames])
    return joined


def _check_agreement(frame: pd.DataFrame, sources: list[str], origin: Array) -> None:
    def first_like(names: Sequence[str]) -> Array:
        codes = combined_codes(frame, names)
        if codes.max(initial=0) > 4 * len(codes):
            codes = pd.factorize(codes)[0]
        first = np.empty(codes.max(initial=0) + 1, np.int64)
        first[codes[::-1]] = np.arange(len(codes))[::-1]
        return first[codes]

    def refuse(rows: Array, earlier: Array, cause: str) -> None:
        if rows.any():
            row, other = rows.argmax(), earlier[rows.argmax()]
            there = f"row {frame.index[other]}" + f" of {sources[origin[other]]}" * int(origin[other] != origin[row])
            reader, case = frame["reader"].iloc[row], frame["case"].iloc[row]
            place = f"{sources[origin[row]]}, row {frame.index[row]} (reader {reader}, case {case})"
            raise InputError(f"{place}: {cause.format(there)}")

    if "truth" in frame and "correct" not in frame:
        truth, earlier = frame["truth"].to_numpy(), first_like(["case"])
        refuse(truth != truth[earlier], earlier, "its truth contradicts {}.")
    if stated := [name for name in frame if name.startswith("true_")]:
        earlier = first_like(["condition", "case"])
        for name in stated:
            values = frame[name].to_numpy()
            refuse(abs(values - values[earlier]) > 1e-6 * abs(values), earlier, f"its {name} contradicts {{}}.")
    earlier = first_like(["reader", "condition", "case", "repeat"])
    hint = "If the case was read twice, or under two conditions, say so in a 'repeat' or a 'condition' column."
    refuse(earlier != np.arange(len(frame)), earlier, "it duplicates {}. " + hint)


def _set_aside_unanswered(table: Table) -> None:
    frame = table.frame
    blank = frame[_answer(frame) if table.shape == "trials" else "score"].isna()
    if blank.all():
        raise InputError(f"All {len(frame)} trials are unanswered, so there is nothing to score.")
    if blank.any():
        counts = frame.loc[blank, "reader"].value_counts()
        by_reader = ", ".join(f"{reader}: {count}" for reader, count in counts[counts > 0].head(20).items())
        table.notes.append(f"{blank.sum()} of {len(frame)} trials are unanswered, and are not scored ({by_reader}).")
        table.frame = frame[~blank]
