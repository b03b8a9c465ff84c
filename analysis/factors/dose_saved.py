"""Every observer's `equivalent_ratio`, at each setting of the other factors and overall, with what to say of them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from readerlab.analysis.factors.design import FactorDesign, Setting, level_text
from readerlab.analysis.factors.equivalence import FURTHEST_EXTRAPOLATION, DoseCurves, DosePoints
from readerlab.analysis.factors.series import Series
from readerlab.analysis.inference import intervals
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.results import Row
from readerlab.core.errors import InputError
from readerlab.core.text import listed
from readerlab.protocols.factors import Level

EQUIVALENT_RATIO = "equivalent_ratio"
OVERALL = "overall"
"""Where a row's `at` would name a setting, this marks the ratio over all of them."""
_SIGNIFICANT = 0.05
_MOST_LISTED = 6


@dataclass(frozen=True, eq=False)
class Ratio:
    """One row of differences, and the curves behind it."""

    row: Row
    curves: DoseCurves
    setting: Setting | None
    """None for the ratio over several settings."""


class DoseSaved:
    """The ratios of `along` at which the levels of `compare` score alike.

    Attributes
    ----------
    ratios : list of Ratio
    notes : list of str
        Which ratios were refused and why, and which should be quoted with care.
    """

    def __init__(
        self, design: FactorDesign, all_series: Sequence[Series], compare: str, along: str, reference: str | None
    ) -> None:
        if along == compare:
            raise InputError("--compare and --along must name different factors, as in --compare recon --along dose.")
        design = design.without_unit(along)
        if not design.is_quantity(along):
            levels = listed([level_text(level) for level in design.levels(along)], _MOST_LISTED)
            raise InputError(f"--along needs a factor whose levels are numbers above 0, but {along} has {levels}.")
        self.design = design
        self.compare = compare
        self.along = along
        self.ratios: list[Ratio] = []
        self._refused: dict[str, list[str]] = {}
        for series in all_series:
            ratios = [ratio for levels in design.level_pairs(compare, reference) for ratio in self._of(series, levels)]
            _adjust_p_values([ratio.row for ratio in ratios if ratio.setting is not None])
            _adjust_p_values([ratio.row for ratio in ratios if ratio.setting is None])
            self.ratios += ratios
        self.notes = [
            f"No ratio of {along} for {listed(names, _MOST_LISTED)}: {reason}."
            for reason, names in self._refused.items()
        ]
        self.notes += self._cautions()

    def _of(self, series: Series, levels: tuple[Level, Level]) -> list[Ratio]:
        settings = []
        for setting in self.design.settings([self.compare, self.along]):
            scored = Setting(setting.levels, [name for name in setting.conditions if name in series.groups])
            if all(self.design.with_level(scored, self.compare, level) for level in levels):
                settings.append(scored)
        ratios = [self._ratio(series, levels, [setting]) for setting in settings]
        if len(settings) > 1:
            ratios.append(self._ratio(series, levels, settings))
        return [ratio for ratio in ratios if ratio is not None]

    def _ratio(self, series: Series, levels: tuple[Level, Level], settings: list[Setting]) -> Ratio | None:
        setting = settings[0] if len(settings) == 1 else None
        row: Row = {"measure": EQUIVALENT_RATIO, "a": level_text(levels[0]), "b": level_text(levels[1])}
        row |= {"reader": series.reader, "kind": series.kind, "comparison": "equivalence"}
        row |= {"factor": self.compare, "along": self.along}
        row |= {"at": OVERALL} if setting is None else setting.columns
        try:
            curves = DoseCurves(series, DosePoints.of(self.design, settings, self.compare, self.along, levels))
            row |= curves.numbers()
        except Unavailable as reason:
            self._refused.setdefault(str(reason), []).append(self._name(row))
            return None
        return Ratio(row | {"interval": "inverted score test"}, curves, setting)

    def _name(self, row: Row) -> str:
        """Whose ratio a row is, and as much of where as is needed."""
        details = [row["at"]] if "at" in row else []
        if len(self.design.levels(self.compare)) > 2:
            details.insert(0, f"{row['a']} over {row['b']}")
        who = row["reader"] or "the readers"
        return f"{who} ({'; '.join(details)})" if details else who

    def _cautions(self) -> list[str]:
        near = [ratio for ratio in self.ratios if ratio.curves.is_within(FURTHEST_EXTRAPOLATION)]
        far = [self._name(ratio.row) for ratio in self.ratios if ratio not in near]
        rows = [ratio.row for ratio in near]
        notes = []
        if far:
            notes.append(
                f"The ratio of {listed(far, _MOST_LISTED)} is not estimated, and has only a limit: the levels would "
                f"score alike only if a curve were extrapolated far past the measured range of {self.along}. Measure a "
                "wider range, or more images."
            )
        for ratio in near:
            notes += self._averaging_notes(ratio)
        falling = [self._name(ratio.row) for ratio in self.ratios if ratio.curves.slope < 0]
        if falling:
            notes.append(
                f"The score of {listed(falling, _MOST_LISTED)} falls as {self.along} rises, so a ratio above 1 means "
                "that the first level scores better."
            )
        unbounded = [self._name(row) for row in rows if row.get("high") == math.inf or row.get("low") == 0]
        if unbounded:
            notes.append(
                f"The score of {listed(unbounded, _MOST_LISTED)} does not clearly rise with {self.along}, so the "
                "ratio's interval is open. More images, or a wider range, would close it."
            )
        extended = [self._name(ratio.row) for ratio in near if not ratio.curves.is_within(1)]
        if extended:
            notes.append(
                f"The ratio of {listed(extended, _MOST_LISTED)} rests on curves that are extrapolated a little past "
                f"the measured range of {self.along}."
            )
        return notes

    def _averaging_notes(self, ratio: Ratio) -> Iterator[str]:
        """Where one ratio stands for several that clearly differ."""
        row = ratio.row
        if row.get("p_parallel", 1) < _SIGNIFICANT:
            lowest, highest = (_within_reach(row[f"ratio_at_{end}"], ratio.curves) for end in ("lowest", "highest"))
            yield (
                f"The curves of {self._name(row)} are not parallel (p = {row['p_parallel']:.2g}), so its ratio is an "
                f"average. Over the stretch that both levels cover, it runs from {lowest} at the lowest {self.along} "
                f"to {highest} at the highest."
            )
        if row.get("p_same_ratio", 1) < _SIGNIFICANT:
            yield (
                f"The ratio of {self._name(row)} is an average of ratios that differ (p = {row['p_same_ratio']:.2g}). "
                "Quote each setting's own."
            )


def _within_reach(ratio: float, curves: DoseCurves) -> str:
    """A ratio or, where that lies far beyond the measurements, a limit."""
    least, greatest = curves.measured_ratios
    if ratio < least / FURTHEST_EXTRAPOLATION:
        return f"below {least:.3g}"
    return f"above {greatest:.3g}" if ratio > greatest * FURTHEST_EXTRAPOLATION else f"{ratio:.3g}"


def _adjust_p_values(rows: list[Row]) -> None:
    for row, p in zip(rows, intervals.holm([row["p"] for row in rows]), strict=True):
        row["p_adjusted"] = p
