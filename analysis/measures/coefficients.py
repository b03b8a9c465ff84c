"""The coefficients of agreement. Each sets the disagreement on one case against that between unrelated readings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from readerlab.analysis.measures.measure import HIGHER, Description
from readerlab.analysis.measures.pair_sums import Distance, PairSums, RatedCases, absolute, any_pair, squared, unequal
from readerlab.core.types import Array

BOUNDS = (-1.0, 1.0)
_ROUNDING = 1e-10
"""A share of the whole disagreement that is only rounding error."""


def _on_one_case(sums: PairSums, pairs: PairSums) -> Array:
    """The mean disagreement of two readers on the same case."""
    return sums.same_case / (pairs.same_case - pairs.readings)


def _on_two_cases(sums: PairSums, pairs: PairSums) -> Array:
    """The mean disagreement of two readers on different cases."""
    count = pairs.all_pairs - pairs.same_reader - pairs.same_case + pairs.readings
    return (sums.all_pairs - sums.same_reader - sums.same_case) / count


def _cohen(sums: PairSums, pairs: PairSums) -> tuple[Array, Array]:
    """Chance keeps each reader's own habits. For more than two readers, this is Conger's (1980) form."""
    by_chance = (sums.all_pairs - sums.same_reader) / (pairs.all_pairs - pairs.same_reader)
    return by_chance - _on_one_case(sums, pairs), by_chance


def _fleiss(sums: PairSums, pairs: PairSums) -> tuple[Array, Array]:
    by_chance = sums.all_pairs / pairs.all_pairs
    return by_chance - _on_one_case(sums, pairs), by_chance


def _absolute_icc(sums: PairSums, pairs: PairSums) -> tuple[Array, Array]:
    """Twice the variance of cases, and twice that of cases, readers and error, as a two-way ANOVA gives them."""
    whole = _on_two_cases(sums, pairs)
    return whole - _on_one_case(sums, pairs), whole


def _consistency_icc(sums: PairSums, pairs: PairSums) -> tuple[Array, Array]:
    of_cases, _ = _absolute_icc(sums, pairs)
    return of_cases, sums.same_reader / (pairs.same_reader - pairs.readings)


@dataclass(frozen=True, kw_only=True)
class Coefficient(Description):
    """A measure of agreement, which is 1 where readers always agree and 0 where they agree only by chance."""

    distance: Distance
    ratio: Callable[[PairSums, PairSums], tuple[Array, Array]]
    """Its numerator and denominator, from the sums of the distance and the numbers of pairs."""
    for_pairs: bool = False
    """Whether it is also given for each two readers."""
    better: int = HIGHER

    @property
    def span(self) -> float:
        return BOUNDS[1] - BOUNDS[0]

    def with_jackknife(self, rated: RatedCases) -> Array:
        """Its value, and then its value without each unit in turn. NaN where the ratings don't vary."""
        sums, pairs = PairSums(rated, self.distance), PairSums(rated, any_pair)
        with np.errstate(divide="ignore", invalid="ignore"):
            numerator, denominator = self.ratio(sums, pairs)
            is_defined = denominator > _ROUNDING * sums.all_pairs[0] / pairs.all_pairs[0]
            values = numerator / denominator
        return np.where(is_defined & np.isfinite(values), values, np.nan)


_BEYOND_CHANCE = "How much of the disagreement that chance would give is avoided"

COEFFICIENTS = {
    coefficient.name: coefficient
    for coefficient in (
        Coefficient(
            name="cohen_kappa",
            title="Cohen's kappa",
            definition=f"{_BEYOND_CHANCE}, where chance keeps how often each reader uses each category.",
            source="Cohen 1960; Conger 1980",
            distance=unequal,
            ratio=_cohen,
            for_pairs=True,
        ),
        Coefficient(
            name="linear_kappa",
            title="linearly weighted kappa",
            definition="Cohen's kappa, with each disagreement weighted by the difference in ratings.",
            source="Cohen 1968; Conger 1980",
            distance=absolute,
            ratio=_cohen,
            for_pairs=True,
        ),
        Coefficient(
            name="quadratic_kappa",
            title="quadratically weighted kappa",
            definition="Cohen's kappa, with each disagreement weighted by the squared difference in ratings.",
            source="Cohen 1968; Conger 1980",
            distance=squared,
            ratio=_cohen,
            for_pairs=True,
        ),
        Coefficient(
            name="fleiss_kappa",
            title="Fleiss's kappa",
            definition=f"{_BEYOND_CHANCE}, where chance draws from all the readers' ratings together.",
            source="Fleiss 1971",
            distance=unequal,
            ratio=_fleiss,
        ),
        Coefficient(
            name="icc",
            title="intraclass correlation for absolute agreement",
            definition="The share of the variance of one reader's rating that is due to the case: ICC(2,1).",
            source="Shrout and Fleiss 1979",
            distance=squared,
            ratio=_absolute_icc,
        ),
        Coefficient(
            name="icc_consistency",
            title="intraclass correlation for consistency",
            definition="The share of a rating's variance that is due to the case, without readers' offsets: ICC(3,1).",
            source="Shrout and Fleiss 1979",
            distance=squared,
            ratio=_consistency_icc,
        ),
    )
}
"""By name."""


def coefficient_named(name: str | None) -> Coefficient | None:
    """The coefficient that a user means, if the name is one. A plain "kappa" is Cohen's."""
    key = (name or "").strip().lower().replace("-", "_")
    return COEFFICIENTS.get("cohen_kappa" if key == "kappa" else key)
