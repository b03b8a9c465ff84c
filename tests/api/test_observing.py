"""Observers run from a protocol: their training, what they see, difficulty, and who does the work."""

import json
import logging
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from scipy.special import ndtr

from readerlab import api
from readerlab.core import workers
from support import small


@pytest.mark.parametrize(
    "changes",
    [{}, {"noise": {"kind": "poisson"}}, {"process": {"kind": "gaussian", "sigma": 0.6}}],
    ids=["plain", "photons", "filtered"],
)
def test_a_multiplicative_signal_on_a_flat_background_is_an_additive_one(tmp_path, changes):
    scores = []
    for insertion, unit in (("additive", 200), ("multiplicative", 1)):
        protocol = small(
            background={"level": 200},
            signal={"sigma": 2, "amplitude": 0.2 * unit, "insertion": insertion},
            absent_signal={"sigma": 2, "amplitude": 0.15 * unit, "insertion": insertion},
            observers={"hotelling": "hotelling", "npw": "npw", "cho": "cho"},
            **changes,
        )
        results = api.observe(api.stimuli(protocol, tmp_path / insertion, workers=1), measure="snr", workers=1)
        scores.append([results.get("snr", reader=name).estimate for name in protocol["observers"]])
    assert scores[1] == pytest.approx(scores[0])
    if not changes:
        assert scores[1][:2] == pytest.approx([2 * np.sqrt(np.pi)] * 2, rel=1e-4)  # contrast × σ √π / noise


def test_trained_observers_show_no_skill_where_there_is_no_signal(tmp_path):
    observers = {
        "hotelling": {"kind": "hotelling", "training": 100},
        "forest": {
            "kind": "sklearn",
            "classifier": "RandomForestClassifier",
            "training": 100,
            "parameters": {"n_estimators": 15},
        },
    }
    generated = small(signal={"sigma": 2, "amplitude": 1e-6}, task={"trials": 100}, observers=observers)
    rng = np.random.default_rng(0)
    for name in ("present", "absent"):
        # Each patient's slices look alike, so training on one would give the others away.
        for patient in range(20):
            np.save(tmp_path / f"{name}{patient}.npy", rng.normal(size=(12, 12)) + 0.1 * rng.normal(size=(5, 12, 12)))
    imported = {
        "images": {"present": tmp_path / "present*", "absent": tmp_path / "absent*", "group": "file"},
        "observers": observers,
    }
    for at, protocol in enumerate((generated, imported)):
        results = api.observe(api.stimuli(protocol, tmp_path / f"study{at}"))
        # Resubstitution would score near 1 here. Three standard errors allow for the four comparisons.
        assert all((row := results.get("pc", reader=name)).estimate < 0.5 + 3 * row.se for name in observers)


def test_expected_performance_comes_without_sampling(tmp_path):
    observers = {
        "ideal": "ideal",
        "noisy": {"kind": "npw", "internal_noise": 1},
        "trained": {"kind": "cho", "training": 1500},
    }
    study = api.stimuli(small(task={"trials": 4000}, observers=observers), tmp_path / "s")
    results, snr = api.observe(study), 0.5 * 2 * np.pi**0.5
    signal = api.ImageModel.of(study.protocol).signal.render()
    lead = np.tensordot(study.images()[:, 0] - study.images()[:, 1], signal) / (10 * np.linalg.norm(signal))
    assert results.get("pc", reader="noisy").estimate == pytest.approx(ndtr(lead / 2**0.5).mean(), abs=1e-6)
    assert results.get("expected_pc", reader="noisy").estimate == pytest.approx(ndtr(snr / 2))
    efficiency, exact = results.get("efficiency", reader="noisy"), results.get("channel_snr", reader="trained")
    assert efficiency.low < 0.5 < efficiency.high
    assert exact.low < snr < exact.high


def test_an_observer_can_see_what_the_readers_saw(tmp_path):
    observers = {"data": {"kind": "cho"}, "display": {"kind": "cho", "sees": "display"}}
    protocol = small(task={"trials": 1500}, display={"level": -20, "window": 4}, observers=observers)
    results = api.observe(api.stimuli(protocol, tmp_path / "s"))
    assert results.get("auc", reader="display").high < 0.7 < 0.85 < results.get("auc", reader="data").low


@pytest.mark.parametrize(
    ("tables", "target"),
    [
        ({}, {"dprime": 1.5}),
        ({"task": {"trials": 4000, "alternatives": 4}}, {"pc": 0.7}),
        ({"signal": {"sigma": 2, "x": {"uniform": [6, 25]}}}, {"pc": 0.8}),
    ],
)
def test_difficulty_is_met_on_fresh_images(tmp_path, tables, target):
    protocol = (
        small(
            task={"trials": 4000},
            observers={"cho": {"kind": "cho", "internal_noise": 0.5}},
            difficulty={"observer": "cho"} | target,
        )
        | tables
    )
    ((measure, wanted),) = target.items()
    assert api.observe(api.stimuli(protocol, tmp_path / "s")).get(measure, reader="cho").estimate == pytest.approx(
        wanted, rel=0.04
    )


def test_a_signal_of_either_sign_is_searched_for(tmp_path):
    signal, observers = {"sigma": 2, "amplitude": {"choice": [-8, 8]}}, {"ideal": "ideal", "npw": "npw"}
    results = api.observe(api.stimuli(small(signal=signal, task={"trials": 100}, observers=observers), tmp_path / "s"))
    assert results.get("pc", reader="npw").estimate == results.get("pc", reader="ideal").estimate > 0.85
    assert results.get("efficiency", reader="npw").estimate == pytest.approx(1)


@pytest.mark.parametrize(
    "task", [{}, {"estimate": ["x", "y"], "alternatives": 3}, {"estimate": ["x", "y"], "kind": "rating"}]
)
def test_a_control_condition_without_a_signal_is_at_chance(tmp_path, task):
    search = {"x": {"uniform": [8, 23]}} if task else {}
    costs = {"kind": "localisation", "radius": 3} if task else {}
    observers = {"ideal": "ideal", "cho": {"kind": "cho", "internal_noise": 1}}
    protocol = small(signal={"sigma": 2} | search, task={"trials": 200} | task, costs=costs, observers=observers)
    study = api.stimuli(protocol | {"sweep": {"signal.amplitude": [0, 8]}}, tmp_path / "s")
    api.simulate(study, 2)
    assert "Factors</h2>" in api.report(study).read_text()
    rows = api.score(study).results.query("measure == 'dprime' and condition == 'signal.amplitude=0'")
    assert len(rows) == 5 + bool(task)
    assert rows.estimate.abs().max() < 0.35


def test_a_study_is_rescored_under_other_costs(tmp_path):
    study = api.stimuli(
        small(
            signal={"sigma": 2, "amplitude": 5, "x": {"uniform": [6, 25]}},
            task={"trials": 60, "estimate": ["x", "y"]},
            observers={"ideal": "ideal"},
        ),
        tmp_path / "s",
    )
    api.simulate(study, 2)
    api.observe(study)
    other, table = (
        {"task": {"estimate": ["x", "y"]}, "costs": {"kind": "localisation", "radius": 2}},
        api.response_table(study),
    )
    results = api.score(study, protocol=other)
    found = table.correct * (np.hypot(table.present_x - table.true_x, table.present_y - table.true_y) <= 2)
    assert results.get("common_area").estimate == pytest.approx(1 - found.mean())
    assert "ideal" not in set(results.results.reader)
    assert (
        api.observe(study, protocol=other).get("area", reader="ideal").estimate
        > api.score(study).get("area", reader="ideal").estimate
    )


LUMPY = small(
    background={"kind": "lumpy", "count": 2, "sigma": 3, "edges": "open"},
    sweep={"noise.sigma": [10, 14]},
    task={"trials": 80},
    observers={"ideal": {"kind": "ideal", "steps": 8000}, "cho": {"kind": "cho", "training": 50, "internal_noise": 1}},
)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    study = api.stimuli(LUMPY, tmp_path_factory.mktemp("alone") / "s", workers=1)
    results = api.observe(study, workers=1)
    assert set(results.results.query("reader == 'ideal'").posterior) == {"MCMC"}
    return study, results.to_json()


class OnProgress(logging.Handler):
    def __init__(self, label, done, action):
        super().__init__()
        self.when, self.action, self.seen = (label, done), action, []

    def emit(self, record):
        self.seen.append(record.args)
        if record.args[:2] == self.when:
            self.action()

    def __enter__(self):
        workers.progress_log.setLevel(logging.INFO)
        workers.progress_log.addHandler(self)
        return self

    def __exit__(self, *_):
        workers.progress_log.removeHandler(self)


def through_plugins(folder, **workers):
    """The results of a study with a step and an observer of the user's own, which workers must be sent."""
    plugins = {"clip": lambda images: images.clip(-15, 15), "rate": lambda images: images[:, 10:14, 14:18].sum((1, 2))}
    observers = {"mine": {"kind": "plugin", "name": "rate"}, "cho": {"kind": "cho", "training": 30}, "npw": "npw"}
    protocol = small(process={"kind": "plugin", "name": "clip"}, observers=observers)
    study = api.stimuli(protocol, folder, plugins=plugins, **workers)
    results = api.observe(study, plugins=plugins, **workers)
    assert set(results.results.reader) == set(observers)
    return results.to_json()


def test_local_processes_give_the_same_result(alone, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_POOL", 0)
    study = api.stimuli(LUMPY, tmp_path / "s", workers=2)
    assert study.record.id == alone[0].record.id
    assert api.observe(study, workers=2).to_json() == alone[1]
    assert through_plugins(tmp_path / "shared", workers=2) == through_plugins(tmp_path / "here", workers=1)


def test_finished_batches_survive_an_interruption(alone, tmp_path):
    shutil.copytree(alone[0].path, tmp_path / "s", ignore=shutil.ignore_patterns("observers"))

    def interrupt():
        raise KeyboardInterrupt

    with OnProgress("Observers reading", 5, interrupt), pytest.raises(KeyboardInterrupt):
        api.observe(tmp_path / "s", workers=1)
    with OnProgress("", 0, None) as resumed:
        assert api.observe(tmp_path / "s", workers=1).to_json() == alone[1]
    assert ("Observers reading", 0, 12 - 5) in resumed.seen


def test_a_dask_cluster_gives_the_same_result_though_a_worker_dies(alone, tmp_path):
    from distributed import Client

    def start(module, *arguments):
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.{module}",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        return subprocess.Popen(
            [*command, "--scheduler-file", tmp_path / "scheduler.json", *arguments],
            stderr=subprocess.DEVNULL,
            cwd=tmp_path,
        )

    processes = [start("dask_scheduler", "--port", "0")] + [
        start("dask_worker", "--no-nanny", "--nthreads", "1") for _ in range(2)
    ]
    try:
        while not (tmp_path / "scheduler.json").exists() or not (tmp_path / "scheduler.json").stat().st_size:
            assert processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=90)
        study = api.stimuli(LUMPY, tmp_path / "s", scheduler=address)
        with OnProgress("Observers reading", 3, processes[1].kill):
            assert api.observe(study, scheduler=address).to_json() == alone[1]
        assert processes[1].poll() is not None
        assert through_plugins(tmp_path / "sent", scheduler=address) == through_plugins(tmp_path / "here", workers=1)
    finally:
        for process in processes:
            process.kill()
            process.wait()
