"""Drawn images against direct summation, closed forms and their own stated moments.

A new kind of background, noise, spectrum or signal is tested here without being listed. If it has a required key that
no other kind has, give that key a value in `example_of`.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from moments import assert_moments
from scipy import ndimage

from readerlab import api
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.seeds import stream
from readerlab.protocols.backgrounds import Background
from readerlab.protocols.noise import Noise
from readerlab.protocols.signals import Signal
from readerlab.protocols.spectra import Spectrum
from readerlab.stimuli.backgrounds.building import build_background
from readerlab.stimuli.pipeline import Acquisition, ImagingStep, Pipeline
from readerlab.stimuli.precision import check_precision
from readerlab.stimuli.spectra import radial_average
from support import small

LUMPY = {"kind": "lumpy", "count": 12, "amplitude": 5, "sigma": 2, "level": 30}
CLUSTERED = {"kind": "clustered-lumpy", "clusters": 3, "blobs": 4, "cluster_sigma": 2, "half_axes": [1.5, 0.8]}


def model_of(size=(12, 15), blur=0, signal=None, **tables):
    return api.ImageModel.of({"image": {"size": size, "blur": blur}, "signal": signal or {"sigma": 1}} | tables)


@pytest.mark.parametrize("edges", ["wrap", "open", "extend"])
@pytest.mark.parametrize(("size", "sigma"), [((128, 128), 7), ((20, 31), 9)])
def test_lumpy_equals_direct_summation(edges, size, sigma):
    field = model_of(
        size, background={"kind": "lumpy", "edges": edges, "sigma": sigma, "count": size[0] // 2}
    ).background
    rows, columns = np.indices(size)
    shifts = range(-3, 4) if edges == "wrap" else [0]
    direct = sum(
        10 * np.exp(-((rows - y + i * size[0]) ** 2 + (columns - x + j * size[1]) ** 2) / (2 * sigma**2))
        for y, x in field.centres(stream(1))
        for i in shifts
        for j in shifts
    )
    assert np.abs(field.draw(stream(1)) - direct).max() < 1e-4 * direct.std()


@pytest.mark.parametrize(("edges", "beta", "side"), [("open", 0.5, 128), ("wrap", 0.8, 48), ("extend", 0.5, 32)])
def test_clustered_lumpy_equals_direct_summation(edges, beta, side):
    field = model_of(
        side, background={"kind": "clustered-lumpy", "edges": edges, "beta": beta, "clusters": side}
    ).background
    rows, columns = np.indices((side, side))
    period, direct = {"open": 1e9, "wrap": side, "extend": 2 * side}[edges], np.zeros((side, side))
    for (y, x), angle in zip(*field.blobs(stream(1)), strict=True):
        dy, dx = ((offset + period / 2) % period - period / 2 for offset in (rows - y, columns - x))
        turn = np.arctan2(dy, dx) - angle
        direct += np.exp(-2.1 * np.hypot(dx, dy) ** beta * np.hypot(2 * np.cos(turn), 5 * np.sin(turn)) / 10)
    assert np.abs(field.draw(stream(1)) - direct).max() < 1e-4 * direct.std()


@pytest.fixture
def example_of(tmp_path):
    """A function that gives a small table for any kind of a family."""
    (tmp_path / "nps.csv").write_text("frequency,power\n0,1\n0.2,3\n0.5,0.5\n")
    np.save(tmp_path / "pictures.npy", ndimage.gaussian_filter(np.random.default_rng(0).random((4, 9, 11)), (0, 1, 1)))
    values = LUMPY | {"clusters": 3, "blobs": 4, "cluster_sigma": 2}
    values |= {"sigma": 2.5, "radius": 5, "frequency": 0.02, "length": 1, "spectrum": "band-pass"}
    values |= {"file": tmp_path / "nps.csv", "files": tmp_path / "pictures.npy"}

    def example(family, kind):
        # A signal's `count` is not a background's.
        keys = set(family.kinds()[kind].model_fields) - set(family.model_fields)
        return {key: value for key, value in values.items() if key in keys} | {family.tag: kind}

    return example


def assert_moments_match_a_sample_and_invert(model, count=6000):
    rng = stream("moments")
    images = np.array([model.compose(model.background.draw(rng), None, {}, rng) for _ in range(count)], float)
    assert_moments(images, model.mean, model.covariance)


DRAWN_BACKGROUNDS = [kind for kind, settings in Background.kinds().items() if not settings.from_files]


def test_every_kind_of_background_has_a_builder_and_every_builder_a_kind():
    assert set(build_background.registry) - {object} == {Background.kinds()[kind] for kind in DRAWN_BACKGROUNDS}


@pytest.mark.parametrize("kind", DRAWN_BACKGROUNDS)
def test_every_background_has_its_stated_moments(kind, example_of):
    assert_moments_match_a_sample_and_invert(model_of(background=example_of(Background, kind), noise={"sigma": 0.3}))


@pytest.mark.parametrize("kind", Noise.kinds())
def test_every_noise_has_its_stated_moments(kind, example_of):
    noise = [example_of(Noise, kind), {"sigma": 1}]
    assert_moments_match_a_sample_and_invert(model_of(background={"level": 30}, noise=noise))


@pytest.mark.parametrize("kind", Spectrum.kinds())
def test_every_spectrum_gives_its_stated_moments(kind, example_of):
    model = model_of(noise=[{"sigma": 4, "spectrum": example_of(Spectrum, kind)}, {"sigma": 1}])
    assert model.covariance.periodogram().mean() == pytest.approx(4**2 + 1)
    assert_moments_match_a_sample_and_invert(model)


@pytest.mark.parametrize(
    "tables",
    [
        {"background": CLUSTERED, "noise": {"sigma": 0.1}},
        {"background": LUMPY | {"edges": "wrap"}, "noise": {"sigma": 1}},
        {"background": LUMPY | {"edges": "open"}, "noise": {"sigma": 1}},
        {"background": LUMPY | {"edges": "open"}, "blur": 1, "noise": [{"kind": "poisson", "gain": 2}, {"sigma": 3}]},
        {"background": {"kind": "power-law", "sigma": 4, "level": 7}, "blur": 0.8, "noise": {"sigma": 0.5}},
        {"background": {"kind": "power-law", "sigma": 4, "edges": "wrap"}, "noise": {"sigma": 1}},
    ],
)
def test_moments_with_other_edges_blur_and_mixed_noise(tables):
    assert_moments_match_a_sample_and_invert(model_of(**tables))


@dataclass
class Gain(ImagingStep):
    """A step that states its mean and no more."""

    factor: float

    def apply(self, image, acquisition):
        return self.factor * image

    def mean_after(self, mean):
        return self.factor * mean


def test_a_step_passes_on_the_statistics_that_it_states():
    model = model_of(background={"level": 30}, noise={"kind": "poisson"})
    background = model.background
    pipeline = Pipeline([*model.pipeline.steps, Gain(2)])
    image = pipeline.apply(background.mean, Acquisition(None, [], stream(1)))
    np.testing.assert_array_equal(image, 2 * model.compose(background.mean, None, {}, stream(1)))
    assert (pipeline.mean_after(background.mean) == 60).all()
    assert pipeline.covariance_after(background.mean, background.covariance) is None
    assert model.covariance.white == 30


@pytest.mark.parametrize(
    ("tables", "flat", "gaussian_background", "gaussian", "lumpy"),
    [
        ({"noise": {"sigma": 1}}, True, True, True, False),
        ({"background": {"level": 9}, "noise": "poisson"}, True, True, False, False),
        ({"background": {"kind": "power-law", "sigma": 1}}, False, True, True, False),
        ({"background": LUMPY}, False, False, False, True),
        ({"background": {"kind": "images", "files": "unread.npy"}}, False, False, False, False),
    ],
)
def test_a_model_says_what_kind_of_images_it_makes(tables, flat, gaussian_background, gaussian, lumpy):
    model = model_of(**tables)
    assert model.has_flat_background == flat
    assert model.has_gaussian_background == gaussian_background
    assert model.is_gaussian == gaussian
    assert (model.lumps is not None) == lumpy


def test_the_most_lumps_allowed_can_be_drawn():
    background = model_of(128, background={"kind": "lumpy", "count": 100_000}).background
    expected_mean = 100_000 / 128**2 * 10 * 2 * np.pi * 7**2
    assert background.draw(stream(1)).mean() == pytest.approx(expected_mean, rel=0.01)
    with pytest.raises(InputError, match="Lower count or sigma"):
        model_of(128, background={"kind": "lumpy", "count": 100_000, "sigma": 100})


@pytest.mark.parametrize(
    ("tables", "lost"),
    [
        ({"background": {"level": 1e9}, "signal": {"amplitude": 1e5, "sigma": 2}}, "noise's SD of 10"),
        ({"background": {"level": -1e9}, "signal": {"amplitude": 0, "sigma": 2}}, "noise's SD of 10"),
        ({"background": {"level": 1e7}, "noise": {"sigma": 1000}}, "signal's peak of 5"),
        ({"background": {"level": 1e7}, "signal": {"amplitude": {"normal": [0, 1]}, "sigma": 2}}, "signal's peak"),
        ({"background": {"level": 1e7, "kind": "power-law", "sigma": 1}}, "background's variation of 1"),
        ({"background": {"kind": "lumpy", "amplitude": 1e8}}, "signal's peak of 5"),
    ],
)
def test_values_that_rounding_would_distort_are_refused(tables, lost):
    with pytest.raises(InputError, match=f"too coarse for the {lost}"):
        api.generate(small(**tables))


def test_the_highest_level_that_is_accepted_keeps_the_signal_and_the_noise():
    level = 2**20 - 100
    signal = {"amplitude": 3.2, "sigma": 2}
    clean = small(signal=signal, noise=[], background={"level": level})
    energy = np.sum((api.generate(clean).present[0] - level) ** 2)
    assert energy == pytest.approx(3.2**2 * np.pi * 2**2, rel=0.01)
    noisy = clean | {"noise": {"sigma": 3.2}}
    rounding = api.generate(noisy).absent.astype(float) - level - api.generate(noisy | {"background": {}}).absent
    assert rounding.var() < 4e-5 * 3.2**2
    with pytest.raises(InputError, match="too coarse"):
        check_precision(api.ImageModel.of(clean), np.array([2.0**20]))


@pytest.mark.parametrize("shape", Signal.kinds())
def test_every_shape_follows_its_position_and_its_blur(shape, example_of):
    def picture(blur, x):
        return model_of(48, blur, example_of(Signal, shape) | {"x": x, "y": 25.8}).signal.render()

    def centre_and_variance(image):
        profile = image.sum(axis=0) / image.sum()
        centre = profile @ np.arange(48)
        return centre, profile @ (np.arange(48) - centre) ** 2

    sharp, blurred = picture(0, 20.3), picture(1.5, 20.3)
    centre, variance = centre_and_variance(sharp)
    assert centre_and_variance(picture(0, 23.7))[0] == pytest.approx(centre + 3.4, abs=0.02)
    assert centre_and_variance(blurred) == pytest.approx((centre, variance + 1.5**2), abs=0.05)
    assert blurred.sum() == pytest.approx(sharp.sum(), rel=5e-3)


@pytest.mark.parametrize(
    "background",
    [
        LUMPY,
        CLUSTERED,
        {"kind": "gaussian", "sigma": 1, "spectrum": {"kind": "low-pass", "length": 2}},
        {"kind": "power-law", "sigma": 1},
    ],
)
def test_opposite_edges_correlate_only_if_asked(background):
    def correlation(**edges):
        images = api.generate(small(background=background | edges, noise=[], task={"trials": 500})).absent
        return np.corrcoef(images[:, :, 0].ravel(), images[:, :, -1].ravel())[0, 1]

    assert correlation() < 0.1
    assert correlation(edges="wrap") > 0.8


@pytest.mark.parametrize(
    ("signal", "integral"),
    [
        ({"shape": "gaussian", "sigma": 2.5}, 2 * np.pi * 2.5**2),
        ({"shape": "disk", "radius": 4.3}, np.pi * 4.3**2),
        ({"shape": "nodule", "radius": 8}, np.pi * 8**2 / 2.5),
        ({"shape": "ellipse", "radius": 7, "aspect": 0.5, "angle": 30}, np.pi * 7 * 3.5),
        ({"shape": "gabor", "sigma": 3, "frequency": 0.02}, 2 * np.pi * 9 * np.exp(-2 * (np.pi * 3 * 0.02) ** 2)),
    ],
)
def test_signals_have_their_area_and_sub_pixel_centre(signal, integral):
    sharp, blurred = (
        model_of(48, blur, signal | {"amplitude": 3, "x": 20.3, "y": 25.8}).signal.render() for blur in (0, 1.5)
    )
    for picture in (sharp, blurred):
        assert picture.sum() == pytest.approx(3 * integral, rel=2e-3)
        assert ndimage.center_of_mass(picture) == pytest.approx((25.8, 20.3), abs=0.01)
    spread = [np.sum(picture * (np.arange(48) - 20.3) ** 2) / picture.sum() for picture in (sharp, blurred)]
    assert spread[1] - spread[0] == pytest.approx(1.5**2, rel=0.01)


def test_an_ellipse_turns_from_x_towards_y():
    picture = model_of(33, signal={"shape": "ellipse", "radius": 10, "aspect": 0.2, "angle": 45}).signal.render()
    assert (picture[21, 21], picture[11, 21]) == (1, 0)


def test_signals_from_files_and_multiplied_into_the_background(tmp_path):
    pictures = np.random.default_rng(0).random((3, 5, 7))
    np.save(tmp_path / "lesions.npy", pictures)
    signal = {
        "shape": "image",
        "files": tmp_path / "lesions.npy",
        "x": 10,
        "y": 6,
        "amplitude": 0.5,
        "insertion": "multiplicative",
    }
    trials = api.generate(small(signal=signal, noise=[], background={"level": 100}))
    assert set(trials.truth["index"]) == {0, 1, 2}
    for image, index in zip(trials.present, trials.truth["index"].astype(int), strict=True):
        np.testing.assert_allclose(
            image[4:9, 7:14], 100 * (1 + 0.5 * pictures[index] / pictures[index].max()), rtol=1e-5
        )
    assert (trials.absent == 100).all()


def test_a_spectrum_from_a_file_or_from_images(tmp_path):
    def power(spectrum, **image):
        images = api.generate(
            small(image={"size": 48} | image, noise={"sigma": 2, "spectrum": spectrum}, task={"trials": 300})
        ).absent
        return radial_average(Geometry((48, 48)).periodogram(images))[1][3:15], images

    wanted, examples = power("band-pass")
    frequency = np.linspace(0, 0.5, 60)
    rows = (f"{2 * f};{f * np.exp(-((f / 0.15) ** 2) / 2):.8f}".replace(".", ",") for f in frequency)
    (tmp_path / "nps.csv").write_text("\n".join(["Frequency;NPS", *rows]))
    np.save(tmp_path / "noise.npy", examples)
    assert power({"kind": "file", "file": tmp_path / "nps.csv", "per_mm": True}, pixel_mm=0.5)[0] == pytest.approx(
        wanted, rel=0.02
    )
    assert power({"kind": "images", "files": tmp_path / "noise.npy"})[0] == pytest.approx(wanted, rel=0.08)
    assert examples.std() == pytest.approx(2, rel=0.01)


def test_image_i_depends_only_on_the_protocol_the_seed_and_i():
    protocol = small(background=LUMPY, signal={"sigma": {"uniform": [1, 3]}, "x": {"normal": [15, 2]}})
    whole, part = api.generate(protocol), api.generate(protocol | {"task": {"trials": 500}}, start=7, stop=10)
    np.testing.assert_array_equal(whole.images[7:10], part.images)
    np.testing.assert_array_equal(whole.truth["x"][7:10], part.truth["x"])
    assert not np.isin(api.generate(protocol | {"seed": 4}).truth["x"], whole.truth["x"]).any()


@pytest.mark.parametrize(
    ("share", "sd"), [(["background", "signal", "noise"], 0), (["background", "signal"], 10 * 2**0.5), ([], None)]
)
def test_conditions_share_what_the_protocol_says(share, sd):
    protocol = small(
        background=LUMPY | {"amplitude": 50},
        signal={"sigma": {"uniform": [1, 3]}},
        conditions={"a": {}, "b": {}},
        share=share,
    )
    a, b = (api.generate(protocol, name) for name in "ab")
    assert np.array_equal(a.truth["sigma"], b.truth["sigma"]) == bool(share)
    if share:
        assert np.std(a.images - b.images) == pytest.approx(sd, rel=0.03)
    else:
        assert np.std(a.images - b.images) > 25


def test_the_preview_reports_clipping(tmp_path):
    made = api.preview(
        small(display={"level": 0, "window": 20}, signal={"sigma": 1, "amplitude": 0}), tmp_path / "p.png"
    )
    assert made.clipped["default"] == pytest.approx(0.3173, abs=0.01)
    assert made.path.read_bytes().startswith(b"\x89PNG")


def test_the_preview_has_the_windows_of_the_study(tmp_path):
    protocol = small(conditions={"quiet": {}, "noisy": {"noise.sigma": 30}}, task={"trials": 32})
    made = api.preview(protocol, tmp_path / "p.png")
    study = api.stimuli(protocol, tmp_path / "study")
    assert made.clipped == {name: study.window(name).clipped(study.images(name)) for name in ("quiet", "noisy")}


def test_an_absent_signal_that_would_multiply_nothing_is_refused():
    absent = {"sigma": 3, "amplitude": 0.2, "insertion": "multiplicative"}
    protocol = {"image": {"size": 16}, "noise": {"sigma": 1}, "signal": {"sigma": 2}, "absent_signal": absent}
    with pytest.raises(InputError, match="needs a background to multiply"):
        api.generate(protocol, stop=1)
