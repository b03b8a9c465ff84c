"""A condition's trials, made from seeds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from readerlab.core.seeds import stream, uniforms
from readerlab.core.types import Array, Values
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import ABSENT_PREFIX
from readerlab.stimuli.model import ImageModel

Part = Literal["main", "practice", "adaptive", "training"]


@dataclass
class Trials:
    images: Array
    """(trial, alternative, row, column). The first alternative holds the signal."""
    truth: Values

    @property
    def present(self) -> Array:
        return self.images[:, 0]

    @property
    def absent(self) -> Array:
        return self.images[:, 1]


class Synthesiser:
    """Trial i of any part depends only on the protocol, its seed and i."""

    def __init__(self, protocol: Protocol, name: str) -> None:
        self.name, self.condition = protocol.condition(name)
        self.seed, self.share = protocol.common.seed, protocol.common.share
        self.alternatives = self.condition.task.alternatives
        self.model = ImageModel(self.condition)

    def _names(self, draw: str, part: Part) -> tuple[object, ...]:
        return self.seed, draw, part, "" if draw in self.share else self.name

    def truth(self, part: Part, start: int, stop: int) -> Values:
        return {
            prefix + name: prior.quantile(uniforms(start, stop, *self._names("signal", part), prefix + name))
            for prefix, signal in (("", self.model.signal), (ABSENT_PREFIX, self.model.absent_signal))
            for name, prior in (signal.priors if signal else {}).items()
        }

    def backgrounds(self, part: Part, start: int, stop: int) -> Array:
        assert self.model.field
        images = np.empty((stop - start, self.alternatives, *self.model.size), np.float32)
        for trial, alternatives in enumerate(images, start):
            rng = stream(*self._names("background", part), trial)
            for image in alternatives:
                image[:] = self.model.field.draw(rng)
        return images

    def compose(self, part: Part, start: int, backgrounds: Array, contrast: float = 1.0) -> Trials:
        """Add signals and noise to `backgrounds`, in place."""
        truth = self.truth(part, start, start + len(backgrounds))
        truth["amplitude"] = contrast * truth["amplitude"]
        for offset, alternatives in enumerate(backgrounds):
            rng = stream(*self._names("noise", part), start + offset)
            point = {name: float(values[offset]) for name, values in truth.items()}
            other = {name.removeprefix(ABSENT_PREFIX): point[name] for name in point if name.startswith(ABSENT_PREFIX)}
            alternatives[0] = self.model.compose(alternatives[0], self.model.signal, point, rng)
            for image in alternatives[1:]:
                image[:] = self.model.compose(image, self.model.absent_signal, other, rng)
        return Trials(backgrounds, truth)

    def trials(self, part: Part, start: int, stop: int) -> Trials:
        return self.compose(part, start, self.backgrounds(part, start, stop))
