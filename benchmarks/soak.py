"""Kills the reading window at random moments, and checks that no confirmed response is lost or doubled.

python benchmarks/soak.py [KILLS]
"""

import random
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

from Xlib import X, display
from Xlib.protocol.event import ClientMessage

from readerlab import api
from readerlab.study.responses import readers_of

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from desk import Desk, has_choice


def close_window(desk: Desk) -> None:
    """As a window manager does when its close button is clicked."""
    connection = display.Display(desk.display)
    protocols, delete = map(connection.intern_atom, ("WM_PROTOCOLS", "WM_DELETE_WINDOW"))
    for window in connection.screen().root.query_tree().children:
        window.send_event(
            ClientMessage(window=window, client_type=protocols, data=(32, [delete, X.CurrentTime, 0, 0, 0]))
        )
    connection.sync()
    connection.close()


def seen(desk: Desk, wanted) -> bool:
    """Whether the window shows this before it dies."""
    while desk.program.poll() is None:
        shot = desk.shot()[::2, ::2]
        if shot[0, 0, 0] and shot.max() > 200 and wanted(shot):
            time.sleep(0.01)
            return True
    return False


def one_life(desk: Desk, study: api.Study, rng: random.Random) -> tuple[list[int], int]:
    """The choices for which Return was pressed, and how many of them were followed by the next trial."""
    desk.start("run", study.path, "--reader", "R1")
    desk.key("space")
    stop = rng.choice([signal.SIGKILL, signal.SIGTERM, None])
    killer = threading.Timer(rng.uniform(0, 1), lambda: desk.program.send_signal(stop) if stop else close_window(desk))
    killer.start()
    pressed, confirmed = [], 0
    while desk.program.poll() is None:
        choice = rng.randrange(2)
        desk.send("key", ["Left", "Right"][choice])
        if seen(desk, has_choice):
            pressed.append(choice)
            desk.send("key", "Return")
            confirmed += seen(desk, lambda shot: not has_choice(shot))
    killer.join()
    desk.finish()
    return pressed, confirmed


def main(kills: int = 100) -> None:
    rng, saved = random.Random(0), 0
    protocol = {"image": {"size": 32}, "noise": {"sigma": 1}, "signal": {"sigma": 2}, "task": {"trials": 50 * kills}}
    with tempfile.TemporaryDirectory() as folder, Desk(800, 600) as desk:
        study = api.stimuli(protocol, Path(folder) / "study")
        for _ in range(kills):
            pressed, confirmed = one_life(desk, study, rng)
            file = readers_of(study)["R1"]
            responses = file.responses()
            new = [response.choice for response in responses[saved:]]
            assert confirmed <= len(new) <= len(pressed), "a response was lost or doubled"
            assert new == pressed[: len(new)], "a response was changed"
            planned = [trial.trial for trial in file.plan()[: len(responses)]]
            assert [response.trial for response in responses] == planned, "the order changed"
            saved = len(responses)
    print(f"{kills} kills and {saved} responses: none lost, none doubled, and the order kept.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
