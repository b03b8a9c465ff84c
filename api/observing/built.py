"""An observer that is ready to read a condition's trials."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from readerlab.analysis.measures.detectability import chance_first_is_largest, pc_from_dprime
from readerlab.analysis.observations import FormulaValue, Method, ObserverResult
from readerlab.analysis.observers.answers import TrialAnswers, by_trial
from readerlab.analysis.observers.base import Observer
from readerlab.api.observing.batches import TrialBatch
from readerlab.api.observing.context import TaskContext
from readerlab.core.seeds import stream
from readerlab.core.types import Array, Values


@dataclass
class BuiltObserver(ABC):
    """A fitted estimator, with what it takes to give it trials and to report its answers."""

    estimator: Observer
    method: Method
    formula_values: list[FormulaValue] = field(default_factory=list)
    learns_signal: bool = field(default=False, kw_only=True)
    """Whether it learned what the signal looks like from its training images, and wasn't told."""

    @abstractmethod
    def result(self, task: TaskContext, name: str, answers: TrialAnswers, truth: Values) -> ObserverResult:
        """What the study keeps, from its answers on all the trials."""

    def seen(self, images: Array) -> Array:
        """Images as it sees them."""
        return images

    def trials_per_job(self, most: int) -> int:
        """How many trials it reads at a time, of the most that fit in memory."""
        return most

    def read(self, images: Array, rng: np.random.Generator) -> TrialAnswers:
        """Its answers on trials given as (trial, alternative, ...)."""
        trials, _, *shape = images.shape
        flat = self.estimator.answer(self.seen(images).reshape(-1, *shape), rng)
        return TrialAnswers(
            **vars(by_trial(flat, trials)),
            noise_sd=np.full(trials, self.estimator.noise_sd_),
            external_sd=np.full(trials, self.estimator.external_sd_),
        )

    def read_batch(self, batch: TrialBatch, name: str) -> TrialAnswers:
        """Its answers on a batch. Its name in the protocol seeds any channel noise."""
        rng = stream(batch.task.seed, "channel noise", batch.task.name, name, batch.start)
        return self.read(self._images_of(batch), rng)

    def _images_of(self, batch: TrialBatch) -> Array:
        return batch.images()


def snr_values(task: TaskContext, snr: float | None, is_gaussian: bool) -> list[FormulaValue]:
    """An exact SNR if there is one and, if the ratings are Gaussian, the proportion correct that follows from it."""
    if snr is None:
        return []
    values = [FormulaValue.exact("snr", snr)]
    if is_gaussian:
        values.append(FormulaValue.exact("expected_pc", pc_from_dprime(snr, task.protocol.task.alternatives)))
    return values


def asked_for(task: TaskContext, estimates: Values) -> Values:
    """The estimates that the task asks of readers too."""
    return {name: estimates[name] for name in task.protocol.task.estimate if name in estimates}


def chance_correct(ratings: Array, noise_sd: Array | float = 0.0) -> Array:
    """Each trial's chance of a right choice, which with internal noise needs no sampling. Ties share the credit."""
    leads = ratings[:, :1] - ratings[:, 1:]
    if np.all(noise_sd):
        return chance_first_is_largest(leads / np.reshape(noise_sd, (-1, 1)))
    return (leads >= 0).all(axis=1) / (1 + (leads == 0).sum(axis=1))
