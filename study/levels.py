"""A study's trials by signal level, for psychometric functions."""

from __future__ import annotations

import numpy as np
import pandas as pd

from readerlab.protocols.protocol import digest
from readerlab.study.folder import Study
from readerlab.study.responses import readers_of

_KEYS = ["condition", "size", "reader", "reader_kind"]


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


def study_levels(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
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
