"""Truth and scores as words or codes. What they can only mean is taken, and otherwise the user is asked."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from readerlab.core.errors import InputError, unknown
from readerlab.core.names import natural_key
from readerlab.core.sheets import BLANKS, TRUTH_WORDS, NotANumber
from readerlab.core.text import listed, name_key
from readerlab.study.tables.off_scale import refuse_scores_off_scale
from readerlab.study.tables.score_order import evident_order, stated_order
from readerlab.study.tables.source import LongTable

_FINDINGS = "cancer disease diseased lesion signal tumor tumour nodule fracture target recall"
_PRESENT = f"1 {_FINDINGS} malignant pos signalpresent lesionpresent targetpresent"
_ABSENT = "0 healthy control neg signalabsent lesionabsent targetabsent"
_FLAG_WORDS = TRUTH_WORDS | dict.fromkeys(_PRESENT.split(), 1.0) | dict.fromkeys(_ABSENT.split(), 0.0)
_PAIRS = [
    ("benign", "malignant"),
    ("benign", "cancer"),
    ("b", "m"),
    ("control", "case"),
    ("foil", "target"),
    ("sa", "sp"),
    ("n", "p"),
    ("-", "+"),
    ("-1", "1"),
]
"""Absent and present, but only beside each other. Beside `normal`, a benign finding may be the signal."""
_SCALES = [
    ("i", "ii", "iii", "iv", "v", "vi"),
    ("verylow", "low", "intermediate", "high", "veryhigh"),
    ("verylow", "low", "medium", "high", "veryhigh"),
    ("none", "mild", "moderate", "severe"),
    ("poor", "fair", "good", "excellent"),
    ("definitelyabsent", "probablyabsent", "equivocal", "possiblypresent", "probablypresent", "definitelypresent"),
]
_GRADE = re.compile(r"(?P<before>[^\W\d]*)-?(?P<number>\d+)(?P<letter>[a-e]?)")
_LABELLED_NUMBER = re.compile(r"(?P<number>-?\d+(?:[.,]\d+)?)(?P<label>%|[-:=()\s]*[^\W\d]{2}[^\d]*|)")
_MOST_STEPS = 30
_ASK_FOR_ORDER = "list all the scores from the least suspicious to the most, as in --order LEAST,NEXT,MOST"


def decode_truth(tables: Sequence[LongTable], positive: Sequence[str]) -> list[str]:
    """Turn every table's `truth` into 1 and 0. `positive` are the codes for a signal. Returns any notes."""
    if not positive and all(_holds_flags(table.sheet.frame["truth"]) for table in tables):
        return []
    spellings = _spellings(tables, "truth")
    if positive:
        for code in positive:
            if name_key(code) not in spellings:
                raise unknown("value of truth", code, spellings.values())
        present = set(map(name_key, positive))
        values = {key: float(key in present) for key in spellings if key in ("none", "-") or key not in BLANKS}
    else:
        values = _flags(spellings)
    if not values:
        codes = sorted((text for key, text in spellings.items() if key not in BLANKS), key=natural_key)
        odd = [key for key in spellings if key not in _FLAG_WORDS and key not in BLANKS]
        example = shlex.quote(codes[-1] if codes else "CODE")
        cause = (
            f"and it isn't clear which of {listed(codes)} stand for a signal or disease. "
            f"Write truth as 0 or 1, or name those that do, as in --positive {example}."
        )
        _refuse(tables, "truth", odd or list(spellings), cause)
    _replace(tables, "truth", values)
    if values.keys() <= {"0", "1"} and not positive:
        return []
    as_present, as_absent = (_with_value(value, values, spellings) for value in (1, 0))
    return [f"Truth is read as present for {as_present}, and as absent for {as_absent}."]


def decode_scores(tables: Sequence[LongTable], order: Sequence[str]) -> tuple[dict[str, float], list[str]]:
    """Turn every table's `score` into numbers. Returns the number of each step that is a word, and any notes."""
    stated = stated_order([table.sheet.frame["score"] for table in tables])
    if not order and _read_as_numbers(tables, stated):
        refuse_scores_off_scale(tables)
        return {}, []
    spellings = _spellings(tables, "score")
    filled = [key for key in spellings if key not in BLANKS]
    if stated and not order:
        known = {key: float(rank) for rank, key in enumerate(_grades(filled) or _known_scale(spellings))}
        meanings = _flags(spellings) or _labelled_numbers(filled) or known
        _require_same_order(tables, stated, [meanings.get(name_key(step), np.nan) for step in stated])
        if not meanings or _doubtful_blanks(spellings):
            order = stated
    if order:
        steps = list(map(name_key, order))
        if len(steps) == 1 and "," in steps[0]:
            raise InputError(f"The order must be a list of scores, such as {order[0].split(',')}, and not one text.")
        if len(set(steps)) < len(steps):
            raise InputError(f"--order names a score twice, among {listed(order)}.")
        _refuse(tables, "score", [key for key in filled if key not in steps], "which --order doesn't list.")
        spellings = dict(zip(steps, order, strict=True)) | spellings
    elif flags := _flags(spellings):
        _refuse_doubtful_blanks(tables, spellings, sorted(flags, key=flags.__getitem__))
        _replace(tables, "score", flags)
        yes, no = (_with_value(value, flags, spellings) for value in (1, 0))
        return {}, [f"Scores are read as a positive call for {yes}, and as a negative call for {no}."]
    elif numbers := _labelled_numbers(filled):
        _refuse_fractions_beside_percentages(tables, spellings, numbers)
        _replace(tables, "score", numbers)
        refuse_scores_off_scale(tables)
        example = next(key for key in reversed(filled) if not key[-1].isdigit())
        return {}, [f"Scores such as '{spellings[example]}' are read as their numbers, here {numbers[example]:g}."]
    else:
        steps = _grades(filled) or _known_scale(spellings)
        if not steps:
            _ask_for_order(tables, spellings, filled)
        _refuse_doubtful_blanks(tables, spellings, steps)
    if numbers := _rising_numbers(steps):
        _replace(tables, "score", numbers)
        return {}, []
    ranks = {key: float(rank) for rank, key in enumerate(steps, 1)}
    _replace(tables, "score", ranks)
    note = f"Scores are read in the order {' < '.join(spellings[key] for key in steps)}, as steps 1 to {len(steps)}."
    return {spellings[key]: rank for key, rank in ranks.items()}, [note]


def _rising_numbers(steps: Sequence[str]) -> dict[str, float]:
    """Steps that are numbers in their own order keep their values. Ranks in their place would change a mean score."""
    numbers = pd.to_numeric(list(steps), errors="coerce").astype(float)
    are_rising = np.isfinite(numbers).all() and (np.diff(numbers) > 0).all()
    return dict(zip(steps, numbers.tolist(), strict=True)) if are_rising else {}


def _holds_flags(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not (column.min() < 0 or column.max() > 1)


def _read_as_numbers(tables: Sequence[LongTable], stated: list[str]) -> bool:
    """Read the scores as plain numbers, if all of them are. A slip among numbers is left to raise later."""
    try:
        columns = [table.sheet.numbers("score") for table in tables]
    except NotANumber:
        return False
    if any(name_key(step) in BLANKS for step in stated):
        return False  # The table says that `none` is a score.
    _require_same_order(tables, stated, pd.to_numeric(stated, errors="coerce").tolist())
    for table, column in zip(tables, columns, strict=True):
        table.fill("score", column)
    return True


def _require_same_order(tables: Sequence[LongTable], stated: list[str], meanings: list[float]) -> None:
    """Unless told otherwise, R and pandas order a factor by the alphabet, which puts `high` below `low`."""
    known = [(meaning, step) for meaning, step in zip(meanings, stated, strict=True) if not np.isnan(meaning)]
    for (lower, first), (higher, second) in pairwise(known):
        if lower > higher:
            raise InputError(
                f"{tables[0].sheet.source}: the scores are an ordered factor that puts '{first}' below '{second}', "
                f"against their usual meaning. Correct its levels, or {_ASK_FOR_ORDER}."
            )


def _spellings(tables: Sequence[LongTable], role: str) -> dict[str, str]:
    """Each different cell of a column, as it is first spelled, under a key that ignores case and spaces."""
    spellings: dict[str, str] = {}
    for table in tables:
        for cell in table.sheet.text(role).categories:
            spellings.setdefault(name_key(cell), cell)
    return spellings


def _replace(tables: Sequence[LongTable], role: str, values: Mapping[str, float]) -> None:
    for table in tables:
        cells = table.sheet.text(role)
        numbers = [values.get(name_key(cell), np.nan) for cell in cells.categories]
        table.fill(role, np.array([*numbers, np.nan])[cells.codes])


def _refuse(tables: Sequence[LongTable], role: str, keys: Sequence[str], cause: str) -> None:
    """Raise for the first row that has any of these cells."""
    for table in tables:
        cells = table.sheet.text(role)
        wrong = [cell for cell in cells.categories if name_key(cell) in set(keys)]
        table.sheet.refuse(np.asarray(cells.isin(wrong)), cause, role)


def _with_value(value: float, values: Mapping[str, float], spellings: Mapping[str, str]) -> str:
    return listed(f"'{spellings[key]}'" for key in values if values[key] == value) or "none"


def _flags(spellings: Mapping[str, str]) -> dict[str, float]:
    """1 or 0 for each word, if they plainly mean yes and no. Otherwise nothing."""
    keys = {key for key in spellings if key not in BLANKS or (key == "-" and "+" in spellings)}
    for absent, present in _PAIRS:
        if keys == {absent, present}:
            return {absent: 0.0, present: 1.0}
    values = {}
    for key in sorted(keys):
        denied = [key.removeprefix(no) for no in ("no", "non", "not", "without") if key.startswith(no)]
        opposites = [1 - _FLAG_WORDS[word] for word in denied if len(word) > 2 and word in _FLAG_WORDS]
        if key not in _FLAG_WORDS and not opposites:
            return {}
        values[key] = _FLAG_WORDS[key] if key in _FLAG_WORDS else opposites[0]
    # `nodule` and `cancer` both name findings, but a table that has only these tells them apart.
    return {} if len(values) > 1 and len(set(values.values())) == 1 else values


def _labelled_numbers(keys: Sequence[str]) -> dict[str, float]:
    """The numbers in `60%` or `4 - suspicious`, if they all have one unit or each has a label of its own."""
    found = {key: _LABELLED_NUMBER.fullmatch(key) for key in keys}
    parts = {key: (float(match["number"].replace(",", ".")), match["label"]) for key, match in found.items() if match}
    if len(parts) < len(keys):
        return {}
    labels = {label for _, label in parts.values() if label}
    numbers = [number for number, _ in parts.values()]
    if not labels or (len(labels) > 1 and not len(labels) <= len(set(numbers)) == len(numbers)):
        return {}
    return {key: number for key, (number, _) in parts.items()}


def _refuse_fractions_beside_percentages(
    tables: Sequence[LongTable], spellings: Mapping[str, str], numbers: Mapping[str, float]
) -> None:
    """A workbook stores 60% as 0.6, unless it was typed as text."""
    percentages = [key for key in numbers if key.endswith("%")]
    bare = sorted((key for key in numbers if key[-1].isdigit() and numbers[key] > 0), key=numbers.__getitem__)
    if percentages and bare and (numbers[bare[0]] < 1 or numbers[bare[-1]] == 1):
        example, number = spellings[bare[0]], numbers[bare[0]]
        cause = (
            f"but others have no % sign, so {example} could be {100 * number:g}% or {number:g}%. Write them all in one "
            "way. In a workbook, a cell that shows 60% holds 0.6 unless it is text, so convert the text to numbers."
        )
        _refuse(tables, "score", percentages, cause)


def _grades(keys: Sequence[str]) -> list[str]:
    """Grades such as 3, 4a, 4b and 5 in rising order, or nothing if their order is in doubt."""
    found = [match for key in keys if (match := _GRADE.fullmatch(key))]
    if len(found) < len(keys) or len({match["before"] for match in found}) > 1 or len(keys) > _MOST_STEPS:
        return []
    divided = {match["number"] for match in found if match["letter"]}
    whole = {match["number"] for match in found if not match["letter"]}
    # A plain 4 has no place among 4a to 4c, and in BI-RADS 0 means incomplete, which is no lowest step.
    if divided & whole or "0" in whole or any(key.startswith("-") for key in keys):
        return []
    return [match[0] for match in sorted(found, key=lambda match: (int(match["number"]), match["letter"]))]


def _known_scale(spellings: Mapping[str, str]) -> list[str]:
    for scale in _SCALES:
        if all(key in scale or key in BLANKS for key in spellings):
            return [key for key in scale if key in spellings]
    return []


def _doubtful_blanks(spellings: Mapping[str, str]) -> list[str]:
    """The words for no answer that may be the lowest of these scores: `none` beside `low`, and `-` beside `++`."""
    answers_yes_and_no = {TRUTH_WORDS.get(key) for key in spellings if key not in BLANKS} == {0, 1}
    doubtful = []
    if "none" in spellings and not answers_yes_and_no:
        doubtful.append("none")
    if "-" in spellings and any(key.startswith("+") for key in spellings):
        doubtful.append("-")
    return doubtful


def _refuse_doubtful_blanks(tables: Sequence[LongTable], spellings: Mapping[str, str], steps: list[str]) -> None:
    """To leave a scale's lowest scores out as unanswered would change every figure."""
    doubtful = [key for key in _doubtful_blanks(spellings) if key not in steps]
    cause = (
        f"which may be the lowest score or no answer. If it is a score, add {_order(spellings, doubtful + steps)}. "
        f"If not, leave it blank, or add {_order(spellings, steps)}."
    )
    _refuse(tables, "score", doubtful, cause)


def _ask_for_order(tables: Sequence[LongTable], spellings: Mapping[str, str], filled: list[str]) -> None:
    cause = "which is not a number. Write it as one, or leave it blank if there was no answer"
    if len(filled) <= _MOST_STEPS:
        doubtful = _doubtful_blanks(spellings)
        # Whatever can be pasted will be, so an order is proposed only where the scores themselves show it.
        if steps := evident_order(filled):
            cause += f". Or give the order of the scores, with {_order(spellings, doubtful + steps)}"
        else:
            found = sorted((spellings[key] for key in doubtful + filled), key=natural_key)
            cause += f". Or {_ASK_FOR_ORDER}. The table has {listed(map(repr, found), len(found))}"
    words = [key for key in filled if not re.fullmatch(r"-?\d*[.,]?\d+", key)]
    unnumbered = [key for key in words if not _LABELLED_NUMBER.fullmatch(key)]
    _refuse(tables, "score", unnumbered or words or filled, f"{cause}.")


def _order(spellings: Mapping[str, str], steps: list[str]) -> str:
    return f"--order {shlex.quote(','.join(spellings[key] for key in steps))}"
