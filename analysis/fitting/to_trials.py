"""Observers fitted to readers' choices trial by trial, and compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from readerlab.analysis.fitting.candidate import Candidate
from readerlab.analysis.fitting.candidate_fit import CandidateFit
from readerlab.analysis.fitting.choices import bernoulli_log_likelihood
from readerlab.analysis.fitting.comparison import (
    ScoredModel,
    difference_row,
    held_out_log_likelihood,
    judge_free_template,
    judge_observers,
)
from readerlab.analysis.fitting.double_pass import double_pass_rows
from readerlab.analysis.fitting.free_template import FreeTemplate
from readerlab.analysis.fitting.model import FittedModel
from readerlab.analysis.fitting.prediction import PredictionTask
from readerlab.analysis.fitting.reader_means import with_parameter_means
from readerlab.analysis.fitting.results import FREE_TEMPLATE, FitMethod, FitResults, Merit, Verdict
from readerlab.analysis.fitting.trials import ChoiceTrials
from readerlab.analysis.inference.panel import ReaderPanel
from readerlab.analysis.measures.splitting import split_readings
from readerlab.analysis.results import Results, Row
from readerlab.analysis.table import Table
from readerlab.core.text import counted, listed
from readerlab.core.types import Array
from readerlab.core.workers import report_progress
from readerlab.protocols.fitting import Fitting


def fit_to_trials(
    candidates: Sequence[Candidate],
    trials: ChoiceTrials,
    free_template: FreeTemplate | None,
    tasks: Sequence[PredictionTask],
    options: Fitting,
    study_name: str,
) -> FitResults:
    """Fit every candidate, rank them on held-out choices, and give the parameters and predictions of the best."""
    trials.refuse_readers_below_chance(candidates[0].alternatives)
    fits = []
    for done, candidate in enumerate(candidates):
        report_progress("Fitting", done, len(candidates))
        fits.append(CandidateFit(candidate, trials, options, tasks[0].response_ranges))
    report_progress("Fitting", len(candidates), len(candidates))
    fits.sort(key=lambda fit: -fit.scored.held_out.sum())
    best = fits[0]
    with_estimates = [fit.name for fit in fits if fit.estimate_fits.by_reader]
    ranked = [_with_comparable_aic(fit.scored, with_estimates) for fit in fits]
    verdict = judge_observers(ranked, trials.cases)

    notes: list[str] = []
    rows = best.parameter_rows(notes) + double_pass_rows(trials.table, notes)
    if trials.simulated:
        rows = [row | {"kind": "simulated"} for row in rows]
    _mark_unfinished_readers(rows, trials, notes)
    rows = with_parameter_means(rows, trials.table, notes)
    for fit, scored in zip(fits, ranked, strict=True):
        rows += _candidate_merit_rows(fit, scored.merit)
    models = _usable_models(fits, study_name, notes)
    notes += _verdict_notes(verdict, best)

    compared = list(ranked)
    free_verdict = None
    if free_template:
        held_out_chances = free_template.held_out_chances()
        free = _with_comparable_aic(_scored_free_template(free_template, held_out_chances), with_estimates)
        compared.append(free)
        rows += _merit_rows(free.merit, trials, held_out_chances)
        singled_out = [fit.name for fit in fits if fit is best or fit.candidate.settings.is_signal_template]
        free_verdict = judge_free_template(free, ranked, singled_out, trials.cases)
        if verdict.beats_chance or free_verdict.better_than:
            notes.append(free_verdict.sentence)

    if best.name in models:
        rows += best.candidate.prediction_rows(models[best.name], tasks)
    differences = [difference_row(best.scored, other, trials.cases) for other in compared[1:]]
    tables = Results.of(rows, differences, notes)
    return FitResults(
        results=tables.results,
        differences=tables.differences,
        notes=tables.notes,
        best=best.name if verdict.beats_chance else None,
        merits=[model.merit for model in compared],
        verdict=verdict,
        free_template=free_verdict,
        method=_method(candidates, best, free_template, options),
        models=models,
    )


def _with_comparable_aic(model: ScoredModel, with_estimates: Sequence[str]) -> ScoredModel:
    """An AIC of the choices alone is left blank beside any that also covers the readers' estimates."""
    if not with_estimates or model.merit.name in with_estimates:
        return model
    return ScoredModel(replace(model.merit, aic=np.nan), model.held_out)


def _verdict_notes(verdict: Verdict, best: CandidateFit) -> list[str]:
    if not verdict.beats_chance:
        return [str(verdict)]
    notes = []
    if best.scored.merit.beats_chance is None and not best.is_unsupported:
        notes.append(
            f"The trials are too few, or too easy, to show that the readers agree with {best.name} on which were "
            "right. The fit rests on their accuracy alone."
        )
    if verdict.close or verdict.beaten:
        notes += [str(verdict), f"The parameters are those of {best.name}."]
    return notes


def _mark_unfinished_readers(rows: list[Row], trials: ChoiceTrials, notes: list[str]) -> None:
    """Keep readers who have barely begun out of the means, as `score` does."""
    panel = ReaderPanel.of(split_readings(Table(trials.table)), blanks=trials.blanks)
    for row in rows:
        if row["reader"] in panel.shortfalls:
            row["in_mean"] = False
    if panel.shortfalls:
        has = "has" if len(panel.shortfalls) == 1 else "have"
        notes.append(
            f"{listed(panel.shortfalls)} {has} answered too few cases to be in the means over readers, though their "
            "trials are pooled."
        )


def _usable_models(fits: Sequence[CandidateFit], study_name: str, notes: list[str]) -> dict[str, FittedModel]:
    """The observers that describe the readers. Why the others don't is added to `notes`."""
    models = {}
    at_chance = []
    unsupported = []
    without_noise_level = []
    for fit in fits:
        if fit.scored.merit.beats_chance is False:
            at_chance.append(fit.name)
        elif fit.is_unsupported:
            unsupported.append(fit.name)
        elif not fit.has_noise_level:
            without_noise_level.append(fit.name)
        else:
            models[fit.name] = fit.model(study_name)
    if at_chance:
        errors = counted(fits[0].choice_fits.pooled_agreement.errors, "wrong choice")
        notes.append(
            f"These {len(fits[0].trials):,} trials, with {errors}, don't show that the readers agree with "
            f"{', '.join(at_chance)} beyond chance. Such a fit is not saved, and predicts nothing."
        )
    if unsupported:
        notes.append(
            f"The trials are too few, or too easy, to show that the readers agree with {', '.join(unsupported)}, or to "
            "measure their noise. Such a fit is not saved, and predicts nothing."
        )
    if without_noise_level:
        notes.append(
            f"No level of noise makes {', '.join(without_noise_level)} describe these readers. "
            "Such a fit is not saved, and predicts nothing."
        )
    return models


def _scored_free_template(template: FreeTemplate, held_out_chances: Array) -> ScoredModel:
    held_out = bernoulli_log_likelihood(template.trials.correct, held_out_chances)
    merit = Merit(
        name=FREE_TEMPLATE,
        description=f"a {FREE_TEMPLATE}",
        parameters=template.parameter_count,
        log_likelihood=template.fits.log_likelihood,
        aic=2 * template.parameter_count - 2 * template.fits.log_likelihood,
        heldout_log_likelihood=float(held_out.sum()),
        internal_noise=np.nan,
        beats_chance=None,
    )
    return ScoredModel(merit, held_out)


def _model_row(measure: str, name: str, trials: ChoiceTrials) -> Row:
    return {"measure": measure, "condition": trials.condition_label, "reader": name, "model": name}


def _candidate_merit_rows(fit: CandidateFit, merit: Merit) -> list[Row]:
    noise_row = _model_row("internal_noise_by_model", fit.name, fit.trials)
    if fit.pooled_noise:
        noise_row |= fit.pooled_noise.as_row()
    rows = [noise_row, *_merit_rows(merit, fit.trials, fit.held_out_chances)]
    chances = fit.choice_fits.held_out_condition_chances()
    if chances is not None:
        rows += _held_out_rows("heldout_condition", fit.name, fit.trials, chances)
    return rows


def _merit_rows(merit: Merit, trials: ChoiceTrials, held_out_chances: Array) -> list[Row]:
    return [
        _model_row("loglik", merit.name, trials) | {"estimate": merit.log_likelihood},
        _model_row("aic", merit.name, trials) | {"estimate": merit.aic},
        *_held_out_rows("heldout", merit.name, trials, held_out_chances),
    ]


def _held_out_rows(prefix: str, name: str, trials: ChoiceTrials, chances: Array) -> list[Row]:
    """The log likelihood per trial, and the mean size of the error in a condition's proportion correct."""
    log_likelihood = held_out_log_likelihood(trials.correct, chances, trials.cases)
    errors = [abs(np.mean(chances[rows] - trials.correct[rows])) for rows in trials.condition_rows.values()]
    return [
        _model_row(f"{prefix}_loglik", name, trials) | log_likelihood.as_row(),
        _model_row(f"{prefix}_pc_error", name, trials) | {"estimate": float(np.mean(errors))},
    ]


def _method(
    candidates: Sequence[Candidate], best: CandidateFit, free_template: FreeTemplate | None, options: Fitting
) -> FitMethod:
    fitted = best.choice_fits.pooled.free
    return FitMethod(
        data="choices",
        readers=len(best.trials.reader_rows),
        trials=len(best.trials),
        simulated=best.trials.simulated,
        observers=tuple(candidate.name for candidate in candidates),
        noise={candidate.name: candidate.noise for candidate in candidates},
        tuned=tuple(candidate.name for candidate in candidates if candidate.is_tuned),
        lapse="lapse" in fitted,
        side_bias="side_bias" in fitted,
        estimates=bool(best.estimate_fits.by_reader),
        folds=options.folds,
        rings=max(map(len, free_template.weights.values())) if free_template else 0,
    )
