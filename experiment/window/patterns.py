"""Test patterns: an overview, and then each test grey as a patch to measure."""

from __future__ import annotations

import numpy as np

from readerlab.core.types import Array
from readerlab.experiment.calibration import LEVELS, TEST_LEVELS
from readerlab.experiment.events import Key
from readerlab.experiment.places import Rectangle, Size
from readerlab.experiment.window.lettering import text
from readerlab.experiment.window.sprites import DIM, Sprite, box
from readerlab.experiment.window.view import View

_PAGE_TURNS = {"space": 1, "right": 1, "left": -1}
_BAND_HEIGHT, _BAND_PITCH = 80, 146


def page_through_patterns(view: View, lookup: Array) -> None:
    """Show each page in turn, until the last is left or the window is closed."""
    width, height = view.size
    keys = text("Space or →: next      ←: back      Escape: close", 15, DIM).centred(width // 2, height - 30)
    pages = [_overview(view.size, lookup)] + [_patch(view.size, int(level), lookup) for level in TEST_LEVELS]
    page = 0
    while page < len(pages) and not view.stopped:
        view.show([*pages[page], keys])
        for event in view.wait():
            if isinstance(event, Key):
                page = max(0, page + _PAGE_TURNS.get(event.name, 0))


def _patch(size: Size, level: int, lookup: Array) -> list[Sprite]:
    """A square over a tenth of the screen, as DICOM PS3.14 asks."""
    width, height = size
    side, grey = int((width * height / 10) ** 0.5), int(lookup[level])
    return [
        box(Rectangle((width - side) // 2, (height - side) // 2, side, side), (grey, grey, grey)),
        text(f"Level {level}: measure the middle of the square", 20).centred(width // 2, 20),
    ]


def _overview(size: Size, lookup: Array) -> list[Sprite]:
    rows, columns = np.indices((_BAND_HEIGHT, 256))
    steps = np.hstack([_step(int(level)) for level in TEST_LEVELS])
    bands = {
        "All 256 levels: smooth, with no bands": np.kron(LEVELS, np.ones((_BAND_HEIGHT, 3), int)),
        "18 greys: each holds a faint square that you should just see": steps,
        "Single pixels: sharp and even, with no moiré": 255 * np.hstack([(rows + columns) % 2, rows % 2, columns % 2]),
    }
    middle, top = size[0] // 2, (size[1] - len(bands) * _BAND_PITCH) // 2
    sprites = []
    for label, levels in bands.items():
        sprites.append(text(label, 18).centred(middle, top))
        sprites.append(Sprite(lookup[levels]).centred(middle, top + 32))
        top += _BAND_PITCH
    return sprites


def _step(level: int) -> Array:
    """One grey, around a square that differs from it by four levels."""
    step = np.full((_BAND_HEIGHT, 42), level)
    step[28:52, 9:33] += 4 if level < 128 else -4
    return step
