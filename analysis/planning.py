"""The readers and cases that a study needs, by Hillis, Obuchowski and Berbaum's (2011) method."""

from __future__ import annotations

import bisect
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference.comparisons import ReaderPanel
from readerlab.analysis.inference.influence import total
from readerlab.analysis.inference.obuchowski_rockette import Group
from readerlab.analysis.measures.catalogue import select
from readerlab.analysis.scoring import analyse, measures_of, setting_of
from readerlab.core import limits
from readerlab.core.errors import InputError, unknown


@dataclass
class Plan:
    """The pilot's variance components of the difference tested, for a study in which every reader reads every case."""

    measure: str
    comparison: str
    effect: float
    alpha: float
    target: float
    pilot_cases: float
    between_readers: float
    error: float
    covariance: float
    readers: Sequence[int]
    notes: list[str] = field(default_factory=list)
    given_cases: int | None = None

    def power(self, readers: int, cases: Any) -> Any:
        """Of the two-sided test. With one reader, it is about that reader alone."""
        shrink = self.pilot_cases / np.asarray(cases, float)
        if readers == 1:
            variance, df = shrink * self.error, np.maximum(np.asarray(cases, float) - 1, 1)
        else:
            mean_square = self.between_readers + shrink * (self.error - self.covariance)
            variance = mean_square / readers + shrink * self.covariance
            df = np.minimum((readers - 1) * (readers * variance / np.maximum(mean_square, 1e-150)) ** 2, 1e6)
        critical = special.fdtri(1, df, 1 - self.alpha)
        return 1 - np.nan_to_num(special.ncfdtr(1, df, self.effect**2 / variance, critical))

    def cases(self, readers: int) -> int | None:
        """The fewest that reach the target power, or None if no number does."""
        # Power can fall again with very many cases, as the degrees of freedom shrink towards readers - 1.
        tried = np.unique(np.geomspace(5, limits.TRIALS, 400).astype(int))
        if not (enough := np.flatnonzero(self.power(readers, tried) >= self.target)).size:
            return None
        candidates = range(tried[max(enough[0] - 1, 0)], tried[enough[0]] + 1)
        return candidates[
            bisect.bisect_left(candidates, True, key=lambda cases: self.power(readers, cases) >= self.target)
        ]

    @property
    def table(self) -> pd.DataFrame:
        needed = [(readers, self.cases(readers)) for readers in self.readers]
        rows = [(readers, cases, float(self.power(readers, cases)) if cases else None) for readers, cases in needed]
        table = pd.DataFrame(rows, columns=["readers", "cases", "power"]).astype({"cases": "Int64", "power": float})
        if self.given_cases:
            table[f"power_at_{self.given_cases}"] = [
                float(self.power(readers, self.given_cases)) for readers in self.readers
            ]
        return table

    def to_json(self) -> str:
        about = {name: getattr(self, name) for name in ("measure", "comparison", "effect", "alpha", "target")}
        return json.dumps(about | {"plans": json.loads(self.table.to_json(orient="records", double_precision=15))})


def plan_from_pilot(
    dataset: Dataset,
    name: str | None,
    effect: float | None,
    compare: Sequence[str],
    readers: list[int],
    power: float,
    alpha: float,
) -> Plan:
    cells = dataset.cells
    (measure,) = select([name or ("pc" if cells[0].correct is not None else "auc")], measures_of(dataset))[:1]
    analysis, reasons = analyse(measure, cells, setting_of(dataset), "jackknife")
    panel = ReaderPanel({cell.reader: cell.kind for cell in cells})
    if not analysis or not (groups := panel.cells(analysis, panel.averaged)):
        raise InputError(" ".join(reasons) or "The pilot has no readers.")
    names = list(compare) or list(groups)[:2]
    models = {cell[1]: [cell] for cell in panel.cells(analysis, "observer").get(names[0], [])}
    if len(names) > 2 or len(set(names)) < len(names):
        raise InputError("Compare two different things.")
    for given, known in zip(names, (groups, groups | models), strict=False):
        if given not in known:
            raise unknown("condition or observer", given, known)
    first, second = analysis.group(groups[names[0]]), analysis.group((groups | models)[names[1]]) if names[1:] else None
    differences = _per_reader(first, second, fixed=names[-1] in models)
    against = names[1] if second else "a fixed value"
    if effect is None:
        chance = {"pc": 1 / cells[0].alternatives, "auc": 0.5, "dprime": 0.0}
        if not second and measure.name not in chance:
            raise InputError(f"With one condition, give the difference in {measure.name} to detect with --effect.")
        effect, against = (differences.mean, against) if second else (differences.mean - chance[measure.name], "chance")
    figures = list(differences.figures.values())
    error = float(np.mean([one.influence.variance() for one in figures]))
    if not error > 0:
        raise InputError("The pilot's cases all score alike, so it can't size a study. It needs more, or harder ones.")
    if not abs(effect) > 0:
        raise InputError("A difference of 0 can't be detected. Give the one that matters with --effect.")
    analysis.require_possible("An effect", effect)
    # In a split-plot pilot, only readers who shared cases show the covariance that a crossed study will have.
    pairs = [np.isin(a.cases, b.cases).mean() for at, a in enumerate(figures) for b in figures[:at]]
    covariance = min(max(differences.covariance(differences), 0) / np.mean(pairs), error) if any(pairs) else 0.0
    between = max(differences.between_readers - error + covariance * (np.mean(pairs) if pairs else 0), 0.0)
    frame = dataset.table.frame
    read = frame[(frame["condition"] == names[0]) & frame["reader"].isin(differences.figures)]
    cases = float(read.groupby("reader", observed=True)["case"].nunique().mean())
    recurring = first.reused or max(len(one.cases) for one in figures) < cases
    cautions = {
        "The pilot's readers are simulated, so this plan is only as good as [simulation].": panel.averaged
        == "simulated",
        "The pilot shows nothing of how readers differ or agree, so several will need more cases.": not any(pairs),
        "Patients or images are taken to recur as often as in the pilot.": recurring,
        "With one reader, the test is about that reader alone.": 1 in readers,
    }
    notes = [*dataset.table.notes, *(note for note, applies in cautions.items() if applies)]
    label = f"{names[0]} against {against}"
    return Plan(measure.name, label, abs(effect), alpha, power, cases, between, error, covariance, readers, notes)


def _per_reader(first: Group, second: Group | None, fixed: bool) -> Group:
    """Each reader's own difference, as one figure."""
    if second is None:
        return first
    partners = {
        name: next(iter(second.figures.values())) if fixed else second.figures.get(name) for name in first.figures
    }
    figures = [
        replace(own, value=own.value - other.value, influence=total([own.influence, other.influence * -1]))
        for name, own in first.figures.items()
        if (other := partners[name])
    ]
    if not figures:
        raise InputError("No reader of the pilot read both conditions, so it can't size a study in which all do.")
    return Group(figures)
