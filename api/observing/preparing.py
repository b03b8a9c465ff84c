"""From an `[observers.NAME]` table to a trained observer, with what the protocol says about the images."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from readerlab.analysis.measures.detectability import pc_from_dprime
from readerlab.analysis.observers.base import Observer
from readerlab.analysis.observers.channels import matched_width
from readerlab.analysis.observers.classifier import Classifier
from readerlab.analysis.observers.ideal import Ideal
from readerlab.analysis.observers.imaging import GRID_TOLERANCE
from readerlab.analysis.observers.likelihoods import effective_gain
from readerlab.analysis.observers.linear import ChannelizedHotelling, Hotelling, Linear, NonPrewhitening
from readerlab.analysis.observers.posteriors import FEWEST_EFFECTIVE_SAMPLES, Sampled
from readerlab.analysis.observers.scanning import Scanning
from readerlab.api.observing.setup import Setup
from readerlab.core.errors import InputError, unknown
from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.protocols import observers as settings_of
from readerlab.stimuli.backgrounds.fields import GaussianBackground
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.display import Window
from readerlab.stimuli.io.reading import read_stack

CALIBRATION_PAIRS = 500
_LINEAR: dict[type, type[Linear]] = {
    settings_of.HotellingSettings: Hotelling,
    settings_of.NonPrewhiteningSettings: NonPrewhitening,
    settings_of.ChannelizedSettings: ChannelizedHotelling,
}


@dataclass
class Prepared:
    observer: Observer
    window: Window | None = None
    remove_mean: bool = False
    suffix: str = ""
    notes: list[str] = field(default_factory=list)
    figures: list[dict[str, Any]] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def seen(self, images: Array) -> Array:
        images = self.window.seen(images) if self.window else images
        return images - images.mean(axis=(-2, -1), keepdims=True) if self.remove_mean else images


def _exact(measure: str, value: float) -> dict[str, Any]:
    return {"measure": measure, "estimate": float(value), "se": 0.0, "low": float(value), "high": float(value)}


def _formula_figures(setup: Setup, snr: float, gaussian: bool) -> list[dict[str, Any]]:
    expected = pc_from_dprime(snr, setup.protocol.task.alternatives)
    return [_exact("snr", snr)] + [_exact("expected_pc", expected)] * gaussian


def prepare_ideal(setup: Setup, settings: settings_of.IdealSettings) -> Prepared:
    model = setup.model
    options = {name: value for name, value in settings if name != "kind"}
    ideal = Ideal(model, setup.protocol.costs, setup.ranges, random_state=setup.seed, **options).fit()
    if isinstance(ideal.posterior_, Sampled):
        pilot = ideal.pilot()
        hopeless = pilot["effective_samples"] < FEWEST_EFFECTIVE_SAMPLES or pilot["chains_agreeing"] < 0.5
        if hopeless or not ideal.posterior_.sampler.resolves_lumps:
            bound = prepare_ideal(setup, settings.model_copy(update={"background": "known"}))
            bound.suffix = " (background known)"
            bound.notes.append(
                "MCMC does not converge on these backgrounds, "
                "so there is no ideal observer to show. In its place is one "
                "that is told each image's background, which no observer can beat. More 'steps' may help."
            )
            return bound
    prepared = Prepared(ideal)
    grid = ideal.classes_of_signal_[0].grid
    assert grid
    prepared.settings = {"hypotheses": list(grid.shape), "grid_change": ideal.grid_change_}
    if isinstance(ideal.posterior_, Sampled):
        prepared.settings |= {"steps": ideal.posterior_.steps, "chains": ideal.chains}
    if ideal.grid_change_ >= GRID_TOLERANCE:
        prepared.notes.append(f"at its finest grid, ln Λ still changed by {ideal.grid_change_:.2g}.")
    if hasattr(ideal, "snr_"):
        prepared.figures = _formula_figures(setup, ideal.snr_, model.gain is None)
    return prepared


def _classifier(setup: Setup, settings: settings_of.ClassifierSettings, images: Array, labels: Array) -> Classifier:
    from sklearn.utils import all_estimators

    known = dict(all_estimators(type_filter="classifier"))
    if settings.classifier not in known:
        raise unknown("classifier", settings.classifier, known)
    channels = None
    if settings.channels:
        choice = {key: getattr(settings, key) for key in ("channels", *settings_of.ChannelChoice.model_fields)}
        cho = _linear(setup, settings_of.ChannelizedSettings(scan=False).model_copy(update=choice), images)
        channels = cho.fit(images, labels).design_.channels
    try:
        classifier = known[settings.classifier](**settings.parameters)
        if "random_state" in classifier.get_params():
            classifier.set_params(random_state=settings.parameters.get("random_state", setup.seed % 2**32))
        return Classifier(classifier, channels, settings.internal_noise).fit(images, labels)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{settings.classifier} can't be trained with these parameters: {error}") from None


def _channel_options(setup: Setup, settings: settings_of.ChannelizedSettings) -> dict[str, Any]:
    """What the protocol leaves to the signal: where the channels sit, and how wide they are."""
    if settings.channels == "file":
        if not settings.files:
            raise InputError("channels = \"file\" needs 'files'.")
        return {"channels": read_stack(settings.files)}
    signal, options = setup.model.signal, dict[str, Any]()
    typical = (signal.typical if signal else {}) | {name: np.median(v) for name, v in setup.imported_truth.items()}
    if settings.centre == "signal" and {"x", "y"} <= set(typical):
        options["centre"] = typical["y"], typical["x"]
    if signal and settings.channels == "laguerre-gauss" and not settings.width and not setup.scans(settings):
        options["width"] = matched_width(signal.render({"amplitude": 1.0}), (typical["y"], typical["x"]))
    return options


def _linear(setup: Setup, settings: settings_of.LinearSettings, training: Array | None) -> Linear:
    """Untrained. Without `training` images to learn from, it is given the exact statistics."""
    model, kind = setup.model, _LINEAR[type(settings)]
    options = {name: value for name, value in settings if name in kind().get_params()}
    options["random_state"] = int(stream(setup.seed, "observer").integers(2**32))
    if isinstance(settings, settings_of.ChannelizedSettings):
        options |= _channel_options(setup, settings)
    if kind is NonPrewhitening:
        options["pixels_per_degree"] = setup.synthesiser.condition.pixels_per_degree
    learns_signal = settings.training and kind is not NonPrewhitening and not setup.synthesiser.condition.uses_files
    if model.signal and not setup.is_random(ignoring=("amplitude",)) and not learns_signal:
        level = np.asarray(training if model.mean is None else model.mean)
        pictures = [own.render() * effective_gain(own, level) for own in (model.signal, model.absent_signal) if own]
        options["signal"] = pictures[0] - sum(pictures[1:])
        if not options["signal"].any():  # A control condition: the observer looks for the same shape, in vain.
            options["signal"] = model.signal.render({"amplitude": 1e-9})
    if training is None:
        options |= {"mean": model.mean, "covariance": model.covariance}
        if not setup.scans(settings):
            other = model.absent_signal.render() if model.absent_signal else 0.0
            options["mean"] = options["mean"] + other
            if model.gain:  # Hotelling's covariance is the mean of the two classes'.
                options["covariance"] += Covariance(model.size, model.gain * (other + options["signal"] / 2))
    return kind(**options)


def prepare_trained(
    setup: Setup,
    settings: settings_of.TrainedSettings,
    training: tuple[Array, Array] | None = None,
    calibrate: bool = False,
) -> Prepared:
    """`training` is given for imported images. `calibrate` measures a search's external SD even without noise."""
    prepared = Prepared(Observer(), setup.window if settings.sees == "display" else None, settings.remove_mean)
    if training is None and isinstance(settings, settings_of.LinearSettings) and setup.knows_statistics(settings):
        return _with_exact_statistics(prepared, setup, settings, calibrate)
    images, labels = training or setup.training(settings.training)
    seen, prepared.settings = prepared.seen(images), {"training_images": len(labels)}
    if isinstance(settings, settings_of.ClassifierSettings):
        prepared.observer = _classifier(setup, settings, seen, labels)
        return prepared
    assert isinstance(settings, settings_of.LinearSettings)
    _finish(prepared, setup, settings, _linear(setup, settings, images), (seen, labels))
    cho = prepared.observer
    if isinstance(cho, ChannelizedHotelling) and not cho.overfits and len(labels) > len(cho.design_.channels) + 3:
        snr, (low, high) = cho.exact_snr()
        prepared.figures = [{"measure": "channel_snr", "estimate": snr, "low": low, "high": high}]
    return prepared


def _with_exact_statistics(
    prepared: Prepared, setup: Setup, settings: settings_of.LinearSettings, calibrate: bool
) -> Prepared:
    pairs = min(CALIBRATION_PAIRS, max(50, 2**26 // math.prod(setup.model.size)))
    needs_sd = setup.scans(settings) and (settings.internal_noise or calibrate)
    prepared.settings = {"statistics": "exact"}
    _finish(prepared, setup, settings, _linear(setup, settings, None), setup.training(pairs) if needs_sd else ())
    if isinstance(prepared.observer, Linear):
        gaussian = not setup.model.gain and isinstance(setup.model.field, GaussianBackground)
        prepared.figures = _formula_figures(setup, prepared.observer.snr_, gaussian)
    return prepared


def _finish(
    prepared: Prepared, setup: Setup, settings: settings_of.LinearSettings, linear: Linear, sample: tuple[Array, ...]
) -> None:
    """Fit it, as a search if the signal calls for one."""
    model = setup.model
    prepared.settings["scanning"] = scanning = setup.scans(settings)
    if scanning and model.signal:
        prepared.observer = Scanning(linear, model.signal, model.absent_signal, settings.nodes).fit(*sample)
        return
    prepared.observer = linear.fit(*sample)
    if isinstance(linear, ChannelizedHotelling):
        prepared.settings |= {"count": len(linear.design_.channels)} | ({"width": linear.width} if linear.width else {})
