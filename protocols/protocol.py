"""A whole protocol: its conditions, and what they have in common."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Range
from readerlab.protocols.condition import Condition, ImageSettings, with_noise_paired
from readerlab.protocols.costs import AnyCosts, CostMatrix, ErrorCosts
from readerlab.protocols.factors import Factors, Level, factor_table
from readerlab.protocols.fitting import Fitting, Simulation
from readerlab.protocols.procedure import Procedure
from readerlab.protocols.section import FileRole, LoadingContext, Section, about, validate
from readerlab.protocols.signals import bare_name, is_position
from readerlab.protocols.sweeps import ConditionRecipe, condition_recipes
from readerlab.protocols.tables import check_name, merged, respelled
from readerlab.protocols.tasks import Task

_NO_NATURAL_ZERO = ("angle", "phase", "index")
"""Parameters whose answers span just their prior. Answers for the others start at 0."""
_HEADROOM = 1.5
"""How far past its prior an answer may go, as a factor."""


class Common(Section):
    """The keys that hold for a whole study."""

    name: str = about("Title of the study.", "study", max_length=limits.NAME_CHARACTERS)
    description: str = about("A line for the report.", "", max_length=3000)
    seed: int = about("Fixes every random draw.", 0, ge=0, lt=2**63)
    share: tuple[Literal["background", "signal", "noise"], ...] = about(
        "Random draws that case i has in every condition, which pairs the comparison. `[]` makes them independent.",
        ("background", "signal"),
    )
    costs: AnyCosts = ErrorCosts()
    procedure: Procedure = Procedure()
    simulation: Simulation = Simulation()
    fit: Fitting = Fitting()


@dataclass(frozen=True, repr=False)
class Protocol:
    """A checked description of a study, as `load_protocol` returns it.

    Attributes
    ----------
    common : Common
        What holds for the whole study: `name`, `description`, `seed`, `share`, `costs`, `procedure`, `simulation`
        and `fit`.
    conditions : dict of str to Condition
        Each condition by name, with every table filled in: `image`, `background`, `noise`, `signal` and so on.
    swept : dict of str to dict
        For each condition of a sweep, the value of each swept key.
    factors : dict of str to dict
        For each condition, the level of each factor: those that it states, and the swept keys. Every condition has
        every factor, whose levels are all numbers or all text. It is empty if the protocol has no factors.
    table : dict
        The protocol as it was written, with its keys in their one spelling.
    text : str or None
        The TOML text, if the protocol came from a file.
    folder : pathlib.Path
        Where its file names start.
    files : dict of str to str
        The file names that it uses, each with how a study keeps that file.
    costed : tuple of str or None
        The estimates that the costs use, where a study is rescored on fewer than were asked for.

    Examples
    --------
    >>> protocol = Protocol.from_table({"signal": {"sigma": 2}, "noise": {"sigma": 10}})
    >>> protocol.with_table(protocol.table | {"sweep": {"noise.sigma": [10, 20]}})
    <Protocol 'study' with conditions 'noise.sigma=10', 'noise.sigma=20'>
    """

    common: Common
    conditions: dict[str, Condition]
    swept: dict[str, dict[str, Any]]
    factors: Factors
    table: dict[str, Any]
    text: str | None
    folder: Path
    files: dict[str, FileRole]
    costed: tuple[str, ...] | None = None

    @classmethod
    def from_table(cls, table: Mapping[str, Any], folder: Path = Path(), text: str | None = None) -> Protocol:
        """Check a protocol's tables, and make its conditions.

        Parameters
        ----------
        table : mapping
            The protocol, with the keys of a TOML file.
        folder : pathlib.Path, default: the current folder
            Where its file names start.
        text : str, optional
            The TOML text that `table` was read from.

        Returns
        -------
        Protocol
        """
        spelled_table = respelled(table)
        _check_top_level_keys(spelled_table)
        context = LoadingContext(folder.absolute())

        base = _keys_of(Condition, spelled_table)
        recipes = condition_recipes(spelled_table)
        conditions = with_noise_paired({recipe.name: _make_condition(base, recipe, context) for recipe in recipes})
        swept = {recipe.name: recipe.swept for recipe in recipes if recipe.swept}
        factors = factor_table({recipe.name: recipe.levels for recipe in recipes})

        if len({condition.image.pixel_mm for condition in conditions.values()}) > 1:
            context.pixel_mm = None  # A cost in mm would differ between conditions.
        common = validate(Common, _keys_of(Common, spelled_table), context)

        protocol = cls(common, conditions, swept, factors, spelled_table, text, context.folder, context.files)
        costs = protocol.costs
        for condition in conditions.values():
            _check_parameter_names(condition, costs.on(condition.geometry))
            _check_observer_names(condition, common)
            _check_procedure(condition, common.procedure)
        return protocol

    def __repr__(self) -> str:
        shown = [repr(name) for name in self.conditions][:4]
        if len(self.conditions) > len(shown):
            shown.append(f"and {len(self.conditions) - len(shown)} more")
        return f"<Protocol {self.common.name!r} with conditions {', '.join(shown)}>"

    @property
    def task(self) -> Task:
        """The task, which conditions share in all but its number of trials."""
        _, first = self.condition(None)
        return first.task.on_axes(first.geometry.axes)

    @property
    def costs(self) -> CostMatrix:
        """The cost of each outcome, as a function of the estimated and the true parameters.

        It is for the first condition's pixels. `costs.on(condition.geometry)` suits any other's.
        """
        _, first = self.condition(None)
        return self.common.costs.matrix(self.costed or self.task.estimate, first.geometry)

    def condition(self, name: str | None) -> tuple[str, Condition]:
        """The name and the settings of a condition, or of the first one if `name` is None."""
        if name is None:
            name = next(iter(self.conditions))
        if name not in self.conditions:
            raise unknown("condition", name, self.conditions)
        return name, self.conditions[name]

    def with_table(self, table: Mapping[str, Any]) -> Protocol:
        """The protocol that a changed `table` describes, whose file names start where this one's do.

        It is made afresh, so changes that are not in the table, such as solved contrasts, don't carry over.
        """
        return Protocol.from_table(table, self.folder)

    def with_contrasts(self, factors: Mapping[str, float]) -> Protocol:
        """The same protocol with the signal's amplitude scaled by a factor in each named condition."""
        scaled = {name: self.conditions[name].with_contrast(factor) for name, factor in factors.items()}
        return self.with_conditions(scaled)

    def with_conditions(self, changed: Mapping[str, Condition]) -> Protocol:
        """The same protocol with some conditions replaced. Its `table` stays as it was written."""
        return replace(self, conditions={**self.conditions, **changed})

    def supports(self) -> dict[str, Range]:
        """The span of each true parameter over all conditions."""
        spans: dict[str, Range] = {}
        for condition in self.conditions.values():
            for name, prior in condition.priors().items():
                ends = prior.support + spans.get(name, ())
                spans[name] = min(ends), max(ends)
        return spans

    def response_ranges(self, supports: Mapping[str, Range]) -> dict[str, Range]:
        """The limits of each estimate, given the true parameters' spans.

        They are the same in every condition, so that they hint at nothing.
        """
        ranges = dict(self.task.ranges)
        for name in self.task.estimate:
            if name in supports and name not in ranges:
                ranges[name] = self._default_range(bare_name(name), *supports[name])
        return ranges

    def _default_range(self, parameter: str, low: float, high: float) -> Range:
        grids = [condition.geometry for condition in self.conditions.values()]
        if parameter in grids[0].axes:
            return -0.5, max(grid.length(parameter) for grid in grids) - 0.5
        if parameter in _NO_NATURAL_ZERO and low < high:
            return low, high
        if low == high == 0:
            return -1.0, 1.0
        return min(0.0, _HEADROOM * low), max(0.0, _HEADROOM * high)


def _keys_of(section: type[Section], table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key in section.model_fields}


def _check_top_level_keys(table: dict[str, Any]) -> None:
    if not table:
        raise InputError("the protocol is empty.")
    known = [*Common.model_fields, *Condition.model_fields, "conditions", "factors", "sweep"]
    strays = [key for key in table if key not in known]
    if strays:
        raise unknown("key", strays[0], known)


def _make_condition(base: dict[str, Any], recipe: ConditionRecipe, context: LoadingContext) -> Condition:
    check_name("condition", recipe.name)
    try:
        table = base
        for change in recipe.changes:
            _check_change(change)
            table = merged(table, change)
        table = _with_levels_selected(table, recipe.levels)
        context.pixel_mm = _pixel_mm(table)
        return validate(Condition, table, context)
    except InputError as error:
        if not any(recipe.changes):
            raise  # The mistake is in the base tables.
        raise InputError(f"in condition '{recipe.name}', {error}") from None


def _with_levels_selected(table: dict[str, Any], levels: Mapping[str, Level]) -> dict[str, Any]:
    """The factors that choose a condition's files have its levels, which thereby become part of its design."""
    for key in ("images", "background"):
        files = table.get(key)
        if isinstance(files, dict) and isinstance(files.get("factors"), list):
            selected = {name: level for name, level in levels.items() if name in files["factors"]}
            table = merged(table, {key: {"select": selected}})
    return table


def _pixel_mm(table: dict[str, Any]) -> float | tuple[float, ...] | None:
    """A condition's pixel size. It is checked first and alone, since the other lengths are converted with it."""
    image = table.get("image")
    if not isinstance(image, dict) or "pixel_mm" not in image:
        return None
    return validate(ImageSettings, {"pixel_mm": image["pixel_mm"]}).pixel_mm


def _check_change(change: Any) -> None:
    if not isinstance(change, dict):
        raise InputError("expected a table of changes.")
    task = change.get("task", {})
    if not isinstance(task, dict):
        raise InputError("task: expected a table.")
    study_wide = [key for key in change if key in Common.model_fields] + [key for key in task if key != "trials"]
    if study_wide:
        raise InputError(f"'{study_wide[0]}' holds for the whole study, so that its conditions can be compared.")


def _check_parameter_names(condition: Condition, costs: CostMatrix) -> None:
    if condition.signal is None or condition.images:
        # Imported images bring their true parameters with them, which are checked once they are read.
        costs.check_names(None)
        return
    priors = condition.priors()
    # A picture's index gets its prior only when the pictures are read.
    parameters = [*priors, "index"]
    strays = [name for name in condition.task.estimate if name not in parameters]
    if strays:
        raise unknown("parameter in task.estimate", strays[0], priors)
    costs.check_names(parameters)


def _check_observer_names(condition: Condition, common: Common) -> None:
    for name in condition.observers:
        check_name("observer", name)
    for wanted in (*common.fit.observers, common.simulation.observer):
        if wanted is not None and wanted not in condition.observers:
            raise unknown("observer", wanted, condition.observers)


def _check_procedure(condition: Condition, procedure: Procedure) -> None:
    if procedure.cues and condition.signal:
        priors = condition.signal.priors(condition.geometry)
        if any(prior.is_continuous for name, prior in priors.items() if is_position(name)):
            raise InputError("procedure.cues needs a signal at a fixed position, or at a choice of positions.")
    if procedure.adaptive and (condition.images or not condition.task.asks_choice):
        raise InputError("procedure.adaptive needs forced choices and a signal that readerlab inserts.")


def digest(*parts: Any) -> str:
    """A short hash of settings and arrays. Defaults are left out, so that a key added later changes no hash."""

    def as_json(value: Any) -> Any:
        return value.model_dump(exclude_defaults=True) if isinstance(value, Section) else value.tolist()

    return hashlib.sha256(json.dumps(parts, default=as_json, sort_keys=True).encode()).hexdigest()[:20]
