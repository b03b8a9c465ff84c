"""An observer reads a condition's trials: stored or regenerated ones in chunks, or imported ones by cross-fitting."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from readerlab.analysis.measures.detectability import chance_first_is_largest
from readerlab.analysis.observers.ideal import Ideal
from readerlab.analysis.observers.posteriors import Sampled
from readerlab.api.observing.preparing import Prepared, prepare_trained
from readerlab.api.observing.setup import Setup
from readerlab.core.arrays import joined
from readerlab.core.errors import InputError
from readerlab.core.seeds import stream
from readerlab.core.types import Array, Values
from readerlab.core.workers import spans
from readerlab.protocols.observers import TrainedSettings
from readerlab.stimuli.synthesis import Part
from readerlab.study.building import trials_per_job
from readerlab.study.folder import ImageFile, Study

FOLDS = 10


@dataclass
class Chunk:
    """Trials `start` to `stop`, from the study's file if the worker can open it and otherwise from their seeds."""

    setup: Setup
    start: int
    stop: int
    file: ImageFile | None = None
    first_trial: Array | None = None
    """As stored, to check that regenerated images are the ones that readers saw."""
    part: Part = "main"

    def images(self) -> Array:
        if self.file:
            return self.file.images(self.part, self.start, self.stop)
        images = self.setup.synthesiser.trials(self.part, self.start, self.stop).images
        if self.first_trial is not None and np.std(images[0] - self.first_trial) > 1e-3 * np.std(self.first_trial):
            raise InputError(
                "a worker makes other images from the same seeds. Install the versions in study.json on it."
            )
        return images


def chunks_of(
    study: Study, setup: Setup, prepared: Prepared, regenerate: bool = False
) -> Iterator[Callable[[], Chunk]]:
    """Their bounds depend on the protocol alone, so results don't depend on who does the work."""
    step = trials_per_job(setup.protocol.conditions[setup.name])
    if isinstance(ideal := prepared.observer, Ideal):
        step = min(step, 16) if isinstance(ideal.posterior_, Sampled) else min(step, 256)
    file = study.image_file(setup.name)

    def chunk(start: int, stop: int) -> Chunk:
        return (
            Chunk(setup, start, stop, None, file.images("main", start, start + 1)[0])
            if regenerate
            else Chunk(setup, start, stop, file)
        )

    return (partial(chunk, *span) for span in spans(study.trials(setup.name), step))


def _answers(prepared: Prepared, images: Array, rng: np.random.Generator, options: dict[str, Any]) -> Values:
    """Each as (trial, alternative, ...)."""
    observer = prepared.observer
    flat = observer.respond(prepared.seen(images).reshape(-1, *images.shape[2:]), rng, **options)
    answers = {name: np.reshape(values, (*images.shape[:2], *np.shape(values)[1:])) for name, values in flat.items()}
    scales = {"noise_sd": observer.noise_sd_, "external_sd": getattr(observer, "external_sd_", np.nan)}
    return answers | {name: np.full(len(images), value) for name, value in scales.items()}


def read_chunk(prepared: Prepared, chunk: Chunk, label: str, **options: Any) -> Values:
    images, setup = chunk.images(), chunk.setup
    if isinstance(prepared.observer, Ideal) and prepared.observer.imaging_.subtracts_background:
        images = images - setup.synthesiser.backgrounds(chunk.part, chunk.start, chunk.stop)
    return _answers(prepared, images, stream(setup.seed, "channel noise", setup.name, label, chunk.start), options)


def fold_of_each(patients: Array) -> Array:
    """A fold for each image, the same for all of one patient. A pair shares a fold wherever its patients allow."""
    distinct, numbers = np.unique(patients, return_inverse=True)
    numbers = numbers.reshape(patients.shape)
    links = coo_array(
        (np.ones(numbers.size), (numbers[:, :1].repeat(patients.shape[1]), numbers.ravel())), (len(distinct),) * 2
    )
    count, clusters = connected_components(links, directed=False)
    # Where pairs chain most patients together, patients are dealt out singly and a trial holds out several folds.
    chained = np.bincount(clusters[numbers[:, 0]]).max() > len(patients) / 3 or count < 3
    return (numbers if chained else clusters[numbers]) % FOLDS


def cross_fit(
    setup: Setup, settings: TrainedSettings, images: Array, patients: Array, label: str, **options: Any
) -> tuple[Prepared, Values]:
    """Each trial is read by an observer trained on none of its patients. Also gives one trained on all."""
    folds = fold_of_each(patients)
    labels = np.broadcast_to(np.arange(images.shape[1]) == 0, folds.shape).astype(int)
    held_out, which = np.unique(np.sort(folds, axis=1), axis=0, return_inverse=True)
    parts, order = [], []
    for number, held in enumerate(held_out):
        train, test = ~np.isin(folds, held), np.flatnonzero(which.ravel() == number)
        if min(labels[train].sum(), (1 - labels[train]).sum()) < 2:
            raise InputError(
                f"the images come from {len(np.unique(patients))} patient(s), "
                "too few to train on some and test on others. "
                'A volume counts as one patient: if its frames are independent, set group = "image".'
            )
        prepared = prepare_trained(setup, settings, (images[train], labels[train]))
        parts.append(
            _answers(prepared, images[test], stream(setup.seed, "channel noise", setup.name, label, number), options)
        )
        order.append(test)
    whole = prepare_trained(setup, settings, (images.reshape(-1, *images.shape[2:]), labels.ravel()))
    whole.settings |= {"training_images": "cross-fitted by patient", "folds": len(np.unique(folds))}
    if len(np.unique(patients)) < patients.size:
        whole.figures = []  # The exact interval needs independent images.
    back = np.argsort(np.concatenate(order))
    return whole, {name: values[back] for name, values in joined(parts).items()}


def chance_correct(ratings: Array, noise_sd: Array | float = 0.0) -> Array:
    """Each trial's chance of a right choice, which with internal noise needs no sampling. Ties share the credit."""
    leads = ratings[:, :1] - ratings[:, 1:]
    if np.all(noise_sd):
        return chance_first_is_largest(leads / np.reshape(noise_sd, (-1, 1)))
    return (leads >= 0).all(axis=1) / (1 + (leads == 0).sum(axis=1))
