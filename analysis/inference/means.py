"""Means over readers of values that were fitted reader by reader, such as a threshold or an internal noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from readerlab.analysis.results import Row
from readerlab.core.types import Array, Range

Average = Callable[[Sequence[Row]], Row]
"""From some readers' rows to the numbers of their mean."""

_SHARED_COLUMNS = ("measure", "condition", "model", "kind", "size")


@dataclass(frozen=True)
class _Averaging:
    """How a fitted value is averaged over readers."""

    at_peak: bool = False
    """For a value whose likelihood often peaks at a bound, where leaving those readers out would bias the mean."""
    spans_own: bool = False
    """For a value that few trials leave near its prior, so that readers seem to agree however little is known."""
    forward: Callable[[Array], Array] = np.asarray
    """To a scale on which every reader's peak is finite."""
    backward: Callable[[float], float] = float
    bounds: Range = (0.0, np.inf)
    """On that scale."""


_AVERAGING = {
    "lapse": _Averaging(at_peak=True, bounds=(0.0, 1.0)),
    "guess": _Averaging(at_peak=True, bounds=(0.0, 1.0)),
    "stray": _Averaging(at_peak=True, bounds=(0.0, 1.0)),
    "double_pass_noise": _Averaging(
        at_peak=True,
        forward=lambda noise: 1 / (1 + noise**2),
        backward=lambda external_share: np.sqrt(1 / external_share - 1),
        bounds=(1e-3, 1.0),
    ),
    "width": _Averaging(spans_own=True),
    "heldout_accuracy": _Averaging(bounds=(0.0, 1.0)),
    "double_pass_agreement": _Averaging(bounds=(0.0, 1.0)),
    "double_pass_kappa": _Averaging(bounds=(-1.0, 1.0)),
    "kappa": _Averaging(bounds=(-1.0, 1.0)),
}
_SIGNED = ("side_bias", "bias_", "weight_")
"""How the names start of the values that have no bound."""


def _averaging_of(measure: str, readers: Sequence[Row]) -> _Averaging:
    if measure in _AVERAGING:
        return _AVERAGING[measure]
    # A threshold is below 0 only if the levels are logarithms, which the readers' own intervals then show.
    is_signed = measure.startswith(_SIGNED) or any(not row.get("low", -1) >= 0 for row in readers if _has_estimate(row))
    return _Averaging(bounds=(-np.inf, np.inf)) if is_signed else _Averaging()


def mean_of(values: Array) -> Row:
    """A mean with Student's interval, which is blank for a single value."""
    mean = float(np.mean(values))
    df = len(values) - 1
    if not df:
        return {"estimate": mean, "se": np.nan, "df": np.nan, "low": np.nan, "high": np.nan}
    se = float(np.std(values, ddof=1) / np.sqrt(len(values)))
    half_width = stdtrit(df, 0.975) * se
    interval = {"low": mean - half_width, "high": mean + half_width, "interval": "t"}
    return {"estimate": mean, "se": se, "df": df, **interval}


def plain_mean(readers: Sequence[Row]) -> Row:
    """`mean_of` some rows' estimates."""
    return mean_of(np.array([reader["estimate"] for reader in readers]))


def with_reader_means(
    rows: Sequence[Row], notes: list[str], without: str | None = None, average: Average = plain_mean
) -> list[Row]:
    """Each measure's rows in each condition, after their mean. Adds to `notes` where values are blank.

    Models, rows whose `in_mean` is false and the reader named by `without` are left out of the mean.
    """
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["measure"], row["condition"]), []).append(row)
    with_means = []
    blank, partial = [], []
    for (measure, _), group in groups.items():
        readers = [row for row in group if _is_averaged(row, without)]
        if not all(_has_estimate(row) for row in readers):
            blank.append(measure)
        if len(readers) == 1:
            with_means.append(readers[0] | {"reader": None})
        elif readers:
            mean = _mean_row(readers, _averaging_of(measure, readers), average)
            with_means.append(mean)
            if 0 < mean["readers"] < len(readers):
                partial.append(measure)
        with_means += group
    if blank:
        notes.append(f"Some estimates of {_listed(blank)} are blank, since the data give only a limit on them.")
    if partial:
        notes.append(f"The mean of {_listed(partial)} leaves out the readers with a blank, and may be biased by that.")
    return with_means


def _listed(measures: list[str]) -> str:
    *others, last = (f"`{measure}`" for measure in dict.fromkeys(measures))
    return f"{', '.join(others)} and {last}" if others else last


def _is_averaged(row: Row, without: str | None) -> bool:
    return row["reader"] != without and row.get("kind") != "observer" and row.get("in_mean", True)


def _has_estimate(row: Row) -> bool:
    return not np.isnan(row.get("estimate", np.nan))


def _mean_row(readers: list[Row], averaging: _Averaging, average: Average) -> Row:
    row = {column: readers[0][column] for column in _SHARED_COLUMNS if column in readers[0]} | {"reader": None}
    estimated = [reader for reader in readers if _has_estimate(reader)]
    if not estimated:
        return row | {"readers": 0}
    if averaging.at_peak:
        fitted = [reader for reader in readers if "peak" in reader or _has_estimate(reader)]
        return row | {"readers": len(fitted)} | _mean_of_peaks(fitted, averaging)
    mean = _mean_of_peaks(estimated, averaging) if averaging.spans_own else average(estimated)
    if not mean.get("capped"):
        mean["low"], mean["high"] = np.clip([mean["low"], mean["high"]], *averaging.bounds)
    return row | {"readers": len(estimated)} | mean


def _mean_of_peaks(readers: list[Row], averaging: _Averaging) -> Row:
    def carried_back(value: float) -> float:
        return float(averaging.backward(np.clip(value, *averaging.bounds)))

    # A psychometric function's estimates are its peak, even at a bound.
    peaks = averaging.forward(np.array([reader.get("peak", reader["estimate"]) for reader in readers]))
    mean = mean_of(peaks)
    # Readers whose peaks all lie at a bound have no spread, however little their trials say.
    own_low, own_high = _from_own_intervals(readers, peaks, averaging)
    ends = np.fmin(mean["low"], own_low), np.fmax(mean["high"], own_high)
    centre = float(np.clip(mean["estimate"], *averaging.bounds))
    step = 1e-6 * centre or 1e-6
    slope = abs(averaging.backward(centre) - averaging.backward(centre - step)) / step
    low, high = sorted(map(carried_back, ends))
    interval = {"low": low, "high": high, "interval": "t-and-own"}
    return mean | {"estimate": carried_back(centre), "se": float(slope * mean["se"]), **interval}


def _from_own_intervals(readers: list[Row], peaks: Array, averaging: _Averaging) -> Range:
    """Zou and Donner's (2008) interval of a mean, on the scale of `peaks`: each side's reaches add in squares."""
    lows = np.nan_to_num([reader["low"] for reader in readers], nan=0.0)
    highs = np.nan_to_num([reader["high"] for reader in readers], nan=np.inf)
    ends = np.sort(np.clip(averaging.forward(np.array([lows, highs])), *averaging.bounds), axis=0)
    below, above = np.linalg.norm(ends - peaks, axis=1) / len(peaks)
    return peaks.mean() - below, peaks.mean() + above
