"""A plug-in as an observer of a condition."""

from __future__ import annotations

from readerlab.analysis.held_out import patient_folds
from readerlab.analysis.observations import Method
from readerlab.analysis.observers.own import OwnObserver
from readerlab.api.observing.context import TaskContext, TrainingSet
from readerlab.api.observing.trained import BuiltTrained, Viewing
from readerlab.core.errors import InputError
from readerlab.protocols.observers import PluginSettings

_CALIBRATION_PAIRS = 200


def build_plugin(settings: PluginSettings, task: TaskContext, training: TrainingSet | None) -> BuiltTrained:
    """An untrained estimator learns from `training`, or from generated images. All else is used as it is."""
    if settings.internal_noise and task.gives_marks:
        raise InputError("a plug-in's marks can't be given internal noise. Add it in the plug-in itself.")
    viewing = Viewing.of(settings, task)

    def observer_trained_on(sample: TrainingSet | None) -> OwnObserver:
        observer = OwnObserver(
            settings.name, task.geometry, settings.parameters, settings.flatten, task.estimated, task.gives_marks
        )
        return observer.fit(viewing(sample.images), sample.labels, task.seed) if sample else observer.fit()

    if not settings.needs_training:
        observer = observer_trained_on(None)
        if settings.internal_noise:
            sample = training or task.training_set(min(task.training_pairs(None), _CALIBRATION_PAIRS), True)
            observer.add_internal_noise(settings.internal_noise, viewing(sample.images), sample.labels)
        return BuiltTrained(observer, Method(), viewing=viewing)

    training = training or task.training_set(settings.training)
    observer = observer_trained_on(training)
    if settings.internal_noise:
        is_held_out = patient_folds(training.labels == 1, training.patients) == 0
        held_out, stand_in = training.subset(is_held_out), observer_trained_on(training.subset(~is_held_out))
        stand_in.add_internal_noise(settings.internal_noise, viewing(held_out.images), held_out.labels)
        observer.external_sd_, observer.noise_sd_ = stand_in.external_sd_, stand_in.noise_sd_
    method = Method("trained", training_images=len(training.labels))
    return BuiltTrained(observer, method, learns_signal=True, viewing=viewing)
