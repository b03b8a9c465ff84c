"""Orders, sides, adaptive tracks, and what is refused before anyone reads."""

import collections
import itertools

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from readerlab import api
from readerlab.experiment.adaptive import Track, working_amplitude
from readerlab.experiment.schedule import latin_row, main_plan
from readerlab.protocols.procedure import Adaptive
from readerlab.study.response_tables import Response
from readerlab.study.responses import readers_of
from support import read, small


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_condition_orders_balance_place_and_carry_over(count):
    rows = [latin_row(count, number) for number in range(2 * count)]
    assert all(collections.Counter(place) == dict.fromkeys(range(count), 2) for place in zip(*rows, strict=True))
    followers = collections.Counter(pair for row in rows for pair in itertools.pairwise(row))
    assert followers == dict.fromkeys(itertools.permutations(range(count), 2), 2)


def test_split_plot_groups_and_repeats(tmp_path):
    procedure = {"split_plot": 2, "repeats": 0.5, "readers": ["A", "B", "C"]}
    study = api.stimuli(small(procedure=procedure, conditions={"a": {}, "b": {}}), tmp_path / "s")
    for reader in "CAB":
        read(study, reader, trials=1)
    a, b, c = (readers_of(study)[reader].plan() for reader in "ABC")
    assert {t.trial for t in a} == {t.trial for t in c} == set(range(12)) - {t.trial for t in b}
    assert a[0].condition == b[0].condition != c[0].condition
    firsts = {(t.condition, t.trial): t for t in a if not t.repeat}
    repeats = [t for t in a if t.repeat]
    assert len(repeats) == 6
    for repeat in repeats:
        first = firsts[repeat.condition, repeat.trial]
        assert repeat.shown == first.shown
        assert repeat.position > first.position
    assert sum(t.shown[0] for t in firsts.values()) == 6
    assert main_plan(study, "A", 0) == a


def test_two_studies_with_one_seed_have_their_own_orders_and_sides(tmp_path):
    first = main_plan(api.stimuli(small(), tmp_path / "first"), "R1", 0)
    second = main_plan(api.stimuli(small(noise={"sigma": 11}), tmp_path / "second"), "R1", 0)
    assert [t.trial for t in first] != [t.trial for t in second]
    assert [t.shown for t in first] != [t.shown for t in second]


def adaptive_response(position, contrast, correct):
    lineup, nothing = (0, 1), [{}, {}]
    return Response(
        "adaptive", position, "default", position, 0, lineup, int(not correct), nothing, [None] * 2, contrast=contrast
    )


def simulated_track(settings, slope, rng):
    """The responses of a simulated reader whose proportion correct is Φ(slope × contrast)."""
    track, responses = Track(settings, 2), []
    for position in range(settings.trials):
        responses.append(adaptive_response(position, track.contrast, rng.random() < ndtr(slope * track.contrast)))
        track.add(responses[-1])
    return responses


@pytest.mark.parametrize("threshold", [0.5, 1, 2])
def test_the_staircase_ends_at_the_79_percent_threshold(threshold):
    protocol = api.load_protocol(small(procedure={"adaptive": {"method": "staircase"}}))
    settings, rng = protocol.common.procedure.adaptive, np.random.default_rng(0)
    slope = ndtri(0.5 ** (1 / 3)) / threshold
    found = [working_amplitude(protocol, "default", simulated_track(settings, slope, rng)) for _ in range(100)]
    assert np.exp(np.log(found).mean()) == pytest.approx(5 * threshold, rel=0.08)


@pytest.mark.parametrize(("method", "target"), [("quest", 0.8), ("staircase", 0.794)])
def test_adaptive_tracks_find_their_target_and_resume(method, target):
    settings = Adaptive(method=method, trials=600)
    responses = simulated_track(settings, 3, np.random.default_rng(0))
    assert np.mean([response.correct for response in responses[100:]]) == pytest.approx(target, abs=0.04)
    resumed = Track(settings, 2)
    for response in responses[:-1]:
        resumed.add(response)
    assert resumed.contrast == responses[-1].contrast


def test_a_staircase_begun_under_another_rule_goes_on_from_where_it_was():
    track = Track(Adaptive(method="staircase"), 2)
    for position in range(5):
        track.add(adaptive_response(position, 2 * 10 ** (-0.2 * position), correct=position < 4))
    assert track.contrast == pytest.approx(2 * 10 ** (-0.8 + 0.1))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"procedure": {"split_plot": 13}}, "13 groups from only 12"),
        ({"procedure": {"readers": ["R1", "r01"]}}, "both 'R1' and 'r01'"),
        ({"procedure": {"readers": ["simulated-1"]}}, "kept for a model"),
        ({"procedure": {"readers": [" R1"]}}, "can't name a reader"),
        ({"procedure": {"frames": 3, "duration_ms": 50}}, "not both"),
        ({"conditions": {"a": {}, "b": {"display.calibration": "gsdf"}}}, "one screen"),
    ],
)
def test_what_nobody_could_read_is_refused_by_stimuli(tmp_path, changes, cause):
    with pytest.raises(api.InputError, match=cause):
        api.stimuli(small(**changes), tmp_path / "s")


@pytest.mark.parametrize("aid", ["reference", "cues"])
def test_aids_without_a_signal_are_refused_by_stimuli(tmp_path, aid):
    for name in ("present", "absent"):
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(len(name)).normal(size=(6, 8, 8)))
    images = {"present": tmp_path / "present.npy", "absent": tmp_path / "absent.npy"}
    with pytest.raises(api.InputError, match=f"procedure.{aid} needs"):
        api.stimuli({"images": images, "procedure": {aid: True}}, tmp_path / "s")
