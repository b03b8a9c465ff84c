"""Means over readers of figures that were fitted reader by reader."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from readerlab.core.types import Array, Range

Row = dict[str, Any]


def mean_of(values: Array) -> Row:
    """With Student's interval."""
    mean, df = float(np.mean(values)), len(values) - 1
    se = float(np.std(values, ddof=1) / np.sqrt(len(values))) if df else np.nan
    half = stdtrit(max(df, 1), 0.975) * se
    return {"estimate": mean, "se": se, "df": df or np.nan, "low": mean - half, "high": mean + half}


_AVERAGED_AT_PEAK: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any], Range]] = {
    "lapse": (np.asarray, np.asarray, (0.0, 1.0)),
    "stray": (np.asarray, np.asarray, (0.0, 1.0)),
    "double_pass_noise": (lambda noise: 1 / (1 + noise**2), lambda share: np.sqrt(1 / share - 1), (1e-3, 1.0)),
}
"""Measures that often peak at a bound, where leaving readers out would bias the mean.

Each has a scale on which every reader's peak can be averaged, the way back from it, and its range there.
"""


def _mean_of_peaks(measure: str, readers: list[Row]) -> Row:
    there, back, (least, most) = _AVERAGED_AT_PEAK[measure]
    mean = mean_of(there(np.array([row["peak"] for row in readers])))
    estimate, *ends = (float(back(np.clip(mean[key], least, most))) for key in ("estimate", "low", "high"))
    slope = abs(back(mean["estimate"] * (1 - 1e-6)) - back(mean["estimate"])) / (1e-6 * mean["estimate"] or 1)
    return mean | {"estimate": estimate, "se": float(slope * mean["se"]), "low": min(ends), "high": max(ends)}


def with_reader_means(rows: Sequence[Row], notes: list[str], without: str | None = None) -> list[Row]:
    """Each measure's rows, after their mean."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["measure"], row["condition"]), []).append(row)
    result, blank, left_out = [], dict[str, None](), dict[str, None]()
    for (measure, _), group in groups.items():
        readers = [row for row in group if row["reader"] != without and row.get("kind") != "observer"]
        settled = [row for row in readers if not np.isnan(row.get("estimate", np.nan))]
        blank |= {measure: None} if len(settled) < len(readers) else {}
        if len(readers) == 1:
            result.append(readers[0] | {"reader": None})
        elif readers:
            mean = {"readers": len(settled)} | (
                mean_of(np.array([row["estimate"] for row in settled])) if settled else {}
            )
            if settled and measure in _AVERAGED_AT_PEAK and all("peak" in row for row in readers):
                mean = {"readers": len(readers)} | _mean_of_peaks(measure, readers)
            elif settled and all(row.get("low", -1) >= 0 for row in settled):
                mean["low"] = np.maximum(mean["low"], 0)
                mean["high"] = np.minimum(mean["high"], 1 if measure == "heldout_accuracy" else np.inf)
            left_out |= {measure: None} if 0 < mean["readers"] < len(readers) else {}
            shared = {
                key: readers[0][key] for key in ("measure", "condition", "model", "kind", "size") if key in readers[0]
            }
            result.append(shared | {"reader": None} | mean)
        result += group
    if blank:
        notes.append(f"Some estimates of {', '.join(blank)} are blank, since the data give only a limit on them.")
    if left_out:
        notes.append(
            f"The mean of {', '.join(left_out)} leaves out the readers with a blank, and may be biased by that."
        )
    return result
