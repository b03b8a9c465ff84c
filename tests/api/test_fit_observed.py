"""The readers' own scores beside a fit's predictions, and asking `fit` and `observe` for some measures only."""

import pandas as pd
import pytest

from readerlab import api
from support import small

NUMBERS = ["estimate", "low", "high"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    signal = {"amplitude": 12, "sigma": 2, "x": {"uniform": [8, 24]}}
    tables = {"task": {"trials": 100, "estimate": ["x"]}, "observers": {"npw": "npw"}}
    study = api.stimuli(small(signal=signal, **tables), tmp_path_factory.mktemp("observed") / "s")
    api.simulate(study, 2)
    return study


def test_observed_scores_are_those_of_score(study):
    fitted, scored = api.fit(study, measure=["observed", "predicted_pc"]), api.score(study)
    assert set(fitted.results.measure) == {"observed_pc", "observed_common_area", "predicted_pc"}
    for name in ("pc", "common_area"):
        assert fitted.get(f"observed_{name}")[NUMBERS].tolist() == scored.get(name)[NUMBERS].tolist()


def test_a_table_of_one_readers_trials_or_of_totals_has_its_own_score(study):
    trials = api.response_table(study).query("reader == 'simulated-2'")[["reader", "case", "correct"]]
    assert api.fit(study, trials=trials).get("observed_pc").estimate == pytest.approx(trials.correct.mean())
    totals = pd.DataFrame({"condition": ["default"], "pc": [0.8], "n_trials": [100]})
    wilson = [0.8, 0.7112, 0.8666]
    assert api.fit(study, trials=totals).get("observed_pc")[NUMBERS].tolist() == pytest.approx(wilson, abs=1e-4)


def test_observe_gives_the_measures_named(study):
    assert set(api.observe(study, measure="auc, PC").results.measure) == {"auc", "pc"}
