"""A study's images through an observer, once, in the form that fitting and simulation need."""

from __future__ import annotations

import numpy as np

from readerlab.analysis.fitting.candidate import Candidate
from readerlab.analysis.fitting.features import Features, NoiseBasis, SearchPeaks, project_trials
from readerlab.analysis.fitting.parameters import SCALE_LIMITS, Parameters
from readerlab.analysis.observers.answers import TrialAnswers
from readerlab.analysis.observers.slice_channels import joined
from readerlab.api.fitting.channel_noise import ratings_by_level, with_channel_noise
from readerlab.api.observing.conditions import build_variants, image_batches, read_condition
from readerlab.api.observing.context import TaskContext
from readerlab.core.types import Array
from readerlab.protocols.fitting import Fitting
from readerlab.protocols.observers import LinearSettings
from readerlab.protocols.simulated import ByCondition
from readerlab.study.folder import Study

_SEARCH_PEAKS = 6
"""The places in an image among which a reader is taken to choose."""
_SCALES = 15
_SCALES_WHERE_SLOW = 7
"""For searches and cross-fitted observers, which read every image again at each scale."""


def make_candidate(study: Study, name: str, settings: ByCondition, options: Fitting, notes: list[str]) -> Candidate:
    """An observer's view of every condition. If it can't take the noise asked for, that is added to `notes`."""
    first = settings[study.conditions[0]]
    noise = options.noise or first.noise_kind
    if noise != "decision" and not all(each.has_channels for each in settings.values()):
        noise = "decision"
        notes.append(f"{name}: channel noise can be fitted only for a CHO, so noise is on its decision variable.")
    tune = options.tune and all(each.tuned_key for each in settings.values())
    # All conditions share one fitted scale, so they need the same scales to interpolate between.
    is_slow = not all(_has_one_template(study, condition, settings[condition]) for condition in settings)
    scales = scales_to_try(is_slow) if tune else np.ones(1)
    features = {condition: features_of(study, condition, settings[condition], noise, scales) for condition in settings}
    return Candidate(name, first, noise, features)


def scales_to_try(is_slow: bool) -> Array:
    """The scales of the channels between which tuning interpolates."""
    return np.geomspace(*SCALE_LIMITS, _SCALES_WHERE_SLOW if is_slow else _SCALES)


def tuned_features_of(study: Study, condition: str, settings: LinearSettings, noise: str) -> Features:
    """A condition's features at every scale that tuning may reach."""
    scales = scales_to_try(is_slow=not _has_one_template(study, condition, settings))
    return features_of(study, condition, settings, noise, scales)


def features_of(
    study: Study, condition: str, settings: LinearSettings, noise: str = "decision", scales: Array | None = None
) -> Features:
    """A condition's images as an observer sees them, for internal noise of the kind named."""
    scales = np.ones(1) if scales is None else scales
    variants = [_without_noise(settings, scale) for scale in scales]
    if _has_one_template(study, condition, settings):
        return _channel_features(study, condition, variants, noise, scales)

    if noise != "decision":
        peaks = None
        if TaskContext.of(study, condition).scans(settings):
            peaks = _search_peaks(read_condition(study, condition, [variants[len(variants) // 2]], _SEARCH_PEAKS)[0])
        return Features.from_levels(ratings_by_level(study, condition, variants, noise), scales, peaks)

    answers = read_condition(study, condition, variants, peaks=_SEARCH_PEAKS)
    ratings = [_in_external_sds(at_scale.ratings, at_scale) for at_scale in answers]
    return Features.from_ratings(ratings, scales, _search_peaks(answers[len(answers) // 2]))


def noisy_search_ratings(
    study: Study, condition: str, settings: LinearSettings, noise: str, parameters: Parameters
) -> Array:
    """(trial, alternative): one reading by a searching CHO that draws the channel noise of a fit."""
    tuned = _without_noise(settings, parameters["scale"])
    return read_condition(study, condition, [with_channel_noise(tuned, noise, parameters["internal_noise"])])[0].ratings


def _has_one_template(study: Study, condition: str, settings: LinearSettings) -> bool:
    """A search has one for each place, and an observer of imported images has one for each fold."""
    return not study.protocol.conditions[condition].uses_files and not TaskContext.of(study, condition).scans(settings)


def _without_noise(settings: LinearSettings, scale: float) -> LinearSettings:
    changes = {name: 0.0 for name in ("internal_noise", "channel_noise") if hasattr(settings, name)}
    key = settings.tuned_key
    if key:
        changes[key] = scale * getattr(settings, key)
    return settings.model_copy(update=changes)


def _channel_features(
    study: Study, condition: str, variants: list[LinearSettings], noise: str, scales: Array
) -> Features:
    observers = build_variants(TaskContext.of(study, condition), variants)
    bases = [NoiseBasis.of(observer.estimator.design_, noise) for observer in observers]
    # One product serves every scale, since the variants see the same images.
    channels = joined([basis.channels for basis in bases])
    batches = [project_trials(observers[0].seen(images), channels) for images in image_batches(study, condition)]
    ends = np.cumsum([len(basis.channels) for basis in bases])
    return Features.from_channels(np.split(np.concatenate(batches), ends[:-1], axis=-1), bases, scales)


def _in_external_sds(values: Array, answers: TrialAnswers) -> Array:
    sd = np.where(answers.external_sd == 0, 1, answers.external_sd)  # A search for no signal rates all images alike.
    return values / np.expand_dims(sd, tuple(range(1, values.ndim)))


def _search_peaks(answers: TrialAnswers) -> SearchPeaks | None:
    if answers.peaks is None:
        return None
    shape = answers.peaks.heights.shape
    # The absent class's signal has one estimate in each image, whichever peak is picked.
    estimates = {name: np.broadcast_to(values[..., None], shape) for name, values in answers.estimates.items()}
    return SearchPeaks(_in_external_sds(answers.peaks.heights, answers), estimates | answers.peaks.parameters)
