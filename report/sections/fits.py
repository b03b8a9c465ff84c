"""Observers fitted to the readers: the verdict, the predictions, the parameters and the comparison."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.fitting.results import FREE_TEMPLATE, FitResults
from readerlab.analysis.fitting.trials import POOLED
from readerlab.report import fit_summary
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Definition, Finding, Note, Part, ReportTable
from readerlab.report.section import OPENING, section
from readerlab.report.tables import READER_COLUMN, differences_table, results_table
from readerlab.report.terms import measure_definition, measure_title, with_titles

_HEADING = "Fitted observers"
_MOST_UNFOLDED_CONDITIONS = 6
_FREE_TEMPLATE_MEANING = (
    "A weight for each ring around the signal, fitted to the readers' choices. It shows what a model leaves "
    "unexplained. Held-out trials were kept out of the fit, and a higher log likelihood is better."
)
_IN_ESTIMATES = "The reader's mean difference from the model's estimate."
"""A fit's bias is not that of `score`, which is from the truth."""


@section(OPENING, position=2)
def fit_findings(contents: ReportContents) -> Iterator[Part]:
    """Which model explains the readers, and their internal noise."""
    if contents.fits:
        yield from (Finding(words) for words in fit_summary.fit_verdict(contents.fits))
        if contents.fits.free_template and contents.fits.free_template.sentence in contents.fits.notes:
            yield Definition(FREE_TEMPLATE, _FREE_TEMPLATE_MEANING)


@section(_HEADING, position=90)
def fit_tables(contents: ReportContents) -> Iterator[Part]:
    """The best model's predictions and parameters, and every model's merits."""
    fits = contents.fits
    if not fits:
        return
    predictions = fit_summary.prediction_rows(fits)
    if len(predictions):
        caption = f"What was observed, and what the fitted {fits.best or 'model'} predicts, with 95% intervals."
        folded = len(contents.conditions) > _MOST_UNFOLDED_CONDITIONS
        yield ReportTable("fit-predictions", fit_summary.predictions_table(fits), predictions, caption, folded)
    yield from _parameter_tables(contents, fits)
    merits = fit_summary.merit_rows(fits)
    if len(merits):
        caption = (
            "Each model, with the observers in order. Held-out trials are those that a model was not fitted to. A "
            "higher log likelihood is better, as are a lower error and a lower AIC (Akaike's information criterion)."
        )
        if fits.method and fits.method.estimates:
            caption += " The AIC also covers the readers' estimates, and the log likelihoods only their choices."
        yield ReportTable("fit-comparison", results_table(merits, "measure"), merits, caption)
    if len(fits.differences):
        caption = "The first observer's lead over each other model."
        shown = differences_table(fits.differences)
        yield ReportTable("fit-differences", shown, fits.differences, caption, folded=True)


def _parameter_tables(contents: ReportContents, fits: FitResults) -> Iterator[Part]:
    """The readers' means and pooled values, for all conditions together, and folded away each reader and condition."""
    parameters = fit_summary.parameter_rows(fits)
    means = parameters[parameters["reader"].isna()]
    if means.empty:
        return
    caption = f"What the fit of {fits.best} says of the readers" if fits.best else "What the trials say of the readers"
    if len(contents.readers) > 1:
        caption += f", as means over the {contents.panel.label}"
    pooled = parameters[parameters["reader"] == POOLED].drop_duplicates("measure")
    if fits.method:  # Each condition's internal noise is in the next table.
        means = means[~means.duplicated("measure") | (means["measure"] != "internal_noise")]
    if len(pooled):
        caption += (
            ", and pooled, which takes them to be alike. A mean is blank where it would leave out a reader's blank"
        )
        shown = results_table(pd.concat([means, pooled]), "reader")
        if means["condition"].nunique() == 1:
            shown = shown.drop(columns="condition")
    else:
        shown = results_table(means, "condition").drop(columns=READER_COLUMN)
        if means["condition"].nunique() == 1:
            shown = shown.rename(columns={means["condition"].iloc[0]: "estimate"})
    yield ReportTable("fit-parameters", shown, parameters, f"{caption}.")
    for measure in means["measure"].unique():
        definition = _IN_ESTIMATES if measure.startswith("bias_") else measure_definition(measure)
        if definition:
            yield Definition(measure_title(measure), definition)
    yield from _noise_of_each_reader(parameters)


def _noise_of_each_reader(parameters: pd.DataFrame) -> Iterator[Part]:
    noise = parameters[parameters["measure"] == "internal_noise"]
    if len(noise) > 2:
        caption = "The internal noise of each reader, and in each condition."
        yield ReportTable("fit-internal-noise", results_table(noise, "condition"), noise, caption, folded=True)


@section(_HEADING, position=92)
def fit_notes(contents: ReportContents) -> Iterator[Part]:
    """What fitting had to say that the page doesn't say elsewhere."""
    if contents.fits:
        said = (*contents.scores.notes, *fit_summary.fit_verdict(contents.fits))
        for note in contents.fits.notes:
            if not note.startswith(said):
                yield Note(with_titles(note, contents.fits.results["measure"].unique()))
