"""Presses and drags on an image as actions that place, move and size marks."""

from __future__ import annotations

import math
from typing import Any, Literal

from readerlab.experiment.events import Mouse
from readerlab.experiment.places import Placement
from readerlab.experiment.screens import Field, NewMark, Outline, TrialScreen

Action = dict[str, Any]

DRAG_PIXELS = 4
"""A hand moves less than this in a plain click."""
_REACH_PIXELS = 12
"""A press this near a mark's centre takes hold of it, and one within half of this from its outline, of that."""


def distance(start: Mouse, end: Mouse) -> float:
    """In screen pixels."""
    return math.hypot(end.x - start.x, end.y - start.y)


def slices_away(outline: Outline, slice_index: int) -> int | None:
    """How far an outline's own slice is from this one, or None if it isn't shown here."""
    away = abs(round(outline["position"].get("z", slice_index)) - slice_index)
    return away if away <= outline["depth"] else None


def position_values(mark: Field | NewMark, place: dict[str, float]) -> dict[str, float]:
    """A place in an image, by the names of a mark's parameters."""
    return {name: place[axis] for axis, name in mark["position_names"].items()}


def set_values(field: int, values: dict[str, float], dragging: bool = False) -> Action:
    """The action for values that were given with the mouse."""
    return {"kind": "set", "field": field, "values": values, "dragging": dragging, "move_on": True}


def mark_on(image: int, screen: TrialScreen) -> int | None:
    """The field that a click on an image sets: the mark in focus, else the first that is unfinished."""
    fields = screen["fields"]
    marks = [index for index, field in enumerate(fields) if field["image"] == image and field["kind"] == "mark"]
    if screen["focus"] in marks:
        return screen["focus"]
    unfinished = [index for index in marks if len(fields[index]["values"]) < len(fields[index]["names"])]
    return next(iter(unfinished + marks), None)


class Marking:
    """One press on an image, and any drag that follows. A drag sizes a mark, or moves one that it took hold of."""

    def __init__(self, press: Mouse, image: int) -> None:
        self.press, self.image = press, image
        self._drag: Literal["size", "move"] | None = None
        self._field: int | None = None
        """The mark that the drag changes. It is None for a free mark, which is then the one in focus."""
        self._centre: tuple[float, float] = press.x, press.y
        """Where the mark was on screen when the drag began."""
        self._has_left_press = False
        self._has_changed = False

    def begin(self, screen: TrialScreen, placement: Placement, slice_index: int) -> list[Action]:
        """What the press does. It does nothing if the image takes no mark now, and can then choose it instead."""
        place = placement.to_image(self.press.x, self.press.y) | {"z": slice_index}
        if screen["new_mark"]:
            held = self._take_hold(screen, placement, slice_index)
            if held is not None:
                return [{"kind": "select", "field": held}]
            action = {"kind": "add", "values": position_values(screen["new_mark"], place)}
        else:
            self._field = mark_on(self.image, screen)
            if self._field is None:
                return []
            action = set_values(self._field, position_values(screen["fields"][self._field], place))
        self._drag, self._has_changed = "size", True
        return [action]

    def follow(self, mouse: Mouse, screen: TrialScreen, placement: Placement, slice_index: int) -> list[Action]:
        """What dragging to a screen pixel does."""
        self._has_left_press |= distance(self.press, mouse) >= DRAG_PIXELS
        if not self._has_left_press:
            return []
        # If the press only chose the image, dragging on shows that it was meant as a mark too.
        actions = [] if self._drag else self.begin(screen, placement, slice_index)
        index = mark_in_focus(screen) if screen["new_mark"] else self._field
        if index is None or index >= len(screen["fields"]):
            return actions
        mark = screen["fields"][index]
        if self._drag == "move":
            x, y = self._centre[0] + mouse.x - self.press.x, self._centre[1] + mouse.y - self.press.y
            values = position_values(mark, placement.to_image(x, y) | {"z": slice_index})
        elif mark["size_name"]:
            radius = math.dist(self._centre, (mouse.x, mouse.y)) / placement.zoom
            values = {mark["size_name"]: radius / mark["radius_per_size"]}
        else:
            return actions
        actions.append(set_values(index, values, dragging=self._has_changed))
        self._has_changed = True
        return actions

    def _take_hold(self, screen: TrialScreen, placement: Placement, slice_index: int) -> int | None:
        """The nearest free mark that the press is on. Its outline sizes it, and anywhere inside moves it."""
        held, nearest = None, math.inf
        for index, field in enumerate(screen["fields"]):
            outline = field["outline"]
            if field["kind"] != "mark" or not outline or slices_away(outline, slice_index) is None:
                continue
            centre, radius = placement.to_screen(outline["position"]), outline["radius"] * placement.zoom
            away = math.dist(centre, (self.press.x, self.press.y))
            if away <= max(radius + _REACH_PIXELS / 2, _REACH_PIXELS) and away < nearest:
                held, nearest, self._centre = index, away, centre
                self._drag = "size" if away > max(radius - _REACH_PIXELS / 2, _REACH_PIXELS / 2) and radius else "move"
        return held


def mark_in_focus(screen: TrialScreen) -> int | None:
    """The field of the mark that has the focus, or of the free mark whose rating has it."""
    fields, focus = screen["fields"], screen["focus"]
    if focus is None or fields[focus]["kind"] == "mark":
        return focus
    number = fields[focus]["mark"]
    marks = (index for index, field in enumerate(fields) if field["kind"] == "mark" and field["mark"] == number)
    return None if number is None else next(marks, None)
