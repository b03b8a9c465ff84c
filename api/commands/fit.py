"""`fit`: which model reads like these people, how well, and what they would score elsewhere."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from readerlab.analysis.fitting.candidate import JOINT, POOLED, Candidate, Observed, Row
from readerlab.analysis.fitting.choices import bernoulli
from readerlab.analysis.fitting.double_pass import double_pass_rows
from readerlab.analysis.fitting.estimators import side_signs
from readerlab.analysis.fitting.published import fit_published, proportions
from readerlab.analysis.fitting.results import FitResults
from readerlab.analysis.fitting.templates import feature_rows, recover_templates
from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.means import mean_of, with_reader_means
from readerlab.analysis.results import Results
from readerlab.analysis.table import Table, averaged_kind
from readerlab.api.fitting.features import DEFAULT_OBSERVER
from readerlab.api.sources import is_study, under_protocol
from readerlab.core.errors import InputError, unknown
from readerlab.core.names import file_name
from readerlab.core.types import Array
from readerlab.core.workers import report_progress
from readerlab.protocols.fitting import Fitting
from readerlab.protocols.loading import validate
from readerlab.protocols.observers import LinearSettings
from readerlab.study.folder import Study, open_study
from readerlab.study.rows import response_table
from readerlab.study.tables.reading import TableLike, read_table

if TYPE_CHECKING:
    from readerlab.api.sources import Source
    from readerlab.protocols.loading import ProtocolLike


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
        return fit_table(read_table(source, columns))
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
    results = (fit_published if table.shape == "counts" else _fit_trials)(observed, frame, notes)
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


def _candidates(study: Study, options: Fitting) -> dict[str, dict[str, LinearSettings]]:
    conditions = study.protocol.conditions
    everywhere = [
        name
        for name in study.protocol.condition(None)[1].observers
        if all(isinstance(own.observers.get(name), LinearSettings) for own in conditions.values())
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
    elif set(frame["condition"]) == {"default"} and "default" not in study.conditions:
        raise InputError(f"The table needs a 'condition' column, since the study has {', '.join(study.conditions)}.")
    if "alternatives" in frame and (frame["alternatives"] != study.protocol.task.alternatives).any():
        raise InputError(f"The table's 'alternatives' differ from the study's {study.protocol.task.alternatives}.")
    for name in set(frame["condition"]) - set(study.conditions):
        raise unknown("condition", name, study.conditions)
    if counts:
        return proportions(study, frame)
    if "correct" not in frame:
        raise InputError("Observers are fitted to forced choices, and this table holds ratings.")
    if "reader_kind" in frame:
        frame = frame[frame["reader_kind"] == averaged_kind(frame["reader_kind"])]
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


def fit_table(table: Table) -> FitResults:
    notes = list(table.notes)
    rows = with_reader_means([*double_pass_rows(table.frame), *feature_rows(table.frame)], notes)
    if not rows:
        raise InputError(
            "Without a study's images, a table of forced choices between two images can give double-pass noise, from "
            "20 or more repeated cases, or weights on 'feature_' columns, with 'chosen_side'. This table gives "
            "neither. To fit observers: readerlab fit STUDY --trials TABLE."
        )
    return FitResults(**vars(Results.of(rows, [], notes)))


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
    rows += best.observed.prediction_rows(models[best.name]) if best.name in models else []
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

    return results
