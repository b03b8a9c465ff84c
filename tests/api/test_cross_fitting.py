"""Observers on images from files are tested only on what they weren't trained on."""

import numpy as np
import pytest

from readerlab import api
from readerlab.analysis.held_out import variance_factor
from readerlab.analysis.inference.measure_analysis import MeasureAnalysis
from readerlab.analysis.measures.catalogue import AUC
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.readings import ClassReadings, Readings
from readerlab.analysis.observers import make_channels
from readerlab.api.observing.conditions import read_condition
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import cross_fit, cross_fitted_result
from readerlab.api.observing.folds import cross_fitting_splits, fold_of_each
from readerlab.api.observing.imported import ImportedTrials
from readerlab.core.errors import InputError
from readerlab.protocols.observers import ChannelizedSettings, HotellingSettings, NonPrewhiteningSettings
from readerlab.study.observer_cache import current_observations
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
            scores.append(auc(cross_fit(HotellingSettings(shrinkage=0.5), TASK, trials, "o").ratings))
    assert np.mean(leaking) > 0.8
    assert np.mean(sound) == pytest.approx(0.5, abs=0.1)


def cross_fitted_by_hand(outputs, folds):
    """Hotelling's ratings of (study, trial, alternative, channel), each fold in units of its training ratings' SD.

    With them comes each study's separation of the classes on the training images.
    """
    separations = []
    ratings = np.zeros(outputs.shape[:3])
    for fold in np.unique(folds):
        training = outputs[:, folds != fold]
        means = training.mean(axis=1, keepdims=True)
        scatter = np.einsum("stai,staj->sij", training - means, training - means)
        weights = np.linalg.solve(scatter, (means[:, 0, 0] - means[:, 0, 1])[..., None])[..., 0]
        rated = np.einsum("stai,si->sta", outputs - means.mean(axis=2, keepdims=True), weights)
        rated /= rated[:, folds != fold].std(axis=(1, 2), keepdims=True)
        ratings[:, folds == fold] = rated[:, folds == fold]
        separations.append((rated[:, folds != fold, 0] - rated[:, folds != fold, 1]).mean(axis=1))
    return ratings, np.mean(separations, axis=0)


@pytest.mark.parametrize(("count", "images_per_patient"), [(10, 1), (10, 2), (20, 1), (20, 4), (50, 1), (50, 5)])
def test_the_auc_of_pure_noise_is_a_half(count, images_per_patient):
    rng, channels = np.random.default_rng(0), make_channels("laguerre-gauss", (6, 6), count=3, width=3)
    patients = 2 * (np.arange(count) // images_per_patient)[:, None] + [0, 1]
    images = rng.normal(size=(1500, count, 2, 6, 6)) + rng.normal(size=(1500, 2 * count, 6, 6))[:, patients]
    # The same steps on many studies at once are far quicker than the real code, which is checked on the first.
    ratings, _ = cross_fitted_by_hand(np.tensordot(images, channels.T, ([3, 4], [1, 0])), fold_of_each(patients)[:, 0])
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


def stated():
    protocol = {"image": {"size": 6}, "images": {"present": "a", "absent": "b"}, "signal": {"sigma": 1}}
    return TaskContext(api.load_protocol(protocol), "default")


@pytest.mark.parametrize("images_per_patient", [1, 2])
def test_a_fixed_template_gives_its_own_ratings_whatever_the_folds(images_per_patient):
    rng, task = np.random.default_rng(0), stated()
    patients = 2 * (np.arange(10) // images_per_patient)[:, None] + [0, 1]
    images = rng.normal(size=(10, 2, 6, 6)) + rng.normal(size=(20, 6, 6))[patients]
    ratings = cross_fit(NonPrewhiteningSettings(), task, ImportedTrials(images, patients, None, {}), "o").ratings
    by_hand = np.tensordot(images, task.model.signal.render())
    assert np.corrcoef(ratings.ravel(), by_hand.ravel())[0, 1] == pytest.approx(1, abs=1e-12)


def test_a_cho_that_is_told_the_signal_is_at_chance_without_one():
    rng, task, patients = np.random.default_rng(0), stated(), np.arange(12).reshape(6, 2)
    areas = []
    for images in rng.normal(size=(80, 6, 2, 6, 6)):
        trials = ImportedTrials(images, patients, None, {})
        ratings = cross_fit(ChannelizedSettings(count=2), task, trials, "o").ratings
        areas.append(auc(ratings) - auc(np.tensordot(images, task.model.signal.render())))
    assert np.mean(areas) == pytest.approx(0, abs=3 * np.std(areas) / len(areas) ** 0.5)


@pytest.mark.parametrize("snr", [0, 0.8])
def test_intervals_cover_once_training_is_allowed_for(snr):
    rng, channels = np.random.default_rng(0), make_channels("laguerre-gauss", (6, 6), count=5, width=3)
    patients = 2 * np.arange(12).repeat(2)[:, None] + [0, 1]
    images = (rng.normal(size=(1000, 24, 2, 6, 6)) + rng.normal(size=(1000, 24, 6, 6))[:, patients]) / 2**0.5
    images[:, :, 0] += snr * channels[0]
    outputs = np.tensordot(images, channels.T, ([3, 4], [1, 0]))
    ratings, on_training = cross_fitted_by_hand(outputs, fold_of_each(patients)[:, 0])
    separations = zip((ratings[..., 0] - ratings[..., 1]).mean(axis=1), on_training, strict=True)
    factors = np.array([variance_factor(*pair, class_size=24) for pair in separations])
    trials = ImportedTrials(images[0], patients, None, {})
    (observation,) = cross_fitted_result(ChannelizedSettings(count=5, width=3), TASK, trials, "o").observations
    assert observation.method.variance_factor == pytest.approx(factors[0])

    true_area = np.mean([auc(study) for study in ratings])
    coverage = []
    for used in (np.ones_like(factors), factors):
        low, high = np.transpose([area_interval(*study, patients) for study in zip(ratings, used, strict=True)])
        coverage.append(np.mean((low <= true_area) & (true_area <= high)))
    assert coverage[0] < 0.92
    assert 0.93 < coverage[1] < 0.97


def test_a_template_of_one_shape_is_seldom_found_to_be_below_chance():
    """Its sign turns against each fold that is held out, wherever the classes' means are nearly equal."""
    rng, patients = np.random.default_rng(0), 2 * np.arange(12).repeat(4)[:, None] + [0, 1]
    outputs = rng.normal(size=(500, 48, 2, 1)) + rng.normal(size=(500, 24, 1))[:, patients]
    ratings, on_training = cross_fitted_by_hand(outputs, fold_of_each(patients)[:, 0])
    separations = zip((ratings[..., 0] - ratings[..., 1]).mean(axis=1), on_training, strict=True)
    factors = [variance_factor(*pair, class_size=48) for pair in separations]
    highs = np.array([area_interval(*study, patients)[1] for study in zip(ratings, factors, strict=True)])
    assert np.mean(highs < 0.5) < 0.04


def area_interval(ratings, factor, patients):
    classes = [ClassReadings(patients[:, side], ratings[:, side], {}, {}) for side in (0, 1)]
    cell = Readings("o", "observer", "default", *classes, None, variance_factor=factor)
    analysis = MeasureAnalysis(AUC, [cell], ScoringRules(), "jackknife")
    return analysis.mean((analysis.kernels[cell],)).interval[:2]


@pytest.mark.parametrize("method", ["jackknife", "ustat"])
def test_a_study_widens_the_intervals_of_observers_that_learn_and_brackets_hotelling(tmp_path, method):
    rng = np.random.default_rng(0)
    for name in ("present", "absent"):
        np.save(tmp_path / f"{name}.npy", rng.normal(size=(20, 16, 16)))
    files = {name: str(tmp_path / f"{name}.npy") for name in ("present", "absent")}
    protocol = {"images": files | {"group": "image"}, "observers": {"hotelling": "hotelling"}}
    study = api.stimuli(protocol, tmp_path / "study")
    api.observe(study)
    observations, notes = current_observations(study)
    observation = observations["default", "hotelling"]
    assert observation.method.held_out_auc == pytest.approx(auc(observation.ratings))
    assert observation.method.training_auc > observation.method.held_out_auc
    assert any("more training images" in note for note in notes)

    results = api.score(study, measure="auc", method=method).results
    as_fixed = api.rating_area(*observation.ratings.T, method=method).se
    assert observation.method.variance_factor > 1.3
    assert results["se"].item() == pytest.approx(as_fixed * observation.method.variance_factor**0.5, rel=0.03)


def test_too_few_different_images_are_named():
    numbers = np.column_stack([np.arange(1, 11), np.zeros(10, int)])
    with pytest.raises(InputError, match="only 1 different signal-absent"):
        cross_fitting_splits(numbers, numbers)
