import pytest

from readerlab import api
from readerlab.protocols.catalogue import ready_path
from support import read

CT = "ct-files"
"""It needs images, and is run with the window's tests."""


@pytest.mark.parametrize("name", sorted(set(api.ready_made()) - {CT}))
def test_each_is_read_simulated_and_reported(tmp_path, name):
    table = api.load_protocol(ready_path(name)).table
    if name == "texture":  # Learning has tests of its own, and is slow.
        table["observers"]["ideal"]["training_steps"] = 0
    study = api.stimuli(table | {"task": table["task"] | {"trials": 30}}, tmp_path / "study", workers=1)
    api.simulate(study, 3)
    page = api.report(study, workers=1).read_text()
    assert all(f"<td>{observer}</td>" in page for observer in table["observers"])
    assert "Fitted observers" in page
    assert 0.55 < api.score(study).results.query("measure == 'pc' and reader.isna()").estimate.mean() < 0.95
    welcome = read(study, "R1", trials=2)[0]
    assert "costs" in welcome["body"]
    assert api.score(study).get("pc", reader="R1").estimate == 1
