"""What is drawn on an image for a signal, or for a reader's estimate of one: its place, size, shape and angle."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from readerlab.experiment.answer import Answer, Item
from readerlab.experiment.pictures import ConditionPictures
from readerlab.experiment.screens import Line, Outline
from readerlab.protocols.profiles import turned
from readerlab.protocols.questions import Question, outline_factor
from readerlab.protocols.signals import ABSENT_PREFIX, bare_name, is_position, is_size

_POINTER = np.array([0.6, 1.4])
"""Where each half of an angle's line starts and ends, in radii. It leaves the signal's middle in view."""
_LEAST_POINTER_RADIUS = 24
"""In screen pixels at the starting zoom, since the direction of a shorter line is hard to judge."""
_AROUND = np.linspace(0, 2 * np.pi, 49)


def answer_outline(answer: Answer, item: Item, source: ConditionPictures) -> Outline | None:
    """All that the reader has set of one signal. It is drawn once, with the first of its items that has a value."""
    questions = answer.task.estimate_questions if item.mark is None else answer.task.mark_questions
    is_absent = item.question.of_absent_signal
    alike = [item._replace(question=question) for question in questions if question.of_absent_signal == is_absent]
    if item != next((other for other in alike if _is_drawn(other.question) and answer.given(other)), None):
        return None
    values = {name: value for other in alike for name, value in answer.given(other).items()}
    outline = estimate_outline(values, source, ABSENT_PREFIX if is_absent else "")
    if item.mark is not None:
        outline["is_round"] = True  # A free mark is sized by dragging its ring.
    return outline


def estimate_outline(values: Mapping[str, float], source: ConditionPictures, prefix: str = "") -> Outline:
    """What it leaves unsaid of the shape is the typical signal's, which tells nothing about any one trial."""
    typical = source.aids.signals[prefix].parameters if prefix in source.aids.signals else {}
    shape = {"aspect": typical.get("aspect", math.nan)} | {bare_name(name): value for name, value in values.items()}
    return _outline(shape, source, pointer_radius=_radius(shape) or _radius(typical))


def true_outline(parameters: Mapping[str, float], source: ConditionPictures) -> Outline | None:
    """For feedback. It has a line only if readers give the angle, and only that line if its place is unknown."""
    asks_angle = "angle" in source.task.estimate
    if not any(map(is_position, parameters)):
        if not (asks_angle and "angle" in parameters):
            return None
        return estimate_outline({"angle": parameters["angle"]}, source)
    return _outline(parameters, source, pointer_radius=_radius(parameters) if asks_angle else None)


def _is_drawn(question: Question) -> bool:
    return question.is_mark or question.size is not None or bare_name(question.names[0]) == "angle"


def _radius(values: Mapping[str, float]) -> float:
    radii = (value * outline_factor(name) for name, value in values.items() if is_size(name) and not math.isnan(value))
    return next(radii, 0.0)


def _outline(values: Mapping[str, float], source: ConditionPictures, pointer_radius: float | None) -> Outline:
    """Along an axis of the plane that `values` leaves out, it is at the usual place."""
    condition, radius = source.condition, _radius(values)
    known = {name: value for name, value in values.items() if not math.isnan(value)}
    position = {axis: place for axis, place in source.usual_place.items() if axis != "z"}
    position |= {name: value for name, value in known.items() if is_position(name)}
    depth = max(condition.display.mark_slices, condition.geometry.spread(radius)[0]) if "z" in position else 0.0

    def line(along: ArrayLike, across: ArrayLike) -> Line:
        # Turning back undoes what the signal's formula does. An angle is physical, and a row may not be a pixel wide.
        right, down = turned((np.asarray(across), np.asarray(along)), -known["angle"])
        x, y = position["x"] + right, position["y"] + down / condition.geometry.pixel_sides[-2]
        return [{"x": column, "y": row} for column, row in np.column_stack([x, y]).round(3).tolist()]

    lines = []
    if "angle" in known and pointer_radius is not None:
        ends = _POINTER * max(pointer_radius, _LEAST_POINTER_RADIUS / condition.zoom)
        lines += [line(ends, 0), line(-ends, 0)]
    is_oval = bool(radius) and "angle" in known and "aspect" in known
    if is_oval:
        lines.append(line(radius * np.cos(_AROUND), radius * known["aspect"] * np.sin(_AROUND)))
    return Outline(position=position, radius=radius, is_round=not is_oval, lines=lines, depth=depth)
