"""Times the monitor in headless Chromium, on simulated input.

    python tools/benchmark_monitor.py [SECTION...] [--seconds S]

The station is `live --stdin --monitor`, fed in real time, so the page is served from the launcher's own
process. An echo's delay runs from the writing of its samples to the end of the first paint that shows it, or
a later echo. It needs an idle machine, the test extra and chromium.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, chdir, contextmanager, suppress
from itertools import cycle
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from rt_sonar.sim.scenes import bottle_scene

RATE_HZ = 500_000
BLOCK = 1000  # samples written at once
SONAR = [sys.executable, "-m", "rt_sonar"]
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
BUZZ = {"trains": 40, "echoes": (400, 600), "interval_s": (0.002, 0.002), "pause_s": 0}
WATCH = """() => {
    window.shown = [];
    window.longest = 0;
    const latest = document.getElementById("latest");
    new MutationObserver(() => {
        const time_s = parseFloat(latest.textContent.split(" at ")[1]);
        requestAnimationFrame(() => setTimeout(() => shown.push(time_s, Date.now() / 1000)));
    }).observe(latest, { childList: true });
    new PerformanceObserver((tasks) => {
        for (const { duration } of tasks.getEntries()) longest = Math.max(longest, duration);
    }).observe({ type: "longtask" });
}"""
fetch = build_opener(ProxyHandler({})).open


class Station:
    """Runs as long as `stack`, or until `finish`."""

    def __init__(self, stack, **scene):
        blocks = bottle_scene(np.random.default_rng(11), **scene).blocks()
        samples = np.concatenate(list(blocks)).reshape(-1)
        self._blocks = cycle(samples[: len(samples) // BLOCK * BLOCK].reshape(-1, BLOCK))
        live = "live --stdin --model bottles --monitor --db live.db --format json -o live.json"
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = stack.enter_context(subprocess.Popen([*SONAR, *live.split()], bufsize=0, **pipes))
        self.address = self.process.stderr.readline().split()[-1].decode()
        self.written_s, self._stop = [], threading.Event()
        self._feeder = threading.Thread(target=self._feed)
        self._feeder.start()
        stack.callback(self._stop_feeding)

    def _feed(self):
        for _ in range(RATE_HZ // BLOCK):  # more than a pipe holds, so the clock starts once it listens
            self._write()
        began, done = time.monotonic(), len(self.written_s)
        while not self._stop.wait(began + (len(self.written_s) - done) * BLOCK / RATE_HZ - time.monotonic()):
            self._write()

    def _write(self):
        self.written_s.append(time.time())
        self.process.stdin.write(next(self._blocks).tobytes())

    def _stop_feeding(self):
        self._stop.set()
        self._feeder.join()

    def finish(self):
        """The times of all its echoes, and a line on what was lost."""
        self._stop_feeding()
        self.process.stdin.close()
        while (health := self._heard())["station_up"]:
            time.sleep(0.05)
        self.process.wait()
        with Path("live.json").open() as lines:
            messages = list(map(json.loads, lines))
        end = messages[-1]
        lag_s = np.median([message["lag_s"] for message in messages if message["type"] == "status"])
        losses = (
            f"the station's median lag was {1000 * lag_s:.0f} ms, and it had {end['gaps']} gaps\n"
            f"  the monitor heard {health['echoes_total']:,.0f} of its "
            f"{end['echoes']:,} echoes, with {health['stream_holes_total']:.0f} holes"
        )
        return np.array([message["time_s"] for message in messages if message["type"] == "echo"]), losses

    def _heard(self):
        lines = fetch(f"{self.address}metrics").read().decode().splitlines()
        found = (line.removeprefix("rt_sonar_") for line in lines if "{" in line)
        return {line.partition("{")[0]: float(line.split()[-1]) for line in found}


def opened(browser, address):
    page = browser.new_page(viewport={"width": 1360, "height": 900})
    page.goto(address)
    page.wait_for_selector("#echoes")
    return page


@contextmanager
def watching(browser, station, name):
    """Gives a page, and afterwards ends the station and prints how the page did."""
    page = opened(browser, station.address)
    time.sleep(3)
    page.evaluate(WATCH)
    server = psutil.Process(station.process.pid)
    server.cpu_percent()
    yield page
    load = server.cpu_percent()
    times_s, painted_s = np.reshape(page.evaluate("() => shown"), (-1, 2)).T
    longest_ms = page.evaluate("() => longest")
    echoes_s, losses = station.finish()
    echoes_s = echoes_s[(echoes_s > times_s[0]) & (echoes_s < times_s[-1])]
    heard_s = np.array(station.written_s)[(echoes_s * RATE_HZ // BLOCK).astype(int)]
    delays_ms = 1000 * (painted_s[np.searchsorted(times_s, echoes_s - 0.0005)] - heard_s)
    span_s = times_s[-1] - times_s[0]
    median, high, most = np.percentile(delays_ms, [50, 99, 100])
    print(f"{name}: {len(echoes_s) / span_s:.0f} echoes/s, {len(times_s) / span_s:.0f} frames/s")
    print(f"  delay: median {median:.0f} ms, 99% {high:.0f} ms, most {most:.0f} ms")
    print(f"  longest task in the page: {f'{longest_ms:.0f}' if longest_ms else 'under 50'} ms")
    print(f"  launcher and monitor: {load:.0f}% of a core\n  {losses}")
    page.close()


def delay(browser, stack, seconds):
    with watching(browser, Station(stack, trains=12), "one page"):
        time.sleep(seconds)


def buzz(browser, stack, seconds):
    station, sizes = Station(stack, **BUZZ), []
    with watching(browser, station, "a buzz") as page:
        tools = page.context.new_cdp_session(page)
        time.sleep(60)  # until the chart of levels is full
        for _ in range(4):
            tools.send("HeapProfiler.collectGarbage")
            heap = tools.send("Runtime.getHeapUsage")["usedSize"]
            sizes.append((heap, psutil.Process(station.process.pid).memory_info().rss))
            time.sleep(seconds)
    for name, column in zip(("the page's heap", "launcher and monitor"), np.transpose(sizes), strict=True):
        print(f"  {name}, every {seconds:g} s:", *(f"{size / 2**20:.1f}" for size in column), "MiB")


def pages(browser, stack, seconds):
    """One page is timed and one is frozen. The other eighteen stand in for browsers on other machines: they
    take frames as fast as they are given, and draw nothing."""
    station = Station(stack, **BUZZ)
    frozen = opened(browser, station.address)
    tools = frozen.context.new_cdp_session(frozen)
    tools.send("Debugger.enable")
    tools.send("Debugger.pause")
    for _ in range(18):
        threading.Thread(target=take_frames, args=[station.address], daemon=True).start()
    with watching(browser, station, "twenty pages, one stalled"):
        time.sleep(seconds)


def take_frames(address):
    with suppress(ConnectionClosed), connect(f"ws{address.removeprefix('http')}feed", proxy=None) as feed:
        serial = 0
        while True:
            feed.send(json.dumps({"since": serial, "channel": 1}))
            serial = int(re.search(r'"serial":(\d+)', feed.recv())[1])


def main():
    sections = {section.__name__: section for section in (delay, buzz, pages)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}")
    parser.add_argument("--seconds", type=float, default=30, help="of each measurement")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")
    with sync_playwright() as driver:
        for name in arguments.sections or sections:
            with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
                sections[name](stack.enter_context(browser), stack, arguments.seconds)


if __name__ == "__main__":
    main()
