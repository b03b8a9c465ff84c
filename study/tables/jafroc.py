"""JAFROC workbooks, whose sheets TRUTH, FP and TP hold an ROC, an LROC or a free-response (FROC) study.

TRUTH has a row for each lesion, and lesion 0 marks a case with none. TP (or LL) rates the lesions that were found,
and FP (or NL) the false marks. Each sheet becomes a plain table of readings or of truth.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import counted, listed
from readerlab.study.tables.source import TableSource, numbered

_SHEETS = {"truth": "truth", "tp": "true", "ll": "true", "fp": "false", "nl": "false"}
_READING = ["reader", "condition", "case"]
_PARADIGMS = ("ROC", "LROC", "FROC")


@dataclass
class JafrocStudy:
    """A study as JAFROC holds it. Names are text.

    Attributes
    ----------
    lesions : Sheet
        `case`, `lesion` and `weight`. A case with no lesion has the lesion "0".
    true_marks, false_marks : Sheet
        `reader`, `condition`, `case` and `score`. True marks also have `lesion`.
    paradigm : str
        ROC, LROC or FROC, or empty where the file doesn't say.
    design : DataFrame or None
        Each `reader`, `condition` and `case` that was read. None where everyone read everything.
    """

    lesions: Sheet
    true_marks: Sheet
    false_marks: Sheet
    paradigm: str = ""
    design: pd.DataFrame | None = None


def is_jafroc_workbook(sheets: dict[str, TableSource]) -> bool:
    """By the names of its sheets."""
    return _sheet_names(sheets).keys() == set(_SHEETS.values())


def _sheet_names(sheets: dict[str, TableSource]) -> dict[str, str]:
    """The name of the sheet of each kind."""
    return {_SHEETS[name.strip().lower()]: name for name in sheets if name.strip().lower() in _SHEETS}


def workbook_sources(sheets: dict[str, TableSource], notes: list[str]) -> list[TableSource]:
    """A workbook's readings and truth as plain tables. Adds to `notes`."""
    named = _sheet_names(sheets)
    tables = {kind: _cells(sheets[name], name) for kind, name in named.items()}
    truth = tables["truth"]
    case, lesion = _header(truth, "case", 0), _header(truth, "lesion", 1)
    lesions = pd.DataFrame({"case": _names(truth, case), "lesion": _names(truth, lesion)}, truth.frame.index)
    lesions["weight"] = truth.numbers(_header(truth, "weight", 2)) if len(truth.frame.columns) > 2 else 0.0
    stated = truth.frame.get("paradigm", pd.Series()).dropna().astype(str).str.strip().str.upper()
    study = JafrocStudy(
        Sheet(truth.source, lesions),
        _marks(tables["true"], with_lesions=True),
        _marks(tables["false"], with_lesions=False),
        next((word for word in stated if word in _PARADIGMS), ""),
        _design(truth, lesions["case"]),
    )
    return study_sources(sheets[named["truth"]], study, notes)


def _cells(source: TableSource, name: str) -> Sheet:
    """A sheet of marks may have only its header, if no one made such a mark."""
    place = f"{source.name}, sheet {name}"
    if not "".join(source.text.split("\n")[source.header.line + 1 :]).strip():
        return Sheet(place, pd.DataFrame(columns=[header for header in source.header.names if header]))
    return Sheet(place, source.sheet.frame)


def _header(sheet: Sheet, word: str, place: int) -> str:
    """The header with this word in it. JAFROC itself goes by a column's place, so that serves otherwise."""
    headers = list(sheet.frame)
    found = [header for header in headers if word in header] or headers[place : place + 1]
    if not found:
        raise InputError(f"{sheet.source} has no column for the {word}. Its columns are: {listed(sheet.headers)}.")
    return str(found[0])


def _names(sheet: Sheet, header: str) -> list[str]:
    return np.asarray(sheet.names(header), object).tolist() if len(sheet.frame) else []


def _marks(sheet: Sheet, with_lesions: bool) -> Sheet:
    headers = list(sheet.frame)
    reader, case = _header(sheet, "reader", 0), _header(sheet, "case", 2)
    after_case = headers.index(case) + 1
    # A study with two crossed factors has two columns here.
    modalities = headers[headers.index(reader) + 1 : after_case - 1] or [_header(sheet, "modality", 1)]
    levels = [_names(sheet, header) for header in modalities]
    marks = pd.DataFrame(index=sheet.frame.index)
    marks["reader"] = _names(sheet, reader)
    marks["condition"] = [", ".join(names) for names in zip(*levels, strict=True)]
    marks["case"] = _names(sheet, case)
    if with_lesions:
        marks["lesion"] = _names(sheet, _header(sheet, "lesion", after_case))
    rating = _header(sheet, "rating", after_case + with_lesions)
    marks["score"] = sheet.filled(rating) if len(marks) else np.empty(0)
    return Sheet(sheet.source, marks)


def _design(truth: Sheet, cases: pd.Series) -> pd.DataFrame | None:
    """Newer workbooks list each case's readers and conditions in TRUTH, between commas."""
    headers = [header for word in ("reader", "modality") for header in truth.headers if header.startswith(word)]
    if len(headers) != 2:
        return None
    design = pd.DataFrame({"case": cases})
    for role, header in zip(("reader", "condition"), headers, strict=True):
        design[role] = [re.split(r"\s*,\s*", names.strip("() ")) for names in _names(truth, header)]
    return design.explode("reader").explode("condition")[_READING].drop_duplicates()


def study_sources(file: TableSource, study: JafrocStudy, notes: list[str]) -> list[TableSource]:
    """A study's readings and truth as plain tables, in the form that suits its paradigm. Adds to `notes`."""
    lesions, true_marks, false_marks = study.lesions.frame, study.true_marks.frame, study.false_marks.frame
    _require_known_cases(study)
    marks = pd.concat([true_marks, false_marks])
    if marks.empty:
        raise InputError(f"{file.name} has no marks.")
    design = _readings(study, marks)
    unmarked = design[~pd.MultiIndex.from_frame(design).isin(pd.MultiIndex.from_frame(marks[_READING]))]
    paradigm = _paradigm(study, marks, unmarked)
    notes.append(f"{file.name} is read as a JAFROC study of the kind {paradigm}.")
    has_lesion = lesions["lesion"] != "0"
    truth = lesions[["case"]].assign(truth=has_lesion.astype(int))
    if paradigm == "FROC":
        truth = lesions.assign(lesion=lesions["lesion"].where(has_lesion))
        false_marks = false_marks.assign(lesion=None)
        unmarked = design.assign(lesion=None, score=np.nan)  # Rows with no rating say who read what.
    elif paradigm == "LROC":
        true_marks = true_marks.drop(columns="lesion").assign(localized=1)
        false_marks = false_marks.assign(localized=0)
        unmarked = unmarked.assign(score=marks["score"].min() - 1, localized=0)
        if len(unmarked):
            notes.append(f"A score below all others is given to {counted(len(unmarked), 'reading')} with no mark.")
    else:
        true_marks = true_marks.drop(columns="lesion")
        unmarked = unmarked.assign(score=np.nan)
    parts = {
        study.true_marks.source: true_marks,
        study.false_marks.source: false_marks,
        f"{file.name}, unmarked cases": numbered(unmarked),
        study.lesions.source: truth,
    }
    return [file.holding(frame, name) for name, frame in parts.items() if len(frame)]


def _require_known_cases(study: JafrocStudy) -> None:
    lesions = study.lesions.frame
    for sheet in (study.true_marks, study.false_marks):
        sheet.refuse(~sheet.frame["case"].isin(lesions["case"]).to_numpy(), "which is not in TRUTH.", "case")
    known = pd.MultiIndex.from_frame(lesions.loc[lesions["lesion"] != "0", ["case", "lesion"]])
    marked = pd.MultiIndex.from_frame(study.true_marks.frame[["case", "lesion"]])
    study.true_marks.refuse(~marked.isin(known), "but TRUTH gives this case no such lesion.", "lesion")


def _readings(study: JafrocStudy, marks: pd.DataFrame) -> pd.DataFrame:
    """Each reader, condition and case that was read."""
    design = study.design
    if design is None:
        cases = study.lesions.frame[["case"]].drop_duplicates()
        design = marks[["reader", "condition"]].drop_duplicates().merge(cases, how="cross")
    for sheet in (study.true_marks, study.false_marks):
        is_listed = pd.MultiIndex.from_frame(sheet.frame[_READING]).isin(pd.MultiIndex.from_frame(design))
        sheet.refuse(~is_listed, "TRUTH doesn't list this reader and modality for this case.")
    return design


def _paradigm(study: JafrocStudy, marks: pd.DataFrame, unmarked: pd.DataFrame) -> str:
    """The one that is stated. Older workbooks state none, and are FROC unless each reading has exactly one mark."""
    lesions = study.lesions.frame
    misses = study.false_marks.frame["case"].isin(lesions.loc[lesions["lesion"] != "0", "case"])
    if study.paradigm == "FROC" or not lesions["case"].is_unique:
        return "FROC"
    if study.paradigm == "ROC":
        study.false_marks.refuse(misses.to_numpy(), "which has a lesion, so an ROC study rates it in TP.", "case")
    if study.paradigm:
        return study.paradigm
    if len(unmarked) or marks.duplicated(_READING).any():
        return "FROC"
    return "LROC" if misses.any() else "ROC"
