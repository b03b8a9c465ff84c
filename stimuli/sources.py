"""A condition's trials, made from seeds or arranged from the user's images."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.text import listed
from readerlab.core.threads import with_own_threads
from readerlab.core.types import Array, Values
from readerlab.core.workers import Workers
from readerlab.protocols.loading import ProtocolLike
from readerlab.protocols.procedure import Part
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.completion import complete_protocol
from readerlab.stimuli.imported_truth import check_imported_truth, imported_lesions, imported_truth
from readerlab.stimuli.io.arranging import EarlierConditions, Lineups, arrange_files, cut_again
from readerlab.stimuli.io.description import ImportedCondition, describe_imports
from readerlab.stimuli.io.lone_images import may_have_lone_images, vacant_places
from readerlab.stimuli.io.pool import Pool
from readerlab.stimuli.io.processing import FrameProcessing
from readerlab.stimuli.lesions import lesions_of_trials
from readerlab.stimuli.precision import check_precision
from readerlab.stimuli.synthesis import Synthesiser, Trials

DEFAULT_TRIALS = 200
_SAMPLE_PIXELS = 2**18
_LARGE_VOLUME = 2**24


class Source:
    """Everything that a study needs of one condition, with its files read and its size settled.

    Parameters
    ----------
    protocol : Protocol
        Any [difficulty] of the condition must be solved.
    name : str
        The condition.
    earlier : EarlierConditions, optional
        This condition keeps to their patients' numbers, order of cases and practice images, and adds its own.
    """

    def __init__(self, protocol: Protocol, name: str, earlier: EarlierConditions | None = None) -> None:
        self.name, self.condition = protocol.condition(name)
        if not (self.condition.signal or self.condition.images):
            raise InputError(
                "The protocol has neither [signal] nor [images]. For backgrounds alone, use amplitude = 0."
            )
        if self.condition.difficulty:
            raise InputError("[difficulty] must be solved first: use readerlab.api.stimuli or solve_difficulty.")
        procedure = protocol.common.procedure
        self.counts: dict[Part, int] = {
            "practice": procedure.practice.most_trials if procedure.practice else 0,
            "adaptive": procedure.adaptive.trials if procedure.adaptive else 0,
            "main": self.condition.task.trials or DEFAULT_TRIALS,
        }
        self.pool: Pool | None = None
        self.lineups: Lineups = {}
        if self.condition.uses_files:
            self._protocol_of_files = protocol
            self.pool, self.lineups = arrange_files(protocol, self.name, self.counts, earlier or EarlierConditions())
            self.counts["main"] = len(self.lineups["main"])
            if stated_mm := self.condition.geometry.spacing_mm:
                self.pool.findings.refuse_other_order(stated_mm)
            spacing_mm = None if self.condition.image.pixel_mm else self.pool.findings.spacing_mm()
            self.condition = self.condition.with_size(self.pool.images.shape[1:], spacing_mm)
            protocol = protocol.with_conditions({self.name: self.condition})
        self.synthesiser = Synthesiser(protocol, self.name)
        if self.condition.images:
            check_imported_truth(protocol, self.name, self.counted_lesions("main") or self.truth("main"))

    def with_shifts(self, shifts: Array, workers: Workers) -> Source:
        """The same trials, with each image of the pool cut at its entry in `shifts` in place of its own jitter."""
        assert self.pool
        protocol = self._protocol_of_files
        processing = FrameProcessing(protocol.conditions[self.name], workers)
        shifted = copy.copy(self)
        shifted.pool = cut_again(protocol, self.name, self.pool, shifts, processing)
        shifted.pool.refuse_misfit()
        return shifted

    @property
    def parts(self) -> list[Part]:
        """The sets of trials that the condition has."""
        return [part for part, count in self.counts.items() if count]

    @property
    def named_pairs(self) -> bool:
        """Whether the user said which images make each trial."""
        return self.pool is not None and self.pool.named_pairs

    def patients(self, part: Part) -> Array | None:
        """(trial, alternative): an anonymous number for each image's patient, where images come from files."""
        return self.pool.patients[self.lineups[part]] if self.pool else None

    def image_numbers(self, part: Part) -> Array | None:
        """(trial, alternative): a number for each image, or None where no image recurs."""
        if not self.pool:
            return None
        shown = self.pool.image_numbers[self.lineups[part]]
        distinct, first_places, which = np.unique(shown, return_index=True, return_inverse=True)
        if len(distinct) == shown.size:
            return None
        # Numbered by where it is first shown, an image has one number in all conditions with the same pairs.
        return first_places[which].reshape(shown.shape)

    def vacant(self, part: Part) -> Array:
        """(trial, alternative): True for the place beside each image that has no partner."""
        if self.pool and may_have_lone_images(self.condition, self.pool):
            return vacant_places(self.lineups[part])
        return np.zeros((self.counts[part], self.condition.task.alternatives), bool)

    def truth(self, part: Part) -> Values:
        """The signal's true parameters on each trial."""
        if self.pool and self.condition.images:
            return imported_truth(self.condition, self.pool, self.lineups[part])
        return self.synthesiser.truth(part, 0, self.counts[part])

    def counted_lesions(self, part: Part) -> Values | None:
        """The long table of the signals, where an image may have any number of them."""
        if self.pool and self.condition.images:
            return imported_lesions(self.condition, self.pool, self.lineups[part])
        return self.synthesiser.counted_lesions(part, 0, self.counts[part])

    def backgrounds(self, part: Part, start: int, stop: int) -> Array:
        """Some trials' images before readerlab adds any signal or noise, laid out as `Trials.images`."""
        if not self.pool:
            return self.synthesiser.backgrounds(part, start, stop)
        images = self.pool.images[self.lineups[part][start:stop]]
        return images if self.condition.images else self.synthesiser.model.real_backgrounds(images)

    def images(self, part: Part, start: int, stop: int) -> Array:
        """Some trials' finished images. The first alternative holds the signal."""
        backgrounds = self.backgrounds(part, start, stop)
        return backgrounds if self.condition.images else self.synthesiser.compose(part, start, backgrounds).images

    def unprocessed_images(self, part: Part, start: int, stop: int) -> Array:
        """The same trials' images as they were before the condition's processing."""
        if self.pool and self.condition.images:
            return self.pool.unprocessed[self.lineups[part][start:stop]]
        return self.synthesiser.acquire(part, start, self.backgrounds(part, start, stop)).images

    def sample(self) -> Array:
        """The first few trials. For generated images their number doesn't depend on `task.trials`."""
        return self.images("main", 0, self._sample_size())

    def sample_padding(self) -> Array | None:
        """Which pixels of `sample` lie outside the scanner's field of view, if any do."""
        if not self.pool or self.pool.padding is None:
            return None
        return self.pool.padding[self.lineups["main"][: self._sample_size()]]

    def _sample_size(self) -> int:
        pixels = self.condition.geometry.pixels
        fewest = 1 if pixels > _LARGE_VOLUME else 4
        trials = int(np.clip(_SAMPLE_PIXELS // pixels, fewest, 32))
        return min(trials, self.counts["main"]) if self.pool else trials


def sources_of(protocol: Protocol, workers: Workers | None = None, allows_misfits: bool = False) -> dict[str, Source]:
    """Each condition of a completed protocol, with one numbering of patients. `workers` process imported images.

    With `allows_misfits`, a draw of jitter that doesn't fit its image is only noted in the pool. That is for a study
    that exists, whose stored jitter may replace the draw.
    """
    earlier = EarlierConditions(workers or Workers(), allows_misfits)
    return {source.name: source for source in _each_source(protocol, list(protocol.conditions), earlier)}


def _each_source(protocol: Protocol, names: list[str], earlier: EarlierConditions) -> Iterator[Source]:
    for name in names:
        yield Source(protocol, name, earlier)


def _one_source(protocol: Protocol, name: str) -> Source:
    """One condition of a completed protocol, as its study would have it. No other is opened without need."""
    if not protocol.conditions[name].uses_files:
        return Source(protocol, name)
    # Earlier conditions' files decide the patients' numbers, and with them the order of the cases.
    names = [other for other, condition in protocol.conditions.items() if condition.uses_files]
    return next(source for source in _each_source(protocol, names, EarlierConditions()) if source.name == name)


def describe_sources(sources: Mapping[str, Source]) -> list[str]:
    """Sentences on what was understood of the user's files, with no file name or patient identifier."""
    imports = [
        ImportedCondition(
            source.pool,
            source.lineups["main"],
            source.vacant("main"),
            sum(source.counts.values()),
            source.condition.geometry,
        )
        for source in sources.values()
        if source.pool
    ]
    return describe_imports(imports) if imports else []


def private_notes(sources: Mapping[str, Source]) -> list[str]:
    """Sentences to print and never to store, since a column's header can be a patient's name."""
    pools = [source.pool for source in sources.values() if source.pool]
    columns = list(dict.fromkeys(column for pool in pools for column in pool.findings.unused_columns))
    return [f"Columns not used: {listed(columns, 30)}."] if columns else []


@with_own_threads
@takes_plugins
def generate(
    protocol: ProtocolLike,
    condition: str | None = None,
    start: int = 0,
    stop: int | None = None,
    *,
    plugins: Plugins | None = None,
) -> Trials:
    """Make a condition's trials in memory, with no study folder. They are the ones that its study would hold.

    Parameters
    ----------
    protocol : path, dict or Protocol
        The study's description.
    condition : str, optional
        By default the first.
    start, stop : int, optional
        The trials to make, counted from 0 as in a slice. By default all of them. Generated images may go on past
        `task.trials`.
    plugins : mapping, path or list of paths, optional
        Your own functions by name, or the Python files that define them, for the protocol's `process`.

    Returns
    -------
    Trials
        The images, and the signal's true parameters on each trial. Imported images that have no partner are left out.

    Examples
    --------
    >>> generate({"signal": {"sigma": 2}, "noise": {"sigma": 1}, "image": {"size": 32}}, stop=5).present.shape
    (5, 32, 32)
    """
    protocol = complete_protocol(protocol)
    name, _ = protocol.condition(condition)
    source = _one_source(protocol, name)
    # Lone images come last, and `Trials` has no way to mark the places beside them.
    trials = int((~source.vacant("main").any(axis=1)).sum())
    stop = trials if stop is None else stop
    if not 0 <= start <= stop or (source.pool and stop > trials):
        raise InputError(f"Trials {start} to {stop} are outside the condition's {trials}.")
    if (stop - start) * protocol.task.alternatives * source.condition.geometry.pixels > limits.PIXELS_IN_MEMORY:
        raise InputError("These trials are past the limit for memory. Ask for fewer at a time, or make a study.")
    source.counts["main"] = max(stop, trials)
    truth = {parameter: values[start:stop] for parameter, values in source.truth("main").items()}
    images = source.images("main", start, stop)
    check_precision(source.synthesiser.model, images[:4])
    return Trials(images, truth, lesions_of_trials(source.counted_lesions("main"), start, stop))
