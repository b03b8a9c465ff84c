"""A fitted observer, and the readable file that holds it."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

import numpy as np
import tomli_w
from pydantic import model_validator

from readerlab.analysis.fitting.parameters import NEUTRAL, SCALE_LIMITS, Parameters
from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.text import read_text
from readerlab.protocols.fitting import NoiseKind
from readerlab.protocols.observers import AnyObserver, LinearSettings
from readerlab.protocols.section import Section, validate

FIRST_LINE = "# An observer fitted to readers by `readerlab fit`. To use it in a protocol:"
"""Every saved fit starts with this."""
_HEADER = f"""{FIRST_LINE}
#   [observers.NAME]
#   kind = "fitted"
#   file = "this file"
# `covariance` is of the parameters listed in `uncertain`; of their logarithms, for all but lapse and the biases.

"""


def _is_on_log_scale(name: str) -> bool:
    return name in ("internal_noise", "scale", "search_noise", "pointing", "stray") or name.startswith("scatter_")


class FittedModel(Section):
    """An observer with the parameters that describe some readers, as it is saved in a study's `fits` folder.

    Attributes
    ----------
    format : int
        The version of the file.
    fitted_to : str
        The data, in words.
    study_id, data_id : str or None
        The `id` of the study, and a hash of the images and the responses that it was fitted to.
    noise : {"decision", "uniform", "variance", "covariance"}
        Where the internal noise enters.
    uncertain : list of str
        The parameters that were fitted.
    covariance : list of list of float
        Of those parameters: of their logarithms, for all but the lapse rate and the biases.
    parameters : dict of float
        The value of each parameter.
    observer : ObserverSettings
        The observer's table in the protocol. Only a fit of a linear one can be saved.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"amplitude": 5, "sigma": 2}}
    >>> study = api.stimuli(protocol | {"task": {"trials": 200}}, "study")
    >>> readers = api.simulate(study, readers=1)
    >>> FittedModel.load(api.fit(study).files[0]).uncertain
    ['internal_noise', 'lapse', 'side_bias']
    """

    format: Literal[1] = 1
    fitted_to: str
    study_id: str | None = None
    data_id: str | None = None
    noise: NoiseKind
    uncertain: list[str]
    covariance: list[list[float]]
    parameters: dict[str, float]
    observer: AnyObserver

    @model_validator(mode="after")
    def _check_parts_agree(self) -> Self:
        if not isinstance(self.observer, LinearSettings) and not self.observer.is_users_own:
            raise InputError("its observer must be a hotelling, npw or cho.")
        if self.noise != "decision" and not self.observer.has_channels:
            raise InputError("its noise is on the channels, so its observer must be a cho.")
        for name in ("internal_noise", *self.uncertain):
            if name not in self.parameters:
                raise InputError(f"its parameters lack '{name}'.")
        for name, value in self.parameters.items():
            if _is_on_log_scale(name) and value <= 0:
                raise InputError(f"its {name} must be above 0.")
        if not 0 <= self.parameters.get("lapse", 0) <= 1:
            raise InputError("its lapse must be from 0 to 1.")
        count = len(self.uncertain)
        if len(self.covariance) != count or any(len(row) != count for row in self.covariance):
            raise InputError("its covariance needs a row and a column for each parameter in 'uncertain'.")
        return self

    @classmethod
    def load(cls, path: Path) -> FittedModel:
        """Read a saved fit."""
        text = read_text(path, limits.PROTOCOL_BYTES)
        try:
            model = validate(cls, tomllib.loads(text))
        except ValueError as error:
            raise InputError(f"{path} is not a fitted observer: {error}") from None
        if model.observer.is_users_own:
            raise InputError(f"{path} is not a fitted observer: its observer must be a hotelling, npw or cho.")
        if model.needs_files:
            raise InputError(f"{path} names files of channels, but a fitted observer must be whole in its one file.")
        return model

    def to_toml(self) -> str:
        """The text of its file."""
        return _HEADER + tomli_w.dumps({"format": self.format} | self.model_dump(exclude_defaults=True, mode="json"))

    @property
    def settings(self) -> LinearSettings:
        """The observer, which is known to be linear."""
        assert isinstance(self.observer, LinearSettings)
        return self.observer

    @property
    def needs_files(self) -> bool:
        """Whether the observer's channels come from files, so that it can't be saved."""
        return bool(self.observer.channel_files)

    @property
    def all_parameters(self) -> Parameters:
        """The parameters, with neutral values for any that the file leaves out."""
        return NEUTRAL | self.parameters

    def draw_parameters(self, count: int, rng: np.random.Generator) -> Iterator[Parameters]:
        """Values that the parameters might really have, given the uncertainty of the fit."""
        if not self.uncertain:
            yield from (self.all_parameters for _ in range(count))
            return
        for errors in rng.multivariate_normal(np.zeros(len(self.uncertain)), self.covariance, count, "ignore"):
            parameters = self.all_parameters
            for name, error in zip(self.uncertain, errors, strict=True):
                if _is_on_log_scale(name):
                    parameters[name] *= np.exp(np.clip(error, -5, 5))
                else:
                    parameters[name] += error
            for rate in {"lapse", "stray"} & set(parameters):
                parameters[rate] = float(np.clip(parameters[rate], 0, 0.99))
            parameters["scale"] = float(np.clip(parameters["scale"], *SCALE_LIMITS))
            yield parameters
