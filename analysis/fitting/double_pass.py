"""Internal noise from trials that a reader saw twice, with no model of their template (Burgess and Colborne)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, owens_t

from readerlab.analysis.fitting.choices import NOISE, kappa
from readerlab.analysis.fitting.likelihood import Fit, Fitted, Free, Point
from readerlab.analysis.table import combined_codes
from readerlab.core.types import Array

FEWEST_PAIRS = 20


def outcome_chances(h: Array, internal_noise: float) -> Array:
    """The chances of being right on 0, 1 and 2 passes, where one pass is right with chance Φ(h).

    The two passes share the images' noise, so they correlate by 1 / (1 + internal_noise²).
    """
    correlation = 1 / (1 + internal_noise**2)
    split = 2 * owens_t(h, np.sqrt((1 - correlation) / (1 + correlation)))
    return np.stack([ndtr(-h) - split, 2 * split, ndtr(h) - split])


def double_pass_noise(first: Array, second: Array, levels: Array | None = None) -> Fitted:
    """The internal SD as a multiple of the external one. Where signal `levels` differ, d' is a power of the level."""
    graded = levels is not None and np.ptp(levels) > 0 and levels.min() > 0
    relative = levels / np.median(levels) if levels is not None and graded else np.ones(len(first))
    (relative, outcome), counts = np.unique([relative, first + second], axis=1, return_counts=True)

    def log_likelihood(point: Point) -> float:
        chances = outcome_chances(point["h"] * relative ** point.get("power", 1.0), point["internal_noise"])
        return float(counts @ np.log(np.maximum(chances[outcome.astype(int), np.arange(len(counts))], 1e-12)))

    free = {"internal_noise": NOISE, "h": Free(float(ndtri(np.clip(np.mean(first + second) / 2, 0.02, 0.98))), -4, 4)}
    return Fit(log_likelihood, free | ({"power": Free(1.0, 0.0, 5.0)} if graded else {})).fitted("internal_noise")


def double_pass_rows(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """For each reader and condition with enough repeated forced choices between two images."""
    if "alternatives" in frame or "correct" not in frame:
        return
    frame = frame.assign(key=combined_codes(frame, ["reader", "condition", "case"]))
    frame = frame[frame["correct"].isin([0, 1])]
    showing = frame.groupby("key").cumcount().to_numpy()
    pairs = frame[showing == 0].merge(frame.loc[showing == 1, ["key", "correct"]], on="key", suffixes=("", "_again"))
    level = next((name for name in ("level", "true_amplitude") if name in pairs and pairs[name].notna().all()), None)
    for (condition, reader), own in pairs.groupby(["condition", "reader"], observed=True, sort=False):
        if len(own) >= FEWEST_PAIRS:
            first, second = own["correct"].to_numpy(), own["correct_again"].to_numpy()
            who = {"condition": condition, "reader": reader, "pairs": len(own)}
            noise = double_pass_noise(first, second, own[level].to_numpy() if level else None)
            yield who | {"measure": "double_pass_noise"} | asdict(noise)
            yield who | {"measure": "double_pass_agreement", "estimate": float(np.mean(first == second))}
            yield who | {"measure": "double_pass_kappa", "estimate": kappa(first, second)}
