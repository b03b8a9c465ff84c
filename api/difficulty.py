"""Solving for the amplitude at which a named observer performs as the protocol asks."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from readerlab.analysis.measures.detectability import dprime_from_pc, pc_from_dprime
from readerlab.analysis.observations import Method
from readerlab.analysis.observers.answers import TrialAnswers, concatenate
from readerlab.api.observing.batches import TrialBatch
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.built import chance_correct
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import cross_fit, train_on_all
from readerlab.api.observing.ideal import may_learn, task_to_read
from readerlab.api.observing.imported import ImportedTrials
from readerlab.core.errors import InputError
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.threads import on_one_thread
from readerlab.core.workers import report_progress, spans
from readerlab.protocols.loading import ProtocolLike
from readerlab.protocols.observers import IdealSettings
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.completion import complete_protocol
from readerlab.stimuli.display import choose_window
from readerlab.stimuli.sources import Source
from readerlab.study.cases import Cases

_ROUGH_TRIALS = 100
_FINE_TRIALS = 1000
_FIRST_TRIAL = 10**6
"""Past any that the observer trains on."""
_PIXELS_AT_ONCE = 2**25


class _Detectability(NamedTuple):
    dprime: float
    is_exact: bool
    """Whether it comes from a formula, and not from trials."""


_Measurement = Callable[[float, int], _Detectability]
"""From the log of a factor on the amplitude, and a number of trials."""


@on_one_thread
@takes_plugins
def solve_difficulty(protocol: ProtocolLike, *, plugins: Plugins | None = None) -> dict[str, float]:
    """Find the signal strengths at which observers perform as each `[difficulty]` table asks.

    `stimuli` does this itself. The answer is exact where the observer's d′ has a formula. Otherwise it comes from
    1,000 trials that no reader sees or, with real backgrounds, from cross-fitting.

    Parameters
    ----------
    protocol : Protocol, dict or path
        The protocol.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    dict of str to float
        For each condition that has a `[difficulty]`, the factor on its signal's amplitude.

    Examples
    --------
    >>> protocol = {"image": {"size": 33}, "noise": {"sigma": 2}, "signal": {"amplitude": 1, "sigma": 2}}
    >>> protocol |= {"observers": {"ideal": "ideal"}, "difficulty": {"observer": "ideal", "dprime": 2}}
    >>> solve_difficulty(protocol)
    {'default': 1.1284}
    """
    return amplitude_factors(complete_protocol(protocol))


def amplitude_factors(protocol: Protocol) -> dict[str, float]:
    """As `solve_difficulty`, for a protocol that has been completed from its files already."""
    names = [name for name, condition in protocol.conditions.items() if condition.difficulty]
    factors = {}
    for done, name in enumerate(names):
        report_progress("Solving difficulty", done, len(names))
        try:
            factor = np.exp(_log_factor(protocol, name))
        except InputError as error:
            raise InputError(f"[difficulty] in condition '{name}': {error}") from None
        # Five figures are the same on every machine, and so then are the images.
        factors[name] = round(float(factor), 4 - int(np.floor(np.log10(factor))))
    report_progress("Solving difficulty", len(names), len(names))
    return factors


def _log_factor(protocol: Protocol, name: str) -> float:
    condition = protocol.conditions[name]
    difficulty, alternatives = condition.difficulty, condition.task.alternatives
    assert difficulty
    if not condition.signal or not any(condition.signal.amplitude.support):
        raise InputError("it needs a [signal] whose amplitude isn't 0.")
    target = difficulty.dprime or dprime_from_pc(difficulty.pc or 0, alternatives)
    if target <= 0:
        raise InputError(f"pc must be above chance, which is {pc_from_dprime(0, alternatives):.2f}.")

    @cache
    def measure(log_factor: float, trials: int) -> _Detectability:
        scaled = protocol.with_contrasts({name: float(np.exp(log_factor))})
        return _detectability(scaled, name, difficulty.observer, trials)

    guess, is_exact = _approach(measure, target)
    solution = guess if is_exact else _refine(measure, target, guess)
    if solution is None:
        raise InputError(f"no amplitude gives '{difficulty.observer}' a d′ of {target:.2f}.")
    return solution


def _approach(measure: _Measurement, target: float) -> tuple[float, bool]:
    """A log factor near the answer, since d' is nearly proportional to amplitude, and whether it is exact."""
    guess = 0.0
    for _ in range(25):
        dprime, is_exact = measure(guess, _ROUGH_TRIALS)
        step = np.log(target / max(dprime, 1e-300))
        if not is_exact:  # Short steps, as a d′ from few trials is noisy.
            step = 0.6 * np.clip(step, -1.5, 1.5)
        if abs(step) < (1e-6 if is_exact else 0.1):
            break
        guess += float(step)
    return guess, is_exact


def _refine(measure: _Measurement, target: float, guess: float) -> float | None:
    """Walk from a guess until the target is passed, and then solve within that last step."""
    from scipy.optimize import brentq  # Slow to import, and a formula doesn't need it.

    def excess(log_factor: float) -> float:
        return measure(log_factor, _FINE_TRIALS).dprime - target

    direction = 1.0 if excess(guess) < 0 else -1.0
    for _ in range(12):
        beyond = guess + 0.2 * direction
        if excess(beyond) * direction > 0:
            return float(brentq(excess, guess, beyond, xtol=0.01))
        guess = beyond
    return None


def _detectability(protocol: Protocol, name: str, observer: str, trials: int) -> _Detectability:
    # With any number of signals in an image, it is the difficulty of finding one.
    source = Source(protocol.with_conditions({name: protocol.conditions[name].with_one_signal()}), name)
    protocol = protocol.with_conditions({name: source.condition})
    settings = source.condition.observers[observer]
    window = choose_window(source.condition.display, source.sample())
    task = TaskContext(protocol, name, window, protocol.response_ranges(protocol.supports()))
    task = task.with_unprocessed(partial(source.unprocessed_images, "main"), partial(source.images, "main"))
    if isinstance(settings, IdealSettings):
        task = task_to_read(settings, task)

    # What is learned differs a little between machines, and so then would the images.
    would_learn = isinstance(settings, IdealSettings) and may_learn(settings, task)
    if would_learn:
        settings = settings.model_copy(update={"training_steps": 0})

    patients = source.patients("main")
    if patients is not None and (settings.learns or settings.plugin_names):
        read = source.unprocessed_images if task.before_processing else source.images
        images = read("main", 0, source.counts["main"])
        cases = Cases(source.truth("main"), counted_lesions=source.counted_lesions("main"))
        imported = ImportedTrials(
            images, patients, source.image_numbers("main"), cases.truth, signal_counts=cases.signal_counts
        )
        if would_learn:
            _require_no_learning(train_on_all(settings, task, imported).method, observer)
        return _Detectability(_dprime(cross_fit(settings, task, imported, observer)), is_exact=False)

    built = build_observer(settings, task)
    if would_learn:
        _require_no_learning(built.method, observer)
    formulas = {value.measure: value.estimate for value in built.formula_values}
    if "expected_pc" in formulas:
        return _Detectability(formulas["snr"], is_exact=True)
    parts = []
    for start, stop in spans(trials, min(_ROUGH_TRIALS, max(1, _PIXELS_AT_ONCE // task.geometry.pixels))):
        batch = TrialBatch(task, _FIRST_TRIAL + start, _FIRST_TRIAL + stop, part="training")
        parts.append(built.read_batch(batch, observer))
    return _Detectability(_dprime(concatenate(parts)), is_exact=False)


def _require_no_learning(method: Method, observer: str) -> None:
    """`method` is what an ideal observer settled on with no budget."""
    if method.why_not_learned == "no budget" or method.posterior == "learned posterior":
        raise InputError(
            f"'{observer}' would have to learn these images, and learning can't set an amplitude that is the same on "
            'every machine. Name another observer, such as an ideal one with method = "gaussian".'
        )


def _dprime(answers: TrialAnswers) -> float:
    """Pairing each signal with many other trials' absent images steadies the estimate at no cost."""
    trials, alternatives = answers.ratings.shape
    chances = []
    for shift in range(min(trials, 50)):
        ratings = np.column_stack([answers.ratings[:, 0], np.roll(answers.ratings[:, 1:], shift, axis=0)])
        chances.append(chance_correct(ratings, answers.noise_sd))
    return dprime_from_pc(float(np.clip(np.mean(chances), 1e-6, 1 - 1e-6)), alternatives)
