"""OLD FORM."""

from dataclasses import replace

from readerlab.api.observing.building import build_observer


def prepare_trained(setup, settings, training=None, calibrate=False):
    built = build_observer(settings, replace(setup, for_fit=True, search_peaks=6), training)
    built.observer = built.estimator
    return built
