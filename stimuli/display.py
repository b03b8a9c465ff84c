"""From pixel values to the 256 grey levels that readers see."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from readerlab.core.types import Array
from readerlab.protocols.display import Display
from readerlab.stimuli.sources import Source


@dataclass(frozen=True)
class Window:
    """The values shown as black and as white. One serves a whole condition, so scaling can't reveal the signal."""

    low: float
    high: float

    def grey(self, images: Array) -> Array:
        levels = np.subtract(images, self.low, dtype=float)
        levels *= 255 / (self.high - self.low)
        return np.rint(np.clip(levels, 0, 255, out=levels), out=levels).astype(np.uint8)

    def seen(self, images: Array) -> Array:
        """The images as shown, back on their own scale."""
        return (self.low + (self.high - self.low) / 255 * self.grey(images)).astype(np.float32)

    def clipped(self, images: Array) -> float:
        return float(np.mean((images < self.low) | (images > self.high)))


def choose_window(display: Display, sample: Array) -> Window:
    """The protocol's window. What it leaves unsaid is set so that nine images in ten lose no pixel at either end."""
    level, width = display.level, display.window
    if level is None or width is None:
        low, high = np.quantile(sample.min(axis=(1, 2, 3)), 0.1), np.quantile(sample.max(axis=(1, 2, 3)), 0.9)
        level = float(low + high) / 2 if level is None else level
        width = width or 2 * float(max(high - level, level - low)) or 1.0
    return Window(level - width / 2, level + width / 2)


def choose_windows(sources: Mapping[str, Source]) -> dict[str, Window]:
    """Each condition's display window."""
    return {name: choose_window(source.condition.display, source.sample()) for name, source in sources.items()}
