"""What the monitor makes of a stream."""

import time
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from streams import interleaved, of_kind, train

from rt_sonar.events.messages import ChannelStatus, Confidence, Decision, End, Opened, Recap, Status
from rt_sonar.model.model_file import load_model
from rt_sonar.monitor import station as stations
from rt_sonar.monitor.channel import MOST_RESPONSES, MOST_STEPS, QUANTITIES, SeenTrain
from rt_sonar.monitor.station import Station
from rt_sonar.monitor.time_axis import Clock, Outages
from rt_sonar.monitor.traces import MOST_POINTS, drawn, waveform

ECHO = train(0, 1.0)[0]
LIVE = Opened("a.wav", "sound", 500_000, 2, live=True)


def after(*batches):
    station = Station("here")
    station.connected = True
    for serial, batch in enumerate(batches, 1):
        station.take(batch, serial)
    return station


def status(lag_s=None):
    return Status("a.wav", 1.0, None, [], 0, 0, 0, lag_s)


def test_silence_is_an_alarm_only_where_a_status_is_due(monkeypatch):
    assert after([status()]).state == "listening"
    monkeypatch.setattr(stations, "QUIET_S", -1)
    assert after().state == "waiting"
    assert after([status()]).state == "quiet"
    assert after(train(0, 1.0)).state == "listening"
    assert after([status(), End()]).state == "ended"
    assert after([Opened("adc", "sound", 500_000, 1, live=True), End()]).state == "stopped"
    assert after([status(lag_s=0.01), End()]).state == "stopped"
    assert after([status(), End(), replace(ECHO, run="next")]).state == "listening"


@pytest.mark.parametrize("first", [train(0, 1.0), [replace(m, run="killed") for m in train(0, 1.0)[:-1]]])
def test_a_number_used_again_is_a_new_train(first):
    channel = after(first, train(0, 1.0, "glycerol")[:2]).channels[1]
    current = channel.summary(0)["trains"][0]
    assert (current["echoes"], current["decision"], len(current["steps"])) == (1, None, 1)
    assert [seen["decision"] and seen["decision"].label for seen in channel.detail(0)["trains"]] == [
        "saline",
        None,
    ]


def test_overlapping_trains_are_kept_apart():
    channel = after(interleaved(train(0, 1.0), train(1, 1.01, "glycerol"))).channels[1]
    found = [(seen["decision"].label, len(seen["marks"])) for seen in channel.detail(0)["trains"]]
    assert found == [("saline", 4), ("glycerol", 4)]


def test_a_page_is_sent_only_what_is_new():
    channel = after(train(0, 1.0), train(1, 2.0, echoes=3)).channels[1]
    assert [len(channel.detail(since)["responses"]) for since in (0, 1, 2)] == [7, 3, 0]
    assert [len(channel.detail(since)["trains"]) for since in (0, 1, 2)] == [2, 1, 0]
    assert channel.detail(2)["echo"] is channel.summary(2)["trains"] is None


def test_what_is_kept_stops_growing():
    station, sizes = Station("here"), []
    for number in range(120):
        station.take(train(number, 1000.0 + 3 * number, echoes=50), number + 1)
        sizes.append(len(msgspec.json.encode(detail := station.channels[1].detail(0))))
    assert len(detail["responses"]) == MOST_RESPONSES
    assert sizes[-1] < 1.1 * sizes[40]


def test_a_clipped_echo_is_news_without_a_status():
    (clipping,) = Station("here").take(train(0, 1.0, echoes=3, used=0), 1)
    assert (clipping.time_s, clipping.utc) == (1.03, "2024-06-01T12:00:01.030000Z")


def test_a_train_that_was_joined_late_has_its_verdict_from_the_recap_or_its_end():
    stream = train(0, 1.0)
    decisions = of_kind(Decision, stream)
    for heard in (stream, stream[-2:], [stream[-2], Recap(decisions, decisions)]):
        station = after(heard)
        assert station.decisions == {("saline", "decided"): 1}
        assert [seen["decision"] for seen in station.summary(0)["channels"][1]["trains"]] == decisions


def test_a_recap_is_no_sign_of_life():
    assert after([Recap([], [])]).state == "waiting"


def test_a_deaf_station_stays_deaf_through_its_own_restart():
    dead, well = (replace(status(), channels=[ChannelStatus(3, 0, 0, 0, 0, dead)]) for dead in (True, False))
    again = replace(LIVE, run="next")
    assert after([LIVE, dead]).trouble.startswith("No signal on channel 3")
    assert after([LIVE, dead], [again]).state == "deaf"
    assert after([LIVE, dead], [again, replace(well, run="next")]).state == "listening"


@pytest.mark.parametrize(
    ("recalled", "at_first", "later"),
    [
        ("listening", "waiting", "quiet"),
        ("deaf", "deaf", "quiet"),
        ("stopped", "stopped", "stopped"),
        ("ended", "ended", "ended"),
        ("of a later release", "waiting", "quiet"),
    ],
)
def test_a_station_that_is_never_heard_is_as_it_was_or_an_alarm(recalled, at_first, later, monkeypatch):
    (station := Station("here")).recall(recalled)
    assert station.state == at_first
    monkeypatch.setattr(stations, "FIRST_WORD_S", -1)
    assert station.state == later


def test_a_restart_leaves_nothing_that_could_pass_for_live_and_its_outage_is_drawn(monkeypatch):
    station = after([LIVE, *train(0, 1.0), *train(0, 1.0, channel=2), End()])
    later_s = time.monotonic() + 70
    monkeypatch.setattr(time, "monotonic", lambda: later_s)
    calibrated = replace(ECHO, peak_db_re_1upa=150.0, train=None)
    station.take([replace(m, run="next") for m in (replace(LIVE, channels=1), calibrated)], 2)
    assert station.summary(1)["channels"] == {1: {"status": None, "trains": []}}
    detail = station.channels[1].detail(0)
    assert detail["outages"] == [pytest.approx((0.09, 70.09), abs=1)]
    column = 1 + QUANTITIES.index("peak_db_re_1upa")
    assert [seen["marks"][0][column] for seen in detail["trains"]] == [150.0, None]


def test_a_train_whose_end_was_missed_does_not_stay_open():
    stream = [LIVE, *train(0, 1.0)[:-1]]
    for time_s, ended in [(3.0, False), (30.0, True)]:
        beat = replace(status(), time_s=time_s, channels=[ChannelStatus(1, 0, 0, 0, 0, False)])
        assert after(stream, [beat]).channels[1].summary(0)["trains"][0]["ended"] is ended


def test_strays_are_sent_once_each():
    strays = [[replace(ECHO, train=None, time_s=second + n / 10) for n in range(10)] for second in range(3)]
    channel = after(*strays).channels[1]
    assert [len(channel.detail(since)["trains"][0]["marks"]) for since in (0, 1, 2)] == [30, 20, 10]
    assert [len(channel.sounds(since)) for since in (1, 2, 3)] == [20, 10, 0]


def test_outages_that_touch_are_one():
    outages = Outages()
    for span in [(1, 2), (2.01, 3), (5, 6), (4, 5.5)]:
        outages.add(*span)
    assert list(outages.spans) == [(1, 3), (4, 6)]


@given(st.integers(1, 5000))
def test_a_long_train_is_thinned_evenly_and_keeps_both_ends(echoes):
    seen = SeenTrain(0)
    for count in range(1, echoes + 1):
        seen.add_step(Confidence("a", 1, 0, None, None, None, count, {}))
    numbers = [count for count, _ in seen.steps]
    assert (numbers[0], numbers[-1]) == (1, echoes)
    assert min(echoes, MOST_STEPS // 2) <= len(numbers) <= MOST_STEPS
    assert all(0 < later - earlier <= seen.stride for earlier, later in pairwise(numbers))


def test_the_clock_runs_on_across_files():
    clock = Clock()
    places = []
    for times_s in ([1.0, 9.0, 8.5], [1.0, 3.0], [50.0, 51.0]):
        clock.begin_source()
        places += map(clock.place, times_s)
    assert places == [0, 8, 7.5, 8, 10, 10, 11]


@given(st.integers(1, 20_000), st.integers(0, 99))
def test_a_drawn_waveform_keeps_its_peaks(length, seed):
    samples = np.random.default_rng(seed).normal(size=length)
    points = waveform(samples)
    assert (points.min(), points.max(), len(points)) == (
        samples.min(),
        samples.max(),
        min(length, MOST_POINTS),
    )


@given(st.binary(max_size=40), st.binary(max_size=40), st.binary(max_size=40))
def test_any_window_and_response_can_be_drawn(window, response, centres_hz):
    shown = drawn(replace(ECHO, window=window, response=response, response_hz=centres_hz))
    assert np.isfinite(shown["waveform"] + shown["response_db"]).all()
    assert len(shown["response_db"]) == len(response) // 4


@pytest.mark.parametrize("model", ["bottles", "porpoise"])
def test_the_response_is_drawn_at_the_filters_own_frequencies(model):
    cochlea = load_model(model).ear.front_end
    window = np.sin(2 * np.pi * 100 / 500 * np.arange(256)).astype("<f4")
    centres_hz = cochlea.centres_hz.astype("<f4").tobytes()
    response = cochlea.respond(window[None]).tobytes()
    shown = drawn(replace(ECHO, window=window.tobytes(), response=response, response_hz=centres_hz))
    assert shown["centres_hz"] == pytest.approx(cochlea.centres_hz, abs=0.5)
    assert shown["centres_hz"][shown["response_db"].index(0)] == pytest.approx(100e3, rel=0.03)
