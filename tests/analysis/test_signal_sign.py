"""A described signal of the wrong sign is refused, and images with no effect are not."""

import numpy as np
import pytest
from scipy import ndimage

from readerlab import api
from readerlab.analysis.observers import ChannelizedHotelling, Hotelling, Ideal, NonPrewhitening, Scanning
from readerlab.core.errors import InputError

KINDS = [Hotelling, ChannelizedHotelling, NonPrewhitening]


def signal_model(**keys):
    return api.ImageModel.of({"image": {"size": 16}, "signal": {"sigma": 1.5} | keys}).signal


def texture(count, rng):
    smooth = ndimage.gaussian_filter(rng.normal(size=(count, 16, 16)), (0, 2, 2), mode="wrap")
    return 100 + 30 * smooth + rng.normal(0, 5, smooth.shape)


def with_signals(signal, pairs):
    rng = np.random.default_rng(0)
    X, y = texture(2 * pairs, rng), np.tile([1, 0], pairs)
    X[y == 1] += [signal.render(signal.draw(rng)) for _ in range(pairs)]
    return X, y


@pytest.mark.parametrize("kind", KINDS)
def test_a_template_of_the_wrong_sign_is_refused(kind):
    X, y = with_signals(signal_model(amplitude=-12), 60)
    bright = signal_model().render()
    with pytest.raises(InputError, match="opposite of the signal"):
        kind(signal=bright).fit(X, y)
    assert kind(signal=-bright).fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_a_search_of_the_wrong_sign_is_refused(kind):
    anywhere = {"x": {"uniform": [4, 11]}, "y": {"uniform": [4, 11]}}
    dark = signal_model(amplitude=-25, **anywhere)
    X, y = with_signals(dark, 60)
    with pytest.raises(InputError, match="opposite of the signal"):
        Scanning(kind(), signal_model(**anywhere)).fit(X, y)
    assert Scanning(kind(), dark).fit(X, y).score(X, y) > 0.85


def test_an_ideal_search_of_imported_images_with_the_wrong_sign_is_refused():
    def ideal(amplitude):
        signal = {"sigma": 1.5, "amplitude": amplitude, "x": {"uniform": [4, 11]}}
        protocol = {"image": {"size": 16}, "images": {"present": "a", "absent": "b"}, "signal": signal}
        return Ideal(api.ImageModel.of(protocol), method="gaussian")

    X, y = with_signals(signal_model(amplitude=-25, x={"uniform": [4, 11]}), 60)
    with pytest.raises(InputError, match="opposite of the signal"):
        ideal(1).fit(X, y)
    assert ideal(-1).fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("slices", [1, 10])
def test_images_with_no_effect_are_scored_even_by_an_overfitted_template(slices):
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(20), slices)
    observer, y = Hotelling(signal_model().render(), shrinkage=1e-6), patients % 2
    aucs = []
    for _ in range(20):
        X = texture(20, rng)[patients] + rng.normal(size=(len(y), 16, 16))
        aucs.append(observer.fit(X, y, patients).score(texture(200, rng), np.arange(200) % 2))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.03)


def notes_on_dark_signals(folder, patients, kinds, **signal):
    X, y = with_signals(signal_model(amplitude=-12), 30)
    np.save(folder / "images.npy", X.astype(np.float32))
    rows = [f"images.npy,{number},{label},P{number // 2 % patients}" for number, label in enumerate(y)]
    (folder / "images.csv").write_text("\n".join(["file,slice,truth,patient", *rows]))
    protocol = {
        "images": {"manifest": str(folder / "images.csv")},
        "signal": {"sigma": 1.5} | signal,
        "observers": {kind: {"kind": kind} for kind in kinds} | {"svc": {"kind": "sklearn", "classifier": "SVC"}},
    }
    return api.observe(api.stimuli(protocol, folder / "study", workers=1), workers=1).notes


def test_a_study_names_each_observer_that_was_told_the_wrong_sign(tmp_path):
    notes = notes_on_dark_signals(tmp_path, 30, ["ideal", "hotelling", "cho", "npw"])
    assert sum("opposite of the signal" in note for note in notes) == 4


def test_too_few_patients_for_a_refusal_give_a_note(tmp_path):
    notes = notes_on_dark_signals(tmp_path, 3, ["npw"])
    assert sum("below chance" in note for note in notes) == 1
