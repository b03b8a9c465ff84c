"""Arranging a pool's images in trials, so that case n is the same in every condition that has it.

A line-up is the row of a pool's indices that makes one trial, with the signal-present image first.
"""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Mapping

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.text import counted
from readerlab.core.types import Array
from readerlab.stimuli.io.patients import Grouping
from readerlab.stimuli.io.pool import Pool

Key = tuple[object, ...]

_IF_UNPAIRED = "If the conditions are not meant to show the same cases, set share = [] at the top of the protocol."


def random_lineups(
    pool: Pool, alternatives: int, has_signals: bool, rng: np.random.Generator, allowed: Array | None = None
) -> Array:
    """Trials in random order, of the `allowed` images. Those of one share a place and, where they can, a patient."""
    _, patients = np.unique(pool.patients, return_inverse=True)
    order_within_patient = rng.random(len(patients))
    order_of_patients = rng.permutation(patients.max() + 1)
    order = np.lexsort((order_within_patient, order_of_patients[patients]))
    if allowed is not None:
        order = order[allowed[order]]
    lineups = []
    for place in np.unique(pool.places):
        images = order[pool.places[order] == place]
        if has_signals:
            present = images[pool.present[images]]
            absent = images[~pool.present[images]]
            if pool.counts_lesions:
                present, absent = _in_equal_halves(present, absent)
            trials = min(len(present), len(absent) // (alternatives - 1))
            others = absent[: trials * (alternatives - 1)].reshape(trials, alternatives - 1)
            lineups.append(np.column_stack([present[:trials], others]))
        else:
            trials = len(images) // alternatives
            lineups.append(images[: trials * alternatives].reshape(trials, alternatives))
    return rng.permutation(np.concatenate(lineups))


def _in_equal_halves(present: Array, absent: Array) -> tuple[Array, Array]:
    """Free response reads each image alone, so the larger class's spare images fill the other's places."""
    spare = abs(len(absent) - len(present)) // 2
    if len(absent) > len(present):
        return np.append(present, absent[:spare]), absent[spare:]
    return present[spare:], np.append(absent, present[:spare])


def named_lineups(pool: Pool, alternatives: int, condition: str) -> Array:
    """Trials as the user named them. A pair that is cut in several places gives a trial for each."""
    if pool.pairs is None:
        return _lineups_in_order(pool, alternatives, condition)
    members = defaultdict(list)
    for index, pair in enumerate(pool.pairs):
        members[pair, pool.places[index]].append(index)
    places = np.unique(pool.places)
    lineups = []
    for pair in _pair_order(pool.pairs):
        for place in places:
            present = [index for index in members[pair, place] if pool.present[index]]
            absent = [index for index in members[pair, place] if not pool.present[index]]
            if pool.counts_lesions and len(present + absent) == alternatives:
                lineups.append(present + absent)
                continue
            if len(present) != 1 or len(absent) != alternatives - 1:
                raise InputError(
                    f"In '{condition}', pair {pair} has {len(present)} signal-present and {len(absent)} signal-absent "
                    f"images, but a trial needs 1 and {alternatives - 1}. Correct the manifest or task.alternatives, "
                    'or set pairing = "random".'
                )
            lineups.append(present + absent)
    return np.array(lineups)


def _lineups_in_order(pool: Pool, alternatives: int, condition: str) -> Array:
    present = np.flatnonzero(pool.present)
    absent = np.flatnonzero(~pool.present)
    if len(absent) != len(present) * (alternatives - 1):
        raise InputError(
            f"In '{condition}', pairing = \"order\" needs {len(present) * (alternatives - 1)} signal-absent images "
            f"for the {len(present)} signal-present ones, but there are {len(absent)}. Is one missing?"
        )
    places = len(np.unique(pool.places))
    # The pool goes frame by frame, and place by place within a frame.
    others = absent.reshape(-1, alternatives - 1, places).swapaxes(1, 2).reshape(len(present), alternatives - 1)
    return np.column_stack([present, others])


def _pair_order(pairs: Array) -> list[str]:
    """Pairs go in the order of their first rows, unless they are numbered through from 0 or 1."""
    names = list(dict.fromkeys(pairs.tolist()))
    if all(name.isdecimal() for name in names):
        numbers = sorted(map(int, names))
        if numbers[0] in (0, 1) and numbers == list(range(numbers[0], numbers[0] + len(names))):
            return sorted(names, key=int)
    return names


def match_conditions(pool: Pool, name: str, earlier: Mapping[str, Pool]) -> tuple[Pool, Array] | None:
    """An earlier pool with the same cases, and the order that matches it. One that lacks a few cases is refused."""
    in_order = pool.named_pairs and pool.pairs is None
    for other_name, other in earlier.items():
        if pool.pairs is not None and other.pairs is not None:
            _check_same_pairs({other_name: other.pairs, name: pool.pairs})
        else:
            _check_same_patients({other_name: other, name: pool})
        if in_order or len(other.images) != len(pool.images):
            continue
        order = _matching_order(_located(pool), _located(other))
        if order is not None:
            return other, order
        order = _matching_order(_owners(pool), _owners(other))
        if order is not None:
            if pool.pairs is None:
                _check_same_locations({other_name: other, name: pool})
            return other, order
    return None


def _owners(pool: Pool) -> list[Key]:
    """Each image's pair or patient, its class and its place."""
    owners = pool.patients if pool.pairs is None else pool.pairs
    return list(zip(owners.tolist(), pool.present.tolist(), pool.places.tolist(), strict=True))


def _located(pool: Pool) -> list[Key]:
    """The same, followed by its slice and position."""
    return [(*owner, *location) for owner, location in zip(_owners(pool), pool.locations.tolist(), strict=True)]


def _matching_order(keys: list[Key], wanted: list[Key]) -> Array | None:
    """The order that turns some keys into those wanted, if any does. Equal keys keep their own order."""
    if Counter(keys) != Counter(wanted):
        return None
    indices: dict[Key, deque[int]] = defaultdict(deque)
    for index, key in enumerate(keys):
        indices[key].append(index)
    return np.array([indices[key].popleft() for key in wanted])


def _check_same_locations(pools: Mapping[str, Pool]) -> None:
    """Refuse other slices of a patient, and other positions where a patient has several to choose from."""
    first, second = pools.values()
    slices: list[Counter[Key]] = []
    positions: list[dict[Key, set[Key]]] = []
    for pool in (first, second):
        slices.append(Counter(zip(_owners(pool), pool.locations[:, 0].tolist(), strict=True)))
        positions.append(defaultdict(set))
        for owner, (_, *position) in zip(_owners(pool), pool.locations.tolist(), strict=True):
            positions[-1][owner].add(tuple(position))
    have_slices = all(pool.numbers_slices and (pool.locations[:, 0] >= 0).any() for pool in (first, second))
    if have_slices and slices[0] != slices[1]:
        differing = "slices"
    elif any(len(own) > 1 and own != positions[1][owner] for owner, own in positions[0].items()):
        differing = "positions"
    else:
        return
    first_name, second_name = pools
    raise InputError(
        f"'{first_name}' and '{second_name}' list different {differing} for a patient, so their cases can't be "
        f"matched. Correct the manifest, or say which images go together with a pair column. {_IF_UNPAIRED}"
    )


def _check_same_pairs(pairs: Mapping[str, Array]) -> None:
    orders = {name: _pair_order(names) for name, names in pairs.items()}
    shorter, longer = sorted(orders, key=lambda name: len(orders[name]))
    in_shorter = set(orders[shorter])
    in_longer = set(orders[longer])
    only_stops_early = orders[longer][: len(orders[shorter])] == orders[shorter]
    if only_stops_early or in_shorter == in_longer or in_shorter.isdisjoint(in_longer):
        return
    missing = next(pair for pair in orders[longer] if pair not in in_shorter)
    raise InputError(
        f"Pair {missing} is in '{longer}' but not in '{shorter}', so later cases would not match. "
        f"Add it, or remove it from every condition. {_IF_UNPAIRED}"
    )


def _check_same_patients(pools: Mapping[str, Pool]) -> None:
    (first_name, first), (second_name, second) = pools.items()
    common = first.frame_counts & second.frame_counts
    named = {patient for patient, _ in common if patient.grouping is Grouping.NAMED}
    mostly_common = common.total() > max(first.frame_counts.total(), second.frame_counts.total()) / 2
    if first.frame_counts == second.frame_counts or len(named) < 2 or not mostly_common:
        return
    keys = [*first.frame_counts, *second.frame_counts]
    differing = [key for key in keys if first.frame_counts[key] != second.frame_counts[key]]
    patient, present = differing[0]
    if patient.grouping is Grouping.NAMED:
        kind = "signal-present image" if present else "signal-absent image"
        raise InputError(
            f"Patient {patient.key} has {counted(first.frame_counts[patient, present], kind)} "
            f"in '{first_name}' but {second.frame_counts[patient, present]} in '{second_name}', so no case "
            f"would match between them. Add what is missing, or remove it from every condition. {_IF_UNPAIRED}"
        )
