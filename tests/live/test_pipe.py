import os
import subprocess
import threading
import time

import numpy as np
import pytest
from adc import packed
from capturing import capturing
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.internal import Block, Source
from rt_sonar.events.messages import Gap, iso_utc
from rt_sonar.sources.live.stream import decode

NOISE = np.random.default_rng(0).integers(-(2**31), 2**31, (300_000, 3), np.int32)
ENCODED = {
    "s16le": ((NOISE >> 16).astype(np.int16), 16, 2.0**-15),
    "s24le": (NOISE & -256, 24, 2.0**-23),
    "s32le": (NOISE, 32, 2.0**-31),
    "f32le": ((NOISE / 2**31).astype(np.float32), 32, 2**-24),
}


def send(run, raw):
    run.process.stdin.write(raw)
    run.process.stdin.flush()


def send_all(run, raw):
    """In pieces that cut frames."""

    def write():
        with run.process.stdin:
            for start in range(0, len(raw), 40_001):
                send(run, raw[start : start + 40_001])

    threading.Thread(target=write, daemon=True).start()


@given(st.lists(st.integers(-(2**23), 2**23 - 1)))
def test_24_bits_are_widened(values):
    raw = b"".join(value.to_bytes(3, "little", signed=True) for value in values)
    assert decode(raw, "s24le", 1)[:, 0].tolist() == [value * 256 for value in values]


@pytest.mark.parametrize("encoding", ENCODED)
def test_a_writer_that_runs_ahead_loses_nothing(encoding):
    samples, bits, resolution = ENCODED[encoding]
    with capturing(stdin=subprocess.PIPE, encoding=encoding, channels=3) as run:
        send_all(run, packed(samples, bits))
        run.finish()
    np.testing.assert_array_equal(run.samples(), samples, strict=True)
    assert run.items[0].source == Source("stdin", 500_000, 3, resolution, live=True)
    assert (run.all(Gap), run.stderr) == ([], "")
    run.assert_all_accounted_for()


def test_frames_come_and_an_idle_pipe_stays_put():
    before = time.time()
    with capturing(stdin=subprocess.PIPE) as run:
        send(run, bytes(21))
        block = run.frames()
        assert len(block.samples) == 10
        assert before < block.unix_s < time.time()
        idle = [run.until(lambda _: True) for _ in range(3)]
        assert [(block.sample, block.samples.shape) for block in idle] == [(10, (0, 1))] * 3
        closed = run.stop()
    assert closed.frames == 10


@pytest.mark.parametrize("length_s", [3, 30])
def test_a_writer_that_runs_ahead_of_the_clock_is_timed_by_its_samples(length_s):
    with capturing(stdin=subprocess.PIPE, rate=48_000) as run:
        send_all(run, bytes(2 * 48_000 * length_s))
        run.finish()
    origins_s = [block.unix_s_at(0) for block in run.all(Block) if len(block.samples)]
    assert np.ptp(origins_s) < 1e-5


def test_a_last_partial_frame_is_reported():
    with capturing(stdin=subprocess.PIPE, channels=2) as run:
        send_all(run, bytes(403))
        assert run.finish().frames == 100
    assert "3 bytes into a frame of 4" in run.stderr


def test_a_file_is_read_up_to_the_duration_and_timed_from_start(tmp_path):
    (tmp_path / "raw").write_bytes(bytes(2_000_000))
    when = {"start": "2024-06-01 14:00", "timezone": "Europe/Oslo"}
    with (tmp_path / "raw").open() as file, capturing(stdin=file, duration=0.6, **when) as run:
        closed = run.finish()
    assert (closed.frames, iso_utc(run.items[0].unix_s)) == (300_000, "2024-06-01T12:00:00.000000Z")
    assert [block.unix_s - 1_717_243_200 for block in run.all(Block)] == [0, 0.25, 0.5]


def test_a_restart_skips_the_time_lost():
    with capturing(stdin=subprocess.PIPE, resume=(1000, time.time() - 2)) as run:
        send_all(run, bytes(200))
        run.finish()
    assert run.items[0].reason == "capture restarted"
    assert run.items[0].lost_samples >= 1_000_000
    run.assert_all_accounted_for(since=1000)


def test_a_restart_with_a_start_time_does_not_leap_to_today():
    with capturing(stdin=subprocess.PIPE, start="2024-06-01", resume=(500_000, 1_717_200_001.0)) as run:
        send_all(run, bytes(200))
        block = run.frames()
    assert run.items[0].lost_samples is None
    assert (block.sample, block.unix_s) == (500_000, 1_717_200_001.0)


def test_a_wav_file_is_refused():
    with capturing(stdin=subprocess.PIPE) as run:
        send_all(run, b"RIFF\xff\xff\xff\xffWAVEfmt " + bytes(100))
        error = run.finish()
    assert isinstance(error, InputError)
    assert "WAV" in str(error)


def test_a_terminal_is_refused():
    ends = os.openpty()
    with capturing(stdin=ends[1]) as run:
        assert isinstance(run.finish(), UsageError)
    for end in ends:
        os.close(end)
