"""Headers with units, tables that lie on their side, and misspelt keywords."""

import pandas as pd
import pytest

from readerlab import api
from readerlab.core.errors import InputError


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
