"""Thresholds for each reader, from a table's `level` column or a study's amplitudes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference.means import with_reader_means
from readerlab.analysis.measures.psychometric import PARAMETERS, PsychometricFit, fit_psychometric
from readerlab.analysis.results import Results
from readerlab.analysis.table import averaged_kind
from readerlab.core.errors import InputError

_KEYS = ["condition", "size", "reader", "reader_kind"]
Fits = dict[tuple[str, float, str, str], PsychometricFit]
"""By condition, signal size, reader and kind of reader."""


def psychometric_fits(frame: pd.DataFrame) -> Fits:
    """Wherever three or more levels were read."""
    level = next((name for name in ("level", "true_amplitude") if name in frame), None)
    if level is None or not {"correct", "n_correct"} & set(frame):
        return {}
    frame = frame.assign(
        **{
            name: frame.get(name, default)
            for name, default in (("size", np.nan), ("reader_kind", "human"), ("n_trials", 1))
        }
    )
    right = "correct" if "correct" in frame else "n_correct"
    if (blank := frame[[level, right]].isna().any(axis=1)).any():
        raise InputError(f"Row {frame.index[blank][0]}: {level} or {right} is blank.")
    alternatives = int(frame["alternatives"].max()) if "alternatives" in frame else 2
    return {
        key: fit_psychometric(own[level], own[right], own["n_trials"], alternatives)
        for key, own in frame.groupby(_KEYS, observed=True, sort=False, dropna=False)
        if own[level].nunique() >= 3
    }


def shown_fits(fits: Fits) -> Fits:
    """Those of the models and of the readers in the mean."""
    kinds = ("observer", averaged_kind(kind for *_, kind in fits))
    return {key: fit for key, fit in fits.items() if key[3] in kinds}


def threshold_results(dataset: Dataset, fits: Fits) -> Results:
    """Threshold, width and lapse rate. Rows carry the signal's `size`, which makes a contrast-detail curve."""
    shown, notes, rows = shown_fits(fits), list(dataset.table.notes), []
    if not fits:
        raise InputError(
            "A threshold needs forced choices at three or more signal levels: "
            "a 'level' column, or a study's amplitudes."
        )
    sizes = pd.DataFrame(list(fits), columns=_KEYS).groupby("condition")["size"].nunique()
    for (condition, size, reader, kind), fit in shown.items():
        who = {
            "condition": condition + f", size={size:g}" * int(sizes[condition] > 1),
            "reader": reader,
            "kind": kind,
            "size": size,
        }
        for name in PARAMETERS:
            low, high = fit.intervals[name]
            numbers = {"estimate": fit.estimates[name], "se": fit.sds[name], "low": low, "high": high}
            rows.append(who | {"measure": name} | (numbers if fit.bracketed else {}))
    if outside := sum(not fit.bracketed for fit in fits.values()):
        notes.append(f"For {outside} of {len(fits)} curves, the threshold lies outside the levels tried.")
    notes += ["The readers are simulated."] * any(kind == "simulated" for *_, kind in shown)
    return Results.of(with_reader_means(rows, notes), [], notes)
