"""The ideal observer of a condition, or the bound that stands in for it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from readerlab.analysis.observations import Convergence, Method, Observation, ObserverResult
from readerlab.analysis.observers.answers import TrialAnswers
from readerlab.analysis.observers.convergence import assess_convergence
from readerlab.analysis.observers.ideal import Ideal
from readerlab.analysis.observers.imaging import GRID_TOLERANCE
from readerlab.api.observing.batches import TrialBatch
from readerlab.api.observing.built import BuiltObserver, asked_for, chance_correct, snr_values
from readerlab.api.observing.context import TaskContext
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values
from readerlab.protocols.observers import IdealSettings


@dataclass
class BuiltIdeal(BuiltObserver):
    """An ideal observer, which may have been told each image's background."""

    estimator: Ideal
    stands_in: bool = False
    """Whether it was told them only because MCMC would not converge."""

    def trials_per_job(self, most: int) -> int:
        return min(most, self.estimator.posterior_method_.trials_per_job)

    def require_as_asked(self, name: str) -> None:
        if self.stands_in:
            raise InputError(f"MCMC does not converge for '{name}'. Name another observer.")

    def result(self, task: TaskContext, name: str, answers: TrialAnswers, truth: Values) -> ObserverResult:
        assert answers.posterior
        diagnostics = answers.posterior.diagnostics
        convergence = assess_convergence(answers.ratings, diagnostics) if diagnostics else None
        is_unconverged = convergence is not None and not convergence.converged
        label = "unconverged MCMC" if is_unconverged else name
        qualifiers = []
        if is_unconverged:
            qualifiers.append(name)
        if self.stands_in:
            qualifiers.append("background known")

        main = Observation(
            _qualified(label, qualifiers),
            answers.ratings,
            chance_correct(answers.ratings),
            ideal=not is_unconverged and not self.estimator.subtracts_background_,
            formula_values=self.formula_values,
            method=replace(self.method, convergence=convergence),
        )
        if task.protocol.task.alternatives == 2:
            main.curve = self.estimator.rule_.trace(answers.alternative(0), answers.alternative(1), truth)
        observations = [main]

        estimates = asked_for(task, answers.estimates)
        if estimates:
            ratings = answers.posterior.fixed_estimator_ratings
            companion = _qualified(label, [*qualifiers, "fixed estimator"])
            method = Method(fixed_estimator=True, background_known=self.method.background_known)
            observations.append(Observation(companion, ratings, chance_correct(ratings), estimates, method=method))
        return ObserverResult(observations, [f"{name}: {note}" for note in self._notes(convergence)])

    def _images_of(self, batch: TrialBatch) -> Array:
        if self.estimator.subtracts_background_:
            return batch.images() - batch.backgrounds()
        return batch.images()

    def _notes(self, convergence: Convergence | None) -> list[str]:
        notes = []
        if self.estimator.grid_change_ >= GRID_TOLERANCE:
            notes.append(f"at its finest grid, ln Λ still changed by {self.estimator.grid_change_:.2g}.")
        if self.stands_in:
            notes.append(
                "MCMC does not converge on these backgrounds, so there is no ideal observer to show. In its place is "
                "one that is told each image's background, which no observer can beat. More 'steps' may help."
            )
        if convergence:
            note = (
                f"MCMC chains agree on {convergence.chains_agreeing:.0%} of images, "
                f"and the Monte Carlo error of ln Λ is {convergence.monte_carlo_error:.2g}."
            )
            if not convergence.converged:
                note += " That is not converged, so this is not the ideal observer. Raise 'steps'."
            notes.append(note)
        return notes


def build_ideal(settings: IdealSettings, task: TaskContext) -> BuiltIdeal:
    """The ideal observer or, where a pilot run shows that MCMC is hopeless, the one that knows the background."""
    ideal = Ideal(
        task.model,
        task.protocol.costs,
        task.response_ranges,
        background=settings.background,
        estimator=settings.estimator,
        nodes=settings.nodes,
        steps=settings.steps,
        chains=settings.chains,
        random_state=task.seed,
    ).fit()
    stands_in = not ideal.posterior_method_.is_feasible()
    if stands_in:
        ideal.set_params(background="known").fit()
    assert ideal.present_class_.grid
    method = replace(
        ideal.posterior_method_.method(),
        background_known=ideal.subtracts_background_,
        hypotheses=ideal.present_class_.grid.shape,
        grid_change=ideal.grid_change_,
    )
    return BuiltIdeal(ideal, method, snr_values(task, ideal.snr_, not task.model.poisson_gain), stands_in)


def _qualified(label: str, qualifiers: list[str]) -> str:
    return f"{label} ({', '.join(qualifiers)})" if qualifiers else label
