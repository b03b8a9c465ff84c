"""A sitting's screen with what the page needs to draw it: its small pictures, and the words around its questions."""

from __future__ import annotations

import base64
import json
from typing import Any

from readerlab.experiment.browser.interpreting import field_key
from readerlab.experiment.keys import answering_hints, option_labels, viewing_hints
from readerlab.experiment.marking import mark_in_focus
from readerlab.experiment.prompts import image_name
from readerlab.experiment.screens import Arrangement, Example, Field, Screen
from readerlab.experiment.sitting import Sitting
from readerlab.stimuli.display import Window


def distinct_arrangements(sitting: Sitting) -> list[Arrangement]:
    """Each way in which trials are laid out, once, and in an order that says nothing of the conditions."""
    by_content = {json.dumps(arrangement): arrangement for arrangement in sitting.arrangements()}
    return [by_content[content] for content in sorted(by_content)]


def page_arrangement(sitting: Sitting, arrangement: Arrangement) -> dict[str, Any]:
    """An arrangement, with the keys that change its view."""
    questions = [_field(sitting, field) for field in arrangement["questions"]]
    return {**arrangement, "questions": questions, "hints": viewing_hints(arrangement)}


def page_screen(sitting: Sitting, screen: Screen) -> dict[str, Any]:
    """The current screen, as `page/types.js` declares it."""
    if screen["kind"] == "message":
        return {**screen, "examples": [_example(sitting, example) for example in screen["examples"]]}
    shown = {
        **screen,
        "arrangement": page_arrangement(sitting, screen["arrangement"]),
        "fields": [_field(sitting, field) for field in screen["fields"]],
    }
    if screen["kind"] == "trial":
        shown["reference"] = _example(sitting, screen["reference"])
        shown["hints"] = answering_hints(screen)
        shown["mark_in_focus"] = mark_in_focus(screen)
    return shown


def _field(sitting: Sitting, field: Field) -> dict[str, Any]:
    image, task = field["image"], sitting.study.protocol.task
    heading = "this trial" if image is None else image_name(task, image).removeprefix("the ")
    return {
        **field,
        "key": field_key(field),
        "heading": heading.capitalize() if task.images_shown > 1 else "",
        "options": option_labels(field["options"]),
        "sample": _example(sitting, field["sample"]),
    }


def _example(sitting: Sitting, example: Example | None) -> dict[str, Any] | None:
    """Its grey levels go with it, in base 64. An arrangement's samples have only a size."""
    if example is None:
        return None
    picture = example["picture"]
    greys = Window(*picture["window"]).grey(sitting.pixels(picture["id"])).tobytes() if picture["id"] else b""
    return {**example, "greys": base64.b64encode(greys).decode()}
