"""What is known of a batch's images beside their pixels: their lesions, and whose they are."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from readerlab.core.disk import replacing
from readerlab.core.errors import DamagedStudy
from readerlab.core.types import Array, Values
from readerlab.protocols.signals import ABSENT_PREFIX
from readerlab.stimuli.lesions import lesions_of_trials
from readerlab.study.record import Batch

_PLACE = ("trial", "image")
"""The columns of the lesion table that say where a lesion is."""
_PARAMETER = "lesion_"
"""On disk, starts the name of each other column, which holds a true parameter."""
_PREFIX_OF_IMAGE = {0: "", 1: ABSENT_PREFIX}


@dataclass(frozen=True)
class Cases:
    """The truth about some trials.

    On disk, the signals are the long table that `lesions` gives.

    Attributes
    ----------
    truth : dict of ndarray
        Each true parameter's value on each trial. Those of the absent class's signal start with `phi_`. Where an
        image may have any number of signals, this holds only the first image's number, as `count`.
    patients : ndarray or None
        (trial, alternative): an anonymous number for each image's patient, where images come from files.
    image_numbers : ndarray or None
        (trial, alternative): a number for each image, where some are shown in several trials.
    counted_lesions : dict of ndarray or None
        The long table, where an image may have any number of signals. Read it through `lesions`.
    vacant : ndarray or None
        (trial, alternative): True for the place beside each image that has no partner. None is as if all were False.
    """

    truth: Values
    patients: Array | None = None
    image_numbers: Array | None = None
    counted_lesions: Values | None = None
    vacant: Array | None = None

    @property
    def lesions(self) -> Values:
        """A row for each signal: its `trial` from 0, its `image` within the trial, and each of its parameters."""
        if self.counted_lesions is None:
            return _lesion_table(self.truth)
        return self.counted_lesions

    @property
    def signal_counts(self) -> Array | None:
        """(trial, image): the number of signals in each image, where that may be any number."""
        if self.counted_lesions is None:
            return None
        counts = np.zeros((len(self.truth["count"]), 2), int)
        np.add.at(counts, (self.lesions["trial"], self.lesions["image"]), 1)
        return counts

    @cached_property
    def hash(self) -> str:
        """A hash of the contents, which is the same on every machine."""
        return _hash(self._columns())

    @property
    def file_name(self) -> str:
        """Where a study keeps them."""
        return f"cases/{self.hash}.npz"

    def trials(self, start: int, stop: int) -> Cases:
        """Those of some consecutive trials."""
        return Cases(
            {name: values[start:stop] for name, values in self.truth.items()},
            None if self.patients is None else self.patients[start:stop],
            None if self.image_numbers is None else self.image_numbers[start:stop],
            lesions_of_trials(self.counted_lesions, start, stop),
            None if self.vacant is None else self.vacant[start:stop],
        )

    def save(self, path: Path) -> None:
        """Write them as a NumPy archive."""
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, **self._columns())  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path, expected_hash: str) -> Cases:
        """Read them, and check that they are the ones in the study's record."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                columns = dict(archive)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            columns = {}
        if _hash(columns) != expected_hash:
            raise DamagedStudy(
                f"{path} is missing, damaged or another study's. Restore it from a copy, or run `readerlab stimuli` "
                "with the study's protocol to make it again."
            )
        lesions = {name: columns[name] for name in _PLACE}
        lesions |= {name.removeprefix(_PARAMETER): columns[name] for name in columns if name.startswith(_PARAMETER)}
        patients, image_numbers, vacant = columns.get("patients"), columns.get("image_numbers"), columns.get("vacant")
        if "count" in columns:
            return cls({"count": columns["count"]}, patients, image_numbers, lesions, vacant)
        return cls(_truth_by_trial(lesions), patients, image_numbers, vacant=vacant)

    def _columns(self) -> Values:
        lesions = self.lesions
        columns = {name: np.asarray(lesions[name], "<i8") for name in _PLACE}
        for name in sorted(lesions.keys() - _PLACE):
            columns[_PARAMETER + name] = np.asarray(lesions[name], "<f8")
        if self.counted_lesions is not None:
            columns["count"] = np.asarray(self.truth["count"], "<i8")
        if self.patients is not None:
            columns["patients"] = np.asarray(self.patients, "<i8")
        if self.image_numbers is not None:
            columns["image_numbers"] = np.asarray(self.image_numbers, "<i8")
        if self.vacant is not None and self.vacant.any():
            columns["vacant"] = self.vacant
        return columns


def load_cases(folder: Path, batches: Sequence[Batch]) -> Cases:
    """Those of consecutive batches, as one."""
    loaded = [Cases.load(folder / batch.cases, batch.cases_hash) for batch in batches]
    truth = {name: np.concatenate([cases.truth[name] for cases in loaded]) for name in loaded[0].truth}
    patients = _joined([cases.patients for cases in loaded])
    image_numbers = _joined([cases.image_numbers for cases in loaded])
    return Cases(truth, patients, image_numbers, _joined_lesions(loaded), _joined_vacancies(loaded, batches))


def _joined_vacancies(loaded: Sequence[Cases], batches: Sequence[Batch]) -> Array | None:
    if all(cases.vacant is None for cases in loaded):
        return None
    return np.concatenate(
        [
            np.zeros((batch.trials, 2), bool) if cases.vacant is None else cases.vacant
            for cases, batch in zip(loaded, batches, strict=True)
        ]
    )


def _joined_lesions(batches: Sequence[Cases]) -> Values | None:
    tables = []
    first_trial = 0
    for cases in batches:
        if cases.counted_lesions is None:
            return None
        tables.append(cases.lesions | {"trial": cases.lesions["trial"] + first_trial})
        first_trial += len(cases.truth["count"])
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _lesion_table(truth: Values) -> Values:
    trials = max((len(values) for values in truth.values()), default=0)
    images = sorted({int(name.startswith(ABSENT_PREFIX)) for name in truth})
    table = {
        "trial": np.tile(np.arange(trials), len(images)).astype("<i8"),
        "image": np.repeat(images, trials).astype("<i8"),
    }
    blank = np.full(trials, np.nan)
    for parameter in dict.fromkeys(name.removeprefix(ABSENT_PREFIX) for name in truth):
        by_image = [truth.get(_PREFIX_OF_IMAGE[image] + parameter, blank) for image in images]
        table[parameter] = np.concatenate(by_image)
    return table


def _truth_by_trial(lesions: Values) -> Values:
    truth = {}
    for image, prefix in _PREFIX_OF_IMAGE.items():
        rows = lesions["image"] == image
        for name, values in lesions.items():
            if name not in _PLACE and not np.isnan(values[rows]).all():
                truth[prefix + name] = values[rows]
    return dict(sorted(truth.items()))


def _joined(arrays: Sequence[Array | None]) -> Array | None:
    known = [array for array in arrays if array is not None]
    return np.concatenate(known) if known else None


def _hash(columns: Values) -> str:
    contents = hashlib.sha256()
    for name, values in sorted(columns.items()):
        contents.update(f"{name} {values.shape}".encode())
        contents.update(values.tobytes())
    return contents.hexdigest()[:20]
