"""One model fitted to a study's readers: each alone, all pooled, and with cases or conditions held out."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from readerlab.analysis.fitting.agreement import Agreement, agreement
from readerlab.analysis.fitting.choices import Choices
from readerlab.analysis.fitting.features import SearchPeaks
from readerlab.analysis.fitting.likelihood import LikelihoodFit
from readerlab.analysis.fitting.pointing import Pointing
from readerlab.analysis.fitting.priors import fit_for_prediction
from readerlab.analysis.fitting.trials import POOLED, ChoiceTrials
from readerlab.core.types import Array, Range
from readerlab.protocols.fitting import Fitting

_MOST_TRIALS_FOR_ESTIMATES = 4000
"""More would add time, and no precision that matters."""


def fold_of_each_trial(trials: ChoiceTrials, options: Fitting) -> Array:
    """All readings of a case are in one fold, so that none is used to predict another."""
    return trials.cases % options.folds


class ChoiceFits:
    """A model's fits to the choices."""

    def __init__(self, choices: Choices, trials: ChoiceTrials, options: Fitting) -> None:
        self.choices = choices
        self.trials = trials
        self.options = options
        self.by_reader = {reader: self._fit(rows) for reader, rows in trials.reader_rows.items()}

    @property
    def log_likelihood(self) -> float:
        """Of all the choices, each under its reader's fit."""
        return sum(fit.log_likelihood for fit in self.by_reader.values())

    @property
    def parameter_count(self) -> int:
        """Over all readers."""
        return sum(len(fit.free) for fit in self.by_reader.values())

    @cached_property
    def pooled(self) -> LikelihoodFit:
        """One fit to all readers."""
        if len(self.by_reader) == 1:
            return next(iter(self.by_reader.values()))
        return self._fit(self.trials.all_rows)

    @cached_property
    def pooled_agreement(self) -> Agreement:
        """Between the pooled fit and all readers."""
        return agreement(self.choices, self.pooled.parameters, self.trials, self.trials.all_rows)

    def of(self, reader: str) -> LikelihoodFit:
        """A reader's fit, or the pooled one."""
        return self.pooled if reader == POOLED else self.by_reader[reader]

    def held_out_chances(self, choices_by_fold: Mapping[int, Choices] | None = None) -> Array:
        """Each trial's chance of being right, from its reader's fit to the cases of the other folds.

        A model whose template is itself fitted gives, for each fold, the choices as seen by a template that was fitted
        without that fold.
        """
        folds = fold_of_each_trial(self.trials, self.options)
        chances = np.full(len(self.trials), 1 / self.choices.features.alternatives)
        for reader, rows in self.trials.reader_rows.items():
            whole = self.by_reader[reader]
            for fold in np.unique(folds[rows]):
                choices = choices_by_fold[fold] if choices_by_fold else self.choices
                training = rows[folds[rows] != fold]
                testing = rows[folds[rows] == fold]
                if len(training):
                    parameters = fit_for_prediction(choices.take(training), whole)
                    chances[testing] = choices.take(testing).chance_correct(parameters)
        return chances

    def held_out_condition_chances(self) -> Array | None:
        """Each trial's chance of being right, from a pooled fit to the other conditions, if there are any."""
        if len(self.trials.condition_rows) < 2:
            return None
        chances = np.zeros(len(self.trials))
        for testing in self.trials.condition_rows.values():
            training = np.delete(self.trials.all_rows, testing)
            parameters = fit_for_prediction(self.choices.take(training), self.pooled)
            chances[testing] = self.choices.take(testing).chance_correct(parameters)
        return chances

    def _fit(self, rows: Array) -> LikelihoodFit:
        choices = self.choices.take(rows)
        return choices.fit(choices.free_parameters(self.options.lapse, self.options.side_bias))


class EstimateFits:
    """A model's fits to the estimates, for the readers who gave any that it can explain.

    Choices and estimates share no parameter, so their joint likelihood is maximised one factor at a time.
    """

    def __init__(self, peaks: SearchPeaks | None, trials: ChoiceTrials, ranges: Mapping[str, Range]) -> None:
        self.peaks = peaks
        self.trials = trials
        self.ranges = ranges
        self.by_reader: dict[str, LikelihoodFit] = {}
        for reader, rows in trials.reader_rows.items():
            fit = self._fit(rows)
            if fit:
                self.by_reader[reader] = fit

    @property
    def aic(self) -> float:
        """Summed over readers."""
        return sum(fit.aic for fit in self.by_reader.values())

    @cached_property
    def pooled(self) -> LikelihoodFit | None:
        """One fit to all readers."""
        if len(self.trials.reader_rows) == 1:
            return next(iter(self.by_reader.values()), None)
        return self._fit(self.trials.all_rows)

    def of(self, reader: str) -> LikelihoodFit | None:
        """A reader's fit, or the pooled one."""
        return self.pooled if reader == POOLED else self.by_reader.get(reader)

    def _fit(self, rows: Array) -> LikelihoodFit | None:
        if self.peaks is None:
            return None
        step = int(np.ceil(len(rows) / _MOST_TRIALS_FOR_ESTIMATES))
        rows = rows[::step]
        given = {name: self.trials.estimates(name, rows) for name in self.ranges}
        answered = {name: span for name, span in self.ranges.items() if not np.isnan(given[name]).all()}
        # A table holds estimates for the signal-present image and for one other.
        pointing = Pointing(self.peaks.take((rows, slice(2))), answered)
        return pointing.fit(given) if pointing.ranges else None


def covariance_over_readers(pooled: LikelihoodFit, by_reader: Mapping[str, LikelihoodFit]) -> Array:
    """The pooled fit's covariance, raised where the mean of these readers is less certain than that."""
    covariance = pooled.covariance_with_bounded("lapse")
    if len(by_reader) < 2:
        return covariance
    shortfalls = []
    for index, (name, parameter) in enumerate(pooled.free.items()):
        values = [parameter.to_search_scale(fit.parameters.get(name, parameter.start)) for fit in by_reader.values()]
        variance_of_mean = np.var(values, ddof=1) / len(values)
        shortfalls.append(max(variance_of_mean - covariance[index, index], 0))
    return covariance + np.diag(shortfalls)
