"""A condition's images as the grey levels that readers see, and its picture of the signal alone."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.experiment.checks import possible_places
from readerlab.protocols.procedure import Part
from readerlab.protocols.questions import outline_factor
from readerlab.stimuli.signals import SignalModel
from readerlab.stimuli.synthesis import Synthesiser
from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned

_REFERENCE_PIXELS = 160
"""The most screen pixels across a picture of the signal."""
_MID_GREY = 128
_FAINTEST = 8
"""A signal that peaks at fewer grey levels than this has too few to show its shape."""
_EASILY_SEEN = 30
"""The peak, in grey levels, of a signal whose real contrast is unknown."""


@dataclass(frozen=True)
class TrialImages:
    """What one trial shows, and what is true of it."""

    greys: list[Array]
    """In the order shown."""
    truth: dict[str, float]


@dataclass(frozen=True)
class Reference:
    """The median signal at its true size, without noise."""

    grey: Array
    label: str
    parameters: dict[str, float]


class ConditionPictures:
    """Gives each of a condition's trials its images. A pilot gets new ones, unless they come from files."""

    def __init__(self, study: Study, name: str, pilot: bool) -> None:
        self.study, self.name = study, name
        self.condition = study.protocol.conditions[name]
        self.makes_new_images = pilot and not self.condition.uses_files
        self.places = possible_places(self.condition, study.truth(name))

    @property
    def usual_place(self) -> dict[str, float]:
        """Where the signal is if that never changes, and otherwise the image's centre."""
        geometry = self.condition.geometry
        return self.places[0] if len(self.places) == 1 else dict(zip(geometry.axes, geometry.centre, strict=True))

    @cached_property
    def _synthesiser(self) -> Synthesiser:
        protocol = self.study.protocol
        if self.makes_new_images:
            seed = int(stream(protocol.common.seed, "pilot").integers(2**63))
            protocol = replace(protocol, common=protocol.common.model_copy(update={"seed": seed}))
        return Synthesiser(protocol, self.name)

    def trial(self, planned: Planned, contrast: float | None) -> TrialImages:
        """A trial's images. An adaptive trial has its signal inserted now, at `contrast` times the amplitude."""
        part, case = cast(Part, planned.part), planned.trial
        if self.makes_new_images:
            images = self._synthesiser.backgrounds(part, case, case + 1)
        else:
            images = self.study.images(self.name, case, case + 1, part)
        if self.makes_new_images or contrast is not None:
            made = self._synthesiser.compose(part, case, images, contrast or 1.0)
            images = made.images
            truth = {name: float(values[0]) for name, values in made.truth.items()}
        else:
            truth = {name: float(values[case]) for name, values in self.study.truth(self.name, part).items()}
        window = self.study.window(self.name)
        return TrialImages([window.grey(images[0, alternative]) for alternative in planned.shown], truth)

    @cached_property
    def reference(self) -> Reference | None:
        """The signal at the contrast that it has in the trials. One too faint to draw is made stronger, and says so."""
        settings = self.condition.signal
        if not settings:
            return None
        signal = SignalModel(settings, self.condition.geometry, self.condition.image.blur)
        typical, window = signal.typical, self.study.window(self.name)
        amplitude = typical["amplitude"]
        if settings.insertion == "multiplicative":
            amplitude *= float(self.study.images(self.name, 0, 1).mean())
        shape = self._cropped(signal)
        levels = shape * amplitude * 255 / (window.high - window.low)
        peak = float(np.abs(levels).max())
        if not peak or (self.condition.images and "amplitude" not in settings.model_fields_set):
            levels, label = shape * _EASILY_SEEN, "the signal's shape,\nnot its contrast"
        elif peak < _FAINTEST:
            factor = math.ceil(_FAINTEST / peak)
            levels, label = levels * factor, f"a typical signal,\n{factor}× stronger"
        else:
            label = "a typical signal,\nat real contrast"
        return Reference(np.rint(np.clip(_MID_GREY + levels, 0, 255)).astype(np.uint8), label, typical)

    def _cropped(self, signal: SignalModel) -> Array:
        """The median signal at unit amplitude, with a margin around its outline."""
        patch, size = signal.patch(signal.typical), signal.shape.size_parameter
        half = math.ceil(1.6 * signal.typical[size] * outline_factor(size)) + 2 if size else len(patch) // 2
        half = min(half, _REFERENCE_PIXELS // 2 // self.condition.zoom)
        padded = np.pad(patch, half)
        middle = len(padded) // 2
        return padded[(slice(middle - half, middle + half + 1),) * padded.ndim]
