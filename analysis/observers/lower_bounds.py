"""The best observer that can be had where none is proven ideal: the Gaussian posterior, unless another beats it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from readerlab.analysis.observations import Method, PosteriorName, WhyNotLearned
from readerlab.analysis.observers.areas import HeldOutScore
from readerlab.analysis.observers.gaussian_start import GaussianStart, has_one_hypothesis
from readerlab.analysis.observers.imaging import NoIdealObserver
from readerlab.analysis.observers.learning import can_learn, torch_imports
from readerlab.analysis.observers.learning.posterior import LearnedPosterior, ScoreRemainder
from readerlab.analysis.observers.learning.symmetry import symmetries
from readerlab.analysis.observers.posteriors import (
    BestHypothesisPosterior,
    ClosedFormPosterior,
    PosteriorMethod,
    RatedPosterior,
)
from readerlab.analysis.observers.skewness import skew_corrected
from readerlab.analysis.observers.solution import Solution
from readerlab.analysis.observers.training_images import TrainingImages

_MOST_PIXELS_TO_LEARN = 512**2
_IMAGES_FOR_SECOND_ORDER = 16


def best_lower_bound(images: TrainingImages) -> Solution:
    """The Gaussian posterior, or whichever of Hotelling's rating and the learned posterior beats it when held out."""
    is_forced = images.options.method == "learned"
    if is_forced and images.model.geometry.ndim != 2:
        raise NoIdealObserver("learning has no form for volumes. Leave out 'method'.")
    if is_forced and _obstacle(images):
        raise NoIdealObserver(
            "learning needs a signal that isn't 0, and images of up to 512x512 pixels. From files, it "
            "needs about 50 of each class and 5 patients. Leave out 'method'."
        )
    best = _solution(images.start, "Gaussian posterior", ClosedFormPosterior(images.start.likelihoods))
    if images.options.method == "gaussian":
        return best

    reason = None if is_forced else _why_not_learn(images)
    held_out = images.held_out
    rivals = _hotelling_rivals(images, for_trial=True) if held_out else {}
    if held_out is None or (reason and not rivals):
        return replace(best, method=replace(best.method, why_not_learned=reason))

    def score(posterior: PosteriorMethod) -> HeldOutScore:
        return HeldOutScore(posterior.log_ratios(held_out.images), held_out.has_signal)

    best_score = score(ClosedFormPosterior(images.trial_start.likelihoods))
    if on_trial := _skew_corrected(images, for_trial=True):
        corrected_score = score(on_trial)
        # Its gain is too small for so few images to show, so it is dropped only if they show a loss.
        if not best_score.clearly_beats(corrected_score) and (corrected := _skew_corrected(images, for_trial=False)):
            best = replace(best, posterior=corrected, method=replace(best.method, skew_corrected=True))
            best_score = corrected_score
    aucs = {"Gaussian posterior": best_score.auc}
    for name, rival in rivals.items():
        rival_score = score(rival)
        aucs[name] = rival_score.auc
        # The best hypothesis alone is no likelihood ratio, so a search's rating must win by more than luck.
        wins = rival_score.clearly_beats if name == "Hotelling's search" else rival_score.beats
        if wins(best_score):
            best = _solution(images.start, name, _hotelling_rivals(images, for_trial=False)[name])
            best_score = rival_score
    if reason is None:
        learned = _learned(images)
        learned_score = score(learned.posterior)
        aucs["learned posterior"] = learned_score.auc
        if is_forced or learned_score.beats(best_score):
            best = learned
        else:
            reason = "no better"
    method = replace(
        best.method,
        why_not_learned=reason,
        learning_forced=is_forced or None,
        held_out_aucs=aucs,
        held_out_images=len(held_out.images),
    )
    return replace(best, method=method)


def _skew_corrected(images: TrainingImages, for_trial: bool) -> PosteriorMethod | None:
    """The Gaussian posterior of a search for one kind of signal, if the images show a skewness to correct it for."""
    gaussian = images.start_for(for_trial).likelihoods[0]
    if images.model.absent_signal or all(len(positions) == 1 for positions in gaussian.grid.positions):
        return None
    corrected = skew_corrected(gaussian, images.absent_images(for_trial))
    return ClosedFormPosterior([corrected]) if corrected else None


def _hotelling_rivals(images: TrainingImages, for_trial: bool) -> dict[PosteriorName, PosteriorMethod]:
    """The Gaussian posterior's masses, rated in each way that `kind = "hotelling"` might rate these images."""
    likelihoods = images.start_for(for_trial).likelihoods
    rivals: dict[PosteriorName, PosteriorMethod] = {}
    if any(likelihood.grid.size > 1 for likelihood in likelihoods):
        rivals["Hotelling's search"] = BestHypothesisPosterior(images.hotelling_search(for_trial))
    hotelling = images.hotelling(for_trial)
    if hotelling:
        rivals["Hotelling's template"] = RatedPosterior(likelihoods, hotelling.decision_function)
    return rivals


def _why_not_learn(images: TrainingImages) -> WhyNotLearned | None:
    if images.held_out is not None and images.are_nearly_gaussian:
        return "nearly Gaussian"
    if obstacle := _obstacle(images):
        return obstacle
    if not images.options.training_steps:
        return "no budget"
    if not can_learn():
        return "not installed"
    return None if torch_imports() else "broken"


def _obstacle(images: TrainingImages) -> WhyNotLearned | None:
    """What about the images rules learning out."""
    geometry = images.model.geometry
    if geometry.ndim != 2 or geometry.pixels > _MOST_PIXELS_TO_LEARN:
        return "too large"
    if images.held_out is None:
        return "too few"
    return None if images.start.typical_signal.any() else "no signal"


def _learned(images: TrainingImages) -> Solution:
    from readerlab.analysis.observers.learning.training import train  # PyTorch is optional, and slow to import.

    options, examples, start = images.options, images.examples(), images.trial_start
    network = train(examples, options.training_steps, options.seed, options.network_folder)
    remainder = ScoreRemainder(network, examples.features, examples.score_unit, examples.level)
    # A search takes too many passes through the network already.
    if examples.is_symmetric and has_one_hypothesis(images.model):
        remainder = replace(remainder, symmetries=symmetries(examples.shape))
    absent_images = examples.images(_IMAGES_FOR_SECOND_ORDER, np.random.default_rng(options.seed))
    solution = _solution(start, "learned posterior", LearnedPosterior(start.likelihoods, remainder, absent_images))
    return replace(solution, method=replace(solution.method, training_steps=network.steps))


def _solution(start: GaussianStart, name: PosteriorName, posterior: PosteriorMethod) -> Solution:
    training_images = start.statistics.training_images
    method = Method(
        statistics="trained" if training_images else "exact",
        training_images=training_images,
        posterior=name,
        lower_bound=True,
        background_known=False,
        hypotheses=start.likelihoods[0].grid.shape,
        grid_change=start.grid_change,
    )
    return Solution(start.likelihoods, posterior, method)
