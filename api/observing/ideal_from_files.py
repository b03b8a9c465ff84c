"""The ideal observer of images from files. Each trial is read by one that has seen none of its patients."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from readerlab.analysis.observations import Method, ObserverResult
from readerlab.analysis.observers.answers import TrialAnswers, by_trial, concatenate
from readerlab.analysis.observers.gaussian_start import has_one_hypothesis
from readerlab.analysis.observers.posteriors import Posterior
from readerlab.api.observing.batches import TrialBatch
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import below_chance_notes, cross_fitted_result, in_order_of_trials
from readerlab.api.observing.ideal import BuiltIdeal, build_ideal
from readerlab.api.observing.imported import ImportedTrials
from readerlab.core.types import Array
from readerlab.core.workers import report_progress, spans
from readerlab.protocols.observers import HotellingSettings, IdealSettings
from readerlab.study.batch_making import trials_per_job


def cross_fitted_ideal(
    settings: IdealSettings, task: TaskContext, trials: ImportedTrials, name: str, network_folder: Path
) -> ObserverResult:
    """Each split chooses its method on its own training patients, and has an equal share of the budget."""
    if settings.background == "known":
        bound = build_ideal(settings, task)
        return bound.result(task, name, _without_backgrounds(bound, task, trials), trials.truth)

    splits = trials.splits
    share = settings.model_copy(update={"training_steps": math.ceil(settings.training_steps / len(splits))})
    parts, methods = [], []
    for done, split in enumerate(splits):
        report_progress("Ideal observer's splits", done, len(splits))
        built = build_ideal(share, task, trials.training_set(split.training), network_folder)
        parts.append(built.read(trials.images[split.trials], built.estimator.rng_))
        methods.append(built.method)
    report_progress("Ideal observer's splits", len(splits), len(splits))
    answers = in_order_of_trials(parts, splits)

    built.method = trials.cross_fitted(_overall(methods))
    if has_one_hypothesis(task.model):
        # Hotelling's cross-fitting takes care that the folds' ratings can be pooled, and of what training adds to
        # their variance. Unless a split has learned to do better, its ratings are the Gaussian posterior's.
        hotelling = cross_fitted_result(HotellingSettings(scan=False), task, trials, name).observations[0]
        built.method = replace(built.method, variance_factor=hotelling.method.variance_factor)
        if not built.method.training_steps:
            answers = _with_ratings(built, answers, hotelling.ratings)
    if built.upper_bound:
        answers.upper_bound = _without_backgrounds(built.upper_bound, task, trials).without_noise()

    result = built.result(task, name, answers, trials.truth)
    if task.condition.images and task.model.signal:
        result.notes.extend(below_chance_notes(name, answers.ratings, trials))
    return result


def _without_backgrounds(bound: BuiltIdeal, task: TaskContext, trials: ImportedTrials) -> TrialAnswers:
    """The answers of the observer that is told each background, which needs no training."""
    batches = [TrialBatch(task, *span) for span in spans(len(trials.images), trials_per_job(task.condition))]
    return concatenate([bound.read_batch(batch, name="") for batch in batches])


def _with_ratings(built: BuiltIdeal, answers: TrialAnswers, ratings: Array) -> TrialAnswers:
    """The answers that follow from other ratings of one hypothesis, once these are on the scale of its own ln Λ."""
    scale = answers.ratings.std() / (ratings.std() or 1.0)
    log_ratios = answers.ratings.mean() + scale * (ratings - ratings.mean())
    log_joints = log_ratios.reshape(-1, 1, *(1 for _ in built.estimator.geometry_.shape))
    flat = built.estimator.rule_.answers(Posterior.from_log_joints(log_joints), least_cost=True)
    return replace(answers, **vars(by_trial(flat, len(ratings))))


def _overall(methods: list[Method]) -> Method:
    """That of a split which learned, or else of one that would have, with all the splits' choices and mean AUCs."""
    method = max(methods, key=lambda each: (each.why_not_learned is None, each.awaits_learning))
    counts = Counter(str(each.name) for each in methods)
    if len(counts) > 1:
        method = replace(method, splits_by_name=dict(counts.most_common()))
    if not method.held_out_aucs:
        return method
    compared = [each.held_out_aucs or {} for each in methods]
    compared = [aucs for aucs in compared if aucs.keys() == method.held_out_aucs.keys()]
    means = {name: float(np.mean([aucs[name] for aucs in compared])) for name in method.held_out_aucs}
    return replace(method, held_out_aucs=means)
