"""Recording where a study's images were cut from the user's files, and cutting them there again.

Jitter is drawn for one file after another, so one more file would move every later cut.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from readerlab.core.types import Array
from readerlab.core.workers import Workers
from readerlab.stimuli.sources import Source
from readerlab.study.origins import origins_of, places_by_origin
from readerlab.study.record import Deal, Record, StoredCondition


def is_jittered(source: Source) -> bool:
    """Whether any of a condition's images were moved at random as they were cut."""
    return source.pool is not None and bool(source.pool.shifts.any())


def deals_of(source: Source, stored: StoredCondition) -> dict[str, Deal]:
    """The deal of each part of a stored condition, from a source that gives its images."""
    pool = source.pool
    if pool is None:
        return {}
    origins = origins_of(pool)
    deals: dict[str, Deal] = {}
    for part in source.parts:
        places = source.lineups[part][: stored.trials_of(part)]
        shifts = pool.shifts[places].tolist() if is_jittered(source) else None
        deals[part] = Deal(origins=origins[places].tolist(), patients=pool.patients[places].tolist(), shifts=shifts)
    return deals


def with_stored_jitter(sources: Mapping[str, Source], record: Record, workers: Workers) -> dict[str, Source]:
    """The sources, with each case that a study has cut where the study cut it, also in a condition that is new."""
    pools = {name: source.pool for name, source in sources.items() if source.pool and is_jittered(source)}
    stored = {
        name: _stored_shifts(sources[name], record.conditions[name]) for name in pools if name in record.conditions
    }
    kept = dict(sources)
    for name, pool in pools.items():
        shifts = pool.shifts.copy()
        # Conditions that drew the same jitter have the same cases in the same order, and must stay alike.
        alike = [other for other in stored if np.array_equal(pools[other].shifts, pool.shifts)]
        for by_place in [*(stored[other] for other in alike), stored.get(name, {})]:
            for place, shift in by_place.items():
                shifts[place] = shift
        if pool.misfit or not np.array_equal(shifts, pool.shifts):
            kept[name] = sources[name].with_shifts(shifts, workers)
    return kept


def _stored_shifts(source: Source, stored: StoredCondition) -> dict[int, Array]:
    """The recorded jitter of a condition's images, by their places in the source's pool."""
    assert source.pool
    shifts: dict[int, Array] = {}
    for part in source.parts:
        deal = stored.deals.get(part)
        if deal is None or deal.shifts is None:
            continue
        places = places_by_origin(source.pool, np.array(deal.origins, np.uint64), source.lineups[part])
        if places is not None:
            shifts.update(zip(places.ravel().tolist(), np.concatenate(deal.shifts), strict=True))
    return shifts
