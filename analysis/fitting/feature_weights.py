"""Readers' weights on the `feature_` columns of a table, for which no images are needed."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from readerlab.analysis.fitting.template_regression import TemplateRegression
from readerlab.analysis.inference.intervals import Z
from readerlab.analysis.results import Row
from readerlab.core.types import Array

_PREFIX = "feature_"
_FEWEST_TRIALS = 10


def feature_weight_rows(table: pd.DataFrame) -> list[Row]:
    """Each reader's weights in each condition, and how well they predict choices that they weren't fitted to."""
    columns = [name for name in table.columns if name.startswith(_PREFIX)]
    if not columns or "chosen_side" not in table:
        return []
    rows: list[Row] = []
    complete = table.dropna(subset=[*columns, "chosen_side"])
    for (condition, reader), trials in complete.groupby(["condition", "reader"], observed=True, sort=False):
        features = trials[columns].to_numpy()
        chosen = trials["chosen_side"].to_numpy()
        if len(trials) < _FEWEST_TRIALS or len(np.unique(chosen)) != 2:
            continue
        labels = {"condition": condition, "reader": reader, "interval": "normal intervals"}
        regression = TemplateRegression().fit(features, chosen)
        for column, weight, se in zip(columns, regression.coef_, regression.coef_se_, strict=True):
            numbers = {"estimate": weight, "se": se, "low": weight - Z * se, "high": weight + Z * se}
            rows.append(labels | {"measure": "weight_" + column.removeprefix(_PREFIX)} | numbers)

        accuracy = _held_out_accuracy(features, chosen)
        se = np.sqrt(accuracy * (1 - accuracy) / len(chosen))
        numbers = {"estimate": accuracy, "se": se, "low": max(accuracy - Z * se, 0), "high": min(accuracy + Z * se, 1)}
        rows.append(labels | {"measure": "heldout_accuracy"} | numbers)
    return rows


def _held_out_accuracy(features: Array, chosen: Array) -> float:
    accuracies = []
    for training, testing in KFold(5, shuffle=True, random_state=0).split(features):
        if len(np.unique(chosen[training])) == 1:  # Nothing can be fitted, and that side is the prediction.
            predicted = chosen[training][0]
        else:
            predicted = TemplateRegression().fit(features[training], chosen[training]).predict(features[testing])
        accuracies.append(np.mean(predicted == chosen[testing]))
    return float(np.mean(accuracies))
