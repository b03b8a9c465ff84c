"""Is `kind = "hotelling"` the best linear observer? Run with any of: generated, few, searches, real, texture.

Each row gives Hotelling's AUC, that of the best of several CHOs and NPWs on the same images, and their paired
difference with its standard error. `real` needs the public data, in a folder named `shared` beside the project.
"""

import sys
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from readerlab import api
from readerlab.analysis.observers.areas import area_under_curve
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.context import TaskContext, TrainingSet
from readerlab.api.observing.cross_fitting import cross_fit
from readerlab.api.observing.imported import ImportedTrials
from readerlab.protocols.observers import (
    ChannelizedSettings,
    HotellingSettings,
    NonPrewhiteningSettings,
    ObserverSettings,
)
from readerlab.stimuli.display import choose_window
from readerlab.stimuli.io.reading import read_stack

SHARED = Path(__file__).resolve().parents[2] / "shared"
KINDS = {"hotelling": HotellingSettings, "npw": NonPrewhiteningSettings, "cho": ChannelizedSettings}
OBSERVERS = {
    "hotelling": {"kind": "hotelling"},
    "npw": {"kind": "npw"},
    "npwe": {"kind": "npw", "eye_peak": 4.0},
    "LG 3": {"kind": "cho", "count": 3},
    "LG 5": {"kind": "cho"},
    "LG 8 wide": {"kind": "cho", "count": 8, "width": 12.0},
    "dense DOG": {"kind": "cho", "channels": "dense-dog"},
    "sparse DOG": {"kind": "cho", "channels": "sparse-dog"},
}
CLUSTERED = {"kind": "clustered-lumpy", "clusters": 37.5, "amplitude": 20, "edges": "open"}
TEXTURE = {
    "image": {"size": 64},
    "background": CLUSTERED,
    "noise": {"sigma": 5},
    "signal": {"amplitude": 18, "sigma": 2},
}
LUMPY = {"kind": "lumpy", "count": 20, "amplitude": 20, "sigma": 4, "level": 50}
MIXED = [{"kind": "poisson", "gain": 2}, {"sigma": 4}]
ANYWHERE = {"uniform": [8, 24]}


def small(background: object, noise: object, **signal: object) -> dict:
    return {"image": {"size": 32}, "background": background, "noise": noise, "signal": {"sigma": 2} | signal}


OPEN = small(CLUSTERED | {"clusters": 9, "level": 10}, {"sigma": 5}, amplitude=18)
TASKS = {
    "white noise": (small("flat", {"sigma": 10}, amplitude=4), {}),
    "power law": (small({"kind": "power-law", "sigma": 40}, {"sigma": 5}, amplitude=10), {}),
    "lumpy, mixed noise": (small(LUMPY, MIXED, amplitude=14), {}),
    "clustered, open": (OPEN, {}),
    "clustered, Poisson": (OPEN | {"noise": {"kind": "poisson"}}, {}),
    "disk": (OPEN | {"signal": {"shape": "disk", "radius": 3, "amplitude": 4}}, {}),
    "multiplicative": (small(LUMPY, {"sigma": 5}, amplitude=0.1, insertion="multiplicative"), {}),
    "display": (OPEN, {"sees": "display"}),
    "display, 44% clipped": (OPEN | {"display": {"window": 150, "level": 200}}, {"sees": "display"}),
    "remove_mean": (small(LUMPY, {"sigma": 5}, amplitude=20, sigma=4), {"remove_mean": True}),
    "one template, any place": (small(LUMPY, MIXED, amplitude=60, x={"uniform": [12, 20]}), {"scan": False}),
}


def settings(table: dict) -> ObserverSettings:
    return KINDS[table["kind"]](**table)


def context(protocol: dict) -> TaskContext:
    loaded = api.load_protocol(protocol)
    window = choose_window(loaded.conditions["default"].display, api.generate(protocol, stop=20).images)
    return TaskContext(loaded, "default", window)


def share_below(ratings: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """A tie counts as half. A CHO ties often where a display clips all that its channels see."""
    ordered = np.sort(ratings)
    return (np.searchsorted(ordered, limits, "left") + np.searchsorted(ordered, limits, "right")) / (2 * len(ratings))


def margins(ratings: np.ndarray) -> np.ndarray:
    """Each trial's part in the AUC, so that their mean is the AUC and their spread gives DeLong's error."""
    present, absent = ratings.T
    beaten, beating = share_below(absent, present), 1 - share_below(present, absent)
    return beaten + beating - beaten.mean()


def show(label: str, scores: dict[str, np.ndarray]) -> None:
    """`scores` has independent values for each observer, whose mean is its AUC."""
    ours = scores.pop("hotelling")
    rival = max(scores, key=lambda name: scores[name].mean())
    lead = ours - scores[rival]
    print(
        f"{label:44} {ours.mean():.3f}   {rival:10} {scores[rival].mean():.3f}   "
        f"{lead.mean():+.3f} ± {lead.std(ddof=1) / len(lead) ** 0.5:.3f}",
        flush=True,
    )


def compare(label: str, protocol: dict, keys: dict, pairs: int) -> None:
    task, images, rng = context(protocol), api.generate(protocol, stop=pairs).images, np.random.default_rng(0)
    scores = {}
    task.training_set = cache(task.training_set)  # They all train on the same images, which are slow to draw.
    for name, table in OBSERVERS.items():
        scores[name] = margins(build_observer(settings(table | keys), task).read(images, rng).ratings)
    show(label, scores)


def generated() -> None:
    """With the default training, on 4,000 pairs."""
    for label, (protocol, keys) in TASKS.items():
        compare(label, protocol, keys, 4000)


def searches() -> None:
    """For a signal at any place, on 1,000 pairs."""
    for label in ("clustered, open", "clustered, Poisson", "display", "multiplicative"):
        protocol, keys = TASKS[label]
        signal = protocol["signal"] | {"x": ANYWHERE, "y": ANYWHERE, "amplitude": 2 * protocol["signal"]["amplitude"]}
        compare(f"search: {label}", protocol | {"signal": signal}, keys, 1000)


def few(repeats: int = 20) -> None:
    """Trained on a few images of each class, again and again, and tested on 1,000 pairs."""
    rng = np.random.default_rng(0)
    for label in ("white noise", "power law", "lumpy, mixed noise", "clustered, open", "disk"):
        protocol = TASKS[label][0]
        task, images = context(protocol), api.generate(protocol, stop=1000 + 50 * repeats).images
        for count in (10, 50):
            for signal, keys in (("described", {}), ("learned", {"training": count})):
                # A protocol's NPW is always told the signal, so it is no rival to those that must learn it.
                tables = {name: table for name, table in OBSERVERS.items() if not keys or table["kind"] != "npw"}
                scores: dict[str, list] = {name: [] for name in tables}
                for start in range(1000, len(images), 50):
                    chosen = images[start : start + count].reshape(-1, *task.geometry.shape)
                    training = TrainingSet(chosen, np.tile([1, 0], count))
                    for name, table in tables.items():
                        built = build_observer(settings(table | keys), task, training)
                        scores[name].append(margins(built.read(images[:1000], rng).ratings).mean())
                show(f"{label}, {count} a class, {signal}", {name: np.array(row) for name, row in scores.items()})


def cross_fitted(label: str, studies: list[tuple[ImportedTrials, dict]]) -> None:
    """Each study comes with its `[signal]`. Its AUC is found with that described, and with the signal learned."""
    for described in (True, False):
        scores: dict[str, list] = {name: [] for name in OBSERVERS}
        for trials, signal in studies:
            protocol = {"image": {"size": trials.images.shape[-1]}, "images": {"present": "a", "absent": "b"}}
            task = TaskContext(api.load_protocol(protocol | ({"signal": signal} if described else {})), "default")
            for name, table in OBSERVERS.items():
                ratings = cross_fit(settings(table), task, trials, name).ratings
                scores[name].append(area_under_curve(ratings, np.tile([True, False], (len(ratings), 1))))
        show(
            f"{label}, {'described' if described else 'learned'}", {name: np.array(row) for name, row in scores.items()}
        )


def regions(slices: np.ndarray, corners: list[tuple[int, int]]) -> Iterator[tuple[np.ndarray, int]]:
    for number, image in enumerate(slices):
        for row, column in corners:
            yield image[row : row + 29, column : column + 29], number


def with_inserted(slices: np.ndarray, corners: list[tuple[int, int]], signal: dict, seed: int) -> ImportedTrials:
    """Up to 50 pairs of different regions of one slice, which is their patient."""
    rng = np.random.default_rng(seed)
    picture = api.ImageModel.of({"image": {"size": 29}, "signal": signal}).signal.render()
    pairs_of_slice = min(50 // len(slices), len(corners) // 2)
    chosen = [corners[index] for index in rng.permutation(len(corners))[: 2 * pairs_of_slice]]
    images, patients = zip(*regions(slices, chosen), strict=True)
    pairs = np.reshape(images, (-1, 2, 29, 29)).astype(np.float32)
    pairs[:, 0] += picture
    return ImportedTrials(pairs, np.reshape(patients, (-1, 2)), None, {})


def real() -> None:
    """Cross-fitted on CT images. The error is between studies."""
    data = SHARED / "data"
    inserts = ((94, 160, 4, 14), (95, 95, 7, 7), (160, 95, 10, 5), (160, 160, 14, 3))
    studies = []
    for dose in sorted((data / "ct").glob("dose_*")):
        stack = np.stack([read_stack([dose / kind / f"{kind}.mhd"]) for kind in ("signal_present", "signal_absent")])
        for row, column, diameter, contrast in inserts:
            images = stack[..., row - 14 : row + 15, column - 14 : column + 15].swapaxes(0, 1).astype(np.float32)
            signal = {"shape": "disk", "radius": diameter / 2, "amplitude": contrast}
            studies.append((ImportedTrials(images, np.arange(20).reshape(10, 2), None, {}), signal))
    cross_fitted("CT inserts, 10 a class", studies)

    phantom = read_stack([data / "ct/dose_100/signal_absent/signal_absent.mhd"])
    with np.load(data / "volumes/mercury_uniform.npz") as archive:
        mercury = archive["uniform"]
    for label, slices, first, last in (("CT", phantom, 55, 175), ("Mercury", mercury, 0, mercury.shape[-1] - 28)):
        corners = [(row, column) for row in range(first, last, 29) for column in range(first, last, 29)]
        noise = np.std([region - region.mean() for region, _ in regions(slices, corners)])
        signal = {"sigma": 2, "amplitude": 0.7 * float(noise)}
        studies = [(with_inserted(slices[:50], corners, signal, seed), signal) for seed in range(8)]
        cross_fitted(f"inserted in {label}, {len(studies[0][0].images)} a class", studies)


def texture() -> None:
    """Clustered lumpy images of 64², on 20,000 pairs."""
    started = time.process_time()
    build_observer(settings({"kind": "hotelling"}), context(TEXTURE))
    print(f"Training took {time.process_time() - started:.1f} s.")
    compare("texture", TEXTURE, {}, 20_000)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (generated, few, searches, real, texture)}
    for part_name in sys.argv[1:] or parts:
        parts[part_name]()
