"""Each figure of the report equals the truth of a simulated deployment, worked out the slow way."""

import csv
from collections import Counter, defaultdict
from contextlib import closing
from datetime import UTC, datetime
from itertools import groupby
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import soundfile
from commands import configured, run_here
from sounds import HISS, RATE_HZ, add_clicks, hiss, pcm

from rt_sonar.events.messages import (
    Background,
    Closed,
    Decision,
    Echo,
    Gap,
    Opened,
    Train,
    iso_utc,
    unix_s_of,
)
from rt_sonar.report.sun import Position
from rt_sonar.store.corrections import TrainId, review
from rt_sonar.store.writer import LogWriter

START = round(unix_s_of("2024-10-26T20:17:13Z"))  # Summer time ends five hours later in Europe.
PLACE = Position(56.1, -2.5)
# Each file's start, length, pause and dead time, in seconds. Some adjoin, and some overlap.
FILES = [
    (0, 14_400, range(3000, 3700), range(0)),
    (14_400, 10_800, range(0), range(600, 4800)),
    (24_000, 2400, range(0), range(0)),
    (40_000, 3600, range(0), range(3600)),
    (90_000, 21_600, range(21_000, 21_600), range(0)),
]
VERDICTS = [("decided", "porpoise")] * 4 + [
    ("decided", "noise"),
    ("undecided", "porpoise"),
    ("unknown", None),
]


class Heard(NamedTuple):
    start: float
    end: float
    said: str
    reviewed: str | None
    buzz: bool
    level_db: float

    @property
    def label(self):
        return {"unknown": "(unknown)", None: self.said}.get(self.reviewed, self.reviewed)


class Truth:
    """Simulates a deployment's messages, and keeps what happened second by second."""

    def __init__(self, db):
        self.rng, self.trains, self.reviews = np.random.default_rng(5), [], defaultdict(list)
        self.recorded, self.listened, self.noise, self.strays = set(), set(), [], []
        with closing(LogWriter(db, "run", configured(model="porpoise", sensitivity=-170, gain=10))) as log:
            for number, file in enumerate(FILES, 1):
                log.store(list(self.file(number, *file)))
        for label, trains in self.reviews.items():
            review(db, trains, label)

    def file(self, number, start, length, pause, dead):
        name, start, rng = f"{number}.wav", START + start, self.rng
        live = [s for s in range(length) if s not in pause and s not in dead]
        self.recorded.update(range(start, start + length))
        self.listened.update(start + s for s in live)
        yield Opened(
            name, "sound", RATE_HZ, 1, utc=iso_utc(start), model="porpoise", labels=("noise", "porpoise")
        )
        if pause:
            yield Gap(
                name, pause.start * RATE_HZ, iso_utc(start + pause.start), len(pause) * RATE_HZ, "paused"
            )
        for s in (s for s in range(0, length, 60) if s not in pause):
            noise = {} if s in dead else {"1": round(rng.uniform(-90, -70), 1)}
            self.noise += [(start + s, level + 160) for level in noise.values()]
            yield Background(name, s, iso_utc(start + s), 60, noise)
        for s in rng.choice(live, len(live) // 200).tolist() if live else ():
            self.strays.append(start + s)
            yield Echo(name, 1, None, s * RATE_HZ, s, iso_utc(start + s))
        for train, s in enumerate(rng.choice(live, len(live) // 150).tolist() if live else ()):
            (outcome, label), length_s = VERDICTS[rng.integers(len(VERDICTS))], rng.integers(0, 20) / 4
            buzz, level_dbfs, utc = (
                bool(rng.random() < 0.2),
                round(rng.uniform(-60, -20), 1),
                iso_utc(start + s),
            )
            yield Decision(name, 1, train, s * RATE_HZ, s, utc, 3, outcome, label, 0.97, "porpoise")
            yield Train(name, 1, train, s, s + length_s, utc, 9, peak_to_peak_dbfs=level_dbfs, buzz=buzz)
            if reviewed := [*[None] * 12, "porpoise", "porpoise", "dolphin", "unknown"][rng.integers(16)]:
                self.reviews[reviewed].append(TrainId(number, 1, train))
            said = label if outcome == "decided" else f"({outcome})"
            self.trains.append(Heard(start + s, start + s + length_s, said, reviewed, buzz, level_dbfs + 160))
        if number != 2:  # That one's run was killed.
            yield Closed(name, length * RATE_HZ, length)

    def of(self, label):
        return sorted((t for t in self.trains if label in (t.label, "(any train)")), key=lambda t: t.start)

    def encounters(self, label):
        found = []
        for train in self.of(label):
            if not found or train.start - max(t.end for t in found[-1]) > 600:
                found.append([])
            found[-1].append(train)
        return found


def minutes_of(trains):
    return {minute for t in trains for minute in range(int(t.start // 60), int(t.end // 60) + 1)}


def tables_in(folder):
    def typed(cell):
        try:
            return unix_s_of(cell) if cell.endswith("Z") else float(cell)
        except ValueError:
            return cell or None

    return {
        path.stem: [
            {name: typed(cell) for name, cell in row.items()}
            for row in csv.DictReader(path.read_text().splitlines())
        ]
        for path in folder.iterdir()
    }


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    truth = Truth(db := tmp_path_factory.mktemp("truth") / "log.db")
    truth.db = db
    return truth


@pytest.fixture(scope="module", params=["Europe/Oslo", "Asia/Kathmandu"])
def zone(request):
    return ZoneInfo(request.param)


@pytest.fixture(scope="module")
def tables(truth, zone):
    folder = truth.db.parent
    run_here(
        "report",
        truth.db,
        "-o",
        folder / "r.html",
        "--tables",
        folder / "t",
        "--timezone",
        zone,
        "--position",
        "56.1,-2.5",
    )
    return tables_in(folder / "t")


@pytest.fixture(scope="module")
def periods(zone):
    """For each table of periods, its first column and the function that gives that for a minute."""

    def local(minute):
        return datetime.fromtimestamp(minute * 60, UTC).astimezone(zone)

    return {
        "ten_minutes": ("start_utc", lambda minute: 60 * (minute - local(minute).minute % 10)),
        "hours": ("start_utc", lambda minute: 60 * (minute - local(minute).minute)),
        "days": ("date", lambda minute: str(local(minute).date())),
        "diel": ("hour_of_day", lambda minute: local(minute).hour),
        "daylight": (
            "light",
            lambda minute: "day" if PLACE.sun_over_horizon_deg(minute * 60 + 30) > 0 else "night",
        ),
    }


def test_the_effort_and_its_holes(truth, tables):
    first, last = min(truth.recorded), max(truth.recorded) + 1
    assert columns(tables["effort"], "start_utc", "end_utc", "recorded_minutes", "listened_minutes") == [
        (first, last, round(len(truth.recorded) / 60, 3), round(len(truth.listened) / 60, 3))
    ]
    states = groupby(range(first, last), lambda s: (s in truth.listened, s in truth.recorded))
    assert columns(tables["holes"], "start_utc", "duration_s", "cause") == [
        (next(seconds), 1 + len(list(seconds)), "paused, lost or dead" if recorded else "no recording")
        for (listened, recorded), seconds in states
        if not listened
    ]


def test_the_minutes_in_each_period(truth, tables, periods):
    listened_s = Counter(s // 60 for s in truth.listened)
    for name, (key, period_of) in periods.items():
        expected = {
            "minutes": listened_s.keys() | minutes_of(truth.trains),
            "dpm_porpoise": minutes_of(truth.of("porpoise")),
            "dpm_dolphin": minutes_of(truth.of("dolphin")),
            "undecided_minutes": minutes_of(truth.of("(undecided)")),
            "unknown_minutes": minutes_of(truth.of("(unknown)")),
            "buzz_dpm_porpoise": minutes_of(t for t in truth.of("porpoise") if t.buzz),
        }
        for column, minutes in expected.items():
            assert Counter(dict(columns(tables[name], key, column))) == Counter(map(period_of, minutes)), (
                column
            )
        seconds = Counter()
        for minute, count in listened_s.items():
            seconds[period_of(minute)] += count
        assert Counter({row[key]: round(60 * row["listened_minutes"]) for row in tables[name]}) == seconds


def test_the_summary(truth, tables, periods):
    assert len(tables["summary"]) == 6
    all_minutes = {s // 60 for s in truth.listened} | minutes_of(truth.trains)
    for row in tables["summary"]:
        trains = truth.of(label := row["label"])
        positive, buzzing = minutes_of(trains), minutes_of(t for t in trains if t.buzz)
        assert row == {
            "label": label,
            "trains": len(trains),
            "positive_minutes": len(positive),
            "positive_percent": round(100 * len(positive) / len(all_minutes), 3),
            **{
                f"positive_{name}": len(set(map(periods[name][1], positive)))
                for name in ("ten_minutes", "hours", "days")
            },
            "buzz_minutes": len(buzzing),
            "buzz_percent": round(100 * len(buzzing) / len(positive), 3),
            "encounters": len(truth.encounters(label)),
            "model_positive_minutes": len(
                minutes_of(t for t in truth.trains if label in (t.said, "(any train)"))
            ),
        }


def test_the_encounters(truth, tables):
    names = (
        "start_utc",
        "label",
        "end_utc",
        "trains",
        "buzz_trains",
        "reviewed_trains",
        "peak_to_peak_db_re_1upa",
    )
    assert columns(tables["encounters"], *names) == sorted(
        (
            *(trains[0].start, label, max(t.end for t in trains), len(trains), sum(t.buzz for t in trains)),
            *(sum(bool(t.reviewed) for t in trains), round(max(t.level_db for t in trains), 2)),
        )
        for label in ("dolphin", "noise", "porpoise")
        for trains in truth.encounters(label)
    )


def test_noise_and_strays(truth, tables, periods):
    hour_of, noise = periods["hours"][1], defaultdict(list)
    for second, level_db in truth.noise:
        noise[hour_of(second // 60)].append(level_db)
    strays = Counter(hour_of(second // 60) for second in truth.strays)
    listened_s = Counter(hour_of(second // 60) for second in truth.listened)
    assert columns(tables["conditions"], "start_utc", "noise_db_re_1upa", "strays_per_minute") == [
        (hour, pytest.approx(median(levels)), pytest.approx(60 * strays[hour] / listened_s[hour], abs=1e-3))
        for hour, levels in sorted(noise.items())
    ]


def test_the_review(truth, tables):
    assert len(tables["review"]) == 4
    for row in tables["review"]:
        trains = [t for t in truth.trains if t.said == row["model"]]
        reviewed = [t for t in trains if t.reviewed]
        agreed = None if row["model"] == "(undecided)" else sum(t.label == t.said for t in reviewed)
        assert (row["trains"], row["reviewed"], row["agreed"]) == (len(trains), len(reviewed), agreed)
    assert {(row["model"], row["reviewer"]): row["trains"] for row in tables["corrections"]} == Counter(
        (t.said, t.reviewed) for t in truth.trains if t.label != t.said
    )


def test_a_part_of_the_deployment_agrees_with_the_export_of_minutes(truth, tmp_path):
    part = "--since", "2024-10-26T22:00", "--until", "2024-10-27T01:00"
    run_here("report", truth.db, "-o", tmp_path / "r.html", "--tables", tmp_path / "t", *part)
    run_here("export", truth.db, "--format", "csv", "--minutes", tmp_path / "t/minutes.csv")
    tables = tables_in(tmp_path / "t")
    names = "listened_minutes", "dpm_porpoise", "dpm_dolphin", "undecided_minutes", "any_train_minutes"
    assert columns(tables["hours"], "start_utc", *names) == columns(
        tables["minutes"][2:5], "hour_utc", *names
    )
    assert len(tables["conditions"]) == 3


def test_from_the_sound_itself(tmp_path):
    """Two trains, the second a buzz in the next minute; then a dead second; and a file of zeros."""
    samples = add_clicks(hiss(4), [*range(100_000, 400_000, 25_000), *range(1_100_000, 1_160_000, 2000)], 40)
    samples[3 * RATE_HZ :] = 0
    soundfile.write(tmp_path / "a_20240601_115958.wav", pcm(samples), RATE_HZ)
    soundfile.write(tmp_path / "a_20240601_130000.wav", pcm(0 * samples[:RATE_HZ]), RATE_HZ)
    run_here(
        "classify", tmp_path, "--model", "none", "--db", db := tmp_path / "log.db", "-o", tmp_path / "o.txt"
    )
    run_here("report", db, "-o", tmp_path / "r.html", "--tables", tmp_path / "t")
    tables = tables_in(tmp_path / "t")
    assert columns(tables["hours"], "listened_minutes", "any_train_minutes", "any_train_buzz_minutes") == [
        (0.033, 1, 0),
        (0.017, 1, 1),
    ]
    assert columns(tables["encounters"], "trains", "buzz_trains") == [(2, 1)]
    assert [row["duration_s"] for row in tables["holes"]] == [1, 3598, 1]
    noise_dbfs = 20 * np.log10(HISS / 2**15) + 10 * np.log10(130 / 250)
    assert [row["noise_dbfs"] for row in tables["conditions"]] == [pytest.approx(noise_dbfs, abs=0.7)]


def test_files_that_adjoin_give_the_tables_of_one_long_file(tmp_path):
    """A buzz runs through the first join, and the sound is dead across the second."""
    samples = pcm(add_clicks(hiss(6), [*range(950_000, 1_050_000, 2000), 2_700_000], 40))
    samples[3 * RATE_HZ : 5 * RATE_HZ] = 0
    found = []
    for length_s in (6, 2):
        (folder := tmp_path / str(length_s)).mkdir()
        for s in range(0, 6, length_s):
            part = samples[s * RATE_HZ : (s + length_s) * RATE_HZ]
            soundfile.write(folder / f"a_20240601_12000{s}.wav", part, RATE_HZ)
        run_here("classify", folder, "--model", "none", "--db", folder / "log.db", "-o", folder / "o.txt")
        run_here("report", folder / "log.db", "-o", folder / "r.html", "--tables", folder / "t")
        found.append(tables_in(folder / "t"))
        (conditions,) = found[-1].pop("conditions")
        assert conditions["strays"] == 1
    assert found[0] == found[1]
    assert columns(found[1]["encounters"], "trains", "buzz_trains") == [(1, 1)]
    assert columns(found[1]["holes"], "duration_s") == [(2,)]
