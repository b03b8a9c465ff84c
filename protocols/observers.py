"""The `[observers.NAME]`, `[difficulty]`, `[simulation]` and `[fit]` tables."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, SerializeAsAny, model_validator

from . import limits
from .errors import InputError
from .section import DataFile, Family, ImageFiles, Length, NonNegative, Positive, Section, about

ChannelNoise = Literal["uniform", "variance", "covariance"]


class Observer(Family):
    """A model observer."""

    nodes: int | None = about(
        "Values tried for each random parameter other than position. Default: "
        "12, or for the ideal as many as it takes.",
        None,
        ge=1,
        le=512,
    )


class IdealSettings(Observer):
    """The Bayesian observer, which minimises the risk."""

    kind: Literal["ideal"] = "ideal"
    background: Literal["unknown", "known"] = about("`known` tells it each image's background: a bound.", "unknown")
    estimator: Literal["least-cost", "posterior-mean"] = about(
        "Of its companion, listed as `NAME (fixed estimator)`.", "least-cost"
    )
    steps: int | None = about(
        "Of each MCMC chain, on lumpy backgrounds. Default: 2,000 per lump, and at least 40,000.",
        None,
        ge=1000,
        le=10**8,
    )
    chains: int = about("Independent chains for each image.", 4, ge=2, le=64)


class Trained(Observer):
    training: int | None = about(
        "Pairs to train on, apart from those read. Default: exact statistics where they exist, else up to 1,000. "
        "Imported images are cross-fitted instead.",
        None,
        ge=2,
        le=100_000,
    )
    sees: Literal["data", "display"] = about("`display`: the windowed 8-bit images that readers saw.", "data")
    remove_mean: bool = about("Take each image's own mean from it first.", False)
    internal_noise: NonNegative = about("SD added to the decision variable, as a multiple of its external SD.", 0.0)


class Linear(Trained):
    scan: bool = about("Search over a random signal's parameters. `false` uses one template for all.", True)


class HotellingSettings(Linear):
    """The best linear observer."""

    kind: Literal["hotelling"] = "hotelling"
    shrinkage: float | None = about("Of a sample covariance. Default: Ledoit and Wolf's.", None, gt=0, le=1)
    detectability_map: bool = about("Also give the SNR at each position and size of the signal.", False)


class NonPrewhiteningSettings(Linear):
    """The signal as its own template, through an optional eye filter f^n exp(-c f^g)."""

    kind: Literal["npw"] = "npw"
    eye_peak: Positive | None = about("Peak of the eye filter, in cycles per degree. Default: no filter.", None)
    eye_rise: Positive = about("The filter's n.", 1.3, le=10)
    eye_fall: Positive = about("The filter's g.", 2.0, le=10)


class ChannelChoice(Section):
    count: int | None = about("Number of channels. Default: the family's.", None, ge=1, le=limits.CHANNELS)
    width: Length | None = about("Laguerre-Gauss width a. Default: matched to the signal.", None)
    scale: Positive = about("Stretches the channels by this factor.", 1.0, ge=0.01, le=100)
    first_index: int = about("DOG channels start at j = 1 (IQmodelo) or 0 (LCD_CT).", 1, ge=0, le=1)
    domain: Literal["frequency", "space"] = about("Where DOG channels are sampled. `space` is IQmodelo's.", "frequency")
    centre: Literal["signal", "middle", "half"] = about("On the signal, at (N - 1)/2, or at N/2 (IQmodelo).", "signal")
    files: ImageFiles | None = about('Your own channels, for `channels = "file"`.', None)


ChannelFamily = Literal["laguerre-gauss", "dense-dog", "sparse-dog", "square", "gabor", "pls", "file"]


class ChannelizedSettings(Linear, ChannelChoice):
    """The channelized Hotelling observer."""

    kind: Literal["cho"] = "cho"
    channels: ChannelFamily = about("The family.", "laguerre-gauss")
    channel_noise: NonNegative = about("SD added to the channels, as a multiple of their external SD.", 0.0)
    channel_noise_kind: ChannelNoise = about(
        "Equal on all channels, in proportion to each one's variance, or to their covariance.", "variance"
    )


class ClassifierSettings(Trained, ChannelChoice):
    """A scikit-learn classifier on pixels or channels."""

    kind: Literal["sklearn"] = "sklearn"
    classifier: str = about("Its class name, such as `LogisticRegression`.")
    parameters: dict[str, bool | int | float | str | list[int]] = about("Its settings.", {})
    channels: ChannelFamily | None = about("Default: pixels.", None)


class FittedSettings(Observer):
    """An observer that `readerlab fit` fitted to readers."""

    kind: Literal["fitted"] = "fitted"
    file: DataFile = about("A file from a study's `fits` folder.")


AnyObserver = Annotated[SerializeAsAny[Observer], BeforeValidator(Observer.pick)]


class Difficulty(Section):
    """Scales the signal's amplitude until an observer performs as asked."""

    observer: str = about("A name from `[observers]`.")
    pc: float | None = about("Proportion correct.", None, gt=0.1, lt=1)
    dprime: Positive | None = about("d', instead of `pc`.", None, le=6)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.pc is None) == (self.dprime is None):
            raise InputError("give either 'pc' or 'dprime'.")
        return self


class Simulation(Section):
    """The simulated readers of `readerlab simulate`, `demo` and `plan`."""

    readers: int = about("How many.", 5, ge=1, le=limits.READERS)
    observer: str | None = about("The linear observer that they imitate. Default: a Laguerre-Gauss CHO.", None)
    internal_noise: Positive = about("Their median decision noise, as a multiple of the external SD.", 1.0)
    spread: NonNegative = about("SD of its logarithm between readers.", 0.2, le=3)
    lapse: float = about("Fraction of trials that they guess.", 0.02, ge=0, le=1)
    pointing: NonNegative = about("SD of their clicks, in pixels.", 0.7)
    scatter: NonNegative = about("SD of their other estimates, as a fraction of the response range.", 0.05)


class Fitting(Section):
    """What `readerlab fit` varies."""

    observers: tuple[str, ...] = about("Names from `[observers]` to compare. Default: every linear one.", ())
    noise: Literal["decision", "uniform", "variance", "covariance"] | None = about(
        "Where internal noise enters. Default: each observer's channel noise if it has any, else `decision`.", None
    )
    tune: bool = about("Also fit the channels' width or scale, or the eye filter's peak.", False)
    lapse: bool = about("Fit a lapse rate.", True)
    side_bias: bool = about("Fit a preference for one side.", True)
    folds: int = about("Parts of the cases for held-out comparison.", 5, ge=2, le=20)
