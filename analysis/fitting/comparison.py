"""Which models the held-out choices tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import comb

import numpy as np
from scipy.special import stdtr, stdtrit

from readerlab.analysis.fitting.choices import bernoulli_log_likelihood
from readerlab.analysis.fitting.results import FreeTemplateVerdict, Merit, Verdict
from readerlab.analysis.inference.intervals import Z, wilson_limits
from readerlab.analysis.results import Row
from readerlab.core.types import Array

_LEAST_CLEAR_LEAD = 2.0
"""In log likelihood over all trials. Two nearly identical models can differ by less, and yet very consistently."""
_GREAT_LEAD = 10.0


@dataclass(frozen=True)
class MeanOverTrials:
    """The mean of a figure that each trial has, with its 95% interval."""

    estimate: float
    se: float
    df: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Array, cases: Array) -> MeanOverTrials:
        """The readers are taken as fixed, and a case with all its readings as one random draw.

        Readers are not the unit. They share their cases, so a chance lead on those cases recurs in every reader and
        would look certain. A great lead varies with each reader's noise, and among a few would look doubtful.
        """
        mean = float(values.mean())
        _, case_of_trial = np.unique(cases, return_inverse=True)
        residuals = np.bincount(case_of_trial, values - mean)
        df = len(residuals) - 1
        if df == 0:
            return cls(mean, np.nan, np.nan, np.nan, np.nan)
        se = float(np.sqrt(residuals @ residuals * (df + 1) / df) / len(values))
        half_width = stdtrit(df, 0.975) * se
        return cls(mean, se, df, mean - half_width, mean + half_width)

    @property
    def p(self) -> float:
        """Two-sided, against a mean of zero."""
        return float(2 * stdtr(self.df, -abs(self.estimate) / self.se)) if self.se > 0 else np.nan

    def as_row(self) -> Row:
        """The columns of a row of results."""
        return asdict(self) | {"interval": "Student's t intervals over cases (with the readers fixed)"}


def held_out_log_likelihood(correct: Array, chances: Array, cases: Array) -> MeanOverTrials:
    """Per trial. The interval is taken on the logarithm of its size, since it is skewed and can't be above 0."""
    mean = MeanOverTrials.of(bernoulli_log_likelihood(correct, chances), cases)
    # Easy trials that happen to hold no error have next to no spread, so the spread that the model expects is a floor.
    cost_of_error = bernoulli_log_likelihood(np.ones(1), chances) - bernoulli_log_likelihood(np.zeros(1), chances)
    expected_se = np.sqrt(np.sum(chances * (1 - chances) * cost_of_error**2)) / len(chances)
    se = float(np.maximum(mean.se, expected_se))
    factor = np.exp(stdtrit(mean.df, 0.975) * se / -mean.estimate)
    low = np.maximum(mean.estimate * factor, _least_plausible(mean, chances))
    return MeanOverTrials(mean.estimate, se, mean.df, low, mean.estimate / factor)


def _least_plausible(mean: MeanOverTrials, chances: Array) -> float:
    """Wilson's limit, if every case cost either nothing or as much as the worst surprise that was possible."""
    worst = float(bernoulli_log_likelihood(chances < 0.5, chances).min())
    return worst * wilson_limits(mean.estimate / worst, Z**2 / (mean.df + 1))[1]


@dataclass(frozen=True)
class ScoredModel:
    """A model's merit, and the held-out log likelihood of each trial."""

    merit: Merit
    held_out: Array


def clearly_beats(first: ScoredModel, second: ScoredModel, cases: Array, among: int = 2) -> bool:
    """Whether the first predicts held-out choices better, at the 5% level and by an amount that matters.

    Where the two were picked as the best and the worst `among` several, that level is shared among all the pairs.
    """
    lead = first.held_out - second.held_out
    return bool(lead.sum() > _LEAST_CLEAR_LEAD and MeanOverTrials.of(lead, cases).p < 0.05 / comb(among, 2))


def difference_row(first: ScoredModel, second: ScoredModel, cases: Array) -> Row:
    """The first model's lead per trial, as a row of differences."""
    lead = MeanOverTrials.of(first.held_out - second.held_out, cases)
    return {"measure": "heldout_loglik", "a": first.merit.name, "b": second.merit.name, "p": lead.p} | lead.as_row()


def judge_observers(ranked: Sequence[ScoredModel], cases: Array) -> Verdict:
    """The verdict on observers that are listed best first."""
    best, *rivals = ranked
    beats_chance = best.merit.beats_chance is not False
    # From the worst upwards, so that a rival is never called beaten while one behind it is called close.
    close_count = len(rivals)
    while beats_chance and close_count and clearly_beats(best, rivals[close_count - 1], cases, close_count + 1):
        close_count -= 1
    names = tuple(rival.merit.name for rival in rivals)
    return Verdict(best.merit.name, names[:close_count], names[close_count:], beats_chance)


def judge_free_template(
    free: ScoredModel, ranked: Sequence[ScoredModel], singled_out: Sequence[str], cases: Array
) -> FreeTemplateVerdict:
    """Compare it with each observer. The sentence is about those that are `singled_out`."""
    better_than = []
    close_to = []
    worse_than = []
    said: dict[str, list[ScoredModel]] = {}
    for observer in ranked:
        merit = observer.merit
        lead = free.held_out.sum() - observer.held_out.sum()
        if clearly_beats(free, observer, cases):
            better_than.append(merit.name)
            how = "much less well than" if lead > _GREAT_LEAD else "less well than"
        elif clearly_beats(observer, free, cases):
            worse_than.append(merit.name)
            how = "better than"
        else:
            close_to.append(merit.name)
            how = "neither clearly better nor clearly worse than"
        if merit.name in singled_out:
            said.setdefault(how, []).append(observer)
    sentences = [_against_free_template(observers, how, free) for how, observers in said.items()]
    return FreeTemplateVerdict(tuple(better_than), tuple(close_to), tuple(worse_than), " ".join(sentences))


def _against_free_template(observers: Sequence[ScoredModel], how: str, free: ScoredModel) -> str:
    names = " and ".join(f"{observer.merit.name} ({observer.merit.description})" for observer in observers)
    totals = " and ".join(f"{observer.held_out.sum():z,.0f}" for observer in observers)
    verb, theirs = ("explain", "their log likelihoods are") if observers[1:] else ("explains", "its log likelihood is")
    return (
        f"{names} {verb} the choices {how} {free.merit.description}: "
        f"on held-out trials, {theirs} {totals} against {free.held_out.sum():z,.0f}."
    )
