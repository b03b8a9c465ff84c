"""Everything that the sections of a report draw on."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.factors.design import FactorDesign
from readerlab.analysis.factors.dose_saved import DoseSaved
from readerlab.analysis.factors.request import factor_design
from readerlab.analysis.fitting.results import FitResults
from readerlab.analysis.headline import deciding_measure, ranking_measure, with_companions
from readerlab.analysis.inference.panel import ReaderPanel
from readerlab.analysis.margins import measures_with_margin
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.psychometrics import Fits, is_psychometric, psychometric_fits
from readerlab.analysis.results import Results
from readerlab.core.types import Array
from readerlab.experiment.concerns import reading_concerns
from readerlab.report.plotting import BLACK, SeriesStyle
from readerlab.report.terms import COST_AREAS
from readerlab.study.folder import Study
from readerlab.study.levels import study_levels
from readerlab.study.responses import ReaderFile

_MOST_LISTED_CONDITIONS = 6


@dataclass
class ReportContents:
    """What was read, and what was found.

    Attributes
    ----------
    title : str
        The page's heading.
    dataset : Dataset
        The responses of readers and model observers.
    scores : Results
        What `score` gives for them.
    description : str
        The line under the heading.
    study : Study or None
        None for a report on a table alone.
    reader_files : dict of str to ReaderFile
        The study's record of each reader. It is empty where the responses came from a table.
    fits : FitResults or None
        What `fit` gives, where it applies.
    dose_saved : list of DoseSaved
        For each factor whose levels are compared along a dose.
    scores_with_nothing_excluded : Results or None
        The same scores as if no reader or case had been excluded. None if none is.
    """

    title: str
    dataset: Dataset
    scores: Results
    description: str = ""
    study: Study | None = None
    reader_files: dict[str, ReaderFile] = field(default_factory=dict)
    fits: FitResults | None = None
    dose_saved: list[DoseSaved] = field(default_factory=list)
    scores_with_nothing_excluded: Results | None = None

    @cached_property
    def cells(self) -> list[Readings]:
        """What each reader and model did in each condition. A table of counts has no trials to give."""
        return [] if self.dataset.table.holds_totals else self.dataset.cells

    @cached_property
    def panel(self) -> ReaderPanel:
        """Who is in the means."""
        return self.dataset.panel if self.cells else ReaderPanel(self._kinds)

    @cached_property
    def _kinds(self) -> dict[str, str]:
        """Whether each name is a person's, a simulated reader's or a model's."""
        names = self.dataset.table.frame.drop_duplicates("reader")
        return {row["reader"]: row.get("reader_kind", "human") for row in names.to_dict("records")}

    @cached_property
    def reader_cells(self) -> list[Readings]:
        """The cells of the readers in the means."""
        return [cell for cell in self.cells if self.panel.in_mean(cell)]

    @cached_property
    def reader_rows(self) -> pd.DataFrame:
        """The same, as rows of the table of responses."""
        frame = self.dataset.table.frame
        return frame[_is_in(frame, [(cell.condition, cell.reader) for cell in self.reader_cells])]

    @cached_property
    def readers(self) -> list[str]:
        """The names of the readers in the means."""
        if not self.cells:
            return [name for name, kind in self._kinds.items() if kind == self.panel.averaged]
        return list(dict.fromkeys(cell.reader for cell in self.reader_cells))

    @property
    def reader_noun(self) -> str:
        """What one of them is called."""
        return "simulated reader" if self.panel.averaged == "simulated" else "reader"

    @cached_property
    def models(self) -> list[str]:
        """The names of the model observers."""
        return [name for name, kind in self._kinds.items() if kind == "observer"]

    @property
    def model_noun(self) -> str:
        """What one of them is called. A table's reference reader is among them, and may be a person."""
        if self.dataset.table.reference is None:
            return "model"
        return "reference reader" if len(self.models) == 1 else "model or reference reader"

    @cached_property
    def conditions(self) -> list[str]:
        """A study's conditions in its own order, or a table's as they first appear."""
        if self.study:
            return self.study.conditions
        if not self.cells:
            return list(self.dataset.table.frame["condition"].unique())
        return list(dict.fromkeys(cell.condition for cell in self.cells))

    @property
    def users_texts(self) -> list[str]:
        """The names, and the reasons for exclusions, that a note may repeat."""
        reasons = [exclusion.reason for exclusion in self.study.exclusions] if self.study else []
        return [*self._kinds, *self.reader_files, *self.conditions, *self.dataset.table.unused, *reasons]

    @cached_property
    def factors(self) -> FactorDesign:
        """Those of the conditions that have responses."""
        return factor_design(self.dataset) if self.cells else FactorDesign({})

    def rows(self, *measures: str) -> pd.DataFrame:
        """Everyone's results for some measures."""
        return self.scores.results[self.scores.results["measure"].isin(measures)]

    def rows_of(self, model: str | None, measure: str) -> pd.DataFrame:
        """A model's results for one measure, or with None the readers' means."""
        rows = self.rows(measure)
        return rows[rows["reader"].isna()] if model is None else rows[rows["reader"] == model]

    def scored(self, *measures: str) -> list[str]:
        """Those of some measures that have results."""
        available = set(self.scores.results["measure"])
        return [measure for measure in measures if measure in available]

    @property
    def is_factorial(self) -> bool:
        """Whether the conditions are too many to list, and cross at least two factors."""
        crossed = {self.factors.describes(factor)[0] for factor in self.factors.varying}
        return len(crossed) > 1 and len(self.conditions) > _MOST_LISTED_CONDITIONS

    @property
    def series(self) -> list[str | None]:
        """Those who are drawn in a figure: the readers' mean, as None, and each model."""
        return [None, *self.models] if self.readers else list(self.models)

    @property
    def has_costs(self) -> bool:
        """Whether the task has costs of its own."""
        return self.scores.has_own_costs

    @property
    def headline(self) -> list[str]:
        """The measures by which conditions are shown: an accuracy first, and last the one to rank by."""
        return self._by_condition(self.scores.headline)

    def _by_condition(self, measures: list[str]) -> list[str]:
        """Thresholds have a section of their own, since a function may span conditions. Counts give nothing else."""
        return [name for name in measures if not (self.cells and is_psychometric(name))]

    @cached_property
    def tabulated(self) -> list[str]:
        """The measures in the table of scores."""
        areas = self.scored(*COST_AREAS) if self.has_costs else []
        accuracies = self.scored("pc", "auc", "afroc", "lroc", "eroc")
        others = self._by_condition(with_companions(self.scores)) + self.scored("channel_snr")
        return list(dict.fromkeys(self.headline[:1] + areas + accuracies + others))

    @cached_property
    def compared(self) -> list[str]:
        """The measures whose differences are shown. Those of d' would only restate those of the accuracy."""
        asked_for = [*self.headline, *self.deciding, *measures_with_margin(self.scores.differences)]
        usual = [name for name in with_companions(self.scores) if name != "dprime" or name in asked_for]
        return list(dict.fromkeys(usual + asked_for))

    @cached_property
    def deciding(self) -> list[str]:
        """The measure that the answer turns to where the ranking one is at its ceiling. Most often there is none."""
        if not self.scores.headline or deciding_measure(self.scores) == ranking_measure(self.scores):
            return []
        return [deciding_measure(self.scores)]

    @cached_property
    def estimation_errors(self) -> list[str]:
        """The bias and the error of each estimated parameter."""
        return self.scored(*self.dataset.error_measures) if self.cells else []

    @cached_property
    def psychometric_fits(self) -> Fits:
        """A function for each reader and model that made choices at three or more levels."""
        frame = self.dataset.table.frame
        if self.panel.left_out:
            frame = frame[~_is_in(frame, self.panel.left_out)]
        if not self.study:
            return psychometric_fits(frame)
        return psychometric_fits(study_levels(self.study, frame))

    @cached_property
    def missing_observers(self) -> dict[str, list[str]]:
        """For each of the protocol's observers that could not be run, the conditions in which it couldn't."""
        if not self.study:
            return {}
        observations = self.dataset.observations
        ran = {(condition, observation.protocol_name) for (condition, _), observation in observations.items()}
        missing: dict[str, list[str]] = {}
        for condition, settings in self.study.protocol.conditions.items():
            for name in settings.observers:
                if (condition, name) not in ran:
                    missing.setdefault(name, []).append(condition)
        return missing

    @cached_property
    def concerns(self) -> list[str]:
        """What the station recorded that may have harmed the reading."""
        return reading_concerns(self.study) if self.study and self.reader_files else []

    def style(self, model: str | None) -> SeriesStyle:
        """A model's colour and marker throughout the report, or with None the readers'."""
        if model is None:
            return SeriesStyle(self.panel.label, BLACK, "o")
        return SeriesStyle.numbered(model, self.models.index(model))


def _is_in(frame: pd.DataFrame, cells: Collection[tuple[str, str]]) -> Array:
    """Which rows belong to some pairs of a condition and a reader."""
    return pd.MultiIndex.from_frame(frame[["condition", "reader"]]).isin(list(cells))
