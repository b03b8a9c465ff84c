"""How each of a sitting's screens looks."""

from __future__ import annotations

from collections.abc import Callable

from PIL import Image

from readerlab.core.types import Array
from readerlab.experiment.screens import (
    Arrangement,
    Example,
    FeedbackScreen,
    Field,
    MessageScreen,
    Outline,
    Picture,
    Screen,
    TrialScreen,
)
from readerlab.experiment.window.events import WindowSize
from readerlab.experiment.window.layout import Layout, Rectangle
from readerlab.experiment.window.sprites import (
    CHOSEN,
    DIM,
    INK,
    MARK,
    OTHER_MARK,
    TRACK,
    TRUTH,
    WARNING,
    Colour,
    Sprite,
    box,
    fitted_line,
    frame,
    grey_picture,
    marker,
    paragraph,
    text,
)
from readerlab.protocols.questions import RATING


class Painter:
    """Turns screens into sprites.

    `pixels` gives a picture's grey levels by its ID, and `lookup` the level that this display needs for each grey.
    """

    def __init__(self, size: WindowSize, pixels: Callable[[str], Array], lookup: Array) -> None:
        self.size, self._pixels, self._lookup = size, pixels, lookup
        self._screen_id = ""
        self._pictures: dict[str, Image.Image] = {}

    def sprites(self, screen: Screen, marks_hidden: bool = False) -> list[Sprite]:
        """Everything on a screen, from back to front."""
        self._enter(screen)
        if screen["kind"] == "message":
            return self._message(screen)
        if screen["kind"] == "feedback":
            return self._feedback(screen)
        return self._trial(screen, marks_hidden)

    def timed_sprites(self, screen: TrialScreen) -> tuple[list[Sprite], list[list[Sprite]]]:
        """For timed images: what is on screen in a gap, and what is in each interval."""
        self._enter(screen)
        arrangement = screen["arrangement"]
        layout = Layout(self.size, arrangement)
        if arrangement["in_turn"]:
            places, intervals = [layout.centre], [[picture] for picture in screen["pictures"]]
        else:
            places, intervals = layout.images, [screen["pictures"]]
        blank = self._images([], places, arrangement)
        return blank, [self._images(pictures, places, arrangement) for pictures in intervals]

    def _enter(self, screen: Screen) -> None:
        if screen["id"] != self._screen_id:
            self._screen_id, self._pictures = screen["id"], {}

    def _picture(self, picture: Picture) -> Sprite:
        if picture["id"] not in self._pictures:
            self._pictures[picture["id"]] = grey_picture(self._lookup.take(self._pixels(picture["id"])))
        return Sprite.of(self._pictures[picture["id"]], picture["zoom"])

    def _images(self, pictures: list[Picture], places: list[Rectangle], arrangement: Arrangement) -> list[Sprite]:
        """Pictures in their places, or empty frames if there are none, with any cues."""
        sprites = []
        for index, place in enumerate(places):
            if pictures:
                sprites.append(self._picture(pictures[index]).moved(place.left, place.top))
            else:
                sprites += _frame(place, TRACK, gap=0, line=1)
            for cue in arrangement["cues"]:
                sprites += _ticks(place, cue)
            if len(places) > 2 or (len(places) == 2 and arrangement["in_turn"]):
                sprites.append(text(str(index + 1), 18, DIM).centred(place.left - 22, place.top))
        return sprites

    def _example(self, example: Example, middle: int, top: int) -> list[Sprite]:
        picture = self._picture(example["picture"]).centred(middle, top)
        label = text(example["label"], 14, DIM, centre_lines=True).centred(middle, top + picture.height + 4)
        if not example["outline"]:
            return [picture, label]
        place = Rectangle(picture.left, picture.top, picture.width, picture.height, example["picture"]["zoom"])
        return [picture, label, _outline(place, example["outline"], MARK, cross=True)]

    def _message(self, screen: MessageScreen) -> list[Sprite]:
        width, height = self.size
        examples = []
        for index, example in enumerate(screen["examples"]):
            examples += self._example(example, width // 2 + 100 * (2 * index + 1 - len(screen["examples"])), 0)
        examples_height = max((sprite.top + sprite.height for sprite in examples), default=0)
        body = paragraph(screen["body"], min(width - 80, 1000), height - 150 - examples_height)
        top = max(16, (height - 130 - body.height - examples_height) // 2)
        under_body = top + 60 + body.height + 16
        sprites = [self._line(screen["title"], top, 30), body.centred(width // 2, top + 60)]
        sprites += [sprite.moved(0, under_body) for sprite in examples]
        if not screen["last"]:
            sprites.append(self._line("Space: continue      Escape: stop", under_body + examples_height + 16, 18, DIM))
        return sprites

    def _trial(self, screen: TrialScreen, marks_hidden: bool) -> list[Sprite]:
        layout = Layout(self.size, screen["arrangement"])
        sprites = self._images(screen["pictures"], layout.images, screen["arrangement"])
        if screen["reference"]:
            picture = screen["reference"]["picture"]
            top = layout.centre.top + (layout.centre.height - picture["shape"][0] * picture["zoom"]) // 2
            sprites += self._example(screen["reference"], layout.reference_middle, top)
        sprites += _choice_and_sliders(screen, layout, screen["focus"])
        if not marks_hidden:
            sprites += _marks(screen["fields"], layout)
        if screen["focus"] is not None and len(screen["fields"]) > 1:
            focused = screen["fields"][screen["focus"]]
            if focused["is_mark"]:
                place = layout.images[focused["image"]]
                sprites.append(box(place.middle - 20, place.bottom + 12, 40, 3, MARK))
        progress = text(screen["progress"], 15, DIM)
        sprites.append(progress.moved(self.size[0] - progress.width - 10, 4))
        sprites.append(self._line(screen["prompt"], layout.prompt_top, 22))
        if screen["notice"]:
            sprites.append(self._line(screen["notice"], layout.help_top, 18, WARNING))
        else:
            sprites.append(self._line(_key_help(screen), layout.help_top, 15, DIM))
        return sprites

    def _feedback(self, screen: FeedbackScreen) -> list[Sprite]:
        layout = Layout(self.size, screen["arrangement"])
        sprites = self._images(screen["pictures"], layout.images, screen["arrangement"])
        sprites += _choice_and_sliders(screen, layout, focus=None) + _marks(screen["fields"], layout)
        explanation = "There was no signal."
        if screen["signal_image"] is not None:
            explanation = "Green shows the signal."
            place, outline = layout.images[screen["signal_image"]], screen["signal_outline"]
            sprites += _frame(place, TRUTH, gap=9, line=3)
            if outline:
                sprites.append(_outline(place, outline, TRUTH, cross=not outline["radius"]))
        closing = f"{explanation} {screen['true_values']}      Space: continue"
        return [
            *sprites,
            self._line(screen["verdict"], layout.prompt_top, 22),
            self._line(closing, layout.help_top, 15, DIM),
        ]

    def _line(self, words: str, top: int, size: int, colour: Colour = INK) -> Sprite:
        return fitted_line(words, self.size[0] - 24, size, colour).centred(self.size[0] // 2, top)


def _frame(place: Rectangle, colour: Colour, gap: int, line: int) -> list[Sprite]:
    return frame(place.left, place.top, place.width, place.height, colour, gap, line)


def _ticks(place: Rectangle, cue: dict[str, float]) -> list[Sprite]:
    """They lie outside the image, so they change none of its pixels."""
    x, y = place.to_screen(cue)
    return [
        box(round(x) - 1, place.top - 11, 2, 10, INK),
        box(round(x) - 1, place.bottom + 1, 2, 10, INK),
        box(place.left - 11, round(y) - 1, 10, 2, INK),
        box(place.left + place.width + 1, round(y) - 1, 10, 2, INK),
    ]


def _outline(place: Rectangle, outline: Outline, colour: Colour, cross: bool) -> Sprite:
    x, y = place.to_screen(outline["position"])
    return marker(x, y, outline["radius"] * place.zoom, colour, cross)


def _marks(fields: list[Field], layout: Layout) -> list[Sprite]:
    sprites = []
    for field in fields:
        if field["outline"]:
            colour = OTHER_MARK if field["of_absent_signal"] else MARK
            sprites.append(_outline(layout.images[field["image"]], field["outline"], colour, cross=field["is_mark"]))
    return sprites


def _choice_and_sliders(screen: TrialScreen | FeedbackScreen, layout: Layout, focus: int | None) -> list[Sprite]:
    sprites = []
    if screen["choice"] is not None:
        sprites += _frame(layout.images[screen["choice"]], CHOSEN, gap=4, line=4)
    for index, track in layout.sliders(screen["fields"]).items():
        sprites += _slider(screen["fields"][index], track, MARK if index == focus else DIM)
    return sprites


def _slider(field: Field, track: Rectangle, label_colour: Colour) -> list[Sprite]:
    name = field["names"][0]
    value, (low, high) = field["values"].get(name), field["ranges"][name]
    label = field["label"]
    if value is not None:
        label += f": {value:g}" if name == RATING else f": {value:.3g}"
    if name == RATING:
        label = f"absent  ←  {label}  →  present"
    sprites = [
        fitted_line(label, track.width + 40, 15, label_colour).centred(track.middle, track.top - 19),
        box(track.left, track.top + 9, track.width, 4, TRACK),
    ]
    if value is not None:
        along = round((value - low) / (high - low) * (track.width - 1))
        sprites.append(box(track.left + along - 3, track.top + 2, 7, 18, MARK))
    return sprites


def _key_help(screen: TrialScreen) -> str:
    """The keys that do something now."""
    count, fields = screen["arrangement"]["images"], screen["fields"]
    keys = [{1: "← → rate", 2: "← → choose"}.get(count, f"1-{count} choose")]
    if screen["focus"] is not None:
        focused = fields[screen["focus"]]
        if not focused["is_mark"]:
            keys.append("↑ ↓ adjust")
        elif focused["size_name"]:
            keys += ["W A S D move", "↑ ↓ size"]
        else:
            keys.append("W A S D move")
    if any(field["outline"] for field in fields):
        keys.append("H hide")
    if len(fields) > 1:
        keys.append("Tab next")
    if screen["needs_confirming"]:
        keys += ["Backspace undo", "Return confirm"]
    return "    ".join([*keys, "Esc stop"])
