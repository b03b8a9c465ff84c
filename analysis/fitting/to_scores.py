"""The classic fit, to one proportion correct for each condition."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from readerlab.analysis.fitting.candidate import Candidate
from readerlab.analysis.fitting.choices import bernoulli_log_likelihood
from readerlab.analysis.fitting.likelihood import LikelihoodFit
from readerlab.analysis.fitting.parameters import (
    INTERNAL_NOISE,
    NEUTRAL,
    NO_NOISE,
    SCALE_LIMITS,
    FreeParameter,
    Parameters,
)
from readerlab.analysis.fitting.prediction import PredictionTask
from readerlab.analysis.fitting.results import FitMethod, FitResults, Merit
from readerlab.analysis.fitting.trials import condition_label, is_far_below_chance
from readerlab.analysis.results import Results, Row
from readerlab.core.errors import InputError
from readerlab.core.text import listed
from readerlab.core.types import Array


class _ScoreFit:
    """One candidate with the internal noise that best gives the scores."""

    def __init__(self, candidate: Candidate, scores: pd.DataFrame) -> None:
        self.candidate = candidate
        self.conditions = scores["condition"].astype(str).tolist()
        self.pc = scores["pc"].to_numpy()
        self.trial_counts = scores["n_trials"].to_numpy()
        free = {"internal_noise": INTERNAL_NOISE}
        if candidate.is_tuned and len(set(self.conditions)) > 1:
            free["scale"] = FreeParameter(1.0, *SCALE_LIMITS, log=True)
        self.fit = LikelihoodFit(lambda parameters: self._log_likelihood(self._predicted(parameters)), free, NEUTRAL)
        self.estimates = candidate.estimates(self.fit)

    @property
    def is_beaten(self) -> bool:
        """Whether the scores lie above the observer's without any noise, which noise can only lower."""
        noiseless = self._predicted(self.fit.parameters | {"internal_noise": NO_NOISE})
        return bool(self.trial_counts @ (self.pc - noiseless) > 0)

    @property
    def misfits(self) -> bool:
        """By the deviance, at the 1% level."""
        df = len(self.pc) - len(self.fit.free)
        deviance = 2 * (self._log_likelihood(self.pc) - self.fit.log_likelihood)
        return bool(df > 0 and chdtrc(df, max(deviance, 0)) < 0.01)

    @property
    def merit(self) -> Merit:
        return Merit(
            name=self.candidate.name,
            description=self.candidate.description,
            parameters=len(self.fit.free),
            log_likelihood=self.fit.log_likelihood,
            aic=self.fit.aic,
            heldout_log_likelihood=None,
            internal_noise=np.nan if self.is_beaten else self.estimates["internal_noise"].estimate,
            beats_chance=None,
        )

    def _predicted(self, parameters: Parameters) -> Array:
        features = self.candidate.features
        return np.array([features[condition].chance_correct(parameters).mean() for condition in self.conditions])

    def _log_likelihood(self, predicted: Array) -> float:
        return float(self.trial_counts @ bernoulli_log_likelihood(self.pc, predicted))


def fit_to_scores(candidates: Sequence[Candidate], scores: pd.DataFrame, tasks: Sequence[PredictionTask]) -> FitResults:
    """Fit every candidate to a table of `condition`, `pc` and `n_trials`, and rank them by AIC."""
    _refuse_scores_below_chance(scores, candidates[0].alternatives)
    fits = sorted((_ScoreFit(candidate, scores) for candidate in candidates), key=lambda fit: fit.fit.aic)
    best = fits[0]
    label = condition_label(best.conditions)
    notes: list[str] = []
    rows = _parameter_rows(best, label, notes)

    models = {}
    for fit in fits:
        name = fit.candidate.name
        rows.append(fit.candidate.row("aic", label, name) | {"estimate": fit.fit.aic})
        if not np.isnan(fit.merit.internal_noise):
            models[name] = fit.candidate.model([fit.fit], [fit.fit.covariance], "a score for each condition")
    if unsaved := [fit.candidate.name for fit in fits if fit.candidate.name not in models]:
        notes.append(
            f"These scores don't measure an internal noise for {listed(unsaved)}. Such a fit is not saved, and "
            "predicts nothing."
        )
    if best.candidate.name in models:
        rows += best.candidate.prediction_rows(models[best.candidate.name], tasks)

    method = FitMethod(
        data="scores",
        readers=0,
        trials=int(best.trial_counts.sum()),
        simulated=False,
        observers=tuple(candidate.name for candidate in candidates),
        noise={candidate.name: candidate.noise for candidate in candidates},
        tuned=tuple(fit.candidate.name for fit in fits if "scale" in fit.fit.free),
    )
    tables = Results.of(rows, [], notes)
    return FitResults(
        results=tables.results,
        differences=tables.differences,
        notes=tables.notes,
        best=best.candidate.name,
        merits=[fit.merit for fit in fits],
        method=method,
        models=models,
    )


def _refuse_scores_below_chance(scores: pd.DataFrame, alternatives: int) -> None:
    for condition, pc, trials in scores[["condition", "pc", "n_trials"]].itertuples(index=False):
        if is_far_below_chance(pc * trials, trials, alternatives):
            raise InputError(
                f"The score in {condition} means {pc:.0%} correct, which is far below chance, as with a proportion of "
                "errors or a d′ of the wrong sign. Correct it, or leave that condition out."
            )


def _parameter_rows(best: _ScoreFit, label: str, notes: list[str]) -> list[Row]:
    candidate = best.candidate
    if best.is_beaten:
        notes.append(f"These scores beat {candidate.name} without any noise, so no internal noise can describe them.")
        return [candidate.row("internal_noise", label, None)]
    reason = candidate.why_noise_is_open(best.estimates["internal_noise"])
    if reason:
        notes.append(f"The readers behind these scores: {reason}")
    if best.misfits:
        notes.append(
            f"One level of noise in {candidate.name} does not fit all conditions, so its interval means little."
        )
    return candidate.parameter_rows(best.estimates, label, None)
