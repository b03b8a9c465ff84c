"""Every kind of task and question in a real browser."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from browsing import Tab
from desk import coloured, has_choice, images_in, middle
from readerlab import api
from readerlab.experiment.window.sprites import MARK, TRUTH
from readerlab.study.responses import readers_of

PLACED = {"amplitude": 30, "sigma": {"uniform": [1, 4]}, "x": {"uniform": [4, 27]}, "y": {"uniform": [4, 19]}}


def untimed(study, reader="R1"):
    return [replace(r, seconds=0, total_seconds=0, saved="", sitting=0) for r in readers_of(study)[reader].responses()]


def test_the_same_deeds_store_the_same_responses_as_in_the_window_and_a_reader_can_move(served, tab, desk, tmp_path):
    task = {"trials": 3, "estimate": ["x", "y", "sigma"], "questions": {"odd": {"kind": "flag"}}}
    study, server = served(signal=PLACED, task=task)
    twin = api.Study(shutil.copytree(study.path, tmp_path / "twin"))

    def answer(reader, press, places):
        (x, y), (other_x, other_y) = ((place[1].start, place[0].start) for place in places)
        press("Right")
        reader.drag(other_x + 50, other_y + 61, other_x + 80, other_y + 70)
        reader.drag(x + 121, y + 33, x + 121, y + 55)
        for key in ["d", "w", "s", "Up", "x"]:
            press(key)

    def answer_in_browser():
        answer(tab, lambda key: tab.press(f"Arrow{key}" if len(key) > 1 else key), images_in(tab.shot()))
        tab.leave_by("Enter")

    def answer_in_window(folder):
        desk.start("run", folder, "--reader", "R1")
        answer(desk, desk.key, images_in(desk.key("space")))
        desk.key("Return")
        desk.send("key", "Escape")
        assert desk.finish()[0] == 0

    tab.visit(server.links.readers["R1"]).begin()
    answer_in_browser()
    tab.press("Escape")
    tab.wait_for_text("Every answer that you confirmed is saved")
    answer_in_window(study.path)
    tab.visit(server.links.readers["R1"]).begin()
    assert tab.text("#status") == "3 / 3"
    assert [sitting["front_end"] for sitting in readers_of(study)["R1"].sittings()] == ["browser", "window", "browser"]
    assert all(sitting["frame_ms"]["median"] > 0 for sitting in readers_of(study)["R1"].sittings())

    with api.serve(twin, port=0) as other:
        tab.visit(other.links.readers["R1"]).begin()
        answer_in_browser()
        answer_in_browser()
    assert untimed(twin) == untimed(study)
    assert untimed(study)[1].replies == {(None, "odd"): 1}


def test_scales_options_comments_and_feedback_and_users_text_stays_text(served, tab):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    questions = {
        "grade": {"options": ["<i>poor</i>", "good"], "per": "trial", "text": markup},
        "note": {"kind": "comment"},
    }
    study, server = served(
        name=markup,
        signal={"amplitude": {"uniform": [10, 30]}, "sigma": 2},
        task={
            "trials": 2,
            "estimate": ["amplitude"],
            "estimate_on": "chosen",
            "ranges": {"amplitude": [0, 40]},
            "questions": questions,
        },
        procedure={"instructions": markup, "feedback": "points"},
    )
    tab.visit(server.links.readers["R1"])
    assert markup in tab.text("#message")
    tab.begin().press("Enter")
    assert tab.text("#prompt").startswith("Choose an image first")
    tab.click(*middle(images_in(tab.shot())[0]))
    sample = "document.querySelector('#panel .sample canvas').toDataURL()"
    blank, track = tab.page.evaluate(sample), tab.page.locator("#panel .track").bounding_box()
    tab.drag(track["x"] + 5, track["y"] + 9, track["x"] + 0.75 * track["width"], track["y"] + 30)
    assert tab.page.evaluate(sample) != blank
    tab.page.get_by_role("button", name="good").click()
    tab.page.locator("#panel textarea").click()
    tab.page.keyboard.type("wax <b> 12")
    tab.press("Backspace")
    assert markup.lower() in tab.text("#panel").lower()
    assert tab.page.locator("img, b, i").count() == 0
    tab.leave_by("Enter")

    (response,) = readers_of(study)["R1"].responses()
    assert response.estimates[0]["amplitude"] == pytest.approx(30, abs=0.1)
    assert response.replies == {(None, "grade"): 2, (None, "note"): "wax <b> 1"}
    assert "points" in tab.text("#prompt")
    assert coloured(tab.shot(), TRUTH).any()

    manager = Tab(tab.page.context.new_page())
    manager.page.goto(server.links.manager)
    manager.wait_for_text("have read 1 of their 2 trials")
    assert manager.text("h1") == markup
    assert manager.text("#readers").split()[:6] == ["R1", "reading", "now", "1", "/", "2"]
    tab.leave_by("Space")
    tab.press("Escape")
    manager.wait_for_text("may go on")


def test_free_marks_can_be_placed_rated_moved_deleted_and_gone_back_to(served, tab):
    task = {"kind": "free-response", "trials": 2, "rating_labels": ["low", "high"]}
    study, server = served(signal=PLACED | {"sigma": 2}, task=task, procedure={"go_back": True})
    ((rows, columns),) = images_in(tab.visit(server.links.readers["R1"]).begin().shot())
    x, y = columns.start, rows.start
    for right, rating in [(40, "1"), (120, "2"), (200, "2")]:
        tab.click(x + right, y + 60)
        tab.press(rating)
    tab.drag(x + 40, y + 60, x + 48, y + 100)
    tab.click(x + 120, y + 60)
    tab.leave_by("Delete", "Enter")
    tab.leave_by("b")
    tab.click(x + 200, y + 60)
    tab.leave_by("1", "Enter")
    tab.press("Enter")
    assert tab.text("#prompt").startswith("Nothing is marked")
    tab.leave_by("Enter")

    first, revised, empty = readers_of(study)["R1"].every_response()
    moved, last = {"x": 48.5 / 8 - 0.5, "y": 100.5 / 8 - 0.5, "rating": 1}, {"x": 200.5 / 8 - 0.5, "y": 60.5 / 8 - 0.5}
    assert first.marks == [moved, last | {"rating": 2}]
    assert (revised.revision, revised.marks, empty.marks) == (1, [moved, last | {"rating": 1}], [])


def test_a_ring_is_round_and_passes_through_the_pointer_where_pixels_are_not_square(served, tab):
    image = {"size": [24, 32], "pixel_mm": [1.0, 0.5]}
    _, server = served(image=image, signal=PLACED, task={"trials": 1, "estimate": ["x", "y", "sigma"]})
    place = images_in(tab.visit(server.links.readers["R1"]).begin().shot())[0]
    x, y = middle(place)
    tab.drag(x, y, x, y + 30)
    rows, columns = np.nonzero(coloured(tab.shot()[place], MARK))
    assert (np.ptp(rows), np.ptp(columns)) == pytest.approx((60, 60), abs=2)


def test_a_double_click_or_a_held_key_answers_one_trial_of_four_images(served, tab):
    study, server = served(task={"trials": 5, "alternatives": 4}, procedure={"confirm": False})
    places = images_in(tab.visit(server.links.readers["R1"]).begin().shot())
    tab.page.wait_for_timeout(300)
    before = tab.showing
    tab.page.mouse.dblclick(*middle(places[2]))
    tab.wait_for_screen(other_than=before)
    for _ in range(3):
        tab.page.wait_for_timeout(300)
        tab.page.keyboard.down("4")
    tab.settle()
    assert [response.choice for response in readers_of(study)["R1"].responses()] == [2, 3]


WATCH_CANVAS = """() => {
    const canvas = document.getElementById("surface"), context = canvas.getContext("2d");
    window.seen = [];
    const look = () => requestAnimationFrame((time) => {
        // After the page's own drawing in this frame.
        setTimeout(() => {
            const levels = context.getImageData(canvas.width / 2, 300, 8, 1).data;
            seen.push([time, levels.some((level) => level != 64 && level != 255)]);
        });
        look();
    });
    look();
}"""


def test_intervals_are_timed_and_measured_and_a_reload_counts_as_a_second_showing(served, tab):
    study, server = served(
        task={"trials": 2, "presentation": "intervals"}, procedure={"duration_ms": 400, "gap_ms": 200}
    )
    tab.visit(server.links.readers["R1"]).page.evaluate(WATCH_CANVAS)
    tab.begin()
    times, shown = np.array(tab.page.evaluate("seen")).T
    changes = times[1:][np.diff(shown) != 0]
    assert (tab.shot()[300, 683] == 64).all()
    with tab.page.expect_request("**/images/*"):
        tab.press("2", "Enter")
    tab.page.reload()
    tab.page.get_by_role("button", name="Show them").click()
    tab.wait_for_screen()
    tab.leave_by("1", "Enter")

    first, second = readers_of(study)["R1"].responses()
    stored = [exposure["ms"] for exposure in first.details["exposures"]]
    assert len(changes) == 4
    assert stored == pytest.approx(np.diff(changes)[::2], abs=0.2)
    assert min(stored) > 300
    assert (first.choice, first.earlier_showings, second.earlier_showings) == (1, 0, 1)


def test_images_are_never_shrunk_or_changed_unseen(served, tab):
    _, server = served(display={"zoom": 16})
    tab.page.set_viewport_size({"width": 900, "height": 700})
    tab.page.goto(server.links.readers["R1"])
    tab.wait_for_text("The images don't fit in this window")
    tab.page.set_viewport_size({"width": 1366, "height": 700})
    tab.wait_for_text("There are 12 trials")
    tab.begin().press("ArrowLeft")
    tab.page.set_viewport_size({"width": 1200, "height": 640})
    tab.settle()
    shot = tab.shot()
    assert [shot[place].shape[:2] for place in images_in(shot)] == [(384, 512)] * 2
    assert has_choice(shot)

    # As a browser's protection against fingerprinting does.
    tab.page.add_init_script("CanvasRenderingContext2D.prototype.getImageData = (x, y, w, h) => new ImageData(w, h)")
    tab.page.reload()
    tab.wait_for_text("This browser changes pixels")
