"""One condition, as far as an observer may know it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.backgrounds import ClusteredLumpy
from readerlab.protocols.observers import LinearSettings
from readerlab.protocols.priors import Choice, Prior, Uniform
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import ABSENT_PREFIX
from readerlab.stimuli.display import Window
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.synthesis import Synthesiser
from readerlab.study.folder import Study


@dataclass
class Setup:
    """It holds no pixels of the study, so it is cheap to send to a worker."""

    protocol: Protocol
    name: str
    window: Window
    ranges: dict[str, Range]
    imported_truth: Values = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, name: str) -> Setup:
        condition = study.protocol.conditions[name]
        alone = replace(study.protocol, conditions={name: condition}, swept={}, table={}, text=None)
        return cls(
            alone, name, study.window(name), study.response_ranges, study.truth(name) if condition.images else {}
        )

    @cached_property
    def synthesiser(self) -> Synthesiser:
        made = Synthesiser(self.protocol, self.name)
        for name, values in self.imported_truth.items():
            signal = made.model.absent_signal if name.startswith(ABSENT_PREFIX) else made.model.signal
            if signal and (own := name.removeprefix(ABSENT_PREFIX)) in signal.priors:
                signal.priors[own] = _spanning(values)
        return made

    @property
    def seed(self) -> int:
        return self.protocol.common.seed

    @property
    def model(self) -> ImageModel:
        return self.synthesiser.model

    def is_random(self, ignoring: tuple[str, ...] = ()) -> bool:
        signals = filter(None, (self.model.signal, self.model.absent_signal))
        return any(
            prior.is_random for signal in signals for name, prior in signal.priors.items() if name not in ignoring
        )

    def scans(self, settings: LinearSettings) -> bool:
        """One template serves a signal that varies only in strength, not in sign, unless it is to be estimated."""
        if not self.model.signal:
            if settings.scan and any(np.ptp(self.imported_truth.get(axis, [0])) > 1 for axis in "xy"):
                raise InputError("to search imported images, it needs the signal's shape. Describe it in [signal].")
            return False
        low, high = self.model.signal.priors["amplitude"].quantile(np.array([0.05, 0.95]))
        varies = self.is_random(ignoring=("amplitude",)) or low < 0 < high
        return settings.scan and bool(varies or self.protocol.task.estimate)

    def knows_statistics(self, settings: LinearSettings) -> bool:
        altered = settings.training or settings.sees == "display" or settings.remove_mean
        multiplies = self.model.signal and self.model.signal.shape.insertion == "multiplicative"
        # With one template for all, a random signal or one that scales the background adds to the covariance.
        varies = not self.scans(settings) and (self.is_random() or multiplies)
        return not (altered or varies) and self.model.covariance is not None

    def training(self, pairs: int | None) -> tuple[Array, Array]:
        """Images that no reader sees, and their labels."""
        condition = self.synthesiser.condition
        pixels = condition.task.alternatives * math.prod(condition.size)
        pairs = pairs or int(
            np.clip(2**27 // pixels, 50, 300 if isinstance(condition.background, ClusteredLumpy) else 1000)
        )
        if pairs * pixels > limits.PIXELS_IN_MEMORY:
            raise InputError(f"{pairs:,} training pairs are past the limit of {limits.PIXELS_IN_MEMORY:,} pixels.")
        return self.synthesiser.trials("training", 0, pairs).images[:, :2].reshape(-1, *condition.size), np.tile(
            [1, 0], pairs
        )


def _spanning(values: Array) -> Prior:
    """The prior that a reader would be told of: the few values that occur, or else their range."""
    distinct = np.unique(values).tolist()
    return Choice(tuple(distinct), (1.0,) * len(distinct)) if len(distinct) <= 5 else Uniform(distinct[0], distinct[-1])
