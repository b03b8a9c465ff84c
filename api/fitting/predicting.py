"""A saved fit reads a condition, like any other observer."""

from __future__ import annotations

import numpy as np

from readerlab.analysis.fitting.model import FittedModel
from readerlab.analysis.fitting.pointing import draw_estimates
from readerlab.analysis.fitting.prediction import PredictionTask, chance_on_either_side, predict_scores
from readerlab.analysis.observations import Method, Observation, ObserverResult
from readerlab.api.fitting.features import features_of, noisy_search_ratings, tuned_features_of
from readerlab.core.seeds import stream
from readerlab.protocols.observers import FittedSettings
from readerlab.study.folder import Study


def prediction_task(study: Study, condition: str) -> PredictionTask:
    """What predicting a condition's scores needs to know of the study."""
    return PredictionTask(
        condition=condition,
        seed=study.record.seed,
        truth=study.truth(condition),
        costs=study.protocol.costs.on(study.protocol.conditions[condition].geometry),
        response_ranges=study.response_ranges,
        supports=study.supports,
    )


def fitted_outcome(study: Study, condition: str, name: str, settings: FittedSettings) -> ObserverResult:
    """A fitted observer's answers to a condition's trials, and the scores that it predicts for readers."""
    model = FittedModel.load(settings.file[0])
    if "scale" in model.parameters:
        features = tuned_features_of(study, condition, model.settings, model.noise)
    else:
        features = features_of(study, condition, model.settings, model.noise)

    parameters = model.all_parameters
    rng = stream(study.record.seed, "fitted", condition, name)
    if model.noise != "decision" and features.peaks:  # These features hold each trial's chance, and no real rating.
        ratings = noisy_search_ratings(study, condition, model.settings, model.noise, parameters)
        noise_sd = None
    else:
        ratings = features.decision_variables(parameters)
        noise_sd = np.ones(len(ratings))
    observation = Observation(
        name=name,
        ratings=ratings,
        noise_sd=noise_sd,
        correct=chance_on_either_side(features, parameters),
        estimates=draw_estimates(features.peaks, study.response_ranges, parameters, rng),
        formula_values=predict_scores(model, features, prediction_task(study, condition)),
        method=Method(fitted_to=model.fitted_to, fitted_noise=model.noise, fitted_parameters=model.parameters),
    )
    return ObserverResult([observation])
