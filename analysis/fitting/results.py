"""What `fit` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from readerlab.analysis.fitting.model import FittedModel
from readerlab.analysis.results import Results
from readerlab.core.geometry import Position
from readerlab.core.types import Array

FREE_TEMPLATE = "free radial template"
"""The name of the free template among the models."""
MERIT_MEASURES = (
    "internal_noise_by_model",
    "loglik",
    "aic",
    "heldout_loglik",
    "heldout_pc_error",
    "heldout_condition_loglik",
    "heldout_condition_pc_error",
)
"""The measures that each model has under its own name."""


@dataclass(frozen=True)
class Merit:
    """How well one model explains the readers.

    Attributes
    ----------
    name : str
        The observer's name in the protocol, or "free radial template".
    description : str
        What it is, such as "the signal as a template".
    parameters : int
        How many parameters were fitted to the choices, over all readers.
    log_likelihood : float
        Of all the choices, at its maximum.
    aic : float
        Akaike's criterion, for which lower is better. It covers any estimates as well as the choices, and is NaN
        for a model that can't explain estimates where another can.
    heldout_log_likelihood : float or None
        Of all the choices, each under a fit to other cases. Scores without trials have none.
    internal_noise : float
        The noise that this model needs, for all readers pooled. It is NaN where the data leave it open.
    beats_chance : bool or None
        Whether the model tells which trials were right better than chance does. It is None where that can't be
        tested: for scores, for the free template, and for a study's own trials if they are too few or too easy.
    """

    name: str
    description: str
    parameters: int
    log_likelihood: float
    aic: float
    heldout_log_likelihood: float | None
    internal_noise: float
    beats_chance: bool | None


@dataclass(frozen=True)
class Verdict:
    """Which observer predicts held-out choices best. `str` gives it as a sentence.

    Attributes
    ----------
    best : str
        The observer with the highest held-out log likelihood. The sentence calls it best only if none is `close`.
    close : tuple of str
        The observers that the data can't tell from it.
    beaten : tuple of str
        The observers that are clearly worse.
    beats_chance : bool
        False if `best` agrees with the readers no better than chance, in which case it beats no other.
    """

    best: str
    close: tuple[str, ...]
    beaten: tuple[str, ...]
    beats_chance: bool

    def __str__(self) -> str:
        if not self.beats_chance:
            return (
                f"No observer is called best: the trials don't show that the likeliest, {self.best}, agrees with the "
                "readers beyond chance on which of them were right."
            )
        if not self.close and not self.beaten:
            return f"{self.best} is the only observer that was fitted."
        if not self.close:
            return f"Of the observers, {self.best} predicts held-out choices best, and clearly so."
        sentence = (
            f"No observer is called best: held-out choices can't tell {self.best} from {' or '.join(self.close)}."
        )
        if self.beaten:
            sentence += f" {self.best} clearly beats {', '.join(self.beaten)}."
        return sentence


@dataclass(frozen=True)
class FreeTemplateVerdict:
    """How the free radial template compares with the observers on held-out choices.

    Attributes
    ----------
    better_than, close_to, worse_than : tuple of str
        The observers that it clearly beats, that the data can't tell from it, and that clearly beat it.
    sentence : str
        The same in words, with the log likelihoods.
    """

    better_than: tuple[str, ...]
    close_to: tuple[str, ...]
    worse_than: tuple[str, ...]
    sentence: str


@dataclass(frozen=True, repr=False)
class ReaderTemplate:
    """Two pictures of the weight that a reader gives to each pixel, each on an arbitrary scale.

    Attributes
    ----------
    classification_image : ndarray
        The covariance of being right with the difference between the two images.
    regression : ndarray
        From a ridge probit regression on Laguerre-Gauss channels.
    """

    classification_image: Array
    regression: Array

    def __repr__(self) -> str:
        return f"<ReaderTemplate: classification_image and regression, of shape {self.regression.shape}>"


@dataclass(frozen=True, repr=False)
class ConditionTemplates:
    """The templates recovered in one condition.

    Attributes
    ----------
    centre : tuple of float
        The signal's place, as (row, column) or (slice, row, column).
    together : ReaderTemplate
        Of all readers together, or of the only one.
    readers : dict of ReaderTemplate
        Of each reader with enough trials and errors, where there are several readers.
    radial : ndarray
        The free radial template, as an image.
    """

    centre: Position
    together: ReaderTemplate
    readers: dict[str, ReaderTemplate]
    radial: Array

    def __repr__(self) -> str:
        readers = ", ".join(self.readers) or "none"
        return f"<ConditionTemplates of shape {self.radial.shape}: together, radial, and readers ({readers})>"


@dataclass(frozen=True)
class FitMethod:
    """What was fitted, and to what.

    Attributes
    ----------
    data : {"choices", "scores"}
        Whether the fit was to single trials, or to a score for each condition.
    readers, trials : int
        How many there were in all. Scores have no readers.
    simulated : bool
        Whether the readers are simulated.
    observers : tuple of str
        The observers that were fitted.
    noise : dict of str
        Where each observer's internal noise enters: "decision", or a kind of channel noise.
    tuned : tuple of str
        The observers whose channel width or eye filter was fitted too.
    lapse, side_bias, estimates : bool
        Whether a lapse rate, a preference for one side and the readers' estimates were fitted.
    folds : int
        The number of parts into which the cases were split for the held-out comparison, or 0.
    rings : int
        The most rings that the free radial template has in any condition, or 0 if there is none.
    """

    data: Literal["choices", "scores"]
    readers: int
    trials: int
    simulated: bool
    observers: tuple[str, ...]
    noise: dict[str, str]
    tuned: tuple[str, ...]
    lapse: bool = False
    side_bias: bool = False
    estimates: bool = False
    folds: int = 0
    rings: int = 0


@dataclass(repr=False)
class FitResults(Results):
    """Observers fitted to readers.

    Attributes
    ----------
    results : DataFrame
        The best observer's parameters and predictions, and every model's merits with its name as the `reader`.
    differences : DataFrame
        The best observer's lead over each other model, in held-out log likelihood per trial.
    notes : list of str
        What the user should know, the two verdicts included.
    best : str or None
        The observer that ranks first, and whose parameters are given, unless it agrees with the readers no better than
        chance. `verdict` says whether its lead is clear.
    merits : list of Merit
        Each observer's, best first, and then the free radial template's.
    verdict : Verdict or None
        Which observers the best one clearly beats. Only a fit to trials has one.
    free_template : FreeTemplateVerdict or None
        How the observers compare with a free radial template, where the signal's place is known.
    templates : dict of ConditionTemplates
        The readers' templates, for each condition with enough trials about a signal at a known place.
    method : FitMethod or None
        What was fitted. A table without images has none.
    models : dict of FittedModel
        The observers that describe the readers, in the form that is saved.
    files : list of Path
        Where they were saved.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"amplitude": 5, "sigma": 2}}
    >>> study = api.stimuli(protocol | {"task": {"trials": 200}}, "study")
    >>> readers = api.simulate(study, readers=1)
    >>> [merit.name for merit in api.fit(study).merits]
    ['cho', 'free radial template']
    """

    best: str | None = None
    merits: list[Merit] = field(default_factory=list)
    verdict: Verdict | None = None
    free_template: FreeTemplateVerdict | None = None
    templates: dict[str, ConditionTemplates] = field(default_factory=dict)
    method: FitMethod | None = None
    models: dict[str, FittedModel] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
