"""The notes that say how an ideal observer got its answers, and how far they can be called ideal."""

from __future__ import annotations

from readerlab.analysis.observations import Convergence, Method
from readerlab.analysis.observers.imaging import GRID_TOLERANCE
from readerlab.analysis.observers.learning import INSTALL

_WHY_NOT_LEARNED = {
    "nearly Gaussian": "A quick test found little for learning to gain on these images, so it did not learn.",
    "too few": "The images or their patients are too few to learn from, or to tell whether that would help.",
    "too large": "Learning might do better, but it has no form for volumes, or for images larger than 512x512 pixels.",
    "no signal": "It can't learn, since on average the signal adds nothing to the image.",
    "broken": "Learning should do better, but `import torch` fails. Reinstall PyTorch.",
    "no budget": "Learning might do better, but 'training_steps' is 0.",
    "not installed": f"Learning should do better. To let it learn, run: {INSTALL}",
    "no better": "Learning did no better on held-out images. More 'training_steps' may help.",
}


def method_notes(method: Method, upper_bound: str | None) -> list[str]:
    """Each reads on from the observer's name. `upper_bound` names the observer that is shown beside it, if any."""
    notes = []
    if (method.grid_change or 0) >= GRID_TOLERANCE:
        notes.append(f"at its finest grid, ln Λ still changed by {method.grid_change:.2g}.")
    if method.convergence:
        notes.append(_convergence(method.convergence))
    if method.lower_bound:
        sentences = [f"its method is {method.title}, so it is a lower bound: the true ideal observer may do better."]
        if upper_bound:
            sentences.append(f"No observer can do better on average than '{upper_bound}'.")
        if method.why_not_learned:
            sentences.append(_WHY_NOT_LEARNED[method.why_not_learned])
        notes.append(" ".join(sentences))
    if method.held_out_aucs and "learned posterior" in method.held_out_aucs:
        notes.append(_held_out(method, method.held_out_aucs))
    return notes


def _held_out(method: Method, aucs: dict[str, float]) -> str:
    listed = ", ".join(f"{name} {auc:.3f}" for name, auc in aucs.items())
    if method.statistics == "cross-fitted":
        note = f"mean AUCs of its splits, each on about {method.held_out_images:,} images that it was not trained on"
    else:
        note = f"AUCs on {method.held_out_images:,} images that it was not trained on"
    if not method.learning_forced:
        return f"{note}: {listed}. They chose the method, so the best is likely to be too high."
    if aucs["learned posterior"] < max(aucs.values()):
        return f'{note}: {listed}. Learning did worse, and was kept only because of method = "learned".'
    return f"{note}: {listed}."


def _convergence(convergence: Convergence) -> str:
    note = (
        f"MCMC chains agree on {convergence.chains_agreeing:.0%} of images, "
        f"and the Monte Carlo error of ln Λ is {convergence.monte_carlo_error:.2g}."
    )
    if not convergence.converged:
        note += " That is not converged. Raise 'steps', or set method = \"learned\"."
    return note
