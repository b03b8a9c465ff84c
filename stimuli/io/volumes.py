"""Making one volume of single slices, and putting DICOM's slices in order of their positions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.scan import Scan, Slicing, check_pixel_count

_GAP_TOLERANCE = 0.2
"""How far a slice may be from where it belongs, as a fraction of the distance between two. Positions are rounded."""


def joined_slices(slices: Iterable[Scan]) -> Scan:
    """Files of one slice each as one volume, in the order given. It takes the name of their folder."""
    scans: list[Scan] = []
    for scan in slices:
        scans.append(scan)
        _require_alike(scan, scans[0])
        try:
            check_pixel_count((len(scans), scan.geometry.pixels))
        except InputError as error:
            raise InputError(f"{scan.path.parent}: {error}") from None
    first = scans[0]
    if len(scans) == 1:
        return first
    padding = None
    if any(scan.padding is not None for scan in scans):
        unpadded = np.zeros(first.frames.shape, bool)
        padding = np.concatenate([unpadded if scan.padding is None else scan.padding for scan in scans], axis=1)
    frames = np.concatenate([scan.frames[0] for scan in scans])[np.newaxis]
    volume = replace(first, path=first.path.parent, frames=frames, padding=padding)
    if first.slicing is None:
        # Other formats' slices don't say how far apart they are.
        return replace(volume, patients=None, spacing_mm=None)
    slicings = [scan.slicing or Slicing(None, None, None) for scan in scans]
    slicing = replace(
        first.slicing,
        depths_mm=_joined([one.depths_mm for one in slicings]),
        corners_mm=_joined([one.corners_mm for one in slicings]),
        instances=_joined([one.instances for one in slicings]),
    )
    return replace(volume, slicing=slicing)


def _joined(parts: list[Array | None]) -> Array | None:
    """Something of each slice, if they all give it."""
    given = [part for part in parts if part is not None]
    return np.concatenate(given) if len(given) == len(parts) else None


def _require_alike(scan: Scan, first: Scan) -> None:
    if scan.frames.shape != first.frames.shape:
        difference = f"is {scan.geometry.plane}, but {first.path.name} is {first.geometry.plane}"
    elif scan.orientation != first.orientation or not np.allclose(_directions(scan), _directions(first), atol=0.01):
        difference = f"lies in another plane than {first.path.name}"
    else:
        return
    raise InputError(f"{scan.path} {difference}, so they can't be slices of one volume. Move it to another folder.")


def _directions(scan: Scan) -> Array:
    return np.eye(3) if scan.slicing is None or scan.slicing.directions is None else scan.slicing.directions


def in_slice_order(scan: Scan) -> Scan:
    """A DICOM volume in the standard view, with the distance between its slices. Other volumes are so already."""
    slicing = scan.slicing
    if slicing is None:
        return scan
    frames, padding, directions = np.asarray(scan.frames), scan.padding, slicing.directions
    gaps = np.diff(slicing.depths_mm) if slicing.depths_mm is not None else np.array([])
    if (gaps < 0).all() and gaps.size and directions is not None:
        directions = directions * [1, 1, -1]  # The frames keep their numbers, and turning reverses them.
    elif (gaps < 0).any() and (gaps > 0).any():
        order = np.argsort(np.append(0, gaps.cumsum()))
        frames = frames[:, order]
        padding = None if padding is None else padding[:, order]

    orientation = Orientation() if directions is None else Orientation.of_axes(directions)
    gap_mm = _gap_mm(slicing)
    return replace(
        scan,
        frames=np.ascontiguousarray(orientation.turn(frames)),
        padding=None if padding is None else orientation.turn(padding),
        spacing_mm=orientation.swapped((gap_mm, *scan.spacing_mm)) if gap_mm and scan.spacing_mm else None,
        orientation=orientation,
    )


def _gap_mm(slicing: Slicing) -> float | None:
    """The distance between slices. A volume with one missing, or with several at one place, is refused."""
    if slicing.depths_mm is None or len(slicing.depths_mm) < 2:
        return slicing.stated_gap_mm
    depths = np.sort(slicing.depths_mm)
    gaps = np.diff(depths)
    if np.isclose(gaps, 0, atol=1e-4).any():
        raise InputError(
            f"several of its slices lie at {depths[gaps.argmin()]:g} mm, as copies, phases or echoes do. "
            "Put each volume's files in a folder of their own."
        )
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    odd = np.abs(gaps - usual).argmax()
    if abs(gaps[odd] - usual) > _GAP_TOLERANCE * usual:
        raise InputError(
            f"its slices are {usual:.4g} mm apart, but after the one at {depths[odd]:g} mm comes a gap of "
            f"{gaps[odd]:.4g} mm. Add any that is missing, or resample the volume evenly."
        )
    off_grid = np.abs(depths - np.linspace(depths[0], depths[-1], len(depths))).max()
    if off_grid > _GAP_TOLERANCE * usual:
        raise InputError(
            f"its slices are from {gaps.min():.4g} to {gaps.max():.4g} mm apart, so one distance for all would "
            f"misplace some by {off_grid:.2g} mm. Resample the volume evenly."
        )
    return float(gaps.mean())
