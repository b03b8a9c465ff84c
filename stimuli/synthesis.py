"""A condition's trials, made from seeds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from readerlab.core.seeds import stream, uniforms
from readerlab.core.threads import share_out
from readerlab.core.types import Array, Values
from readerlab.protocols.procedure import Part
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import ABSENT_PREFIX, Point, bare_name, is_absent
from readerlab.stimuli.lesions import draw_lesions
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.pipeline import Acquisition


@dataclass(repr=False)
class Trials:
    """Some trials' images, with the true parameters of their signals.

    Attributes
    ----------
    images : ndarray
        Laid out as (trial, alternative, row, column), or (trial, alternative, slice, row, column). The first
        alternative holds the signal.
    truth : dict of str to ndarray
        Each parameter's value on each trial. Those of the absent class's signal start with `phi_`. Where an
        image may have any number of signals, this holds only that number, as `count`.
    lesions : dict of str to ndarray, or None
        In that case, a row for each signal: its `trial` among these, its `image` in the trial, and its parameters.

    Examples
    --------
    >>> from readerlab import api
    >>> trials = api.generate({"image": {"size": 16}, "signal": {"sigma": 2}}, stop=3)
    >>> trials
    <Trials: 3 of 2 images of 16x16, with the true x, y, amplitude, sigma>
    >>> trials.present.shape, trials.truth["sigma"]
    ((3, 16, 16), array([2., 2., 2.]))
    """

    images: Array
    truth: Values
    lesions: Values | None = None

    def __repr__(self) -> str:
        trials, alternatives, *shape = self.images.shape
        text = f"{trials} of {alternatives} images of {'x'.join(map(str, shape))}"
        if self.truth:
            text += f", with the true {', '.join(self.truth)}"
        return f"<Trials: {text}>"

    @property
    def present(self) -> Array:
        """Each trial's signal-present image."""
        return self.images[:, 0]

    @property
    def absent(self) -> Array:
        """Each trial's first signal-absent image."""
        return self.images[:, 1]


class Synthesiser:
    """Makes a condition's trials. Trial i of any part depends only on the protocol, its seed and i."""

    def __init__(self, protocol: Protocol, name: str) -> None:
        self.name, self.condition = protocol.condition(name)
        self.seed = protocol.common.seed
        self.share = protocol.common.share
        self.model = ImageModel(self.condition)
        # Conditions that share nothing are analysed as independent, and so must be.
        self._drawn_as = self.condition.noise_from if self.condition.noise_from and self.share else self.name

    def _stream_name(self, draw: str, part: Part) -> tuple[object, ...]:
        """A draw that conditions share is named without the condition, so that it is the same in each."""
        condition = "" if draw in self.share else self._drawn_as
        return self.seed, draw, part, condition

    def truth(self, part: Part, start: int, stop: int) -> Values:
        """The parameters of both classes' signals, in trials `start` to `stop`, as `Trials.truth`."""
        if self.condition.signal and self.condition.signal.count:
            probabilities = uniforms(start, stop, *self._stream_name("signal", part), "count")
            return {"count": self.condition.signal.count.quantile(probabilities).astype(int)}
        truth = {}
        for prefix, signal in (("", self.model.signal), (ABSENT_PREFIX, self.model.absent_signal)):
            if signal is None:
                continue
            for name, prior in signal.priors.items():
                probabilities = uniforms(start, stop, *self._stream_name("signal", part), prefix + name)
                truth[prefix + name] = prior.quantile(probabilities)
        return truth

    def counted_lesions(self, part: Part, start: int, stop: int) -> Values | None:
        """The signals of trials `start` to `stop` as `Trials.lesions`, if the protocol gives their `count`."""
        signal = self.model.signal
        if signal is None or signal.shape.count is None:
            return None
        draws = partial(uniforms, start, stop, *self._stream_name("signal", part))
        return draw_lesions(signal, self.truth(part, start, stop)["count"], draws)

    def backgrounds(self, part: Part, start: int, stop: int) -> Array:
        """The blurred backgrounds of trials `start` to `stop`, laid out as `Trials.images`."""
        images = np.empty((stop - start, self.condition.task.alternatives, *self.model.geometry.shape), np.float32)

        def draw(trial: int) -> None:
            assert self.model.background
            rng = stream(*self._stream_name("background", part), trial)
            for image in images[trial - start]:
                image[:] = self.model.background.draw(rng)

        if self.condition.background.slow_to_draw:
            share_out(draw, range(start, stop))
        else:
            for trial in range(start, stop):
                draw(trial)
        return images

    def acquire(self, part: Part, start: int, backgrounds: Array, contrast: float = 1.0) -> Trials:
        """Add signals and noise to the `backgrounds` of trials from `start` on, in place. They are left unprocessed.

        `contrast` scales the signal's amplitude.
        """
        stop = start + len(backgrounds)
        trials = Trials(backgrounds, self.truth(part, start, stop), self.counted_lesions(part, start, stop))
        parameters = trials.lesions or trials.truth
        parameters["amplitude"] = contrast * parameters["amplitude"]
        absent_truth = {bare_name(name): values for name, values in trials.truth.items() if is_absent(name)}
        for index, (alternatives, points) in enumerate(zip(backgrounds, self._present_points(trials), strict=True)):
            rng = stream(*self._stream_name("noise", part), start + index)
            present = Acquisition(self.model.signal, points, rng)
            absent = Acquisition(self.model.absent_signal, [_point(absent_truth, index)], rng)
            for alternative, image in enumerate(alternatives):
                image[:] = self.model.pipeline.apply(image, absent if alternative else present)
        return trials

    def _present_points(self, trials: Trials) -> list[list[Point]]:
        """For each trial, the parameters of every signal in its first image."""
        assert self.model.signal
        table = trials.lesions or trials.truth | {"trial": np.arange(len(trials.images))}
        parameters = {name: table[name] for name in self.model.signal.priors}
        points: list[list[Point]] = [[] for _ in trials.images]
        for row, trial in enumerate(table["trial"]):
            points[trial].append(_point(parameters, row))
        return points

    def compose(self, part: Part, start: int, backgrounds: Array, contrast: float = 1.0) -> Trials:
        """The finished trials that `acquire` makes of these `backgrounds`, which it overwrites."""
        trials = self.acquire(part, start, backgrounds, contrast)
        trials.images = self.model.process(trials.images)
        return trials

    def trials(self, part: Part, start: int, stop: int) -> Trials:
        """Trials `start` to `stop`, on backgrounds that are drawn for them."""
        return self.compose(part, start, self.backgrounds(part, start, stop))


def _point(parameters: Values, row: int) -> Point:
    return {name: float(values[row]) for name, values in parameters.items()}
