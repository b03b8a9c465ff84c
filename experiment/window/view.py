"""The PsychoPy window. It draws sprites and reports events, and knows nothing of trials."""

from __future__ import annotations

import ctypes
import os
import sys
import time
from contextlib import suppress
from typing import Any, Self

import numpy as np

from readerlab.core.errors import InputError
from readerlab.experiment.events import Event
from readerlab.experiment.places import Size
from readerlab.experiment.window.listener import X11_TAB_KEYCODE, Listener
from readerlab.experiment.window.sprites import Sprite, compose

_FASTEST_MONITOR_HZ = 400.0
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "software")


def _import_psychopy() -> Any:
    """PsychoPy's `visual`, which takes seconds to import and fails without a display."""
    if sys.version_info >= (3, 13):
        raise InputError(
            "The reading window needs PsychoPy, which runs on Python 3.11 or 3.12. "
            "Install readerlab under one of those."
        )
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise InputError("There is no display to open the window on. Run this at the reading station's own desktop.")
    if sys.platform == "win32":
        ctypes.windll.shcore.SetProcessDpiAwareness(2)  # Otherwise Windows resamples the whole window.
    os.environ.setdefault("PSYCHOPYNOPACKAGES", "1")
    import psychopy.logging

    psychopy.logging.console.setLevel(psychopy.logging.CRITICAL)
    import psychopy.visual

    return psychopy.visual


def _window_size(windowed: Size | None, screen: int) -> Size:
    import pyglet

    screens = pyglet.canvas.get_display().get_screens()
    if not 0 <= screen < len(screens):
        raise InputError(f"There is no screen {screen}. This station has {len(screens)}, numbered from 0.")
    width, height = screens[screen].width, screens[screen].height
    if windowed and not (0 < windowed[0] <= width and 0 < windowed[1] <= height):
        raise InputError(f"A {windowed[0]}x{windowed[1]} window doesn't fit this {width}x{height} screen.")
    return windowed or (width, height)


class View:
    """A window with a grey `surround`, which fills the screen unless a size is given. Use it in a `with` block."""

    def __init__(self, surround: int, windowed: Size | None = None, screen: int = 0) -> None:
        self.surround = surround
        try:
            visual = _import_psychopy()
            # Gamma and frame buffers are left alone: both can change pixels after they are checked.
            self.window = visual.Window(
                _window_size(windowed, screen),
                fullscr=not windowed,
                screen=screen,
                units="pix",
                color=(surround,) * 3,
                colorSpace="rgb255",
                checkTiming=False,
                allowGUI=True,
                autoLog=False,
                title="readerlab",
            )
        except InputError:
            raise
        except Exception as error:  # PsychoPy, pyglet and the driver each have their own.
            cause = str(error) or type(error).__name__
            raise InputError(f"The window could not open: {cause}. It needs a display with OpenGL.") from None
        self.size: Size = int(self.window.size[0]), int(self.window.size[1])
        self.drawing_seconds = np.inf
        """The shortest time that a frame has taken to appear."""
        handle = self.window.winHandle
        self.listener = Listener(self.size[1], self.size[0] / handle.width, sys.platform)
        handle.push_handlers(self.listener)
        if sys.platform == "linux":
            self._mend_x11_keys(handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):  # The window may be gone already, and nothing is lost by that.
            self.window.close()

    @staticmethod
    def _mend_x11_keys(handle: Any) -> None:
        from pyglet.window import key
        from pyglet.window.xlib import XkbSetDetectableAutoRepeat

        # pyglet asks this of its first X connection only. Without it, a held key answers trial after trial.
        XkbSetDetectableAutoRepeat(handle.display._display, 1, None)

        def on_key_release(symbol: int, modifiers: int) -> None:
            # A key that outlasts Shift is released under another name, so pyglet would think it still held.
            if symbol == key.TAB:
                handle.pressed_keys.discard(key.user_key(X11_TAB_KEYCODE))
            elif symbol in (key.MINUS, key.EQUAL):
                handle.pressed_keys -= {key.UNDERSCORE, key.PLUS}

        handle.push_handlers(on_key_release)

    def draw(self, sprites: list[Sprite]) -> None:
        """Draw the next frame, without showing it.

        Pixels are copied straight into the window's frame buffer. Going through PsychoPy's `ImageStim` takes four times
        as long, which is too slow to scroll a volume without a graphics card.
        """
        from pyglet import gl

        gl.glUseProgram(0)
        for feature in (gl.GL_TEXTURE_2D, gl.GL_DITHER, gl.GL_DEPTH_TEST):
            gl.glDisable(feature)
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
        gl.glPixelZoom(1, -1)  # OpenGL counts rows upwards.
        for sprite in sprites:
            pixels = np.ascontiguousarray(sprite.pixels, np.uint8)
            is_grey = pixels.ndim == 2
            (gl.glDisable if is_grey else gl.glEnable)(gl.GL_BLEND)
            gl.glWindowPos2i(sprite.left, self.size[1] - sprite.top)
            layout = gl.GL_LUMINANCE if is_grey else gl.GL_RGBA
            gl.glDrawPixels(sprite.width, sprite.height, layout, gl.GL_UNSIGNED_BYTE, pixels.ctypes.data)
        gl.glEnable(gl.GL_BLEND)

    def show(self, sprites: list[Sprite]) -> float:
        """Put sprites on the screen, and return the time at which they appeared."""
        start = time.perf_counter()
        self.listener.uncovered = False
        self.draw(sprites)
        self.window.flip()
        end = time.perf_counter()
        self.drawing_seconds = min(self.drawing_seconds, end - start)
        return end

    def show_afresh(self, sprites: list[Sprite]) -> float:
        """Like `show`, but drop whatever was pressed before these sprites could be seen."""
        self.draw(sprites)
        # Dropping events after the flip instead would lose a real answer whenever the computer stalled there.
        self.poll()
        self.window.flip()
        return time.perf_counter()

    @property
    def stopped(self) -> bool:
        """Whether the reader has pressed Escape or closed the window."""
        return self.listener.stopped

    def poll(self) -> list[Event]:
        """The events since the last call."""
        self.window.winHandle.dispatch_events()
        return self.listener.take()

    def wait(self, until: float = np.inf) -> list[Event]:
        """The next events. There are none if the reader stops, the window needs drawing again, or it is `until`."""
        events = self.poll()
        while not (events or self.stopped or self.listener.uncovered or time.perf_counter() >= until):
            time.sleep(0.001)
            events = self.poll()
        return events

    def check_pixels(self) -> None:
        """Draw all 256 grey levels in each corner, at an odd size, and read them back."""
        every_level = np.resize(np.arange(256, dtype=np.uint8), 15 * 19)
        tile = Sprite(np.random.default_rng(0).permutation(every_level).reshape(15, 19))
        width, height = self.size
        sprites = [tile.moved(x, y) for x in (0, width - tile.width) for y in (0, height - tile.height)]
        self.window.clearBuffer()
        self.draw(sprites)
        seen = self.window.getMovieFrame("back")
        self.window.movieFrames.clear()
        self.window.clearBuffer()
        if seen.tobytes() != compose(sprites, self.size, (self.surround,) * 3).tobytes():
            raise InputError(
                "This display changes or crops pixels, so the study won't run on it. Turn off display scaling and "
                "any anti-aliasing or dithering that the graphics driver forces, and try again."
            )

    def measure_frames(self) -> list[float]:
        """The milliseconds between some empty frames in a row."""
        # The first few flips return early, while the driver fills its queue.
        times = [self.show([]) for _ in range(12)][3:]
        return (1000 * np.diff(times)).tolist()

    def refresh_rate(self, frame_ms: list[float]) -> float | None:
        """Frames a second, or None where flips don't wait for the monitor."""
        if any(name in self.renderer.lower() for name in _SOFTWARE_RENDERERS):
            return None
        rate = 1000 / float(np.median(frame_ms))
        return rate if rate < _FASTEST_MONITOR_HZ else None

    @property
    def renderer(self) -> str:
        """The graphics card or software that draws the window."""
        from pyglet.gl import gl_info

        return gl_info.get_renderer()
