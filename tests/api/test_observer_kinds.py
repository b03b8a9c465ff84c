"""Every kind of observer from its table to its result, and what happens when one can't run."""

import subprocess
import sys

import numpy as np
import pytest

from readerlab import api
from readerlab.analysis.observers import NonPrewhitening, make_channels
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.checks import check_observers
from readerlab.protocols.channels import FAMILIES, PLS
from readerlab.protocols.observers import FittedSettings, ObserverSettings
from readerlab.study.cases import Cases
from readerlab.study.observer_cache import current_observations
from support import small

# A new kind or channel family joins by being defined. Fitted observers and the user's own have tests of their own.
KINDS = [
    name for name, kind in ObserverSettings.kinds().items() if kind is not FittedSettings and not kind.is_users_own
]
REQUIRED_KEYS = {"sklearn": {"classifier": "LinearDiscriminantAnalysis", "channels": "laguerre-gauss"}}
TABLES = {name: {"kind": name} | REQUIRED_KEYS.get(name, {}) for name in KINDS}
TABLES |= {family: {"kind": "cho", "channels": family} for family in (*FAMILIES, PLS)}
SIGNAL = {"sigma": 2, "amplitude": 30}
WANDERING = SIGNAL | {"x": {"uniform": [8, 23]}}


@pytest.fixture(scope="module", params=["known", "search", "files"])
def observed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    protocol = small(signal=SIGNAL, task={"trials": 60})
    if request.param == "search":
        protocol |= {"signal": WANDERING, "task": {"trials": 60, "estimate": ["x"]}}
    if request.param == "files":
        trials = api.generate(protocol)
        np.save(folder / "present.npy", trials.present)
        np.save(folder / "absent.npy", trials.absent)
        images = {"present": folder / "present.npy", "absent": folder / "absent.npy", "group": "image"}
        protocol = {"images": images | {"pairing": "order"}}
    study = api.stimuli(protocol | {"observers": TABLES}, folder / "s")
    api.observe(study)
    return request.param, study, *current_observations(study)


@pytest.mark.parametrize("name", TABLES)
def test_every_kind_and_family_sees_a_clear_signal(name, observed):
    images, study, observations, _ = observed
    settings = study.protocol.conditions["default"].observers[name]
    assert build_observer.dispatch(type(settings)) is not build_observer.dispatch(object)
    assert settings.description() != ObserverSettings().description()
    observation = observations["default", name]
    assert observation.ratings.shape == (60, 2)
    assert observation.correct.mean() > 0.7
    assert (observation.method.statistics == "cross-fitted") == (images == "files")
    if name in FAMILIES:
        assert observation.method.channel_count == FAMILIES[name].default_count
    if observation.method.scanning:
        assert np.median(np.abs(observation.estimates["x"][:, 0] - study.truth()["x"])) < 1


@pytest.mark.parametrize("method", ["fit", "answer"])
def test_an_observer_that_fails_holds_up_no_other_and_is_tried_again(method, tmp_path, monkeypatch):
    def run_out(*_):
        raise MemoryError("no room")

    study = api.stimuli(small(observers={"npw": "npw", "cho": "cho"}), tmp_path / "s")
    with monkeypatch.context() as patch:
        patch.setattr(NonPrewhitening, method, run_out)
        patch.setattr(NonPrewhitening, "reader", lambda observer: observer)
        results = api.observe(study, workers=1)
        assert set(results.results.reader) == {"cho"}
        assert "Observer 'npw' could not run: MemoryError: no room" in results.notes
        with pytest.raises(api.InputError, match="no room"):
            api.observe(study, protocol={"observers": {"alone": "npw"}}, workers=1)
    assert set(api.observe(study).results.reader) == {"npw", "cho"}


def test_a_missing_file_is_named_beside_the_other_results(tmp_path):
    observers = {"lost": {"kind": "cho", "channels": "file", "files": tmp_path / "gone.npy"}, "npw": "npw"}
    results = api.observe(api.stimuli(small(), tmp_path / "s"), protocol={"observers": observers})
    assert set(results.results.reader) == {"npw"}
    assert any("'lost' could not run" in note and "gone.npy" in note for note in results.notes)


def check(protocol, patients=None):
    check_observers(api.load_protocol(protocol), {"default": Cases({}, patients)})


HUGE_SEARCH = {
    "image": {"size": 1024},
    "signal": {"sigma": {"uniform": [2, 4]}, "x": {"uniform": [9, 999]}, "y": {"uniform": [9, 999]}},
}


@pytest.mark.parametrize(
    ("observer", "tables", "message"),
    [
        ({"kind": "cho", "training": 100_000}, {"image": {"size": 512}}, "training pairs are past the limit"),
        ({"kind": "npw", "nodes": 100}, HUGE_SEARCH, "Lower 'nodes'"),
        (
            {"kind": "sklearn", "classifier": "KNeighborsClassifier", "parameters": {"n_neighbors": 50}, "training": 4},
            {},
            "on 8 images",
        ),
        ({"kind": "ideal", "nodes": 100}, HUGE_SEARCH, "Lower 'nodes'"),
        ({"kind": "cho", "channels": "gabor", "training": 20}, {}, "40 training images are too few for 40 channels"),
        ({"kind": "cho", "training": 5}, {"signal": WANDERING}, "5 training images are too few for 5 channels"),
        ({"kind": "cho", "channels": "gabor", "count": 15}, {}, "multiple of 10"),
        ({"kind": "cho", "channels": "file"}, {}, "needs 'files'"),
        ({"kind": "cho", "channels": "file", "files": "gone.npy"}, {}, "gone.npy"),
        ({"kind": "cho", "channels": "file", "files": "small.npy"}, {}, "are 8x8, but the images are 24x32"),
        ({"kind": "hotelling", "training": 2, "internal_noise": 1}, {}, "three training images"),
        ({"kind": "sklearn", "classifier": "Forest"}, {}, "unknown classifier"),
        ({"kind": "sklearn", "classifier": "SVC", "parameters": {"trees": 3}}, {}, "trees"),
        ({"kind": "sklearn", "classifier": "SVC", "parameters": {"C": -1}}, {}, "'C' parameter"),
        ({"kind": "fitted", "file": "gone.toml"}, {}, "gone.toml"),
    ],
)
def test_what_could_never_run_is_refused_beforehand(observer, tables, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("small.npy", make_channels("laguerre-gauss", (8, 8)))
    with pytest.raises(api.InputError, match=f"Observer 'o' in condition 'default': .*{message}"):
        check(small(observers={"o": observer}, **tables))


def test_too_few_patients_and_names_that_differ_only_by_case_are_refused():
    imported = {"image": {"size": 8}, "images": {"present": "a", "absent": "b"}}
    with pytest.raises(api.InputError, match="2 patient"):
        check(imported | {"observers": {"o": "npw"}}, np.tile([0, 1], (20, 1)))
    with pytest.raises(api.InputError, match="36 training images are too few for 40 channels"):
        check(imported | {"observers": {"o": {"kind": "cho", "channels": "gabor"}}}, np.arange(40).reshape(20, 2))
    with pytest.raises(api.InputError, match="would pass for one"):
        check(small(observers={"cho": "cho", "CHO": "cho"}))


@pytest.mark.parametrize(
    "observer",
    [
        {"kind": "hotelling", "training": 3, "internal_noise": 1},
        {"kind": "hotelling", "training": 2},
        {"kind": "cho", "channels": "pls", "count": 2, "training": 3, "internal_noise": 1},
        {"kind": "cho", "count": 6, "training": 4},
        {"kind": "sklearn", "classifier": "GaussianNB", "training": 3, "internal_noise": 1},
    ],
)
def test_the_least_training_that_is_accepted_runs(observer, tmp_path):
    protocol = small(observers={"o": observer})
    check(protocol)
    assert 0 < api.observe(api.stimuli(protocol, tmp_path / "s")).get("pc", reader="o").estimate <= 1


def test_checking_imports_neither_scikit_learn_nor_numba():
    protocol = small(background="lumpy", observers={"ideal": "ideal", "cho": "cho", "hotelling": "hotelling"})
    script = (
        "import sys; from readerlab import api; from readerlab.api.observing.checks import check_observers;"
        "from readerlab.study.cases import Cases;"
        f"check_observers(api.load_protocol({protocol}), dict(default=Cases({{}})));"
        "print(sorted({'sklearn', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "[]"
