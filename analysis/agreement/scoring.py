"""Rows of results for a coefficient of agreement: each condition's panel, pairs of readers, and differences."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from readerlab.analysis.agreement.jackknife import FEWEST_RANDOM_READERS, panel_contrast, panel_scores
from readerlab.analysis.agreement.readings import MOST_CATEGORIES, AgreementReadings, agreement_readings
from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.comparisons import (
    ConditionPair,
    difference_row,
    number_columns,
    pairs_to_compare,
    with_holm,
)
from readerlab.analysis.inference.measure_analysis import Inference
from readerlab.analysis.inference.obuchowski_rockette import Estimate, ReaderGroup
from readerlab.analysis.measures.coefficients import BOUNDS, COEFFICIENTS, Coefficient
from readerlab.analysis.results import Row
from readerlab.core.errors import InputError
from readerlab.core.text import listed

_MOST_READERS_PAIRED = 20
_NEEDS = "two readers who read the same cases, and ratings that vary"


class AgreementAnalysis:
    """One coefficient over a whole study.

    Attributes
    ----------
    readings : AgreementReadings
        What was compared.
    groups : dict of str to ReaderGroup
        The scores of each condition's panel, where it has a value.
    """

    def __init__(self, coefficient: Coefficient, dataset: Dataset) -> None:
        self.coefficient = coefficient
        self.kind = dataset.panel.averaged
        self.fixed_readers = dataset.options.fixed_readers
        self.readings: AgreementReadings = agreement_readings(dataset, coefficient)
        self.panels = self.readings.panels()
        groups = {name: panel_scores(coefficient, rows, self.fixed_readers) for name, rows in self.panels.items()}
        self.groups: dict[str, ReaderGroup] = {name: group for name, group in groups.items() if group}

    def results(self) -> list[Row]:
        """Each panel's row, and then those of each two readers, named as in "A & B"."""
        rows = [self._row(name, None, self._size(name), group) for name, group in self.groups.items()]
        for condition, readings in self.readings.frame.groupby("condition", observed=True, sort=False):
            rows += self._pair_rows(str(condition), readings)
        if not rows:
            raise InputError(self.why_unavailable)
        return rows

    def differences(
        self, reference: str | None, margin: float | None, pairs: Sequence[ConditionPair] | None
    ) -> list[Row]:
        """Between conditions, allowing for the readers and cases that they share."""
        rows = []
        for a, b, columns in pairs_to_compare(list(self.groups), reference, pairs):
            estimate = panel_contrast(self.groups[a], self.groups[b])
            interval = intervals.for_difference(estimate, estimate.df, self.coefficient.span)
            row = difference_row(self.coefficient, a, b, _inference(estimate, interval), margin)
            rows.append(row | {"comparison": "conditions"} | columns)
        return with_holm(rows)

    @property
    def why_unavailable(self) -> str:
        """A sentence on the conditions whose panel has no value."""
        lacking = [name for name in self.panels if name not in self.groups]
        where = f" in {listed(lacking)}" if self.groups else ""
        return f"No {self.coefficient.name}{where}: it needs {_NEEDS}."

    def notes(self) -> list[str]:
        """What was compared, and what the intervals cover."""
        notes = list(self.readings.notes)
        if len(self.groups) < len(self.panels):
            notes.append(self.why_unavailable)
        sizes = [self._size(condition) for condition in self.groups]
        if not self.fixed_readers and any(size < FEWEST_RANDOM_READERS for size in sizes):
            notes.append("With two readers, intervals of agreement cover cases only, and say nothing about others.")
        if self.coefficient.for_pairs and any(size > _MOST_READERS_PAIRED for size in sizes):
            notes.append(f"With more than {_MOST_READERS_PAIRED} readers, kappa isn't given for each pair.")
        return notes

    def _size(self, condition: str) -> int:
        return int(self.panels[condition]["reader"].nunique())

    def _pair_rows(self, condition: str, readings: pd.DataFrame) -> list[Row]:
        """An algorithm is in no panel, so its pairs are given for every coefficient."""
        by_reader = dict(list(readings.groupby("reader", observed=True, sort=False)))
        people = set(readings.loc[readings["in_panel"], "reader"].unique())
        pairs_people = self.coefficient.for_pairs and 2 < len(people) <= _MOST_READERS_PAIRED
        rows = []
        for pair in itertools.combinations(by_reader, 2):
            if people.issuperset(pair) and not pairs_people:
                continue
            if group := panel_scores(self.coefficient, pd.concat([by_reader[name] for name in pair]), True):
                rows.append(self._row(condition, " & ".join(pair), 2, group))
        return rows

    def _row(self, condition: str, reader: str | None, readers: int, group: ReaderGroup) -> Row:
        estimate = panel_contrast(group)
        who = {"condition": condition, "reader": reader, "kind": self.kind, "readers": readers}
        interval = intervals.wilson(estimate, estimate.df, BOUNDS)
        return {"measure": self.coefficient.name, **who, **number_columns(_inference(estimate, interval))}


def _inference(estimate: Estimate, interval: intervals.Interval) -> Inference:
    method = "or-jackknife" if estimate.reader_part else "fixed-jackknife"
    return Inference(estimate, interval, estimate.df, method, pairs=None)


def default_coefficients(dataset: Dataset) -> list[Coefficient]:
    """Those given unasked, where a table has no truth and several readers rated the same cases."""
    if not dataset.table.lacks_truth:
        return []
    readings = agreement_readings(dataset, COEFFICIENTS["icc"])
    shared = [rows[rows["case"].duplicated(keep=False)] for rows in readings.panels().values()]
    if not any(rows["value"].nunique() > 1 and rows["case"].nunique() > 1 for rows in shared):
        return []
    categories = len(np.unique(readings.frame.loc[readings.frame["in_panel"], "value"]))
    suits = {"fleiss_kappa": categories <= MOST_CATEGORIES, "icc": categories > 2}
    return [COEFFICIENTS[name] for name in suits if suits[name]]
