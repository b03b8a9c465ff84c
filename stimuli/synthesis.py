"""A condition's trials, made from seeds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.core.seeds import stream, uniforms
from readerlab.core.types import Array, Values
from readerlab.protocols.procedure import Part
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import ABSENT_PREFIX, bare_name, is_absent
from readerlab.stimuli.model import ImageModel


@dataclass(repr=False)
class Trials:
    """Some trials' images, with the true parameters of their signals.

    Attributes
    ----------
    images : ndarray
        Laid out as (trial, alternative, row, column). The first alternative holds the signal.
    truth : dict of str to ndarray
        Each parameter's value on each trial. Those of the absent class's signal start with `phi_`.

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

    def _stream_name(self, draw: str, part: Part) -> tuple[object, ...]:
        """A draw that conditions share is named without the condition, so that it is the same in each."""
        condition = "" if draw in self.share else self.name
        return self.seed, draw, part, condition

    def truth(self, part: Part, start: int, stop: int) -> Values:
        """The parameters of both classes' signals, in trials `start` to `stop`."""
        truth = {}
        for prefix, signal in (("", self.model.signal), (ABSENT_PREFIX, self.model.absent_signal)):
            if signal is None:
                continue
            for name, prior in signal.priors.items():
                probabilities = uniforms(start, stop, *self._stream_name("signal", part), prefix + name)
                truth[prefix + name] = prior.quantile(probabilities)
        return truth

    def backgrounds(self, part: Part, start: int, stop: int) -> Array:
        """The blurred backgrounds of trials `start` to `stop`, laid out as `Trials.images`."""
        assert self.model.background
        images = np.empty((stop - start, self.condition.task.alternatives, *self.model.geometry.shape), np.float32)
        for trial, alternatives in enumerate(images, start):
            rng = stream(*self._stream_name("background", part), trial)
            for image in alternatives:
                image[:] = self.model.background.draw(rng)
        return images

    def compose(self, part: Part, start: int, backgrounds: Array, contrast: float = 1.0) -> Trials:
        """Add signals and noise to the `backgrounds` of trials from `start` on, in place.

        `contrast` scales the signal's amplitude.
        """
        truth = self.truth(part, start, start + len(backgrounds))
        truth["amplitude"] = contrast * truth["amplitude"]
        present_truth = {name: values for name, values in truth.items() if not is_absent(name)}
        absent_truth = {bare_name(name): values for name, values in truth.items() if is_absent(name)}
        for index, alternatives in enumerate(backgrounds):
            rng = stream(*self._stream_name("noise", part), start + index)
            present_point = {name: float(values[index]) for name, values in present_truth.items()}
            absent_point = {name: float(values[index]) for name, values in absent_truth.items()}
            alternatives[0] = self.model.compose(alternatives[0], self.model.signal, present_point, rng)
            for image in alternatives[1:]:
                image[:] = self.model.compose(image, self.model.absent_signal, absent_point, rng)
        return Trials(backgrounds, truth)

    def trials(self, part: Part, start: int, stop: int) -> Trials:
        """Trials `start` to `stop`, on backgrounds that are drawn for them."""
        return self.compose(part, start, self.backgrounds(part, start, stop))
