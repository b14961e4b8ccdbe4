"""Times the review of a log with a million trains, over HTTP and in headless Chromium.

    python tools/benchmark_review.py

The log is a real one of 500 simulated trains, with their echoes and windows. Their trains and decisions are
copied up to a million, 2 s apart. One has a rare label, and 10,000 are reviewed. Each request is timed by the
monitor's CPU time, and the page by the clock. It needs the test extra, chromium and 1 GB of temporary space.
"""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, closing
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
from playwright.sync_api import sync_playwright

from rt_sonar.store.corrections import TrainId, review

REAL, TRAINS, REVIEWED = 500, 1_000_000, 10_000
SONAR = [sys.executable, "-m", "rt_sonar"]
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
COPY = """WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < :copies)
    INSERT INTO {table} (source_id, position, first_position, channel, train, filed_utc, echoes, {columns})
    SELECT source_id, 1e6 + n, 1e6 + n, channel, :real + n,
        strftime('%Y-%m-%dT%H:%M:%S.000000Z', '2020-06-01', (2 * n) || ' seconds'), echoes, {values}
    FROM copies CROSS JOIN {table} INDEXED BY {table}_by_train
        ON source_id = 1 AND channel = 1 AND train = n % :real"""
COPIED = {
    "trains": {"start_s": "2 * n", "end_s": "2 * n + 1"},
    "decisions": {
        **{name: name for name in ("outcome", "model")},
        "label": "iif(n = 5, 'rare', label)",
        "confidence": "confidence - n * 1e-9",
    },
}
SEARCHES = (
    *("", "review=left", "review=left&order=oldest", "review=as:seal", "review=corrected", "label=rare"),
    *("model=bottles&outcome=undecided", "order=uncertain&review=left", "from=2020-06-10&to=2020-06-10"),
    "order=uncertain&from=2020-06-01&to=2020-06-01&to_time=00:00:30",
)
SHOWS = "([selector, words]) => document.querySelector(selector)?.textContent.includes(words)"
fetch = build_opener(ProxyHandler({})).open


def make_log():
    for command in (f"simulate -o s.npz --trains {REAL} --seed 11", "classify s.npz --db big.db"):
        subprocess.run([*SONAR, *command.split()], capture_output=True, check=True)
    with closing(sqlite3.connect("big.db")) as log, log:
        for table, copied in COPIED.items():
            copy = COPY.format(table=table, columns=", ".join(copied), values=", ".join(copied.values()))
            log.execute(copy, {"copies": TRAINS - REAL, "real": REAL})
    review(Path("big.db"), (TrainId(1, 1, REAL + n) for n in range(1, REVIEWED + 1)), "seal")


def time_requests(address, server):
    def timed(path, body=None, repeats=5):
        before = sum(server.cpu_times()[:2])
        for _ in range(repeats):
            content = fetch(address + path, body).read()
        print(f"{path:<76}{1000 * (sum(server.cpu_times()[:2]) - before) / repeats:8.0f} ms")
        return content

    key = json.loads(fetch(f"{address}trains").read())["entries"][0]["key"]
    for search in SEARCHES:
        timed(f"trains?{search}")
        timed(f"progress?{search}")
    middle = f"{key.rpartition('.')[0]}.{TRAINS // 2}"
    timed(f"trains?after={middle}")
    timed(f"trains/{key}")
    timed(f"trains/{key}/sound.wav")
    timed("reviews", json.dumps({"changes": [{"key": middle, "was": None, "label": "seal"}]}).encode())
    fetch(f"{address}groups").read()  # The first one loads scipy.
    timed("groups?review=left", repeats=2)
    assert timed("trains.csv", repeats=1).count(b"\n") == TRAINS + 1
    print(f"The monitor's memory after that: {server.memory_info().rss / 2**20:.0f} MiB")


def time_page(address):
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()

        def timed(name, action, selector, words=""):
            began = time.perf_counter()
            action()
            page.wait_for_function(SHOWS, arg=[selector, words])
            print(f"{name:<76}{1000 * (time.perf_counter() - began):8.0f} ms")

        first_row = page.locator("#entries tr").first
        timed(
            "Opening the page, to its first row", lambda: page.goto(f"{address}?review=left"), "#entries tr"
        )
        timed(
            "Opening a train", lambda: first_row.dispatch_event("click"), "#review-title", f"Train {REAL - 1}"
        )
        timed(
            "A key, to the next train", lambda: page.keyboard.press("1"), "#review-title", f"Train {REAL - 2}"
        )


def main():
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        make_log()
        command = [*SONAR, "monitor", "--db", "big.db", "--port", "0"]
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(server.send_signal, signal.SIGINT)
        address = server.stdout.readline().split()[-1]
        time_requests(address, psutil.Process(server.pid))
        time_page(address)


if __name__ == "__main__":
    main()
