"""The Bayesian ideal observer, for detection and for Clarkson's two applications."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import copy
from pathlib import Path
from typing import Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from readerlab.analysis.observers.answers import Answers, concatenate
from readerlab.analysis.observers.base import LabelledImages, Observer
from readerlab.analysis.observers.choosing import choose_method, known_background_like
from readerlab.analysis.observers.convergence import assess_convergence
from readerlab.analysis.observers.decisions import BayesRule
from readerlab.analysis.observers.gaussian_start import has_one_hypothesis
from readerlab.analysis.observers.learning import refuse_broken_torch
from readerlab.analysis.observers.posteriors import Posterior
from readerlab.analysis.observers.signal_class import SignalClass
from readerlab.analysis.observers.signal_sign import require_sign_of_search
from readerlab.analysis.observers.solution import Options, Solution
from readerlab.analysis.observers.validation import (
    as_finite_array,
    as_images,
    require_choice,
    require_instance,
    require_integer,
    require_number,
)
from readerlab.analysis.processed import as_observed
from readerlab.core.errors import InputError
from readerlab.core.threads import with_own_threads
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.costs import CostMatrix, ErrorCosts
from readerlab.protocols.observers import (
    FEWEST_STEPS,
    MOST_CHAINS,
    MOST_NODES,
    MOST_STEPS,
    MOST_TRAINING_STEPS,
    TRAINING_STEPS,
    IdealMethod,
)
from readerlab.protocols.signals import ABSENT_PREFIX
from readerlab.stimuli.model import ImageModel


class Ideal(Observer):
    """Λ(g) = ⟨Λ(g | θ)⟩ over the signal's prior, with the estimates and decisions that minimise the risk.

    `decision_function` is ln Λ. `decide` is the risk-minimising observer at one τ = P0 / P1, and `curve` is its RB-EROC
    curve. `estimate` doesn't depend on τ, and `best_classifier` gives the ratings that go best with any such estimates.

    It uses the best method that applies: a closed form, MCMC, or else the Gaussian posterior with a learned correction
    where that helps. The last is only a lower bound on the ideal's performance, and `method_` says which it took.

    Parameters
    ----------
    model : ImageModel
        How the images were made. `fit` needs some of them only if they come from files.
    costs : CostMatrix, optional
        A protocol's `costs`. By default every wrong decision costs 1.
    ranges : mapping of str to (float, float), optional
        The limits of each estimate. By default they span 0 and the prior.
    background : {"unknown", "known"}, default="unknown"
        With "known", subtract each image's random background before passing it in. That gives an upper bound.
    estimator : {"least-cost", "posterior-mean"}, default="least-cost"
        What `estimate` gives. The first has the least expected cost for a hit, and with EROC or LROC costs is the
        standard ideal observer's.
    nodes : int, optional
        The number of values of each random parameter other than position. By default they are doubled until ln Λ
        stops changing.
    steps : int, optional
        The length of each MCMC chain, on lumpy backgrounds. By default it is 2,000 for each lump, and at least 40,000.
    chains : int, default=4
        The number of MCMC chains for each image.
    random_state : int, default=0
        Seeds MCMC, learning, and the images on which the grid and the method are chosen. `observe` uses the protocol's
        `seed`.
    method : {"auto", "mcmc", "gaussian", "learned"}, default="auto"
        Any but "auto" forces that method. Learning needs PyTorch, which the extra `learned` installs.
    training_steps : int, default=4000
        The budget for learning. With 0 it never learns.
    network_folder : path, optional
        Where to keep a trained network, so that training resumes or isn't repeated. By default it isn't kept. A kept
        one is used only with the same images, `training_steps` and `random_state`. So to use that of a study, give its
        `observers` folder, and its protocol's `seed` as `random_state`.

    Attributes
    ----------
    method_ : Method
        Its `posterior` names the method, and `lower_bound` says whether the true ideal observer may do better.
    model_ : ImageModel
        The model, with the size of `X` if its images come from files and it states none.
    snr_ : float or None
        The exact SNR, for a known signal where there is a closed form.
    costs_ : CostMatrix
        The costs in use.
    present_class_, absent_class_ : SignalClass
        Each class's hypotheses, whose parameters are its `values`.
    grid_change_ : float
        How much ln Λ changed when the grid was last refined.
    convergence_ : Convergence
        Set by `decision_function` if it used MCMC: whether that `converged`, and its `monte_carlo_error`.
    classes_ : ndarray of shape (2,)
        The labels. The second is the signal's.

    References
    ----------
    Clarkson, J Med Imaging 6:015502, 2019.

    Examples
    --------
    >>> model = ImageModel.of({"image": {"size": 33}, "noise": {"sigma": 2}, "signal": {"sigma": 2}})
    >>> round(Ideal(model).fit().snr_ ** 2, 4)  # π σ² / noise variance
    3.1416
    >>> dense = ImageModel.of({"background": "lumpy", "noise": {"sigma": 20}, "signal": {"sigma": 2}})
    >>> method = Ideal(dense).fit().method_
    >>> method.posterior, method.lower_bound
    ('Gaussian posterior', True)
    """

    def __init__(
        self,
        model: ImageModel,
        costs: CostMatrix | None = None,
        ranges: Mapping[str, Range] | None = None,
        background: str = "unknown",
        estimator: str = "least-cost",
        nodes: int | None = None,
        steps: int | None = None,
        chains: int = 4,
        random_state: int = 0,
        method: str = "auto",
        training_steps: int = TRAINING_STEPS,
        network_folder: str | Path | None = None,
    ) -> None:
        self.model = model
        self.costs = costs
        self.ranges = ranges
        self.background = background
        self.estimator = estimator
        self.nodes = nodes
        self.steps = steps
        self.chains = chains
        self.random_state = random_state
        self.method = method
        self.training_steps = training_steps
        self.network_folder = network_folder

    @with_own_threads
    def fit(self, X: ArrayLike | None = None, y: ArrayLike | None = None, patients: ArrayLike | None = None) -> Self:
        """Choose the method and the grid, and learn if that helps.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels), optional
            Images of both classes to learn from, where the model's come from files. Otherwise it makes its own, and
            only their shape is checked.
        y : array-like of shape (images,), optional
            Their labels, which `predict` then uses in place of 0 and 1.
        patients : array-like of shape (images,), optional
            Whose each image is, so that no patient is both trained on and held out. By default all differ.

        Returns
        -------
        self
            The fitted observer.

        Raises
        ------
        NoIdealObserver
            If `method` or `background` asks for something that doesn't apply to such images.
        """
        self._check_parameters()
        if self.method == "learned":
            refuse_broken_torch()
        self.model_ = as_observed(self._sized_model(X))
        geometry = self.model_.geometry
        labelled = None if X is None else LabelledImages.checked(X, y, geometry.shape, patients)
        options = Options(
            method=self.method,
            background_known=self.background == "known",
            nodes=self.nodes,
            steps=self.steps,
            chains=self.chains,
            training_steps=self.training_steps,
            network_folder=Path(self.network_folder) if self.network_folder else None,
            seed=self.random_state,
        )
        solution = choose_method(self.model_, options, labelled)
        self._start_fit(geometry, labelled, self.random_state)
        self._adopt(solution)

        grids = [likelihood.grid for likelihood in solution.likelihoods]
        self.present_class_ = SignalClass("", grids[0] if self.model.signal else None)
        self.absent_class_ = SignalClass(ABSENT_PREFIX, grids[1] if len(grids) > 1 else None)
        self.costs_ = self.costs or ErrorCosts().matrix()
        self.costs_.check_names([*self.present_class_.values, *self.absent_class_.values])
        self.rule_ = BayesRule(self.costs_, self.present_class_, self.absent_class_, self.ranges or {})
        self._require_signal_in_greater_label(labelled)
        if labelled and self.model.condition.images and not has_one_hypothesis(self.model):
            require_sign_of_search(self, labelled)
        return self

    def upper_bound(self) -> Ideal:
        """Give the observer that is told each image's background, fitted on the same grid as this one.

        Returns
        -------
        Ideal
            An observer with `background="known"`. Subtract each image's background before passing it in.

        Raises
        ------
        NoIdealObserver
            Unless the signal is additive, the noise is Gaussian and the background is random.
        """
        check_is_fitted(self)
        bound = copy(self).set_params(background="known", method="auto")
        grids = [each.grid for each in (self.present_class_, self.absent_class_) if each.grid]
        bound._adopt(known_background_like(self.model_, grids, self.random_state))
        return bound

    def _sized_model(self, X: ArrayLike | None) -> ImageModel:
        """A model of images from files has no size unless its protocol states one."""
        condition = self.model.condition
        if X is None or condition.image.size or not condition.uses_files:
            return self.model
        return ImageModel(condition.with_size(as_images(X).shape[1:]))

    def _adopt(self, solution: Solution) -> None:
        self.posterior_method_ = solution.posterior
        self.method_ = solution.method
        self.snr_ = solution.snr
        self.grid_change_ = solution.method.grid_change or 0.0

    def answer(self, images: Array, rng: np.random.Generator) -> Answers:
        least_cost = self.estimator == "least-cost"
        return concatenate([self.rule_.answers(posterior, least_cost) for posterior in self.posterior_method_(images)])

    def posteriors(self, X: ArrayLike) -> Iterator[Posterior]:
        """Give each image's posterior over the hypotheses of `present_class_` and `absent_class_`.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            The images.

        Returns
        -------
        iterator of Posterior
            One for each batch of images, in order.
        """
        images = self._checked_images(X)
        return self.posterior_method_(images)

    @with_own_threads
    def decision_function(self, X: ArrayLike) -> Array:
        """Give each image's log likelihood ratio.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            The images.

        Returns
        -------
        ndarray of shape (images,)
            ln Λ. After MCMC, `convergence_` says how far to trust it.
        """
        parts, diagnostics = [], []
        for posterior in self.posteriors(X):
            parts.append(posterior.log_ratio)
            if posterior.diagnostics:
                diagnostics.append(posterior.diagnostics)
        log_ratios = np.concatenate(parts)
        if diagnostics:
            self.convergence_ = assess_convergence(log_ratios, concatenate(diagnostics))
        return log_ratios

    @with_own_threads
    def decide(self, X: ArrayLike, tau: float) -> tuple[Array, Values]:
        """Make the decisions and the estimates that minimise the risk.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            The images.
        tau : float
            The prior odds against the signal, P0 / P1.

        Returns
        -------
        called_present : ndarray of bool, of shape (images,)
            The decisions.
        estimates : dict of ndarray of shape (images,)
            For each parameter that the costs use, the estimate that goes with deciding on its class.
        """
        require_number("tau", tau)
        answers = self.answer(self._checked_images(X), self.rng_)
        return self.rule_.decide(answers, float(np.log(tau)) if tau else -np.inf)

    def curve(self, present: ArrayLike, absent: ArrayLike, truth: Values) -> Values:
        """Trace the RB-EROC curve by lowering τ.

        Parameters
        ----------
        present, absent : array-like of shape (images, rows, columns) or (images, pixels)
            The images of each class.
        truth : dict of ndarray of shape (images,)
            The true value of each parameter that the costs use.

        Returns
        -------
        dict of ndarray
            `x` and `y`, the mean costs of absent and of present images, at each `log_tau`.
        """
        present_images, absent_images = self._checked_images(present), self._checked_images(absent)
        _require_parameters("truth", truth, {name for cost in self.costs_ for name in cost.true})
        traced = self.rule_.trace(self.answer(present_images, self.rng_), self.answer(absent_images, self.rng_), truth)
        return {"log_tau": traced.log_tau, "x": traced.x, "y": traced.y}

    def best_classifier(self, X: ArrayLike, estimate: Mapping[str, ArrayLike]) -> Array:
        """Give the ratings that minimise the risk for estimates made some other way (Clarkson's Section 2.4).

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            The images.
        estimate : mapping of str to float or array-like of shape (images,)
            The estimate of each parameter that the costs use.

        Returns
        -------
        ndarray of shape (images,)
            ±ln(1 + Λ abs(β) / α), with the sign of β.
        """
        images = self._checked_images(X)
        _require_parameters("estimate", estimate, {name for cost in self.costs_ for name in cost.estimated})
        estimates = {name: as_finite_array(name, values, (len(images),)) for name, values in estimate.items()}
        ratings = []
        start = 0
        for posterior in self.posterior_method_(images):
            stop = start + len(posterior.log_ratio)
            batch = {name: values[start:stop] for name, values in estimates.items()}
            ratings.append(self.rule_.best_ratings(posterior, batch))
            start = stop
        return np.concatenate(ratings)

    def _check_parameters(self) -> None:
        require_instance("model", self.model, ImageModel)
        if self.costs is not None:
            require_instance("costs", self.costs, CostMatrix)
        if self.ranges is not None:
            require_instance("ranges", self.ranges, Mapping)
        require_choice("background", self.background, ("unknown", "known"))
        require_choice("estimator", self.estimator, ("least-cost", "posterior-mean"))
        if self.nodes is not None:
            require_integer("nodes", self.nodes, 1, MOST_NODES)
        if self.steps is not None:
            require_integer("steps", self.steps, FEWEST_STEPS, MOST_STEPS)
        require_integer("chains", self.chains, 2, MOST_CHAINS)
        require_integer("random_state", self.random_state, 0, 2**63)
        require_choice("method", self.method, get_args(IdealMethod))
        require_integer("training_steps", self.training_steps, 0, MOST_TRAINING_STEPS)
        if not isinstance(self.network_folder, str | Path | None):
            raise InputError(f"network_folder must be a path, but is {self.network_folder!r}.")
        if self.background == "known" and self.method != "auto":
            raise InputError("With the background known there is a closed form. Leave out `method`.")


def _require_parameters(argument: str, given: Mapping[str, object], needed: set[str]) -> None:
    missing = sorted(needed - set(given))
    if missing:
        raise InputError(f"The costs use {', '.join(missing)}, which `{argument}` doesn't give.")
