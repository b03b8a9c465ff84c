"""Posteriors on a lumpy background, by MCMC."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.special import logsumexp

from readerlab.analysis.observers.answers import ChainDiagnostics
from readerlab.analysis.observers.convergence import is_doubtful, r_hat
from readerlab.analysis.observers.likelihoods import Likelihood, batches, normalise
from readerlab.analysis.observers.mcmc import LumpSampler, Samples
from readerlab.analysis.observers.posteriors import Posterior, PosteriorMethod
from readerlab.analysis.observers.validation import finite
from readerlab.core.types import Array

_PILOT_IMAGES = 8
_MOST_DOUBTFUL = 3
_RERUN_ABOVE_R_HAT = 1.1
_RERUN_FACTOR = 5
_MOST_TABLE_ENTRIES = 2**23


class LumpyPosterior(PosteriorMethod):
    """Λ is the mean of the known-background ratio, over backgrounds drawn from the signal-free posterior.

    `likelihoods` are those of an image less its lumps.
    """

    trials_per_job = 16

    def __init__(
        self,
        likelihoods: Sequence[Likelihood],
        sampler: LumpSampler,
        steps: int | None,
        chains: int,
        seed: int,
    ) -> None:
        self._likelihoods = likelihoods
        self._sampler = sampler
        self._chains = chains
        self._seed = seed
        usual_steps = max(40_000, int(2000 * sampler.lumps.expected_lumps))
        self.steps = steps or usual_steps

        # With few hypotheses, each one's inner product with a lump at each site fits in a table. Otherwise each sample
        # is drawn as an image and searched, which is costly, so fewer are kept. Longer chains keep more.
        sites = math.prod(sampler.lattice_shape)
        self._uses_tables = all(
            likelihood.correlator.templates is not None
            and len(likelihood.correlator.templates) * sites <= _MOST_TABLE_ENTRIES
            for likelihood in likelihoods
        )
        per_half_chain = (100 if self._uses_tables else 12) * np.clip(self.steps / usual_steps, 1, 50)
        self._samples_per_chain = 2 * int(per_half_chain)

    def __call__(self, images: Array) -> Iterator[Posterior]:
        tables = self._tables()
        for image in finite(images):
            rng = self._rng(image)
            posterior = self._posterior(image, self.steps, tables, rng)
            assert posterior.diagnostics
            if posterior.diagnostics.r_hat[0] >= _RERUN_ABOVE_R_HAT:
                posterior = self._posterior(image, _RERUN_FACTOR * self.steps, tables, rng)
            yield posterior

    def passes_pilot(self, images: Array) -> bool:
        """Whether a trial on a few images shows that it is likely to converge. It stops as soon as it can't."""
        if not self._sampler.resolves_lumps:
            return False
        tables = self._tables()
        doubtful = 0
        for image in images[:_PILOT_IMAGES]:
            diagnostics = self._posterior(image, self.steps, tables, self._rng(image)).diagnostics
            assert diagnostics
            doubtful += int(is_doubtful(diagnostics)[0])
            if doubtful > _MOST_DOUBTFUL:
                return False
        return True

    def _rng(self, image: Array) -> np.random.Generator:
        """Seeded by the image itself, so that its result doesn't depend on how the work is divided."""
        return np.random.default_rng([self._seed, zlib.crc32(np.ascontiguousarray(image, np.float32).data)])

    def _tables(self) -> list[Array]:
        """For each class, what a lump at each site adds to each hypothesis's filter output."""
        tables = []
        for likelihood in self._likelihoods:
            templates = likelihood.correlator.templates
            if self._uses_tables and templates is not None:
                tables.append(self._sampler.with_each_site(templates / self._sampler.variance))
        return tables

    def _posterior(self, image: Array, steps: int, tables: list[Array], rng: np.random.Generator) -> Posterior:
        samples = self._sampler.sample(image, self._chains, steps, self._samples_per_chain, rng)
        log_joints, log_ratios = [], []
        for sample_log_joints in self._log_joints_given(samples, image, tables):
            mean_log_joints, sample_log_ratios = _average_over_samples(sample_log_joints)
            log_joints.append(mean_log_joints)
            log_ratios.append(sample_log_ratios.reshape(self._chains, self._samples_per_chain))
        return Posterior.from_log_joints(*log_joints, diagnostics=_diagnose(samples, log_ratios))

    def _log_joints_given(self, samples: Samples, image: Array, tables: list[Array]) -> Iterator[Iterable[Array]]:
        """For each class, the log joints of the image less each sample of its lumps, in batches."""
        if self._uses_tables:
            for likelihood, table in zip(self._likelihoods, tables, strict=True):
                outputs = likelihood.filtered(image[None])
                from_lumps = samples.summed(table).reshape(-1, *outputs.shape[1:])
                yield [likelihood.log_joints(outputs - from_lumps)]
        else:
            residuals = image - self._sampler.rendered(samples)
            for likelihood in self._likelihoods:
                yield map(likelihood, batches(residuals, likelihood.grid.size))


def _average_over_samples(batches_of_log_joints: Iterable[Array]) -> tuple[Array, Array]:
    """The log of the mean joint over background samples, and each sample's log likelihood ratio."""
    log_ratios = []
    # The running total is kept relative to the largest ratio so far, so that it can't overflow.
    total = np.zeros(())
    largest = -np.inf
    for joints in batches_of_log_joints:
        batch_log_ratios = normalise(joints)
        log_ratios.append(batch_log_ratios)
        new_largest = max(largest, batch_log_ratios.max())
        total = total * np.exp(largest - new_largest) + np.tensordot(np.exp(batch_log_ratios - new_largest), joints, 1)
        largest = new_largest
    every_ratio = np.concatenate(log_ratios)
    return (np.log(total) + largest - np.log(len(every_ratio)))[None], every_ratio


def _diagnose(samples: Samples, log_ratios: list[Array]) -> ChainDiagnostics:
    """From each class's log likelihood ratios, as (chain, sample)."""
    by_chain = logsumexp(log_ratios[0], axis=1)
    if len(log_ratios) == 2:
        by_chain -= logsumexp(log_ratios[1], axis=1)
    worst_r_hat = max(r_hat(traces) for traces in (samples.log_likelihoods, *log_ratios))
    error = np.std(by_chain, ddof=1) / len(by_chain) ** 0.5
    effective_samples = min(np.exp(2 * logsumexp(logs) - logsumexp(2 * logs)) for logs in log_ratios)  # Kish's
    return ChainDiagnostics(np.array([worst_r_hat]), np.array([error]), np.array([effective_samples]))
