"""One condition of a study, as far as an observer may know it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from readerlab.analysis.observations import MOST_MARKS
from readerlab.analysis.processed import as_observed, images_to_measure, measure_gain
from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.plugins import PluginError
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.condition import Condition
from readerlab.protocols.observers import LinearSettings
from readerlab.protocols.priors import Choice, Prior, Uniform
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import bare_name, is_absent
from readerlab.stimuli.display import Window
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.synthesis import Synthesiser
from readerlab.study.cases import Cases
from readerlab.study.folder import Study
from readerlab.study.observer_twin import unprocessed_twin
from readerlab.study.plugin_edits import edited_plugins

_DEFAULT_TRAINING_PIXELS = 2**27
_MOST_LISTED_VALUES = 5
_FALSE_MARKS = 8

TrialImages = Callable[[int, int], Array]
"""Gives the images of the trials from a start to a stop."""


@dataclass(frozen=True)
class TrainingSet:
    """Images to learn from, and a label for each: 1 with the signal, and 0 without."""

    images: Array
    labels: Array
    patients: Array | None = None
    """Each image's patient, who must lie on one side of any split. None if the images are independent."""

    def subset(self, chosen: Array) -> TrainingSet:
        """The images for which `chosen` is true."""
        patients = None if self.patients is None else self.patients[chosen]
        return TrainingSet(self.images[chosen], self.labels[chosen], patients)


@dataclass
class TaskContext:
    """What an observer is built from. It holds none of the study's pixels, so it is cheap to send to a worker."""

    protocol: Protocol
    name: str
    """Of the condition."""
    window: Window | None = None
    response_ranges: dict[str, Range] = field(default_factory=dict)
    imported_truth: Values = field(default_factory=dict)
    """The true parameters of imported signals, which stand in for the protocol's priors."""
    for_fit: bool = False
    """Whether internal noise will be fitted to readers, so that even a noiseless observer needs its external SD."""
    search_peaks: int = 0
    """How many of its best places a search lists."""
    for_study: bool = False
    """Whether the observer will read a study, and is not one of the many tried while solving for a difficulty."""
    measured_gain: Array | None = None
    """What nonlinear processing does to a signal, where the images come from files."""
    edited_steps: tuple[str, ...] = ()
    """The loaded plug-ins that are no longer those which processed the study's images."""
    before_processing: bool = False
    """Whether these are a processed condition's images as they were before, for the ideal observer."""
    has_unprocessed_files: bool = False
    """Whether its images from files are at hand unprocessed too, as they are if another condition shows them."""

    @classmethod
    def of(cls, study: Study, name: str) -> TaskContext:
        """The context of one of a study's conditions."""
        condition = study.protocol.conditions[name]
        protocol = replace(study.protocol, conditions={name: condition}, swept={}, table={}, text=None)
        truth = imported_truth(study.truth(name), study.lesions(name)) if condition.images else {}
        edited = () if condition.uses_files else tuple(edited_plugins(study.record.conditions[name]))
        task = cls(
            protocol, name, study.window(name), study.response_ranges, truth, for_study=True, edited_steps=edited
        )
        twin = unprocessed_twin(study, name)
        if twin is None:
            return task
        return task.with_unprocessed(partial(study.images, twin), partial(study.images, name))

    def with_unprocessed(self, unprocessed: TrialImages, processed: TrialImages) -> TaskContext:
        """The same context with those images at hand, and any `measured_gain`. No label is used, so nothing leaks."""
        if not self.condition.uses_files or all(step.is_linear for step in self.condition.process):
            return replace(self, has_unprocessed_files=True)
        trials = images_to_measure(self.geometry) // self.condition.task.alternatives + 1
        before, after = (images(0, trials).reshape(-1, *self.geometry.shape) for images in (unprocessed, processed))
        return replace(self, has_unprocessed_files=True, measured_gain=measure_gain(before, after))

    def unprocessed(self) -> TaskContext:
        """The context of the same images before their processing."""
        protocol = self.protocol.with_conditions({self.name: self.condition.unprocessed})
        return replace(self, protocol=protocol, measured_gain=None, edited_steps=(), before_processing=True)

    @property
    def can_see_unprocessed(self) -> bool:
        """Whether the images can be had as they were before their processing."""
        return self.has_unprocessed_files or not self.condition.uses_files

    @property
    def condition(self) -> Condition:
        """The condition's settings."""
        return self.protocol.conditions[self.name]

    @property
    def geometry(self) -> Geometry:
        """The grid of its images."""
        return self.condition.geometry

    @property
    def seed(self) -> int:
        """The protocol's seed."""
        return self.protocol.common.seed

    @property
    def estimated(self) -> tuple[str, ...]:
        """The parameters that readers estimate."""
        return self.protocol.task.estimate

    @property
    def gives_marks(self) -> bool:
        """Whether the answer to an image is any number of marks."""
        return self.protocol.task.has_free_marks

    @property
    def most_marks(self) -> int:
        """How many marks a search puts on an image, which leaves room for false ones. It is 0 in other tasks."""
        if not self.gives_marks:
            return 0
        signal = self.condition.signal
        counts = self.imported_truth.get("count", signal.count.support if signal and signal.count else [1])
        return min(_FALSE_MARKS + int(max(counts)), MOST_MARKS)

    @cached_property
    def synthesiser(self) -> Synthesiser:
        """What makes the condition's trials from their seeds."""
        synthesiser = Synthesiser(self.protocol, self.name)
        for name, values in self.imported_truth.items():
            signal = synthesiser.model.absent_signal if is_absent(name) else synthesiser.model.signal
            parameter = bare_name(name)
            if signal and parameter in signal.priors:
                signal.priors[parameter] = _prior_spanning(values)
        return synthesiser

    @cached_property
    def model(self) -> ImageModel:
        """How the images are made, with signals that look as they do after any processing."""
        return as_observed(self.synthesiser.model, self.measured_gain)

    def is_random(self, ignoring: tuple[str, ...] = ()) -> bool:
        """Whether any parameter of either class's signal, other than those named, varies between trials."""
        return any(signal.is_random(ignoring) for signal in self.model.signals)

    def scans(self, settings: LinearSettings) -> bool:
        """Whether it searches. One template serves a signal that varies only in strength, unless it is estimated."""
        if not settings.scan:
            return False
        if not self.model.signal:
            if self.gives_marks or any(np.ptp(self.imported_truth.get(axis, [0])) > 1 for axis in self.geometry.axes):
                raise InputError("to search imported images, it needs the signal's shape. Describe it in [signal].")
            return False
        return self.model.signal.changes_sign or self.is_random(ignoring=("amplitude",)) or bool(self.estimated)

    def knows_statistics(self, settings: LinearSettings) -> bool:
        """Whether it can be given the images' exact mean and covariance, and so needs no training."""
        if settings.training or settings.sees == "display" or settings.remove_mean:
            return False
        # With one template for all, a random signal or one that scales a random background adds to the covariance.
        scales_texture = self.model.has_multiplicative_signal and not self.model.has_flat_background
        if not self.scans(settings) and (self.is_random() or scales_texture):
            return False
        return self.model.covariance is not None

    def training_pairs(self, wanted: int | None) -> int:
        """The number of pairs to train on: those wanted, or as many as are quick to make."""
        pixels = self.condition.task.alternatives * self.geometry.pixels
        most = 300 if self.condition.background.slow_to_draw else 1000
        pairs = wanted or int(np.clip(_DEFAULT_TRAINING_PIXELS // pixels, 50, most))
        if pairs * pixels > limits.PIXELS_IN_MEMORY:
            raise InputError(
                f"{pairs:,} training pairs are past the limit of {limits.PIXELS_IN_MEMORY:,} pixels. "
                f"Set 'training' to {limits.PIXELS_IN_MEMORY // pixels:,} or less."
            )
        return pairs

    def require_same_steps(self) -> None:
        """Refuse to make images to learn from that would be processed otherwise than the study's."""
        if self.edited_steps:
            raise PluginError(
                f"The plug-in '{self.edited_steps[0]}' has been edited since it processed the study's images. "
                "Load it as it was, or run `readerlab stimuli` again with the new one."
            )

    def training_set(self, wanted: int | None, fixed_contrast: bool = False) -> TrainingSet:
        """Generated images that no reader sees. With `fixed_contrast`, every signal has its typical strength."""
        self.require_same_steps()
        pairs = self.training_pairs(wanted)
        synthesiser = self.synthesiser
        if fixed_contrast or self.gives_marks:
            with_one_signal = self.protocol.with_conditions({self.name: self.condition.with_one_signal()})
            synthesiser = Synthesiser(with_one_signal, self.name)
        if fixed_contrast:
            for signal in synthesiser.model.signals:
                signal.priors["amplitude"] = _of_typical_strength(signal.priors["amplitude"])
        images = synthesiser.trials("training", 0, pairs).images[:, :2]
        return TrainingSet(images.reshape(-1, *self.geometry.shape), np.tile([1, 0], pairs))


def imported_truth(truth: Values, lesions: Values) -> Values:
    """The values that imported signals' parameters take: those of every lesion, where an image may have several."""
    if "count" not in truth:
        return truth
    known = {name: values for name, values in lesions.items() if len(values) and not np.isnan(values).any()}
    parameters = {name: values for name, values in known.items() if name not in ("trial", "image")}
    counts = Cases(truth, counted_lesions=lesions).signal_counts
    assert counts is not None
    return truth | parameters | {"count": np.max(counts, axis=1)}


def _of_typical_strength(amplitude: Prior) -> Prior:
    """Amplitudes of the prior's median size, with its mixture of signs."""
    values = amplitude.quantile((np.arange(999) + 0.5) / 999)
    signs, counts = np.unique(np.where(values < 0, -1.0, 1.0), return_counts=True)
    return Choice(tuple((signs * np.median(np.abs(values))).tolist()), tuple(counts.tolist()))


def _prior_spanning(values: Array) -> Prior:
    """The prior that a reader would be told of: the few values that occur, or else their range."""
    distinct = np.unique(values).tolist()
    if len(distinct) <= _MOST_LISTED_VALUES:
        return Choice.evenly(distinct)
    return Uniform(distinct[0], distinct[-1])
