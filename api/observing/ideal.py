"""The ideal observer of a condition, with the upper bound that is shown beside a lower one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from readerlab.analysis.observations import Method, Observation, ObserverResult
from readerlab.analysis.observers.answers import TrialAnswers
from readerlab.analysis.observers.choosing import uses_closed_form
from readerlab.analysis.observers.convergence import assess_convergence
from readerlab.analysis.observers.ideal import Ideal
from readerlab.analysis.observers.imaging import has_known_background_bound
from readerlab.analysis.processed import is_invertible
from readerlab.api.observing.batches import TrialBatch
from readerlab.api.observing.built import BuiltObserver, asked_for, chance_correct, snr_values
from readerlab.api.observing.context import TaskContext, TrainingSet
from readerlab.api.observing.ideal_notes import method_notes
from readerlab.core.types import Array, Values
from readerlab.protocols.observers import IdealSettings


@dataclass
class BuiltIdeal(BuiltObserver):
    """An ideal observer, or a bound on one."""

    estimator: Ideal
    upper_bound: BuiltIdeal | None = None
    """The observer that is told each background, unless this one is sure to be exact."""

    def trials_per_job(self, most: int) -> int:
        return min(most, self.estimator.posterior_method_.trials_per_job)

    def read_batch(self, batch: TrialBatch, name: str) -> TrialAnswers:
        answers = super().read_batch(batch, name)
        if self.upper_bound:
            answers.upper_bound = self.upper_bound.read_batch(batch, name).without_noise()
        return answers

    def result(self, task: TaskContext, name: str, answers: TrialAnswers, truth: Values) -> ObserverResult:
        assert answers.posterior
        method = self.method
        if answers.posterior.diagnostics:
            convergence = assess_convergence(answers.ratings, answers.posterior.diagnostics)
            method = replace(method, convergence=convergence, lower_bound=not convergence.converged)
        observations = [self._observation(task, name, answers, truth, method)]

        estimates = asked_for(task, answers.estimates)
        if estimates:
            ratings = answers.posterior.fixed_estimator_ratings
            companion = Observation(f"{name} (fixed estimator)", ratings, chance_correct(ratings), estimates)
            companion.method = Method(
                fixed_estimator=True,
                posterior=method.posterior,
                skew_corrected=method.skew_corrected,
                splits_by_name=method.splits_by_name,
                lower_bound=method.lower_bound,
                background_known=method.background_known,
            )
            observations.append(companion)

        bound_name = None
        if method.lower_bound and self.upper_bound and answers.upper_bound:
            bound, bound_name = self.upper_bound, f"{name} (background known)"
            bound_answers = replace(answers, **vars(answers.upper_bound))
            observations.append(bound._observation(task, bound_name, bound_answers, truth, bound.method))
        return ObserverResult(observations, [f"{name}: {note}" for note in method_notes(method, bound_name)])

    def _observation(
        self, task: TaskContext, name: str, answers: TrialAnswers, truth: Values, method: Method
    ) -> Observation:
        observation = Observation(
            name,
            answers.ratings,
            chance_correct(answers.ratings),
            ideal=not method.background_known,
            formula_values=self.formula_values,
            method=method,
        )
        if task.protocol.task.alternatives == 2 and self.estimator.costs is not None:
            observation.curve = self.estimator.rule_.trace(answers.alternative(0), answers.alternative(1), truth)
        return observation

    def _images_of(self, batch: TrialBatch) -> Array:
        return batch.without_backgrounds() if self.method.background_known else batch.images()


def task_to_read(settings: IdealSettings, task: TaskContext) -> TaskContext:
    """The images on which to work out the ideal observer of a condition.

    Processing that can be undone changes nothing for it. It then reads the unprocessed images, unless it has a closed
    form for the processed ones, since more methods apply to those.
    """
    if not task.condition.process or (uses_closed_form(task.model, settings.method) and settings.background != "known"):
        return task
    # A bound that is told the background holds after any processing.
    is_unchanged = settings.background == "known" or (is_invertible(task.model) and task.can_see_unprocessed)
    return task.unprocessed() if is_unchanged else task


def as_bound_on_processing(result: ObserverResult, observer: str) -> ObserverResult:
    """The result of an ideal observer of unprocessed images, under names that say so."""
    observations = []
    for observation in result.observations:
        if not observation.method.fixed_estimator:
            name = f"{observer} (unprocessed{', background known' if observation.name != observer else ''})"
            method = replace(observation.method, unprocessed=True)
            observations.append(replace(observation, name=name, ideal=False, method=method))
    if not observations:
        return replace(result, notes=[f"Before processing: {note}" for note in result.notes])
    first, last = observations[0], observations[-1]
    note = f"{first.name}: it read the same cases before they were processed"
    if first.method.lower_bound:
        note += f". No processing can beat the ideal observer there, but this is only {first.method.title}"
        note += f", so the bound is '{last.name}'." if last is not first else ", so it is no sure bound."
    else:
        note += ", so no observer can do better on average after any processing."
    return replace(result, observations=observations, notes=[note])


def may_learn(settings: IdealSettings, task: TaskContext) -> bool:
    """Whether building it might train a network."""
    if settings.background == "known" or settings.method in ("mcmc", "gaussian") or not settings.training_steps:
        return False
    return not uses_closed_form(task.model, settings.method)


def build_ideal(
    settings: IdealSettings, task: TaskContext, training: TrainingSet | None = None, network_folder: Path | None = None
) -> BuiltIdeal:
    """The ideal observer, by the best method that applies. It needs `training` only for images from files."""
    task.require_same_steps()
    costs = task.protocol.costs.on(task.geometry)
    # With no [signal] it has no posterior, and can only rate.
    knows_costs = task.model.signal is not None or not any(cost.true or cost.estimated for cost in costs)
    ideal = Ideal(
        task.model,
        costs if knows_costs else None,
        task.response_ranges,
        background=settings.background,
        estimator=settings.estimator,
        nodes=settings.nodes,
        steps=settings.steps,
        chains=settings.chains,
        random_state=task.seed,
        method=settings.method,
        training_steps=settings.training_steps,
        network_folder=network_folder,
    )
    if training:
        ideal.fit(training.images, training.labels, training.patients)
    else:
        ideal.fit()
    built = _built(ideal, task)
    if ideal.method_.posterior != "closed form" and has_known_background_bound(task.model):
        built.upper_bound = _built(ideal.upper_bound(), task)
    return built


def _built(ideal: Ideal, task: TaskContext) -> BuiltIdeal:
    formula_values = snr_values(task, ideal.snr_, is_gaussian=not task.model.poisson_gain)
    return BuiltIdeal(ideal, ideal.method_, formula_values)
