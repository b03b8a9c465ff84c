"""The `[costs]` table. Every kind becomes the same thing: Clarkson's (2019) matrix of four formulas."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, SerializeAsAny

from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import PLANE_AXES, Geometry
from readerlab.protocols.angles import period_of
from readerlab.protocols.expression import Expression
from readerlab.protocols.outcome_cost import ESTIMATE, SQUARE_PIXELS, TRUE, Cost, Sides, unit_in_pixel_widths
from readerlab.protocols.questions import plain_word
from readerlab.protocols.section import Family, Length, NonNegative, Positive, about
from readerlab.protocols.signals import bare_name, is_absent, is_position


class PerOutcome(NamedTuple):
    """A number or some text for each outcome. These are C00, C01, C10 and C11, in that order."""

    true_negative: str | float
    false_negative: str | float
    false_positive: str | float
    true_positive: str | float


@dataclass(frozen=True)
class CostMatrix:
    """The cost of each outcome, as `Protocol.costs` gives it.

    Attributes
    ----------
    true_negative, false_negative, false_positive, true_positive : Cost
        C00, C01, C10 and C11 of Clarkson (2019). Call one with the estimates and the truth, each by parameter.
    settings : Costs
        The `[costs]` table.
    estimate : tuple of str
        The parameters whose estimates the costs may use.
    sides : dict of str to float
        A pixel's side along each axis, in pixel widths, with which errors in position are made physical.

    Examples
    --------
    >>> costs = QuadraticCosts(c11=2).matrix(["sigma"])
    >>> float(costs.true_positive({"sigma": 5}, {"sigma": 2}))
    18.0
    """

    true_negative: Cost
    false_negative: Cost
    false_positive: Cost
    true_positive: Cost
    settings: Costs
    estimate: tuple[str, ...]
    sides: Sides = field(hash=False)

    def on(self, geometry: Geometry) -> CostMatrix:
        """The same costs for images on another grid, such as one with thicker slices."""
        return self.settings.matrix(self.estimate, geometry)

    def __iter__(self) -> Iterator[Cost]:
        return iter((self.true_negative, self.false_negative, self.false_positive, self.true_positive))

    @property
    def unconditional(self) -> bool:
        """Whether this is application II, in which the absent class has parameters too."""
        return any(is_absent(name) for cost in self for name in cost.estimated + cost.true)

    def explanation(self) -> str:
        """The four costs in plain words, with their numbers, for readers and for a report."""
        words = self.settings.in_words(self.estimate)
        return (
            f"Missing a signal costs {words.false_negative}. "
            f"A false alarm, which is taking an image without the signal to have it, costs {words.false_positive}. "
            f"Finding the signal costs {words.true_positive}. "
            f"Rightly passing over an image without it costs {words.true_negative}."
        ) + self._units()

    def _units(self) -> str:
        """How steps along the other axes count, where they matter and are not a pixel's width."""
        needed = {bare_name(name) for cost in self for name in cost.estimated}
        steps = [
            f"one {word} counts as {self.sides[axis]:.3g} pixels"
            for axis, word in (("z", "slice"), ("y", "row"))
            if axis in needed and self.sides.get(axis, 1) != 1
        ]
        return f" In a distance, {' and '.join(steps)}." if steps else ""

    def check_names(self, true_parameters: Collection[str] | None) -> None:
        """Each cost may use the estimates for the class decided on, and the truth of the image's real class.

        With `true_parameters` of None, the truth is not known yet, and any parameter may have one.
        """
        if true_parameters is None:
            true_parameters = {name for cost in self for name in cost.true}
        truths = sorted(true_parameters)
        self._check_cost(self.true_negative, truths, says_absent=True, really_absent=True)
        self._check_cost(self.false_negative, truths, says_absent=True, really_absent=False)
        self._check_cost(self.false_positive, truths, says_absent=False, really_absent=True)
        self._check_cost(self.true_positive, truths, says_absent=False, really_absent=False)

    def _check_cost(self, cost: Cost, truths: list[str], says_absent: bool, really_absent: bool) -> None:
        allowed = [ESTIMATE + name for name in self.estimate if is_absent(name) == says_absent]
        allowed += [TRUE + name for name in truths if is_absent(name) == really_absent]
        strays = cost.variables - set(allowed)
        if not strays:
            return
        stray = min(strays)
        message = f"costs: in the {cost.outcome} cost, {unknown('name', stray, allowed)}"
        if stray.startswith(ESTIMATE) and stray.removeprefix(ESTIMATE) not in self.estimate:
            message += " An estimate must be listed in task.estimate."
        raise InputError(message)


class Costs(Family):
    """What each outcome costs."""

    default_kind: ClassVar[str] = "error"

    x_max: Positive | None = about(
        "Right edge of `common_area`. Default: the largest false-positive cost over the response ranges.", None
    )
    y_max: Positive | None = about("Application II's ceiling. Default: the largest false-negative cost.", None)

    def formulas(self, estimate: Sequence[str], sides: Sides) -> PerOutcome:
        """Each outcome's cost, as a number or an expression, where the parameters in `estimate` are estimated."""
        raise NotImplementedError

    def in_words(self, estimate: Sequence[str]) -> PerOutcome:
        """For each outcome, the end of a sentence such as "Missing a signal costs ...". By default, its formula."""
        return PerOutcome._make(_spoken_formula(formula) for formula in self.formulas(estimate, SQUARE_PIXELS))

    def matrix(self, estimate: Sequence[str] = (), geometry: Geometry | None = None) -> CostMatrix:
        """The formulas, checked and ready to evaluate. Distances are physical on `geometry`, in pixel widths."""
        sides = SQUARE_PIXELS
        if geometry:
            grid = geometry if geometry.has_depth else geometry.plane
            sides = dict(zip(grid.axes, grid.pixel_sides, strict=True))
        formulas = self.formulas(estimate, sides)._asdict()
        costs = {outcome: Cost(outcome, str(formula), sides) for outcome, formula in formulas.items()}
        return CostMatrix(**costs, settings=self, estimate=tuple(estimate), sides=sides)


class ErrorCosts(Costs):
    """A constant for each outcome."""

    kind: Literal["error"] = "error"
    c00: float = about("True negative.", 0.0)
    c01: float = about("False negative.", 1.0)
    c10: float = about("False positive.", 1.0)
    c11: float = about("True positive.", 0.0)

    def formulas(self, estimate: Sequence[str], sides: Sides) -> PerOutcome:
        if self.c10 <= self.c00:
            raise InputError("costs: a false positive (c10) must cost more than a true negative (c00).")
        return PerOutcome(self.c00, self.c01, self.c10, self.c11)


class LocalisationCosts(Costs):
    """A hit is free within `radius` of the signal, and costs as much as a miss outside it."""

    kind: Literal["localisation"] = "localisation"
    radius: Length = about("Largest distance that counts as found.")
    c01: Positive = about("False negative.", 1.0)
    c10: Positive = about("False positive.", 1.0)

    def formulas(self, estimate: Sequence[str], sides: Sides) -> PerOutcome:
        if not set(sides) <= set(estimate):
            axes = "both x and y" if len(sides) == len(PLANE_AXES) else "x, y and z"
            raise InputError(f"costs: for localisation, {axes} must be listed in task.estimate.")
        return PerOutcome(0, self.c01, self.c10, f"{self.c01} * (distance > {self.radius})")

    def in_words(self, estimate: Sequence[str]) -> PerOutcome:
        hit = (
            f"nothing if the mark is within {self.radius:.3g} image pixels of its centre. "
            f"A mark further away counts as a miss, and costs {_spoken_number(self.c01)}"
        )
        return super().in_words(estimate)._replace(true_positive=hit)


class QuadraticCosts(Costs):
    """Eq. 31 on the estimated parameters, or Eq. 72 where the absent class's are estimated too. Angles wrap."""

    kind: Literal["quadratic"] = "quadratic"
    c00: NonNegative = about("Weight of a true negative's squared error (Eq. 72 only).", 1.0)
    c01: NonNegative = about("Weight of a false negative.", 1.0)
    c10: Positive = about("Weight of a false positive.", 1.0)
    c11: NonNegative = about("Weight of a true positive's squared error.", 1.0)

    def formulas(self, estimate: Sequence[str], sides: Sides) -> PerOutcome:
        # In Eq. 72, θ is the parameters of the signal, and φ those of the absent class's.
        theta = [name for name in estimate if not is_absent(name)]
        phi = [name for name in estimate if is_absent(name)]
        if not theta:
            raise InputError("costs: quadratic costs need at least one parameter in task.estimate.")

        def terms(pattern: str, names: list[str]) -> list[str]:
            return [_in_pixel_widths(_wrapped(pattern.format(name), name), name, sides) for name in names]

        error = "(estimate_{0} - true_{0})"
        return PerOutcome(
            true_negative=_squares(self.c00, terms(error, phi)),
            false_negative=_squares(self.c01, terms("estimate_{}", phi) + terms("true_{}", theta)),
            false_positive=_squares(self.c10, terms("estimate_{}", theta) + terms("true_{}", phi)),
            true_positive=_squares(self.c11, terms(error, theta)),
        )

    def in_words(self, estimate: Sequence[str]) -> PerOutcome:
        theta = [name for name in estimate if not is_absent(name)]
        phi = [name for name in estimate if is_absent(name)]

        def terms(start: str, names: list[str]) -> list[str]:
            return [f"{start} {_spoken_parameter(name)}{_spoken_wrap(name)}" for name in names]

        missed = terms("the true", theta) + terms("the estimated", phi)
        imagined = terms("the estimated", theta) + terms("the true", phi)
        return PerOutcome(
            true_negative=_spoken_squares(self.c00, terms("the error in", phi)),
            false_negative=_spoken_squares(self.c01, missed),
            false_positive=_spoken_squares(self.c10, imagined),
            true_positive=_spoken_squares(self.c11, terms("the error in", theta)),
        )


class ExpressionCosts(Costs):
    """Any arithmetic on `true_P`, `estimate_P` and `distance`, the physical error in position."""

    kind: Literal["expression"] = "expression"
    true_negative: str | float = about("C00.", 0.0)
    false_negative: str | float = about("C01, of the true parameters.", 1.0)
    false_positive: str | float = about("C10, of the estimate.", 1.0)
    true_positive: str | float = about("C11, of both.", 0.0)

    def formulas(self, estimate: Sequence[str], sides: Sides) -> PerOutcome:
        return PerOutcome(self.true_negative, self.false_negative, self.false_positive, self.true_positive)


AnyCosts = Annotated[SerializeAsAny[Costs], BeforeValidator(Costs.pick)]


def _in_pixel_widths(term: str, parameter: str, sides: Sides) -> str:
    """A term of a parameter, in the units that all lengths share."""
    side = unit_in_pixel_widths(parameter, sides)
    return term if side == 1 else f"({side} * {term})"


def _wrapped(term: str, parameter: str) -> str:
    """An angle, or an error in one, taken the shorter way round."""
    period = period_of(parameter)
    return f"wrap({term}, {period})" if period else term


def _squares(weight: float, terms: list[str]) -> str:
    if not terms:
        return "0"
    squares = " + ".join(f"{term}^2" for term in terms)
    return f"{weight} * ({squares})"


def _spoken_squares(weight: float, terms: list[str]) -> str:
    if not terms or not weight:
        return "nothing"
    if len(terms) == 1:
        squares = f"the square of {terms[0]}"
    else:
        squares = f"the sum of the squares of {', '.join(terms[:-1])} and {terms[-1]}"
    return squares if weight == 1 else f"{weight:g} times {squares}"


def _spoken_number(cost: float) -> str:
    return f"{cost:g}" if cost else "nothing"


def _spoken_parameter(name: str) -> str:
    if is_position(name):
        return f"{bare_name(name)} {plain_word(name)}"
    return plain_word(name)


def _spoken_wrap(name: str) -> str:
    period = period_of(name)
    return f" (taken within ±{period // 2}°)" if period else ""


def _spoken_name(variable: str) -> str:
    if variable.startswith(ESTIMATE):
        return f"the estimated {_spoken_parameter(variable.removeprefix(ESTIMATE))}"
    if variable.startswith(TRUE):
        return f"the true {_spoken_parameter(variable.removeprefix(TRUE))}"
    return "the mark's distance from the signal"


def _spoken_formula(formula: str | float) -> str:
    if not isinstance(formula, str):
        return _spoken_number(formula)
    expression = Expression(formula)
    if not expression.names:
        return _spoken_number(float(expression({})))
    return expression.in_words({name: _spoken_name(name) for name in expression.names})
