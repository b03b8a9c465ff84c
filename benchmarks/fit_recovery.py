"""How well `fit` recovers readers who are simulated here, by code that shares nothing with the fit.

    python benchmarks/fit_recovery.py [STUDIES]

Each study has new images, and one reader who makes 2,000 choices in power-law texture.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from loky import get_reusable_executor

from readerlab import api
from readerlab.analysis.observers import make_channels

TRIALS, SIDE = 2000, 32
FAMILIES = {"laguerre-gauss": {"width": 16, "count": 3}, "sparse-dog": {}, "dense-dog": {}, "square": {}}
READERS = {
    "Decision noise 0.5": {"level": 0.5},
    "Decision noise 1, 3% lapses": {"level": 1.0, "lapse": 0.03},
    "Channel noise 0.5, in proportion to variance": {"level": 0.5, "noise": "variance"},
}


def choices(
    study: api.Study, condition: str, family: str, rng: np.random.Generator, level: float, lapse: float, noise: str
) -> np.ndarray:
    model, channels = (
        api.ImageModel.of(study.protocol, condition),
        make_channels(family, (SIDE, SIDE), **FAMILIES[family]),
    )
    flat = channels.reshape(len(channels), -1)
    external = flat @ model.covariance.apply(channels).reshape(len(flat), -1).T
    internal = level**2 * np.diag(external) * (noise == "variance")
    weights = np.linalg.pinv(external + np.diag(internal), 1e-10) @ flat @ model.signal.render().ravel()
    outputs = study.images(condition).reshape(TRIALS, 2, -1) @ flat.T + np.sqrt(internal) * rng.standard_normal(
        (TRIALS, 2, len(flat))
    )
    ratings = outputs @ weights + level * (noise == "decision") * np.sqrt(
        weights @ external @ weights
    ) * rng.standard_normal((TRIALS, 2))
    return np.where(rng.random(TRIALS) < lapse, rng.random(TRIALS) < 0.5, ratings[:, 0] > ratings[:, 1])


def one_study(seed: int, level: float, lapse: float = 0.0, noise: str = "decision") -> list[float]:
    """The noise's error and whether it is covered; whether the family wins, and clearly; the prediction's error."""
    rng, family = np.random.default_rng(seed), list(FAMILIES)[seed % len(FAMILIES)]
    protocol = {
        "seed": seed,
        "image": {"size": SIDE},
        "background": {"kind": "power-law", "sigma": 12},
        "noise": {"sigma": 10},
        "signal": {"sigma": 1.5, "amplitude": 16},
        "task": {"trials": TRIALS},
        "conditions": {"read": {}, "unread": {"noise": {"sigma": 15}}},
        "observers": {name: {"kind": "cho", "channels": name} | options for name, options in FAMILIES.items()},
    }
    with tempfile.TemporaryDirectory() as folder:
        study = api.stimuli(protocol, Path(folder) / "study", workers=1)
        table = pd.DataFrame({"reader": "R", "condition": "read", "case": np.arange(TRIALS) + 1})
        table["correct"] = choices(study, "read", family, rng, level, lapse, noise)
        unread = np.mean([choices(study, "unread", family, rng, level, lapse, noise) for _ in range(20)])
        known, compared = (
            api.fit(study, trials=table, observers=names, noise=noise, save=False) for names in ([family], [])
        )
    row, predicted = known.get("internal_noise"), known.get("predicted_pc", "unread", family).estimate
    clear = TRIALS * compared.differences.estimate.min() > 2
    return [
        row.estimate / level - 1,
        row.low < level < row.high,
        compared.best == family,
        clear,
        abs(predicted - unread),
    ]


def main(studies: int = 200) -> None:
    print(
        "| Simulated reader | Bias of the noise | Interval covers | Family wins: all, clear | Unread condition: "
        "mean error, within 2 points |"
    )
    print("|---" * 5 + "|")
    pool = get_reusable_executor(env={"OPENBLAS_NUM_THREADS": "1"})
    for name, traits in READERS.items():
        error, covers, wins, clear, off = np.transpose(
            [job.result() for job in [pool.submit(one_study, seed, **traits) for seed in range(studies)]]
        )
        print(
            f"| {name} | {error.mean():+.1%} | {covers.mean():.1%} | "
            f"{wins.mean():.1%}, {wins[clear > 0].mean():.1%} of {clear.sum():.0f} | {100 * off.mean():.1f} points, "
            f"{np.mean(off < 0.02):.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
