"""The rows of a manifest: choosing a condition's own, and gathering those that list one image's lesions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.text import listed
from readerlab.protocols.factors import Level
from readerlab.stimuli.io.exported import Scaling
from readerlab.stimuli.io.patterns import spellings_of

Lesion = dict[str, float]
"""A lesion's true parameters: its position, and any others."""


@dataclass(frozen=True)
class Row:
    """One row of a manifest. What it leaves unsaid is None."""

    number: int
    file: str
    present: bool | None
    condition: str | None = None
    patient: str | None = None
    pair: str | None = None
    frame: int | None = None
    scaling: Scaling | None = None
    spacing_mm: tuple[float, ...] | None = None
    truth: dict[str, float] = field(default_factory=dict)
    levels: dict[str, Level] = field(default_factory=dict)
    """Its level of each factor."""
    lesions: tuple[Lesion, ...] | None = None
    """For free response, those of all the rows of its image."""
    patient_as_written: str | None = None
    """`patient` is the form in which two spellings of one name are equal."""


def rows_with_levels(rows: list[Row], select: Mapping[str, Level], manifest: Path) -> list[Row]:
    """The rows that have some levels. Factors that aren't the manifest's are passed over."""
    for name, level in select.items():
        if name not in rows[0].levels:
            continue
        words = dict.fromkeys(str(row.levels[name]) for row in rows)
        spellings = spellings_of(level, set(words))
        if not spellings:
            raise InputError(f"{manifest} has no rows with {name} = {level} here. The levels are: {listed(words)}.")
        rows = [row for row in rows if str(row.levels[name]) in spellings]
    return rows


def with_lesions_gathered(rows: list[Row], geometry: Geometry, manifest: Path) -> list[Row]:
    """One row for each image, which has all of its lesions. Rows that give no positions stay as they are."""
    signals = [row for row in rows if row.present]
    if not signals or "x" not in signals[0].truth:
        return rows
    missing = [axis for axis in geometry.axes if axis not in signals[0].truth]
    if missing:
        raise InputError(f"{manifest} needs a column `{missing[0]}`, since marks are matched to lesions by position.")
    by_image: dict[object, list[Row]] = {}
    for row in rows:
        by_image.setdefault((row.file, row.frame, row.pair), []).append(row)
    return [_as_one_row(own_rows, geometry, manifest) for own_rows in by_image.values()]


def _as_one_row(rows: list[Row], geometry: Geometry, manifest: Path) -> Row:
    first = rows[0]
    positions = set()
    for row in rows:
        position = tuple(row.truth.get(axis) for axis in geometry.axes)
        if row.present != first.present:
            problem = "say that one image has lesions and has none"
        elif row.patient != first.patient:
            problem = "give one image to different patients"
        elif position in positions:
            problem = "list one image, and repeat a lesion or its absence"
        else:
            positions.add(position)
            continue
        raise InputError(f"{manifest}: rows {first.number} and {row.number} {problem}.")
    if not first.present:
        return replace(first, lesions=())
    # A cut is aimed at the middle of the lesions.
    spans = {axis: [row.truth[axis] for row in rows] for axis in geometry.axes}
    middle = {axis: (min(values) + max(values)) / 2 for axis, values in spans.items()}
    return replace(first, truth=middle, lesions=_weighted(rows, manifest))


def _weighted(rows: list[Row], manifest: Path) -> tuple[Lesion, ...]:
    """The rows' lesions, whose weights sum to 1. They are equal where the rows have none, or only zeros."""
    weights = [row.truth["weight"] for row in rows if "weight" in row.truth]
    if len(weights) not in (0, len(rows)) or any(weight < 0 for weight in weights):
        raise InputError(
            f"{manifest}, row {rows[0].number}: give every lesion of this image a weight of 0 or more, or none of them."
        )
    if not any(weights):
        weights = [1.0] * len(rows)
    return tuple(row.truth | {"weight": weight / sum(weights)} for row, weight in zip(rows, weights, strict=True))
