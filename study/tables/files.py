"""The table files that some names, folders or patterns stand for."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.types import PathLike
from readerlab.core.workbooks import WORKBOOK_SUFFIXES

_TEXT_SUFFIXES = (".csv", ".tsv")
_SUFFIXES = (*_TEXT_SUFFIXES, ".imrmc", *WORKBOOK_SUFFIXES)


def _is_litter(path: Path) -> bool:
    """macOS leaves `._a.csv` beside `a.csv`, and spreadsheets leave lock files while they are open."""
    return path.name.startswith(("._", "~$", ".~"))


def tables_in(folder: Path) -> list[Path]:
    """A folder's tables, in any letter case. Where one is saved both as CSV and in another form, the CSV stands."""
    paths = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in _SUFFIXES]
    paths = [path for path in paths if not _is_litter(path) and not path.is_dir()]
    saved_as_text = {path.stem for path in paths if path.suffix.lower() in _TEXT_SUFFIXES}
    return [path for path in paths if path.suffix.lower() in _TEXT_SUFFIXES or path.stem not in saved_as_text]


def _matching(pattern: Path) -> list[Path]:
    """`*.csv` finds `c.CSV` too."""
    if pattern.suffix.lower() in _SUFFIXES:
        any_case = "".join(f"[{letter.lower()}{letter.upper()}]" for letter in pattern.suffix[1:])
        pattern = pattern.with_suffix(f".{any_case}")
    return sorted(Path(name) for name in glob.glob(str(pattern)))


def table_paths(source: PathLike | Sequence[PathLike]) -> list[Path]:
    """The files to read, in order. A name that matches nothing is kept, so that reading it names it."""
    names = [source] if isinstance(source, str | os.PathLike) else source
    paths: list[Path] = []
    for path in map(Path, names):
        if path.is_dir():
            paths += tables_in(path) or [path]
        elif path.exists():
            paths.append(path)
        else:
            paths += _matching(path) or [path]
    if not paths:
        raise InputError("No table was given. Name a file, a folder or a pattern.")
    return [path for path in paths if not _is_litter(path)] or paths
