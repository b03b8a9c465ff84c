"""The reading window under Xvfb: the wait for the next trial, memory over a long sitting, and start-up."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from readerlab import api

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from desk import Desk

TRIALS = 2000
BARE = (
    "import time; from psychopy import visual; visual.Window((1366, 768), fullscr=True, "
    "checkTiming=False).flip(); print(time.time())"
)


def read_through(study: str) -> None:
    """Answer each trial by real key events, and print what was measured. This runs in a process of its own."""
    import psutil

    from readerlab.api.commands import run as running
    from readerlab.experiment import trial, view

    process, waits, memory, confirmed = psutil.Process(), [], [], []
    keyboard = subprocess.Popen(["xdotool", "-"], stdin=subprocess.PIPE, text=True, bufsize=1)

    class Measured(view.View):
        answered = None

        def _pump(self, screen) -> None:
            if screen is not self.answered:
                self.answered = screen
                if isinstance(screen, trial.Trial):
                    waits.extend(screen.onset - at for at in confirmed[-1:])
                    memory.append(process.memory_info().rss / 1e6)
                keyboard.stdin.write("key Left Return\n" if isinstance(screen, trial.Trial) else "key space\n")
            super()._pump(screen)
            if screen.done and isinstance(screen, trial.Trial):
                confirmed.append(screen.onset + screen.total_seconds)

    running.View = Measured
    running.run(study, "R1")
    print(np.percentile(waits, 95) * 1000, memory[-1] - memory[10])


def station_rows(folder: Path) -> Iterator[list[str]]:
    protocol = {
        "image": {"size": 512},
        "noise": {"sigma": 20},
        "signal": {"sigma": 5},
        "task": {"trials": TRIALS},
        "procedure": {"block": TRIALS},
    }
    study = api.stimuli(protocol, folder / "station")
    with Desk() as desk:
        bare, ours = [], []
        for _ in range(3):
            start = time.time()
            bare.append(
                float(
                    subprocess.check_output(
                        [sys.executable, "-c", BARE], env=desk.environment, stderr=subprocess.DEVNULL
                    ).split()[0]
                )
                - start
            )
            start = time.time()
            desk.start("run", study.path, "--reader", "R1")
            ours.append(desk.appeared - start)
            desk.send("key", "Escape")
            desk.finish()
        wait, growth = map(
            float, subprocess.check_output([sys.executable, __file__, study.path], env=desk.environment).split()[-2:]
        )
    yield [
        "`run`, first screen",
        f"{min(ours):.1f} s",
        f"a bare PsychoPy window, {min(bare):.1f} s",
        f"{min(ours) / min(bare):.2f}",
    ]
    yield ["`run`, Return to the next 512² pair, 95th percentile", f"{wait:.0f} ms", "", ""]
    yield [f"`run`, memory gained over {TRIALS:,} trials", f"{growth:.0f} MB", "", ""]


if __name__ == "__main__":
    read_through(sys.argv[1])
