"""How quickly a served study answers many readers over a slow network, and how smoothly its tools run.

python benchmarks/browser.py [READERS [PAGES]]

All goes over loopback, through a relay that adds 50 ms each way. PAGES of the readers are tabs of Chromium, and the
rest are scripts that make the same requests. Each takes 2 to 4 s over a trial.
"""

import asyncio
import random
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser

from readerlab import api
from readerlab.study.responses import readers_of

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from browsing import Client, ServerProcess, Tab, chromium

ONE_WAY_SECONDS = 0.05
TRIALS = 15
SCREEN = {"width": 1920, "height": 1080}

READ = """(trials) => { window.waits = (async () => {
    const pause = (ms) => new Promise((done) => setTimeout(done, ms));
    const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
    const waits = [];
    await pause(3000 * Math.random());
    while (waits.length < trials) {
        await pause(1500 + 2000 * Math.random());
        press("ArrowLeft");
        await pause(500);
        // The page sets this in the frame in which a screen appears.
        const shown = new Promise((done) => new MutationObserver(() => document.body.dataset.showing && done())
            .observe(document.body, { attributeFilter: ["data-showing"] }));
        const start = performance.now();
        press("Enter");
        await shown;
        waits.push(performance.now() - start);
    }
    return waits;
})(); }"""

PRESS_IN_EVERY_FRAME = """async (keys) => {
    const lengths = [];
    let before = await new Promise(requestAnimationFrame);
    for (const key of keys) {
        dispatchEvent(new KeyboardEvent("keydown", { key }));
        const now = await new Promise(requestAnimationFrame);
        lengths.push(now - before);
        before = now;
    }
    return lengths;
}"""


async def pass_on_late(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    with suppress(ConnectionError):
        while data := await source.read(2**20):
            loop.call_later(ONE_WAY_SECONDS, target.write, data)
    loop.call_later(2 * ONE_WAY_SECONDS, target.close)


def start_relay(port: int) -> int:
    """Return the port of a relay to another, which lasts as long as this program."""

    async def relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pass_on_late(from_client, to_server), pass_on_late(from_server, to_client))

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    listener = asyncio.run_coroutine_threadsafe(asyncio.start_server(relay, "127.0.0.1", 0), loop).result()
    return listener.sockets[0].getsockname()[1]


@contextmanager
def served_slowly(shape: list[int], trials: int, readers: int, **tables: dict) -> Iterator[tuple[api.Study, list[str]]]:
    names = [f"R{number}" for number in range(1, readers + 1)]
    protocol = {"image": {"size": shape}, "noise": {"sigma": 10}, "signal": {"sigma": 3}, "task": {"trials": trials}}
    with tempfile.TemporaryDirectory() as folder:
        study = api.stimuli(protocol | {"procedure": {"readers": names}} | tables, Path(folder) / "study")
        with ServerProcess(study.path) as server:
            relay = start_relay(server.port)
            yield study, [server.links[name].replace(f":{server.port}/", f":{relay}/") for name in names]


def read_by_script(client: Client) -> list[float]:
    """The milliseconds from each confirmation to its reply. The next images are here by then."""
    waits = []
    time.sleep(random.uniform(0, 3))
    for _ in range(TRIALS):
        choose_at = time.perf_counter() + random.uniform(1.5, 3.5)
        for image in client.state["upcoming"]:
            client.request(f"images/{image['name']}")
        time.sleep(max(choose_at - time.perf_counter(), 0))
        client.press("left")
        time.sleep(0.4)
        start = time.perf_counter()
        client.press("return")
        waits.append(1000 * (time.perf_counter() - start))
    return waits


def summary(milliseconds: list[float]) -> str:
    median, high = np.percentile(milliseconds, [50, 95])
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms, of {len(milliseconds)}"


def many_readers(browser: Browser, readers: int, pages: int) -> None:
    with served_slowly([512, 512], TRIALS + 2, readers) as (study, links), ThreadPoolExecutor(readers) as threads:
        screen = {"width": 1366, "height": 768}
        tabs = [Tab(browser.new_page(viewport=screen)).visit(link).begin() for link in links[:pages]]
        clients = list(threads.map(lambda link: Client(link).begin(), links[pages:]))
        for tab in tabs:
            tab.page.evaluate(READ, TRIALS)
        replies = threads.map(read_by_script, clients)
        shown = [wait for tab in tabs for wait in tab.page.evaluate("waits")]
        print(f"{readers} readers, from confirming to the next 512² pair on screen in {pages} tabs: {summary(shown)}")
        if clients:
            print(f"  and to the reply, for the other readers: {summary([wait for own in replies for wait in own])}")
        assert [file.totals()[0] for file in readers_of(study).values()] == [TRIALS] * readers
        for tab in tabs:
            tab.page.close()


def frames_offline(browser: Browser, title: str, shape: list[int], keys: list[str]) -> None:
    """With the network cut, so that nothing can have waited for it."""
    display = {"fit": True, "tools": ["window", "zoom", "pan"], "presets": ["brain", "liver"]}
    with served_slowly(shape, 1, 1, display=display) as (_, (link,)), browser.new_page(viewport=SCREEN) as page:
        Tab(page).visit(link).begin()
        page.context.set_offline(True)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        lengths = page.evaluate(PRESS_IN_EVERY_FRAME, keys)
        metrics = {metric["name"]: metric["value"] for metric in tools.send("Performance.getMetrics")["metrics"]}
        print(f"{title}, offline, each frame: {summary(lengths)}")
        print(f"  with {1000 * metrics['TaskDuration'] / len(keys):.1f} ms of the page's processor time")


def main(readers: int = 30, pages: int = 3) -> None:
    with chromium() as browser:
        if readers:
            many_readers(browser, readers, min(pages, readers))
        scroll = ["ArrowUp"] * 49 + ["ArrowDown"] * 99
        frames_offline(browser, "Scrolling a fitted pair of 100 x 512 x 512 volumes", [100, 512, 512], scroll)
        frames_offline(browser, "Windowing a fitted pair of 4,096 x 3,328 images", [4096, 3328], ["p"] * 100)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
