"""A study's images through an observer, once, in the form that fitting and simulation need."""

from __future__ import annotations

import numpy as np

from readerlab.analysis.fitting.choices import Features, noise_basis, padded_stack
from readerlab.analysis.observers.statistics import project
from readerlab.api.observing.preparing import prepare_trained
from readerlab.api.observing.reading import chunks_of, cross_fit, read_chunk
from readerlab.api.observing.setup import Setup
from readerlab.core.arrays import joined
from readerlab.protocols.observers import ChannelizedSettings, LinearSettings, NonPrewhiteningSettings
from readerlab.study.folder import Study

PEAKS = 6
SCALES = (1 / 3, 3.0)
"""The least and the most that tuning stretches an observer's channels."""
DEFAULT_OBSERVER = ChannelizedSettings()


def tunable(settings: LinearSettings) -> str | None:
    """The key that `scale` multiplies."""
    if isinstance(settings, ChannelizedSettings) and settings.channels not in ("pls", "file"):
        return "scale"
    return "eye_peak" if isinstance(settings, NonPrewhiteningSettings) and settings.eye_peak else None


def takes_channel_noise(study: Study, condition: str, settings: LinearSettings) -> bool:
    """A search's largest response, and a cross-fitted one, have a simple likelihood only for noise added last."""
    whole = study.protocol.conditions[condition].uses_files or Setup.of(study, condition).scans(settings)
    return isinstance(settings, ChannelizedSettings) and not whole


def _noiseless(settings: LinearSettings, scale: float) -> LinearSettings:
    changes = {name: 0.0 for name in ("internal_noise", "channel_noise") if hasattr(settings, name)}
    key = tunable(settings)
    return settings.model_copy(update=changes | ({key: scale * getattr(settings, key)} if key else {}))


def features_of(
    study: Study, condition: str, settings: LinearSettings, noise: str = "decision", tune: bool = False
) -> Features:
    setup, trials = Setup.of(study, condition), study.trials(condition)
    searching, imported = setup.scans(settings), study.protocol.conditions[condition].uses_files
    scales = np.geomspace(*SCALES, 7 if searching or imported else 15) if tune and tunable(settings) else np.ones(1)
    variants = [_noiseless(settings, scale) for scale in scales]
    options = {"peaks": PEAKS} if searching else {}
    if imported:
        images, patients = study.images(condition), study.image_file(condition).patients()
        assert patients is not None
        answers = [cross_fit(setup, variant, images, patients, "", **options)[1] for variant in variants]
    else:
        training = None if setup.knows_statistics(settings) else setup.training(settings.training)
        prepared = [prepare_trained(setup, variant, training, calibrate=True) for variant in variants]
        if not searching:
            channels, signals, variances = zip(
                *(noise_basis(one.observer.design_, noise) for one in prepared), strict=True
            )
            outputs = []
            for chunk in chunks_of(study, setup, prepared[0]):
                images = prepared[0].seen(chunk().images())
                outputs.append(project(images.reshape(-1, *images.shape[2:]), np.concatenate(channels)))
            by_scale = np.split(np.concatenate(outputs), np.cumsum([len(own) for own in channels])[:-1], axis=1)
            values = padded_stack(by_scale, 1).reshape(trials, study.protocol.task.alternatives, len(scales), -1)
            return Features(
                values, padded_stack(signals, 0)[None], padded_stack(variances, 0)[None], np.zeros(trials, int), scales
            )
        answers = [
            joined([read_chunk(one, chunk(), "", **options) for chunk in chunks_of(study, setup, one)])
            for one in prepared
        ]
    for own in answers:
        own["external_sd"][own["external_sd"] == 0] = 1  # A search for a signal of amplitude 0 rates all alike.
    values = np.stack([own["rating"] / own["external_sd"][:, None] for own in answers], axis=2)[..., None]
    ones, middle = np.ones((1, len(scales), 1)), answers[len(answers) // 2]
    if searching:
        middle["peak/height"] = middle["peak/height"] / middle["external_sd"][:, None, None]
    kept = {name: own for name, own in middle.items() if name.startswith(("peak/", "estimate/"))}
    return Features(values, ones, ones, np.zeros(trials, int), scales, kept)
