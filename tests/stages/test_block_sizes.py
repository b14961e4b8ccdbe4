"""Results must not depend on where the stream is cut."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sounds import add_clicks, as_blocks, heard, hiss, of, pcm, short_scene, through

from rt_sonar import Confidence, Echo, Gap, Train

FRAMES = 60_000
samples_at = st.integers(0, FRAMES - 1)
cuts = st.lists(samples_at, max_size=30) | st.integers(97, 5000).map(lambda size: range(size, FRAMES, size))
clicks = st.lists(st.tuples(samples_at, st.integers(0, 1), st.integers(10, 55)), max_size=20)
SHORT_TRAINS = {"train_gap": 0.01, "train_limit": 0.03}


def scene(clicks):
    samples = hiss(FRAMES / 500_000, channels=2)
    for sample, column, snr_db in clicks:
        add_clicks(samples, [sample], snr_db, column)
    return samples


@given(clicks, cuts, st.sampled_from([500_000, 384_000]))
def test_every_message_is_the_same(clicks, cuts, rate_hz):
    samples, how = scene(clicks), {"model": "bottles", "rate_hz": rate_hz, **SHORT_TRAINS}
    assert heard(samples, cuts, **how) == heard(samples, **how)


@given(clicks, cuts, st.sampled_from([None, 1]))
def test_active_sonar_is_the_same(clicks, cuts, click_channel):
    samples, how = scene(clicks), {"range": (0, 20), "click_channel": click_channel, **SHORT_TRAINS}
    assert heard(samples, cuts, **how) == heard(samples, **how)


@given(clicks, cuts, st.lists(st.tuples(samples_at, st.integers(1, 3000)), min_size=1, max_size=4))
def test_gaps_are_the_same(clicks, cuts, holes):
    samples = scene(clicks) / np.float32(32768)
    for start, length in holes:
        samples[start : start + length, 0] = np.nan
    whole = through(as_blocks(samples), **SHORT_TRAINS)
    assert through(as_blocks(samples, cuts), **SHORT_TRAINS) == whole
    assert sum(gap.lost_samples for gap in of(Gap, whole)) >= np.isnan(samples).sum()


@given(st.integers(-150, 250), st.integers(100, 600))
def test_echoes_across_a_cut_and_in_the_last_partial_block_are_found(offset, from_the_end):
    at = [30_000, FRAMES - from_the_end]
    results = heard(scene([(sample, 0, 30) for sample in at]), [at[0] + offset, FRAMES - 700])
    assert np.abs(np.array([echo.sample for echo in of(Echo, results)]) - at).max() <= 1
    assert [train.echoes for train in of(Train, results)] == [2]


def test_ratios_carry_over_from_block_to_block():
    samples = np.concatenate(list(short_scene().blocks())).reshape(-1, 1)
    samples = samples + 2.5 * hiss(len(samples) / 500_000)
    whole = heard(samples, model="bottles", criterion=1)
    assert max(message.echoes for message in of(Confidence, whole)) > 1
    assert (
        through(as_blocks(pcm(samples), range(1500, len(samples), 1500)), model="bottles", criterion=1)
        == whole
    )
