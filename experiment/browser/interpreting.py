"""A page's keys and presses as a sitting's actions, by the same code that gives them their meaning in the window."""

from __future__ import annotations

from readerlab.experiment.browser import messages
from readerlab.experiment.events import Key, Mouse
from readerlab.experiment.keys import KEYS_WHILE_TYPING, field_for_wheel, is_typing, key_actions, step, toggle
from readerlab.experiment.marking import Action, Marking, set_values
from readerlab.experiment.places import Placement, Rectangle
from readerlab.experiment.screens import Field, Screen, TrialScreen


def field_key(field: Field) -> str:
    """A name for a question that lasts through its trial."""
    return f"{field['image']} {field['mark']} {field['names'][0]}"


class Interpreter:
    """Remembers the press that a drag goes on from."""

    def __init__(self) -> None:
        self._marking: Marking | None = None
        self._pressed_on = ""

    def actions_for(self, given: messages.Input, screen: Screen) -> list[Action]:
        """What an input means on the screen as it is now."""
        if screen["kind"] != "trial":
            return [{"kind": "continue"}] if given.kind == "continue" else []
        match given:
            case messages.Plain() | messages.Begin() | messages.Shown():
                return [given.model_dump(exclude={"number", "screen", "seconds", "viewing"})]
            case messages.KeyPress() if not is_typing(screen) or given.name in KEYS_WHILE_TYPING:
                self._marking = None
                return key_actions(Key(given.name, given.shift), screen, given.middle.model_dump())
            case messages.Pointer():
                return self._point(given, screen)
            case messages.Wheel():
                index = field_for_wheel(screen, given.image) if given.field is None else _index(given.field, screen)
                return step(screen, index, given.steps)
            case messages.OnField():
                return _on_field(given, screen)
        return []

    def _point(self, pointer: messages.Pointer, screen: TrialScreen) -> list[Action]:
        whole, pane = Rectangle(**pointer.whole.model_dump()), Rectangle(**pointer.pane.model_dump())
        placement = Placement(whole, pane, *screen["arrangement"]["shape"][-2:])
        mouse = Mouse(pointer.kind, pointer.x, pointer.y)
        if pointer.kind == "press":
            self._marking, self._pressed_on = Marking(mouse, pointer.image), screen["id"]
            return self._marking.begin(screen, placement, pointer.slice) or [{"kind": "choose", "image": pointer.image}]
        if self._marking and self._pressed_on == screen["id"]:
            return self._marking.follow(mouse, screen, placement, pointer.slice)
        return []


def _index(key: str, screen: TrialScreen) -> int | None:
    return next((index for index, field in enumerate(screen["fields"]) if field_key(field) == key), None)


def _on_field(given: messages.OnField, screen: TrialScreen) -> list[Action]:
    index = _index(given.field, screen)
    if index is None:
        return []
    field = screen["fields"][index]
    if given.kind == "set":
        return [set_values(index, {field["names"][0]: given.value}, given.dragging)]
    if given.kind == "toggle":
        return [toggle(screen, index)] if field["kind"] == "flag" else []
    if given.kind == "write":
        return [{"kind": "write", "field": index, "text": given.text}]
    return [{"kind": "select", "field": index}]
