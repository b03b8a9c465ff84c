"""Choosing the ideal observer's method: a closed form, else MCMC where it converges, else the best lower bound."""

from __future__ import annotations

from collections.abc import Sequence

from readerlab.analysis.grid import Grid
from readerlab.analysis.observations import Method
from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.imaging import (
    Imaging,
    NoIdealObserver,
    allows_mcmc,
    has_closed_form,
    has_known_background_bound,
    require_mcmc_applies,
)
from readerlab.analysis.observers.learning import INSTALL, can_learn
from readerlab.analysis.observers.likelihoods import GaussianLikelihood, Likelihood
from readerlab.analysis.observers.lower_bounds import best_lower_bound
from readerlab.analysis.observers.posteriors import ClosedFormPosterior
from readerlab.analysis.observers.solution import Options, Solution
from readerlab.analysis.observers.training_images import FileImages, GeneratedImages
from readerlab.core.errors import InputError
from readerlab.stimuli.model import ImageModel

_FEW_LUMPS = 50
"""Up to this many, MCMC is quick. With more, it isn't tried on images that are nearly Gaussian."""
_TOO_MANY_LUMPS = 300
"""Past this many, even a pilot is slow, since the work grows as their square."""


def choose_method(model: ImageModel, options: Options, sample: LabelledImages | None) -> Solution:
    """The best method that applies, or the one that the options force. `sample` is for images from files."""
    if model.signal is None and not model.condition.images:
        raise InputError("The ideal observer needs a [signal].")
    if options.method == "mcmc":
        require_mcmc_applies(model)
    if options.method == "learned" and not can_learn():
        raise InputError(f'method = "learned" needs PyTorch. Install it with: {INSTALL}')

    if options.background_known and not model.has_flat_background:
        imaging = _without_background(model, options.seed)
        return _closed_form(imaging, *imaging.refined_likelihoods(options.nodes))
    if uses_closed_form(model, options.method):
        imaging = Imaging.of_closed_form(model, options.seed)
        return _closed_form(imaging, *imaging.refined_likelihoods(options.nodes))

    if model.condition.uses_files:
        if sample is None:
            raise InputError("These images come from files, so `fit` needs some of both classes to learn from.")
        return best_lower_bound(FileImages(model, options, sample))
    images = GeneratedImages(model, options)
    by_mcmc = _mcmc(model, options) if _is_worth_a_pilot(images) else None
    return by_mcmc or best_lower_bound(images)


def uses_closed_form(model: ImageModel, method: str) -> bool:
    """Whether this setting of `method` gives the exact formula on such images."""
    if method == "gaussian":
        return has_closed_form(model) and model.is_gaussian
    return method == "auto" and has_closed_form(model)


def known_background_like(model: ImageModel, grids: Sequence[Grid], seed: int) -> Solution:
    """The upper bound, on the grids of another observer."""
    imaging = _without_background(model, seed)
    likelihoods = [
        GaussianLikelihood(signal, grid, imaging.mean, imaging.covariance)
        for signal, grid in zip(model.signals, grids, strict=True)
    ]
    return _closed_form(imaging, likelihoods, grid_change=None)


def _without_background(model: ImageModel, seed: int) -> Imaging:
    if not has_known_background_bound(model):
        raise NoIdealObserver(
            "there is a bound with the background known only for an additive signal and Gaussian [noise], "
            "which readerlab adds to a random background."
        )
    return Imaging.of_noise(model, 0.0, seed)


def _closed_form(imaging: Imaging, likelihoods: Sequence[Likelihood], grid_change: float | None) -> Solution:
    method = Method(
        posterior="closed form",
        lower_bound=False,
        background_known=not imaging.includes_background,
        hypotheses=likelihoods[0].grid.shape,
        grid_change=grid_change,
    )
    return Solution(likelihoods, ClosedFormPosterior(likelihoods), method, imaging.known_signal_snr())


def _is_worth_a_pilot(images: GeneratedImages) -> bool:
    model, options = images.model, images.options
    if options.method != "auto":
        return options.method == "mcmc"
    if not model.lumps or not allows_mcmc(model):
        return False
    if options.steps or model.lumps.expected_lumps <= _FEW_LUMPS:
        return True
    return model.lumps.expected_lumps <= _TOO_MANY_LUMPS and not images.are_nearly_gaussian


def _mcmc(model: ImageModel, options: Options) -> Solution | None:
    """None if it isn't forced, and a pilot shows that it won't converge."""
    # These import numba, which is slow to start.
    from readerlab.analysis.observers.lumpy_posterior import LumpyPosterior
    from readerlab.analysis.observers.mcmc import LumpSampler

    assert model.lumps
    assert model.signal
    imaging = Imaging.of_noise(model, model.lumps.level, options.seed)
    likelihoods, grid_change = imaging.refined_likelihoods(options.nodes)
    sampler = LumpSampler(model.lumps, model.gaussian_variance)
    posterior = LumpyPosterior(likelihoods, sampler, options.steps, options.chains, options.seed)
    if options.method == "auto" and not posterior.passes_pilot(imaging.probes(model.signal, with_background=True)):
        return None
    method = Method(
        posterior="MCMC",
        lower_bound=False,
        background_known=False,
        hypotheses=likelihoods[0].grid.shape,
        grid_change=grid_change,
        steps=posterior.steps,
        chains=options.chains,
    )
    return Solution(likelihoods, posterior, method)
