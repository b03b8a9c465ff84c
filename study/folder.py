"""Opening a study, whichever release made it and whether or not it can be written to."""

from __future__ import annotations

import copy
import html
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from filelock import Timeout

from readerlab.core.errors import InputError
from readerlab.core.types import Array, PathLike
from readerlab.study.exclusions import EXCLUSIONS, Exclusion, exclusions_in_force, kept_images
from readerlab.study.log import LOG, read_log
from readerlab.study.plugin_edits import stale_image_notes
from readerlab.study.record import ASSETS, FORMAT, PROTOCOL, RECORD, read_header, read_record
from readerlab.study.stored import StoredStudy
from readerlab.study.withdrawals import WITHDRAWALS

_SMALL_FILES = (
    RECORD,
    PROTOCOL,
    LOG,
    ASSETS,
    EXCLUSIONS,
    WITHDRAWALS,
    "cases",
    "responses",
    "pilot",
    "observers",
    "station",
)


class Study(StoredStudy):
    """A study folder: its protocol, its images and the truth about them.

    A study that an earlier release stored is brought to the current format when it is opened. A read-only one is left
    as it is, and can be scored, fitted and reported all the same.

    Parameters
    ----------
    path : path
        A folder that `stimuli` made.

    Attributes
    ----------
    path : Path
        The folder.
    protocol : Protocol
        The study's protocol, with its image sizes and any solved amplitudes filled in.
    conditions : list of str
        The conditions' names.
    notes : list of str
        What `stimuli` understood of the images, and on the study that it returns, anything else that it has to say.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> _ = api.stimuli(protocol, "my-study")
    >>> study = api.Study("my-study")
    >>> study.images().shape, float(study.truth()["sigma"][0])
    ((5, 2, 16, 16), 2.0)
    """

    def __init__(self, path: PathLike) -> None:
        folder = Path(path)
        current = read_header(folder).format == FORMAT
        obstacle = ""
        if not os.access(folder, os.W_OK):
            obstacle = f"{folder} can't be written to. Work on a copy of it in a folder of your own."
        elif not current:
            obstacle = _upgrade_in_place(folder)
        if not obstacle:
            store = folder
        else:
            # The copy lasts as long as this object does.
            self._temporary = tempfile.TemporaryDirectory(prefix="readerlab-")
            store = Path(self._temporary.name)
            _copy_small_files(folder, store)
            if not current:
                _upgrade(folder, store)
        super().__init__(folder, store, obstacle)
        self.notes = [*self.record.understood, *self.cautions]

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def _repr_html_(self) -> str:
        rows = [
            f"<tr><td>{html.escape(name)}</td><td>{self.trials(name):,}</td><td>{condition.geometry}</td></tr>"
            for name, condition in self.protocol.conditions.items()
        ]
        notes = [f"<p>{html.escape(note)}</p>" for note in self.notes]
        return (
            f"<p><b>{html.escape(self.protocol.common.name)}</b>, in {html.escape(str(self.path))}</p>"
            f"<table><tr><th>condition</th><th>trials</th><th>image</th></tr>{''.join(rows)}</table>{''.join(notes)}"
        )

    def log(self) -> list[dict[str, Any]]:
        """What was done to the study, oldest first.

        Returns
        -------
        list of dict
            Each entry has its `time` in UTC, its `action`, the version of `readerlab`, and the action's own details.
        """
        return read_log(self.store)

    @property
    def cautions(self) -> list[str]:
        """Doubts about its images, which go with every result."""
        return [*self.record.cautions, *stale_image_notes(self.record)]

    @property
    def exclusions(self) -> list[Exclusion]:
        """The readers and cases that are left out of every result, each with its `reason`."""
        return exclusions_in_force(self)

    def kept(self, condition: str | None = None) -> Array:
        """Find which images have not been excluded. `images` and `truth` give all, so that no case's number changes.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        ndarray of bool
            (trial, alternative): whether each image of the main trials enters results. A `vacant` place never does.
        """
        name, _ = self.protocol.condition(condition)
        return kept_images(self, name)

    def with_nothing_excluded(self) -> Study:
        """The same study as if nothing had been excluded. Nothing on disk changes.

        Returns
        -------
        Study
        """
        whole = copy.copy(self)
        whole.honours_exclusions = False
        return whole


def _upgrade(folder: Path, store: Path) -> None:
    from readerlab.study.migration.upgrade import upgrade_study  # It brings slow imports that few openings need.

    upgrade_study(folder, store)


def _upgrade_in_place(folder: Path) -> str:
    """Convert a study. If that can't be done now, say why."""
    try:
        _upgrade(folder, folder)
    except Timeout:
        return f"Someone is reading {folder} with an earlier release. Nothing can be added to it until they stop."
    except OSError as error:
        return f"{folder} can't be written to ({error.strerror}), so nothing can be added to it."
    return ""


def _copy_small_files(folder: Path, store: Path) -> None:
    """Without their permissions, so that the copies can be changed."""
    for name in _SMALL_FILES:
        for source in [folder / name, *(folder / name).rglob("*")]:
            if source.is_file():
                target = store / source.relative_to(folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)


StudyLike = Study | PathLike


def open_study(study: StudyLike, or_station: bool = False) -> Study:
    """The study itself or the one in a folder, as it is now. A packed station is refused unless `or_station`."""
    if not isinstance(study, Study) or read_record(study.store) != study.record:
        study = Study(study)
    if study.packed and not or_station:
        raise packed_station(study.path)
    return study


def packed_station(folder: Path) -> InputError:
    """The error for a command that needs what a station lacks."""
    return InputError(
        f"{folder} is a packed station, which can only be read. Bring its readers into the study with "
        f"`readerlab merge STUDY {folder}`, and use the study."
    )
