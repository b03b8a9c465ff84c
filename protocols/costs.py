"""The `[costs]` table. Every kind becomes the same thing: Clarkson's matrix of four formulas."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array, Range
from readerlab.protocols.expression import Expression
from readerlab.protocols.section import Family, Length, NonNegative, Positive, about
from readerlab.protocols.signals import ABSENT_PREFIX


class Cost:
    """The cost of one outcome, as a function of the estimated and the true parameters."""

    def __init__(self, outcome: str, text: str) -> None:
        self.outcome = outcome
        try:
            self.formula = Expression(text)
        except InputError as error:
            raise InputError(f"{outcome}: {error}") from None
        self.variables = set(self.formula.names)
        if "distance" in self.variables:
            self.variables = self.variables - {"distance"} | {"estimate_x", "estimate_y", "true_x", "true_y"}
        self.estimated, self.true = (
            sorted(name.removeprefix(prefix) for name in self.variables if name.startswith(prefix))
            for prefix in ("estimate_", "true_")
        )

    def __call__(self, estimate: Mapping[str, Any], truth: Mapping[str, Any]) -> Array:
        """NaN exactly where a value that the formula needs is missing."""
        values = {f"estimate_{name}": np.asarray(estimate.get(name, np.nan), float) for name in self.estimated}
        values |= {f"true_{name}": np.asarray(truth.get(name, np.nan), float) for name in self.true}
        missing = np.zeros((), bool)
        for value in values.values():
            missing = missing | np.isnan(value)
        if "distance" in self.formula.names:
            values["distance"] = np.hypot(*(values[f"estimate_{axis}"] - values[f"true_{axis}"] for axis in "xy"))
        cost = np.broadcast_to(self.formula(values), missing.shape)
        if (broken := ~np.isfinite(cost) & ~missing).any():
            where = ", ".join(f"{k} = {np.broadcast_to(v, cost.shape)[broken][0]:g}" for k, v in values.items())
            raise InputError(
                f"The {self.outcome} cost '{self.formula.text}' is not finite{' at ' * bool(where)}{where}."
            )
        return np.where(missing, np.nan, cost) if missing.any() else cost

    def largest(self, ranges: Mapping[str, Range]) -> float:
        """The largest cost on a grid over the parameters' ranges, corners included."""
        names = [*self.estimated, *self.true]
        points = max(2, min(101, int(1e5 ** (1 / max(len(names), 1)))))
        axes = np.meshgrid(*(np.linspace(*ranges[name], points) for name in names), indexing="ij", sparse=True)
        split = len(self.estimated)
        estimate, truth = zip(self.estimated, axes[:split], strict=True), zip(self.true, axes[split:], strict=True)
        return float(self(dict(estimate), dict(truth)).max())


@dataclass(frozen=True)
class CostMatrix:
    """C00, C01, C10 and C11 of Clarkson (2019)."""

    true_negative: Cost
    false_negative: Cost
    false_positive: Cost
    true_positive: Cost
    settings: Costs
    estimate: tuple[str, ...]

    def __iter__(self) -> Iterator[Cost]:
        return iter((self.true_negative, self.false_negative, self.false_positive, self.true_positive))

    @property
    def unconditional(self) -> bool:
        """Whether this is application II, in which the absent class has parameters too."""
        return any(ABSENT_PREFIX in name for cost in self for name in cost.variables)

    def check_names(self, true_parameters: Collection[str] | None) -> None:
        """Each cost may use the estimate for the class decided on, and the truth of the image's real class."""
        truths = true_parameters if true_parameters is not None else {name for cost in self for name in cost.true}
        for cost, (says_absent, is_absent) in zip(self, ((1, 1), (1, 0), (0, 1), (0, 0)), strict=True):
            allowed = [f"estimate_{name}" for name in self.estimate if name.startswith(ABSENT_PREFIX) == says_absent]
            allowed += [f"true_{name}" for name in sorted(truths) if name.startswith(ABSENT_PREFIX) == is_absent]
            for name in sorted(cost.variables - set(allowed)):
                listed = name.startswith("estimate_") and name.removeprefix("estimate_") not in self.estimate
                hint = " An estimate must be listed in task.estimate." * listed
                raise InputError(f"costs: in the {cost.outcome} cost, {unknown('name', name, allowed)}{hint}")


class Costs(Family):
    """What each outcome costs."""

    default_kind: ClassVar[str] = "error"
    x_max: Positive | None = about(
        "Right edge of `common_area`. Default: the largest false-positive cost over the response ranges.", None
    )
    y_max: Positive | None = about("Application II's ceiling. Default: the largest false-negative cost.", None)

    def formulas(self, estimate: Sequence[str]) -> tuple[Any, Any, Any, Any]:
        """C00, C01, C10 and C11, as numbers or text."""
        raise NotImplementedError

    def matrix(self, estimate: Sequence[str] = ()) -> CostMatrix:
        c00, c01, c10, c11 = map(str, self.formulas(estimate))
        return CostMatrix(
            Cost("true_negative", c00),
            Cost("false_negative", c01),
            Cost("false_positive", c10),
            Cost("true_positive", c11),
            self,
            tuple(estimate),
        )

    def explanation(self) -> str:
        """The costs in words, for readers."""
        return "A miss, a false alarm and an inaccurate estimate each carry a cost."


class ErrorCosts(Costs):
    """A constant for each outcome."""

    kind: Literal["error"] = "error"
    c00: float = about("True negative.", 0.0)
    c01: float = about("False negative.", 1.0)
    c10: float = about("False positive.", 1.0)
    c11: float = about("True positive.", 0.0)

    def formulas(self, estimate: Sequence[str]) -> tuple[Any, Any, Any, Any]:
        if self.c10 <= self.c00:
            raise InputError("costs: a false positive (c10) must cost more than a true negative (c00).")
        return self.c00, self.c01, self.c10, self.c11

    def explanation(self) -> str:
        return "Every wrong decision counts the same."


class LocalisationCosts(Costs):
    """A hit is free within `radius` of the signal, and costs as much as a miss outside it."""

    kind: Literal["localisation"] = "localisation"
    radius: Length = about("Largest distance that counts as found.")
    c01: Positive = about("False negative.", 1.0)
    c10: Positive = about("False positive.", 1.0)

    def formulas(self, estimate: Sequence[str]) -> tuple[Any, Any, Any, Any]:
        if not {"x", "y"} <= set(estimate):
            raise InputError("costs: for localisation, both x and y must be listed in task.estimate.")
        return 0, self.c01, self.c10, f"{self.c01} * (distance > {self.radius})"

    def explanation(self) -> str:
        return f"A mark more than {self.radius:.3g} image pixels from the signal counts as a miss."


class QuadraticCosts(Costs):
    """Eq. 31 on the estimated parameters, or Eq. 72 where the absent class's are estimated too."""

    kind: Literal["quadratic"] = "quadratic"
    c00: NonNegative = about("Weight of a true negative's squared error (Eq. 72 only).", 1.0)
    c01: NonNegative = about("Weight of a false negative.", 1.0)
    c10: Positive = about("Weight of a false positive.", 1.0)
    c11: NonNegative = about("Weight of a true positive's squared error.", 1.0)

    def formulas(self, estimate: Sequence[str]) -> tuple[Any, Any, Any, Any]:
        phi = [name for name in estimate if name.startswith(ABSENT_PREFIX)]
        theta = [name for name in estimate if name not in phi]
        if not theta:
            raise InputError("costs: quadratic costs need at least one parameter in task.estimate.")

        def squares(weight: float, terms: list[str]) -> str:
            return f"{weight} * ({' + '.join(f'{term}^2' for term in terms)})" if terms else "0"

        return (
            squares(self.c00, [f"(estimate_{name} - true_{name})" for name in phi]),
            squares(self.c01, [f"estimate_{name}" for name in phi] + [f"true_{name}" for name in theta]),
            squares(self.c10, [f"estimate_{name}" for name in theta] + [f"true_{name}" for name in phi]),
            squares(self.c11, [f"(estimate_{name} - true_{name})" for name in theta]),
        )

    def explanation(self) -> str:
        return "An estimate costs the square of its error. Misses and false alarms cost more for larger values."


class ExpressionCosts(Costs):
    """Any arithmetic on `true_P`, `estimate_P` and `distance`, the error in position."""

    kind: Literal["expression"] = "expression"
    true_negative: str | float = about("C00.", 0.0)
    false_negative: str | float = about("C01, of the true parameters.", 1.0)
    false_positive: str | float = about("C10, of the estimate.", 1.0)
    true_positive: str | float = about("C11, of both.", 0.0)

    def formulas(self, estimate: Sequence[str]) -> tuple[Any, Any, Any, Any]:
        return self.true_negative, self.false_negative, self.false_positive, self.true_positive


AnyCosts = Annotated[SerializeAsAny[Costs], BeforeValidator(Costs.pick)]
