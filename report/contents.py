"""Everything that the sections of a report draw on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference.comparisons import ReaderPanel
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.results import Results
from readerlab.report.parts import MARKERS, MOST_PANELS, PALETTE, READERS
from readerlab.study.folder import Study

if TYPE_CHECKING:
    from readerlab.analysis.fitting.results import FitResults


@dataclass
class ReportContents:
    dataset: Dataset
    study: Study | None
    scores: Results
    method: str
    fits: FitResults | None = None

    @cached_property
    def cells(self) -> list[Readings]:
        return self.dataset.cells if self.dataset.table.shape != "counts" else []

    @cached_property
    def panel(self) -> ReaderPanel:
        return ReaderPanel({cell.reader: cell.kind for cell in self.cells} or {"": "human"})

    @cached_property
    def readers(self) -> list[Readings]:
        """Those in the mean."""
        return [cell for cell in self.cells if cell.kind == self.panel.averaged]

    @cached_property
    def models(self) -> list[str]:
        return list(dict.fromkeys(cell.reader for cell in self.cells if cell.kind == "observer"))

    @cached_property
    def conditions(self) -> list[str]:
        study = self.study
        return study.conditions if study else list(dict.fromkeys(cell.condition for cell in self.cells))

    @property
    def pictured(self) -> list[str]:
        """The conditions that get a panel: all of them, or an even sample of very many."""
        return self.conditions[:: -(-len(self.conditions) // MOST_PANELS) or 1]

    def rows(self, *measures: str) -> pd.DataFrame:
        return self.scores.results[self.scores.results["measure"].isin(measures)]

    @cached_property
    def accuracy(self) -> str:
        return "pc" if len(self.rows("pc")) else "auc"

    @cached_property
    def headline(self) -> list[str]:
        """With plain error costs, the common area only restates the accuracy."""
        costs = self.dataset.costs
        informative = ["common_area"] if costs and any(cost.variables for cost in costs) else ["lroc", "eroc"]
        return [measure for measure in (self.accuracy, *informative) if len(self.rows(measure))]

    def look(self, model: str | None, **changes: Any) -> dict[str, Any]:
        """One colour and marker for each observer throughout, and black for the readers."""
        if model is None:
            return {"color": READERS, "marker": "o", "label": self.panel.label} | changes
        at = self.models.index(model)
        # Matplotlib hides a label that starts with an underscore.
        return {
            "color": PALETTE[at % len(PALETTE)],
            "marker": MARKERS[at % len(MARKERS)],
            "label": " " * model.startswith("_") + model,
        } | changes
