"""The CPU time of each change to a study of 4,000 pairs of 128x128 and 10 readers, beside that of making it."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from readerlab import api

PROTOCOL = {
    "image": {"size": 128},
    "signal": {"amplitude": 5, "sigma": 2},
    "task": {"trials": 2000},
    "conditions": {"full": {"noise": {"sigma": 10}}, "half": {"noise": {"sigma": 14}}},
}


def seconds_for(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        study, copy, station = (Path(name) / part for part in ("study", "copy", "station"))
        api.stimuli(PROTOCOL | {"task": {"trials": 2}}, Path(name) / "warm-up", workers=1)
        making = seconds_for(lambda: api.stimuli(PROTOCOL, study, workers=1))
        print(f"stimuli: {making:.2f} s")
        api.simulate(shutil.copytree(study, copy), 10)
        changes = {
            "merge": lambda: api.merge(study, copy),
            "status": lambda: api.status(study),
            "exclude": lambda: api.exclude(study, case=7, reason="motion"),
            "pack": lambda: api.pack(study, station),
            "add a tenth more trials": lambda: api.stimuli(PROTOCOL | {"task": {"trials": 2200}}, study, workers=1),
        }
        for change, call in changes.items():
            seconds = seconds_for(call)
            print(f"{change}: {seconds:.2f} s, {seconds / making:.2f} times stimuli")


if __name__ == "__main__":
    main()
