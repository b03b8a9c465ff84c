"""An observer that is a candidate for explaining the readers, and the rows that report its parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from scipy.linalg import block_diag

from readerlab.analysis.fitting.features import Features
from readerlab.analysis.fitting.likelihood import LikelihoodFit, ParameterEstimate
from readerlab.analysis.fitting.model import FittedModel
from readerlab.analysis.fitting.parameters import INTERNAL_NOISE, Parameters
from readerlab.analysis.fitting.prediction import PredictionTask, predict_scores
from readerlab.analysis.results import Row
from readerlab.core.types import Array
from readerlab.protocols.observers import ObserverSettings

_PROFILED = ("internal_noise", "lapse")
"""Their likelihoods are too skewed for an interval from the curvature."""


@dataclass(frozen=True)
class Candidate:
    """A linear observer or the user's own, and what it makes of the images of every condition."""

    name: str
    settings: ObserverSettings
    noise: str
    """Where its internal noise enters: "decision", or a kind of channel noise."""
    features: dict[str, Features]
    """By condition, in the study's order."""

    @property
    def is_tuned(self) -> bool:
        """Whether it has features at several scales."""
        return all(len(features.scales) > 1 for features in self.features.values())

    @property
    def alternatives(self) -> int:
        """The number of images in a trial."""
        return next(iter(self.features.values())).alternatives

    @property
    def description(self) -> str:
        """What it is, for a sentence."""
        return "the signal as a template" if self.settings.is_signal_template else self.settings.description()

    def measure(self, parameter: str) -> str:
        """A parameter's name in the results."""
        return self.settings.tuned_quantity()[0] if parameter == "scale" else parameter

    def estimates(self, fit: LikelihoodFit) -> dict[str, ParameterEstimate]:
        """Every free parameter of a fit, under its name in the results."""
        estimates = {name: fit.estimate(name, profile=name in _PROFILED) for name in fit.free}
        if "scale" in estimates:
            name, untuned_value = self.settings.tuned_quantity()
            estimates[name] = estimates.pop("scale").times(untuned_value)
        return estimates

    def parameter_rows(self, estimates: dict[str, ParameterEstimate], condition: str, reader: str | None) -> list[Row]:
        """A row of results for each estimate."""
        rows = [self.row(name, condition, reader) | estimate.as_row() for name, estimate in estimates.items()]
        for row in rows:
            # A mean of rates takes in the peaks. That of a reader who may only be guessing is no more than our bound.
            if row["measure"] == "lapse" and np.isnan(row["high"]):
                del row["peak"]
        return rows

    def row(self, measure: str, condition: str, reader: str | None) -> Row:
        """A row of results whose numbers are still blank."""
        return {"measure": measure, "condition": condition, "reader": reader, "model": self.name}

    def prediction_rows(self, model: FittedModel, tasks: Sequence[PredictionTask]) -> list[Row]:
        """What it predicts for each condition, read or not."""
        rows = []
        for task in tasks:
            for prediction in predict_scores(model, self.features[task.condition], task):
                row = self.row(prediction.measure, task.condition, self.name) | asdict(prediction)
                rows.append(row | {"interval": "normal intervals over the fitted parameters and the cases"})
        return rows

    def model(self, fits: Sequence[LikelihoodFit], covariances: Sequence[Array], fitted_to: str) -> FittedModel:
        """The observer with the parameters of some fits that have none in common."""
        uncertain = []
        parameters: Parameters = {}
        for fit in fits:
            uncertain += list(fit.free)
            parameters |= fit.parameters
        if "scale" not in uncertain:
            del parameters["scale"]  # Its presence tells whoever loads the file that the observer was tuned.
        return FittedModel.model_validate(
            {
                "fitted_to": fitted_to,
                "noise": self.noise,
                "uncertain": uncertain,
                "covariance": block_diag(*covariances).tolist(),
                "parameters": parameters,
                "observer": self.settings,
            }
        )

    def why_noise_is_open(self, noise: ParameterEstimate) -> str | None:
        """Why the data give no estimate of the internal noise, as words to follow "reader:", or else None."""
        if np.isnan(noise.low) and np.isnan(noise.high):
            return "the trials are too few, or too easy, to say anything of the internal noise."
        if np.isnan(noise.high):
            return (
                f"at chance as far as {self.name} can tell, or noisier than the most that is fitted "
                f"({INTERNAL_NOISE.high:g}), so the internal noise has only a lower limit."
            )
        if np.isnan(noise.estimate):
            return f"the data don't rule out {self.name} without noise, so the internal noise has only an upper limit."
        return None
