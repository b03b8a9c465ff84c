"""A whole protocol: its conditions, and what they have in common."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import Geometry
from readerlab.core.types import Range
from readerlab.protocols.backgrounds import AnyBackground, AnyNoise, Flat, PoissonNoise, RealBackground
from readerlab.protocols.costs import AnyCosts, CostMatrix, ErrorCosts
from readerlab.protocols.display import Display
from readerlab.protocols.fitting import Fitting, Simulation
from readerlab.protocols.imports import ImportedImages
from readerlab.protocols.observers import AnyObserver, Difficulty
from readerlab.protocols.priors import Prior
from readerlab.protocols.procedure import Procedure
from readerlab.protocols.section import Distance, FileRole, Positive, Section, about
from readerlab.protocols.signals import ABSENT_PREFIX, AnySignal
from readerlab.protocols.tasks import AnyTask, ForcedChoice, Task

Side = Annotated[int, Field(ge=1, le=limits.IMAGE_SIDE)]
DEFAULT_SIZE = (128, 128)


class Image(Section):
    """The pixel grid and the imaging system."""

    size: Annotated[tuple[Side, Side] | None, BeforeValidator(lambda v: (v, v) if isinstance(v, int) else v)] = about(
        "Rows and columns. Default: 128 by 128, or the size of imported images.", None
    )
    pixel_mm: Positive | None = about('Size of a pixel. With it, any length can be written as "1.5 mm".', None)
    blur: Distance = about("SD of the system's Gaussian blur, applied before noise.", 0.0, le=64)


class Condition(Section):
    """The tables that `[conditions.NAME]` and `[sweep]` can change."""

    image: Image = Image()
    background: AnyBackground = Flat()
    noise: Annotated[tuple[AnyNoise, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])] = ()
    signal: AnySignal | None = None
    absent_signal: AnySignal | None = None
    images: ImportedImages | None = None
    difficulty: Difficulty | None = None
    display: Display = Display()
    observers: dict[str, AnyObserver] = Field(default_factory=dict)
    task: AnyTask = ForcedChoice()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.images and (self.noise or self.background != Flat() or self.image.blur or self.difficulty):
            raise InputError(
                "[images] are used as they are, without [background], [noise], blur or [difficulty]. "
                'To insert signals into your images, use [background] with kind = "images".'
            )
        if sum(isinstance(noise, PoissonNoise) for noise in self.noise) > 1 or len(self.noise) > 8:
            raise InputError("noise: a mixture has at most 8 parts, and one Poisson part.")
        if isinstance(self.background, RealBackground) and bool(self.background.files) == bool(
            self.background.manifest
        ):
            raise InputError("background: give either 'files' or a 'manifest'.")
        if self.signal and self.signal.insertion == "multiplicative" and self.background == Flat() and not self.images:
            raise InputError("a multiplicative signal needs a background to multiply. Set background.level.")
        if self.absent_signal and self.task.alternatives > 2:
            raise InputError("[absent_signal] goes with pairs, not with more alternatives.")
        if self.difficulty and self.difficulty.observer not in self.observers:
            raise unknown("observer in [difficulty]", self.difficulty.observer, self.observers)
        if self.image.size or not self.uses_files:
            self._check_positions()
        return self

    def _check_positions(self) -> None:
        for name, prior in self.priors().items():
            if (axis := name.removeprefix(ABSENT_PREFIX)) in ("x", "y"):
                side = self.size[axis == "x"]
                low, high = prior.support
                if low < -0.5 or high > side:
                    raise InputError(
                        f"signal.{axis} reaches from {low:g} to {high:g}, outside the image's 0 to {side - 1}."
                    )

    @property
    def uses_files(self) -> bool:
        return self.images is not None or isinstance(self.background, RealBackground)

    @property
    def size(self) -> tuple[int, int]:
        return self.image.size or DEFAULT_SIZE

    @property
    def geometry(self) -> Geometry:
        """The grid of this condition's images."""
        pixel_mm = self.image.pixel_mm
        return Geometry(self.size, (pixel_mm,) * len(self.size) if pixel_mm else None)

    @property
    def zoom(self) -> int:
        room = 384 if self.task.alternatives == 2 else 256
        return self.display.zoom or max(1, min(8, room // max(self.size)))

    @property
    def pixels_per_degree(self) -> float:
        """Image pixels in one degree of the reader's view."""
        return self.display.viewing_distance_mm * math.radians(1) / (self.display.pixel_pitch_mm * self.zoom)

    def priors(self) -> dict[str, Prior]:
        """The priors of both classes' signals."""
        present = self.signal.priors(self.size) if self.signal else {}
        absent = self.absent_signal.priors(self.size) if self.absent_signal else {}
        return present | {ABSENT_PREFIX + name: prior for name, prior in absent.items()}

    def with_size(self, size: tuple[int, int]) -> Condition:
        sized = self.model_copy(update={"image": self.image.model_copy(update={"size": size})})
        sized._check_positions()
        return sized

    def with_contrast(self, factor: float) -> Condition:
        """The same condition with the signal's amplitude scaled, which settles any [difficulty]."""
        assert self.signal
        signal = self.signal.model_copy(update={"amplitude": self.signal.amplitude.scaled(factor)})
        return self.model_copy(update={"signal": signal, "difficulty": None})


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


@dataclass(frozen=True)
class Protocol:
    common: Common
    conditions: dict[str, Condition]
    swept: dict[str, dict[str, Any]]
    """For each condition of a sweep, the value of each swept key."""
    table: dict[str, Any]
    text: str | None
    folder: Path
    files: dict[str, FileRole]
    costed: tuple[str, ...] | None = None
    """The estimates that the costs use, where a study is rescored on fewer than were asked for."""

    @property
    def task(self) -> Task:
        """The task, which conditions share in all but its number of trials."""
        return next(iter(self.conditions.values())).task

    @property
    def costs(self) -> CostMatrix:
        return self.common.costs.matrix(self.costed or self.task.estimate)

    def condition(self, name: str | None) -> tuple[str, Condition]:
        """A condition and its name; the first by default."""
        name = next(iter(self.conditions)) if name is None else name
        if name not in self.conditions:
            raise unknown("condition", name, self.conditions)
        return name, self.conditions[name]

    def with_contrasts(self, factors: Mapping[str, float]) -> Protocol:
        return self.with_conditions({name: self.conditions[name].with_contrast(by) for name, by in factors.items()})

    def with_conditions(self, changed: Mapping[str, Condition]) -> Protocol:
        return replace(self, conditions={**self.conditions, **changed})

    def supports(self) -> dict[str, Range]:
        """The span of each true parameter over all conditions."""
        spans: dict[str, Range] = {}
        for condition in self.conditions.values():
            for name, prior in condition.priors().items():
                ends = (*prior.support, *spans.get(name, ()))
                spans[name] = min(ends), max(ends)
        return spans

    def response_ranges(self, supports: Mapping[str, Range]) -> dict[str, Range]:
        """The limits of each estimate, the same in every condition so that they hint at nothing."""
        ranges = dict(self.task.ranges)
        for name in [name for name in self.task.estimate if name in supports and name not in ranges]:
            bare, (low, high) = name.removeprefix(ABSENT_PREFIX), supports[name]
            if bare in ("x", "y"):
                ranges[name] = -0.5, max(condition.size[bare == "x"] for condition in self.conditions.values()) - 0.5
            elif bare in ("angle", "phase", "index") and low < high:
                ranges[name] = low, high
            else:
                ranges[name] = (min(0.0, 1.5 * low), max(0.0, 1.5 * high)) if low or high else (-1.0, 1.0)
        return ranges


def digest(*parts: Any) -> str:
    """A short hash of settings. Defaults are left out, so that a key added by a later release changes no hash."""

    def plain(value: Any) -> Any:
        return value.model_dump(exclude_defaults=True) if isinstance(value, Section) else value.tolist()

    return hashlib.sha256(json.dumps(parts, default=plain, sort_keys=True).encode()).hexdigest()[:20]
