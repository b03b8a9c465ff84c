"""A stored result is found again only while everything that it depends on is the same."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from scipy.special import ndtr

from readerlab import api
from readerlab.analysis.observers import make_channels
from readerlab.core.errors import DamagedStudy
from readerlab.protocols.observers import ObserverSettings
from readerlab.stimuli.display import Window
from readerlab.study import observer_key
from readerlab.study.observer_cache import result_path
from support import small

SEARCH = small(
    signal={"sigma": 2, "amplitude": 8, "x": {"uniform": [6, 25]}},
    task={"trials": 12, "estimate": ["x", "y"]},
    observers={"ideal": "ideal", "cho": "cho"},
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return api.stimuli(SEARCH, tmp_path_factory.mktemp("cache") / "s")


@pytest.fixture
def study(made):
    return api.Study(made.path)


def with_condition(study, **changes):
    study.protocol = study.protocol.with_conditions(
        {"default": study.protocol.conditions["default"].model_copy(update=changes)}
    )


def other_value(value):
    if isinstance(value, bool):
        return not value
    return value + "x" if isinstance(value, str) else (value or 0) + 1


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
@pytest.mark.parametrize("kind", ObserverSettings.kinds().values(), ids=lambda kind: kind.__name__)
def test_every_setting_of_every_kind_is_in_the_key(kind, study, tmp_path):
    for name in ("a", "b"):
        np.save(tmp_path / f"{name}.npy", np.full((1, 2, 2), ord(name)))
    required = {"classifier": "SVC", "file": (tmp_path / "a.npy",)}
    settings = kind.model_construct(**{name: required[name] for name in kind.model_fields if name in required})
    others = {"file": (tmp_path / "b.npy",), "files": (tmp_path / "b.npy",), "parameters": {"C": 2}}
    variants = [settings]
    for name, value in settings:
        variants.append(settings.model_copy(update={name: others.get(name) or other_value(value)}))
    paths = set()
    for variant in variants:
        with_condition(study, observers={"o": variant})
        paths.add(result_path(study, "default", "o"))
    assert len(paths) == len(variants)


@pytest.mark.parametrize(
    "tables",
    [
        {"signal": SEARCH["signal"] | {"sigma": 3}},
        {"absent_signal": {"sigma": 1}},
        {"noise": {"sigma": 11}},
        {"background": {"level": 1}},
        {"image": {"size": [24, 32], "blur": 1}},
        {"display": {"zoom": 2}},
        {"task": {"trials": 12, "estimate": ["x"]}},
        {"task": SEARCH["task"] | {"ranges": {"x": [2, 29]}}},
        {"seed": 4},
        {"share": []},
    ],
    ids=lambda tables: next(iter(tables)),
)
def test_the_description_of_the_images_and_the_task_is_in_the_key(tables, study):
    before = result_path(study, "default", "cho")
    study.protocol = api.load_protocol(SEARCH | tables)
    assert result_path(study, "default", "cho") != before


def test_the_pixels_the_window_and_the_version_are_in_the_key(study, monkeypatch):
    paths = {result_path(study, "default", "cho")}
    for target, name, value in [
        (study, "content_id", lambda condition: "other pixels"),
        (study, "window", lambda condition: Window(0, 1)),
        (observer_key, "__version__", "0"),
    ]:
        monkeypatch.setattr(target, name, value)
        paths.add(result_path(study, "default", "cho"))
    assert len(paths) == 4


def test_what_a_result_does_not_depend_on_leaves_it_current(study):
    before = {name: result_path(study, "default", name) for name in ("ideal", "cho")}
    unrelated = {"name": "renamed", "simulation": {"readers": 2}, "observers": SEARCH["observers"] | {"npw": "npw"}}
    study.protocol = api.load_protocol(SEARCH | unrelated)
    assert result_path(study, "default", "ideal") == before["ideal"]
    study.protocol = api.load_protocol(SEARCH | {"costs": {"kind": "localisation", "radius": 2}})
    assert result_path(study, "default", "cho") == before["cho"]
    assert result_path(study, "default", "ideal") != before["ideal"]
    with_all_estimates = result_path(study, "default", "ideal")
    study.protocol = replace(study.protocol, costed=("y", "x"))
    assert result_path(study, "default", "ideal") != with_all_estimates


def test_a_picture_of_the_signal_counts_by_its_pixels(study, tmp_path):
    study.protocol = api.load_protocol(SEARCH | {"signal": {"shape": "image", "files": tmp_path / "signal.npy"}})
    paths = set()
    for size in (3, 5):
        np.save(tmp_path / "signal.npy", np.ones((size, size)))
        paths.add(result_path(study, "default", "cho"))
    assert len(paths) == 2


def test_channel_files_count_by_their_content_and_not_their_name(tmp_path):
    study = api.stimuli(small(task={"trials": 200}), tmp_path / "s")

    def observed(path):
        results = api.observe(study, protocol={"observers": {"o": {"kind": "cho", "channels": "file", "files": path}}})
        return results.get("snr", reader="o").estimate

    path = tmp_path / "channels.npy"
    np.save(path, make_channels("laguerre-gauss", (24, 32), width=5))
    assert observed(path) == pytest.approx(np.pi**0.5, rel=1e-3)
    np.save(path, make_channels("laguerre-gauss", (24, 32), width=2, centre=(0, 0)))
    assert observed(path) < 0.01
    assert observed(shutil.copy(path, tmp_path / "renamed.npy")) < 0.01
    assert len(list((study.store / "observers").glob("*.npz"))) == 2


def test_a_damaged_result_is_worked_out_again_but_damaged_images_stop_the_command(tmp_path):
    study = api.stimuli(small(observers={"npw": "npw"}), tmp_path / "s")
    first, path = api.observe(study).to_json(), result_path(study, "default", "npw")
    path.write_bytes(path.read_bytes()[:200])
    assert api.observe(study).to_json() == first
    path.unlink()
    for images in study.store.rglob("*.h5"):
        images.write_bytes(b"")
    with pytest.raises(DamagedStudy):
        api.observe(study)


def test_a_fit_counts_by_its_content_and_not_its_name(tmp_path):
    study, path = api.stimuli(small(task={"trials": 200}), tmp_path / "s"), tmp_path / "cho.toml"
    scores = []
    for noise in (0.1, 10):
        fit = {"fitted_to": "simulated readers", "noise": "decision", "observer": {"kind": "cho"}}
        fit |= {"parameters": {"internal_noise": noise}, "uncertain": ["internal_noise"], "covariance": [[0.01]]}
        path.write_text(tomli_w.dumps(fit))
        results = api.observe(study, protocol={"observers": {"o": {"kind": "fitted", "file": path}}})
        scores.append(results.get("pc", reader="o").estimate)
    assert scores == pytest.approx(ndtr(np.sqrt(np.pi / 2 / (1 + np.array([0.1, 10]) ** 2))), abs=0.06)
