"""A study's `fits` folder. It holds only current fits, and no fit is ever lost: earlier ones move to `fits/earlier`."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import pandas as pd

from readerlab.analysis.fitting.model import FIRST_LINE, FittedModel
from readerlab.core.disk import write_whole
from readerlab.core.errors import InputError
from readerlab.core.names import file_name
from readerlab.protocols.protocol import digest
from readerlab.study.folder import Study


@dataclass
class Saved:
    """The files that hold the new fits, and what the user should know."""

    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def data_id(study: Study, table: pd.DataFrame) -> str:
    """A hash of the images and of the responses that a fit is made from."""
    responses = hashlib.sha256(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return digest([study.content_id(condition) for condition in study.conditions], responses.hexdigest())


def save_fits(study: Study, models: Mapping[str, FittedModel], tried: Collection[str], data: str) -> Saved:
    """Make the folder current after a fit.

    Parameters
    ----------
    study : Study
        The study that was fitted.
    models : mapping
        The fits to save, by observer.
    tried : collection of str
        Every observer that was fitted, saved or not.
    data : str
        The `data_id` of the fit. The file of an observer that wasn't tried stays if it was fitted to the same data.
    """
    folder = study.path / "fits"
    saved = Saved()
    if study.read_only:
        saved.notes.append(f"Nothing was saved, since {study.path} is read-only. Any files in {folder} are older fits.")
        return saved

    names = {*tried, *study.protocol.condition(None)[1].observers}
    paths = {name: folder / f"{file_name(name, names)}.toml" for name in tried}
    try:
        for name, path in paths.items():
            if name in models:
                _save(models[name], path, saved)
            elif _is_fit(path):
                _move_to_earlier(path, saved)
        for path in sorted(folder.glob("*.toml")):
            if _is_fit(path) and _data_id_in(path) != data:
                _move_to_earlier(path, saved)
    except OSError as error:
        saved.notes.append(f"Fits can't be saved in {folder} ({error.strerror}). Other files there may be older fits.")
    return saved


def _save(model: FittedModel, path: Path, saved: Saved) -> None:
    if os.path.lexists(path) and not _is_fit(path):
        saved.notes.append(f"{path} is not a fit by readerlab, so it is left alone. Move it away to save the fit.")
        return
    content = model.to_toml().encode()
    if path.exists() and path.read_bytes() != content:
        _move_to_earlier(path, saved)
    if not path.exists():
        write_whole(path, content)
    saved.files.append(path)


def _is_fit(path: Path) -> bool:
    """Whether `fit` wrote the file, even if it has been edited since."""
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return FIRST_LINE.encode() in file.read(2 * len(FIRST_LINE))


def _data_id_in(path: Path) -> str | None:
    try:
        return FittedModel.load(path).data_id
    except InputError:
        return None


def _move_to_earlier(path: Path, saved: Saved) -> None:
    """Under the date on which the file was written."""
    folder = path.parent / "earlier"
    folder.mkdir(exist_ok=True)
    stem = f"{path.stem}-{datetime.fromtimestamp(path.stat().st_mtime):%Y-%m-%d-%H%M%S}"
    target = folder / f"{stem}.toml"
    number = 1
    while os.path.lexists(target):
        number += 1
        target = folder / f"{stem}-{number}.toml"
    path.rename(target)
    saved.notes.append(f"{path} was an earlier fit, and is now {target}.")
