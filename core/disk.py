"""Writing files so that a kill or a full disk leaves the old one whole."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from readerlab.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path beside `path`, which takes its place once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        if scratch.is_file():
            flush(scratch)
        elif path.is_dir():
            path.rmdir()
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Remove the scratch files that killed attempts to write `path` left behind."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.[0-9]*.partial"):
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def flush(path: Path) -> None:
    """Wait until a file is on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_whole(path: Path, content: str | bytes) -> None:
    """Write a file in one step. Text is written as UTF-8."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def require_room(folder: Path, needed: int) -> None:
    """Raise unless a folder's disk has `needed` bytes free."""
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(f"This needs {needed / 1e9:,.2f} GB, but the disk of {folder} has {free / 1e9:,.2f} GB free.")
