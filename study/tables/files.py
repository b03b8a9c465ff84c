"""The table files that some names, folders or patterns stand for."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.types import PathLike
from readerlab.core.workbooks import WORKBOOK_SUFFIXES
from readerlab.study.tables.viewdex import is_viewdex_text

_TEXT_SUFFIXES = (".csv", ".tsv")
_SUFFIXES = (*_TEXT_SUFFIXES, ".imrmc", ".lrc", *WORKBOOK_SUFFIXES)
_OTHER_SUFFIXES = (".txt", ".json", ".rdata", ".rda", ".rds")
"""Beside tables, files like these are usually something else."""


def _is_litter(path: Path) -> bool:
    """macOS leaves `._a.csv` beside `a.csv`, and spreadsheets leave lock files while they are open."""
    return path.name.startswith(("._", "~$", ".~"))


def _is_viewdex_log(path: Path) -> bool:
    if path.suffix.lower() != ".txt":
        return False
    with path.open("rb") as file:
        return is_viewdex_text(file.read(2000).decode(errors="ignore"))


def tables_in(folder: Path) -> list[Path]:
    """A folder's tables, in any letter case. Where one is saved both as CSV and in another form, the CSV stands."""
    files = [path for path in sorted(folder.iterdir()) if not _is_litter(path) and path.is_file()]
    paths = [path for path in files if path.suffix.lower() in _SUFFIXES or _is_viewdex_log(path)]
    paths = paths or [path for path in files if path.suffix.lower() in _OTHER_SUFFIXES]
    saved_as_text = {path.stem for path in paths if path.suffix.lower() in _TEXT_SUFFIXES}
    return [path for path in paths if path.suffix.lower() in _TEXT_SUFFIXES or path.stem not in saved_as_text]


def _matching(pattern: Path) -> list[Path]:
    """`*.csv` finds `c.CSV` too."""
    if pattern.suffix.lower() in _SUFFIXES:
        any_case = "".join(f"[{letter.lower()}{letter.upper()}]" for letter in pattern.suffix[1:])
        pattern = pattern.with_suffix(f".{any_case}")
    return sorted(Path(name) for name in glob.glob(str(pattern)))


def table_paths(source: PathLike | Sequence[object]) -> list[Path]:
    """The files to read, in order. A name that matches nothing is kept, so that reading it names it."""
    items = [source] if isinstance(source, str | os.PathLike) else source
    names = [item for item in items if isinstance(item, str | os.PathLike)]
    paths: list[Path] = []
    for path in map(Path, names):
        if path.is_dir():
            paths += tables_in(path) or [path]
        elif path.exists():
            paths.append(path)
        else:
            paths += _matching(path) or [path]
    if not items:
        raise InputError("No table was given. Name a file, a folder or a pattern.")
    return [path for path in paths if not _is_litter(path)] or paths
