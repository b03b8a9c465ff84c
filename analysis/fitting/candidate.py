"""One observer fitted to a study's readers: each alone, all pooled, and with trials or conditions held out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from readerlab.analysis.fitting.choices import NOISE, Choices, Features, kappa
from readerlab.analysis.fitting.likelihood import Fit, Fitted
from readerlab.analysis.fitting.pointing import Pointing
from readerlab.analysis.fitting.prediction import FittedModel, predictions
from readerlab.api.fitting.features import features_of, takes_channel_noise, tunable
from readerlab.core.types import Array
from readerlab.protocols.fitting import Fitting
from readerlab.protocols.observers import ChannelizedSettings, LinearSettings
from readerlab.study.folder import Study

Row = dict[str, Any]
POOLED, JOINT = "pooled", "all conditions"
_FOR_ESTIMATES = 4000
"""Trials that the pooled fit of estimates uses at most. More would add time, and no precision that matters."""


class Observed:
    """An observer's view of every condition of a study."""

    def __init__(self, study: Study, name: str, settings: dict[str, LinearSettings], options: Fitting) -> None:
        self.study, self.name, self.options, self.settings = study, name, options, next(iter(settings.values()))
        own = self.settings
        wanted = options.noise or (
            own.channel_noise_kind if isinstance(own, ChannelizedSettings) and own.channel_noise else "decision"
        )
        possible = wanted == "decision" or all(takes_channel_noise(study, *pair) for pair in settings.items())
        self.noise = wanted if possible else "decision"
        self.notes = [
            f"{name}: channel noise can be fitted only for a CHO on generated images of a known signal, "
            "so noise is on its decision variable."
        ] * (not possible)
        self.by_condition = {
            key: features_of(study, key, own, self.noise, options.tune) for key, own in settings.items()
        }
        self.features = Features.join(list(self.by_condition.values()))
        self._first_trial = dict(zip(settings, np.cumsum([0, *map(study.trials, settings)]), strict=False))
        self.varies_by_condition = len(set(map(repr, settings.values()))) > 1

    def places(self, trials: pd.DataFrame) -> Array:
        return trials["condition"].astype(str).map(self._first_trial).to_numpy() + trials["trial"].to_numpy()

    def parameter_rows(self, fit: Fit, who: Row, profile: bool = True) -> Iterator[Row]:
        for name in fit.free:
            fitted = fit.fitted(name, profile and name in ("internal_noise", "lapse"))
            if name == "scale":
                # Reported in the observer's own terms: a width in pixels, or a peak in cycles per degree.
                key = tunable(self.settings) or name
                width = (
                    getattr(self.settings, "width", None)
                    if getattr(self.settings, "channels", "") == "laguerre-gauss"
                    else None
                )
                name, factor = "width" if width else key, getattr(self.settings, key) * (width or 1)
                fitted = Fitted(*(factor * value for value in asdict(fitted).values()))
            yield who | {"measure": name, "model": self.name} | asdict(fitted)

    def model(self, fits: list[Fit], covariances: list[Array], fitted_to: str) -> FittedModel:
        names = [name for fit in fits for name in fit.free]
        parameters = {
            name: value for fit in fits for name, value in fit.point.items() if name != "scale" or name in names
        }
        covariance = block_diag(*covariances).tolist()
        return FittedModel(
            fitted_to=fitted_to,
            noise=self.noise,
            uncertain=names,
            covariance=covariance,
            parameters=parameters,
            observer=self.settings,
        )

    def why_unsettled(self, who: str, noise: Row) -> list[str]:
        """A note, if the data give no estimate of the internal noise."""
        if np.isnan(noise["low"]) and np.isnan(noise["high"]):
            return [f"{who}: the trials are too few, or too easy, to say anything of the internal noise."]
        if np.isnan(noise["high"]):
            return [f"{who}: at chance as far as {self.name} can tell, so the internal noise has only a lower limit."]
        if np.isnan(noise["estimate"]):
            return [f"{who}: so close to {self.name} without noise that the internal noise has only an upper limit."]
        return []

    def prediction_rows(self, model: FittedModel) -> Iterator[Row]:
        for condition, features in self.by_condition.items():
            for row in predictions(self.study, condition, model, features):
                yield row | {"condition": condition, "reader": self.name, "model": self.name}


class Candidate:
    def __init__(self, observed: Observed, trials: pd.DataFrame) -> None:
        self.observed, self.trials, self.name = observed, trials, observed.name
        self.choices = Choices(
            observed.features.take(observed.places(trials)),
            trials["correct"].to_numpy(float),
            trials["side"].to_numpy(),
        )
        self.rows_of = {
            str(name): rows for name, rows in trials.groupby("reader", observed=True, sort=False).indices.items()
        }
        self.fits = {name: self._fit(rows) for name, rows in self.rows_of.items()}

    def _fit(self, rows: Array, like: Fit | None = None) -> Fit:
        own, options = self.choices.take(rows), self.observed.options
        return own.fit(like.free, like.point) if like else own.fit(own.free(options.lapse, options.side_bias))

    @cached_property
    def pooled(self) -> Fit:
        return self._fit(np.arange(len(self.trials))) if len(self.fits) > 1 else next(iter(self.fits.values()))

    @cached_property
    def held_out(self) -> Array:
        """Each trial's chance of being right, from its reader's fit to other cases."""
        chances, folds = np.full(len(self.trials), 0.5), self.trials["trial"].to_numpy() % self.observed.options.folds
        for name, rows in self.rows_of.items():
            for fold in np.unique(folds[rows]):
                train, test = rows[folds[rows] != fold], rows[folds[rows] == fold]
                if len(train):
                    chances[test] = self.choices.take(test).chance(self._fit(train, self.fits[name]).point)
        return chances

    @cached_property
    def held_out_conditions(self) -> Array | None:
        """The same from a pooled fit to the other conditions."""
        conditions, chances = self.choices.features.conditions, np.zeros(len(self.trials))
        if len(read := np.unique(conditions)) < 2:
            return None
        for condition in read:
            train, test = np.flatnonzero(conditions != condition), np.flatnonzero(conditions == condition)
            chances[test] = self.choices.take(test).chance(self._fit(train, self.pooled).point)
        return chances

    def _fit_estimates(self, rows: Array) -> Fit | None:
        rows, ranges = rows[:: -(-len(rows) // _FOR_ESTIMATES)], self.observed.study.response_ranges
        own = self.trials.iloc[rows]
        given = {name: own.reindex(columns=[f"present_{name}", f"absent_{name}"]).to_numpy(float) for name in ranges}
        answers = {name: values[rows, :2] for name, values in self.choices.features.answers.items()}
        pointing = Pointing(answers, {name: span for name, span in ranges.items() if not np.isnan(given[name]).all()})
        return pointing.fit(given) if pointing.names else None

    @cached_property
    def estimate_fits(self) -> dict[str, Fit]:
        """Choices and estimates share no parameter, so their joint likelihood is maximised one factor at a time."""
        return {name: fit for name, rows in self.rows_of.items() if (fit := self._fit_estimates(rows))}

    @cached_property
    def pooled_estimates(self) -> Fit | None:
        return (
            self._fit_estimates(np.arange(len(self.trials)))
            if len(self.fits) > 1
            else next(iter(self.estimate_fits.values()), None)
        )

    @property
    def aic(self) -> float:
        return sum(fit.aic for fit in [*self.fits.values(), *self.estimate_fits.values()])

    def parameter_rows(self, notes: list[str]) -> Iterator[Row]:
        conditions = list(dict.fromkeys(self.trials["condition"].astype(str)))
        everyone = {POOLED: np.arange(len(self.trials))} if len(self.fits) > 1 else {}
        for reader, rows in (self.rows_of | everyone).items():
            fit, who = (
                self.fits.get(reader) or self.pooled,
                {"condition": JOINT if conditions[1:] else conditions[0], "reader": reader},
            )
            own = self.choices.take(rows)
            if own.beats_noiseless_model(fit.point):
                notes.append(f"{reader} beats {self.name} without any noise, so no internal noise can describe them.")
                yield who | {"measure": "internal_noise", "model": self.name}
                continue
            found = list(self.observed.parameter_rows(fit, who))
            notes += self.observed.why_unsettled(reader, found[0])
            yield from found
            for condition in conditions if conditions[1:] else ():
                if len(part := rows[self.trials["condition"].to_numpy()[rows] == condition]):
                    alone = self.choices.take(part).fit({"internal_noise": NOISE}, fit.point)
                    yield from self.observed.parameter_rows(alone, who | {"condition": condition})
            if estimates := self.estimate_fits.get(reader) if reader in self.fits else self.pooled_estimates:
                yield from self.observed.parameter_rows(estimates, who, profile=False)
            yield who | {"measure": "kappa", "model": self.name, "estimate": kappa(own.correct, self.held_out[rows])}

    def model(self) -> FittedModel:
        """The pooled fit. Its uncertainty is at least that of a mean over these readers."""
        parts = [(self.pooled, self.fits)] + (
            [(self.pooled_estimates, self.estimate_fits)] if self.pooled_estimates else []
        )
        covariances = []
        for pooled, fits in parts:
            points = [
                [own.inward(fit.point.get(name, own.start)) for name, own in pooled.free.items()]
                for fit in fits.values()
            ]
            between = np.var(points, axis=0, ddof=1) / len(points) if len(points) > 1 else 0
            covariances.append(pooled.covariance + np.diag(np.maximum(between - np.diag(pooled.covariance), 0)))
        simulated = "simulated " * ("simulated" in set(self.trials.get("reader_kind", [])))
        about = (
            f"{len(self.trials)} trials by {len(self.fits)} {simulated}reader(s) "
            f"in '{self.observed.study.protocol.common.name}'"
        )
        return self.observed.model([pooled for pooled, _ in parts], covariances, about)
