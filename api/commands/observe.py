"""`observe`: run a protocol's model observers on the study's own trials, and keep their answers."""

from __future__ import annotations

from readerlab.analysis.observations import ObserverResult
from readerlab.analysis.results import Results
from readerlab.analysis.scoring import score_dataset
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.running import FirstJob, Run, first_job, run_together
from readerlab.api.sources import study_dataset, under_protocol
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.workers import Workers, report_progress, spans
from readerlab.protocols.loading import ProtocolLike
from readerlab.protocols.observers import FittedSettings
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.observer_cache import load_record

_OBSERVERS_IN_MEMORY = 32


def observe(
    study: StudyLike, *, protocol: ProtocolLike | None = None, workers: int | None = None, scheduler: str | None = None
) -> Results:
    """Run the model observers on the study's own trials, and score them.

    Results are kept in the study, and an observer runs again only when something that it depends on has changed.

    Parameters
    ----------
    study : Study or path
        The study.
    protocol : Protocol, dict or path, optional
        Another protocol, whose observers or costs are used in place of the study's own.
    workers : int, optional
        The number of processes. By default there is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose cluster then does the work.

    Returns
    -------
    Results
        Each observer's scores. An observer that couldn't run is named in its `notes`, with the reason.

    Raises
    ------
    InputError
        If no observer has a result.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 33}, "noise": {"sigma": 2}, "signal": {"sigma": 2}, "task": {"trials": 20}}
    >>> study = api.stimuli(protocol | {"observers": {"ideal": "ideal"}}, "study")
    >>> round(float(api.observe(study).get("snr", reader="ideal").estimate), 2)
    1.77
    """
    study = under_protocol(open_study(study), protocol)
    if not any(condition.observers for condition in study.protocol.conditions.values()):
        raise InputError(
            "The protocol names no model observers. Add some as [observers.NAME], and pass it with --protocol."
        )
    run_observers(study, Workers(workers, scheduler))
    return score_dataset(study_dataset(study, readers=False))


def run_observers(study: Study, workers: Workers) -> None:
    """Run every observer that has no current result. One that can't run leaves a note in place of its result."""
    runs = _runs_needed(study)
    for start, stop in spans(len(runs), _OBSERVERS_IN_MEMORY):
        run_together(runs[start:stop], workers)
        report_progress("Observers finished", stop, len(runs))


def _runs_needed(study: Study) -> list[Run]:
    runs = []
    for condition, settings in study.protocol.conditions.items():
        for name in settings.observers:
            try:
                run = Run(study, TaskContext.of(study, condition), name)
            except DamagedStudy:
                raise
            except InputError:  # A file that it names can't be read, which `current_observations` reports.
                continue
            stored = load_record(run.path, ObserverResult)
            if stored is None or stored.failed:
                runs.append(run)
    return runs


@first_job.register
def _(settings: FittedSettings, run: Run) -> FirstJob:
    """This is here, and not with the other kinds, because fitting is itself built on them."""
    from readerlab.analysis.fitting.prediction import fitted_outcome

    result = fitted_outcome(run.study, run.task.name, run.name, settings)
    return lambda: result
