"""Regions cut from the user's images, with their truth and an anonymous patient number."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.sheets import TRUTH_WORDS, read_sheet
from readerlab.core.types import Array, Values
from readerlab.protocols.backgrounds import RealBackground
from readerlab.protocols.imports import ImportedImages
from readerlab.stimuli.io.reading import Scan, read_scans, require_size

PARAMETERS = ("x", "y", "amplitude", "sigma", "radius", "aspect", "angle", "frequency", "phase", "exponent")
_SYNONYMS = {"path": "file", "filename": "file", "file_name": "file", "image": "file", "label": "truth"}
_SYNONYMS |= dict.fromkeys(("group", "patient_id", "patientid", "subject"), "patient")


@dataclass
class Pool:
    images: Array
    present: Array
    patients: Array
    places: Array
    """Which of the protocol's regions each image is. A trial shows one place, so that anatomy gives no hint."""
    truth: Values


@dataclass
class _Frame:
    scan: Scan
    number: int
    present: bool
    patient: str | None
    truth: dict[str, float] = field(default_factory=dict)


def _from_files(patterns: Sequence[Path] | None, present: bool) -> Iterator[_Frame]:
    for scan in read_scans(patterns or ()):
        for number in range(len(scan.frames)):
            yield _Frame(scan, number, present, scan.patient)


def _from_manifest(path: Path, with_truth: bool, parameters: Collection[str]) -> Iterator[_Frame]:
    names = ["file", "patient", *_SYNONYMS]
    sheet = read_sheet(path, [*names, "truth", "frame", *parameters], [name for name in names if name != "label"])
    for other, name in _SYNONYMS.items():
        if name not in sheet:
            sheet.frame = sheet.frame.rename(columns={other: name})
    files = sheet.text("file")
    sheet.refuse(files.isna(), "file is blank.")
    present = np.zeros(len(files))
    if with_truth or "truth" in sheet:
        present = sheet.filled("truth", TRUTH_WORDS)
        sheet.refuse(~np.isin(present, (0, 1)), "but must be 0 or 1.", "truth")
    patients = sheet.text("patient") if "patient" in sheet else None
    if patients is not None:
        sheet.refuse(patients.isna(), "patient is blank.")
    frames = sheet.numbers("frame") if "frame" in sheet else np.full(len(files), np.nan)
    # Only named parameters are read: any other column could identify a patient.
    truth = {name: sheet.numbers(name) for name in parameters if name in sheet}
    scaling = [sheet.filled(name) for name in ("slope", "intercept") if "slope" in sheet]
    scans, last = [], None
    for row in np.flatnonzero(with_truth | (present == 0)):
        if files[row] != last:
            scans, last = list(read_scans([path.parent / files[row].replace("\\", "/")])), files[row]
            for scan in scans:
                # A PNG has nowhere to keep its scaling, so an export's manifest does.
                if scan.path.suffix.lower() == ".png" and scaling:
                    scan.frames = (scaling[0][row] * scan.frames.astype(float) + scaling[1][row]).astype(np.float32)
        known = {name: float(values[row]) for name, values in truth.items() if not np.isnan(values[row])}
        for scan in scans:
            numbers = range(len(scan.frames))
            if not np.isnan(frames[row]) and frames[row] not in numbers:
                sheet.refuse(np.arange(len(files)) == row, f"but {last} has frames 0 to {numbers[-1]}.", "frame")
            for number in numbers if np.isnan(frames[row]) else [int(frames[row])]:
                patient = scan.patient if patients is None else patients[row].casefold()
                yield _Frame(scan, number, bool(present[row]), patient, known)


def _corners(
    frame: _Frame, settings: ImportedImages | RealBackground, size: tuple[int, int], rng: np.random.Generator
) -> Iterator[tuple[int, int, int, dict[str, float]]]:
    """Each region's place, top row, left column and truth."""
    height, width = frame.scan.frames.shape[1:]
    if isinstance(settings, RealBackground) and settings.tile:
        (x0, x1), (y0, y1) = settings.within or ((0, width - 1), (0, height - 1))
        tops, lefts = range(int(y0), int(y1) - size[0] + 2, size[0]), range(int(x0), int(x1) - size[1] + 2, size[1])
        yield from ((0, top, left, {}) for top, left in itertools.product(tops, lefts))
        return
    for place, region in enumerate(settings.regions or [{}]):
        truth = frame.truth | region
        if (height, width) == size and not settings.regions:
            yield place, 0, 0, truth
            continue
        if not ({"x", "y"} <= set(truth) or settings.jitter):
            # Cutting unasked could lose the signal.
            require_size(frame.scan, size, "the study's, with no regions to cut,")
        truth = {"x": (width - 1) / 2, "y": (height - 1) / 2} | truth
        down, right = rng.integers(-settings.jitter, settings.jitter + 1, 2)
        top, left = (int(np.floor(truth[axis] - (side - 1) / 2 + 0.5)) for axis, side in zip("yx", size, strict=True))
        yield place, top + down, left + right, truth


def load_pool(
    settings: ImportedImages | RealBackground,
    size: tuple[int, int] | None,
    rng: np.random.Generator,
    patient_numbers: dict[str, int],
    estimate: Collection[str] = (),
) -> Pool:
    """Read and cut the images. `patient_numbers` carries the numbering from one condition to the next."""
    imported = isinstance(settings, ImportedImages)
    named = getattr(settings, "pairing", None) == "order"
    if settings.manifest:
        frames = _from_manifest(settings.manifest[0], imported, {*PARAMETERS, *estimate})
    elif isinstance(settings, ImportedImages):
        frames = itertools.chain(_from_files(settings.present, True), _from_files(settings.absent, False))
    else:
        frames = _from_files(settings.files, False)
    if size is None and (settings.regions or getattr(settings, "tile", False)):
        raise InputError("Cutting regions needs image.size.")
    images, rows, seen = [], [], dict[bytes, str]()
    for frame in frames:
        pixels, path = frame.scan.frames[frame.number], frame.scan.path
        size = size or pixels.shape
        if max(size) > limits.IMAGE_SIDE:
            raise InputError(f"{path} is past the limit of {limits.IMAGE_SIDE} pixels a side. Cut regions from it.")
        own = f"{path.resolve()} {hashlib.sha1(pixels).hexdigest()}"
        key = {"patient": frame.patient or own, "file": str(path.resolve()), "image": own}[settings.group]
        patient = patient_numbers.setdefault(key, len(patient_numbers))
        for place, top, left, truth in _corners(frame, settings, size, rng):
            region = pixels[max(top, 0) : top + size[0], max(left, 0) : left + size[1]].copy()
            if region.shape != size or min(top, left) < 0:
                raise InputError(f"{path}: a {size[0]}x{size[1]} region at x = {left}, y = {top} runs off the image.")
            if not imported and region.min() == region.max():
                continue  # Padding around the anatomy is no background.
            where = f"{path} (frame {frame.number})"
            if (twin := seen.get(fingerprint := hashlib.sha1(region).digest())) and region.min() < region.max() and not named:
                raise InputError(f"{where} holds the same image as {twin}. Each image can be used once.")
            seen[fingerprint] = where
            offsets = {"x": left, "y": top}
            images.append(region)
            rows.append((frame.present, patient, place, {k: v - offsets.get(k, 0) for k, v in truth.items()}))
            if len(images) * region.size > limits.PIXELS_IN_MEMORY:
                raise InputError(
                    f"One condition's imported images are past the limit of {limits.PIXELS_IN_MEMORY:,} pixels."
                )
    if not images:
        raise InputError("The files gave no images of the size asked for.")
    present, patients, places, truths = zip(*rows, strict=True)
    names = sorted({name for truth in truths for name in truth})
    values = {name: np.array([truth.get(name, np.nan) for truth in truths]) for name in names}
    return Pool(np.stack(images), np.array(present), np.array(patients), np.array(places), values)
