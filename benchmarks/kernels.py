"""Each heavy computation through Python on one core, beside plain NumPy and the machine's limit where one is known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from clinical_coverage import Design, marked_cases
from scipy import fft, optimize, special, stats
from threadpoolctl import threadpool_limits
from timing import Bench, Work, print_table, shown

from readerlab import api
from readerlab.analysis.measures.psychometric import psychometric
from readerlab.analysis.observers import ChannelizedHotelling, Hotelling, Ideal, make_channels
from readerlab.analysis.observers.mcmc import LumpSampler
from readerlab.study.tables.reading import read_table

RNG = np.random.default_rng(0)


@dataclass
class Job:
    name: str
    ours: Work
    baseline: Work | None = None
    limit: Work | None = None
    baseline_share: float = 1.0
    """The fraction of the job that a slow baseline does. Its time is scaled up."""


def model(side: int, **tables: object) -> api.ImageModel:
    return api.ImageModel.of({"image": {"size": side}, "signal": {"sigma": 3}, "noise": {"sigma": 20}} | tables)


def lumpy(side: int, edges: str) -> Job:
    """Baseline: each lump evaluated on the whole grid."""
    field = model(side, background={"kind": "lumpy", "count": 200 * (side / 128) ** 2, "edges": edges}).background
    rows, columns = np.indices((side, side))
    centres = field.centres(RNG)
    few = centres[:50]
    return Job(
        f"Lumpy, {side}², edges {edges}",
        lambda: field.render(centres),
        lambda: sum(np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 98) for y, x in few),
        baseline_share=len(few) / len(centres),
    )


def clustered(side: int, edges: str) -> Job:
    """Baseline: each blob evaluated on the whole grid."""
    field = model(
        side, background={"kind": "clustered-lumpy", "clusters": 150 * (side / 128) ** 2, "edges": edges}
    ).background
    rows, columns = np.indices((side, side))
    centres, angles = field.blobs(RNG)

    def direct() -> None:
        for (y, x), angle in zip(centres[:20], angles, strict=False):
            turn = np.arctan2(rows - y, columns - x) - angle
            np.exp(-0.21 * np.hypot(rows - y, columns - x) ** 0.5 * np.hypot(2 * np.cos(turn), 5 * np.sin(turn)))

    pixels = np.arange(side)
    return Job(
        f"Clustered lumpy, {side}², edges {edges}",
        lambda: field.render(centres, angles, pixels, pixels),
        direct,
        None,
        20 / len(angles),
    )


def cho(count: int, shape: tuple[int, ...], family: str, slices: str = "volume") -> Job:
    """Half of the images train. Baseline: projections, np.cov and a solve. Limit: one pass over the images."""
    images, labels, half = RNG.standard_normal((2 * count, *shape)), np.arange(2 * count) % 2, count
    observer = ChannelizedHotelling(family, slices=slices)
    flat = images.reshape(len(images), -1)

    def plain() -> None:
        outputs = flat @ make_channels(family, shape).reshape(-1, flat.shape[1]).T
        present, absent = outputs[1:half:2], outputs[:half:2]
        outputs[half:] @ np.linalg.solve(np.cov(present.T) + np.cov(absent.T), present.mean(0) - absent.mean(0))

    form = f", {slices}" if len(shape) == 3 else ""
    return Job(
        f"CHO, {family}{form}, {count:,} + {count:,} of {'x'.join(map(str, shape))}",
        lambda: observer.fit(images[:half], labels[:half]).decision_function(images[half:]),
        plain,
        lambda: flat @ flat[0],
    )


def hotelling(side: int) -> Job:
    textured = model(side, background={"kind": "power-law", "sigma": 30})
    return Job(
        f"Hotelling template, power-law, {side}²",
        lambda: Hotelling(textured.signal.render(), textured.covariance).fit(),
    )


def search(count: int) -> Job:
    """Limit: the bare FFTs, one forward and sixteen back for each image."""
    anywhere = {"uniform": [24, 104]}
    ideal = Ideal(
        model(128, signal={"amplitude": 10, "x": anywhere, "y": anywhere, "sigma": {"uniform": [2, 6]}}), nodes=16
    ).fit()
    images = 20 * RNG.standard_normal((count, 128, 128), np.float32)

    def transforms() -> None:
        for start in range(0, count, 10):
            spectra = fft.rfft2(images[start : start + 10])
            for _ in range(16):
                fft.irfft2(spectra)

    return Job(
        f"Ideal search, position and 16 sizes, {count:,} images of 128²",
        lambda: ideal.decision_function(images),
        None,
        transforms,
    )


def mcmc(lumps: int) -> Job:
    """Baseline: a step that redraws the moved lump and the likelihood on the whole grid."""
    background = {"kind": "lumpy", "count": lumps, "amplitude": 39.797, "sigma": 7.0178, "edges": "open"}
    field = model(64, background=background).background
    image, sampler, (rows, columns) = (
        field.draw(RNG) + 30 * RNG.standard_normal((64, 64)),
        LumpSampler(field, 900),
        np.indices((64, 64)),
    )

    def plain() -> None:
        for y, x in RNG.uniform(0, 64, (500, 2)):
            np.sum((image - 39.797 * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 98.5)) ** 2)

    return Job(
        f"MCMC, 64², {lumps} lumps, a million steps",
        lambda: sampler.sample(image, 4, 250_000, 200, RNG),
        plain,
        None,
        5e-4,
    )


def rating_table(readers: int, cases: int, conditions: int) -> pd.DataFrame:
    condition, reader, case = np.indices((conditions, readers, cases)).reshape(3, -1)
    score = case % 2 + RNG.standard_normal(cases)[case] + RNG.standard_normal(len(case))
    return pd.DataFrame(
        {"reader": reader, "condition": condition, "case": case, "truth": case % 2, "score": score.round(4)}
    )


def eroc(count: int) -> Job:
    """Baseline: the matrix of all pairs. Limit: sorting the ratings."""
    present, absent, utility = RNG.normal(1, 1, count), RNG.standard_normal(count), RNG.random(count)
    few, ratings = min(count, 1000), np.append(present, absent)

    def plain() -> None:
        pairs = (present[:few, None] > absent) * utility[:few, None]
        pairs.mean(0).var(), pairs.mean(1).var()

    name = f"EROC area and variance, {count:,} + {count:,}"
    return Job(name, lambda: api.rating_area(present, absent, utility), plain, lambda: np.argsort(ratings), few / count)


def mrmc(cases: int, method: str) -> Job:
    """Limit: ranking each reader's ratings."""
    table = rating_table(20, cases, 2)
    ratings = table.score.to_numpy().reshape(40, -1)
    name = f"MRMC, 20 readers x {cases:,} cases x 2, {method}"
    return Job(
        name, lambda: api.score(table, measure="auc", method=method), None, lambda: stats.rankdata(ratings, axis=1)
    )


def wafroc(cases: int) -> Job:
    """Baseline: for one reader, the matrix of lesions against lesion-free cases, summed again without each case."""
    tables = marked_cases(RNG, Design(10, cases // 2, cases // 2))
    lesions, false_marks, few = RNG.normal(2, 1, (cases // 2, 2)), RNG.standard_normal(cases // 2), 5

    def plain() -> None:
        for case in range(few):
            np.heaviside(np.delete(lesions, case, 0)[..., None] - false_marks, 0.5).mean()

    name = f"wAFROC, 10 readers x {cases:,} cases x 2, jackknife"
    return Job(name, lambda: api.score(tables, measure="wafroc"), plain, None, few / (20 * cases))


def binormal(cases: int) -> Job:
    """Five categories. At 114 cases this is the size of Van Dyke's study."""
    table = rating_table(5, cases, 2)
    table["score"] = np.digitize(table["score"], [-1, 0, 1, 2])
    name = f"Binormal area, 5 readers x {cases:,} cases x 2, jackknife"
    return Job(name, lambda: api.score(table, measure="binormal_auc"))


def threshold(trials: int) -> Job:
    """Baseline: maximum likelihood by scipy.optimize, with an interval from 200 bootstrap samples."""
    levels = np.linspace(1, 9, 13)
    right = RNG.binomial(trials, psychometric(levels, 5, 4, 0.02))

    def cost(point: np.ndarray) -> float:
        chance = psychometric(levels, *point)
        return -np.sum(special.xlogy(right, chance) + special.xlog1py(trials - right, -chance))

    def plain() -> None:
        optimize.minimize(cost, [4, 3, 0.05], bounds=[(0, 10), (0.1, 20), (1e-6, 0.4)])

    return Job(
        f"Psychometric fit with interval, 13 x {trials} trials",
        lambda: api.fit_psychometric(levels, right, trials),
        plain,
        None,
        1 / 200,
    )


def clinical(cases: int) -> Job:
    table = rating_table(10, cases, 2)
    name = f"Measures at a cut-off and at a specificity, 10 readers x {cases:,} cases x 2"
    return Job(name, lambda: api.score(table, cutoff=0.5, specificity=0.8))


def reading(ratings: int) -> Job:
    """Limit: pandas.read_csv."""
    rating_table(20, ratings // 40, 2).to_csv("ratings.csv", index=False)
    name = f"Reading and checking {ratings:,} ratings"
    return Job(name, lambda: read_table("ratings.csv"), None, lambda: pd.read_csv("ratings.csv"))


def time_jobs(bench: Bench, sizes_by_job: dict[Callable[[int], Job], tuple[int, int, int]]) -> None:
    def row(job: Job) -> list[str]:
        ours = bench.typical(job.ours)
        speed_up = f"{bench.typical(job.baseline) / job.baseline_share / ours:,.1f}x" if job.baseline else ""
        return [job.name, shown(ours), speed_up, f"{ours / bench.typical(job.limit):.2f}" if job.limit else ""]

    rows = (row(job(size)) for job, sizes in sizes_by_job.items() for size in bench.chosen(*sizes))
    with threadpool_limits(1):
        print_table(["Work", "Time", "Faster than plain NumPy", "Time over the limit's"], rows)


def backgrounds(bench: Bench) -> None:
    """Drawing one background."""
    edges = ("open", "extend")
    jobs = {partial(lumpy, edges=kind): (64, 128, 400) for kind in edges}
    time_jobs(bench, jobs | {partial(clustered, edges=kind): (64, 128, 228) for kind in edges})


def observers(bench: Bench) -> None:
    """Model observers on arrays."""
    jobs = {
        partial(cho, shape=(128, 128), family="dense-dog"): (200, 2000, 20_000),
        partial(cho, shape=(16, 64, 64), family="laguerre-gauss"): (40, 400, 2000),
        partial(cho, shape=(16, 64, 64), family="laguerre-gauss", slices="summed"): (40, 400, 2000),
        hotelling: (64, 160, 512),
        search: (200, 2000, 20_000),
        mcmc: (2, 5, 50),
    }
    time_jobs(bench, jobs)


def measures(bench: Bench) -> None:
    """Figures of merit, with their intervals."""
    jobs = {
        eroc: (500, 5000, 50_000),
        **{partial(mrmc, method=method): (400, 4000, 40_000) for method in ("jackknife", "delong", "ustat")},
        clinical: (100, 1000, 10_000),
        wafroc: (50, 500, 5000),
        binormal: (114, 1140, 11_400),
        threshold: (9, 90, 900),
        reading: (10_000, 100_000, 1_000_000),
    }
    time_jobs(bench, jobs)
