"""How a trial and its feedback look."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from readerlab.experiment.answer import RATING, Question, outline_factor
from readerlab.experiment.layout import Panel
from readerlab.experiment.screen import Message
from readerlab.experiment.sprites import CHOSEN, DIM, INK, MARK, TRACK, TRUTH, Colour, Sprite, box, frame, marker, text
from readerlab.protocols.signals import ABSENT_PREFIX

if TYPE_CHECKING:
    from readerlab.experiment.trial import Trial

_OTHER_MARK: Colour = (230, 159, 0)


def spoken(name: str) -> str:
    bare = name.removeprefix(ABSENT_PREFIX)
    word = {"sigma": "size", "radius": "size", "amplitude": "contrast", "x": "position", "y": "position"}.get(
        bare, bare
    )
    return word if bare == name else f"{word} of the other kind of signal"


def _which(trial: Trial, image: int) -> str:
    if len(trial.pictures) != 2:
        return "the image" if len(trial.pictures) == 1 else f"image {image + 1}"
    return f"the {(('left', 'right'), ('first', 'second'))[trial.intervals][image]} image"


def _prompt(trial: Trial) -> str:
    if trial.answer.needs_choice:
        return "Which image had the signal?" if trial.frames else "Which image has the signal?"
    if not (missing := trial.answer.missing()):
        return "Press Return to confirm"
    image, question, name = missing[0]
    where, lead = _which(trial, image), "Not yet. " * trial.nagging
    if name == RATING:
        return f"{lead}How sure are you that {where} has the signal?"
    if not question.is_marker:
        return f"{lead}Set the {spoken(name)} for {where}"
    if name == question.size:
        return f"{lead}Drag or scroll to set the {spoken(name)} on {where}"
    what = "the other kind of signal" if question.prefix else "the signal"
    verb = "is" if image == trial.answer.choice else "would most likely be"
    return f"{lead}Click where {what} {verb} on {where}" + ", and drag to its edge" * bool(question.size)


def _help(trial: Trial) -> str:
    count, fields = len(trial.pictures), trial.answer.fields
    keys = ["← → choose"] * (count == 2) + [f"1-{count} choose"] * (count > 2)
    if any(question.is_marker for _, question in fields):
        keys += ["W A S D move", *["↑ ↓ size"] * any(question.size for _, question in fields), "H hide"]
    elif fields:
        keys += ["↑ ↓ adjust"]
    keys += ["Tab next"] * (len(fields) > 1) + ["Backspace undo", "Return confirm"] * bool(
        fields or trial.stage.procedure.confirm
    )
    return "    ".join([*keys, "Esc stop"])


def _pictures(trial: Trial, visible: list[int]) -> Iterator[Sprite]:
    layout = trial.stage.layout
    in_turn = trial.timed and trial.intervals
    for image, panel in enumerate([layout.centre] if in_turn else layout.panels):
        if visible:
            yield Sprite(
                trial.pictures[visible[0] if in_turn else image], panel.left, panel.top, panel.width, panel.height
            )
        else:
            yield from frame(panel.left, panel.top, panel.width, panel.height, TRACK, gap=0, line=1)
        for x, y in trial.stage.cues:
            # Ticks lie outside the image, so they change none of its pixels.
            column, row = map(round, panel.to_screen(x, y))
            yield from (box(column - 1, top, 2, 10, INK) for top in (panel.top - 11, panel.bottom + 1))
            yield from (box(left, row - 1, 10, 2, INK) for left in (panel.left - 11, panel.left + panel.width + 1))
        if (len(layout.panels) > 2 or trial.intervals) and not in_turn:
            yield text(str(image + 1), 18, DIM).at(panel.left - 22, panel.top)


def outline(
    panel: Panel, values: Mapping[str, float], colour: Colour, centre: tuple[float, float], cross: bool = True
) -> Sprite:
    """A signal's position and size."""
    radius = next((values[name] * outline_factor(name) for name in ("sigma", "radius") if name in values), 0.0)
    return marker(
        *panel.to_screen(values.get("x", centre[0]), values.get("y", centre[1])), radius * panel.zoom, colour, cross
    )


def _marks(trial: Trial) -> Iterator[Sprite]:
    rows, columns = trial.stage.condition.size
    centre = trial.stage.fixed_place or ((columns - 1) / 2, (rows - 1) / 2)
    for image, question in trial.answer.fields:
        given = {
            name.removeprefix(ABSENT_PREFIX): trial.answer.values[image, name]
            for name in question.names
            if (image, name) in trial.answer.values
        }
        if given and (question.is_marker or {"sigma", "radius"} & set(given)):
            yield outline(
                trial.stage.layout.panels[image],
                given,
                _OTHER_MARK if question.prefix else MARK,
                centre,
                question.is_marker,
            )


def _slider(trial: Trial, image: int, question: Question, track: Panel) -> Iterator[Sprite]:
    name, value = question.names[0], trial.answer.values.get((image, question.names[0]))
    low, high = trial.answer.ranges[name]
    label = spoken(name) + (f": {value:.3g}" if value is not None else "")
    label = f"absent  ←  {label}  →  present" if name == RATING else label
    colour = MARK if trial.focused == (image, question) else DIM
    yield text(label, 15, colour).at(track.middle, track.top - 19)
    yield box(track.left, track.top + 9, track.width, 4, TRACK)
    if value is not None:
        yield box(track.left + round((value - low) / (high - low) * (track.width - 1)) - 3, track.top + 2, 7, 18, MARK)


def _answer(trial: Trial) -> Iterator[Sprite]:
    layout = trial.stage.layout
    if trial.answer.choice is not None:
        chosen = layout.panels[trial.answer.choice]
        yield from frame(chosen.left, chosen.top, chosen.width, chosen.height, CHOSEN)
    yield from () if trial.hidden else _marks(trial)
    for slider in trial.sliders():
        yield from _slider(trial, *slider)


def draw_trial(trial: Trial) -> list[Sprite]:
    layout, sprites = trial.stage.layout, list(_pictures(trial, trial.visible))
    middle = layout.size[0] // 2
    if trial.timed:
        return sprites
    if reference := trial.stage.reference:
        top = layout.centre.top + (layout.centre.height - reference.height) // 2
        sprites += [
            reference.at(layout.reference_middle, top),
            text("signal", 15, DIM).at(layout.reference_middle, top - 24),
        ]
    if trial.focused and trial.focused[1].is_marker and len(trial.answer.fields) > 1:
        panel = layout.panels[trial.focused[0]]
        sprites.append(box(panel.middle - 20, panel.bottom + 12, 40, 3, MARK))
    progress = text(trial.progress, 15, DIM)
    sprites += [*_answer(trial), progress.moved(layout.size[0] - progress.width - 10, 4)]
    return [
        *sprites,
        text(_prompt(trial), 22).at(middle, layout.prompt_top),
        text(_help(trial), 15, DIM).at(middle, layout.help_top),
    ]


class Feedback(Message):
    """A confirmed trial again, with the truth on it."""

    def __init__(self, trial: Trial, verdict: str, present: int | None, truth: Mapping[str, float]) -> None:
        super().__init__(trial.stage.layout.size, verdict)
        self.trial, self.present, self.truth = trial, present, truth

    def sprites(self) -> list[Sprite]:
        layout = self.trial.stage.layout
        self.trial.hidden = False
        sprites = [*_pictures(self.trial, list(range(len(self.trial.pictures)))), *_answer(self.trial)]
        if self.present is not None:
            panel = layout.panels[self.present]
            sprites += frame(panel.left, panel.top, panel.width, panel.height, TRUTH, gap=9, line=3)
            sprites += [outline(panel, self.truth, TRUTH, (0, 0), cross=not {"sigma", "radius"} & set(self.truth))] * (
                "x" in self.truth
            )
        slid = [question.names[0] for question in self.trial.answer.questions if not question.is_marker]
        values = "".join(f" True {spoken(name)}: {self.truth[name]:.3g}." for name in slid)
        closing = f"Green shows the signal.{values}      " * (self.present is not None) + "Space: continue"
        return [
            *sprites,
            text(self.title, 22).at(layout.size[0] // 2, layout.prompt_top),
            text(closing, 15, DIM).at(layout.size[0] // 2, layout.help_top),
        ]
