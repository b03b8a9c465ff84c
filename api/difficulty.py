"""Solving for the amplitude at which a named observer performs as the protocol asks."""

from __future__ import annotations

from functools import cache

import numpy as np

from readerlab.analysis.measures.detectability import dprime_from_pc, pc_from_dprime
from readerlab.api.observing.preparing import prepare_ideal, prepare_trained
from readerlab.api.observing.reading import Chunk, chance_correct, cross_fit, read_chunk
from readerlab.api.observing.setup import Setup
from readerlab.core.arrays import joined
from readerlab.core.errors import InputError
from readerlab.core.workers import report_progress, spans
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.protocols.observers import IdealSettings, TrainedSettings
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.display import choose_window
from readerlab.stimuli.sources import Source

_TRIALS = 1000
_FIRST_TRIAL = 10**6
"""Past any that the observer trains on."""


def solve_difficulty(protocol: ProtocolLike) -> dict[str, float]:
    """For each condition with `[difficulty]`, the factor on its signal's amplitude."""
    protocol = load_protocol(protocol)
    names = [name for name, condition in protocol.conditions.items() if condition.difficulty]
    factors = {}
    for done, name in enumerate(names):
        report_progress("Solving difficulty", done, len(names))
        try:
            factors[name] = float(f"{_solve(protocol, name):.5g}")
        except InputError as error:
            raise InputError(f"[difficulty] in condition '{name}': {error}") from None
    report_progress("Solving difficulty", len(names), len(names))
    return factors


def _dprime(protocol: Protocol, name: str, observer: str, trials: int) -> tuple[float, bool]:
    """The observer's d', and whether it comes from a formula rather than from trials of its own."""
    source = Source(protocol, name)
    protocol, settings = protocol.with_conditions({name: source.condition}), source.condition.observers[observer]
    window = choose_window(source.condition.display, source.sample())
    setup = Setup(protocol, name, window, protocol.response_ranges(protocol.supports()))
    if isinstance(settings, TrainedSettings) and source.pool:
        images = source.images("main", 0, source.counts["main"])
        answers = cross_fit(setup, settings, images, source.patients("main"), observer)[1]  # type: ignore[arg-type]
    elif isinstance(settings, TrainedSettings | IdealSettings):
        prepared = (
            prepare_trained(setup, settings)
            if isinstance(settings, TrainedSettings)
            else prepare_ideal(setup, settings)
        )
        if prepared.suffix:
            raise InputError(f"MCMC does not converge for '{observer}'. Name another observer.")
        if any(figure["measure"] == "expected_pc" for figure in prepared.figures):
            return prepared.figures[0]["estimate"], True
        chunks = (Chunk(setup, _FIRST_TRIAL + a, _FIRST_TRIAL + b, part="training") for a, b in spans(trials, 100))
        answers = joined([read_chunk(prepared, chunk, observer) for chunk in chunks])
    else:
        raise InputError("a fitted observer can't set the difficulty. Name the observer that it is based on.")
    # Pairing each signal with many other trials' absent images steadies the estimate at no cost.
    ratings, count = answers["rating"], len(answers["rating"])
    shifted = (
        np.column_stack([ratings[:, 0], np.roll(ratings[:, 1:], shift, axis=0)]) for shift in range(min(count, 50))
    )
    pc = np.mean([chance_correct(own, answers["noise_sd"]) for own in shifted])
    return dprime_from_pc(float(np.clip(pc, 1e-6, 1 - 1e-6)), ratings.shape[1]), False


def _solve(protocol: Protocol, name: str) -> float:
    from scipy.optimize import brentq

    condition = protocol.conditions[name]
    difficulty, alternatives = condition.difficulty, condition.task.alternatives
    assert difficulty
    if not condition.signal or not any(condition.signal.amplitude.support):
        raise InputError("it needs a [signal] whose amplitude isn't 0.")
    target = difficulty.dprime or dprime_from_pc(difficulty.pc or 0, alternatives)
    if target <= 0:
        raise InputError(f"pc must be above chance, which is {pc_from_dprime(0, alternatives):.2f}.")

    @cache
    def at(log_factor: float, trials: int = _TRIALS) -> tuple[float, bool]:
        return _dprime(protocol.with_contrasts({name: float(np.exp(log_factor))}), name, difficulty.observer, trials)

    # Few trials bring it near. d' is close to proportional to amplitude, and exactly so where it has a formula.
    guess = 0.0
    for _ in range(25):
        dprime, exact = at(guess, 100)
        step = np.log(target / dprime) if exact else np.clip(np.log(target / max(dprime, 1e-3)), -1.5, 1.5) * 0.6
        if abs(step) < (1e-6 if exact else 0.1):
            break
        guess += float(step)
    if exact:
        return float(np.exp(guess))
    direction = 1.0 if at(guess)[0] < target else -1.0
    for _ in range(12):
        if (at(beyond := guess + 0.2 * direction)[0] - target) * direction > 0:
            return float(np.exp(brentq(lambda x: at(x)[0] - target, guess, beyond, xtol=0.01)))
        guess = beyond
    raise InputError(f"no amplitude gives '{difficulty.observer}' a d' of {target:.2f}.")
