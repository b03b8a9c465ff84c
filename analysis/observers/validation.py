"""Checks on what estimators are given. Whatever is wrong raises `InputError`, which is a `ValueError`."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d

from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import Shape
from readerlab.core.types import Array

_MOST_PIXELS_IN_DOUBLE = 2**26
"""Whole numbers become double precision, unless they are so many that memory matters more."""


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def as_images(X: Any, shape: Shape | None = None, estimator_name: str = "the observer") -> Array:
    """A stack of images, without copying. Flat rows become images of `shape`, or square ones, or stay one row high.

    Pixels aren't checked for NaN here: see `finite`.
    """
    images = X
    # On small images scikit-learn's checks take as long as a whole fit, so a plain stack is spared them.
    if not (type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim >= 3 and X.size):
        with _as_input_error():
            images = check_array(X, allow_nd=True, ensure_all_finite=False)
    if images.dtype not in (np.float32, np.float64):
        images = images.astype(np.float64 if images.size <= _MOST_PIXELS_IN_DOUBLE else np.float32)
    if images.ndim == 2:
        pixels = images.shape[1]
        if shape is None:
            side = math.isqrt(pixels)
            shape = (side, side) if side**2 == pixels else (1, pixels)
        if pixels != math.prod(shape):
            raise InputError(
                f"X has {pixels} features, but {estimator_name} is expecting {math.prod(shape)} features as input: "
                f"one for each pixel of an image shaped {tuple(shape)}."
            )
        return images.reshape(len(images), *shape)
    if shape is None and images.ndim > 4:
        raise InputError(
            f"Expected images shaped (images, rows, columns) or (images, slices, rows, columns), not {images.shape}."
        )
    if shape is not None and images.shape[1:] != tuple(shape):
        raise InputError(f"Expected images shaped (images, {', '.join(map(str, shape))}), not {images.shape}.")
    return images


def encode_labels(y: Any, count: int) -> tuple[Array, Array]:
    """The two labels in order, and for each of `count` samples whether it has the greater one.

    Labels that are all 0 are taken as the lesser of 0 and 1, since some observers can learn from absent images alone.
    """
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    labels = _binary_labels(y)
    if len(labels) != count:
        raise InputError(f"y holds {len(labels)} labels, but there are {count} samples.")
    classes = np.unique(labels)
    if len(classes) == 1:
        if classes[0] != 0:
            raise InputError("y holds only one class. Give samples of both.")
        classes = np.array([0, 1], classes.dtype)
    return classes, labels == classes[1]


def _binary_labels(y: Any) -> Array:
    if type(y) is np.ndarray and y.dtype.kind in "bi" and y.ndim == 1 and len(np.unique(y)) == 2:
        return y  # Spared scikit-learn's checks, as in `as_images`.
    with _as_input_error():
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        kind = type_of_target(labels, input_name="y", raise_unknown=True)
    if kind != "binary":
        raise InputError(f"Only binary classification is supported. The type of the target is {kind}.")
    return labels


def patient_numbers(patients: Any, count: int) -> Array:
    """A number for the patient of each of `count` images, from any names or numbers."""
    if np.shape(patients) != (count,):
        raise InputError(
            f"patients must name one patient for each of {count} images, not be shaped {np.shape(patients)}."
        )
    return np.unique(np.asarray(patients).astype(str), return_inverse=True)[1]


def finite(values: Array) -> Array:
    """The values, if none is NaN or infinite. Checking what comes out of images is far cheaper than checking pixels."""
    if not np.isfinite(values).all():
        raise InputError("The images hold NaN or infinite values.")
    return values


def as_finite_array(name: str, value: Any, shape: Shape | None = None) -> Array:
    """A parameter as an array of numbers, spread over `shape` if one is given."""
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number or an array of numbers.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinite values.")
    if shape is None:
        return array
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise InputError(f"{name} must be one number or an image shaped {shape}, not {array.shape}.") from None


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a parameter that isn't one of some words."""
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)


def require_number(name: str, value: Any, *, positive: bool = False, most: float = math.inf) -> None:
    """Refuse a parameter that isn't a finite number from 0 to `most`. If `positive`, 0 is refused too."""
    is_number = isinstance(value, Real) and math.isfinite(value)
    if not is_number or not 0 <= value <= most or (positive and value == 0):
        lower = "above 0" if positive else "of 0 or more"
        upper = f" and at most {most:g}" if math.isfinite(most) else ""
        raise InputError(f"{name} must be a number {lower}{upper}, not {value!r}.")


def require_integer(name: str, value: Any, least: int, most: int) -> None:
    """Refuse a parameter that isn't a whole number within limits."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")


def require_instance(name: str, value: Any, kind: type) -> None:
    """Refuse a parameter of the wrong class."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be of class {kind.__name__}, not {type(value).__name__}.")


def random_generator(random_state: Any) -> np.random.Generator:
    """The generator that a `random_state` parameter asks for."""
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(f"random_state must be None, a whole number or a generator, not {random_state!r}.") from None
