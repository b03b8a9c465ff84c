"""How each kind of question looks, and the table that takes their place in feedback."""

from __future__ import annotations

from dataclasses import replace

from readerlab.experiment.keys import option_labels
from readerlab.experiment.places import Rectangle, Scale
from readerlab.experiment.screens import FeedbackRow, Field
from readerlab.experiment.window.layout import TABLE_ROW, Layout
from readerlab.experiment.window.lettering import fitted, line_height, text, width_of, wrapped
from readerlab.experiment.window.panel import LABEL_TYPE, OPTION_TYPE, PADDING, TICK_TYPE, Card, Panel
from readerlab.experiment.window.sprites import BAR, BUTTON, CARD, DIM, INK, MARK, TRACK, Sprite, box


def questions(fields: list[Field], panel: Panel, focus: int | None, scale: Scale) -> list[Sprite]:
    """Every question on its card. The one in focus has a yellow edge."""
    sprites = []
    for words, place in panel.headings:
        heading = text(words, scale(OPTION_TYPE), DIM)
        sprites.append(heading.moved(place.left, place.bottom - heading.height - scale(2)))
    for index, card in panel.cards.items():
        field = fields[index]
        sprites.append(box(card.place, CARD, scale(5)))
        if index == focus:
            sprites.append(box(replace(card.place, width=scale(4)), MARK, scale(2)))
        label = "\n".join(wrapped(field["label"], card.label.width, scale(LABEL_TYPE)))
        sprites.append(text(label, scale(LABEL_TYPE)).moved(card.label.left, card.label.top))
        if field["kind"] == "slider":
            sprites += _slider(field, card, scale)
        elif field["kind"] == "options":
            sprites += _options(field, card, scale)
        elif field["kind"] == "flag":
            sprites += _flag(field, card, scale)
        else:
            sprites += _comment(field, card, index == focus, scale)
    return sprites


def _slider(field: Field, card: Card, scale: Scale) -> list[Sprite]:
    (track,), (name,) = card.targets, field["names"]
    low, high = field["ranges"][name]
    left, right, size = card.label.left, track.right + scale(PADDING), scale(TICK_TYPE)

    def column(value: float) -> int:
        return track.left + round((value - low) / ((high - low) or 1) * (track.width - 1))

    sprites = [box(Rectangle(track.left, track.centre_y - scale(2), track.width, scale(4)), TRACK)]
    for tick in field["ticks"]:
        sprites.append(box(Rectangle(column(tick["value"]) - 1, track.centre_y, 2, scale(8)), TRACK))
    sprites += _tick_labels(
        [(column(tick["value"]), tick["label"]) for tick in field["ticks"]], left, right, track.bottom - scale(2), size
    )
    if field["ends"]:
        first, last = (fitted(end, (right - left) // 2 - size, line_height(size), size, DIM) for end in field["ends"])
        top = track.bottom - scale(2) + line_height(size)
        sprites += [first.moved(left, top), last.moved(right - last.width, top)]
    is_set = name in field["values"]
    words = field["caption"] if is_set else field["unit"]
    caption = fitted(words, right - card.label.right, card.label.height, scale(LABEL_TYPE), MARK if is_set else DIM)
    sprites.append(caption.moved(right - caption.width, card.label.bottom - caption.height))
    if is_set:
        thumb = Rectangle(column(field["values"][name]), track.centre_y, 1, 1).grown(scale(8))
        sprites.append(box(thumb, MARK, thumb.width // 2))
    return sprites


def _tick_labels(ticks: list[tuple[int, str]], left: int, right: int, top: int, size: int) -> list[Sprite]:
    """Both ends are labelled, and those between that have room."""
    sprites: list[Sprite] = []
    for column, words in ticks[:1] + ticks[-1:] + ticks[1:-1]:
        label = text(words, size, DIM).centred(column, top)
        label = replace(label, left=min(max(label.left, left), right - label.width))
        if not any(other.place.grown(size // 3).overlap(label.place).width for other in sprites):
            sprites.append(label)
    return sprites


def _options(field: Field, card: Card, scale: Scale) -> list[Sprite]:
    picked, size, sprites = field["values"].get(field["names"][0]), scale(OPTION_TYPE), []
    for number, (label, place) in enumerate(zip(option_labels(field["options"]), card.targets, strict=True), 1):
        words = fitted(label, place.width - scale(PADDING), place.height, size, BAR if number == picked else INK, True)
        sprites += [box(place, MARK if number == picked else BUTTON, scale(4)), words.inside(place)]
    return sprites


def _flag(field: Field, card: Card, scale: Scale) -> list[Sprite]:
    (place,) = card.targets
    if field["values"].get(field["names"][0]):
        return [box(place, MARK, scale(3)), text("✓", scale(LABEL_TYPE), BAR).inside(place)]
    return [box(place, DIM, scale(3)), box(place.grown(-scale(2)), CARD, scale(2))]


def _comment(field: Field, card: Card, is_typing: bool, scale: Scale) -> list[Sprite]:
    """The last two lines of what has been written."""
    (place,), size, inset = card.targets, scale(OPTION_TYPE), scale(6)
    sprites = [box(place, BAR, scale(4))]
    if not field["text"] and not is_typing:
        return [*sprites, text("Click here to type", size, TRACK).moved(place.left + inset, place.top)]
    written = field["text"] + "▏" if is_typing else field["text"]
    words = text("\n".join(wrapped(written, place.width - 2 * inset, size)[-2:]), size)
    return [*sprites, Sprite(words.pixels[:, -(place.width - 2 * inset) :], place.left + inset, place.top)]


def table(rows: list[FeedbackRow], layout: Layout) -> list[Sprite]:
    """In the questions' room, or over the foot of the images if there is no other. Long rows are wrapped."""
    scale, room = layout.scale, layout.table_room
    size, padding = scale(LABEL_TYPE - 1), scale(PADDING)
    labels_width = min(max(width_of(row["label"], size) for row in rows), room.width // 3)
    words_left = labels_width + 3 * padding
    words_width = min(max(width_of(row["words"], size) for row in rows), room.width - words_left - padding)
    between_rows = scale(TABLE_ROW) - line_height(size)

    cells, height = [], 0
    for row in rows:
        label = text("\n".join(wrapped(row["label"], labels_width, size)), size, DIM)
        words = text("\n".join(wrapped(row["words"], words_width, size)), size)
        top = height + between_rows // 2
        cells += [label.moved(padding, top), words.moved(words_left, top)]
        height += max(label.height, words.height) + between_rows
    width = words_left + words_width + padding
    place = Rectangle(room.centre_x - width // 2, min(room.top, room.bottom - height), width, height)
    return [box(place, CARD, scale(5)), *(cell.moved(place.left, place.top) for cell in cells)]
