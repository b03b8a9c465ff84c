"""Internal noise from trials that a reader saw twice, with no model of their template."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, owens_t

from readerlab.analysis.fitting.agreement import kappa
from readerlab.analysis.fitting.choices import LEAST_CHANCE
from readerlab.analysis.fitting.likelihood import LikelihoodFit, ParameterEstimate
from readerlab.analysis.fitting.parameters import INTERNAL_NOISE, FreeParameter, Parameters
from readerlab.analysis.fitting.trials import signal_levels
from readerlab.analysis.results import Row
from readerlab.analysis.table import combined_codes
from readerlab.core.errors import InputError
from readerlab.core.types import Array

FEWEST_REPEATS = 20


def double_pass_noise(first: ArrayLike, second: ArrayLike, levels: ArrayLike | None = None) -> ParameterEstimate:
    """Estimate a reader's internal noise from two passes through the same pairs of images.

    The two passes share the images' noise but not the reader's own, so with internal noise k their decision variables
    correlate by 1 / (1 + k²). The estimate maximises the likelihood of being right on 0, 1 and 2 passes.

    Parameters
    ----------
    first, second : array-like of shape (pairs,)
        Whether the reader was right on each pair, as 1 and 0 or as booleans, on the first and on the second pass.
    levels : array-like of shape (pairs,), optional
        The signal's strength in each pair. Where these differ and are all above 0, d' is taken to be a power of the
        level. Without them, a changing strength would count as external noise.

    Returns
    -------
    ParameterEstimate
        The internal SD as a multiple of the external SD: its `estimate`, its `se`, and the ends `low` and `high` of a
        95% profile-likelihood interval. NaN stands for whatever the data leave open.

    References
    ----------
    Burgess and Colborne, "Visual signal detection. IV. Observer inconsistency", J. Opt. Soc. Am. A 5, 617 (1988).

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> external = 1 + rng.normal(size=20_000)
    >>> first = external + 0.8 * rng.normal(size=20_000) > 0
    >>> second = external + 0.8 * rng.normal(size=20_000) > 0
    >>> round(double_pass_noise(first, second).estimate, 1)
    0.8
    """
    passes = [np.asarray(first), np.asarray(second)]
    if passes[0].ndim != 1 or passes[0].shape != passes[1].shape or not len(passes[0]):
        raise InputError("first and second must each hold one value for every pair, and so be equally long.")
    if not np.isin(passes, (0, 1)).all():
        raise InputError("first and second must hold 1 where the reader was right, and 0 where they were wrong.")
    times_right = np.sum(passes, axis=0, dtype=int)
    relative_levels = _relative_levels(levels, len(times_right))

    # Pairs with the same level and outcome have the same likelihood, so each such group is worked out once.
    groups, counts = np.unique([relative_levels, times_right], axis=1, return_counts=True)
    group_levels = groups[0]
    group_outcomes = groups[1].astype(int)

    def log_likelihood(parameters: Parameters) -> float:
        probit = parameters["probit"] * group_levels ** parameters.get("power", 1.0)
        chances = np.choose(group_outcomes, _outcome_chances(probit, parameters["internal_noise"]))
        return float(counts @ np.log(np.maximum(chances, LEAST_CHANCE)))

    accuracy = np.clip(times_right.mean() / 2, 0.02, 0.98)
    free = {"internal_noise": INTERNAL_NOISE, "probit": FreeParameter(float(ndtri(accuracy)), -4, 4)}
    if np.ptp(relative_levels) > 0:
        free["power"] = FreeParameter(1.0, 0.0, 5.0)
    return LikelihoodFit(log_likelihood, free).estimate("internal_noise")


def _relative_levels(levels: ArrayLike | None, count: int) -> Array:
    """As multiples of their median. Where they can't be raised to a power, all are 1."""
    if levels is None:
        return np.ones(count)
    values = np.asarray(levels, float)
    if values.shape != (count,) or not np.isfinite(values).all():
        raise InputError("levels must hold a number for every pair.")
    return values / np.median(values) if values.min() > 0 else np.ones(count)


def _outcome_chances(probit: Array, internal_noise: float) -> list[Array]:
    """The chances of being right on 0, 1 and 2 passes, where one pass is right with chance Φ(probit)."""
    correlation = 1 / (1 + internal_noise**2)
    right_then_wrong = 2 * owens_t(probit, np.sqrt((1 - correlation) / (1 + correlation)))
    return [ndtr(-probit) - right_then_wrong, 2 * right_then_wrong, ndtr(probit) - right_then_wrong]


def double_pass_rows(table: pd.DataFrame, notes: list[str]) -> list[Row]:
    """Results for each reader and condition with enough repeated forced choices between two images. Adds to `notes`."""
    if "correct" not in table or ("alternatives" in table and (table["alternatives"] != 2).any()):
        return []
    table = table.assign(pair=combined_codes(table, ["reader", "condition", "case"]))
    table = table[table["correct"].isin([0, 1])]
    showing = table.groupby("pair").cumcount().to_numpy()
    second_pass = table.loc[showing == 1, ["pair", "correct"]]
    both_passes = table[showing == 0].merge(second_pass, on="pair", suffixes=("", "_again"))

    rows: list[Row] = []
    for (condition, reader), pairs in both_passes.groupby(["condition", "reader"], observed=True, sort=False):
        if len(pairs) < FEWEST_REPEATS:
            continue
        first = pairs["correct"].to_numpy()
        second = pairs["correct_again"].to_numpy()
        noise = double_pass_noise(first, second, signal_levels(pairs))
        labels = {"condition": condition, "reader": reader, "pairs": len(pairs)}
        rows.append(labels | {"measure": "double_pass_noise"} | noise.as_row())
        rows.append(labels | {"measure": "double_pass_agreement", "estimate": float(np.mean(first == second))})
        rows.append(labels | {"measure": "double_pass_kappa", "estimate": kappa(first, second)})
    if len(both_passes) and not rows:
        notes.append(
            f"There is no `double_pass_noise`, since no reader has {FEWEST_REPEATS} repeated cases in one condition."
        )
    return rows
