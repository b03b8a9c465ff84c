"""Finding a study's trials again among the user's files, and dealing more from the images that it hasn't used.

Files are dealt into trials at random, so one more file would change every trial. A study therefore keeps the origin of
each of its images, and only the rest are dealt anew.
"""

from __future__ import annotations

import copy
import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.core.workers import Workers
from readerlab.stimuli.io.arranging import Lineups, preliminary_lineups
from readerlab.stimuli.io.feedback import ImageUses
from readerlab.stimuli.io.lone_images import takes_every_image, whole_pairs, with_lone_images
from readerlab.stimuli.io.pairing import named_lineups, random_lineups
from readerlab.stimuli.io.pool import Pool
from readerlab.stimuli.sources import Source
from readerlab.study.batch_making import BatchRequest, requests_for
from readerlab.study.cases import Cases, load_cases
from readerlab.study.deals import is_jittered, with_stored_jitter
from readerlab.study.origins import load_origins, places_by_origin, places_by_pixels
from readerlab.study.record import Batch, Record, StoredCondition
from readerlab.study.restoring import gives_same_images


def continued_sources(
    sources: Mapping[str, Source], folder: Path, record: Record, workers: Workers
) -> dict[str, Source] | None:
    """The sources of a protocol, changed so that their first trials are the study's, with its numbers for patients.

    None if the files no longer give the study's images, truth and patients.
    """
    sources = with_stored_jitter(sources, record, workers)
    from_files = {name: source for name, source in sources.items() if source.pool}
    if not record.takes_lone_images:
        from_files = {name: _without_lone_images(source) for name, source in from_files.items()}
    lineups = {}
    for name in from_files:
        if name in record.conditions:
            found = _stored_lineups(from_files[name], folder, record.conditions[name])
            if found is None:
                return None
            lineups[name] = found
    numbers = _patient_numbers(from_files, lineups, folder, record)
    if numbers is None:
        return None

    continued = dict(sources)
    for name, grown in _grown_lineups(from_files, lineups, record).items():
        continued[name] = _arranged(sources[name], grown, numbers)
    return continued


def _arranged(source: Source, lineups: Lineups, patient_numbers: Array | None = None) -> Source:
    assert source.pool
    arranged = copy.copy(source)
    arranged.lineups = lineups
    arranged.counts = {part: len(trials) for part, trials in lineups.items()}
    if patient_numbers is not None:
        arranged.pool = replace(source.pool, patients=patient_numbers[source.pool.patients])
    return arranged


def _without_lone_images(source: Source) -> Source:
    assert source.pool
    if not takes_every_image(source.condition, source.pool):
        return source
    return _arranged(source, source.lineups | {"main": whole_pairs(source.lineups["main"])})


def _stored_lineups(source: Source, folder: Path, stored: StoredCondition) -> Lineups | None:
    """Where the images of each part's stored trials are in the pool."""
    lineups = dict(source.lineups)
    for part in source.parts:
        places = _places(BatchRequest(source, part, 0, stored.trials_of(part)), folder, stored)
        if places is None:
            return None
        lineups[part] = places
    arranged = _arranged(source, lineups)
    if is_jittered(source) and not stored.records_jitter and not gives_same_images(arranged, stored):
        return None
    has_same_truth = all(_has_same_truth(request, batch, folder) for request, batch in requests_for(arranged, stored))
    return lineups if has_same_truth else None


def _places(request: BatchRequest, folder: Path, stored: StoredCondition) -> Array | None:
    """(trial, alternative): the place in the pool of each stored image of one part. None if one is missing."""
    source, part = request.source, request.part
    assert source.pool
    as_dealt = request.lineups
    origins = load_origins(folder, stored.batches_of(part))
    if origins is None and part in stored.deals:
        origins = np.array(stored.deals[part].origins, np.uint64)
    if origins is not None:
        return places_by_origin(source.pool, origins, as_dealt)
    # Release 0.1.0 kept no origins.
    batches = [(other, batch) for other, batch in requests_for(source, stored) if other.part == part]
    if len(as_dealt) == request.stop and all(other.images_hash() == batch.images_hash for other, batch in batches):
        return as_dealt
    return places_by_pixels(source.pool, folder, stored, part)


def _has_same_truth(request: BatchRequest, batch: Batch, folder: Path) -> bool:
    try:
        stored = Cases.load(folder / batch.cases, batch.cases_hash).lesions
    except DamagedStudy:
        return True  # Lost truth is made again, and must then match the record.
    source = request.source
    assert source.pool
    given = request.cases.lesions
    has_fixed_classes = source.condition.images and not source.pool.counts_lesions
    if stored.keys() != given.keys() or (has_fixed_classes and source.pool.present[request.lineups[:, 1:]].any()):
        return False
    return all(np.array_equal(stored[name], given[name], equal_nan=True) for name in stored)


def _patient_numbers(
    sources: Mapping[str, Source], lineups: Mapping[str, Lineups], folder: Path, record: Record
) -> Array | None:
    """The study's number for each patient that the files give. None if they group the study's images otherwise."""
    pairs: dict[str, set[tuple[int, int]]] = {"main": set(), "practice": set(), "adaptive": set()}
    for name, parts in lineups.items():
        pool = sources[name].pool
        assert pool
        for part in sources[name].parts:
            stored = _stored_patients(folder, record.conditions[name], part)
            if stored is not None:
                pairs[part].update(zip(pool.patients[parts[part]].flat, stored.flat, strict=True))
    numbers = dict(pairs["main"])
    taken = set(numbers.values())
    if not len(pairs["main"]) == len(numbers) == len(taken):
        return None

    count = 1 + max((source.pool.patients.max() for source in sources.values() if source.pool), default=-1)
    # Other patients keep the number that they had in practice, or else their own, or else take a new one.
    wishes = [*sorted(pairs["practice"] | pairs["adaptive"]), *((patient, patient) for patient in range(count))]
    for patient, number in wishes:
        if patient not in numbers and number not in taken:
            numbers[patient] = number
            taken.add(number)
    unused = (number for number in itertools.count() if number not in taken)
    return np.array([numbers[patient] if patient in numbers else next(unused) for patient in range(count)], int)


def _stored_patients(folder: Path, stored: StoredCondition, part: str) -> Array | None:
    try:
        return load_cases(folder, stored.batches_of(part)).patients
    except DamagedStudy:
        return np.array(stored.deals[part].patients) if part in stored.deals else None


def _grown_lineups(sources: Mapping[str, Source], stored: Mapping[str, Lineups], record: Record) -> dict[str, Lineups]:
    """Every condition's line-ups: the stored ones, and then as many more as the protocol and the files allow."""
    uses = ImageUses()
    for name, lineups in stored.items():
        _note_uses(uses, sources[name], lineups)
    grown: dict[str, Lineups] = {}
    for name in sorted(sources, key=lambda name: name not in stored):
        source = sources[name]
        assert source.pool
        # Case n must stay the same case in all conditions that were dealt alike.
        partners = [known for other, known in (dict(stored) | grown).items() if _dealt_alike(source, sources[other])]
        own = stored.get(name) or (partners[0] | {"main": source.lineups["main"][:0]} if partners else source.lineups)
        main = own["main"]
        for partner in partners:
            if len(partner["main"]) > len(main) and np.array_equal(partner["main"][: len(main)], main):
                main = partner["main"]
        wanted = source.condition.task.trials or max(source.counts["main"], len(own["main"]))
        if record.takes_lone_images and takes_every_image(source.condition, source.pool):
            main = _with_every_image(source, main, own, uses, record.seed)
            wanted = len(main)
        elif len(main) < wanted:
            main = np.concatenate([main, _more_trials(source, main, own, uses, record.seed)])
        if len(main) < wanted and source.condition.task.trials:
            raise InputError(
                f"Condition '{name}' needs {wanted:,} trials, but with those that the study has, its files make only "
                f"{len(main):,}. Add files, cut more regions or lower task.trials."
            )
        grown[name] = own | {"main": main[:wanted]}
        if name not in stored and uses.clash_with(source.pool, grown[name]["main"], preliminary_lineups(own)):
            raise InputError(
                f"'{name}' shares images with the study's other conditions, and one would be shown with its answer "
                "in practice and also in a main trial. Give it the same cases as one of them, or other images."
            )
        _note_uses(uses, source, grown[name])
    return grown


def _dealt_alike(first: Source, second: Source) -> bool:
    assert first.pool
    assert second.pool
    count = min(first.counts["main"], second.counts["main"])
    same_size = len(first.pool.images) == len(second.pool.images)
    return same_size and np.array_equal(first.lineups["main"][:count], second.lineups["main"][:count])


def _with_every_image(source: Source, main: Array, own: Lineups, uses: ImageUses, seed: int) -> Array:
    """`main`, followed by as many more pairs as there are, and then by the images that have no partner."""
    assert source.pool
    paired = np.concatenate([main, _more_trials(source, main, own, uses, seed)])
    rng = stream(seed, "files", "lone", len(paired))
    return with_lone_images(source.pool, paired, _without_feedback(source.pool, own, uses), rng)


def _without_feedback(pool: Pool, own: Lineups, uses: ImageUses) -> Array:
    """True for each image that no practice has shown."""
    allowed = ~np.isin(pool.identities, list(uses.with_feedback))
    allowed[preliminary_lineups(own)] = False
    return allowed


def _more_trials(source: Source, main: Array, own: Lineups, uses: ImageUses, seed: int) -> Array:
    """Trials to follow `main`, of images that no practice has shown."""
    pool = source.pool
    assert pool
    allowed = _without_feedback(pool, own, uses)
    # If the study's trials are still the first that the files give, it becomes what it would have been from the start.
    as_dealt = source.lineups["main"]
    if np.array_equal(as_dealt[: len(main)], main) and allowed[as_dealt].all():
        return as_dealt[len(main) :]
    alternatives = source.condition.task.alternatives
    if not pool.named_pairs:
        allowed[main] = False
        rng = stream(seed, "files", "after", len(main))
        return random_lineups(pool, alternatives, bool(source.condition.images), rng, allowed)
    dealt = named_lineups(pool, alternatives, source.name)
    # Named pairs may use an image, or a whole pair, more than once.
    times_stored = Counter(map(tuple, pool.image_numbers[main].tolist()))
    is_new = np.asarray(allowed[dealt].all(axis=1))
    for trial, images in enumerate(map(tuple, pool.image_numbers[dealt].tolist())):
        is_new[trial] &= times_stored[images] <= 0
        times_stored[images] -= 1
    return dealt[is_new]


def _note_uses(uses: ImageUses, source: Source, lineups: Lineups) -> None:
    assert source.pool
    uses.add(source.pool, lineups["main"], preliminary_lineups(lineups))
