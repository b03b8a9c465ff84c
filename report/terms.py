"""What the report and the terminal call each measure, and how they explain it to a newcomer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from readerlab.analysis.measures.catalogue import FAMILIES, WHY_COMMON_AREA, describe
from readerlab.analysis.measures.coefficients import COEFFICIENTS

PREDICTED = "predicted_"
"""Starts the name of a measure that a fitted observer predicts."""
OBSERVED = "observed_"
"""Starts the name of the readers' own score, beside such a prediction."""
COST_AREAS = ("penalty", "area", "common_area")
_FITTED_FAMILIES = ("scatter", "weight", "heldout", "predicted", "observed")
"""Those of `fit`. The families of `score` are in the catalogue."""

COST_CURVE = (
    "Each answer has a cost: for a miss, for a false alarm, or for an error in describing the signal. As an observer "
    "calls more images positive, it pays less on images with a signal and more on images without. The one mean cost "
    "against the other is its cost curve, or RB-EROC curve (risk-based estimation receiver operating characteristic)."
)
FIXED_ESTIMATOR = (
    "The ideal observer changes its estimates as it grows more willing to call an image positive. This companion "
    "gives one estimate for each image, as a reader must, and then decides as well as can be."
)
ADVICE = {"common_area": WHY_COMMON_AREA, "efficiency": "At 1, no information is wasted."}
"""What the report adds to a measure's definition."""


class _Term(NamedTuple):
    title: str
    definition: str = ""


_TERMS = {
    "snr": _Term("SNR", "The signal-to-noise ratio of a model's ratings, from a formula rather than from the trials."),
    "channel_snr": _Term("channel SNR", "The SNR that the model's channels allow, from its training images."),
    "expected_pc": _Term("expected proportion correct"),
    "width": _Term("width", "The span of levels over which the psychometric function makes 5% to 95% of its rise."),
    "guess": _Term("guess rate", 'The rate of "yes" to the weakest signals.'),
    "internal_noise": _Term(
        "internal noise", "The SD of the reader's own noise, as a multiple of the SD that the images cause."
    ),
    "lapse": _Term(
        "lapse rate",
        "For a fitted observer, the fraction of trials on which the reader guesses. For a psychometric function, how "
        "far its ceiling lies below 1.",
    ),
    "side_bias": _Term("side bias", "A leaning towards the right or second image, in SDs. At 0 there is none."),
    "scale": _Term("channel scale", "How many times wider the fitted channels are than the protocol's."),
    "stray": _Term("rate of random estimates", "The fraction of estimates that have nothing to do with the image."),
    "search_noise": _Term(
        "noise in choosing a place",
        "How readily the reader marks a less suspicious place than the model's best. At 0 they never do.",
    ),
    "pointing": _Term("scatter of marks", "The SD of a mark about the place that the reader meant, in pixels."),
    "kappa": _Term(
        "agreement with the model",
        "Cohen's kappa for which trials were right: 0 is what accuracy alone would give, and 1 is complete agreement.",
    ),
    "double_pass_kappa": _Term("agreement with oneself", "Cohen's kappa between two readings of the same trials."),
    "double_pass_agreement": _Term("repeats answered alike"),
    "double_pass_noise": _Term("internal noise from repeats", "Found from repeated trials alone, with no model."),
    "internal_noise_by_model": _Term("pooled internal noise", "The noise that a model needs to match all the readers."),
    "loglik": _Term("log likelihood"),
    "aic": _Term("AIC"),
    "heldout_loglik": _Term(
        "held-out log likelihood per trial",
        "How well a model predicts choices that it was not fitted to. Higher is better, and 0 is perfect.",
    ),
    "heldout_accuracy": _Term("held-out accuracy", "The fraction of choices that weights fitted without them predict."),
    "heldout_pc_error": _Term("held-out error in proportion correct"),
    "heldout_condition_loglik": _Term("log likelihood per trial in held-out conditions"),
    "heldout_condition_pc_error": _Term("error in proportion correct in held-out conditions"),
}
"""For results that come from a formula or a fit. The measures of `score` describe themselves."""


def _term(measure: str) -> _Term:
    description = describe(measure)
    if description:
        return _Term(description.title, description.definition)
    if measure.startswith("scatter_"):
        parameter = measure.removeprefix("scatter_")
        return _Term(f"scatter of {parameter}", f"The SD of the reader's estimate of {parameter} about the model's.")
    return _TERMS.get(measure, _Term(measure.replace("_", " ")))


def measure_title(measure: str) -> str:
    """A measure's name in words."""
    for prefix in (PREDICTED, OBSERVED):
        if measure.startswith(prefix):
            return f"{prefix.removesuffix('_')} {measure_title(measure.removeprefix(prefix))}"
    return _term(measure).title


def titled(measure: str) -> str:
    """A measure's name in a sentence. A symbol takes no article, and nor does a name such as "Cohen's kappa"."""
    title = measure_title(measure)
    return title if measure in ("dprime", "cohen_kappa", "fleiss_kappa") else f"the {title}"


def with_titles(note: str, measures: Iterable[str]) -> str:
    """A note with these measures named in words. For the terminal, it gives their keys in backticks."""
    for measure in measures:
        note = note.replace(f"`{measure}`", titled(measure))
    return note


def mean_title(measure: str) -> str:
    """The name of a measure's mean over readers. Agreement is among them already, and a mean score is a mean."""
    title = measure_title(measure)
    return title if measure in COEFFICIENTS or title.startswith("mean ") else f"mean {title}"


def measure_definition(measure: str) -> str:
    """What a measure means. It is empty where the title says it all."""
    return _term(measure).definition


def measure_family(measure: str) -> str:
    """The name that stands for a measure and its like, as "bias" does for bias_x. Most measures stand alone."""
    for family in (*FAMILIES, *_FITTED_FAMILIES):
        if measure.startswith(f"{family}_"):
            return family
    return measure


def more_is_better(measure: str) -> bool:
    """False for a cost or an error."""
    description = describe(measure)
    return description is None or description.better >= 0
