"""A condition's processing steps on imported images, which they see whole, before any region is cut."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.core.workers import Workers, spans
from readerlab.protocols.condition import Condition
from readerlab.stimuli.io.frames import Frame
from readerlab.stimuli.io.pixel_store import PixelStore
from readerlab.stimuli.processing.processor import Processor

_JOB_PIXELS = 2**20
_LOT_PIXELS = 2**25
"""How much is read ahead and shared among the workers."""


class FrameProcessing:
    """Processes frames in lots. Where they will be cut again for other regions, each is processed only once."""

    def __init__(self, condition: Condition, workers: Workers) -> None:
        self._workers = workers
        settings = condition.images
        # Real backgrounds are processed later, once they have their signal and noise.
        self.steps = condition.process if settings else ()
        self._spacing_mm = condition.geometry.spacing_mm
        self._is_wanted_again = bool(settings and settings.region_factor)
        files = settings.model_copy(update={"regions": ()}) if settings else None
        self.key = repr((self.steps, self._spacing_mm, files))
        """Equal for conditions that process the same files in the same way."""
        self._processors: dict[Geometry, Processor] = {}
        self._store = PixelStore()
        self._offsets: dict[str, int] = {}

    def __call__(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Array]]:
        """Each frame, with its pixels after the steps."""
        if not self.steps:
            yield from ((frame, frame.pixels) for frame in frames)
            return
        lot: list[Frame] = []
        for frame in frames:
            if lot and frame.scan.geometry != lot[0].scan.geometry:
                yield from self._processed(lot)
                lot = []
            lot.append(frame)
            if len(lot) * frame.scan.geometry.pixels >= _LOT_PIXELS:
                yield from self._processed(lot)
                lot = []
        yield from self._processed(lot)

    def _processed(self, lot: list[Frame]) -> Iterator[tuple[Frame, Array]]:
        new = [frame for frame in lot if frame.fingerprint not in self._offsets]
        results = {frame.fingerprint: pixels for frame, pixels in zip(new, self._apply(new), strict=True)}
        if self._is_wanted_again:
            self._offsets |= {fingerprint: self._store.add(pixels) for fingerprint, pixels in results.items()}
        for frame in lot:
            pixels = results.get(frame.fingerprint)
            if pixels is None:
                pixels = np.empty_like(frame.pixels)
                self._store.read_into(pixels, self._offsets[frame.fingerprint])
            yield frame, pixels

    def _apply(self, frames: list[Frame]) -> list[Array]:
        """Frames of one size, after the steps."""
        if not frames:
            return []
        whole = frames[0].scan.geometry
        geometry = Geometry(whole.shape, self._spacing_mm or whole.spacing_mm)
        processor = self._processors.setdefault(geometry, Processor(self.steps, geometry))
        parts = spans(len(frames), _JOB_PIXELS // geometry.pixels)
        stacks = (np.stack([frame.pixels for frame in frames[start:stop]]) for start, stop in parts)
        jobs = (partial(processor.apply, stack) for stack in stacks)
        return [pixels for stack in self._workers.run("Processing images", jobs, len(parts)) for pixels in stack]
