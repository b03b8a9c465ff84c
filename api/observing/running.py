"""Running observers on workers, and storing their results. One that can't run holds up no other."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial, singledispatch
from pathlib import Path
from typing import TypeVar

from readerlab.analysis.observations import ObserverResult
from readerlab.analysis.observers.answers import TrialAnswers, concatenate
from readerlab.analysis.observers.imaging import NoIdealObserver
from readerlab.api.observing.batches import TrialBatch
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.built import BuiltObserver
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import ImportedTrials, cross_fitted_result
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.workers import Workers, spans
from readerlab.protocols.observers import ObserverSettings
from readerlab.study.batch_making import trials_per_job
from readerlab.study.folder import Study
from readerlab.study.observer_cache import failure, load_record, result_path, save_record

Product = TypeVar("Product")
FirstJob = Callable[[], BuiltObserver | ObserverResult]
"""Gives an observer that has yet to read the trials, or else its whole result."""


@dataclass
class Run:
    """One observer in one condition."""

    study: Study
    task: TaskContext
    name: str
    path: Path = field(init=False)
    """Of its result."""

    def __post_init__(self) -> None:
        self.path = result_path(self.study, self.task.name, self.name)

    @property
    def batch_folder(self) -> Path:
        """Where its answers are kept until it has read every trial. It has the same key as the result."""
        return self.path.with_suffix(".batches")

    def batch_path(self, span: tuple[int, int]) -> Path:
        """Where its answers on some trials are kept."""
        return self.batch_folder / f"{span[0]}-{span[1]}.npz"


@singledispatch
def first_job(settings: ObserverSettings, run: Run) -> FirstJob:
    """The work that a worker does first: building the observer or, for one that is cross-fitted, everything."""
    if settings.learns and run.task.condition.uses_files:
        trials = ImportedTrials.of(run.study, run.task.name)
        return partial(cross_fitted_result, settings, run.task, trials, run.name)
    return partial(build_observer, settings, run.task)


def run_together(runs: list[Run], workers: Workers) -> None:
    """Build some observers, have them read, and store their results."""
    readings = []
    products = workers.run("Training observers", (_guarded_first_job(run) for run in runs), len(runs))
    for product, run in zip(products, runs, strict=True):
        if isinstance(product, ObserverResult):
            save_record(run.path, product)
        else:
            readings.append(_Reading(run, product))
    _read_batches(readings, workers)
    for reading in readings:
        result = reading.failure or _guarded(reading.run.name, reading.result)
        save_record(reading.run.path, result)
        if not result.failed:
            shutil.rmtree(reading.run.batch_folder, ignore_errors=True)


@dataclass
class _Reading:
    """An observer that is working through a condition's trials."""

    run: Run
    observer: BuiltObserver
    failure: ObserverResult | None = None

    @property
    def spans(self) -> list[tuple[int, int]]:
        """They depend on the protocol alone, so that results don't depend on who does the work."""
        task = self.run.task
        return spans(self.run.study.trials(task.name), self.observer.trials_per_job(trials_per_job(task.condition)))

    def stored_answers(self, span: tuple[int, int]) -> TrialAnswers | None:
        return load_record(self.run.batch_path(span), TrialAnswers)

    def result(self) -> ObserverResult:
        run = self.run
        parts = list(filter(None, map(self.stored_answers, self.spans)))
        if len(parts) < len(self.spans):
            # Another process has finished the same work, and cleared it away.
            finished = load_record(run.path, ObserverResult)
            if finished is None:
                raise InputError(f"its answers were removed from {run.batch_folder} while it ran. Run it again.")
            return finished
        return self.observer.result(run.task, run.name, concatenate(parts), run.study.truth(run.task.name))


def _read_batches(readings: list[_Reading], workers: Workers) -> None:
    """Each batch is stored as it comes, so an interruption loses only those in progress."""
    unread = [(reading, span) for reading in readings for span in reading.spans if not reading.stored_answers(span)]

    def jobs() -> Iterator[Callable[[], TrialAnswers | ObserverResult]]:
        for reading, (start, stop) in unread:
            run = reading.run
            batch = TrialBatch.of(run.study, run.task, start, stop, regenerate=bool(workers.scheduler))
            yield partial(_guarded, run.name, partial(reading.observer.read_batch, batch, run.name))

    for product, (reading, span) in zip(workers.run("Observers reading", jobs(), len(unread)), unread, strict=True):
        if isinstance(product, ObserverResult):
            reading.failure = product
        else:
            save_record(reading.run.batch_path(span), product)


def _guarded_first_job(run: Run) -> FirstJob:
    job = _guarded(run.name, partial(first_job, run.task.condition.observers[run.name], run))
    if isinstance(job, ObserverResult):
        return lambda: job
    return partial(_guarded, run.name, job)


def _guarded(name: str, work: Callable[[], Product]) -> Product | ObserverResult:
    """What the work gives, or a result that says why the observer of this name has nothing to show."""
    try:
        return work()
    except NoIdealObserver as reason:
        return ObserverResult([], [f"{name}: {reason}"])
    except DamagedStudy:
        raise
    except Exception as error:  # A classifier can raise anything, and memory can run out.
        return failure(name, error)
