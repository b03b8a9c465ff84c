"""Readers' templates, recovered from their choices about a signal at a known place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_score

from readerlab.analysis.fitting.estimators import TemplateRegression
from readerlab.analysis.inference.intervals import Z
from readerlab.analysis.observers.channels import make_channels, matched_width
from readerlab.analysis.observers.statistics import project
from readerlab.api.observing.setup import Setup
from readerlab.core.types import Array, Values
from readerlab.core.workers import spans
from readerlab.study.building import trials_per_job
from readerlab.study.folder import Study

FEWEST_TRIALS = 100
POOLED = "all readers"
_BASIS = 10


def recover_templates(study: Study, condition: str, trials: pd.DataFrame) -> dict[str, Values]:
    """For each reader and for all together: a `classification image`, and a `regression` on Laguerre-Gauss channels."""
    setup = Setup.of(study, condition)
    model, count = setup.model, study.trials(condition)
    if not model.signal or setup.is_random(ignoring=("amplitude",)) or study.protocol.task.alternatives > 2:
        return {}
    groups = {str(name): own for name, own in trials.groupby("reader", observed=True, sort=False)}
    groups = {
        name: own
        for name, own in (groups | ({POOLED: trials} if len(groups) > 1 else {})).items()
        if len(own) >= FEWEST_TRIALS
    }
    if not groups:
        return {}
    centre = model.signal.typical["y"], model.signal.typical["x"]
    width = 1.5 * matched_width(model.signal.render({"amplitude": 1.0}), centre)
    basis = make_channels("laguerre-gauss", model.size, centre=centre, count=_BASIS, width=width)
    # The covariance of being right with the difference of the two images, in which a fixed signal cancels.
    weights = np.stack(
        [
            np.bincount(own["trial"], (own["correct"] - own["correct"].mean()) / len(own), count)
            for own in groups.values()
        ]
    )
    sums, outputs = np.zeros((len(groups), *model.size)), []
    for start, stop in spans(count, trials_per_job(study.protocol.conditions[condition])):
        images = study.images(condition, start, stop)
        differences = images[:, 0] - images[:, 1]
        sums += np.tensordot(weights[:, start:stop].astype(np.float32), differences, 1)
        outputs.append(project(differences, basis))
    whitened = model.covariance.solve(sums) if model.covariance else sums
    features, found = np.concatenate(outputs), {}
    for (name, own), image in zip(groups.items(), whitened, strict=True):
        # Where sides weren't recorded, alternate ones stand in, which leaves the intercept at zero.
        signs = np.where(own["side"] != 0, own["side"], 1 - 2 * (np.arange(len(own)) % 2))
        regression = TemplateRegression().fit(
            features[own["trial"]] * signs[:, None], (own["correct"] > 0.5) == (signs > 0)
        )
        found[name] = {"classification image": image, "regression": np.tensordot(regression.coef_, basis, 1)}
    return found


def feature_rows(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Weights on a table's own `feature_` columns, and how well they predict choices that they weren't fitted to."""
    names = [name for name in frame if name.startswith("feature_")]
    if not names or "chosen_side" not in frame:
        return
    for (condition, reader), own in frame.dropna(subset=[*names, "chosen_side"]).groupby(
        ["condition", "reader"], observed=True, sort=False
    ):
        if len(own) < 10:
            continue
        X: Array = own[names].to_numpy()
        y, who = own["chosen_side"].to_numpy(), {"condition": condition, "reader": reader}
        regression = TemplateRegression().fit(X, y)
        for name, weight, se in zip(names, regression.coef_, regression.coef_se_, strict=True):
            ends = {"low": weight - Z * se, "high": weight + Z * se}
            yield who | {"measure": name.replace("feature_", "weight_", 1), "estimate": weight, "se": se} | ends
        accuracy = cross_val_score(
            TemplateRegression(), X, y.astype(int), cv=KFold(5, shuffle=True, random_state=0)
        ).mean()
        se = np.sqrt(accuracy * (1 - accuracy) / len(y))
        ends = {"low": max(accuracy - Z * se, 0), "high": min(accuracy + Z * se, 1)}
        yield who | {"measure": "heldout_accuracy", "estimate": accuracy, "se": se} | ends
