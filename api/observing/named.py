"""The channels and classifiers that an observer's settings name, for both checking and building it."""

from __future__ import annotations

from typing import Any

import numpy as np

from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.protocols.channels import DEFAULT_PLS_COUNT, FAMILIES, FROM_FILE, PLS
from readerlab.protocols.observers import ChannelChoice, ClassifierSettings


def channel_count(name: str, settings: ChannelChoice, geometry: Geometry) -> int:
    """The number of channels that a family's name and its keys ask for."""
    if name == FROM_FILE:
        return len(channels_from_files(settings, settings.channel_grid(geometry)))
    if name == PLS:
        return settings.count or DEFAULT_PLS_COUNT
    FAMILIES[name].require_form_for(settings.channel_grid(geometry))
    return FAMILIES[name].count(settings.count)


def channels_from_files(settings: ChannelChoice, geometry: Geometry) -> Array:
    """The user's own channels."""
    from readerlab.stimuli.io.reading import read_stack  # Slow to import, and seldom needed.

    if not settings.files:
        raise InputError("channels = \"file\" needs 'files'.")
    channels = read_stack(settings.files, geometry.ndim)
    if channels.shape[1:] != geometry.shape:
        raise InputError(f"its channel files are {Geometry(channels.shape[1:])}, but the images are {geometry}.")
    if not np.isfinite(channels).all() or not channels.any():
        raise InputError("its channel files must hold finite numbers, and not only zeros.")
    return channels


def sklearn_classifier(settings: ClassifierSettings, seed: int) -> Any:
    """The untrained classifier that the settings name."""
    from sklearn.utils import all_estimators  # Slow to import.

    known = dict(all_estimators(type_filter="classifier"))
    if settings.classifier not in known:
        raise unknown("classifier", settings.classifier, known)
    try:
        classifier = known[settings.classifier](**settings.parameters)
    except TypeError as error:
        raise InputError(f"{settings.classifier} can't be trained with these parameters: {error}") from None
    if "random_state" in classifier.get_params() and "random_state" not in settings.parameters:
        classifier.set_params(random_state=seed % 2**32)
    return classifier
