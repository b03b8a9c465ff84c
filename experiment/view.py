"""The PsychoPy window. It draws sprites and reports events, and knows nothing of trials."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from readerlab.core.errors import InputError
from readerlab.experiment.screen import Event, Key, Mouse, Screen, WindowSize
from readerlab.experiment.sprites import Sprite, compose, grey_picture

_NOMINAL_RATE = 60.0
_FASTEST_MONITOR = 400.0
_KEY_NAMES = {"enter": "return"}


def _import_psychopy() -> Any:
    if sys.version_info >= (3, 13):
        raise InputError(
            "The reading window needs PsychoPy, which runs on Python 3.11 or 3.12. "
            "Install readerlab under one of those."
        )
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise InputError("There is no display to open the window on. Run this at the reading station's own desktop.")
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.shcore.SetProcessDpiAwareness(2)  # Otherwise Windows resamples the whole window.
    os.environ.setdefault("PSYCHOPYNOPACKAGES", "1")
    import psychopy.logging

    psychopy.logging.console.setLevel(psychopy.logging.CRITICAL)
    import psychopy.visual

    return psychopy.visual


class View:
    def __init__(self, surround: int, windowed: WindowSize | None = None, screen: int = 0) -> None:
        self.surround = surround
        try:
            self._visual = _import_psychopy()
            import pyglet

            screens = pyglet.canvas.get_display().get_screens()
            if not 0 <= screen < len(screens):
                raise InputError(f"There is no screen {screen}. This station has {len(screens)}, numbered from 0.")
            whole = screens[screen].width, screens[screen].height
            if windowed and not all(0 < own <= room for own, room in zip(windowed, whole, strict=True)):
                raise InputError(f"A {windowed[0]}x{windowed[1]} window doesn't fit this {whole[0]}x{whole[1]} screen.")
            # Gamma and frame buffers are left alone: both can change pixels after they are checked.
            self.window = self._visual.Window(
                windowed or whole,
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
            raise InputError(
                f"The window could not open: {error or type(error).__name__}. It needs a display with OpenGL."
            ) from None
        self.size: WindowSize = int(self.window.size[0]), int(self.window.size[1])
        self._events: list[tuple[Event, float]] = []
        self._stimuli: dict[int, tuple[Any, Any]] = {}
        self._spare: list[Any] = []
        self._stopped = self._stale = False
        self._rate: float | None = None
        self._listen(pyglet.window.key, pyglet.window.mouse)

    def _listen(self, keys: Any, buttons: Any) -> None:
        """Handlers see every event, where polling misses quick clicks and counts held ones many times."""
        handle = self.window.winHandle
        if sys.platform == "linux":
            from pyglet.window.xlib import XkbSetDetectableAutoRepeat

            # pyglet asks this of its first X connection only. Without it, a held key answers trial after trial.
            XkbSetDetectableAutoRepeat(handle.display._display, 1, None)
        per_point = self.size[0] / handle.width  # 2 on a Retina screen.

        def at(action: Any, x: int, y: int, steps: float = 0) -> bool:
            row = self.size[1] - round(y * per_point) - (action == "drag" or sys.platform != "linux")
            self._events.append((Mouse(action, round(x * per_point), row, steps), time.perf_counter()))
            return True

        def on_key_press(symbol: int, modifiers: int) -> bool:
            name = keys.symbol_string(symbol).lower().removeprefix("num_").lstrip("_")
            self._stopped |= name == "escape"
            self._events.append(
                (Key(_KEY_NAMES.get(name, name), bool(modifiers & keys.MOD_SHIFT)), time.perf_counter())
            )
            return True

        def on_close() -> bool:
            self._stopped = True
            return True

        handle.push_handlers(
            on_key_press,
            on_close,
            on_expose=lambda: setattr(self, "_stale", True),
            on_text=lambda _: True,  # PsychoPy would keep each one for ever.
            on_mouse_press=lambda x, y, button, _: (
                button == buttons.MIDDLE or at("press" if button == buttons.LEFT else "undo", x, y)
            ),
            on_mouse_drag=lambda x, y, _dx, _dy, held, _: bool(held & buttons.LEFT) and at("drag", x, y),
            on_mouse_scroll=lambda x, y, _, steps: at("wheel", x, y, steps),
        )

    def draw(self, sprites: list[Sprite]) -> None:
        """Stimuli are recycled, since new ones leak memory, and a picture already on the card is not sent again."""
        wanted = {id(sprite.picture) for sprite in sprites}
        self._spare += [self._stimuli.pop(key)[1] for key in set(self._stimuli) - wanted]
        for sprite in sprites:
            if id(sprite.picture) not in self._stimuli:
                stimulus = (
                    self._spare.pop()
                    if self._spare
                    else self._visual.ImageStim(self.window, units="pix", interpolate=False, autoLog=False)
                )
                stimulus.image = sprite.picture
                self._stimuli[id(sprite.picture)] = sprite.picture, stimulus
            stimulus = self._stimuli[id(sprite.picture)][1]
            stimulus.size = sprite.width, sprite.height
            stimulus.pos = (
                sprite.left + (sprite.width - self.size[0]) / 2,
                (self.size[1] - sprite.height) / 2 - sprite.top,
            )
            stimulus.draw()

    def check_pixels(self, zooms: Iterable[int]) -> None:
        """Draw all 256 grey levels in each corner, at odd sizes and each zoom, and read them back."""
        levels = (
            np.random.default_rng(0).permutation(np.resize(np.arange(256, dtype=np.uint8), 15 * 19)).reshape(15, 19)
        )
        for zoom in zooms:
            tile = Sprite.of(grey_picture(levels[: self.size[1] // 2 // zoom, : self.size[0] // 2 // zoom]), zoom)
            sprites = [
                tile.moved(x, y) for x in (0, self.size[0] - tile.width) for y in (0, self.size[1] - tile.height)
            ]
            self.window.clearBuffer()
            self.draw(sprites)
            seen = self.window.getMovieFrame("back")
            self.window.movieFrames.clear()
            self.window.clearBuffer()
            if seen.tobytes() != compose(sprites, self.size, self.surround).tobytes():
                raise InputError(
                    "This display changes or crops pixels, so the study won't run on it. Turn off display scaling and "
                    "any anti-aliasing or dithering that the graphics driver forces, and try again."
                )

    def measure_refresh(self) -> float | None:
        """Frames a second, or None where flips don't wait for the monitor. Frames are then timed by the clock."""
        times = []
        for _ in range(0 if self._is_software else 12):
            self.window.flip()
            times.append(time.perf_counter())
        rate = 1 / float(np.median(np.diff(times[3:]))) if times else np.inf
        self._rate = rate if rate < _FASTEST_MONITOR else None
        return self._rate

    @property
    def renderer(self) -> str:
        from pyglet.gl import gl_info

        return gl_info.get_renderer()

    @property
    def _is_software(self) -> bool:
        return any(name in self.renderer.lower() for name in ("llvmpipe", "softpipe", "software"))

    def show(self, screen: Screen) -> bool:
        """Run a screen until it is done. False if the reader stopped first."""
        period, due = 1 / (self._rate or _NOMINAL_RATE), None
        while not self._stopped:
            timed = screen.timed
            self.draw(screen.sprites())
            if due and not self._rate:
                time.sleep(max(0.0, due - time.perf_counter() - period / 4))
            self.window.flip()
            now = time.perf_counter()
            late = round((now - due) / period) if due else 0
            screen.dropped_frames += max(late, 0)
            due = (due + period if due and not self._rate and late <= 0 else now + period) if timed else None
            screen.shown(now)
            if not timed:
                break
        # Whatever was pressed before this screen could be seen was not meant for it.
        self.window.winHandle.dispatch_events()
        self._events.clear()
        while not (self._stopped or screen.done):
            self._pump(screen)
        return screen.done

    def _pump(self, screen: Screen) -> None:
        time.sleep(0.001)
        self.window.winHandle.dispatch_events()
        events, self._events = self._events, []
        for event, when in events:
            if isinstance(event, Key) and event.name == "escape":
                break
            screen.handle(event, when)
        screen.idle(time.perf_counter())
        if (events or self._stale) and not screen.done:
            self._stale = False
            self.draw(screen.sprites())
            self.window.flip()

    def close(self) -> None:
        with suppress(Exception):  # The window may be gone already, and nothing is lost by that.
            self.window.close()
