"""Volumes from a protocol: unequal voxel sides, noise across slices, one slice, and limits."""

import numpy as np
import pytest
from moments import assert_moments
from scipy import ndimage

from readerlab import api
from readerlab.core.seeds import stream

SIDES = [1.2, 0.4, 0.5]
VOXEL_MM3 = 1.2 * 0.4 * 0.5


def model_of(size=(4, 5, 6), pixel_mm=SIDES, blur=0, signal=None, **tables):
    image = {"size": size, "pixel_mm": pixel_mm, "blur": blur}
    return api.ImageModel.of({"image": image, "signal": signal or {"sigma": 1}} | tables)


def offsets_mm(shape, centre):
    return [(index - place) * side for index, place, side in zip(np.indices(shape), centre, SIDES, strict=True)]


def test_millimetres_count_along_each_parameters_own_axis():
    signal = {"sigma": "1 mm", "sigma_z": "2.4 mm", "x": "2 mm", "y": "1.2 mm", "z": "3.6 mm"}
    assert model_of(signal=signal).signal.typical == pytest.approx(
        {"sigma": 2, "sigma_z": 2, "x": 4, "y": 3, "z": 3, "amplitude": 1}
    )


@pytest.mark.parametrize(("depth", "depth_mm"), [({}, 1.5), ({"sigma_z": "2 mm"}, 2.0)])
def test_a_blurred_gaussian_is_its_formula_in_millimetres(depth, depth_mm):
    signal = {"sigma": "1.5 mm", "z": 3.3, "y": 9.6, "x": 2} | depth
    picture = model_of((9, 20, 18), blur="0.8 mm", signal=signal).signal.render()
    expected = 1.0
    for offset, sigma in zip(offsets_mm(picture.shape, (3.3, 9.6, 2)), (depth_mm, 1.5, 1.5), strict=True):
        blurred = np.hypot(sigma, 0.8)
        expected = expected * sigma / blurred * np.exp(-0.5 * (offset / blurred) ** 2)
    np.testing.assert_allclose(picture, expected, atol=1e-7)


@pytest.mark.parametrize("blur_mm", [0, 0.6])
@pytest.mark.parametrize(
    ("signal", "half_axes_mm"),
    [
        ({"shape": "sphere", "radius": "3 mm"}, (3, 3, 3)),
        ({"shape": "ellipsoid", "radius": "3 mm", "aspect": 0.8, "angle": 90, "radius_z": "4 mm"}, (4, 3, 2.4)),
    ],
)
def test_a_solid_has_its_volume_and_its_spread_in_millimetres(signal, half_axes_mm, blur_mm):
    centre = (6.3, 15.5, 13.2)
    signal = signal | dict(zip("zyx", centre, strict=True))
    picture = model_of((14, 32, 28), blur=f"{blur_mm} mm", signal=signal).signal.render()
    assert picture.sum() * VOXEL_MM3 == pytest.approx(4 / 3 * np.pi * np.prod(half_axes_mm), rel=3e-3)
    for offset, half_axis, side in zip(offsets_mm(picture.shape, centre), half_axes_mm, SIDES, strict=True):
        assert np.average(offset, weights=picture) == pytest.approx(0, abs=0.02)
        variance = half_axis**2 / 5 + blur_mm**2 + side**2 / 12
        assert np.average(offset**2, weights=picture) == pytest.approx(variance, rel=0.015)


@pytest.mark.parametrize("radius_mm", [0.15, 0.25, 0.4])
def test_a_sphere_smaller_than_a_voxel_has_its_volume(radius_mm):
    signal = model_of(pixel_mm=(2, 0.8, 0.5), signal={"shape": "sphere", "radius": f"{radius_mm} mm"}).signal
    places = stream(1).uniform(1, 2, (30, 3))
    volumes = [signal.render(dict(zip("zyx", place, strict=True))).sum() * 2 * 0.8 * 0.5 for place in places]
    assert np.mean(volumes) == pytest.approx(4 / 3 * np.pi * radius_mm**3, rel=0.01)


def test_a_nodule_is_round_in_millimetres():
    picture = model_of((7, 17, 15), signal={"shape": "nodule", "radius": "3 mm"}).signal.render()
    squared = sum(offset**2 for offset in offsets_mm(picture.shape, (3, 8, 7)))
    np.testing.assert_allclose(picture, np.maximum(1 - squared / 9, 0) ** 1.5, atol=1e-12)


def test_lumps_are_round_in_millimetres():
    field = model_of((5, 9, 8), background={"kind": "lumpy", "count": 4, "sigma": "1 mm"}).background
    direct = sum(
        10 * np.exp(-sum(offset**2 for offset in offsets_mm((5, 9, 8), centre)) / 2)
        for centre in field.centres(stream(1))
    )
    np.testing.assert_allclose(field.draw(stream(1)), direct, atol=1e-4)


def test_lumps_far_thinner_than_a_slice_have_campbells_mean():
    model = model_of(pixel_mm=[50, 1, 1], background={"kind": "lumpy", "count": 120, "amplitude": 1, "sigma": 1})
    np.testing.assert_allclose(model.mean, (2 * np.pi) ** 1.5 / 50, rtol=1e-4)


def correlation_at(model, lag):
    impulse = np.zeros(model.geometry.shape)
    impulse[0, 0, 0] = 1
    covariances = model.covariance.apply(impulse)
    return covariances[lag] / covariances[0, 0, 0]


def test_a_spectrum_is_the_same_in_every_direction_in_millimetres():
    model = model_of((8, 24, 24), noise={"sigma": 1, "spectrum": {"kind": "low-pass", "length": "1.5 mm"}})
    for lag, distance_mm in {(2, 0, 0): 2.4, (0, 6, 0): 2.4, (0, 0, 4): 2.0}.items():
        assert correlation_at(model, lag) == pytest.approx(np.exp(-(distance_mm**2) / (4 * 1.5**2)), abs=1e-3)


@pytest.mark.parametrize("correlation", [0.6, 0, -0.4])
@pytest.mark.parametrize("spectrum", [{}, {"spectrum": "band-pass"}])
def test_slices_are_correlated_as_stated_and_each_is_the_plane_noise(correlation, spectrum):
    model = model_of(noise={"sigma": 3, "slice_correlation": correlation} | spectrum)
    assert [correlation_at(model, (lag, 0, 0)) for lag in range(4)] == pytest.approx(correlation ** np.arange(4.0))
    plane = model_of((5, 6), SIDES[1:], noise={"sigma": 3} | spectrum)
    image = np.zeros((4, 5, 6))
    image[2] = stream(1).random((5, 6))
    np.testing.assert_allclose(model.covariance.apply(image)[2], plane.covariance.apply(image[2]), atol=1e-9)


@pytest.mark.parametrize(
    "tables",
    [
        {"background": {"kind": "lumpy", "count": 8, "sigma": 1.2}, "blur": 0.5, "noise": {"sigma": 2}},
        {"background": {"kind": "lumpy", "count": 8, "sigma": 1.2, "edges": "wrap"}, "noise": {"sigma": 2}},
        {"background": {"kind": "power-law", "sigma": 4}, "blur": 0.5, "noise": {"sigma": 1}},
        {"noise": {"sigma": 2, "slice_correlation": 0.7}},
        {"noise": [{"sigma": 2, "slice_correlation": 0.5, "spectrum": "band-pass", "edges": "wrap"}, {"sigma": 1}]},
    ],
)
def test_volumes_with_unequal_sides_have_their_stated_moments(tables):
    model, rng = model_of(**tables), stream("moments")
    images = np.array([model.compose(model.background.draw(rng), None, {}, rng) for _ in range(3000)], float)
    assert_moments(images, model.mean, model.covariance)


@pytest.mark.parametrize(
    "tables",
    [
        {"background": {"kind": "lumpy", "sigma": 2}, "signal": {"sigma": {"uniform": [1, 2]}}},
        {"background": {"kind": "power-law", "sigma": 4}, "signal": {"shape": "sphere", "radius": 2.5}},
        {"background": {"kind": "clustered-lumpy", "clusters": 3}, "signal": {"shape": "ellipse", "radius": 3}},
        {"signal": {"shape": "nodule", "radius": 3}, "process": ["median", {"kind": "total-variation", "weight": 2}]},
        {"signal": {"sigma": 2}, "process": [{"kind": "gaussian", "sigma": 1}]},
    ],
)
def test_a_volume_of_one_slice_is_the_plane_image(tables):
    tables = tables | {"noise": [{"sigma": 1}, {"sigma": 2, "spectrum": "band-pass"}]}
    plane = tables | {"image": {"size": [10, 12], "blur": 0.7}}
    volume = tables | {"image": {"size": [1, 10, 12], "blur": 0.7, "pixel_mm": [3, 1, 1]}}
    images = api.generate(volume, stop=2).images
    np.testing.assert_array_equal(images[:, :, 0], api.generate(plane, stop=2).images)
    if (covariance := api.ImageModel.of(plane).covariance) is not None:
        solved = api.ImageModel.of(volume).covariance.solve(images[0], 1e-9)
        np.testing.assert_allclose(solved[:, 0], covariance.solve(images[0, :, 0], 1e-9), rtol=1e-5, atol=1e-6)


def test_real_backgrounds_are_blurred_by_a_length_in_millimetres():
    volumes = stream(1).random((2, 4, 5, 6)).astype(np.float32)
    blurred = model_of(blur="0.6 mm").real_backgrounds(volumes)
    np.testing.assert_allclose(blurred, ndimage.gaussian_filter(volumes, (0, 0.5, 1.5, 1.2)), atol=1e-6)


PLANE = {"size": [5, 6], "pixel_mm": 1}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"size": [2, 3, 4, 5]}, r"\[slices, rows, columns\]"),
        ({"size": [2000, 1024, 1024]}, "past the limit"),
        ({"size": [600, 512, 512], "background": {"kind": "power-law", "sigma": 1}}, "past the limit"),
        ({"pixel_mm": [1, 1]}, "a side for each axis"),
        ({"pixel_mm": [1, 0, 1]}, "a number above 0"),
        ({"pixel_mm": [2000, 0.5, 0.5]}, "Give each in mm"),
        ({"size": None}, "three sides needs a volume"),
        ({"signal": {"sigma": 1, "z": {"uniform": [0, 4]}}}, "signal.z reaches from 0 to 4"),
        ({"signal": {"shape": "gabor", "sigma": 1, "frequency": 0.1}}, "two-dimensional"),
        (PLANE | {"signal": {"sigma": 1, "z": 0}}, "signal.z needs a volume"),
        (PLANE | {"signal": {"sigma": 1, "sigma_z": 1}}, "signal.sigma_z needs a volume"),
        (PLANE | {"noise": {"sigma": 1, "slice_correlation": 0.5}}, "slice_correlation needs a volume"),
        (PLANE | {"pixel_mm": [1, 2], "background": "clustered-lumpy"}, "needs square pixels"),
    ],
)
def test_what_cannot_be_drawn_is_refused(tables, message):
    with pytest.raises(api.InputError, match=message):
        model_of(**tables)


def test_a_signal_from_a_file_keeps_its_voxels(tmp_path):
    lesion = stream(1).random((3, 5, 3))
    np.save(tmp_path / "lesion.npy", lesion)
    signal = {"shape": "image", "files": tmp_path / "lesion.npy", "amplitude": 2, "z": 2, "y": 2, "x": 4}
    expected = np.zeros((4, 5, 6))
    expected[1:, :, 3:] = 2 * lesion / lesion.max()
    np.testing.assert_allclose(model_of(signal=signal).signal.render(), expected, atol=1e-6)


def test_example_volumes_pass_on_their_correlation_along_each_axis(tmp_path):
    white = stream(1).normal(size=(8, 24, 24, 24))
    np.save(tmp_path / "noise.npy", white + np.roll(white, 1, axis=1))
    model = model_of(noise={"sigma": 1, "spectrum": {"kind": "images", "files": tmp_path / "noise.npy"}})
    correlations = [correlation_at(model, lag) for lag in [(1, 0, 0), (0, 1, 0), (0, 0, 1)]]
    assert correlations == pytest.approx([0.5, 0, 0], abs=0.04)


def test_signals_and_steps_go_into_real_volumes(tmp_path):
    np.save(tmp_path / "scans.npy", stream(1).random((6, 4, 5, 6)))
    protocol = {"image": {"size": [4, 5, 6], "pixel_mm": SIDES}, "signal": {"sigma": 1, "amplitude": 0}}
    protocol["background"] = {"kind": "images", "files": tmp_path / "scans.npy"}
    expected = api.generate(protocol).images
    expected[:, 0] += 3 * model_of().signal.render()
    protocol |= {"signal": {"sigma": 1, "amplitude": 3}, "process": [{"kind": "median", "each_slice": True}]}
    expected = ndimage.median_filter(expected, (3, 3), axes=(3, 4))
    np.testing.assert_allclose(api.generate(protocol).images, expected, atol=1e-6)


@pytest.mark.parametrize("signal", [{"sigma": "0.2 mm"}, {"shape": "nodule", "radius": "0.5 mm"}])
def test_a_signal_may_not_vanish_between_slices(signal):
    image = {"size": [4, 5, 7], "pixel_mm": SIDES}
    for place in ({}, {"z": {"uniform": [0, 3]}}):
        with pytest.raises(api.InputError, match="vanishes"):
            api.generate({"image": image, "signal": signal | place}, stop=1)
    assert api.generate({"image": image, "signal": signal | {"z": {"choice": [1, 2]}}}, stop=1).present.max() == 1
