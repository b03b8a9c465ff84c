"""Bringing a study's observer results up to date."""

from __future__ import annotations

from collections.abc import Iterable

from threadpoolctl import threadpool_limits

from readerlab.analysis.observations import ObserverResult
from readerlab.analysis.observers.learning import can_learn
from readerlab.api.observing.attempts import attempt
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.running import Run, run_together
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.workers import Workers, report_progress, spans
from readerlab.protocols.observers import FittedSettings
from readerlab.study.folder import Study
from readerlab.study.observer_cache import load_record
from readerlab.study.owed_results import owed_results, settle_results

_OBSERVERS_IN_MEMORY = 32


def run_observers(study: Study, workers: Workers) -> None:
    """Run every observer that has no current result. One that can't run leaves a note in place of its result."""
    _run(study, _all_observers(study), workers)


def run_owed_observers(study: Study) -> None:
    """Run the observers whose results the study held before its format was upgraded."""
    owed = set(owed_results(study.store))
    _run(study, [pair for pair in _all_observers(study) if pair in owed], Workers())
    settle_results(study.store)


def _all_observers(study: Study) -> list[tuple[str, str]]:
    """Each as the name of a condition and of an observer in it."""
    conditions = study.protocol.conditions
    return [(condition, name) for condition in conditions for name in conditions[condition].observers]


def _run(study: Study, observers: Iterable[tuple[str, str]], workers: Workers) -> None:
    runs = []
    for condition, name in observers:
        try:
            run = Run(study, TaskContext.of(study, condition), name)
        except DamagedStudy:
            raise
        except InputError:  # A file that it names can't be read, which `current_observations` reports.
            continue
        if not _needs_running(run):
            continue
        if isinstance(run.settings, FittedSettings):
            _run_fitted(run, run.settings)
        else:
            runs.append(run)
    total = len(runs)
    for start, stop in spans(total, _OBSERVERS_IN_MEMORY):
        run_together(runs[: stop - start], workers)
        del runs[: stop - start]  # Each holds its condition's covariance, which can be large.
        report_progress("Observers finished", stop, total)


def _needs_running(run: Run) -> bool:
    stored = load_record(run.path, ObserverResult)
    return stored is None or stored.failed or (stored.awaits_learning and can_learn())


def _run_fitted(run: Run, settings: FittedSettings) -> None:
    """This is here, and not with the other kinds, because fitting is itself built on them."""
    from readerlab.api.fitting.predicting import fitted_outcome  # Slow to import, and seldom needed.

    with threadpool_limits(1):  # As on workers, so that sums round the same way everywhere.
        run.store(attempt(run.name, fitted_outcome, run.study, run.task.name, run.name, settings))
