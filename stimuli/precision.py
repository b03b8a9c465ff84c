"""Whether the images can hold what a protocol asks for, in single precision and in slices of their thickness."""

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.backgrounds import Flat
from readerlab.stimuli.model import ImageModel

_COARSEST_STEP = 0.02
"""The step between neighbouring pixel values, as a fraction of the faintest thing that they must hold.

At this step, rounding adds 0.003% to the noise's variance, and changes a Gaussian signal's energy by under 1%.
"""
_NOISE_REACH = 6
"""No pixel's noise goes much past this many SDs."""


def check_precision(model: ImageModel, images: Array) -> None:
    """Refuse a condition whose pixel values are so large that rounding would distort its signal, noise or texture.

    `images` are a few that the model made. Imported images are used as they are, and pass.
    """
    if model.condition.images or not images.size:
        return
    for signal in model.signals:
        signal.require_seen_by_slices()
        # Not in the schema, which must accept the protocol of any study that was ever stored.
        if signal.is_multiplicative and model.condition.background == Flat():
            raise InputError("A multiplicative signal needs a background to multiply. Set background.level.")
    largest = float(max(images.max(), -images.min()))
    if not np.isfinite(largest):
        raise InputError("Some pixels are not finite numbers. Look for a size near 0, or an enormous amplitude.")
    # The signal goes in before the noise, so that only the values beneath the noise round it.
    level = max(largest - _NOISE_REACH * model.gaussian_variance**0.5, 0.0)
    step = float(np.spacing(np.float32(level)))

    features = _feature_sizes(model, level)
    if not features:
        return
    faintest = min(features, key=lambda name: features[name])
    if step > _COARSEST_STEP * features[faintest]:
        raise InputError(
            f"Pixel values near {level:.3g} are stored in steps of {step:.3g}, which is too coarse for {faintest} of "
            f"{features[faintest]:.3g}. Bring background.level nearer to 0, or make that feature stronger."
        )


def _feature_sizes(model: ImageModel, level: float) -> dict[str, float]:
    """The size in pixel values of each thing that the images should show."""
    noise_variance = model.gaussian_variance + (model.poisson_gain or 0) * level
    sizes = {
        "the noise's SD": noise_variance**0.5,
        "the background's variation": model.condition.background.variation,
    }
    for name, signal in (("the signal's peak", model.signal), ("the absent signal's peak", model.absent_signal)):
        if signal is None:
            continue
        # An amplitude of either sign may have a median of 0, so the larger quartile stands for it.
        amplitude = np.abs(signal.priors["amplitude"].quantile(np.array([0.25, 0.75]))).max()
        peak = float(amplitude * np.abs(signal.patch(signal.typical)).max())
        sizes[name] = peak * level if signal.is_multiplicative else peak
    return {name: size for name, size in sizes.items() if size > 0}
