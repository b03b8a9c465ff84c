"""One condition of a study, as far as an observer may know it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.condition import Condition
from readerlab.protocols.observers import LinearSettings
from readerlab.protocols.priors import Choice, Prior, Uniform
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import bare_name, is_absent
from readerlab.stimuli.display import Window
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.synthesis import Synthesiser
from readerlab.study.folder import Study

_DEFAULT_TRAINING_PIXELS = 2**27
_MOST_LISTED_VALUES = 5


@dataclass(frozen=True)
class TrainingSet:
    """Images to learn from, and a label for each: 1 with the signal, and 0 without."""

    images: Array
    labels: Array
    patients: Array | None = None
    """Each image's patient, who must lie on one side of any split. None if the images are independent."""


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

    @classmethod
    def of(cls, study: Study, name: str) -> TaskContext:
        """The context of one of a study's conditions."""
        condition = study.protocol.conditions[name]
        protocol = replace(study.protocol, conditions={name: condition}, swept={}, table={}, text=None)
        truth = study.truth(name) if condition.images else {}
        return cls(protocol, name, study.window(name), study.response_ranges, truth, for_study=True)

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

    @property
    def model(self) -> ImageModel:
        """How the images are made."""
        return self.synthesiser.model

    def is_random(self, ignoring: tuple[str, ...] = ()) -> bool:
        """Whether any parameter of either class's signal, other than those named, varies between trials."""
        return any(signal.is_random(ignoring) for signal in self.model.signals)

    def scans(self, settings: LinearSettings) -> bool:
        """Whether it searches. One template serves a signal that varies only in strength, unless it is estimated."""
        if not settings.scan:
            return False
        if not self.model.signal:
            if any(np.ptp(self.imported_truth.get(axis, [0])) > 1 for axis in self.geometry.axes):
                raise InputError("to search imported images, it needs the signal's shape. Describe it in [signal].")
            return False
        low, high = self.model.signal.priors["amplitude"].quantile(np.array([0.05, 0.95]))
        changes_sign = low < 0 < high
        return bool(changes_sign or self.is_random(ignoring=("amplitude",)) or self.protocol.task.estimate)

    def knows_statistics(self, settings: LinearSettings) -> bool:
        """Whether it can be given the images' exact mean and covariance, and so needs no training."""
        if settings.training or settings.sees == "display" or settings.remove_mean:
            return False
        # With one template for all, a random signal or one that scales the background adds to the covariance.
        multiplies = self.model.signal and self.model.signal.is_multiplicative
        if not self.scans(settings) and (self.is_random() or multiplies):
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

    def training_set(self, wanted: int | None, fixed_contrast: bool = False) -> TrainingSet:
        """Generated images that no reader sees. With `fixed_contrast`, every signal has its typical strength."""
        pairs = self.training_pairs(wanted)
        synthesiser = self.synthesiser
        if fixed_contrast:
            synthesiser = Synthesiser(self.protocol, self.name)
            for signal in synthesiser.model.signals:
                signal.priors["amplitude"] = _of_typical_strength(signal.priors["amplitude"])
        images = synthesiser.trials("training", 0, pairs).images[:, :2]
        return TrainingSet(images.reshape(-1, *self.geometry.shape), np.tile([1, 0], pairs))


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
