"""Each trial's images, and what is true of them."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from readerlab.core.plugins import is_loaded
from readerlab.core.seeds import stream
from readerlab.core.types import Array, Values
from readerlab.experiment.aids import aids_of
from readerlab.experiment.screens import Picture
from readerlab.protocols.procedure import Part
from readerlab.stimuli.display import Window
from readerlab.stimuli.processing.processor import Processor
from readerlab.stimuli.synthesis import Synthesiser
from readerlab.study.folder import Study
from readerlab.study.response_tables import Planned


@dataclass(frozen=True)
class TrialImages:
    """What one trial shows, and what is true of it. On a station without the answers, nothing is."""

    pixels: list[Array]
    """In the order shown, with the values that the study stores."""
    truth: dict[str, float]
    lesions: list[dict[str, float]]
    """The parameters of each signal in the images that this trial shows."""


class ConditionPictures:
    """Gives each of a condition's trials its images. A pilot gets new ones, where they can be made."""

    def __init__(self, study: Study, name: str, pilot: bool) -> None:
        self.study, self.name = study, name
        self.condition = study.protocol.conditions[name]
        self.task = self.condition.task.on_axes(self.condition.geometry.axes)
        self.window = study.window(name)
        self.aids = aids_of(study, name)
        can_be_made = not (self.condition.uses_files or study.packed) and all(
            map(is_loaded, self.condition.plugin_names)
        )
        self.makes_new_images = pilot and can_be_made
        if study.protocol.common.procedure.adaptive:
            # Adaptive trials are processed as they are shown.
            Processor(self.condition.process, self.condition.geometry).require_plugins()

    @property
    def usual_place(self) -> dict[str, float]:
        """Where the signal is if that never changes, and otherwise the image's centre."""
        geometry, places = self.condition.geometry, self.aids.places
        return places[0] if len(places) == 1 else dict(zip(geometry.axes, geometry.centre, strict=True))

    def picture(self, picture_id: str, pixels: Array, window: Window) -> Picture:
        """What a screen says of some pixels that are drawn as this condition's are."""
        return Picture(
            id=picture_id,
            shape=list(pixels.shape),
            row_height=self.condition.row_height,
            zoom=self.condition.zoom,
            window=[window.low, window.high],
        )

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
            images, truth = made.images, _row(made.truth, 0)
            one_signal = [truth] if 0 in planned.shown else []
            lesions = _lesions_of(made.lesions, 0, planned.shown) if made.lesions else one_signal
        else:
            truth = _row(self.study.truth(self.name, part), case)
            lesions = _lesions_of(self.study.lesions(self.name, part), case, planned.shown)
        return TrialImages([images[0, alternative] for alternative in planned.shown], truth, lesions)


def _row(table: Values, row: int) -> dict[str, float]:
    return {name: float(values[row]) for name, values in table.items()}


def _lesions_of(table: Values, trial: int, shown: Sequence[int]) -> list[dict[str, float]]:
    parameters = {name: values for name, values in table.items() if name not in ("trial", "image")}
    rows = np.flatnonzero((table["trial"] == trial) & np.isin(table["image"], shown))
    return [_row(parameters, row) for row in rows.tolist()]


class PendingImages:
    """A trial's images, which are read once, by whichever thread first asks for them."""

    def __init__(self, source: ConditionPictures, planned: Planned, contrast: float | None = None) -> None:
        self.planned = planned
        self._source, self._contrast = source, contrast
        self._lock = threading.Lock()
        self._images: TrialImages | None = None

    def get(self) -> TrialImages:
        """The images. This waits if another thread is reading them."""
        with self._lock:
            if self._images is None:
                self._images = self._source.trial(self.planned, self._contrast)
            return self._images
