"""A table that pandas has pivoted gives the figures of the plain table, in memory and as pandas saves it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from readerlab import api
from readerlab.core.errors import InputError

LONG = pd.MultiIndex.from_product([range(1, 21), ["R1", "R2"], ["CT", "MR"]], names=["case", "reader", "condition"])
LONG = LONG.to_frame(index=False).assign(truth=lambda frame: frame.case % 2)
LONG["score"] = (LONG.truth + np.random.default_rng(0).normal(size=len(LONG))).round(2)
PIVOT = LONG.pivot(index=["case", "truth"], columns=["reader", "condition"], values="score")


def assert_areas(source):
    results = api.score(source, measure="auc")
    for (reader, condition), rows in LONG.groupby(["reader", "condition"]):
        assert results.get("auc", condition, reader).estimate == pytest.approx(roc_auc_score(rows.truth, rows.score))


@pytest.mark.parametrize(
    "pivot",
    [
        PIVOT,
        PIVOT.reset_index("truth"),
        PIVOT.reset_index(),
        PIVOT.rename_axis(columns=[None, None]),
        PIVOT.swaplevel(axis="columns").sort_index(axis="columns"),
        LONG.pivot(index=["case", "truth"], columns=["reader", "condition"]),
    ],
)
def test_columns_of_several_levels(pivot, tmp_path):
    pivot.to_excel(tmp_path / "pivot.xlsx")
    pivot.to_csv(tmp_path / "pivot.csv")
    for source in (pivot, tmp_path / "pivot.xlsx", tmp_path / "pivot.csv"):
        assert_areas(source)


def test_cases_in_the_index_meet_their_own_truth():
    shuffled = PIVOT.droplevel("truth").sample(frac=1, random_state=0)
    assert_areas([shuffled, LONG[["case", "truth"]].drop_duplicates()])


def test_errors_name_the_row_of_the_file(tmp_path):
    spoiled = PIVOT.rename(index={2: 1}, level="case")
    spoiled.to_csv(tmp_path / "pivot.csv")
    with pytest.raises(InputError, match=r"rows? .*\b5\b"):
        api.score(tmp_path / "pivot.csv")


def test_a_case_that_nobody_read_is_no_header(tmp_path):
    rows = ["case,truth,R1,R2", "Case 1,0,1,1", "Case 2,,,", "Case 3,1,2,2", "Case 4,0,3,1", "Case 5,1,4,4"]
    (tmp_path / "wide.csv").write_text("\n".join(rows))
    assert api.score(tmp_path / "wide.csv", measure="auc").get("auc", reader="R1").estimate == 0.75
