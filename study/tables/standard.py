"""One long table's cells as readerlab's names and numbers, each checked on its own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from readerlab.core.columns import IGNORE, Columns, possible_role
from readerlab.core.errors import InputError
from readerlab.core.sheets import TRUTH_WORDS, Sheet, is_blank
from readerlab.core.text import listed
from readerlab.core.types import Array
from readerlab.study.tables import roles
from readerlab.study.tables.choices import choices_in, matches_answer
from readerlab.study.tables.factors import FACTOR_PREFIX, read_levels
from readerlab.study.tables.roles import TableShape
from readerlab.study.tables.source import LongTable
from readerlab.study.tables.spare_columns import is_harmless

_SIDE_WORDS = {"left": 0.0, "right": 1.0, "first": 0.0, "second": 1.0}
_READER_KINDS = ("human", "simulated", "observer")
_DEFAULT_NAMES = {"reader": "reader", "condition": "default"}
_MISSING_NAMES = ("NA", "N/A", "NaN", "nan", "NULL")
_MOST_ALTERNATIVES = 1000


@dataclass
class StandardTable:
    """One file's part of a table.

    Attributes
    ----------
    source : str
        What messages call the file.
    frame : DataFrame
        Names as categories, and numbers as floats. Trials keep any `response` and `answer`.
    headers : dict of str to str
        The file's own header for each role.
    unused : list of str
        The headers that fill no role in this shape of table.
    spare : DataFrame
        The unused columns that may hold patients or conditions.
    compared : bool
        Whether `correct` came from comparing `response` with `answer`.
    notes : list of str
        What the user should know about how it was read.
    """

    source: str
    frame: pd.DataFrame
    headers: dict[str, str]
    unused: list[str]
    spare: pd.DataFrame
    compared: bool
    notes: list[str]


def standardise(table: LongTable, columns: Columns) -> StandardTable:
    """Read the columns that the table's shape can use. No other column can stop it."""
    sheet = table.sheet
    shape = shape_of_table(table, columns)
    compared = shape is roles.TRIALS and "correct" not in sheet and "response" in sheet and "answer" in sheet
    if compared:
        sheet.frame = sheet.frame.assign(correct=matches_answer(sheet))
    _require_columns(table, shape, columns)

    names = _names(sheet, shape)
    names |= {FACTOR_PREFIX + header: read_levels(table.original, header) for header in columns.factors}
    numbers, notes = _numbers(table, shape, columns)
    _check_numbers(sheet, numbers)
    choices = {}
    if shape is roles.TRIALS:
        choices = _choices(sheet)
    frame = pd.DataFrame(names | numbers | choices, index=sheet.frame.index, copy=False)

    used = {header for role, header in table.headers.items() if role in frame or role == "repeat_of"}
    unused = [header for header in table.original.headers if header not in used and header not in columns.factors]
    spare = [name for name in unused if name not in columns.ignored and not is_harmless(name, columns)]
    spare = [name for name in spare if name not in table.harmless or possible_role(name)]
    return StandardTable(
        sheet.source, frame, table.headers, unused, table.original.frame[spare], compared, table.notes + notes
    )


def shape_of_table(table: LongTable, columns: Columns) -> TableShape:
    """What a table's rows are. One with the columns of both ratings and forced choices may need the user's word."""
    sheet = table.sheet
    is_scored = "correct" in sheet or ("response" in sheet and "answer" in sheet)
    is_rated = "truth" in sheet and "score" in sheet
    if is_rated and is_scored:
        if columns.mapped.keys() & {"correct", "response"}:
            return roles.TRIALS
        if "score" in columns.mapped or _correct_restates_ratings(sheet):
            return roles.RATINGS
        choice = "correct" if "correct" in sheet else "response"
        raise InputError(
            f"{sheet.source} could hold ratings or forced choices, since it has truth, score and {choice}. "
            f"For ratings, add {columns.spell('score', table.headers['score'])}. "
            f"For forced choices, add {columns.spell(choice, table.headers[choice])}."
        )
    if is_scored:
        return roles.TRIALS
    return roles.RATINGS if is_rated else roles.shape_of(sheet.frame.columns)


def _correct_restates_ratings(sheet: Sheet) -> bool:
    """Whether `correct` only says that a score lay on the right side of some cut-off."""
    try:
        truth, score, correct = (sheet.numbers(role, TRUTH_WORDS) for role in ("truth", "score", "correct"))
    except InputError:
        return False
    positive, negative = score[correct == truth], score[correct == 1 - truth]
    return bool(len(positive) and len(negative) and positive.min() > negative.max())


def _require_columns(table: LongTable, shape: TableShape, columns: Columns) -> None:
    sheet = table.sheet
    needed = list(shape.needed)
    # Reverse correlation has choices, but nothing to be right about.
    if shape is roles.TRIALS and "correct" not in sheet and any(name.startswith("feature_") for name in sheet.frame):
        needed = ["case", "chosen_side"]
    if shape is roles.COUNTS and "n_correct" in sheet:
        needed = ["n_correct", "n_trials"]
    missing = [role for role in needed if role not in sheet]
    if missing:
        raise InputError(
            f"{sheet.source} has no column '{missing[0]}'. Its columns are: {listed(table.original.headers, 40)}. "
            f"In a table of {shape.name}, every row of every file needs {listed(needed)}. "
            f"If one of yours is the {missing[0]}, map it with {columns.spell(missing[0], 'COLUMN')}."
        )


def _names(sheet: Sheet, shape: TableShape) -> dict[str, pd.Categorical]:
    if shape is not roles.COUNTS and "repeat_of" in sheet:
        _link_repeats(sheet)
    names = {}
    for role in shape.names:
        if role in sheet:
            names[role] = _repeats(sheet) if role == "repeat" else sheet.names(role)
    for role, default in _DEFAULT_NAMES.items():
        if role not in names:
            names[role] = pd.Categorical.from_codes(np.zeros(len(sheet.frame), np.int8), [default])
    if "patient" in names:
        # Taken as a name, R's `NA` would make one patient of all the unknown ones.
        unknown = [name for name in names["patient"].categories.tolist() if is_blank(name)]
        sheet.refuse(np.asarray(names["patient"].isin(unknown)), "which names nobody. Give it a name.", "patient")
    for role in ("case", "condition"):
        if role in names:
            _refuse_missing_names(sheet, role, names[role])
    if "reader_kind" in names:
        is_known = np.asarray(names["reader_kind"].isin(_READER_KINDS))
        sheet.refuse(~is_known, f"but must be one of {listed(_READER_KINDS)}.", "reader_kind")
    return names


def _refuse_missing_names(sheet: Sheet, role: str, names: pd.Categorical) -> None:
    """`NA` is a name only if it has about as many rows as the others."""
    is_missing = np.asarray(names.isin(_MISSING_NAMES))
    if is_missing.any() and 2 * is_missing.sum() < names.value_counts().median():
        sheet.refuse(is_missing, "which stands for a missing name. Fill it in, or remove the row.", role)


def _link_repeats(sheet: Sheet) -> None:
    """A row that repeats an earlier case becomes a second reading of that case."""
    case = pd.Series(sheet.text("case").astype(object), sheet.frame.index)
    earlier = pd.Series(sheet.text("repeat_of").astype(object), sheet.frame.index)
    no_case = [name for name in earlier.dropna().unique() if is_blank(name) or name in ("-1", "0", "-1.0", "0.0")]
    is_repeat = earlier.notna() & ~earlier.isin(no_case)
    sheet.frame = sheet.frame.assign(case=case.mask(is_repeat, earlier), repeat=case.where(is_repeat, "first"))


def _repeats(sheet: Sheet) -> pd.Categorical:
    """These only tell readings apart, so a blank is as good as any name."""
    repeats = sheet.text("repeat")
    if repeats.isna().any():
        return repeats.set_categories(repeats.categories.union(["first"])).fillna("first")
    return repeats


def _choices(sheet: Sheet) -> dict[str, pd.Categorical]:
    """Each trial's response and right answer, where the table has them. Failing those, its sides show as much."""
    if "response" in sheet or "answer" in sheet:
        sources = {"response": "response", "answer": "answer"}
    else:
        sources = {"response": "chosen_side", "answer": "present_side"}
    return {name: choices_in(sheet, role) for name, role in sources.items() if role in sheet}


def _numbers(table: LongTable, shape: TableShape, columns: Columns) -> tuple[dict[str, Array], list[str]]:
    """The columns of numbers, and notes on those that have the name of one but hold something else."""
    sheet = table.sheet
    essential = {
        *shape.needed,
        "truth",
        *columns.mapped,
        "n_correct",
        "n_trials",
        "pc",
        "dprime",
        "alternatives",
    }
    if "correct" not in sheet:
        essential.add("chosen_side")
    numbers, notes = {}, []
    for role in sheet.frame:
        if role in shape.names or not (role in shape.numbers or _is_parameter(role)):
            continue
        try:
            numbers[role] = sheet.numbers(role, _words_for(role))
        except InputError as error:
            if role in essential:
                raise
            header = table.headers[role]
            # Among numbers, a word is a slip that would change a result if the whole column went unused.
            if role not in shape.incidental and _is_mostly_numbers(sheet.frame[role], _words_for(role)):
                raise InputError(f"{error} Or leave the column out with {columns.spell(header, IGNORE)}.") from None
            notes.append(f"The column '{header}' is not used, since it doesn't hold only numbers.")
    if "size" in sheet and "size" not in numbers and "size" in shape.numbers and "level" in numbers:
        del numbers["level"]
        choices = f"{columns.spell('condition', 'size')} or {columns.spell('size', IGNORE)}"
        notes.append(f"Nor is 'level', since a threshold would pool the sizes. For thresholds, add {choices}.")
    return numbers, notes


def _is_parameter(role: str) -> bool:
    return role.startswith(roles.PREFIXES) and role not in roles.ROLES


def _words_for(role: str) -> dict[str, float]:
    if role in roles.FLAGS:
        return TRUTH_WORDS
    return _SIDE_WORDS if role in roles.SIDES else {}


def _is_mostly_numbers(column: pd.Series, words: dict[str, float]) -> bool:
    cells = column.dropna().astype(str).str.strip().str.lower()
    cells = cells[~cells.isin(list(filter(is_blank, cells.unique())))]
    return bool((cells.str.fullmatch(r"[\W\d]*\d(e[-+]?\d+)?\W*") | cells.isin(words)).mean() > 0.5)


def _check_numbers(sheet: Sheet, numbers: dict[str, Array]) -> None:
    def require(role: str, fits: Array, wanted: str) -> None:
        sheet.refuse(~fits & ~np.isnan(numbers[role]), f"but must be {wanted}.", role)

    for role, values in numbers.items():
        if role in ("correct", "pc"):
            require(role, (values >= 0) & (values <= 1), "from 0 to 1")
        if role == "truth" or (role == "localized" and "truth" in numbers):
            require(role, (values == 0) | (values == 1), "0 or 1")
        if role in ("truth", "alternatives"):
            sheet.refuse(np.isnan(values), f"{role} is blank.")
        if role == "alternatives":
            require(role, np.isin(values, np.arange(2, _MOST_ALTERNATIVES + 1)), "a whole number from 2")
        if role == "n_correct":
            require(role, (values >= 0) & (values <= sheet.filled("n_trials")), "0 to n_trials")
