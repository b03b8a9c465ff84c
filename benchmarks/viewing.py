"""How quickly the reading window redraws at 1920x1080 under Xvfb, with large images and with volumes.

Each time runs from an event to the frame that shows its effect. The processor time beside it is that of all the
window's threads, and changes less on a busy machine.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import Bench, in_empty_folder, print_table

from readerlab import api
from readerlab.experiment.events import Event, Key, Mouse
from readerlab.experiment.sitting import open_sitting
from readerlab.experiment.window.reading import WindowReading
from readerlab.experiment.window.sprites import SURROUND
from readerlab.experiment.window.view import View

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from desk import Desk

X, Y = 480, 500
"""A screen pixel in the left image."""

Script = Iterator[tuple[str | None, Event]]
"""Events, each with the name that it is timed under, if it is timed."""


class ScriptedView(View):
    """Takes its events from a script, and notes the time from each until the window waits for another."""

    def __init__(self, script: Script) -> None:
        super().__init__(SURROUND)
        self._script = script
        self._timing: tuple[str | None, float, float] = (None, 0, 0)
        self.times: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def show_afresh(self, sprites: list) -> float:
        onset = super().show_afresh(sprites)
        self._stop_timing()
        return onset

    def wait(self, until: float = np.inf) -> list[Event]:
        self._stop_timing()
        name, event = next(self._script, (None, None))
        if event is None:
            self.listener.stopped = True
            return []
        self._timing = name, time.perf_counter(), time.process_time()
        return [replace(event, time=time.perf_counter())]

    def _stop_timing(self) -> None:
        (name, wall, processor), self._timing = self._timing, (None, 0, 0)
        if name:
            self.times[name].append((time.perf_counter() - wall, time.process_time() - processor))


def _drag(name: str, button: str) -> Script:
    yield None, Mouse("press", X, Y, button=button)
    for step in range(1, 16):
        yield name, Mouse("drag", X + 4 * step, Y + 3 * step, button=button)
    yield None, Mouse("release", X, Y, button=button)


def _look(seconds: float) -> None:
    """Nobody answers at once. This ends early once the next pair has loaded, and the window's threads are idle."""
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        before = time.process_time()
        time.sleep(0.1)
        if time.process_time() - before < 0.002:
            return


def _answer(name: str) -> Script:
    yield None, Key("left")
    _look(5)
    yield name, Key("return")


def _read_pairs() -> Script:
    for _ in range(59):
        yield from _answer("Return to the next 512² pair")


def _read_mammograms() -> Script:
    for _ in range(3):
        _look(5)
        yield from _drag("Windowing a 3,328 x 4,096 pair, fitted", "right")
        for zoom, steps in (("1/2", 2), ("1", 2)):
            for _ in range(steps):
                yield "A step of zoom on that pair", Mouse("wheel", X, Y, 1)
            yield from _drag(f"Panning that pair at zoom {zoom}", "middle")
        yield from _answer("Return to the next 3,328 x 4,096 pair")


def _read_volumes() -> Script:
    for _ in range(2):
        for steps in [1] * 45 + [-1] * 90:
            yield "The next slice of a 512 x 512 x 100 pair, while another loads", Mouse("wheel", X, Y, steps)
        yield from _answer("Return to the next 512 x 512 x 100 pair")


def _generated_pairs(folder: Path) -> dict:
    return {"image": {"size": 512}, "noise": {"sigma": 20}, "signal": {"sigma": 5}, "task": {"trials": 60}}


def _from_files(folder: Path, shape: tuple[int, ...], trials: int) -> dict:
    """Sixteen-bit noise, which is as slow to draw as anything."""
    rng, files = np.random.default_rng(0), {}
    for name in ("present", "absent"):
        files[name] = str(folder / f"{name}.npy")
        np.save(files[name], rng.integers(0, 2**16, (trials, *shape), np.uint16))
    display = {"window": 2**16, "level": 2**15, "fit": True, "tools": ["window", "zoom", "pan"]}
    return {"images": files, "display": display, "task": {"trials": trials}}


STUDIES: dict[str, tuple[Callable[[Path], dict], Callable[[], Script]]] = {
    "pair": (_generated_pairs, _read_pairs),
    "mammograms": (lambda folder: _from_files(folder, (4096, 3328), 4), _read_mammograms),
    "volumes": (lambda folder: _from_files(folder, (100, 512, 512), 3), _read_volumes),
}


def _script(name: str) -> Script:
    yield None, Key("space")
    yield from STUDIES[name][1]()


def read_through(name: str, study: str) -> None:
    """Follow a script, and print its times. This runs in a process of its own, on the desk's screen."""
    with open_sitting(api.Study(study), "R1") as sitting, ScriptedView(_script(name)) as view:
        WindowReading(sitting, view, np.arange(256, dtype=np.uint8)).run()
    print(json.dumps(view.times))


def _rows(name: str) -> Iterator[list[str]]:
    with in_empty_folder(), Desk(1920, 1080) as desk:
        api.stimuli(STUDIES[name][0](Path.cwd()), "study")
        printed = subprocess.check_output([sys.executable, __file__, name, "study"], env=desk.environment, text=True)
    for work, times in json.loads(printed.splitlines()[-1]).items():
        wall, processor = 1000 * np.array(times).T
        yield [work, *(f"{time:.0f} ms" for time in (np.median(wall), np.percentile(wall, 95), np.median(processor)))]


def tools(bench: Bench) -> None:
    """From an event to its frame at 1920x1080 under Xvfb. The three sizes are pairs, mammograms and volumes."""
    rows = (row for name in bench.chosen(*STUDIES) for row in _rows(name))
    print_table(["Work", "Median", "95th percentile", "Processor time, median"], rows)


if __name__ == "__main__":
    read_through(*sys.argv[1:])
