"""`simulate`: readers made from a model observer, stored like real ones and marked as simulated."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np

from readerlab.analysis.fitting.features import Features
from readerlab.analysis.fitting.simulation import draw_reader, marking_criterion, simulate_marks, simulate_reader
from readerlab.api.fitting.features import all_linear, features_of
from readerlab.api.fitting.simulated import simulation_records
from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.seeds import stream
from readerlab.core.threads import on_one_thread
from readerlab.core.workers import report_progress
from readerlab.experiment.schedule import current_plan, main_plan
from readerlab.protocols.simulated import SimulationRecord, observer_to_simulate
from readerlab.study.exclusions import forget_simulated
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.record import now
from readerlab.study.response_tables import Planned, Response
from readerlab.study.responses import SIMULATED, ReaderFile, discard_simulated, readers_of


@on_one_thread
@takes_plugins
def simulate(
    study: StudyLike, readers: int | None = None, *, replace: bool = False, plugins: Plugins | None = None
) -> list[str]:
    """Add simulated readers to a study, as its protocol's `[simulation]` table describes them.

    Each is a linear observer with internal noise and lapses, who reads the same plan as a person would. Its file
    records the settings that made it. A study never holds two kinds of simulated reader, and they are never averaged
    with people. In a study that has grown, the earlier simulated readers also read what it has gained.

    Parameters
    ----------
    study : Study or path
        The study.
    readers : int, optional
        How many to add. By default `simulation.readers`, which is 5 unless the protocol says otherwise.
    replace : bool, default False
        Whether to discard the study's earlier simulated readers, which is needed if other settings made them.
        People's responses are never touched.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    list of str
        The new readers' IDs.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"amplitude": 5, "sigma": 2}}
    >>> study = api.stimuli(protocol, "study")
    >>> api.simulate(study, readers=2)
    ['simulated-1', 'simulated-2']
    >>> api.simulate(study, readers=1)
    ['simulated-3']
    >>> api.simulate(study, readers=1, replace=True)
    ['simulated-1']
    """
    study = open_study(study)
    study.require_writable()
    count = study.protocol.common.simulation.readers if readers is None else readers
    if not isinstance(count, int | np.integer) or not 1 <= count <= limits.READERS:
        raise InputError(f"The number of simulated readers must be a whole number from 1 to {limits.READERS:,}.")
    record = SimulationRecord.of(study.protocol)
    if not replace:
        _require_one_kind(study, record)

    settings = all_linear(observer_to_simulate(study.protocol))
    features = {condition: features_of(study, condition, settings[condition]) for condition in study.conditions}
    respond = _marked_responses if study.protocol.task.has_free_marks else _responses
    if replace:  # Only now, so that an observer that can't run costs nothing.
        discard_simulated(study)
        forget_simulated(study.store)

    def responses_of(reader: str, plan: list[Planned]) -> list[Response]:
        return respond(study, features, plan, stream(study.record.seed, "simulated", reader))

    for file in readers_of(study).values():
        if file.kind == "simulated":
            _read_on(study, file, responses_of)
    added = []
    for number in _free_numbers(readers_of(study), count):
        reader = _reader_id(number)
        plan = main_plan(study, reader, number)
        responses = responses_of(reader, plan)
        ReaderFile.create(study, reader, "simulated", number, plan, responses, details=record.details())
        added.append(reader)
        report_progress("Simulating readers", len(added), count)
    return added


def _read_on(study: Study, file: ReaderFile, responses_of: Callable[[str, list[Planned]], list[Response]]) -> None:
    """Have an earlier simulated reader answer the trials that the study has gained."""
    (done, stored), plan = file.totals(), current_plan(study, file)
    if done < len(plan):
        file.extend_plan(plan[stored:])
        file.save(*responses_of(file.reader, plan)[done:])


def _require_one_kind(study: Study, record: SimulationRecord) -> None:
    others = [reader for reader, earlier in simulation_records(study).items() if earlier != record]
    if others:
        raise InputError(
            f"{study.path} has {len(others)} simulated reader(s) that were made with other settings of [simulation] or "
            "of its observer, and two kinds can't be pooled. Add --replace to discard the earlier simulated readers."
        )


def _reader_id(number: int) -> str:
    return f"{SIMULATED}-{number + 1}"


def _free_numbers(taken: Collection[str], count: int) -> list[int]:
    """The lowest numbers, from 0, whose IDs no reader has."""
    return [number for number in range(len(taken) + count) if _reader_id(number) not in taken][:count]


def _marked_responses(
    study: Study, features: dict[str, Features], plan: list[Planned], rng: np.random.Generator
) -> list[Response]:
    """Those of a free-response task, in which the reader settles on a criterion for each condition."""
    ranges, steps = study.response_ranges, study.protocol.task.rating_steps
    reader = draw_reader(study.protocol.common.simulation, ranges, rng)
    marks: dict[int, list[dict[str, float]]] = {}
    for condition, seen in features.items():
        assert seen.peaks
        trials = [trial for trial in plan if trial.condition == condition]
        shown = np.array([(trial.trial, trial.shown[0]) for trial in trials], int).reshape(-1, 2)
        criterion = marking_criterion(seen.peaks, study.signal_counts(condition), reader, rng)
        on_each = simulate_marks(seen.peaks.take(tuple(shown.T)), criterion, reader, ranges, steps, rng)
        marks |= {trial.position: on_image for trial, on_image in zip(trials, on_each, strict=True)}
    return [
        Response(**vars(trial), choice=None, estimates=[{}], ratings=[None], marks=marks[trial.position])
        for trial in plan
    ]


def _responses(
    study: Study, features: dict[str, Features], plan: list[Planned], rng: np.random.Generator
) -> list[Response]:
    task = study.protocol.task
    condition_numbers = {name: number for number, name in enumerate(study.conditions)}
    conditions = np.array([condition_numbers[trial.condition] for trial in plan])
    cases = np.array([trial.trial for trial in plan])
    planned = Features.join(list(features.values())).of_cases(conditions, cases)
    answers = simulate_reader(planned, study.protocol.common.simulation, study.response_ranges, rng)

    # Lists are much quicker than arrays to read one value at a time.
    impressions = answers.impressions.tolist()
    ratings = answers.ratings(task.rating_steps).tolist()
    estimates = {name: values.tolist() for name, values in answers.estimates.items()}
    saved = now()
    responses = []
    for row, trial in enumerate(plan):
        choice = task.choose([impressions[row][image] for image in trial.shown])
        given: list[dict[str, float]] = []
        for place, image in enumerate(trial.shown):
            is_asked = task.estimates_every_image or place == choice
            given.append({name: values[row][image] for name, values in estimates.items()} if is_asked else {})
        rated = [ratings[row][image] if task.rated else None for image in trial.shown]
        responses.append(Response(**vars(trial), choice=choice, estimates=given, ratings=rated, saved=saved))
    return responses
