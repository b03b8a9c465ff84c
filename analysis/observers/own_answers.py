"""What a plug-in observer returns, checked and turned into answers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from readerlab.analysis.observations import MOST_MARKS
from readerlab.analysis.observers.answers import Answers, Peaks
from readerlab.core.plugins import PluginError
from readerlab.core.types import Array

RATING = "rating"
UNMARKED = float(np.finfo(np.float32).min)
"""The rating of an image with no mark: below all others, and yet a number that can be averaged."""


def as_answers(plugin: str, output: Any, images: int, estimated: Collection[str]) -> Answers:
    """From ratings alone, from `(ratings, estimates)`, or from one mapping with "rating" among the estimates."""
    ratings = output
    estimates: Any = {}
    if isinstance(output, tuple) and len(output) == 2 and hasattr(output[1], "keys"):
        ratings, estimates = output
    elif isinstance(output, Mapping) or hasattr(output, "columns"):
        if RATING not in output:
            raise PluginError(f"The plug-in '{plugin}' returned named values, but none is named '{RATING}'.")
        ratings, estimates = output[RATING], output
    return Answers(
        _one_for_each(plugin, "ratings", ratings, images),
        {
            name: _one_for_each(plugin, f"estimates of {name}", estimates[name], images)
            for name in estimated
            if name in estimates
        },
    )


def as_marks(plugin: str, output: Any, images: int, axes: Sequence[str], estimated: Collection[str]) -> Answers:
    """From a list of marks for each image. A mark is a mapping with its rating, its position and any estimates."""
    needed = (RATING, *reversed(axes))
    has_lists = isinstance(output, list | tuple) and all(isinstance(marks, list | tuple) for marks in output)
    every_mark = [mark for marks in output for mark in marks] if has_lists else []
    if not has_lists or len(output) != images or not all(_has_keys(mark, needed) for mark in every_mark):
        raise PluginError(
            f"In a free-response study, the plug-in '{plugin}' must return a list of marks for each of its {images} "
            f"images. A mark is a dictionary with {', '.join(needed)}."
        )
    counts = np.array([len(marks) for marks in output])
    if counts.max() > MOST_MARKS:
        raise PluginError(
            f"The plug-in '{plugin}' put {counts.max():,} marks on an image, past the limit of {MOST_MARKS}. "
            "Return only the best."
        )

    def by_image(name: str, blank: float) -> Array:
        table = np.full((images, MOST_MARKS), blank)
        given = np.array([name in mark for mark in every_mark], bool)
        values = np.full(len(every_mark), blank)
        listed = [_from_tensor(mark[name]) for mark in every_mark if name in mark]
        values[given] = _one_for_each(plugin, f"values of {name}", listed, len(listed))
        table[np.arange(MOST_MARKS) < counts[:, None]] = values
        return table

    heights = by_image(RATING, -np.inf)
    parameters = {name: by_image(name, np.nan) for name in dict.fromkeys([*axes, *estimated])}
    best = np.where(counts > 0, heights.max(axis=1), UNMARKED)
    return Answers(best, peaks=Peaks(heights, parameters))


def _has_keys(mark: Any, keys: Sequence[str]) -> bool:
    return isinstance(mark, Mapping) and all(key in mark for key in keys)


def _from_tensor(values: Any) -> Any:
    """A PyTorch tensor may be on a GPU or carry gradients, and NumPy then can't read it."""
    return values.detach().cpu().double().numpy() if hasattr(values, "detach") else values


def _one_for_each(plugin: str, what: str, values: Any, images: int) -> Array:
    array = None if values is None else _as_numbers(_from_tensor(values))
    if array is None:
        raise PluginError(f"The plug-in '{plugin}' returned {what} that are not real numbers: {str(values)[:60]}")
    if array.shape not in ((images,), (images, 1)) and (images, array.shape) != (1, ()):
        raise PluginError(
            f"The plug-in '{plugin}' returned {what} shaped {array.shape} for {images} images. "
            "It must return one number for each image."
        )
    if not np.isfinite(array).all():
        raise PluginError(f"The plug-in '{plugin}' returned {what} that are NaN or infinite.")
    return array.reshape(images)


def _as_numbers(values: Any) -> Array | None:
    try:
        return None if np.iscomplexobj(values) else np.array(values, float)
    except (TypeError, ValueError):
        return None
