"""What a table's responses and right answers show: who was right, and among how many alternatives."""

import numpy as np
import pandas as pd

from readerlab.analysis.measures.psychometric import YES_NO
from readerlab.analysis.table import Table
from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import counted, listed, name_key
from readerlab.core.types import Array

_NO_RESPONSE = ("", "none", "null", "nan", "na", "n/a")
_ENOUGH_TRIALS = 8
"""Guessing between two misses so many trials in a row only once in 256 times."""
_MOST_SLIPS = 0.05
"""The share of responses that may be slips of the finger. More than that suggests further alternatives."""


def choices_in(sheet: Sheet, role: str) -> pd.Categorical:
    """A column of keys or clicked names, spelled so that they compare. A trial with no response is missing."""
    text = sheet.text(role)
    # PsychoPy writes a list of one key as ['left'], but a lone bracket or quotation mark is a key.
    keys = [name_key(cell if len(cell) == 1 else cell.strip("[]'\" ")) for cell in text.categories]
    codes, distinct = pd.factorize(np.array([None if key in _NO_RESPONSE else key for key in keys], object))
    return pd.Categorical.from_codes(np.append(codes, -1)[text.codes], pd.Index(distinct, dtype=str))


def matches_answer(sheet: Sheet) -> Array:
    """1 where `response` is the `answer`, 0 where it isn't, and NaN where there is none."""
    response, answer = choices_in(sheet, "response"), choices_in(sheet, "answer")
    lists = [key for key in response.categories if "," in key.strip(",")]
    sheet.refuse(np.asarray(response.isin(lists)), "which is several responses. Keep the one that counts.", "response")
    sheet.refuse(answer.isna(), "the right answer is blank.")
    same = response.set_categories(answer.categories).codes == answer.codes
    return np.where(response.isna(), np.nan, same)


def settle(table: Table, compared: bool) -> None:
    """Take what `response` and `answer` show, and then drop them, since analyses use only `correct`."""
    frame = table.frame
    if "correct" in frame:
        table.notes += _check_spelling(frame, compared)
    if "alternatives" not in frame:
        alternatives, notes = _infer_alternatives(frame, compared)
        if alternatives is not None:
            frame = frame.assign(alternatives=alternatives)
            table.notes += notes
    table.frame = frame.drop(columns=["response", "answer"], errors="ignore")


def make_yes_no(table: Table) -> None:
    """Take the answers as "yes" to a single image. Only their totals at each level can then be scored."""
    frame = table.frame
    answer = next((name for name in ("n_correct", "correct", "score") if name in frame), None)
    if answer is None or "level" not in frame or (answer == "score" and not frame["score"].isin([0, 1]).all()):
        raise InputError(
            "--yes-no needs a column 'level', and either answers of 1 for yes and 0 for no, or their totals."
        )
    if "truth" in frame:
        frame = frame.assign(level=frame["level"].where(frame["truth"] == 1, 0.0))
    if answer != "n_correct":
        keys = [name for name in ("reader", "reader_kind", "condition", "size", "level") if name in frame]
        answers = frame.groupby(keys, observed=True, sort=False, dropna=False)[answer]
        frame = answers.agg(n_correct="sum", n_trials="size").reset_index()
    table.frame = frame.assign(alternatives=float(YES_NO))


def _check_spelling(frame: pd.DataFrame, compared: bool) -> list[str]:
    """Refuse responses that are spelled unlike the right answers, since all would count as wrong. Return any notes.

    `compared` says that `correct` came from comparing the two, and not from the table.
    """
    if "response" not in frame or "answer" not in frame:
        return []
    answers = frame["answer"].dropna().unique().tolist()
    is_stray = frame["response"].notna() & ~frame["response"].isin(answers)
    if not is_stray.any():
        return []
    for reader, trials in frame.dropna(subset="response").groupby("reader", observed=True):
        if not compared and trials["correct"].any():
            continue
        given = trials["response"].unique().tolist()
        strays = [response for response in given if response not in answers]
        trials_of_answer = trials["answer"].value_counts()
        never_given = [answer for answer in answers if answer not in given]
        none_match = strays == given and (len(given) > 1 or len(trials) >= _ENOUGH_TRIALS)
        one_never_matches = strays and (trials_of_answer[never_given] >= _ENOUGH_TRIALS).any()
        if none_match or one_never_matches:
            raise InputError(
                f"Reader {reader}'s responses ({listed(given, 6)}) are spelled unlike the right answers "
                f"({listed(answers, 6)}), and would count as wrong. Spell them alike, or add a column of 1 and 0 "
                "and name it with --column correct=COLUMN."
            )
    if not compared or len(answers) > limits.ALTERNATIVES:
        return []
    strays = frame.loc[is_stray, "response"].unique().tolist()
    number = counted(is_stray.sum(), "response")
    return [f"Counted as wrong: {number} that no trial has as its answer ({listed(strays, 6)})."]


def _infer_alternatives(frame: pd.DataFrame, compared: bool) -> tuple[Array | None, list[str]]:
    """Each row's number of alternatives, if any condition shows more than two, and the notes that say so."""
    if "response" not in frame and "answer" not in frame:
        return None, []
    choices = frame.reindex(columns=["condition", "response", "answer"])
    numbers = {}
    for condition, trials in choices.groupby("condition", observed=True):
        numbers[condition] = _alternatives_shown(trials["response"], trials["answer"], compared)
    notes = [
        f"The answers and responses show {number} alternatives. If that is wrong, add --column alternatives=NUMBER."
        for number in sorted(set(numbers.values()) - {2})
    ]
    return (frame["condition"].map(numbers).to_numpy(float) if notes else None), notes


def _alternatives_shown(responses: pd.Series, answers: pd.Series, compared: bool) -> int:
    """Two unless there is a sign of more. Where the signs don't settle the number, the user is asked for it."""
    options = answers.dropna().unique().tolist()
    shares = responses.value_counts(normalize=True)
    common = shares.index[shares > _MOST_SLIPS].tolist()
    if not options:
        if 2 < len(common) <= limits.ALTERNATIVES:
            raise _ask(f"The responses take {len(common)} values ({listed(common)})", len(common))
        return 2

    is_option = responses.isin(options)
    drawn = responses[is_option].groupby(answers[is_option], observed=True).nunique()
    most_drawn = int(drawn.max()) if len(drawn) else 0
    strays = shares[~shares.index.isin(options) & (shares > 0)]
    if len(options) > limits.ALTERNATIVES:
        # These answers name each trial's image, and not its place.
        most_given = responses.groupby(answers, observed=True).nunique().max()
        if compared and most_given > 2:
            raise _ask(f"One right answer drew {most_given} different responses", most_given)
        return 2
    if compared and strays.sum() > _MOST_SLIPS and len(options) + len(strays) > 2:
        everything = [*options, *strays.index]
        raise _ask(f"The responses take {len(everything)} values ({listed(everything)})", len(everything))
    if len(options) <= 2:
        return 2
    # Left or right in one block and up or down in another also makes four answers, but none of them draws all four.
    if most_drawn < len(options):
        raise _ask(f"The right answers take {len(options)} values ({listed(options)})", len(options))
    return len(options)


def _ask(evidence: str, number: int) -> InputError:
    return InputError(
        f"{evidence}, so there may have been more than two alternatives, and d′ and thresholds depend on that. "
        f"Say how many, as in --column alternatives={number} or --column alternatives=2."
    )
