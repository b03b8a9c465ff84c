"""Results in words and short numbers, for the terminal and the report alike."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pandas as pd

from readerlab.analysis.measures.coefficients import COEFFICIENTS

ResultRow = Mapping[str, Any]
"""One row of a table of results or of differences."""

Value = TypeVar("Value")

BLANK = "-"
NON_INFERIOR_BELOW = 0.025
"""The level of a one-sided test, at which it agrees with the 95% interval."""

_MOST_DECIMALS = 7
_FEWEST_STEPS = 4
_LARGEST_PLAIN = 1e10
_LARGEST_UNGROUPED = 9999
_MOST_CONDITIONS_LISTED = 3
_PC_ERROR_DECIMALS = 3
"""A fit's error in a proportion has no interval, and however small it is, it is known no better than the proportion."""


@dataclass(frozen=True)
class ShownEstimate:
    """An estimate and its interval, with the number of decimals that the interval supports: -2 for hundreds."""

    estimate: float
    low: float
    high: float
    decimals: int

    @classmethod
    def of(cls, row: ResultRow) -> ShownEstimate:
        """From a row's `estimate`, `low` and `high`. A capped row shows only its limit."""
        estimate, low, high = float(row["estimate"]), float(row["low"]), float(row["high"])
        if is_capped(row):
            estimate = math.nan
        if str(row.get("measure")).endswith("_pc_error"):
            return cls(estimate, low, high, _PC_ERROR_DECIMALS)
        width = high - low
        if 0 < width < math.inf:
            # The last digit is worth at most a fifth of the interval, and leaves the estimate two digits of its own.
            # Only an estimate whose interval reaches 0 may be shown as 0, however far off the other end lies.
            size = abs(estimate) if low * high > 0 else max(abs(estimate), width / 2)
            return cls(estimate, low, high, _decimals(min(width / 5, size / 10)))
        is_open = math.isinf(width) or math.isnan(low) != math.isnan(high)
        return cls(estimate, low, high, max(0, _decimals(abs(estimate) / (10 if is_open else 100))))

    @classmethod
    def of_each(cls, rows: Sequence[ResultRow]) -> list[ShownEstimate]:
        """For a table. Rows of one measure share their decimals, unless a row needs far more or fewer."""
        cells = [cls.of(row) for row in rows]
        needed: dict[str, list[int]] = {}
        for row, cell in zip(rows, cells, strict=True):
            if cell.is_number:
                needed.setdefault(row["measure"], []).append(cell.decimals)
        usual = {measure: statistics.median_high(decimals) for measure, decimals in needed.items()}
        shared = []
        for row, cell in zip(rows, cells, strict=True):
            decimals = usual.get(row["measure"], cell.decimals)
            is_negligible = cell.decimals - decimals > _MOST_DECIMALS  # Beside the others, it is 0.
            can_spare_one = cell.decimals - decimals == 1 and cell._keeps_its_interval(decimals)
            shares = decimals - cell.decimals == 1 or can_spare_one or is_negligible
            shared.append(replace(cell, decimals=decimals) if shares else cell)
        return shared

    def _keeps_its_interval(self, decimals: int) -> bool:
        """Whether the ends stay some steps apart with so few decimals, as those of "3 (2 to 3)" have not."""
        return not 0 < self.high - self.low < _FEWEST_STEPS * 10.0**-decimals

    @property
    def is_number(self) -> bool:
        """False where the data give only limits, or nothing."""
        return not math.isnan(self.estimate)

    @property
    def value(self) -> str:
        """The estimate, or its limits where the data give nothing more."""
        return _rounded(self.estimate, self.decimals) if self.is_number else _limits(self.low, self.high) or BLANK

    @property
    def interval(self) -> str:
        """Such as "0.81 to 0.90". It is empty where there is no interval."""
        if not self.is_number or self.low == self.high or (math.isnan(self.low) and math.isnan(self.high)):
            return ""
        if not math.isfinite(self.high - self.low):
            return _limits(self.low, self.high) or "unbounded"
        return f"{_rounded(self.low, self.decimals)} to {_rounded(self.high, self.decimals)}"

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


@dataclass(frozen=True)
class ShownNumber:
    """A number with no interval, such as a p-value: rounded for a table, and whole for its CSV."""

    number: float
    text: str

    @classmethod
    def of_p(cls, p: float) -> ShownNumber:
        """A p-value."""
        return cls(p, p_text(p))

    def __str__(self) -> str:
        return self.text


def is_capped(row: ResultRow) -> bool:
    """Whether a row's `estimate` only stands in for a value that has no bound, as a perfect score's d′ has none."""
    return bool(pd.notna(row.get("capped")))


def with_estimate_or_limit(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not blank."""
    return rows[rows.reindex(columns=["estimate", "capped"]).notna().any(axis=1)]


def _limits(low: float, high: float) -> str:
    """The ends of an interval that say something: being above 0 is no news of a noise or a rate."""
    limits = []
    if math.isfinite(low) and low != 0:
        limits.append(f"above {low:.3g}")
    if math.isfinite(high):
        limits.append(f"below {high:.3g}")
    return ", ".join(limits)


def _decimals(step: float) -> int:
    """The fewest decimals that show a change of this size."""
    return -math.floor(math.log10(step)) if 0 < step < math.inf else 2


def _rounded(value: float, decimals: int) -> str:
    if not math.isfinite(value) or abs(value) >= _LARGEST_PLAIN or decimals > _MOST_DECIMALS:
        return f"{value:.3g}"
    value = round(value, decimals)
    commas = "," if abs(value) > _LARGEST_UNGROUPED else ""
    return f"{value:z{commas}.{max(0, decimals)}f}"


def p_text(p: float) -> str:
    """A p-value for a table."""
    if pd.isna(p):
        return BLANK
    if p < 1e-4:
        return "<0.0001"
    if p < 0.01:
        return f"{p:.4f}"
    return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_clause(p: float) -> str:
    """A p-value for a sentence, such as "p = 0.013"."""
    return "p < 0.0001" if p < 1e-4 else f"p = {p_text(p)}"


def reader_label(row: ResultRow) -> str:
    """Whose result a row holds. Simulated readers are always called so."""
    reader = row["reader"]
    simulated = row.get("kind") == "simulated"
    if pd.isna(reader) and row.get("measure") in COEFFICIENTS:  # Agreement is among the readers, and is no mean.
        return "all simulated readers" if simulated else "all readers"
    if pd.isna(reader):
        return "simulated readers' mean" if simulated else "readers' mean"
    if simulated and not reader.startswith("simulated"):
        return f"{reader} (simulated)"
    return str(reader)


def in_each_condition(rows: pd.DataFrame) -> str:
    """One observer's estimates of a measure in each of a few conditions, or else at their two extremes."""
    rows = with_estimate_or_limit(rows)
    estimates = ShownEstimate.of_each(rows.to_dict("records"))
    values = ["unknown" if shown.value == BLANK else str(shown) for shown in estimates]
    phrases = [f"{value} in {condition_label(name)}" for value, name in zip(values, rows["condition"], strict=True)]
    if len(rows) <= _MOST_CONDITIONS_LISTED:
        return listing(phrases) or "unknown"
    capped = [condition_label(row["condition"]) for row in rows.to_dict("records") if is_capped(row)]
    if capped:  # Either extreme may then be unknown.
        return f"known only as a limit in {len(capped)} of the {len(rows)} conditions, as in {capped[0]}"
    return f"between {phrases[rows['estimate'].argmin()]} and {phrases[rows['estimate'].argmax()]}"


def condition_label(name: str) -> str:
    """A condition's name in a sentence, where a number would read as a result, and a long name as part of the prose."""
    if not any(character.isalpha() for character in name):
        return f"condition {name}"
    return f"'{name}'" if "," in name or len(name.split()) > 2 else name


def conditions_listed(names: Iterable[str]) -> str:
    """Some conditions in a sentence."""
    return listing(map(condition_label, names))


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
    needs = f"For {whose}, {first} needs {ratio} times the {row['along']} of {second} for the same d′"
    if row.get("p_parallel", 1) < 0.05:
        needs += " on average, though the curves are not parallel"
    elif row.get("p_same_ratio", 1) < 0.05:
        needs += " on average, though the ratio differs between settings"
    return f"{needs}, which is not clearly a difference." if ratio.low <= 1 <= ratio.high else f"{needs}."


def _ratio_levels(row: ResultRow) -> list[str]:
    return [f"{row['factor']} {row[side]}" for side in "ab"]


def listing(items: Iterable[str], conjunction: str = "and") -> str:
    """Items as a sentence lists them: "a, b and c"."""
    items = list(items)
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def clauses(items: Sequence[str]) -> str:
    """A list of phrases that may hold lists of their own."""
    separator = "; " if any("," in item for item in items) else ", "
    return separator.join([*items[:-1], f"and {items[-1]}"]) if len(items) > 1 else "".join(items)


def span(values: Iterable[float], spec: str = "g") -> str:
    """The value that all share, or "lowest to highest". `spec` is a format specification."""
    values = list(values)
    lowest, highest = format(min(values), spec), format(max(values), spec)
    return lowest if lowest == highest else f"{lowest} to {highest}"


def sentence(words: str) -> str:
    """Words of our own with a full stop, and a capital unless they start with a symbol."""
    first = words[0] if words.startswith("d′") else words[0].upper()
    return f"{first}{words[1:]}."


def grouped_by_value(values: Mapping[str, Value]) -> dict[Value, list[str]]:
    """The names that share each value, so that a sentence can give it once."""
    groups: dict[Value, list[str]] = {}
    for name, value in values.items():
        groups.setdefault(value, []).append(name)
    return groups
