"""Simulated tables of trials and ratings, for the tests of scoring."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import ndtri

QUADRATIC = {"task": {"estimate": ["a"]}, "costs": {"kind": "quadratic", "c01": 2, "x_max": 30}}


def trials(seed=0, readers=4, cases=50, conditions=("a",), pc=0.75):
    """Forced choices, in which some cases are harder for everyone."""
    cells = itertools.product(conditions, range(readers), range(cases))
    table = pd.DataFrame(cells, columns=["condition", "reader", "case"])
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=cases)[table.case] + rng.normal(size=len(table))
    return table.assign(correct=(noise < 2**0.5 * ndtri(pc)).astype(int))


def ratings(seed, readers=3, cases=7):
    """So many cases of each class, with estimates of `a`. There are few distinct ratings, and so many ties."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(itertools.product(range(readers), range(2 * cases)), columns=["reader", "case"])
    table["truth"] = table.case % 2
    table["true_a"] = np.where(table.truth, rng.normal(2, 1, 2 * cases)[table.case], np.nan)
    return table.assign(score=rng.integers(0, 4, len(table)) + table.truth, estimate_a=rng.normal(2, 1, len(table)))


def rated_trials(seed=0, cases=30, reader="model", kind="observer", dprime=1.0):
    """One reader's forced choices, with a rating and an estimate of `a` on each image."""
    rng = np.random.default_rng(seed)
    present, absent = rng.normal(dprime, 1, cases), rng.normal(0, 1, cases)
    who = {"reader": reader, "reader_kind": kind, "case": range(cases)}
    answers = {"correct": (present > absent).astype(int), "present_rating": present, "absent_rating": absent}
    estimates = {f"{role}_a": rng.normal(2, 0.5, cases) for role in ("true", "present", "absent")}
    return pd.DataFrame(who | answers | estimates)


def has_note(results, *phrases):
    return any(all(phrase in note for phrase in phrases) for note in results.notes)


def least_se_of_areas(better_area, margin, cases, readers):
    """The floor of a margin's test, from Hanley and McNeil's formula as they give it, with `cases` in each class."""

    def variance(area):
        one_absent, one_present = area / (2 - area), 2 * area**2 / (1 + area)
        return (area * (1 - area) + (cases - 1) * (one_absent + one_present - 2 * area**2)) / cases**2

    return (0.7 * (variance(better_area - margin) - variance(better_area)) / readers ** (1 / 3)) ** 0.5
