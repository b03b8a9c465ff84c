"""The images that one condition names, one by one, each with what is known about it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import PLANE_AXES
from readerlab.core.text import name_key
from readerlab.core.types import Array
from readerlab.protocols.backgrounds import RealBackground
from readerlab.protocols.condition import Condition
from readerlab.protocols.factors import NAMED_CONDITIONS
from readerlab.protocols.imports import ImportedImages
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.io.manifest import Manifest, read_manifest
from readerlab.stimuli.io.patterns import factors_in, filled
from readerlab.stimuli.io.reading import SkippedFiles, read_scans
from readerlab.stimuli.io.rows import Lesion, Row, rows_with_levels, with_lesions_gathered
from readerlab.stimuli.io.scan import Scan
from readerlab.stimuli.io.slice_order import slices_as_counted, with_z_counted

FileSettings = ImportedImages | RealBackground

_PIXELS_KEPT = 2**26
"""How much of the stacks that were read is kept, for manifests whose rows go back and forth between them."""


@dataclass(frozen=True)
class Frame:
    """One image of a file, with what its row in a manifest says."""

    scan: Scan
    number: int
    present: bool
    pair: str | None = None
    truth: dict[str, float] = field(default_factory=dict)
    row: Row | None = None

    def __str__(self) -> str:
        return f"{self.scan.path} (frame {self.scan.frame_number(self.number)})"

    @cached_property
    def pixels(self) -> Array:
        """The image, as the file has it."""
        return self.scan.frames[self.number]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the pixels."""
        return hashlib.sha1(self.pixels.data).hexdigest()

    @property
    def lesions(self) -> tuple[Lesion, ...] | None:
        """Those that a manifest lists for free response."""
        return self.row.lesions if self.row else None


def file_settings(condition: Condition) -> FileSettings | None:
    """The table that names a condition's image files, if it has any."""
    if condition.background.from_files:
        return cast(RealBackground, condition.background)
    return condition.images


def settings_key(condition: Condition) -> str:
    """The name of that table in a protocol."""
    return "images" if condition.images else "background"


def manifest_of(condition: Condition) -> Manifest | None:
    """A condition's manifest, if it has one."""
    settings = file_settings(condition)
    if not settings or not settings.manifest:
        return None
    paths = [one.path for pattern in settings.manifest for one in filled(pattern, settings.select)]
    if len(paths) > 1:
        raise InputError("A condition has one manifest. Join the tables into one.")
    columns = [name for name in (*settings.factors, *settings.select) if name not in factors_in(settings.manifest)]
    return read_manifest(paths[0], settings, columns, condition.task, condition.geometry.ndim)


def named_patterns(settings: FileSettings) -> tuple[Path, ...]:
    """Every file, folder or pattern that a table names."""
    if isinstance(settings, ImportedImages):
        return settings.manifest or (*(settings.present or ()), *(settings.absent or ()))
    return settings.manifest or settings.files or ()


def written_name(protocol: Protocol, name: str) -> str:
    """The name in `[conditions]` that a condition has, or that it was swept from."""
    return protocol.swept.get(name, {}).get(NAMED_CONDITIONS, name)


class Frames:
    """A condition's images. Files are read as it is iterated over, since together they may not fit in memory."""

    def __init__(self, protocol: Protocol, name: str) -> None:
        condition = protocol.conditions[name]
        settings = file_settings(condition)
        assert settings
        self.settings = settings
        # Backgrounds are always paired by readerlab.
        self.pairing = condition.images.pairing if condition.images else "random"
        self.ndim = condition.geometry.ndim
        self._protocol_gives_z = _gives_z(condition, settings)
        self.skipped = SkippedFiles()
        self.manifest = manifest_of(condition)
        self.rows: list[Row] = []
        if self.manifest:
            rows = _rows_of(self.manifest, settings.condition, written_name(protocol, name))
            self.rows = self._usable(self.manifest, rows_with_levels(rows, settings.select, self.manifest.path))
            if condition.images and condition.task.has_free_marks:
                self.rows = with_lesions_gathered(self.rows, condition.geometry, self.manifest.path)
        else:
            strays = [name for name in settings.select if name not in factors_in(named_patterns(settings))]
            if strays and not settings.factors:
                raise InputError(f"select.{strays[0]} needs a manifest, or {{{strays[0]}}} in the files' names.")

    def _usable(self, manifest: Manifest, rows: list[Row]) -> list[Row]:
        has_truth = rows[0].present is not None
        if self.settings.ready_made:
            if not has_truth:
                raise InputError(
                    f"{manifest.path} has no column that says which images have a signal. "
                    "Name it 'truth', or add columns.truth = \"NAME\"."
                )
            return rows
        if rows[0].pair is not None and not has_truth:
            raise InputError(
                f"{manifest.path} names pairs, but readerlab pairs backgrounds itself. "
                'Add columns.pair = "ignore", or use [images] for ready-made pairs.'
            )
        return [replace(row, pair=None) for row in rows if not row.present]

    @property
    def named_pairs(self) -> bool:
        """Whether the user says which images make each trial."""
        if self.pairing == "random":
            return False
        return self.pairing == "order" or any(row.pair for row in self.rows)

    def __iter__(self) -> Iterator[Frame]:
        if self.manifest:
            yield from self._from_manifest(self.manifest)
        elif isinstance(self.settings, ImportedImages):
            yield from self._from_files(self.settings.present or (), present=True)
            yield from self._from_files(self.settings.absent or (), present=False)
        else:
            yield from self._from_files(self.settings.files or (), present=False)

    def _from_files(self, patterns: tuple[Path, ...], present: bool) -> Iterator[Frame]:
        for found in [found for pattern in patterns for found in filled(pattern, self.settings.select)]:
            for scan in read_scans(found.path, self.skipped, self.ndim):
                if found.patient:
                    scan.patients = [name_key(found.patient)] * len(scan.frames)
                counted = self._with_z_counted(scan, ())
                for number in range(len(scan.frames)):
                    yield Frame(counted, number, present)

    def _from_manifest(self, manifest: Manifest) -> Iterator[Frame]:
        last_row = {row.file: row.number for row in self.rows}
        signals_have_slices = manifest.frame_column == "slice" and any(
            row.present and row.frame is not None for row in self.rows
        )
        kept: dict[str, list[Scan]] = {}
        for row in self.rows:
            if row.file not in kept:
                if sum(scan.pixels_in_memory for scans in kept.values() for scan in scans) > _PIXELS_KEPT:
                    kept.clear()
                kept[row.file] = list(read_scans(manifest.path.parent / row.file, self.skipped, self.ndim))
            scans = kept.pop(row.file) if row.number == last_row[row.file] else kept[row.file]
            pair = row.pair if self.pairing is None else None
            chosen = _chosen_frames(manifest, row, scans, self.settings.z_order)
            if signals_have_slices and row.present and row.frame is None and len(chosen) > 1:
                raise InputError(
                    f"{manifest.path}, row {row.number}: slice is blank, though other signals have one, so all "
                    f"{len(chosen)} images of {row.file} would count as having a signal. Give a row for each that has."
                )
            for scan, number in chosen:
                counted = self._with_z_counted(_as_the_row_says(scan, row), (row.truth, *(row.lesions or ())))
                yield Frame(counted, number, bool(row.present), pair, row.truth, row)

    def _with_z_counted(self, scan: Scan, places: tuple[Lesion, ...]) -> Scan:
        """How its slices are counted matters only if the protocol, or one of a row's `places`, has a z."""
        if self._protocol_gives_z or any("z" in place for place in places):
            return with_z_counted(scan, self.settings.z_order)
        return scan


def _gives_z(condition: Condition, settings: FileSettings) -> bool:
    """Whether the protocol names slices of the files. A signal that is inserted is right wherever it goes."""
    signals = [condition.signal, condition.absent_signal] if settings.ready_made else []
    if not settings.signal_as_shown and any(getattr(signal, "z", None) for signal in signals):
        return True
    return any("z" in region for region in settings.regions) or len(settings.within or ()) > len(PLANE_AXES)


def _rows_of(manifest: Manifest, stated: str | None, condition: str) -> list[Row]:
    """The rows of one condition: those that the protocol asks for, or else those that bear its name."""
    listed = manifest.conditions
    if stated is None and len(listed) < 2:
        return manifest.rows
    wanted = name_key(stated or condition)
    matching = {name for name in listed if name_key(name) == wanted}
    if stated in listed:
        matching = {stated}
    if not matching:
        raise InputError(
            f"{manifest.path} has no rows for the condition '{stated or condition}'. Its conditions are: "
            f"{', '.join(listed) or 'none'}. Give the protocol's conditions those names, or choose each one's rows "
            'with `condition = "NAME"` beside `manifest`.'
        )
    return [row for row in manifest.rows if row.condition in matching]


def _chosen_frames(manifest: Manifest, row: Row, scans: list[Scan], z_order: str | None) -> list[tuple[Scan, int]]:
    """The frames that a row means, among those of its files."""
    is_one_image = len(scans) == 1 and scans[0].frames.shape[:-2] == (1,)
    if manifest.instance_column and not is_one_image:
        raise InputError(
            f"{manifest.path}: the column '{manifest.instance_column}' seems to hold DICOM's instance numbers, but "
            "slices are counted from 0. Subtract each series' first number, name the column 'slice', and set "
            'z_order = "instance" beside `manifest`.'
        )
    if row.frame is None:
        return [(scan, number) for scan in scans for number in range(len(scan.frames))]
    if all(len(scan.frames) == 1 for scan in scans):
        if len(scans) == 1 and manifest.frame_column == "slice":
            return [(scans[0], 0)]  # The number only records where this image came from.
        # A folder of single images is one volume.
        if len({scan.series for scan in scans}) > 1:
            raise InputError(
                f"{manifest.path}, row {row.number}: {row.file} holds several series, so its "
                f"{manifest.frame_column} could be in any. Name the folder of one series, or the slice's own file."
            )
        _check_frame(manifest, row, len(scans))
        return [(slices_as_counted(scans, z_order, manifest.frame_column)[row.frame], 0)]
    for scan in scans:
        _check_frame(manifest, row, len(scan.frames))
    return [(scan, scan.frame_number(row.frame)) for scan in scans]


def _check_frame(manifest: Manifest, row: Row, count: int) -> None:
    if row.frame not in range(count):
        word = manifest.frame_column
        raise InputError(
            f"{manifest.path}, row {row.number}: {word} is '{row.frame}', but {row.file} has {word}s 0 to {count - 1}."
        )


def _as_the_row_says(scan: Scan, row: Row) -> Scan:
    """A PNG has nowhere to keep its scaling or its pixel size, so a manifest may."""
    if row.scaling and scan.is_png:
        scan = replace(scan, frames=row.scaling.values(np.asarray(scan.frames)))
    if row.spacing_mm:
        scan = replace(scan, spacing_mm=scan.orientation.swapped(row.spacing_mm))
    return scan
