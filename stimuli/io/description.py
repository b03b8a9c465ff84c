"""What was understood of the user's files, in words. A study keeps them, so they name no file and no patient."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from readerlab.core.geometry import Geometry
from readerlab.core.text import counted, listed
from readerlab.core.types import Array, Range
from readerlab.stimuli.io.findings import Findings
from readerlab.stimuli.io.patients import Grouping
from readerlab.stimuli.io.pool import Pool
from readerlab.stimuli.io.scan import same_size

_NOTABLE_TILT_DEGREES = 1


@dataclass(frozen=True)
class ImportedCondition:
    """A condition whose images come from files, once its trials are arranged."""

    pool: Pool
    main_lineups: Array
    vacant: Array
    """True for the place in those beside each image that has no partner."""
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
        shown = self.main_lineups[~self.vacant]
        return len(np.unique(self.pool.image_numbers[shown])) < shown.size

    @property
    def spare_images(self) -> int:
        """The number of images that are in no trial."""
        return len(self.pool.images) - self.all_trials * self.main_lineups.shape[1] + int(self.vacant.sum())

    @property
    def is_limited_by_one_class(self) -> bool:
        """Whether pairs take every image of the smaller class, and leave some of the larger."""
        smaller, larger = sorted([self.pool.present.sum(), (~self.pool.present).sum()])
        return bool(self.main_lineups.shape[1] == 2 and self.all_trials == smaller < larger and self.spare_images)


def describe_imports(conditions: list[ImportedCondition]) -> list[str]:
    """Sentences on the conditions that use files."""
    findings = [condition.pool.findings for condition in conditions]
    return [
        *_counts(conditions),
        *_factors(findings),
        *_lesions(conditions),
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
    volumes = [condition.geometry for condition in conditions if condition.geometry.is_volume]
    what = f"{counted(images, 'volume')} of {volumes[0]}" if volumes else counted(images, "image")
    sentences = [f"{what} from {counted(patients, 'patient')}, in {counted(len(conditions), 'condition')}."]
    spare = sum(condition.spare_images for condition in conditions)
    if spare:
        sentences.append(f"The trials leave {counted(spare, 'image')} unused.")
    if any(condition.is_limited_by_one_class for condition in conditions):
        sentences.append('One class has fewer images. With task.kind = "rating", the others would be read too.')
    for condition in conditions:
        if condition.vacant.any() and not condition.pool.counts_lesions:
            present, absent = (~condition.vacant).sum(axis=0)
            sentences.append(f"Readers rate {counted(present, 'image')} with a signal and {absent:,} without.")
    return _distinct(sentences)


def _factors(findings: list[Findings]) -> list[str]:
    factors = [f"{name} ({listed(dict.fromkeys(one.levels[name] for one in findings))})" for name in findings[0].levels]
    return [f"The factors are {', '.join(factors)}."] if factors else []


def _lesions(conditions: list[ImportedCondition]) -> list[str]:
    sentences = []
    for condition in conditions:
        pool = condition.pool
        if pool.lesions is None:
            continue
        with_lesions = int(pool.present.sum())
        without = len(pool.present) - with_lesions
        lesions = counted(len(pool.lesions["image"]), "lesion")
        sentences.append(
            f"The manifest lists {lesions} in {counted(with_lesions, 'image')}, and {without:,} with none."
        )
    return _distinct(sentences)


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
    if Grouping.REGION in groupings:
        sentences.append("Each region counts as a patient of its own, so the results hold only for these scans.")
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
    if sentences := _cases_across_factors(conditions):
        return sentences
    if any(np.isin(first, other).any() for other in others):
        return ["The conditions share patients, but their cases don't match one for one."]
    return ["The conditions' cases are not matched, as nothing says that they share patients."]


def _cases_across_factors(conditions: list[ImportedCondition]) -> list[str]:
    """Which factors' levels show the same cases, where conditions have either the same patients or none in common."""
    alike = defaultdict(list)
    for condition in conditions:
        alike[condition.patients.tobytes()].append(condition)
    patients = np.concatenate([np.unique(group[0].patients) for group in alike.values()])
    factors = [name for name in conditions[0].pool.findings.levels if not name.startswith("signal.")]
    if len(np.unique(patients)) < len(patients) or not factors:
        return []

    def varies(name: str, group: list[ImportedCondition]) -> bool:
        return len({condition.pool.findings.levels[name] for condition in group}) > 1

    paired = [name for name in factors if any(varies(name, group) for group in alike.values())]
    apart = [name for name in factors if name not in paired and varies(name, conditions)]
    sentences = [f"Cases are the same across {listed(paired)}."] if paired else []
    if apart:
        sentences.append(
            f"Cases count as independent across {listed(apart)}. If a factor's levels are made from the same scans, "
            "list it in same_scans."
        )
    return sentences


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
    padded = sum(found.padded_images for found in findings)
    if padded:
        sentences.append(f"{counted(padded, 'image')} padded up to image.size.")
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
    tilt = max(found.tilt_degrees for found in findings)
    if tilt >= _NOTABLE_TILT_DEGREES:
        sentences.append(
            f"Some slices are stacked at a slant of up to {tilt:.0f} degrees, as from a tilted gantry. They are shown "
            "as they were taken, so shapes and distances across slices are sheared. Resample them to undo that."
        )
    return sentences


def _pixel_sizes(conditions: list[ImportedCondition]) -> list[str]:
    sentences = []
    for condition in conditions:
        in_files, spacing = list(condition.pool.findings.spacings), condition.geometry.spacing_mm
        if condition.geometry.has_depth and not spacing:
            sentences.append("The files don't give a voxel's sides, so it counts as a cube. State image.pixel_mm.")
        if not in_files or not spacing:
            continue
        if len(spacing) == 2 and spacing[0] == spacing[1]:
            noun, size = "Pixels", f"{spacing[0]:.4g} mm wide"
        else:
            noun = "Voxels" if condition.geometry.is_volume else "Pixels"
            size = f"{' by '.join(f'{side:.4g}' for side in spacing)} mm ({', '.join(condition.geometry.axes)})"
        if all(all(map(same_size, sides, spacing)) for sides in in_files):
            sentences.append(f"{noun} are {size}.")
        else:
            spans = [_span(sides) for sides in np.transpose(in_files)]
            separator = ", by " if any(" to " in span for span in spans) else " by "
            said = spans[0] if len(set(spans)) == 1 else separator.join(spans)
            sentences.append(f"{noun} count as {size}, as stated, though the files say {said} mm.")
    return _distinct(sentences)


def _span(sides: Array) -> str:
    return " to ".join(_distinct(f"{side:.4g}" for side in (sides.min(), sides.max())))


def _own_window(findings: list[Findings]) -> list[str]:
    windows: Counter[Range] = sum((found.windows for found in findings), Counter())
    if not windows:
        return []
    (low, high), _ = windows.most_common(1)[0]
    which = "own" if len(windows) == 1 else "most common"
    return [f"The files' {which} window is display.window = {high - low:.6g}, display.level = {(low + high) / 2:.6g}."]
