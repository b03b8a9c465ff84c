"""Both ways of summing products over pairs of images, against the matrices of all pairs."""

import itertools

import numpy as np
import pytest

from readerlab.analysis.inference import same_images
from readerlab.analysis.measures.kernel import Kernel, Term
from readerlab.analysis.measures.readings import ClassReadings, Readings


def kernel(rng, present, absent):
    classes = [ClassReadings(np.array(units), rng.integers(0, 4, len(units)), {}, {}) for units in (present, absent)]
    weights = [(rng.normal(size=len(present)), rng.normal(size=len(absent))) for _ in range(3)]
    terms = [Term(outcome, *pair) for outcome, pair in zip(("right", "wrong", "either"), weights, strict=True)]
    return Kernel(Readings("A", "human", "a", *classes, None), terms)


def pair_scores(kernel):
    right = np.heaviside(np.subtract.outer(kernel.readings.present.rating, kernel.readings.absent.rating), 0.5)
    shares = {"right": right, "wrong": 1 - right, "either": 1}
    return sum(shares[term.outcome] * np.outer(term.present, term.absent) for term in kernel.terms)


@pytest.mark.parametrize("pairs_per_sorted_image", [0, 10**9], ids=["sorting", "pair by pair"])
def test_products_match_brute_force_with_ties_repeats_and_other_cases(monkeypatch, pairs_per_sorted_image):
    monkeypatch.setattr(same_images, "_PAIRS_PER_SORTED_IMAGE", pairs_per_sorted_image)
    monkeypatch.setattr(same_images, "_PAIRS_AT_A_TIME", 8)
    rng = np.random.default_rng(0)
    designs = [([3, 0, 1, 2], [7, 5, 6])] * 3 + [([0, 0, 2, 4], [5, 6, 6, 8])] * 2 + [([9], [5])]
    kernels = [kernel(rng, *design) for design in designs]
    for second in (kernels, kernels[1:4]):
        expected = np.zeros(2)
        for a, b in itertools.product(kernels, second):
            present = np.equal.outer(a.readings.present.units, b.readings.present.units)
            absent = np.equal.outer(a.readings.absent.units, b.readings.absent.units)
            products = np.einsum("ij,kl,ik,jl", pair_scores(a), pair_scores(b), present, absent)
            expected += products, present.sum() * absent.sum()
        assert same_images.products_on_same_images(kernels, second) == pytest.approx(expected, rel=1e-12)
