"""An observer that was trained, or was given the images' statistics."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from readerlab.analysis.observations import DetectabilityMap, Method, Observation, ObserverMarks, ObserverResult
from readerlab.analysis.observers.answers import TrialAnswers
from readerlab.analysis.observers.linear import LinearObserver
from readerlab.api.observing.built import BuiltObserver, asked_for, chance_correct
from readerlab.api.observing.context import TaskContext
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.seeds import stream
from readerlab.core.types import Array, Values
from readerlab.protocols.observers import TrainedSettings
from readerlab.stimuli.display import Window
from readerlab.stimuli.model import ImageModel

_SHORTFALL_WORTH_A_NOTE = 0.01


@dataclass(frozen=True)
class Viewing:
    """What is done to images before an observer sees them. Called on images, it does it."""

    geometry: Geometry
    window: Window | None
    removes_mean: bool

    @classmethod
    def of(cls, settings: TrainedSettings, task: TaskContext) -> Viewing:
        """As an observer's settings ask."""
        return cls(task.geometry, task.window if settings.sees == "display" else None, settings.remove_mean)

    def __call__(self, images: Array) -> Array:
        if self.window:
            images = self.window.seen(images)
        if self.removes_mean:
            images = images - images.mean(axis=self.geometry.array_axes, keepdims=True)
        return images


@dataclass(kw_only=True)
class BuiltTrained(BuiltObserver):
    """A linear observer, a classifier or a plug-in."""

    viewing: Viewing
    template: Array | None = None
    signal: Array | None = None
    """What the template is for, if the observer was told it."""
    brackets_training: bool = False
    """Whether its result says how much more training could give."""
    map_detectability: Callable[[ImageModel], DetectabilityMap] | None = None
    """Called only for a study's result, as it is slow."""

    def seen(self, images: Array) -> Array:
        return self.viewing(images)

    def ready_for(self, task: TaskContext) -> BuiltTrained:
        """Without what only training needed, unless a fit to readers needs it too."""
        if isinstance(self.estimator, LinearObserver) and not task.for_fit:
            self.estimator = self.estimator.reader()
        return self

    def result(self, task: TaskContext, name: str, answers: TrialAnswers, truth: Values) -> ObserverResult:
        observation = Observation(
            name,
            ratings=answers.ratings,
            noise_sd=answers.noise_sd,
            correct=chance_correct(answers.ratings, answers.noise_sd),
            estimates=asked_for(task, answers.estimates),
            template=self.template,
            formula_values=self.formula_values,
            method=self.method,
            marks=_marks(task, name, answers) if task.gives_marks else None,
        )
        notes = _training_notes(name, self.method)
        if self.map_detectability:
            try:
                observation.detectability = self.map_detectability(task.model)
            except InputError as reason:
                notes.append(f"{name}: {reason}")
        return ObserverResult([observation], notes)


def _marks(task: TaskContext, name: str, answers: TrialAnswers) -> ObserverMarks:
    """Each mark draws its own internal noise."""
    assert answers.peaks
    heights = answers.peaks.heights
    noise = stream(task.seed, "marks", task.name, name).standard_normal(heights.shape)
    ratings = heights + answers.noise_sd[:, None, None] * noise
    exists = heights > -np.inf
    cases, alternatives, _ = np.nonzero(exists)
    parameters = {key: values[exists] for key, values in asked_for(task, answers.peaks.parameters).items()}
    return ObserverMarks(cases, alternatives, ratings[exists], parameters)


def _training_notes(name: str, method: Method) -> list[str]:
    if method.held_out_auc is None or method.training_auc is None:
        return []
    shortfall = method.training_auc - method.held_out_auc
    if shortfall < _SHORTFALL_WORTH_A_NOTE:
        return []
    return [
        f"{name}: more training images could add up to about {shortfall:.2f} to its AUC. That is "
        f"{method.held_out_auc:.2f} on images held out of training, and {method.training_auc:.2f} if they are not."
    ]
