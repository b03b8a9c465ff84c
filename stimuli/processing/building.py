"""From a table in `process` to the step that carries it out: one builder for each kind."""

from functools import partial, singledispatch

from readerlab.core.geometry import Geometry
from readerlab.protocols.processing import (
    GaussianFilter,
    MedianFilter,
    NonLocalMeans,
    PluginStep,
    Processing,
    TotalVariation,
    UnsharpMask,
)
from readerlab.stimuli.processing.base import ProcessingStep
from readerlab.stimuli.processing.filters import ImageByImage, Median, Sharpening, Smoothing
from readerlab.stimuli.processing.users_function import UsersFunction


@singledispatch
def build_step(settings: Processing, geometry: Geometry) -> ProcessingStep:
    """The step for images on this grid."""
    raise NotImplementedError(f"{type(settings).__name__} needs a builder in {__name__}.")


@build_step.register
def _(settings: GaussianFilter, geometry: Geometry) -> ProcessingStep:
    return Smoothing(geometry, settings.sigma)


@build_step.register
def _(settings: UnsharpMask, geometry: Geometry) -> ProcessingStep:
    return Sharpening(geometry, settings.sigma, settings.amount)


@build_step.register
def _(settings: MedianFilter, geometry: Geometry) -> ProcessingStep:
    return Median(geometry, settings.window(geometry))


@build_step.register
def _(settings: TotalVariation, geometry: Geometry) -> ProcessingStep:
    from skimage.restoration import denoise_tv_chambolle  # scikit-image is slow to import.

    return ImageByImage(geometry, partial(denoise_tv_chambolle, weight=settings.weight))


@build_step.register
def _(settings: NonLocalMeans, geometry: Geometry) -> ProcessingStep:
    from skimage.restoration import denoise_nl_means  # scikit-image is slow to import.

    denoise = partial(
        denoise_nl_means,
        patch_size=settings.patch_size,
        patch_distance=settings.distance(geometry),
        h=settings.h,
        preserve_range=True,
    )
    return ImageByImage(geometry, denoise)


@build_step.register
def _(settings: PluginStep, geometry: Geometry) -> ProcessingStep:
    return UsersFunction(geometry, settings.name, settings.options)
