"""The `[simulation]` and `[fit]` tables."""

from typing import Literal

from readerlab.core import limits
from readerlab.protocols.observers import ChannelNoise
from readerlab.protocols.section import NonNegative, Positive, Section, about

NoiseKind = Literal["decision", ChannelNoise]
"""Where fitted internal noise enters: on the decision variable, or on the channels in one of their ways."""


class Simulation(Section):
    """The simulated readers of `readerlab simulate`, `demo` and `plan`."""

    readers: int = about("How many.", 5, ge=1, le=limits.READERS)
    observer: str | None = about(
        "The linear observer whose template they use, without its own noise. Default: a Laguerre-Gauss CHO.", None
    )
    internal_noise: Positive = about("Their median decision noise, as a multiple of the external SD.", 1.0)
    spread: NonNegative = about("SD of its logarithm between readers.", 0.2, le=3)
    lapse: float = about("Fraction of trials that they guess.", 0.02, ge=0, le=1)
    pointing: NonNegative = about("SD of their clicks, in pixels.", 0.7)
    scatter: NonNegative = about("SD of their other estimates, as a fraction of the response range.", 0.05)


class Fitting(Section):
    """What `readerlab fit` varies."""

    observers: tuple[str, ...] = about(
        "Names from `[observers]` to compare. Default: every linear one, and your own.", ()
    )
    noise: NoiseKind | None = about(
        "Where internal noise enters. Default: each observer's channel noise if it has any, else `decision`.", None
    )
    tune: bool = about("Also fit the channels' width or scale, or the eye filter's peak.", False)
    lapse: bool = about("Fit a lapse rate.", True)
    side_bias: bool = about("Fit a preference for one side, where there are 10 or more wrong choices.", True)
    folds: int = about("Parts of the cases for held-out comparison.", 5, ge=2, le=20)
