"""The log likelihood ratio of every hypothesis on a grid against no signal, plus its log prior."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from readerlab.analysis.observers.base import finite
from readerlab.analysis.observers.correlation import Correlator
from readerlab.analysis.observers.grid import Grid
from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.signals import Point, SignalModel, placed

_ENERGY_TOLERANCE = 0.01
"""In the log likelihood ratio."""


def batches(images: Array, hypotheses: int) -> Iterator[Array]:
    """Few enough images at a time that their maps stay in the cache, however many there are."""
    step = max(1, 2**20 // max(hypotheses, 4 * images[0].size)) if len(images) else 1
    return (images[start : start + step] for start in range(0, len(images), step))


def effective_gain(signal: SignalModel, mean: Array) -> float:
    """A multiplicative signal is, on average, an additive one scaled by the background."""
    return float(np.mean(mean)) if signal.shape.insertion == "multiplicative" else 1.0


class Likelihood:
    """a t - a² E / 2 for amplitude a, where t is an image's output from a filter and E the signal's own."""

    correlator: Correlator

    def __init__(self, grid: Grid, amplitudes: Array, energy: Array) -> None:
        self.grid, self.energy = grid, energy
        precision = np.float32 if self.correlator.templates is None else np.float64
        self._amplitudes = amplitudes.reshape(-1, 1, 1).astype(precision)
        bias = -(amplitudes.reshape(-1, 1, 1) ** 2) * energy[:, None] / 2
        self._bias = (bias + grid.log_prior.reshape(bias.shape)).astype(precision)

    def filtered(self, images: Array) -> Array:
        return self.correlator(images)

    def from_outputs(self, outputs: Array) -> Array:
        joint = outputs[:, :, None] * self._amplitudes
        joint += self._bias
        return joint.reshape(len(outputs), *self.grid.shape)

    def __call__(self, images: Array) -> Array:
        return self.from_outputs(self.filtered(images))


class GaussianLikelihood(Likelihood):
    """t = sᵀ K⁻¹ (g - mean) and E = sᵀ K⁻¹ s."""

    def __init__(self, signal: SignalModel, grid: Grid, mean: Array, covariance: Covariance) -> None:
        self.mean, self.covariance = np.asarray(mean, np.float32), covariance
        self._signal, self._gain = signal, effective_gain(signal, mean)
        forms, amplitudes = grid.points(without_amplitude=True), grid.axes["amplitude"][0]
        ys, xs = grid.y[0], grid.x[0]
        self.correlator = Correlator(signal.size, forms, ys, xs, lambda *place: (self._patch(*place), ()))
        if covariance.terms:
            energy = self._energies(forms, ys, xs, 2 * _ENERGY_TOLERANCE / max(np.max(amplitudes**2), 1e-300))
        else:
            squares = Correlator(signal.size, forms, ys, xs, lambda *place: (self._patch(*place) ** 2, ()))
            energy = squares(covariance.solve(np.ones((1, *signal.size))))[0].astype(float)
        super().__init__(grid, amplitudes, energy)

    def _patch(self, form: Point, y: float, x: float) -> Array:
        return self._gain * self._signal.patch(form, x - round(x), y - round(y))

    def _exact_energies(self, form: Point, ys: Array, xs: Array) -> Array:
        rows = []
        for y in ys:
            signals = np.stack([placed(self._patch(form, y, x), round(y), round(x), self._signal.size) for x in xs])
            # The error of this quadratic form is the square of the solver's.
            rows.append(np.einsum("nij,nij->n", signals, self.covariance.solve(signals, 5e-3)))
        return np.array(rows)

    def _interpolated(self, form: Point, ys: Array, xs: Array, count: int) -> Array:
        from scipy.interpolate import BarycentricInterpolator

        knots, weights = [], []
        for nodes in (ys, xs):
            knots.append(
                nodes
                if len(nodes) <= count
                else nodes[0] + np.ptp(nodes) * (1 + np.polynomial.chebyshev.chebpts1(count)) / 2
            )
            unit = np.eye(len(knots[-1]))
            weights.append(
                unit
                if len(nodes) <= count or count == 1
                else BarycentricInterpolator(knots[-1], unit, random_state=0)(nodes)
            )
        return weights[0] @ self._exact_energies(form, *knots) @ weights[1].T

    def _energies(self, forms: list[dict[str, float]], ys: Array, xs: Array, tolerance: float) -> Array:
        """E changes smoothly with position, and only near edges: solve at more knots until more change nothing."""
        count = max(len(ys), len(xs))
        if self.correlator.templates is None:
            extremes = forms[:1] + forms[1:][-1:]
            coarse = [self._interpolated(form, ys, xs, count := 1) for form in extremes]
            for finer in (3, 5, 9, 17):
                fine = [self._interpolated(form, ys, xs, finer) for form in extremes]
                if all(
                    np.sqrt(np.mean((a - b) ** 2)) < max(tolerance, 1e-3 * b.mean())
                    for a, b in zip(coarse, fine, strict=True)
                ):
                    break
                count, coarse = finer, fine
        return np.stack(
            [np.broadcast_to(self._interpolated(form, ys, xs, count), (len(ys), len(xs))) for form in forms]
        )

    def filtered(self, images: Array) -> Array:
        return self.correlator(self.covariance.solve(finite(images - self.mean), 1e-4))


class PoissonLikelihood(Likelihood):
    """Σ n ln(1 + s / b) - Σ s, in photons, on a flat background. Amplitude enters through the kernel."""

    def __init__(self, signal: SignalModel, grid: Grid, level: float, gain: float) -> None:
        def photons(form: Point, y: float, x: float) -> Array:
            return (
                form["amplitude"]
                * effective_gain(signal, np.array(level))
                / gain
                * signal.patch(form, x - round(x), y - round(y))
            )

        def log_ratio(form: Point, y: float, x: float) -> tuple[Array, tuple[()]]:
            if level <= 0 or (ratio := photons(form, y, x) * gain / level).min() <= -1:
                raise InputError("Poisson means must be above 0 with and without the signal. Raise background.level.")
            return np.log1p(ratio), ()

        layout = signal.size, grid.points(without_amplitude=False), grid.y[0], grid.x[0]
        self.correlator, self._level, self._gain = Correlator(*layout, log_ratio), level, gain
        # Counts are taken about their mean, which keeps single precision enough.
        net = Correlator(*layout, lambda *place: (photons(*place) - level / gain * log_ratio(*place)[0], ()))
        super().__init__(grid, np.ones(1), 2 * net(np.ones((1, *signal.size)))[0].astype(float))

    def filtered(self, images: Array) -> Array:
        return self.correlator(finite(images - self._level) / self._gain)


def normalise(joint: Array) -> Array:
    """Turn log joints into posterior masses in place, and return the log of what each summed to."""
    flat = joint.reshape(len(joint), -1)
    peak = flat.max(axis=1, keepdims=True)
    flat -= peak
    np.exp(np.maximum(flat, -60, out=flat), out=flat)  # Denormal numbers are slow.
    total = flat.sum(axis=1, keepdims=True)
    flat *= 1 / total
    return (peak.astype(float) + np.log(total.astype(float)))[:, 0]
