"""How well `fit` recovers readers who are simulated here, by code that shares nothing with the fit.

    python benchmarks/fit_recovery.py [STUDIES]

Each study has new images, and one reader who makes 2,000 choices in power-law texture.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from readerlab import api
from readerlab.analysis.observers import make_channels

TRIALS = 2000
SIDE = 32
FAMILIES = {"laguerre-gauss": {"width": 16, "count": 3}, "sparse-dog": {}, "dense-dog": {}, "square": {}}


@dataclass(frozen=True)
class Reader:
    """A CHO with internal noise of the kind named."""

    description: str
    internal_noise: float
    lapse: float = 0.0
    noise: str = "decision"


READERS = [
    Reader("Decision noise 0.5", 0.5),
    Reader("Decision noise 1, 3% lapses", 1.0, lapse=0.03),
    Reader("Channel noise 0.5, in proportion to variance", 0.5, noise="variance"),
]


@dataclass(frozen=True)
class Recovery:
    """How the fit to one study did."""

    relative_noise_error: float
    interval_covers: bool
    family_wins: bool
    is_clear: bool
    """Whether the two best families differ by more than 2 in held-out log likelihood."""
    prediction_error: float


def choices(study: api.Study, condition: str, family: str, reader: Reader, rng: np.random.Generator) -> np.ndarray:
    """Whether the reader is right on each trial."""
    model = api.ImageModel.of(study.protocol, condition)
    channels = make_channels(family, (SIDE, SIDE), **FAMILIES[family])
    flat = channels.reshape(len(channels), -1)
    external = flat @ model.covariance.apply(channels).reshape(len(flat), -1).T
    channel_variances = np.zeros(len(flat))
    if reader.noise == "variance":
        channel_variances = reader.internal_noise**2 * np.diag(external)
    weights = np.linalg.pinv(external + np.diag(channel_variances), 1e-10) @ flat @ model.signal.render().ravel()
    decision_sd = 0.0
    if reader.noise == "decision":
        decision_sd = reader.internal_noise * np.sqrt(weights @ external @ weights)

    outputs = study.images(condition).reshape(TRIALS, 2, -1) @ flat.T
    outputs += np.sqrt(channel_variances) * rng.standard_normal(outputs.shape)
    ratings = outputs @ weights + decision_sd * rng.standard_normal((TRIALS, 2))
    lapses = rng.random(TRIALS) < reader.lapse
    return np.where(lapses, rng.random(TRIALS) < 0.5, ratings[:, 0] > ratings[:, 1])


def one_study(seed: int, reader: Reader) -> Recovery:
    """Make a study, have the reader read one condition with one family's channels, and fit every family."""
    rng = np.random.default_rng(seed)
    family = list(FAMILIES)[seed % len(FAMILIES)]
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
        table["correct"] = choices(study, "read", family, reader, rng)
        unread_pc = np.mean([choices(study, "unread", family, reader, rng) for _ in range(20)])
        true_family = api.fit(study, trials=table, observers=[family], noise=reader.noise, save=False)
        all_families = api.fit(study, trials=table, noise=reader.noise, save=False)
    noise = true_family.get("internal_noise")
    first, second = all_families.merits[:2]
    return Recovery(
        relative_noise_error=noise.estimate / reader.internal_noise - 1,
        interval_covers=noise.low < reader.internal_noise < noise.high,
        family_wins=all_families.best == family,
        is_clear=first.heldout_log_likelihood - second.heldout_log_likelihood > 2,
        prediction_error=abs(true_family.get("predicted_pc", "unread", family).estimate - unread_pc),
    )


def main(studies: int = 200) -> None:
    """Print a row of Markdown for each kind of reader."""
    headings = [
        "Simulated reader",
        "Bias of the noise",
        "Interval covers",
        "Family wins: all, clear",
        "Unread condition: mean error, within 2 points",
    ]
    print(f"| {' | '.join(headings)} |")
    print("|---" * len(headings) + "|")
    for reader in READERS:
        table = pd.DataFrame(Parallel(n_jobs=-1)(delayed(one_study)(seed, reader) for seed in range(studies)))
        means = table.mean()
        clear = table[table.is_clear]
        within_two_points = (table.prediction_error < 0.02).mean()
        cells = [
            reader.description,
            f"{means.relative_noise_error:+.1%}",
            f"{means.interval_covers:.1%}",
            f"{means.family_wins:.1%}, {clear.family_wins.mean():.1%} of {len(clear)}",
            f"{100 * means.prediction_error:.1f} points, {within_two_points:.1%}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
