"""Tables with a row for each case, and a column of scores for each reader, each condition, or each pair of the two."""

import re

import numpy as np
import pandas as pd

from readerlab.core.columns import names_a_person
from readerlab.core.errors import InputError, unknown
from readerlab.core.sheets import Sheet
from readerlab.core.text import column_key, counted, listed, name_key
from readerlab.core.types import Array
from readerlab.study.tables import naming, roles
from readerlab.study.tables.long import CASE_STAND_IN, find_case
from readerlab.study.tables.naming import Fields
from readerlab.study.tables.score_order import stated_order
from readerlab.study.tables.source import LongTable, TableSource
from readerlab.study.tables.spare_columns import is_harmless

_SCORE_WORDS = {"score", "scores", "rating", "ratings", "correct"}
_SAYS_CORRECT = re.compile(r"(?<!in)(?<!not[ _])correct(?!ed|ion)", re.IGNORECASE)
_NOT_READ = ("", "na", "n/a", "#n/a", "nan")


def is_wide(source: TableSource) -> bool:
    """Whether the user has named columns of scores, or a table with no score has headers that plainly are such."""
    if not source.roles.isdisjoint(roles.ANSWERS) and not source.score_columns:
        return False
    return any(_score_columns(source, titles) for titles in _possible_titles(source))


def read_wide(source: TableSource) -> LongTable:
    """A row for each filled cell of the score columns. An empty cell is a case that this reader wasn't given."""
    sheet = source.sheet
    choices = [(titles, _score_columns(source, titles)) for titles in _possible_titles(source)]
    titles, found = max(choices, key=lambda choice: len({tuple(fields.values()) for fields in choice[1].values()}))
    _check_columns(source, titles, found)
    if titles is not choices[0][0] and source.header.is_continued:
        sheet = sheet.with_rows(np.arange(len(sheet.frame)) > 0)
    headers = [sheet.frame.columns[place] for place in found]
    role = "correct" if all(_SAYS_CORRECT.search(titles[place]) for place in found) else "score"

    rows = np.tile(np.arange(len(sheet.frame)), len(headers))
    frame = sheet.frame.drop(columns=headers).iloc[rows]
    for field in dict.fromkeys(field for fields in found.values() for field in fields):
        names = pd.Categorical([fields[field] for fields in found.values()])
        frame[field] = names.repeat(len(sheet.frame))
    frame[role] = _stacked(sheet, headers)
    is_read = frame[role].notna()
    if not pd.api.types.is_numeric_dtype(frame[role]):
        is_read &= ~frame[role].astype(str).str.strip().str.lower().isin(_NOT_READ)
    if not is_read.any():
        raise InputError(f"{source.name} has no scores in {listed(headers)}.")
    long = Sheet(source.name, frame[is_read.to_numpy()], sheet.separator)

    note = f"Each of these columns is taken to hold scores: {listed(titles[place] for place in found)}."
    if not is_read.all():
        note += f" {counted((~is_read).sum(), 'empty cell')} among them stand for cases that were not read."
    table = LongTable.of(long, source.columns.assign(long), [note])
    # A reader's other columns, such as their times, say nothing of which cases belong together.
    readers = {fields.get("reader") for fields in found.values()}
    for header, title in zip(sheet.frame, titles, strict=False):
        if (parts := naming.split_reader(title)) and parts[0] in readers:
            table.harmless.add(header)
    find_case(source, table)
    if "case" not in table.sheet and "condition" not in source.roles:
        table.fill("case", long.frame.index.to_numpy())
        table.notes.append("No column names the cases, so each row is taken to be one.")
    return table


def _stacked(sheet: Sheet, headers: list[str]) -> Array | pd.Categorical:
    """Columns end to end. Beside words, numbers become text too, so that one reader's 3.0 is another's 3."""
    if stated_order([sheet.frame[header] for header in headers]):
        return pd.concat([sheet.frame[header] for header in headers]).array
    if all(pd.api.types.is_numeric_dtype(sheet.frame[header]) for header in headers):
        return pd.concat([sheet.frame[header] for header in headers]).to_numpy()
    return np.concatenate([np.asarray(sheet.text(header), object) for header in headers])


def _possible_titles(source: TableSource) -> list[list[str]]:
    """The header alone, and then joined to a second row of headers, whose merged cells stand over several columns."""
    header = source.header
    if header.is_continued:
        upper, lower = header.titles, header.below
    elif len(set(header.titles) - {""}) < len([title for title in header.titles if title]):
        upper, lower = header.above, header.titles
    else:
        return [header.titles]
    joined, over = [], ""
    for place, title in enumerate(header.titles):
        over = (upper[place] if place < len(upper) else "") or over
        under = lower[place] if place < len(lower) else ""
        joined.append(f"{over} {under}".strip() if under and not _has_role(source, title) else title)
    return [header.titles, joined]


def _has_role(source: TableSource, title: str) -> bool:
    name = column_key(title)
    is_taken = source.columns.recognises(name) and source.columns.role_of(name) not in roles.OF_MARKS
    return is_taken or name in source.columns.ignored or CASE_STAND_IN.fullmatch(name) is not None


def _score_columns(source: TableSource, titles: list[str]) -> dict[int, Fields]:
    """The place of each column of scores, and whose they are."""
    free = {place: title for place, title in enumerate(titles) if title and not _has_role(source, title)}
    names_readers = "reader" in source.roles and not any(map(names_a_person, source.header.names))
    if any("{" in given for given in source.score_columns):
        found = naming.match_pattern(source.score_columns[0], list(free.values()))
        return {place: fields for place, fields in zip(free, found, strict=True) if fields}
    if source.score_columns:
        wanted = set(map(column_key, source.score_columns))
        chosen = {place: title for place, title in enumerate(titles) if column_key(title) in wanted}
        split = [parts for title in chosen.values() if (parts := naming.split_reader(title))]
        if len(split) == len(chosen) and not names_readers:
            return _with_readers(dict(zip(chosen, split, strict=True)))
        return _named(chosen, "condition" if names_readers or source.is_one_readers else "reader")
    if names_readers:
        scores = {place: title for place, title in free.items() if _SCORE_WORDS & set(naming.words_of(title.lower()))}
        return _named(scores, "condition") if len(scores) > 1 else {}
    return _plain_readers(source, free)


def _plain_readers(source: TableSource, free: dict[int, str]) -> dict[int, Fields]:
    """The columns whose headers name a reader, as `rater2` does, or an algorithm that the user has named."""
    split = {}
    for place, title in free.items():
        if parts := naming.split_reader(title) or _split_algorithm(title, source):
            split[place] = parts
    # A reader may also have columns of times or remarks.
    scores = {place: parts for place, parts in split.items() if _SCORE_WORDS & set(map(str.lower, parts[1]))}
    others = {place: parts for place, parts in split.items() if not is_harmless(" ".join(parts[1]), source.columns)}
    with_scores = {reader for reader, _ in scores.values()}
    kept = {place: parts for place, parts in others.items() if parts[0] not in with_scores} | scores
    kept = dict(sorted((kept or split).items()))
    return _with_readers(kept) if len(kept) > 1 else {}


def _split_algorithm(title: str, source: TableSource) -> tuple[str, list[str]] | None:
    words = naming.words_of(title)
    for name in source.algorithms:
        own = naming.words_of(name.lower())
        if set(own) <= {word.lower() for word in words}:
            return name, [word for word in words if word.lower() not in own]
    return None


def _with_readers(split: dict[int, tuple[str, list[str]]]) -> dict[int, Fields]:
    parts = [(reader, [word for word in words if word.lower() not in _SCORE_WORDS]) for reader, words in split.values()]
    return dict(zip(split, naming.readers_and_conditions(parts), strict=True))


def _named(titles: dict[int, str], role: str) -> dict[int, Fields]:
    """Columns whose headers are names as they stand, but for a word such as `score`."""
    named = {}
    for place, title in titles.items():
        words = naming.words_of(title)
        kept = [word for word in words if word.lower() not in _SCORE_WORDS]
        named[place] = {role: title if len(kept) in (0, len(words)) else " ".join(kept)}
    return named


def _check_columns(source: TableSource, titles: list[str], found: dict[int, Fields]) -> None:
    for given in source.score_columns:
        if "{" not in given and column_key(given) not in map(column_key, titles):
            raise InputError(f"{source.name}: {unknown('score column', given, filter(None, titles))}")
    names = [tuple(map(name_key, fields.values())) for fields in found.values()]
    if len(set(names)) < len(names):
        raise InputError(
            f"{source.name} has two columns of one reader's scores, among {listed(titles[place] for place in found)}. "
            "Give each a header with its reader and its condition, such as R1_CT."
        )
    first = next(iter(found.values()))
    if first.keys() == {"reader"} and naming.is_grid([fields["reader"] for fields in found.values()]):
        raise InputError(
            f"{source.name}: headers such as {first['reader']} seem to give a reader and something else. Say which is "
            "which, with --score-columns '{reader}_{condition}' or --score-columns '{condition}_{reader}'."
        )
    role = next((role for role in first if role != "reader" and role in source.roles), None)
    if role:
        raise InputError(
            f"{source.name} has a column for the {role}, and its headers name one too ({first[role]}). "
            "Give those another name, as in --score-columns '{reader}_{setting}'."
        )
