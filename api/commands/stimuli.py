"""`stimuli`: make a study's folder and images, or bring an existing study up to date."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from filelock import Timeout

from readerlab.api.checks import check_names, check_study, check_variation, seed_in_use_nearby, why_not_simulated
from readerlab.core.errors import InputError
from readerlab.core.outputs import claim_study
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.text import counted
from readerlab.core.types import PathLike
from readerlab.core.workers import Workers
from readerlab.protocols.loading import ProtocolLike
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.display import choose_windows, describe_windows
from readerlab.stimuli.precision import check_precision
from readerlab.stimuli.sources import Source, complete_protocol, describe_sources, open_sources, private_notes
from readerlab.study.batch_making import BatchRequest
from readerlab.study.building import Draft, adopt_protocol, create_study, has_been_read, remove_report
from readerlab.study.cases import Cases, load_cases
from readerlab.study.design import design_changes
from readerlab.study.folder import Study
from readerlab.study.freezing import FrozenProtocol, freeze, withholds_images
from readerlab.study.migration.upgrade import upgrade_study
from readerlab.study.record import FORMAT, RECORD, REPORT, Record, read_header, read_record
from readerlab.study.regrouping import regrouped_cases, store_regrouped
from readerlab.study.restoring import restore_batches
from readerlab.study.stored import settled


@takes_plugins
def stimuli(
    protocol: ProtocolLike,
    out: PathLike,
    *,
    replace: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    plugins: Plugins | None = None,
) -> Study:
    """Make a study folder and its images.

    On an existing study it finishes an interrupted run, makes lost images again, and adopts new observers, costs and
    instructions, or corrected patients. Whatever a later command could not do with the protocol is refused here.

    Parameters
    ----------
    protocol : path, dict or Protocol
        The study's description.
    out : path
        The study's folder: a new or empty one, or an existing study.
    replace : bool
        Discard simulated and pilot responses if the protocol changes the images or the task. People's responses and
        fits are never discarded.
    workers : int, optional
        The number of local processes. By default there is one for each core.
    scheduler : str, optional
        The address of a Dask cluster to use instead.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    Study
        Its `notes` say what was understood of any image files.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> api.stimuli(protocol, "my-study").images().shape
    (5, 2, 16, 16)
    """
    protocol = complete_protocol(protocol)
    folder = claim_study(out)
    report_before = (folder / REPORT).exists()
    record_before = _existing_record(folder, protocol, Workers(workers, scheduler))
    study = _make_or_update(protocol, folder, record_before, replace, Workers(workers, scheduler))
    if record_before and report_before and _results_differ(study.record, record_before):
        if (folder / REPORT).exists():
            study.notes.append(f"{folder / REPORT} is out of date, but it was edited, so it is left as it is.")
        else:
            study.notes.append("The study's report was out of date, and is removed. `readerlab report` writes another.")
    return study


def _results_differ(record: Record, earlier: Record) -> bool:
    return record.batches != earlier.batches or record.protocols[-1] not in earlier.protocols


def _make_or_update(protocol: Protocol, folder: Path, record: Record | None, replace: bool, workers: Workers) -> Study:
    frozen = freeze(protocol)
    if record and withholds_images(protocol):
        _require_same_design(folder, record, frozen)
        protocol = settled(protocol, record.conditions)
        generated = [name for name, condition in protocol.conditions.items() if not condition.uses_files]
        return _update(protocol, frozen, {name: Source(protocol, name) for name in generated}, folder, record, workers)

    if record and record.contrasts and not design_changes(record, frozen.protocol):
        # Solving [difficulty] again would be slow, and another release might solve it a little differently.
        protocol_solved, draft = _draft(protocol, frozen, record.contrasts)
        if not draft.changes_from(record):
            return _update(protocol_solved, frozen, draft.sources, folder, record, workers)

    protocol_solved, draft = _draft(protocol, frozen, solved_contrasts(protocol))
    changes = draft.changes_from(record) if record else []
    if record and not changes:
        return _update(protocol_solved, frozen, draft.sources, folder, record, workers)

    if record and has_been_read(folder):
        regrouped = regrouped_cases(frozen.protocol, draft.sources, folder, record)
        if regrouped:
            return _regroup(protocol_solved, draft, regrouped, folder, record)

    check_names(protocol)
    cases = {name: BatchRequest(source, "main").cases for name, source in draft.sources.items()}
    trials = {name: source.counts["main"] for name, source in draft.sources.items()}
    check_study(protocol_solved, trials, cases)
    create_study(draft, folder, record, replace, workers, changes)
    study = Study(folder)
    study.notes += private_notes(draft.sources) + why_not_simulated(protocol_solved, cases) + seed_in_use_nearby(study)
    return study


def solved_contrasts(protocol: Protocol) -> dict[str, float]:
    """The factor on the signal's amplitude in each condition that has [difficulty]."""
    if not any(condition.difficulty for condition in protocol.conditions.values()):
        return {}
    from readerlab.api.difficulty import solve_difficulty  # It imports scikit-learn, which is slow.

    return solve_difficulty(protocol)


def _existing_record(folder: Path, protocol: Protocol, workers: Workers) -> Record | None:
    if not (folder / RECORD).exists():
        return None
    if read_header(folder).format < FORMAT:
        try:
            upgrade_study(folder, folder, protocol, workers)
        except Timeout:
            raise InputError(f"Someone is reading {folder} with an earlier release. Wait until they stop.") from None
    return read_record(folder)


def _require_same_design(folder: Path, record: Record, frozen: FrozenProtocol) -> None:
    """A study's own protocol no longer names the files of its images, so it can make no others."""
    changes = design_changes(record, frozen.protocol)
    if changes:
        raise InputError(
            f"This protocol changes {', '.join(changes)}, and so what the readers of {folder} see. "
            "Make a new study from the original files."
        )


def _draft(protocol: Protocol, frozen: FrozenProtocol, contrasts: Mapping[str, float]) -> tuple[Protocol, Draft]:
    """The protocol with its sizes and amplitudes settled, and the study that it would make."""
    protocol, sources = open_sources(protocol.with_contrasts(contrasts))
    protocol = protocol.with_conditions({name: source.condition for name, source in sources.items()})
    windows = choose_windows(sources)
    understood = describe_sources(sources) + describe_windows(sources, windows)
    for name, source in sources.items():
        sample = source.sample()
        understood += check_variation(name, source.condition, sample)
        check_precision(source.synthesiser.model, sample)
        if windows[name].clipped(sample) > 0.99:
            raise InputError(
                f"In '{name}', the display window would leave the images blank: their values run from "
                f"{sample.min():.4g} to {sample.max():.4g}. Change display.level or display.window."
            )
    return protocol, Draft(frozen, sources, contrasts, windows, understood)


def _regroup(protocol: Protocol, draft: Draft, regrouped: Mapping[str, Cases], folder: Path, record: Record) -> Study:
    """Keep the trials that people have read, and take their patients from the files."""
    check_study(protocol, {name: stored.trials for name, stored in record.conditions.items()}, regrouped)
    adopt_protocol(draft.frozen, folder, record)
    patients = np.unique(np.concatenate([cases.patients for cases in regrouped.values() if cases.patients is not None]))
    understood = [f"The study's images come from {counted(len(patients), 'patient')}."]
    if store_regrouped(regrouped, understood, folder, read_record(folder)):
        remove_report(folder)
    study = Study(folder)
    study.notes.append(
        "The files would now give other trials. Since people have read, the study keeps its own, and takes only their "
        "patients from the files."
    )
    return study


def _update(
    protocol: Protocol,
    frozen: FrozenProtocol,
    sources: Mapping[str, Source],
    folder: Path,
    record: Record,
    workers: Workers,
) -> Study:
    """Keep a study's images and responses, and give it a protocol of the same design."""
    restored = restore_batches(sources, folder, record, workers)
    record = read_record(folder)
    cases = {name: load_cases(folder, stored.batches_of("main")) for name, stored in record.conditions.items()}
    check_study(protocol, {name: stored.trials for name, stored in record.conditions.items()}, cases)
    if not withholds_images(protocol):
        # The files were read again and gave the same study, which settles any doubt about how they were first read.
        record = record.model_copy(update={"cautions": []})
    adopt_protocol(frozen, folder, record)
    study = Study(folder)
    study.notes += private_notes(sources) + why_not_simulated(protocol, cases)
    if restored:
        study.notes.append(f"Lost images of {', '.join(restored)} were made again, and match the study's record.")
    return study
