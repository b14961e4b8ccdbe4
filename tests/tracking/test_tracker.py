"""What the tracker promises of any pulses at all, tested on made-up columns."""

from collections import defaultdict

import numpy as np
import pytest

from rt_sonar.dsp.measures import SHAPE_BINS, SHAPE_SCALE
from rt_sonar.dsp.pulses import FOREVER
from rt_sonar.events.internal import STRAY
from rt_sonar.tracking.tracker import Tracker

RATE_HZ = 500_000


def some_intervals(rng, gap):
    """The intervals of one source, in samples."""
    count = int(
        rng.choice([1, 2, 3, 5, 12, 40, 140, 300, 600], p=[0.1] * 3 + [0.2] * 2 + [0.15] + [0.05] * 3)
    )
    pace = gap * 10 ** rng.uniform(-3, 0)
    match rng.integers(7):
        case 0:  # snaps
            return rng.exponential(pace, count)
        case 1:  # several pulses at one sample
            return pace * rng.integers(2, size=count)
        case 2:  # buzzes between pauses of about the gap
            return np.where(rng.random(count) < 0.06, gap * rng.choice([0.5, 1, 1.001, 3], count), gap / 200)
        case 3:  # a glide
            return np.geomspace(pace, gap * 10 ** rng.uniform(-3, 0.2), count)
        case 4:  # as slow as a train can be
            return gap + rng.integers(-2, 2, min(count, 40))
        case 5:  # a beat with missed pulses
            return pace * rng.geometric(0.8, count)
    return pace * rng.normal(1, 0.02, count)


def some_pulses(rng, gap):
    """Columns of a few sources that follow or overlap each other, some with bounces."""
    sources, start = [], 0
    for _ in range(rng.integers(1, 7)):
        samples = start + np.cumsum(some_intervals(rng, gap))
        start = rng.choice([start, samples[-1], rng.uniform(start, samples[-1] + 2 * gap)])
        count, looks = len(samples), rng.random((2, SHAPE_BINS)) ** 4
        shapes = looks + rng.choice([0, 0.05, 0.3, 9]) * rng.random((count, 2, SHAPE_BINS)) ** 4
        source = {
            "sample": np.rint(samples).astype(np.int64),
            "level_db": rng.normal(rng.uniform(15, 45), rng.choice([0, 1, 8]), count),
            "shape": np.rint(SHAPE_SCALE * shapes / np.linalg.norm(shapes, axis=2, keepdims=True)).astype(
                "f4"
            ),
            "range_m": rng.normal(rng.uniform(1, 9), 0.05, count),
            "bearing_deg": rng.normal(rng.choice([10, 200, np.nan]), 2, count),
            "elevation_deg": np.full(count, np.nan),
        }
        sources.append(source)
        if rng.random() < 0.3:
            delay = int(gap * rng.uniform(0, 0.04))
            sources.append(source | {"sample": source["sample"] + delay, "level_db": source["level_db"] - 5})
    extra = [[], [], ["range_m"], ["bearing_deg", "elevation_deg"]][rng.integers(4)]
    order = np.concatenate([source["sample"] for source in sources]).argsort(kind="stable")
    names = ["sample", "level_db", "shape", *extra]
    return {name: np.concatenate([source[name] for source in sources])[order] for name in names}


def tracked(pulses, gap, limit, cuts):
    """The released rows and the trains' ends, when the pulses are pushed up to each of these samples."""
    tracker = Tracker(RATE_HZ, gap / RATE_HZ, limit / RATE_HZ, ranged="range_m" in pulses)
    rows, ends, first, before = [], [], 0, 0
    for settled in [*cuts, FOREVER]:
        stop = int(pulses["sample"].searchsorted(settled))
        batch = {name: column[first:stop] for name, column in pulses.items() if first < stop}
        first_held = tracker.first_held
        released = tracker.push(batch, settled)
        assert (released.pulse >= first_held).all()
        assert all(before <= at < settled for at in released.at.tolist()), "released in the wrong push"
        ends += [end._replace(row=len(rows) + end.row, interval=str(end.interval)) for end in released.ends]
        rows += np.transpose(released[:5]).tolist()
        first, before = stop, settled
    return rows, ends


# The last seeds give a chain of bounces whose clicks are more than a train gap apart.
@pytest.mark.parametrize("seed", [*range(50), 140, 197, 204])
def test_any_pulses_at_any_cuts(seed):
    rng = np.random.default_rng(seed)
    gap = int(rng.choice([500, 25_000, 250_000, 5_000_000]))
    limit = int(gap * rng.choice([0.1, 1, 10, 1000]))
    pulses = some_pulses(rng, gap)
    samples = pulses["sample"]
    rows, ends = tracked(pulses, gap, limit, [])

    assert sorted(row[0] for row in rows) == list(range(len(samples)))
    assert all(0 <= at - samples[pulse] <= 4 * gap for pulse, *_, at in rows)
    assert (np.diff([at for *_, at in rows]) >= 0).all()

    trains = defaultdict(list)
    for row, (pulse, train, position, interval, _) in enumerate(rows):
        trains[train].append((row, pulse, position, interval))
    trains.pop(STRAY, None)
    assert list(trains) == sorted(end.train for end in ends) == list(range(len(ends)))
    for end in ends:
        places, own, positions, intervals = np.transpose(trains[end.train])
        assert (np.diff(own) > 0).all()
        assert positions.tolist() == list(range(end.echoes))
        assert intervals.tolist() == [0, *np.diff(samples[own])]
        assert intervals.max() <= gap
        assert (end.first_sample, end.last_sample) == (samples[own[0]], samples[own[-1]])
        assert end.last_sample - end.first_sample <= limit
        assert places[-1] < end.row

    for count in (3, 100):
        cuts = rng.choice(samples, count) + rng.choice([0, 1, gap, gap + 1, 2 * gap], count)
        assert tracked(pulses, gap, limit, sorted(cuts.tolist())) == (rows, ends)


@pytest.mark.parametrize("place", [3, 8])
def test_another_sources_pulse_on_the_beat_does_not_lead_a_train_astray(place):
    """It comes just before the train's own pulse, as the train begins or once it is known."""
    own = 15_000 * np.arange(1, 13)
    samples = np.insert(own + 600 * (np.arange(12) == place), place, own[place])
    shapes = np.zeros((13, 2, SHAPE_BINS), np.float32)
    shapes[:, :, 0] = SHAPE_SCALE
    shapes[place, 0, :2] = 254, 31
    shapes[place, 1, :2] = 252, 45
    strays = np.zeros((1, 2, SHAPE_BINS), np.float32)
    strays[:, :, 20] = SHAPE_SCALE
    # A stray just before it keeps the train from being taken for one that is heard alone.
    pulses = {
        "sample": np.insert(samples, place, own[place] - 4000),
        "level_db": np.full(14, 30.0),
        "shape": np.insert(shapes, place, strays, axis=0),
    }
    rows, _ = tracked(pulses, 250_000, 2_500_000, [])
    assert [pulse for pulse, train, *_ in rows if train == STRAY] == [place, place + 1]


def steady_train(count, odd):
    """The samples and the released rows of pulses on a beat, of which one looks unlike the others."""
    samples, shapes = 15_000 * np.arange(1, count + 1), np.zeros((count, 2, SHAPE_BINS), np.float32)
    shapes[:, :, 0] = SHAPE_SCALE
    shapes[odd, :, :2] = 237, 97
    pulses = {"sample": samples, "level_db": np.full(count, 30.0), "shape": shapes}
    return samples, tracked(pulses, 250_000, 2_500_000, [])[0]


def test_an_odd_echo_on_the_beat_does_not_wait_in_quiet_water():
    samples, rows = steady_train(12, odd=8)
    assert [(train, at) for _, train, *_, at in rows[4:]] == [(0, sample) for sample in samples[4:]]


def test_five_pulses_on_a_beat_begin_a_train_however_they_vary():
    samples, rows = steady_train(8, odd=2)
    assert [(train, at) for _, train, *_, at in rows[:5]] == [(0, samples[4])] * 5


def test_a_bounce_halfway_between_clicks_does_not_double_the_pace():
    clicks = np.cumsum([9000, 9400, 8800, 9200] * 4)
    shapes = np.zeros((32, 2, SHAPE_BINS), np.float32)
    shapes[:, :, 0] = SHAPE_SCALE
    samples = np.column_stack([clicks, clicks + 4000]).ravel()
    pulses = {"sample": samples, "level_db": np.tile([30.0, 24.0], 16), "shape": shapes}
    rows, _ = tracked(pulses, 250_000, 2_500_000, [])
    assert sorted(pulse for pulse, train, *_ in rows if train != STRAY) == list(range(0, 32, 2))


def test_a_slow_train_outlasts_hundreds_of_other_pulses():
    slow, buzz = np.arange(6) * 100_000, 510_000 + np.arange(900) * 250
    shapes = np.zeros((906, 2, SHAPE_BINS), np.float32)
    shapes[:6, :, 3] = shapes[6:, :, 30] = SHAPE_SCALE
    pulses = {"sample": np.concatenate([slow, buzz]), "level_db": np.full(906, 30.0), "shape": shapes}
    _, ends = tracked(pulses, 250_000, 2_500_000, range(0, 800_000, 1500))
    assert [end.echoes for end in ends] == [6, 900]
