"""`simulate`: readers made from a model observer, stored like real ones and marked as simulated."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from readerlab.analysis.fitting.choices import NEUTRAL, Features
from readerlab.analysis.fitting.likelihood import Point
from readerlab.analysis.fitting.pointing import Pointing
from readerlab.api.fitting.features import DEFAULT_OBSERVER, features_of
from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.seeds import stream
from readerlab.core.workers import report_progress
from readerlab.experiment.schedule import main_plan
from readerlab.protocols.observers import LinearSettings
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.responses import SIMULATED, Planned, ReaderFile, Response, now, readers_of


def simulate(study: StudyLike, readers: int | None = None) -> list[str]:
    """Add simulated readers as the protocol's `[simulation]` describes them, and return their IDs."""
    study = open_study(study)
    simulation = study.protocol.common.simulation
    count = simulation.readers if readers is None else readers
    if not 1 <= count <= limits.READERS:
        raise InputError(f"The number of simulated readers must be from 1 to {limits.READERS:,}.")
    features = []
    for name, condition in study.protocol.conditions.items():
        settings = condition.observers[simulation.observer] if simulation.observer else DEFAULT_OBSERVER
        if not isinstance(settings, LinearSettings):
            raise InputError(
                f"simulation.observer must be a hotelling, npw or cho observer, and '{simulation.observer}' is not."
            )
        features.append(features_of(study, name, settings))
    taken, seen = readers_of(study), Features.join(features)
    numbers = list(itertools.islice((n for n in itertools.count() if f"{SIMULATED}-{n + 1}" not in taken), count))
    for done, number in enumerate(numbers, 1):
        reader = f"{SIMULATED}-{number + 1}"
        plan = main_plan(study, reader, number)
        ReaderFile.create(study, reader, "simulated", number, plan, list(_responses(study, seen, plan, reader)))
        report_progress("Simulating readers", done, count)
    return [f"{SIMULATED}-{number + 1}" for number in numbers]


def _traits(study: Study, rng: np.random.Generator) -> Point:
    simulation = study.protocol.common.simulation
    traits = NEUTRAL | {"internal_noise": simulation.internal_noise * np.exp(simulation.spread * rng.standard_normal())}
    traits |= {"lapse": simulation.lapse, "stray": simulation.lapse, "pointing": simulation.pointing}
    traits["search_noise"] = traits["internal_noise"] / 4
    for name, (low, high) in study.response_ranges.items():
        traits |= {f"bias_{name}": 0.0, f"scatter_{name}": simulation.scatter * (high - low)}
    return traits


def _responses(study: Study, features: Features, plan: list[Planned], reader: str) -> Iterator[Response]:
    task, rng, saved = study.protocol.task, stream(study.record.seed, "simulated", reader), now()
    first = dict(zip(study.conditions, np.cumsum([0, *map(study.trials, study.conditions)]), strict=False))
    seen, traits = (
        features.take(np.array([first[trial.condition] + trial.trial for trial in plan])),
        _traits(study, rng),
    )
    felt = seen.standardised(traits)
    felt = felt + rng.standard_normal(felt.shape)
    # On a lapse, the reader's impression is that of some other image.
    lapses = rng.random(len(plan)) < traits["lapse"]
    felt[lapses] = rng.choice(felt.ravel(), felt[lapses].shape)
    ratings = np.ceil(task.rating_steps * ndtr((felt - np.median(felt)) / (felt.std() or 1))).clip(1).tolist()
    estimates = {
        name: values.tolist()
        for name, values in Pointing(seen.answers, study.response_ranges).draw(traits, rng).items()
    }
    for at, (trial, own) in enumerate(zip(plan, felt.tolist(), strict=True)):
        choice = None if task.kind == "rating" else trial.shown.index(own.index(max(own)))
        given = [
            {name: values[at][image] for name, values in estimates.items()}
            if task.estimates_every_image or place == choice
            else {}
            for place, image in enumerate(trial.shown)
        ]
        rated = [ratings[at][image] if task.rated else None for image in trial.shown]
        yield Response(**vars(trial), choice=choice, estimates=given, ratings=rated, saved=saved)
