"""Observers on images from files are tested only on what they weren't trained on."""

import numpy as np
import pytest

from readerlab import api
from readerlab.analysis.observers import make_channels
from readerlab.api.observing.conditions import read_condition
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import ImportedTrials, cross_fit
from readerlab.api.observing.folds import cross_fitting_splits
from readerlab.protocols.observers import ChannelizedSettings, HotellingSettings, NonPrewhiteningSettings
from support import small

TASK = TaskContext(api.load_protocol({"image": {"size": 6}, "images": {"present": "a", "absent": "b"}}), "default")


def auc(ratings):
    return np.mean(ratings[:, :1] > ratings[:, 1])


@pytest.mark.parametrize("seed", range(20))
def test_each_trial_is_read_once_by_an_observer_that_saw_none_of_its_patients_or_images(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(60, 120), rng.integers(2, 4)
    patients, numbers = rng.integers(200, size=shape), rng.integers(1000, size=shape)
    splits = cross_fitting_splits(patients, numbers)
    assert sorted(np.concatenate([split.trials for split in splits])) == list(range(shape[0]))
    for split in splits:
        assert not np.isin(patients[split.trials], patients[split.training]).any()
        assert not np.isin(numbers[split.trials], numbers[split.training]).any()
        absent = numbers[:, 1:][split.training[:, 1:]]
        assert len(absent) == len(set(absent))


def test_reused_images_give_no_skill():
    rng = np.random.default_rng(0)
    pool = rng.normal(size=(60, 6, 6))
    numbers = rng.integers(30, size=(150, 2)) + np.array([0, 30])
    patients = np.arange(300).reshape(150, 2)
    leaking, sound = (
        auc(cross_fit(HotellingSettings(), TASK, ImportedTrials(pool[numbers], patients, known, {}), "o").ratings)
        for known in (None, numbers)
    )
    assert leaking > 0.8
    assert sound < 0.68  # 2.5 standard errors of 30 + 30 images.


@pytest.mark.parametrize("images_per_patient", [1, 2])
def test_pooling_folds_does_not_lower_the_auc_of_pure_noise(images_per_patient):
    # A trial's two images are rated by one observer, so its choice is unbiased, and shares most of the AUC's noise.
    rng, gaps = np.random.default_rng(0), []
    patients = (np.arange(10) // images_per_patient)[:, None] + [0, 10]
    for _ in range(100):
        images = rng.normal(size=(10, 2, 6, 6)) + rng.normal(size=(20, 6, 6))[patients]
        ratings = cross_fit(ChannelizedSettings(count=3), TASK, ImportedTrials(images, patients, None, {}), "o").ratings
        gaps.append(auc(ratings) - np.mean(ratings[:, 0] > ratings[:, 1]))
    assert np.mean(gaps) == pytest.approx(0, abs=0.015)


@pytest.mark.parametrize("amplitudes_known", [False, True])
@pytest.mark.parametrize("absent_sign", [0, -1])
def test_a_changing_contrast_is_no_part_of_the_external_sd_of_imported_images(absent_sign, amplitudes_known):
    rng, blob = np.random.default_rng(0), make_channels("laguerre-gauss", (6, 6), count=1, width=4)[0]
    amplitudes = rng.uniform(0, 6, 1000)
    noise = rng.normal(size=(1000, 2, 6, 6))
    images = noise + np.multiply.outer(np.outer(amplitudes, [1, absent_sign]), blob)
    truth = {"amplitude": amplitudes} if amplitudes_known else {}
    trials = ImportedTrials(images, np.arange(1000).repeat(2).reshape(-1, 2), None, truth)
    answers = cross_fit(NonPrewhiteningSettings(internal_noise=2), TASK, trials, "o")
    from_noise = (
        answers.ratings[:, 0] - np.polyval(np.polyfit(amplitudes, answers.ratings[:, 0], 1), amplitudes)
    ).std()
    assert answers.external_sd.mean() == pytest.approx(from_noise, rel=0.06)
    assert answers.noise_sd == pytest.approx(2 * answers.external_sd)


def test_nor_is_it_for_generated_images(tmp_path):
    protocol = small(signal={"sigma": 2, "amplitude": {"uniform": [1, 30]}}, task={"trials": 1000})
    (answers,) = read_condition(api.stimuli(protocol, tmp_path / "s"), "default", [NonPrewhiteningSettings()])
    assert answers.external_sd[0] == pytest.approx(answers.ratings[:, 1].std(), rel=0.07)
