"""A study's images through an observer, once, in the form that fitting and simulation need."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from readerlab.analysis.fitting.candidate import Candidate
from readerlab.analysis.fitting.features import Features, NoiseBasis, SearchPeaks, project_trials
from readerlab.analysis.fitting.parameters import SCALE_LIMITS, Parameters
from readerlab.analysis.observers.answers import TrialAnswers
from readerlab.analysis.observers.contrast import fixed_contrast_factor
from readerlab.analysis.observers.slice_channels import joined
from readerlab.api.fitting.channel_noise import features_by_level, with_channel_noise
from readerlab.api.fitting.image_pass import ImagePass
from readerlab.api.observing.conditions import build_variants, read_condition
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.trained import Viewing
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.plugins import is_loaded
from readerlab.core.types import Array
from readerlab.protocols.fitting import Fitting
from readerlab.protocols.observers import LinearSettings
from readerlab.protocols.simulated import ByCondition
from readerlab.study.folder import Study
from readerlab.study.observer_cache import stored_result

_SEARCH_PEAKS = 6
"""The places in an image among which a reader is taken to choose."""
_SCALES = 15
_SCALES_WHERE_SLOW = 7
"""For searches and cross-fitted observers, which read every image again at each scale."""


def plan_candidate(
    images: ImagePass, name: str, settings: ByCondition, options: Fitting, notes: list[str]
) -> Callable[[], Candidate]:
    """A call that gives an observer's view of every condition. Candidates that are planned first share the `images`.

    If it can't take the noise asked for, that is added to `notes`.
    """
    study = images.study
    first = settings[study.conditions[0]]
    noise = options.noise or first.noise_kind
    if noise != "decision" and not all(each.has_channels for each in settings.values()):
        noise = "decision"
        notes.append(f"{name}: channel noise can be fitted only for a CHO, so noise is on its decision variable.")
    if first.is_users_own:
        return partial(Candidate, name, first, noise, _stored_features(study, name))
    absent = _steps_not_loaded(study)
    if absent and noise == first.noise_kind == "decision" and not options.tune and _has_results(study, name):
        notes.append(f"{name} was fitted from its stored ratings alone, as the plug-in '{absent[0]}' is not loaded.")
        return partial(Candidate, name, first, noise, _stored_features(study, name))
    linear = all_linear(settings)
    tune = options.tune and all(each.tuned_key for each in settings.values())
    # All conditions share one fitted scale, so they need the same scales to interpolate between.
    is_slow = not all(_has_one_template(study, condition, linear[condition]) for condition in settings)
    scales = scales_to_try(is_slow) if tune else np.ones(1)
    plans = {condition: _plan_features(images, condition, linear[condition], noise, scales) for condition in settings}
    return lambda: Candidate(name, first, noise, {condition: finish() for condition, finish in plans.items()})


def all_linear(settings: ByCondition) -> dict[str, LinearSettings]:
    """An observer's settings in each condition, which are known to be linear."""
    return cast(dict[str, LinearSettings], settings)


def _steps_not_loaded(study: Study) -> list[str]:
    """The plug-ins without which no image can be made to train on."""
    generated = [condition for condition in study.protocol.conditions.values() if not condition.uses_files]
    return [name for condition in generated for name in condition.plugin_names if not is_loaded(name)]


def _has_results(study: Study, name: str) -> bool:
    for condition, tables in study.protocol.conditions.items():
        result = stored_result(study, condition, name) if name in tables.observers else None
        if result is None or not result.observations:
            return False
    return True


def _stored_features(study: Study, name: str) -> dict[str, Features]:
    """From its stored ratings, so that no plug-in is needed. Their own spread is the external SD."""
    features = {}
    for condition in study.conditions:
        result = stored_result(study, condition, name)
        if result is None or not result.observations:
            raise InputError(" ".join(result.notes) if result else f"'{name}' has no result. Run `readerlab observe`.")
        ratings = result.observations[0].ratings
        is_whole = study.kept(condition).all(axis=1)
        present, absent = ratings[is_whole, 0], ratings[is_whole, 1]
        amplitudes = study.truth(condition).get("amplitude")
        factor = fixed_contrast_factor(present, absent, None if amplitudes is None else amplitudes[is_whole])
        external_sd = factor * np.sqrt((present.var() + absent.var()) / 2)
        features[condition] = Features.from_ratings([ratings / (external_sd or 1)], np.ones(1))
    return features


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
    return _plan_features(ImagePass(study), condition, settings, noise, scales)()


def _plan_features(
    images: ImagePass, condition: str, settings: LinearSettings, noise: str, scales: Array
) -> Callable[[], Features]:
    variants = [_without_noise(settings, scale) for scale in scales]
    if _has_one_template(images.study, condition, settings):
        return _plan_channel_features(images, condition, variants, noise, scales)
    features = _rated_features(images.study, condition, variants, noise, scales)
    return lambda: features


def _rated_features(
    study: Study, condition: str, variants: list[LinearSettings], noise: str, scales: Array
) -> Features:
    """Of a search or a cross-fitted observer, which has to read the images itself."""
    geometry = study.protocol.conditions[condition].geometry
    if noise != "decision":
        peaks = None
        if TaskContext.of(study, condition).scans(variants[0]):
            (untuned,) = read_condition(study, condition, [variants[len(variants) // 2]], _SEARCH_PEAKS)
            peaks = _search_peaks(untuned, geometry)
        return replace(features_by_level(study, condition, variants, noise, scales), peaks=peaks)

    answers = read_condition(study, condition, variants, peaks=_SEARCH_PEAKS)
    ratings = [_in_external_sds(at_scale.ratings, at_scale) for at_scale in answers]
    return Features.from_ratings(ratings, scales, _search_peaks(answers[len(answers) // 2], geometry))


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


def _plan_channel_features(
    images: ImagePass, condition: str, variants: list[LinearSettings], noise: str, scales: Array
) -> Callable[[], Features]:
    task = TaskContext.of(images.study, condition)
    observers = build_variants(task, variants)
    bases = [NoiseBasis.of(observer.estimator.design_, noise) for observer in observers]
    # One product serves every scale, since the variants see the same images.
    channels, seen = joined([basis.channels for basis in bases]), Viewing.of(variants[0], task)
    batches: list[Array] = []
    images.request(condition, lambda batch, _: batches.append(project_trials(seen(batch), channels)))

    def finish() -> Features:
        images.run(condition)
        ends = np.cumsum([len(basis.channels) for basis in bases])
        return Features.from_channels(np.split(np.concatenate(batches), ends[:-1], axis=-1), bases, scales)

    if len(channels) == 1:
        return finish
    features = finish()  # Many channels of every condition and candidate could fill the memory while they waited.
    return lambda: features


def _in_external_sds(values: Array, answers: TrialAnswers) -> Array:
    sd = np.where(answers.external_sd == 0, 1, answers.external_sd)  # A search for no signal rates all images alike.
    return values / np.expand_dims(sd, tuple(range(1, values.ndim)))


def _search_peaks(answers: TrialAnswers, geometry: Geometry) -> SearchPeaks | None:
    if answers.peaks is None:
        return None
    shape = answers.peaks.heights.shape
    # The absent class's signal has one estimate in each image, whichever peak is picked.
    estimates = {name: np.broadcast_to(values[..., None], shape) for name, values in answers.estimates.items()}
    sides = dict(zip(geometry.axes, geometry.pixel_sides, strict=True))
    return SearchPeaks(_in_external_sds(answers.peaks.heights, answers), estimates | answers.peaks.parameters, sides)
