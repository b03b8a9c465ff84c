"""What a condition's files say beside their pixels."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.types import Range
from readerlab.protocols.factors import Level
from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.reading import SkippedFiles
from readerlab.stimuli.io.scan import Scan, same_size, sides_in_words


@dataclass
class Findings:
    """Facts gathered while a condition's files are read."""

    skipped: SkippedFiles = field(default_factory=SkippedFiles)
    levels: dict[str, Level] = field(default_factory=dict)
    """The condition's level of each factor."""
    unused_columns: list[str] = field(default_factory=list)
    listed_conditions: list[str] = field(default_factory=list)
    """All of the conditions in the manifest."""
    used_conditions: set[str | None] = field(default_factory=set)
    spacings: dict[tuple[float, ...], Path] = field(default_factory=dict)
    """Each pixel spacing that was met, with the first file that had it."""
    units: set[str | None] = field(default_factory=set)
    windows: Counter[Range] = field(default_factory=Counter)
    presets: dict[str, Counter[Range]] = field(default_factory=lambda: defaultdict(Counter))
    """The windows that the files offer under each name."""
    series: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Each DICOM patient's series."""
    orientations: set[Orientation] = field(default_factory=set)
    tilt_degrees: float = 0.0
    """The most by which any volume's slices are stacked at a slant."""
    was_cut: bool = False
    numbered_alike: bool = False
    """Whether the two classes have stacks or folders that differ in name but have the same numbers."""
    blank_regions: int = 0
    padded_images: int = 0

    def add(self, scan: Scan) -> None:
        """Take note of one file."""
        self.units.add(scan.units)
        self.orientations.add(scan.orientation)
        if scan.slicing:
            self.tilt_degrees = max(self.tilt_degrees, scan.slicing.tilt_degrees)
        if scan.spacing_mm:
            self.spacings.setdefault(scan.spacing_mm, scan.path)
        if scan.window:
            self.windows[scan.window] += 1
        for name, window in scan.presets.items():
            self.presets[name][window] += 1
        if scan.series and scan.patients:
            self.series[scan.patients[0]].add(scan.series)

    @property
    def turned(self) -> bool:
        """Whether any volume was turned to the standard view."""
        return bool(self.orientations - {Orientation()})

    @property
    def common_units(self) -> str | None:
        """The units of the pixel values, if every file names the same."""
        return next(iter(self.units)) if len(self.units) == 1 else None

    def window_presets(self) -> dict[str, Range]:
        """The most common of the files' own windows under each name, as the values shown black and white."""
        return {name: windows.most_common(1)[0][0] for name, windows in self.presets.items()}

    def spacing_mm(self) -> tuple[float, ...] | None:
        """The sides of the files' pixels, or None if they state none. A mixture is refused."""
        if not self.spacings:
            return None
        first, *others = self.spacings
        for other in others:
            if not all(map(same_size, first, other)):
                raise InputError(self._why_unlike(first, other))
        # A file's 32-bit 0.7 would otherwise be kept as 0.699999988.
        *slices, row_mm, column_mm = (round(side, 7) for side in first)
        return (*slices, column_mm if same_size(row_mm, column_mm) else row_mm, column_mm)

    def _why_unlike(self, first: tuple[float, ...], other: tuple[float, ...]) -> str:
        path, size, other_size = self.spacings[first], sides_in_words(first), sides_in_words(other)
        if path == self.spacings[other] and path.is_dir():
            return (
                f"{path} holds one series with voxels of {size} mm, and another with {other_size} mm. "
                "Put each series in a folder of its own, and name those that you want."
            )
        return (
            f"{path} has pixels of {size} mm, but {self.spacings[other]} has {other_size} mm, so readers would see "
            "them at different scales. Resample them to one size, or make a condition of each. To treat them all as "
            "one size, state it as image.pixel_mm."
        )

    def refuse_other_order(self, stated_mm: tuple[float, ...]) -> None:
        """Stop if the protocol states the files' own sides, but along the wrong axes."""
        for sides, path in self.spacings.items():
            if all(map(same_size, sorted(sides), sorted(stated_mm))) and not all(map(same_size, sides, stated_mm)):
                raise InputError(
                    f"image.pixel_mm is {sides_in_words(stated_mm)}, but {path} has {sides_in_words(sides)} mm. The "
                    "sides go in the order of image.size, with x last. Leave pixel_mm out to take them from the files."
                )
