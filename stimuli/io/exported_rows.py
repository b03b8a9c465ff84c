"""An .npz or .mat file that `export` wrote, read as a manifest of its own images."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.geometry import Shape
from readerlab.core.types import Values
from readerlab.protocols.signals import is_absent
from readerlab.stimuli.io.archives import CLASSES, exported_groups
from readerlab.stimuli.io.reading import format_module, naming_file
from readerlab.stimuli.io.rows import Row
from readerlab.stimuli.io.scan import SetOfVolumes

ARCHIVES = {".npz": "numpy_files", ".mat": "matlab"}


def exported_rows(path: Path, parameters: list[str], ndim: int) -> list[Row]:
    """The rows that describe an exported archive. Its patients come with its images."""
    with naming_file(path):
        shapes = format_module(ARCHIVES[path.suffix.lower()]).array_shapes(path)
        groups = exported_groups(shapes)
        if not groups:
            raise InputError("`readerlab export` did not write it. Name its arrays with `present` and `absent`.")
        if ndim == 2 and len(shapes[f"{groups[0]}/present"]) > 3:
            raise SetOfVolumes("it holds volumes. Set image.size = [slices, rows, columns].")
        rows = [row for group in groups for row in _rows_of_group(path, shapes, group, parameters)]
    return [replace(row, number=number) for number, row in enumerate(rows, 1)]


def _rows_of_group(path: Path, shapes: dict[str, Shape], group: str, parameters: list[str]) -> Iterator[Row]:
    archive = format_module(ARCHIVES[path.suffix.lower()])

    def columns(prefix: str, names: list[str]) -> Values:
        stored = [name for name in names if f"{group}/{prefix}{name}" in shapes]
        return {name: archive.load_array(path, f"{group}/{prefix}{name}").ravel() for name in stored}

    described = columns("", ["name", "case", "present_case", "absent_case"])
    condition = described["name"].item() if "name" in described else group
    in_whole_pairs = "present_case" not in described
    truth, lesions = columns("true_", parameters), columns("lesion_", [*parameters, "case", "image"])
    lesions_of_image = defaultdict(list)
    for index, case in enumerate(lesions.get("case", [])):
        key = "absent" if "image" in lesions and lesions["image"][index] else "present"
        lesions_of_image[case, key].append(_values_at(lesions, index, parameters))

    for key in CLASSES:
        cases = described.get(f"{key}_case", described["case"]).astype(int).tolist()
        images_per_case, own_truth = 1, truth
        if in_whole_pairs:
            images_per_case = math.prod(shapes[f"{group}/{key}"]) // math.prod(shapes[f"{group}/present"])
        else:
            own_truth = {name: values for name, values in truth.items() if is_absent(name) == (key == "absent")}
        for frame in range(len(cases) * images_per_case):
            index = frame // images_per_case
            pair = str(cases[index]) if in_whole_pairs else None
            row = Row(0, f"{path.name}#{group}/{key}", key == "present", condition, pair=pair, frame=frame)
            if not lesions:
                yield replace(row, truth=_values_at(own_truth, index, parameters))
            elif own := lesions_of_image[cases[index], key]:
                yield from (replace(row, present=True, truth=lesion) for lesion in own)
            else:
                yield replace(row, present=False)


def _values_at(columns: Values, index: int, names: list[str]) -> dict[str, float]:
    values = {name: float(columns[name][index]) for name in names if name in columns}
    return {name: value for name, value in values.items() if not math.isnan(value)}
