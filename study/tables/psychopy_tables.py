"""Raw PsychoPy Builder files, which mix trials with instruction rows and write "no answer" as a wrong one."""

import re

import numpy as np
import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.sheets import TRUTH_WORDS, Sheet

HEADER_NAMES = ("participant", "expname", "psychopyversion", "thisrow.t", "trials.thisn", ".thisn", ".thisindex")


def is_builder_file(sheet: Sheet) -> bool:
    return any(name.endswith(".thisindex") for name in sheet.frame)


def _only(sheet: Sheet, pattern: str, role: str) -> str | None:
    """The one column that fits. Builder writes most of them twice, the second time under the loop's name."""
    found = [name for name in sheet.frame if re.fullmatch(pattern, name)]
    found = [name for name in found if not any(name.endswith(f".{other}") for other in found)]
    if len(found) > 1:
        raise InputError(f"{sheet.source} has {' and '.join(found)}. Pick one with --column {role}={found[-1]}.")
    return found[0] if found else None


def tidy_builder_file(sheet: Sheet, mapping: dict[str, str]) -> None:
    """Keep the trials, and add the columns of a trial table that the file doesn't have."""
    scored = mapping.get("correct") or mapping.get("score")
    if not scored and not {"response", "correct", "score"} & set(sheet.frame):
        scored = _only(sheet, r"(.+\.)?corr", "correct")
        if not scored and (clicked := _only(sheet, r".+\.clicked_name", "response")):
            sheet.frame["response"] = sheet.frame[clicked]
    if "answer" not in sheet and (answer := _only(sheet, r"corr(ect)?_?(ans|answer|key|resp|target)", "answer")):
        sheet.frame["answer"] = sheet.frame[answer]
    indices = [name for name in sheet.frame if name.endswith(".thisindex")]
    filled = sheet.frame[indices].notna()
    marker = scored or next((name for name in ("correct", "score", "answer") if name in sheet), indices[0])
    sheet.frame = frame = sheet.frame[filled.any(axis=1) & sheet.frame[marker].notna()].copy()
    if len(loops := filled.loc[frame.index].drop_duplicates()) > 1:
        names = [name.removesuffix(".thisindex") for name in indices if not loops[name].all()]
        raise InputError(
            f"{sheet.source} has trials from several loops ({', '.join(names)}), and one may be practice. "
            f"Pick one loop's column, as in --column correct={names[-1]}.{marker}."
        )
    if scored and "score" not in sheet:
        frame["correct"] = sheet.numbers(scored, TRUTH_WORDS)
        if keys := next(
            (name for name in (re.sub(r"corr$", "keys", scored), "resp") if name in sheet and name != scored), None
        ):
            frame.loc[frame[keys].isna() | frame[keys].isin(["None", "[]"]), "correct"] = np.nan
    if "case" not in sheet:
        active = [sheet.text(name).astype(str) for name in indices if frame[name].notna().all()]
        frame["case"] = pd.Series(["/".join(parts) for parts in zip(*active, strict=True)], frame.index, dtype=object)
    if "repeat" not in sheet:
        # Rows are in the order run, and the date tells a second run from a second copy of the same file.
        started = next((str(frame[name].iloc[0]) for name in ("date", "datestr") if name in sheet and len(frame)), "")
        frame["repeat"] = [f"{started} {row}" for row in range(len(frame))]
