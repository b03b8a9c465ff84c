"""What readers are given beside a condition's images: pictures of the signal, cues, and the tools to view them with."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass

import numpy as np

from readerlab.core.types import Array, Range
from readerlab.experiment.checks import possible_places
from readerlab.protocols.condition import Condition
from readerlab.protocols.display import CT_PRESETS, TOOLS, Tool, is_whole_image
from readerlab.protocols.questions import outline_factor
from readerlab.protocols.signals import ABSENT_PREFIX, Signal
from readerlab.stimuli.display import Window
from readerlab.stimuli.signals import SignalModel
from readerlab.study.folder import Study
from readerlab.study.station import packed_aids

_REFERENCE_PIXELS = 160
"""The most screen pixels across a picture of the signal."""
_MID_GREY = 128
_FAINTEST = 8
"""A signal that peaks at fewer grey levels than this has too few to show its shape."""
_EASILY_SEEN = 30
"""The peak, in grey levels, of a signal whose real contrast is unknown."""
SHAPE_ONLY = "the signal's shape,\nnot its contrast"


@dataclass(frozen=True)
class TypicalSignal:
    """The median signal at its true size, without noise. Of a volume, it is the middle slice."""

    shape: Array
    """What an amplitude of 1 adds to the image."""
    parameters: dict[str, float]
    contrast_is_known: bool

    def grey(self, amplitude: float, window: Window) -> Array:
        """The signal on mid-grey, with the contrast that this amplitude has through a window."""
        return _on_mid_grey(self._levels(amplitude, window))

    def reference(self, window: Window) -> tuple[Array, str]:
        """The signal at the contrast that it has in the trials, and a label. One too faint to draw is made stronger."""
        levels = self._levels(self.parameters["amplitude"], window)
        peak = float(np.abs(levels).max())
        if not peak or not self.contrast_is_known:
            return _on_mid_grey(self.shape / np.abs(self.shape).max() * _EASILY_SEEN), SHAPE_ONLY
        if peak < _FAINTEST:
            factor = math.ceil(_FAINTEST / peak)
            return _on_mid_grey(levels * factor), f"a typical signal,\n{factor}× stronger"
        return _on_mid_grey(levels), "a typical signal,\nat real contrast"

    def _levels(self, amplitude: float, window: Window) -> Array:
        return self.shape * amplitude * 255 / window.width


def _on_mid_grey(levels: Array) -> Array:
    return np.rint(np.clip(_MID_GREY + levels, 0, 255)).astype(np.uint8)


@dataclass(frozen=True)
class Aids:
    """All that a sitting takes from a condition's signal and from the source of its images. A station is given this."""

    signals: dict[str, TypicalSignal]
    """By what its parameters' names start with: nothing for the signal, and `phi_` for the absent class's."""
    places: list[dict[str, float]]
    """Where the signal can be, if there are few such places."""
    absent_places: list[dict[str, float]]
    """Likewise for the absent class's."""
    tools: list[Tool]
    fit: bool
    presets: dict[str, Range]
    """The values shown as black and as white, by the preset's name."""

    @property
    def is_resizable(self) -> bool:
        """Whether the images' size depends on the screen or on the reader. If not, their pixels are exact."""
        return self.fit or "zoom" in self.tools


def aids_of(study: Study, name: str) -> Aids:
    """A condition's aids, with the defaults of its `[display]` settled."""
    if study.packed:
        return packed_aids(study, name, Aids)
    condition = study.protocol.conditions[name]
    signals = {"": condition.signal, ABSENT_PREFIX: condition.absent_signal}
    tools, fit = _tools(study, name), condition.display.fit
    if fit is None:
        fit = "zoom" in tools and _is_large(condition)
    return Aids(
        signals={prefix: _typical(study, name, signal) for prefix, signal in signals.items() if signal},
        places=possible_places(condition, study.truth(name)),
        absent_places=possible_places(condition, study.truth(name), ABSENT_PREFIX),
        tools=tools,
        fit=fit,
        presets=_presets(study, name, tools),
    )


def _tools(study: Study, name: str) -> list[Tool]:
    condition = study.protocol.conditions[name]
    if condition.display.tools is not None:
        return [tool for tool in TOOLS if tool in condition.display.tools]
    is_timed = study.protocol.common.procedure.exposure(condition.task) is not None
    if is_timed or not condition.uses_files or study.record.fixed_view:
        return []
    return list(TOOLS) if _is_large(condition) else ["window"]


def _is_large(condition: Condition) -> bool:
    return not condition.display.zoom and is_whole_image(condition.geometry.shape)


def _presets(study: Study, name: str, tools: list[Tool]) -> dict[str, Range]:
    presets = study.protocol.conditions[name].display.presets
    windows: dict[str, Range] = {}
    if presets is None and "window" in tools:
        windows |= study.presets(name)
        presets = CT_PRESETS if study.units(name) == "HU" else ()
    for preset in presets or ():
        windows[preset.name] = astuple(Window.centred(preset.level, preset.window))
    start = astuple(study.window(name))
    return windows if not windows or start in windows.values() else {"start": start, **windows}


def _typical(study: Study, name: str, settings: Signal) -> TypicalSignal:
    condition = study.protocol.conditions[name]
    signal = SignalModel(settings, condition.geometry, condition.image.blur)
    shape = _cropped(signal, _REFERENCE_PIXELS // 2 // condition.zoom, condition.row_height)
    if signal.is_multiplicative:
        shape = shape * float(study.images(name, 0, 1).mean())
    is_known = not condition.images or "amplitude" in settings.model_fields_set
    return TypicalSignal(shape, signal.typical, is_known)


def _cropped(signal: SignalModel, most_half_width: int, row_height: float) -> Array:
    """The median signal at unit amplitude, in a square on screen, with a margin around its outline."""
    patch, size = signal.patch(signal.typical), signal.shape.size_parameter
    if signal.geometry.is_volume:
        patch = patch[len(patch) // 2]
    if size:
        half_width = math.ceil(1.6 * signal.typical[size] * outline_factor(size)) + 2
    else:
        half_width = max(round(patch.shape[0] * row_height), patch.shape[1]) // 2
    half_width = min(half_width, most_half_width)
    half_height = round(half_width / row_height)
    padded = np.pad(patch, ((half_height, half_height), (half_width, half_width)))
    row, column = (length // 2 for length in padded.shape)
    return padded[row - half_height : row + half_height + 1, column - half_width : column + half_width + 1]
