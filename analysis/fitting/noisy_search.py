"""The chance of a right choice for a searching CHO whose channel noise is drawn anew at each position and size.

At each of those places the template's output t is normal, and the log joint of amplitude a is a t + c. The rating is
the largest log joint. It is below x only if every place's are, so its distribution function is a product over places.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline
from scipy.special import ndtr, ndtri

from readerlab.analysis.fitting.distributions import MOST_PROBIT, Distributions, chance_of_winning, probit
from readerlab.analysis.measures.detectability import pc_from_dprime
from readerlab.analysis.observers.likelihoods import batches
from readerlab.analysis.observers.scanning import Scanning, TemplateLikelihood
from readerlab.core.types import Array

_SDS_OF_WINNER = 2.5
"""About how much noise favours the place that wins."""
_SDS_OF_LUCKIEST = 8.0
"""The most that it favours any of a million places."""
_MOST_PLACES_SINGLY = 64
_GROUP_FRACTION = 0.25
"""A group of places has this many members for each place that ranks above it."""
_LEAST_SD = 1e-12


def equivalent_ratings(search: Scanning, trials: Array) -> Array:
    """(trial, alternative) ratings that, with unit normal noise, are right as often as the search is on each trial.

    `trials` holds images as (trial, alternative, ...), with the signal-present alternative first.
    """
    alternatives = trials.shape[1]
    chances = []
    for batch in batches(trials, alternatives * search.likelihoods_[0].grid.size):
        ratings = _rating_distributions(search, batch.reshape(-1, *trials.shape[2:]))
        present, *absent = [ratings.take(np.s_[number::alternatives]) for number in range(alternatives)]
        chances.append(chance_of_winning(present, absent))
    equivalent = np.zeros(trials.shape[:2])
    equivalent[:, 0] = _lead_from_probit(alternatives)(probit(np.concatenate(chances)))
    return equivalent


def _rating_distributions(search: Scanning, images: Array) -> Distributions:
    """In application II, the rating is the best of the present class's log joints less the best of the other's."""
    largest = []
    for likelihood in search.likelihoods_:
        assert isinstance(likelihood, TemplateLikelihood)
        largest.append(_largest_log_joint(likelihood, images))
    return largest[0] if len(largest) == 1 else largest[0].minus(largest[1])


def _largest_log_joint(likelihood: TemplateLikelihood, images: Array) -> Distributions:
    amplitudes = likelihood.grid.amplitudes
    layout = (len(likelihood.channel_sd), len(amplitudes), -1)  # (variant, amplitude, position)
    means = likelihood(images).reshape(len(images), *layout)
    sds = np.abs(amplitudes)[:, None] * np.maximum(likelihood.channel_sd, _LEAST_SD).reshape(layout[0], 1, -1)
    # An amplitude of zero has no noise, and so sets a floor under the rating.
    floor = means[:, :, amplitudes == 0].max(axis=(1, 2, 3), initial=-np.inf)
    means, sds, counts = _representative_places(means, sds)
    low = np.maximum(np.max(means - MOST_PROBIT * sds, axis=(1, 2)), floor)
    high = np.maximum(np.max(means + _SDS_OF_LUCKIEST * sds, axis=(1, 2)), floor)

    def chance_below(ratings: Array) -> Array:
        # A place passes a rating if its noise rises enough for a positive amplitude, or falls enough for a negative.
        chance_above = np.zeros((*ratings.shape, len(counts)))
        for of_one_sign in (amplitudes > 0, amplitudes < 0):
            if of_one_sign.any():
                noise_needed = (ratings[..., None, None] - means[:, None, of_one_sign]) / sds[:, None, of_one_sign]
                chance_above += ndtr(-noise_needed.min(axis=2))
        return np.exp(np.log1p(-np.minimum(chance_above, ndtr(MOST_PROBIT))) @ counts)

    return Distributions.tabulate(chance_below, low, high)


def _representative_places(means: Array, sds: Array) -> tuple[Array, Array, Array]:
    """A few hundred places that stand for an image's tens of thousands.

    Each variant's positions are ranked by their chance to win. The best stand for themselves, and the rest are taken
    in ever larger groups, for each of which the middle member stands.

    Parameters
    ----------
    means : ndarray of shape (images, variants, amplitudes, positions)
        The log joints without noise.
    sds : ndarray of shape (variants, amplitudes, positions)
        The SD of their noise.

    Returns
    -------
    means, sds : ndarray of shape (images, amplitudes, places)
        Those of the representatives.
    counts : ndarray of shape (places,)
        How many places each stands for.
    """
    images, variants, amplitudes, positions = means.shape
    ranks, counts = _rank_groups(positions)
    reach = np.max(means + (_SDS_OF_WINNER * sds).astype(means.dtype), axis=2, keepdims=True)
    chosen = np.argsort(-reach)[..., ranks]

    def of_chosen(values: Array) -> Array:
        return np.take_along_axis(values, chosen, axis=-1).swapaxes(1, 2).reshape(images, amplitudes, -1).astype(float)

    return of_chosen(means), of_chosen(sds[None]), np.tile(counts, variants)


@cache
def _rank_groups(places: int) -> tuple[Array, Array]:
    """The middle rank of each group, from 0, and its size."""
    fraction = _GROUP_FRACTION if places > _MOST_PLACES_SINGLY else 0
    edges = [0]
    while edges[-1] < places:
        size = 1 + 2 * int(fraction * edges[-1] / 2)  # Odd, so that it has a middle.
        edges.append(min(edges[-1] + size, places))
    sizes = np.diff(edges)
    return np.array(edges[:-1]) + sizes // 2, sizes


@cache
def _lead_from_probit(alternatives: int) -> BSpline:
    """The lead over all other alternatives that gives a chance of being right. For pairs it is √2 times the probit."""
    leads = np.linspace(-6, 6, 121)
    return make_interp_spline(ndtri(pc_from_dprime(leads, alternatives)), leads, k=1)
