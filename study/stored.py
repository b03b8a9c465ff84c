"""What a study in the current format holds: its protocol, its images and the truth about them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.loading import load_protocol
from readerlab.protocols.protocol import Protocol, digest
from readerlab.stimuli.display import Window
from readerlab.study.cases import Cases, load_cases
from readerlab.study.image_store import ImageFile
from readerlab.study.record import PROTOCOL, Stage, StoredCondition, asset_name, read_record, text_hash
from readerlab.study.sharing import sharing_cases


class StoredStudy:
    """The files of a study that is in the current format. `Study` opens one of any format.

    Parameters
    ----------
    path : Path
        The study's folder.
    store : Path
        The folder of all its stored files but the images. It is `path`, or a temporary copy where that is read-only.
    obstacle : str, optional
        Why `store` is a copy, as a message for whoever tries to add responses.
    """

    def __init__(self, path: Path, store: Path, obstacle: str = "") -> None:
        self.path = path
        self.store = store
        self._obstacle = obstacle
        self.record = read_record(store)
        frozen = store / PROTOCOL
        if not frozen.is_file() or text_hash(frozen.read_text("utf-8", "replace")) not in self.record.protocols:
            raise changed_protocol(path)
        protocol = load_protocol(frozen)
        if not self.record.conditions.keys() <= protocol.conditions.keys():
            raise changed_protocol(path)
        self.protocol = settled(protocol, self.record.conditions)
        _check_assets(self.protocol, path, store)
        self._loaded_cases: dict[tuple[str, str], Cases] = {}
        self.honours_exclusions = True

    @property
    def conditions(self) -> list[str]:
        """The conditions' names, in the protocol's order."""
        return list(self.protocol.conditions)

    @property
    def order_key(self) -> str:
        """The text that seeds the order and the sides of readers' trials."""
        return self.record.order_key

    @property
    def stages(self) -> list[Stage]:
        """Each condition's number of main trials when the study was made, and after each time that it grew."""
        return self.record.stages

    @property
    def packed(self) -> bool:
        """Whether this is a station's copy, which can be read and nothing else."""
        return self.record.station is not None

    @property
    def knows_truth(self) -> bool:
        """Whether it holds the answers to its main trials. A station does only if they get feedback."""
        return self.record.station is None or self.record.station.knows_truth

    def sharing_cases(self, condition: str) -> list[str]:
        """Find where a reader may meet a condition's cases again.

        Parameters
        ----------
        condition : str
            Its name.

        Returns
        -------
        list of str
            The other conditions that show its cases, whole or in part.
        """
        if self.record.station:
            return self.record.station.sharing_cases[condition]
        return sharing_cases(self.protocol, condition)

    @property
    def read_only(self) -> bool:
        """Whether the folder can't be written to, so that nothing new can be kept."""
        return self.store != self.path

    def require_writable(self) -> None:
        """Raise if responses could not be kept."""
        if self.read_only:
            raise InputError(self._obstacle)

    def trials(self, condition: str | None = None) -> int:
        """Count a condition's trials.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        int
            The number of main trials.
        """
        return self._stored(condition).trials

    def window(self, condition: str | None = None) -> Window:
        """The display window through which readers see a condition.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        Window
            The values shown as black and as white, as `low` and `high`.
        """
        return Window(*self._stored(condition).window)

    def units(self, condition: str | None = None) -> str | None:
        """What a condition's pixel values mean.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        str or None
            Their units, such as "HU", where its files name them.
        """
        return self._stored(condition).units

    def presets(self, condition: str | None = None) -> dict[str, Range]:
        """The windows that a condition's files suggest.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        dict
            The values shown as black and as white, by each window's name.
        """
        return self._stored(condition).presets

    def images(
        self, condition: str | None = None, start: int = 0, stop: int | None = None, part: str = "main"
    ) -> Array:
        """Read images, and check them against the study's record.

        Parameters
        ----------
        condition : str, optional
            By default the first.
        start, stop : int, optional
            The trials to read, counted from 0 as in a slice. By default all of them.
        part : {"main", "practice", "adaptive"}
            Which set of trials.

        Returns
        -------
        ndarray
            (trial, alternative, row, column), with slices before the rows in a volume. Alternative 0 holds the signal.
        """
        return self.image_file(condition).images(part, start, stop)

    def truth(self, condition: str | None = None, part: str = "main") -> Values:
        """The signal's true parameters.

        Parameters
        ----------
        condition : str, optional
            By default the first.
        part : {"main", "practice", "adaptive"}
            Which set of trials.

        Returns
        -------
        dict of ndarray
            Each parameter's value on each trial. Those of the absent class's signal start with `phi_`.
        """
        return self._cases(condition, part).truth

    def lesions(self, condition: str | None = None, part: str = "main") -> Values:
        """List the signals, of which an image in a free-response study may have any number.

        Parameters
        ----------
        condition : str, optional
            By default the first.
        part : {"main", "practice", "adaptive"}
            Which set of trials.

        Returns
        -------
        dict of ndarray
            A table with a row for each signal: its `trial` from 0, its `image` within the trial, and each of its true
            parameters.
        """
        return self._cases(condition, part).lesions

    def signal_counts(self, condition: str | None = None) -> Array | None:
        """Count the signals in each image of a free-response study.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        ndarray or None
            (trial, image). None where every trial has one signal, in its first image.
        """
        return self._cases(condition, "main").signal_counts

    def patients(self, condition: str | None = None) -> Array | None:
        """Whose images a condition's trials show.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        ndarray or None
            (trial, alternative): an anonymous number for each patient. None for generated images.
        """
        return self._cases(condition, "main").patients

    def image_numbers(self, condition: str | None = None) -> Array | None:
        """Which of a condition's trials show the same image.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        ndarray or None
            (trial, alternative): a number for each image. None unless some image is in several trials.
        """
        return self._cases(condition, "main").image_numbers

    def vacant(self, condition: str | None = None) -> Array:
        """Find the places beside imported images that have no partner, as where the classes differ in size.

        `images` and `truth` fill each with a copy of an earlier image, which is never shown or scored.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        ndarray of bool
            (trial, alternative): whether each place in the main trials is vacant.
        """
        name, settings = self.protocol.condition(condition)
        task = self.protocol.task
        vacant = self._cases(name, "main").vacant if settings.images and task.images_shown == 1 else None
        return np.zeros((self.trials(name), task.alternatives), bool) if vacant is None else vacant

    def has_named_pairs(self, condition: str | None = None) -> bool:
        """How a condition's imported images were paired.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        bool
            Whether the user said which images make each trial.
        """
        return self._stored(condition).named_pairs

    def image_file(self, condition: str | None = None) -> ImageFile:
        """Where a condition's pixels are.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        ImageFile
            A reader of them that can be sent to a worker.
        """
        return ImageFile(self.path.absolute(), self._stored(condition))

    def check_images(self) -> None:
        """Raise if any file of images is missing, cut short or another study's. It reads few pixels."""
        for name, condition in self.record.conditions.items():
            for batch in condition.batches:
                self.image_file(name).check(batch, every_pixel=False)

    def content_id(self, condition: str | None = None) -> str:
        """Identify what a condition holds.

        Parameters
        ----------
        condition : str, optional
            By default the first.

        Returns
        -------
        str
            A hash of its main images, truth and patients.
        """
        stored = self._stored(condition)
        return digest(stored.size, [(batch.images_hash, batch.cases_hash) for batch in stored.batches_of("main")])

    @cached_property
    def supports(self) -> dict[str, Range]:
        """The span of each true parameter: its prior's, or that of the imported values."""
        if self.record.station:
            return self.record.station.supports
        return parameter_spans(self.protocol, {name: self._cases(name, "main") for name in self.conditions})

    @property
    def response_ranges(self) -> dict[str, Range]:
        """The limits of each estimate that readers give."""
        return self.protocol.response_ranges(self.supports) | self.record.response_ranges

    def _stored(self, condition: str | None) -> StoredCondition:
        name, _ = self.protocol.condition(condition)
        return self.record.conditions[name]

    def _cases(self, condition: str | None, part: str) -> Cases:
        name, _ = self.protocol.condition(condition)
        if (name, part) not in self._loaded_cases:
            batches = self.record.conditions[name].batches_of(part)
            if not batches:
                raise InputError(f"Condition '{name}' has no {part} trials.")
            self._loaded_cases[name, part] = load_cases(self.store, batches)
        return self._loaded_cases[name, part]


def _check_assets(protocol: Protocol, path: Path, store: Path) -> None:
    """An asset is named by its hash. One that is missing is reported by whatever needs it."""
    for name in protocol.files:
        asset = store / name
        if asset.is_file() and name != asset_name(asset.read_bytes(), asset.suffix):
            raise DamagedStudy(
                f"{path / name} has changed since the study was made. Restore it from a copy, or run "
                f"`readerlab stimuli PROTOCOL --out {path}` with the original protocol."
            )


def parameter_spans(protocol: Protocol, cases: Mapping[str, Cases]) -> dict[str, Range]:
    """The span of each true parameter over all conditions, given each one's main cases."""
    spans = protocol.supports()
    for name, condition in protocol.conditions.items():
        for parameter, values in (cases[name].counted_lesions or cases[name].truth).items():
            known = values[~np.isnan(values)]
            if parameter not in ("trial", "image") and len(known) and (condition.images or parameter not in spans):
                ends = (float(known.min()), float(known.max()), *spans.get(parameter, ()))
                spans[parameter] = min(ends), max(ends)
    return spans


def settled(protocol: Protocol, stored: dict[str, StoredCondition]) -> Protocol:
    """A protocol with the sizes, spacings and amplitudes that were settled when the study was made.

    It has only the stored conditions, since a study that was killed while it grew may lack the protocol's last ones.
    """
    conditions = {}
    for name, made in stored.items():
        condition = protocol.conditions[name].with_size(made.size, made.spacing_mm)
        conditions[name] = condition if made.contrast is None else condition.with_contrast(made.contrast)
    factors = {name: levels for name, levels in protocol.factors.items() if name in stored}
    return replace(protocol, conditions=conditions, factors=factors)


def changed_protocol(folder: Path) -> InputError:
    """The error for a study whose own protocol has been edited or lost."""
    return InputError(
        f"{folder / PROTOCOL} has changed since the study was made. To adopt new observers or costs, or to restore it, "
        f"run `readerlab stimuli PROTOCOL --out {folder}` with the edited or the original protocol."
    )
