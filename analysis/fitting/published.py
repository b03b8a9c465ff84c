"""The classic fit, to one proportion correct or d' for each condition."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from readerlab.analysis.fitting.candidate import JOINT, Observed
from readerlab.analysis.fitting.choices import NEUTRAL, NOISE, bernoulli
from readerlab.analysis.fitting.likelihood import Fit, Free, Point
from readerlab.analysis.fitting.results import FitResults
from readerlab.analysis.measures.detectability import pc_from_dprime
from readerlab.analysis.results import Results
from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.study.folder import Study


def proportions(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
    """The table with a `pc` and an `n_trials` in every row."""
    counts = frame["n_trials"] if "n_trials" in frame else frame["condition"].astype(str).map(study.trials)
    if "pc" in frame or "n_correct" in frame:
        pc = frame["pc"] if "pc" in frame else frame["n_correct"] / counts
    else:
        pc = pc_from_dprime(frame["dprime"], study.protocol.task.alternatives)
    frame = frame.assign(pc=pc, n_trials=counts, stated="n_trials" in frame)
    if (blank := frame["pc"].isna() | ~(frame["n_trials"] > 0)).any():
        raise InputError(f"Row {frame.index[blank][0]}: it needs a score, and a number of trials above 0.")
    return frame


class _Published:
    def __init__(self, observed: Observed, summary: pd.DataFrame) -> None:
        self.observed, self.conditions = observed, summary["condition"]
        self.pc, self.counts = summary["pc"].to_numpy(), summary["n_trials"].to_numpy()
        scales, free = observed.features.scales, {"internal_noise": NOISE}
        if min(len(scales), self.conditions.nunique()) > 1:
            free["scale"] = Free(1.0, scales[0], scales[-1], log=True)
        self.fit = Fit(lambda point: float(self.counts @ bernoulli(self.pc, self.predicted(point))), free, NEUTRAL)

    def predicted(self, point: Point) -> Array:
        return np.array([self.observed.by_condition[name].chance_correct(point).mean() for name in self.conditions])

    @property
    def beaten(self) -> bool:
        """Whether the scores lie above the observer's without any noise, which noise can only lower."""
        return bool(self.counts @ (self.pc - self.predicted(self.fit.point | {"internal_noise": 1e-6})) > 0)

    @property
    def misfits(self) -> bool:
        """By the deviance, at the 1% level."""
        spare = len(self.pc) - len(self.fit.free)
        deviance = 2 * (self.counts @ bernoulli(self.pc, self.pc) - self.fit.log_likelihood)
        return spare > 0 and chdtrc(spare, max(deviance, 0)) < 0.01


def fit_published(observed: list[Observed], summary: pd.DataFrame, notes: list[str]) -> FitResults:
    if not summary["stated"].all():
        notes.append("The table has no n_trials, so each score is taken to come from as many trials as the study has.")
    fits = sorted((_Published(one, summary) for one in observed), key=lambda one: one.fit.aic)
    where = JOINT if summary["condition"].nunique() > 1 else summary["condition"].iloc[0]
    best, who, name = fits[0], {"condition": where, "reader": None}, fits[0].observed.name
    if best.beaten:
        rows = [who | {"measure": "internal_noise", "model": name}]
        notes.append(f"These scores beat {name} without any noise, so no internal noise can describe them.")
    else:
        rows = list(best.observed.parameter_rows(best.fit, who))
        notes += best.observed.why_unsettled("These scores", rows[0])
        notes += [f"One level of noise in {name} does not fit all conditions, so its interval means little."] * int(
            best.misfits
        )
    settled = [one for one in fits if not (one.beaten or one.fit.at_bound("internal_noise"))]
    models = {
        one.observed.name: one.observed.model([one.fit], [one.fit.covariance], "a score for each condition")
        for one in settled
    }
    for one in fits:
        label = one.observed.name
        rows.append({"measure": "aic", "condition": where, "reader": label, "model": label, "estimate": one.fit.aic})
    rows += best.observed.prediction_rows(models[name]) if name in models else []
    return FitResults(**vars(Results.of(rows, [], notes)), best=name, models=models)
