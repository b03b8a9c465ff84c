"""`observe`: run a protocol's model observers on the study's own trials, and keep their answers."""

from __future__ import annotations

from collections.abc import Sequence

from readerlab.analysis.results import Results, measure_names
from readerlab.analysis.scoring import score_dataset
from readerlab.api.observer_runs import run_observers
from readerlab.api.other_protocol import under_protocol
from readerlab.api.study_dataset import study_dataset
from readerlab.core.errors import InputError
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.threads import on_one_thread
from readerlab.core.workers import Workers
from readerlab.protocols.loading import ProtocolLike
from readerlab.study.folder import StudyLike, open_study


@on_one_thread
@takes_plugins
def observe(
    study: StudyLike,
    *,
    protocol: ProtocolLike | None = None,
    measure: str | Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    plugins: Plugins | None = None,
) -> Results:
    """Run the model observers on the study's own trials, and score them.

    Results are kept in the study, and an observer runs again only when something that it depends on has changed.

    Parameters
    ----------
    study : Study or path
        The study.
    protocol : Protocol, dict or path, optional
        Another protocol, whose observers or costs are used in place of the study's own.
    measure : str or list of str, optional
        Any that `score` takes, such as "auc" or "snr". By default, the usual ones that apply.
    workers : int, optional
        The number of processes. By default there is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose cluster then does the work.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    Results
        Each observer's scores. An observer that couldn't run is named in its `notes`, with the reason.

    Raises
    ------
    InputError
        If no observer has a result, or if a plug-in or a table of scores fails. The others' results are kept.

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
    users_errors = run_observers(study, Workers(workers, scheduler))
    if users_errors:
        raise InputError("\n".join([*users_errors, "Every other result is kept, and `readerlab score` shows them."]))
    return score_dataset(study_dataset(study, readers=False), measure_names(measure))
