"""How much slower each call is beside two busy processes. Run it on an idle machine, with no thread limits set."""

import itertools
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from readerlab import api

PROTOCOL = {
    "background": {"kind": "lumpy"},
    "noise": {"sigma": 20},
    "signal": {"amplitude": 8, "sigma": 3},
    "observers": {"cho": "cho", "hotelling": "hotelling"},
}


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def calls(folder: Path) -> dict[str, Callable[[], object]]:
    """Each makes a new study where it needs one, so that no run finds another's results."""
    new_folders = (folder / str(number) for number in itertools.count())
    read = api.stimuli(PROTOCOL, next(new_folders))
    api.simulate(read, 4)
    return {
        "generate": lambda: api.generate(PROTOCOL),
        "preview": lambda: api.preview(PROTOCOL, folder / "preview.png"),
        "solve_difficulty": lambda: api.solve_difficulty(PROTOCOL | {"difficulty": {"observer": "cho", "pc": 0.8}}),
        "stimuli": lambda: api.stimuli(PROTOCOL, next(new_folders)),
        "stimuli and observe": lambda: api.observe(api.stimuli(PROTOCOL, next(new_folders))),
        "stimuli and simulate": lambda: api.simulate(api.stimuli(PROTOCOL, next(new_folders)), 4),
        "score": lambda: api.score(read),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, call in calls(Path(folder)).items():
            call()
            alone = timeit.timeit(call, number=3) / 3
            with busy_processes(2):
                beside = timeit.timeit(call, number=3) / 3
            print(f"{name}: {alone:.3f} s alone, {beside:.3f} s beside them, {beside / alone:.1f}x", flush=True)


if __name__ == "__main__":
    main()
