"""`pack`: a copy of a study for a reading station, without its answers."""

from __future__ import annotations

import itertools
import secrets
from pathlib import Path

from readerlab.core import limits
from readerlab.core.disk import replacing
from readerlab.core.errors import InputError
from readerlab.core.outputs import claim_folder
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.types import PathLike
from readerlab.experiment.aids import aids_of
from readerlab.experiment.checks import check_exact_pixels
from readerlab.experiment.schedule import current_plan, main_plan
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.log import add_to_log
from readerlab.study.packing import Place, write_station
from readerlab.study.record import sole_manager
from readerlab.study.responses import readers_of
from readerlab.study.station_key import StationKey
from readerlab.study.withdrawals import is_withdrawn

_USUAL_PLACES = 20


@takes_plugins
def pack(study: StudyLike, out: PathLike, *, places: int | None = None, plugins: Plugins | None = None) -> Path:
    """Make a copy of a study for a reading station, from which no answer or condition's name can be read.

    Its images are shuffled, its conditions have random names, and its protocol says only how to read. Only trials with
    feedback carry their truth. The key stays in the study, and `merge` uses it to bring the readers back.

    Parameters
    ----------
    study : Study or path
        The study.
    out : path
        The station's folder, which must be new or empty.
    places : int, optional
        How many new readers may begin at the station, 20 by default. Where the protocol lists `procedure.readers`,
        there is a place for each of those instead.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    Path
        The station's folder, which `run` and `status` take in place of the study's.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> station = api.pack(api.stimuli(protocol, "study"), "station")
    >>> api.Study(station).truth()
    {}
    """
    study = open_study(study)
    study.require_writable()
    if Path(out).resolve().is_relative_to(study.path.resolve()):
        raise InputError(f"{out} is inside the study, beside the answers. Choose a folder outside it.")
    folder = claim_folder(out)
    procedure = study.protocol.common.procedure
    if procedure.adaptive:
        raise InputError(
            "A study with procedure.adaptive can't be packed, since its tracks make images as they go, from the "
            "protocol that a station must not have. Read on a plain copy of the study, which `merge` also takes."
        )
    # Where conditions share cases, no single trial gets feedback.
    has_feedback = procedure.feedback != "none" and not any(map(study.sharing_cases, study.conditions))
    with sole_manager(study.store), replacing(folder) as scratch:
        aids = {name: aids_of(study, name) for name in study.conditions}
        for name, condition in study.protocol.conditions.items():
            check_exact_pixels(condition, aids[name].is_resizable)
        key = write_station(study, scratch, _places(study, places), aids, with_truth=has_feedback)
        # The key is safe before the station can be read.
        key.save(study)
        add_to_log(study.store, "packed", station=key.id, with_truth=has_feedback)
    return folder


def _places(study: Study, count: int | None) -> list[Place]:
    """A station doesn't know the answers, so it can't balance their sides. Each plan is therefore made here."""
    begun = {
        reader: Place(file.number, current_plan(study, file), file)
        for reader, file in readers_of(study).items()
        if file.kind == "human" and not is_withdrawn(study.store, reader)
    }
    listed = study.protocol.common.procedure.readers
    if listed:
        if count is not None:
            raise InputError("The protocol lists procedure.readers, and each of them has a place. Leave out --places.")
        return [begun.get(name) or Place(number, main_plan(study, name, number)) for number, name in enumerate(listed)]

    count = _USUAL_PLACES if count is None else count
    if not isinstance(count, int) or not 0 <= count <= limits.READERS:
        raise InputError(f"--places must be a whole number from 0 to {limits.READERS:,}.")
    taken = {place.number for place in begun.values()}
    # Stations that all began at one place would give their first readers the same order and the same group of cases.
    starts = {key.first_new_place for key in StationKey.all_of(study)}
    free = itertools.islice((number for number in itertools.count() if number not in taken | starts), count)
    # A reader's ID seeds their order. These readers have none yet, so each gets a seed that no other station has.
    return [*begun.values(), *(Place(number, main_plan(study, secrets.token_hex(), number)) for number in free)]
