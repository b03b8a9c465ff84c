"""Adding trials and conditions to a study. What it has already, and every response, stays as it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from readerlab.core.types import Range
from readerlab.core.workers import Workers
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.display import Window, clinical_windows
from readerlab.stimuli.sources import Source
from readerlab.study.batch_making import BatchRequest, MadeBatch, make_batches, requests_for, scratch_folder
from readerlab.study.building import Draft, adopt_protocol, remove_report, require_same_places
from readerlab.study.cases import Cases, load_cases
from readerlab.study.changes import additions
from readerlab.study.deals import deals_of
from readerlab.study.log import add_to_log, read_log
from readerlab.study.owed_results import owe_earlier_results
from readerlab.study.record import Record, StoredCondition, read_record
from readerlab.study.sharing import sharing_cases
from readerlab.study.stored import parameter_spans

_MOST_CLIPPED = 0.02
"""The fraction of a new condition's pixels that the study's window may clip beyond those that its own would."""


def new_batches(sources: Mapping[str, Source], record: Record) -> list[BatchRequest]:
    """The trials that these sources have and the study lacks."""
    requests = []
    for name, source in sources.items():
        if name not in record.conditions:
            requests += [BatchRequest.whole(source, part) for part in source.parts]
        elif source.counts["main"] > record.conditions[name].trials:
            requests.append(BatchRequest(source, "main", record.conditions[name].trials, source.counts["main"]))
    return requests


def grow_study(draft: Draft, protocol: Protocol, folder: Path, record: Record, workers: Workers) -> list[str]:
    """Make and store what a draft adds to a study, and say what the user should know.

    `protocol` has its sizes and amplitudes settled. Every step leaves a study that opens, at its earlier size until
    the last record is saved. So whatever a kill leaves, the same command finishes.
    """
    require_same_places(protocol, folder, record.readers)
    windows, notes = _new_windows(draft, record)
    draft = replace(draft, windows=windows)
    ranges, widened = _standing_ranges(protocol, draft, folder, record)
    with scratch_folder(folder) as scratch:
        made = make_batches(new_batches(draft.sources, record), scratch, (record.id, draft.design), workers)
        for result in made:
            result.install(folder)
        adopt_protocol(draft.frozen, folder, record)
        remove_report(folder)
        # Results are named by a hash of the images, so those on fewer images no longer count.
        owe_earlier_results(folder, protocol, record.conditions)
        grown = read_record(folder)
        grown.earlier_stages = record.stages
        grown.conditions = {name: _grown_condition(draft, name, made, folder, grown) for name in draft.sources}
        for name, stored in grown.conditions.items():
            stored.deals = deals_of(draft.sources[name], stored)
        grown.understood = draft.understood
        grown.response_ranges = ranges
        grown.save(folder)
    log_growth(folder, grown)
    added = f"Added {additions(*grown.stages[-2:])}. Earlier images and responses stand."
    return [added, *notes, *widened, *_lost_feedback(protocol, record)]


def _lost_feedback(protocol: Protocol, record: Record) -> list[str]:
    """A note if a new condition is the first to share cases, after which no trial gets feedback."""
    shared = {name: sharing_cases(protocol, name) for name in protocol.conditions}
    shared_before = any(other in record.conditions for name in record.conditions for other in shared[name])
    if protocol.common.procedure.feedback == "none" or shared_before or not any(shared.values()):
        return []
    return [
        "Conditions now share cases, so readers get no more feedback on single trials. Those who have had it were "
        "shown the answers to cases that they will see again."
    ]


def _grown_condition(draft: Draft, name: str, made: list[MadeBatch], folder: Path, record: Record) -> StoredCondition:
    if name not in record.conditions:
        return draft.stored_condition(name, made)
    stored = record.conditions[name].model_copy(deep=True)
    for request, batch in requests_for(draft.sources[name], stored):
        # A new trial may show an earlier one's image again, which then needs its number.
        cases = replace(Cases.load(folder / batch.cases, batch.cases_hash), image_numbers=request.cases.image_numbers)
        if cases.hash != batch.cases_hash:
            cases.save(folder / cases.file_name)
            batch.cases = cases.file_name
            batch.cases_hash = cases.hash
    stored.batches += [result.batch for result in made if result.condition == name]
    return stored


def _new_windows(draft: Draft, record: Record) -> tuple[dict[str, Window], list[str]]:
    """Each new condition's window, which is the study's where that suits it, and a note on each that has its own."""
    windows = {}
    notes = []
    # A window for one tissue is meant to clip the rest.
    for_one_tissue = clinical_windows(draft.sources)
    for name, source in draft.sources.items():
        if name in record.conditions:
            continue
        windows[name] = draft.windows[name]
        shared = _shared_window(name, draft, record)
        if shared is None:
            continue
        sample = source.sample()
        if name in for_one_tissue or shared.clipped(sample) - windows[name].clipped(sample) <= _MOST_CLIPPED:
            windows[name] = shared
        else:
            notes.append(
                f"The study's display window would clip {shared.clipped(sample):.0%} of the pixels of "
                f"'{name}', so that has a wider one of its own, in which its contrast is lower."
            )
    return windows, notes


def _shared_window(name: str, draft: Draft, record: Record) -> Window | None:
    """The window of the stored condition with which a new one would have shared its own, had it been there at first."""
    own = draft.windows[name]
    display = draft.sources[name].condition.display
    automatic = [other for other in record.conditions if draft.sources[other].condition.display.window is None]
    alike = [other for other in automatic if np.isclose(draft.windows[other].width, own.width)]
    if display.window is not None or not alike:
        return None
    for other in alike:
        if display.level is None and draft.windows[other] == own:
            return Window(*record.conditions[other].window)
    return Window.centred(own.level, Window(*record.conditions[alike[0]].window).width)


def _standing_ranges(
    protocol: Protocol, draft: Draft, folder: Path, record: Record
) -> tuple[dict[str, Range], list[str]]:
    """The limits of readers' estimates, and a note on each that must widen for a right answer to be possible."""
    before = replace(protocol, conditions={name: protocol.conditions[name] for name in record.conditions})
    cases = {name: load_cases(folder, stored.batches_of("main")) for name, stored in record.conditions.items()}
    ranges = before.response_ranges(parameter_spans(before, cases)) | record.response_ranges

    supports = parameter_spans(protocol, draft.main_cases)
    notes = []
    for name, (new_low, new_high) in protocol.response_ranges(supports).items():
        low, high = ranges.get(name, (new_low, new_high))
        least, most = supports.get(name, (low, high))
        if (least < low and new_low < low) or (most > high and new_high > high):
            ranges[name] = min(low, new_low), max(high, new_high)
            notes.append(
                f"Readers' estimates of {name} can now run from {ranges[name][0]:g} to {ranges[name][1]:g}, and no "
                f"longer from {low:g} to {high:g}. If costs depend on it, `common_area` changes with it."
            )
    return ranges, notes


def log_growth(folder: Path, record: Record) -> None:
    """Enter a study's last growth in its log, unless it is there. A kill can come between the two."""
    stage = len(record.stages)
    logged = [entry for entry in read_log(folder) if entry["action"] == "grown" and entry["id"] == record.id]
    if record.earlier_stages and stage not in [entry["stage"] for entry in logged]:
        add_to_log(folder, "grown", id=record.id, stage=stage, added=additions(*record.stages[-2:]))
