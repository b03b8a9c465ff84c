"""Zooming, panning, resampling and cine, without opening a window."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from readerlab.experiment.places import Rectangle
from readerlab.experiment.window.resampling import Resampler
from readerlab.experiment.window.sprites import MARK, Marker, compose
from readerlab.experiment.window.viewport import Viewport, fitted_zoom
from readerlab.stimuli.display import Window

PANE = Rectangle(37, 51, 301, 240)
GREYS = Window(0, 255)


def viewport_of(shape, zoom=None, cine_hz=None):
    arrangement = {"shape": list(shape), "row_height": 1, "start_slice": 0, "cine_hz": cine_hz}
    size = PANE.width, PANE.height
    return Viewport(arrangement, size, zoom or fitted_zoom(arrangement, size), GREYS)


@pytest.mark.parametrize("zoom", [1, 2, 3, 7, 32])
def test_a_whole_zoom_shows_each_pixel_as_an_exact_square_wherever_it_is_panned(zoom):
    rng = np.random.default_rng(zoom)
    image = rng.integers(0, 256, (53, 71), np.uint16)
    viewport, squares = viewport_of(image.shape, zoom), np.kron(image, np.ones((zoom, zoom), int))
    for right, down in rng.integers(-200, 200, (30, 2)).tolist():
        viewport.pan(right, down)
        placement = viewport.placement(PANE)
        np.testing.assert_array_equal(
            Resampler(image).greys(placement, 0, GREYS), squares[placement.whole.slices_of(placement.visible)]
        )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-2, 3), st.integers(-300, 300), st.integers(-300, 300)), max_size=5))
def test_each_screen_pixel_shows_the_place_that_a_click_on_it_would_mark(moves):
    """The images are ramps, so that what is shown says where it came from."""
    rows, columns = np.indices((700, 903), np.float32)
    viewport = viewport_of(rows.shape)
    for steps, right, down in moves:
        viewport.step_zoom(steps, (100, 60))
        viewport.pan(right, down)
    placement = viewport.placement(PANE)
    x, y = placement.visible.centre_x, placement.visible.centre_y
    marked = placement.to_image(x, y)
    assert placement.to_screen(marked) == pytest.approx((x, y))
    for axis, ramp in (("x", columns), ("y", rows)):
        # Twenty-five grey levels to an image pixel.
        window = Window(marked[axis] - 5.1, marked[axis] + 5.1)
        grey = Resampler(ramp).greys(placement, 0, window)[y - placement.visible.top, x - placement.visible.left]
        is_squares = viewport.zoom == int(viewport.zoom)
        assert abs(grey - 127.5) / 25 <= (0.52 if is_squares else 0.1)


def test_zooming_keeps_what_is_under_the_pointer():
    viewport = viewport_of((700, 903))
    for _ in range(8):
        before = viewport.placement(PANE).to_image(PANE.left + 90, PANE.top + 70)
        viewport.step_zoom(1, (90, 70))
        assert viewport.placement(PANE).to_screen(before) == pytest.approx((PANE.left + 90, PANE.top + 70), abs=0.5)
    viewport.step_zoom(-20)
    assert viewport.placement(PANE) == viewport_of((700, 903)).placement(PANE)


@pytest.mark.parametrize("period", [2, 3])
def test_shrinking_turns_fine_stripes_grey_and_loses_no_speck(period):
    shape = (1024, 1301)
    placement = viewport_of(shape).placement(PANE)
    stripes = np.broadcast_to(65535 * (np.arange(shape[1]) % period == 0), shape).astype(np.uint16)
    greys = Resampler(stripes).greys(placement, 0, Window(0, 65535))[:, 2:-2]
    assert np.abs(greys - 255 / period).max() <= 2
    for column in range(600, 605):
        speck = np.zeros(shape, np.uint16)
        speck[500, column] = 60000
        shown = Resampler(speck).shrunk(placement, 0)
        assert shown.sum() / placement.zoom**2 == pytest.approx(60000, rel=0.03)


@pytest.mark.parametrize("zoom", [1 / 3, 2 / 3])
def test_what_is_shrunk_as_it_comes_into_view_has_no_seams(zoom):
    rng = np.random.default_rng(0)
    volume = rng.uniform(0, 255, (2, 1003, 1301)).astype(np.float32)
    viewport, image = viewport_of(volume.shape, zoom), Resampler(volume)
    for slice_index in (1, 1, 1, 0, 0):
        viewport.pan(*rng.integers(-200, 200, 2).tolist())
        placement = viewport.placement(PANE)
        size = placement.whole.width, placement.whole.height
        at_once = np.asarray(Image.fromarray(volume[slice_index]).resize(size, Image.Resampling.BICUBIC))
        expected = at_once[placement.whole.slices_of(placement.visible)]
        np.testing.assert_allclose(image.shrunk(placement, slice_index), expected, atol=0.01)


def test_cine_plays_to_and_fro_at_its_rate_and_skips_no_slice_after_a_stall():
    viewport = viewport_of((4, 20, 20), cine_hz=10)
    for now in [*np.arange(0, 0.75, 0.001), 5.0, 5.001]:
        viewport.play(now)
        viewport.log(now)
    log = viewport.take_log()
    assert [change["slice"] for change in log] == [0, 1, 2, 3, 2, 1, 0, 1, 2]
    assert [change["seconds"] for change in log[:8]] == pytest.approx(np.arange(8) / 10, abs=0.002)
    viewport.turn_to(99)
    viewport.play(9.0)
    assert (viewport.slice, viewport.playing) == (3, False)


def test_a_drag_is_logged_once_and_only_slices_that_were_drawn_are_logged():
    viewport = viewport_of((9, 20, 20))
    viewport.log(0)
    for seconds in (1, 2, 3):
        viewport.pan(12, 0)
        viewport.log(seconds, dragging=True)
    viewport.log(4)
    viewport.turn_to(3)
    viewport.turn_to(5)
    viewport.log(5)
    log = [(change["seconds"], change["tool"], change["x"], change["slice"]) for change in viewport.take_log()]
    assert log == [
        (0, "start", pytest.approx(9.5, abs=0.05), 0),
        (4, "pan", pytest.approx(log[0][2] - 3), 0),
        (5, "scroll", log[1][2], 5),
    ]


@pytest.mark.parametrize("grey", [0, 255])
def test_a_mark_shows_on_black_and_on_white(grey):
    mark = Marker(20, 10, MARK).at(30, 30, Rectangle(0, 0, 60, 60))
    greys = np.asarray(compose([mark], (60, 60), (grey,) * 3).convert("L"), int)
    assert (np.abs(greys - grey) > 200).sum() > 50
    assert greys[30, 30] == grey
