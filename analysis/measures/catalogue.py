"""The measures. To add one, write its kernel and register its definition here: nothing else knows measures by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from readerlab.analysis.measures import (
    afroc,
    binormal,
    detection,
    estimation,
    grading,
    operating_point,
    partial_roc,
    rb_eroc,
    risk,
)
from readerlab.analysis.measures.coefficients import COEFFICIENTS
from readerlab.analysis.measures.measure import (
    HIGHER,
    LOWER,
    Default,
    Description,
    IntervalKind,
    Measure,
    ScoringRules,
    StudyDesign,
    never,
)
from readerlab.analysis.measures.readings import Answers, Readings
from readerlab.analysis.measures.scales import DetectabilityScale
from readerlab.core.errors import unknown

WHY_COMMON_AREA = (
    "Rank by the common area, where less is better: it gives every curve the same width, "
    "whereas the other two areas also shrink when estimates are merely timid."
)

MEASURES: dict[str, Measure] = {measure.name: measure for measure in afroc.MEASURES}
"""By name, in the order in which results are given."""


def register(measure: Measure) -> Measure:
    """Add a measure to those that `score`, `plan` and the report know."""
    MEASURES[measure.name] = measure
    return measure


def _is_rating_model(readings: Readings) -> bool:
    """People keep the d' of their choices, since ties on a coarse rating scale would lower it."""
    rated_pairs = readings.rated and readings.alternatives == 2
    return readings.is_model and (rated_pairs or readings.alternative_ratings is not None)


def _if_both_classes(design: StudyDesign) -> Default:
    return Default.EXPECTED if design.has_present and design.has_absent else Default.ON_REQUEST


def _has_costs(design: StudyDesign) -> bool:
    if design.costs is None:
        return False
    return design.readings.alternatives == 2 or bool(design.costs.estimate)


def _area_default(design: StudyDesign) -> Default:
    if not _has_costs(design):
        return Default.ON_REQUEST
    # Without costs of its own, a task's areas only restate its accuracy, so nobody misses one.
    return Default.EXPECTED if design.rules.has_own_costs else Default.IF_POSSIBLE


def _box_note(rules: ScoringRules) -> str:
    if not rules.has_own_costs:
        return ""  # The three areas are then all the chance of an error.
    edges = " and ".join(f"{name} = {value:g}" for name, value in _box_settings(rules).items())
    return f"common_area is taken to {edges}. {WHY_COMMON_AREA}"


def _box_settings(rules: ScoringRules) -> dict[str, float]:
    if rules.box.y_max:
        return {"x_max": rules.box.x_max, "y_max": rules.box.y_max}
    return {"x_max": rules.box.x_max}


PC = register(
    Measure(
        name="pc",
        title="proportion correct",
        definition="The fraction of trials on which the image with the signal was chosen.",
        define=detection.proportion_correct,
        better=HIGHER,
        all_pairs=never,
        bounds=(0.0, 1.0),
        chance=lambda readings: 1 / readings.alternatives,
        below_chance="Check that right and wrong answers are not swapped.",
        default=lambda design: Default.EXPECTED if design.readings.paired else Default.ON_REQUEST,
    )
)

AUC = register(
    Measure(
        name="auc",
        title="ROC area",
        definition="The chance that an image with a signal is rated above one without.",
        define=detection.roc_area,
        better=HIGHER,
        bounds=(0.0, 1.0),
        chance=lambda readings: 0.5,
        below_chance="The rating scale may be reversed: a higher score must mean that the signal is more likely.",
        default=lambda design: Default.IF_POSSIBLE if design.readings.paired else _if_both_classes(design),
        takes=(Answers.DECISIONS, Answers.MARKS),
    )
)

DPRIME = register(
    Measure(
        name="dprime",
        title="d′",
        definition="The separation of two unit normal distributions that would give the same accuracy or ROC area.",
        define=detection.chance_of_right_choice,
        better=HIGHER,
        all_pairs=_is_rating_model,
        scale=DetectabilityScale(),
        bounds=(0.0, 1.0),
        interval=IntervalKind.TRANSFORMED,
        chance=lambda readings: 0.0,
        default=_if_both_classes,
    )
)

for _measure in (*operating_point.MEASURES, *partial_roc.MEASURES, *binormal.MEASURES):
    register(_measure)

LROC = register(
    Measure(
        name="lroc",
        title="LROC area",
        definition="The chance that an image with a signal is ranked above one without, and the signal is located.",
        define=detection.lroc_area,
        better=HIGHER,
        bounds=(0.0, 1.0),
        default=lambda design: Default.EXPECTED if "localized" in design.readings.extras else Default.IF_POSSIBLE,
    )
)

EROC = register(
    Measure(
        name="eroc",
        title="EROC area",
        definition="The mean utility of the estimate of a signal, counted when its image is ranked above one without.",
        define=detection.eroc_area,
        better=HIGHER,
        default=lambda design: Default.EXPECTED if "utility" in design.readings.extras else Default.ON_REQUEST,
    )
)

PENALTY = register(
    Measure(
        name="penalty",
        title="weighted 2AFC RB-EROC area",
        definition=(
            "Wrong choices, each weighted by what was at stake: "
            "the mean over all trials of wrong·α·β, where wrong is 1 for a wrong choice and 0 for a right one, "
            "α is what the false alarm would cost and β what the hit would have saved (Clarkson's Eq. 28)."
        ),
        define=rb_eroc.penalty,
        better=LOWER,
        interval=IntervalKind.SKEWED,
        default=_area_default,
    )
)

AREA = register(
    Measure(
        name="area",
        title="area under the cost curve",
        definition=(
            "The weighted area plus the mean of α times the hit's own cost: the whole area under the curve of "
            "the mean cost of images with a signal against that of images without (Clarkson's Eq. 27)."
        ),
        define=rb_eroc.area,
        better=LOWER,
        interval=IntervalKind.SKEWED,
        default=_area_default,
    )
)

COMMON_AREA = register(
    Measure(
        name="common_area",
        title="common area",
        definition="The area under the cost curve, continued flat to a right edge that all observers share.",
        define=rb_eroc.common_area,
        better=LOWER,
        interval=IntervalKind.SKEWED,
        default=_area_default,
        settings=_box_settings,
        note=_box_note,
    )
)

RISK = register(
    Measure(
        name="risk",
        title="risk",
        definition=(
            "The mean cost of an image at the stated prevalence, with a threshold chosen to make the cost of the "
            "other cases least, leaving out the image's own case or patient."
        ),
        define=risk.risk,
        better=LOWER,
        interval=IntervalKind.SKEWED,
        default=lambda design: Default.IF_POSSIBLE if _has_costs(design) else Default.ON_REQUEST,
        settings=lambda rules: {"prevalence": rules.prevalence},
    )
)


FAMILIES: dict[str, Callable[[str], Measure]] = {
    **estimation.FAMILIES,
    "grade": grading.mean_grade,
    "vgc": grading.vgc_area,
}
"""Measures of which there is one for each estimated parameter or ordinal question P, named FAMILY_P."""

EFFICIENCY = Description(
    name="efficiency",
    title="efficiency",
    definition="The square of an observer's d′ over the ideal observer's d′ on the same images.",
    better=HIGHER,
)
"""A ratio of two observers' measures, and so not itself the mean of a kernel."""


THRESHOLD = Description(
    name="threshold",
    title="threshold",
    definition="The signal level at which the psychometric function is halfway from its lower limit to its ceiling.",
    better=LOWER,
)
"""Fitted across signal levels, and so scored apart from the means of kernels."""


def describe(name: str) -> Description | None:
    """The title, definition and direction of a measure that `score` gives. None for any other name."""
    if name == EFFICIENCY.name:
        return EFFICIENCY
    if name == THRESHOLD.name:
        return THRESHOLD
    if name.startswith(f"{THRESHOLD.name}_"):
        percent = name.removeprefix(f"{THRESHOLD.name}_")
        definition = f"The signal level at which the psychometric function reaches {percent}%."
        return Description(name=name, title=f"threshold at {percent}%", definition=definition, better=LOWER)
    for family, member_for in FAMILIES.items():
        if name.startswith(f"{family}_"):
            return member_for(name.removeprefix(f"{family}_"))
    return MEASURES.get(name) or COEFFICIENTS.get(name)


def measures_for(parameters: Iterable[str], questions: Iterable[str] = ()) -> dict[str, Measure]:
    """Every measure by name, with each family's member for each of these estimated parameters and questions."""
    members = [member_for(parameter) for parameter in parameters for member_for in estimation.FAMILIES.values()]
    members += [grading.mean_grade(question) for question in questions]
    return MEASURES | {member.name: member for member in members}


def select(names: Iterable[str], measures: Mapping[str, Measure]) -> list[Measure]:
    """The measures that a user named. A family's name stands for all of its members."""
    chosen = {}
    for given in names:
        name = given.strip().lower().replace("-", "_")
        if name in FAMILIES:
            found = {key: measure for key, measure in measures.items() if key.startswith(f"{name}_")}
        else:
            found = {key: measure for key, measure in measures.items() if key == name}
        if not found:
            raise unknown("measure", name, [*measures, *COEFFICIENTS])
        chosen.update(found)
    return list(chosen.values())
