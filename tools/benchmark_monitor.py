"""Times the monitor's live view in headless Chromium, on simulated input.

    python tools/benchmark_monitor.py [SECTION...] [--seconds S]

The station is `live --stdin --monitor --db`, fed in real time, so the page is served from the launcher's own
process. A delay ends with the first paint that counts the echo, or the alert. It is given from the moment at
which another subscriber got the message, and from the writing of the echo's samples, which includes the wait
until the tracker knows its train. For `snaps` and `buzz` a minute of sound is fed at full speed first, to
fill the chart over time. It needs an idle machine, the test extra and chromium.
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

from rt_sonar.events.messages import Decision, Echo
from rt_sonar.monitor.channel import SPAN_S
from rt_sonar.net.subscriber import Subscription
from rt_sonar.settings import Keys
from rt_sonar.sim.company import with_company
from rt_sonar.sim.scenes import bottle_scene, porpoise_scene

RATE_HZ = 500_000
BLOCK = 1000  # samples written at once
SONAR = [sys.executable, "-m", "rt_sonar"]
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Notes the page's counts of echoes and of alerts whenever they change, with the time of the next paint.
WATCH = """() => {
    window.shown = [];
    window.longest = 0;
    const number = (where) => [...document.querySelectorAll(where)]
        .reduce((sum, { textContent }) => sum + parseInt(textContent.replaceAll(",", "")), 0);
    const counted = new MutationObserver(() => {
        const counts = [number("[data-part=echoes]"), number(".banner.alert [data-part=text]")];
        requestAnimationFrame(() => setTimeout(() => shown.push([...counts, Date.now() / 1000])));
    });
    for (const part of document.querySelectorAll("[data-part=echoes], #alarms")) {
        counted.observe(part, { childList: true, subtree: true });
    }
    new PerformanceObserver((tasks) => {
        for (const { duration } of tasks.getEntries()) longest = Math.max(longest, duration);
    }).observe({ type: "longtask" });
}"""
fetch = build_opener(ProxyHandler({})).open


class Station:
    """Plays a scene again and again, for as long as `stack` or until `finish`. It alerts on `labels`."""

    def __init__(
        self, stack, scene, model="bottles", labels=("glycerol", "saline", "kerosene"), head_start_s=1
    ):
        samples = np.concatenate(list(scene.blocks())).reshape(-1)
        self._blocks = cycle(samples[: len(samples) // BLOCK * BLOCK].reshape(-1, BLOCK))
        endpoint = f"ipc://{Path.cwd()}/published"
        live = f"live --stdin --model {model} --monitor --db live.db -o live.txt --wait-for 1"
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*SONAR, *live.split(), *(f"--alert={label}" for label in labels), "--publish", endpoint]
        self.process = stack.enter_context(subprocess.Popen(command, bufsize=0, **pipes))
        self.address = self.process.stderr.readline().split()[-1].decode()
        self.labels, self.written_s, self._stop = labels, [], threading.Event()
        self.echoes, self.alerts = [], []
        self._feeder = threading.Thread(target=self._feed)
        self._subscriber = threading.Thread(target=self._subscribe, args=[endpoint], daemon=True)
        threading.Thread(target=sys.stderr.buffer.writelines, args=[self.process.stderr], daemon=True).start()
        self._subscriber.start()
        self._fill(head_start_s)
        self._feeder.start()
        stack.callback(self._stop_feeding)

    def _fill(self, seconds):
        """Feeds sound as fast as the station and its monitor take it."""
        for _ in range(round(seconds)):
            for _ in range(RATE_HZ // BLOCK):
                self._write()
            while self._heard()["echoes_total"] < len(self.echoes) - 2000:
                time.sleep(0.05)

    def _feed(self):
        began, done = time.monotonic(), len(self.written_s)
        while not self._stop.wait(began + (len(self.written_s) - done) * BLOCK / RATE_HZ - time.monotonic()):
            self._write()

    def _write(self):
        self.written_s.append(time.time())
        self.process.stdin.write(next(self._blocks).tobytes())

    def _stop_feeding(self):
        self._stop.set()
        self._feeder.join()

    def _subscribe(self, endpoint):
        """Notes when each echo and alert was published and when it sounded, and whether it has a train."""
        with Subscription(endpoint, Keys()) as subscription:
            for batch in subscription.batches():
                now_s = time.time()
                for message in batch:
                    match message:
                        case Echo():
                            noted = self.echoes
                        case Decision(outcome="decided") if message.label in self.labels:
                            noted = self.alerts
                        case _:
                            continue
                    noted.append((now_s, self.written_s[message.sample // BLOCK], message.train is not None))

    def finish(self):
        """Ends the run, and returns a line on what was lost."""
        self._stop_feeding()
        self.process.stdin.close()
        while (health := self._heard())["station_up"]:
            time.sleep(0.05)
        self._subscriber.join()
        self.process.wait()
        return (
            f"the station had {health['gaps_total']:.0f} gaps; the monitor heard "
            f"{health['echoes_total']:,.0f} of its {len(self.echoes):,} echoes, "
            f"with {health['stream_holes_total']:.0f} holes"
        )

    def _heard(self):
        lines = fetch(f"{self.address}metrics").read().decode().splitlines()
        found = (line.removeprefix("rt_sonar_") for line in lines if "{" in line)
        return {line.partition("{")[0]: float(line.split()[-1]) for line in found}


def opened(browser, address):
    page = browser.new_page(viewport={"width": 1360, "height": 900})
    page.goto(address)
    page.wait_for_selector("#echoes")
    return page


def print_delays(name, noted, counts, painted_s, of_trains=True):
    """`noted` has a row for each of the run's messages, and `counts` says how many each paint showed."""
    numbers = np.arange(counts[0], counts[-1], dtype=int)
    rows = np.reshape(noted, (-1, 3))[numbers]
    delays_ms = 1000 * (painted_s[np.searchsorted(counts, numbers + 1), None] - rows[:, :2])
    delays_ms = delays_ms[rows[:, 2] == of_trains]
    for start, column in zip(
        ("the message", "the sound"), delays_ms.T if len(delays_ms) else (), strict=False
    ):
        median, high, most = np.percentile(column, [50, 99, 100])
        print(
            f"  {len(column):,} {name}, from {start}: median {median:.0f} ms, 99% {high:.0f}, most {most:.0f}"
        )


@contextmanager
def watching(browser, station, name):
    """Gives a page, and afterwards ends the station and prints how the page did."""
    page = opened(browser, station.address)
    time.sleep(2)
    page.evaluate(WATCH)
    server = psutil.Process(station.process.pid)
    server.cpu_percent()
    yield page
    load = server.cpu_percent()
    echoes, alerts, painted_s = np.transpose(page.evaluate("() => shown"))
    longest_ms = page.evaluate("() => longest")
    losses, span_s = station.finish(), np.ptp(painted_s)
    print(f"{name}: {np.ptp(echoes) / span_s:.0f} echoes/s, {len(painted_s) / span_s:.0f} frames/s")
    print_delays("alerts", station.alerts, alerts, painted_s)
    print_delays("echoes of trains", station.echoes, echoes, painted_s)
    print_delays("strays", station.echoes, echoes, painted_s, of_trains=False)
    print(f"  longest task in the page: {f'{longest_ms:.0f}' if longest_ms else 'under 50'} ms")
    print(f"  launcher and monitor: {load:.0f}% of a core\n  {losses}")
    page.close()


def buzzing():
    rng = np.random.default_rng(11)
    return bottle_scene(rng, 12, echoes=(400, 600), interval_s=(0.002, 0.002), pause_s=0)


def delay(browser, stack, seconds):
    with watching(browser, Station(stack, bottle_scene(np.random.default_rng(11), 12)), "one page"):
        time.sleep(seconds)


def snaps(browser, stack, seconds):
    """Two porpoises at once among 200 snaps a second."""
    rng = np.random.default_rng(11)
    scene = with_company(porpoise_scene(rng, 20, at_once=2), rng, snaps_per_s=200)
    station = Station(stack, scene, "porpoise", ["porpoise"], SPAN_S)
    with watching(browser, station, "among snaps"):
        time.sleep(seconds)


def buzz(browser, stack, seconds):
    station, sizes = Station(stack, buzzing(), head_start_s=SPAN_S), []
    with watching(browser, station, "a buzz") as page:
        tools = page.context.new_cdp_session(page)
        for _ in range(4):
            tools.send("HeapProfiler.collectGarbage")
            heap = tools.send("Runtime.getHeapUsage")["usedSize"]
            sizes.append((heap, psutil.Process(station.process.pid).memory_info().rss))
            time.sleep(seconds / 4)
    for name, column in zip(("the page's heap", "launcher and monitor"), np.transpose(sizes), strict=True):
        print(f"  {name}, every {seconds / 4:g} s:", *(f"{size / 2**20:.1f}" for size in column), "MiB")


def pages(browser, stack, seconds):
    """One page is timed and one is frozen. The other eighteen stand in for browsers on other machines: they
    take frames as fast as they are given, and draw nothing."""
    station = Station(stack, buzzing())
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
    sections = {section.__name__: section for section in (delay, snaps, buzz, pages)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}")
    parser.add_argument("--seconds", type=float, default=10, help="of each measurement")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")
    sys.stdout.reconfigure(line_buffering=True)
    with sync_playwright() as driver:
        for name in arguments.sections or sections:
            with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
                print(f"[{name}]")
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
                sections[name](stack.enter_context(browser), stack, arguments.seconds)


if __name__ == "__main__":
    main()
