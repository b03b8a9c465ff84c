"""Bringing a study's observer results up to date."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from readerlab.analysis.observations import ObserverResult
from readerlab.analysis.observers.learning import can_learn
from readerlab.api.observing.attempts import attempt
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.running import Run, run_together
from readerlab.api.observing.score_tables import scores_result
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.threads import as_on_a_worker
from readerlab.core.workers import Workers, report_progress, spans
from readerlab.protocols.observers import FittedSettings, ScoresSettings
from readerlab.study.folder import Study
from readerlab.study.observer_cache import current_result, result_path, results_of
from readerlab.study.owed_results import owed_results, settle_results

_OBSERVERS_IN_MEMORY = 32
_NO_MARKS = (
    "it gives no marks, so it has no score in a free-response study. Marks come from a hotelling, npw or cho observer "
    "that scans, from a plug-in, or from a table."
)
_NO_TWIN = "to see it as a bound on the processing, add a condition that shows the same images with no `process`."


def run_observers(study: Study, workers: Workers, names: Collection[str] | None = None) -> list[str]:
    """Run every observer that has no current result, or those named. One that can't run leaves a note as its result.

    Gives those of the notes that are about a fault in the user's own plug-in or table.
    """
    return _run(study, [pair for pair in _all_observers(study) if names is None or pair[1] in names], workers)


def run_owed_observers(study: Study) -> None:
    """Run the observers whose results the study held before its format was upgraded."""
    owed = set(owed_results(study.store))
    _run(study, [pair for pair in _all_observers(study) if pair in owed], Workers())
    settle_results(study.store)


def _all_observers(study: Study) -> list[tuple[str, str]]:
    """Each as the name of a condition and of an observer in it."""
    conditions = study.protocol.conditions
    return [(condition, name) for condition in conditions for name in conditions[condition].observers]


def _run(study: Study, observers: Iterable[tuple[str, str]], workers: Workers) -> list[str]:
    runs = []
    users_errors = []
    for run in _runs_to_do(study, set(observers)):
        condition, name = run.task.name, run.name
        if run.task.gives_marks and not run.settings.gives_marks:
            run.store(ObserverResult([], [f"{name}: {_NO_MARKS}"]))
        elif run.is_bound and not run.task.can_see_unprocessed:
            run.store(ObserverResult([], [f"{name}: {_NO_TWIN}"]))
        elif isinstance(run.settings, FittedSettings):
            _run_fitted(run, run.settings)
        elif isinstance(run.settings, ScoresSettings):
            run.store(attempt(name, scores_result, study, condition, name, run.settings))
        else:
            runs.append(run)
        users_errors.append(run.users_error)
    total = len(runs)
    for start, stop in spans(total, _OBSERVERS_IN_MEMORY):
        run_together(runs[: stop - start], workers)
        users_errors += [run.users_error for run in runs[: stop - start]]
        del runs[: stop - start]  # Each holds its condition's covariance, which can be large.
        report_progress("Observers finished", stop, total)
    return list(dict.fromkeys(filter(None, users_errors)))


def _runs_to_do(study: Study, observers: Collection[tuple[str, str]]) -> Iterator[Run]:
    for condition, tables in study.protocol.conditions.items():
        for name, is_bound in results_of(tables):
            if (condition, name) not in observers:
                continue
            try:
                stored = current_result(result_path(study, condition, name, is_bound))
            except DamagedStudy:
                raise
            except InputError:  # A file that it names can't be read, which `current_observations` reports.
                continue
            if stored is None or stored.failed or (stored.awaits_learning and can_learn()):
                yield Run(study, TaskContext.of(study, condition), name, is_bound)


def _run_fitted(run: Run, settings: FittedSettings) -> None:
    """This is here, and not with the other kinds, because fitting is itself built on them."""
    from readerlab.api.fitting.predicting import fitted_outcome  # Slow to import, and seldom needed.

    with as_on_a_worker():
        run.store(attempt(run.name, fitted_outcome, run.study, run.task.name, run.name, settings))
