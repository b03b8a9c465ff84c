"""One measure over a whole study: each reader, their mean, and contrasts, by any of the three methods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from readerlab.analysis.inference import intervals, obuchowski_rockette, u_statistics
from readerlab.analysis.inference.influence import Figure, figure
from readerlab.analysis.inference.obuchowski_rockette import Estimate, Group
from readerlab.analysis.measures.catalogue import Measure
from readerlab.analysis.measures.kernel import Kernel
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range

METHODS = ("jackknife", "delong", "ustat")
Cell = tuple[str, str]
"""A condition and a reader."""


class Analysis:
    def __init__(self, measure: Measure, kernels: Sequence[Kernel], method: str = "jackknife") -> None:
        self.measure, self.method = measure, method
        self.kernels = {(kernel.readings.condition, kernel.readings.reader): kernel for kernel in kernels}
        self.figures = {cell: figure(kernel, method) for cell, kernel in self.kernels.items()}
        ends = np.array([kernel.bounds for kernel in kernels])
        self.bounds: Range = float(ends.min()), float(ends.max())
        self._groups: dict[tuple[Cell, ...], Group] = {}

    @cached_property
    def _study_sizes(self) -> dict[str, int]:
        """The jackknife's N for each condition: its cases, and those of every condition that it shares some with."""
        by_condition: dict[str, list[Array]] = {}
        for (condition, _), one in self.figures.items():
            if not any(np.array_equal(one.cases, cases) for cases in by_condition.setdefault(condition, [])[-1:]):
                by_condition[condition].append(one.cases)
        linked: list[tuple[list[str], Array]] = []
        for condition, parts in by_condition.items():
            cases = parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))
            names, apart = [condition], []
            for others, theirs in linked:
                if np.array_equal(cases, theirs):
                    names += others
                elif cases[0] <= theirs[-1] and theirs[0] <= cases[-1] and np.isin(cases, theirs).any():
                    names, cases = names + others, np.union1d(cases, theirs)
                else:
                    apart.append((others, theirs))
            linked = [*apart, (names, cases)]
        return {name: len(cases) for names, cases in linked for name in names}

    def _inside(self, cell: Cell, value: float) -> float:
        """A perfect score has no d', so it is taken as half an error short (the 1 / 2N rule)."""
        own = self.kernels[cell].readings
        half = 0.5 / (len(own.present) if own.correct is not None else len(own.present) * len(own.absent))
        return float(np.clip(value, half, 1 - half)) if self.measure.name == "dprime" else value

    def is_capped(self, cell: Cell) -> bool:
        return self._inside(cell, self.figures[cell].value) != self.figures[cell].value

    def _on_scale(self, cell: Cell, value: float) -> float:
        return self.measure.transform(value, self.kernels[cell].readings) if self.measure.transform else value

    def _linearised(self, cell: Cell, value: float) -> tuple[float, float]:
        """A kernel's value on the measure's own scale, and the slope there."""
        if not self.measure.transform:
            return value, 1.0
        value = self._inside(cell, value)
        step = 1e-5 * (min(value, 1 - value) if self.measure.name == "dprime" else value or 1)
        return self._on_scale(cell, value), (
            self._on_scale(cell, value + step) - self._on_scale(cell, value - step)
        ) / (2 * step)

    def _factor(self, cells: Sequence[Cell]) -> float:
        cases = len(self.figures[cells[0]].cases) if len(cells) == 1 else self._study_sizes[cells[0][0]]
        return 1 - 1 / cases if self.method == "jackknife" else 1.0

    def scaled(self, cell: Cell) -> Figure:
        return self.figures[cell].mapped(*self._linearised(cell, self.figures[cell].value))

    def group(self, cells: Sequence[Cell]) -> Group:
        if (key := tuple(cells)) not in self._groups:
            self._groups[key] = Group([self.scaled(cell) for cell in cells], self._factor(cells))
        return self._groups[key]

    def _pooled(self, cells: Sequence[Cell]) -> tuple[u_statistics.Pooled, float]:
        """The cells as one U-statistic that varies as the measure does, and the measure's value."""
        kernels = [self.kernels[cell] for cell in cells]
        pooled = u_statistics.Pooled(kernels)
        value, slope = self._linearised(cells[0], pooled.mean)
        if slope != 1:
            steeper = [Kernel(k.readings, [replace(t, present=slope * t.present) for t in k.terms]) for k in kernels]
            pooled = u_statistics.Pooled(steeper)
        return pooled, value

    def contrast(self, a: Sequence[Cell], b: Sequence[Cell] = ()) -> Estimate:
        if self.method != "ustat":
            return obuchowski_rockette.contrast(self.group(a), self.group(b) if b else None)
        (first, value), (second, other) = self._pooled(a), self._pooled(b) if b else (None, 0.0)
        return replace(u_statistics.contrast(first, second), value=value - other)

    def test_df(self, estimate: Estimate) -> float:
        return intervals.imrmc_df(estimate.df) if self.method == "ustat" else estimate.df

    def interval(self, cells: Sequence[Cell], estimate: Estimate) -> Range:
        df = self.test_df(estimate)
        if not self.measure.transform and self.measure.better < 0:
            return intervals.for_costs(estimate, df, self.bounds, self.group(cells).influence * (1 / len(cells)))
        if not self.measure.transform:
            return (intervals.for_mean if len(cells) > 1 else intervals.wilson)(estimate, df, self.bounds)
        low, high = intervals.wald(estimate, df)
        floor = 0.0 if self.measure.name != "dprime" else -np.inf
        if len(cells) > 1 and floor <= low < high:
            return low, high
        # The interval is made on the kernel's scale, and carried over.
        value = self._inside(cells[0], float(np.mean([self.figures[cell].value for cell in cells])))
        slope = self._linearised(cells[0], value)[1]
        plain = replace(estimate, value=value, variance=estimate.variance / slope**2)
        low, high = (self._on_scale(cells[0], end) for end in intervals.wilson(plain, df, self.bounds))
        return min(low, estimate.value), max(high, estimate.value)

    def require_possible(self, what: str, difference: float) -> None:
        """Catches a proportion given in percent."""
        if self.measure.name in ("pc", "auc", "lroc") and abs(difference) >= 1:
            raise InputError(
                f"{what} of {difference:g} is more than {self.measure.name} can differ. Write 5 points as 0.05."
            )

    def difference_interval(self, cell: Cell, estimate: Estimate) -> Range:
        low, high = (self._linearised(cell, end)[0] for end in self.bounds)
        unbounded = self.measure.name == "dprime" and estimate.se != 0
        return intervals.for_difference(estimate, self.test_df(estimate), np.inf if unbounded else high - low)
