"""Reading images from files, where there are no others to train on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from readerlab.analysis.held_out import variance_factor
from readerlab.analysis.observations import ObserverResult
from readerlab.analysis.observers.answers import TrialAnswers, concatenate, select
from readerlab.analysis.observers.areas import area_under_curve, se_by_chance
from readerlab.analysis.observers.contrast import fixed_contrast_factor
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.built import BuiltObserver
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.folds import Split
from readerlab.api.observing.imported import ImportedTrials
from readerlab.api.observing.trained import BuiltTrained
from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.protocols.observers import ObserverSettings


@dataclass
class _Fold:
    """An observer, and its answers on the trials that it wasn't trained on."""

    split: Split
    observer: BuiltObserver
    answers: TrialAnswers
    rng: np.random.Generator


def cross_fit(settings: ObserverSettings, task: TaskContext, trials: ImportedTrials, name: str) -> TrialAnswers:
    """Each trial is read by an observer trained on none of its patients. `name` seeds any channel noise."""
    return _cross_fit(settings, task, trials, name)[0]


def cross_fitted_result(
    settings: ObserverSettings, task: TaskContext, trials: ImportedTrials, name: str
) -> ObserverResult:
    """What a study keeps of an observer that is cross-fitted."""
    answers, factor = _cross_fit(settings, task, trials, name)
    built = train_on_all(settings, task, trials)
    built.method = replace(built.method, variance_factor=factor)
    if isinstance(built, BuiltTrained) and built.brackets_training:
        on_training = built.read(trials.images, stream(task.seed, "bracket")).ratings
        held_out_auc, training_auc = _auc(answers.ratings, trials), _auc(on_training, trials)
        built.method = replace(built.method, held_out_auc=held_out_auc, training_auc=training_auc)
    result = built.result(task, name, answers, trials.truth)
    if task.condition.images and not built.learns_signal and not settings.is_users_own:
        result.notes.extend(below_chance_notes(name, answers.ratings, trials))
    return result


def in_order_of_trials(parts: list[TrialAnswers], splits: list[Split]) -> TrialAnswers:
    """Join the answers on each split's trials."""
    return select(concatenate(parts), np.argsort(np.concatenate([split.trials for split in splits])))


def _auc(ratings: Array, trials: ImportedTrials) -> float:
    return area_under_curve(ratings[trials.scored], trials.has_signal[trials.scored])


def below_chance_notes(name: str, ratings: Array, trials: ImportedTrials) -> list[str]:
    """For a described signal that seems to have the wrong sign, on too few patients for `fit` to refuse it."""
    has_signal = trials.has_signal[trials.scored]
    if has_signal.all() or not has_signal.any():
        return []
    auc = _auc(ratings, trials)
    if auc > 0.5 - 2 * se_by_chance(has_signal):
        return []
    return [
        f"{name}: its AUC of {auc:.2f} is below chance. With few patients that can be luck, but check the sign of "
        "`amplitude` in [signal]: a dark signal needs a negative one."
    ]


def _cross_fit(
    settings: ObserverSettings, task: TaskContext, trials: ImportedTrials, name: str
) -> tuple[TrialAnswers, float | None]:
    """The answers and, if the signal was learned, what that multiplies the variance of their scores by."""
    folds = []
    for number, split in enumerate(trials.splits):
        built = build_observer(settings, task, trials.training_set(split.training))
        rng = stream(task.seed, "channel noise", task.name, name, number)
        folds.append(_Fold(split, built, built.read(trials.images[split.trials], rng), rng))
    has_one_template = folds[0].observer.method.scanning is False

    training_separations = []
    if any(fold.observer.learns_signal for fold in folds):
        training_separations = [_scale_by_spread(fold, trials) for fold in folds]
    elif has_one_template:
        _scale_by_signal(folds, trials)
    answers = in_order_of_trials([fold.answers for fold in folds], [fold.split for fold in folds])

    if has_one_template and answers.external_sd.all():
        factor = contrast_factor(task, trials, answers.ratings / answers.external_sd[:, None])
        answers.external_sd *= factor
        answers.noise_sd *= factor
    if not training_separations:
        return answers, None
    ratings, has_signal = answers.ratings[trials.scored], trials.has_signal[trials.scored]
    separation = ratings[has_signal].mean() - ratings[~has_signal].mean()
    return answers, variance_factor(separation, float(np.mean(training_separations)), len(trials.whole_trials))


def contrast_factor(task: TaskContext, trials: ImportedTrials, ratings: Array) -> float:
    """What takes a changing contrast out of a template's external SD, from `ratings` in units of that SD."""
    if not task.condition.images and not task.model.signals[0].priors["amplitude"].is_random:
        return 1.0
    whole = trials.whole_trials
    amplitudes = trials.truth["amplitude"][whole] if "amplitude" in trials.truth else None
    return fixed_contrast_factor(ratings[whole, 0], ratings[whole, 1], amplitudes)


def _scale_by_spread(fold: _Fold, trials: ImportedTrials) -> float:
    """Put its answers in units of its training ratings' SD, and give the classes' separation in those ratings.

    Holding out trials that go against the rest leaves a more confident observer. In raw units its mistakes would
    count for more than other folds' successes, and the pooled AUC would be too low.
    """
    training = trials.training_set(fold.split.training)
    ratings = fold.observer.estimator.answer(fold.observer.seen(training.images), fold.rng).ratings
    unit = float(ratings.std()) or 1.0
    _rescale(fold.answers, unit)
    return float(ratings[training.labels == 1].mean() - ratings[training.labels == 0].mean()) / unit


def _scale_by_signal(folds: list[_Fold], trials: ImportedTrials) -> None:
    """Make templates that were told the signal respond alike to it, and rate one and the same image as 0.

    A fold's own zero is its training images' mean, which moves against the images held out and so lowers the AUC.
    """
    seen = folds[0].observer.seen
    total = sum(seen(trials.images[trial]).astype(float) for trial in trials.whole_trials)
    means = np.divide(total, len(trials.whole_trials))
    middle = (means[0] + means[1:].mean(axis=0)) / 2
    responses = []
    for fold in folds:
        observer = fold.observer
        assert isinstance(observer, BuiltTrained)
        assert observer.template is not None
        assert observer.signal is not None
        fold.answers.ratings = fold.answers.ratings - observer.estimator.answer(middle[None], fold.rng).ratings
        responses.append(np.vdot(observer.template, observer.signal))
    for fold, response in zip(folds, responses, strict=True):
        if response > 0:
            _rescale(fold.answers, float(response / np.mean(responses)))


def _rescale(answers: TrialAnswers, unit: float) -> None:
    answers.ratings = answers.ratings / unit
    answers.noise_sd /= unit
    answers.external_sd /= unit


def train_on_all(settings: ObserverSettings, task: TaskContext, trials: ImportedTrials) -> BuiltObserver:
    """The observer that stands for the cross-fitted ones, in its template and in its formula values."""
    distinct = trials.distinct
    built = build_observer(settings, task, trials.training_set(distinct))
    if built.method.statistics:  # A plug-in that is used as it is takes only its external SD from the images.
        built.method = trials.cross_fitted(built.method)
    if len(np.unique(trials.patients[distinct])) < distinct.sum():
        built.formula_values = []  # The exact interval needs independent images.
    return built
