"""Sends each key and click on a trial to where it belongs: a button, the view, a question or a mark."""

from __future__ import annotations

from readerlab.experiment.events import Event, Key, Mouse, Typed
from readerlab.experiment.keys import (
    KEYS_WHILE_TYPING,
    field_for_wheel,
    focused,
    is_typing,
    key_actions,
    step,
    toggle,
)
from readerlab.experiment.marking import DRAG_PIXELS, Action, Marking, distance, set_values
from readerlab.experiment.places import Size
from readerlab.experiment.screens import Screen, TrialScreen
from readerlab.experiment.window.bars import buttons
from readerlab.experiment.window.panel import Card
from readerlab.experiment.window.stage import Stage
from readerlab.experiment.window.viewing import ViewControls

_DOUBLE_CLICK_SECONDS = 0.5


class Controls:
    """Remembers only what belongs to the window, such as a drag in progress."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._view_controls: ViewControls | None = None
        self._held: Marking | int | None = None
        """What the left button went down on: an image, or the field of a slider."""
        self._key_was_command = False
        self._click_that_left: Mouse | None = None
        """The last click that could end a screen."""

    @property
    def dragging_view(self) -> bool:
        """Whether a drag of the window, the place or the slice is going on."""
        return self._view_controls is not None and self._view_controls.dragging

    def enter(self, stage: Stage | None) -> None:
        """Note that a new screen is showing. A message has no stage."""
        self._view_controls = ViewControls(stage.layout, stage.viewport) if stage else None
        self._held = None

    def actions_for(self, event: Event, screen: Screen, stage: Stage | None) -> list[Action]:
        """Change the view as an event asks, and return what it means for the sitting."""
        if isinstance(event, Typed):
            return self._write(screen, event.letters) if screen["kind"] == "trial" else []
        if isinstance(event, Key):
            if screen["kind"] == "trial" and is_typing(screen) and event.name not in KEYS_WHILE_TYPING:
                self._key_was_command = False
                return self._write(screen, None) if event.name == "backspace" else []
            return self._key(event, screen, stage)
        if event.kind == "press" and event.button == "left":
            self._held = None
            for button in buttons(self._size, screen, stage):
                if button.place.holds(event.x, event.y):
                    return [] if self._is_double_click(event) else self._key(Key(button.key), screen, stage)
        if self._view_controls and self._view_controls.mouse(event):
            return []
        if not stage or screen["kind"] != "trial":
            return []
        return self._revealing(self._mouse(event, screen, stage), stage)

    def _key(self, key: Key, screen: Screen, stage: Stage | None) -> list[Action]:
        self._key_was_command = True
        if (self._view_controls and self._view_controls.key(key)) or key.repeated:
            return []
        if stage and key.name == "h":
            stage.marks_hidden = not stage.marks_hidden
            return []
        if not stage or screen["kind"] != "trial":
            return [{"kind": "continue"}] if key.name == "space" else []
        self._held = None
        return self._revealing(key_actions(key, screen, stage.viewport.middle), stage)

    @staticmethod
    def _revealing(actions: list[Action], stage: Stage) -> list[Action]:
        """No mark is changed unseen."""
        if any(action["kind"] in ("set", "nudge", "add", "select", "delete") for action in actions):
            stage.marks_hidden = False
        return actions

    def _write(self, screen: TrialScreen, letters: str | None) -> list[Action]:
        """Add letters to the comment in focus, or erase its last. A key that brought the focus there adds none."""
        field = focused(screen)
        if not field or not is_typing(screen) or self._key_was_command:
            return []
        text = field["text"][:-1] if letters is None else field["text"] + letters
        return [{"kind": "write", "field": screen["focus"], "text": text}]

    def _mouse(self, mouse: Mouse, screen: TrialScreen, stage: Stage) -> list[Action]:
        if mouse.kind == "wheel":
            return step(screen, _field_under_wheel(mouse, screen, stage), mouse.steps)
        if mouse.button == "right" and mouse.kind == "press":
            self._held = None
            # Where the right button windows, a press of it must never cost the reader a mark.
            return [] if "window" in screen["arrangement"]["tools"] else [{"kind": "undo"}]
        if mouse.button != "left":
            return []
        if mouse.kind == "press":
            return self._press_question(mouse, screen, stage) or self._press_image(mouse, screen, stage)
        if mouse.kind == "release":
            self._held = None
        if isinstance(self._held, Marking):
            return self._held.follow(mouse, screen, stage.placement(self._held.image), stage.viewport.slice)
        if self._held is not None:
            card = stage.layout.panel(screen["fields"]).cards[self._held]
            return [set_values(self._held, _slider_value(screen, self._held, card, mouse), dragging=True)]
        return []

    def _press_question(self, mouse: Mouse, screen: TrialScreen, stage: Stage) -> list[Action]:
        panel = stage.layout.panel(screen["fields"])
        index = panel.card_under(mouse.x, mouse.y)
        if index is None:
            return []
        field, card = screen["fields"][index], panel.cards[index]
        self._key_was_command = False
        if field["kind"] == "flag":
            return [toggle(screen, index)]
        if field["kind"] == "slider" and card.targets[0].grown(stage.layout.scale(10)).holds(mouse.x, mouse.y):
            self._held = index
            return [set_values(index, _slider_value(screen, index, card, mouse))]
        if field["kind"] == "options":
            for number, option in enumerate(card.targets, 1):
                if option.holds(mouse.x, mouse.y):
                    return [set_values(index, {field["names"][0]: number})]
        return [{"kind": "select", "field": index}]

    def _press_image(self, mouse: Mouse, screen: TrialScreen, stage: Stage) -> list[Action]:
        image = stage.layout.pane_under(mouse.x, mouse.y)
        if image is None or not stage.placement(image).visible.holds(mouse.x, mouse.y):
            return []
        self._held = Marking(mouse, image)
        if marked := self._held.begin(screen, stage.placement(image), stage.viewport.slice):
            return marked
        if not screen["needs_confirming"] and self._is_double_click(mouse):
            return []
        return [{"kind": "choose", "image": image}]

    def _is_double_click(self, mouse: Mouse) -> bool:
        """Whether this press is the second half of a click that may have ended the last screen."""
        first = self._click_that_left
        if first and mouse.time - first.time < _DOUBLE_CLICK_SECONDS and distance(first, mouse) < DRAG_PIXELS:
            return True
        self._click_that_left = mouse
        return False


def _slider_value(screen: TrialScreen, index: int, card: Card, mouse: Mouse) -> dict[str, float]:
    (track,), (name,) = card.targets, screen["fields"][index]["names"]
    low, high = screen["fields"][index]["ranges"][name]
    value = low + (high - low) * (mouse.x - track.left) / (track.width - 1)
    return {name: min(max(value, low), high)}


def _field_under_wheel(mouse: Mouse, screen: TrialScreen, stage: Stage) -> int | None:
    """The question or the outline that is under the pointer, or else what is in focus."""
    card = stage.layout.panel(screen["fields"]).card_under(mouse.x, mouse.y)
    if card is not None:
        return card
    return field_for_wheel(screen, stage.layout.pane_under(mouse.x, mouse.y))
