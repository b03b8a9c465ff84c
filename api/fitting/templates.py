"""One pass through a condition's images, for the free radial template and the pictures of readers' templates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from readerlab.analysis.fitting.choices import FEWEST_ERRORS, count_errors
from readerlab.analysis.fitting.features import project_trials
from readerlab.analysis.fitting.free_template import RingOutputs, make_rings, ring_count
from readerlab.analysis.fitting.results import ReaderTemplate
from readerlab.analysis.fitting.templates import (
    FEWEST_TRIALS,
    classification_weights,
    pictured_slices,
    regression_weights,
)
from readerlab.analysis.fitting.trials import POOLED, ChoiceTrials, signal_levels
from readerlab.analysis.observers.channels import make_channels, matched_width
from readerlab.analysis.observers.slice_channels import Channels, SliceChannels, weighted_sum
from readerlab.analysis.observers.statistics import box_around, project
from readerlab.api.fitting.image_pass import ImagePass
from readerlab.api.observing.context import TaskContext
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array
from readerlab.study.folder import Study

_REGRESSION_CHANNELS = 10
_CHANNELS_ON_A_SLICE = 4


@dataclass(frozen=True)
class SignalPlace:
    """Where a signal is on every trial, and its root-mean-square radius in pixels."""

    centre: Position
    radius: float


@dataclass(frozen=True)
class TemplateData:
    """What is read from the images of one condition."""

    centre: Position
    ring_outputs: RingOutputs
    pictures: dict[str, ReaderTemplate]
    """Of all readers pooled, and of each where there are several, if they have enough trials and errors."""


def signal_place(context: TaskContext) -> SignalPlace | None:
    """None if the signal moves, or nothing says where it is."""
    geometry = context.geometry
    signal = context.model.unprocessed.signal
    if signal:
        if any(signal.priors[axis].is_random for axis in geometry.axes):
            return None
        centre = geometry.position(signal.typical)
        width = matched_width(signal.render({"amplitude": 1.0}), centre, in_plane=True)
        return SignalPlace(centre, width / np.sqrt(2 * np.pi))
    positions = [context.imported_truth.get(axis) for axis in geometry.axes]
    centre = tuple(float(values[0]) for values in positions if values is not None and np.ptp(values) == 0)
    if len(centre) < geometry.ndim:
        return None
    return SignalPlace(centre, min(geometry.plane.shape) / 12)  # Its size is unknown, so the rings reach to the edges.


class TemplateReader:
    """Gathers what is needed of a condition's images, batch by batch."""

    def __init__(self, study: Study, context: TaskContext, place: SignalPlace, trials: ChoiceTrials) -> None:
        self.context, self.place, self.trials = context, place, trials
        geometry, rows = context.geometry, trials.condition_rows[context.name]
        count = ring_count(trials.correct[rows], trials.cases[rows])
        self.rings = make_rings(geometry, place.centre, place.radius, count)
        self.ring_box: tuple[Any, ...] = (..., *box_around(np.count_nonzero(self.rings, axis=0)))
        self.channels = _regression_channels(geometry, place)
        self.groups = _groups_to_picture(context, trials, rows)
        self.case_weights = _case_weights(study, context.name, trials, self.groups)
        self.on_rings: list[Array] = []
        self.on_channels: list[Array] = []
        self.classification_images = np.zeros((len(self.groups), *geometry.shape))

    def read(self, images: Array, start: int) -> None:
        """Take in the next batch, whose first trial is `start`."""
        self.on_rings.append(project_trials(images[self.ring_box], self.rings[self.ring_box]))
        if self.groups:
            differences = images[:, 0] - images[:, 1]
            self.on_channels.append(project(differences, self.channels))
            self.classification_images += np.tensordot(
                self.case_weights[:, start : start + len(images)], differences, 1
            )

    def data(self) -> TemplateData:
        """Once it has read every batch."""
        pictures = self._pictures() if self.groups else {}
        return TemplateData(self.place.centre, RingOutputs(self.rings, np.concatenate(self.on_rings)), pictures)

    def _pictures(self) -> dict[str, ReaderTemplate]:
        trials, images, covariance = self.trials, self.classification_images, self.context.model.covariance
        if covariance:  # Correlated noise blurs a classification image, which the inverse covariance undoes.
            images = covariance.solve(images)
        differences = np.concatenate(self.on_channels)
        pictures = {}
        for (reader, group), image in zip(self.groups.items(), images, strict=True):
            weights = regression_weights(differences[trials.cases[group]], trials.correct[group], trials.sides[group])
            pictures[reader] = ReaderTemplate(image, weighted_sum(weights, self.channels))
        return pictures


def read_template_data(images: ImagePass, condition: str, trials: ChoiceTrials) -> TemplateData | None:
    """None if the signal's place is not known. Whoever else is waiting for the images is served too."""
    context = TaskContext.of(images.study, condition)
    place = signal_place(context)
    if place is None:
        return None
    reader = TemplateReader(images.study, context, place, trials)
    images.request(condition, reader.read)
    images.run(condition)
    return reader.data()


def _regression_channels(geometry: Geometry, place: SignalPlace) -> Channels:
    """In a volume, each slice near the signal has its own, so that nothing is assumed of how readers weigh slices."""
    width = 1.5 * np.sqrt(2 * np.pi) * place.radius  # Half as wide again as channels that match the signal.
    count = _CHANNELS_ON_A_SLICE if geometry.has_depth else _REGRESSION_CHANNELS
    planes = make_channels("laguerre-gauss", geometry.plane.shape, centre=place.centre[-2:], count=count, width=width)
    if not geometry.is_volume:
        return planes
    slices = geometry.shape[0]
    return SliceChannels.across(planes, np.eye(slices)[pictured_slices(place.centre[0], slices)])


def _groups_to_picture(context: TaskContext, trials: ChoiceTrials, rows: Array) -> dict[str, Array]:
    """The rows of each reader who gets pictures. These need pairs, and a signal that changes only in strength."""
    if context.condition.task.alternatives > 2 or context.is_random(ignoring=("amplitude",)):
        return {}
    by_reader = {reader: reader_rows[np.isin(reader_rows, rows)] for reader, reader_rows in trials.reader_rows.items()}
    groups = {POOLED: rows}
    if sum(len(group) > 0 for group in by_reader.values()) > 1:
        groups |= by_reader
    return {
        reader: group
        for reader, group in groups.items()
        if len(group) >= FEWEST_TRIALS and count_errors(trials.correct[group]) >= FEWEST_ERRORS
    }


def _case_weights(study: Study, condition: str, trials: ChoiceTrials, groups: dict[str, Array]) -> Array:
    """(group, case): the weights that give each group's classification image."""
    amplitudes = study.truth(condition).get("amplitude")
    weights = np.zeros((len(groups), study.trials(condition)), np.float32)
    for index, group in enumerate(groups.values()):
        cases = trials.cases[group]
        levels = signal_levels(trials.table.iloc[group])
        if amplitudes is not None and np.ptp(amplitudes) > 0:
            levels = amplitudes[cases]  # The study's own record is surer than a table's.
        weights[index] = classification_weights(trials.correct[group], cases, levels, weights.shape[1])
    return weights
