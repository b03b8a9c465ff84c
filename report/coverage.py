"""What the intervals of the readers' means take as a sample, for captions."""

from __future__ import annotations

from collections.abc import Iterable

from readerlab.analysis.agreement.jackknife import FEWEST_RANDOM_READERS
from readerlab.analysis.measures.coefficients import COEFFICIENTS
from readerlab.report.contents import ReportContents


def sampled_units(contents: ReportContents) -> str:
    """A table of counts has trials, and no cases."""
    return "cases" if contents.cells else "trials"


def coverage(contents: ReportContents, measures: Iterable[str]) -> str:
    """Words that complete "The intervals ...", for the means of some measures and for their differences."""
    rows = contents.rows(*measures)
    means = rows[rows["reader"].isna() & rows["estimate"].notna()]
    is_agreement = means["measure"].isin(COEFFICIENTS)
    too_few = means["readers"] < is_agreement.map({True: FEWEST_RANDOM_READERS, False: 2})
    units = sampled_units(contents)
    if too_few.all():
        return f"cover {units} only, and say nothing about other readers"
    if contents.dataset.options.fixed_readers:
        return f"cover {units} only, since the readers are fixed"
    both = "cover readers and cases" if contents.cells else "come from how much the readers differ"
    if not too_few.any():
        return both
    where = "for the agreement of two readers" if is_agreement[too_few].all() else "where a condition has one reader"
    return f"{both}, but cover {units} only {where}"
