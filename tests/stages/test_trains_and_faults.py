import numpy as np
import pytest
from msgspec.structs import replace
from sounds import RATE_HZ, add_clicks, as_blocks, heard, hiss, of, pcm, pipeline, through

from rt_sonar import Decision, Echo, Gap, Opened, Status, Train
from rt_sonar.events.internal import Echoes
from rt_sonar.events.messages import Closed, unix_s_of
from rt_sonar.settings import Analysis
from rt_sonar.stages.segmenter.segmenter import Segmenter


def clicks_at(seconds, *times_s, **where):
    return add_clicks(hiss(seconds, **where), [round(time_s * RATE_HZ) for time_s in times_s], 30)


def live_blocks(samples, frames=5000):
    return as_blocks(pcm(samples), range(frames, len(samples), frames), live=True)


def pushed(stage, items):
    return [outcome for item in items for outcome in stage.push(item)]


def test_a_pause_ends_a_train_and_channels_have_their_own():
    samples = add_clicks(clicks_at(1.5, 0.1, 0.59, 1.1, 1.2, channels=2), [150_000, 160_000], 30, column=1)
    trains = [(one.channel, one.train, one.echoes) for one in of(Train, heard(samples))]
    assert trains == [(2, 0, 2), (1, 1, 2), (1, 2, 2)]
    assert {echo.channel for echo in of(Echo, heard(samples, channel=(2,)))} == {2}


def test_endless_clicking_is_cut_and_judged_afresh():
    results = heard(clicks_at(1, *np.arange(0.05, 1, 0.1)), train_limit=0.35, model="bottles")
    assert [train.echoes for train in of(Train, results)] == [4, 4, 2]
    assert [decision.train for decision in of(Decision, results)] == [0, 1, 2]


def test_a_train_ends_on_time_though_nothing_follows():
    segmenter = Segmenter(Analysis(), None)
    ended = [
        block
        for block in live_blocks(clicks_at(1, 0.05, 0.1), 1500)
        if any(e.ends for e in segmenter.push(block))
    ]
    assert [block.sample / RATE_HZ for block in ended] == pytest.approx([0.6], abs=0.004)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e30])
def test_bad_samples_are_a_gap_and_poison_nothing(bad):
    samples = (clicks_at(0.4, 0.1, 0.3) + 3000) / np.float32(32768)
    samples[100_000:100_010] = bad
    results = through(as_blocks(samples), model="bottles")
    assert [(gap.sample, gap.lost_samples) for gap in of(Gap, results)] == [(100_000, 10)]
    assert [echo.time_s for echo in of(Echo, results)] == pytest.approx([0.1, 0.3], abs=1e-5)
    assert len(of(Decision, results)) == 1


def test_bad_samples_on_a_channel_that_is_left_out_do_not_matter():
    samples = clicks_at(0.2, 0.05, 0.1, channels=2) / np.float32(32768)
    samples[:, 1] = np.nan
    assert [type(result) for result in through(as_blocks(samples), channel=(1,))] == [Echo, Echo, Train]


def test_a_splice_makes_no_echo_is_reported_and_keeps_later_times():
    samples = clicks_at(0.4, 0.3)
    samples[75_000:] += 9000
    blocks = live_blocks(samples)
    results = through(blocks[:10] + blocks[20:])
    assert [(gap.sample, gap.lost_samples) for gap in of(Gap, results)] == [(50_000, 50_000)]
    assert [echo.time_s for echo in of(Echo, results)] == pytest.approx([0.3], abs=1e-5)


def test_a_gap_that_capture_announced_is_not_reported_again():
    blocks, gap = live_blocks(hiss(0.4)), Gap("test", 50_000, None, 50_000, "overrun")
    assert through([*blocks[:10], gap, *blocks[20:]]) == [gap]


def test_an_outage_keeps_its_reason_while_empty_blocks_mark_the_time():
    blocks = live_blocks(hiss(0.4))
    empty = [replace(block, samples=block.samples[:0]) for block in blocks]
    first, rest = (
        Gap("test", 50_000, None, 10_000, "unplugged"),
        Gap("test", 60_000, None, 40_000, "unplugged"),
    )
    assert through([*blocks[:10], first, *empty[12:20], rest, *blocks[20:]]) == [first, rest]


def test_segmenters_that_start_close_together_share_no_train_number():
    blocks = live_blocks(clicks_at(0.6, *np.arange(0.21, 0.5, 0.01)))
    first, second = (
        of(Echoes, pushed(Segmenter(Analysis(train_gap=5), None), blocks[start : start + 10]))[1]
        for start in (20, 30)
    )
    assert first.train[0] < second.train[0]


def test_no_train_number_is_used_again_after_a_restart():
    def numbers(segmenter, blocks):
        return {train for echoes in of(Echoes, pushed(segmenter, blocks)) for train in echoes.train.tolist()}

    pairs_s = np.arange(0.005, 0.99, 0.0131)
    settings, blocks = Analysis(train_gap=0.01), live_blocks(clicks_at(1, *pairs_s, *(pairs_s + 0.003)))
    survivor = Segmenter(settings, None)
    before = numbers(survivor, blocks[:50])
    assert len(before) > 35
    assert min(numbers(Segmenter(settings, None), blocks[50:])) > max(before)
    assert min(numbers(survivor, blocks)) > max(before)


def test_a_decider_that_missed_a_trains_start_reports_it_and_does_not_judge_it():
    segmenter, cochlea, decider = map(pipeline().stage, ("segmenter", "cochlea", "decision"))
    features = pushed(
        cochlea,
        pushed(
            segmenter, [*live_blocks(clicks_at(1.5, *np.arange(0.02, 0.5, 0.02), 1.2, 1.3)), Closed("test")]
        ),
    )
    results = [message for batch in pushed(decider, features[2:]) for message in batch.messages]
    assert [type(result) for result in results[:3]] == [Opened, Gap, Echo]
    assert [decision.train for decision in of(Decision, results)] == [1]


def test_a_channel_that_is_stuck_at_any_value_is_dead():
    samples = clicks_at(1.1, 0.1, channels=3)
    samples[:, 1:] = -1, 900
    (status,) = of(Status, pushed(Segmenter(Analysis(), None, status_every_s=1), live_blocks(samples)))
    assert [levels.dead for levels in status.channels] == [False, True, True]


def test_status_gives_levels_clipping_losses_and_dead_channels():
    samples = clicks_at(2, 0.1, 0.2, channels=2)
    samples[:, 1] = 0
    samples[600_000:600_003, 0] = 40_000
    blocks = live_blocks(samples)
    first, second = of(
        Status, pushed(Segmenter(Analysis(), None, status_every_s=1), blocks[:150] + blocks[151:])
    )
    alive, dead = first.channels
    assert (alive.level_dbfs, alive.peak_dbfs) == pytest.approx((-62.7, -32.7), abs=1)
    assert alive.level_dbfs - 5 < alive.noise_dbfs < alive.level_dbfs - 2  # the band is half the spectrum
    assert (alive.dead, alive.clipped_samples, dead.dead, dead.level_dbfs) == (False, 0, True, None)
    assert (first.echoes, second.channels[0].clipped_samples, second.gaps, second.lost_samples) == (
        2,
        3,
        1,
        5000,
    )


def test_utc_follows_a_live_sources_clock():
    blocks = live_blocks(clicks_at(0.4, 0.1, 0.3))
    stepped = blocks[:20] + [replace(block, unix_s=block.unix_s + 60) for block in blocks[20:]]
    times_s = [unix_s_of(echo.utc) - 1.7e9 for echo in of(Echo, through(stepped))]
    assert times_s == pytest.approx([0.1, 60.3], abs=1e-5)
