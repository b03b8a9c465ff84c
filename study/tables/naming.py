"""Readers and conditions that are named by a header, a file or a sheet, such as `R1_CT`."""

import re
from collections import Counter
from collections.abc import Sequence

from readerlab.core.errors import InputError
from readerlab.core.text import column_key

Fields = dict[str, str]
"""What a name says, such as its `reader` and its `condition`."""

_TITLES = "reader|rater|observer|radiologist|pathologist|reviewer|expert|resident|participant|subject"
_NUMBERED_READER = rf"(?:{_TITLES}|subj|sub|obs|rad|dr|r)[ _.#-]*\d+"
_NAMED_READER = rf"(?:{_TITLES}|dr)(?:[ _.-]+[^\W\d_]+(?:['’][^\W\d_]+)?|[a-z])(?![^\W\d_])"
_READERS = [re.compile(rf"(?<![^\W\d_]){name}", re.IGNORECASE) for name in (_NUMBERED_READER, _NAMED_READER)]
_FIELD = re.compile(r"\{(\w+)\}")
_WORD = re.compile(r"[^\W_]+(?:\.\d+|['’][^\W\d_]+)?")


def words_of(name: str) -> list[str]:
    """A name's words, without what separates them.

    >>> words_of("Reader 1 (dose_2.5)")
    ['Reader', '1', 'dose', '2.5']
    """
    return _WORD.findall(name)


def split_reader(name: str) -> tuple[str, list[str]] | None:
    """The reader that a name plainly holds, and its other words.

    >>> split_reader("CT_rater2"), split_reader("Reader B (with AI)"), split_reader("age")
    (('rater2', ['CT']), ('Reader B', ['with', 'AI']), None)
    """
    for pattern in _READERS:
        if found := pattern.search(name):
            return found[0], words_of(f"{name[: found.start()]} {name[found.end() :]}")
    return None


def without_shared_words(names: Sequence[list[str]]) -> list[str]:
    """What tells some names apart: each without the first and last words that all of them have.

    >>> without_shared_words([["study", "low", "final"], ["study", "full", "final"]])
    ['low', 'full']
    """
    words = [list(name) for name in names]
    for end in (0, -1):
        while all(len(name) > 1 for name in words) and len({name[end].lower() for name in words}) == 1:
            for name in words:
                del name[end]
    return [" ".join(name) for name in words]


def readers_and_conditions(split: Sequence[tuple[str, list[str]]]) -> list[Fields]:
    """The fields of names that `split_reader` has split. Their other words are conditions if they recur or must be."""
    readers = [reader for reader, _ in split]
    others = without_shared_words([words for _, words in split])
    counts = Counter(other.lower() for other in others)
    are_conditions = len(counts) > 1 and (len(set(readers)) < len(readers) or min(counts.values()) > 1)
    if not are_conditions:
        return [{"reader": reader} for reader in readers]
    return [{"reader": reader, "condition": other or "default"} for reader, other in zip(readers, others, strict=True)]


def is_grid(names: Sequence[str]) -> bool:
    """Whether names such as `lee ct`, `lee mr`, `kim ct` and `kim mr` combine two things."""
    words = [words_of(name.lower()) for name in names]
    if any(len(name) < 2 for name in words):
        return False
    firsts, lasts = Counter(name[0] for name in words), Counter(name[-1] for name in words)
    return all(1 < len(ends) < len(names) for ends in (firsts, lasts))


def pattern_fields(pattern: str) -> list[str]:
    """The names between braces in a pattern such as `{reader}_{condition}`."""
    return [column_key(name) for name in _FIELD.findall(pattern)]


def match_pattern(pattern: str, names: Sequence[str]) -> list[Fields | None]:
    """What each field of a pattern stands for in each name, or in its last folders. `*` stands for anything.

    Where a field has several words, the names are split in the way that gives the fewest different values.

    >>> match_pattern("{reader}/dose_{dose}", ["data/Lee/Dose 25", "notes"])
    [{'reader': 'Lee', 'dose': '25'}, None]
    >>> match_pattern("{reader} {condition}", ["Lee CT", "de Wit CT"])[1]
    {'reader': 'de Wit', 'condition': 'CT'}
    """
    fields = pattern_fields(pattern)
    if len(set(fields)) < len(fields):
        raise InputError(f"The pattern {pattern} names a field twice.")
    splits = []
    for field in ("([^/]+?)", "([^/]+)"):
        exact, loose = (_expression(pattern, field, any_separator) for any_separator in (False, True))
        matches = (exact.fullmatch(name) or loose.fullmatch(name) for name in names)
        splits.append([_fields(fields, match) if match else None for match in matches])
    return min(splits, key=lambda split: len({item for found in split if found for item in found.items()}))


def _fields(fields: list[str], match: re.Match[str]) -> Fields:
    return {field: value.strip(" _") for field, value in zip(fields, match.groups(), strict=True)}


def _expression(pattern: str, field: str, any_separator: bool) -> re.Pattern[str]:
    expression = ""
    for piece in re.findall(r"\{\w+\}|\*|/|[^\W_]+|(?:(?![{*/])[\W_])+", pattern):
        if _FIELD.fullmatch(piece):
            expression += field
        elif piece == "*":
            expression += "[^/]*?"
        elif piece == "/" or piece.isalnum() or not any_separator:
            expression += re.escape(piece)
        else:
            expression += r"(?:[^\w/'’]|_)+"
    return re.compile(f"(?:.*/)?{expression}", re.IGNORECASE)
