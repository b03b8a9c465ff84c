"""Names for the types that every layer uses."""

import os
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Values = dict[str, Array]
"""Arrays by name, such as each signal parameter's value on each trial."""
Range = tuple[float, float]
"""The lowest and the highest value."""
PathLike = str | os.PathLike[str]
