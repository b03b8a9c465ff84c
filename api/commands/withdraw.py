"""`withdraw`: erase a person's data from a study."""

from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.study.erasing import erase_reader
from readerlab.study.folder import StudyLike, open_study
from readerlab.study.record import sole_manager


@takes_plugins
def withdraw(study: StudyLike, reader: str, *, plugins: Plugins | None = None) -> list[str]:
    """Erase a person from a study for good. `exclude` leaves a reader out of the results, and can be undone.

    Their responses, pilot runs and sittings go, and so do the study's fits and reports. Their ID is taken out of the
    protocol and the log. The study keeps only a salted hash of it, so that no merge can bring them back.

    Parameters
    ----------
    study : Study or path
        The study, or a packed station.
    reader : str
        The person's ID.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    list of str
        Sentences on what was erased, and on any files of your own that still name the person.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> study = api.stimuli(protocol | {"procedure": {"readers": ["R1", "R2"]}}, "study")
    >>> notes = api.withdraw(study, "R1")
    >>> api.Study("study").protocol.common.procedure.readers
    ('withdrawn-1', 'R2')
    """
    study = open_study(study, or_station=True)
    study.require_writable()
    with sole_manager(study.store):
        return erase_reader(study, str(reader))
