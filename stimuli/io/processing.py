"""A condition's processing steps on imported images, which they see whole, before any region is cut."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.protocols.condition import Condition
from readerlab.stimuli.io.frames import Frame
from readerlab.stimuli.io.pixel_store import PixelStore
from readerlab.stimuli.processing.processor import Processor

_BATCH_PIXELS = 2**22


class FrameProcessing:
    """Processes frames in batches. Where they will be cut again for other regions, each is processed only once."""

    def __init__(self, condition: Condition) -> None:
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
        batch: list[Frame] = []
        for frame in frames:
            if batch and frame.scan.geometry != batch[0].scan.geometry:
                yield from self._processed(batch)
                batch = []
            batch.append(frame)
            if len(batch) * frame.scan.geometry.pixels >= _BATCH_PIXELS:
                yield from self._processed(batch)
                batch = []
        yield from self._processed(batch)

    def _processed(self, batch: list[Frame]) -> Iterator[tuple[Frame, Array]]:
        new = [frame for frame in batch if frame.fingerprint not in self._offsets]
        results = {}
        if new:
            stack = self._processor(new[0].scan.geometry).apply(np.stack([frame.pixels for frame in new]))
            results = {frame.fingerprint: pixels for frame, pixels in zip(new, stack, strict=True)}
        if self._is_wanted_again:
            self._offsets |= {fingerprint: self._store.add(pixels) for fingerprint, pixels in results.items()}
        for frame in batch:
            pixels = results.get(frame.fingerprint)
            if pixels is None:
                pixels = np.empty_like(frame.pixels)
                self._store.read_into(pixels, self._offsets[frame.fingerprint])
            yield frame, pixels

    def _processor(self, whole: Geometry) -> Processor:
        geometry = Geometry(whole.shape, self._spacing_mm or whole.spacing_mm)
        return self._processors.setdefault(geometry, Processor(self.steps, geometry))
