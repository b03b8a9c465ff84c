"""How well `fit` recovers readers who are simulated here, by code that shares nothing with the fit.

    python benchmarks/fit_recovery.py {families,imported,search} [STUDIES]

Each study has new images in power-law texture, and one reader. In `families` they make 2,000 choices about a known
signal, and four families of channels are compared. In `imported` and `search` they make 1,000, with channel noise.
"""

import argparse
import itertools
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

SMALL_TRIALS = 1000
SMALL_SIDE = 24
SMALL_CHO = {"width": 5, "count": 3}
CHANNEL_NOISE = 0.7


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


def print_headings(*headings: str) -> None:
    """Begin a table of Markdown."""
    print_row(*headings)
    print("|---" * len(headings) + "|")


def print_row(*cells: str) -> None:
    """Add a row to it."""
    print(f"| {' | '.join(cells)} |", flush=True)


def compare_families(studies: int) -> None:
    """Print a row for each kind of reader."""
    print_headings(
        "Simulated reader",
        "Bias of the noise",
        "Interval covers",
        "Family wins: all, clear",
        "Unread condition: mean error, within 2 points",
    )
    for reader in READERS:
        table = pd.DataFrame(Parallel(n_jobs=-1)(delayed(one_study)(seed, reader) for seed in range(studies)))
        means = table.mean()
        clear = table[table.is_clear]
        within_two_points = (table.prediction_error < 0.02).mean()
        print_row(
            reader.description,
            f"{means.relative_noise_error:+.1%}",
            f"{means.interval_covers:.1%}",
            f"{means.family_wins:.1%}, {clear.family_wins.mean():.1%} of {len(clear)}",
            f"{100 * means.prediction_error:.1f} points, {within_two_points:.1%}",
        )


def noisy_cho_choices(study: api.Study, kind: str, rng: np.random.Generator) -> np.ndarray:
    """Whether a CHO is right on each trial, if it draws noise on each channel at every place that it tries."""
    model = api.ImageModel.of(study.protocol)
    images = (study.images() - model.mean).reshape(SMALL_TRIALS, 2, -1)
    best = np.full(images.shape[:2], -np.inf)
    tried = [np.unique(study.truth()[name]) for name in ("y", "x", "sigma")]
    for y, x, sigma in itertools.product(*tried):
        channels = make_channels("laguerre-gauss", (SMALL_SIDE, SMALL_SIDE), centre=(y, x), **SMALL_CHO)
        flat = channels.reshape(len(channels), -1)
        external = flat @ model.covariance.apply(channels).reshape(len(flat), -1).T
        variances = np.diag(external)
        shapes = {"uniform": variances.mean() * np.eye(len(flat)), "variance": np.diag(variances)}
        internal = CHANNEL_NOISE**2 * shapes.get(kind, external)
        signal = flat @ model.signal.render({"y": y, "x": x, "sigma": sigma}).ravel()
        outputs = images @ flat.T + rng.multivariate_normal(np.zeros(len(flat)), internal, best.shape)
        best = np.maximum(best, (outputs - signal / 2) @ np.linalg.solve(external + internal, signal))
    return best[:, 0] > best[:, 1]


def one_channel_noise_study(seed: int, kind: str, task: str) -> tuple[float, bool]:
    """The relative error of the fitted channel noise, and whether its interval covers the true level."""
    places = {"choice": list(range(7, 18, 2))}
    search = {"amplitude": 26, "sigma": {"choice": [1.0, 1.5]}, "x": places, "y": places}
    common = {"seed": seed, "task": {"trials": SMALL_TRIALS}, "observers": {"cho": {"kind": "cho"} | SMALL_CHO}}
    protocol = common | {
        "image": {"size": SMALL_SIDE},
        "background": {"kind": "power-law", "sigma": 12},
        "noise": {"sigma": 10},
        "signal": search if task == "search" else {"amplitude": 16, "sigma": 1.5},
    }
    with tempfile.TemporaryDirectory() as folder:
        study = api.stimuli(protocol, Path(folder) / "generated", workers=1)
        table = pd.DataFrame({"reader": "R", "case": np.arange(SMALL_TRIALS) + 1})
        table["correct"] = noisy_cho_choices(study, kind, np.random.default_rng(seed))
        if task == "imported":  # The fit is given only the pixels, and must learn the signal and the covariance.
            np.savez(Path(folder) / "images.npz", present=study.images()[:, 0], absent=study.images()[:, 1])
            files = {name: f"{folder}/images.npz#{name}" for name in ("present", "absent")}
            imported = common | {"images": files | {"pairing": "order"}}
            study = api.stimuli(imported, Path(folder) / "imported", workers=1)
        noise = api.fit(study, trials=table, noise=kind, save=False).get("internal_noise")
    return noise.estimate / CHANNEL_NOISE - 1, noise.low < CHANNEL_NOISE < noise.high


def recover_channel_noise(task: str, studies: int) -> None:
    """Print a row for each kind of channel noise. No two rows share a study."""
    print_headings("Images", "Kind of noise", "Bias of the noise ± SE", "SD", "Interval covers")
    for row, kind in enumerate(("uniform", "variance", "covariance")):
        seeds = range(row * studies, (row + 1) * studies)
        jobs = (delayed(one_channel_noise_study)(seed, kind, task) for seed in seeds)
        table = pd.DataFrame(Parallel(n_jobs=-1)(jobs), columns=["error", "covers"])
        bias = f"{table.error.mean():+.1%} ± {table.error.sem():.1%}"
        print_row(task, f"`{kind}`", bias, f"{table.error.std():.1%}", f"{table.covers.mean():.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["families", "imported", "search"], nargs="?", default="families")
    parser.add_argument("studies", type=int, nargs="?", default=100)
    arguments = parser.parse_args()
    if arguments.task == "families":
        compare_families(arguments.studies)
    else:
        recover_channel_noise(arguments.task, arguments.studies)
