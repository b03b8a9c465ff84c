"""One image on one pair of axes. A volume is drawn as three orthogonal views through a point, to scale."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from readerlab.analysis.matching import lesion_radii
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array, Values
from readerlab.stimuli.display import Window

SIGNAL_COLOUR = "#009E73"
VOLUME_LAYOUT = "Each volume is shown as a slice, with cuts across the slices beside it and below it."

_MOST_PIXELS = 1024
"""Along a side of a picture. Larger images are thinned."""

Point = Mapping[str, float]


@dataclass(frozen=True)
class _View:
    """A plane of an image, and where it is drawn, in pixel widths."""

    across: str
    down: str
    left: float = 0.0
    top: float = 0.0


class ImageViews:
    """Draws an image, and then rings and crosses at positions within it.

    A volume is cut through the point `through`, or through its middle along any axis that the point lacks.
    """

    def __init__(self, axes: Axes, image: Array, geometry: Geometry, window: Window, through: Point) -> None:
        self.axes = axes
        self._sides = dict(zip(geometry.axes, geometry.pixel_sides, strict=True))
        self._spans = {axis: geometry.length(axis) * side for axis, side in self._sides.items()}
        self._cuts = {
            axis: int(np.clip(round(through.get(axis, middle)), 0, geometry.length(axis) - 1))
            for axis, middle in zip(geometry.axes, geometry.centre, strict=True)
        }
        self._margin = max(self._spans["x"], self._spans["y"]) / 20
        self._views = [_View("x", "y")]
        if geometry.has_depth:
            self._views.append(_View("z", "y", left=self._spans["x"] + self._margin))
            self._views.append(_View("x", "z", top=self._spans["y"] + self._margin))
        for view in self._views:
            self._draw(view, image, window)
        width = max(view.left + self._spans[view.across] for view in self._views)
        height = max(view.top + self._spans[view.down] for view in self._views)
        axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], frame_on=False)
        if geometry.has_depth:
            axes.text(width, height, f"z = {self._cuts['z']}", ha="right", va="bottom", fontsize=7)

    def _draw(self, view: _View, image: Array, window: Window) -> None:
        plane = image[tuple(slice(None) if axis in (view.across, view.down) else at for axis, at in self._cuts.items())]
        if view.across == "z":
            plane = plane.T
        elif view.down == "z":
            plane = plane[::-1]  # Axial slices count towards the head, which belongs at the top.
        steps = [math.ceil(length / _MOST_PIXELS) for length in plane.shape]
        extent = (view.left, view.left + self._spans[view.across], view.top + self._spans[view.down], view.top)
        grey = window.grey(plane[:: steps[0], :: steps[1]])
        self.axes.imshow(grey, cmap="gray", vmin=0, vmax=255, extent=extent, interpolation="none")

    def _place(self, view: _View, point: Point) -> tuple[float, float]:
        across, down = [(point.get(axis, np.nan) + 0.5) * self._sides[axis] for axis in (view.across, view.down)]
        return view.left + across, view.top + (self._spans["z"] - down if view.down == "z" else down)

    def ring(self, lesion: Point) -> None:
        """A ring just outside a lesion, so as not to hide it. It is dotted in a view that misses the lesion."""
        size = np.nan_to_num(
            lesion_radii({name: np.array([value]) for name, value in lesion.items()}), nan=self._margin
        )
        for view in self._views:
            centre = self._place(view, lesion)
            if np.isnan(centre).any():
                continue
            others = [axis for axis in self._cuts if axis not in (view.across, view.down) and axis in lesion]
            is_cut = all(
                (abs(lesion[axis] - self._cuts[axis]) - 0.5) * self._sides[axis] <= size[0] / 2 for axis in others
            )
            style = "-" if is_cut else ":"
            ring = Circle(
                centre, size[0] + self._margin, fill=False, color=SIGNAL_COLOUR, linewidth=1.2, linestyle=style
            )
            self.axes.add_patch(ring)

    def cross(self, mark: Point, colour: str) -> None:
        """A cross in every view, wherever the mark lies along the axis that the view lacks."""
        for view in self._views:
            self.axes.plot(*self._place(view, mark), "+", color=colour, markersize=6, scalex=False, scaley=False)


def lesions_by_trial(lesions: Values, trials: list[int], image: int = 0) -> dict[int, list[Point]]:
    """The lesions that have a position, in one image of each of some trials, from a study's long table."""
    by_trial: dict[int, list[Point]] = {trial: [] for trial in trials}
    table = pd.DataFrame(lesions)
    if {"x", "y"} <= set(table):
        for _, lesion in table[table["trial"].isin(trials) & (table["image"] == image)].iterrows():
            by_trial[int(lesion["trial"])].append(lesion.dropna().to_dict())
    return by_trial


def points_to_cut_through(lesions: list[Point], geometry: Geometry) -> list[Point]:
    """A volume is drawn once for each of its lesions, and any other image once."""
    return lesions if geometry.has_depth and lesions else [{}]
