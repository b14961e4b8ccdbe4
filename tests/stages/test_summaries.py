"""What is summed up: each train's measures, and each minute's noise."""

from itertools import groupby
from statistics import median

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from sounds import HISS, RATE_HZ, add_clicks, as_blocks, gabor, heard, hiss, of, pcm

from rt_sonar.events.messages import Background, Closed, Echo, Train
from rt_sonar.outputs.effort import Effort
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Analysis
from rt_sonar.stages.train_summaries import GREATEST, MEDIANS


def test_a_train_has_its_echoes_greatest_levels_and_median_frequencies():
    samples = hiss(0.4, channels=2)
    for n in range(12):
        add_clicks(samples, [20_000 + n * 15_000], 40 + n / 2, centre_hz=110e3 + n * 500)
    add_clicks(samples, range(21_000, 150_000, 2000), 35, column=1, centre_hz=130e3)
    results = heard(samples, range(0, len(samples), 30_000), sensitivity=-170)
    slow, quick = sorted(of(Train, results), key=lambda train: train.channel)
    for train in (slow, quick):
        echoes = [echo for echo in of(Echo, results) if echo.key == train.key]
        for names, summary in ((MEDIANS, median), (GREATEST, max)):
            for name in names:
                assert getattr(train, name) == pytest.approx(summary(getattr(echo, name) for echo in echoes))
    assert (slow.buzz, quick.buzz) == (False, True)
    click = HISS * 10 ** (45.5 / 20) * gabor(np.arange(-50, 50) / RATE_HZ, 115.5e3) / 2**15
    assert slow.peak_to_peak_db_re_1upa == pytest.approx(170 + 20 * np.log10(np.ptp(click)), abs=0.2)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([4900, 4900, 5100]), min_size=6, max_size=12))
def test_a_buzz_is_five_intervals_in_a_row_under_10_ms(intervals):
    results = heard(add_clicks(hiss(0.2), 10_000 + np.cumsum([0, *intervals]), 40), [40_000])
    longest = max([len(list(run)) for interval, run in groupby(intervals) if interval < 5000], default=0)
    assert [train.buzz for train in of(Train, results)] == [longest >= 5]


def backgrounds(blocks):
    pipeline = Pipeline.prepare(Analysis(model="none", band=(1000, 3000)), with_background=True)
    batches = pipeline.analyse([*blocks, Closed("test")])
    return of(Background, [message for batch in batches for message in batch.messages])


@pytest.mark.parametrize("block", [10**9, 2999])
def test_noise_is_the_bands_level_and_dead_seconds_are_no_effort(block):
    rate_hz = 8000
    samples = hiss(130, channels=2, rate_hz=rate_hz)
    samples[60 * rate_hz :] *= 10
    samples[100 * rate_hz : 120 * rate_hz, 0] = 0
    samples[110 * rate_hz :, 1] = 77
    found = backgrounds(as_blocks(pcm(samples), range(0, len(samples), block), rate_hz))
    level_db = 20 * np.log10(HISS / 2**15) + 10 * np.log10(2000 / 4000)
    quiet, loud = pytest.approx(level_db, abs=0.4), pytest.approx(level_db + 20, abs=0.4)
    assert [(each.time_s, each.duration_s, each.noise_dbfs) for each in found] == [
        (0, 60, {"1": quiet, "2": quiet}),
        (60, 40, {"1": loud, "2": loud}),
        (100, 10, {"2": loud}),
        (110, 10, {}),
        (120, 10, {"1": loud}),
    ]
    effort = Effort()
    for each in found:
        effort.take(each)
    assert effort.spans(130) == [(1.7e9, 1.7e9 + 110), (1.7e9 + 120, 1.7e9 + 130)]


def test_a_step_of_the_clock_begins_a_new_background():
    blocks = as_blocks(pcm(hiss(6, rate_hz=8000)), [16_000], 8000, live=True)
    found = backgrounds([blocks[0], replace(blocks[1], unix_s=blocks[1].unix_s - 7200)])
    assert [(each.utc[11:19], each.duration_s) for each in found] == [("22:13:20", 2), ("20:13:22", 4)]
