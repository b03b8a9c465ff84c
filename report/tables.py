"""Results laid out for reading, for the terminal and the report alike. A cell is text, or a shown number."""

from __future__ import annotations

from typing import Literal

import pandas as pd

from readerlab.report.terms import measure_title
from readerlab.report.wording import BLANK, NON_INFERIOR_BELOW, ResultRow, ShownEstimate, ShownNumber, reader_label

READER_COLUMN = ""
"""The heading over readers' and observers' names, which need none."""

_ROW_LABELS = {
    "measure": ("condition", "reader"),
    "condition": ("measure", "reader"),
    "reader": ("measure", "condition"),
}
_OTHER_P_VALUES = {
    "p_adjusted": "p, Holm",
    "p_overall": "p, all conditions",
    "p_a_noninferior": "p, first not worse",
    "p_b_noninferior": "p, second not worse",
}


def results_table(results: pd.DataFrame, across: Literal["condition", "measure", "reader"]) -> pd.DataFrame:
    """Estimates with their intervals, with a column for each condition, each measure or each reader.

    The other two label the rows. The first of them is left out where it never changes.
    """
    outer, inner = _ROW_LABELS[across]
    blocks: dict[str, dict[str, dict[str, ShownEstimate]]] = {}
    columns = []
    rows = _without_lone_means(results).to_dict("records")
    for row, estimate in zip(rows, ShownEstimate.of_each(rows), strict=True):
        labels = {"measure": measure_title(row["measure"]), "condition": row["condition"], "reader": reader_label(row)}
        block = blocks.setdefault(labels[outer], {})
        cells = block.setdefault(labels[inner], {})
        cells[labels[across]] = estimate
        columns.append(labels[across])
    columns = list(dict.fromkeys(columns))

    lines = []
    for label, block in blocks.items():
        for inner_label, cells in block.items():
            lines.append([label, inner_label, *(cells.get(column, BLANK) for column in columns)])
    table = pd.DataFrame(lines, columns=[outer, READER_COLUMN if inner == "reader" else inner, *columns], dtype=object)
    return table if len(blocks) > 1 else table.iloc[:, 1:]


def _without_lone_means(results: pd.DataFrame) -> pd.DataFrame:
    """A mean over one reader only repeats that reader's row."""
    rows = results.reindex(columns=["measure", "condition", "reader", "kind", "readers"])
    is_mean = rows["reader"].isna()
    is_reader = ~is_mean & (rows["kind"] != "observer")
    readers_shown = is_reader.groupby([rows["measure"], rows["condition"]]).transform("any")
    is_over_one = rows["readers"].astype(float).fillna(1) == 1  # Fits leave it blank for one reader.
    return results[~(is_mean & is_over_one & readers_shown)]


def differences_table(differences: pd.DataFrame) -> pd.DataFrame:
    """Differences with their intervals, and each kind of p-value that adds something to the plain one."""
    rows = differences.to_dict("records")
    name_conditions = "condition" in differences and differences["condition"].nunique() > 1
    table = pd.DataFrame(
        {
            "measure": [measure_title(row["measure"]) for row in rows],
            "comparison": [_comparison(row, name_conditions) for row in rows],
            "difference": ShownEstimate.of_each(rows),
            "p": [ShownNumber.of_p(row["p"]) for row in rows],
        }
    )
    for key, heading in _OTHER_P_VALUES.items():
        if key in differences and differences[key].notna().any() and not differences[key].equals(differences["p"]):
            table[heading] = [ShownNumber.of_p(row[key]) for row in rows]
    return table


def p_value_meanings(table: pd.DataFrame, differences: pd.DataFrame) -> dict[str, str]:
    """By heading, what each kind of p-value in a `differences_table` is, but for the plain one."""
    margin = differences["margin"].max() if "margin" in differences else 0
    meanings = {
        "p_adjusted": "The p-value, adjusted for the number of comparisons.",
        "p_overall": "The test of whether the conditions differ at all.",
        "p_a_noninferior": (
            f"Below {NON_INFERIOR_BELOW}, it shows that the side named first is non-inferior: if it is worse at all, "
            f"then by less than the margin of {margin:g}."
        ),
        "p_b_noninferior": "The same for the side named second.",
    }
    return {heading: meanings[key] for key, heading in _OTHER_P_VALUES.items() if heading in table}


def outside_the_mean(rows: pd.DataFrame) -> pd.Series:
    """Which rows stand beside a mean over readers that leaves them out, as a model's or an unfinished reader's do."""
    about = rows.reindex(columns=["condition", "reader", "kind", "in_mean"])
    averaged = about.loc[about["reader"].isna(), "kind"].dropna()
    is_left_out = ~about["kind"].isin(averaged) | about["in_mean"].isin([False])
    return about["reader"].notna() & is_left_out & (len(averaged) > 0)


def ratios_table(ratios: pd.DataFrame) -> pd.DataFrame:
    """Rows of `equivalent_ratio`, with the slope of ln d′ against the logarithm of the dose."""
    rows = ratios.to_dict("records")
    table = pd.DataFrame({READER_COLUMN: [reader_label(row) for row in rows]})
    if len(ratios[["a", "b"]].drop_duplicates()) > 1:
        table["levels"] = [f"{row['a']} / {row['b']}" for row in rows]
    if "at" in ratios and ratios["at"].notna().any():
        table["at"] = ratios["at"].to_list()
    table["ratio"] = ShownEstimate.of_each(rows)
    table["slope"] = [ShownNumber(row["slope"], f"{row['slope']:.2f}") for row in rows]
    table["p"] = [ShownNumber.of_p(row["p"]) for row in rows]
    if not ratios["p_adjusted"].equals(ratios["p"]):
        table[_OTHER_P_VALUES["p_adjusted"]] = [ShownNumber.of_p(row["p_adjusted"]) for row in rows]
    return table


def _comparison(row: ResultRow, name_condition: bool) -> str:
    if pd.notna(row.get("level_a")):
        details = [str(row[key]) for key in ("at", "reader") if pd.notna(row.get(key))]
        levels = f"{row['factor']} {row['level_a']} − {row['level_b']}"
        return f"{levels} ({'; '.join(details)})" if details else levels
    if row.get("comparison") == "observer":
        first, second = (row[side].removesuffix(f" ({row['reader']})") for side in "ab")
        return f"{first} − {second}, for {row['reader']}"
    comparison = f"{row['a']} − {row['b']}"
    if name_condition and pd.notna(row["condition"]):
        comparison += f" in {row['condition']}"
    return comparison
