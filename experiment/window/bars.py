"""The bars at the top and the bottom of the screen: their buttons, the state of the view, and the keys that work."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from readerlab.experiment.keys import Hint, answering_hints, viewing_hints
from readerlab.experiment.places import Rectangle, Scale, Size
from readerlab.experiment.screens import FeedbackScreen, Screen, TrialScreen, can_scroll
from readerlab.experiment.window.layout import KEY_LINE, bottom_bar
from readerlab.experiment.window.lettering import fitted, text, width_of
from readerlab.experiment.window.sprites import BAR, BUTTON, DIM, INK, TRUTH, Sprite, box, compose
from readerlab.experiment.window.stage import Stage
from readerlab.stimuli.display import Window

# Before scaling.
_TYPE, _EDGE, _BUTTON_HEIGHT, _STATUS_WIDTH = 14, 14, 26, 500


@dataclass(frozen=True)
class Button:
    """A click on it does what its key does."""

    label: str
    key: str
    place: Rectangle
    lit: bool


def buttons(size: Size, screen: Screen, stage: Stage | None) -> list[Button]:
    """Every button on a screen."""
    scale, bar = _scale_and_bar(size, stage)
    return _leaving_buttons(screen, bar, scale) + (_viewing_buttons(stage) if stage else [])


def bars(size: Size, screen: Screen, stage: Stage | None) -> list[Sprite]:
    """The bars, with all that is on them. A message has only the lower."""
    scale, bar = _scale_and_bar(size, stage)
    lines = [_hints(screen)]
    if stage and viewing_hints(stage.layout.arrangement):
        lines.append(viewing_hints(stage.layout.arrangement))
    right = min((button.place.left for button in _leaving_buttons(screen, bar, scale)), default=bar.right)
    sprites = [box(bar, BAR)]
    for number, hints in enumerate(lines):
        line = _hint_line(tuple(hints), right - 2 * scale(_EDGE), scale(_TYPE))
        sprites.append(
            line.moved(
                scale(_EDGE), bar.top + scale(6) + number * scale(KEY_LINE) + (scale(KEY_LINE) - line.height) // 2
            )
        )
    if stage and screen["kind"] != "message":
        sprites += [box(stage.layout.top_bar, BAR), *_status(screen, stage)]
    for button in buttons(size, screen, stage):
        sprites += _button(button, scale)
    return sprites


def _scale_and_bar(size: Size, stage: Stage | None) -> tuple[Scale, Rectangle]:
    if stage:
        return stage.layout.scale, stage.layout.bottom_bar
    return Scale.of(size), bottom_bar(size, Scale.of(size), lines=1)


def _hints(screen: Screen) -> list[Hint]:
    if screen["kind"] == "message":
        return [("Esc", "close" if screen["last"] else "stop")]
    hints = answering_hints(screen) if screen["kind"] == "trial" else []
    if screen["kind"] == "feedback" and (screen["truth"] or any(field["outline"] for field in screen["fields"])):
        hints.append(("H", "hide marks"))
    return [*hints, ("Esc", "stop")]


def _leaving_buttons(screen: Screen, bar: Rectangle, scale: Scale) -> list[Button]:
    """From the right, the buttons that end the screen."""
    if screen["kind"] == "trial":
        labels = {"return": "Confirm  (Return)"} if screen["needs_confirming"] else {}
        if screen["can_go_back"]:
            labels["b"] = "Previous trial  (B)"
    else:
        labels = {"space": "Close  (Space)" if screen["kind"] == "message" and screen["last"] else "Continue  (Space)"}
    is_ready = screen["kind"] != "trial" or screen["complete"]
    found, right, height = [], bar.right - scale(_EDGE), min(bar.height - scale(12), scale(36))
    for key, label in labels.items():
        width = width_of(label, scale(_TYPE)) + scale(28)
        place = Rectangle(right - width, bar.centre_y - height // 2, width, height)
        found.append(Button(label, key, place, lit=key in ("return", "space") and is_ready))
        right = place.left - scale(8)
    return found


def _viewing_buttons(stage: Stage) -> list[Button]:
    """From the left, in whatever room the status leaves."""
    layout, viewport, arrangement = stage.layout, stage.viewport, stage.layout.arrangement
    wanted = []
    for number, preset in enumerate(arrangement["presets"], 1):
        wanted.append((preset["name"], f"f{number}", viewport.window == Window(preset["low"], preset["high"])))
    if "zoom" in arrangement["tools"]:
        wanted.append(("Fit  (F)", "f", False))
    if arrangement["tools"] or arrangement["presets"]:
        wanted.append(("Reset  (R)", "r", False))
    if arrangement["cine_hz"] and can_scroll(arrangement):
        wanted.append(("Cine  (C)", "c", viewport.playing))
    scale, bar = layout.scale, layout.top_bar
    widths = [width_of(label, scale(_TYPE)) + scale(26) for label, _, _ in wanted]
    squeeze = min((bar.width - scale(_STATUS_WIDTH)) / max(sum(widths), 1), 1)
    found, left, height = [], scale(_EDGE), scale(_BUTTON_HEIGHT)
    for (label, key, lit), width in zip(wanted, widths, strict=True):
        place = Rectangle(left, bar.centre_y - height // 2, max(round(width * squeeze) - scale(6), 1), height)
        found.append(Button(label, key, place, lit))
        left = place.right + scale(6)
    return found


def _button(button: Button, scale: Scale) -> list[Sprite]:
    place = button.place
    label = fitted(button.label, place.width - 4, place.height, scale(_TYPE), BAR if button.lit else INK, True)
    return [box(place, DIM if button.lit else BUTTON, scale(5)), label.inside(place)]


def _status(screen: TrialScreen | FeedbackScreen, stage: Stage) -> list[Sprite]:
    """From the right: the progress, and each part of the view that can change."""
    viewport, arrangement = stage.viewport, stage.layout.arrangement
    scale, bar = stage.layout.scale, stage.layout.top_bar
    if screen["kind"] == "trial":
        parts = [(screen["progress"], INK)]
    else:
        parts = [("Green is the truth", TRUTH) if screen["truth"] else ("Feedback", INK)]
    if "zoom" in arrangement["tools"]:
        parts.append((f"Zoom {viewport.zoom:.0%}", DIM))
    if "window" in arrangement["tools"] or arrangement["presets"]:
        decimals = max(0, 2 - int(np.floor(np.log10(viewport.window.width))))
        parts.append((f"W {viewport.window.width:.{decimals}f}   L {viewport.window.level:z.{decimals}f}", DIM))
    sprites, right = [], bar.right - scale(_EDGE)
    for words, colour in parts:
        sprite = text(words, scale(_TYPE), colour)
        sprites.append(sprite.moved(right - sprite.width, bar.centre_y - sprite.height // 2))
        right -= sprite.width + scale(24)
    return sprites


@lru_cache(32)
def _hint_line(hints: tuple[Hint, ...], width: int, size: int) -> Sprite:
    """Each key on a cap, before what it does. It is in smaller type if it would be wider than `width`."""
    height, left, sprites = round(1.6 * size), 0, []
    for key, meaning in hints:
        cap = Rectangle(left, 0, width_of(key, size) + size * 2 // 3, height)
        words = text(meaning, size, DIM)
        sprites += [box(cap, BUTTON, size // 4), text(key, size).inside(cap)]
        sprites.append(words.moved(cap.right + size // 3, (height - words.height) // 2))
        left = sprites[-1].place.right + size
    if left - size > width and size > 8:
        return _hint_line(hints, width, size - 1)
    return Sprite(np.asarray(compose(sprites, (left, height), BAR).convert("RGBA")))
