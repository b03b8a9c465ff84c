"""The `[observers.NAME]` and `[difficulty]` tables."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, SerializeAsAny, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.plugins import find
from readerlab.protocols.channels import FAMILIES, FROM_FILE, PLS
from readerlab.protocols.section import DataFile, Family, ImageFiles, Length, NonNegative, Positive, Section, about

MOST_NODES = 512
FEWEST_STEPS = 1000
MOST_STEPS = 10**8
MOST_CHAINS = 64
TRAINING_STEPS = 4000
MOST_TRAINING_STEPS = 10**7

IdealMethod = Literal["auto", "mcmc", "gaussian", "learned"]
ChannelNoise = Literal["uniform", "variance", "covariance"]
VolumeForm = Literal["volume", "central", "each", "shared", "joint", "summed"]
ChannelName = Literal[*FAMILIES, PLS, FROM_FILE]  # type: ignore[valid-type]

NOISE_PLACES = {
    "decision": "on the decision variable",
    "uniform": "equally on all channels",
    "variance": "on the channels in proportion to their variances",
    "covariance": "on the channels in proportion to their covariance",
}
"""Where each kind of internal noise is added, in words."""

_FORMS = {
    "volume": "",
    "central": " on the signal's central slice",
    "each": " and a template for each slice, whose scores it combined",
    "shared": " and the central slice's template on every slice, whose scores it combined",
    "joint": " on every slice, all of whose outputs it weighed together",
    "summed": " on the sum of the slices",
}


class ObserverSettings(Family):
    """A model observer."""

    uses_costs: ClassVar[bool] = False
    """Whether its result changes with the costs."""
    is_users_own: ClassVar[bool] = False
    """Whether it is the user's own algorithm, of which only the answers are known."""
    has_channels: ClassVar[bool] = False
    """Whether it can have channel noise."""

    nodes: int | None = about(
        "Values tried for each random parameter other than position. Default: "
        "12, or for the ideal as many as it takes.",
        None,
        ge=1,
        le=MOST_NODES,
    )

    @property
    def learns(self) -> bool:
        """Whether it takes anything from training images, and so must be cross-fitted on images from files."""
        return False

    @property
    def gives_marks(self) -> bool:
        """Whether it can answer a free-response task."""
        return self.is_users_own

    @property
    def plugin_names(self) -> list[str]:
        """The plug-ins that it runs."""
        return []

    @property
    def noise_kind(self) -> str:
        """Where a fit puts its internal noise unless told otherwise: "decision", or a kind of channel noise."""
        return "decision"

    @property
    def is_signal_template(self) -> bool:
        """Whether its template is just the signal."""
        return False

    @property
    def channel_files(self) -> tuple[Path, ...]:
        """The files that hold its channels, if any do."""
        return ()

    @property
    def tuned_key(self) -> str | None:
        """The setting that a fit's tuning multiplies, if it has one."""
        return None

    def tuned_quantity(self) -> tuple[str, float]:
        """The name under which tuning is reported, and its value before tuning."""
        assert self.tuned_key
        return self.tuned_key, getattr(self, self.tuned_key)

    def description(self) -> str:
        """What kind of observer it is, as a noun phrase."""
        return "a model observer"

    def handicaps(self) -> dict[str, float]:
        """How much of each it has, by a phrase for a paper's methods. `{}` in a phrase stands for that amount."""
        return {}


class IdealSettings(ObserverSettings):
    """The Bayesian observer, which minimises the risk."""

    uses_costs: ClassVar[bool] = True

    kind: Literal["ideal"] = "ideal"
    method: IdealMethod = about("`auto` takes the best that applies. See ideal-observer.md.", "auto")
    training_steps: int = about(
        "The budget for learning. With 0 it never learns.", TRAINING_STEPS, ge=0, le=MOST_TRAINING_STEPS
    )
    background: Literal["unknown", "known"] = about("`known` tells it each image's background: a bound.", "unknown")
    estimator: Literal["least-cost", "posterior-mean"] = about(
        "Of its companion, listed as `NAME (fixed estimator)`.", "least-cost"
    )
    steps: int | None = about(
        "Of each MCMC chain, on lumpy backgrounds. Default: 2,000 per lump, and at least 40,000.",
        None,
        ge=FEWEST_STEPS,
        le=MOST_STEPS,
    )
    chains: int = about("Independent chains for each image.", 4, ge=2, le=MOST_CHAINS)

    @model_validator(mode="after")
    def _known_background_has_one_method(self) -> Self:
        if self.background == "known" and self.method != "auto":
            raise InputError("with the background known there is a closed form. Leave out 'method'.")
        return self

    @property
    def learns(self) -> bool:
        return True

    def description(self) -> str:
        return "the Bayesian ideal observer"


class TrainedSettings(ObserverSettings):
    """An observer that learns from images, unless it can be given their statistics."""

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

    @property
    def learns(self) -> bool:
        return True

    @property
    def is_noisy(self) -> bool:
        """Whether it has internal noise of any kind."""
        return self.internal_noise > 0

    def handicaps(self) -> dict[str, float]:
        return {
            "saw the windowed 8-bit images": self.sees == "display",
            "took each image's mean from it": self.remove_mean,
            "had internal noise of {} times the SD that the images cause in its decision variable": self.internal_noise,
        }


class LinearSettings(TrainedSettings):
    """An observer that rates an image by its inner product with a template."""

    scan: bool = about("Search over a random signal's parameters. `false` uses one template for all.", True)

    @property
    def gives_marks(self) -> bool:
        return self.scan


class HotellingSettings(LinearSettings):
    """The best linear observer."""

    kind: Literal["hotelling"] = "hotelling"
    shrinkage: float | None = about(
        "Use the plain sample covariance, shrunk this far. Default: the best that the images allow.", None, gt=0, le=1
    )
    detectability_map: bool = about("Also give the SNR at each position and size of the signal.", False)

    def description(self) -> str:
        return "a Hotelling observer"


class NonPrewhiteningSettings(LinearSettings):
    """The signal as its own template, through an optional eye filter f^n exp(-c f^g)."""

    kind: Literal["npw"] = "npw"
    eye_peak: Positive | None = about("Peak of the eye filter, in cycles per degree. Default: no filter.", None)
    eye_rise: Positive = about("The filter's n.", 1.3, le=10)
    eye_fall: Positive = about("The filter's g.", 2.0, le=10)

    @property
    def is_signal_template(self) -> bool:
        return not self.eye_peak

    @property
    def tuned_key(self) -> str | None:
        return "eye_peak" if self.eye_peak else None

    def description(self) -> str:
        if self.eye_peak:
            return f"a non-prewhitening observer with an eye filter that peaks at {self.eye_peak:g} cycles per degree"
        return "a non-prewhitening observer"


class ChannelChoice(Section):
    """The keys that shape a family of channels."""

    count: int | None = about("Number of channels. Default: the family's.", None, ge=1, le=limits.CHANNELS)
    width: Length | None = about("Laguerre-Gauss width a. Default: matched to the signal.", None)
    scale: Positive = about("Stretches the channels by this factor.", 1.0, ge=0.01, le=100)
    first_index: int = about("DOG channels start at j = 1 (IQmodelo) or 0 (LCD_CT).", 1, ge=0, le=1)
    domain: Literal["frequency", "space"] = about("Where DOG channels are sampled. `space` is IQmodelo's.", "frequency")
    centre: Literal["signal", "middle", "half"] = about("On the signal, at (N - 1)/2, or at N/2 (IQmodelo).", "signal")
    files: ImageFiles | None = about('Your own channels, for `channels = "file"`.', None)

    def channel_grid(self, geometry: Geometry) -> Geometry:
        """The grid of one channel, given that of the images."""
        return geometry


class ChannelizedSettings(LinearSettings, ChannelChoice):
    """The channelized Hotelling observer."""

    has_channels: ClassVar[bool] = True

    kind: Literal["cho"] = "cho"
    channels: ChannelName = about("The family.", "laguerre-gauss")
    slices: VolumeForm = about("How the channels read a volume. See observers.md.", "volume")
    channel_noise: NonNegative = about("SD added to the channels, as a multiple of their external SD.", 0.0)
    channel_noise_kind: ChannelNoise = about(
        "Equal on all channels, in proportion to each one's variance, or to their covariance.", "variance"
    )

    @model_validator(mode="after")
    def _learned_channels_fill_the_volume(self) -> Self:
        if self.channels == PLS and self.slices != "volume":
            raise InputError("partial least squares learns channels that fill the volume. Leave out 'slices'.")
        return self

    def channel_grid(self, geometry: Geometry) -> Geometry:
        return geometry if self.slices == "volume" else geometry.plane

    @property
    def is_noisy(self) -> bool:
        return super().is_noisy or self.channel_noise > 0

    def handicaps(self) -> dict[str, float]:
        phrase = f"had noise {NOISE_PLACES[self.channel_noise_kind]}, at {{}} times their external SD"
        return super().handicaps() | {phrase: self.channel_noise}

    @property
    def noise_kind(self) -> str:
        return self.channel_noise_kind if self.channel_noise else super().noise_kind

    @property
    def channel_files(self) -> tuple[Path, ...]:
        return tuple(self.files or ())

    @property
    def tuned_key(self) -> str | None:
        return "scale" if self.channels in FAMILIES else None

    def tuned_quantity(self) -> tuple[str, float]:
        if self.width and FAMILIES[self.channels].has_width:
            return "width", self.scale * self.width
        return super().tuned_quantity()

    def description(self) -> str:
        return f"a channelized Hotelling observer with {_described_channels(self.channels)}{_FORMS[self.slices]}"


class ClassifierSettings(TrainedSettings, ChannelChoice):
    """A scikit-learn classifier on pixels or channels."""

    kind: Literal["sklearn"] = "sklearn"
    classifier: str = about("Its class name, such as `LogisticRegression`.")
    parameters: dict[str, bool | int | float | str | list[int]] = about("Its settings.", {})
    channels: ChannelName | None = about("Default: pixels.", None)

    def description(self) -> str:
        features = _described_channels(self.channels) if self.channels else "pixels"
        return f"scikit-learn's {self.classifier} on {features}"


class PluginSettings(TrainedSettings):
    """Your own function, PyTorch model or estimator. See own-observers.md."""

    is_users_own: ClassVar[bool] = True

    kind: Literal["plugin"] = "plugin"
    name: str = about("Its name in a `--plugin` file.", min_length=1, max_length=limits.NAME_CHARACTERS)
    parameters: dict[str, Any] = about("A function's keyword arguments, or an estimator's settings.", {})
    flatten: bool | None = about("Give it each image as one row. Default: only to scikit-learn estimators.", None)

    @property
    def needs_training(self) -> bool:
        """Whether the plug-in, which must be loaded, is an estimator that has not been trained."""
        target = find(self.name).target
        if not hasattr(target, "fit") or callable(target):  # A network that can be called has its weights.
            return False
        if hasattr(target, "__sklearn_is_fitted__"):
            return not target.__sklearn_is_fitted__()
        # By scikit-learn's convention, what has been learned has a name that ends in an underscore.
        return not any(name.endswith("_") and not name.startswith("__") for name in vars(target))

    @property
    def learns(self) -> bool:
        return self.needs_training or self.is_noisy

    @property
    def plugin_names(self) -> list[str]:
        return [self.name]

    def description(self) -> str:
        return f"the study's own algorithm '{self.name}'"


class ScoresSettings(ObserverSettings):
    """An algorithm's ratings of the study's images, from a table. See own-observers.md."""

    is_users_own: ClassVar[bool] = True

    kind: Literal["scores"] = "scores"
    file: DataFile = about("A table with a `score` for each image, or in free response a row for each mark.")
    columns: dict[str, str] = about('Its own names for columns, as `{ score = "probability" }`.', {})

    def description(self) -> str:
        return "an algorithm whose ratings were given in a table"


class FittedSettings(ObserverSettings):
    """An observer that `readerlab fit` fitted to readers."""

    uses_costs: ClassVar[bool] = True

    kind: Literal["fitted"] = "fitted"
    file: DataFile = about("A file from a study's `fits` folder.")

    def description(self) -> str:
        return "an observer fitted to readers"


def _described_channels(name: str) -> str:
    if name in FAMILIES:
        return f"{FAMILIES[name].title} channels"
    return "partial least squares channels" if name == PLS else "channels from a file"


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
