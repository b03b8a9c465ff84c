"""The ROC areas by which observers check and compare themselves while they are fitted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.core.types import Array


def area_under_curve(ratings: Array, has_signal: Array, weights: Array | None = None) -> float:
    """The Mann-Whitney statistic. scikit-learn's spends longer on checking its input than a small fit takes."""
    weights = np.ones(ratings.shape) if weights is None else weights
    beaten = _share_below(ratings[has_signal], ratings[~has_signal], weights[~has_signal])
    return float(np.average(beaten, weights=weights[has_signal]))


def se_by_chance(has_signal: Array) -> float:
    """The standard error of that area for an observer who guesses."""
    return float(np.sqrt((has_signal.size + 1) / (12 * has_signal.sum() * (~has_signal).sum())))


def _share_below(ratings: Array, others: Array, weights: Array | None = None) -> Array:
    """For each rating, the share of the others that are lower, with half for ties. `weights` are the others'."""
    order = np.argsort(others)
    totals = np.arange(len(others) + 1) if weights is None else np.append(0, np.cumsum(weights[order]))
    below, up_to = (totals[np.searchsorted(others[order], ratings, side)] for side in ("left", "right"))
    return (below + up_to) / (2 * totals[-1])


@dataclass(frozen=True)
class HeldOutScore:
    """How an observer rated a sample."""

    log_ratios: Array
    has_signal: Array

    @property
    def auc(self) -> float:
        """The area under its ROC curve."""
        return area_under_curve(self.log_ratios, self.has_signal)

    def beats(self, other: HeldOutScore) -> bool:
        """Whether its AUC is higher or, where both are perfect, its likelihood ratios are the more accurate."""
        return (self.auc, -self._log_loss()) > (other.auc, -other._log_loss())

    def clearly_beats(self, other: HeldOutScore) -> bool:
        """Whether its AUC is higher by two standard errors of the difference, by DeLong's method."""
        variance = 0.0
        for ours, theirs in zip(self._placements(), other._placements(), strict=True):
            variance += np.var(ours - theirs, ddof=1) / len(ours)
        return bool(self.auc - other.auc > 2 * np.sqrt(variance))

    def _placements(self) -> tuple[Array, Array]:
        """For each image of each class, the fraction of the other class with which it is rightly ordered."""
        present, absent = self.log_ratios[self.has_signal], self.log_ratios[~self.has_signal]
        return _share_below(present, absent), 1 - _share_below(absent, present)

    def _log_loss(self) -> float:
        return float(np.logaddexp(0, np.where(self.has_signal, -self.log_ratios, self.log_ratios)).mean())
