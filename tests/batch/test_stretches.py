"""Files that adjoin give what their whole sound gives, however the work is divided."""

import csv
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from commands import configured, messages, run
from hypothesis import given, settings
from hypothesis import strategies as st
from recorders import START_S, harp, pgdf, pgdf_click
from sounds import add_clicks, hiss, of, pcm, pipeline

from rt_sonar import classify
from rt_sonar.batch.classify import classify_files
from rt_sonar.events.messages import Closed, Echo, Gap, Opened, Train, unix_s_of
from rt_sonar.sources import stretches

RATE_HZ = 500_000
BRISK = {"model": "none", "train_gap": 0.02, "train_limit": 0.2}
NOISE = hiss(4)


@pytest.fixture
def short_legs(monkeypatch):
    monkeypatch.setattr(stretches, "LEG_MARGINS", 1)


def name(time_s, series="PAM", suffix="wav"):
    at = datetime.fromtimestamp(START_S + time_s, UTC)
    return f"{series}_{at:%Y%m%d_%H%M%S}_{round(at.microsecond / 1000):03}.{suffix}"


def cut(folder, sound, cuts_ms, series="PAM"):
    for first, stop in pairwise([0, *sorted(cuts_ms), len(sound) // 500]):
        soundfile.write(folder / name(first / 1000, series), sound[500 * first : 500 * stop], RATE_HZ)
    return folder


def bursts(starts_ms, clicks=30):
    return (500 * np.asarray(starts_ms)[:, None] + 2000 * np.arange(clicks)).ravel()


def outline(stream):
    """Each train's samples through the stretch, and each stray's. It also checks the messages' order."""
    trains, numbered = [], {}
    for message in stream:
        if isinstance(message, Opened):
            opened, offset = message, round((unix_s_of(message.utc) - START_S) * 1000) * 500
        elif isinstance(message, Echo):
            assert message.source == opened.source
            own = numbered.setdefault(message.key, []) if message.train is not None else []
            own.append(offset + message.sample)
            trains += [own] * (message.train is None)
        elif isinstance(message, Train):
            trains.append(own := numbered.pop(message.key))
            assert (message.echoes, round(message.start_s * RATE_HZ)) == (len(own), own[0] - offset)
        elif isinstance(message, Closed):
            assert (message.source, numbered) == (opened.source, {})
    assert not of(Gap, stream)
    return sorted(trains)


def whole(sound):
    return outline(list(classify(sound, RATE_HZ, start="2024-06-01 14:05:05", **BRISK)))


SPARSE = pcm(add_clicks(NOISE.copy(), bursts(range(100, 3800, 190)), 30))


@settings(max_examples=6)
@given(st.sets(st.integers(1, 3999) | st.integers(10, 380).map(lambda n: 10 * n), min_size=2, max_size=12))
def test_no_click_is_lost_and_no_train_is_cut(tmp_path_factory, cuts_ms):
    folder = cut(tmp_path_factory.mktemp("sea"), SPARSE, cuts_ms)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stretches, "LEG_MARGINS", 1)
        assert outline(list(classify(folder, **BRISK))) == whole(SPARSE)


@pytest.mark.parametrize("seed", range(2))
def test_each_pulse_of_endless_clicking_among_snaps_comes_once(tmp_path, short_legs, seed):
    rng = np.random.default_rng(seed)
    sound = add_clicks(NOISE.copy(), np.arange(3000, 1_990_000, 2100), 30)
    add_clicks(sound, np.arange(9000, 1_990_000, 3700), 24, centre_hz=140e3)
    sound = pcm(add_clicks(sound, rng.integers(0, len(sound), 200), 20, centre_hz=60e3))
    cut(tmp_path, sound, rng.choice(3999, 9, replace=False) + 1)
    assert len(pipeline(**BRISK).legs(sorted(tmp_path.iterdir()))) > 2
    parted = outline(list(classify(tmp_path, **BRISK)))
    assert sorted(np.concatenate(parted)) == sorted(np.concatenate(whole(sound)))


def test_an_echo_past_its_trains_file_names_the_file_that_holds_it(tmp_path):
    stream = list(classify(cut(tmp_path, SPARSE[:140_000], [150]), **BRISK))
    first, second = (str(tmp_path / name(time_s)) for time_s in (0, 0.15))
    places = [(echo.source, echo.sample, echo.file, echo.file_sample) for echo in of(Echo, stream)]
    assert places[12:14] == [(first, 74_000, None, None), (first, 76_000, second, 1000)]
    assert [(end.source, end.frames) for end in of(Closed, stream)] == [(first, 75_000), (second, 65_000)]


@pytest.mark.parametrize(
    ("names", "joined"),
    [
        (["a_20240601_140505.wav", "a_20240601_140507.wav"], [2]),
        (["a_20240601_140505.wav", "a_20240601_140508.wav"], [1, 1]),
        (["a_20240601_140505_000.wav", "a_20240601_140507_020.wav"], [1, 1]),
        (["a_20240601_140505.wav", "b_20240601_140507.wav"], [1, 1]),
        (["r7_20240601_140505.wav", "r8_20240601_140507.wav"], [2]),
        ([f"20240601_14050{second}_ch{n}.wav" for second in (5, 7) for n in (1, 2)], [2, 2]),
        (["1.wav", "2.wav"], [1, 1]),
    ],
)
def test_which_files_adjoin(tmp_path, names, joined):
    for each in names:
        soundfile.write(tmp_path / each, np.zeros(4000), 2000)
    legs = pipeline(model="none").legs([tmp_path / each for each in names])
    assert [len(leg.own) for leg in legs] == joined


def test_a_harps_files_adjoin_around_its_pauses(tmp_path):
    sound = SPARSE[:, 0]
    (tmp_path / "a.x.wav").write_bytes(harp([(START_S - 60, sound[:20_000]), (START_S, sound[:75_000])]))
    (tmp_path / "a.x.wav").rename(tmp_path / "S_240601_140405.x.wav")
    (tmp_path / "S_240601_140505.x.wav").write_bytes(harp([(START_S + 0.15, sound[75_000:140_000])]))
    stream = list(classify(tmp_path, **BRISK))
    assert [(train.echoes, train.paused_s) for train in of(Train, stream)] == [(30, 59.96)]
    assert [of(Echo, stream)[row].file_sample for row in (0, 13)] == [70_000, 1000]


def test_stored_clicks_adjoin_too(tmp_path, short_legs):
    at, waveform = bursts(range(100, 3800, 190)), SPARSE[49_900:50_300].T / 32768
    for first, stop in pairwise([0, 150, 1290, 2620, 4000]):
        own = at[(at >= 500 * first) & (at < 500 * stop)] - 100
        clicks = [pgdf_click(START_S + start / RATE_HZ, start, 1, waveform) for start in own]
        content = pgdf(clicks, (stop - first) / 1000, START_S + first / 1000, 500 * first)
        (tmp_path / name(first / 1000, suffix="pgdf")).write_bytes(content)
    assert outline(list(classify(tmp_path, **BRISK))) == at.reshape(-1, 30).tolist()


def test_a_file_that_fails_does_not_take_its_neighbours_with_it(tmp_path):
    paths, analysis = sorted(cut(tmp_path, SPARSE, [1000, 2000]).iterdir()), pipeline(**BRISK)
    (leg,) = analysis.legs(paths)
    paths[1].unlink()
    stream = [message for batch in analysis.analyse(analysis.read(leg)) for message in batch.messages]
    assert [(end.frames, bool(end.error)) for end in of(Closed, stream)] == [
        (500_000, False), (0, True), (1_000_000, False)
    ]  # fmt: skip
    assert not of(Gap, stream)


def classified(folder, **values):
    chosen = configured(inputs=list(map(str, sorted(folder.glob("*.wav")))), **BRISK, **values)
    return [message for batch in classify_files(chosen, pipeline(**BRISK)) for message in batch.messages]


def test_workers_and_a_resumed_run_give_the_same(tmp_path, short_legs):
    db = str(tmp_path / "log.db")
    last = sorted(cut(tmp_path, SPARSE, range(330, 4000, 330)).glob("*.wav"))[-2:]
    expected = classified(tmp_path, jobs=1)
    assert classified(tmp_path, jobs=2) == expected

    hidden = [path.rename(path.with_suffix(".later")) for path in last]  # The recorder is still at work.
    classified(tmp_path, db=db)
    for path in hidden:
        path.rename(path.with_suffix(".wav"))
    assert classified(tmp_path, db=db) == classified(tmp_path, db=db) == expected
    with closing(sqlite3.connect(db)) as log:
        assert log.execute("SELECT count(*), sum(echoes) FROM current_trains").fetchone() == (20, 600)
        assert log.execute("SELECT count(*) FROM sources WHERE name LIKE '%05_000.wav'").fetchone() == (1,)


def test_selections_in_a_paused_file_are_places_in_the_file(tmp_path):
    sound = SPARSE[:140_000, 0]
    for start_s, each in ((START_S, "a.x.wav"), (START_S + 3600, "b.x.wav")):
        (tmp_path / each).write_bytes(harp([(start_s, sound[:20_000]), (start_s + 60, sound)]))
    table = run("classify", tmp_path, "--model", "none", "--format", "raven").stdout
    rows = list(csv.DictReader(table.splitlines(), delimiter="\t"))
    assert [(row["Begin Time (s)"], row["File Offset (s)"]) for row in rows] == [
        ("0.140000", "0.140000"),
        ("0.460000", "0.140000"),
    ]


def test_a_replay_gives_the_same(tmp_path):
    cut(tmp_path, SPARSE[:500_000], [150, 350])
    assert messages("replay", tmp_path, "--speed", 10) == messages("classify", tmp_path)
