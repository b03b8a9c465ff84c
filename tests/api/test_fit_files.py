"""What `fit` and `simulate` keep in a study, and what they never lose."""

import os

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.analysis.fitting.model import FIRST_LINE
from readerlab.api.fitting.simulated import recorded_simulation
from readerlab.protocols.simulated import check_fitting
from support import read, small

OBSERVERS = {"npw": {"kind": "npw"}, "cho": {"kind": "cho"}}
PROTOCOL = small(image={"size": 16}, task={"trials": 200}, observers=OBSERVERS)


@pytest.fixture
def study(tmp_path):
    study = api.stimuli(PROTOCOL, tmp_path / "study", workers=1)
    api.simulate(study, 1)
    return study


def texts(folder):
    return {path.name: path.read_text() for path in folder.glob("*.toml")}


def test_a_new_fit_moves_the_old_one_aside_and_the_same_fit_changes_nothing(study):
    fits = study.path / "fits"
    api.fit(study)
    first = texts(fits)
    api.fit(study, observers=["npw"])
    assert texts(fits) == first
    assert not (fits / "earlier").exists()

    api.simulate(study, 1)
    results = api.fit(study, observers=["npw"])
    assert list(texts(fits)) == ["npw.toml"]
    assert sorted(texts(fits / "earlier").values()) == sorted(first.values())
    assert sum("was an earlier fit" in note for note in results.notes) == 2


def test_an_old_fit_does_not_outlive_one_that_is_not_saved(study):
    api.fit(study)
    first = texts(study.path / "fits")
    guesses = api.response_table(study)[["reader", "case"]].assign(correct=np.arange(200) % 2)
    api.fit(study, trials=guesses, save=False)
    assert texts(study.path / "fits") == first
    assert not api.fit(study, trials=guesses).files
    assert not texts(study.path / "fits")
    assert sorted(texts(study.path / "fits/earlier").values()) == sorted(first.values())


def test_earlier_fits_of_one_date_are_all_kept(study):
    path = api.fit(study, observers=["npw"]).files[0]
    for remark in ("# one", "# two"):
        path.write_text(path.read_text() + remark)
        os.utime(path, (1e9, 1e9))
        api.fit(study, observers=["npw"])
    assert sorted(text[-5:] for text in texts(path.parent / "earlier").values()) == ["# one", "# two"]


def test_a_users_file_among_the_fits_is_left_alone(study):
    (study.path / "fits").mkdir()
    for name in ("npw.toml", "notes.toml"):
        (study.path / "fits" / name).write_text("mine = true")
    results = api.fit(study)
    assert [path.name for path in results.files] == ["cho.toml"]
    assert list(texts(study.path / "fits").values()).count("mine = true") == 2
    assert any("npw.toml is not a fit" in note for note in results.notes)


def test_names_that_differ_in_case_get_files_that_differ_in_more(study):
    results = api.fit(study, protocol=PROTOCOL | {"observers": {"A": {"kind": "npw"}, "a": {"kind": "cho"}}})
    assert len({path.name.lower() for path in results.files}) == 2


def test_a_read_only_study_is_fitted_and_nothing_saved(study, monkeypatch):
    # File permissions don't bind root, which these tests may run as.
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != study.path and access(path, mode))
    results = api.fit(study.path)
    assert not (study.path / "fits").exists()
    assert results.models
    assert not results.files
    assert any("Nothing was saved" in note for note in results.notes)


def test_a_fit_without_the_ids_of_its_data_still_predicts(study, tmp_path):
    (tmp_path / "old.toml").write_text(
        f"{FIRST_LINE}\n"
        'format = 1\nfitted_to = "x"\nnoise = "decision"\nuncertain = ["internal_noise"]\ncovariance = [[0.01]]\n'
        '[parameters]\ninternal_noise = 1.0\nlapse = 0.0\nside_bias = 0.0\n[observer]\nkind = "npw"\n'
    )
    observers = {"old": {"kind": "fitted", "file": tmp_path / "old.toml"}, "same": {"kind": "npw", "internal_noise": 1}}
    results = api.observe(study, protocol=PROTOCOL | {"observers": observers}, workers=1)
    predicted = results.get("predicted_pc", reader="old").estimate
    assert predicted == pytest.approx(results.get("pc", reader="same").estimate, abs=1e-6)


@pytest.mark.parametrize(
    "edit",
    [
        {"simulation": {"observer": "cho", "internal_noise": 2}},
        {"observers": OBSERVERS | {"cho": {"kind": "cho", "count": 2}}},
    ],
)
def test_simulated_readers_keep_their_settings_and_two_kinds_are_never_pooled(tmp_path, edit):
    protocol = PROTOCOL | {"simulation": {"observer": "cho"}}
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    api.simulate(study, 2)
    read(study, "person", trials=1)
    first = recorded_simulation(study)

    edited = api.stimuli(protocol | edit, study.path, workers=1)
    assert recorded_simulation(edited) == first
    with pytest.raises(api.InputError, match="--replace"):
        api.simulate(edited, 1)
    assert api.simulate(edited, 1, replace=True) == ["simulated-1"]
    assert set(api.response_table(edited).reader) == {"person", "simulated-1"}
    assert recorded_simulation(edited) != first


def test_more_readers_of_the_same_kind_can_be_added(study):
    edited = api.stimuli(PROTOCOL | {"simulation": {"readers": 2}}, study.path, workers=1)
    assert api.simulate(edited) == ["simulated-2", "simulated-3"]


@pytest.mark.parametrize(
    "table",
    [{"simulation": {"observer": "ideal"}}, {"simulation": {"observer": "x"}}, {"fit": {"observers": ["ideal"]}}],
)
def test_what_fit_or_simulate_would_refuse_is_found_from_the_protocol(table):
    with pytest.raises(api.InputError, match="observer"):
        check_fitting(api.load_protocol(small(observers={"ideal": {"kind": "ideal"}}) | table))


@pytest.mark.parametrize("trials", [1, 2, 7])
def test_very_few_trials_tell_no_models_apart(tmp_path, trials):
    study = api.stimuli(PROTOCOL | {"task": {"trials": trials}}, tmp_path / "study", workers=1)
    api.simulate(study, 2)
    results = api.fit(study)
    assert not results.verdict.beaten
    assert not results.free_template.better_than
    assert not any(merit.beats_chance for merit in results.merits)


def test_a_small_studys_own_trials_are_fitted_by_their_accuracy_but_a_table_must_show_agreement(tmp_path):
    study = api.stimuli(PROTOCOL | {"task": {"trials": 50}, "signal": {"sigma": 2, "amplitude": 9}}, tmp_path / "study")
    api.simulate(study, 1)
    own = api.fit(study, observers=["npw"])
    assert own.files
    assert any("accuracy alone" in note for note in own.notes)
    assert not api.fit(study, trials=api.response_table(study).assign(reader="X"), observers=["npw"]).files


def test_simulated_guessers_are_at_chance(tmp_path):
    study = api.stimuli(PROTOCOL | {"simulation": {"lapse": 1}}, tmp_path / "study", workers=1)
    api.simulate(study, 2)
    results = api.fit(study)
    assert results.best is None
    assert not results.files


def test_a_table_alone_is_not_fitted_with_observers():
    with pytest.raises(api.InputError, match="--trials"):
        api.fit(pd.DataFrame({"reader": "R", "case": [1, 1], "correct": 1}), observers=["cho"])
