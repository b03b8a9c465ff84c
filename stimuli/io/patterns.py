"""File names with placeholders, such as `{recon}/dose_{dose}/present/*.mhd`, each of which stands for a factor."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from readerlab.core.columns import Columns
from readerlab.core.errors import InputError
from readerlab.core.names import natural_key
from readerlab.protocols.factors import Level, as_level
from readerlab.stimuli.io.reading import existing_folder, split_array_name

_PLACEHOLDER = re.compile(r"\{([^\W\d][\w-]*)\}")
_PIECES = re.compile(r"(\{[^\W\d][\w-]*\}|\*\*/?|\*|\?|\[[^\]]+\])")
_NUMBER = r"(?<!\d)(?<!\d\.)\d+(?:\.\d+)?(?!\d)"
_ANY_LEVEL = r"\d+(?:\.\d+)?|[^\W_]+|[^/]+?"
"""A number or a word comes first, so that `{dose}*` doesn't stop at its first digit."""
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class FilledPattern:
    """A pattern with a word from the disk in place of each placeholder."""

    path: Path
    words: dict[str, str]
    """For each factor."""
    patient: str | None


def _names_patients(placeholder: str) -> bool:
    """`{patient}` and its like say whose the files are. They make no factor, whose levels a study would keep."""
    return Columns(["patient", "case"]).role_of(placeholder) is not None


def _split(pattern: Path) -> tuple[Path, str, str]:
    """The start of a pattern that exists, the rest of its path, and any `#name` of an array."""
    path, array_name = split_array_name(pattern)
    folder = existing_folder(path)
    return folder, path.relative_to(folder).as_posix(), f"#{array_name}" if array_name else ""


def factors_in(patterns: Iterable[Path]) -> list[str]:
    """The factors that some patterns' placeholders name. A file or folder that exists may have braces in its name."""
    names = [name for pattern in patterns for name in _PLACEHOLDER.findall(_split(pattern)[1])]
    return [name for name in dict.fromkeys(names) if not _names_patients(name)]


def filled(pattern: Path, select: Mapping[str, Level]) -> list[FilledPattern]:
    """Every way in which the disk fills a pattern's placeholders, with the levels in `select`."""
    folder, rest, array_name = _split(pattern)
    names = list(dict.fromkeys(_PLACEHOLDER.findall(rest)))
    if not names:
        return [FilledPattern(pattern, {}, None)]
    paths = glob.glob(_PLACEHOLDER.sub("?*", rest), root_dir=folder, recursive=True)
    matches = _matches(rest, names, [Path(path).as_posix() for path in sorted(paths, key=natural_key)])
    found = []
    for values in dict.fromkeys(match.groups() for match in matches):
        words = dict(zip(names, values, strict=True))
        path = rest
        for name, word in words.items():
            path = path.replace(f"{{{name}}}", word)
        patients = [words.pop(name) for name in names if _names_patients(name)]
        found.append(FilledPattern(folder / (path + array_name), words, " ".join(patients) or None))
    for name, level in select.items():
        spellings = spellings_of(level, {one.words[name] for one in found if name in one.words})
        found = [one for one in found if name not in one.words or one.words[name] in spellings]
    if not found:
        levels = ", ".join(f"{name} = {level}" for name, level in select.items() if name in names)
        raise InputError(f"No files were found at {pattern}{f' with {levels}' if levels else ''}.")
    return found


def spellings_of(level: Level, words: set[str]) -> set[str]:
    """Those of some words that mean a level: the level itself or, failing that, the same number, as `025` is 25."""
    if isinstance(level, str) and level in words:
        return {level}
    return {word for word in words if as_level(word) == as_level(str(level))}


def _matches(pattern: str, names: list[str], paths: list[str]) -> list[re.Match[str]]:
    """The paths that fit a pattern, read so that a placeholder is a number wherever it can be one in all of them.

    So `{recon}_{dose}` reads `dl_high_25` as `dl_high` at 25, and `{recon}{dose}` reads `fbp25` as `fbp` at 25.
    """
    matches = list(filter(None, map(_as_expression(pattern, names, []).fullmatch, paths)))
    numbers: list[str] = []
    for name in reversed(names):
        expression = _as_expression(pattern, names, [*numbers, name])
        stricter = list(filter(None, (expression.fullmatch(match.string) for match in matches)))
        if len(stricter) == len(matches):
            numbers.append(name)
            matches = stricter
    return matches


def _as_expression(pattern: str, names: list[str], numbers: list[str]) -> re.Pattern[str]:
    """A regular expression with a group for each name. One that comes twice must be the same word both times."""
    seen = set()
    expression = ""
    for index, piece in enumerate(_PIECES.split(pattern)):
        if index % 2 == 0:
            expression += re.escape(piece)
        elif piece.startswith("{"):
            group = f"g{names.index(piece[1:-1])}"
            level = _NUMBER if piece[1:-1] in numbers else _ANY_LEVEL
            expression += f"(?P={group})" if group in seen else f"(?P<{group}>{level})"
            seen.add(group)
        else:
            expression += _WILDCARDS.get(piece, "[^/]")
    return re.compile(expression, re.IGNORECASE)
