"""The reader or the condition of a table that has no column for it, from the name of its file or sheet."""

import re
from collections.abc import Sequence

import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.text import listed
from readerlab.study.tables import naming
from readerlab.study.tables.source import LongTable, Origin


def name_from_files(tables: Sequence[LongTable], origins: Sequence[Origin], pattern: str | None) -> list[str]:
    """Fill in the readers and conditions that only the names of files and sheets give. Returns any notes."""
    if pattern:
        _apply_pattern(tables, origins, pattern)
    unnamed = [place for place, table in enumerate(tables) if "reader" not in table.sheet]
    if len(unnamed) == 1 and origins[unnamed[0]].file:
        table, origin = tables[unnamed[0]], origins[unnamed[0]]
        if len(tables) == 1 and "case" not in table.sheet:
            return []  # Totals are often no one reader's.
        reader = origin.sheet or origin.file.rpartition("/")[2]
        table.fill("reader", reader)
        return [f"{table.sheet.source} names no reader, so it is taken to be one reader's, called {reader}."]
    if len(unnamed) > 1:
        return _name_readers([tables[place] for place in unnamed], [origins[place] for place in unnamed])
    return _name_conditions(tables, origins)


def files_name_readers(origins: Sequence[Origin], pattern: str | None) -> bool:
    """Whether each file or sheet is one reader's, as a pattern says or as names such as `R1` and `R2` show."""
    if pattern:
        return "reader" in naming.pattern_fields(pattern)
    readers = {(naming.split_reader(label) or [""])[0] for label in _labels(origins)}
    return len(readers) > 1 and all(reader[-1:].isdigit() for reader in readers)


def _apply_pattern(tables: Sequence[LongTable], origins: Sequence[Origin], pattern: str) -> None:
    without_suffix = re.sub(r"\.[A-Za-z]+$", "", pattern)
    names = [f"{origin.file}/{origin.sheet}" if origin.sheet else origin.file for origin in origins]
    for table, fields in zip(tables, naming.match_pattern(without_suffix, names), strict=True):
        if not fields:
            raise InputError(
                f"The name of {table.sheet.source} doesn't fit --file-names {pattern}. "
                "Write its parts between braces, as in --file-names '{reader}_{condition}'."
            )
        for field, value in fields.items():
            if field in ("reader", "condition", "repeat"):
                table.fill(field, value)
            else:
                table.add_column(field, value)


def _labels(origins: Sequence[Origin]) -> list[str]:
    """Each table's path and sheet, without the folders and names that all share."""
    paths = [[*origin.file.split("/"), origin.sheet] for origin in origins]
    shared = set(paths[0]).intersection(*paths)
    return ["/".join(part for part in path if part not in shared) or path[-2] for path in paths]


def _name_readers(tables: Sequence[LongTable], origins: Sequence[Origin]) -> list[str]:
    if not all(origin.file for origin in origins):
        raise InputError("Each of several DataFrames needs a column 'reader'.")
    labels = _labels(origins)
    split = [parts for label in labels if (parts := naming.split_reader(label))]
    is_plain = len(split) == len(labels) and (len({reader for reader, _ in split}) > 1 or split[0][0][-1].isdigit())
    if is_plain:
        names = naming.readers_and_conditions(split)
    else:
        readers = naming.without_shared_words([naming.words_of(label) or [label] for label in labels])
        if naming.is_grid(readers):
            joint = "/" if "/" in labels[0] else "_"
            raise InputError(
                f"The files have no column 'reader', and their names ({listed(labels, 6)}) seem to give a reader and "
                f"something else. Say which is which, as in --file-names '{{reader}}{joint}{{condition}}' or "
                f"--file-names '{{condition}}{joint}{{reader}}'. A * stands for a part that doesn't matter."
            )
        names = [{"reader": reader} for reader in (readers if len(set(readers)) == len(labels) else labels)]
    filled: dict[str, dict[str, None]] = {}
    for table, fields in zip(tables, names, strict=True):
        for role, name in fields.items():
            if role not in table.sheet:
                table.fill(role, name)
                filled.setdefault(role, {})[name] = None
    return [_note(filled)]


def _name_conditions(tables: Sequence[LongTable], origins: Sequence[Origin]) -> list[str]:
    """Where readers meet the same cases again in another file or sheet, each of those is a condition."""
    sheets = [table.sheet for table in tables]
    if len(tables) < 2 or any("condition" in sheet or "repeat" in sheet or "case" not in sheet for sheet in sheets):
        return []
    readings = [sheet.frame[["reader", "case"]].astype(str).drop_duplicates() for sheet in sheets]
    if not all(origin.file for origin in origins) or not pd.concat(readings).duplicated().any():
        return []
    readers = [frozenset(rows["reader"]) for rows in readings]
    words = []
    for label, own in zip(_labels(origins), readers, strict=True):
        own_words = {word.lower() for word in naming.words_of(min(own))} if len(own) == 1 else set()
        words.append([word for word in naming.words_of(label) if word.lower() not in own_words])
    conditions = naming.without_shared_words(words)
    # Everyone must have each condition once. Otherwise a file is more likely a stray copy, which is refused later.
    cells = set(zip(readers, conditions, strict=True))
    if "" in conditions or not len(tables) == len(cells) == len(set(readers)) * len(set(conditions)):
        return []
    for table, condition in zip(tables, conditions, strict=True):
        table.fill("condition", condition)
    return [_note({"condition": dict.fromkeys(conditions)})]


def _note(filled: dict[str, dict[str, None]]) -> str:
    found = " and ".join(f"the {role}s ({listed(names, 8)})" for role, names in filled.items())
    return f"The names of the files or sheets give {found}. If that is wrong, say what they name with --file-names."
