"""What a study in the current format holds: its protocol, its images and the truth about them."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.loading import load_protocol
from readerlab.protocols.protocol import Protocol, digest
from readerlab.stimuli.display import Window
from readerlab.study.cases import Cases, load_cases
from readerlab.study.image_store import ImageFile
from readerlab.study.record import PROTOCOL, Record, StoredCondition, read_record, text_hash


class StoredStudy:
    """The files of a study that is in the current format. `Study` opens one of any format.

    Parameters
    ----------
    path : Path
        The study's folder.
    store : Path
        The folder of all its stored files but the images. It is `path`, or a temporary copy where that is read-only.
    record : Record, optional
        By default it is read from `store`.
    """

    def __init__(self, path: Path, store: Path, record: Record | None = None) -> None:
        self.path = path
        self.store = store
        self.record = record or read_record(store)
        frozen = store / PROTOCOL
        if not frozen.is_file() or text_hash(frozen.read_text("utf-8", "replace")) not in self.record.protocols:
            raise changed_protocol(path)
        self.protocol = settled(load_protocol(frozen), self.record.conditions)
        self._loaded_cases: dict[tuple[str, str], Cases] = {}

    @property
    def conditions(self) -> list[str]:
        """The conditions' names, in the protocol's order."""
        return list(self.protocol.conditions)

    @property
    def order_key(self) -> str:
        """The text that seeds the order and the sides of readers' trials."""
        return self.record.order_key

    @property
    def read_only(self) -> bool:
        """Whether the folder can't be written to, so that nothing new can be kept."""
        return self.store != self.path

    def require_writable(self) -> None:
        """Raise if responses could not be kept."""
        if self.read_only:
            raise InputError(f"{self.path} can't be written to. Work on a copy of it in a folder of your own.")

    def trials(self, condition: str | None = None) -> int:
        """The number of main trials in a condition, by default the first."""
        return self._stored(condition).trials

    def window(self, condition: str | None = None) -> Window:
        """The values that readers see as black and as white in a condition, by default the first."""
        return Window(*self._stored(condition).window)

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
            (trial, alternative, row, column). Alternative 0 holds the signal.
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

    def patients(self, condition: str | None = None) -> Array | None:
        """An anonymous number for each image's patient, as (trial, alternative). None for generated images."""
        return self._cases(condition, "main").patients

    def image_numbers(self, condition: str | None = None) -> Array | None:
        """A number for each image, as (trial, alternative). None unless some image is in several trials."""
        return self._cases(condition, "main").image_numbers

    def has_named_pairs(self, condition: str | None = None) -> bool:
        """Whether the user said which imported images make each trial."""
        return self._stored(condition).named_pairs

    def image_file(self, condition: str | None) -> ImageFile:
        """A reader of a condition's pixels that can be sent to a worker."""
        return ImageFile(self.path.absolute(), self._stored(condition))

    def check_images(self) -> None:
        """Raise if any file of images is missing, cut short or another study's. It reads few pixels."""
        for name, condition in self.record.conditions.items():
            for batch in condition.batches:
                self.image_file(name).check(batch, every_pixel=False)

    def content_id(self, condition: str) -> str:
        """A hash of a condition's main images, truth and patients."""
        stored = self._stored(condition)
        return digest(stored.size, [(batch.images_hash, batch.cases_hash) for batch in stored.batches_of("main")])

    @cached_property
    def supports(self) -> dict[str, Range]:
        """The span of each true parameter: its prior's, or that of the imported values."""
        spans = self.protocol.supports()
        for name, condition in self.protocol.conditions.items():
            for parameter, values in self.truth(name).items():
                if condition.images or parameter not in spans:
                    ends = (float(values.min()), float(values.max()), *spans.get(parameter, ()))
                    spans[parameter] = min(ends), max(ends)
        return spans

    @property
    def response_ranges(self) -> dict[str, Range]:
        """The limits of each estimate that readers give."""
        return self.protocol.response_ranges(self.supports)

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


def settled(protocol: Protocol, stored: dict[str, StoredCondition]) -> Protocol:
    """A protocol with the sizes, spacings and amplitudes that were settled when the study was made."""
    conditions = {}
    for name, made in stored.items():
        condition = protocol.conditions[name].with_size(made.size)
        if made.spacing_mm:
            image = condition.image.model_copy(update={"pixel_mm": made.spacing_mm[-1]})
            condition = condition.model_copy(update={"image": image})
        conditions[name] = condition if made.contrast is None else condition.with_contrast(made.contrast)
    return protocol.with_conditions(conditions)


def changed_protocol(folder: Path) -> InputError:
    """The error for a study whose own protocol has been edited or lost."""
    return InputError(
        f"{folder / PROTOCOL} has changed since the study was made. To adopt new observers or costs, or to restore it, "
        f"run `readerlab stimuli PROTOCOL --out {folder}` with the edited or the original protocol."
    )
