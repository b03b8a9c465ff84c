"""Reloads, second tabs, lost connections and killed servers lose nothing, and double nothing."""

import runpy
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from browsing import Client, Tab
from desk import has_choice
from readerlab import api
from readerlab.api import InputError
from readerlab.experiment.sitting import open_sitting
from readerlab.study.responses import ReaderFile, readers_of
from support import ROOT, small


def choices(study):
    return [response.choice for response in readers_of(study)["R1"].every_response()]


def test_reloading_going_back_and_a_second_tab(served, tab):
    study, server = served()
    link = server.links.readers["R1"]
    tab.visit(link).begin().leave_by("ArrowLeft", "Enter")
    tab.page.wait_for_timeout(1000)
    tab.press("ArrowRight")
    tab.page.reload()
    tab.wait_for_screen()
    assert has_choice(tab.shot())
    tab.page.goto("about:blank")
    tab.page.go_back()
    tab.wait_for_screen()
    tab.leave_by("Enter")
    assert readers_of(study)["R1"].responses()[1].total_seconds > 1

    second = Tab(tab.page.context.new_page()).visit(link)
    tab.press("ArrowRight", "Enter")
    tab.wait_for_text("You are now reading in another tab")
    second.leave_by("ArrowLeft", "Enter")
    assert choices(study) == [0, 1, 0]
    assert len(readers_of(study)["R1"].sittings()) == 1

    api.revoke_links(study, "R1")
    second.press("ArrowLeft")
    second.wait_for_text("This link doesn't work")


GIVE_UP_ONLY_WHEN_TOLD = "AbortSignal.timeout = () => (window.request = new AbortController()).signal"
"""A page that gives up on a busy server says that it is offline, which would pass for the loss that a test makes."""


def test_a_lost_request_and_a_lost_reply_each_save_once(served, tab):
    study, server = served()
    tab.page.add_init_script(GIVE_UP_ONLY_WHEN_TOLD)
    losing = []
    # The route is there from the start, since a request can slip past one that has only just been set.
    tab.page.route(
        "**/inputs",
        lambda route: losing[0](route) if losing and "return" in route.request.post_data else route.continue_(),
    )
    tab.visit(server.links.readers["R1"]).begin()

    def lose_reply(route):
        route.fetch()
        route.abort()

    for lose, saved_meanwhile in [(lambda route: route.abort(), []), (lose_reply, [1, 1])]:
        before = tab.showing
        tab.press("ArrowRight")
        losing.append(lose)
        tab.page.keyboard.press("Enter")
        tab.wait_for_text("You are offline")
        assert (tab.showing, choices(study)) == (before, saved_meanwhile)
        losing.clear()
        tab.wait_for_screen(other_than=before)
    assert choices(study) == [1, 1]
    assert tab.text("#status") == "3 / 12"


def test_an_answer_that_is_sent_again_while_it_is_still_being_saved_saves_once(served, tab, monkeypatch):
    study, server = served()
    save, is_saving, may_finish = ReaderFile.save, threading.Event(), threading.Event()

    def slow_save(file, response):
        is_saving.set()
        may_finish.wait(60)
        save(file, response)

    monkeypatch.setattr(ReaderFile, "save", slow_save)
    tab.page.add_init_script(GIVE_UP_ONLY_WHEN_TOLD)
    before = tab.visit(server.links.readers["R1"]).begin().showing
    tab.press("ArrowRight")
    tab.page.keyboard.press("Enter")
    assert is_saving.wait(60)
    with tab.page.expect_request("**/inputs"):
        tab.page.evaluate("request.abort()")
    may_finish.set()
    tab.wait_for_screen(other_than=before)
    assert (choices(study), tab.text("#status")) == ([1], "2 / 12")


@pytest.mark.parametrize("timing", [{}, {"duration_ms": 50, "gap_ms": 50}], ids=["untimed", "timed"])
def test_an_unconfirmed_answer_outlives_a_reload_and_then_the_server(served, tab, timing):
    signal = {"amplitude": 30, "sigma": 2, "x": {"uniform": [4, 27]}, "y": {"uniform": [4, 19]}}
    study, server = served(
        signal=signal, task={"kind": "free-response", "trials": 2, "rating_labels": ["a", "b"]}, procedure=timing
    )
    tab.visit(server.links.readers["R1"]).begin().press("n", "1", "d")
    tab.page.reload()
    tab.wait_for_screen()
    tab.press("d", "n", "2")
    server.stop()
    before = tab.showing
    tab.page.keyboard.press("Enter")
    tab.wait_for_text("You are offline")
    with api.serve(study, port=server.port):
        if timing:
            tab.page.get_by_role("button", name="Show them").click()
        tab.wait_for_screen(other_than=before)
    (response,) = readers_of(study)["R1"].every_response()
    assert response.marks == [{"x": 17.5, "y": 11.5, "rating": 1}, {"x": 15.5, "y": 11.5, "rating": 2}]
    assert (response.sitting, response.earlier_showings) == (2, 0)


def test_stopping_while_offline_first_saves_what_was_confirmed(served, tab):
    study, server = served()
    tab.visit(server.links.readers["R1"]).begin().press("ArrowRight")
    server.stop()
    tab.press("Enter", "Escape")
    tab.wait_for_text("You are offline")
    with api.serve(study, port=server.port):
        tab.wait_for_text("Every answer that you confirmed is saved")
    assert choices(study) == [1]


def test_a_revision_that_the_server_never_got_is_not_lost_in_silence(served, tab):
    study, server = served(procedure={"go_back": True})
    tab.visit(server.links.readers["R1"]).begin().leave_by("ArrowLeft", "Enter")
    tab.leave_by("b")
    server.stop()
    tab.press("ArrowRight", "Enter")
    with api.serve(study, port=server.port):
        tab.wait_for_text("The connection was lost after you went back")
        tab.wait_for_screen()
        assert not has_choice(tab.shot())
    assert choices(study) == [0]


def test_a_tab_that_is_left_open_falls_silent(served, tab):
    _, server = served()
    tab.page.clock.install()
    tab.visit(server.links.readers["R1"]).begin()
    with tab.page.expect_request("**/inputs"):
        tab.page.clock.fast_forward("01:00")
    tab.settle()
    tab.requests.clear()
    tab.page.clock.fast_forward("10:00")
    tab.settle()
    assert tab.requests == []


def test_the_last_screen_ends_the_sitting_so_a_reload_finds_new_trials(served):
    study, server = served(task={"trials": 1})
    client = Client(server.links.readers["R1"]).begin()
    assert client.press("left", "return")["last"]
    api.stimuli(small(task={"trials": 3}), study.path)
    assert client.begin().state["screen"]["progress"] == "2 / 3"


def test_kills_while_reading(browser):
    soak = runpy.run_path(ROOT / "benchmarks/browser_soak.py")["soak"]
    assert soak(browser, kills=3) > 0


def test_an_answer_that_cannot_be_saved_stays_until_it_can(served, monkeypatch):
    study, server = served()
    client = Client(server.links.readers["R1"]).begin()
    inputs = [client.key("right"), client.key("return")]

    def full_disk(*_):
        raise OSError("No space left in /secret/folder")

    with monkeypatch.context() as patch:
        patch.setattr(ReaderFile, "save", full_disk)
        refused = client.request("inputs", {"inputs": inputs})
    assert refused.status == 503
    assert b"secret" not in refused.content
    for _ in range(2):
        assert client.send(*inputs)["progress"] == "2 / 12"
    assert choices(study) == [1]


def test_one_front_end_at_a_time_and_a_silent_tab_gives_way(served, monkeypatch):
    study, server = served()
    client = Client(server.links.readers["R1"])
    with open_sitting(study, "R1"), pytest.raises(AssertionError, match="open at a reading station"):
        client.open()
    client.begin()
    with pytest.raises(InputError, match="already reading"), open_sitting(study, "R1"):
        pass
    monkeypatch.setattr("readerlab.experiment.browser.seat.SILENT_SECONDS", 0)
    client.press("left", "return")
    deadline = time.monotonic() + 60
    while client.request("inputs", {"inputs": []}).status != 410:
        assert time.monotonic() < deadline
        time.sleep(0.4)
    with open_sitting(study, "R1") as sitting:
        assert sitting.progress == (1, 12)


def test_readers_who_begin_together_take_different_places(served):
    study, server = served()
    links = api.issue_links(study, ["A", "B", "C", "D"], port=server.port).readers
    clients = [Client(link) for link in links.values()]
    for client in clients:
        client.open()
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(Client.go_on, clients))
    assert sorted(file.number for file in readers_of(study).values()) == list(range(6))
