"""The viewing tools, which run in the page, against the window's own code for them."""

import numpy as np
import pytest
from scipy import ndimage

from desk import assert_drawn_along, coloured, images_in, long_axis, middle
from readerlab.experiment.places import Rectangle
from readerlab.experiment.window.resampling import Resampler
from readerlab.experiment.window.sprites import MARK, TRACK, TRUTH
from readerlab.experiment.window.viewport import Viewport, fitted_zoom
from readerlab.stimuli.display import Window
from readerlab.study.responses import readers_of
from support import turned_ellipse


def pane_in(shot):
    """The first pane, inside its thin frame."""
    frames = ndimage.find_objects(ndimage.label(coloured(shot, TRACK))[0])
    rows, columns = next(place for place in frames if min(shot[place].shape[:2]) > 100)
    return Rectangle(columns.start + 1, rows.start + 1, columns.stop - columns.start - 2, rows.stop - rows.start - 2)


def test_windowing_zooming_and_panning_show_and_store_what_the_window_would(served, tab):
    shape = [700, 640]
    study, server = served(
        image={"size": shape},
        signal={"amplitude": 30, "sigma": 5, "x": {"uniform": [50, 500]}, "y": {"uniform": [50, 500]}},
        task={"trials": 1, "estimate": ["x", "y"], "estimate_on": "chosen"},
        display={"fit": True, "tools": ["window", "zoom", "pan"], "presets": ["brain"], "window": 60, "level": 0},
    )
    pane = pane_in(tab.visit(server.links.readers["R1"]).begin().shot())
    image = Resampler(study.images()[0, readers_of(study)["R1"].plan()[0].shown[0]])
    size = pane.width, pane.height
    arrangement = {"shape": shape, "row_height": 1, "start_slice": 0, "cine_hz": None}
    view = Viewport(arrangement, size, fitted_zoom(arrangement, size), Window(-30, 30))
    x, y = pane.left + 200, pane.top + 150

    def check(tolerance):
        placement = view.placement(pane)
        seen = tab.shot()[Rectangle(0, 0, 0, 0).slices_of(placement.visible)][..., 0]
        np.testing.assert_allclose(seen, image.greys(placement, 0, view.window).astype(int), atol=tolerance, rtol=0)

    assert view.zoom < 1
    check(tolerance=1)
    while view.zoom != 1.5:
        tab.wheel(x, y, 1)
        view.step_zoom(1, (200, 150))
    check(tolerance=1)
    tab.press("i", "i", "F2")
    view.step_zoom(1)
    view.step_zoom(1)
    tab.drag(x, y, x - 37, y + 22, button="middle")
    view.pan(-37, 22)
    tab.drag(x, y, x + 150, y - 75, button="right")
    view.window = Window(-60, 100)
    check(tolerance=0)
    assert tab.text("#status").split()[:6] == ["W", "160", "L", "20", "Zoom", "300%"]

    tab.press("ArrowLeft")
    tab.click(x, y)
    tab.leave_by("r", "Enter")
    (response,) = readers_of(study)["R1"].responses()
    assert response.estimates[0] == pytest.approx(view.placement(pane).to_image(x, y))
    log = response.details["viewing"]
    assert list(dict.fromkeys(log["tool"])) == ["start", "zoom", "preset", "pan", "window", "reset"]
    at = log["tool"].index("window")
    assert {axis: log[axis][at] for axis in "xy"} | {"z": 0} == pytest.approx(view.middle)


def test_an_angle_is_drawn_along_the_signal_that_has_it(served, tab):
    study, server = served(**turned_ellipse(135))
    tab.visit(server.links.readers["R1"]).begin()
    image = readers_of(study)["R1"].plan()[0].shown.index(0)

    def signal_once_moved():
        """The rows and columns of its image, and which of those pixels are the signal's."""
        x, y = middle(images_in(tab.shot(), least=200)[image])
        tab.press("i", "h")
        tab.drag(x, y, x + 23, y - 11, button="middle")
        shot = tab.shot()
        tab.press("h")
        place = images_in(shot, least=200)[image]
        return place, shot[place][..., 0] > 127

    tab.press(["ArrowLeft", "ArrowRight"][image])
    place, signal = signal_once_moved()
    tab.click(*np.rint(long_axis(signal)[0] + [place[1].start, place[0].start]).tolist())
    tick = tab.page.locator("#panel").get_by_text("135", exact=True).bounding_box()
    tab.click(tick["x"] + tick["width"] / 2, tick["y"] - 10)
    assert_drawn_along(coloured(tab.shot()[place], MARK), signal)
    tab.leave_by("Enter")
    place, signal = signal_once_moved()
    assert_drawn_along(coloured(tab.shot()[place], TRUTH), signal)


def test_a_reader_scrolls_without_the_network_and_marks_the_right_slice(served, tab):
    signal = {"amplitude": 400, "sigma": 2, "sigma_z": 0.6, "x": 10, "y": 15, "z": {"choice": [1, 5]}}
    study, server = served(
        image={"size": [7, 24, 32]},
        signal=signal,
        task={"kind": "rating", "trials": 1, "estimate": ["x", "y", "z"], "rating_labels": ["no", "yes"]},
        display={"window": 1000, "level": 400},
    )
    tab.visit(server.links.readers["R1"]).begin()
    for planned in readers_of(study)["R1"].plan():
        (place,) = images_in(tab.shot())
        tab.page.context.set_offline(True)
        tab.press("PageUp")
        seen = []
        for number in range(1, 8):
            assert tab.text("#slice-number") == f"Slice {number} of 7"
            seen.append(tab.shot()[place][::8, ::8, 0])
            tab.wheel(*middle(place), -1)
        np.testing.assert_array_equal(seen, study.window("default").grey(study.images()[0, planned.shown[0]]))
        tab.page.context.set_offline(False)
        tab.page.locator("#trouble").wait_for(state="hidden")
        z, row, column = np.unravel_index(np.argmax(seen), np.shape(seen))
        tab.press(*["ArrowUp"] * (6 - z))
        tab.click(place[1].start + 8 * column + 4, place[0].start + 8 * row + 4)
        tab.leave_by("2", "Enter")
    (response,) = [response for response in readers_of(study)["R1"].responses() if response.shown == (0,)]
    assert response.estimates[0] == pytest.approx({"x": 10, "y": 15, "z": study.truth()["z"][0]}, abs=0.5)
    assert min(response.details["slice_seconds"]) > 0
    assert not response.details["unscrolled"]


def test_a_cine_goes_to_and_fro_and_skips_no_slice(served, tab):
    study, server = served(image={"size": [4, 24, 32]}, task={"trials": 1}, display={"cine": 10, "scroll": False})
    tab.visit(server.links.readers["R1"]).begin()
    for number in (4, 1):
        tab.page.wait_for_function("(words) => document.body.innerText.includes(words)", arg=f"Slice {number} of")
    tab.leave_by("PageDown", "ArrowLeft", "Enter")
    log = readers_of(study)["R1"].responses()[0].details["viewing"]
    assert log["slice"][:7] == [0, 1, 2, 3, 2, 1, 0]
    assert set(log["tool"]) == {"start", "cine"}
    assert log["seconds"][6] >= 0.59
