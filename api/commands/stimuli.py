"""`stimuli`: make a study's folder and images, or bring an existing study up to date."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from filelock import Timeout

from readerlab.api.checks import check_study, check_variation, seed_in_use_nearby, why_not_simulated
from readerlab.core.errors import InputError
from readerlab.core.outputs import claim_study
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.text import counted, refuse_two_spellings
from readerlab.core.threads import on_one_thread
from readerlab.core.types import PathLike
from readerlab.core.workers import Workers
from readerlab.protocols.loading import ProtocolLike
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.completion import complete_protocol
from readerlab.stimuli.display import choose_windows, describe_windows
from readerlab.stimuli.precision import check_precision
from readerlab.stimuli.sources import Source, describe_sources, private_notes, sources_of
from readerlab.study.building import Draft, adopt_protocol, create_study, has_been_read, has_responses, remove_report
from readerlab.study.cases import Cases, load_cases
from readerlab.study.continuing import continued_sources
from readerlab.study.deals import is_jittered
from readerlab.study.design import DIFFICULTY, design_changes, resized
from readerlab.study.folder import Study, packed_station
from readerlab.study.freezing import FrozenProtocol, freeze, withholds_images
from readerlab.study.growing import grow_study, log_growth, new_batches
from readerlab.study.migration.upgrade import upgrade_study
from readerlab.study.plugin_edits import edited_plugins
from readerlab.study.record import FORMAT, RECORD, REPORT, Record, read_header, read_record, sole_manager
from readerlab.study.regrouping import regrouped_cases, store_regrouped
from readerlab.study.restoring import gives_same_images, note_sources, restore_batches
from readerlab.study.stored import settled
from readerlab.study.withdrawals import without_withdrawn


@on_one_thread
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

    On an existing study it adds the trials, conditions and readers that the protocol has gained, and keeps every image
    and response. It also finishes an interrupted run, makes lost images again, and adopts new observers, costs, factors
    and instructions, or corrected patients. Whatever a later command could not do with the protocol is refused here.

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
    pool = Workers(workers, scheduler)
    if not (folder / RECORD).exists():
        protocol, draft = _draft(protocol, freeze(protocol), solved_contrasts(protocol), pool)
        return _make(protocol, draft, folder, None, [], False, pool)

    had_report = (folder / REPORT).exists()
    with sole_manager(folder):
        record = _existing_record(folder, protocol, pool)
        study = _revise(without_withdrawn(protocol, folder), folder, record, replace, pool)
    if had_report and _results_differ(study.record, record):
        if (folder / REPORT).exists():
            study.notes.append(f"{folder / REPORT} is out of date, but it was edited, so it is left as it is.")
        else:
            study.notes.append("The study's report was out of date, and is removed. `readerlab report` writes another.")
    return study


def _results_differ(record: Record, earlier: Record) -> bool:
    hashes = [[(batch.images_hash, batch.cases_hash) for batch in each.batches] for each in (record, earlier)]
    return hashes[0] != hashes[1] or record.protocols[-1] not in earlier.protocols


def _revise(protocol: Protocol, folder: Path, record: Record, replace: bool, workers: Workers) -> Study:
    """Update, grow or remake an existing study, as its protocol and its responses allow."""
    frozen = freeze(protocol)
    changes = design_changes(record, frozen.protocol)
    is_same_size = not resized(record, frozen.protocol)
    is_edited = any(edited_plugins(stored) for stored in record.conditions.values())
    uses_files = any(condition.uses_files for condition in protocol.conditions.values())
    if withholds_images(protocol):
        _require_same_design(folder, record, frozen)
    if withholds_images(protocol) or (is_same_size and not (changes or is_edited or uses_files)):
        # No image need be looked at, so no plug-in need be loaded.
        protocol = settled(protocol, record.conditions)
        sources = {
            name: Source(protocol, name)
            for name, condition in protocol.conditions.items()
            if not condition.uses_files and not edited_plugins(record.conditions[name])
        }
        return _update(protocol, frozen, sources, folder, record, workers)

    # Solving [difficulty] again would be slow, and another release might solve it a little differently.
    kept_contrasts = {} if changes or is_edited else record.contrasts
    contrasts = kept_contrasts | solved_contrasts(protocol.with_contrasts(kept_contrasts))
    protocol, draft = _draft(protocol, frozen, contrasts, workers, allows_misfits=True)
    changes = [key for key in changes if not key.startswith(DIFFICULTY)]
    continued = None if changes else continued_sources(draft.sources, folder, record, workers)
    changes = changes or _image_changes(draft, continued, folder, record)
    if continued and not changes:
        if not new_batches(continued, record):
            return _update(protocol, frozen, continued, folder, record, workers)
        if has_been_read(folder) or (has_responses(folder) and not replace):
            return _grow(protocol, dataclasses.replace(draft, sources=continued), folder, record, workers)
        changes = ["the number of trials or conditions"]
    elif has_been_read(folder) and not is_edited:
        regrouped = regrouped_cases(frozen.protocol, draft.sources, folder, record, workers)
        if regrouped:
            return _regroup(protocol, draft, regrouped, folder, record)
    return _make(protocol, draft, folder, record, changes, replace, workers)


def _image_changes(draft: Draft, sources: Mapping[str, Source] | None, folder: Path, record: Record) -> list[str]:
    """What keeps a protocol of a study's design from giving its images. `sources` are those that continue it."""
    for name, stored in record.conditions.items():
        edited = edited_plugins(stored)
        # An edit, such as of a comment, may change no pixel. That is worth proving only if remaking is ruled out.
        if edited and not (sources and has_been_read(folder) and gives_same_images(sources[name], stored)):
            return [f"the plug-in '{plugin}', which has been edited" for plugin in edited]
        if draft.contrasts.get(name) != stored.contrast:
            return ["the amplitude that [difficulty] solves for"]
        if sources and sources[name].counts["main"] < stored.trials:
            return [f"task.trials to fewer than the {stored.trials:,} that '{name}' has"]
    if sources:
        return []
    change = "the images, truth or patients that its files give"
    if any(
        is_jittered(draft.sources[name]) and not stored.records_jitter for name, stored in record.conditions.items()
    ):
        change += " (if you have added files, first run `stimuli` once without them, which records the jitter)"
    return [change]


def _make(
    protocol: Protocol,
    draft: Draft,
    folder: Path,
    earlier: Record | None,
    changes: list[str],
    replace: bool,
    workers: Workers,
) -> Study:
    """Make all of a study's images, in place of those of any earlier study."""
    for source in draft.sources.values():
        if source.pool:
            source.pool.refuse_misfit()
    _check_draft(protocol, draft)
    create_study(draft, folder, earlier, replace, workers, changes)
    study = Study(folder)
    study.notes += private_notes(draft.sources) + why_not_simulated(protocol, draft.main_cases)
    study.notes += seed_in_use_nearby(study)
    return study


def _grow(protocol: Protocol, draft: Draft, folder: Path, record: Record, workers: Workers) -> Study:
    """Keep a study's images and responses, and add to them."""
    _check_draft(protocol, draft)
    restored = _keep_whole(draft.sources, folder, record, workers)
    notes = grow_study(draft, protocol, folder, read_record(folder), workers)
    study = Study(folder)
    study.notes += private_notes(draft.sources) + why_not_simulated(protocol, draft.main_cases) + restored + notes
    return study


def _check_draft(protocol: Protocol, draft: Draft) -> None:
    refuse_two_spellings("conditions", protocol.conditions)
    check_study(protocol, {name: source.counts["main"] for name, source in draft.sources.items()}, draft.main_cases)


def solved_contrasts(protocol: Protocol) -> dict[str, float]:
    """The factor on the signal's amplitude in each condition that has [difficulty]."""
    if not any(condition.difficulty for condition in protocol.conditions.values()):
        return {}
    from readerlab.api.difficulty import amplitude_factors  # It imports scikit-learn, which is slow.

    return amplitude_factors(protocol)


def _existing_record(folder: Path, protocol: Protocol, workers: Workers) -> Record:
    if read_header(folder).format < FORMAT:
        try:
            upgrade_study(folder, folder, protocol, workers)
        except Timeout:
            raise InputError(f"Someone is reading {folder} with an earlier release. Wait until they stop.") from None
    record = read_record(folder)
    if record.station:
        raise packed_station(folder)
    return record


def _require_same_design(folder: Path, record: Record, frozen: FrozenProtocol) -> None:
    """A study's own protocol no longer names the files of its images, so it can make no others."""
    changes = design_changes(record, frozen.protocol)
    if changes:
        raise InputError(
            f"This protocol changes {', '.join(changes)}, and so what the readers of {folder} see. "
            "Make a new study from the original files."
        )
    if resized(record, frozen.protocol):
        raise InputError(
            f"This protocol changes {resized(record, frozen.protocol)[0]}, but it no longer names the files that "
            f"{folder} was made from. To add to the study, edit the original protocol, and give that."
        )


def _draft(
    protocol: Protocol,
    frozen: FrozenProtocol,
    contrasts: Mapping[str, float],
    workers: Workers,
    allows_misfits: bool = False,
) -> tuple[Protocol, Draft]:
    """The protocol with its sizes and amplitudes settled, and the study that it would make."""
    sources = sources_of(protocol.with_contrasts(contrasts), workers, allows_misfits)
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
    restored = _keep_whole(sources, folder, record, workers)
    record = read_record(folder)
    cases = {name: load_cases(folder, stored.batches_of("main")) for name, stored in record.conditions.items()}
    check_study(protocol, {name: stored.trials for name, stored in record.conditions.items()}, cases)
    adopt_protocol(frozen, folder, record)
    log_growth(folder, record)
    study = Study(folder)
    study.notes += private_notes(sources) + why_not_simulated(protocol, cases) + restored
    return study


def _keep_whole(sources: Mapping[str, Source], folder: Path, record: Record, workers: Workers) -> list[str]:
    """Make a study's lost images again from sources that are known to give them, and say so."""
    restored = restore_batches(sources, folder, record, workers)
    note_sources(sources, folder)
    return [f"Lost images of {', '.join(restored)} were made again, and match the study's record."] if restored else []
