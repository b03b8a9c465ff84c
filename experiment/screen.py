"""What the view and the state machine say to each other: events in, sprites out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from readerlab.experiment.sprites import DIM, Sprite, paragraph, text

WindowSize = tuple[int, int]


@dataclass(frozen=True)
class Key:
    """One press. Holding a key down gives no more."""

    name: str
    shift: bool = False


@dataclass(frozen=True)
class Mouse:
    """At a screen pixel, counted from the top left."""

    action: Literal["press", "drag", "wheel", "undo"]
    x: int
    y: int
    steps: float = 0


Event = Key | Mouse


class Screen:
    done = False
    dropped_frames = 0

    @property
    def timed(self) -> bool:
        """Whether it is counting frames. If so it is drawn on each one, and takes no answers."""
        return False

    def shown(self, now: float) -> None:
        """Called after each flip."""

    def idle(self, now: float) -> None:
        """Called while waiting for events."""

    def handle(self, event: Event, now: float) -> None:
        raise NotImplementedError

    def sprites(self) -> list[Sprite]:
        raise NotImplementedError


class Message(Screen):
    """Text, with any pictures below it, until Space or for a few seconds."""

    def __init__(
        self,
        size: WindowSize,
        title: str,
        body: str = "",
        pictures: list[Sprite] | None = None,
        seconds: float | None = None,
    ) -> None:
        self.size, self.title, self.body, self.pictures, self.seconds = size, title, body, pictures or [], seconds
        self._since: float | None = None

    def handle(self, event: Event, now: float) -> None:
        self.done |= isinstance(event, Key) and event.name == "space"

    def idle(self, now: float) -> None:
        self._since = self._since or now
        self.done |= self.seconds is not None and now - self._since > self.seconds

    def sprites(self) -> list[Sprite]:
        width, height = self.size
        picture_height = max((sprite.top + sprite.height + 24 for sprite in self.pictures), default=0)
        body = paragraph(self.body, min(width - 80, 900), height - 150 - picture_height)
        top = max(16, (height - 130 - body.height - picture_height) // 2)
        below = top + 60 + body.height + 16
        sprites = [text(self.title, 30).at(width // 2, top), body.at(width // 2, top + 60)]
        sprites += [sprite.moved(width // 2, below) for sprite in self.pictures]
        closing = "" if self.seconds else "Space: continue      Escape: stop"
        return [*sprites, text(closing, 18, DIM).at(width // 2, below + picture_height + 16)]
