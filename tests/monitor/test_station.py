"""What the monitor makes of a stream."""

from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from streams import interleaved, train

from rt_sonar.events.messages import Confidence, End, Opened, Status
from rt_sonar.model.model_file import load_model
from rt_sonar.monitor import station as stations
from rt_sonar.monitor.channel import MOST_RESPONSES, MOST_STEPS, SeenTrain
from rt_sonar.monitor.station import Clock, Station
from rt_sonar.monitor.traces import MOST_POINTS, drawn, waveform

ECHO = train(0, 1.0)[0]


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
    current = channel.summary(0)["train"]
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
    assert channel.detail(2)["echo"] is channel.summary(2)["train"] is None


def test_what_is_kept_stops_growing():
    station, sizes = Station("here"), []
    for number in range(120):
        station.take(train(number, 1000.0 + 3 * number, echoes=50), number + 1)
        sizes.append(len(msgspec.json.encode(detail := station.channels[1].detail(0))))
    assert len(detail["responses"]) == MOST_RESPONSES
    assert sizes[-1] < 1.1 * sizes[40]


def test_a_clipped_echo_is_flagged_without_a_status():
    assert after(train(0, 1.0, echoes=1)).channels[1].clipped_utc is None
    assert after(train(0, 1.0, echoes=3)).channels[1].clipped_utc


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
