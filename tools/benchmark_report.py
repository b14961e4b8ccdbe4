"""Times `rt-sonar report` on the log of a simulated deployment, and measures its memory.

    python tools/benchmark_report.py [--trains N] [--days N] [--folder FOLDER]

The log is made from messages, without sound: porpoises that come with the night and the tide, a storm, a
change of batteries, a dead morning, and a reviewer who checks one train in a hundred. With a folder, the log
and the report stay there. The manual's picture is the report of `--trains 60000 --days 30`. It needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from rt_sonar.events.messages import Background, Closed, Decision, Echo, Opened, Train, iso_utc, unix_s_of
from rt_sonar.settings import settings_from
from rt_sonar.store.corrections import TrainId, review
from rt_sonar.store.reader import LogReader
from rt_sonar.store.writer import LogWriter

START = unix_s_of("2024-09-10T00:00:00Z")
RATE_HZ = 500_000
FILE_MIN = 360
LABELS = ("noise", "porpoise", "unknown")
VERDICTS = [("decided", "porpoise"), ("decided", "noise"), ("undecided", "porpoise"), ("unknown", None)]


class Sea:
    """What happens in each minute of a deployment."""

    def __init__(self, rng, days, trains):
        self.rng, day = rng, np.arange(days * 1440) / 1440
        storm, tide = np.exp(-(((day / days - 0.7) * days / 1.2) ** 2)), np.sin(2 * np.pi * day / 0.5175) ** 2
        self.night = np.cos(2 * np.pi * day) > 0.1
        self.noise_dbfs = -84 + 3 * tide + 14 * storm + rng.normal(0, 0.7, len(day))
        self.strays = rng.poisson(0.2 + 0.5 * tide**2 + 4 * storm)
        self.dead = abs(day - (days * 0.2 + 0.3)) < 0.2
        self.recorded = abs(day - days * 0.45) > 0.6
        arrivals = rng.random(len(day)) < (0.003 + 0.016 * self.night) * (0.4 + tide) * (1 - 0.9 * storm)
        present = np.zeros(len(day))
        for minute in np.flatnonzero(arrivals):
            present[minute : minute + 1 + round(rng.exponential(18))] = rng.exponential()
        shares = np.array([present, 0.6 * storm * (rng.random(len(day)) < 0.4), present / 8, present / 40]).T
        shares[self.dead | ~np.repeat(self.recorded[::FILE_MIN], FILE_MIN)] = 0
        self.trains = rng.multinomial(trains, shares.ravel() / shares.sum()).reshape(shares.shape)

    def file(self, first):
        """The messages of the file that starts at this minute."""
        origin, number = START + 60 * first, 0
        name = f"site_{iso_utc(origin)[:13]}.wav"
        heard = {
            "low_hz": 70e3,
            "high_hz": 160e3,
            "train_gap_s": 0.5,
            "train_limit_s": 5.0,
            "criterion": 0.96,
        }
        yield Opened(name, "sound", RATE_HZ, 1, utc=iso_utc(origin), model="porpoise", labels=LABELS, **heard)
        for minute in range(first, first + FILE_MIN):
            time_s = 60.0 * (minute - first)
            utc, noise = (
                iso_utc(origin + time_s),
                {} if self.dead[minute] else {"1": self.noise_dbfs[minute].item()},
            )
            yield Background(name, time_s, utc, 60.0, noise)
            yield from (
                [Echo(name, 1, None, round(time_s * RATE_HZ), time_s, utc)] * self.strays[minute] * len(noise)
            )
            for verdict in np.repeat(range(len(VERDICTS)), self.trains[minute]):
                start_s, (outcome, label) = time_s + 58 * self.rng.random(), VERDICTS[verdict]
                key, utc, number = (name, 1, number), iso_utc(origin + start_s), number + 1
                yield Decision(
                    *key, round(start_s * RATE_HZ), start_s, utc, 3, outcome, label, 0.97, "porpoise"
                )
                buzz = not verdict and self.rng.random() < (0.08 if self.night[minute] else 0.02)
                level_dbfs = round(-55 + self.rng.exponential(5), 2)
                yield Train(*key, start_s, start_s + 1.5, utc, 30, peak_to_peak_dbfs=level_dbfs, buzz=buzz)
        yield Closed(name, FILE_MIN * 60 * RATE_HZ, FILE_MIN * 60.0)


def simulate(db, days, trains):
    sea = Sea(rng := np.random.default_rng(1), days, trains)
    with closing(
        LogWriter(db, "simulated", settings_from({"model": "porpoise", "sensitivity": -176}))
    ) as log:
        for first in range(0, days * 1440, FILE_MIN):
            if sea.recorded[first]:
                log.store(list(sea.file(first)))
    with LogReader(db) as log:
        drawn = log.rows("SELECT source_id, channel, train, label FROM decisions WHERE id % 100 = 0")
    said = [label if label and rng.random() < 0.95 else rng.choice(LABELS) for *_, label in drawn]
    for label in LABELS:
        review(db, [TrainId(*row[:3]) for row, own in zip(drawn, said, strict=True) if own == label], label)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trains", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or Path(temporary)
        folder.mkdir(exist_ok=True)
        if not (db := folder / "log.db").exists():
            with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts from its parent's.
                apart.submit(simulate, db, options.days, options.trains).result()
        command = [sys.executable, "-m", "rt_sonar", "report", db, "-o", folder / "report.html"]
        command += [
            "--tables",
            folder / "tables",
            "--position",
            "56.1,-2.5",
            "--title",
            "A simulated deployment",
        ]
        began = time.perf_counter()
        _, status, used = os.wait4(subprocess.Popen(command).pid, 0)
        print(
            f"{options.trains:,} trains in {options.days} days: {time.perf_counter() - began:.1f} s, "
            f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MiB"
        )
        sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main()
