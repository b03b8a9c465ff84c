"""Kills the server at random moments while Chromium reads, and checks that no answer is lost, changed or doubled.

python benchmarks/browser_soak.py [KILLS]

The scripted reader never presses a key twice, unless the page said that it was offline when the key went down.
"""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from playwright.sync_api import Browser

from readerlab import api
from readerlab.study.responses import readers_of

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from browsing import ServerProcess, Tab, chromium

NOTE_IF_OFFLINE = """addEventListener("keydown", () => {
    window.wasOffline = document.getElementById("trouble").textContent.includes("offline");
})"""


def press_while_online(tab: Tab, key: str) -> None:
    tab.page.keyboard.press(key)
    while tab.page.evaluate("wasOffline"):
        tab.page.locator("#trouble").wait_for(state="hidden")
        tab.page.keyboard.press(key)


def kill_and_restart(server: ServerProcess, seconds: float) -> None:
    time.sleep(seconds)
    server.kill()
    server.start()


def soak(browser: Browser, kills: int) -> int:
    """Return the number of answers given."""
    rng, pressed = random.Random(0), []
    protocol = {
        "image": {"size": 16},
        "noise": {"sigma": 1},
        "signal": {"sigma": 2},
        "task": {"trials": 40 * kills},
        "procedure": {"block": 40 * kills},
    }
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as killer:
        study = api.stimuli(protocol, Path(folder) / "study")
        with ServerProcess(study.path, "--reader", "R1") as server, browser.new_page() as page:
            page.add_init_script(NOTE_IF_OFFLINE)
            tab = Tab(page).visit(server.links["R1"]).begin()
            for _ in range(kills):
                restart = killer.submit(kill_and_restart, server, rng.uniform(0, 0.6))
                while not restart.done():
                    before = tab.showing
                    pressed.append(rng.randrange(2))
                    press_while_online(tab, ["ArrowLeft", "ArrowRight"][pressed[-1]])
                    press_while_online(tab, "Enter")
                    tab.wait_for_screen(other_than=before)
                    assert readers_of(study)["R1"].totals()[0] == len(pressed), (
                        "a trial showed before the last was saved"
                    )
                restart.result()
        file = readers_of(study)["R1"]
        responses = file.every_response()
        assert [response.choice for response in responses] == pressed, "an answer was lost, changed or doubled"
        planned = [trial.trial for trial in file.plan()[: len(responses)]]
        assert [response.trial for response in responses] == planned, "the order changed"
    return len(pressed)


def main(kills: int = 50) -> None:
    with chromium() as browser:
        answers = soak(browser, kills)
    print(f"{kills} kills and {answers} answers: none lost, none doubled, none asked for again, and the order kept.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
