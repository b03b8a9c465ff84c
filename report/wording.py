"""Results in words and short numbers, for the terminal and the report alike."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd

from readerlab.analysis.measures.catalogue import describe

ResultRow = Mapping[str, Any]
"""One row of a table of results or of differences."""

Value = TypeVar("Value")

BLANK = "-"
COST_AREAS = ("penalty", "area", "common_area")
PREDICTED = "predicted_"
"""Starts the name of a measure that a fitted observer predicts."""

_OTHER_TITLES = {
    "snr": "SNR",
    "channel_snr": "channel SNR",
    "expected_pc": "expected proportion correct",
    "internal_noise_by_model": "pooled internal noise",
    "loglik": "log likelihood",
    "aic": "AIC",
    "heldout_loglik": "held-out log likelihood per trial",
    "heldout_pc_error": "held-out error in proportion correct",
    "heldout_condition_loglik": "log likelihood per trial in held-out conditions",
    "heldout_condition_pc_error": "error in proportion correct in held-out conditions",
}
"""For results that come from a formula or a fit. The measures of `score` have titles of their own."""


def measure_title(measure: str) -> str:
    """What the report and the terminal call a measure."""
    if measure.startswith(PREDICTED):
        return f"predicted {measure_title(measure.removeprefix(PREDICTED))}"
    description = describe(measure)
    return description.title if description else _OTHER_TITLES.get(measure, measure.replace("_", " "))


def more_is_better(measure: str) -> bool:
    """False for a cost or an error."""
    description = describe(measure)
    return description is None or description.better >= 0


@dataclass(frozen=True)
class ShownEstimate:
    """An estimate and its interval, each rounded for reading.

    Attributes
    ----------
    value : str
        The estimate, or its limits where the data give nothing more.
    interval : str
        Such as "0.81 to 0.90". It is empty where there is no interval.
    """

    value: str
    interval: str = ""

    @classmethod
    def of(cls, row: ResultRow) -> ShownEstimate:
        """Round a row's `estimate`, `low` and `high` to the digits that the interval supports."""
        estimate, low, high = row["estimate"], row["low"], row["high"]
        if (pd.isna(low) and pd.isna(high)) or low == high:
            return cls(number(estimate))
        if pd.isna(estimate):
            return cls(_limits(low, high))
        if not math.isfinite(high - low):
            return cls(number(estimate), _limits(low, high))
        width = high - low
        precision = min(width / 2, max(abs(estimate), width) / 10)
        return cls(number(estimate, precision), f"{number(low, precision)} to {number(high, precision)}")

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


def _limits(low: float, high: float) -> str:
    """The ends of an interval that say something: being above 0 is no news of a noise or a rate."""
    limits = []
    if math.isfinite(low) and low != 0:
        limits.append(f"above {low:.3g}")
    if math.isfinite(high):
        limits.append(f"below {high:.3g}")
    return ", ".join(limits) or BLANK


def number(value: float, precision: float | None = None) -> str:
    """A number to the second digit of `precision`, or else to about four digits of its own."""
    if pd.isna(value):
        return BLANK
    if not math.isfinite(value) or abs(value) >= 1e7:
        return f"{value:.4g}"
    if not precision:
        precision = abs(value) / 100 or 0.01
    decimals = max(0, 1 - math.floor(math.log10(precision)))
    return f"{value:.4g}" if decimals > 7 else f"{value:z.{decimals}f}"


def p_text(p: float) -> str:
    """A p-value for a table."""
    if pd.isna(p):
        return BLANK
    if p < 1e-4:
        return "<0.0001"
    return f"{p:.2g}" if p > 0.1 else f"{p:.4f}"


def p_clause(p: float) -> str:
    """A p-value for a sentence, such as "p = 0.0132"."""
    return "p < 0.0001" if p < 1e-4 else f"p = {p_text(p)}"


def reader_label(row: ResultRow) -> str:
    """Whose result a row holds. Simulated readers are always called so."""
    reader = row["reader"]
    simulated = row.get("kind") == "simulated"
    if pd.isna(reader):
        return "simulated readers' mean" if simulated else "readers' mean"
    if simulated and not reader.startswith("simulated"):
        return f"{reader} (simulated)"
    return str(reader)


def ratio_heading(ratios: pd.DataFrame) -> str:
    """What some rows of `equivalent_ratio` are."""
    row = ratios.iloc[0]
    first, second = _ratio_levels(row)
    if len(ratios[["a", "b"]].drop_duplicates()) > 1:
        first, second = f"the first {row['factor']}", "the second"
    return f"The {row['along']} that {first} needs, over the {row['along']} that {second} needs for the same d′"


def ratio_sentence(row: ResultRow) -> str:
    """One row of `equivalent_ratio` in words."""
    first, second = _ratio_levels(row)
    whose = f"the {reader_label(row)}" if pd.isna(row["reader"]) else row["reader"]
    ratio = ShownEstimate.of(row)
    if ratio.value == BLANK:
        return f"For {whose}, the data don't show how much {row['along']} {first} needs to match {second}."
    return f"For {whose}, {first} needs {ratio} times the {row['along']} of {second} for the same d′."


def _ratio_levels(row: ResultRow) -> list[str]:
    return [f"{row['factor']} {row[side]}" for side in "ab"]


def listing(items: Iterable[str], conjunction: str = "and") -> str:
    """Items as a sentence lists them: "a, b and c"."""
    items = list(items)
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def span(values: Iterable[float], spec: str = "g") -> str:
    """The value that all share, or "lowest to highest". `spec` is a format specification."""
    values = list(values)
    lowest, highest = format(min(values), spec), format(max(values), spec)
    return lowest if lowest == highest else f"{lowest} to {highest}"


def sentence(words: str) -> str:
    """Words of our own with a capital and a full stop."""
    return f"{words[0].upper()}{words[1:]}."


def grouped_by_value(values: Mapping[str, Value]) -> dict[Value, list[str]]:
    """The names that share each value, so that a sentence can give it once."""
    groups: dict[Value, list[str]] = {}
    for name, value in values.items():
        groups.setdefault(value, []).append(name)
    return groups
