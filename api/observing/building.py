"""From an `[observers.NAME]` table to its observer. Each kind is one definition here."""

from __future__ import annotations

from dataclasses import replace
from functools import singledispatch

from readerlab.analysis.observations import FormulaValue, Method
from readerlab.analysis.observers import Classifier, NonPrewhitening
from readerlab.api.observing.built import BuiltObserver
from readerlab.api.observing.context import TaskContext, TrainingSet
from readerlab.api.observing.hotelling import build_hotelling
from readerlab.api.observing.ideal import build_ideal
from readerlab.api.observing.linear import build_linear, channelized_observer, known_signal
from readerlab.api.observing.named import channel_count, sklearn_classifier
from readerlab.api.observing.own import build_plugin
from readerlab.api.observing.trained import BuiltTrained, Viewing
from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.observers import (
    ChannelChoice,
    ChannelizedSettings,
    ClassifierSettings,
    HotellingSettings,
    IdealSettings,
    NonPrewhiteningSettings,
    ObserverSettings,
    PluginSettings,
    TrainedSettings,
)


@singledispatch
def build_observer(settings: ObserverSettings, task: TaskContext, training: TrainingSet | None = None) -> BuiltObserver:
    """An observer that is ready to read a condition. One that learns makes its own `training` if it is given none."""
    raise InputError(f"{settings.description()} can't read new images, so it can't be used here. Name another.")


@build_observer.register
def _(settings: IdealSettings, task: TaskContext, training: TrainingSet | None = None) -> BuiltObserver:
    return build_ideal(settings, task, training)


@build_observer.register
def _(settings: NonPrewhiteningSettings, task: TaskContext, training: TrainingSet | None = None) -> BuiltObserver:
    observer = NonPrewhitening(
        eye_peak=settings.eye_peak,
        eye_rise=settings.eye_rise,
        eye_fall=settings.eye_fall,
        pixels_per_degree=task.condition.pixels_per_degree,
    )
    return build_linear(observer, settings, task, training).ready_for(task)


@build_observer.register
def _(settings: HotellingSettings, task: TaskContext, training: TrainingSet | None = None) -> BuiltObserver:
    return build_hotelling(settings, task, training, _learns_signal(settings, task)).ready_for(task)


@build_observer.register
def _(settings: ChannelizedSettings, task: TaskContext, training: TrainingSet | None = None) -> BuiltObserver:
    observer = channelized_observer(settings, task)
    # What a nonlinear step does to a signal is known only roughly, and generated images show it well on a few channels.
    is_distorted = not task.model.is_linear and not task.condition.uses_files and not observer.learns_pixel_by_pixel
    built = build_linear(observer, settings, task, training, is_distorted or _learns_signal(settings, task))
    family_count = channel_count(settings.channels, settings, task.geometry)
    if built.method.scanning:
        built.method = replace(built.method, channel_count=family_count, channel_width=settings.width)
        return built
    count = len(observer.design_.channels)
    listed_count = count if settings.slices == "volume" else family_count
    built.method = replace(built.method, channel_count=listed_count, channel_width=observer.width_)
    if observer.has_fixed_channels and (built.method.training_images or 0) > count + 3:
        snr, (low, high) = observer.exact_snr()
        built.formula_values.append(FormulaValue("channel_snr", snr, low, high))
    return built.ready_for(task)


@build_observer.register
def _(settings: PluginSettings, task: TaskContext, training: TrainingSet | None = None) -> BuiltObserver:
    return build_plugin(settings, task, training)


@build_observer.register
def _(settings: ClassifierSettings, task: TaskContext, training: TrainingSet | None = None) -> BuiltObserver:
    training = training or task.training_set(settings.training)
    viewing = Viewing.of(settings, task)
    seen = TrainingSet(viewing(training.images), training.labels)
    channels = _classifier_channels(settings, task, seen) if settings.channels else None
    observer = Classifier(sklearn_classifier(settings, task.seed), channels, settings.internal_noise)
    try:
        observer.fit(seen.images, seen.labels)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{settings.classifier} can't be trained with these parameters: {error}") from None
    count = None if channels is None else len(channels)
    method = Method("trained", training_images=len(seen.labels), channel_count=count)
    return BuiltTrained(observer, method, learns_signal=True, viewing=viewing)


def _learns_signal(settings: TrainedSettings, task: TaskContext) -> bool:
    """Asking for training on generated images asks what can be learned from them alone."""
    return bool(settings.training) and not task.condition.uses_files


def _classifier_channels(settings: ClassifierSettings, task: TaskContext, training: TrainingSet) -> Array:
    """The channels that a CHO with the same keys would use."""
    keys = {key: getattr(settings, key) for key in ("channels", *ChannelChoice.model_fields)}
    observer = channelized_observer(ChannelizedSettings(scan=False).model_copy(update=keys), task)
    observer.set_params(signal=known_signal(task, training))
    return observer.fit(training.images, training.labels).design_.channels[:]
