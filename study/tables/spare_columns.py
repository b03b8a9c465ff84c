"""What a table's unused columns hold, judged by their headers and by how their values fall on the cases.

A patient, a reused image and a condition with its own cases all look alike: every reading of a case has the same value,
and several cases share it. What a reader did differs between readings of a case, and a case's own name is not shared.
"""

import re
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from readerlab.analysis.table import NAMES, combined_codes
from readerlab.core.columns import Columns, determines, has_fractions, is_descriptive
from readerlab.core.text import column_key
from readerlab.core.types import Array
from readerlab.study.tables import roles

# Where each case is read once, only the header tells these from a patient or a condition.
_HARMLESS_HEADER = re.compile(
    r"""
    (.*_)?(rt|date|datetime|timestamp|started|stopped|saved|sitting)
    | ((total|read|reading|response|reaction|decision|viewing|start|end|elapsed)_?)?(time|seconds|duration)(_m?s(ec)?)?
    | rt_.* | time_(taken|elapsed) | dropped_frames | earlier_showings
    | .*trial_?(n|no|nr|num|number|index|id)? | (.*_)?order | row
    | (.*_)?(side|interval) | (target|signal)_?(side|pos|position|loc|location)
    | (.*_)?(rating|score|confidence|recall|response|choice|decision|call|result|key_?press) | keys?
    | (true|estimate|question)_.* | rating_label(_present|_absent)?
    | (.*_)?(mean|average|avg|median|sum|total|consensus|majority|votes)(_.*)?
    """,
    re.VERBOSE,
)
_TRAITS = re.compile(
    r"site|cent(er|re)|hospital|institution|clinic|country|region|cohort|source|vendor|manufacturer|scanner|year|"
    r"densit|size|diameter|length|contrast|amplitude|subtlety|difficult|conspicuity|quality|"
    r"type|kind|class|category|grade|stage|diagnos|patholog|histolog|finding|location|lobe|organ|view|laterality|"
    r"experience|special|session|block|batch|run|station|room|monitor|browser|version"
)
_MOST_ROWS = 50_000
_LEAST_FILLED = 0.2
"""A column that is filled in a smaller share of its rows holds occasional remarks."""
_MOST_SIDES = 4
_SMALLEST_BLOCK = 20


def is_harmless(header: str, columns: Columns) -> bool:
    """Whether a header says that its column holds no structure, as those of times, sides and remarks do."""
    role = columns.role_of(header)
    if role in roles.ROLES:
        return role not in NAMES
    return is_descriptive(header) or _HARMLESS_HEADER.fullmatch(column_key(header)) is not None


def names_a_trait(header: str) -> bool:
    """Whether a header names something in which a study's cases or sittings vary by nature, as `site` does."""
    return any(_TRAITS.match(word) for word in header.split("_"))


def combined(used: pd.DataFrame, names: list[str]) -> pd.Series:
    """A number for each combination of some name columns."""
    return pd.Series(combined_codes(used, names), used.index)


def sample_of_cases(used: pd.DataFrame) -> Array:
    """The positions of all the rows of some cases, by which a large table is judged. It is the same every time."""
    cases = used["case"].array
    is_drawn = np.random.default_rng(0).random(len(cases.categories)) < _MOST_ROWS / len(used)
    if is_drawn.sum() < 100:
        is_drawn[:100] = True  # Few cases may have many readings each.
    return np.flatnonzero(is_drawn[cases.codes])


def groups_cases(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether a column is fixed within each case and shared between cases, for no reason that the table shows."""
    is_filled = column.notna()
    if is_filled.mean() < _LEAST_FILLED or column.nunique(dropna=False) <= 1:
        return False
    # Beside one mark, as in `yes` or nothing, a blank is the other value. Otherwise it says nothing.
    if column.nunique() > 1:
        column, used = column[is_filled], used[is_filled]
    if not determines(combined(used, ["condition", "case"]), column) or determines(column, used["case"]):
        return False
    return not _is_measurement(column, used) and not _is_accounted_for(column, used)


def _is_measurement(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether these are fractions that tie only now and then."""
    return has_fractions(column) and column.nunique() > used["case"].nunique() / 2


def _is_accounted_for(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether the columns in use already hold a column's groups."""
    describes_readers = determines(combined(used, ["reader", "condition"]), column)
    if describes_readers or _holds_split_plot_blocks(column, used):
        return True
    for unit in ("patient", "present_case", "absent_case"):
        if unit in used and determines(column, used[unit]):
            return True
    if column.nunique() > _MOST_SIDES:
        return False
    # It is the truth, the side of the signal, the level or the score in other words.
    for names in (["truth"], ["answer"], ["correct"], ["response", "correct"], ["score"], ["level"]):
        if all(name in used for name in names):
            groups = used.groupby(names, observed=True, dropna=False).ngroup()
            if groups.nunique() <= 2 * _MOST_SIDES and determines(groups, column):
                return True
    return False


def _holds_split_plot_blocks(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether a column names large blocks of cases, each of which was given to a different set of the readers."""
    blocks = pd.factorize(column)[0]
    if used["case"].groupby(blocks).nunique().min() < _SMALLEST_BLOCK:
        return False
    was_read = pd.crosstab(blocks, combined_codes(used, ["reader", "condition"])) > 0
    return not was_read.duplicated().any() and not was_read.all(axis=1).any()


def reading_merits(used: pd.DataFrame) -> pd.Series:
    """How well each case was read, against the same reader's other cases of its class in that condition."""
    cells = [combined(used, ["reader", "condition"])]
    if "score" not in used:
        merits = used["correct" if "correct" in used else "chosen_side"]
    else:
        merits = used["score"].groupby(cells).rank(pct=True)
    if "truth" in used:
        merits = merits * (2 * used["truth"] - 1)
        cells.append(used["truth"])
    return merits - merits.groupby(cells).transform("mean")


def p_of_equal_groups(column: pd.Series, merits: pd.Series, units: pd.Series) -> float:
    """The p-value that a column's groups were read equally well, by a one-way analysis of variance of units' means."""
    groups = pd.Series(pd.factorize(column, use_na_sentinel=column.nunique() > 1)[0], column.index)
    means = merits[groups >= 0].groupby([groups, units]).mean().dropna()
    fitted = means.groupby(level=0).transform("mean")
    count = means.index.get_level_values(0).nunique()
    between, within = ((fitted - means.mean()) ** 2).sum(), ((means - fitted) ** 2).sum()
    if count < 2 or len(means) <= count or between < 1e-12:
        return 1.0
    f = (between / (count - 1)) / (max(within, 1e-12) / (len(means) - count))
    return float(fdtrc(count - 1, len(means) - count, f))


def p_of_no_trend(column: pd.Series, merits: pd.Series, used: pd.DataFrame) -> float:
    """The p-value that ratings neither rise nor fall with a column's numbers, as they would with a measurement."""
    if not pd.api.types.is_numeric_dtype(column) or "score" not in used:
        return 1.0
    suspicion = merits * (2 * used["truth"] - 1) if "truth" in used else merits
    means = suspicion.groupby(column).mean().dropna()
    if means.nunique() < 3:
        return 1.0
    r, df = np.corrcoef(np.arange(len(means)), means.rank())[0, 1], len(means) - 2
    return float(2 * stdtr(df, -abs(r) * np.sqrt(df / max(1 - r**2, 1e-12))))


def shuffled_images(spare: pd.DataFrame, used: pd.DataFrame) -> list[str]:
    """Columns such as `left` and `right` that hold each case's images in any order, where images recur in cases."""
    values = {header: set(spare[header].dropna().unique()) for header in spare}
    varied = [header for header in spare if len(values[header]) > _MOST_SIDES and not names_a_trait(header)]
    for header in varied:
        fellows = [other for other in varied if not values[header].isdisjoint(values[other])]
        pairs = [list(pair) for pair in combinations(fellows, 2) if pair[0] == header]
        for headers in (*pairs, fellows):
            if len(headers) > 1 and _hold_reused_images(spare[headers], used):
                return headers
    return []


def _hold_reused_images(images: pd.DataFrame, used: pd.DataFrame) -> bool:
    """Whether each case always has the same names in these columns, and a name is in several cases."""
    if images.isna().any(axis=None) or any(_is_measurement(images[header], used) for header in images):
        return False
    codes = np.sort(pd.factorize(images.to_numpy().ravel())[0].reshape(images.shape), axis=1)
    lineups = pd.DataFrame(codes).groupby(list(range(images.shape[1]))).ngroup()
    if (np.diff(codes) == 0).any() or not determines(combined(used, ["condition", "case"]), lineups):
        return False
    cases = used["case"].repeat(images.shape[1])
    return not determines(pd.Series(codes.ravel()), cases)


def divides_curves(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether a column splits one reader's totals into groups that each span levels of the others."""
    if column.nunique() <= 1 or column.isna().any() or determines(combined(used, ["reader", "condition"]), column):
        return False
    if column.value_counts().min() < 2 or ("size" in used and determines(used["size"], column)):
        return False
    if "level" not in used:
        return True
    spans = used["level"].groupby(column).agg(["min", "max", "nunique"])
    return bool(spans["min"].max() < spans["max"].min() and spans["nunique"].min() >= 3)
