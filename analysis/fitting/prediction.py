"""A fitted observer as a readable file, and what it predicts for any condition."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import tomli_w
from pydantic import model_validator

from readerlab.analysis.fitting.choices import NEUTRAL, Features
from readerlab.analysis.fitting.likelihood import Point
from readerlab.analysis.fitting.pointing import Pointing, is_position
from readerlab.analysis.inference.intervals import Z
from readerlab.analysis.measures.catalogue import MEASURES, Setting
from readerlab.analysis.measures.outcomes import Unavailable, common_box
from readerlab.analysis.measures.readings import Readings, Side
from readerlab.analysis.observations import Observation, Outcome
from readerlab.api.fitting.features import SCALES, features_of, takes_channel_noise
from readerlab.core import limits
from readerlab.core.arrays import prefixed
from readerlab.core.disk import write_whole
from readerlab.core.errors import InputError
from readerlab.core.seeds import stream
from readerlab.core.text import read_text
from readerlab.core.types import Array, Values
from readerlab.protocols.loading import validate
from readerlab.protocols.observers import AnyObserver, FittedSettings, LinearSettings
from readerlab.protocols.section import Section
from readerlab.study.folder import Study

_DRAWS = 100
_HEADER = """# An observer fitted to readers by `readerlab fit`. To use it in a protocol:
#   [observers.NAME]
#   kind = "fitted"
#   file = "this file"
# `covariance` is of the parameters listed in `uncertain`; of their logarithms, for all but lapse and the biases.

"""


def on_log_scale(name: str) -> bool:
    return name in ("internal_noise", "scale", "search_noise", "pointing", "stray") or name.startswith("scatter_")


class FittedModel(Section):
    format: Literal[1] = 1
    fitted_to: str
    noise: Literal["decision", "uniform", "variance", "covariance"]
    uncertain: list[str]
    covariance: list[list[float]]
    parameters: dict[str, float]
    observer: AnyObserver

    @model_validator(mode="after")
    def _complete(self) -> Self:
        square = {len(self.covariance), *map(len, self.covariance)} == {len(self.uncertain)}
        positive = all(value > 0 for name, value in self.parameters.items() if on_log_scale(name))
        named = {"internal_noise", *self.uncertain} <= set(self.parameters)
        if not (square and positive and named and isinstance(self.observer, LinearSettings)):
            raise InputError("its observer, parameters and covariance don't fit together.")
        return self

    def save(self, path: Path) -> None:
        write_whole(path, _HEADER + tomli_w.dumps({"format": 1} | self.model_dump(exclude_defaults=True, mode="json")))

    @classmethod
    def load(cls, path: Path) -> FittedModel:
        text = read_text(path, limits.PROTOCOL_BYTES)
        try:
            return validate(cls, tomllib.loads(text))
        except ValueError as error:
            raise InputError(f"{path} is not a fitted observer: {error}") from None

    @property
    def point(self) -> Point:
        return NEUTRAL | self.parameters

    def draws(self, rng: np.random.Generator) -> Iterator[Point]:
        for shifts in rng.multivariate_normal(
            np.zeros(len(self.uncertain)), self.covariance, _DRAWS, check_valid="ignore"
        ):
            point = self.point
            for name, shift in zip(self.uncertain, shifts, strict=True):
                point[name] = point[name] * np.exp(np.clip(shift, -5, 5)) if on_log_scale(name) else point[name] + shift
            rates = {name: float(np.clip(point[name], 0, 0.99)) for name in ("lapse", "stray") if name in point}
            yield point | rates | {"scale": float(np.clip(point["scale"], *SCALES))}


def _chance(features: Features, point: Point) -> Array:
    """With the signal equally often on each side."""
    return (features.chance_correct(point, 1.0) + features.chance_correct(point, -1.0)) / 2


def _pointing(study: Study, features: Features, point: Point) -> Pointing:
    known = {
        name: span
        for name, span in study.response_ranges.items()
        if ("pointing" if is_position(name) else f"bias_{name}") in point
    }
    return Pointing(features.answers, known)


def predictions(study: Study, condition: str, model: FittedModel, features: Features) -> list[dict[str, Any]]:
    """`predicted_pc` and `predicted_common_area`, with intervals for the parameters and for the sample of cases."""
    rng, truth, costs = stream(study.record.seed, "prediction", condition), study.truth(condition), study.protocol.costs
    pointing, cases = _pointing(study, features, model.point), np.arange(study.trials(condition))

    def readings(point: Point) -> Readings:
        estimates: Values = pointing.draw(point, rng)
        present, absent = (
            Side(cases, None, {name: values[:, side] for name, values in estimates.items()}, truth) for side in (0, 1)
        )
        extras = {"alternatives": np.array([study.protocol.task.alternatives])}
        return Readings("", "observer", condition, present, absent, _chance(features, point), extras)

    central, varied = [readings(model.point) for _ in range(20)], [readings(point) for point in model.draws(rng)]
    setting, rows = Setting(costs, common_box(central, costs, study.supports | study.response_ranges)), []
    for name in ("pc", "common_area") if study.protocol.task.estimate else ("pc",):
        try:
            kernels = [[MEASURES[name].kernel(own, setting) for own in group] for group in (central, varied)]
        except Unavailable:
            continue
        by_case = np.mean([kernel.margins[0] for kernel in kernels[0]], axis=0)
        values = [[kernel.value for kernel in group] for group in kernels]
        se = float(np.sqrt(max(np.var(values[1]) - np.var(values[0]), 0) + np.var(by_case) / max(len(cases) - 1, 1)))
        low, high = np.clip(by_case.mean() + np.array([-Z, Z]) * se, *kernels[0][0].bounds).tolist()
        rows.append(
            {"measure": f"predicted_{name}", "estimate": float(by_case.mean()), "se": se, "low": low, "high": high}
        )
    return rows


def fitted_outcome(study: Study, condition: str, name: str, settings: FittedSettings) -> Outcome:
    """A saved observer reads a condition, like any other."""
    model = FittedModel.load(settings.file[0])
    assert isinstance(model.observer, LinearSettings)
    if model.noise != "decision" and not takes_channel_noise(study, condition, model.observer):
        raise InputError(
            "it was fitted with channel noise, which carries over only to generated images of a known signal."
        )
    features = features_of(study, condition, model.observer, model.noise, "scale" in model.parameters)
    rng, ratings = stream(study.record.seed, "fitted", condition, name), features.standardised(model.point)
    arrays = {"rating": ratings + rng.standard_normal(ratings.shape), "correct": _chance(features, model.point)}
    arrays |= prefixed("estimate", _pointing(study, features, model.point).draw(model.point, rng))
    about = {"fitted_to": model.fitted_to, "noise": model.noise, **model.parameters}
    return Outcome([Observation(name, arrays, False, predictions(study, condition, model, features), about)], [])
