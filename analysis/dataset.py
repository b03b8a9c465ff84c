"""Responses, with the costs and model observers that go with them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from readerlab.analysis.inference.panel import ReaderPanel
from readerlab.analysis.measures.catalogue import measures_for
from readerlab.analysis.measures.measure import Measure, ScoringRules, StudyDesign
from readerlab.analysis.measures.outcomes import common_box
from readerlab.analysis.measures.readings import Readings, TracedCosts, split_readings
from readerlab.analysis.observations import Observation
from readerlab.analysis.table import Table
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Range
from readerlab.protocols.costs import CostMatrix


@dataclass
class Dataset:
    """Everything there is to score, whether it came from a study or from tables."""

    table: Table
    costs: CostMatrix | None
    ranges: Mapping[str, Range] | None = None
    """Of each true and estimated parameter. None where no protocol stated the costs."""
    conditions: list[str] = field(default_factory=list)
    """A study's conditions, in its own order. Empty for a table."""
    observations: dict[tuple[str, str], Observation] = field(default_factory=dict)
    """By condition and name."""
    unfinished: Collection[str] | None = None
    """A study's readers who have trials left. A table doesn't say."""
    factors: Mapping[str, Mapping[str, float | str]] = field(default_factory=dict)
    """For each condition, its level of each factor."""
    geometries: Mapping[str, Geometry] = field(default_factory=dict)
    """Each condition's grid, which gives the size of its pixels. A table has one only from a protocol."""

    @cached_property
    def cells(self) -> list[Readings]:
        """What each reader and model did in each condition."""
        if self.table.shape == "counts":
            raise InputError(
                "This table holds counts, not trials. It can give a psychometric function: use --measure threshold."
            )
        if not {"correct", "score"} & set(self.table.frame):
            raise InputError("This table has no column 'correct', so there is nothing to score.")
        cells = split_readings(self.table)
        for cell in cells:
            if cell.is_model and (cell.condition, cell.reader) in self.observations:
                _add_model_scores(cell, self.observations[cell.condition, cell.reader])
        order = {condition: place for place, condition in enumerate(self.conditions)}
        return sorted(cells, key=lambda cell: order.get(cell.condition, 0))

    @cached_property
    def panel(self) -> ReaderPanel:
        """Who is in the mean over readers."""
        return ReaderPanel.of(self.cells, self.unfinished, self.table.blanks)

    @cached_property
    def design(self) -> StudyDesign:
        """What was asked of the readers."""
        return StudyDesign(self.cells[0], None if self.ranges is None else self.costs)

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """Every measure by name, with those of each parameter that has both estimates and true values."""
        parameters = []
        for cell in self.cells:
            for images in (cell.present, cell.absent):
                parameters += [name for name in images.estimate if name in images.truth]
        return measures_for(dict.fromkeys(parameters))

    def rules(self, prevalence: float = 0.5) -> ScoringRules:
        """The costs, with one box for every reader and model."""
        if self.costs is None:
            return ScoringRules(prevalence=prevalence)
        return ScoringRules(self.costs, common_box(self.cells, self.costs, self.ranges), prevalence)


def _add_model_scores(cell: Readings, observation: Observation) -> None:
    """Give a model's cell what a table of trials has no columns for."""
    cell.variance_factor = observation.method.variance_factor or 1.0
    if observation.noise_sd is not None and observation.noise_sd.all():
        cell.present.noise_sd = cell.absent.noise_sd = observation.noise_sd
    has_one_signal = all((values == values[0]).all() for values in cell.present.truth.values())
    has_one_template = observation.method.scanning is False
    is_exactly_normal = observation.formula_value("expected_pc") is not None
    cell.normal_ratings = is_exactly_normal or (has_one_template and has_one_signal)
    if cell.alternatives > 2:
        cell.alternative_ratings = observation.ratings
    curve = observation.curve
    if curve is not None:
        cell.present.traced = TracedCosts(curve.present_costs, curve.present_statistic)
        cell.absent.traced = TracedCosts(curve.absent_costs, curve.absent_statistic)
