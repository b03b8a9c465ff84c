"""Results in words and short numbers, for the terminal and the report alike."""

from __future__ import annotations

import math
from typing import Any

import pandas as pd

MEASURE_NAMES = {
    "pc": "proportion correct",
    "auc": "ROC area",
    "dprime": "d′",
    "lroc": "LROC area",
    "eroc": "EROC area",
    "penalty": "2AFC penalty",
    "area": "RB-EROC area",
    "common_area": "common area",
    "snr": "SNR",
}


def measure_name(measure: str) -> str:
    kind, _, parameter = measure.partition("_")
    if parameter and kind in ("bias", "rmse"):
        return f"{'bias' if kind == 'bias' else 'RMS error'} of {parameter}"
    return MEASURE_NAMES.get(measure, measure.replace("_", " "))


def number(value: Any, spread: Any = None) -> str:
    """To the digits that its `spread` supports, or else to about four."""
    if pd.isna(value):
        return "-"
    size = spread if spread and math.isfinite(spread) else abs(value) / 100 or 0.01
    decimals = max(0, 1 - math.floor(math.log10(size)))
    return f"{value:.4g}" if decimals > 7 or abs(value) >= 1e7 else f"{value:z.{decimals}f}"


def with_interval(row: Any) -> str:
    spread = min((row["high"] - row["low"]) / 2, max(abs(row["estimate"]), row["high"] - row["low"]) / 10)
    if (pd.isna(row["low"]) and pd.isna(row["high"])) or row["low"] == row["high"]:
        return number(row["estimate"])
    if pd.isna(row["estimate"]):
        limits = [
            f"{word} {row[end]:.3g}"
            for word, end in (("above", "low"), ("below", "high"))
            if pd.notna(row[end]) and row[end]
        ]
        return ", ".join(limits) or "-"
    return f"{number(row['estimate'], spread)} ({number(row['low'], spread)} to {number(row['high'], spread)})"


def p_text(p: Any) -> str:
    return "-" if pd.isna(p) else "<0.0001" if p < 1e-4 else f"{p:.2g}" if p > 0.1 else f"{p:.4f}"


def who(row: Any) -> str:
    simulated = "simulated " * (row.get("kind") == "simulated")
    if pd.isna(row["reader"]):
        return f"{simulated}readers' mean"
    return row["reader"] if row["reader"].startswith(simulated.strip()) else f"{row['reader']} (simulated)"


def without_lone_means(results: pd.DataFrame) -> pd.DataFrame:
    """A mean over one reader only repeats that reader's row."""
    named = results[results["reader"].notna()].drop_duplicates(["measure", "condition", "estimate"])
    keys = ["measure", "condition", "estimate", "low"]
    repeats = results[keys].merge(named[keys], how="left", indicator=True)["_merge"].eq("both").to_numpy()
    return results[~(results["reader"].isna().to_numpy() & repeats)]


def results_grid(results: pd.DataFrame, across: str) -> pd.DataFrame:
    """Estimates with their intervals, with one column for each condition or each measure."""
    rows = without_lone_means(results).to_dict("records")
    down = [key for key in ("measure", "condition") if key != across and results[key].nunique() > 1]
    grid: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        labels = {"measure": measure_name(row["measure"]), "condition": row["condition"]}
        grid.setdefault((*(labels[key] for key in down), who(row)), {})[labels[across]] = with_interval(row)
    order = {label: at for at, label in enumerate(dict.fromkeys(key[:-1] for key in grid))}
    keys = sorted(grid, key=lambda key: order[key[:-1]])
    return pd.concat(
        [pd.DataFrame(keys, columns=[*down, ""]), pd.DataFrame([grid[key] for key in keys]).fillna("-")], axis=1
    )


def differences_grid(differences: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for row in differences.to_dict("records"):
        place = (
            f" in {row['condition']}"
            if pd.notna(row.get("condition")) and differences["condition"].nunique() > 1
            else ""
        )
        shown = {"measure": measure_name(row["measure"]), "comparison": f"{row['a']} − {row['b']}{place}"}
        shown |= {"difference": with_interval(row), "p": p_text(row["p"])}
        extras = {"p_adjusted": "p, Holm", "p_overall": "p, all conditions"}
        extras |= {"p_a_noninferior": "p, first not worse", "p_b_noninferior": "p, second not worse"}
        rows.append(shown | {label: p_text(row[key]) for key, label in extras.items() if key in row})
    grid = pd.DataFrame(rows)
    idle = [name for name in grid.columns[4:] if grid[name].eq("-").all() or grid[name].equals(grid["p"])]
    return grid.drop(columns=idle)
