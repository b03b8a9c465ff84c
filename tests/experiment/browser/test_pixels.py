"""What reaches the screen and when, at the device pixel ratios of real monitors."""

import gzip

import numpy as np
import pytest

from browsing import Tab, launch
from desk import images_in
from readerlab.experiment.browser.compression import gzipped_planes
from readerlab.study.responses import readers_of

SPOT = {"amplitude": 200, "sigma": 1.5, "x": {"uniform": [4, 26]}, "y": {"uniform": [4, 20]}}


@pytest.mark.parametrize("ratio", [1, 1.5, 2])
def test_screenshots_equal_the_stimuli_and_a_reader_can_decide_from_them(served, browser, ratio):
    """The ratio is first the browser's own, as on a real monitor, and then emulated, as its developers' tools do."""
    zoom = 7
    task = {"trials": 2, "estimate": ["x", "y"], "estimate_on": "chosen"}
    study, server = served(image={"size": [25, 31]}, signal=SPOT, task=task, display={"zoom": zoom, "window": 500})
    with launch(browser.browser_type, f"--force-device-scale-factor={ratio}", "--window-size=801,703") as scaled:
        for reader, link in server.links.readers.items():
            emulated = {"viewport": {"width": 803, "height": 561}, "device_scale_factor": 3 - ratio}
            tab = Tab(scaled.new_page(**({"no_viewport": True} if reader == "R1" else emulated))).visit(link).begin()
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


def test_oblong_pixels_keep_their_proportions_and_their_values(served, tab):
    study, server = served(image={"size": [24, 32], "pixel_mm": [1.3, 0.7]}, task={"kind": "rating", "trials": 1})
    shot = tab.visit(server.links.readers["R1"]).begin().shot()
    (place,) = images_in(shot)
    stimulus = study.window("default").grey(study.images()[0, readers_of(study)["R1"].plan()[0].shown[0]])
    rows = (np.arange(357) + 0.5) * 24 // 357  # 24 rows of 8 × 1.3 / 0.7 screen pixels.
    np.testing.assert_array_equal(shot[place][..., 0], stimulus[rows.astype(int)].repeat(8, axis=1))


@pytest.mark.parametrize("tools", [[], ["window"]])
def test_a_compressed_volume_reaches_the_screen_whole(served, tab, tools):
    display = {"zoom": 1, "tools": tools}
    study, server = served(image={"size": [9, 471, 481]}, task={"kind": "rating", "trials": 1}, display=display)
    with tab.page.expect_response("**/images/*") as download:
        tab.visit(server.links.readers["R1"]).begin()
    assert download.value.headers["content-encoding"] == "gzip"
    volume = study.window("default").grey(study.images()[0, readers_of(study)["R1"].plan()[0].shown[0]])
    (place,) = images_in(tab.shot())
    for key, end in (("PageUp", 0), ("PageDown", -1)):
        tab.press(key)
        np.testing.assert_array_equal(tab.shot()[place][..., 0], volume[end])


def test_a_scan_shrinks_without_loss_and_its_length_hides_a_signal():
    scan = np.random.default_rng(0).normal(40, 12, (10, 128, 128)).round().astype("<f4")
    with_signal = scan.copy()
    with_signal[4:7, 60:70, 60:70] += 7.3
    plain, marked = gzipped_planes(scan), gzipped_planes(with_signal)
    assert np.frombuffer(gzip.decompress(marked), np.uint8).reshape(4, -1).T.tobytes() == with_signal.tobytes()
    assert len(plain) < scan.nbytes / 3
    assert abs(len(plain) - len(marked)) < 5


@pytest.mark.parametrize("vsyncs", ["count < 25 ? 3 : 1", "count % 3 ? 3 : 1"], ids=["at first", "throughout"])
def test_late_frames_on_a_busy_computer_are_not_taken_for_a_slow_screen(served, tab, vsyncs):
    """At a third of the true rate, images that are timed in frames would stay three times too long."""
    study, server = served()
    tab.page.add_init_script(f"""{{
        let [count, time] = [0, 0];
        window.requestAnimationFrame = (draw) => setTimeout(() => draw((count++, time += ({vsyncs}) * 1000 / 60)));
    }}""")
    tab.visit(server.links.readers["R1"]).begin()
    assert readers_of(study)["R1"].sittings()[0]["refresh_hz"] == 60


def test_the_next_trial_appears_after_one_request(served, tab):
    _, server = served(task={"trials": 3})
    requests = []

    def answer_up_to_the_confirmation(route):
        requests.append(route)
        if not any('"return"' in (earlier.request.post_data or "") for earlier in requests[:-1]):
            route.continue_()

    tab.page.route("**/*", answer_up_to_the_confirmation)
    tab.visit(server.links.readers["R1"]).begin().press("ArrowLeft")
    tab.page.wait_for_function(
        "() => performance.getEntriesByType('resource').filter(({name}) => name.includes('/images/')).length == 4"
    )
    tab.leave_by("Enter")
    assert "2 / 3" in tab.text("body")
    tab.page.unroute_all(behavior="ignoreErrors")
