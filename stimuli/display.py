"""From pixel values to the 256 grey levels that readers see."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from readerlab.core.types import Array, Range
from readerlab.protocols.display import CT_PRESETS, Display, is_whole_image

if TYPE_CHECKING:  # Opening a study needs `Window`, but nothing that makes or reads images.
    from readerlab.stimuli.io.findings import Findings
    from readerlab.stimuli.sources import Source

_WHITE = 255
_WIDEST_RATIO = 16
"""A sample this much narrower than a window would span only 16 of its grey levels."""
_WIDEST_RATIO_AT_ZERO = 64
"""Any gain keeps a level of zero, so there only a ratio that leaves 4 grey levels is evidence of other units."""


@dataclass(frozen=True)
class Window:
    """The values shown as black and as white. One serves a whole condition, so scaling can't reveal the signal.

    Attributes
    ----------
    low, high : float
        The pixel values that are shown as black and as white.

    Examples
    --------
    >>> Window(-100, 100).grey(np.array([-200, -60, 100])).tolist()
    [0, 51, 255]
    """

    low: float
    high: float

    @classmethod
    def centred(cls, level: float, width: float) -> Window:
        """The window of this width around a level.

        Parameters
        ----------
        level, width : float
            The value shown as mid-grey, and the span from black to white.

        Returns
        -------
        Window
        """
        width = width or 1.0  # Images of one value still need a window.
        return cls(level - width / 2, level + width / 2)

    @property
    def level(self) -> float:
        """The value that is shown as mid-grey."""
        return (self.low + self.high) / 2

    @property
    def width(self) -> float:
        """The span of values from black to white."""
        return self.high - self.low

    def grey(self, images: Array) -> Array:
        """The images as grey levels from 0 to 255."""
        levels = np.subtract(images, self.low, dtype=float)
        levels *= _WHITE / self.width
        np.clip(levels, 0, _WHITE, out=levels)
        return np.rint(levels, out=levels).astype(np.uint8)

    def seen(self, images: Array) -> Array:
        """The images as shown, back on their own scale."""
        return (self.low + self.width / _WHITE * self.grey(images)).astype(np.float32)

    def clipped(self, images: Array) -> float:
        """The fraction of pixels that lie outside the window."""
        return float(np.mean((images < self.low) | (images > self.high)))


def choose_window(display: Display, sample: Array) -> Window:
    """The window of one condition alone, from a sample of its trials."""
    span = _span(sample, None)
    level = span.level if display.level is None else display.level
    return Window.centred(level, display.window or _width_to_show(span, level))


def choose_windows(sources: Mapping[str, Source]) -> dict[str, Window]:
    """Each condition's window. Conditions in the same units get the same one, so that their noise can be compared.

    Where their backgrounds lie at quite different levels they share only its width, and each is centred on its own.
    A stated `display.window` or `display.level` stands.
    """
    windows = clinical_windows(sources)
    spans = {}
    for name, source in sources.items():
        display = source.condition.display
        if display.window is not None and display.level is not None:
            windows[name] = Window.centred(display.level, display.window)
        elif name not in windows:
            spans[name] = _span(source.sample(), source.sample_padding())
    for names in _in_the_same_units(sources, spans):
        windows |= _shared_windows({name: sources[name] for name in names}, spans)
    return {name: windows[name] for name in sources}


def describe_windows(sources: Mapping[str, Source], windows: Mapping[str, Window]) -> list[str]:
    """Sentences on automatic windows that differ between conditions, or that leave one few grey levels."""
    automatic = [name for name, source in sources.items() if source.condition.display.window is None]
    if len(automatic) < 2:
        return []
    if len({windows[name] for name in automatic}) > 1:
        return [
            "The conditions' values lie at different levels or in different units, so their display windows differ. "
            "To show them alike, set display.window and display.level."
        ]
    for name in automatic:
        span = _span(sources[name].sample(), sources[name].sample_padding())
        if span.width * _WIDEST_RATIO < windows[name].width:
            return [
                f"All conditions share one display window, in which '{name}' spans under {_WIDEST_RATIO} grey levels. "
                "To show it with more, give that condition its own display.window."
            ]
    return []


def clinical_windows(sources: Mapping[str, Source]) -> dict[str, Window]:
    """Where whole images start if readers may window them. A window over all of a CT's values would show no tissue."""
    groups: dict[tuple[str | None, str], dict[str, Findings]] = defaultdict(dict)
    for name, source in sources.items():
        display, pool = source.condition.display, source.pool
        is_open = (
            display.window is None and display.level is None and (display.tools is None or "window" in display.tools)
        )
        if pool and is_open and is_whole_image(source.condition.geometry.shape) and _keeps_its_values(source):
            units = pool.findings.common_units
            groups[units, "" if units else name][name] = pool.findings
    windows: dict[str, Window] = {}
    for (units, _), findings in groups.items():
        own: Counter[Range] = sum((found.windows for found in findings.values()), Counter())
        if own:
            windows |= dict.fromkeys(findings, Window(*own.most_common(1)[0][0]))
        elif units == "HU":
            windows |= dict.fromkeys(findings, Window.centred(CT_PRESETS[0].level, CT_PRESETS[0].window))
    return windows


def _keeps_its_values(source: Source) -> bool:
    from readerlab.stimuli.io.frames import file_settings  # Opening a study needn't load the file readers.

    files = file_settings(source.condition)
    return files is not None and not files.subtract_mean


def _span(sample: Array, padding: Array | None) -> Window:
    """The values within which nine trials in ten lose no pixel at either end. Padding doesn't count."""
    trials = sample.reshape(len(sample), -1)
    if padding is None or padding.all():
        lowest = trials.min(axis=1)
        highest = trials.max(axis=1)
    else:
        unpadded = np.ma.masked_array(trials, padding.reshape(trials.shape))
        lowest = unpadded.min(axis=1).compressed()
        highest = unpadded.max(axis=1).compressed()
    return Window(float(np.quantile(lowest, 0.1)), float(np.quantile(highest, 0.9)))


def _width_to_show(span: Window, level: float) -> float:
    return 2 * max(span.high - level, level - span.low, 0.0)


def _at_one_level(first: Window, second: Window) -> bool:
    return abs(first.level - second.level) <= max(first.width, second.width) / 2


def _in_the_same_units(sources: Mapping[str, Source], spans: Mapping[str, Window]) -> list[list[str]]:
    """Groups of conditions in which a pixel value means the same."""
    known: dict[str, list[str]] = defaultdict(list)
    unknown: list[list[str]] = []
    for name in spans:
        pool = sources[name].pool
        if pool is None:
            known["generated"].append(name)
        elif pool.findings.common_units:
            known[pool.findings.common_units].append(name)
        else:
            # Files that don't name their units are judged by their values.
            for group in unknown:
                if any(_look_alike(sources, spans, name, other) for other in group):
                    group.append(name)
                    break
            else:
                unknown.append([name])
    return [*known.values(), *unknown]


def _look_alike(sources: Mapping[str, Source], spans: Mapping[str, Window], first: str, second: str) -> bool:
    """Whether two conditions may differ in noise alone. Another gain or offset would move the level too."""
    smoother, noisier = sorted((first, second), key=lambda name: spans[name].width)
    narrow = spans[smoother]
    wide = spans[noisier]
    if not _at_one_level(narrow, wide):
        return False
    if wide.width <= _WIDEST_RATIO * narrow.width:
        return True
    if narrow.low <= 0 <= narrow.high and wide.width > _WIDEST_RATIO_AT_ZERO * narrow.width:
        return False
    # However strong a denoiser is, it keeps the mean.
    return bool(narrow.low <= sources[noisier].sample().mean() <= narrow.high)


def _shared_windows(sources: Mapping[str, Source], spans: Mapping[str, Window]) -> dict[str, Window]:
    """Windows of one width for conditions in the same units."""
    levels = _shared_levels({name: spans[name] for name in sources})
    for name, source in sources.items():
        if source.condition.display.level is not None:
            levels[name] = source.condition.display.level
    scales = _signal_scales(sources, levels)
    automatic = [name for name, source in sources.items() if source.condition.display.window is None]
    width = max((_width_to_show(spans[name], levels[name]) / scales[name] for name in automatic), default=0.0)
    return {
        name: Window.centred(levels[name], source.condition.display.window or width * scales[name])
        for name, source in sources.items()
    }


def _shared_levels(spans: Mapping[str, Window]) -> dict[str, float]:
    """Each condition's level: the middle of all that it and the others at its level span."""
    groups: list[list[str]] = []
    for name in sorted(spans, key=lambda name: spans[name].width, reverse=True):
        group = next((group for group in groups if _at_one_level(spans[name], spans[group[0]])), None)
        if group:
            group.append(name)
        else:
            groups.append([name])
    levels: dict[str, float] = {}
    for group in groups:
        together = Window(min(spans[name].low for name in group), max(spans[name].high for name in group))
        levels |= dict.fromkeys(group, together.level)
    return levels


def _signal_scales(sources: Mapping[str, Source], levels: Mapping[str, float]) -> dict[str, float]:
    """A multiplicative signal grows with the level, so windows must too if it is to look the same in each."""
    signals = [None if source.condition.images else source.condition.signal for source in sources.values()]
    multiplicative = all(signal and signal.insertion == "multiplicative" for signal in signals)
    if not multiplicative or min(levels.values()) <= 0:
        return dict.fromkeys(levels, 1.0)
    return {name: level / max(levels.values()) for name, level in levels.items()}
