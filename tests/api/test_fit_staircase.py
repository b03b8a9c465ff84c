"""From imported images and a table of staircase trials to a reader's noise and template: a person's, and a twin's."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from support import ROOT, expected, shared, small

NOISE_SD = 22
OFFSETS = np.indices((31, 31)) - 15
BLOB = np.exp(-np.sum(OFFSETS**2, axis=0) / (2 * 2.1**2))
WIDE_BLOB = np.exp(-np.sum(OFFSETS**2, axis=0) / (2 * 4.0**2))


def manual_protocol():
    return re.search(r"```toml\n(# blob.toml\n.*?)```", (ROOT / "docs/fit-a-cho.md").read_text("utf-8"), re.DOTALL)[1]


def make_study(folder, protocol=None):
    (folder / "blob.toml").write_text(protocol or manual_protocol())
    return api.stimuli(folder / "blob.toml", folder / "study", workers=1)


def staircase(folder, template, internal_noise, absent_sign=-1, trials=3000):
    """A simulated reader on a two-down, one-up staircase, between a white blob and a black one or none."""
    rng = np.random.default_rng(1)
    images = NOISE_SD * rng.standard_normal((trials, 2, 31, 31))
    unit = template / np.linalg.norm(template)
    level, rights, rows = 0.4, 0, []
    for case, pair in enumerate(images, 1):
        pair += 100 * level * BLOB * np.array([1, absent_sign])[:, None, None]
        ratings = np.tensordot(pair, unit) + internal_noise * NOISE_SD * rng.standard_normal(2)
        correct = ratings[0] > ratings[1]
        rows.append({"reader": "R", "case": case, "level": level, "correct": int(correct)})
        rights = rights + 1 if correct else 0
        if case % 125 == 0:
            level = 0.4  # A new block starts easy, as the person's did.
        elif not correct:
            level *= 1.3
        elif rights % 2 == 0:
            level /= 1.3
    np.savez(folder / "images.npz", present=images[:, 0].astype("f4"), absent=images[:, 1].astype("f4"))
    return pd.DataFrame(rows)


def correlation(first, second):
    return np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second))


def test_a_persons_noise_and_template(tmp_path):
    reference = expected("data/human/blob/expected.json")
    signal, rings = reference["signal_as_template"], reference["thirteen_rings"]
    shutil.copy(shared("data/human/blob/images.npz"), tmp_path)
    study, trials = make_study(tmp_path), shared("data/human/blob/trials.csv")
    results = api.fit(study, trials=trials)

    merits = {merit.name: merit for merit in results.merits}
    assert merits["signal"].internal_noise == pytest.approx(signal["internal_noise"], rel=0.02)
    assert merits["signal"].log_likelihood == pytest.approx(signal["log_likelihood"], abs=0.5)
    assert merits["free radial template"].log_likelihood == pytest.approx(rings["log_likelihood"], abs=0.1)
    assert "much less well than a free radial template: on held-out trials" in " ".join(results.notes)
    assert "their log likelihoods are -1,337 and -1,344 against -1,233" in " ".join(results.notes)

    templates = results.templates["default"]
    ring_of_pixel = np.rint(np.hypot(*OFFSETS))
    weights = [templates.radial[ring_of_pixel == r].sum() / np.sqrt(np.sum(ring_of_pixel == r)) for r in range(13)]
    assert correlation(weights, rings["weights"]) > 0.9999
    assert correlation(templates.together.classification_image, templates.radial) > 0.5

    page = api.report(study, trials=trials, workers=1).read_text("utf-8")
    assert "log likelihoods are -1,337 and -1,344 against -1,233" in page
    assert "classification image" in page


@pytest.mark.parametrize("absent_sign", [-1, 0])
def test_a_changing_contrast_is_not_external_noise(tmp_path, absent_sign):
    trials = staircase(tmp_path, BLOB, internal_noise=1.0, absent_sign=absent_sign)
    results = api.fit(make_study(tmp_path), trials=trials, observers=["signal"])
    noise = results.get("internal_noise")
    assert noise.low < 1.0 < noise.high < 1.2
    assert results.free_template.better_than == ()
    assert results.get("predicted_pc", reader="signal").estimate == pytest.approx(trials.correct.mean(), abs=0.015)

    # The same number in a protocol gives an observer that is as good as the reader.
    observer = {"kind": "npw", "internal_noise": float(noise.estimate)}
    observed = api.observe(tmp_path / "study", protocol=small(observers={"twin": observer}), workers=1)
    assert observed.get("pc", reader="twin").estimate == pytest.approx(trials.correct.mean(), abs=0.015)


def test_a_wider_template_than_the_signal_is_found(tmp_path):
    trials = staircase(tmp_path, WIDE_BLOB, internal_noise=0.8)
    results = api.fit(make_study(tmp_path), trials=trials, observers=["signal"])
    assert results.free_template.better_than == ("signal",)
    assert "much less well" in results.free_template.sentence
    templates = results.templates["default"]
    assert correlation(templates.radial, WIDE_BLOB) > 0.97
    picture = templates.together.classification_image
    assert correlation(picture, WIDE_BLOB) > correlation(picture, BLOB) > 0.4


def test_a_random_amplitude_is_not_external_noise_in_generated_images(tmp_path):
    signal = {"sigma": 2, "amplitude": {"uniform": [0, 14]}}
    observers = {"npw": {"kind": "npw", "internal_noise": 1.0}}
    study = api.stimuli(small(signal=signal, task={"trials": 4000}, observers=observers), tmp_path / "s", workers=1)
    template = api.ImageModel.of(study.protocol).signal.render({"amplitude": 1.0})
    ratings = np.tensordot(study.images(), template / np.linalg.norm(template))
    ratings += 10 * np.random.default_rng(0).standard_normal(ratings.shape)
    trials = pd.DataFrame({"reader": "R", "case": np.arange(1, 4001), "correct": ratings[:, 0] > ratings[:, 1]})
    noise = api.fit(study, trials=trials).get("internal_noise")
    assert noise.low < 1.0 < noise.high < 1.2
    observed = api.observe(study, workers=1).get("pc", reader="npw").estimate
    assert observed == pytest.approx(trials.correct.mean(), abs=0.015)


def test_trials_in_file_order_are_refused_against_pairs_made_at_random(tmp_path):
    trials = staircase(tmp_path, BLOB, internal_noise=1.0, trials=400)
    study = make_study(tmp_path, manual_protocol().replace('pairing = "order"\n', ""))
    with pytest.raises(api.InputError, match='pairing = "order"'):
        api.fit(study, trials=trials)
    assert not (study.path / "fits").exists()

    api.simulate(study, 1)
    own_table = api.response_table(study)
    assert not any("paired at random" in note for note in api.fit(study, trials=own_table).notes)
    assert any("paired at random" in note for note in api.fit(study, trials=own_table.assign(reader="X")).notes)


def test_a_fit_to_misnumbered_cases_says_so_and_gives_nothing(tmp_path):
    trials = staircase(tmp_path, BLOB, internal_noise=1.0, trials=1000)
    shuffled = trials.assign(case=np.random.default_rng(0).permutation(trials.case))
    results = api.fit(make_study(tmp_path), trials=shuffled)
    assert results.best is None
    assert not results.verdict.beaten
    assert "don't show that the likeliest" in str(results.verdict)
    assert not any("clearly" in note for note in results.notes)
    assert np.isnan(results.get("internal_noise").estimate)
    assert not results.files
