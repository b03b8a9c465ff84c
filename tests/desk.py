"""A virtual screen with a real keyboard and mouse, and a `readerlab` window on it."""

import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import ImageGrab
from scipy import ndimage

from readerlab.experiment.trial import QUICKEST_CHOICE
from readerlab.experiment.window.sprites import CHOSEN, SURROUND
from support import READERLAB

PATIENCE = 90


def _obey_interrupts():
    """A shell's background jobs ignore SIGINT, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Desk:
    def __init__(self, width=1366, height=768):
        for tool in ("Xvfb", "xdotool"):
            if not shutil.which(tool):
                (pytest.fail if os.environ.get("CI") else pytest.skip)(
                    f"{tool} is not installed; scripts/test installs it"
                )
        receive, send = os.pipe()
        arguments = [
            "Xvfb",
            "-displayfd",
            str(send),
            "-screen",
            "0",
            f"{width}x{height}x24",
            "-nolisten",
            "tcp",
            "-noreset",
            "-nocursor",
        ]
        self.server = subprocess.Popen(arguments, pass_fds=[send], stderr=subprocess.DEVNULL)
        os.close(send)
        with os.fdopen(receive) as pipe:
            self.display = f":{pipe.readline().strip()}"
        self.environment = os.environ | {"DISPLAY": self.display}
        self.program = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in filter(None, (self.program, self.server)):
            process.terminate()
            process.communicate()

    def start(self, *arguments, environment=None, **options):
        """Returns once the first screen of text is up."""
        self.program = subprocess.Popen(
            [*READERLAB, *map(str, arguments)], env=self.environment | (environment or {}), text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, preexec_fn=_obey_interrupts, **options,
        )  # fmt: skip
        self.until(lambda shot: (shot[0, 0] == shot[0, -1]).all() and 0 < shot[0, 0, 0] < 200 and shot.max() > 200)
        self.appeared = time.time()
        self.settled()

    def finish(self):
        output, _ = self.program.communicate(timeout=PATIENCE)
        assert "Traceback" not in output, output
        code, self.program = self.program.returncode, None
        return code, output

    def shot(self):
        return np.asarray(ImageGrab.grab(xdisplay=self.display).convert("RGB"))

    def until(self, seen):
        deadline = time.monotonic() + PATIENCE
        while not seen(shot := self.shot()):
            assert self.program.poll() is None, self.program.communicate()[0]
            assert time.monotonic() < deadline, "the screen never showed what was expected"
            time.sleep(0.01)
        return shot

    def settled(self):
        """The screen once it has stopped changing."""
        last = self.shot()
        while True:
            time.sleep(0.08)
            shot = self.shot()
            if np.array_equal(last, shot):
                return shot
            last = shot

    def send(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], env=self.environment, check=True)

    def do(self, *arguments):
        """Send input, and wait for the screen to answer it."""
        before = self.shot()
        self.send(*arguments)
        self.until(lambda shot: not np.array_equal(shot, before))
        return self.settled()

    def look(self, seconds=QUICKEST_CHOICE):
        """Take as long over a trial as a person must. Where a bare choice ends it, an earlier one is ignored."""
        time.sleep(seconds)

    def key(self, name):
        return self.do("key", name)

    def choose_and_confirm(self, key):
        """Press a key that chooses, and Return, with one wait for the screen that follows both."""
        before = self.shot()
        self.send("key", key, "Return")
        self.until(lambda shot: not has_choice(shot) and not np.array_equal(shot, before))
        return self.settled()

    def click(self, x, y):
        return self.do("mousemove", x, y, "click", 1)

    def drag(self, x, y, to_x, to_y, button=1):
        return self.do("mousemove", x, y, "mousedown", button, "mousemove", to_x, to_y, "mouseup", button)

    def wheel(self, x, y, steps):
        """Turn the wheel away from the reader, or towards them if `steps` is negative."""
        return self.do("mousemove", x, y, "click", "--repeat", abs(steps), "--delay", 1, 4 if steps > 0 else 5)


def images_in(shot, least=60, surround=SURROUND):
    """The rows and columns of each large picture, in reading order, from the screenshot alone."""
    red, green, blue = shot.transpose(2, 0, 1)
    found = ndimage.find_objects(ndimage.label((red == green) & (red == blue) & (red != surround))[0])
    return [place for place in found if min(red[place].shape) >= least]


def coloured(shot, colour):
    """Which pixels have a colour."""
    return (shot[..., 0] == colour[0]) & (shot[..., 1] == colour[1]) & (shot[..., 2] == colour[2])


def long_axis(pixels):
    """The centre of some screen pixels as x and y, and their direction in degrees clockwise from the horizontal."""
    places = np.argwhere(pixels)[:, ::-1]
    _, directions = np.linalg.eigh(np.cov(places.T))
    return places.mean(axis=0), np.degrees(np.arctan2(*directions[::-1, 1])) % 180


def assert_drawn_along(drawn, signal):
    """That some screen pixels have the centre and the direction of a signal's."""
    (centre, degrees), (true_centre, true_degrees) = long_axis(drawn), long_axis(signal)
    assert centre == pytest.approx(true_centre, abs=2)
    assert degrees == pytest.approx(true_degrees, abs=1.5)


def patches_in(shot, colour, least=12):
    """The rows and columns of each patch of a colour, such as a card or a button, in reading order."""
    found = ndimage.find_objects(ndimage.label(coloured(shot, colour))[0])
    return [place for place in found if min(shot[place].shape[:2]) >= least]


def middle(place):
    """The screen pixel in the middle of some rows and columns, as x and y."""
    return (place[1].start + place[1].stop) // 2, (place[0].start + place[0].stop) // 2


def has_choice(shot):
    return bool(coloured(shot, CHOSEN).any())
