"""`fit`: which model reads like these people, how well, and what they would score elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Unpack

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.fitting.candidate import Candidate
from readerlab.analysis.fitting.double_pass import FEWEST_REPEATS, double_pass_rows
from readerlab.analysis.fitting.feature_weights import feature_weight_rows
from readerlab.analysis.fitting.free_template import FreeTemplate
from readerlab.analysis.fitting.reader_means import with_parameter_means
from readerlab.analysis.fitting.results import FREE_TEMPLATE, ConditionTemplates, FitResults
from readerlab.analysis.fitting.to_scores import fit_to_scores
from readerlab.analysis.fitting.to_trials import fit_to_trials
from readerlab.analysis.fitting.trials import POOLED, ChoiceTrials
from readerlab.analysis.results import Results
from readerlab.analysis.table import Table
from readerlab.api.fitting.features import plan_candidate
from readerlab.api.fitting.image_pass import ImagePass
from readerlab.api.fitting.observed import observed_means, observed_totals
from readerlab.api.fitting.predicting import prediction_task
from readerlab.api.fitting.saving import data_id, save_fits
from readerlab.api.fitting.simulated import describe_simulated
from readerlab.api.fitting.tables import has_random_pairs, is_from_study, readers_to_fit, table_on_study, with_truth
from readerlab.api.fitting.templates import TemplateData, read_template_data
from readerlab.api.observer_runs import run_observers
from readerlab.api.sources import Source, named_study
from readerlab.api.study_dataset import study_dataset
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.threads import on_one_thread
from readerlab.core.workers import Workers, report_progress
from readerlab.protocols.fitting import Fitting
from readerlab.protocols.loading import ProtocolLike
from readerlab.protocols.section import validate
from readerlab.protocols.simulated import ByCondition, observers_to_fit
from readerlab.study.exclusions import counted_readers
from readerlab.study.folder import Study
from readerlab.study.tables.options import TableOptions, refuse_table_options, takes_table_options
from readerlab.study.tables.reading import TableLike, read_table

_PAIRING_REMEDY = (
    "If case n of the table is the nth signal-present with the nth signal-absent image, make the study with "
    "pairing = \"order\" in [images]. A manifest's 'pair' column can name any other pairs."
)


@on_one_thread
@takes_plugins
@takes_table_options
def fit(
    source: Source,
    *,
    trials: TableLike | None = None,
    protocol: ProtocolLike | None = None,
    observers: Sequence[str] = (),
    noise: str | None = None,
    tune: bool | None = None,
    measure: str | Sequence[str] = (),
    save: bool = True,
    plugins: Plugins | None = None,
    **table_options: Unpack[TableOptions],
) -> FitResults:
    """Fit linear model observers, and your own, to readers' forced choices, and compare them on held-out trials.

    Each observer gets the internal noise, lapse rate and side bias that best explain each reader. Where the signal's
    place is known, a free radial template is fitted beside them, and the readers' own templates are recovered.

    Parameters
    ----------
    source : Study, path or table
        A study. A table alone has no images, and gives double-pass noise and weights on its `feature_` columns.
    trials : path, list of paths or DataFrame, optional
        Responses to the study's images, to fit in place of its own readers'. It has the columns `reader`, `condition`,
        `case` and `correct`, and perhaps `present_side` and `level`. Or it has a `pc` or a `dprime` for each condition.
    protocol : path, mapping or Protocol, optional
        Another protocol, whose observers and `[fit]` table are used.
    observers : sequence of str, optional
        The observers to fit. By default those of `[fit]`, or else every linear one and every one of your own. If none
        is linear, a Laguerre-Gauss CHO is fitted, in each of its six forms where the images are volumes.
    noise : {"decision", "uniform", "variance", "covariance"}, optional
        Where internal noise enters: on the decision variable, or on the channels. By default as in `[fit]`.
    tune : bool, optional
        Whether to fit the channels' width or the eye filter's peak too. By default as in `[fit]`.
    measure : str or list of str, optional
        Keep only these rows of the results, such as "internal_noise" or "predicted".
    save : bool, default True
        Whether to save the fits in the study's `fits` folder. Those that they supersede move to `fits/earlier`.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.
    **table_options
        How to read a table: `columns`, `factors`, `algorithms` and the other keys of `TableOptions`.

    Returns
    -------
    FitResults
        The best observer's parameters and predictions, each model's merits, the verdict and the templates.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"amplitude": 5, "sigma": 2}}
    >>> study = api.stimuli(protocol | {"task": {"trials": 500}, "observers": {"npw": {"kind": "npw"}}}, "study")
    >>> readers = api.simulate(study, readers=1)
    >>> results = api.fit(study)
    >>> results.best, [path.name for path in results.files]
    ('npw', ['npw.toml'])
    >>> bool(0.5 < results.get("internal_noise").estimate < 2)
    True
    """
    study = named_study(source, protocol)
    if study is None:
        if trials is not None or protocol is not None or observers or noise or tune:
            raise InputError(
                "Observers are fitted to a study's images, and this is a table: use readerlab fit STUDY --trials TABLE."
            )
        return fit_table(read_table(source, **table_options)).only(measure)
    options = fit_options(study, observers, noise, tune)
    return fit_study(study, options, trials, table_options, save=save).only(measure)


def fit_study(
    study: Study,
    options: Fitting,
    trials: TableLike | None,
    table_options: TableOptions,
    *,
    save: bool,
    own_dataset: Dataset | None = None,
) -> FitResults:
    """Fit observers to `trials`, or else to the study's readers. Giving its `own_dataset` saves reading that again."""
    if not study.protocol.task.asks_choice:
        raise InputError("Observers are fitted to forced choices, and the readers of this study made none.")

    settings = observers_to_fit(study.protocol, options.observers)
    own = [name for name in settings if settings[name][study.conditions[0]].is_users_own]
    run_observers(study, Workers(), own)
    table, dataset = _responses_to_fit(study, trials, own_dataset, **table_options)
    notes = [] if trials is None else list(table.notes)
    images = ImagePass(study)
    plans = _plan_candidates(images, settings, options, notes)
    if table.holds_totals:
        tasks = [prediction_task(study, name) for name in study.conditions]
        results = fit_to_scores([finish() for finish in plans], table.frame, tasks)
    else:
        frame = readers_to_fit(table.frame)
        recorded_by_study = trials is None or is_from_study(study, frame)
        choices = ChoiceTrials.of(
            frame, study.conditions, study.protocol.task.alternatives, recorded_by_study, table.blanks
        )
        results = _fit_choices(images, plans, choices, options)
        if not recorded_by_study and has_random_pairs(study, choices.condition_rows):
            notes.append(_check_pairs(results))
        if choices.simulated:
            results.notes += describe_simulated(study) if recorded_by_study else ["The readers are simulated."]
    results.notes[:0] = notes
    observed = observed_totals(table.frame) if dataset is None else observed_means(study, dataset)
    results.results = pd.concat([results.results, observed], ignore_index=True)
    if save:
        _save(study, results, settings, data_id(study, table.frame))
    return results


def fit_table(table: Table) -> FitResults:
    """What a table gives without its images: double-pass noise, and weights on its `feature_` columns."""
    notes = list(table.notes)
    rows = double_pass_rows(table.frame, notes) + feature_weight_rows(table.frame)
    rows = with_parameter_means(rows, table.frame, notes)
    if not rows:
        raise InputError(
            "Without a study's images, a table of forced choices between two images can give double-pass noise, from "
            f"{FEWEST_REPEATS} or more repeated cases, or weights on 'feature_' columns, with a 'chosen_side' that "
            "varies. This table gives neither. To fit observers: readerlab fit STUDY --trials TABLE."
        )
    tables = Results.of(rows, [], notes)
    return FitResults(tables.results, tables.differences, tables.notes)


def _responses_to_fit(
    study: Study, trials: TableLike | None, own_dataset: Dataset | None, **table_options: Unpack[TableOptions]
) -> tuple[Table, Dataset | None]:
    """A table on the study, by default of its own responses, and the same trials for scoring. Totals have no trials."""
    if trials is not None:
        table = table_on_study(study, trials, **table_options)
        return table, None if table.holds_totals else study_dataset(study, responses=with_truth(study, table))
    refuse_table_options(table_options, "no --trials table is given")
    if own_dataset or any(file.totals()[0] for file in counted_readers(study).values()):
        dataset = own_dataset or study_dataset(study)
        responses = dataset.table.frame.query("reader_kind != 'observer'")
        if len(responses):
            return table_on_study(study, responses), dataset
    raise InputError(
        f"{study.path} has no responses to fit. Use `readerlab run` or `readerlab simulate`, or give --trials."
    )


def fit_options(study: Study, observers: Sequence[str], noise: str | None = None, tune: bool | None = None) -> Fitting:
    """The protocol's `[fit]` table, overridden by whatever was given."""
    options = dict(study.protocol.common.fit)
    if observers:
        options["observers"] = [observers] if isinstance(observers, str) else list(observers)
    if noise is not None:
        options["noise"] = noise
    if tune is not None:
        options["tune"] = tune
    return validate(Fitting, options)


def _plan_candidates(
    images: ImagePass, settings: dict[str, ByCondition], options: Fitting, notes: list[str]
) -> list[Callable[[], Candidate]]:
    if FREE_TEMPLATE in settings:
        raise InputError(f"An observer can't be named '{FREE_TEMPLATE}', which `fit` adds itself.")
    _, first_condition = images.study.protocol.condition(None)
    listed = first_condition.observers
    candidates, refusals = [], []
    for done, name in enumerate(settings):
        report_progress("Passing images through the models", done, len(settings))
        try:
            candidates.append(plan_candidate(images, name, settings[name], options, notes))
        except InputError as reason:
            # The comparison can go on without a plug-in that fails, or a default that needs more images.
            if (name in listed and not listed[name].is_users_own) or isinstance(reason, DamagedStudy):
                raise
            refusals.append(reason)
            notes.append(f"{name} was not fitted. {reason}")
    report_progress("Passing images through the models", len(settings), len(settings))
    if not candidates:
        raise refusals[0]
    return candidates


def _fit_choices(
    images: ImagePass, plans: list[Callable[[], Candidate]], trials: ChoiceTrials, options: Fitting
) -> FitResults:
    study = images.study
    template_data: dict[str, TemplateData] = {}
    for condition in trials.condition_rows:
        data = read_template_data(images, condition, trials)
        if data:
            template_data[condition] = data

    # The free template is compared with the observers on all the trials, so every condition must have one.
    free_template = None
    if len(template_data) == len(trials.condition_rows):
        free_template = FreeTemplate({name: data.ring_outputs for name, data in template_data.items()}, trials, options)
    tasks = [prediction_task(study, condition) for condition in study.conditions]
    candidates = [finish() for finish in plans]
    results = fit_to_trials(candidates, trials, free_template, tasks, options, study.protocol.common.name)

    for condition, data in template_data.items():
        if POOLED in data.pictures:
            readers = {reader: picture for reader, picture in data.pictures.items() if reader != POOLED}
            rings = data.ring_outputs
            if free_template:
                radial = rings.image(free_template.weights[condition])
            else:
                radial = rings.image(rings.weights(trials, trials.condition_rows[condition], options))
            results.templates[condition] = ConditionTemplates(data.centre, data.pictures[POOLED], readers, radial)
    return results


def _check_pairs(results: FitResults) -> str:
    """Raise unless the choices show that the table's cases are the study's. Otherwise, give a note that says so."""
    if results.best is None:
        raise InputError(
            "The study's imported images were paired at random, and the table's cases seem to be other pairs: its "
            f"choices agree with the images no better than chance. {_PAIRING_REMEDY}"
        )
    return (
        "The study's imported images were paired at random, so the fit holds only if the table's cases are numbered as "
        f"in `readerlab export`. {_PAIRING_REMEDY}"
    )


def _save(study: Study, results: FitResults, settings: dict[str, ByCondition], data: str) -> None:
    portable = {}
    for name, model in results.models.items():
        if model.observer.is_users_own:
            results.notes.append(f"{name} is not saved, since a file can't hold your own observer.")
        elif any(other != model.observer for other in settings[name].values()):
            results.notes.append(f"{name} is not saved, since its settings differ between conditions.")
        elif model.needs_files:
            results.notes.append(f"{name} is not saved, since its channels come from files.")
        else:
            portable[name] = model.model_copy(update={"study_id": study.record.id, "data_id": data})
    saved = save_fits(study, portable, list(settings), data)
    results.files = saved.files
    results.notes += saved.notes
