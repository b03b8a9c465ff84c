"""Drawn images against direct summation, closed forms and their own stated moments."""

import numpy as np
import pytest
from scipy import ndimage

from readerlab import api
from readerlab.core.geometry import Geometry
from readerlab.core.seeds import stream
from readerlab.stimuli.spectra import radial_average
from support import small

LUMPY = {"kind": "lumpy", "count": 12, "amplitude": 5, "sigma": 2, "level": 30}
CLUSTERED = {"kind": "clustered-lumpy", "clusters": 3, "blobs": 4, "cluster_sigma": 2, "half_axes": [1.5, 0.8]}


def model_of(size=(12, 15), blur=0, signal=None, **tables):
    return api.ImageModel.of({"image": {"size": size, "blur": blur}, "signal": signal or {"sigma": 1}} | tables)


@pytest.mark.parametrize("edges", ["wrap", "open", "extend"])
@pytest.mark.parametrize(("size", "sigma"), [((128, 128), 7), ((20, 31), 9)])
def test_lumpy_equals_direct_summation(edges, size, sigma):
    field = model_of(size, background={"kind": "lumpy", "edges": edges, "sigma": sigma, "count": size[0] // 2}).field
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
    field = model_of(side, background={"kind": "clustered-lumpy", "edges": edges, "beta": beta, "clusters": side}).field
    rows, columns = np.indices((side, side))
    period, direct = {"open": 1e9, "wrap": side, "extend": 2 * side}[edges], np.zeros((side, side))
    for (y, x), angle in zip(*field.blobs(stream(1)), strict=True):
        dy, dx = ((offset + period / 2) % period - period / 2 for offset in (rows - y, columns - x))
        turn = np.arctan2(dy, dx) - angle
        direct += np.exp(-2.1 * np.hypot(dx, dy) ** beta * np.hypot(2 * np.cos(turn), 5 * np.sin(turn)) / 10)
    assert np.abs(field.draw(stream(1)) - direct).max() < 1e-4 * direct.std()


MODELS = {
    **{
        f"lumpy-{edges}": {"background": LUMPY | {"edges": edges}, "noise": {"sigma": 1}}
        for edges in ("wrap", "open", "extend")
    },
    "lumpy-blurred-poisson": {
        "background": LUMPY | {"edges": "open"},
        "blur": 1,
        "noise": [{"kind": "poisson", "gain": 2}, {"sigma": 3}],
    },
    "clustered": {"background": CLUSTERED, "noise": {"sigma": 0.1}},
    "power-law": {"background": {"kind": "power-law", "sigma": 4, "level": 7}, "blur": 0.8, "noise": {"sigma": 0.5}},
    "periodic": {
        "background": {"kind": "gaussian", "sigma": 4, "edges": "wrap", "spectrum": {"kind": "low-pass", "length": 1}},
        "noise": {"sigma": 1},
    },
    "ct-noise": {"noise": [{"sigma": 4, "spectrum": "band-pass"}, {"sigma": 1}]},
}


@pytest.mark.parametrize("name", MODELS)
def test_stated_moments_match_a_sample_and_invert(name):
    model, rng, count = model_of(**MODELS[name]), stream(name), 6000
    images = np.array([model.compose(model.field.draw(rng), None, {}, rng) for _ in range(count)], float)
    unit = np.eye(images[0].size).reshape(-1, *model.size)
    covariance = model.covariance.apply(unit).reshape(len(unit), -1)
    residuals = (images - model.mean).reshape(count, -1)
    assert np.abs(residuals.mean(axis=0) / np.sqrt(np.diag(covariance) / count)).max() < 4.5
    sample = residuals.T @ residuals / count
    errors = np.sqrt(((residuals**2).T @ residuals**2 / count - sample**2) / count)
    assert np.abs((sample - covariance) / errors).max() < 5.5
    np.testing.assert_allclose(
        model.covariance.solve(images[:3], 1e-9).reshape(3, -1),
        np.linalg.solve(covariance, images[:3].reshape(3, -1).T).T,
        rtol=1e-4,
        atol=1e-4,
    )
    measured, intended = (
        radial_average(p)[1] for p in (model.geometry.periodogram(images - model.mean), model.covariance.periodogram())
    )
    assert measured == pytest.approx(intended, rel=0.08)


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
    assert np.std(a.images - b.images) == pytest.approx(sd, rel=0.03) if share else np.std(a.images - b.images) > 25


def test_the_preview_reports_clipping(tmp_path):
    made = api.preview(
        small(display={"level": 0, "window": 20}, signal={"sigma": 1, "amplitude": 0}), tmp_path / "p.png"
    )
    assert made.clipped["default"] == pytest.approx(0.3173, abs=0.01)
    assert made.path.read_bytes().startswith(b"\x89PNG")
