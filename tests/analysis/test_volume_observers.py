"""Linear observers on volumes, against reference answers, matrices written out in full, and their 2-D selves."""

import numpy as np
import pytest

from readerlab.analysis.observers import ChannelizedHotelling, Hotelling, NonPrewhitening, make_channels
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.protocols.channels import FAMILIES
from readerlab.stimuli.covariance import Covariance, Separable, Stationary
from support import expected, shared

FORMS = {
    "central": "single_slice",
    "each": "multi_slice_a",
    "shared": "multi_slice_b",
    "joint": "multi_slice_c",
    "volume": "volumetric",
    "summed": "slices_summed",
}
SHAPE = (7, 20, 20)


def labelled(present, absent):
    return np.concatenate([present, absent]), np.repeat([1, 0], [len(present), len(absent)])


def blob(shape, sigmas, peak=1.0, centre=None):
    geometry = Geometry(shape)
    offsets = geometry.offsets(centre or geometry.centre)
    return peak * np.exp(-sum((offset / sigma) ** 2 for offset, sigma in zip(offsets, sigmas, strict=True)) / 2)


def correlations(length, ratio):
    return ratio ** np.abs(np.subtract.outer(np.arange(length), np.arange(length)))


REFERENCE_SIGNAL = blob(SHAPE, (1.4, 2.2, 2.2), peak=24)
REFERENCE_FACTORS = (400 * correlations(7, 0.4), correlations(20, 0.5), correlations(20, 0.5))
REFERENCE_COVARIANCE = Covariance(Geometry(SHAPE), terms=(Separable(REFERENCE_FACTORS),))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_reference_answers(form):
    volumes = np.load(shared("reference/volumes/cho3d.npz"))
    answers = expected("reference/volumes/cho3d.expected.json")["numpy_from_definitions"][FORMS[form]]
    present, absent = volumes["present"], volumes["absent"]
    observer = ChannelizedHotelling(count=4, width=10, slices=form).fit(*labelled(present[:60], absent[:60]))
    hits, false = (observer.decision_function(each[60:]) + observer.offset_ for each in (present, absent))
    snr = (hits.mean() - false.mean()) / np.sqrt((hits.var(ddof=1) + false.var(ddof=1)) / 2)
    assert snr == pytest.approx(answers["snr"], abs=1e-9)
    assert observer.score(*labelled(present[60:], absent[60:])) == pytest.approx(answers["auc"], abs=1e-9)
    assert hits[:3] == pytest.approx(answers["first_present_scores"], abs=1e-9)
    assert false[:3] == pytest.approx(answers["first_absent_scores"], abs=1e-9)


@pytest.mark.parametrize(
    ("form", "snr"),  # The reference's population values.
    [
        ("central", 1.860059225474293),
        ("each", 2.157278828236167),
        ("shared", 2.157278828236167),
        ("joint", 2.157278828236167),
        ("volume", 2.01937402863168),
        ("summed", 1.718930765181192),
    ],
)
def test_exact_snrs_and_internal_noise(form, snr):
    told = {"count": 4, "width": 10, "slices": form, "signal": REFERENCE_SIGNAL, "covariance": REFERENCE_COVARIANCE}
    assert ChannelizedHotelling(**told).fit().snr_ == pytest.approx(snr, abs=1e-9)
    assert ChannelizedHotelling(**told, internal_noise=2).fit().snr_ == pytest.approx(snr / 5**0.5, abs=1e-9)
    noisy = ChannelizedHotelling(**told, channel_noise=2, channel_noise_kind="covariance")
    assert noisy.fit().snr_ == pytest.approx(snr / 5**0.5, abs=1e-9)


def test_hotelling_gives_the_references_ideal_snr():
    assert Hotelling(REFERENCE_SIGNAL, REFERENCE_COVARIANCE).fit().snr_ == pytest.approx(2.1732642465102696, abs=1e-9)


def test_the_shortcut_for_stationary_noise_agrees_with_the_whole_matrix():
    shape, rng = (4, 6, 5), np.random.default_rng(0)
    kernel = np.zeros((8, 12, 10))
    kernel[:3, :3, :3] = rng.random((3, 3, 3))  # Lopsided, so that a lag and its opposite differ.
    covariance = Covariance(Geometry(shape), 0.5, (Stationary(np.abs(np.fft.fftn(kernel)) ** 2),))
    matrix = covariance.apply(np.eye(120).reshape(-1, *shape)).reshape(120, 120)
    planes, signal = rng.normal(size=(3, 6, 5)), rng.random(shape)
    channels = np.kron(np.eye(4), planes.reshape(3, -1))
    outputs = channels @ signal.ravel()
    snr = np.sqrt(outputs @ np.linalg.solve(channels @ matrix @ channels.T, outputs))
    observer = ChannelizedHotelling(planes, slices="joint", signal=signal, covariance=covariance).fit()
    assert observer.snr_ == pytest.approx(snr, rel=1e-9)


@pytest.mark.parametrize(
    "observer",
    [
        *(ChannelizedHotelling(slices=form, channel_noise=0.5) for form in FORMS),
        *(ChannelizedHotelling(family) for family in (*FAMILIES, "pls")),
        NonPrewhitening(eye_peak=4),
        Hotelling(),
    ],
    ids=repr,
)
def test_a_volume_of_one_slice_gives_the_result_of_the_image(observer):
    X, y = np.random.default_rng(1).normal(size=(120, 16, 18)), np.arange(120) % 2
    X[y == 1] += blob((16, 18), (2, 2))
    flat = observer.fit(X, y).template_, observer.noise_sd_
    observer.fit(X[:, None], y)
    assert observer.template_[0] == pytest.approx(flat[0], abs=1e-6)
    assert observer.noise_sd_ == pytest.approx(flat[1])


@pytest.mark.parametrize("family", ["dense-dog", "sparse-dog", "square"])
def test_round_channels_pass_their_shell_of_frequencies(family):
    shape = (41, 41, 41)
    frequency = Geometry(shape).radial_frequency()
    spectrum = np.abs(np.fft.fftn(make_channels(family, shape)[-1]))
    if family == "square":
        wanted = (frequency > 0.125) & (frequency < 0.25)
    else:
        s, q = (0.005 * 1.4**10, 1.67) if family == "dense-dog" else (0.015 * 2**3, 2.0)
        wanted = np.exp(-((frequency / (q * s)) ** 2) / 2) - np.exp(-((frequency / s) ** 2) / 2)
    assert np.corrcoef(spectrum.ravel(), wanted.ravel())[0, 1] > (0.96 if family == "square" else 1 - 1e-9)


def test_the_central_slice_is_the_signals_whether_it_is_told_or_found():
    signal = blob((9, 20, 20), (0.7, 2, 2), peak=1.5, centre=(2, 6, 12))
    X, y = np.random.default_rng(2).normal(size=(200, *signal.shape)), np.arange(200) % 2
    X[y == 1] += signal
    for told in (signal, None):
        template = ChannelizedHotelling(slices="central", signal=told).fit(X, y).template_
        assert np.flatnonzero(template.any(axis=(1, 2))).tolist() == [2]


def test_hotelling_learns_noise_that_is_correlated_only_within_slices():
    shape, rng = (8, 16, 16), np.random.default_rng(3)
    factors = (np.eye(8), correlations(16, 0.8), correlations(16, 0.8))
    covariance, signal = Covariance(Geometry(shape), 0.0, (Separable(factors),)), blob(shape, (1, 1.2, 1.2))
    roots = tuple(np.linalg.cholesky(factor) for factor in factors)
    X, y = Separable(roots).apply(rng.normal(size=(40, *shape))), np.arange(40) % 2
    template = Hotelling(signal).fit(X + y[:, None, None, None] * signal, y).template_
    snr = np.vdot(template, signal) / np.sqrt(np.vdot(template, covariance.apply(template)))
    assert snr > 0.93 * Hotelling(signal, covariance).fit().snr_


def test_what_has_no_form_in_a_volume_is_refused():
    X, y = np.random.default_rng(4).normal(size=(20, 6, 8, 8)), np.arange(20) % 2
    with pytest.raises(InputError, match="no three-dimensional form"):
        ChannelizedHotelling("gabor", count=10).fit(X, y)
    with pytest.raises(InputError, match="20 training images are too few for 30 channels"):
        ChannelizedHotelling(slices="joint").fit(X, y)
    with pytest.raises(InputError, match="unknown slices"):
        ChannelizedHotelling(slices="all").fit(X, y)
    assert ChannelizedHotelling(slices="each").fit(X, y).template_.shape == (6, 8, 8)
