"""Which slice of a DICOM series a user's number means. It may count by position or by instance number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.stimuli.io.scan import Scan


def slices_as_counted(slices: Sequence[Scan], order: str | None, word: str) -> list[Scan]:
    """Single slices, given in order of position, in the `order` in which a manifest's column `word` counts them."""
    if slices[0].instance is None:
        return list(slices)
    instances = np.array([scan.instance for scan in slices], float)
    return [slices[place] for place in _places(instances, order, slices[0].path.parent, word)]


def with_z_counted(scan: Scan, order: str | None) -> Scan:
    """A volume whose `orientation` takes a z that counts its slices in this `order` to the slice that is shown."""
    if scan.slicing is None or scan.slicing.instances is None:
        return scan
    steps = np.diff(_places(scan.slicing.instances, order, scan.path, "z"))
    if (steps > 0).all():
        return scan
    if not (steps < 0).all():
        raise _cannot_count(scan.path, "z")
    return replace(scan, orientation=replace(scan.orientation, reverse_slices=not scan.orientation.reverse_slices))


def _places(instances: Array, order: str | None, series: Path, word: str) -> Array:
    """Each counted slice's place among the positions, given the instance number at each position."""
    by_position = np.arange(len(instances))
    if order == "position":
        return by_position
    if len(np.unique(instances)) < len(instances):  # They are missing, or all alike.
        if order == "instance":
            raise _cannot_count(series, word)
        return by_position
    by_instance = np.argsort(instances)
    if order is None and not np.array_equal(by_instance, by_position):
        raise InputError(
            f"{series}: its instance numbers don't rise with its slices' positions, so {word} could count in either "
            f'order. Beside the files, set z_order = "instance" if {word} = 0 is the first image, as most viewers show '
            'it, or z_order = "position" if it counts as ITK does, which in an ordinary axial scan is from the feet.'
        )
    return by_instance


def _cannot_count(series: Path, word: str) -> InputError:
    return InputError(
        f"{series}: its instance numbers don't follow its slices' positions, so they can't give {word}. "
        'Count the slices in order of position, and set z_order = "position".'
    )
