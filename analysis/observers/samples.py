"""Images outside the study, on which the ideal observer learns and compares its methods."""

from __future__ import annotations

import numpy as np

from readerlab.analysis.held_out import patient_folds
from readerlab.analysis.observers.base import LabelledImages
from readerlab.core.seeds import stream
from readerlab.stimuli.model import ImageModel

_PIXELS_IN_A_CLASS = 2**21
_FEWEST_GENERATED = 8
_MOST_GENERATED = 512
_MOST_TRAINING_PAIRS = 1000
_FEWEST_HELD_OUT = 10
"""Of each class. Fewer can't tell two observers apart."""


def generated_sample(model: ImageModel, seed: int) -> LabelledImages:
    """As many pairs as are quick to make. Each background serves both classes, which sharpens comparisons."""
    pixels = _PIXELS_IN_A_CLASS // 2 if model.condition.background.slow_to_draw else _PIXELS_IN_A_CLASS
    pairs = int(np.clip(pixels // model.geometry.pixels, _FEWEST_GENERATED, _MOST_GENERATED))
    rng = stream(seed, "held out")
    return _drawn_pairs(model, pairs, rng, shares_backgrounds=True)


def training_sample(model: ImageModel, seed: int) -> LabelledImages:
    """Independent images, as many as a linear observer is trained on."""
    pixels = _PIXELS_IN_A_CLASS * (2 if model.condition.background.slow_to_draw else 8)
    pairs = int(np.clip(pixels // model.geometry.pixels, _FEWEST_GENERATED, _MOST_TRAINING_PAIRS))
    rng = stream(seed, "linear rival")
    return _drawn_pairs(model, pairs, rng, shares_backgrounds=False)


def _drawn_pairs(model: ImageModel, pairs: int, rng: np.random.Generator, shares_backgrounds: bool) -> LabelledImages:
    assert model.background
    raw = model.unprocessed
    has_signal = np.tile([True, False], pairs)
    images = []
    for is_present in has_signal:
        if is_present or not shares_backgrounds:
            background = model.background.draw(rng)
        signal = raw.signal if is_present else raw.absent_signal
        images.append(raw.compose(background, signal, signal.draw(rng) if signal else {}, rng))
    return LabelledImages(model.process(np.stack(images)), has_signal, classes=np.array([0, 1]))


def split_by_patient(sample: LabelledImages) -> tuple[LabelledImages, LabelledImages] | None:
    """Three quarters of the patients to train on and the rest to hold out, or None if they are too few."""
    is_held_out = patient_folds(sample.has_signal, sample.patients, count=4) == 0
    parts = sample.subset(~is_held_out), sample.subset(is_held_out)
    fewest = min(np.bincount(part.has_signal, minlength=2).min() for part in parts)
    return parts if fewest >= _FEWEST_HELD_OUT else None
