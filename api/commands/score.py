"""`score`: every measure that the responses allow, with inference over readers and cases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.measures.catalogue import Setting
from readerlab.analysis.measures.curves import curve_table
from readerlab.analysis.psychometrics import psychometric_fits, threshold_results
from readerlab.analysis.results import Results
from readerlab.analysis.scoring import score_dataset
from readerlab.api.sources import load_dataset, named_study
from readerlab.core.errors import InputError

if TYPE_CHECKING:
    from readerlab.api.sources import Source
    from readerlab.protocols.loading import ProtocolLike
    from readerlab.study.folder import Study

PSYCHOMETRIC = "threshold"


def score(
    source: Source,
    *,
    protocol: ProtocolLike | None = None,
    measure: str | Sequence[str] = (),
    method: str = "jackknife",
    columns: Mapping[str, str] | None = None,
    reference: str | None = None,
    margin: float | None = None,
    prevalence: float = 0.5,
) -> Results:
    """Score a study, a table, several tables or a DataFrame.

    `protocol` gives a table its costs, or rescores a study under others. `reference` compares every condition with
    that one. `margin` adds non-inferiority tests.

    >>> table = pd.DataFrame({"reader": "A", "case": range(8), "correct": [1, 1, 0, 1, 1, 1, 0, 1]})
    >>> float(score(table).get("pc").estimate)
    0.75
    """
    given = [measure] if isinstance(measure, str) else measure
    names = [part.strip().lower() for name in given for part in name.split(",")]
    dataset = load_dataset(source, protocol, columns)
    if PSYCHOMETRIC in names or (dataset.table.shape == "counts" and not names):
        if len(names) > 1:
            raise InputError(f"Ask for {PSYCHOMETRIC} on its own.")
        return score_thresholds(dataset, named_study(source, protocol))
    return score_dataset(dataset, names, method, reference, margin, prevalence)


def score_thresholds(dataset: Dataset, study: Study | None) -> Results:
    """Each reader's psychometric function."""
    frame = dataset.table.frame
    if study:
        from readerlab.study.levels import study_levels

        frame = study_levels(study, frame)
    return threshold_results(dataset, psychometric_fits(frame))


def curves(
    source: Source, *, protocol: ProtocolLike | None = None, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """The points of each reader's ROC, LROC, EROC, RB-EROC and risk curves."""
    dataset = load_dataset(source, protocol, columns)
    return curve_table(dataset.cells, Setting(dataset.costs))
