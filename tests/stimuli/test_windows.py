"""Automatic display windows."""

import numpy as np
import pytest

from image_files import open_sources, write_dicom
from readerlab.stimuli.display import Window, choose_window, choose_windows, describe_windows
from readerlab.stimuli.sources import describe_sources

NOISE = np.random.default_rng(0).normal(size=(16, 16, 16))


def generated(conditions, **changes):
    base = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2, "amplitude": 5}}
    return open_sources(base | {"conditions": conditions} | changes)


def alone(source):
    return choose_window(source.condition.display, source.sample())


def test_doses_share_the_window_that_the_noisiest_needs():
    sources = generated({"full": {}, "low": {"noise.sigma": 30}})
    windows = choose_windows(sources)
    assert windows["full"] == windows["low"] == alone(sources["low"])
    assert describe_windows(sources, windows) == []
    assert choose_windows(generated({"full": {}, "low": {"noise.sigma": 30}}, task={"trials": 2})) == windows


def test_very_different_noise_still_shares_a_window_and_is_mentioned():
    sources = generated({"quiet": {"noise.sigma": 1}, "loud": {"noise.sigma": 100}})
    windows = choose_windows(sources)
    assert windows["quiet"] == windows["loud"]
    assert "'quiet' spans under 16 grey levels" in describe_windows(sources, windows)[0]


def test_what_the_protocol_states_stands():
    stated = {"both": {"display": {"window": 10, "level": 1}, "noise.sigma": 500}, "level": {"display.level": 20}}
    windows = choose_windows(generated(stated | {"width": {"display.window": 7}, "free": {}}))
    assert windows["both"] == Window(-4, 6)
    assert (windows["level"].level, windows["width"].width) == pytest.approx((20, 7))
    assert windows["free"].width == pytest.approx(windows["level"].width)
    assert windows["free"].width < 150


def test_backgrounds_at_different_levels_share_the_width():
    windows = choose_windows(generated({"dark": {}, "bright": {"background.level": 1000, "noise.sigma": 20}}))
    assert windows["dark"].width == pytest.approx(windows["bright"].width)
    assert (windows["dark"].level, windows["bright"].level) == pytest.approx((0, 1000), abs=10)


def test_a_multiplicative_signal_looks_the_same_at_every_exposure():
    signal = {"sigma": 2, "amplitude": 0.1, "insertion": "multiplicative"}
    conditions = {"low": {"background.level": 400}, "high": {"background.level": 40000}}
    sources = generated(conditions, signal=signal, noise={"kind": "poisson"}, background={"kind": "flat", "level": 1})
    windows = choose_windows(sources)
    assert 40 / windows["low"].width == pytest.approx(4000 / windows["high"].width, rel=0.05)


def test_files_share_a_window_only_with_files_in_their_units(tmp_path):
    conditions = {"generated": {"noise.sigma": 20, "signal.sigma": 2}}
    for name, images in {"full": 10 * NOISE, "low": 30 * NOISE, "unit": NOISE / 10, "raw": 3e4 + 80 * NOISE}.items():
        np.savez(tmp_path / f"{name}.npz", present=images[:8], absent=images[8:])
        conditions[name] = {"images": {key: f"{tmp_path}/{name}.npz#{key}" for key in ("present", "absent")}}
    sources = open_sources({"conditions": conditions})
    windows = choose_windows(sources)
    assert windows["full"] == windows["low"] == alone(sources["low"])
    for name in ("generated", "unit", "raw"):
        assert windows[name] == alone(sources[name])
    assert "windows differ" in describe_windows(sources, windows)[0]


@pytest.mark.parametrize("tags", [{"PixelPaddingValue": -2000}, {"Modality": "CT"}])
@pytest.mark.parametrize("tile", [True, False])
def test_padding_is_not_tiled_and_sets_no_window(tmp_path, tags, tile):
    for number, noise in enumerate(NOISE[:4]):
        pixels = np.rint(1064 + 10 * noise).astype(np.int16)
        pixels[:3, :3] = -2000
        display = {"RescaleSlope": 1, "RescaleIntercept": -1024, "WindowCenter": [40, 300], "WindowWidth": [100, 2000]}
        write_dicom(tmp_path / f"{number}.dcm", pixels, bits=16, **display, **tags)
    protocol = {"background": {"kind": "images", "files": tmp_path, "tile": tile}, "signal": {"sigma": 1}}
    sources = open_sources(protocol | {"image": {"size": 8 if tile else 16}})
    assert len(sources["default"].pool.images) == (12 if tile else 4)
    window = choose_windows(sources)["default"]
    assert -10 < window.low < window.high < 90
    assert "own window is display.window = 100, display.level = 40" in describe_sources(sources)[-1]
