"""The keys that answer a trial, as actions, and the words that tell the reader which of them work now."""

from __future__ import annotations

from readerlab.experiment.events import Key
from readerlab.experiment.marking import Action, mark_in_focus, position_values
from readerlab.experiment.screens import Arrangement, Field, TrialScreen, can_scroll
from readerlab.protocols.questions import RATING

Hint = tuple[str, str]
"""A key, and what it does."""

KEYS_WHILE_TYPING = ("return", "tab", "left", "right", "pageup", "pagedown")
"""These keep their usual meaning while letters go into a comment."""

_MOVES = {"a": ("x", -1), "d": ("x", 1), "w": ("y", -1), "s": ("y", 1)}
_STEPS = {"up": 1, "plus": 1, "down": -1, "minus": -1}
_ARROWS = {"left": -1, "right": 1}
_SHIFT_FACTOR = 10


def focused(screen: TrialScreen) -> Field | None:
    """The field that keys change."""
    return None if screen["focus"] is None else screen["fields"][screen["focus"]]


def is_typing(screen: TrialScreen) -> bool:
    """Whether letters go into a comment."""
    field = focused(screen)
    return field is not None and field["kind"] == "text"


def key_actions(key: Key, screen: TrialScreen, middle: dict[str, float]) -> list[Action]:
    """What a key does to the answer. `middle` is the place in the image that is in the middle of the view."""
    if key.name in _MOVES:
        return _move(key, screen, middle)
    if key.name in _ARROWS:
        return _arrow(key, screen)
    if key.name in _STEPS:
        # Most keyboards need Shift for +, so it can't mean a larger step there.
        factor = _SHIFT_FACTOR if key.shift and key.name in ("up", "down") else 1
        return step(screen, screen["focus"], _STEPS[key.name] * factor)
    if key.name.isdecimal():
        return _digit(key.name, screen)
    flag, mark = _flag(screen), mark_in_focus(screen)
    if flag is not None and (key.name == "x" or (key.name == "space" and flag == screen["focus"])):
        return [toggle(screen, flag)]
    if screen["new_mark"] and key.name == "n":
        return [{"kind": "add", "values": position_values(screen["new_mark"], middle)}]
    if screen["new_mark"] and key.name == "delete" and mark is not None:
        return [{"kind": "delete", "field": mark}]
    plain: dict[str, Action] = {
        "return": {"kind": "confirm"},
        "backspace": {"kind": "undo"},
        "tab": {"kind": "focus", "by": -1 if key.shift else 1},
        "b": {"kind": "back"},
    }
    return [plain[key.name]] if key.name in plain else []


def step(screen: TrialScreen, index: int | None, steps: float) -> list[Action]:
    """Change a mark's size, a slider's value or the option picked."""
    if index is None:
        return []
    field = screen["fields"][index]
    if field["kind"] in ("flag", "text"):
        return []
    name = field["size_name"] if field["kind"] == "mark" else field["names"][0]
    return [{"kind": "nudge", "field": index, "name": name, "steps": steps}] if name else []


def field_for_wheel(screen: TrialScreen, image: int | None) -> int | None:
    """What the wheel changes over an image: its outline, or else what is in focus."""
    outlined = [index for index, field in enumerate(screen["fields"]) if field["image"] == image and field["size_name"]]
    if mark_in_focus(screen) in outlined:
        return mark_in_focus(screen)
    return outlined[0] if outlined and not screen["new_mark"] else screen["focus"]


def toggle(screen: TrialScreen, index: int) -> Action:
    """Raise a flag, or take it down."""
    (name,) = screen["fields"][index]["names"]
    return {"kind": "set", "field": index, "values": {name: 0 if screen["fields"][index]["values"].get(name) else 1}}


def _flag(screen: TrialScreen) -> int | None:
    """The flag in focus, or else the first."""
    flags = [index for index, field in enumerate(screen["fields"]) if field["kind"] == "flag"]
    return screen["focus"] if screen["focus"] in flags else next(iter(flags), None)


def _scale(screen: TrialScreen) -> int | None:
    """The slider or list in focus, or else the rating of the image in focus."""
    field = focused(screen)
    if field and field["kind"] in ("slider", "options"):
        return screen["focus"]
    return _rating(screen)


def _rating(screen: TrialScreen) -> int | None:
    field = focused(screen)
    for index, other in enumerate(screen["fields"]):
        if field and other["names"] == [RATING] and other["image"] == field["image"]:
            return index
    return None


def option_keys(options: list[str]) -> list[str]:
    """The digit that picks each option, if one does. Options such as "0" and "4a" go by their own digit."""
    if any(option[:1].isdecimal() for option in options):
        return [option[:1] if option[:1].isdecimal() else "" for option in options]
    return [str(number) if len(options) <= 9 else "" for number in range(1, len(options) + 1)]


def option_labels(options: list[str]) -> list[str]:
    """The options, each after its digit unless it starts with it."""
    keys = option_keys(options)
    return [
        option if option.startswith(key) else f"{key} · {option}" for key, option in zip(keys, options, strict=True)
    ]


def _digit_values(field: Field) -> list[tuple[str, int]]:
    """Each digit that a field takes, with the value that it gives."""
    if field["kind"] == "options":
        return [(key, number) for number, key in enumerate(option_keys(field["options"]), 1) if key]
    low, high = field["ranges"][field["names"][0]]
    if field["whole"] and low >= 0 and high <= 9:
        return [(str(value), value) for value in range(int(low), int(high) + 1)]
    return []


def _takes_digits(screen: TrialScreen) -> int | None:
    for index in (_scale(screen), _rating(screen)):
        if index is not None and _digit_values(screen["fields"][index]):
            return index
    return None


def _digit(digit: str, screen: TrialScreen) -> list[Action]:
    """A step of a short scale, and otherwise a choice. A digit that starts several options goes through them."""
    index = _takes_digits(screen)
    if index is None:
        return [{"kind": "choose", "image": int(digit) - 1}] if int(digit) else []
    field = screen["fields"][index]
    values = [value for key, value in _digit_values(field) if key == digit]
    if not values:
        return []
    (name,) = field["names"]
    value = next((value for value in values if value > field["values"].get(name, 0)), values[0])
    return [{"kind": "set", "field": index, "values": {name: value}}]


def _arrow(key: Key, screen: TrialScreen) -> list[Action]:
    count, choice, way = screen["arrangement"]["images"], screen["choice"], _ARROWS[key.name]
    if count == 1:
        return step(screen, _scale(screen), way * _SHIFT_FACTOR if key.shift else way)
    if choice is None:
        return [{"kind": "choose", "image": 0 if way < 0 else count - 1}]
    return [{"kind": "choose", "image": min(max(choice + way, 0), count - 1)}]


def _move(key: Key, screen: TrialScreen, middle: dict[str, float]) -> list[Action]:
    index, (axis, way) = mark_in_focus(screen), _MOVES[key.name]
    if index is None or axis not in screen["fields"][index]["position_names"]:
        return []
    names, steps = screen["fields"][index]["position_names"], way * _SHIFT_FACTOR if key.shift else way
    # As with a click, a mark that is moved goes on the slice that the reader is looking at.
    to_slice = [{"kind": "set", "field": index, "values": {names["z"]: middle["z"]}}] if "z" in names else []
    return [*to_slice, {"kind": "nudge", "field": index, "name": names[axis], "steps": steps}]


def answering_hints(screen: TrialScreen) -> list[Hint]:
    """The keys that change the answer now."""
    if is_typing(screen):
        return [("Type", "comment"), ("Backspace", "erase"), ("Tab", "leave the comment")]
    count, fields, field = screen["arrangement"]["images"], screen["fields"], focused(screen)
    digits = _takes_digits(screen)
    hints = []
    if count > 1:
        hints.append(("← →" if count == 2 or digits is not None else f"1–{count}", "choose"))
    if screen["new_mark"]:
        hints.append(("Click", "add a mark"))
    if digits is not None:
        keys = sorted(key for key, _ in _digit_values(fields[digits]))
        hints.append((f"{keys[0]}–{keys[-1]}", "rate" if fields[digits]["names"] == [RATING] else "pick"))
    elif count == 1 and _scale(screen) is not None:
        hints.append(("← →", "adjust"))
    if mark_in_focus(screen) is not None:
        hints.append(("W A S D", "move"))
        if screen["new_mark"]:
            hints.append(("Delete", "remove"))
    if field and step(screen, screen["focus"], 1) and (field["kind"] == "mark" or count > 1):
        hints.append(
            ("+ −" if can_scroll(screen["arrangement"]) else "↑ ↓", "size" if field["kind"] == "mark" else "adjust")
        )
    if any(field["outline"] for field in fields):
        hints.append(("H", "hide marks"))
    if _flag(screen) is not None:
        hints.append(("X", "flag"))
    if len(fields) > 1:
        hints.append(("Tab", "next"))
    if screen["needs_confirming"]:
        hints.append(("Backspace", "undo"))
    return hints


def viewing_hints(arrangement: Arrangement) -> list[Hint]:
    """The keys and drags that change the view, other than those that have a button."""
    tools, hints = arrangement["tools"], []
    if can_scroll(arrangement):
        hints.append(("Wheel, ↑ ↓ or Ctrl + drag", "slice"))
    if "window" in tools:
        hints.append(("Right drag", "window and level"))
    if "zoom" in tools:
        hints.append(("Ctrl + wheel, I or O" if can_scroll(arrangement) else "Wheel, I or O", "zoom"))
    if "pan" in tools:
        hints.append(("Middle drag or Shift + drag", "pan"))
    if arrangement["presets"]:
        hints.append(("P", "next preset"))
    return hints
