"""Reading a condition's files, and gathering the regions that are cut from them into a pool."""

from __future__ import annotations

import hashlib
import itertools
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import PLANE_AXES, Geometry
from readerlab.core.types import Array, Values
from readerlab.protocols.condition import Condition
from readerlab.stimuli.io.cutting import Region, find_regions, is_cut, jitter_of, too_small
from readerlab.stimuli.io.findings import Findings
from readerlab.stimuli.io.frames import Frame, Frames
from readerlab.stimuli.io.patients import (
    Grouping,
    Origin,
    Patient,
    identify_patients,
    numbered_alike,
    refuse_split_patients,
)
from readerlab.stimuli.io.pixel_store import ALL_ZERO, PixelStore, StoredImages
from readerlab.stimuli.io.pool import Pool, Shifts
from readerlab.stimuli.io.processing import FrameProcessing

MOST_IMPORTED_PIXELS = 2**36
"""In one condition, such as 2,600 volumes of 100 by 512 by 512. They wait in a temporary file."""


@dataclass(frozen=True)
class _Cut:
    """A region whose pixels are in the store."""

    region: Region
    frame_index: int
    fingerprint: str | None
    """A hash of its unprocessed pixels. None if they are all alike."""
    image: int
    unprocessed: int
    padding: int
    """These three are offsets in the store."""


def load_pool(
    frames: Frames,
    condition: Condition,
    processing: FrameProcessing,
    rng: np.random.Generator,
    patient_numbers: dict[str, int],
    shifts: Shifts,
) -> Pool:
    """Read and cut a condition's images. `patient_numbers` carries the numbering from one condition to the next."""
    _check_settings(frames, condition)
    cutter = _Cutter(frames, condition)
    for frame, processed in processing(frames):
        cutter.add(frame, processed, rng, shifts)
    if not cutter.cuts or not cutter.geometry:
        raise InputError(cutter.why_no_cuts)

    findings, cuts, shape = cutter.findings, cutter.cuts, cutter.geometry.shape
    _check_manifest(frames, cutter.origins)
    frame_patients = identify_patients(cutter.origins, frames.settings.group, frames.named_pairs)
    findings.numbered_alike = frames.settings.group == "patient" and numbered_alike(cutter.origins, frame_patients)
    patients = _number_patients(frame_patients, cuts, patient_numbers)
    frame_indices = np.array([cut.frame_index for cut in cuts])
    origins = [cutter.origins[index] for index in frame_indices]
    regions = [cut.region for cut in cuts]
    padding = np.array([cut.padding for cut in cuts])
    return Pool(
        images=StoredImages(cutter.store, np.array([cut.image for cut in cuts]), shape),
        unprocessed=StoredImages(cutter.store, np.array([cut.unprocessed for cut in cuts]), shape),
        present=np.array([region.present for region in regions]),
        patients=patients,
        places=np.array([region.place for region in regions]),
        image_numbers=_number_images(cuts, origins, patients, frames),
        identities=np.array([_identity(cut, origin) for cut, origin in zip(cuts, origins, strict=True)]),
        frame_indices=frame_indices,
        shifts=np.array([region.shift for region in regions]),
        locations=np.array([_location(origin, condition.geometry) for origin in origins], float),
        pairs=np.array([origin.pair for origin in origins]) if origins[0].pair else None,
        padding=StoredImages(cutter.store, padding, shape, bool) if (padding != ALL_ZERO).any() else None,
        truth=_as_columns([region.truth for region in regions]),
        lesions=_lesion_table(regions),
        named_pairs=frames.named_pairs,
        numbers_slices=bool(frames.manifest and frames.manifest.numbers_slices),
        frame_counts=Counter(zip(frame_patients, (origin.present for origin in cutter.origins), strict=True)),
        frame_origins=cutter.origins,
        findings=findings,
        misfit=next((region.misfit for region in regions if region.misfit), ""),
    )


def _number_patients(frame_patients: list[Patient], cuts: list[_Cut], numbers: dict[str, int]) -> Array:
    """Each cut's patient. New ones are added to `numbers`, even if all their regions were blank."""
    for patient in frame_patients:
        if patient.grouping is not Grouping.REGION:
            numbers.setdefault(patient.key, len(numbers))
    keys = [frame_patients[cut.frame_index].key_at(cut.region.centre) for cut in cuts]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _check_settings(frames: Frames, condition: Condition) -> None:
    settings = frames.settings
    if condition.image.size is None and (settings.regions or settings.tile):
        raise InputError("Cutting regions needs image.size.")
    if condition.geometry.has_depth and isinstance(condition.image.pixel_mm, float):
        raise InputError(
            "For volumes from files, image.pixel_mm needs all three sides, as [slice, row, column]. "
            "Leave it out to take them from the files."
        )
    if not condition.geometry.is_volume and (settings.jitter_z or any("z" in region for region in settings.regions)):
        raise InputError("A region's `z` and `jitter_z` need volumes. Set image.size = [slices, rows, columns].")
    multiplies = condition.signal and condition.signal.insertion == "multiplicative"
    if settings.subtract_mean and multiplies and not settings.ready_made:
        raise InputError("A multiplicative signal needs the background's mean, so it can't go with subtract_mean.")


class _Cutter:
    """Cuts frames one by one, and keeps no more of them than their regions, in a store."""

    def __init__(self, frames: Frames, condition: Condition) -> None:
        self.settings = frames.settings
        self.geometry = Geometry(condition.image.size) if condition.image.size else None
        self.findings = Findings(frames.skipped)
        if frames.manifest:
            self.findings.unused_columns = frames.manifest.unused_columns
            self.findings.listed_conditions = frames.manifest.conditions
            self.findings.used_conditions = {row.condition for row in frames.rows}
        self.store = PixelStore()
        self.origins: list[Origin] = []
        self.cuts: list[_Cut] = []
        self.why_no_cuts = "The files gave no regions, or only ones that are blank or reach into padding."
        self._full_name = cache(Path.resolve)

    def add(self, frame: Frame, processed: Array, rng: np.random.Generator, shifts: Shifts) -> None:
        """Cut one frame's regions, from its own pixels and from its `processed` ones."""
        scan = frame.scan
        geometry = self.geometry = self.geometry or scan.geometry
        if max(geometry.shape) > limits.IMAGE_SIDE:
            raise InputError(
                f"{scan.path} is past the limit of {limits.IMAGE_SIDE} pixels a side. Cut regions from it."
            )
        self.findings.add(scan)
        self.findings.was_cut |= is_cut(self.settings, scan.geometry, geometry)
        regions = list(find_regions(frame, self.settings, geometry, rng, shifts.get(len(self.origins), {})))
        if any(np.greater(geometry.shape, scan.geometry.shape)):
            self.why_no_cuts = f"{scan.path}: {too_small(scan.geometry, geometry)}"
        elif not regions:
            self.why_no_cuts = f"`within` leaves no room for a {geometry} tile."
        if self.settings.group == "region" and not self.settings.tile:
            _refuse_overlaps(regions, frame)
        for region in regions:
            self._add_region(frame, processed, region, geometry)
        self.origins.append(Origin.of(frame, str(self._full_name(scan.path)), str(self._full_name(scan.path.parent))))
        if len(self.cuts) * geometry.pixels > MOST_IMPORTED_PIXELS:
            raise InputError(f"One condition's imported images are past the limit of {MOST_IMPORTED_PIXELS:,} pixels.")

    def _add_region(self, frame: Frame, processed: Array, region: Region, geometry: Geometry) -> None:
        pixels = np.ascontiguousarray(frame.pixels[region.box])
        padding = None if frame.scan.padding is None else frame.scan.padding[frame.number][region.box]
        if padding is not None and not padding.any():
            padding = None
        is_blank = pixels.min() == pixels.max()
        # What lies around the anatomy is no background for a signal.
        if not self.settings.ready_made and (is_blank or (self.settings.tile and padding is not None)):
            self.findings.blank_regions += 1
            return
        margins = [(0, wanted - length) for wanted, length in zip(geometry.shape, pixels.shape, strict=True)]
        if np.min(margins) < 0:
            raise InputError(f"{frame.scan.path} is {frame.scan.geometry}, too large to be padded to {geometry}.")

        def stored(image: Array) -> int:
            if self.settings.subtract_mean:
                counted = image if padding is None or padding.all() else image[~padding]
                image = image - np.float32(counted.mean(dtype=float))
            return self.store.add(np.pad(image, margins, constant_values=image.min()) if np.any(margins) else image)

        unprocessed = stored(pixels)
        image = unprocessed if processed is frame.pixels else stored(processed[region.box])
        if np.any(margins):
            self.findings.padded_images += 1
            padding = np.pad(np.zeros(pixels.shape, bool) if padding is None else padding, margins, constant_values=1)
        fingerprint = None if is_blank else _fingerprint(pixels, frame)
        padding_offset = ALL_ZERO if padding is None else self.store.add(padding)
        self.cuts.append(_Cut(region, len(self.origins), fingerprint, image, unprocessed, padding_offset))


def _refuse_overlaps(regions: list[Region], frame: Frame) -> None:
    for first, second in itertools.combinations(regions, 2):
        if all(
            one.start < other.stop and other.start < one.stop for one, other in zip(first.box, second.box, strict=True)
        ):
            raise InputError(
                f"{frame.scan.path}: regions {first.place + 1} and {second.place + 1} share pixels, so they are not "
                'independent. Move them apart, or remove group = "region".'
            )


def _fingerprint(pixels: Array, frame: Frame) -> str:
    """That of a region's pixels. A whole frame has been hashed already."""
    return frame.fingerprint if pixels.shape == frame.pixels.shape else hashlib.sha1(pixels.data).hexdigest()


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


def _identity(cut: _Cut, origin: Origin) -> str:
    return f"{origin.fingerprint} {cut.region.centre}" if cut.fingerprint else ""


def _location(origin: Origin, geometry: Geometry) -> list[float]:
    row = origin.row
    if row is None:
        return [-1] * (1 + len(PLANE_AXES))
    depth = row.truth.get("z") if geometry.is_volume else row.frame
    return [-1 if depth is None else depth, *(row.truth.get(axis, -1) for axis in PLANE_AXES)]


def _as_columns(records: list[dict[str, float]]) -> Values:
    names = sorted({name for record in records for name in record})
    return {name: np.array([record.get(name, np.nan) for record in records]) for name in names}


def _lesion_table(regions: list[Region]) -> Values | None:
    if regions[0].lesions is None:
        return None
    counts = [len(region.lesions or ()) for region in regions]
    if not any(counts):
        raise InputError("None of the manifest's lesions lies in any of the regions.")
    lesions = [lesion for region in regions for lesion in region.lesions or ()]
    table = {"image": np.repeat(np.arange(len(regions)), counts)} | _as_columns(lesions)
    # A region may hold only some of its frame's lesions.
    totals = np.bincount(table["image"], table["weight"])[table["image"]]
    equal = 1 / np.repeat(counts, counts)
    return table | {"weight": np.divide(table["weight"], totals, out=equal, where=totals > 0)}


def _number_images(cuts: list[_Cut], origins: list[Origin], patients: Array, frames: Frames) -> Array:
    """A number for each distinct image. Only named pairs may use one twice."""
    first_uses: dict[object, int] = {}
    numbers = np.arange(len(cuts))
    is_jittered = any(jitter_of(frames.settings, frames.ndim))
    for index, (cut, origin) in enumerate(zip(cuts, origins, strict=True)):
        # Shifting an image doesn't make it another.
        identity = (origin.fingerprint, cut.region.centre) if is_jittered else cut.fingerprint
        first = first_uses.setdefault(identity, index)
        if first == index or not cut.fingerprint:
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
