"""The cost of running a user's function as a processing step."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage
from skimage.restoration import denoise_tv_chambolle
from timing import Bench, print_table, shown

from readerlab import api
from readerlab.core.types import Array

PROTOCOL = {"signal": {"sigma": 3}, "noise": {"sigma": 20}}
FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "Gaussian filter, SD 2": lambda images: ndimage.gaussian_filter(images, (0, 2, 2)),
    "3x3 median": lambda images: ndimage.median_filter(images, (1, 3, 3)),
    "total variation": lambda images: np.array([denoise_tv_chambolle(image, 20) for image in images]),
}
RUNS = 5


def new_step() -> Callable[[Array], Array]:
    """A new model each time, so that the check on the first batch is counted."""
    return api.ImageModel.of(PROTOCOL | {"process": [{"kind": "plugin", "name": "mine"}]}).process


def steps(bench: Bench) -> None:
    """What a processing step, with its copies and checks, adds to the time of the user's function on images of 128²."""

    def row(name: str, count: int) -> list[str]:
        function = FUNCTIONS[name]
        images = api.generate(PROTOCOL | {"task": {"trials": count // 2}}).images.reshape(-1, 128, 128)
        with api.load_plugins({"mine": function}):
            # The difference is small, so the two take turns, and the least of each counts.
            times = [[bench.once(partial(work, images)) for work in (function, new_step())] for _ in range(RUNS)]
        alone, step = np.min(times, axis=0)
        return [name, f"{count:,}", shown(alone), f"{step / alone - 1:+.0%}"]

    rows = (row(name, count) for name in FUNCTIONS for count in bench.chosen(40, 400, 4000))
    print_table(["Function", "Images", "Alone", "As a step"], rows)
