"""Observers on images from files are tested only on what they weren't trained on."""

import numpy as np
import pytest

from readerlab import api
from readerlab.analysis.observers import make_channels
from readerlab.api.observing.conditions import read_condition
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import ImportedTrials, cross_fit
from readerlab.api.observing.folds import cross_fitting_splits, fold_of_each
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


@pytest.mark.parametrize("count", [5, 12, 200])
def test_patients_are_spread_over_the_folds(count):
    patients = np.random.default_rng(0).integers(0, count, (60, 2))
    folds = fold_of_each(patients)
    assert all(np.ptp(folds[patients == patient]) == 0 for patient in np.unique(patients))
    assert len(np.unique(folds)) >= 5


def test_reused_images_give_no_skill():
    rng, leaking, sound = np.random.default_rng(0), [], []
    patients = np.arange(300).reshape(150, 2)
    for pool in rng.normal(size=(6, 60, 6, 6)):
        numbers = rng.integers(30, size=(150, 2)) + np.array([0, 30])
        for scores, known in ((leaking, None), (sound, numbers)):
            trials = ImportedTrials(pool[numbers], patients, known, {})
            scores.append(auc(cross_fit(HotellingSettings(), TASK, trials, "o").ratings))
    assert np.mean(leaking) > 0.8
    assert np.mean(sound) == pytest.approx(0.5, abs=0.1)


def cross_fitted_by_hand(outputs, folds):
    """Hotelling's ratings of (study, trial, alternative, channel), each fold in units of its training ratings' SD."""
    ratings = np.zeros(outputs.shape[:3])
    for fold in np.unique(folds):
        training = outputs[:, folds != fold]
        means = training.mean(axis=1, keepdims=True)
        scatter = np.einsum("stai,staj->sij", training - means, training - means)
        weights = np.linalg.solve(scatter, (means[:, 0, 0] - means[:, 0, 1])[..., None])[..., 0]
        rated = np.einsum("stai,si->sta", outputs - means.mean(axis=2, keepdims=True), weights)
        ratings[:, folds == fold] = rated[:, folds == fold] / rated[:, folds != fold].std(axis=(1, 2), keepdims=True)
    return ratings


@pytest.mark.parametrize(("count", "images_per_patient"), [(10, 1), (10, 2), (20, 1), (20, 4), (50, 1), (50, 5)])
def test_the_auc_of_pure_noise_is_a_half(count, images_per_patient):
    rng, channels = np.random.default_rng(0), make_channels("laguerre-gauss", (6, 6), count=3, width=3)
    patients = 2 * (np.arange(count) // images_per_patient)[:, None] + [0, 1]
    images = rng.normal(size=(1500, count, 2, 6, 6)) + rng.normal(size=(1500, 2 * count, 6, 6))[:, patients]
    # The same steps on many studies at once are far quicker than the real code, which is checked on the first.
    ratings = cross_fitted_by_hand(np.tensordot(images, channels.T, ([3, 4], [1, 0])), fold_of_each(patients)[:, 0])
    trials = ImportedTrials(images[0], patients, None, {})
    assert cross_fit(ChannelizedSettings(count=3, width=3), TASK, trials, "o").ratings == pytest.approx(ratings[0])
    areas = [auc(study) for study in ratings]
    assert np.mean(areas) == pytest.approx(0.5, abs=3 * np.std(areas) / len(areas) ** 0.5)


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
