"""A table's unused columns, judged by what they hold, since no list of headers has every lab's words.

A patient, a reused image and a condition with its own cases all look alike: every reading of a case has the same value,
and several cases share it. What a reader did differs between readings of a case, and a case's own name is not shared.
"""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from readerlab.analysis.table import NAMES, Shape, combined_codes
from readerlab.core.columns import IGNORE, Columns, determines, is_descriptive, possible_role, without_dots
from readerlab.core.errors import InputError
from readerlab.core.text import listed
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
    | (.*_)?(rating|confidence|recall|response|choice|decision|key_?press) | keys?
    | (true|estimate)_.*
    """,
    re.VERBOSE,
)
_MOST_ROWS = 50_000
"""A larger table is judged by a sample of its cases, with about this many rows."""
_LEAST_FILLED = 0.2
"""A column that is filled in a smaller share of its rows holds occasional remarks."""
_MOST_SIDES = 4
_SMALLEST_BLOCK = 20


def is_harmless(header: str, columns: Columns) -> bool:
    """Whether a header says that its column holds no structure, as those of times, sides and remarks do."""
    role = columns.role_of(header)
    if role in roles.ROLES:
        return role not in NAMES
    return is_descriptive(header) or _HARMLESS_HEADER.fullmatch(header) is not None


def refuse_structure(source: str, spare: pd.DataFrame, used: pd.DataFrame, shape: Shape, columns: Columns) -> None:
    """Stop at the unused columns that group cases in a way that no column in use does. Both frames have one index."""
    if spare.columns.empty:
        return
    if shape == "counts":
        found = [header for header in spare if _divides_totals(spare[header], used)]
        _ask(source, found, "divides the totals into groups, so it may name the condition", ["condition"], columns)
        return
    rows = _sample_of_cases(used)
    spare, used = spare.iloc[rows], used.iloc[rows]
    if shape == "trials" and "present_case" not in used:
        _refuse_shuffled_images(source, spare, used, columns)
    found = [header for header in spare if _groups_cases(spare[header], used)]
    doubt = "has one value for each case, and several cases share it. So it may name the patient or the condition"
    if shape == "trials":
        doubt += ", or an image that recurs in other pairs"
        _ask(source, found, doubt, ["patient", "condition", "present_case", "absent_case"], columns)
    else:
        _ask(source, found, doubt, ["patient", "condition"], columns)


def refuse_settings_of_files(
    source: str, spare: pd.DataFrame, used: pd.DataFrame, files: pd.Series, columns: Columns
) -> None:
    """Stop at a column that tells one reader's files apart, since their cases would pass for repeated readings."""
    if "repeat" not in used:
        return
    cells = _combined(used, ["reader", "condition"])
    found = []
    for header in spare:
        column = spare[header].dropna()
        if determines(files[column.index], column) and not determines(cells[column.index], column):
            found.append(header)
    _ask(source, found, "differs between one reader's files, so it may name the condition", ["condition"], columns)


def _ask(source: str, headers: list[str], doubt: str, possible_roles: list[str], columns: Columns) -> None:
    """Raise if there are any headers. All are named at once, so that the user need answer only once."""
    if not headers:
        return
    first, *others = headers
    choices = " or ".join(columns.spell(role, first) for role in possible_roles)
    message = (
        f"{source}: the column '{first}' {doubt}, and leaving that out would make the figures wrong. "
        f"If it does, add {choices}. If not, add {columns.spell(without_dots(first), IGNORE)}."
    )
    if others:
        message += f" The same goes for {listed(f'{header!r}' for header in others)}."
    raise InputError(message)


def _combined(used: pd.DataFrame, names: list[str]) -> pd.Series:
    """A number for each combination of some name columns."""
    return pd.Series(combined_codes(used, names), used.index)


def _sample_of_cases(used: pd.DataFrame) -> Array:
    """The positions of all the rows of some cases. The same table always gives the same sample."""
    cases = used["case"].array
    is_drawn = np.random.default_rng(0).random(len(cases.categories)) < _MOST_ROWS / len(used)
    if is_drawn.sum() < 100:
        is_drawn[:100] = True  # Few cases may have many readings each.
    return np.flatnonzero(is_drawn[cases.codes])


def _groups_cases(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether a column is fixed within each case and shared between cases, for no reason that the table shows."""
    is_filled = column.notna()
    if is_filled.mean() < _LEAST_FILLED or column.nunique(dropna=False) <= 1:
        return False
    # Beside one mark, as in `yes` or nothing, a blank is the other value. Otherwise it says nothing.
    if column.nunique() > 1:
        column, used = column[is_filled], used[is_filled]
    if not determines(_combined(used, ["condition", "case"]), column) or determines(column, used["case"]):
        return False
    return not _is_measurement(column, used) and not _is_accounted_for(column, used)


def _is_measurement(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether these are fractions that tie only now and then."""
    has_fractions = pd.api.types.is_float_dtype(column) and (column % 1 > 0).any()
    return bool(has_fractions and column.nunique() > used["case"].nunique() / 2)


def _is_accounted_for(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether the columns in use already hold a column's groups."""
    describes_readers = determines(_combined(used, ["reader", "condition"]), column)
    if describes_readers or _holds_split_plot_blocks(column, used):
        return True
    for unit in ("patient", "present_case", "absent_case"):
        if unit in used and (determines(column, used[unit]) or possible_role(str(column.name)) == "slice"):
            return True
    if column.nunique() > _MOST_SIDES:
        return False
    # It is the truth, the side of the signal or the score in other words.
    for names in (["truth"], ["answer"], ["correct"], ["response", "correct"]):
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


def _refuse_shuffled_images(source: str, spare: pd.DataFrame, used: pd.DataFrame, columns: Columns) -> None:
    """Columns such as `left` and `right` may hold a case's images in another order at each reading."""
    values = {header: set(spare[header].dropna().unique()) for header in spare}
    varied = [header for header in spare if len(values[header]) > _MOST_SIDES]
    for header in varied:
        fellows = [other for other in varied if not values[header].isdisjoint(values[other])]
        pairs = [list(pair) for pair in combinations(fellows, 2) if pair[0] == header]
        for headers in (*pairs, fellows):
            if len(headers) > 1 and _hold_reused_images(spare[headers], used):
                ignored = " and ".join(columns.spell(without_dots(name), IGNORE) for name in headers)
                raise InputError(
                    f"{source}: the columns {listed(f'{name!r}' for name in headers)} may name images that recur in "
                    "other pairs, and leaving that out would make the figures wrong. If they do, name each trial's "
                    "images with and without the signal in columns 'present_case' and 'absent_case', or map yours, as "
                    f"in {columns.spell('present_case', 'COLUMN')}. If not, add {ignored}."
                )


def _hold_reused_images(images: pd.DataFrame, used: pd.DataFrame) -> bool:
    """Whether each case always has the same names in these columns, and a name is in several cases."""
    is_filled = images.notna().all(axis=1)
    images, used = images[is_filled], used[is_filled]
    if is_filled.mean() < _LEAST_FILLED or any(_is_measurement(images[header], used) for header in images):
        return False
    codes = pd.factorize(images.to_numpy().ravel())[0].reshape(images.shape)
    lineups = pd.DataFrame(np.sort(codes, axis=1)).groupby(list(range(images.shape[1]))).ngroup()
    if not determines(_combined(used, ["condition", "case"]), lineups):
        return False
    cases = used["case"].repeat(images.shape[1])
    return not determines(pd.Series(codes.ravel()), cases)


def _divides_totals(column: pd.Series, used: pd.DataFrame) -> bool:
    """Whether each of a column's values has several totals, and is not a reader or a level in other words."""
    if column.nunique() <= 1 or column.value_counts().min() < 2:
        return False
    for name in ("level", "size"):
        if name in used and determines(used[name], column) and determines(column, used[name]):
            return False
    return not determines(_combined(used, ["reader", "condition"]), column)
