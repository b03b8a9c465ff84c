"""Observers fitted to the readers: the verdict, the parameters, the comparison and the predictions."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.fitting.results import MERIT_MEASURES, FitResults
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Finding, Note, Paragraph, Part, ReportTable
from readerlab.report.section import OPENING, section
from readerlab.report.tables import READER_COLUMN, differences_table, results_table
from readerlab.report.wording import PREDICTED, ShownEstimate

_HEADING = "Fitted observers"
_MOST_CONDITIONS_ACROSS = 3


@section(OPENING, position=2)
def fit_findings(contents: ReportContents) -> Iterator[Part]:
    """The readers' internal noise, and which model explains them."""
    fits = contents.fits
    if not fits:
        return
    noise = fits.results[(fits.results["measure"] == "internal_noise") & fits.results["reader"].isna()]
    if fits.best and len(noise) and pd.notna(noise["estimate"].iloc[0]):
        yield Finding(
            f"With {fits.best} as the model, the internal noise was {ShownEstimate.of(noise.iloc[0])} "
            "times the noise that the images cause."
        )
    for verdict in _verdicts(fits):
        yield Finding(verdict)


def _verdicts(fits: FitResults) -> list[str]:
    verdicts = []
    if fits.verdict and (fits.verdict.close or fits.verdict.beaten or not fits.verdict.beats_chance):
        verdicts.append(str(fits.verdict))
    if fits.free_template:
        verdicts.append(fits.free_template.sentence)
    return verdicts


@section(_HEADING, position=90)
def fit_tables(contents: ReportContents) -> Iterator[Part]:
    """The best model's parameters and predictions, and every model's merits."""
    fits = contents.fits
    if not fits:
        return
    is_merit = fits.results["measure"].isin(MERIT_MEASURES)
    is_prediction = fits.results["measure"].str.startswith(PREDICTED)
    yield Paragraph(
        "Internal noise is an SD, as a multiple of the SD that the images themselves cause. Kappa is agreement on "
        "which trials were right, beyond what accuracy alone gives. Any double-pass figures, from repeated trials, "
        "are its yardstick."
    )
    yield from _parameter_table(contents, fits, fits.results[~is_merit & ~is_prediction])
    if is_merit.any():
        merits = fits.results[is_merit]
        caption = (
            "Each model, with the observers best first. A higher log likelihood is better, "
            "as are a lower AIC and a lower error in proportion correct."
        )
        yield ReportTable("fit-comparison", results_table(merits, "measure"), merits, caption)
    if len(fits.differences):
        caption = "The best observer's lead over each other model."
        shown = differences_table(fits.differences)
        yield ReportTable("fit-differences", shown, fits.differences, caption, folded=True)
    if is_prediction.any():
        predictions = fits.results[is_prediction]
        caption = "What the fitted observer predicts, also for any condition that nobody has read."
        shown = results_table(predictions, "measure")
        yield ReportTable("fit-predictions", shown, predictions, caption, folded=len(contents.conditions) > 6)


def _parameter_table(contents: ReportContents, fits: FitResults, parameters: pd.DataFrame) -> Iterator[Part]:
    means = parameters[parameters["reader"].isna()]
    if means.empty:
        return
    caption = f"Parameters of {fits.best}" if fits.best else "Parameters"
    if len(contents.readers) > 1:
        caption += f", as means over the {contents.panel.label}"
    if len(contents.conditions) > _MOST_CONDITIONS_ACROSS:
        first = means["condition"].iloc[0]
        means = means[means["condition"] == first]
        caption += f", in {first}"
    shown = results_table(means, "condition").drop(columns=READER_COLUMN)
    if len(contents.conditions) == 1:
        shown = shown.rename(columns={contents.conditions[0]: "estimate"})
    yield ReportTable("fit-parameters", shown, parameters, f"{caption}. The CSV has each reader and condition.")


@section(_HEADING, position=92)
def fit_notes(contents: ReportContents) -> Iterator[Part]:
    """What fitting had to say that the page doesn't say elsewhere."""
    if contents.fits:
        said = (*contents.scores.notes, *_verdicts(contents.fits))
        for note in contents.fits.notes:
            if not note.startswith(said):
                yield Note(note)
