"""The reading window under Xvfb: the wait for the next trial, memory over a long sitting, and start-up."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from timing import Bench, print_table

from readerlab import api
from readerlab.experiment.events import Event, Key
from readerlab.experiment.sitting import open_sitting
from readerlab.experiment.window.reading import WindowReading
from readerlab.experiment.window.sprites import SURROUND, Sprite
from readerlab.experiment.window.view import View

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from desk import Desk

BARE = (
    "import time; from psychopy import visual; visual.Window((1366, 768), fullscr=True, "
    "checkTiming=False).flip(); print(time.time())"
)


class MeasuredView(View):
    """Answers each screen by real key events, and notes the time from each Return to the next screen."""

    def __init__(self, trials: int) -> None:
        super().__init__(SURROUND)
        self.trials = trials
        self.keyboard = subprocess.Popen(["xdotool", "-"], stdin=subprocess.PIPE, text=True, bufsize=1)
        self.waits: list[float] = []
        self.megabytes: list[float] = []
        self.confirmed: float | None = None

    def show_afresh(self, sprites: list[Sprite]) -> float:
        onset = super().show_afresh(sprites)
        if self.confirmed:
            self.waits.append(onset - self.confirmed)
        is_trial = 1 <= len(self.megabytes) <= self.trials  # The first and the last screens are messages.
        self.keyboard.stdin.write("key Left Return\n" if is_trial else "key space\n")
        self.megabytes.append(psutil.Process().memory_info().rss / 1e6)
        return onset

    def poll(self) -> list[Event]:
        events = super().poll()
        for event in events:
            if isinstance(event, Key) and event.name == "return":
                self.confirmed = event.time
        return events


def read_through(study: str, trials: int) -> None:
    """Read a whole study, and print what was measured. This runs in a process of its own."""
    with open_sitting(api.Study(study), "R1") as sitting, MeasuredView(trials) as view:
        WindowReading(sitting, view, np.arange(256, dtype=np.uint8)).run()
    print(np.percentile(view.waits, 95) * 1000, view.megabytes[-1] - view.megabytes[10])


def _python(desk: Desk, *arguments: object) -> list[str]:
    """The words that Python prints when it is run on the desk's screen."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=desk.environment, stderr=subprocess.DEVNULL, text=True).split()


def _sitting_row(trials: int) -> list[str]:
    protocol = {
        "image": {"size": 512},
        "noise": {"sigma": 20},
        "signal": {"sigma": 5},
        "task": {"trials": trials},
        "procedure": {"block": trials},
    }
    study = api.stimuli(protocol, Path(f"study-{trials}").absolute())
    bare_times, our_times = [], []
    with Desk() as desk:
        for _ in range(3):
            start = time.time()
            bare_times.append(float(_python(desk, "-c", BARE)[0]) - start)
            start = time.time()
            desk.start("run", study.path, "--reader", "R1")
            our_times.append(desk.appeared - start)
            desk.send("key", "Escape")
            desk.finish()
        wait, growth = map(float, _python(desk, __file__, study.path, trials)[-2:])
    return [f"{trials:,}", f"{min(our_times):.1f} s", f"{min(bare_times):.1f} s", f"{wait:.0f} ms", f"{growth:.0f} MB"]


def window(bench: Bench) -> None:
    """A sitting of 512² pairs under Xvfb, answered by real key presses. These are wall times."""
    header = ["Trials", "First screen", "A bare PsychoPy window", "Return to next, 95th percentile", "Memory gained"]
    print_table(header, map(_sitting_row, bench.chosen(20, 200, 2000)))


if __name__ == "__main__":
    read_through(sys.argv[1], int(sys.argv[2]))
