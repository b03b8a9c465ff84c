"""An image's likelihood ratio and its posterior over each class's signal, on a known or a lumpy background."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp

from readerlab.analysis.observers.base import finite
from readerlab.analysis.observers.likelihoods import GaussianLikelihood, Likelihood, batches, normalise
from readerlab.core.types import Array, Values
from readerlab.stimuli.backgrounds.lumpy import LumpyField

R_HAT_LIMIT = 1.2
FEWEST_EFFECTIVE_SAMPLES = 10


@dataclass
class Posterior:
    log_ratio: Array
    masses: list[Array]
    """(image, form, row, column) for the signal-present class, then for the other if it has a signal."""
    diagnostics: Values = field(default_factory=dict)


def _from_joints(joints: list[Array], diagnostics: Values) -> Posterior:
    evidences = [normalise(joint) for joint in joints]
    return Posterior(evidences[0] - sum(evidences[1:]), joints, diagnostics)


@dataclass
class Direct:
    """The likelihood has a closed form, and is summed over the grid."""

    likelihoods: list[Likelihood]

    def __call__(self, images: Array) -> Iterator[Posterior]:
        for batch in batches(images, sum(likelihood.grid.size for likelihood in self.likelihoods)):
            yield _from_joints([likelihood(batch) for likelihood in self.likelihoods], {})


class Sampled:
    """Λ is the mean of the known-background ratio over backgrounds drawn from the signal-free posterior."""

    def __init__(
        self, likelihoods: list[GaussianLikelihood], lumps: LumpyField, steps: int | None, chains: int, seed: int
    ) -> None:
        from readerlab.analysis.observers.mcmc import LumpSampler

        self.likelihoods, self.chains, self.seed = likelihoods, chains, seed
        self.variance = float(likelihoods[0].covariance.white)
        usual = max(40_000, int(2000 * lumps.expected_lumps))
        self.steps = steps or usual
        self.sampler = LumpSampler(lumps, self.variance)
        sites = np.prod([len(profiles) for profiles in self.sampler.profiles])
        banks = [likelihood.correlator.templates for likelihood in likelihoods]
        self._banks = [bank for bank in banks if bank is not None and len(bank) * sites <= 2**23]
        self._by_table = len(self._banks) == len(banks)
        # A search over each sample is costly, so fewer are kept. Longer chains keep more.
        self.kept = 2 * int((100 if self._by_table else 12) * np.clip(self.steps / usual, 1, 50))

    def __call__(self, images: Array, extend: bool = True) -> Iterator[Posterior]:
        tables = [self.sampler.with_each_site(bank / self.variance) for bank in self._banks if self._by_table]
        for image in finite(images):
            # Seeded by the image itself, so that its result doesn't depend on how the work is divided.
            rng = np.random.default_rng([self.seed, zlib.crc32(np.ascontiguousarray(image, np.float32).data)])
            for longer in (1, 5) if extend else (1,):
                posterior = self._one(image, longer, tables, rng)
                if posterior.diagnostics["r_hat"] < 1.1:
                    break
            yield posterior

    def _one(self, image: Array, longer: int, tables: list[Array], rng: np.random.Generator) -> Posterior:
        from readerlab.analysis.observers.mcmc import r_hat

        samples = self.sampler.sample(image, self.chains, longer * self.steps, self.kept, rng)
        residuals = None if self._by_table else image - self.sampler.rendered(samples)
        joints, weights = [], []
        for at, likelihood in enumerate(self.likelihoods):
            if residuals is None:
                outputs = likelihood.filtered(image[None])
                lumps = self.sampler.summed(tables[at], samples).reshape(-1, *outputs.shape[1:])
                parts = iter([likelihood.from_outputs(outputs - lumps)])
            else:
                parts = map(likelihood, batches(residuals, likelihood.grid.size))
            joint, logs = _averaged(parts)
            joints.append(joint)
            weights.append(logs.reshape(self.chains, self.kept))
        by_chain = [logsumexp(logs, axis=1) for logs in weights]
        diagnostics = {
            "r_hat": max(r_hat(traces) for traces in (samples.log_likelihoods, *weights)),
            "error": np.std(by_chain[0] - sum(by_chain[1:]), ddof=1) / self.chains**0.5,
            "effective_samples": min(np.exp(2 * logsumexp(logs) - logsumexp(2 * logs)) for logs in weights),
        }
        return _from_joints(joints, {name: np.array([value]) for name, value in diagnostics.items()})


def _averaged(parts: Iterator[Array]) -> tuple[Array, Array]:
    """The log of the mean joint over background samples, and each sample's log likelihood ratio."""
    logs, total, top = [], np.zeros(()), -np.inf
    for joint in parts:
        logs.append(normalise(joint))
        earlier, top = top, max(top, logs[-1].max())
        total = total * np.exp(earlier - top) + np.tensordot(np.exp(logs[-1] - top), joint, 1)
    every = np.concatenate(logs)
    return (np.log(total) + top - np.log(len(every)))[None], every


def convergence(log_ratio: Array, diagnostics: Values) -> dict[str, float | bool]:
    """Whether the chains agree, and their error is too small beside the spread of ln Λ to lower d' by about 1%."""
    error, mixed = (
        float(np.sqrt(np.mean(diagnostics["error"] ** 2))),
        float(np.mean(diagnostics["r_hat"] < R_HAT_LIMIT)),
    )
    effective = float(np.median(diagnostics["effective_samples"]))
    converged = mixed >= 0.9 and effective >= FEWEST_EFFECTIVE_SAMPLES and error <= max(0.15 * np.std(log_ratio), 0.01)
    return {
        "converged": bool(converged),
        "monte_carlo_error": error,
        "chains_agreeing": mixed,
        "effective_samples": effective,
    }
