"""A fit's verdict and its main tables, for the terminal and the report alike."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.fitting.results import MERIT_MEASURES, FitResults
from readerlab.analysis.fitting.trials import POOLED
from readerlab.report.tables import READER_COLUMN, results_table
from readerlab.report.terms import OBSERVED, PREDICTED
from readerlab.report.wording import BLANK, ShownEstimate, p_text

# The same readers get very different figures for each kind of noise, so a figure must say which it is.
_NOISE_UNITS = {
    "decision": "the noise that the images cause",
    "uniform": "the channels' root-mean-square SD over images, added equally to every channel",
    "variance": "each channel's own SD over images, added to each channel independently",
    "covariance": "each channel's own SD over images, added to the channels with their own correlations",
}
_NOT_CLEAR = (
    "A small p is not enough: a clear lead must also exceed 2 in total log likelihood, and allow for the number of "
    "observers."
)


def fit_verdict(fits: FitResults) -> list[str]:
    """Which model explains the readers, and how much internal noise they have."""
    sentences = []
    if fits.verdict and (fits.verdict.close or fits.verdict.beaten or not fits.verdict.beats_chance):
        sentences.append(str(fits.verdict))
        if (fits.differences.loc[fits.differences["b"].isin(fits.verdict.close), "p"] < 0.05).any():
            sentences.append(_NOT_CLEAR)
    sentences += _on_internal_noise(fits)
    if fits.free_template and fits.free_template.sentence in fits.notes:
        sentences.append(fits.free_template.sentence)
    return sentences


def _on_internal_noise(fits: FitResults) -> Iterator[str]:
    """The readers' mean, if every reader is in it, and one fit to them all, which is the figure in the table."""
    rows = fits.results.reindex(columns=fits.results.columns.union(["readers"]))
    noise = rows[rows["measure"] == "internal_noise"]
    if not fits.best or not fits.method or noise.empty:
        return
    joint = noise[(noise["condition"] == noise["condition"].iloc[0]) & noise["estimate"].notna()]
    mean, pooled = joint[joint["reader"].isna()], joint[joint["reader"] == POOLED]
    count = fits.method.readers
    reader = "simulated reader" if fits.method.simulated else "reader"
    opening = f"With {fits.best} as the model, the"
    units = f"times {_NOISE_UNITS[fits.method.noise[fits.best]]}"
    if count <= 1 and len(mean):
        whose = f"{reader}'s" if count else f"{reader}s'"  # Scores don't say how many readers gave them.
        yield f"{opening} {whose} internal noise was {ShownEstimate.of(mean.iloc[0])} {units}."
    elif len(mean) and mean["readers"].iloc[0] == count:
        words = f"{opening} {count} {reader}s' mean internal noise was {ShownEstimate.of(mean.iloc[0])} {units}."
        if len(pooled):
            words += f" Pooled, which takes them to be alike, it was {ShownEstimate.of(pooled.iloc[0])}."
        yield words
    elif len(pooled):
        yield f"{opening} {reader}s' pooled internal noise was {ShownEstimate.of(pooled.iloc[0])} {units}."
    else:
        yield f"With {fits.best} as the model, the data give no estimate of the internal noise. The notes say why."


def merit_rows(fits: FitResults) -> pd.DataFrame:
    """How well each model explains the readers."""
    return fits.results[fits.results["measure"].isin(MERIT_MEASURES)]


def prediction_rows(fits: FitResults) -> pd.DataFrame:
    """What the best model predicts, and what the readers scored."""
    return fits.results[fits.results["measure"].str.startswith((PREDICTED, OBSERVED))]


def parameter_rows(fits: FitResults) -> pd.DataFrame:
    """Whatever describes the readers."""
    return fits.results.drop(index=[*merit_rows(fits).index, *prediction_rows(fits).index])


def models_table(fits: FitResults) -> pd.DataFrame:
    """The models, best first, with the noise that each needs and the test of its distance from the best."""
    rows = merit_rows(fits)
    has_held_out = (rows["measure"] == "heldout_loglik").any()
    rows = rows[rows["measure"].isin(["internal_noise_by_model", "heldout_loglik" if has_held_out else "aic"])]
    table = results_table(rows, "measure")
    if len(fits.differences):
        p_values = {row["b"]: p_text(row["p"]) for row in fits.differences.to_dict("records")}
        table["p against the first"] = [p_values.get(name, BLANK) for name in table[READER_COLUMN]]
    return table


def predictions_table(fits: FitResults) -> pd.DataFrame:
    """A row for each condition, with each observed score beside the predicted one."""
    rows = prediction_rows(fits)
    scores = list(dict.fromkeys(name.removeprefix(PREDICTED).removeprefix(OBSERVED) for name in rows["measure"]))
    order = [prefix + score for score in scores for prefix in (OBSERVED, PREDICTED)]
    rows = pd.concat(rows[rows["measure"] == measure] for measure in order)
    return results_table(rows.assign(reader="", kind="observer"), "measure").drop(columns=READER_COLUMN)
