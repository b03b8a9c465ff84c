"""A study's trials by signal level, for psychometric functions."""

import numpy as np
import pandas as pd

from readerlab.protocols.protocol import digest
from readerlab.study.exclusions import counted_readers
from readerlab.study.folder import Study


def study_levels(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
    """The study's table with each row's curve as its `condition`, the signal's `size`, and any adaptive trials."""
    if "level" in frame:  # A table of trials gives levels for its readers, and none for the study's observers.
        frame = frame[frame["reader_kind"] != "observer"]
    # Curves come in the study's order, and not in that of whoever read first.
    ranks = {name: rank for rank, name in enumerate(study.conditions)}
    frame = frame.iloc[np.argsort(frame["condition"].astype(str).map(ranks).to_numpy(), kind="stable")]
    conditions = frame["condition"].astype(str)
    sizes = {name: _signal_size(study, name) for name in study.conditions}
    levels = frame.assign(condition=conditions.map(_curve_labels(study)), size=conditions.map(sizes))
    adaptive = _adaptive_trials(study, sizes)
    if not adaptive.empty:
        levels = pd.concat([levels, adaptive])
    levels["alternatives"] = study.protocol.task.alternatives
    # A dark signal gets stronger as its amplitude falls.
    if "true_amplitude" in levels and (levels["true_amplitude"] <= 0).all():
        levels["true_amplitude"] = -levels["true_amplitude"]
    return levels


def _signal_size(study: Study, condition: str) -> float:
    signal = study.protocol.conditions[condition].signal
    if signal is None or not signal.size_parameter:
        return np.nan
    return float(getattr(signal, signal.size_parameter).median)


def _curve_labels(study: Study) -> dict[str, str]:
    """The curve that each condition is a part of. Conditions that differ only in amplitude make one curve."""
    curves: dict[str, list[str]] = {}
    for name, condition in study.protocol.conditions.items():
        rest = condition.model_dump(exclude={"signal": {"amplitude"}, "display": True, "observers": True, "task": True})
        # Nothing says how imported sets differ, so each is a curve of its own.
        curves.setdefault(digest(rest, name if condition.images else ""), []).append(name)
    labels: dict[str, str] = {}
    for names in curves.values():
        labels |= dict.fromkeys(names, _label(study, names))
    return labels


def _label(study: Study, conditions: list[str]) -> str:
    """The swept settings that some conditions share, or else their names."""
    settings = [study.protocol.swept.get(name, {}) for name in conditions]
    shared = []
    for key, value in settings[0].items():
        if all(other.get(key) == value for other in settings):
            shared.append(f"{key}={value}")
    if shared:
        return ", ".join(shared)
    return conditions[0] if len(conditions) == 1 else f"{conditions[0]} to {conditions[-1]}"


def _adaptive_trials(study: Study, sizes: dict[str, float]) -> pd.DataFrame:
    rows = []
    for reader, file in counted_readers(study).items():
        for response in file.responses("adaptive"):
            if not response.contrast:
                continue
            amplitude = study.truth(response.condition, "adaptive")["amplitude"][response.trial]
            row = {
                "condition": f"{response.condition} (adaptive)",
                "size": sizes[response.condition],
                "reader": reader,
                "reader_kind": file.kind,
                "true_amplitude": response.contrast * amplitude,
                "correct": float(bool(response.correct)),
            }
            rows.append(row)
    return pd.DataFrame(rows)
