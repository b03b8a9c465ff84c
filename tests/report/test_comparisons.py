"""What the terminal says of ties, references and margins, and which notes go with it."""

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.analysis.results import Results
from readerlab.report.terminal import printed_notes
from readerlab.report.wording import ShownEstimate
from support import small


def ratings(**separations):
    rng = np.random.default_rng(0)
    names = ["reader", "condition", "case"]
    table = pd.MultiIndex.from_product([list("ABCDE"), separations, range(120)], names=names).to_frame(index=False)
    table["truth"] = table["case"] % 2
    score = table["truth"] * table["condition"].map(separations) + rng.normal(size=len(table))
    return table.assign(score=1 + np.digitize(score, [-0.5, 0.3, 1.1, 1.9]))


def answer(results):
    return " ".join(api.summary(results).split("\n\n")[0].split())


@pytest.fixture(scope="module")
def easy(tmp_path_factory):
    protocol = small(
        signal={"amplitude": 60, "sigma": 2},
        task={"trials": 30},
        conditions={"full": {"noise": {"sigma": 10}}, "half": {"noise": {"sigma": 20}}},
        observers={"ideal": "ideal", "npw": "npw"},
    )
    return api.stimuli(protocol, tmp_path_factory.mktemp("easy") / "s", workers=1)


def test_models_at_the_ceiling_are_ranked_by_dprime(easy, text_of, figures):
    said = answer(api.observe(easy))
    assert said.startswith("The ROC area is too near its ceiling of 1 to rank by. For ideal, by d′, full was better")
    assert "d′: The separation" in text_of(easy, "")


def test_a_tie_has_no_winner(easy):
    for results in (api.observe(easy, measure="auc"), api.score(easy, margin=0.2)):
        assert "did not clearly differ" in answer(results)
        assert "came first" not in answer(results)
        assert answer(results).endswith("leave little room for a difference to show.")


@pytest.mark.parametrize(
    ("areas", "words"),
    [
        ({"m": [0.8], "n": [0.8], "o": [0.7]}, "Of the 3 models, m and n tied for the highest"),
        ({"m": [0.8, 0.8, 0.7], "n": [0.8, 0.7, 0.7]}, "a and b tied as the best of 3 conditions, at 0.80."),
        ({"m": [0.8, 0.8, 0.8]}, "all 3 conditions tied, at 0.80 (0.60 to 0.90)."),
        ({"m": [0.8, 0.7, 0.7], "n": [0.8, 0.8, 0.7]}, "It tied with another condition for n."),
    ],
)
def test_equal_scores_are_said_to_tie(areas, words):
    about = {"measure": "auc", "kind": "observer", "low": 0.6, "high": 0.9}
    rows = [
        about | {"reader": model, "condition": condition, "estimate": area}
        for model, own in areas.items()
        for condition, area in zip("abc", own, strict=False)
    ]
    results = Results.of(rows, [], [])
    results.headline = ["auc"]
    assert words in answer(results)
    assert "came first" not in answer(results)


def test_each_condition_is_set_against_the_reference():
    results = api.score(ratings(FBP=1, IR=1, DL=2.2), reference="FBP")
    lead = ShownEstimate.of(results.differences.query("measure == 'auc' and a == 'DL'").iloc[0])
    assert "IR and FBP did not clearly differ" in answer(results)
    assert f"DL was better than FBP, by {lead}" in answer(results)
    assert "IR − FBP" in api.summary(results)
    many = api.score(ratings(a=1.2, b=1.2, c=2.6, d=2.6, e=0), reference="a")
    assert answer(many).endswith("Of the 4 that were compared with a, 2 did clearly better, and 1 clearly worse.")


def test_a_reader_who_is_the_reference_is_compared_and_marked():
    table = ratings(x=1, y=1)
    table.loc[(table.reader == "A") & (table.condition == "x") & (table.truth == 1), "score"] = 5
    results = api.score(table, reference="A", margin=0.02)
    assert "A was clearly better than the readers' mean in x, and not clearly different from the" in answer(results)
    assert "A was shown to be non-inferior to the readers' mean in x" in answer(results)
    assert "and the readers' mean to A in no condition" in answer(results)
    assert api.summary(results).count(" A * ") == 2
    assert "* Not in the mean." in api.summary(results)


@pytest.mark.parametrize("names", [("FBP", "IR", "DL"), [f"reconstruction {n} with a sharp kernel" for n in "ABC"]])
@pytest.mark.parametrize("everything", [False, True])
def test_every_test_of_a_margin_is_shown_and_explained_within_the_line(names, everything):
    results = api.score(
        ratings(**dict(zip(names, [1, 1.2, 2], strict=True))), reference=names[0], margin=0.05, cutoff=3
    )
    printed = api.summary(results, everything)
    differences = printed[printed.index("comparison") :]
    assert max(map(len, (differences if everything else printed).splitlines())) <= 100
    assert all(words in differences for words in ("ROC area", "sensitivity", "specificity", "p, first not worse: "))


def test_shared_decimals_leave_an_interval_its_ends():
    ends = [(23.7, 19.3, 28.2)] * 3 + [(2.9, 1.9, 4.5), (2.7, 2.1, 3.3)]
    rows = [{"measure": "dprime", "estimate": estimate, "low": low, "high": high} for estimate, low, high in ends]
    assert list(map(str, ShownEstimate.of_each(rows)))[2:] == ["24 (19 to 28)", "2.9 (1.9 to 4.5)", "2.7 (2.1 to 3.3)"]


@pytest.mark.parametrize("has_costs", [False, True])
def test_notes_on_dprime_and_efficiency_go_with_those_columns(tmp_path, has_costs):
    protocol = small(
        signal={"amplitude": {"uniform": [30, 40]}, "sigma": 2},
        task={"trials": 20, "estimate": ["amplitude"] if has_costs else []},
        observers={"ideal": "ideal", "npw": "npw"},
        **({"costs": {"kind": "quadratic"}} if has_costs else {}),
    )
    study = api.stimuli(protocol, tmp_path / "s", workers=1)
    api.simulate(study, 4)
    api.observe(study)
    results = api.score(study)
    asides = [note for note in results.notes if note.startswith(("A score of 0 or 1", "No efficiency", "Where "))]
    assert len(asides) >= 2
    assert ("d′" in api.summary(results)) != has_costs
    assert printed_notes(results) == [note for note in results.notes if not (has_costs and note in asides)]
    assert printed_notes(results, everything=True) == results.notes
