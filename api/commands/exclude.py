"""`exclude`: leave readers or cases out of every result, or take them in again."""

from __future__ import annotations

import re
from collections.abc import Sequence

from readerlab.core.errors import InputError, unknown
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.text import as_list, clean_name, listed
from readerlab.study.building import remove_report
from readerlab.study.exclusions import IMAGE_LETTERS, Exclusion, read_exclusions, require_some_kept, save_exclusions
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.log import add_to_log
from readerlab.study.owed_results import owe_earlier_results
from readerlab.study.record import now, sole_manager
from readerlab.study.responses import readers_of
from readerlab.study.withdrawals import refuse_withdrawn

_LONGEST_REASON = 1000


@takes_plugins
def exclude(
    study: StudyLike,
    *,
    reader: str | Sequence[str] = (),
    case: int | str | Sequence[int | str] = (),
    condition: str | None = None,
    reason: str | None = None,
    undo: bool = False,
    plugins: Plugins | None = None,
) -> list[Exclusion]:
    """Leave readers or cases out of every result. Their responses stay, so this can be undone.

    The study's report is removed, since it would be out of date. The next one lists each exclusion with its reason,
    and gives the headline figure both with and without them.

    Parameters
    ----------
    study : Study or path
        The study.
    reader : str or list of str, optional
        The IDs of readers.
    case : int, str or list of them, optional
        Cases by their numbers, from 1, as in `export`. They are left out for readers and model observers alike. Where
        images are read one at a time, "p17" and "a17" are the two images of case 17, and can be left out singly.
    condition : str, optional
        The one condition in which to leave the cases out. By default they are left out of all.
    reason : str
        Why, as the report is to say it. It is needed unless `undo` is true.
    undo : bool, default False
        Take these readers and cases in again.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    list of Exclusion
        All that are now in force.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> study = api.stimuli(protocol, "study")
    >>> _ = api.simulate(study, readers=1)
    >>> [exclusion.subject for exclusion in api.exclude(study, case=3, reason="motion artefact")]
    ['case 3']
    >>> sorted(api.response_table(study)["case"])
    ['1', '2', '4', '5']
    >>> api.exclude(study, case=3, undo=True)
    []
    """
    study = open_study(study)
    study.require_writable()
    named = _named(study, as_list(reader), as_list(case), condition, _checked_reason(reason, undo))
    with sole_manager(study.store):
        earlier = {exclusion.subject: exclusion for exclusion in read_exclusions(study.store)}
        if undo:
            _require_excluded(named, earlier)
            exclusions = [exclusion for subject, exclusion in earlier.items() if subject not in named]
        else:
            exclusions = list((earlier | named).values())
            require_some_kept(study, exclusions)
        remove_report(study.store)
        if any(exclusion.case for exclusion in named.values()):
            # An observer that learns from the study's own images must learn again.
            from_files = [name for name in study.conditions if study.protocol.conditions[name].uses_files]
            owe_earlier_results(study.store, study.protocol, from_files)
        for exclusion in named.values():
            details = exclusion.model_dump(exclude={"time"}, exclude_none=True)
            add_to_log(study.store, "exclusion undone" if undo else "excluded", **details)
        save_exclusions(study.store, exclusions)
    return exclusions


def _checked_reason(reason: str | None, undo: bool) -> str:
    reason = " ".join((reason or "").split())
    if not reason and not undo:
        raise InputError("An exclusion needs a --reason, which the report gives.")
    if len(reason) > _LONGEST_REASON:
        raise InputError(f"The reason is past the limit of {_LONGEST_REASON:,} characters.")
    return reason


def _named(
    study: Study, readers: list[str], cases: list[str], condition: str | None, reason: str
) -> dict[str, Exclusion]:
    """The exclusions that the arguments name, by their subjects."""
    if bool(readers) == bool(cases):
        raise InputError("Name either a --reader or a --case. A case is left out for every reader.")
    if condition is not None:
        if readers:
            raise InputError("--condition goes with --case. A reader is left out of every condition, or of none.")
        study.protocol.condition(condition)
    time = now()
    named = [Exclusion(reader=_reader_id(study, reader), reason=reason, time=time) for reader in readers]
    for case in cases:
        named.append(Exclusion(case=_case_name(study, case, condition), condition=condition, reason=reason, time=time))
    return {exclusion.subject: exclusion for exclusion in named}


def _reader_id(study: Study, typed: str) -> str:
    refuse_withdrawn(study, typed)
    excluded = [exclusion.reader for exclusion in study.exclusions if exclusion.reader]
    known = {
        clean_name(name): name for name in [*study.protocol.common.procedure.readers, *readers_of(study), *excluded]
    }
    if clean_name(typed) not in known:
        raise unknown("reader", typed, known.values())
    return known[clean_name(typed)]


def _case_name(study: Study, typed: str, condition: str | None) -> str:
    """A case as the table of responses names it."""
    conditions = [condition] if condition else study.conditions
    most = max(study.trials(name) for name in conditions)
    is_read_singly = study.protocol.task.images_shown == 1
    parts = re.fullmatch(r"([pa]?)0*(\d{1,9})", typed.strip().lower())
    if not parts or not 1 <= int(parts[2]) <= most or (parts[1] and not is_read_singly):
        single_images = ", with p or a in front for one of its two images" if is_read_singly else ""
        raise InputError(f"'{typed}' is not one of the study's cases. Give a number from 1 to {most:,}{single_images}.")
    number = int(parts[2])
    if parts[1]:
        places = [study.vacant(name)[number - 1 : number, IMAGE_LETTERS.index(parts[1])] for name in conditions]
        if all(vacant.all() for vacant in places):
            raise InputError(f"The study has no image '{typed}'. Case {number} has only one, of the other letter.")
    return f"{parts[1]}{number}"


def _require_excluded(named: dict[str, Exclusion], earlier: dict[str, Exclusion]) -> None:
    for subject, exclusion in named.items():
        if subject in earlier:
            continue
        related = [other for other in earlier if earlier[other].images & exclusion.images]
        if related:
            raise InputError(f"Name {subject} as it was excluded, which was as {listed(related)}. Nothing was undone.")
        in_force = f"These are: {listed(earlier)}." if earlier else "Nothing is."
        raise InputError(f"There is nothing to undo, since {subject} is not excluded. {in_force}")
