"""Passing a whole condition through variants of a linear observer, for a fit to readers.

The variants share their training images, and their external SD is that with the signal's contrast held fixed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from readerlab.analysis.observers.answers import TrialAnswers, concatenate
from readerlab.api.observing.batches import TrialBatch
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.built import BuiltObserver
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import cross_fit
from readerlab.api.observing.imported import ImportedTrials
from readerlab.api.observing.linear import training_for
from readerlab.core.types import Array
from readerlab.core.workers import spans
from readerlab.protocols.observers import LinearSettings
from readerlab.study.batch_making import trials_per_job
from readerlab.study.folder import Study


def read_condition(
    study: Study, condition: str, variants: Sequence[LinearSettings], peaks: int = 0
) -> list[TrialAnswers]:
    """Each variant's answers on every trial, generated or cross-fitted. A search lists its best `peaks` places."""
    task = replace(TaskContext.of(study, condition), for_fit=True, search_peaks=peaks)
    if task.condition.uses_files:
        trials = ImportedTrials.of(study, condition)
        return [cross_fit(variant, task, trials, name="") for variant in variants]
    answers = []
    for built in build_variants(task, variants):
        batches = [TrialBatch.of(study, task, start, stop) for start, stop in _spans(study, condition)]
        answers.append(concatenate([built.read_batch(batch, name="") for batch in batches]))
    return answers


def build_variants(task: TaskContext, variants: Sequence[LinearSettings]) -> list[BuiltObserver]:
    """The variants, ready to read generated images. One that doesn't search has its `estimator.design_`."""
    task = replace(task, for_fit=True)
    training = training_for(variants[0], task)
    return [build_observer(variant, task, training) for variant in variants]


def image_batches(study: Study, condition: str) -> Iterator[Array]:
    """A condition's images, as (trial, alternative, ...), in batches that fit in memory."""
    for start, stop in _spans(study, condition):
        yield study.images(condition, start, stop)


def _spans(study: Study, condition: str) -> list[tuple[int, int]]:
    return spans(study.trials(condition), trials_per_job(study.protocol.conditions[condition]))
