"""What `score` and `report` can be asked, and which analysis answers it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.factors.dose_saved import EQUIVALENT_RATIO, DoseSaved
from readerlab.analysis.factors.request import doses_saved
from readerlab.analysis.inference.methods import checked_method
from readerlab.analysis.measures.catalogue import THRESHOLD
from readerlab.analysis.psychometrics import (
    PARAMETERS,
    joined_with_thresholds,
    psychometric_fits,
    threshold_results,
    with_staircase_thresholds,
)
from readerlab.analysis.results import ALL_MEASURES, Results, measure_names
from readerlab.analysis.scoring import score_dataset
from readerlab.core.errors import InputError
from readerlab.core.text import clean_name
from readerlab.study.folder import Study
from readerlab.study.levels import study_levels


@dataclass(frozen=True, kw_only=True)
class ScoringRequest:
    """The options that choose the measures and the comparisons. `api.score` describes each."""

    measure: str | Sequence[str]
    method: str
    reference: str | None
    compare: str | None
    along: str | None
    margin: float | None
    prevalence: float
    threshold_at: float | Sequence[float]

    def __post_init__(self) -> None:
        checked_method(self.method)
        if self.reference is not None:  # Conditions and readers are often numbered, but their names are text.
            object.__setattr__(self, "reference", str(self.reference))
        if self.wants_thresholds and not self._named <= set(PARAMETERS):
            raise InputError(f"Ask for {THRESHOLD.name} on its own.")

    @property
    def _named(self) -> set[str]:
        return set(measure_names(self.measure)) - {ALL_MEASURES}

    @property
    def _proportions(self) -> list[float]:
        return [float(proportion) for proportion in np.ravel(self.threshold_at)]

    @property
    def wants_thresholds(self) -> bool:
        """Whether psychometric functions were asked for. The name of any of their parameters asks for all."""
        return bool(self._proportions) or not self._named.isdisjoint(PARAMETERS)

    def applied_to(self, dataset: Dataset) -> tuple[ScoringRequest, Dataset]:
        """The request and the responses, once any reader whom `reference` names has been set apart."""
        if self.reference is None or self.compare is not None or not _names_a_reader(dataset, self.reference):
            return self, dataset
        return replace(self, reference=None), replace(dataset, table=dataset.table.with_reference(self.reference))

    def scores(self, dataset: Dataset, study: Study | None) -> Results:
        """The measures that were named, or else the usual ones. A study's signal levels come from its conditions."""
        return self._scores(dataset, study, measure_names(self.measure), self.along)

    def scores_for_report(self, dataset: Dataset, study: Study | None) -> Results:
        """The same, with the usual measures as well."""
        if dataset.table.holds_totals:
            return self.scores(dataset, study)
        if self.wants_thresholds:
            thresholds = self.scores(dataset, study)
            # The reference names a psychometric function, which may span several conditions.
            reference = self.reference if any(cell.condition == self.reference for cell in dataset.cells) else None
            usual = score_dataset(dataset, [], self.method, reference, prevalence=self.prevalence)
            return joined_with_thresholds(usual, thresholds)
        # Unless it is asked for by name, a ratio of doses is left to `doses_saved`.
        along = self.along if EQUIVALENT_RATIO in self._named else None
        return self._scores(dataset, study, [ALL_MEASURES, *measure_names(self.measure)], along)

    def doses_saved(self, dataset: Dataset) -> list[DoseSaved]:
        """Apart from the scores, so that a ratio which can't be found stops no report."""
        return doses_saved(dataset, self.compare, self.along, self.reference, checked_method(self.method))

    def _scores(self, dataset: Dataset, study: Study | None, names: list[str], along: str | None) -> Results:
        if self.wants_thresholds or (dataset.table.holds_totals and not self._named):
            return self._thresholds(dataset, study)
        results = score_dataset(
            dataset, names, self.method, self.reference, self.margin, self.prevalence, self.compare, along
        )
        if dataset.table.staircase and not self._named:
            return with_staircase_thresholds(results, dataset, self.reference if self.compare is None else None)
        return results

    def _thresholds(self, dataset: Dataset, study: Study | None) -> Results:
        if self.compare or self.along or self.margin:
            raise InputError(
                "Thresholds take no --compare, --along or --margin. They are compared between every two conditions, "
                "or with the one that --reference names."
            )
        frame = study_levels(study, dataset.table.frame) if study else dataset.table.frame
        return threshold_results(dataset, psychometric_fits(frame), self._proportions, self.reference)


def _names_a_reader(dataset: Dataset, reference: str) -> bool:
    """A condition of the same name comes first, and a study's readers are never set apart."""
    frame, name = dataset.table.frame, clean_name(reference)
    return not dataset.conditions and (frame["reader"] == name).any() and not (frame["condition"] == name).any()
