"""`stimuli` refuses what could not work later, before anyone reads."""

import tomllib

import numpy as np
import pytest

from readerlab import api
from readerlab.core.names import file_name
from support import read, small


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"procedure": {"split_plot": 13}}, "split_plot"),
        ({"procedure": {"split_plot": 3, "readers": ["A", "B"]}}, "never be read"),
        ({"costs": {"c10": 2, "x_max": 1.5}}, "costs 2 or more"),
        ({"noise": {"sigma": 0}, "background": {"kind": "flat"}, "observers": {"c": "cho"}}, "all the same"),
        ({"conditions": {"CT": {}, "ct": {}}}, "'CT' and 'ct'"),
        ({"conditions": {"pr\u00e9": {}, "pre\u0301": {}}}, "would pass for one"),
        ({"observers": {"i": "ideal"}, "simulation": {"observer": "i"}}, "simulation"),
        ({"task": {"estimate": ["x"], "ranges": {"x": [0, 2]}}}, "no answer could be right"),
        (
            {
                "task": {"estimate": ["x"]},
                "costs": {"kind": "expression", "true_positive": "sqrt(estimate_x - true_x)"},
            },
            "not finite",
        ),
        ({"background": {"level": 1e9}}, "level"),
        ({"observers": {"h": {"kind": "hotelling", "training": 100_000}}, "image": {"size": 512}}, "limit"),
    ],
)
def test_nothing_is_made(tmp_path, changes, cause):
    with pytest.raises(api.InputError, match=cause):
        api.stimuli(small(**changes), tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_a_study_that_only_people_can_read_is_made_with_a_note(tmp_path):
    noiseless = api.stimuli(small(noise={"sigma": 0}), tmp_path / "noiseless")
    assert any("no simulated reader or model observer can" in note for note in noiseless.notes)

    rng = np.random.default_rng(0)
    for count in (3, 20):
        images = {name: tmp_path / f"{name}-{count}.npy" for name in ("present", "absent")}
        for path in images.values():
            np.save(path, rng.normal(size=(count, 16, 16)))
        study = api.stimuli({"images": {name: str(path) for name, path in images.items()}}, tmp_path / str(count))
        assert any("no simulated reader can" in note for note in study.notes) == (count == 3)


@pytest.mark.parametrize(
    ("readers", "allowed"),
    [(["A", "B", "C"], True), (["A", "D"], True), ([], True), (["B", "A"], False), (["A", "C", "B"], False)],
)
def test_readers_keep_their_places_once_reading_has_begun(tmp_path, readers, allowed):
    api.stimuli(small(procedure={"readers": ["B", "A"]}), tmp_path / "study")
    study = api.stimuli(small(procedure={"readers": ["A", "B"]}), tmp_path / "study")
    read(study, "A", trials=1)
    changed = small(procedure={"readers": readers})
    if allowed:
        assert list(api.stimuli(changed, study.path).protocol.common.procedure.readers) == readers
    else:
        with pytest.raises(api.InputError, match="must stay number"):
            api.stimuli(changed, study.path)


def test_a_solved_amplitude_stands_until_the_difficulty_changes(tmp_path):
    protocol = small(observers={"cho": "cho"}, difficulty={"observer": "cho", "pc": 0.8})
    study = api.stimuli(protocol, tmp_path / "study")
    read(study, "R1", trials=1)
    moved = api.stimuli(protocol | {"display": {"viewing_distance_mm": 700}}, study.path)
    assert moved.record.contrasts == study.record.contrasts
    with pytest.raises(api.InputError, match="amplitude that"):
        api.stimuli(protocol | {"difficulty": {"observer": "cho", "pc": 0.7}}, study.path)


def test_each_new_protocol_has_its_own_seed(tmp_path):
    seeds = {tomllib.loads(api.new("known-signal", tmp_path / f"{n}.toml").read_text())["seed"] for n in range(3)}
    assert len(seeds) == 3


def test_a_seed_that_people_have_read_is_pointed_out(tmp_path):
    pilot = api.stimuli(small(), tmp_path / "pilot")
    api.simulate(pilot, 1)
    assert not api.stimuli(small(task={"trials": 20}), tmp_path / "unread").notes
    read(pilot, "R1", trials=1)
    assert "People have read pilot" in api.stimuli(small(task={"trials": 20}), tmp_path / "same").notes[0]
    assert not api.stimuli(small(seed=4), tmp_path / "other").notes


def test_a_station_whose_seed_is_withheld_is_not_taken_to_have_seed_0(tmp_path):
    api.pack(api.stimuli(small(seed=3), tmp_path / "study"), tmp_path / "station")
    read(api.Study(tmp_path / "station"), "R1", trials=1)
    assert not api.stimuli(small(seed=0), tmp_path / "new").notes


def test_file_names_are_safe_and_distinct_on_every_system():
    names = ["CON", "nul", "com1", "A", "a", "a/b", "a b", "plain"]
    files = [file_name(name, names) for name in names]
    assert len({file.lower() for file in files}) == len(names)
    assert not {"con", "nul", "com1"} & {file.lower() for file in files}
    assert files[-1] == "plain"
