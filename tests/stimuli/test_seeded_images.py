"""A seed must give the same images in every release, so that a published study can be made again.

`seeded-images.json` holds what the first release made of each case below. Don't remake it to let a change pass.
Processors differ in their last bits, so the comparison is to single precision and not by hash.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from readerlab.protocols.loading import load_protocol
from readerlab.stimuli.synthesis import Synthesiser

BASE = {
    "seed": 5,
    "image": {"size": [21, 26]},
    "background": {"level": 50},
    "noise": {"sigma": 3},
    "signal": {"sigma": 2, "amplitude": 6},
}
BLURRED = {"image": {"size": [24, 27], "blur": 1.3}}
LUMPY = {"kind": "lumpy", "count": 20, "sigma": 3}
CLUSTERED = {"kind": "clustered-lumpy", "clusters": 5, "blobs": 9}
ANYWHERE = {"x": {"normal": [12, 6]}, "y": {"uniform": [0, 19]}, "amplitude": {"log_uniform": [20, 60]}}
SHAPES = {
    "gaussian": {"sigma": {"normal": [2, 1]}},
    "disk": {"radius": {"choice": [3, 1, 2], "weights": [1, 2, 3]}},
    "nodule": {"radius": {"normal": [4, 1], "limits": [3, 6]}},
    "ellipse": {"radius": 5, "angle": {"uniform": [0, 180]}},
    "gabor": {"sigma": 3, "frequency": 0.1, "angle": 20, "phase": 40},
    "image": {"files": "pictures.npy"},
}
SPECTRA = {
    "power-law": {},
    "band-pass": {},
    "low-pass": {"length": 1.5},
    "file": {"file": "nps.csv"},
    "images": {"files": "pictures.npy"},
}
CASES = {
    "many lumps, blurred": BLURRED | {"background": LUMPY | {"count": 1000, "amplitude": 0.1}},
    "clustered, blurred": BLURRED | {"background": CLUSTERED | {"beta": 0.8}},
    "power law, blurred": BLURRED | {"background": {"kind": "power-law", "sigma": 9}},
    "texture, wrap": {"background": {"kind": "gaussian", "sigma": 9, "spectrum": "band-pass", "edges": "wrap"}},
    "mixture": {"noise": [{"sigma": 2, "spectrum": "band-pass"}, {"sigma": 1}, {"kind": "poisson"}, {"sigma": 2}]},
    "multiplicative": {"background": LUMPY, "signal": {"sigma": 2, "insertion": "multiplicative"}},
    "absent signal": {"absent_signal": ANYWHERE | {"sigma": 3}},
    "four alternatives": {"background": LUMPY, "task": {"alternatives": 4}},
    "nothing shared": {"background": LUMPY, "signal": ANYWHERE | {"sigma": 2}, "share": []},
}
for edges in ("extend", "wrap", "open"):
    CASES[f"lumpy, {edges}"] = {"background": LUMPY | {"edges": edges}}
    CASES[f"clustered, {edges}"] = {"background": CLUSTERED | {"edges": edges}}
for shape, keys in SHAPES.items():
    CASES[shape] = {"signal": ANYWHERE | keys | {"shape": shape}}
    CASES[f"{shape}, blurred"] = BLURRED | CASES[shape]
for kind, keys in SPECTRA.items():
    CASES[f"{kind} noise"] = {"noise": {"sigma": 3, "spectrum": keys | {"kind": kind}}}


def summary(name, folder):
    """For two parts of a study: the images' mean and SD, two pixels, a sum that weighs all pixels, and the truth's."""
    np.save(folder / "pictures.npy", np.sin(np.arange(3 * 8 * 9) ** 2).reshape(3, 8, 9))
    (folder / "nps.csv").write_text("frequency,power\n0,1\n0.2,3\n0.5,0.5\n")
    synthesiser = Synthesiser(load_protocol(BASE | CASES[name], folder), "default")
    numbers = []
    for part in ("main", "practice"):
        trials = synthesiser.trials(part, 2, 5)
        pixels = trials.images.ravel().astype(float)
        weighted_sum = pixels @ np.cos(np.arange(pixels.size) ** 2) / pixels.size**0.5
        numbers += [
            pixels.mean(),
            pixels.std(),
            pixels[300],
            pixels[-1],
            weighted_sum,
            sum(trials.truth.values()).sum(),
        ]
    return numbers


@pytest.mark.parametrize("name", CASES)
def test_a_seed_gives_the_images_that_it_always_has(name, tmp_path):
    recorded = json.loads(Path(__file__).with_name("seeded-images.json").read_text())
    assert summary(name, tmp_path) == pytest.approx(recorded[name], rel=1e-5, abs=1e-4)
