"""Measures live runs on the virtual ADC and on a pipe: latency, load, losses and memory.

    python tools/benchmark_live.py [latency] [array] [channels] [deaf]

`channels` takes ten minutes. It needs what tools/benchmark.py and the tests of the virtual ADC need.
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import numpy as np
import psutil
import soxr
import zmq
from benchmark import RATE_HZ, SONAR, TETRAHEDRON, buzz, on_hydrophones, scene

import rt_sonar

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from adc import virtual_adc


@contextmanager
def live(folder, *options, **how):
    endpoint = f"ipc://{folder}/published"
    command = [
        *SONAR,
        "live",
        "--model",
        "bottles",
        "--publish",
        endpoint,
        "--wait-for",
        "1",
        *map(str, options),
    ]
    with Popen(command, stdout=DEVNULL, **how) as process:
        yield psutil.Process(process.pid), endpoint, process.stdin


def family(head):
    return [head, *head.children()]


def watch(folder, name, samples, seconds, rate_hz=RATE_HZ, options=()):
    """An echo's `utc` is when it was heard, so its age on arrival is the latency.

    Strays, and a train's echoes from before it was recognised, are held on purpose and do not count.
    """
    device = ("--device", "sonar", "--rate", rate_hz, "--channels", samples[0].size, "--duration", seconds)
    ages_ms, spent, recognised_s = [], [], {}
    with live(folder, *device, *options, env=virtual_adc(folder, samples, rate_hz, loop=True)) as (
        head,
        endpoint,
        _,
    ):
        for message in rt_sonar.subscribe(endpoint):
            if isinstance(message, rt_sonar.Echo) and message.train is not None:
                now_s, heard_s = time.time(), datetime.fromisoformat(message.utc).timestamp()
                if heard_s > recognised_s.setdefault(message.key, now_s) and message.time_s > 2:
                    ages_ms.append(1000 * (now_s - heard_s))
            elif isinstance(message, rt_sonar.Status) and round(message.time_s) in (2, seconds - 2):
                spent.append(sum(sum(member.cpu_times()[:2]) for member in family(head)))
    load = (spent[1] - spent[0]) / (seconds - 4)
    median, p95 = np.percentile(ages_ms, [50, 95])
    print(
        f"{name}: median {median:.1f} ms, p95 {p95:.1f} ms, {load:.0%} of a core; "
        f"{message.frames / rate_hz:.0f} s read, {message.echoes} echoes, {message.gaps} gaps"
    )


def latency(folder):
    samples = scene(10)
    watch(folder, "ALSA, 500 kHz", samples, 30)
    watch(folder, "ALSA, 500 kHz, with --db", samples, 30, options=("--db", f"{folder}/log.db"))
    slower = soxr.resample(samples, RATE_HZ, 384_000)
    watch(folder, "PortAudio, 384 kHz", slower, 30, 384_000, options=("--backend", "portaudio"))


def array(folder):
    samples, options = on_hydrophones(TETRAHEDRON)
    watch(folder, "a 5 cm tetrahedron among snaps", samples, 30, options=options)


def channels(folder):
    samples = scene(10)
    shifted = np.stack([np.roll(samples, 99_991 * channel) for channel in range(8)], axis=1)
    watch(folder, "eight channels, with --db", shifted, 600, options=("--db", f"{folder}/eight.db"))


def deaf(folder):
    """A million echoes through a pipe, with a subscriber that never reads."""
    samples, echoes, sizes_mib = buzz(), 0, []
    with live(folder, "--stdin", stdin=PIPE) as (head, endpoint, pipe), zmq.Context() as context:
        subscriber = context.socket(zmq.SUB)
        subscriber.subscribe(b"")
        subscriber.connect(endpoint)
        each = sum(isinstance(message, rt_sonar.Echo) for message in rt_sonar.classify(samples, RATE_HZ))
        began = time.perf_counter()
        while echoes < 1_000_000:
            pipe.write(samples.tobytes())
            echoes += each
            sizes_mib.append([member.memory_info().rss / 2**20 for member in family(head)])
        times = len(sizes_mib) * len(samples) / RATE_HZ / (time.perf_counter() - began)
        subscriber.close()
        pipe.close()
    for share in (0.2, 1):
        print(
            f"after {share * echoes:.0f} echoes:",
            np.round(sizes_mib[round(share * len(sizes_mib)) - 1]),
            "MiB",
        )
    print(f"{times:.0f} × real time")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("latency", "array", "channels", "deaf"):
        with tempfile.TemporaryDirectory() as folder:
            {"latency": latency, "array": array, "channels": channels, "deaf": deaf}[name](folder)
