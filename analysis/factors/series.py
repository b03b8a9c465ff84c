"""One observer's detectability over many conditions, and the variance of any weighted sum of those scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.factors.power_law import DoseScores, ScoreScale
from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.influence import ReaderScore, total
from readerlab.analysis.inference.measure_analysis import MeasureAnalysis
from readerlab.analysis.inference.obuchowski_rockette import Estimate, ReaderGroup, contrast
from readerlab.analysis.measures.catalogue import DPRIME
from readerlab.analysis.measures.kernel import Kernel
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.measures.scales import Scale, separation
from readerlab.core.types import Array


def _separation_of_ratings(readings: Readings, rules: ScoringRules) -> Kernel:
    kernel = separation(readings) if readings.normal_ratings and not readings.paired else None
    if kernel is None:
        raise Unavailable("its ratings are not known to be normal")
    return kernel


_PROPORTION = replace(DPRIME, scale=Scale())
_SEPARATION = replace(_PROPORTION, define=_separation_of_ratings)


@dataclass(frozen=True)
class Series:
    """The scores of a model, or with `reader` None of the readers in the mean."""

    reader: str | None
    kind: str
    groups: dict[str, ReaderGroup]
    """By condition."""
    scale: ScoreScale
    fixed_readers: bool

    def dprimes(self, conditions: Sequence[str]) -> pd.DataFrame:
        """Each condition's d′ as `estimate`, with its interval from `low` to `high`."""
        rows = []
        for condition in conditions:
            mean = self.weighted_sum([condition], np.ones(1))
            if self.scale.alternatives is None:
                interval = intervals.student(mean, mean.df)
            else:
                interval = intervals.wilson(mean, mean.df, (0.0, 1.0))
            rows.append([self.scale.dprime(score) for score in (mean.value, interval.low, interval.high)])
        return pd.DataFrame(rows, columns=["estimate", "low", "high"])

    def scores(self, conditions: Sequence[str]) -> DoseScores:
        """Those of some conditions, ready to be fitted."""
        groups = [self.groups[condition] for condition in conditions]
        scores = np.array([group.mean for group in groups])
        readings = np.array([group.count * group.size for group in groups])
        return DoseScores(scores, readings, self.scale)

    def weighted_sum(self, conditions: Sequence[str], weights: Array) -> Estimate:
        """Of the conditions' means, with its variance over readers and cases."""
        return weighted_sum([self.groups[condition] for condition in conditions], weights, self.fixed_readers)


def all_series(dataset: Dataset, method: str) -> list[Series]:
    """The readers' mean first, and then each model."""
    readers = dataset.panel.groups(dataset.cells)
    rules = ScoringRules(fixed_readers=dataset.options.fixed_readers)
    found = [_series(None, readers, rules, method)] if readers else []
    models: dict[str, dict[str, list[Readings]]] = {}
    for cell in dataset.cells:
        if cell.is_model:
            models.setdefault(cell.reader, {})[cell.condition] = [cell]
    found += [_series(name, cells, rules, method) for name, cells in models.items()]
    return [series for series in found if series.groups]


def _series(reader: str | None, by_condition: Mapping[str, list[Readings]], rules: ScoringRules, method: str) -> Series:
    """Normal ratings are scored by their separation, which is more precise than their ranks and has no ceiling."""
    cells = [cell for group in by_condition.values() for cell in group]
    analysis = MeasureAnalysis(_SEPARATION, cells, rules, method)
    scale = ScoreScale(None)
    # A model that rates all of one condition's images alike, as it may with no signal, keeps its other conditions.
    if not analysis.kernels or not all(map(_rates_all_alike, analysis.unavailable)):
        analysis = MeasureAnalysis(_PROPORTION, cells, rules, method)
        scale = ScoreScale(cells[0].alternatives)
    groups = {}
    for condition, group in by_condition.items():
        kernels = tuple(analysis.kernels[cell] for cell in group if cell in analysis.kernels)
        if kernels and group[0].alternatives == cells[0].alternatives:
            groups[condition] = analysis.group(kernels)
    return Series(reader, cells[0].kind, groups, scale, rules.fixed_readers)


def _rates_all_alike(cell: Readings) -> bool:
    present, absent = cell.present.rating, cell.absent.rating
    return present is not None and absent is not None and np.ptp(np.concatenate([present, absent])) == 0


def weighted_sum(groups: Sequence[ReaderGroup], weights: Array, fixed_readers: bool) -> Estimate:
    """A weighted sum of groups' means, by Obuchowski and Rockette's analysis of each reader's share of it.

    Where every reader is in every group, a share is just the same sum of that reader's own scores.
    """
    readers = list(dict.fromkeys(reader for group in groups for reader in group.scores))
    if len(readers) > 1 and not fixed_readers and min(group.size for group in groups) == 1:
        raise Unavailable("a condition with one reader can't show how readers vary")
    value = float(np.dot(weights, [group.mean for group in groups]))
    shares = []
    for reader in readers:
        read = [(group, weight) for group, weight in zip(groups, weights, strict=True) if reader in group.scores]
        deviation = 0.0
        influences = []
        for group, weight in read:
            score = group.scores[reader]
            share = weight * len(readers) / group.size
            deviation += share * (score.value - group.mean) * _spread_correction(group.size, len(readers))
            influences.append(score.influence * share)
        influence = total(influences)
        count = max(group.count for group, _ in read)
        reused = any(group.reused for group, _ in read)
        shares.append(ReaderScore(reader, value + deviation, influence, influence.keys, count, reused))
    estimate = contrast(ReaderGroup(shares), fixed_readers=fixed_readers)
    if len(shares) > 1:
        return intervals.no_surer_than(estimate, contrast(ReaderGroup(shares), fixed_readers=True))
    # Conditions with cases of their own give the variance more degrees of freedom than any one of them has.
    return replace(estimate, df=max(estimate.df, min(shares[0].influence.variance_df(), len(shares[0].cases))))


def _spread_correction(group_size: int, readers: int) -> float:
    """Deviations from the mean of a few readers are smaller than those from the mean of all."""
    if group_size in (1, readers):
        return 1.0
    return float(np.sqrt((1 - 1 / readers) / (1 - 1 / group_size)))
