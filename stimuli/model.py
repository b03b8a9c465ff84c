"""Everything that is known of one condition's images."""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np
from scipy import ndimage

from readerlab.core.types import Array
from readerlab.protocols.condition import Condition
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.protocols.noise import GaussianNoise, PoissonNoise
from readerlab.protocols.signals import Point, Signal
from readerlab.stimuli.backgrounds.base import BackgroundModel
from readerlab.stimuli.backgrounds.building import build_background
from readerlab.stimuli.backgrounds.lumpy import LumpyField
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.noise import noise_steps
from readerlab.stimuli.pipeline import Acquisition, Pipeline, SignalInsertion
from readerlab.stimuli.processing.processor import Processor
from readerlab.stimuli.signals import SignalModel


class ImageModel:
    """How a condition's images are made, with their mean and covariance where these are known.

    An image is the background plus the signal, blurred, then Poisson noise, then Gaussian noise, then any
    processing. `ImageModel.of` makes a model from a protocol.

    Parameters
    ----------
    condition : Condition
        One of a loaded protocol's conditions.

    Attributes
    ----------
    geometry : Geometry
        The images' grid.
    signal, absent_signal : SignalModel or None
        The signal of each class, with its `priors`, and `render` to draw it alone, unprocessed.
    mean : ndarray or None
        The mean of a finished image with no signal of either class. It is None where there is no formula, as for your
        own images or after a nonlinear step.
    covariance : Covariance or None
        The covariance of such an image, likewise. It is an operator, with `apply` and `solve`.
    background : BackgroundModel or None
        Draws blurred backgrounds. It is None where they come from files.
    pipeline : Pipeline
        The steps that turn a background into an unprocessed image.
    processor : Processor
        The steps that follow those.
    unprocessed : ImageModel
        The model of the same images before their processing.
    poisson_gain : float or None
        The pixel value of one photon, if there is Poisson noise.
    gaussian_noise : Covariance
        The covariance of the Gaussian noise alone, before processing.
    gaussian_variance : float
        A pixel's variance from that noise.

    Examples
    --------
    >>> model = ImageModel.of({"image": {"size": 32}, "noise": {"sigma": 10}, "signal": {"amplitude": 5, "sigma": 2}})
    >>> signal = model.signal.render()
    >>> round(float(np.sum(signal * model.covariance.solve(signal)) ** 0.5), 2)  # the Hotelling observer's SNR
    1.77
    """

    def __init__(self, condition: Condition) -> None:
        self.condition = condition
        self.geometry = condition.geometry
        self.background: BackgroundModel | None = None
        if not condition.uses_files:
            self.background = build_background(condition.background, self.geometry, condition.image.blur)
        self.signal = self._signal_model(condition.signal)
        self.absent_signal = self._signal_model(condition.absent_signal)

        steps = noise_steps(condition.noise, self.geometry)
        self.poisson_gain: float | None = steps[PoissonNoise].gain if PoissonNoise in steps else None
        self.gaussian_noise: Covariance = steps[GaussianNoise].covariance
        self.gaussian_variance: float = steps[GaussianNoise].variance
        self.pipeline = Pipeline([SignalInsertion(), *steps.values()])
        self.processor = Processor(condition.process, self.geometry)

    def _signal_model(self, shape: Signal | None) -> SignalModel | None:
        return SignalModel(shape, self.geometry, self.condition.image.blur) if shape else None

    @classmethod
    def of(cls, protocol: ProtocolLike, condition: str | None = None) -> ImageModel:
        """The model of one of a protocol's conditions.

        Parameters
        ----------
        protocol : path, mapping or Protocol
            A TOML file, a dictionary with the same keys, or a loaded protocol.
        condition : str, default: the first
            The condition's name.

        Returns
        -------
        ImageModel

        Examples
        --------
        >>> ImageModel.of({"image": {"size": 32}, "background": "lumpy", "signal": {"sigma": 2}})
        <ImageModel of 32x32 pixels: lumpy background, gaussian signal>
        """
        _, settings = load_protocol(protocol).condition(condition)
        return cls(settings)

    def __repr__(self) -> str:
        condition = self.condition
        parts = ["imported images" if condition.images else f"{condition.background.kind_name} background"]
        if condition.signal:
            parts.append(f"{condition.signal.kind_name} signal")
        parts.extend(f"{part.kind_name} noise" for part in condition.noise)
        parts.extend(f"{step.kind_name} step" for step in condition.process)
        return f"<ImageModel of {self.geometry} pixels: {', '.join(parts)}>"

    @cached_property
    def unprocessed(self) -> ImageModel:
        """The model of the same images before their processing. It is this one, if there is none."""
        if not self.condition.process:
            return self
        # A copy shares the background, the signals and the noise, which can be slow to set up.
        model = copy.copy(self)
        model.condition = self.condition.unprocessed
        model.processor = Processor((), self.geometry)
        return model

    @cached_property
    def mean(self) -> Array | None:
        """The mean of an image with no signal of either class, where it is known."""
        if self.background is None:
            return None
        if self.condition.process:
            return self.processor.mean_after(self.unprocessed.mean)
        return self.pipeline.mean_after(self.background.mean)

    @cached_property
    def covariance(self) -> Covariance | None:
        """The covariance of an image with no signal of either class, where it is known."""
        if self.background is None:
            return None
        if self.condition.process:
            return self.processor.covariance_after(self.unprocessed.mean, self.unprocessed.covariance)
        return self.pipeline.covariance_after(self.background.mean, self.background.covariance)

    @property
    def signals(self) -> list[SignalModel]:
        """The signals of the classes that have one, with the present class's first."""
        return [signal for signal in (self.signal, self.absent_signal) if signal]

    @property
    def has_multiplicative_signal(self) -> bool:
        """Whether either class's signal scales the background, rather than adding to it."""
        return any(signal.is_multiplicative for signal in self.signals)

    @property
    def has_flat_background(self) -> bool:
        """Whether the background is one known constant."""
        return self.background is not None and self.background.is_flat

    @property
    def has_gaussian_background(self) -> bool:
        """Whether the background is a Gaussian random field. A flat one counts."""
        return self.background is not None and self.background.is_gaussian

    @property
    def has_gaussian_noise(self) -> bool:
        """Whether there is any Gaussian noise, white or correlated."""
        return self.gaussian_variance > 0

    @property
    def is_linear(self) -> bool:
        """Whether the processing, if there is any, is known to be linear."""
        return self.processor.is_linear

    @property
    def is_gaussian(self) -> bool:
        """Whether an image with no signal is Gaussian, so that `mean` and `covariance` say everything about it."""
        return self.has_gaussian_background and not self.poisson_gain and self.is_linear

    @property
    def lumps(self) -> LumpyField | None:
        """The background, if it is a sum of Gaussian lumps."""
        return self.background if isinstance(self.background, LumpyField) else None

    def real_backgrounds(self, regions: Array) -> Array:
        """Turn regions of the user's images into backgrounds.

        Parameters
        ----------
        regions : ndarray
            A stack of regions, each of the image's shape.

        Returns
        -------
        ndarray
            The regions blurred, and with the background's level added.
        """
        sigmas = self.geometry.spread(self.condition.image.blur)
        blurred = ndimage.gaussian_filter(regions, sigmas, axes=self.geometry.array_axes)
        return blurred + np.float32(self.condition.background.level)

    def compose(self, background: Array, signal: SignalModel | None, point: Point, rng: np.random.Generator) -> Array:
        """Make one finished image from its background.

        Parameters
        ----------
        background : ndarray
            A blurred background, such as `background.draw` gives.
        signal : SignalModel or None
            The signal to insert, if any.
        point : mapping of str to float
            The values of that signal's parameters.
        rng : numpy.random.Generator
            The source of the noise.

        Returns
        -------
        ndarray
            The image, in single precision.
        """
        return self.process(self.pipeline.apply(background, Acquisition(signal, [point], rng)))

    def process(self, images: Array) -> Array:
        """Put images through the condition's processing.

        Parameters
        ----------
        images : ndarray
            One unprocessed image, or a stack of them. They are left as they are.

        Returns
        -------
        ndarray
            The processed images, in the same shape.
        """
        return self.processor.apply(images)
