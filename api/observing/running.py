"""Running observers on workers, and storing their results. One that can't run holds up no other."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from readerlab.analysis.observations import ObserverResult
from readerlab.analysis.observers.answers import TrialAnswers, concatenate
from readerlab.api.observing.attempts import Failure, attempt
from readerlab.api.observing.batches import TrialBatch
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.built import BuiltObserver
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import cross_fitted_result
from readerlab.api.observing.ideal import as_bound_on_processing, build_ideal, may_learn, task_to_read
from readerlab.api.observing.ideal_from_files import cross_fitted_ideal
from readerlab.api.observing.imported import ImportedTrials
from readerlab.core.errors import InputError
from readerlab.core.plugins import find, is_loaded
from readerlab.core.workers import Workers, spans
from readerlab.protocols.observers import IdealSettings, ObserverSettings
from readerlab.study.batch_making import trials_per_job
from readerlab.study.dataclass_files import load_dataclass, save_dataclass
from readerlab.study.folder import Study
from readerlab.study.observer_cache import current_result, result_path


@dataclass
class Run:
    """One observer in one condition."""

    study: Study
    task: TaskContext
    name: str
    is_bound: bool = False
    """Whether it is the ideal observer of a processed condition's unprocessed images."""
    path: Path = field(init=False)
    """Of its result."""
    users_error: str | None = field(init=False, default=None)
    """Why it failed, if the fault lies in the user's own code or table."""

    def __post_init__(self) -> None:
        self.path = result_path(self.study, self.task.name, self.name, self.is_bound)
        if self.is_bound:
            self.task = self.task.unprocessed()

    @property
    def fingerprints(self) -> dict[str, str]:
        """Those of its plug-ins that are loaded."""
        return {name: find(name).fingerprint for name in self.settings.plugin_names if is_loaded(name)}

    @property
    def settings(self) -> ObserverSettings:
        """Its table in the protocol."""
        return self.task.condition.observers[self.name]

    @property
    def batch_folder(self) -> Path:
        """Where its answers are kept until it has read every trial. It has the same key as the result."""
        return self.path.with_suffix(".batches")

    def store(self, outcome: ObserverResult | Failure) -> None:
        """Keep its result, or why it has none."""
        result = outcome.result if isinstance(outcome, Failure) else outcome
        if self.is_bound:
            result = as_bound_on_processing(result, self.name)
        if isinstance(outcome, Failure) and (outcome.in_plugin or self.settings.is_users_own):
            self.users_error = result.notes[0]
        save_dataclass(self.path, replace(result, fingerprints=self.fingerprints))
        if not result.failed:
            shutil.rmtree(self.batch_folder, ignore_errors=True)


def run_together(runs: list[Run], workers: Workers) -> None:
    """Build some observers, have them read, and store their results."""
    for run in runs:
        if isinstance(run.settings, IdealSettings):
            run.task = task_to_read(run.settings, run.task)
    here = Workers(count=1)
    # A network is trained in this process, which can show progress, reach the study's folder and have the GPU.
    learners = [run for run in runs if _may_train_a_network(run)]
    # The user's own estimator stays here too, since once it is trained it may not survive being sent.
    own_learners = [run for run in runs if _trains_a_plugin(run)]
    others = [run for run in runs if not _may_train_a_network(run) and not _trains_a_plugin(run)]
    readings = _train(others, workers) + _train(learners, here)
    own_readings = _train(own_learners, here)
    _read_batches(readings, workers)
    _read_batches(own_readings, here)
    for reading in readings + own_readings:
        reading.run.store(reading.failure or attempt(reading.run.name, reading.result))


def _may_train_a_network(run: Run) -> bool:
    return isinstance(run.settings, IdealSettings) and attempt(run.name, may_learn, run.settings, run.task) is True


def _trains_a_plugin(run: Run) -> bool:
    return bool(run.fingerprints) and run.settings.learns


def _train(runs: list[Run], workers: Workers) -> list[_Reading]:
    """Gives the observers that have yet to read. The rest were cross-fitted, which reads every trial, or failed."""
    readings = []
    outcomes = workers.run("Training observers", (_Training.of(run) for run in runs), len(runs))
    for outcome, run in zip(outcomes, runs, strict=True):
        if isinstance(outcome, BuiltObserver):
            readings.append(_Reading(run, outcome))
        else:
            run.store(outcome)
    return readings


@dataclass
class _Training:
    """The job of training one observer. It holds no `Study`, so that it can be sent to any worker."""

    task: TaskContext
    name: str
    network_folder: Path
    trials: ImportedTrials | Failure | None
    """Those on which it is cross-fitted, if it is."""

    @classmethod
    def of(cls, run: Run) -> _Training:
        def imported_trials() -> ImportedTrials | None:
            is_cross_fitted = run.task.condition.uses_files and run.settings.learns
            # An observer that is told each background reads none of the study's pixels, and can do without them.
            unprocessed = run.task.before_processing and run.task.can_see_unprocessed
            return ImportedTrials.of(run.study, run.task.name, unprocessed) if is_cross_fitted else None

        return cls(run.task, run.name, run.path.parent, attempt(run.name, imported_trials))

    def __call__(self) -> BuiltObserver | ObserverResult | Failure:
        if isinstance(self.trials, Failure):
            return self.trials
        if self.trials is None:
            return attempt(self.name, self._build)
        return attempt(self.name, self._cross_fit, self.trials)

    def _build(self) -> BuiltObserver:
        settings = self.task.condition.observers[self.name]
        if isinstance(settings, IdealSettings):
            return build_ideal(settings, self.task, network_folder=self.network_folder)
        return build_observer(settings, self.task)

    def _cross_fit(self, trials: ImportedTrials) -> ObserverResult:
        settings = self.task.condition.observers[self.name]
        if isinstance(settings, IdealSettings):
            return cross_fitted_ideal(settings, self.task, trials, self.name, self.network_folder)
        return cross_fitted_result(settings, self.task, trials, self.name)


@dataclass
class _Reading:
    """An observer that is working through a condition's trials."""

    run: Run
    observer: BuiltObserver
    failure: Failure | None = None

    @property
    def spans(self) -> list[tuple[int, int]]:
        """They depend on the protocol alone, so that results don't depend on who does the work."""
        task = self.run.task
        return spans(self.run.study.trials(task.name), self.observer.trials_per_job(trials_per_job(task.condition)))

    def batch_path(self, span: tuple[int, int]) -> Path:
        """Where its answers on some trials are kept. Neither installing PyTorch nor editing a plug-in changes a key."""
        suffix = "-learned" if self.observer.method.training_steps else ""
        suffix += "".join(f"-{fingerprint}" for fingerprint in self.run.fingerprints.values())
        return self.run.batch_folder / f"{span[0]}-{span[1]}{suffix}.npz"

    def stored_answers(self, span: tuple[int, int]) -> TrialAnswers | None:
        return load_dataclass(self.batch_path(span), TrialAnswers)

    def result(self) -> ObserverResult:
        run = self.run
        parts = list(filter(None, map(self.stored_answers, self.spans)))
        if len(parts) < len(self.spans):
            # Another process has finished the same work, and cleared it away.
            finished = current_result(run.path)
            if finished is None:
                raise InputError(f"its answers were removed from {run.batch_folder} while it ran. Run it again.")
            return finished
        return self.observer.result(run.task, run.name, concatenate(parts), run.study.truth(run.task.name))


def _read_batches(readings: list[_Reading], workers: Workers) -> None:
    """Each batch is stored as it comes, so an interruption loses only those in progress."""
    unread = [(reading, span) for reading in readings for span in reading.spans if not reading.stored_answers(span)]

    def jobs() -> Iterator[Callable[[], TrialAnswers | Failure]]:
        for reading, (start, stop) in unread:
            run = reading.run
            batch = TrialBatch.of(run.study, run.task, start, stop, regenerate=bool(workers.scheduler))
            yield partial(attempt, run.name, reading.observer.read_batch, batch, run.name)

    for outcome, (reading, span) in zip(workers.run("Observers reading", jobs(), len(unread)), unread, strict=True):
        if isinstance(outcome, Failure):
            reading.failure = outcome
        else:
            save_dataclass(reading.batch_path(span), outcome)
