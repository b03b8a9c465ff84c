"""What the Hotelling observer learns from images, against exact covariances and against simpler observers."""

import numpy as np
import pytest
from scipy import ndimage

from readerlab import api
from readerlab.analysis.held_out import held_out_sets, patient_folds
from readerlab.analysis.observers import ChannelizedHotelling, Hotelling, NonPrewhitening, Scanning
from readerlab.analysis.observers.gaussian import gaussian_model, learn_gaussian
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.stimuli.covariance import Covariance, LowRank

LUMPY = {"kind": "lumpy", "count": 20, "amplitude": 20, "sigma": 4, "level": 50}
BACKGROUNDS = {
    "white": {},
    "power law": {"background": {"kind": "power-law", "sigma": 20}},
    "lumpy, mixed noise": {"background": LUMPY, "noise": [{"kind": "poisson"}, {"sigma": 4}]},
    "clustered": {"background": {"kind": "clustered-lumpy", "clusters": 9, "amplitude": 10, "edges": "wrap"}},
}
GRID = Geometry((24, 24))
BLOB = np.exp(-(GRID.distances(GRID.centre) ** 2) / 8)


def protocol(**tables):
    return {"image": {"size": 32}, "noise": {"sigma": 5}, "signal": {"sigma": 2, "amplitude": 12}} | tables


def labelled(tables, pairs):
    images = api.generate(tables, stop=pairs).images
    return images.reshape(-1, *images.shape[2:]), np.tile([1, 0], pairs)


def in_white_noise(signal, pairs, seed=0):
    y = np.tile([1, 0], pairs)
    return np.random.default_rng(seed).normal(size=(2 * pairs, *signal.shape)) + np.multiply.outer(y, signal), y


def true_snr(template, signal, covariance):
    return np.vdot(template, signal) / np.sqrt(np.vdot(template, covariance.apply(template)))


def cosine(first, second):
    return np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize("pairs", [10, 50])
@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize("name", BACKGROUNDS)
def test_from_few_images_it_does_as_well_as_any_cho_or_npw(name, told, pairs):
    tables = protocol(**BACKGROUNDS[name])
    model, (X, y) = api.ImageModel.of(tables), labelled(tables, 4 * pairs)
    signal = model.signal.render()
    observers = [Hotelling(), NonPrewhitening(), NonPrewhitening(eye_peak=4), ChannelizedHotelling(width=5)]
    observers += [ChannelizedHotelling("dense-dog"), ChannelizedHotelling("sparse-dog")]
    snrs = np.zeros((4, len(observers)))
    for row, images, labels in zip(snrs, np.split(X, 4), np.split(y, 4), strict=True):
        for number, observer in enumerate(observers):
            template = observer.set_params(signal=signal if told else None).fit(images, labels).template_
            row[number] = true_snr(template, signal, model.covariance)
    leads = snrs[:, :1] / snrs.max() - snrs[:, 1:] / snrs.max()
    assert np.all(leads.mean(axis=0) + leads.std(axis=0, ddof=1) > -0.01)  # Two standard errors, and 1% of the SNR.
    if told:
        assert snrs[:, 0].mean() > 0.93 * Hotelling(signal, model.covariance).fit().snr_


def test_a_gaussian_model_is_exact_where_it_can_be_and_otherwise_calibrated():
    assert gaussian_model(api.ImageModel.of(protocol(background=LUMPY)), seed=0).training_images is None
    tables = protocol(image={"size": 16}, background={"kind": "clustered-lumpy", "clusters": 5, "edges": "open"})
    model, fresh = api.ImageModel.of(tables), api.generate(tables, stop=1000).absent
    learned = gaussian_model(model, seed=0)
    template = learned.covariance.solve(model.signal.render())
    outputs = np.tensordot(fresh - learned.mean, template) / np.sqrt(np.vdot(template, model.signal.render()))
    assert outputs.mean() == pytest.approx(0, abs=0.1)
    assert outputs.std() == pytest.approx(1, abs=0.1)


def test_a_pattern_that_no_spectrum_describes_is_learned_from_the_sample():
    rng = np.random.default_rng(0)
    pattern = 5 * BLOB + rng.normal(size=GRID.shape)
    exact = Covariance(GRID, 1.0, (LowRank(pattern[None], 1.0),))
    X, y = in_white_noise(BLOB, 100)
    X += np.multiply.outer(rng.normal(size=len(X)), pattern)
    best = Hotelling(BLOB, exact).fit().snr_
    assert true_snr(Hotelling(BLOB).fit(X, y).template_, BLOB, exact) > 0.75 * best
    assert isinstance(learn_gaussian(X[y == 0]).covariance.terms[-1], LowRank)
    assert true_snr(BLOB, BLOB, exact) < 0.3 * best


@pytest.mark.parametrize(
    "signal",
    [
        np.roll(BLOB, (6, -5), (0, 1)),
        1.4 * BLOB * np.cos(1.5 * np.arange(24)),
        np.outer(np.arange(24) == 7, [0.7] * 24),
    ],
    ids=["off centre", "grating", "line"],
)
def test_signals_of_any_shape_and_place_are_learned(signal):
    X, y = in_white_noise(signal, 30)
    assert cosine(Hotelling().fit(X, y).template_, signal) > cosine(NonPrewhitening().fit(X, y).template_, signal) + 0.1


def test_a_description_is_kept_unless_the_images_refute_it():
    disk = 6.0 * (GRID.distances(GRID.centre) < 3)
    X, y = in_white_noise(disk, 20)
    assert Hotelling(0.5 * disk).fit(X, y).is_told_signal
    scanned = ndimage.gaussian_filter(X, (0, 1.5, 1.5)) + 0.05 * np.random.default_rng(1).normal(size=X.shape)
    observer = Hotelling(disk).fit(scanned, y)
    assert not observer.is_told_signal
    assert cosine(observer.signal_, ndimage.gaussian_filter(disk, 1.5)) > 0.99


def test_classes_of_the_same_images_are_named():
    X = np.random.default_rng(0).integers(9, size=(8, 16, 16)).repeat(2, axis=0)
    with pytest.raises(InputError, match="same mean image"):
        Hotelling().fit(X, np.arange(16) % 2)


def test_what_patients_have_in_common_is_not_taken_for_a_signal():
    rng, patients = np.random.default_rng(0), np.arange(12).repeat(10)
    y = patients % 2
    X = rng.normal(size=(120, 24, 24)) + rng.normal(size=(12, 24, 24))[patients] + np.multiply.outer(y, 2 * BLOB)
    assert cosine(Hotelling().fit(X, y, patients).signal_, BLOB) > 0.95
    assert cosine(Hotelling().fit(X, y).signal_, BLOB) < 0.6
    with pytest.raises(InputError, match="one patient for each"):
        Hotelling().fit(X, y, patients[:5])


@pytest.mark.parametrize("patients", [np.arange(40) // 2, np.arange(40) // 5, np.arange(40) % 9])
def test_no_patient_crosses_a_split(patients):
    has_signal = np.arange(40) % 2 == 0
    folds = patient_folds(has_signal, patients)
    for held in [*held_out_sets(has_signal, patients), *(folds == fold for fold in range(3))]:
        assert held.any()
        assert not np.isin(patients[held], patients[~held]).any()


def test_the_bracket_closes_as_training_grows():
    brackets = []
    for pairs in (10, 200):
        signal = 0.25 * np.random.default_rng(1).normal(size=(8, 8))
        brackets.append(Hotelling().auc_bracket(*in_white_noise(signal, pairs)))
    (few_held_out, few_training), (held_out, training) = brackets
    assert 0 < training - held_out < 0.05 < few_training - few_held_out


@pytest.mark.parametrize("kind", [Hotelling, NonPrewhitening, ChannelizedHotelling, Scanning])
def test_labels_that_would_invert_an_observer_are_refused(kind):
    tables = protocol()
    model, (X, y) = api.ImageModel.of(tables), labelled(tables, 15)
    observer = Scanning(Hotelling(), model.signal) if kind is Scanning else kind(signal=model.signal.render())
    with pytest.raises(InputError, match="y == 'lesion'"):
        observer.fit(X, np.where(y, "lesion", "normal"))
    labels = np.where(y, "tumour", "normal")
    assert observer.fit(X, labels).score(X, labels) > 0.99
    with pytest.raises(InputError, match="`fit` was given"):
        observer.score(X, np.where(y, "lesion", "normal"))
