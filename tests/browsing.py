"""A real Chromium on a served study, and a plain client that speaks to the server as a page does."""

import http.client
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from secrets import token_hex
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from support import READERLAB

PATIENCE_MS = 90_000
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--force-color-profile=srgb",
]
STATION = {
    "window": [1366, 768],
    "screen": [1366, 768],
    "device_pixel_ratio": 1,
    "full_screen": True,
    "frame_ms": [16.7],
    "refresh_hz": 60,
    "zooms": [],
}


def launch(browser_type, *flags):
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed; scripts/test installs it")
    return closing(browser_type.launch(executable_path=path, args=[*FLAGS, *flags]))


@contextmanager
def chromium():
    with sync_playwright() as playwright, launch(playwright.chromium) as browser:
        yield browser


class Tab:
    """A reader at a page. Each deed waits until the server has answered it, and the answer is drawn."""

    def __init__(self, page):
        self.page, self.errors, self.requests = page, [], []
        self._unanswered = set()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", lambda line: "Content Security" in line.text and self.errors.append(line.text))
        page.on("request", self._began)
        page.on("requestfinished", lambda request: self._unanswered.discard(request))
        page.on("requestfailed", lambda request: self._unanswered.discard(request))

    def _began(self, request):
        self.requests.append(request.url)
        if request.url.endswith("/inputs") and request.resource_type == "fetch":
            self._unanswered.add(request)

    def visit(self, link):
        self.page.goto(link)
        self.wait_for_screen()
        return self

    @property
    def showing(self):
        return self.page.evaluate("document.body.dataset.showing ?? ''")

    def wait_for_screen(self, other_than=""):
        self.page.wait_for_selector(f"body[data-showing]:not([data-showing='{other_than}'])", state="attached")
        assert not self.errors

    def wait_for_text(self, words):
        self.page.get_by_text(words).filter(visible=True).first.wait_for()

    def settle(self):
        while True:
            self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
            if not self._unanswered:
                break
        assert not self.errors

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def leave_by(self, *keys):
        """Press keys that end the screen, and wait for the next."""
        before = self.showing
        for key in keys:
            self.page.keyboard.press(key)
        self.wait_for_screen(other_than=before)

    def begin(self):
        while self.page.locator("#message").is_visible():
            self.leave_by("Space")
        return self

    def move(self, x, y):
        """To one of the screen's own pixels."""
        ratio = self.page.evaluate("devicePixelRatio")
        self.page.mouse.move((x + 0.25) / ratio, (y + 0.25) / ratio)

    def drag(self, x, y, to_x, to_y, button="left"):
        self.move(x, y)
        self.page.mouse.down(button=button)
        if (x, y) != (to_x, to_y):
            self.move(to_x, to_y)
        self.page.mouse.up(button=button)
        self.settle()

    def click(self, x, y):
        self.drag(x, y, x, y)

    def wheel(self, x, y, steps):
        self.move(x, y)
        for _ in range(abs(steps)):
            self.page.mouse.wheel(0, -120 * int(np.sign(steps)))
        self.settle()

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def shot(self):
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"))


class Client:
    """Sends requests by one link."""

    def __init__(self, link, tls=None):
        self.address, self.tab, self.count, self.state = urlsplit(link), token_hex(4), 0, None
        self.origin = f"{self.address.scheme}://{self.address.netloc}"
        if tls:
            self._connection = http.client.HTTPSConnection(self.address.netloc, context=tls)
        else:
            self._connection = http.client.HTTPConnection(self.address.netloc)

    def request(self, path, body=None, **headers):
        """The response, with its `content`. A path that starts with a slash leaves out the link."""
        if body is not None:
            headers = {"Origin": self.origin} | headers
            body = body if isinstance(body, bytes) else json.dumps({"tab": self.tab} | body).encode()
        path = path if path.startswith("/") else self.address.path + path
        headers = {name: value for name, value in headers.items() if value is not None}
        self._connection.request("GET" if body is None else "POST", path, body, headers)
        response = self._connection.getresponse()
        response.content = response.read()
        return response

    def _state_after(self, path, body):
        response = self.request(path, body)
        assert response.status == 200, response.content
        self.state = json.loads(response.content)
        return self.state["screen"]

    def open(self):
        return self._state_after("open", {"station": STATION, "take_over": True, "resume": False})

    def input(self, kind, **details):
        self.count += 1
        return {"kind": kind, "number": self.count, "screen": self.state["screen"]["id"], "seconds": 1.0, **details}

    def send(self, *inputs):
        return self._state_after("inputs", {"inputs": inputs})

    def go_on(self):
        return self.send(self.input("continue", station=STATION))

    def key(self, name):
        return self.input("key", name=name, shift=False, middle={"x": 0, "y": 0, "z": 0})

    def press(self, *names):
        return self.send(*map(self.key, names))

    def begin(self):
        self.open()
        while self.state["screen"]["kind"] == "message":
            self.go_on()
        return self


class ServerProcess:
    """`readerlab serve` as a user starts it. After a kill it starts again on the same port."""

    def __init__(self, study, *options):
        self._arguments, self.port = [study, *options], 0
        self.start()

    def start(self):
        arguments = [*READERLAB, "serve", *map(str, self._arguments), "--port", str(self.port)]
        self.process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.links, printed = {}, []
        for line in self.process.stdout:
            printed.append(line)
            if "://" in line:
                *reader, link = line.split()
                self.links[" ".join(reader) or "manager"] = link
            if line.startswith("Serving"):
                self.port = urlsplit(self.links["manager"]).port
                return
        sys.exit("".join(printed))

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.kill()
