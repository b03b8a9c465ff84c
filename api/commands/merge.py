"""`merge`: bring in readers from other stations."""

from pathlib import Path

from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.types import PathLike
from readerlab.study.folder import StudyLike, open_study
from readerlab.study.merging import merge_readers


@takes_plugins
def merge(study: StudyLike, *others: PathLike, plugins: Plugins | None = None) -> dict[str, str]:
    """Bring in the readers of other stations. It takes every reader that it can.

    Parameters
    ----------
    study : Study or path
        The study to add them to.
    *others : path
        Stations that `pack` made of that study, plain copies of it, or readers' .sqlite files, from this release or an
        earlier one. They are not changed.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    dict
        For each reader found: "added", "updated", "already here" or "withdrawn, so left out".

    Raises
    ------
    InputError
        If any reader could not be taken, once all the others have been. It names each with the reason, and has the
        others' `outcomes`.

    Examples
    --------
    >>> import shutil
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> study = api.stimuli(protocol, "study")
    >>> _ = api.simulate(shutil.copytree("study", "station"), readers=1)
    >>> api.merge(study, "station")
    {'simulated-1': 'added'}
    """
    return merge_readers(open_study(study), [Path(other) for other in others])
