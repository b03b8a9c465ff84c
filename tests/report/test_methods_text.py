"""The methods text says what happened."""

import re

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.study.responses import readers_of
from support import read, small


def choices(reader, cases, **columns):
    return pd.DataFrame({"reader": reader, "case": cases, "correct": [int(case % 4 > 0) for case in cases], **columns})


def test_a_split_plot_counts_each_readers_own_share_and_repeats(tmp_path, text_of):
    protocol = small(task={"trials": 20}, procedure={"split_plot": 2, "repeats": 0.2}, observers={"npw": "npw"})
    study = api.stimuli(protocol, tmp_path / "s")
    api.simulate(study, 4)
    text = text_of(study, "Methods")
    assert "Each of 4 simulated readers made 10 forced choices" in text
    assert "split-plot design, the cases were divided into 2 shares" in text
    assert "Together they read 20 different cases" in text
    assert "Each reader also made 2 repeated readings in all" in text


def test_people_are_told_from_simulated_and_unfinished_readers(tmp_path, text_of):
    study = api.stimuli(small(procedure={"practice": {"trials": 3}}), tmp_path / "s")
    api.simulate(study, 3)
    read(study, "R1")
    read(study, "R2")
    read(study, "R3", trials=1)
    text = text_of(study, "Methods")
    assert "Each of 2 readers made 12 forced choices" in text
    assert "3 simulated readers had no part in any mean" in text
    assert "R3 had read 1 of 12 planned trials, and was left out" in text
    assert "3 practice trials" in text


def test_a_model_in_a_table_is_not_a_reader(text_of):
    people = [choices(name, range(16), reader_kind="human") for name in "AB"]
    text = text_of(pd.concat([*people, choices("cad", range(16), reader_kind="observer")]), "Methods")
    assert "Each of 2 readers made 16 forced choices." in text
    assert "responses of cad were taken as fixed, and are in no mean" in text


def test_conditions_with_their_own_readers_are_said_to_have_them(text_of):
    groups = {"R1": "plain", "R2": "plain", "R3": "plain", "R4": "aided"}
    table = pd.concat([choices(reader, range(16), condition=condition) for reader, condition in groups.items()])
    text = text_of(table, "Methods")
    assert "Each condition had its own group of readers." in text
    assert "The means are those of 3 readers in plain; and of 1 reader in aided." in text


def test_every_named_condition_is_described(tmp_path, text_of):
    conditions = {f"dose-{number}": {"noise": {"sigma": 100 + number}} for number in range(15)}
    study = api.stimuli(small(task={"trials": 4}, conditions=conditions, observers={"npw": "npw"}), tmp_path / "s")
    text = text_of(study, "Methods")
    assert "The added noise was white and Gaussian with an SD of 100 in dose-0, 101 in dose-1, " in text
    assert all(f"{100 + number} in dose-{number}" in text for number in range(15))
    assert text.count("The signal was") == 1


def test_a_sweep_is_given_by_its_factors(tmp_path, text_of):
    sweep = {"signal.amplitude": [1, 2, 3, 4, 5], "signal.sigma": [1, 2, 3]}
    study = api.stimuli(small(task={"trials": 4}, sweep=sweep, observers={"npw": "npw"}), tmp_path / "s")
    assert (
        "The 15 conditions were all combinations of signal amplitude (1, 2, 3, 4 and 5) and signal sigma (1, 2 and 3)."
        in text_of(study, "Methods")
    )


def test_scanned_images_have_patients_and_share_no_draws(tmp_path, text_of):
    rng = np.random.default_rng(0)
    conditions = {}
    for dose in ("high", "low"):
        for kind in ("present", "absent"):
            (tmp_path / dose / kind).mkdir(parents=True)
            for patient in range(3):
                np.save(tmp_path / dose / kind / f"{kind}{patient}.npy", rng.normal(size=(4, 16, 16)))
        files = {kind: str(tmp_path / dose / kind) for kind in ("present", "absent")}
        conditions[dose] = {"images": files | {"group": "file"}}
    study = api.stimuli({"conditions": conditions}, tmp_path / "s")
    read(study, "R1")
    text = text_of(study, "Methods")
    assert "In each condition, the 24 images came from 6 patients, and were put into 12 trials at random" in text
    assert "random draws" not in text


@pytest.mark.parametrize(
    ("changes", "claim"),
    [
        ({}, "All random draws were independent between conditions."),
        ({"share": ["noise"]}, "the same random draws for its noise in every condition"),
        ({"background": {"kind": "lumpy", "count": 5}}, "the same random draws for its background in every condition"),
    ],
)
def test_only_draws_that_are_made_are_shared(tmp_path, text_of, changes, claim):
    conditions = {"a": {}, "b": {"signal": {"amplitude": 3}}}
    study = api.stimuli(small(conditions=conditions, observers={"npw": "npw"}, **changes), tmp_path / "s")
    assert claim in text_of(study, "Methods")


@pytest.mark.parametrize(("kind", "viewing"), [("forced-choice", "30 frames"), ("rating", "unlimited")])
def test_the_viewing_time_is_the_one_that_readers_had(tmp_path, text_of, kind, viewing):
    study = api.stimuli(small(task={"kind": kind, "trials": 4, "presentation": "intervals"}), tmp_path / "s")
    read(study, "R1")
    assert viewing in text_of(study, "Methods")


def test_the_stations_are_those_of_the_sittings(tmp_path, text_of):
    study = api.stimuli(small(), tmp_path / "s")
    read(study, "R1")
    readers_of(study)["R1"].begin_sitting({"window": [1920, 1080], "refresh_hz": 143.9, "calibration": "gsdf"})
    assert "1920 by 1080 pixels on a screen at 144 Hz that was calibrated to the DICOM" in text_of(study, "Methods")


def test_simulated_readers_keep_the_settings_that_made_them(tmp_path, text_of):
    study = api.stimuli(small(simulation={"internal_noise": 0.75}), tmp_path / "s")
    api.simulate(study, 2)
    study = api.stimuli(small(simulation={"internal_noise": 3.5}), study.path)
    assert "was log-normal over readers, with a median of 0.75 and" in text_of(study, "Methods")


def test_observers_come_with_their_channels_and_training_in_prose(tmp_path, text_of):
    cho = {"kind": "cho", "count": 4, "width": 6, "training": 30, "internal_noise": 0.5}
    study = api.stimuli(small(observers={"mine": cho, "npw": "npw"}), tmp_path / "s")
    text = text_of(study, "Methods")
    assert "'mine' was a channelized Hotelling observer with Laguerre-Gauss channels" in text
    assert "It had 4 channels of width 6 pixels (Gallas and Barrett 2003)." in text
    assert "It was trained on 60 separate images and had internal noise of 0.5" in text
    assert "used the images' exact statistics" in text
    assert not re.search(r"[\[\]{}_]", text)


def test_each_interval_is_credited_to_its_own_method(text_of):
    alone = text_of(choices("A", range(40)), "Methods")
    assert "Wilson" in alone
    assert "Obuchowski" not in alone
    panel = pd.concat([choices(f"R{n}", range(40)).assign(correct=np.arange(40) % n > 0) for n in (3, 4, 5)])
    assert "Obuchowski" in text_of(panel, "Methods")
    assert "Obuchowski" not in text_of(panel, "Methods", method="ustat")


def test_blank_rows_in_a_studys_table_keep_a_reader_out_of_the_means(tmp_path, text_of):
    conditions = {"a": {}, "b": {"noise": {"sigma": 12}}}
    study = api.stimuli(small(task={"trials": 40}, conditions=conditions, observers={"npw": "npw"}), tmp_path / "s")
    api.simulate(study, 3)
    table = api.response_table(study)[["reader", "condition", "case", "correct"]]
    table["reader"] = table.reader.astype(str).str.replace("simulated-", "R")
    table["correct"] = table.correct.where((table.reader != "R3") | (table.condition == "a"))
    assert "Each of 2 readers made 40 forced choices" in text_of(study, "Methods", trials=table)
    fits = api.fit(study, trials=table, save=False)
    assert any(note.startswith("R3 has answered too few cases") for note in fits.notes)


def test_a_phantom_study_is_given_by_its_factors(tmp_path, text_of):
    rng = np.random.default_rng(0)
    for name in ("10-present", "10-absent", "50-present", "50-absent"):
        np.save(tmp_path / f"{name}.npy", rng.normal(size=(6, 16, 32)))
    images = {kind: tmp_path / f"{{dose}}-{kind}.npy" for kind in ("present", "absent")}
    regions = [{"name": "left", "x": 8, "y": 8, "radius": 2}, {"name": "right", "x": 24, "y": 8, "radius": 3}]
    protocol = {"image": {"size": 11}, "signal": {"shape": "disk"}, "observers": {"npw": "npw"}}
    protocol["images"] = images | {"region_factor": "insert", "regions": regions}
    protocol["conditions"] = {
        "a": {"factors": {"recon": "plain"}},
        "b": {"factors": {"recon": "smooth"}, "process": [{"kind": "median"}]},
    }
    text = text_of(api.stimuli(protocol, tmp_path / "s"), "Methods")
    assert "combinations of recon (plain and smooth), dose (10 and 50) and insert (left and right)." in text
    assert "In the conditions whose recon was smooth, the images were then processed" in text


def test_channels_and_eye_filters_can_be_rebuilt_from_the_text(tmp_path, text_of):
    observers = {
        "dog": {"kind": "cho", "channels": "sparse-dog", "first_index": 0, "scale": 0.5},
        "gabor": {"kind": "cho", "channels": "gabor", "count": 20},
        "eye": {"kind": "npw", "eye_peak": 4},
    }
    display = {"zoom": 2, "pixel_pitch_mm": 0.2, "viewing_distance_mm": 600}
    text = text_of(api.stimuli(small(observers=observers, display=display), tmp_path / "s"), "Methods")
    assert "3 channels, with σ₀ = 0.015 cycles per pixel, α = 2, Q = 2 and j = 0 to 2" in text
    assert "stretched in space by a factor of 0.5" in text
    assert "20 channels, in octave bands from 1/16 to 1/4 cycle per pixel" in text
    assert f"(Burgess 1994), with {600 * np.pi / 180 / 0.4:.3g} image pixels to a degree" in text


def test_conditions_that_differ_in_one_number_share_a_sentence(tmp_path, text_of):
    conditions = {"faint, as in life": {"signal": {"amplitude": 3}}, "b": {"signal": {"amplitude": 4.5}}}
    study = api.stimuli(small(conditions=conditions, observers={"npw": "npw"}), tmp_path / "s")
    assert "a peak amplitude of 3 (in 'faint, as in life') or 4.5 (in b) and an SD" in text_of(study, "Methods")


@pytest.mark.parametrize(("display", "words"), [({}, "an assumed"), ({"viewing_distance_mm": 500}, "a nominal")])
def test_a_default_viewing_distance_is_not_passed_off_as_known(tmp_path, text_of, display, words):
    study = api.stimuli(small(display=display), tmp_path / "s")
    read(study, "R1")
    assert f"at {words} viewing distance of 500 mm" in text_of(study, "Methods")


def test_the_references_are_exactly_the_works_that_the_text_cites(tmp_path, text_of):
    background = {"kind": "lumpy", "count": 5}
    study = api.stimuli(small(background=background, observers={"cho": "cho"}), tmp_path / "s")
    api.simulate(study, 3)
    text_of(study, "Methods")
    text, references = (tmp_path / "part" / "methods.txt").read_text("utf-8").split("\n\nReferences\n\n")
    cited = set(re.findall(r"\(([A-Z]\w+)[^()]* (\d{4})\)", text))
    listed = {(work.split()[0], re.search(r" (\d{4})[;.]", work)[1]) for work in references.split("\n\n")}
    assert {("Rolland", "1992"), ("Myers", "1987"), ("Hillis", "2007")} <= cited == listed


def test_cost_formulas_have_symbols(tmp_path, text_of):
    costs = {"kind": "expression", "false_negative": "true_sigma", "false_positive": "estimate_sigma / 4"}
    costs["true_positive"] = "abs(estimate_sigma - true_sigma)"
    signal = {"sigma": {"uniform": [1, 2]}, "amplitude": 10}
    protocol = small(signal=signal, task={"trials": 6, "estimate": ["sigma"]}, costs=costs, observers={"npw": "npw"})
    text = text_of(api.stimuli(protocol, tmp_path / "s"), "Methods")
    assert "costs v / 4" in text
    assert "Here u is the true size and v is the estimated size." in text


def test_each_measures_interval_is_named_only_for_those_who_had_it(tmp_path, text_of, figures):
    signal = {"shape": "ellipse", "amplitude": 3, "radius": 6, "angle": {"uniform": [0, 180]}}
    protocol = small(signal=signal, task={"trials": 30, "estimate": ["angle"]}, costs={"kind": "quadratic"})
    study = api.stimuli(protocol, tmp_path / "s")
    api.simulate(study, readers=3)
    rows = api.score(study, measure="bias").results
    assert "wilson" not in set(rows.interval[rows.reader.isna()])
    assert set(rows.interval[rows.reader.notna()]) == {"wilson"}
    claims = re.findall(r"Score intervals \(Wilson[^.]*the biases", text_of(study, "Methods"))
    assert len(claims) == 1
    assert re.search(r"in single observers for [^;]*the biases$", claims[0])
