"""The time and the memory that it takes to make and observe 2,000 volumes of 32x128x128. It needs 4.2 GB of disk.

Each command runs with one worker, so that its peak resident memory is all that it uses. It needs Linux.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

PROTOCOL = """
image = { size = [32, 128, 128], pixel_mm = [1.0, 0.5, 0.5] }
background = { kind = "lumpy" }
noise = { sigma = 20.0 }
signal = { shape = "sphere", radius = "2 mm", amplitude = 4.0 }
task = { trials = 1000 }

[observers]
hotelling = { kind = "hotelling" }
npw = { kind = "npw" }
cho = { kind = "cho" }
"""


def measure(folder: Path, *arguments: str) -> None:
    program = Path(sys.executable).with_name("readerlab")
    process = subprocess.Popen([program, *arguments, "--workers", "1"], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed.")
    print(f"{arguments[0]}: {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB at most")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "volumes.toml").write_text(PROTOCOL)
        measure(folder, "stimuli", "volumes.toml", "--out", "study")
        measure(folder, "observe", "study")


if __name__ == "__main__":
    main()
