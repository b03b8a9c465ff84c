"""What a study keeps of a model observer's work."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from readerlab.core.types import Array, Values

MOST_MARKS = 100
"""That an observer may put on one image."""

PosteriorName = Literal[
    "closed form", "MCMC", "Gaussian posterior", "Hotelling's search", "Hotelling's template", "learned posterior"
]
WhyNotLearned = Literal[
    "nearly Gaussian", "too few", "too large", "no signal", "no budget", "not installed", "broken", "no better"
]


@dataclass(frozen=True)
class FormulaValue:
    """A result that comes from a formula, and not from scoring the observer's answers, with its 95% interval."""

    measure: str
    estimate: float
    low: float
    high: float
    se: float | None = None

    @classmethod
    def exact(cls, measure: str, value: float) -> "FormulaValue":
        """A value with no sampling error."""
        return cls(measure, float(value), float(value), float(value), se=0.0)


@dataclass(frozen=True)
class TracedCurve:
    """The ideal observer's RB-EROC curve, traced by lowering τ = P0 / P1 from infinity to 0.

    Attributes
    ----------
    log_tau : ndarray of shape (thresholds,)
        Falling values of ln τ.
    absent_costs, present_costs : ndarray of shape (trials, thresholds)
        What each trial's signal-absent and signal-present image cost at each τ.
    absent_statistic, present_statistic : ndarray of shape (trials,)
        Ratings that order the images whose decisions change between the same two values of τ.
    """

    log_tau: Array
    absent_costs: Array
    present_costs: Array
    absent_statistic: Array
    present_statistic: Array

    @property
    def x(self) -> Array:
        """The mean cost of a signal-absent image at each τ (Eq. 24)."""
        return self.absent_costs.mean(axis=0)

    @property
    def y(self) -> Array:
        """The mean cost of a signal-present image at each τ (Eq. 25)."""
        return self.present_costs.mean(axis=0)


@dataclass(frozen=True)
class DetectabilityMap:
    """The Hotelling SNR of a known signal, at each of a list of values of its parameters."""

    parameters: Values
    snr: Array


@dataclass(frozen=True)
class ObserverMarks:
    """An observer's marks in a free-response study, with one entry for each. It has read every image."""

    cases: Array
    """From 0."""
    alternatives: Array
    """0 for the case's image that may hold signals, and 1 for the one that holds none."""
    ratings: Array
    """With any internal noise."""
    parameters: Values
    """The position along each axis, and whatever else the task asks for and the observer estimates."""


@dataclass(frozen=True)
class Convergence:
    """How far MCMC can be trusted on a set of images.

    Attributes
    ----------
    converged : bool
        Whether all three figures below are good enough.
    monte_carlo_error : float
        The root mean square error of ln Λ.
    chains_agreeing : float
        The fraction of images on which R-hat is under its limit.
    effective_samples : float
        The median effective number of background samples.
    """

    converged: bool
    monte_carlo_error: float
    chains_agreeing: float
    effective_samples: float


@dataclass(frozen=True)
class Method:
    """What an observer settled on where the protocol was silent. Whatever doesn't apply to it is None."""

    statistics: Literal["exact", "trained", "cross-fitted"] | None = None
    """Where a trained observer's knowledge came from: formulas, separate images, or the study's other patients."""
    training_images: int | None = None
    folds: int | None = None
    variance_factor: float | None = None
    """What cross-fitting multiplies the variance of its scores by, where it learns the signal."""
    held_out_auc: float | None = None
    training_auc: float | None = None
    """On the same images as `held_out_auc`, but trained on them too. The best linear observer lies about between."""
    scanning: bool | None = None
    level_tuned: bool | None = None
    """Whether a Hotelling search added broad channels to its templates, weighted to raise its held-out AUC."""
    channel_count: int | None = None
    channel_width: float | None = None

    posterior: PosteriorName | None = None
    """How an ideal observer got its likelihood ratio and its posterior."""
    lower_bound: bool | None = None
    """Whether it is not proven ideal, so that the true ideal observer may do better."""
    skew_corrected: bool | None = None
    """Whether the Gaussian posterior of a search was corrected for the skewness of its templates' outputs."""
    splits_by_name: dict[str, int] | None = None
    """Where the splits of the patients chose different methods: how many chose each, by its `name`."""
    learning_forced: bool | None = None
    """Whether the protocol asked for the learned posterior, so that held-out images had no say."""
    training_steps: int | None = None
    why_not_learned: WhyNotLearned | None = None
    held_out_aucs: dict[str, float] | None = None
    """Of the posteriors that it chose between, on images outside the study."""
    held_out_images: int | None = None
    fixed_estimator: bool | None = None
    """Whether it is the ideal observer's companion, whose estimates don't change with its threshold."""
    background_known: bool | None = None
    """Whether an ideal observer was told each image's background, which makes it an upper bound."""
    unprocessed: bool | None = None
    """Whether an ideal observer read the images as they were before the condition's processing."""
    hypotheses: tuple[int, ...] | None = None
    """The shape of its grid: the number of signal variants, then of positions along each axis."""
    grid_change: float | None = None
    steps: int | None = None
    chains: int | None = None
    convergence: Convergence | None = None

    @property
    def has_one_template(self) -> bool:
        """Whether its rating is one weighted sum of the pixels, before any internal noise."""
        if self.hypotheses is None:
            return self.scanning is False
        is_linear = self.posterior in ("closed form", "Gaussian posterior", "Hotelling's template")
        return is_linear and max(self.hypotheses) == 1 and not (self.background_known or self.splits_by_name)

    fitted_to: str | None = None
    fitted_noise: str | None = None
    fitted_parameters: dict[str, float] | None = None

    @property
    def awaits_learning(self) -> bool:
        """Whether it would have learned, but for want of a PyTorch that works."""
        return self.why_not_learned in ("not installed", "broken")

    @property
    def bound(self) -> Literal["lower", "upper"] | None:
        """Which kind of bound its performance is on the ideal observer's, if it is one."""
        if self.lower_bound:
            return "lower"
        return "upper" if self.background_known or self.unprocessed else None

    @property
    def name(self) -> str | None:
        """An ideal observer's method as tables give it, or each of those that its splits chose."""
        if self.splits_by_name:
            return " or ".join(self.splits_by_name)
        return f"skew-corrected {self.posterior}" if self.skew_corrected else self.posterior

    @property
    def title(self) -> str | None:
        """An ideal observer's method, as a noun phrase."""
        if self.convergence and not self.convergence.converged:
            return "unconverged MCMC"
        if self.splits_by_name:
            shares = (f"{_with_article(name)} in {count}" for name, count in self.splits_by_name.items())
            return f"{' and '.join(shares)} of its {sum(self.splits_by_name.values())} splits of the patients"
        return _with_article(self.name) if self.name else None

    def as_dict(self) -> dict[str, Any]:
        """Whatever applies, by name."""
        return {name: value for name, value in asdict(self).items() if value is not None}


def _with_article(method_name: str) -> str:
    return method_name if method_name.startswith(("MCMC", "Hotelling")) else f"the {method_name}"


@dataclass
class Observation:
    """One observer on the trials of one condition."""

    name: str
    ratings: Array
    """(trial, alternative), before any noise on the decision variable. The first alternative holds the signal."""
    correct: Array
    """Each trial's chance of a right choice."""
    estimates: Values = field(default_factory=dict)
    """(trial, alternative) for each parameter that the task asks for."""
    ideal: bool = False
    """Whether efficiency is measured against it: the ideal observer, or the lower bound that `method` names."""
    curve: TracedCurve | None = None
    template: Array | None = None
    detectability: DetectabilityMap | None = None
    formula_values: list[FormulaValue] = field(default_factory=list)
    method: Method = field(default_factory=Method)
    protocol_name: str | None = None
    """The NAME of its `[observers.NAME]` table, which `current_observations` fills in."""
    noise_sd: Array | None = None
    """The SD of that noise on each trial. Measures are averaged over it, so none is drawn."""
    marks: ObserverMarks | None = None
    """Its answers in a free-response study, where nothing else is scored."""

    def formula_value(self, measure: str) -> FormulaValue | None:
        """The value of a measure such as "snr", if it has a formula for this observer."""
        return next((value for value in self.formula_values if value.measure == measure), None)


@dataclass
class ObserverResult:
    """All that one `[observers.NAME]` table gave in one condition."""

    observations: list[Observation]
    notes: list[str] = field(default_factory=list)
    failed: bool = False
    """Whether it couldn't run. The notes then say why, and it is tried again next time."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    """Of the plug-ins that it ran, by name."""

    @property
    def awaits_learning(self) -> bool:
        """Whether it could do better with PyTorch, and so is run again once that is installed."""
        return any(observation.method.awaits_learning for observation in self.observations)
