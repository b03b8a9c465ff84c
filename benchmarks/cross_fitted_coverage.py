"""Do the 95% intervals of a cross-fitted observer that learns the signal cover its true value?

Each simulated study has two conditions with the same patients, whose noise is correlated at 0.8, so their true
difference is 0. The true AUC is the mean, over studies, of that of a fold's template on unlimited new images.
Arguments: the number of studies (1,000), and the observer's kind (cho).
"""

import sys

import numpy as np
from scipy.special import ndtr

from readerlab import api
from readerlab.analysis.inference.measure_analysis import MeasureAnalysis
from readerlab.analysis.measures.catalogue import measures_for
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.readings import ClassReadings, Readings
from readerlab.analysis.observers import make_channels
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import cross_fitted_result
from readerlab.api.observing.folds import cross_fitting_splits
from readerlab.api.observing.imported import ImportedTrials
from readerlab.protocols.observers import ChannelizedSettings, HotellingSettings, LinearSettings

SIDE = 7
BLOB = make_channels("laguerre-gauss", (SIDE, SIDE), count=1, width=3)[0]
TASK = TaskContext(api.load_protocol({"image": {"size": SIDE}, "images": {"present": "a", "absent": "b"}}), "default")
KINDS = {"cho": ChannelizedSettings(width=3), "hotelling": HotellingSettings()}
MEASURES = measures_for([])


def noise(rng: np.random.Generator, patients: np.ndarray, slices: int) -> np.ndarray:
    """White, with unit variance. Half of it is the patient's, if a patient has several slices."""
    own = rng.normal(size=(*patients.shape, SIDE, SIDE))
    if slices == 1:
        return own
    return (own + rng.normal(size=(patients.max() + 1, SIDE, SIDE))[patients]) / np.sqrt(2)


def readings(settings: LinearSettings, trials: ImportedTrials, condition: str) -> Readings:
    (observation,) = cross_fitted_result(settings, TASK, trials, "model").observations
    cases = np.arange(len(trials.images))
    present, absent = (
        ClassReadings(trials.patients[:, side], observation.ratings[:, side], {}, {}, cases) for side in (0, 1)
    )
    factor = observation.method.variance_factor
    return Readings("model", "observer", condition, present, absent, observation.correct, variance_factor=factor)


def simulate(settings: LinearSettings, count: int, slices: int, snr: float, studies: int) -> str:
    rng = np.random.default_rng(0)
    patients = 2 * np.arange(count).repeat(slices)[:, None] + [0, 1]
    one_fold = cross_fitting_splits(patients, None)[0].training
    true_areas, intervals = [], {(name, of): [] for name in ("auc", "pc") for of in ("own", "difference")}
    for _ in range(studies):
        first = noise(rng, patients, slices)
        cells = []
        for condition, images in (("a", first), ("b", 0.8 * first + 0.6 * noise(rng, patients, slices))):
            trials = ImportedTrials(images + np.multiply.outer([snr, 0], BLOB), patients, None, {})
            cells.append(readings(settings, trials, condition))
        template = build_observer(settings, TASK, trials.training_set(one_fold)).template
        true_areas.append(ndtr(snr * np.vdot(template, BLOB) / np.linalg.norm(template) / np.sqrt(2)))
        for name in ("auc", "pc"):
            analysis = MeasureAnalysis(MEASURES[name], cells, ScoringRules(), "jackknife")
            a, b = analysis.like_for_like(cells[:1], cells[1:])
            intervals[name, "own"] += [analysis.mean(a).interval[:2], analysis.mean(b).interval[:2]]
            intervals[name, "difference"].append(analysis.difference(a, b).interval[:2])

    row = f"| {count} x {slices} | {snr:g} | {np.mean(true_areas):.2f} |"
    for (_, of), ends in intervals.items():
        low, high = np.transpose(ends)
        truth = np.mean(true_areas) if of == "own" else 0.0
        row += f" {np.mean((low <= truth) & (truth <= high)):.1%} |"
    return row


if __name__ == "__main__":
    study_count = int(sys.argv[1]) if sys.argv[1:] else 1000
    observer = KINDS[sys.argv[2] if sys.argv[2:] else "cho"]
    print("| Patients x slices in a class | SNR | True AUC | `auc` | Difference | `pc` | Difference |")
    for design in ((12, 4), (10, 1), (20, 1), (50, 1)):
        for true_snr in (0, 1.2):
            print(simulate(observer, *design, true_snr, study_count), flush=True)
