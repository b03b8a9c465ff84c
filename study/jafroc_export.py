"""Readers' ratings or marks as a JAFROC workbook, which RJafroc's `DfReadDataFile` reads."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.free_response import shared_keys
from readerlab.analysis.table import averaged_kind
from readerlab.core.errors import InputError
from readerlab.core.names import natural_key

_READING = ["reader", "condition", "case"]
_HEADERS = {"reader": "ReaderID", "condition": "ModalityID", "case": "CaseID", "lesion": "LesionID"}


def write_jafroc(dataset: Dataset, path: Path) -> None:
    """The first readings of the readers in the mean. A lesion that has several marks keeps the highest."""
    readings = _first_readings(dataset)
    _require_expressible(readings)
    if dataset.table.free_response:
        marks, lesions = _marks_and_lesions(dataset, readings)
    else:
        marks = readings.assign(rating=readings["score"], lesion=readings["truth"].map({1: "1"}))
        lesions = marks.loc[marks["lesion"].notna(), ["case", "lesion"]].drop_duplicates().assign(weight=1.0)
    lesions = lesions.assign(number=lesions.groupby("case").cumcount() + 1)
    marks = marks[[*_READING, "lesion", "rating"]].merge(lesions, "left", ["case", "lesion"])

    ids = {"reader": _plain_names(readings, "reader"), "condition": _plain_names(readings, "condition")}
    cases = _case_numbers(readings)
    marks = marks.assign(**{name: marks[name].map(own) for name, own in (ids | {"case": cases}).items()})
    hits = marks.assign(lesion=marks["number"]).groupby([*_READING, "lesion"], as_index=False)["rating"].max()
    false_marks = marks.loc[marks["number"].isna(), [*_READING, "rating"]]
    truth = pd.DataFrame({"case": list(cases)}).merge(lesions, "left", "case").fillna({"number": 0, "weight": 0})
    truth = pd.DataFrame({"case": truth["case"].map(cases), "lesion": truth["number"], "Weight": truth["weight"]})
    truth = truth.assign(**{name: ",".join(own.values()) for name, own in ids.items()})
    truth["Paradigm"] = pd.Series(["FROC" if dataset.table.free_response else "ROC", "FCTRL"])
    sheets = {
        "TP": hits.rename(columns={"rating": "TP_Rating"}),
        "FP": false_marks.rename(columns={"rating": "FP_Rating"}),
        "TRUTH": truth,
        "Cases": pd.DataFrame({"case": cases.values(), "Name": list(cases)}),
    }
    _save(sheets, path)


def _first_readings(dataset: Dataset) -> pd.DataFrame:
    frame = dataset.table.frame
    if not dataset.table.free_response and not {"score", "truth"} <= set(frame):
        raise InputError(
            "A JAFROC workbook holds ratings with their truth, or free-response marks. Export csv or imrmc."
        )
    if "reader_kind" in frame:
        frame = frame[frame["reader_kind"] == averaged_kind(frame["reader_kind"])]
    if frame.empty:
        raise InputError("No reader has responses yet. Use `readerlab run` or `readerlab simulate`.")
    return frame.astype(dict.fromkeys(_READING, str)).drop_duplicates(_READING)


def _require_expressible(readings: pd.DataFrame) -> None:
    """RJafroc would take a case that wasn't read for one with nothing marked, and every case for another patient."""
    every_reading = pd.MultiIndex.from_product([readings[name].unique() for name in _READING])
    missing = every_reading.difference(pd.MultiIndex.from_frame(readings[_READING]))
    if len(missing):
        reader, condition, case = missing[0]
        raise InputError(
            f"A JAFROC workbook needs every reader to have read every case in every condition, but {reader} has not "
            f"read case {case} in '{condition}'. Wait until they have, exclude that reader or case, or export csv."
        )
    if "patient" in readings:
        cases = readings.drop_duplicates(["case", "patient"])
        if cases["patient"].duplicated().any():
            raise InputError("RJafroc takes cases to be independent, but several here have one patient. Export csv.")
        if cases["case"].duplicated().any():
            raise InputError("RJafroc needs the same cases in every condition, but these have their own. Export csv.")


def _marks_and_lesions(dataset: Dataset, readings: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The marks of these readings with their lesions, and the lesions, whose weights sum to 1 in each case."""
    assert dataset.table.free_response
    marks = dataset.matched_marks.astype(dict.fromkeys(_READING, str))
    marks = marks.assign(lesion=marks["lesion"].map(str, na_action="ignore").astype(object))
    keys = [*_READING, "repeat"] if "repeat" in marks and "repeat" in readings else _READING
    marks = marks[np.isin(*shared_keys(marks, readings, keys))]

    lesions = dataset.table.free_response.lesions.astype({"case": str, "lesion": str})
    lesions = lesions[lesions["case"].isin(readings["case"])]
    weights = lesions["weight"].fillna(0) if "weight" in lesions else pd.Series(0.0, lesions.index)
    by_case = weights.groupby([lesions[name] for name in ("condition", "case") if name in lesions], observed=True)
    lesions = lesions.assign(weight=(weights / by_case.transform("sum")).fillna(1 / by_case.transform("size")))
    if "condition" in lesions:
        lesions = lesions[lesions["condition"].isin(readings["condition"])]
        if (lesions.value_counts(["case", "lesion", "weight"]) != readings["condition"].nunique()).any():
            raise InputError("RJafroc needs each case to have the same lesions in every condition. Export csv.")
    return marks, lesions[["case", "lesion", "weight"]].drop_duplicates()


def _plain_names(readings: pd.DataFrame, role: str) -> dict[str, str]:
    """The truth sheet lists readers and conditions between commas."""
    names = {name: re.sub(r"[,\s]+", "_", name) for name in readings[role].unique()}
    if len(set(names.values())) < len(names):
        raise InputError(f"Rename a {role}: two differ only in commas or spaces, which a JAFROC workbook can't hold.")
    return names


def _case_numbers(readings: pd.DataFrame) -> dict[str, int]:
    """A case must be a whole number. Names that are already such numbers stay."""
    names = sorted(readings["case"].unique(), key=natural_key)
    if all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in names):
        return {name: int(name) for name in names}
    return {name: number for number, name in enumerate(names, 1)}


def _save(sheets: dict[str, pd.DataFrame], path: Path) -> None:
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as workbook:
        for name, sheet in sheets.items():
            sheet.rename(columns=_HEADERS).to_excel(workbook, sheet_name=name, index=False)
            for row in workbook.sheets[name]:
                for cell in row:
                    if isinstance(cell.value, str):
                        cell.data_type = "s"  # A name that starts with = stays text.
