"""From an `[observers.NAME]` table to a trained observer, with what the protocol says about the images."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...protocols import limits
from ...protocols import observers as settings_of
from ...protocols.backgrounds import ClusteredLumpy
from ...protocols.errors import InputError, unknown
from ...protocols.priors import Array, Choice, Prior, Range, Uniform, Values
from ...protocols.protocol import Protocol
from ...protocols.signals import ABSENT_PREFIX
from ...stimuli.covariance import Covariance
from ...stimuli.display import Window
from ...stimuli.files import read_stack
from ...stimuli.seeds import stream
from ...stimuli.sources import Synthesiser
from ...study.folder import Study
from ..measures.detectability import pc_from_dprime
from .base import Observer
from .channels import matched_width
from .classifier import Classifier
from .ideal import GRID_TOLERANCE, Ideal
from .likelihoods import effective_gain
from .linear import ChannelizedHotelling, Hotelling, Linear, NonPrewhitening
from .posteriors import FEWEST_EFFECTIVE_SAMPLES, Sampled
from .scanning import Scanning

CALIBRATION_PAIRS = 500
_LINEAR: dict[type, type[Linear]] = {
    settings_of.HotellingSettings: Hotelling,
    settings_of.NonPrewhiteningSettings: NonPrewhitening,
    settings_of.ChannelizedSettings: ChannelizedHotelling,
}


@dataclass
class Setup:
    """One condition, as far as an observer may know it. It holds no pixels of the study."""

    protocol: Protocol
    name: str
    window: Window
    ranges: dict[str, Range]
    imported_truth: Values = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, name: str) -> Setup:
        condition = study.protocol.conditions[name]
        alone = replace(study.protocol, conditions={name: condition}, swept={}, table={}, text=None)
        return cls(
            alone, name, study.window(name), study.response_ranges, study.truth(name) if condition.images else {}
        )

    @cached_property
    def synthesiser(self) -> Synthesiser:
        made = Synthesiser(self.protocol, self.name)
        for name, values in self.imported_truth.items():
            signal = made.model.absent_signal if name.startswith(ABSENT_PREFIX) else made.model.signal
            if signal and (own := name.removeprefix(ABSENT_PREFIX)) in signal.priors:
                signal.priors[own] = _spanning(values)
        return made

    @property
    def seed(self) -> int:
        return self.protocol.common.seed

    def training(self, pairs: int | None) -> tuple[Array, Array]:
        """Images that no reader sees, and their labels."""
        condition = self.synthesiser.condition
        pixels = condition.task.alternatives * math.prod(condition.size)
        pairs = pairs or int(
            np.clip(2**27 // pixels, 50, 300 if isinstance(condition.background, ClusteredLumpy) else 1000)
        )
        if pairs * pixels > limits.PIXELS_IN_MEMORY:
            raise InputError(f"{pairs:,} training pairs are past the limit of {limits.PIXELS_IN_MEMORY:,} pixels.")
        return self.synthesiser.trials("training", 0, pairs).images[:, :2].reshape(-1, *condition.size), np.tile(
            [1, 0], pairs
        )


def _spanning(values: Array) -> Prior:
    """The prior that a reader would be told of: the few values that occur, or else their range."""
    distinct = np.unique(values).tolist()
    return Choice(tuple(distinct), (1.0,) * len(distinct)) if len(distinct) <= 5 else Uniform(distinct[0], distinct[-1])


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
    model = setup.synthesiser.model
    options = {name: value for name, value in settings if name != "kind"}
    ideal = Ideal(model, setup.protocol.costs, setup.ranges, random_state=setup.seed, **options).fit()
    if isinstance(ideal.posterior_, Sampled):
        pilot = ideal.pilot()
        hopeless = pilot["effective_samples"] < FEWEST_EFFECTIVE_SAMPLES or pilot["chains_agreeing"] < 0.5
        if hopeless or not ideal.posterior_.sampler.resolves_lumps:
            bound = prepare_ideal(setup, settings.model_copy(update={"background": "known"}))
            bound.suffix = " (background known)"
            bound.notes.append(
                "MCMC does not converge on these backgrounds, so there is no ideal observer to show. In its place is one "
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
        cho = settings_of.ChannelizedSettings(
            **{
                key: getattr(settings, key)
                for key in (*settings_of.ChannelChoice.model_fields, "channels")
                if key != "files"
            }
        )
        channels = (
            linear_observer(setup, cho.model_copy(update={"files": settings.files}), known=False)
            .fit(images, labels)
            .design_.channels
        )
    try:
        classifier = known[settings.classifier](**settings.parameters)
        if "random_state" in classifier.get_params():
            classifier.set_params(random_state=settings.parameters.get("random_state", setup.seed % 2**32))
        return Classifier(classifier, channels, settings.internal_noise).fit(images, labels)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{settings.classifier} can't be trained with these parameters: {error}") from None


def is_random(setup: Setup, ignoring: tuple[str, ...] = ()) -> bool:
    model = setup.synthesiser.model
    priors = [
        (name, prior)
        for signal in (model.signal, model.absent_signal)
        if signal
        for name, prior in signal.priors.items()
    ]
    return any(prior.is_random for name, prior in priors if name not in ignoring)


def scans(setup: Setup, settings: settings_of.Linear) -> bool:
    """One template serves a signal that varies in amplitude alone, unless something is to be estimated."""
    if not setup.synthesiser.model.signal:
        moving = any(np.ptp(setup.imported_truth.get(axis, [0])) > 1 for axis in "xy")
        if settings.scan and moving:
            raise InputError("to search imported images, it needs the signal's shape. Describe it in [signal].")
        return False
    return settings.scan and (is_random(setup, ignoring=("amplitude",)) or bool(setup.protocol.task.estimate))


def knows_statistics(setup: Setup, settings: settings_of.Linear) -> bool:
    model = setup.synthesiser.model
    altered = settings.training or settings.sees == "display" or settings.remove_mean
    multiplies = model.signal and model.signal.shape.insertion == "multiplicative"
    # With one template for all, a random signal or one that scales the background adds to the covariance.
    varies = not scans(setup, settings) and (is_random(setup) or multiplies)
    return not (altered or varies) and model.covariance is not None


def linear_observer(setup: Setup, settings: settings_of.Linear, known: bool, level: float = 1.0) -> Linear:
    """Untrained. `level` is the mean background, which a multiplicative signal scales."""
    model, kind = setup.synthesiser.model, _LINEAR[type(settings)]
    options = {name: value for name, value in settings if name in kind().get_params()}
    options["random_state"] = int(stream(setup.seed, "observer").integers(2**32))
    if isinstance(settings, settings_of.ChannelizedSettings):
        if settings.channels == "file" and not settings.files:
            raise InputError("channels = \"file\" needs 'files'.")
        options |= {"channels": read_stack(settings.files)} if settings.files and settings.channels == "file" else {}
        places = {name: prior.median for name, prior in model.signal.priors.items()} if model.signal else {}
        places |= {axis: float(np.median(values)) for axis, values in setup.imported_truth.items()}
        if settings.centre == "signal" and {"x", "y"} <= set(places):
            options["centre"] = places["y"], places["x"]
        if model.signal and not settings.width and not scans(setup, settings):
            options["width"] = matched_width(model.signal.render({"amplitude": 1.0}), (places["y"], places["x"]))
    if isinstance(settings, settings_of.NonPrewhiteningSettings):
        options["pixels_per_degree"] = setup.synthesiser.condition.pixels_per_degree
    learns_signal = settings.training and not isinstance(settings, settings_of.NonPrewhiteningSettings)
    if model.signal and not is_random(setup, ignoring=("amplitude",)) and not learns_signal:
        pictures = [s.render() * effective_gain(s, np.array(level)) for s in (model.signal, model.absent_signal) if s]
        options["signal"] = pictures[0] - sum(pictures[1:])
    if known:
        assert model.covariance
        options |= {"mean": model.mean, "covariance": model.covariance}
        if not scans(setup, settings):
            other = model.absent_signal.render() if model.absent_signal else 0.0
            options["mean"] = options["mean"] + other
            if model.gain:  # Hotelling's covariance is the mean of the two classes'.
                options["covariance"] += Covariance(model.size, model.gain * (other + options["signal"] / 2))
    return kind(**options)


def prepare_trained(
    setup: Setup, settings: settings_of.Trained, training: tuple[Array, Array] | None = None, calibrate: bool = False
) -> Prepared:
    """`training` is given for imported images. `calibrate` measures a search's external SD even without noise."""
    prepared = Prepared(Observer(), setup.window if settings.sees == "display" else None, settings.remove_mean)
    linear = isinstance(settings, settings_of.Linear)
    searching = isinstance(settings, settings_of.Linear) and scans(setup, settings)
    known = isinstance(settings, settings_of.Linear) and training is None and knows_statistics(setup, settings)
    if not known:
        training = training or setup.training(settings.training)
        prepared.settings["training_images"] = len(training[1])
    elif searching and (settings.internal_noise or calibrate):
        training = setup.training(min(CALIBRATION_PAIRS, max(50, 2**26 // math.prod(setup.synthesiser.condition.size))))
    images, labels = (prepared.seen(training[0]), training[1]) if training else (None, None)
    if not linear:
        prepared.observer = _classifier(setup, settings, images, labels)  # type: ignore[arg-type]
        return prepared
    assert isinstance(settings, settings_of.Linear)
    model = setup.synthesiser.model
    level = float(np.mean(model.mean if model.mean is not None else training[0]))  # type: ignore[index]
    observer = linear_observer(setup, settings, known, level)
    prepared.settings |= {"statistics": "exact" if known else "sampled", "scanning": searching}
    if searching:
        assert model.signal
        prepared.observer = Scanning(observer, model.signal, model.absent_signal, settings.nodes).fit(images, labels)
        return prepared
    prepared.observer = observer.fit(images, labels)
    if isinstance(observer, ChannelizedHotelling):
        prepared.settings |= {"channels": len(observer.design_.channels)}
        prepared.settings |= (
            {"width": observer.width} if observer.width and settings.channels == "laguerre-gauss" else {}
        )  # type: ignore[attr-defined]
        if not known and not observer.overfits and len(labels) > len(observer.design_.channels) + 3:  # type: ignore[arg-type]
            snr, (low, high) = observer.exact_snr()
            prepared.figures = [{"measure": "channel_snr", "estimate": snr, "low": low, "high": high}]
    if known:
        gaussian = model.gain is None and setup.synthesiser.condition.background.kind in (
            "flat",
            "power-law",
            "gaussian",
        )  # type: ignore[attr-defined]
        prepared.figures = _formula_figures(setup, observer.snr_, gaussian)
    return prepared
