"""The step that calls a user's function, and the checks on what comes back."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from readerlab.core.geometry import Geometry
from readerlab.core.plugins import PluginError, find
from readerlab.core.torch_models import is_tensor, is_torch_model, torch_output
from readerlab.core.types import Array
from readerlab.stimuli.processing.base import ProcessingStep

_TOLERANCE = 1e-3
"""Two results for one image may differ by this fraction of its range, since a GPU's sums don't repeat exactly."""
_ROUNDING = 1e-6
"""And by this fraction of its largest value."""


class UsersFunction(ProcessingStep):
    """Calls the plug-in `name` on a batch of images, with `options` as keyword arguments.

    How images fall into batches is no part of a study's design, so an image's result must depend on that image alone.
    The first batch is used to check this.
    """

    def __init__(self, geometry: Geometry, name: str, options: Mapping[str, Any]) -> None:
        super().__init__(geometry)
        self.name = name
        self.options = options
        self._checked_alone = False
        self._checked_in_a_batch = False

    def apply(self, images: Array) -> Array:
        processed = self._call(images)
        is_batch = len(images) > 1
        if not self._checked_alone or (is_batch and not self._checked_in_a_batch):
            # The function may write its next result into the same array.
            processed = processed.copy()
            for index in {0, len(images) - 1}:
                self._check_repeats(images[index], processed[index])
            self._checked_alone = True
            self._checked_in_a_batch = is_batch
        return processed

    def _call(self, images: Array) -> Array:
        plugin = find(self.name)
        if not callable(plugin.target):
            raise self._error("is not a function. A step needs one that takes a batch of images and returns them.")
        with plugin.running():
            result = self._result(plugin.target, images)
        try:
            processed = np.asarray(result)
        except (ValueError, TypeError, RuntimeError):
            raise self._error(
                f"returned a {type(result).__name__} that is not one array. It must return the processed images alone."
            ) from None

        if processed.dtype.kind not in "biuf":
            what = f"an array of {processed.dtype}" if processed.ndim else f"{result!r:.40}"
            raise self._error(f"returned {what}. It must return the processed images, as an array of real numbers.")
        if processed.shape != images.shape:
            layout = "(image, slice, row, column)" if self.geometry.is_volume else "(image, row, column)"
            raise self._error(
                f"was given an array of shape {images.shape}, which is {layout}, and returned one of shape "
                f"{processed.shape}. It must keep the shape."
            )
        with np.errstate(over="ignore"):
            processed = processed.astype(np.float32, copy=False)
        if not np.isfinite(processed).all():
            count = np.count_nonzero(~np.isfinite(processed))
            raise self._error(
                f"returned NaN or infinity in {count:,} of {processed.size:,} pixels. The images that it was given "
                f"ran from {images.min():.4g} to {images.max():.4g}."
            )
        return processed

    def _result(self, target: Any, images: Array) -> Any:
        # With copies, the function is free to change what it is given.
        images, options = images.copy(), deepcopy(self.options)
        result = torch_output(target, images[:, None], options) if is_torch_model(target) else target(images, **options)
        if not is_tensor(result):
            return result
        has_channel_axis = result.shape[:2] == (len(images), 1) and result.ndim == images.ndim + 1
        return (result[:, 0] if has_channel_axis else result).detach().cpu().float().numpy()

    def _check_repeats(self, image: Array, in_batch: Array) -> None:
        alone = self._call(image[None])[0].copy()
        if _agree(alone, in_batch):
            return
        if not _agree(alone, self._call(image[None])[0]):
            raise self._error(
                "gave two different results for one image, so the study could not be made again. Put a network in "
                "eval() mode, and seed any random numbers from each image's own pixels."
            )
        raise self._error(
            "gave one result for an image alone, and another for it in a batch. The first axis counts separate images: "
            "don't filter along it, scale by the whole batch, or draw one run of random numbers for the whole batch."
        )

    def _error(self, fault: str) -> PluginError:
        return PluginError(f"The plug-in '{self.name}' {fault}")


def _agree(first: Array, second: Array) -> bool:
    allowed = _TOLERANCE * np.ptp(first) + _ROUNDING * np.abs(first).max()
    return bool(np.abs(first - second).max() <= allowed)
