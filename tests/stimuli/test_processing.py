"""Processing steps: what they do to images and to their statistics, how conditions pair, and users' functions."""

import numpy as np
import pytest
from moments import assert_moments
from scipy import ndimage
from skimage import restoration

from readerlab import api
from readerlab.core.geometry import Geometry
from readerlab.protocols.processing import Processing
from readerlab.stimuli.processing.building import build_step

NOISY = {"image": {"size": [10, 13]}, "noise": {"sigma": 5}, "signal": {"sigma": 1.5, "amplitude": 6, "x": 1}}
THICK_SLICES = {"image": {"size": [4, 6, 7], "pixel_mm": [1.0, 0.5, 0.5]}}
LUMPY = {"background": {"kind": "lumpy", "count": 8, "sigma": 2, "amplitude": 5, "level": 30, "edges": "open"}}
SMOOTH = {"kind": "gaussian", "sigma": 0.8}
SHARPEN = {"kind": "unsharp", "sigma": 1.5, "amount": 2}


def images_of(protocol, condition=None, trials=3, **plugins):
    return api.generate(protocol, condition, stop=trials, plugins=plugins).images


def through(function, **options):
    return images_of(NOISY | {"process": [{"kind": "plugin", "name": "mine", **options}]}, mine=function)


def test_every_kind_of_step_has_a_builder_and_says_whether_it_is_linear():
    assert set(build_step.registry) - {object} == set(Processing.kinds().values())
    examples = {"sigma": 1, "weight": 1, "h": 1, "name": "mine"}
    for kind in Processing.kinds().values():
        settings = kind(**{key: value for key, value in examples.items() if key in kind.model_fields})
        assert (build_step(settings, Geometry((4, 5))).gain is not None) == kind.is_linear


@pytest.mark.parametrize(
    ("tables", "step", "library"),
    [
        ({}, SMOOTH, lambda image: ndimage.gaussian_filter(image, 0.8)),
        ({}, SHARPEN, lambda image: 3 * image - 2 * ndimage.gaussian_filter(image, 1.5)),
        ({}, [SMOOTH | {"sigma": 0}, "median"], lambda image: ndimage.median_filter(image, 3)),
        ({}, "median", lambda image: ndimage.median_filter(image, 3)),
        ({}, {"kind": "total-variation", "weight": 4}, lambda image: restoration.denoise_tv_chambolle(image, 4)),
        ({}, {"kind": "non-local-means", "h": 4}, lambda image: restoration.denoise_nl_means(image, h=4)),
        (THICK_SLICES, SMOOTH, lambda image: ndimage.gaussian_filter(image, (0.4, 0.8, 0.8))),
        (THICK_SLICES, SMOOTH | {"each_slice": True}, lambda image: ndimage.gaussian_filter(image, (0, 0.8, 0.8))),
        (THICK_SLICES, {"kind": "median", "size": "2.5 mm"}, lambda image: ndimage.median_filter(image, (3, 5, 5))),
        (
            THICK_SLICES,
            {"kind": "total-variation", "weight": 4},
            lambda image: restoration.denoise_tv_chambolle(image, 4),
        ),
        (
            THICK_SLICES,
            {"kind": "non-local-means", "h": 4, "patch_size": 3},
            lambda image: restoration.denoise_nl_means(image, 3, 3, h=4),
        ),
    ],
)
def test_a_step_does_to_each_noisy_image_what_its_library_does(tables, step, library):
    unprocessed = images_of(NOISY | tables)
    expected = [[library(image) for image in trial] for trial in unprocessed]
    np.testing.assert_allclose(images_of(NOISY | tables | {"process": step}), expected, atol=1e-4)
    assert not np.allclose(expected, unprocessed, atol=0.01)


@pytest.mark.parametrize("tables", [LUMPY, THICK_SLICES, THICK_SLICES | LUMPY])
def test_linear_steps_give_the_statistics_of_their_matrix(tables):
    model = api.ImageModel.of(NOISY | tables | {"process": [SMOOTH, SHARPEN | {"each_slice": True}]})
    shape, pixels = model.geometry.shape, model.geometry.pixels
    impulses = np.eye(pixels).reshape(-1, *shape)
    filter_matrix = model.process(impulses).reshape(pixels, -1).T.astype(float)
    before = model.unprocessed.covariance.apply(impulses).reshape(pixels, -1)
    after = model.covariance.apply(impulses).reshape(pixels, -1)
    np.testing.assert_allclose(after, filter_matrix @ before @ filter_matrix.T, atol=1e-4)
    np.testing.assert_allclose(model.mean.ravel(), filter_matrix @ model.unprocessed.mean.ravel(), atol=1e-4)


def test_filtered_images_have_their_stated_moments():
    protocol = NOISY | {"background": {"level": 3}, "process": [SHARPEN]}
    model = api.ImageModel.of(protocol)
    assert_moments(api.generate(protocol, stop=3000).absent.astype(float), model.mean, model.covariance)


def hotelling_snr(model):
    signal = model.process(model.signal.render()).astype(float)
    return np.sum(signal * model.covariance.solve(signal, 1e-9)) ** 0.5


@pytest.mark.parametrize("step", [SMOOTH, SHARPEN])
@pytest.mark.parametrize("tables", [{}, LUMPY, THICK_SLICES | {"background": {"kind": "power-law", "sigma": 4}}])
def test_an_invertible_filter_leaves_the_hotelling_snr_unchanged(tables, step):
    model = api.ImageModel.of(NOISY | tables | {"process": [step]})
    assert hotelling_snr(model) == pytest.approx(hotelling_snr(model.unprocessed), rel=1e-5)


def test_what_a_strong_filter_pushes_under_rounding_is_not_promised():
    protocol = NOISY | {"image": {"size": 16}, "background": {"level": 1000}}
    protocol |= {"signal": {"shape": "disk", "radius": 1, "amplitude": 8}, "process": [SMOOTH | {"sigma": 3}]}
    model = api.ImageModel.of(protocol)
    template = model.covariance.solve(model.process(model.signal.render()))
    scores = np.tensordot(images_of(protocol, trials=2000) - model.mean, template, 2)
    achieved = (scores[:, 0].mean() - scores[:, 1].mean()) / scores[:, 1].std()
    assert hotelling_snr(model) < 0.9 * hotelling_snr(model.unprocessed)
    assert achieved == pytest.approx(hotelling_snr(model), abs=0.15)


def test_a_nonlinear_step_has_no_formula():
    model = api.ImageModel.of(NOISY | {"process": "median"})
    assert (model.mean, model.covariance, model.is_gaussian) == (None, None, False)
    assert model.unprocessed.covariance.white == 25


def test_a_processed_condition_has_the_noise_of_its_unprocessed_twin_which_keeps_its_own():
    louder = {"noise": {"sigma": 7}}
    plain = {"full": {}, "half": louder}
    processed = {"full-median": {"process": "median"}, "half-median": louder | {"process": "median"}}
    protocol = NOISY | {"conditions": processed | plain}
    for name in plain:
        unprocessed = images_of(NOISY | {"conditions": plain}, name)
        np.testing.assert_array_equal(images_of(protocol, name), unprocessed)
        expected = ndimage.median_filter(unprocessed, (1, 1, 3, 3))
        np.testing.assert_array_equal(images_of(protocol, f"{name}-median"), expected)


@pytest.mark.parametrize(
    ("common", "second", "paired"),
    [({}, {}, True), ({}, {"noise_from": "second"}, False), ({"share": []}, {}, False)],
)
def test_processed_conditions_pair_with_each_other_unless_told_not_to(common, second, paired):
    protocol = NOISY | common | {"process": [SMOOTH], "conditions": {"first": {}, "second": second}}
    assert np.array_equal(images_of(protocol, "first"), images_of(protocol, "second")) == paired


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"a": {"noise_from": "bb"}, "b": {}}, "noise_from.*bb"),
        ({"a": {"noise_from": "b"}, "b": {"noise_from": "c"}, "c": {}}, 'Set noise_from = "c"'),
    ],
)
def test_noise_comes_from_a_condition_that_draws_its_own(conditions, message):
    with pytest.raises(api.InputError, match=message):
        api.load_protocol(NOISY | {"conditions": conditions})


def test_a_baseline_that_is_added_later_can_take_the_noise_of_a_processed_condition():
    before = {"median": {"process": "median"}}
    after = NOISY | {"conditions": before | {"plain": {"noise_from": "median"}}}
    processed = images_of(NOISY | {"conditions": before})
    np.testing.assert_array_equal(images_of(after, "median"), processed)
    np.testing.assert_array_equal(ndimage.median_filter(images_of(after, "plain"), (1, 1, 3, 3)), processed)


def test_a_function_gets_a_batch_and_its_own_keys():
    def scale(images, factor, negate):
        assert images.shape[1:] == (10, 13)
        return (-factor if negate else factor) * images.astype(float)

    np.testing.assert_array_equal(through(scale, factor=2, negate=True), -2 * images_of(NOISY))


@pytest.mark.parametrize("value", [None, object(), [1, {"deep": float("nan")}]])
def test_a_key_that_a_study_could_not_store_is_refused(value):
    with pytest.raises(api.InputError, match="'model' must be a number"):
        through(lambda images, model: images, model=value)


def test_a_function_may_work_in_place():
    def double(images):
        images *= 2
        return images

    unprocessed = images_of(NOISY)
    model = api.ImageModel.of(NOISY | {"process": [{"kind": "plugin", "name": "double"}]})
    with api.load_plugins({"double": double}):
        np.testing.assert_array_equal(model.process(unprocessed), 2 * images_of(NOISY))
    np.testing.assert_array_equal(unprocessed, images_of(NOISY))


def divide_by_zero(images):
    return images * (1 / 0)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (divide_by_zero, r"raised ZeroDivisionError(?s:.*)line \d+: return images \* \(1 / 0\)"),
        (lambda images: np.where(images > 0, images, np.nan), "returned NaN or infinity"),
        (lambda images: images.astype(float) * 1e300, "returned NaN or infinity"),
        (lambda images: images[:, 1:], r"shape \(6, 10, 13\).* shape \(6, 9, 13\)"),
        (lambda images: None, "returned None"),
        (lambda images: np.fft.fft2(images), "returned an array of complex"),
        (lambda images: images + np.random.default_rng().normal(size=images.shape), "two different results"),
        (lambda images: images + np.random.default_rng(0).normal(size=images.shape), "in a batch"),
        (lambda images: ndimage.gaussian_filter(images, 1), "in a batch"),
        (lambda images: images / images.max(), "in a batch"),
        (3, "is not a function"),
    ],
)
def test_a_faulty_function_is_named_with_its_fault(function, message):
    with pytest.raises(api.InputError, match=f"The plug-in 'mine' .*{message}"):
        through(function)


def test_a_protocol_loads_without_its_plugin_and_runs_no_code():
    protocol = NOISY | {"process": [{"kind": "plugin", "name": "print"}]}
    assert api.ImageModel.of(protocol).mean is None
    with pytest.raises(api.InputError, match="'print' is not loaded"):
        api.generate(protocol)
