"""A condition's trials, made from seeds or arranged from the user's images."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.seeds import stream
from readerlab.core.types import Array, Values
from readerlab.protocols.backgrounds import RealBackground
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import ABSENT_PREFIX
from readerlab.stimuli.io.regions import Pool, load_pool
from readerlab.stimuli.synthesis import Part, Synthesiser, Trials

DEFAULT_TRIALS = 200


def part_sizes(protocol: Protocol) -> dict[Part, int]:
    """The trials that each condition needs beside its main ones."""
    procedure = protocol.common.procedure
    return {
        "practice": procedure.practice.most_trials if procedure.practice else 0,
        "adaptive": procedure.adaptive.trials if procedure.adaptive else 0,
    }


class Source:
    """Everything that a study needs of one condition, with its files read and its size settled."""

    def __init__(self, protocol: Protocol, name: str, patient_numbers: dict[str, int] | None = None) -> None:
        self.name, condition = protocol.condition(name)
        if not (condition.signal or condition.images):
            raise InputError(
                "The protocol has neither [signal] nor [images]. For backgrounds alone, use amplitude = 0."
            )
        if condition.difficulty:
            raise InputError("[difficulty] must be solved first: use readerlab.api.stimuli or solve_difficulty.")
        self.counts: dict[Part, int] = part_sizes(protocol) | {"main": condition.task.trials or DEFAULT_TRIALS}
        self.pool: Pool | None = None
        files = condition.images or condition.background
        if condition.images or isinstance(files, RealBackground):
            seed, alternatives = protocol.common.seed, condition.task.alternatives
            rng = stream(seed, "files", "" if "background" in protocol.common.share else name)
            numbers = {} if patient_numbers is None else patient_numbers
            self.pool = load_pool(files, condition.image.size, rng, numbers, condition.task.estimate)  # type: ignore[arg-type]
            condition = condition.with_size(self.pool.images.shape[1:])
            protocol = protocol.with_conditions({name: condition})
            if condition.images and condition.images.pairing == "order":
                present, absent = np.flatnonzero(self.pool.present), np.flatnonzero(~self.pool.present)
                lineups = np.column_stack([present, absent.reshape(len(present), -1)])
            else:
                lineups = _line_up(self.pool, alternatives, bool(condition.images), rng)
            self._lineups = self._share_out(lineups, condition.task.trials)
        self.condition = condition
        self.synthesiser = Synthesiser(protocol, name)
        if condition.images:
            self._require_truth(protocol)

    def _share_out(self, lineups: Array, trials: int | None) -> dict[Part, Array]:
        """Main trials come from the front and others from the back, so that their number changes no image."""
        practice, adaptive = self.counts["practice"], self.counts["adaptive"]
        spare = len(lineups) - practice - adaptive
        if spare < (trials or 1):
            raise InputError(
                f"Condition '{self.name}' needs images for {(trials or 1) + practice + adaptive} trials"
                f"{', practice included' * bool(practice + adaptive)}, but its files make only {len(lineups)}. "
                "Images are never reused: add files, cut more regions or lower task.trials."
            )
        self.counts["main"] = trials or spare
        return {
            "main": lineups[: trials or spare],
            "practice": lineups[::-1][:practice],
            "adaptive": lineups[spare:][:adaptive],
        }

    def _require_truth(self, protocol: Protocol) -> None:
        truth = self.truth("main")
        for name in {*protocol.task.estimate, *(name for cost in protocol.costs for name in cost.true)} - set(truth):
            raise InputError(
                f"The task or its costs need the true '{name}' of every imported signal. "
                "Give it in the manifest, in regions, or as a fixed number in [signal]."
            )

    @property
    def parts(self) -> list[Part]:
        return [part for part, count in self.counts.items() if count]

    def patients(self, part: Part) -> Array | None:
        """An anonymous number for the patient of each image, where images come from files."""
        return self.pool.patients[self._lineups[part]] if self.pool else None

    def image_numbers(self, part: Part) -> Array | None:
        """(trial, alternative): a number for each image, or None where no image recurs."""
        if not self.pool:
            return None
        _, numbers = np.unique(self.pool.images[self._lineups[part].ravel()], axis=0, return_inverse=True)
        return numbers.reshape(self._lineups[part].shape) if numbers.max() + 1 < numbers.size else None

    @property
    def named_pairs(self) -> bool:
        """Whether the user said which images make each trial."""
        return bool(self.condition.images and self.condition.images.pairing == "order")

    @property
    def pairs_within_patients(self) -> bool:
        """Whether most trials show images of one patient."""
        patients = self.patients("main")
        return patients is not None and bool(np.mean(np.ptp(patients, axis=1) == 0) > 0.5)

    def truth(self, part: Part) -> Values:
        if not (self.pool and self.condition.images):
            return self.synthesiser.truth(part, 0, self.counts[part])
        priors = self.condition.priors().items()
        stated = {name: np.full(self.counts[part], prior.median) for name, prior in priors if not prior.is_random}
        given = {
            name: v[self._lineups[part][:, int(name.startswith(ABSENT_PREFIX))]] for name, v in self.pool.truth.items()
        }
        for name, values in given.items():
            if np.isnan(values).any() and not np.isnan(values).all():
                raise InputError(f"Some imported signals have a true '{name}' and others have none.")
        return stated | {name: values for name, values in given.items() if not np.isnan(values).any()}

    def backgrounds(self, part: Part, start: int, stop: int) -> Array:
        if not self.pool:
            return self.synthesiser.backgrounds(part, start, stop)
        images = self.pool.images[self._lineups[part][start:stop]]
        if self.condition.images:
            return images
        blurred = ndimage.gaussian_filter(images, self.condition.image.blur, axes=(-2, -1))
        return blurred + np.float32(self.condition.background.level)

    def images(self, part: Part, start: int, stop: int) -> Array:
        backgrounds = self.backgrounds(part, start, stop)
        return backgrounds if self.condition.images else self.synthesiser.compose(part, start, backgrounds).images

    def sample(self) -> Array:
        """The first few trials that there could be, however many the study asks for."""
        trials = int(np.clip(2**18 // np.prod(self.condition.size), 4, 32))
        return self.images("main", 0, min(trials, self.counts["main"]) if self.pool else trials)


def complete_protocol(protocol: ProtocolLike) -> Protocol:
    """Load a protocol, with what its image files add to it: a manifest's conditions, and the pixel size."""
    return load_protocol(protocol)


def open_sources(protocol: ProtocolLike) -> tuple[Protocol, dict[str, Source]]:
    """The completed protocol, and each of its conditions with one numbering of patients."""
    protocol = complete_protocol(protocol)
    patient_numbers: dict[str, int] = {}
    return protocol, {name: Source(protocol, name, patient_numbers) for name in protocol.conditions}


def describe_sources(sources: Mapping[str, Source]) -> list[str]:
    """Sentences on what was understood of the user's files, with no file name or patient identifier."""
    pools = [source.pool for source in sources.values() if source.pool]
    if not pools:
        return []
    patients = np.unique(np.concatenate([pool.patients for pool in pools]))
    return [f"{sum(len(pool.images) for pool in pools)} images from {len(patients)} patients."]


def _line_up(pool: Pool, alternatives: int, has_signals: bool, rng: np.random.Generator) -> Array:
    """Which images make each trial, in random order. A trial's images share a place, and where they can a patient."""
    _, patient = np.unique(pool.patients, return_inverse=True)
    order = np.lexsort((rng.random(len(patient)), rng.permutation(patient.max() + 1)[patient]))
    lineups = []
    for place in np.unique(pool.places):
        here = order[pool.places[order] == place]
        if has_signals:
            present, absent = here[pool.present[here]], here[~pool.present[here]]
            count = min(len(present), len(absent) // (alternatives - 1))
            others = absent[: count * (alternatives - 1)].reshape(count, alternatives - 1)
            lineups.append(np.column_stack([present[:count], others]))
        else:
            lineups.append(here[: len(here) - len(here) % alternatives].reshape(-1, alternatives))
    return rng.permutation(np.concatenate(lineups))


def generate(protocol: ProtocolLike, condition: str | None = None, start: int = 0, stop: int | None = None) -> Trials:
    """A condition's trials in memory, with no study folder.

    >>> generate({"signal": {"sigma": 2}, "noise": {"sigma": 1}, "image": {"size": 32}}, stop=5).present.shape
    (5, 32, 32)
    """
    protocol = load_protocol(protocol)
    source = Source(protocol, protocol.condition(condition)[0])
    stop = source.counts["main"] if stop is None else stop
    if not 0 <= start <= stop or (source.pool and stop > source.counts["main"]):
        raise InputError(f"Trials {start} to {stop} are outside the condition's {source.counts['main']}.")
    if (stop - start) * protocol.task.alternatives * np.prod(source.condition.size) > limits.PIXELS_IN_MEMORY:
        raise InputError("These trials are past the limit for memory. Ask for fewer at a time, or make a study.")
    source.counts["main"] = max(stop, source.counts["main"])
    truth = {name: values[start:stop] for name, values in source.truth("main").items()}
    return Trials(source.images("main", start, stop), truth)
