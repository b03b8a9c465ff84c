"""What is drawn on and around the images: marks, the truth, cues and the slice bar."""

from __future__ import annotations

from dataclasses import replace

from readerlab.experiment.marking import mark_in_focus, slices_away
from readerlab.experiment.places import Placement, Rectangle
from readerlab.experiment.screens import FeedbackScreen, Outline, TrialScreen, Truth
from readerlab.experiment.window.lettering import fitted, text
from readerlab.experiment.window.sprites import (
    BAR,
    INK,
    MARK,
    OTHER_MARK,
    TRACK,
    TRUTH,
    Colour,
    Marker,
    Sprite,
    box,
    frame,
    strokes,
)
from readerlab.experiment.window.stage import Stage
from readerlab.experiment.window.viewing import slice_track

_CUE = 11
"""A cue's length in screen pixels, which the margin around the images has room for."""


def around_pane(placement: Placement, stage: Stage, is_empty: bool) -> list[Sprite]:
    """A thin frame if the image needn't fill its pane, and any cues. They change none of the image's pixels."""
    pane, arrangement = placement.pane, stage.layout.arrangement
    sprites = frame(pane, TRACK, gap=0, line=1) if is_empty or {"zoom", "pan"} & set(arrangement["tools"]) else []
    for cue in arrangement["cues"]:
        x, y = map(round, placement.to_screen(cue))
        if pane.left <= x < pane.right:
            sprites += [box(Rectangle(x - 1, top, 2, _CUE), INK) for top in (pane.top - 1 - _CUE, pane.bottom + 1)]
        if pane.top <= y < pane.bottom:
            sprites += [box(Rectangle(left, y - 1, _CUE, 2), INK) for left in (pane.left - 1 - _CUE, pane.right + 1)]
    return sprites


def marks(screen: TrialScreen | FeedbackScreen, stage: Stage) -> list[Sprite]:
    """The reader's marks. Of free marks, the one in focus is yellow and the rest are orange."""
    focus = mark_in_focus(screen) if screen["kind"] == "trial" else None
    sprites = []
    for index, field in enumerate(screen["fields"]):
        if field["image"] is None:
            continue
        is_free = field["mark"] is not None
        if field["outline"]:
            is_other = field["of_absent_signal"] or (is_free and screen["kind"] == "trial" and index != focus)
            caption = field["caption"] if is_free and field["kind"] == "mark" else ""
            colour = OTHER_MARK if is_other else MARK
            sprites += _outline(stage, field["image"], field["outline"], colour, field["kind"] == "mark", caption)
        if index == focus and len(stage.layout.panes) > 1 and len(screen["fields"]) > 1:
            # This says which image's mark the keys move.
            pane = stage.layout.panes[field["image"]]
            sprites.append(box(Rectangle(pane.centre_x - 20, pane.bottom + 9, 40, 3), MARK))
    return sprites


def truths(signals: list[Truth], stage: Stage) -> list[Sprite]:
    """A green frame around each image that had a signal, and an outline around each signal."""
    sprites = []
    for image in {truth["image"] for truth in signals}:
        sprites += frame(stage.layout.panes[image], TRUTH, gap=9, line=3)
    for truth in signals:
        outline = truth["outline"]
        if outline:
            sprites += _outline(stage, truth["image"], outline, TRUTH, not outline["radius"], truth["label"], side=-1)
    return sprites


def outline_sprites(outline: Outline, placement: Placement, marker: Marker) -> list[Sprite]:
    """An outline's marker, with its lines in the same style."""
    paths = [tuple(map(placement.to_screen, line)) for line in outline["lines"]]
    sprites = strokes(paths, marker.colour, marker.dashed, placement.pane)
    if not outline["is_round"]:
        marker = replace(marker, radius=0)
    return [*sprites, marker.at(*placement.to_screen(outline["position"]), placement.pane)]


def _outline(
    stage: Stage, image: int, outline: Outline, colour: Colour, cross: bool, caption: str, side: int = 1
) -> list[Sprite]:
    """It is dashed on the slices next to its own. Its caption goes below it, or above if `side` is -1."""
    away, placement, scale = slices_away(outline, stage.viewport.slice), stage.placement(image), stage.layout.scale
    if away is None or stage.marks_hidden:
        return []
    x, y = placement.to_screen(outline["position"])
    radius = round(outline["radius"] * placement.zoom, 1)
    arm = scale(10) if cross else 0
    sprites = outline_sprites(outline, placement, Marker(radius, arm, colour, dashed=away > 0))
    if caption and placement.pane.holds(round(x), round(y)):
        words, pane = text(caption, scale(14), colour), placement.pane
        width = words.width + scale(8)
        middle = y + side * (max(radius, arm) + scale(4) + words.height / 2)
        left = min(max(round(x) - width // 2, pane.left), pane.right - width)
        top = min(max(round(middle - words.height / 2), pane.top), pane.bottom - words.height)
        label = Rectangle(left, top, width, words.height)
        sprites += [box(label, BAR, scale(4)), words.inside(label)]
    return sprites


def slice_bar(screen: TrialScreen | FeedbackScreen, stage: Stage) -> list[Sprite]:
    """The slice's number, counted from 1, and its place in the volume among those of the marks."""
    bar, track, scale, viewport = stage.layout.slice_bar, slice_track(stage.layout), stage.layout.scale, stage.viewport
    if not bar or not track:
        return []

    def notch(slice_index: float, width: int, height: int) -> Rectangle:
        column = track.left + round(slice_index / (viewport.slices - 1) * (track.width - 1))
        return Rectangle(column - width // 2, track.centre_y - height // 2, width, height)

    number = fitted(f"Slice {viewport.slice + 1} of {viewport.slices}", track.left - bar.left, bar.height, scale(15))
    sprites = [
        number.moved(bar.left, bar.centre_y - number.height // 2),
        box(Rectangle(track.left, track.centre_y - scale(2), track.width, scale(4)), TRACK),
        box(notch(viewport.slice, scale(10), scale(16)), INK, scale(3)),
    ]
    outlines = [(field["outline"], MARK) for field in screen["fields"]]
    if screen["kind"] == "feedback":
        outlines += [(truth["outline"], TRUTH) for truth in screen["truth"]]
    for outline, colour in outlines:
        if outline and "z" in outline["position"]:
            sprites.append(box(notch(round(outline["position"]["z"]), scale(3), scale(24)), colour))
    return sprites
