"""A condition's trials in batches, each of which one worker reads."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.api.observing.context import TaskContext
from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.procedure import Part
from readerlab.study.folder import Study
from readerlab.study.image_store import ImageFile


@dataclass
class TrialBatch:
    """Trials `start` to `stop`, from the study's file if one is given and otherwise from their seeds."""

    task: TaskContext
    start: int
    stop: int
    file: ImageFile | None = None
    first_trial: Array | None = None
    """As stored, to check that images made from seeds are the ones that readers saw."""
    part: Part = "main"
    pixels: Array | None = None
    """The images themselves, for a worker that can neither open nor remake them."""

    @classmethod
    def of(cls, study: Study, task: TaskContext, start: int, stop: int, regenerate: bool = False) -> TrialBatch:
        """Some of a study's trials. `regenerate` is for a worker that can't open the study's files."""
        if task.before_processing:
            return cls(task, start, stop)
        if regenerate and (task.condition.uses_files or task.condition.plugin_names):
            return cls(task, start, stop, pixels=study.images(task.name, start, stop))
        if regenerate:
            return cls(task, start, stop, first_trial=study.images(task.name, start, start + 1)[0])
        return cls(task, start, stop, study.image_file(task.name))

    def images(self) -> Array:
        """(trial, alternative, ...)"""
        if self.pixels is not None:
            return self.pixels
        if self.file:
            return self.file.images(self.part, self.start, self.stop)
        images = self.task.synthesiser.trials(self.part, self.start, self.stop).images
        if self.first_trial is not None and np.std(images[0] - self.first_trial) > 1e-3 * np.std(self.first_trial):
            raise InputError(
                "a worker makes other images from the same seeds. Install the versions in study.json on it."
            )
        return images

    def without_backgrounds(self) -> Array:
        """The same trials' additive signals and Gaussian noise alone, from their seeds."""
        shape = (self.stop - self.start, self.task.condition.task.alternatives, *self.task.geometry.shape)
        return self.task.synthesiser.compose(self.part, self.start, np.zeros(shape, np.float32)).images
