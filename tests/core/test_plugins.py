"""Loading users' code, fingerprinting it, and sending it to workers."""

import functools
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from readerlab import api
from readerlab.core import plugins, workers
from readerlab.core.fingerprint import fingerprint

SOURCE = """
import functools
from pathlib import Path
import numpy as np
from scipy import ndimage
GAIN = 2
WEIGHTS = np.load(Path(__file__).with_name("weights.npy"))

class Shift:
    by = 1
    def __call__(self, images):
        return images + self.by

@functools.cache
def width():
    return 1.5

def unrelated():
    return "a"

def denoise(images, mode="wrap"):
    import beside
    assert mode in {"wrap", "reflect", "nearest"}
    return Shift()(ndimage.gaussian_filter(images, width(), mode=mode) * GAIN * WEIGHTS[0]) * beside.FACTOR
"""


def fingerprint_in(folder, source=SOURCE, weight=1.0, beside="FACTOR = 1"):
    np.save(folder / "weights.npy", [weight])
    (folder / "beside.py").write_text(beside)
    (folder / "mine.py").write_text(source)
    with api.load_plugins(folder / "mine.py"):
        return plugins.find("denoise").fingerprint


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.mark.parametrize(
    ("old", "new"),
    [("GAIN = 2", "GAIN = 3"), ("1.5", "1.6"), ("by = 1", "by = 2"), ("+ self", "- self"), ('="wrap"', '="reflect"')],
)
def test_an_edit_to_anything_that_a_plugin_uses_changes_its_fingerprint(tmp_path, old, new):
    assert fingerprint_in(tmp_path, SOURCE.replace(old, new)) != fingerprint_in(tmp_path)


def test_weights_and_neighbouring_modules_count_but_unrelated_edits_do_not(tmp_path):
    first = fingerprint_in(tmp_path)
    assert fingerprint_in(tmp_path, weight=2.0) != first
    assert fingerprint_in(tmp_path, beside="FACTOR = 2") != first
    assert fingerprint_in(tmp_path, "# A comment.\n" + SOURCE.replace('"a"', '"b"')) == first


def test_a_function_has_one_fingerprint_in_every_process_however_it_is_loaded(tmp_path):
    from_file = fingerprint_in(tmp_path)
    script = "import mine; from readerlab.core.fingerprint import fingerprint; print(fingerprint(mine.denoise))"
    imported = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert imported.stdout.strip() == from_file


def test_closures_partials_and_estimators_are_told_apart_by_their_values():
    from sklearn.linear_model import Ridge

    def scaled(factor):
        return lambda images: images * factor

    def fitted(target):
        return Ridge().fit([[0], [1]], [0, target])

    for make in (scaled, functools.partial(functools.partial, np.multiply), Ridge, fitted):
        assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_a_pytorch_model_is_told_by_its_weights():
    torch = pytest.importorskip("torch")

    def model(seed):
        torch.manual_seed(seed)
        return torch.nn.Sequential(torch.nn.Conv2d(1, 2, 3), torch.nn.BatchNorm2d(2))

    assert fingerprint(model(1)) == fingerprint(model(1)) != fingerprint(model(2))


def test_what_a_plugin_changes_as_it_runs_is_no_edit():
    state = {"calls": 0, "gain": 1}

    def counted():
        state["calls"] += 1

    def run():
        with api.load_plugins({"counted": counted}):
            plugin = plugins.find("counted")
            plugin.target()
        return plugin.fingerprint

    first = run()
    assert run() == run() == first
    state["gain"] = 2
    assert run() != first


def test_a_failure_shows_the_plugins_name_and_the_users_line(tmp_path):
    (tmp_path / "mine.py").write_text("import numpy as np\ndef bad(images):\n    return np.stack([images, 1])\n")
    with api.load_plugins(tmp_path / "mine.py"):
        plugin = plugins.find("bad")
        expected = r"(?s)'bad' raised ValueError.*mine.py, line 3: return np.stack"
        with pytest.raises(api.InputError, match=expected), plugin.running():
            plugin.target(np.ones(3))


@pytest.mark.parametrize(
    ("source", "message"),
    [("def f(:", "SyntaxError.*line 1"), ("\nimport no_such", "(?s)no_such.*line 2"), ("exit(3)", "SystemExit")],
)
def test_a_file_that_cannot_run_is_named(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(api.InputError, match=message), api.load_plugins(tmp_path / "mine.py"):
        pass


def test_missing_misspelled_and_ambiguous_names_are_explained(tmp_path):
    with pytest.raises(api.InputError, match="--plugin FILE"):
        plugins.find("denoise")
    for name in "ab":
        (tmp_path / f"{name}.py").write_text(f"def denoise(images): return '{name}'\ndef only_{name}(): pass")
    with api.load_plugins([tmp_path / "a.py", tmp_path / "b.py"]):
        assert plugins.find("only_b").name == "only_b"
        with pytest.raises(api.InputError, match="Did you mean 'denoise'"):
            plugins.find("denoiser")
        with pytest.raises(api.InputError, match="both define"):
            plugins.find("denoise")
    assert not plugins.is_loaded("denoise")


def test_plugins_reach_other_processes_or_else_keep_the_work_in_this_one(tmp_path, monkeypatch):
    def job():
        return plugins.find("process_id").target()

    def processes(given):
        with api.load_plugins(given):
            return len(set(workers.Workers(2).run("Trying", [job] * 4, 4)))

    monkeypatch.setattr(workers, "_WORTH_A_POOL", 0)
    (tmp_path / "mine.py").write_text("from os import getpid as process_id")
    lock = threading.Lock()
    assert processes(tmp_path / "mine.py") > 1
    assert processes({"process_id": lambda: os.getpid()}) > 1
    assert processes({"process_id": lambda: (os.getpid(), lock.locked())}) == 1


@pytest.mark.parametrize(
    "settings",
    [
        "class Settings:\n    gain = 2",
        "import enum\nclass Settings(enum.IntEnum):\n    gain = 2",
        "class Settings:\n    gain = staticmethod(lambda: 2)",
    ],
)
def test_a_class_without_methods_counts(tmp_path, settings):
    source = settings + "\ndef denoise(images):\n    return images * Settings.gain"
    first = fingerprint_in(tmp_path, source)
    assert fingerprint_in(tmp_path, source) == first != fingerprint_in(tmp_path, source.replace("2", "3"))


def test_all_that_a_function_imports_as_it_runs_counts(tmp_path):
    (tmp_path / "my_nets").mkdir()
    fingerprints = set()
    for in_package, further in [(1, 1), (2, 1), (1, 2), (1, 1)]:
        (tmp_path / "my_nets" / "unet.py").write_text(f"import my_layers\nDEPTH = {in_package}")
        (tmp_path / "my_layers.py").write_text(f"import beside\nWIDTH = {further}")
        fingerprints.add(fingerprint_in(tmp_path, beside="import my_nets.unet"))
    assert len(fingerprints) == 3


@pytest.mark.parametrize(
    "source",
    ["from gains import GAIN\ndef gain(): return GAIN", "def gain():\n    import gains\n    return gains.GAIN"],
)
def test_one_session_runs_a_neighbouring_module_as_it_now_is(tmp_path, source):
    for name, gain in [("first", 1), ("first", 2), ("second", 3), ("first", 2)]:
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "mine.py").write_text(source)
        (folder / "gains.py").write_text(f"GAIN = {gain}")
        with api.load_plugins(folder / "mine.py"):
            assert plugins.find("gain").target() == gain


def processed_by(step):
    protocol = {"image": {"size": 8}, "noise": {"sigma": 5}, "signal": {"sigma": 1}}
    protocol["process"] = [{"kind": "plugin", "name": "step"}]
    return api.generate(protocol, stop=3, plugins={"step": step}).present


def test_a_pytorch_model_is_a_step_alone_or_in_a_function():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Conv2d(1, 1, 1, bias=False)
    torch.nn.init.constant_(layer.weight, 2)
    model = torch.nn.Sequential(layer, torch.nn.Dropout(0.5))
    doubled = processed_by(lambda images: 2 * images)
    assert processed_by(model) == pytest.approx(doubled)
    assert model.training
    assert processed_by(lambda images: layer(torch.from_numpy(images)[:, None])) == pytest.approx(doubled)


def test_a_step_that_returns_more_than_images_is_told_so():
    with pytest.raises(api.InputError, match="returned a tuple that is not one array"):
        processed_by(lambda images: (images, 0.5))
