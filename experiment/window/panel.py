"""Where each question, and each part of it, goes."""

from __future__ import annotations

import math
from dataclasses import dataclass

from readerlab.experiment.keys import option_labels
from readerlab.experiment.places import Rectangle, Scale
from readerlab.experiment.screens import Arrangement, Field
from readerlab.experiment.window.lettering import line_height, width_of, wrapped

# Before scaling.
LABEL_TYPE, OPTION_TYPE, TICK_TYPE = 16, 14, 13
PADDING = 10
_CAPTION_WIDTH, _TRACK_HEIGHT, _OPTION_HEIGHT, _HEADING_HEIGHT, _SPACING = 84, 22, 30, 26, 6


@dataclass(frozen=True)
class Card:
    """One question's room on screen."""

    place: Rectangle
    label: Rectangle
    targets: list[Rectangle]
    """What can be clicked: a slider's track, each option, a comment's box or a flag's."""
    sample: Rectangle | None = None


class Panel:
    """Fields in columns that start at one height. With `by_image`, each image's fields are in the column under it.

    `cards` is by each field's place in the screen's list, and `headings` says what the cards below each are about.
    """

    def __init__(
        self, fields: list[Field], columns: list[Rectangle], by_image: bool, arrangement: Arrangement, scale: Scale
    ) -> None:
        self._arrangement, self._scale = arrangement, scale
        self.cards: dict[int, Card] = {}
        self.headings: list[tuple[str, Rectangle]] = []
        bottoms = [column.top for column in columns]
        for image in [*range(arrangement["images"]), None]:
            group = {
                index: field
                for index, field in enumerate(fields)
                if field["image"] == image and field["kind"] != "mark"
            }
            own_column = image if by_image else None
            if group and own_column is None and arrangement["images"] > 1:
                heading = Rectangle(columns[0].left, max(bottoms), columns[0].width, scale(_HEADING_HEIGHT))
                self.headings.append((self._heading(image), heading))
                bottoms = [heading.bottom] * len(columns)
            for index, field in group.items():
                column = bottoms.index(min(bottoms)) if own_column is None else own_column
                self.cards[index] = self._card(field, columns[column].left, bottoms[column], columns[column].width)
                bottoms[column] = self.cards[index].place.bottom + scale(_SPACING)
        self.height = max(bottoms) - columns[0].top

    def card_under(self, x: int, y: int) -> int | None:
        """The field whose card holds a screen pixel, if any does."""
        return next((index for index, card in self.cards.items() if card.place.holds(x, y)), None)

    def _heading(self, image: int | None) -> str:
        if image is None:
            return "This trial"
        if self._arrangement["images"] > 2:
            return f"Image {image + 1}"
        return (("First", "Second") if self._arrangement["in_turn"] else ("Left", "Right"))[image] + " image"

    def _card(self, field: Field, left: int, top: int, width: int) -> Card:
        scale, padding = self._scale, self._scale(PADDING)
        inner = Rectangle(left + padding, top + padding // 2, width - 2 * padding, 0)
        sample = None
        if field["sample"]:
            side = self._arrangement["sample_width"]
            sample = Rectangle(inner.right - side, top + padding, side, side)
            inner = Rectangle(inner.left, inner.top, inner.width - side - padding, 0)

        if field["kind"] == "flag":
            label = self._label(field, inner.left + scale(28), inner.top + scale(3), inner.width - scale(28))
            targets = [Rectangle(inner.left, label.top + scale(2), scale(18), scale(18))]
            bottom = label.bottom
        elif field["kind"] == "slider":
            label = self._label(field, inner.left, inner.top, inner.width - scale(_CAPTION_WIDTH))
            targets = [Rectangle(inner.left + padding, label.bottom, inner.width - 2 * padding, scale(_TRACK_HEIGHT))]
            bottom = targets[0].bottom + line_height(scale(TICK_TYPE)) * (2 if field["ends"] else 1) - padding // 2
        else:
            label = self._label(field, inner.left, inner.top, inner.width)
            room = Rectangle(inner.left, label.bottom + scale(4), inner.width, 2 * line_height(scale(OPTION_TYPE)))
            targets = self._options(field, room) if field["kind"] == "options" else [room]
            bottom = targets[-1].bottom
        bottom = max(bottom, sample.bottom if sample else 0) + padding
        return Card(Rectangle(left, top, width, bottom - top), label, targets, sample)

    def _label(self, field: Field, left: int, top: int, width: int) -> Rectangle:
        size = self._scale(LABEL_TYPE)
        return Rectangle(left, top, width, len(wrapped(field["label"], width, size)) * line_height(size))

    def _options(self, field: Field, room: Rectangle) -> list[Rectangle]:
        """Buttons of one size, in as few rows as their words allow."""
        scale, labels = self._scale, option_labels(field["options"])
        size, gap = scale(OPTION_TYPE), scale(4)
        widest = max(width_of(label, size) for label in labels) + scale(PADDING)
        rows = math.ceil(len(labels) / max((room.width + gap) // (widest + gap), 1))
        across = math.ceil(len(labels) / rows)
        width = (room.width + gap) // across - gap
        lines = max(len(wrapped(label, width - scale(PADDING), size)) for label in labels)
        height = scale(_OPTION_HEIGHT) + (lines - 1) * line_height(size)
        return [
            Rectangle(
                room.left + index % across * (width + gap), room.top + index // across * (height + gap), width, height
            )
            for index in range(len(labels))
        ]
