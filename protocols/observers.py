"""The `[observers.NAME]` and `[difficulty]` tables."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, SerializeAsAny, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.protocols.section import DataFile, Family, ImageFiles, Length, NonNegative, Positive, Section, about

ChannelNoise = Literal["uniform", "variance", "covariance"]


class ObserverSettings(Family):
    """A model observer."""

    uses_costs: ClassVar[bool] = False
    """Whether its result changes with the costs."""

    nodes: int | None = about(
        "Values tried for each random parameter other than position. Default: "
        "12, or for the ideal as many as it takes.",
        None,
        ge=1,
        le=512,
    )


class IdealSettings(ObserverSettings):
    """The Bayesian observer, which minimises the risk."""

    uses_costs: ClassVar[bool] = True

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


class TrainedSettings(ObserverSettings):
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


class LinearSettings(TrainedSettings):
    scan: bool = about("Search over a random signal's parameters. `false` uses one template for all.", True)


class HotellingSettings(LinearSettings):
    """The best linear observer."""

    kind: Literal["hotelling"] = "hotelling"
    shrinkage: float | None = about("Of a sample covariance. Default: Ledoit and Wolf's.", None, gt=0, le=1)
    detectability_map: bool = about("Also give the SNR at each position and size of the signal.", False)


class NonPrewhiteningSettings(LinearSettings):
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


class ChannelizedSettings(LinearSettings, ChannelChoice):
    """The channelized Hotelling observer."""

    kind: Literal["cho"] = "cho"
    channels: ChannelFamily = about("The family.", "laguerre-gauss")
    channel_noise: NonNegative = about("SD added to the channels, as a multiple of their external SD.", 0.0)
    channel_noise_kind: ChannelNoise = about(
        "Equal on all channels, in proportion to each one's variance, or to their covariance.", "variance"
    )


class ClassifierSettings(TrainedSettings, ChannelChoice):
    """A scikit-learn classifier on pixels or channels."""

    kind: Literal["sklearn"] = "sklearn"
    classifier: str = about("Its class name, such as `LogisticRegression`.")
    parameters: dict[str, bool | int | float | str | list[int]] = about("Its settings.", {})
    channels: ChannelFamily | None = about("Default: pixels.", None)


class FittedSettings(ObserverSettings):
    """An observer that `readerlab fit` fitted to readers."""

    uses_costs: ClassVar[bool] = True

    kind: Literal["fitted"] = "fitted"
    file: DataFile = about("A file from a study's `fits` folder.")


AnyObserver = Annotated[SerializeAsAny[ObserverSettings], BeforeValidator(ObserverSettings.pick)]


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
