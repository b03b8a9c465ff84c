"""Correcting whose images a study's trials are, after people have read them.

A patient column that was forgotten changes how imported images are paired, so making the study again would give other
trials. Instead, each stored image is found among the files by its pixels, and takes its patient from there.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from readerlab.core.types import Array
from readerlab.core.workers import Workers
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import is_absent
from readerlab.stimuli.io.pool import Pool
from readerlab.stimuli.sources import Source
from readerlab.study.cases import Cases, load_cases
from readerlab.study.deals import with_stored_jitter
from readerlab.study.design import design_changes, resized
from readerlab.study.log import add_to_log
from readerlab.study.origins import load_origins, places_by_origin, places_by_pixels
from readerlab.study.record import Record

_GROUPING_KEYS = ("images.group", "images.columns.")


def regrouped_cases(
    protocol: Protocol, sources: Mapping[str, Source], folder: Path, record: Record, workers: Workers
) -> dict[str, Cases] | None:
    """Each condition's main cases with the patients that the files now give.

    None unless nothing else has changed: the design must be the study's but for how images are grouped, and the files
    must hold all of the study's images, with the same truth.
    """
    changes = [*design_changes(record, protocol), *resized(record, protocol)]
    if not all(key.startswith(_GROUPING_KEYS) for key in changes):
        return None
    sources = with_stored_jitter(sources, record, workers)
    regrouped = {}
    for name, stored in record.conditions.items():
        source = sources[name]
        if not (source.pool and source.condition.images) or source.named_pairs or stored.named_pairs:
            return None
        cases = load_cases(folder, stored.batches_of("main"))
        origins = load_origins(folder, stored.batches_of("main"))
        if origins is None:
            places = places_by_pixels(source.pool, folder, stored, "main")
        else:
            places = places_by_origin(source.pool, origins, source.lineups["main"])
        if places is None or not _same_truth(source.pool, places, cases):
            return None
        regrouped[name] = replace(cases, patients=source.pool.patients[places])
    return regrouped


def _same_truth(pool: Pool, places: Array, cases: Cases) -> bool:
    if not pool.present[places[:, 0]].all() or pool.present[places[:, 1:]].any():
        return False
    for name, by_image in pool.truth.items():
        values = by_image[places[:, 1 if is_absent(name) else 0]]
        if not np.isnan(values).all() and not np.array_equal(values, cases.truth.get(name, [])):
            return False
    return True


def store_regrouped(regrouped: Mapping[str, Cases], understood: list[str], folder: Path, record: Record) -> bool:
    """Give a study's main trials their corrected patients, and say whether any changed. Pixels and responses stay."""
    updated = record.model_copy(update={"understood": understood, "cautions": []}, deep=True)
    for name, cases in regrouped.items():
        if deal := updated.conditions[name].deals.get("main"):
            deal.patients = np.asarray(cases.patients).tolist()
        first = 0
        for batch in updated.conditions[name].batches_of("main"):
            own_cases = cases.trials(first, first + batch.trials)
            own_cases.save(folder / own_cases.file_name)
            batch.cases = own_cases.file_name
            batch.cases_hash = own_cases.hash
            first += batch.trials
    updated.save(folder)
    changed = updated.batches != record.batches
    if changed:
        add_to_log(folder, "patients corrected")
    return changed
