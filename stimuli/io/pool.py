"""All of the regions that one condition's files give, with their truth and anonymous patient numbers."""

from __future__ import annotations

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Shape
from readerlab.core.types import Array, Values
from readerlab.protocols.backgrounds import RealBackground
from readerlab.stimuli.io.cutting import Region, cut_regions, is_tiled
from readerlab.stimuli.io.findings import Findings
from readerlab.stimuli.io.frames import Frames
from readerlab.stimuli.io.patients import Grouping, Origin, Patient, identify_patients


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
    pairs: Array | None
    """The manifest's name for each image's pair."""
    padding: Array | None
    truth: Values
    named_pairs: bool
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
            pairs=None if self.pairs is None else self.pairs[order],
            padding=None if self.padding is None else self.padding[order],
            truth={name: values[order] for name, values in self.truth.items()},
        )


def load_pool(frames: Frames, size: Shape | None, rng: np.random.Generator, patient_numbers: dict[str, int]) -> Pool:
    """Read and cut a condition's images. `patient_numbers` carries the numbering from one condition to the next."""
    findings = Findings(frames.skipped)
    if frames.manifest:
        findings.unused_columns = frames.manifest.unused_columns
        findings.listed_conditions = frames.manifest.conditions
        findings.used_conditions = {row.condition for row in frames.rows}
    frame_origins, regions, frame_of_region = _cut_all(frames, size, rng, findings)
    frame_patients = identify_patients(frame_origins, frames.settings.group, frames.named_pairs)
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
        pairs=np.array([origin.pair for origin in origins]) if origins[0].pair else None,
        padding=_padding(regions),
        truth={name: np.array([region.truth.get(name, np.nan) for region in regions]) for name in names},
        named_pairs=frames.named_pairs,
        frame_counts=Counter(zip(frame_patients, (origin.present for origin in frame_origins), strict=True)),
        findings=findings,
    )


def _cut_all(
    frames: Frames, size: Shape | None, rng: np.random.Generator, findings: Findings
) -> tuple[list[Origin], list[Region], list[int]]:
    """Each frame's origin, every region, and the frame that each region was cut from."""
    settings = frames.settings
    if size is None and (settings.regions or is_tiled(settings)):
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
        for region in cut_regions(frame, settings, geometry, rng):
            # What lies around the anatomy is no background for a signal.
            padded_tile = is_tiled(settings) and region.padding is not None
            if isinstance(settings, RealBackground) and (padded_tile or _is_blank(region)):
                findings.blank_regions += 1
                continue
            regions.append(region)
            frame_of_region.append(len(origins))
        origins.append(Origin.of(frame, str(full_name(frame.scan.path))))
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
        if frames.settings.jitter and region.centre:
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
