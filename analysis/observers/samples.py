"""Images outside the study, on which the ideal observer learns and compares its methods."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.analysis.held_out import patient_folds
from readerlab.analysis.observers.base import LabelledImages
from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.stimuli.model import ImageModel

_PIXELS_IN_A_CLASS = 2**21
_FEWEST_GENERATED = 8
_MOST_GENERATED = 512
_MOST_TRAINING_PAIRS = 1000
_FEWEST_HELD_OUT = 10
"""Of each class. Fewer can't tell two observers apart."""


def generated_sample(model: ImageModel, seed: int) -> LabelledImages:
    """As many pairs as are quick to make. Each background serves both classes, which sharpens comparisons."""
    assert model.background
    pixels = _PIXELS_IN_A_CLASS // 2 if model.condition.background.slow_to_draw else _PIXELS_IN_A_CLASS
    pairs = int(np.clip(pixels // model.geometry.pixels, _FEWEST_GENERATED, _MOST_GENERATED))
    rng = stream(seed, "held out")
    raw, images = model.unprocessed, []
    for _ in range(pairs):
        background = model.background.draw(rng)
        for signal in (raw.signal, raw.absent_signal):
            images.append(raw.compose(background, signal, signal.draw(rng) if signal else {}, rng))
    return LabelledImages(model.process(np.stack(images)), np.tile([True, False], pairs), classes=np.array([0, 1]))


def training_sample(model: ImageModel, seed: int) -> LabelledImages:
    """Independent images, as many as a linear observer is trained on."""
    assert model.background
    pixels = _PIXELS_IN_A_CLASS * (2 if model.condition.background.slow_to_draw else 8)
    pairs = int(np.clip(pixels // model.geometry.pixels, _FEWEST_GENERATED, _MOST_TRAINING_PAIRS))
    rng = stream(seed, "linear rival")
    raw, images = model.unprocessed, []
    for signal in (raw.signal, raw.absent_signal) * pairs:
        images.append(raw.compose(model.background.draw(rng), signal, signal.draw(rng) if signal else {}, rng))
    return LabelledImages(model.process(np.stack(images)), np.tile([True, False], pairs), classes=np.array([0, 1]))


def split_by_patient(sample: LabelledImages) -> tuple[LabelledImages, LabelledImages] | None:
    """Three quarters of the patients to train on and the rest to hold out, or None if they are too few."""
    is_held_out = patient_folds(sample.has_signal, sample.patients, count=4) == 0
    parts = sample.subset(~is_held_out), sample.subset(is_held_out)
    fewest = min(np.bincount(part.has_signal, minlength=2).min() for part in parts)
    return parts if fewest >= _FEWEST_HELD_OUT else None


@dataclass(frozen=True)
class HeldOutScore:
    """How an observer rated a sample."""

    log_ratios: Array
    has_signal: Array

    @property
    def auc(self) -> float:
        """The area under its ROC curve."""
        return float(self._placements()[0].mean())

    def beats(self, other: HeldOutScore) -> bool:
        """Whether its AUC is higher or, where both are perfect, its likelihood ratios are the more accurate."""
        return (self.auc, -self._log_loss()) > (other.auc, -other._log_loss())

    def clearly_beats(self, other: HeldOutScore) -> bool:
        """Whether its AUC is higher by two standard errors of the difference, by DeLong's method."""
        variance = 0.0
        for ours, theirs in zip(self._placements(), other._placements(), strict=True):
            variance += np.var(ours - theirs, ddof=1) / len(ours)
        return bool(self.auc - other.auc > 2 * np.sqrt(variance))

    def _placements(self) -> tuple[Array, Array]:
        """For each image of each class, the fraction of the other class with which it is rightly ordered."""
        present, absent = self.log_ratios[self.has_signal], self.log_ratios[~self.has_signal]
        wins = (1 + np.sign(present[:, None] - absent)) / 2
        return wins.mean(axis=1), wins.mean(axis=0)

    def _log_loss(self) -> float:
        return float(np.logaddexp(0, np.where(self.has_signal, -self.log_ratios, self.log_ratios)).mean())
