"""One candidate observer fitted to trials: its merit, its parameters and the model that can be saved."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from readerlab.analysis.fitting.agreement import agreement, kappa
from readerlab.analysis.fitting.candidate import Candidate
from readerlab.analysis.fitting.choices import bernoulli_log_likelihood
from readerlab.analysis.fitting.comparison import ScoredModel
from readerlab.analysis.fitting.features import Features
from readerlab.analysis.fitting.likelihood import ParameterEstimate
from readerlab.analysis.fitting.model import FittedModel
from readerlab.analysis.fitting.parameters import INTERNAL_NOISE
from readerlab.analysis.fitting.reader_fits import ChoiceFits, EstimateFits, covariance_over_readers
from readerlab.analysis.fitting.results import Merit
from readerlab.analysis.fitting.trials import POOLED, ChoiceTrials
from readerlab.analysis.results import Row
from readerlab.core.text import listed
from readerlab.core.types import Array, Range
from readerlab.protocols.fitting import Fitting


class CandidateFit:
    """A candidate's fits to the choices, and to any estimates within `response_ranges`."""

    def __init__(
        self, candidate: Candidate, trials: ChoiceTrials, options: Fitting, response_ranges: Mapping[str, Range]
    ) -> None:
        self.candidate = candidate
        self.name = candidate.name
        self.trials = trials
        self.choices = trials.seen_through(Features.join(list(candidate.features.values())))
        self.choice_fits = ChoiceFits(self.choices, trials, options)
        self.estimate_fits = EstimateFits(self.choices.features.peaks, trials, response_ranges)
        self.held_out_chances = self.choice_fits.held_out_chances()

    @cached_property
    def pooled_noise(self) -> ParameterEstimate | None:
        """The internal noise of all readers together, unless no noise can describe them."""
        fits = self.choice_fits
        if fits.pooled_agreement.refutes_fit or self._is_beaten:
            return None
        return fits.pooled.estimate("internal_noise")

    @cached_property
    def scored(self) -> ScoredModel:
        """Its merit, for the comparison."""
        fits = self.choice_fits
        held_out = bernoulli_log_likelihood(self.trials.correct, self.held_out_chances)
        merit = Merit(
            name=self.name,
            description=self.candidate.description,
            parameters=fits.parameter_count,
            log_likelihood=fits.log_likelihood,
            aic=2 * fits.parameter_count - 2 * fits.log_likelihood + self.estimate_fits.aic,
            heldout_log_likelihood=float(held_out.sum()),
            internal_noise=self.pooled_noise.estimate if self.pooled_noise else np.nan,
            beats_chance=self._beats_chance(),
        )
        return ScoredModel(merit, held_out)

    @property
    def has_noise_level(self) -> bool:
        """Whether some level of internal noise makes it describe the pooled readers."""
        return not (self.choice_fits.pooled.at_bound("internal_noise") or self._is_beaten)

    @property
    def is_unsupported(self) -> bool:
        """Whether the trials show neither that the readers agree with it, nor how much noise it needs."""
        merit = self.scored.merit
        return not merit.beats_chance and bool(np.isnan(merit.internal_noise))

    def model(self, study_name: str) -> FittedModel:
        """The pooled fit. Its uncertainty is at least that of a mean over these readers."""
        fits = [self.choice_fits.pooled]
        covariances = [covariance_over_readers(self.choice_fits.pooled, self.choice_fits.by_reader)]
        if self.estimate_fits.pooled:
            fits.append(self.estimate_fits.pooled)
            covariances.append(covariance_over_readers(self.estimate_fits.pooled, self.estimate_fits.by_reader))
        readers = "simulated reader(s)" if self.trials.simulated else "reader(s)"
        fitted_to = f"{len(self.trials)} trials by {len(self.trials.reader_rows)} {readers} in '{study_name}'"
        return self.candidate.model(fits, covariances, fitted_to)

    def parameter_rows(self, notes: list[str]) -> list[Row]:
        """The parameters of each reader, and of all pooled. The reason for each blank is added to `notes`."""
        groups = dict(self.trials.reader_rows)
        if len(groups) > 1:
            groups[POOLED] = self.trials.all_rows
        rows = []
        readers_by_reason: dict[str, list[str]] = {}
        for reader, trial_rows in groups.items():
            reason = self._why_no_fit(reader, trial_rows)
            if reason:
                rows += self._blank_rows(reader, trial_rows)
            else:
                rows += self._reader_rows(reader, trial_rows)
                reason = self.candidate.why_noise_is_open(self.choice_fits.of(reader).estimate("internal_noise"))
            if reason:
                readers_by_reason.setdefault(reason, []).append(reader)
        notes += [f"{listed(readers)}: {reason}" for reason, readers in readers_by_reason.items()]
        return rows

    @cached_property
    def _is_beaten(self) -> bool:
        return self.choices.beat_noiseless_observer(self.choice_fits.pooled.parameters)

    def _beats_chance(self) -> bool | None:
        """None where the trials are too few or too easy to tell, but their accuracy alone gives a sound fit.

        That is so only for a study's own responses. Another table has to show that it is about these images.
        """
        if self.choice_fits.pooled_agreement.beats_chance:
            return True
        noise_is_limited = self.pooled_noise is not None and not np.isnan(self.pooled_noise.high)
        return None if self.trials.recorded_by_study and noise_is_limited else False

    def _why_no_fit(self, reader: str, trial_rows: Array) -> str | None:
        parameters = self.choice_fits.of(reader).parameters
        if agreement(self.choices, parameters, self.trials, trial_rows).refutes_fit:
            return (
                f"agreement with {self.name} on which trials were right is no better than chance, so no parameters "
                "are given. Check that the cases are numbered as in the study."
            )
        if self.choices.take(trial_rows).beat_noiseless_observer(parameters):
            return f"their accuracy beats {self.name} without any noise, so no internal noise can describe them."
        return None

    def _blank_rows(self, reader: str, trial_rows: Array) -> list[Row]:
        """One for each of `_reader_rows`, so that every mean knows of this reader."""
        candidate = self.candidate
        estimate_fit = self.estimate_fits.of(reader)
        names = [*self.choice_fits.of(reader).free, *(estimate_fit.free if estimate_fit else ()), "kappa"]
        rows = [candidate.row(candidate.measure(name), self.trials.condition_label, reader) for name in names]
        if len(self.trials.condition_rows) > 1:
            conditions = self.trials.split_by_condition(trial_rows)
            rows += [candidate.row("internal_noise", condition, reader) for condition in conditions]
        return rows

    def _reader_rows(self, reader: str, trial_rows: Array) -> list[Row]:
        candidate = self.candidate
        label = self.trials.condition_label
        fit = self.choice_fits.of(reader)
        rows = candidate.parameter_rows(candidate.estimates(fit), label, reader)

        if len(self.trials.condition_rows) > 1:
            for condition, part in self.trials.split_by_condition(trial_rows).items():
                noise_fit = self.choices.take(part).fit({"internal_noise": INTERNAL_NOISE}, fit.parameters)
                rows += candidate.parameter_rows(candidate.estimates(noise_fit), condition, reader)

        estimate_fit = self.estimate_fits.of(reader)
        if estimate_fit:
            rows += candidate.parameter_rows(candidate.estimates(estimate_fit), label, reader)
        held_out_kappa = kappa(self.trials.correct[trial_rows], self.held_out_chances[trial_rows])
        rows.append(candidate.row("kappa", label, reader) | {"estimate": held_out_kappa})
        return rows
