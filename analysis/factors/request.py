"""What `--compare`, `--along` and `--reference` ask for."""

from __future__ import annotations

from dataclasses import dataclass

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.factors.design import FactorDesign
from readerlab.analysis.factors.dose_saved import DoseSaved
from readerlab.analysis.factors.roles import dose_factor, factors_that_may_save_dose
from readerlab.analysis.factors.series import all_series
from readerlab.analysis.inference.comparisons import ALL_PAIRS_UP_TO, ConditionPair
from readerlab.analysis.results import Row
from readerlab.core.errors import InputError


@dataclass(frozen=True)
class FactorRequest:
    """The comparisons to make between conditions."""

    pairs: list[ConditionPair] | None
    """None where the factors don't decide them."""
    ratios: list[Row]
    notes: list[str]


def factor_design(dataset: Dataset) -> FactorDesign:
    """The factors of the conditions that have responses."""
    scored = dict.fromkeys(cell.condition for cell in dataset.cells)
    return FactorDesign({name: dataset.factors[name] for name in scored if name in dataset.factors})


def compare_factors(
    dataset: Dataset, compare: str | None, along: str | None, reference: str | None, method: str
) -> FactorRequest:
    """The pairs of conditions to test and, with `along`, the rows of `equivalent_ratio`.

    With `compare`, `reference` is one of its levels.
    """
    design = factor_design(dataset)
    if compare is None:
        if along is not None:
            raise InputError("--along goes with --compare, as in --compare recon --along dose.")
        return FactorRequest(_default_pairs(design) if reference is None else None, [], [])

    compare = design.factor_named(compare)
    pairs = design.pairs(compare, reference)
    if along is None:
        if not pairs:
            raise InputError(f"No two conditions differ in {compare} alone, so its levels can't be compared.")
        return FactorRequest(pairs, [], design.confounding_notes([compare]))

    along = design.factor_named(along)
    saved = DoseSaved(design, all_series(dataset, method), compare, along, reference)
    if not saved.ratios:
        lacking = f"No reader or model has a d′ at two levels of {compare}, with the other factors alike."
        raise InputError(" ".join(saved.notes) or lacking)
    notes = design.confounding_notes([compare, along]) + saved.notes
    return FactorRequest(pairs, [ratio.row for ratio in saved.ratios], notes)


def doses_saved(
    dataset: Dataset, compare: str | None, along: str | None, reference: str | None, method: str
) -> list[DoseSaved]:
    """For the factors named or, where they aren't, for any that may save a factor named `dose`."""
    design = factor_design(dataset)
    dose = dose_factor(design) if along is None else design.factor_named(along)
    if dose is None:
        return []
    if compare is None:
        factors, reference = factors_that_may_save_dose(design, dose), None
    else:
        factors = [design.factor_named(compare)]
    if along is None and factors == [dose]:
        return []
    series = all_series(dataset, method)
    return [DoseSaved(design, series, factor, dose, reference) for factor in factors]


def _default_pairs(design: FactorDesign) -> list[ConditionPair] | None:
    """Of conditions that are too many for every pair to be compared, those that differ in one factor."""
    if len(design.factors) <= ALL_PAIRS_UP_TO or len(design.varying) < 2:
        return None
    pairs = {frozenset((pair.a, pair.b)): pair for factor in reversed(design.varying) for pair in design.pairs(factor)}
    return list(pairs.values()) or None
