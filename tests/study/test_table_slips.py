"""Headers with units, cells that only look blank, tables that lie on their side, and misspelt keywords."""

import csv
import re
import shlex

import pandas as pd
import pytest

from readerlab import api
from readerlab.core.errors import InputError
from readerlab.study.tables.reading import read_table


def marks_and_lesions(of_marks=("x", "y"), of_lesions=("x", "y", "radius")):
    """Case 1's mark is 8 pixels from its lesion, and so finds it only if the radius is read."""
    marks = pd.DataFrame([(1, 9, 18, 10), (2, 7, 50, 50), (3, 4, 5, 5)], columns=["case", "rating", *of_marks])
    lesions = [(1, 10, 10, 9), (2, 20, 20, 9), (3, None, None, None), (4, None, None, None)]
    return [marks, pd.DataFrame(lesions, columns=["case", *of_lesions])]


@pytest.mark.parametrize("unit", ["", " (px)", " [pixels]", "_px"])
def test_a_header_may_say_that_it_is_in_pixels(tmp_path, unit):
    headers = [name + unit for name in ("X", "Y", "Radius")]
    for name, table in zip(("marks", "lesions"), marks_and_lesions(headers[:2], headers), strict=True):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    # One lesion beats both lesion-free cases, and the other, unmarked, ties with one of them.
    assert api.score(tmp_path, measure="wafroc").get("wafroc").estimate == pytest.approx(2.5 / 4)


@pytest.mark.parametrize(
    ("of_marks", "of_lesions", "named"),
    [
        (("X (mm)", "Y (mm)"), ("x", "y", "radius"), "x_mm"),
        (("x", "y"), ("X (mm)", "Y (mm)", "radius"), "x_mm"),
        (("X (mm)", "Y (mm)"), ("X (mm)", "Y (mm)", "radius"), "x_mm"),
        (("x", "y"), ("x", "y", "Radius (mm)"), "radius_mm"),
    ],
)
def test_millimetres_are_never_taken_for_pixels(of_marks, of_lesions, named):
    with pytest.raises(InputError, match=f"'{named}' is in mm"):
        api.score(marks_and_lesions(of_marks, of_lesions))


@pytest.mark.parametrize(
    ("corner", "cases"),
    [("reader", ["Case 1", "Case 2", "Case 3"]), ("", ["img1", "img2", "img3"]), ("Reader", list("123456789"))],
)
def test_a_table_on_its_side_is_named(tmp_path, corner, cases):
    rows = [[corner, *cases], *([name, *"1" * len(cases)] for name in ("truth", "R1", "R2"))]
    (tmp_path / "t.csv").write_text("\n".join(map(",".join, rows)))
    with pytest.raises(InputError, match=r"a column for each case .* Transpose it"):
        api.score(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("call", "typed", "meant"),
    [
        (api.score, "mesure", "measure"),
        (api.curves, "factor", "factors"),
        (api.fit, "colums", "columns"),
        (api.plan, "colums", "columns"),
        (api.report, "colums", "columns"),
        (api.export, "overwite", "overwrite"),
    ],
)
def test_a_misspelt_keyword_is_named_with_the_right_one(call, typed, meant):
    table = pd.DataFrame({"case": [1, 2], "correct": [1, 0]})
    with pytest.raises(InputError, match=rf"{call.__name__}\(\) keyword '{typed}'. Did you mean '{meant}'"):
        call(table, **{typed: "x"})


def rated(scores):
    return pd.DataFrame({"case": range(4), "truth": [0, 0, 1, 1], "score": scores})


@pytest.mark.parametrize(
    ("scores", "order"),
    [
        (["none", "high", "low", "high"], "none,low,high"),
        (["none", "malignant", "benign", "malignant"], "none,benign,malignant"),
        (["none", ">50%", "<10%", ">50%"], "none,<10%,>50%"),
        (["-", "++", "+", "++"], "-,+,++"),
    ],
)
def test_the_lowest_score_is_not_taken_for_no_answer(scores, order):
    with pytest.raises(InputError, match=re.escape(f"--order {shlex.quote(order)}.")):
        api.score(rated(scores))
    # Of the four pairs, two are won, one is lost and one is tied.
    assert api.score(rated(scores), order=order.split(","), measure="auc").get("auc").estimate == 2.5 / 4


def test_none_is_no_answer_beside_yes_and_no():
    assert read_table(rated(["None", "no", "yes", "no"])).frame["score"].tolist() == [0, 1, 0]


@pytest.mark.parametrize("key", [".", "-", "[", " "])
@pytest.mark.parametrize("is_scored", [True, False])
def test_any_character_can_be_a_jspsych_key(tmp_path, key, is_scored):
    table = pd.DataFrame({"trial_type": "image", "trial_index": range(4), "stimulus": list("abcd")})
    table = table.assign(response=["z", key, key, key], correct_response=["z", "z", key, key])
    if is_scored:
        table["correct"] = [True, False, True, True]
    table.to_csv(tmp_path / "t.csv", index=False, quoting=csv.QUOTE_ALL)
    assert read_table(tmp_path / "t.csv").frame["correct"].tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize(("word", "role"), [("correct", "correct"), ("incorrect", "score"), ("corrected", "score")])
def test_a_readers_column_is_right_or_wrong_only_if_it_says_correct(word, role):
    table = pd.DataFrame({"case": [1, 2], f"R1 {word}": [0, 1], f"R2 {word}": [0, 0]})
    assert read_table(table).frame[role].tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("names", [{}, {"lesion": [1, 1, None, None]}])
@pytest.mark.parametrize("axis", ["x", "y"])
def test_a_lesion_with_half_a_place_is_refused(axis, names):
    marks, lesions = marks_and_lesions()
    lesions.loc[1, axis] = None
    with pytest.raises(InputError, match="row 2: this lesion's place is blank"):
        api.score([marks, lesions.assign(**names)])
