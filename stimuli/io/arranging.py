"""A condition's files, read and dealt into its main, practice and adaptive trials."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from readerlab.core.errors import InputError, unknown
from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.core.workers import Workers
from readerlab.protocols.procedure import Part
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.io.cutting import jitter_of
from readerlab.stimuli.io.feedback import ImageUses
from readerlab.stimuli.io.frames import Frames
from readerlab.stimuli.io.gathering import load_pool
from readerlab.stimuli.io.lone_images import takes_every_image, with_lone_images
from readerlab.stimuli.io.pairing import match_conditions, named_lineups, random_lineups
from readerlab.stimuli.io.pool import Pool
from readerlab.stimuli.io.processing import FrameProcessing
from readerlab.stimuli.io.signal_position import refuse_unturned

Lineups = dict[Part, Array]
"""For each part, the pool's index of each trial's images."""


@dataclass
class EarlierConditions:
    """What the conditions that use files pass on, each to the next."""

    workers: Workers = field(default_factory=Workers)
    """Who processes their images."""
    allows_misfits: bool = False
    """Whether jitter that doesn't fit is left for the caller to replace or refuse."""
    patient_numbers: dict[str, int] = field(default_factory=dict)
    pools: dict[str, Pool] = field(default_factory=dict)
    image_uses: ImageUses = field(default_factory=ImageUses)
    processing: FrameProcessing | None = None
    """The last condition's, whose processed images the next can use if it only cuts them elsewhere."""


def arrange_files(
    protocol: Protocol, name: str, counts: Mapping[Part, int], earlier: EarlierConditions
) -> tuple[Pool, Lineups]:
    """Read a condition's files and put their images into trials, of which `counts` has the preliminary parts'.

    The condition keeps to the `earlier` ones' patient numbers, order of cases and practice images, and adds its own.
    """
    condition = protocol.conditions[name]
    pool, rng = _matched_pool(protocol, name, earlier)
    if not earlier.allows_misfits:
        pool.refuse_misfit()
    earlier.pools[name] = pool
    refuse_unturned(condition.with_size(pool.images.shape[1:]), pool.findings.orientations, pool.findings.was_cut)

    alternatives, has_both_classes = condition.task.alternatives, bool(condition.images)
    if pool.named_pairs:
        in_order = named_lineups(pool, alternatives, name)
    else:
        in_order = random_lineups(pool, alternatives, has_both_classes, rng)
    lineups = _share_out(pool, in_order, name, condition.task.trials, counts)

    uses = earlier.image_uses
    if uses.clash_with(pool, lineups["main"], preliminary_lineups(lineups)):
        count = counts["practice"] + counts["adaptive"]
        main, preliminary = uses.lineups_apart(pool, alternatives, has_both_classes, count, rng)
        if pool.named_pairs or len(preliminary) < count:
            raise InputError(
                f"'{name}' shares images with an earlier condition, and one would be shown with its answer in "
                "practice and also in a main trial. End every condition's pairs with the same practice images, "
                "lower task.trials to leave some spare, or drop the practice."
            )
        lineups = _share_out(pool, np.concatenate([main, preliminary]), name, condition.task.trials, counts)
    if takes_every_image(condition, pool):
        in_own_practice = pool.identities[preliminary_lineups(lineups)]
        had_feedback = np.isin(pool.identities, [*uses.with_feedback, *in_own_practice.flat])
        lineups["main"] = with_lone_images(pool, lineups["main"], ~had_feedback, rng)
    uses.add(pool, lineups["main"], preliminary_lineups(lineups))
    return pool, lineups


def _matched_pool(protocol: Protocol, name: str, earlier: EarlierConditions) -> tuple[Pool, np.random.Generator]:
    """The images, ordered and jittered as an earlier condition's same cases, and the stream that pairs them."""
    frames = Frames(protocol, name)
    condition = protocol.conditions[name]
    processing = FrameProcessing(condition, earlier.workers)
    if earlier.processing and earlier.processing.key == processing.key:
        processing = earlier.processing
    earlier.processing = processing
    rng = _stream_of_files(protocol, name)
    pool = load_pool(frames, condition, processing, rng, earlier.patient_numbers, {})
    pool.findings.levels = protocol.factors.get(name, {})
    pool = _with_patients_of_the_same_scans(pool, name, frames.settings.same_scans, earlier.pools)
    match = match_conditions(pool, name, earlier.pools) if _has_same_cases(protocol) else None
    if match is None:
        return pool, rng
    other, order = match
    if np.array_equal(order, np.arange(len(order))):
        return pool, rng
    pool = pool.reordered(order)
    most_shifts = jitter_of(frames.settings, condition.geometry.ndim)
    if any(most_shifts) and (np.abs(other.shifts) <= most_shifts).all():
        # Which images are the same case is known only once all are cut, so they are cut again.
        pool = cut_again(protocol, name, pool, other.shifts, processing)
    return pool, rng


def _has_same_cases(protocol: Protocol) -> bool:
    return "background" in protocol.common.share


def _stream_of_files(protocol: Protocol, name: str) -> np.random.Generator:
    return stream(protocol.common.seed, "files", "" if _has_same_cases(protocol) else name)


def cut_again(protocol: Protocol, name: str, pool: Pool, shifts: Array, processing: FrameProcessing) -> Pool:
    """A condition's pool, with its files read once more and each image cut at its entry in `shifts`."""
    frames, rng = Frames(protocol, name), _stream_of_files(protocol, name)
    recut = load_pool(frames, protocol.conditions[name], processing, rng, {}, pool.by_region(shifts))
    index_of = {region: index for index, region in enumerate(recut.regions)}
    if not index_of.keys() >= set(pool.regions):
        raise InputError(
            f"In '{name}', a background is blank at the place where another condition cuts the same case. "
            "Remove that case's files, or lower `jitter`."
        )
    order = np.array([index_of[region] for region in pool.regions])
    return replace(recut.reordered(order), patients=pool.patients, findings=pool.findings)


def _with_patients_of_the_same_scans(
    pool: Pool, name: str, same_scans: tuple[str, ...], earlier: Mapping[str, Pool]
) -> Pool:
    """Images take the patients of an earlier condition that was made from the same scans, one for one."""
    levels = pool.findings.levels
    for factor in same_scans:
        if factor not in levels:
            raise unknown("factor in same_scans", factor, levels)
    others = [factor for factor in levels if factor not in same_scans]
    for other_name, other in earlier.items():
        if not same_scans or any(other.findings.levels[factor] != levels[factor] for factor in others):
            continue
        if np.isin(pool.patients, other.patients).any():
            return pool  # The files or the manifest say whose they are.
        same_grouping = np.array_equal(pd.factorize(pool.patients)[0], pd.factorize(other.patients)[0])
        if not (same_grouping and np.array_equal(pool.present, other.present)):
            raise InputError(
                f"same_scans says that '{other_name}' and '{name}' are the same scans, but their files don't match "
                f"one for one: they give {len(other.images)} and {len(pool.images)} images. Add what is missing, or "
                "name the patients in a manifest."
            )
        return replace(pool, patients=other.patients)
    return pool


def preliminary_lineups(lineups: Lineups) -> Array:
    """Those of practice and adaptive trials, which show their answers."""
    return np.concatenate([lineups["practice"], lineups["adaptive"]])


def _share_out(pool: Pool, in_order: Array, name: str, trials: int | None, counts: Mapping[Part, int]) -> Lineups:
    """Main trials come from the front and others from the back, so that their number changes no image."""
    preliminary = counts["practice"] + counts["adaptive"]
    spare = len(in_order) - preliminary
    if spare < (trials or 1):
        included = ", practice included" if preliminary else ""
        raise InputError(
            f"Condition '{name}' needs images for {(trials or 1) + preliminary} trials{included}, but its "
            f"files make only {len(in_order)}. Add files, cut more regions or lower task.trials."
        )
    main = in_order[: trials or spare]
    if np.isin(pool.image_numbers[in_order[spare:]], pool.image_numbers[main]).any():
        raise InputError(
            f"In '{name}', the last {preliminary} pairs are for practice, which shows the answers, but they "
            "reuse images of the main trials. End the list with pairs of other images, or drop the practice."
        )
    return {
        "main": main,
        "practice": in_order[::-1][: counts["practice"]],
        "adaptive": in_order[spare:][: counts["adaptive"]],
    }
