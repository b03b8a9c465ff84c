"""Every command, through the command line and through Python. A cell gives both times, and the command's memory."""

import inspect
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import tomli_w
from clinical_coverage import Design, marked_cases
from kernels import RNG, rating_table
from timing import READERLAB, Bench, in_empty_folder, print_table, shown

from readerlab import api
from readerlab.protocols.catalogue import ready_path

LUMPY = {"background": {"kind": "lumpy"}, "noise": {"sigma": 20}, "signal": {"sigma": 3, "amplitude": 14}}
FAMILIES = ("laguerre-gauss", "dense-dog", "square", "gabor")
DENOISER = """
from scipy import ndimage

def denoise(images):
    return ndimage.gaussian_filter(images, (0, 2, 2))
"""


class Step:
    """A command, with its arguments and its options as Python takes them."""

    def __init__(self, command: str, *arguments: object, title: str = "", **options: object) -> None:
        self.command, self.arguments, self.options = command, arguments, options
        self.title = f"`{command}`, {title}" if title else f"`{command}`"

    def by_hand(self, bench: Bench) -> tuple[float, float]:
        words = [word for given in self.arguments for word in (given if isinstance(given, list) else [given])]
        for name, value in self._options(bench).items():
            words.append("--plugin" if name == "plugins" else f"--{name.replace('_', '-')}")
            if value is not True:
                words.append(value)
        return bench.launched(READERLAB, self.command, *words)

    def in_python(self, bench: Bench) -> float:
        return bench.once(partial(getattr(api, self.command), *self.arguments, **self._options(bench)))

    def _options(self, bench: Bench) -> dict[str, object]:
        has_workers = "workers" in inspect.signature(getattr(api, self.command)).parameters
        return self.options | ({"workers": 1} if bench.cpu and has_workers else {})


Script = Callable[[int], Iterator[Step]]
"""For a size, it writes the files that are needed into the current folder, and yields each step once it can be run."""


def time_script(bench: Bench, script: Script, sizes: tuple[int, int, int], unit: str) -> None:
    """Go through the script twice at each size, by hand and in Python, so that neither finds the other's results."""
    cells = defaultdict(list)
    for size in bench.chosen(*sizes):
        with in_empty_folder():
            by_hand = [step.by_hand(bench) for step in script(size)]
        with in_empty_folder():
            for step, (seconds, megabytes) in zip(script(size), by_hand, strict=True):
                cells[step.title].append(f"{seconds:.1f} / {step.in_python(bench):.2f} s, {megabytes:,.0f} MB")
    header = ["Command", *(f"{size:,} {unit}" for size in bench.chosen(*sizes))]
    print_table(header, ([title, *own] for title, own in cells.items()))


def protocol_file(protocol: dict, trials: int) -> str:
    task = protocol.get("task", {}) | {"trials": trials}
    Path("protocol.toml").write_text(tomli_w.dumps(protocol | {"task": task}))
    return "protocol.toml"


def ready_made(name: str) -> dict:
    return api.load_protocol(ready_path(name)).table


def study(bench: Bench) -> None:
    """A lumpy study of 128², with four CHOs and ten simulated readers."""

    def script(trials: int) -> Iterator[Step]:
        observers = {family: {"kind": "cho", "channels": family} for family in FAMILIES}
        protocol = protocol_file(LUMPY | {"observers": observers}, trials)
        yield Step("preview", protocol, out="preview.png")
        yield Step("stimuli", protocol, out="study")
        yield Step("simulate", "study", readers=10)
        yield from (Step(command, "study") for command in ("status", "observe", "score", "fit"))
        yield Step("plan", "study", effect=0.05)
        yield Step("report", "study")
        yield Step("export", "study", format="npz", out="images.npz")

    time_script(bench, script, (200, 2000, 20_000), "trials")


def processed(bench: Bench) -> None:
    """Lumpy images of 128² at three doses, with and without a plug-in denoiser, and one CHO."""

    def script(trials: int) -> Iterator[Step]:
        Path("denoiser.py").write_text(DENOISER)
        conditions = {
            f"{recon}-{dose}": {
                "factors": {"recon": recon, "dose": dose},
                "noise": {"sigma": 200 / dose**0.5},
                "process": steps,
            }
            for recon, steps in (("plain", []), ("denoised", [{"kind": "plugin", "name": "denoise"}]))
            for dose in (25, 50, 100)
        }
        protocol = protocol_file(LUMPY | {"conditions": conditions, "observers": {"cho": "cho"}}, trials)
        yield Step("stimuli", protocol, out="study", plugins="denoiser.py")
        yield Step("observe", "study", plugins="denoiser.py")
        yield Step("score", "study", compare="recon", along="dose", title="dose saved")

    time_script(bench, script, (50, 500, 5000), "trials a condition")


def volumes(bench: Bench) -> None:
    """Lumpy volumes of 32x128x128 and three observers, in one process. The large size needs 4.2 GB of disk."""

    def script(count: int) -> Iterator[Step]:
        protocol = LUMPY | {
            "image": {"size": [32, 128, 128], "pixel_mm": [1.0, 0.5, 0.5]},
            "signal": {"shape": "sphere", "radius": "2 mm", "amplitude": 4.0},
            "observers": {kind: kind for kind in ("hotelling", "npw", "cho")},
        }
        yield Step("stimuli", protocol_file(protocol, count // 2), out="study", workers=1)
        yield Step("observe", "study", workers=1)

    time_script(bench, script, (20, 200, 2000), "volumes")


def free_response(bench: Bench) -> None:
    """The ready-made free-response study, with a searching CHO and five simulated readers."""

    def script(cases: int) -> Iterator[Step]:
        yield Step("stimuli", protocol_file(ready_made("free-response"), cases), out="study")
        yield from (Step(command, "study") for command in ("simulate", "observe", "score", "report"))

    time_script(bench, script, (20, 200, 2000), "cases")


def managing(bench: Bench) -> None:
    """Changes to a study of 128² with two conditions and ten simulated readers."""

    def script(trials: int) -> Iterator[Step]:
        conditions = {"full": {"noise": {"sigma": 10}}, "half": {"noise": {"sigma": 14}}}
        protocol = {"signal": {"amplitude": 5, "sigma": 2}, "conditions": conditions}
        yield Step("stimuli", protocol_file(protocol, trials), out="study")
        api.simulate(shutil.copytree("study", "copy"), 10)
        yield Step("merge", "study", "copy")
        yield Step("status", "study")
        yield Step("exclude", "study", case=7, reason="motion")
        yield Step("pack", "study", out="station")
        yield Step("stimuli", protocol_file(protocol, trials + trials // 10), out="study", title="a tenth more trials")

    time_script(bench, script, (20, 200, 2000), "trials a condition")


def tables(bench: Bench) -> None:
    """Tables of ratings by 20 readers in two conditions, and a tenth as many cases in workbooks and free response."""

    def script(ratings: int) -> Iterator[Step]:
        table = rating_table(20, ratings // 40, 2)
        table.to_csv("ratings.csv", index=False)
        table.assign(score=table["score"].round()).to_csv("categories.csv", index=False)
        rating_table(20, ratings // 400, 2).to_excel("ratings.xlsx", index=False)
        marks, lesions = marked_cases(RNG, Design(20, ratings // 800, ratings // 800))
        marks.to_csv("marks.csv", index=False)
        lesions.to_csv("lesions.csv", index=False)

        yield Step("score", "ratings.csv", title="AUC")
        yield Step("score", "ratings.csv", cutoff=0.5, title="at a cut-off")
        yield Step("score", "ratings.csv", specificity=0.8, title="at a specificity")
        yield Step("score", "categories.csv", measure="binormal_auc", title="binormal AUC")
        yield Step("score", "categories.csv", measure="fleiss_kappa", title="Fleiss' κ")
        yield Step("score", "ratings.csv", measure="icc", title="ICC")
        yield Step("score", "ratings.xlsx", title="a workbook")
        yield Step("score", ["marks.csv", "lesions.csv"], title="wAFROC")
        yield Step("plan", "ratings.csv", effect=0.05)
        yield Step("report", "ratings.csv")
        yield Step("export", "ratings.csv", format="imrmc", out="ratings.imrmc")
        yield Step("score", "ratings.imrmc", title="an iMRMC file")

    time_script(bench, script, (10_000, 100_000, 1_000_000), "ratings")


def start(bench: Bench) -> None:
    """Brief commands, each as the least of five runs, beside Python alone. Then `demo`, once."""

    def least(*words: object) -> str:
        return shown(min(bench.launched(*words)[0] for _ in range(5)))

    def rows() -> Iterator[list[str]]:
        rating_table(5, 100, 2).to_csv("ratings.csv", index=False)
        api.stimuli(LUMPY | {"task": {"trials": 20}}, "study")
        for code in ("pass", "import pandas", "import pandas, scipy.stats"):
            yield [f'`python -c "{code}"`', least(sys.executable, "-c", code)]
        for command in ("--help", "score --help", "new", "status study", "score ratings.csv"):
            yield [f"`readerlab {command}`", least(READERLAB, *command.split())]
        yield ["`readerlab demo`", shown(bench.launched(READERLAB, "demo", "--out", "demo")[0])]

    print_table(["Command", "Time"], rows())
