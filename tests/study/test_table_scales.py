"""A scale's order is the table's own or is asked for, and a score that is off the scale is not scored."""

import io

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.core.errors import InputError
from readerlab.study.tables.reading import read_table
from support import in_process

WORDS = ["definitely not", "probably not", "unsure", "probably", "definitely"]
FIVE = np.arange(100) % 5 + 1
RNG = np.random.default_rng(0)


def rated(scores):
    return pd.DataFrame({"case": range(len(scores)), "truth": np.arange(len(scores)) % 2, "score": scores})


def factor(levels):
    return pd.Categorical.from_codes(FIVE % len(levels), levels, ordered=True)


def scores_of(table, **options):
    return read_table(table, **options).frame["score"].tolist()


@pytest.mark.parametrize("levels", [WORDS, list("EDCBA"), ["none", "faint", "clear"], ["none", "1", "2"], [1, 2, 3]])
def test_an_ordered_factor_gives_its_order(levels):
    steps = (FIVE % len(levels) + 1).tolist()
    table = rated(factor(levels))
    assert scores_of(table) == steps
    assert scores_of(table.rename(columns={"score": "R1"}).assign(R2=factor(levels))) == steps * 2


@pytest.mark.parametrize("levels", [["high", "low", "medium"], ["1", "10", "2"], ["malignant", "benign"]])
def test_an_order_against_the_meaning_of_its_levels_is_refused(levels):
    with pytest.raises(InputError, match="against their usual meaning"):
        read_table(rated(factor(levels)))
    assert scores_of(rated(factor(levels)), order=levels) == (FIVE % len(levels) + 1).tolist()


@pytest.mark.parametrize("scores", [WORDS, ["none", "faint", "clear"], ["0", "3", "4a"], ["1", "2", "skipped"]])
def test_no_order_is_proposed_that_could_be_wrong(scores):
    with pytest.raises(InputError, match=r"--order LEAST,NEXT,MOST. The table has '"):
        read_table(rated(scores))


@pytest.mark.parametrize("scores", [[0.2, "40%", 0.6, "80%"], [0, "50%", 1]])
def test_fractions_beside_percentages_are_refused(scores):
    with pytest.raises(InputError, match=r"row 2: .* others have no % sign") as refusal:
        read_table(rated(scores))
    assert "--order" not in str(refusal.value)


@pytest.mark.parametrize(
    ("scale", "strays"),
    [
        (FIVE, [44]),
        (FIVE[:15], [44]),
        (FIVE, [-1]),
        (FIVE, [9, 44]),
        (FIVE, [-9]),
        (FIVE % 2, [9]),
        (np.arange(100) % 7 + 1, [9] * 10),
        (np.arange(101), [-1] * 6),
        (RNG.random(50), [-1]),
        (np.arange(1, 101), [850]),
        (np.arange(101) / 100, [85, 70]),
        ([f"{score}%" for score in range(0, 101, 5)], [999]),
    ],
)
def test_a_score_off_the_scale_is_refused(scale, strays):
    with pytest.raises(InputError, match=f"row {len(scale) + 1}: score is {strays[0]}, which looks like"):
        read_table(rated([*scale, *strays]))


@pytest.mark.parametrize("blank", ["n.a.", "N.A", "\u2013", "\u2014", "NA."])
@pytest.mark.parametrize("scores", [[2, 3, 5, 5], [10, 20, 90, 40], [-2, 0, 1, 2], [0.5, 19, 3, 0]])
def test_any_spelling_of_no_answer_leaves_the_other_numbers_as_they_are(scores, blank):
    assert scores_of(rated([*scores, blank])) == scores


def test_numbers_that_are_listed_in_their_own_order_keep_their_values():
    assert scores_of(rated([-2, 0, 1, 9]), order=["-2", "-1", "0", "1", "9"]) == [-2, 0, 1, 9]
    assert scores_of(rated([1, 2, 5, 5]), order=["5", "2", "1"]) == [3, 2, 1, 1]


def test_scores_with_commas_are_listed_between_quotes(tmp_path):
    rated(["no, sure", "yes, sure", "unsure", "unsure"]).to_csv(tmp_path / "ratings.csv")
    printed = in_process("score", tmp_path / "ratings.csv", "--order", '"no, sure",unsure, "yes, sure"', "--csv")
    assert pd.read_csv(io.StringIO(printed)).query("measure == 'auc'")["estimate"].iloc[0] == 0.875
    with pytest.raises(InputError, match="must be a list"):
        read_table(rated(["a", "b"]), order="a,b")


@pytest.mark.parametrize("role", ["case", "condition"])
def test_a_missing_name_is_refused(role):
    table = pd.concat([rated(FIVE).assign(reader=name, condition="CT") for name in "ABC"], ignore_index=True)
    table = table.astype({role: str})
    table.loc[2, role] = "NA"
    with pytest.raises(InputError, match=f"row 3: {role} is 'NA', which stands for a missing name"):
        read_table(table)


def test_a_whole_condition_may_be_called_na():
    table = pd.concat([rated(FIVE).assign(condition=name) for name in ("AI", "NA")])
    assert set(read_table(table).frame["condition"]) == {"AI", "NA"}


def test_an_algorithm_does_not_hide_the_readers_scale():
    table = pd.concat([rated([*FIVE, 44]).assign(reader="A"), rated(100 * RNG.random(101)).assign(reader="CAD")])
    with pytest.raises(InputError, match=r"score is 44.* from 1 to 5"):
        read_table(table)


def test_a_real_rating_apart_from_the_rest_can_be_listed():
    assert api.score(rated([*FIVE, 9]), order=list("123459")).get("auc").estimate == pytest.approx(25 / 51)


@pytest.mark.parametrize(
    "scores",
    [
        np.arange(100) % 7 - 3,
        [*FIVE % 4, -1, -1, -1],
        [*FIVE % 3 + 1, -1],
        [*FIVE % 3 + 1, -3, -2, -1],
        [*FIVE, 8, 9, 10],
        [*FIVE[:20], 9],
        [-1, 1] * 20,
        [*FIVE * 20, 99, 0],
        [*np.arange(101), 130, 850],
        [*RNG.normal(size=100), -1, 9],
        RNG.lognormal(0, 2, 200).round(),
    ],
)
def test_real_scales_are_left_alone(scores):
    assert scores_of(rated(scores)) == list(scores)
