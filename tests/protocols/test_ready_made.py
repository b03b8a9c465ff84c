import pytest

from readerlab import api
from readerlab.experiment.sitting import open_sitting
from readerlab.experiment.window.layout import choose_layout
from readerlab.protocols.catalogue import ready_path
from support import read

CT = "ct-files"
"""It needs images, and is run with the window's tests."""


@pytest.mark.parametrize("name", sorted(set(api.ready_made()) - {CT}))
@pytest.mark.renders("svg")
def test_each_is_read_simulated_and_reported(tmp_path, monkeypatch, name):
    # A search's external SD is measured three times here, and has tests of its own.
    monkeypatch.setattr("readerlab.api.observing.linear._MOST_CALIBRATION_PAIRS", 50)
    table = api.load_protocol(ready_path(name)).table
    if name == "texture":  # Learning has tests of its own, and is slow.
        table["observers"]["ideal"]["training_steps"] = 0
    study = api.stimuli(table | {"task": table["task"] | {"trials": 30}}, tmp_path / "study", workers=1)
    api.simulate(study, 3)
    page = api.report(study, workers=1).read_text()
    assert all(f">{observer}</td>" in page for observer in table["observers"])
    is_free = study.protocol.task.has_free_marks
    assert is_free or "Fitted observers" in page
    measure = "wafroc" if is_free else "pc"
    means = api.score(study, measure=measure).results.query("reader.isna()")
    # Nobody can judge the contrast of a spot that they can't see, so those studies make the choice an easy one.
    low, high = (0.9, 1) if "amplitude" in study.protocol.task.estimate else (0.55, 0.95)
    assert low < means.estimate.mean() < high
    screens = read(study, "R1", trials=2)
    assert "cost" in screens[0]["body"]
    assert screens[1]["title"] == "Practice"
    assert any(screen["kind"] == "feedback" for screen in screens)
    assert is_free or api.score(study).get("pc", reader="R1").estimate == 1
    with open_sitting(study, "R1") as sitting:
        assert all(choose_layout((1366, 768), each).scale.factor > 0.8 for each in sitting.arrangements())
