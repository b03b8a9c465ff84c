"""Forced choices in other programs' tables: which column is the score, and among how many alternatives.

The files in `saved-tables` are synthetic.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from readerlab import api
from readerlab.analysis.measures.psychometric import psychometric
from readerlab.study.tables.reading import read_table

SAVED = Path(__file__).parent / "saved-tables"


def builder_file(name, reader="a"):
    return pd.read_csv(SAVED / f"builder-column-{name}" / f"{reader}.csv")


@pytest.mark.parametrize("name", ["correct", "position", "response"])
def test_a_conditions_column_never_replaces_builders_score(name):
    assert api.score(SAVED / f"builder-column-{name}").get("pc").estimate == pytest.approx(47 / 60)


@pytest.mark.parametrize("name", ["correct", "response"])
def test_without_corr_builders_keys_are_the_response(name):
    raw = builder_file(name)
    unscored = raw.drop(columns=["key_resp.corr", "trials.key_resp.corr"])
    assert read_table(unscored).frame.correct.tolist() == raw["key_resp.corr"].tolist()
    with pytest.raises(api.InputError, match="no component scored the trials"):
        read_table(unscored.drop(columns="corrAns"))


def test_conditions_written_last_are_not_the_score_either():
    def online(name):
        raw = builder_file(name).drop(columns=["key_resp.corr", "trials.key_resp.corr"])
        return raw[[*raw.columns[3:], *raw.columns[:3]]]

    assert read_table(online("response")).frame.correct.tolist() == builder_file("response")["key_resp.corr"].tolist()
    with pytest.raises(api.InputError, match=r"'correct' disagrees with key_resp.keys .* correct=ignore"):
        read_table(online("correct"))
    scores = read_table(online("correct"), {"correct": "ignore"}).frame.correct
    assert scores.tolist() == builder_file("correct")["key_resp.corr"].tolist()


def with_conditions(raw, online=False, **columns):
    """A Builder file with more columns in its conditions file, each given as a function of the row there."""
    added = pd.DataFrame({name: value(raw["trials.thisIndex"]) for name, value in columns.items()})
    return pd.concat([raw, added] if online else [added, raw], axis=1)


@pytest.mark.parametrize("online", [False, True])
def test_a_conditions_column_never_replaces_the_right_answer(online):
    raw = builder_file("position")
    unscored = raw.drop(columns=["key_resp.corr", "trials.key_resp.corr"])
    table = with_conditions(unscored, online, answer=lambda row: np.where(row % 4 < 2, "left", "right"))
    assert read_table(table).frame.correct.tolist() == raw["key_resp.corr"].tolist()


def test_a_conditions_files_ratings_are_not_the_readers():
    raw = builder_file("position")
    listed = {"truth": lambda row: row % 2, "rating": lambda row: row % 5}
    assert api.score(with_conditions(raw, **listed)).get("pc").estimate == pytest.approx(raw["key_resp.corr"].mean())
    assert "present_rating" not in read_table(with_conditions(raw, present_rating=lambda row: row % 5)).frame
    online = with_conditions(raw, online=True, **listed)
    with pytest.raises(api.InputError, match=r"add --column score=rating. If not, add --column rating=ignore"):
        read_table(online)
    assert read_table(online, {"rating": "ignore"}).shape == "trials"
    assert read_table(online.assign(**{"slider.response": online.rating})).shape == "ratings"


def test_a_rating_that_code_stored_is_the_readers():
    table = with_conditions(builder_file("position"), truth=lambda row: row % 2)
    table["key_resp.keys"] = table["trials.key_resp.keys"] = "space"
    table.insert(table.columns.get_loc("key_resp.keys"), "rating", table.truth + 3)
    assert api.score(table).get("auc").estimate == 1


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("readers", ["a", "abc"])
def test_a_conditions_files_subject_is_the_patient(tmp_path, readers, online):
    for reader in readers:
        table = with_conditions(builder_file("position", reader), online, subject=lambda row: row // 4)
        table.to_csv(tmp_path / f"{reader}.csv", index=False)
    counts = read_table(tmp_path).counts
    assert (counts.readers, counts.patients) == (len(readers), 10)


def test_a_conditions_files_radiologist_is_not_the_reader():
    table = with_conditions(builder_file("position"), radiologist=lambda row: row // 20)
    assert set(read_table(table).frame.reader) == {"a"}


def test_a_setting_in_builders_dialog_is_not_pooled(tmp_path):
    for session, aided in enumerate(["no", "yes"]):
        run = builder_file("position").assign(aided=aided, session=session, date=f"day {session}")
        run.to_csv(tmp_path / f"{session}.csv", index=False)
    assert list(read_table(tmp_path).factors) == ["aided=no", "aided=yes"]
    assert read_table(tmp_path, {"aided": "ignore"}).counts.conditions == 1
    assert read_table(tmp_path, {"condition": "aided"}).counts.conditions == 2


@pytest.mark.filterwarnings("error")
def test_one_loop_is_picked_from_a_wide_builder_file():
    path = SAVED / "builder-many-columns" / "data.csv"
    for columns in ({"case": "main.thisIndex"}, {"response": "main_key.keys"}):
        assert api.score(path, columns=columns | {"answer": "side"}).get("pc").estimate == 0.75


def test_builder_ratings():
    raw = builder_file("correct").rename(columns={"correct": "truth", "key_resp.rt": "slider.response"})
    raw["slider.response"] = raw.truth + 3
    assert api.score(raw, columns={"score": "slider.response"}).get("auc").estimate == 1


def test_a_column_given_another_role_loses_its_own():
    table = pd.DataFrame({"reader": "A", "case": range(4), "correct": [0, 1, 0, 1], "key": [0, 1, 1, 1]})
    assert api.score(table, columns={"answer": "correct", "response": "key"}).get("pc").estimate == 0.75


def test_keys_that_can_never_match_are_refused():
    table = pd.read_csv(SAVED / "keys-never-match" / "data.csv")
    mended = table.response.str.removeprefix("Arrow")
    assert api.score(table.assign(response=mended)).get("pc").estimate == pytest.approx(0.85)
    one_reader, one_key = mended.mask(table.reader == "Q", table.response), mended.replace("Right", "ArrowRight")
    for responses in (table.response, one_reader, one_key):
        with pytest.raises(api.InputError, match="spelled unlike the right answers"):
            read_table(table.assign(response=responses))


def test_a_slip_of_the_finger_is_wrong_and_noted():
    answers = ["f", "j"] * 20
    table = pd.DataFrame({"reader": "A", "case": range(40), "answer": answers, "response": ["k", *answers[1:]]})
    results = api.score(table)
    assert results.get("pc").estimate == 39 / 40
    assert "1 response that no trial has as its answer (k)" in results.notes[1]


def test_four_alternatives_are_seen_in_the_responses():
    results = api.score(SAVED / "mafc-dprime" / "data.csv")
    assert results.get("dprime").estimate == pytest.approx(1.5562, abs=1e-4)
    dprime = results.get("dprime", reader="P").estimate
    pc, _ = integrate.quad(lambda x: stats.norm.pdf(x - dprime) * stats.norm.cdf(x) ** 3, -10, 10)
    assert pc == pytest.approx(0.7)


@pytest.mark.parametrize(
    "columns",
    [
        {"answer": ["left", "right", "up", "down"] * 5, "response": ["left", "left", "up", "up"] * 5},
        {"answer": "target", "response": ["target", "foil1", "foil2", "foil3"] * 5},
        {"correct": 1, "response": list("1234") * 5},
        {"correct": 1, "present_side": ["left", "middle", "right", "left"] * 5},
    ],
)
def test_signs_of_more_alternatives_ask_for_the_number(columns):
    table = pd.DataFrame({"reader": "A", "case": range(20)} | columns)
    with pytest.raises(api.InputError, match=r"--column alternatives=[34] or"):
        read_table(table)
    assert set(read_table(table, {"alternatives": "4"}).frame.alternatives) == {4}


def test_a_text_column_that_is_not_needed_does_not_stop_the_table():
    results = api.score(SAVED / "unused-text-column" / "data.csv")
    assert results.differences.iloc[0][["estimate", "se"]].tolist() == pytest.approx([-0.097619, 0.043645], abs=1e-6)
    table = pd.DataFrame({"reader": "A", "case": range(4), "correct": [1, 1, 1, 0], "level": [1, 2, 3, 4]})
    assert api.score(table.assign(level="easy")).get("pc").estimate == 0.75
    with pytest.raises(api.InputError, match="would pool the sizes"):
        api.score(table.assign(size=["small", "large"] * 2), measure="threshold")
    with pytest.raises(api.InputError, match=r"row 3: level is '3x'.*level=ignore"):
        read_table(table.assign(level=[1, 2, "3x", 4]))


def test_counts_far_below_chance_give_no_threshold():
    path = SAVED / "yes-no-counts" / "data.csv"
    yes_no = pd.read_csv(path)
    assert api.score(path).get("threshold").estimate == pytest.approx(6.017, abs=0.03)
    with pytest.raises(api.InputError, match="far below chance"):
        api.score(path, columns={"alternatives": 2})
    with pytest.raises(api.InputError, match="far worse than by guessing"):
        api.fit_psychometric(yes_no.level, yes_no.n_correct, yes_no.n_trials)
    forced = yes_no.assign(n_correct=60 * psychometric(yes_no.level, 5, 4, 0))
    results = api.score(pd.concat([yes_no.assign(reader="A"), forced.assign(reader="B")]))
    assert np.isnan(results.get("threshold", reader="A").estimate)
    assert results.get("threshold").estimate == pytest.approx(5, abs=0.05)


def test_guessing_is_not_taken_to_be_below_chance():
    rng = np.random.default_rng(0)
    assert not any(api.fit_psychometric(np.arange(6), rng.binomial(30, 0.5, 6), 30).below_chance for _ in range(60))


def test_an_unfinished_reader_is_not_in_the_mean_threshold():
    rng, levels = np.random.default_rng(0), np.tile([1, 3, 5, 7, 9], 60)
    finished = pd.concat(
        pd.DataFrame({"reader": name, "case": range(300), "level": levels}).assign(
            correct=rng.binomial(1, psychometric(levels, 5, 4, 0))
        )
        for name in "AB"
    )
    begun = pd.DataFrame({"reader": "C", "case": range(5), "level": levels[:5], "correct": [0, 1, 1, 1, 1]})
    results = api.score(pd.concat([finished, begun]), measure="threshold")
    assert results.get("threshold", reader="C").estimate < 4
    assert results.get("threshold").estimate == api.score(finished, measure="threshold").get("threshold").estimate


def test_each_curve_has_its_own_alternatives():
    levels = np.linspace(1, 9, 9)
    parts = [
        pd.DataFrame({"level": levels, "n_correct": 1000 * psychometric(levels, 5, 4, 0.02, number)}).assign(
            n_trials=1000, alternatives=number, condition=f"{number}AFC"
        )
        for number in (2, 4)
    ]
    results = api.score(pd.concat(parts))
    assert [results.get("threshold", name).estimate for name in ("2AFC", "4AFC")] == pytest.approx([5, 5], abs=0.01)


@pytest.mark.parametrize(
    "arguments", [([1, 2, 3], [1, 2], 5), ([1, 2, 3], 9, 5), ([1, 2, np.nan], 1), ([1, 2, 3], 1, 1, 1)]
)
def test_impossible_counts_are_refused(arguments):
    with pytest.raises(api.InputError, match="must be"):
        api.fit_psychometric(*arguments)
