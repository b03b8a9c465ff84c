"""Training the network in rounds. Each has fresh examples from its own seed, so training can resume after any."""

from __future__ import annotations

import hashlib
import math
import zipfile
from pathlib import Path

import numpy as np
import torch

from readerlab import __version__
from readerlab.analysis.observers.learning.examples import Examples
from readerlab.analysis.observers.learning.network import TrainedNetwork, best_device, new_network, repeatable
from readerlab.analysis.observers.learning.symmetry import Symmetry
from readerlab.core.disk import replacing
from readerlab.core.seeds import stream
from readerlab.core.types import Array, Values
from readerlab.core.workers import report_progress, spans

_PIXELS_PER_STEP = 2**15
_STEPS_PER_ROUND = 100
_SHOWINGS = 3
"""Of each example in its round, on average."""
_PEAK_LEARNING_RATE = 5e-3
_WARM_UP = 0.05
"""The fraction of the steps over which the learning rate rises. It then falls evenly to 0."""
_FEWEST_STEPS_TO_TRY = 500
_SHARE_TO_TRY = 1 / 8
"""Of the steps, after which it gives up if it has learned nothing."""
_PIXELS_TO_TRY = 2**19
_FEWEST_IMAGES_TO_TRY = 16


def train(examples: Examples, steps: int, seed: int, folder: Path | None) -> TrainedNetwork:
    """A network trained for so many steps, or one that gives zero if the first of them show nothing to learn.

    Work is kept in `folder`, and any that is already there is not repeated.
    """
    steps_to_try = _STEPS_PER_ROUND * math.ceil(max(_FEWEST_STEPS_TO_TRY, _SHARE_TO_TRY * steps) / _STEPS_PER_ROUND)
    with repeatable():
        training = _Training(examples, steps, seed)
        path = folder / f"network-{training.key()}.npz" if folder else None
        done = training.load(path) if path else 0
        for start, stop in spans(steps, _STEPS_PER_ROUND):
            if start < done:
                continue
            if start == steps_to_try and not training.has_learned():
                training.network.silence()
                break
            report_progress("Ideal observer learning", start, steps)
            training.run_round(start, stop)
            done = stop
            if path:
                training.save(path, done)
        report_progress("Ideal observer learning", steps, steps)
    return TrainedNetwork(training.weights(), done)


class _Training:
    """A network and its optimiser."""

    def __init__(self, examples: Examples, steps: int, seed: int) -> None:
        self._examples = examples
        self._steps = steps
        self._seed = seed
        self.network = new_network(int(stream(seed, "network").integers(2**32)))
        self._optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99), foreach=True)

    def key(self) -> str:
        """A hash of all that the trained network depends on."""
        description = f"{__version__} {self._examples.content_hash()} {self._steps} {self._seed}"
        return hashlib.sha256(description.encode()).hexdigest()[:20]

    def run_round(self, start: int, stop: int) -> None:
        """Take steps `start` to `stop`."""
        rng = stream(self._seed, "learning", start)
        batch_size = max(1, _PIXELS_PER_STEP // math.prod(self._examples.shape))
        inputs, targets = self._examples.draw(math.ceil(batch_size * (stop - start) / _SHOWINGS), rng)
        order = np.concatenate([rng.permutation(len(inputs)) for _ in range(_SHOWINGS)])
        for step, first in zip(range(start, stop), range(0, len(order), batch_size), strict=False):
            chosen = order[first : first + batch_size]
            batch = inputs[chosen], targets[chosen]
            if self._examples.is_symmetric:
                batch = _reflected(*batch, rng)
            self._step(*batch, (step + 0.5) / self._steps)

    def has_learned(self) -> bool:
        """Whether its output on fresh examples goes with their targets, by three standard errors."""
        count = max(_FEWEST_IMAGES_TO_TRY, _PIXELS_TO_TRY // math.prod(self._examples.shape))
        inputs, targets = self._examples.draw(count, stream(self._seed, "learned anything"))
        outputs = TrainedNetwork(self.weights(), self._steps)(inputs)
        agreements = (outputs * targets).mean(axis=(1, 2))
        return bool(agreements.mean() > 3 * agreements.std(ddof=1) / math.sqrt(count))

    def _step(self, inputs: Array, targets: Array, progress: float) -> None:
        self._optimiser.param_groups[0]["lr"] = _PEAK_LEARNING_RATE * min(progress / _WARM_UP, 1 - progress)
        outputs = self.network(torch.from_numpy(inputs).to(best_device()))
        loss = torch.nn.functional.mse_loss(outputs, torch.from_numpy(targets).to(best_device()))
        self._optimiser.zero_grad()
        # The root makes the gradient's size the same whatever the targets' is, so that one limit serves.
        loss.sqrt().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self._optimiser.step()

    def weights(self) -> Values:
        """The network's parameters, by name."""
        return {name: values.cpu().numpy() for name, values in self.network.state_dict().items()}

    def save(self, path: Path, done: int) -> None:
        """Store the weights and Adam's moments as plain arrays. Nothing is pickled."""
        arrays = self.weights()
        for name, parameter in self.network.named_parameters():
            for moment in ("exp_avg", "exp_avg_sq"):
                arrays[f"{name}.{moment}"] = self._optimiser.state[parameter][moment].cpu().numpy()
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, steps_done=done, **arrays)

    def load(self, path: Path) -> int:
        """Take up what `save` stored, and give the number of steps done: 0 if the file is missing or damaged."""
        weights, moments = {}, {}
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                done = int(stored["steps_done"])
                for number, (name, _) in enumerate(self.network.named_parameters()):
                    weights[name] = torch.from_numpy(stored[name])
                    moments[number] = {
                        "step": torch.tensor(float(done)),
                        "exp_avg": torch.from_numpy(stored[f"{name}.exp_avg"]),
                        "exp_avg_sq": torch.from_numpy(stored[f"{name}.exp_avg_sq"]),
                    }
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return 0
        self.network.load_state_dict(weights)
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        return done


def _reflected(inputs: Array, targets: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Both after the same random symmetry of the image's rectangle."""
    axes = tuple(axis for axis in (-2, -1) if rng.random() < 0.5)
    symmetry = Symmetry(axes, inputs.shape[-2] == inputs.shape[-1] and rng.random() < 0.5)
    return symmetry.apply(inputs), symmetry.apply(targets)
