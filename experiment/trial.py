"""One trial's state machine: timed presentation, the choice, the estimates, and confirming."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from PIL import Image

from readerlab.core.types import Range
from readerlab.experiment.answer import RATING, Answer, Question, outline_factor
from readerlab.experiment.layout import Layout, Panel
from readerlab.experiment.screen import Event, Key, Mouse, Screen
from readerlab.experiment.sprites import Sprite
from readerlab.experiment.trial_drawing import draw_trial
from readerlab.protocols.procedure import Procedure
from readerlab.protocols.protocol import Condition

_MOVES = {"a": ("x", -1), "d": ("x", 1), "w": ("y", -1), "s": ("y", 1)}
_STEPS = {"up": 1, "plus": 1, "equal": 1, "add": 1, "down": -1, "minus": -1, "subtract": -1}
_ARROWS = {"left": -1, "right": 1}
_DRAG_PIXELS = 4
"""A hand moves less than this in a plain click."""


@dataclass(frozen=True)
class Stage:
    """What stays the same through a condition's trials."""

    condition: Condition
    procedure: Procedure
    layout: Layout
    ranges: Mapping[str, Range]
    reference: Sprite | None = None
    cues: list[tuple[float, float]] = field(default_factory=list)
    fixed_place: tuple[float, float] | None = None
    """Where the signal is, if that is the same in every trial."""


class Trial(Screen):
    """It is given pictures, and nothing about which holds the signal."""

    def __init__(self, stage: Stage, pictures: list[Image.Image], progress: str = "") -> None:
        self.stage, self.pictures, self.progress = stage, pictures, progress
        self.answer = Answer(stage.condition, len(pictures), stage.ranges)
        self.intervals = stage.condition.task.in_turn
        self.frames = stage.procedure.frames_in(stage.condition.task)
        self.frame, self.focus, self.hidden, self.nagging = 0, 0, False, False
        self.onset: float | None = None
        self.seconds: float | None = None
        """From when an answer was first possible to the choice that stood."""
        self.total_seconds: float | None = None
        self._dragging: tuple[int, Question, Mouse] | None = None

    @property
    def timed(self) -> bool:
        return self.frame < (
            self.frames
            and (self.stage.procedure.gap_frames + self.frames) * (len(self.pictures) if self.intervals else 1)
        )

    @property
    def visible(self) -> list[int]:
        """The pictures on screen in this frame."""
        if not self.frames:
            return list(range(len(self.pictures)))
        interval, within = divmod(self.frame, self.stage.procedure.gap_frames + self.frames)
        if not self.timed or within < self.stage.procedure.gap_frames:
            return []
        return [interval] if self.intervals else list(range(len(self.pictures)))

    @property
    def focused(self) -> tuple[int, Question] | None:
        return fields[self.focus % len(fields)] if (fields := self.answer.fields) else None

    def shown(self, now: float) -> None:
        if self.timed:
            self.frame += 1
        elif self.onset is None:
            self.onset = now

    def sprites(self) -> list[Sprite]:
        return draw_trial(self)

    def handle(self, event: Event, now: float) -> None:
        if self.onset is None or self.done:
            return
        before = self.answer.choice
        if isinstance(event, Key):
            self._key(event)
        else:
            self._mouse(event)
        if self.answer.choice != before:
            self.seconds, self.focus, self.nagging = now - self.onset, 0, False
            self.done = self.answer.complete and not self.answer.fields and not self.stage.procedure.confirm
        if self.done:
            self.total_seconds = now - self.onset
            self.seconds = self.seconds or self.total_seconds

    def _choose(self, image: int) -> None:
        self.answer.checkpoint()
        self.answer.choice = image

    def _key(self, key: Key) -> None:
        count, choice = len(self.pictures), self.answer.choice
        if key.name in _MOVES or key.name in _STEPS or (key.name in _ARROWS and count == 1):
            self._adjust(key)
        elif key.name in _ARROWS:
            step = _ARROWS[key.name]
            self._choose((count - 1) * (step > 0) if choice is None else min(max(choice + step, 0), count - 1))
        elif key.name.isdecimal():
            self._digit(int(key.name))
        elif key.name == "return":
            self._confirm()
        elif key.name == "tab":
            self.focus += -1 if key.shift else 1
        elif key.name == "backspace":
            self.answer.undo()
        elif key.name == "h":
            self.hidden = not self.hidden

    def _digit(self, digit: int) -> None:
        steps = self.stage.condition.task.rating_steps
        if self.focused and self.answer.task.rated and steps <= 9:
            if 1 <= digit <= steps:
                self.answer.checkpoint()
                self.answer.set(self.focused[0], RATING, digit)
        elif len(self.pictures) > 1 and 1 <= digit <= len(self.pictures):
            self._choose(digit - 1)

    def _confirm(self) -> None:
        self.done, self.nagging = self.answer.complete, True
        if missing := self.answer.missing():
            self.focus = self.answer.fields.index(missing[0][:2])

    def _adjust(self, key: Key) -> None:
        if not self.focused:
            return
        (image, question), factor = self.focused, 10 if key.shift else 1
        self.answer.checkpoint()
        axis, step = _MOVES.get(key.name) or ("", (_STEPS | _ARROWS)[key.name])
        if key.name in _ARROWS:
            self.answer.nudge(image, RATING, step * factor)
        elif not question.is_marker:
            self.answer.nudge(image, question.names[0], step * factor * (-1 if axis == "y" else 1))
        elif axis:
            for name in (name for name in question.names if name != question.size):
                self.answer.nudge(image, name, step * factor * (name == question.prefix + axis))
        elif question.size:
            self.answer.nudge(image, question.size, step)
        self.hidden = False

    def sliders(self) -> list[tuple[int, Question, Panel]]:
        fields = [(image, question) for image, question in self.answer.fields if not question.is_marker]
        rows = [sum(other == image for other, _ in fields[:at]) for at, (image, _) in enumerate(fields)]
        return [
            (image, question, self.stage.layout.slider(image, row))
            for (image, question), row in zip(fields, rows, strict=True)
        ]

    def _marker_on(self, image: int) -> Question | None:
        """Of an image's markers, the one in focus, else the first that is unfinished."""
        markers = [question for own, question in self.answer.fields if own == image and question.is_marker]
        unfinished = [question for own, question, _ in self.answer.missing() if own == image and question.is_marker]
        if self.focused and self.focused[0] == image and self.focused[1] in (unfinished or markers):
            return self.focused[1]
        return next(iter(unfinished + markers), None)

    def _mouse(self, mouse: Mouse) -> None:
        over = next((at for at, panel in enumerate(self.stage.layout.panels) if panel.holds(mouse.x, mouse.y)), None)
        if mouse.action == "undo":
            self._dragging = None
            self.answer.undo()
        elif mouse.action == "drag":
            self._drag(mouse)
        elif mouse.action == "wheel":
            self._wheel(mouse, over)
        else:
            self._press(mouse, over)

    def _press(self, mouse: Mouse, over: int | None) -> None:
        grabbed = next(
            ((image, question) for image, question, track in self.sliders() if track.holds(mouse.x, mouse.y)), None
        )
        if over is not None and (question := self._marker_on(over)):
            grabbed = over, question
        self._dragging = (*grabbed, mouse) if grabbed else None
        if not grabbed:
            if over is not None and len(self.pictures) > 1:
                self._choose(over)
            return
        (image, question), self.focus, self.hidden = grabbed, self.answer.fields.index(grabbed), False
        self.answer.checkpoint()
        if not question.is_marker:
            self._drag(mouse)
            return
        for axis, value in zip("xy", self.stage.layout.panels[image].to_image(mouse.x, mouse.y), strict=True):
            if question.prefix + axis in question.names:
                self.answer.set(image, question.prefix + axis, value)

    def _drag(self, mouse: Mouse) -> None:
        if not self._dragging or self._dragging[:2] not in self.answer.fields:
            return
        image, question, start = self._dragging
        distance = math.hypot(mouse.x - start.x, mouse.y - start.y)
        if not question.is_marker:
            track = next(track for *own, track in self.sliders() if own == [image, question])
            low, high = self.answer.ranges[question.names[0]]
            self.answer.set(image, question.names[0], low + (high - low) * (mouse.x - track.left) / (track.width - 1))
        elif question.size and distance >= _DRAG_PIXELS:
            self.answer.set(image, question.size, distance / self.stage.condition.zoom / outline_factor(question.size))

    def _wheel(self, mouse: Mouse, over: int | None) -> None:
        """It sizes the marker under the pointer, or else moves what is in focus."""
        sized = [
            (own, q)
            for own, q in self.answer.fields
            if own == over and (q.size or q.names[0].endswith(("sigma", "radius")))
        ]
        target = self.focused if self.focused in sized or not sized else sized[0]
        if target and (name := target[1].size if target[1].is_marker else target[1].names[0]):
            self.answer.checkpoint()
            self.answer.nudge(target[0], name, mouse.steps)
            self.hidden = False
