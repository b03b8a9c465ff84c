"""`fit`: which model reads like these people, how well, and what they would score elsewhere."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...protocols.errors import InputError, unknown
from ...protocols.loading import validate
from ...protocols.observers import Fitting, Linear
from ...protocols.priors import Array, Values
from ...study.disk import file_name
from ...study.folder import Study, open_study
from ...study.rows import response_table
from ...study.tables import TableLike, read_table
from ...study.workers import report_progress
from ..evidence import is_study, under_protocol
from ..inference import intervals
from ..inference.means import mean_of, with_reader_means
from ..measures.detectability import pc_from_dprime
from ..results import Results
from .candidate import JOINT, POOLED, Candidate, Observed, Row
from .choices import bernoulli
from .double_pass import double_pass_rows
from .estimators import side_signs
from .features import DEFAULT_OBSERVER
from .prediction import FittedModel, predictions
from .templates import feature_rows, recover_templates

if TYPE_CHECKING:
    from ...protocols.loading import ProtocolLike
    from ..evidence import Source


@dataclass
class FitResults(Results):
    """`results` holds the best model's parameters and predictions, and every model's merits under its own name."""

    best: str | None = None
    models: dict[str, FittedModel] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    templates: dict[str, dict[str, Values]] = field(default_factory=dict)
    """By condition, then reader."""

    @property
    def verdict(self) -> str:
        """The best model, and whether the data really tell it from the others."""
        tied = self.differences.loc[~(self.differences["p"] < 0.05), "b"]
        doubt = f"but not clearly better than {', '.join(tied)}" if len(tied) else "and clearly so"
        return f"{self.best} predicts held-out choices best, {doubt}."


def fit(
    source: Source,
    *,
    trials: TableLike | None = None,
    columns: Mapping[str, str] | None = None,
    protocol: ProtocolLike | None = None,
    observers: Sequence[str] = (),
    noise: str | None = None,
    tune: bool | None = None,
    save: bool = True,
) -> FitResults:
    """Fit a study's linear observers to its readers, or to the table `trials` about the same images.

    `trials` may also hold just a `pc` or a `dprime` for each condition. A table without a study has no images, and
    gives double-pass noise and weights on its `feature_` columns. Other arguments override the protocol's `[fit]`.
    """
    if not is_study(source):
        return _fit_table(source, columns)
    study = under_protocol(open_study(source), protocol)
    if study.protocol.task.kind == "rating":
        raise InputError("Observers are fitted to forced choices, and this is a rating study.")
    given = {"observers": list(observers) or None, "noise": noise, "tune": tune}
    options = validate(
        Fitting, dict(study.protocol.common.fit) | {key: value for key, value in given.items() if value is not None}
    )
    table = read_table(_own_trials(study) if trials is None else trials, columns)
    frame = _in_study(study, table.frame, counts=table.shape == "counts")
    candidates, observed = _candidates(study, options), []
    for done, (name, settings) in enumerate(candidates.items()):
        report_progress("Passing images through the models", done, len(candidates))
        observed.append(Observed(study, name, settings, options))
    report_progress("Passing images through the models", len(candidates), len(candidates))
    notes = table.notes + [note for one in observed for note in one.notes]
    results = (_fit_summary if table.shape == "counts" else _fit_trials)(observed, frame, notes)
    for one in observed if save else ():
        if one.varies_by_condition or getattr(one.settings, "files", None):
            results.notes.append(
                f"{one.name} is not saved, since its channels come from files or differ between conditions."
            )
        elif one.name in results.models:
            results.files.append(study.path / "fits" / f"{file_name(one.name)}.toml")
            results.models[one.name].save(results.files[-1])
    return results


def _own_trials(study: Study) -> pd.DataFrame:
    if (table := response_table(study)).empty:
        raise InputError(
            f"{study.path} has no responses to fit. Use `readerlab run` or `readerlab simulate`, or give --trials."
        )
    return table


def _candidates(study: Study, options: Fitting) -> dict[str, dict[str, Linear]]:
    conditions = study.protocol.conditions
    everywhere = [
        name
        for name in study.protocol.condition(None)[1].observers
        if all(isinstance(own.observers.get(name), Linear) for own in conditions.values())
    ]
    for name in set(options.observers) - set(everywhere):
        raise unknown("linear observer", name, everywhere)
    chosen = {
        name: {key: own.observers[name] for key, own in conditions.items()} for name in options.observers or everywhere
    }
    return chosen or {"cho": dict.fromkeys(conditions, DEFAULT_OBSERVER)}  # type: ignore[return-value]


def _in_study(study: Study, frame: pd.DataFrame, counts: bool) -> pd.DataFrame:
    """The table with each row tied to the study's images."""
    if set(frame["condition"]) == {"default"} and len(study.conditions) == 1:
        frame = frame.assign(condition=pd.Categorical(study.conditions * len(frame)))
    for name in set(frame["condition"]) - set(study.conditions):
        raise unknown("condition", name, study.conditions)
    if counts:
        return _proportions(study, frame)
    if "correct" not in frame:
        raise InputError("Observers are fitted to forced choices, and this table holds ratings.")
    if "reader_kind" in frame:
        frame = frame[frame["reader_kind"] == ("human" if "human" in set(frame["reader_kind"]) else "simulated")]
    numbers = pd.to_numeric(frame["case"].astype(str), errors="coerce")
    counts_of = frame["condition"].astype(str).map(study.trials)
    if (wrong := ~((numbers >= 1) & (numbers <= counts_of) & (numbers % 1 == 0))).any():
        row = frame[wrong].iloc[0]
        raise InputError(
            f"Row {row.name}: case '{row['case']}' is not one of the study's, "
            f"which run from 1 to {study.trials(row['condition'])}."
        )
    if POOLED in set(frame["reader"]):
        raise InputError(f"A reader can't be named '{POOLED}', which stands for all readers together.")
    sides = frame.get("present_side") if study.protocol.task.alternatives == 2 else None
    if sides is not None and not sides.dropna().isin([0, 1]).all():
        raise InputError("present_side must be 0 or left, and 1 or right.")
    return frame.assign(trial=numbers.astype(int) - 1, side=side_signs(sides, len(frame))).reset_index(drop=True)


def _proportions(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
    counts = frame["n_trials"] if "n_trials" in frame else frame["condition"].astype(str).map(study.trials)
    pc = (
        frame["pc"]
        if "pc" in frame
        else frame["n_correct"] / counts
        if "n_correct" in frame
        else pc_from_dprime(frame["dprime"], study.protocol.task.alternatives)
    )
    frame = frame.assign(pc=pc, n_trials=counts, stated="n_trials" in frame)
    if (blank := frame[["pc", "n_trials"]].isna().any(axis=1)).any():
        raise InputError(f"Row {frame.index[blank][0]}: the score or the number of trials is blank.")
    return frame


def _fit_table(source: TableLike, columns: Mapping[str, str] | None) -> FitResults:
    table = read_table(source, columns)
    rows = with_reader_means([*double_pass_rows(table.frame), *feature_rows(table.frame)], table.notes)
    if not rows:
        raise InputError(
            "Without a study's images, a table can give double-pass noise, "
            "from 20 or more repeated cases, or weights on "
            "'feature_' columns, with 'chosen_side'. This has neither. "
            "To fit observers: readerlab fit STUDY --trials TABLE."
        )
    return FitResults(**vars(Results.of(rows, [], table.notes)))


def _prediction_rows(best: Observed, model: FittedModel) -> Iterator[Row]:
    for condition, features in best.by_condition.items():
        for row in predictions(best.study, condition, model, features):
            yield row | {"condition": condition, "reader": best.name, "model": best.name}


def _fit_summary(observed: list[Observed], summary: pd.DataFrame, notes: list[str]) -> FitResults:
    if not summary["stated"].all():
        notes.append(
            "The table has no n_trials, so intervals take each score to come from as many trials as the study has."
        )
    fits = {one.name: one.fit_summary(summary) for one in observed}
    best = min(observed, key=lambda one: fits[one.name].aic)
    where = JOINT if summary["condition"].nunique() > 1 else summary["condition"].iloc[0]
    rows = list(best.parameter_rows(fits[best.name], {"condition": where, "reader": None}))
    if np.isnan(rows[0]["estimate"]):
        cause = "are at chance" if np.isnan(rows[0]["high"]) else f"match or beat {best.name} without any noise"
        notes.append(f"These scores {cause}, so they give only a limit on the internal noise.")
    settled = [one for one in observed if not fits[one.name].at_bound("internal_noise")]
    models = {
        one.name: one.model([fits[one.name]], [fits[one.name].covariance], "a score for each condition")
        for one in settled
    }
    rows += [
        {"measure": "aic", "condition": where, "reader": name, "model": name, "estimate": fit.aic}
        for name, fit in fits.items()
    ]
    rows += _prediction_rows(best, models[best.name]) if best.name in models else []
    return FitResults(**vars(Results.of(rows, [], notes)), best=best.name, models=models)


def _by_reader(values: Array, trials: pd.DataFrame) -> Array:
    """The independent units of a per-trial figure: readers, or one reader's cases."""
    keys = ["reader"] if trials["reader"].nunique() > 1 else ["condition", "trial"]
    return trials.assign(value=values).groupby(keys, observed=True)["value"].mean().to_numpy()


def _merits(candidate: Candidate, trials: pd.DataFrame, where: str) -> Iterator[Row]:
    who, correct = {"condition": where, "reader": candidate.name, "model": candidate.name}, candidate.choices.correct
    yield who | {"measure": "aic", "estimate": candidate.aic}
    for label, chances in (("heldout", candidate.held_out), ("heldout_condition", candidate.held_out_conditions)):
        if chances is not None:
            yield who | {"measure": f"{label}_loglik"} | mean_of(_by_reader(bernoulli(correct, chances), trials))
            errors = trials.assign(error=chances - correct).groupby("condition", observed=True)["error"].mean()
            yield who | {"measure": f"{label}_pc_error", "estimate": float(errors.abs().mean())}


def _fit_trials(observed: list[Observed], trials: pd.DataFrame, notes: list[str]) -> FitResults:
    candidates, scores = [], {}
    for done, one in enumerate(observed):
        report_progress("Fitting", done, len(observed))
        candidates.append(candidate := Candidate(one, trials))
        scores[one.name] = bernoulli(candidate.choices.correct, candidate.held_out)
    report_progress("Fitting", len(observed), len(observed))
    candidates.sort(key=lambda candidate: -scores[candidate.name].sum())
    best, study = candidates[0], observed[0].study
    rows = [*best.parameter_rows(notes), *double_pass_rows(trials)]
    rows = with_reader_means(rows, notes, without=POOLED)
    where = JOINT if trials["condition"].nunique() > 1 else trials["condition"].iloc[0]
    rows += [row for candidate in candidates for row in _merits(candidate, trials, where)]
    differences = []
    for other in candidates[1:]:
        lead = mean_of(_by_reader(scores[best.name] - scores[other.name], trials))
        p = intervals.p_not_worse(abs(lead["estimate"]), 0, lead["se"], lead["df"]) * 2
        differences.append({"measure": "heldout_loglik", "a": best.name, "b": other.name, "p": p} | lead)
    unfit = [
        c.name
        for c in candidates
        if c.pooled.at_bound("internal_noise") or c.choices.beats_noiseless_model(c.pooled.point)
    ]
    models = {candidate.name: candidate.model() for candidate in candidates if candidate.name not in unfit}
    rows += _prediction_rows(best.observed, models[best.name]) if best.name in models else []
    notes += [
        f"No level of noise makes {', '.join(unfit)} describe these readers, so it is not saved and predicts nothing."
    ] * bool(unfit)
    if "simulated" in set(trials.get("reader_kind", [])):
        notes.append("The readers are simulated.")
    templates = {
        str(name): recover_templates(study, str(name), own)
        for name, own in trials.groupby("condition", observed=True, sort=False)
    }
    found = {name: own for name, own in templates.items() if own}
    results = FitResults(**vars(Results.of(rows, differences, notes)), best=best.name, models=models, templates=found)
    results.notes += [f"{results.verdict} The parameters are its own."] if differences else []
    return results
