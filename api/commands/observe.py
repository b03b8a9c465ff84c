"""`observe`: run a protocol's model observers on the study's own trials, and keep their answers."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readerlab.analysis.observations import DetectabilityMap, FormulaValue, Method, Outcome, TracedCurve
from readerlab.analysis.observations import Observation as New
from readerlab.analysis.observers.ideal import Ideal
from readerlab.analysis.observers.imaging import NoIdealObserver
from readerlab.analysis.observers.posteriors import convergence
from readerlab.analysis.observers.scanning import detectability_map
from readerlab.analysis.results import Results
from readerlab.analysis.scoring import score_dataset
from readerlab.api.observing.preparing import Prepared, prepare_ideal, prepare_trained
from readerlab.api.observing.reading import chance_correct, chunks_of, cross_fit, read_chunk
from readerlab.api.observing.setup import Setup
from readerlab.api.sources import study_dataset, under_protocol
from readerlab.core.arrays import grouped, joined, prefixed
from readerlab.core.errors import InputError
from readerlab.core.seeds import stream
from readerlab.core.types import Array, Values
from readerlab.core.workers import Workers, report_progress, spans
from readerlab.protocols import observers as settings_of
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.observer_cache import load_record, result_path, save_record

if TYPE_CHECKING:
    from readerlab.protocols.loading import ProtocolLike

_AT_ONCE = 32
"""Observers held in memory at a time."""


def observe(
    study: StudyLike, *, protocol: ProtocolLike | None = None, workers: int | None = None, scheduler: str | None = None
) -> Results:
    """Run whichever observers have no current results, and score them all.

    `protocol` brings other costs or observers. `scheduler` is the address of a Dask cluster.
    """
    study = under_protocol(open_study(study), protocol)
    if not any(condition.observers for condition in study.protocol.conditions.values()):
        raise InputError(
            "The protocol names no model observers. Add some as [observers.NAME], and pass it with --protocol."
        )
    run_observers(study, Workers(workers, scheduler))
    return score_dataset(study_dataset(study, readers=False))


@dataclass
class _Run:
    setup: Setup
    name: str
    path: Path

    @property
    def settings(self) -> settings_of.ObserverSettings:
        return self.setup.protocol.conditions[self.setup.name].observers[self.name]

    @property
    def scratch(self) -> Path:
        return self.path.with_suffix(".chunks")


def run_observers(study: Study, workers: Workers) -> None:
    wanted = [(condition, name) for condition, own in study.protocol.conditions.items() for name in own.observers]
    paths = {pair: result_path(study, *pair) for pair in wanted}
    missing = [pair for pair in wanted if load_record(paths[pair], Outcome) is None]
    for start, stop in spans(len(missing), _AT_ONCE):
        setups = {condition: Setup.of(study, condition) for condition, _ in missing[start:stop]}
        _run_together(study, [_Run(setups[pair[0]], pair[1], paths[pair]) for pair in missing[start:stop]], workers)
        report_progress("Observers finished", stop, len(missing))


def _named(run: _Run, work: Callable[[], Any]) -> Any:
    try:
        return work()
    except NoIdealObserver as reason:
        return Outcome([], [f"{run.name}: {reason}"])
    except InputError as error:
        raise InputError(f"Observer '{run.name}' in condition '{run.setup.name}': {error}") from None


def _first_job(study: Study, run: _Run) -> Callable[[], Prepared | Outcome]:
    """Training, or for images that can't be regenerated, everything."""
    settings, name = run.settings, run.setup.name
    if isinstance(settings, settings_of.IdealSettings):
        return partial(prepare_ideal, run.setup, settings)
    if isinstance(settings, settings_of.FittedSettings):
        from readerlab.analysis.fitting.prediction import fitted_outcome

        return partial(lambda outcome: outcome, _named(run, partial(fitted_outcome, study, name, run.name, settings)))
    assert isinstance(settings, settings_of.TrainedSettings)
    if study.protocol.conditions[name].uses_files:
        return partial(_cross_fitted, run, study.images(name), study.image_file(name).patients())
    return partial(prepare_trained, run.setup, settings)


def _cross_fitted(run: _Run, images: Array, patients: Any) -> Outcome:
    assert isinstance(run.settings, settings_of.TrainedSettings)
    return _trained_outcome(run, *cross_fit(run.setup, run.settings, images, patients, run.name))


def _run_together(study: Study, runs: list[_Run], workers: Workers) -> None:
    jobs = (partial(_named, run, _first_job(study, run)) for run in runs)
    ready = []
    for result, run in zip(workers.run("Training observers", jobs, len(runs)), runs, strict=True):
        if isinstance(result, Outcome):
            save_record(run.path, result)
        else:
            pieces = chunks_of(study, run.setup, result, regenerate=bool(workers.scheduler))
            ready.append((run, result, {run.scratch / f"{number}.npz": chunk for number, chunk in enumerate(pieces)}))
    # Each chunk is kept as it comes, so an interruption loses only those in progress.
    todo = [
        (run, prepared, path, chunk)
        for run, prepared, chunks in ready
        for path, chunk in chunks.items()
        if load_arrays(path) is None
    ]
    reads: Iterator[Callable[[], Values]] = (
        partial(_named, run, partial(read_chunk, prepared, chunk(), run.name)) for run, prepared, _, chunk in todo
    )
    for answers, (_, _, path, _) in zip(workers.run("Observers reading", reads, len(todo)), todo, strict=True):
        save_arrays(path, answers)
    for run, prepared, chunks in ready:
        parts = [part for path in chunks if (part := load_arrays(path))]
        if len(parts) < len(chunks):
            raise InputError(f"Another process is running the observers of {study.path}.")
        answers, truth = joined(parts), study.truth(run.setup.name)
        ideal = isinstance(prepared.observer, Ideal)
        save_record(
            run.path,
            _ideal_outcome(run, prepared, answers, truth) if ideal else _trained_outcome(run, prepared, answers),
        )
        shutil.rmtree(run.scratch, ignore_errors=True)


def _asked_for(run: _Run, answers: Values) -> Values:
    estimates = grouped(answers, "estimate")
    return prefixed(
        "estimate", {name: estimates[name] for name in run.setup.protocol.task.estimate if name in estimates}
    )


def _trained_outcome(run: _Run, prepared: Prepared, answers: Values) -> Outcome:
    ratings, noise_sd = answers["rating"], answers["noise_sd"]
    noise = stream(run.setup.seed, "decision noise", run.setup.name, run.name).standard_normal(ratings.shape)
    arrays = {"rating": ratings + noise_sd[:, None] * noise, "correct": chance_correct(ratings, noise_sd)} | _asked_for(
        run, answers
    )
    if hasattr(prepared.observer, "template_"):
        arrays["template"] = prepared.observer.template_
    if isinstance(run.settings, settings_of.HotellingSettings) and run.settings.detectability_map:
        try:
            table = detectability_map(run.setup.model, run.settings.nodes)
            arrays |= prefixed("map", {str(name): column.to_numpy() for name, column in table.items()})
        except InputError as reason:
            prepared.notes.append(f"{run.name}: {reason}")
    return Outcome([Observation(run.name, arrays, False, prepared.figures, prepared.settings)], prepared.notes)


def _ideal_outcome(run: _Run, prepared: Prepared, answers: Values, truth: Values) -> Outcome:
    ideal, name, notes, settings = prepared.observer, run.name + prepared.suffix, prepared.notes, prepared.settings
    assert isinstance(ideal, Ideal)
    is_ideal = not ideal.imaging_.subtracts_background
    if diagnostics := grouped(answers, "mcmc"):
        settings |= (verdict := convergence(answers["rating"], diagnostics))
        summary = (
            f"MCMC chains agree on {verdict['chains_agreeing']:.0%} of images, "
            f"and the Monte Carlo error of ln Λ is {verdict['monte_carlo_error']:.2g}."
        )
        notes.append(
            summary
            + " That is not converged, so this is not the ideal observer. Raise 'steps'." * (not verdict["converged"])
        )
        if not verdict["converged"]:
            name, is_ideal = f"unconverged MCMC ({run.name})", False
    arrays = {"rating": answers["rating"], "correct": chance_correct(answers["rating"])}
    if answers["rating"].shape[1] == 2:
        present, absent = (
            {key: values[:, side] for key, values in answers.items() if values.ndim > 1} for side in (0, 1)
        )
        arrays |= prefixed("traced", ideal.traced(present, absent, truth))
    observations = [Observation(name, arrays, is_ideal, prepared.figures, settings)]
    if estimates := _asked_for(run, answers):
        fixed = {"rating": answers["statistic"], "correct": chance_correct(answers["statistic"])}
        observations.append(Observation(f"{name} (fixed estimator)".replace(") (", ", "), fixed | estimates))
    return Outcome(observations, [f"{run.name}: {note}" for note in notes])


@dataclass
class _Arrays:
    arrays: Values


def save_arrays(path, arrays):
    save_record(path, _Arrays(arrays))


def load_arrays(path):
    return getattr(load_record(path, _Arrays), "arrays", None)


def Observation(name, arrays, ideal=False, figures=(), settings=None):
    import numpy as np

    traced, table = grouped(arrays, "traced"), grouped(arrays, "map")
    absent, present = (traced[side].astype(float) for side in ("absent", "present")) if traced else (0, 0)
    curve = TracedCurve(traced["log_tau"], absent, present, np.trapezoid(present, absent)) if traced else None
    snr = table.pop("snr", None)
    method = Method(**{k: v for k, v in (settings or {}).items() if k in ("statistics", "scanning", "steps", "chains")})
    return New(name, arrays["rating"], arrays["correct"], grouped(arrays, "estimate"), ideal, curve,
               arrays.get("template"), DetectabilityMap(table, snr) if table else None,
               [FormulaValue(**row) for row in figures], method)
