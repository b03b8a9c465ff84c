"""A condition made ready for the screen: its layout, its reference picture, and its trials as pictures."""

from __future__ import annotations

import itertools
import math
from functools import cached_property

import numpy as np
from PIL import Image

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.experiment.answer import outline_factor, questions_for
from readerlab.experiment.layout import Layout, Panel
from readerlab.experiment.screen import WindowSize
from readerlab.experiment.sprites import DIM, MARK, Sprite, grey_picture, text
from readerlab.experiment.trial import Stage
from readerlab.experiment.trial_drawing import outline
from readerlab.protocols.priors import Choice
from readerlab.stimuli.signals import SignalModel
from readerlab.stimuli.synthesis import Synthesiser
from readerlab.study.folder import Study
from readerlab.study.responses import Planned

_REFERENCE_PIXELS = 160


class Staging:
    def __init__(self, study: Study, name: str, size: WindowSize, lookup: Array) -> None:
        """`lookup` turns a grey level into the one that this display needs for it."""
        self.study, self.name, self.lookup = study, name, lookup
        self.condition = condition = study.protocol.conditions[name]
        procedure = study.protocol.common.procedure
        self.signal = SignalModel(condition.signal, condition.size, condition.image.blur) if condition.signal else None
        if procedure.reference and not self.signal:
            raise InputError("procedure.reference needs a [signal] to draw.")
        reference = self._reference() if procedure.reference else None
        places = self._possible_places()
        if procedure.cues and not places:
            raise InputError("procedure.cues needs a signal that is in the same place in every image.")
        layout = Layout(size, condition, reference.width if reference else 0)
        fixed = places[0] if len(places) == 1 else None
        self.stage = Stage(
            condition, procedure, layout, study.response_ranges, reference, places * procedure.cues, fixed
        )

    def _possible_places(self) -> list[tuple[float, float]]:
        """Empty unless they are few, and so tell nothing about any one trial."""
        if self.condition.images:
            axes = [np.unique(self.study.truth(self.name).get(axis, [])) for axis in "xy"]
            return [(float(axes[0][0]), float(axes[1][0]))] if all(len(values) == 1 for values in axes) else []
        priors = [self.condition.priors()[axis] for axis in "xy"]
        return list(itertools.product(*(prior.values if isinstance(prior, Choice) else () for prior in priors)))  # type: ignore[arg-type]

    def _reference(self) -> Sprite:
        """The median signal at true size, without noise, at a contrast that is easy to see."""
        assert self.signal
        typical, zoom, size = self.signal.typical, self.condition.zoom, self.signal.shape.size_parameter
        patch = self.signal.patch(typical) * np.sign(typical["amplitude"] or 1)
        wanted = math.ceil(1.6 * typical[size] * outline_factor(size)) + 2 if size else len(patch) // 2
        half = min(wanted, _REFERENCE_PIXELS // 2 // zoom)
        patch = np.pad(patch, half)
        middle = len(patch) // 2
        shown = patch[middle - half : middle + half + 1, middle - half : middle + half + 1] / (np.abs(patch).max() or 1)
        return Sprite.of(grey_picture(self.lookup[np.rint(128 + 90 * shown).astype(int)]), zoom)

    def example(self) -> list[Sprite]:
        """For the instructions: a typical signal, and the outline that counts as its size."""
        if not self.signal:
            return []
        picture, zoom = self._reference(), self.condition.zoom
        sized = next(
            (question.size for question in questions_for(self.condition) if question.size in self.signal.priors), None
        )
        lefts = [-picture.width - 50, 50] if sized else [-picture.width // 2]
        labels = ["a typical signal", "outlined correctly"]
        sprites = [picture.moved(left, 0) for left in lefts]
        sprites += [
            text(label, 15, DIM).at(left + picture.width // 2, picture.height + 4)
            for left, label in zip(lefts, labels, strict=False)
        ]
        if sized:
            middle = (picture.picture.width - 1) / 2
            panel = Panel(lefts[1], 0, picture.width, picture.height, zoom)
            sprites.append(outline(panel, {sized: self.signal.typical[sized]}, MARK, (middle, middle)))
        return sprites

    @cached_property
    def _synthesiser(self) -> Synthesiser:
        return Synthesiser(self.study.protocol, self.name)

    def pictures(self, trial: Planned, contrast: float | None = None) -> list[Image.Image]:
        images = self.study.images(self.name, trial.trial, trial.trial + 1, trial.part)
        if contrast is not None:
            images = self._synthesiser.compose("adaptive", trial.trial, images, contrast).images
        window = self.study.window(self.name)
        return [grey_picture(self.lookup.take(window.grey(images[0, alternative]))) for alternative in trial.shown]
