"""What a processing step adds to the time of the user's own function, on 200 pairs of 128x128 images.

The step's time includes its copies and its checks. Each figure is the least CPU time of several runs.
"""

import time
from collections.abc import Callable

import numpy as np
from scipy import ndimage
from skimage.restoration import denoise_tv_chambolle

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


def cpu_seconds(work: Callable[[Array], Array], images: Array) -> float:
    start = time.process_time()
    work(images)
    return time.process_time() - start


def main() -> None:
    images = api.generate(PROTOCOL).images.reshape(-1, 128, 128)
    for name, function in FUNCTIONS.items():
        with api.load_plugins({"mine": function}):
            times = [(cpu_seconds(function, images), cpu_seconds(new_step(), images)) for _ in range(RUNS)]
        alone, step = np.min(times, axis=0)
        print(f"{name}: {alone:.3f} s alone, {step:.3f} s as a step, {step / alone - 1:+.1%}")


if __name__ == "__main__":
    main()
