"""Thresholds for each reader, from a table's `level` column or a study's amplitudes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..protocols.errors import InputError
from ..protocols.protocol import digest
from ..study.folder import Study
from ..study.kinds import averaged_kind
from ..study.responses import readers_of
from .evidence import Evidence
from .inference.means import with_reader_means
from .measures.psychometric import PARAMETERS, PsychometricFit, fit_psychometric
from .results import Results

_KEYS = ["condition", "size", "reader", "reader_kind"]
Fits = dict[tuple[str, float, str, str], PsychometricFit]
"""By condition, signal size, reader and kind of reader."""


def _series(study: Study) -> dict[str, tuple[str, float]]:
    """Conditions that differ only in amplitude make one curve. Gives each condition's curve, and its signal's size."""
    members: dict[str, list[str]] = {}
    for name, condition in study.protocol.conditions.items():
        rest = condition.model_dump(exclude={"signal": {"amplitude"}, "display": True, "observers": True, "task": True})
        members.setdefault(digest(rest, name if condition.images else ""), []).append(name)
    series: dict[str, tuple[str, float]] = {}
    for names in members.values():
        points = [study.protocol.swept.get(name, {}) for name in names]
        constant = [
            f"{key}={value}" for key, value in points[0].items() if all(point[key] == value for point in points)
        ]
        label = ", ".join(constant) or (names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}")
        signal = study.protocol.conditions[names[0]].signal
        size = getattr(signal, signal.size_parameter).median if signal and signal.size_parameter else np.nan
        series |= dict.fromkeys(names, (label, size))
    return series


def _study_levels(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
    series, condition = _series(study), frame["condition"].astype(str)
    main = frame.assign(
        condition=condition.map(lambda name: series[name][0]), size=condition.map(lambda name: series[name][1])
    )
    adaptive = [
        (
            f"{r.condition} (adaptive)",
            series[r.condition][1],
            name,
            file.kind,
            r.contrast * study.truth(r.condition, "adaptive")["amplitude"][r.trial],
            float(bool(r.correct)),
        )
        for name, file in readers_of(study).items()
        for r in file.responses("adaptive")
        if r.contrast
    ]
    tracks = pd.DataFrame(adaptive, columns=[*_KEYS, "true_amplitude", "correct"])
    levels = pd.concat([main, tracks] if adaptive else [main])
    # A dark signal gets stronger as its amplitude falls.
    dark = "true_amplitude" in levels and (levels["true_amplitude"] <= 0).all()
    return levels.assign(true_amplitude=-levels["true_amplitude"]) if dark else levels


def psychometric_fits(evidence: Evidence) -> Fits:
    """Wherever three or more levels were read."""
    frame = _study_levels(evidence.study, evidence.table.frame) if evidence.study else evidence.table.frame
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


def threshold_results(evidence: Evidence, fits: Fits) -> Results:
    """Threshold, width and lapse rate. Rows carry the signal's `size`, which makes a contrast-detail curve."""
    shown, notes, rows = shown_fits(fits), list(evidence.table.notes), []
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
