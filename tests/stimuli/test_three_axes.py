"""Backgrounds, noise and signals on a grid with three axes."""

import numpy as np
import pytest
from moments import assert_moments
from scipy import ndimage

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.seeds import stream
from readerlab.protocols.backgrounds import ClusteredLumpy, GaussianTexture, Lumpy, PowerLaw
from readerlab.protocols.signals import Disk, Ellipse, Gabor, GaussianSignal, Nodule
from readerlab.stimuli.backgrounds.building import build_background
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.signals import SignalModel, placed

VOLUME = Geometry((4, 6, 7))


@pytest.mark.parametrize(
    "settings",
    [
        Lumpy(count=8, sigma=1.2, amplitude=3, level=5),
        Lumpy(count=8, sigma=1.2, amplitude=3, edges="wrap"),
        PowerLaw(sigma=4),
        GaussianTexture(sigma=4, spectrum="band-pass", edges="wrap"),
    ],
    ids=lambda settings: f"{settings.kind}-{settings.edges}",
)
def test_backgrounds_have_their_stated_moments(settings):
    background = build_background(settings, VOLUME, 0.5)
    rng = stream("volumes")
    images = np.array([background.draw(rng) for _ in range(4000)]) + rng.normal(size=(4000, *VOLUME.shape))
    assert_moments(images, background.mean, background.covariance + Covariance(VOLUME, 1.0))


def test_blurred_lumps_equal_direct_summation():
    background = build_background(Lumpy(count=5, sigma=2, amplitude=3), VOLUME, 1.5)
    centres = background.centres(stream(1))
    direct = sum(np.exp(-(VOLUME.distances(centre) ** 2) / (2 * 2.5**2)) for centre in centres)
    np.testing.assert_allclose(background.draw(stream(1)), 3 * (2 / 2.5) ** 3 * direct, rtol=1e-4)


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (GaussianSignal(sigma=2), (2 * np.pi * 2**2) ** 1.5),
        (Disk(radius=3.3), 4 / 3 * np.pi * 3.3**3),
        (Nodule(radius=5, exponent=2), 32 / 105 * np.pi * 5**3),
    ],
)
@pytest.mark.parametrize("blur", [0, 0.7])
def test_signals_have_their_volume_and_sub_pixel_centre(shape, volume, blur):
    picture = SignalModel(shape, Geometry((24, 26, 28)), blur).render({"z": 11.3, "y": 12.8, "amplitude": 3})
    assert picture.sum() == pytest.approx(3 * volume, rel=2e-3)
    assert ndimage.center_of_mass(picture) == pytest.approx((11.3, 12.8, 13.5), abs=0.01)


@pytest.mark.parametrize("position", [(2, 3, 3), (0.2, 5.4, 6), (-1, 0, 8), (-3, 2, 2), (2, 2, 11)])
def test_a_patch_is_cut_at_the_edges(position):
    patch = stream(1).random((3, 5, 7))
    margin = 12
    impulse = np.pad(np.zeros(VOLUME.shape), margin)
    impulse[tuple(round(centre) + margin for centre in position)] = 1
    expected = ndimage.convolve(impulse, patch)[margin:-margin, margin:-margin, margin:-margin]
    np.testing.assert_array_equal(placed(patch, position, VOLUME), expected)


@pytest.mark.parametrize("shape", [Ellipse(radius=2), Gabor(sigma=2, frequency=0.1)])
def test_plane_signals_refuse_a_volume(shape):
    with pytest.raises(InputError, match=f"'{shape.shape}' is two-dimensional, .* 4x6x7"):
        SignalModel(shape, VOLUME)


def test_clustered_lumps_refuse_a_volume():
    with pytest.raises(InputError, match="two-dimensional"):
        build_background(ClusteredLumpy(), VOLUME, 0)
