"""What reaches the screen, at the device pixel ratios of real monitors."""

import numpy as np
import pytest

from browsing import Tab, chromium
from desk import images_in
from readerlab.study.responses import readers_of

SPOT = {"amplitude": 200, "sigma": 1.5, "x": {"uniform": [4, 26]}, "y": {"uniform": [4, 20]}}


@pytest.mark.parametrize("ratio", [1, 1.5, 2])
def test_screenshots_equal_the_stimuli_and_a_reader_can_decide_from_them(served, ratio):
    """The ratio is first the browser's own, as on a real monitor, and then emulated, as its developers' tools do."""
    zoom = 7
    task = {"trials": 2, "estimate": ["x", "y"], "estimate_on": "chosen"}
    study, server = served(image={"size": [25, 31]}, signal=SPOT, task=task, display={"zoom": zoom, "window": 500})
    with chromium(f"--force-device-scale-factor={ratio}", "--window-size=801,703") as browser:
        for reader, link in server.links.readers.items():
            emulated = {"viewport": {"width": 803, "height": 561}, "device_scale_factor": 3 - ratio}
            tab = Tab(browser.new_page(**({"no_viewport": True} if reader == "R1" else emulated))).visit(link).begin()
            for planned in readers_of(study)[reader].plan():
                shot = tab.shot()
                places = images_in(shot)
                seen = [shot[place][..., 0] for place in places]
                stimuli = study.window("default").grey(study.images()[planned.trial, list(planned.shown)])
                np.testing.assert_array_equal(seen, stimuli.repeat(zoom, axis=1).repeat(zoom, axis=2))

                side, row, column = np.unravel_index(np.argmax(seen), np.shape(seen))
                tab.press(["ArrowLeft", "ArrowRight"][side])
                tab.click(places[side][1].start + column + zoom // 2, places[side][0].start + row + zoom // 2)
                tab.leave_by("Enter")
                response = readers_of(study)[reader].responses()[-1]
                assert response.correct
                assert response.estimates[side] == pytest.approx({"x": column / zoom, "y": row / zoom})
            assert tab.text("#message h1") == "Finished. Thank you!"
            assert all(url.startswith(link) for url in tab.requests)
            tab.page.close()
    (sitting,) = readers_of(study)["R1"].sittings()
    assert (sitting["front_end"], sitting["device_pixel_ratio"], sitting["zoom"]) == (
        "browser",
        ratio,
        {"default": zoom},
    )
    assert sitting["browser"].startswith("Chrome ")
    assert sitting["frame_ms"]["longest"] >= sitting["frame_ms"]["median"] > 0
