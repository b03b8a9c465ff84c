"""The one gate for every file that a command writes where the user asks.

An output may take a free name, or replace a file that readerlab can show to be its own. It never replaces one of
the command's inputs, nor a study's stored files.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from readerlab.core import signature
from readerlab.core.disk import remove_leftovers, write_whole
from readerlab.core.errors import InputError
from readerlab.core.types import PathLike

_STUDY_RECORD = "study.json"
_STORED_IN_A_STUDY = {
    _STUDY_RECORD,
    "protocol.toml",
    "log.jsonl",
    "exclusions.json",
    "withdrawals.json",
    "station",
    "packs",
    "images",
    "cases",
    "assets",
    "responses",
    "pilot",
    "sittings",
    "observers",
    "fits",
    ".readerlab-unfinished",
}
_PLOT_METADATA: dict[str, dict[str, Any]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
"""For each kind of plot, what to leave out so that the same figure gives the same file."""


def claim_file(out: PathLike, *, inputs: Iterable[object] = (), overwrite: bool = False, signed: bool = False) -> Path:
    """Check that a file may be written, before the work of making it begins.

    Parameters
    ----------
    out : path
        Where the file is to go.
    inputs : iterable
        What the command reads. Those that are paths are never replaced.
    overwrite : bool
        Whether the user asked for an existing file to be replaced.
    signed : bool
        Whether this kind of output carries a signature, so that an earlier one, if unedited, may be replaced unasked.

    Returns
    -------
    Path
        `out`, to be written with `replacing` or `write_whole`.
    """
    path = _claim(out, inputs)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Choose another name.")
    if not os.path.lexists(path) or overwrite:
        return path
    if not signed:
        raise InputError(f"{path} already exists. Choose another name, or delete that file first.")
    if not signature.is_signed(path):
        raise InputError(f"{path} already exists, and is not as readerlab wrote it. Move it, or choose another name.")
    return path


def claim_folder(out: PathLike) -> Path:
    """Check that a folder of files may be written: it must be new or empty."""
    path = _claim(out, ())
    if path.is_file():
        raise InputError(f"{path} is a file, but this output is a folder. Choose another name.")
    if path.is_dir() and any(path.iterdir()):
        raise InputError(f"{path} is a folder that is not empty. Choose another name.")
    return path


def claim_plot(out: PathLike, *, inputs: Iterable[object] = ()) -> Path:
    """Check that a plot may be written with `save_plot`."""
    if Path(out).suffix.lower() not in _PLOT_METADATA:
        raise InputError(f"{out}: a plot's name must end in .png, .svg or .pdf.")
    return claim_file(out, inputs=inputs, signed=True)


def save_plot(figure: Any, path: Path, dpi: int) -> None:
    """Write a Matplotlib figure, signed, to a path from `claim_plot`."""
    suffix = path.suffix.lower()
    content = io.BytesIO()
    figure.savefig(content, format=suffix[1:], dpi=dpi, metadata=_PLOT_METADATA[suffix])
    write_whole(path, signature.signed(content.getvalue(), suffix))


def claim_study(out: PathLike) -> Path:
    """Check that a study may be made or changed in a folder. Whether it is free for one is for its builder to say."""
    folder = Path(out)
    _refuse_stored(folder)
    _require_writable(folder, [folder.resolve(), *folder.resolve().parents])
    return folder


def _claim(out: PathLike, inputs: Iterable[object]) -> Path:
    path = Path(out)
    _refuse_input(path, inputs)
    _refuse_stored(path)
    if path.resolve().suffix.lower() == ".sqlite":
        raise InputError(f"{path} is named like a reader's responses. Choose another name.")
    _require_writable(path, path.resolve().parents)
    remove_leftovers(path)
    return path


def _refuse_stored(path: Path) -> None:
    resolved = path.resolve()
    for entry in (resolved, *resolved.parents):
        if (entry.name.lower() in _STORED_IN_A_STUDY or entry.suffix.lower() == ".h5") and is_study_folder(
            entry.parent
        ):
            raise InputError(f"{path} is where a study keeps its own files. Choose another place.")


def is_study_folder(folder: Path) -> bool:
    """Whether a folder has a study's record in it."""
    return (folder / _STUDY_RECORD).is_file()


def _require_writable(path: Path, folders: Iterable[Path]) -> None:
    """The first of the `folders` that exists is the one to be written in."""
    nearest = next(folder for folder in folders if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{path} can't be written, as {nearest} is a file. Choose another place.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{path} can't be written, as {nearest} is read-only. Choose another place.")


def _refuse_input(path: Path, inputs: Iterable[object]) -> None:
    if not path.is_file():
        return
    for given in inputs:
        if isinstance(given, str | os.PathLike) and Path(given).is_file() and path.samefile(given):
            raise InputError(f"{path} is an input of this command, so it can't be an output too. Choose another name.")


class OwnedFiles:
    """The files that readerlab keeps in a folder which the user may also put files in.

    A ledger in the folder holds each one's hash. A file that is not in it, or has been edited since, is the user's.

    Parameters
    ----------
    folder : Path
        The folder, which need not exist yet.
    """

    LEDGER = ".readerlab-files.json"

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def check(self, names: Iterable[str], inputs: Iterable[object] = ()) -> None:
        """Raise if writing these files, and removing the earlier ones, would lose a file of the user's."""
        if os.path.lexists(self.folder) and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, but this output needs a folder there. Choose another name.")
        if is_study_folder(self.folder):
            raise InputError(f"{self.folder} is a study, but this output needs a folder there. Choose another name.")
        inputs = list(inputs)
        ours = self._intact()
        for name in [*names, *ours]:
            path = _claim(self.folder / name, inputs)
            if os.path.lexists(path) and name not in ours:
                raise InputError(f"{path} would be replaced, and is not as readerlab wrote it. Choose another name.")

    def replace(self, files: Mapping[str, bytes], inputs: Iterable[object] = ()) -> None:
        """Write these files in place of the earlier ones."""
        self.check(files, inputs)
        self.remove()
        # The ledger goes first, so that a kill leaves no file of ours unlisted.
        hashes = {name: _hash(content) for name, content in files.items()}
        write_whole(self.folder / self.LEDGER, json.dumps(hashes, indent=2))
        for name, content in files.items():
            write_whole(self.folder / name, content)

    def remove(self) -> None:
        """Remove the files that are still as readerlab wrote them."""
        for name in self._intact():
            (self.folder / name).unlink()
        if self.folder.is_dir():
            (self.folder / self.LEDGER).unlink(missing_ok=True)

    def adopt(self, names: Iterable[str]) -> None:
        """List files that are known in some other way to be readerlab's."""
        hashes = {name: _hash((self.folder / name).read_bytes()) for name in names}
        write_whole(self.folder / self.LEDGER, json.dumps(hashes, indent=2))

    def _intact(self) -> list[str]:
        try:
            hashes = dict(json.loads((self.folder / self.LEDGER).read_bytes()))
        except (OSError, ValueError, TypeError):
            return []
        listed = [path for path in self.folder.iterdir() if path.name in hashes and path.is_file()]
        return [path.name for path in listed if _hash(path.read_bytes()) == hashes[path.name]]


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
