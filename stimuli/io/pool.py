"""All of the regions that one condition's files give, with their truth and anonymous patient numbers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values
from readerlab.stimuli.io.cutting import Shift
from readerlab.stimuli.io.findings import Findings
from readerlab.stimuli.io.patients import Grouping, Origin, Patient
from readerlab.stimuli.io.pixel_store import StoredImages

Shifts = Mapping[int, Mapping[int, Shift]]
"""The jitter of some regions, by the index of their frame and then by their place."""


@dataclass(frozen=True)
class Pool:
    """A condition's images, before they are arranged in trials. Each array has one entry for each image."""

    images: StoredImages
    unprocessed: StoredImages
    """The same cuts of imported images as they were before any processing."""
    present: Array
    patients: Array
    places: Array
    """Which of the protocol's regions each image is. A trial shows one place, so that anatomy gives no hint."""
    image_numbers: Array
    """Equal for images that are the same."""
    identities: Array
    """Equal in every condition for one part of one frame, whatever its size and jitter. Empty for a blank image."""
    frame_indices: Array
    shifts: Array
    locations: Array
    """(image, 3): the slice, y and x that its row in a manifest gives, with -1 for each that it doesn't."""
    pairs: Array | None
    """The manifest's name for each image's pair."""
    padding: StoredImages | None
    truth: Values
    lesions: Values | None
    """In place of `truth` for free response: a row for each lesion, with its index in the pool as `image`."""
    named_pairs: bool
    numbers_slices: bool
    """Whether the slices in `locations` are places in a patient's scan."""
    frame_counts: Counter[tuple[Patient, bool]]
    """How many frames each patient has, with and without a signal."""
    frame_origins: list[Origin]
    """The file of each frame in `frame_indices`. Nothing of it may be stored in a study."""
    findings: Findings
    misfit: str
    """Why some image can't be cut at its shift. Unless it is empty, the pool must be cut again or refused."""

    def refuse_misfit(self) -> None:
        """Refuse the pool if any of its images only stands in for one that can't be cut."""
        if self.misfit:
            raise InputError(self.misfit)

    @property
    def groupings(self) -> set[Grouping]:
        """The ways in which patients were told apart."""
        return {patient.grouping for patient, _ in self.frame_counts}

    @property
    def counts_lesions(self) -> bool:
        """Whether an image may have any number of lesions."""
        return self.lesions is not None

    def reordered(self, order: Array) -> Pool:
        """The same images in another order."""
        lesions = self.lesions
        if lesions is not None:
            lesions = lesions | {"image": np.argsort(order)[lesions["image"]]}
        return replace(
            self,
            images=self.images.reordered(order),
            unprocessed=self.unprocessed.reordered(order),
            lesions=lesions,
            present=self.present[order],
            patients=self.patients[order],
            places=self.places[order],
            image_numbers=self.image_numbers[order],
            identities=self.identities[order],
            frame_indices=self.frame_indices[order],
            shifts=self.shifts[order],
            locations=self.locations[order],
            pairs=None if self.pairs is None else self.pairs[order],
            padding=None if self.padding is None else self.padding.reordered(order),
            truth={name: values[order] for name, values in self.truth.items()},
        )

    @property
    def regions(self) -> list[tuple[int, int]]:
        """The index of each image's frame, and its place."""
        return list(zip(self.frame_indices.tolist(), self.places.tolist(), strict=True))

    def by_region(self, shifts: Array) -> Shifts:
        """A shift for each of its images, as `load_pool` takes them."""
        by_frame: dict[int, dict[int, Shift]] = defaultdict(dict)
        for (frame, place), shift in zip(self.regions, shifts.tolist(), strict=True):
            by_frame[frame][place] = tuple(shift)
        return by_frame
