"""Viewing tools, volumes, free response and extra questions in the real window, read from screenshots alone."""

import numpy as np
import pytest
from scipy import ndimage

from desk import Desk, coloured, images_in, middle, patches_in
from readerlab import api
from readerlab.experiment.window.sprites import BAR, BUTTON, CARD, MARK, OTHER_MARK
from readerlab.stimuli.display import Window
from support import small, stored

CLEAR = {"noise": {"sigma": 1}, "display": {"window": 255, "level": 100}}
"""A signal of amplitude 200 is then plain to see, on a background darker than the surround."""


def viewing(response):
    log = response.details["viewing"]
    return [dict(zip(log, change, strict=True)) for change in zip(*log.values(), strict=True)]


def begin(desk, study):
    desk.start("run", study.path, "--reader", "R1")
    return desk.key("space")


def spots(shot, place, level=150):
    """The centre of each bright spot in an image, as a screen pixel's x and y."""
    picture = shot[place].min(axis=2).astype(float)
    labels, count = ndimage.label(picture > level)
    centres = ndimage.center_of_mass(picture - level, labels, range(1, count + 1))
    return [(place[1].start + round(x), place[0].start + round(y)) for y, x in centres]


def test_a_mark_placed_after_zooming_and_panning_is_within_half_a_pixel(tmp_path):
    presets = [{"name": "wide", "window": 900, "level": 100}, {"name": "narrow", "window": 40, "level": 15}]
    protocol = small(
        image={"size": [1201, 1003]},
        noise=CLEAR["noise"],
        signal={"amplitude": 200, "sigma": 2, "x": {"uniform": [200, 800]}, "y": {"uniform": [200, 1000]}},
        task={"trials": 2, "estimate": ["x", "y"]},
        display=CLEAR["display"] | {"tools": ["window", "zoom", "pan"], "presets": presets},
    )
    study = api.stimuli(protocol, tmp_path / "study")
    with Desk(1920, 1080) as desk:
        shot = begin(desk, study)
        # From the fitted zoom of about 0.7, these reach 1.5 and 4.
        for steps in (2, 5):
            first, places = shot, images_in(shot)
            (side,) = [side for side, place in enumerate(places) if spots(shot, place)]
            ((x, y),) = spots(shot, places[side])
            desk.wheel(x, y, steps)
            shot = desk.drag(x, y, x + 53, y - 31, button=2)
            places = images_in(shot)
            ((x, y),) = spots(shot, places[side])
            desk.key(["Left", "Right"][side])
            desk.click(x, y)
            desk.click(*middle(places[1 - side]))
            narrow = desk.key("F3")
            dragged = desk.drag(x, y, x + 80, y + 40, button=3)
            assert dragged[places[1 - side]].mean() != pytest.approx(narrow[places[1 - side]].mean(), abs=1)
            desk.key("r")
            shot = desk.key("h")
            assert all(np.array_equal(shot[place], first[place]) for place in images_in(first))
            shot = desk.key("Return")

    table = api.response_table(study)
    assert table.correct.tolist() == [1, 1]
    assert np.hypot(table.present_x - table.true_x, table.present_y - table.true_y).max() < 0.5
    last = stored(study)[-1]
    views = {change["tool"]: change for change in viewing(last)}
    assert list(views) == ["start", "zoom", "pan", "preset", "window", "reset"]
    assert (views["start"]["zoom"] < 1, views["zoom"]["zoom"]) == (True, 4)
    assert (views["pan"]["x"] - views["zoom"]["x"], views["pan"]["y"] - views["zoom"]["y"]) == (-53 / 4, 31 / 4)
    assert views["window"]["high"] - views["window"]["low"] > 40

    # The image that the reader never touched had the same view, pixel for pixel.
    image = study.images()[last.trial, last.shown[1 - side]]
    squares = np.kron(Window(-5, 35).grey(image), np.ones((4, 4), np.uint8))
    mark, (x, y) = last.estimates[1 - side], middle(places[1 - side])
    row, column = round(4 * mark["y"] + 1.5), round(4 * mark["x"] + 1.5)
    np.testing.assert_array_equal(
        narrow[y + 20 : y + 99, x : x + 99, 0], squares[row + 20 : row + 99, column : column + 99]
    )


def test_a_reader_scrolls_a_pair_of_volumes_and_marks_the_right_slice(desk, tmp_path):
    place = {"x": {"uniform": [8, 24]}, "y": {"uniform": [8, 24]}, "z": {"choice": [1, 2, 6, 7]}}
    signal = {"amplitude": 200, "sigma": 2, "sigma_z": 1} | place
    task = {"trials": 2, "estimate": ["x", "y", "z"]}
    study = api.stimuli(small(image={"size": [9, 32, 32]}, signal=signal, task=task, **CLEAR), tmp_path / "study")
    shot = begin(desk, study)
    for trial in range(2):
        places = images_in(shot)
        x, y = middle(places[0])
        slices = [desk.key("Prior")]
        slices += [desk.wheel(x, y, -1) if trial else desk.key("Down") for _ in range(8)]
        peaks = np.array([[shown[place].max() for place in places] for shown in slices])
        best, side = np.unravel_index(peaks.argmax(), peaks.shape)
        if trial:
            shot = desk.do(
                "keydown", "ctrl", "mousedown", 1, "mousemove", x, y - 4 * (8 - best), "mouseup", 1, "keyup", "ctrl"
            )
        else:
            shot = desk.wheel(x, y, 8 - best)
        assert all(np.array_equal(shot[place], slices[best][place]) for place in places)
        desk.key(["Left", "Right"][side])
        on_its_slice = coloured(desk.click(*spots(shot, places[side])[0])[places[side]], MARK).sum()
        away = "Down" if best < 4 else "Up"
        beside, further, beyond = (coloured(desk.key(away)[places[side]], MARK).sum() for _ in range(3))
        assert on_its_slice > beside == further > beyond == 0
        desk.click(*middle(places[1 - side]))
        shot = desk.key("Return")

    table = api.response_table(study)
    assert table.correct.tolist() == [1, 1]
    assert table.present_z.tolist() == table.true_z.tolist()
    assert np.hypot(table.present_x - table.true_x, table.present_y - table.true_y).max() < 0.5
    for response in stored(study):
        assert min(response.details["slice_seconds"]) > 0.05
        assert sum(response.details["slice_seconds"]) == pytest.approx(response.total_seconds, abs=0.01)


def test_a_free_response_study_is_read(desk, tmp_path):
    place = {"x": {"uniform": [10, 86]}, "y": {"uniform": [10, 86]}}
    signal = {"shape": "disk", "amplitude": 200, "radius": 3, "count": {"choice": [2, 3]}} | place
    task = {"kind": "free-response", "trials": 2, "rating_steps": 5}
    study = api.stimuli(small(image={"size": 96}, signal=signal, task=task, **CLEAR), tmp_path / "study")
    shot = begin(desk, study)
    for trial in range(4):
        (place,) = images_in(shot)
        found, corner = spots(shot, place), (place[1].start + 6, place[0].start + 6)
        desk.click(*corner)
        for x, y in found:
            desk.drag(x, y, x + 12, y)
            marked = desk.key("4")
        assert not found or coloured(marked[place], OTHER_MARK).any()
        # The mark in the corner has no rating, so the trial can't end until it is deleted.
        desk.key("Return")
        assert len(stored(study)) == trial
        desk.send("mousemove", *corner, "click", 1)
        desk.key("Delete")
        if not found:
            desk.key("Return")
        shot = desk.key("Return")

    lesions = study.lesions("default")
    for response in stored(study):
        shown = (lesions["trial"] == response.trial) & (lesions["image"] == response.shown[0])
        marks = sorted((mark["x"], mark["y"]) for mark in response.marks)
        np.testing.assert_allclose(marks, sorted(zip(lesions["x"][shown], lesions["y"][shown], strict=True)), atol=0.5)
        assert all((mark["radius"], mark["rating"]) == (3, 4) for mark in response.marks)
    assert api.score(study).get("wafroc").estimate == 1


def test_extra_questions_and_going_back(desk, tmp_path):
    questions = {
        "birads": {"kind": "scale", "per": "trial", "options": ["0", "1", "2", "3", "4a", "4b", "5"]},
        "finding": {"kind": "choice", "options": ["mass", "calcification", "none"]},
        "note": {"kind": "comment"},
        "flag": {"kind": "flag"},
    }
    protocol = small(task={"trials": 2, "questions": questions}, procedure={"go_back": True})
    study = api.stimuli(protocol, tmp_path / "study")
    begin(desk, study)
    shot = desk.key("Left")
    cards = patches_in(shot, CARD, least=25)
    desk.key("4")
    desk.key("4")
    finding = patches_in(shot[cards[1]], BUTTON)[1]
    desk.click(cards[1][1].start + finding[1].start + 4, cards[1][0].start + middle(finding)[1])
    desk.key("x")
    (comment,) = [card for card in cards if patches_in(shot[card], BAR)]
    desk.click(*middle(comment))
    desk.do("type", "Blurred? 2 hs")
    desk.key("BackSpace")
    desk.key("Return")
    desk.key("b")
    shot = desk.key("Right")
    desk.click(shot.shape[1] - 40, shot.shape[0] - 20)

    (response,) = stored(study)
    assert (response.choice, response.revision) == (1, 1)
    replies = {"birads": 6, "finding": 2, "note": "Blurred? 2 h", "flag": 1}
    assert response.replies == {(None, name): reply for name, reply in replies.items()}


def test_a_cine_plays_every_slice_and_cannot_be_scrolled_if_the_protocol_says_so(desk, tmp_path):
    display = CLEAR["display"] | {"cine": 10, "scroll": False}
    signal = {"amplitude": 200, "sigma": 2, "sigma_z": 0.5, "z": 3}
    protocol = small(image={"size": [5, 32, 32]}, signal=signal, noise=CLEAR["noise"], display=display)
    study = api.stimuli(protocol, tmp_path / "study")
    desk.start("run", study.path, "--reader", "R1")
    desk.send("key", "space")

    def sides_with_a_spot(shot):
        return [side for side, place in enumerate(images_in(shot)) if spots(shot, place)]

    (side,) = sides_with_a_spot(desk.until(sides_with_a_spot))
    desk.send("key", "Next", "sleep", 1.5, "key", ["Left", "Right"][side], "Return")
    desk.until(lambda _: stored(study))

    (response,) = stored(study)
    changes = viewing(response)
    assert response.correct
    assert {change["tool"] for change in changes} == {"start", "cine"}
    assert [change["slice"] for change in changes[:7]] == [0, 1, 2, 3, 4, 3, 2]
    assert changes[6]["seconds"] > 0.59
