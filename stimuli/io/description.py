"""What was understood of the user's files, in words. A study keeps them, so they name no file and no patient."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from readerlab.core.geometry import Geometry
from readerlab.core.text import counted
from readerlab.core.types import Array, Range
from readerlab.stimuli.io.findings import Findings, same_size
from readerlab.stimuli.io.patients import Grouping
from readerlab.stimuli.io.pool import Pool


@dataclass(frozen=True)
class ImportedCondition:
    """A condition whose images come from files, once its trials are arranged."""

    pool: Pool
    main_lineups: Array
    all_trials: int
    """The number of trials, practice included."""
    geometry: Geometry

    @property
    def patients(self) -> Array:
        """(trial, alternative): the patients of the main trials."""
        return self.pool.patients[self.main_lineups]

    @property
    def pairs_within_patients(self) -> bool:
        """Whether most main trials show only one patient's images."""
        return bool(np.mean(np.ptp(self.patients, axis=1) == 0) > 0.5)

    @property
    def reuses_images(self) -> bool:
        """Whether an image is in several main trials."""
        return len(np.unique(self.pool.image_numbers[self.main_lineups])) < self.main_lineups.size

    @property
    def spare_images(self) -> int:
        """The number of images that are in no trial."""
        return len(self.pool.images) - self.all_trials * self.main_lineups.shape[1]


def describe_imports(conditions: list[ImportedCondition]) -> list[str]:
    """Sentences on the conditions that use files."""
    findings = [condition.pool.findings for condition in conditions]
    return [
        *_counts(conditions),
        *_grouping(conditions),
        *_pairs(conditions),
        *_cases_across_conditions(conditions),
        *_left_out(findings),
        *_series(findings),
        *_pixel_sizes(conditions),
        *_own_window(findings),
    ]


def _distinct(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def _counts(conditions: list[ImportedCondition]) -> list[str]:
    images = sum(len(np.unique(condition.pool.image_numbers)) for condition in conditions)
    patients = len(np.unique(np.concatenate([condition.pool.patients for condition in conditions])))
    sentences = [
        f"{counted(images, 'image')} from {counted(patients, 'patient')}, in {counted(len(conditions), 'condition')}."
    ]
    spare = sum(condition.spare_images for condition in conditions)
    if spare:
        sentences.append(f"The trials leave {counted(spare, 'image')} unused.")
    return sentences


def _grouping(conditions: list[ImportedCondition]) -> list[str]:
    groupings = {grouping for condition in conditions for grouping in condition.pool.groupings}
    sentences = []
    if Grouping.STACK in groupings:
        sentences.append(
            'Each stack counts as one patient. If its images are independent, set group = "image". '
            "If a patient has several stacks, list them in a manifest with a patient column."
        )
    if Grouping.FOLDER in groupings:
        sentences.append('Each folder counts as one patient. If its images are independent, set group = "image".')
    if Grouping.SAME_NAME in groupings:
        sentences.append(
            "Stacks or folders of the same name in both classes count as one patient. If they are different "
            "patients, list them in a manifest with a patient column."
        )
    if any(condition.pool.findings.numbered_alike for condition in conditions):
        sentences.append(
            "The two classes' stacks or folders are numbered alike but named differently, and count as different "
            "patients. If a number is one patient, give both the same name, or observers' scores will be too low."
        )
    if Grouping.IMAGE in groupings:
        sentences.append(
            "Each image counts as a patient of its own. If some share one, list them in a manifest with a patient "
            "column."
        )
    return sentences


def _pairs(conditions: list[ImportedCondition]) -> list[str]:
    sentences = []
    if any(condition.pool.named_pairs for condition in conditions):
        sentences.append("The pairs are as they were named, and case n is the nth pair.")
    if any(condition.reuses_images for condition in conditions):
        sentences.append("Some images are in several pairs.")
    if any(condition.pairs_within_patients for condition in conditions):
        sentences.append(
            "Most pairs show two images of one patient. Differences between patients then cancel, so scores on the "
            "pairs can be better than those on the same images rated one by one."
        )
    return sentences


def _cases_across_conditions(conditions: list[ImportedCondition]) -> list[str]:
    first, *others = [condition.patients for condition in conditions]
    if not others:
        return []
    shortest = min(len(patients) for patients in (first, *others))
    if all(np.array_equal(first[:shortest], other[:shortest]) for other in others):
        return ["Each case has the same patients in every condition."]
    if any(np.isin(first, other).any() for other in others):
        return ["The conditions share patients, but their cases don't match one for one."]
    return ["The conditions' cases are not matched, as nothing says that they share patients."]


def _left_out(findings: list[Findings]) -> list[str]:
    sentences = []
    used = {name for found in findings for name in found.used_conditions}
    conditions = _distinct(name for found in findings for name in found.listed_conditions if name not in used)
    if conditions:
        sentences.append(f"The manifest has {counted(len(conditions), 'other condition')}, not used.")
    not_images = {path for found in findings for path in found.skipped.not_images}
    if not_images:
        sentences.append(f"{counted(len(not_images), 'file')} skipped, as not images.")
    scouts = {path for found in findings for path in found.skipped.scouts}
    if scouts:
        sentences.append(f"{counted(len(scouts), 'scout view')} skipped.")
    blank = sum(found.blank_regions for found in findings)
    if blank:
        sentences.append(f"{counted(blank, 'region')} left out, as blank or reaching into padding.")
    return sentences


def _series(findings: list[Findings]) -> list[str]:
    sentences = []
    most = max((len(series) for found in findings for series in found.series.values()), default=0)
    if most > 1:
        sentences.append(
            f"One condition has up to {most} DICOM series of a patient. "
            "If they differ in dose or reconstruction, make a condition of each."
        )
    if any(found.turned for found in findings):
        sentences.append("Volumes were turned to the radiological view. Positions given in their voxels moved along.")
    return sentences


def _pixel_sizes(conditions: list[ImportedCondition]) -> list[str]:
    sentences = []
    for condition in conditions:
        sizes = [size for spacing in condition.pool.findings.spacings for size in spacing]
        pixel_mm = condition.geometry.pixel_mm
        if not sizes:
            continue
        span = " to ".join(_distinct(f"{size:.4g}" for size in (min(sizes), max(sizes))))
        if pixel_mm is None:
            sentences.append(
                f"The files' pixels have sides of {span} mm, but are shown square, and exports have no pixel size."
            )
        elif all(same_size(size, pixel_mm) for size in sizes):
            sentences.append(f"Pixels are {pixel_mm:.4g} mm wide.")
        else:
            sentences.append(f"Pixels count as {pixel_mm:.4g} mm wide, as stated, though the files say {span} mm.")
    return _distinct(sentences)


def _own_window(findings: list[Findings]) -> list[str]:
    windows: Counter[Range] = sum((found.windows for found in findings), Counter())
    if not windows:
        return []
    (low, high), _ = windows.most_common(1)[0]
    which = "own" if len(windows) == 1 else "most common"
    return [f"The files' {which} window is display.window = {high - low:.6g}, display.level = {(low + high) / 2:.6g}."]
