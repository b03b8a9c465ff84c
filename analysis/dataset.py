"""Responses, with the costs and model observers that go with them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from readerlab.analysis.inference.panel import ReaderPanel
from readerlab.analysis.measures.catalogue import measures_for
from readerlab.analysis.measures.estimation import FAMILIES as ERROR_FAMILIES
from readerlab.analysis.measures.estimation import IN_MM, millimetres_per_pixel
from readerlab.analysis.measures.grading import SCORE
from readerlab.analysis.measures.marked_cases import MarkedCases
from readerlab.analysis.measures.measure import Measure, ScoringRules, StudyDesign
from readerlab.analysis.measures.outcomes import Box, common_box
from readerlab.analysis.measures.readings import Readings, TracedCosts
from readerlab.analysis.measures.splitting import split_readings
from readerlab.analysis.observations import Observation
from readerlab.analysis.options import (
    ScoringOptions,
    checked_fractions,
    cutoff_as_number,
    radius_in_pixels,
    rated_by_question,
)
from readerlab.analysis.table import Table
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array, Range
from readerlab.protocols.costs import CostMatrix, LocalisationCosts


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
    kept: Mapping[str, Array] = field(default_factory=dict)
    """For each condition with excluded cases, (trial, alternative): which of its images are in the table."""
    unmarked_up_to: float = -np.inf
    """In a protocol's rating task, an image that is rated no higher than this needed no estimates."""
    options: ScoringOptions = field(default_factory=ScoringOptions)

    def with_options(self, options: ScoringOptions) -> Dataset:
        """The same responses, to be scored as a user has chosen."""
        table = self.table if options.rating is None else rated_by_question(self.table, options.rating)
        return replace(self, table=table, options=options)

    @cached_property
    def cells(self) -> list[Readings]:
        """What each reader and model did in each condition."""
        cells = self._split
        has_readers = any(not cell.is_model for cell in cells)
        for cell in cells:
            cell.geometry = self.geometries.get(cell.condition)
            cell.match_radius = self.match_radius(cell.condition)
            cell.unmarked_up_to = self.unmarked_up_to
            if cell.is_model and (cell.condition, cell.reader) in self.observations:
                _add_model_scores(cell, self.observations[cell.condition, cell.reader], self.kept.get(cell.condition))
                cell.on_own_scale = has_readers
            elif cell.is_model:
                cell.on_own_scale = has_readers and not self._shares_cutoff(cell)
        order = {condition: place for place, condition in enumerate(self.conditions)}
        return sorted(cells, key=lambda cell: order.get(cell.condition, 0))

    @cached_property
    def _split(self) -> list[Readings]:
        if self.table.holds_totals:
            raise InputError(
                "This table holds counts, not trials. It can give a psychometric function: use --measure threshold."
            )
        if self.table.free_response:
            return self._marked_cases.cells()
        if not {"correct", "score"} & set(self.table.frame):
            raise InputError("This table has no column 'correct', so there is nothing to score.")
        return split_readings(self.table)

    @property
    def matches_by_position(self) -> bool:
        """Whether these are free-response marks that are matched to lesions here, and not by the table."""
        answers = self.table.free_response
        return answers is not None and ("lesion" not in answers.marks or self.options.match_radius is not None)

    def match_radius(self, condition: str) -> float | None:
        """How near to a signal a mark must be, in pixel widths. None where that is left to the signal's own size."""
        if self.options.match_radius is not None:
            return radius_in_pixels(self.options.match_radius, self.geometries.get(condition))
        answers = self.table.free_response
        if answers and answers.match_radius is not None:
            return answers.match_radius
        if self.costs and isinstance(self.costs.settings, LocalisationCosts):
            return self.costs.settings.radius
        return None

    @cached_property
    def _marked_cases(self) -> MarkedCases:
        frame, answers = self.table.frame, self.table.free_response
        assert answers
        radii = {condition: self.match_radius(condition) for condition in frame["condition"].unique()}
        return MarkedCases(frame, answers, radii, self.geometries, self.matches_by_position)

    @property
    def matched_marks(self) -> pd.DataFrame:
        """A free-response study's marks on the cases read, each with its `lesion`, which is blank for a false mark."""
        return self._marked_cases.named_marks()

    @cached_property
    def cutoff(self) -> float | None:
        """The lowest positive rating: the user's, or else the higher of two where readers gave only yes and no."""
        if self.options.cutoff is not None:
            return cutoff_as_number(self.options.cutoff, self.table)
        return max(self._yes_and_no, default=None)

    @cached_property
    def _yes_and_no(self) -> set[float]:
        """The two ratings of readers who gave no others. Otherwise it is empty."""
        given: set[float] = set()
        for cell in [cell for cell in self._split if not cell.is_model] or self._split:
            if cell.marks or not cell.rated or len(given) > 2:
                return set()
            given.update(np.unique(cell.ratings).tolist())
        if given <= {0, 1}:
            return {0.0, 1.0}
        return given if len(given) == 2 else set()

    def _shares_cutoff(self, algorithm: Readings) -> bool:
        """Whether a table's algorithm seems to rate on the readers' scale."""
        if self.cutoff is None or not algorithm.rated:
            return True
        if self.options.cutoff is None:
            return bool(np.isin(algorithm.ratings, list(self._yes_and_no)).all())
        return bool(algorithm.ratings.min() < self.cutoff <= algorithm.ratings.max())

    @cached_property
    def panel(self) -> ReaderPanel:
        """Who is in the mean over readers."""
        return ReaderPanel.of(self.cells, self.unfinished, self.table.blanks)

    @cached_property
    def design(self) -> StudyDesign:
        """What was asked of the readers."""
        return StudyDesign(self.cells, None if self.ranges is None else self.costs, self.rules())

    @cached_property
    def parameters(self) -> list[str]:
        """Those that have both estimates and true values."""
        parameters = []
        for cell in self.cells:
            for images in (cell.marks.lesions,) if cell.marks else (cell.present, cell.absent):
                parameters += [name for name in images.estimate if name in images.truth]
        return list(dict.fromkeys(parameters))

    @cached_property
    def questions(self) -> list[str]:
        """The ordinal questions that were answered. If there are none, the ratings themselves can be graded."""
        questions = [name for cell in self.cells for images in (cell.present, cell.absent) for name in images.grades]
        return list(dict.fromkeys(questions)) or [SCORE]

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """Every measure by name, with those of each estimated parameter and each question."""
        parameters = []
        for name in self.parameters:
            parameters.append(name)
            if any(millimetres_per_pixel(name, geometry) for geometry in self.geometries.values()):
                parameters.append(name + IN_MM)
        return measures_for(parameters, self.questions)

    @cached_property
    def error_measures(self) -> list[str]:
        """The names of the estimates' biases and RMS errors, each in the unit in which it is reported."""
        subjects = [name + IN_MM if self.is_in_mm(name) else name for name in self.parameters]
        return [f"{family}_{subject}" for subject in subjects for family in ERROR_FAMILIES]

    def is_in_mm(self, parameter: str) -> bool:
        """Whether a parameter is a length, and every condition's pixel size is known."""
        return all(millimetres_per_pixel(parameter, cell.geometry) for cell in self.cells)

    def rules(self, prevalence: float = 0.5) -> ScoringRules:
        """The user's choices and the costs, with one box for every reader and model."""
        return ScoringRules(
            costs=self.costs,
            box=self._box,
            prevalence=prevalence,
            cutoff=self.cutoff,
            specificity=checked_fractions("--specificity", self.options.specificity),
            sensitivity=checked_fractions("--sensitivity", self.options.sensitivity),
            fixed_readers=self.options.fixed_readers,
        )

    @cached_property
    def _box(self) -> Box:
        if self.costs is None or self.table.free_response:
            return ScoringRules().box
        return common_box(self.cells, self.costs, self.ranges)


def _add_model_scores(cell: Readings, observation: Observation, kept: Array | None) -> None:
    """Give a model's cell what a table of trials has no columns for."""
    cell.variance_factor = observation.method.variance_factor or 1.0
    if cell.marks:
        return
    present, absent = (slice(None), slice(None)) if kept is None else (kept[:, 0], kept[:, 1])
    if observation.noise_sd is not None and observation.noise_sd.all():
        cell.present.noise_sd, cell.absent.noise_sd = observation.noise_sd[present], observation.noise_sd[absent]
    has_one_signal = all((values == values[0]).all() for values in cell.present.truth.values())
    has_one_template = observation.method.has_one_template
    is_exactly_normal = observation.formula_value("expected_pc") is not None
    cell.normal_ratings = is_exactly_normal or (has_one_template and has_one_signal)
    if cell.alternatives > 2:
        cell.alternative_ratings = observation.ratings[present]
    curve = observation.curve
    if curve is not None:
        cell.present.traced = TracedCosts(curve.present_costs[present], curve.present_statistic[present])
        cell.absent.traced = TracedCosts(curve.absent_costs[absent], curve.absent_statistic[absent])
