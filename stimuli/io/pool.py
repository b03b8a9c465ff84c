"""All of the regions that one condition's files give, with their truth and anonymous patient numbers."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import PLANE_AXES, Geometry, Shape
from readerlab.core.types import Array, Values
from readerlab.stimuli.io.cutting import Region, Shift, cut_regions, is_cut
from readerlab.stimuli.io.findings import Findings
from readerlab.stimuli.io.frames import Frames
from readerlab.stimuli.io.patients import (
    Grouping,
    Origin,
    Patient,
    identify_patients,
    numbered_alike,
    refuse_split_patients,
)

Shifts = Mapping[int, Mapping[int, Shift]]
"""The jitter of some regions, by the index of their frame and then by their place."""


@dataclass(frozen=True)
class Pool:
    """A condition's images, before they are arranged in trials. Each array has one entry for each image."""

    images: Array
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
    padding: Array | None
    truth: Values
    named_pairs: bool
    numbers_slices: bool
    """Whether the slices in `locations` are places in a patient's scan."""
    frame_counts: Counter[tuple[Patient, bool]]
    """How many frames each patient has, with and without a signal."""
    findings: Findings

    @property
    def groupings(self) -> set[Grouping]:
        """The ways in which patients were told apart."""
        return {patient.grouping for patient, _ in self.frame_counts}

    def reordered(self, order: Array) -> Pool:
        """The same images in another order."""
        return replace(
            self,
            images=self.images[order],
            present=self.present[order],
            patients=self.patients[order],
            places=self.places[order],
            image_numbers=self.image_numbers[order],
            identities=self.identities[order],
            frame_indices=self.frame_indices[order],
            shifts=self.shifts[order],
            locations=self.locations[order],
            pairs=None if self.pairs is None else self.pairs[order],
            padding=None if self.padding is None else self.padding[order],
            truth={name: values[order] for name, values in self.truth.items()},
        )

    def shifts_of(self, other: Pool) -> Shifts:
        """The jitter that would cut these images as another pool's, in the same order, were cut."""
        shifts: dict[int, dict[int, Shift]] = defaultdict(dict)
        for frame, place, shift in zip(self.frame_indices, self.places, other.shifts.tolist(), strict=True):
            shifts[int(frame)][int(place)] = tuple(shift)
        return shifts


def load_pool(
    frames: Frames, size: Shape | None, rng: np.random.Generator, patient_numbers: dict[str, int], shifts: Shifts
) -> Pool:
    """Read and cut a condition's images. `patient_numbers` carries the numbering from one condition to the next."""
    findings = Findings(frames.skipped)
    if frames.manifest:
        findings.unused_columns = frames.manifest.unused_columns
        findings.listed_conditions = frames.manifest.conditions
        findings.used_conditions = {row.condition for row in frames.rows}
    frame_origins, regions, frame_of_region = _cut_all(frames, size, rng, findings, shifts)
    _check_manifest(frames, frame_origins)
    frame_patients = identify_patients(frame_origins, frames.settings.group, frames.named_pairs)
    findings.numbered_alike = frames.settings.group == "patient" and numbered_alike(frame_origins, frame_patients)
    numbers = [patient_numbers.setdefault(patient.key, len(patient_numbers)) for patient in frame_patients]
    origins = [frame_origins[index] for index in frame_of_region]
    patients = np.array(numbers)[frame_of_region]
    names = sorted({name for region in regions for name in region.truth})
    return Pool(
        images=np.stack([region.pixels for region in regions]),
        present=np.array([origin.present for origin in origins]),
        patients=patients,
        places=np.array([region.place for region in regions]),
        image_numbers=_number_images(regions, origins, patients, frames),
        identities=np.array([_identity(region, origin) for region, origin in zip(regions, origins, strict=True)]),
        frame_indices=np.array(frame_of_region),
        shifts=np.array([region.shift for region in regions]),
        locations=np.array([_location(origin) for origin in origins], float),
        pairs=np.array([origin.pair for origin in origins]) if origins[0].pair else None,
        padding=_padding(regions),
        truth={name: np.array([region.truth.get(name, np.nan) for region in regions]) for name in names},
        named_pairs=frames.named_pairs,
        numbers_slices=bool(frames.manifest and frames.manifest.numbers_slices),
        frame_counts=Counter(zip(frame_patients, (origin.present for origin in frame_origins), strict=True)),
        findings=findings,
    )


def _check_manifest(frames: Frames, origins: list[Origin]) -> None:
    """The checks of a manifest that need to know whose its files are."""
    manifest = frames.manifest
    if not manifest or not manifest.spare_columns:
        return
    if frames.settings.group == "patient" and manifest.guessed_patients:
        refuse_split_patients(origins, manifest.guessed_patients)
    patients = {origin.row.number: origin.patient for origin in origins if origin.row and origin.patient}
    # One name for all is an anonymiser's, and accounts for nothing.
    are_named = len(patients) == len(frames.rows) and len(set(patients.values())) > 1
    manifest.spare_columns.refuse_structure(patients if are_named else None)


def _identity(region: Region, origin: Origin) -> str:
    return "" if _is_blank(region) else f"{origin.fingerprint} {region.centre}"


def _location(origin: Origin) -> list[float]:
    row = origin.row
    position = [row.truth.get(axis, -1) if row else -1 for axis in PLANE_AXES]
    return [-1 if row is None or row.frame is None else row.frame, *position]


def _cut_all(
    frames: Frames, size: Shape | None, rng: np.random.Generator, findings: Findings, shifts: Shifts
) -> tuple[list[Origin], list[Region], list[int]]:
    """Each frame's origin, every region, and the frame that each region was cut from."""
    settings = frames.settings
    if size is None and (settings.regions or settings.tile):
        raise InputError("Cutting regions needs image.size.")
    geometry = Geometry(size) if size else None
    full_name = cache(Path.resolve)
    origins: list[Origin] = []
    regions: list[Region] = []
    frame_of_region = []
    for frame in frames:
        geometry = geometry or frame.scan.geometry
        if max(geometry.shape) > limits.IMAGE_SIDE:
            raise InputError(
                f"{frame.scan.path} is past the limit of {limits.IMAGE_SIDE} pixels a side. Cut regions from it."
            )
        findings.add(frame.scan)
        findings.was_cut |= is_cut(settings, frame.scan.geometry, geometry)
        for region in cut_regions(frame, settings, geometry, rng, shifts.get(len(origins), {})):
            # What lies around the anatomy is no background for a signal.
            padded_tile = settings.tile and region.padding is not None
            if not settings.ready_made and (padded_tile or _is_blank(region)):
                findings.blank_regions += 1
                continue
            regions.append(region)
            frame_of_region.append(len(origins))
        path = frame.scan.path
        origins.append(Origin.of(frame, str(full_name(path)), str(full_name(path.parent))))
        if len(regions) * geometry.pixels > limits.PIXELS_IN_MEMORY:
            raise InputError(
                f"One condition's imported images are past the limit of {limits.PIXELS_IN_MEMORY:,} pixels."
            )
    if not regions:
        raise InputError("The files gave no images of the size asked for.")
    return origins, regions, frame_of_region


def _is_blank(region: Region) -> bool:
    return bool(region.pixels.min() == region.pixels.max())


def _number_images(regions: list[Region], origins: list[Origin], patients: Array, frames: Frames) -> Array:
    """A number for each distinct image. Only named pairs may use one twice."""
    first_uses: dict[object, int] = {}
    numbers = np.arange(len(regions))
    for index, (region, origin) in enumerate(zip(regions, origins, strict=True)):
        identity: object = hashlib.sha1(region.pixels.data).digest()
        if frames.settings.jitter:
            identity = (origin.fingerprint, region.centre)  # Shifting an image doesn't make it another.
        first = first_uses.setdefault(identity, index)
        if first == index or _is_blank(region):
            continue
        twins = f"{origin.description} holds the same image as {origins[first].description}"
        if not frames.named_pairs:
            raise InputError(f"{twins}. Each image can be used once, unless the pairs are named.")
        if origin.present != origins[first].present:
            raise InputError(f"{twins}, but only one of them is said to have a signal.")
        if patients[index] != patients[first]:
            raise InputError(
                f'{twins}, but they count as different patients. Correct the patients, or set group = "image".'
            )
        numbers[index] = first
    return numbers


def _padding(regions: list[Region]) -> Array | None:
    if all(region.padding is None for region in regions):
        return None
    unpadded = np.zeros(regions[0].pixels.shape, bool)
    return np.stack([unpadded if region.padding is None else region.padding for region in regions])
