"""The images that a reader's link reaches: those on screen and the next trial's, under names that say nothing."""

from __future__ import annotations

import hmac
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from readerlab.core.types import Array
from readerlab.experiment.browser.compression import SMALLEST_COMPRESSED, gzipped_planes
from readerlab.experiment.pictures import PendingImages
from readerlab.experiment.screens import Screen
from readerlab.experiment.sitting import Sitting
from readerlab.stimuli.display import Window
from readerlab.study.response_tables import Planned


@dataclass(frozen=True)
class Download:
    """One image or volume.

    Where the view is `fixed` at a window, it is sent as that window's grey levels, and otherwise as its own values.
    Its form doesn't depend on what is in it, and nor does its length unless it is large enough to be compressed.
    """

    name: str
    shape: list[int]
    fixed: Window | None
    load: Callable[[], Array]

    @property
    def is_compressed(self) -> bool:
        """Whether it is sent as `gzipped_planes`."""
        return math.prod(self.shape) >= SMALLEST_COMPRESSED

    def description(self) -> dict[str, object]:
        """What the page is told."""
        return {"name": self.name, "shape": self.shape, "greys": self.fixed is not None, "planes": self.is_compressed}

    def content(self) -> bytes:
        """A byte for each pixel, or a little-endian float32, which is how a study stores it."""
        values = self.load()
        sent = self.fixed.grey(values) if self.fixed else values.astype("<f4", copy=False)
        return gzipped_planes(sent) if self.is_compressed else sent.tobytes()


def trial_key(planned: Planned, salt: str) -> str:
    """A name for a trial that is the same in every sitting. A case that comes twice has two."""
    return hmac.new(salt.encode(), repr(planned).encode(), "sha256").hexdigest()[:32]


def on_screen(sitting: Sitting, screen: Screen, salt: str) -> list[Download]:
    """The current screen's images, in the order shown."""
    planned = sitting.shown_trial
    if screen["kind"] == "message" or planned is None:
        return []
    arrays = [sitting.pixels(picture["id"]) for picture in screen["pictures"]]
    return _downloads(sitting, planned, salt, [array.view for array in arrays])


def coming_next(sitting: Sitting, screen: Screen, salt: str) -> list[Download]:
    """The next trial's images, which are not read until they are asked for."""
    pending = sitting.pending
    if screen["kind"] == "message" or pending is None or pending.planned == sitting.shown_trial:
        return []
    loads = [partial(_pending_image, pending, place) for place in range(len(pending.planned.shown))]
    return _downloads(sitting, pending.planned, salt, list(loads))


def _pending_image(pending: PendingImages, place: int) -> Array:
    return pending.get().pixels[place]


def _downloads(sitting: Sitting, planned: Planned, salt: str, loads: list[Callable[[], Array]]) -> list[Download]:
    arrangement = sitting.arrangements()[sitting.study.conditions.index(planned.condition)]
    is_adjustable = arrangement["tools"] or arrangement["presets"] or arrangement["fit"]
    fixed = None if is_adjustable else sitting.study.window(planned.condition)
    key = trial_key(planned, salt)
    return [Download(f"{key}-{place}", arrangement["shape"], fixed, load) for place, load in enumerate(loads)]
