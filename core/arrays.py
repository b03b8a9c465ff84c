"""Dictionaries of arrays."""

from collections.abc import Sequence

import numpy as np

from readerlab.core.types import Values


def grouped(arrays: Values, prefix: str) -> Values:
    return {name.removeprefix(f"{prefix}/"): values for name, values in arrays.items() if name.startswith(f"{prefix}/")}


def joined(parts: Sequence[Values]) -> Values:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def prefixed(prefix: str, arrays: Values) -> Values:
    return {f"{prefix}/{name}": values for name, values in arrays.items()}
