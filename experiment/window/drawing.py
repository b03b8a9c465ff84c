"""How each of a sitting's screens looks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from readerlab.core.types import Array
from readerlab.experiment.places import Placement, Rectangle, Scale, Size
from readerlab.experiment.screens import Example, FeedbackScreen, MessageScreen, Outline, Screen, TrialScreen
from readerlab.experiment.window.bars import bars
from readerlab.experiment.window.cards import questions, table
from readerlab.experiment.window.layout import bottom_bar
from readerlab.experiment.window.lettering import fitted, text
from readerlab.experiment.window.overlays import around_pane, marks, outline_sprites, slice_bar, truths
from readerlab.experiment.window.resampling import Resampler
from readerlab.experiment.window.sprites import CHOSEN, DIM, INK, MARK, WARNING, Colour, Marker, Sprite, frame
from readerlab.experiment.window.stage import Stage
from readerlab.experiment.window.viewport import size_at
from readerlab.stimuli.display import Window


class Painter:
    """Turns screens into sprites.

    `pixels` gives a picture's values by its ID, and `lookup` the level that this display needs for each grey.
    """

    def __init__(self, size: Size, pixels: Callable[[str], Array], lookup: Array) -> None:
        self.size, self._pixels = size, pixels
        self._lookup = None if np.array_equal(lookup, np.arange(256)) else lookup.tolist()

    def sprites(self, screen: Screen, stage: Stage | None) -> list[Sprite]:
        """Everything on a screen, from back to front. Only a message has no stage."""
        if screen["kind"] == "message":
            return self._message(screen) + bars(self.size, screen, None)
        assert stage
        sprites = [] if screen["choice"] is None else frame(stage.layout.panes[screen["choice"]], CHOSEN, gap=4, line=4)
        sprites += self._images(stage, dict(enumerate(stage.layout.panes)), shown=bool(stage.images))
        sprites += self._trial(screen, stage) if screen["kind"] == "trial" else self._feedback(screen, stage)
        return sprites + slice_bar(screen, stage) + bars(self.size, screen, stage)

    def timed_sprites(self, stage: Stage) -> tuple[list[Sprite], list[list[Sprite]]]:
        """For timed images: what is on screen in a gap, and what is in each interval."""
        layout = stage.layout
        intervals = [dict(enumerate(layout.panes))]
        if layout.arrangement["in_turn"]:
            intervals = [{image: layout.centre} for image in range(len(layout.panes))]
        blank = self._images(stage, intervals[0], shown=False)
        return blank, [self._images(stage, panes, shown=True) for panes in intervals]

    def _images(self, stage: Stage, panes: dict[int, Rectangle], shown: bool) -> list[Sprite]:
        """Each image in its pane, or only the panes' frames."""
        viewport, sprites = stage.viewport, []
        is_numbered = len(panes) > 2 or (len(panes) == 2 and stage.layout.arrangement["in_turn"])
        for image, pane in panes.items():
            placement = viewport.placement(pane)
            if shown:
                sprites.append(self._picture(stage.images[image], placement, viewport.slice, viewport.window))
            sprites += around_pane(placement, stage, is_empty=not shown)
            if is_numbered:
                number = text(str(image + 1), min(stage.layout.scale(18), 28), DIM)
                sprites.append(number.centred(pane.left - 22, pane.top))
        return sprites

    def _picture(self, image: Resampler, placement: Placement, slice_index: int, window: Window) -> Sprite:
        greys = image.greys(placement, slice_index, window)
        if self._lookup:
            greys = np.asarray(Image.fromarray(greys).point(self._lookup))
        return Sprite(greys, placement.visible.left, placement.visible.top)

    def _example(self, example: Example, place: Rectangle, zoom: float) -> list[Sprite]:
        """In the middle of a place, and cut to it."""
        picture = example["picture"]
        width, height = size_at(picture, zoom)
        whole = Rectangle(place.centre_x - width // 2, place.centre_y - height // 2, width, height)
        placement = Placement(whole, place, *picture["shape"][-2:])
        sprites = [self._picture(Resampler(self._pixels(picture["id"])), placement, 0, Window(*picture["window"]))]
        outline: Outline | None = example["outline"]
        if outline:
            sprites += outline_sprites(outline, placement, Marker(outline["radius"] * zoom, 10, MARK))
        return sprites

    def _labelled_example(self, example: Example, place: Rectangle, zoom: float, scale: Scale) -> list[Sprite]:
        sprites = self._example(example, place, zoom)
        label = fitted(example["label"], place.width + 36, scale(60), scale(13), DIM, centre_lines=True)
        return [*sprites, label.centred(place.centre_x, sprites[0].place.bottom + scale(4))]

    def _message(self, screen: MessageScreen) -> list[Sprite]:
        scale, centre = Scale.of(self.size), self.size[0] // 2
        width, height = min(self.size[0] - scale(80), scale(900)), bottom_bar(self.size, scale, lines=1).top
        examples = []
        for index, example in enumerate(screen["examples"]):
            picture = example["picture"]
            side = size_at(picture, picture["zoom"])[1]
            middle = centre + scale(110) * (2 * index + 1 - len(screen["examples"]))
            place = Rectangle(middle - scale(90), 0, scale(180), side)
            examples += self._labelled_example(example, place, picture["zoom"], scale)
        examples_height = max((sprite.place.bottom + scale(24) for sprite in examples), default=0)
        title = fitted(screen["title"], width, scale(44), scale(30), centre_lines=True)
        above_body = title.height + scale(22)
        body = fitted(screen["body"], width, height - above_body - examples_height - scale(32), scale(19))
        top = (height - above_body - body.height - examples_height) // 2
        under_body = top + above_body + body.height + scale(24)
        sprites = [title.centred(centre, top), body.centred(centre, top + above_body)]
        return sprites + [sprite.moved(0, under_body) for sprite in examples]

    def _trial(self, screen: TrialScreen, stage: Stage) -> list[Sprite]:
        layout, sprites = stage.layout, marks(screen, stage)
        if screen["reference"]:
            sprites += self._labelled_example(screen["reference"], layout.reference, stage.viewport.zoom, layout.scale)
        panel = layout.panel(screen["fields"])
        sprites += questions(screen["fields"], panel, screen["focus"], layout.scale)
        for index, card in panel.cards.items():
            sample = screen["fields"][index]["sample"]
            if sample and card.sample:
                sprites += self._example(sample, card.sample, stage.viewport.zoom)
        if screen["notice"]:
            words = screen["notice"] if screen["complete"] else f"{screen['notice']}  {screen['prompt']}"
            return [*sprites, _headline(words, stage, WARNING)]
        return [*sprites, _headline(screen["prompt"], stage, INK)]

    def _feedback(self, screen: FeedbackScreen, stage: Stage) -> list[Sprite]:
        layout = stage.layout
        sprites = [*marks(screen, stage), *truths(screen["truth"], stage), _headline(screen["verdict"], stage, INK)]
        if screen["rows"]:
            return sprites + table(screen["rows"], layout)
        return sprites + questions(screen["fields"], layout.panel(screen["fields"]), None, layout.scale)


def _headline(words: str, stage: Stage, colour: Colour) -> Sprite:
    """Over the middle of the images, as far as the screen allows."""
    place = stage.layout.prompt
    line = fitted(words, place.width, place.height, stage.layout.scale(22), colour, centre_lines=True).inside(place)
    left = stage.layout.images.centre_x - line.width // 2
    return replace(line, left=min(max(left, place.left), place.right - line.width))
