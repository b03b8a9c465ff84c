"""One reading of a study's images for all who need them, since reading and checking them is the slow part."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from readerlab.api.observing.conditions import image_batches
from readerlab.core.types import Array
from readerlab.study.folder import Study

BatchReader = Callable[[Array, int], None]
"""It is given a batch of images, as (trial, alternative, ...), and the number of the batch's first trial."""


class ImagePass:
    """Gathers requests for a condition's images, until one of their results is needed."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._waiting: dict[str, list[BatchReader]] = defaultdict(list)

    def request(self, condition: str, reader: BatchReader) -> None:
        """Have `reader` called on each batch in turn, at the next `run`."""
        self._waiting[condition].append(reader)

    def run(self, condition: str) -> None:
        """Serve all who are waiting for a condition's images."""
        readers = self._waiting.pop(condition, [])
        if not readers:
            return
        start = 0
        for images in _one_ahead(image_batches(self.study, condition)):
            for reader in readers:
                reader(images, start)
            start += len(images)


def _one_ahead(batches: Iterator[Array]) -> Iterator[Array]:
    """The next batch is read and checked on another thread while this one is used."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (images := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield images
