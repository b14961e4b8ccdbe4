"""The review's numbers, over HTTP and on their own."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace
from streams import NOON, RATE_HZ, interleaved, of_kind, recording, train

from rt_sonar.events.messages import Echo, Train
from rt_sonar.monitor.review import table
from rt_sonar.monitor.review.averages import Averages
from rt_sonar.monitor.review.like_trains import MOST_IN_GROUP, grouped
from rt_sonar.monitor.review.progress import advice_for


def keys(ask, address, query=""):
    return [entry["key"] for entry in ask(address, f"/trains?order=oldest&{query}").json()["entries"]]


def click(hertz=125e3, delay=0.0):
    samples = np.arange(256) - 60 - delay
    return np.exp(-((samples / 12) ** 2)) * np.cos(2 * np.pi * hertz / RATE_HZ * samples)


def sounding(messages, window):
    return [replace(m, window=window.astype("<f4").tobytes()) if isinstance(m, Echo) else m for m in messages]


def test_bad_requests_are_explained(serve, ask, log_of):
    address = serve(db=log_of(recording()))

    def review(label):
        return {"changes": [{"key": keys(ask, address)[0], "was": None, "label": label}]}

    for path, body, status, words in [
        ("/trains?from=01/02/2024", None, 400, "ambiguous"),
        ("/trains.csv?from=2024-06-02&to=2024-05-31", None, 400, "earlier time first"),
        ("/groups?to_time=12:00", None, 400, "To time needs a date"),
        ("/progress?outcome=maybe", None, 400, "maybe"),
        (f"/trains/{'9' * 5000}", None, 404, "no such train"),
        ("/trains/00000000.1.1.0/sound.wav", None, 404, "no such train"),
        ("/reviews", review(" "), 400, "printable"),
        ("/reviews", review("\ud800"), 400, "JSON with changes"),
        ("/reviews", review(3), 400, "JSON with changes"),
        ("/reviews", b'{"changes": [{"label": "\xff"}]}', 400, "JSON with changes"),
        ("/reviews", review("x" * 100_000), 413, "at most"),
    ]:
        answer = ask(address, path, body)
        assert (answer.status, words in answer.json()["problem"]) == (status, True), path
    assert ask(address, "/progress").json()["counts"]["left"] == 2


def test_a_log_may_come_after_the_monitor(serve, ask, log_of, tmp_path):
    address = serve(db=str(tmp_path / "log.db"))
    assert "no such log" in ask(address, "/trains").json()["absent"]
    assert not (tmp_path / "log.db").exists()
    opened, *others = recording()
    log_of([replace(opened, criterion=0.9), *others])
    assert ask(address, f"/trains/{keys(ask, address)[0]}").json()["criterion"] == 0.9  # not the monitor's


def test_a_date_without_a_time_is_the_whole_day(serve, ask, log_of):
    hours = [-13, -11.5, 11.5, 13]
    address = serve(db=log_of([m for n, h in enumerate(hours) for m in train(n, n, origin=NOON + 3600 * h)]))
    every, day = keys(ask, address), "from=2024-06-01&to=2024-06-01"
    assert keys(ask, address, day) == every[1:3]
    assert keys(ask, address, f"{day}&to_time=12:00") == every[1:2]
    assert keys(ask, address, "from=0001-01-01&to=9999-12-31") == every
    assert len(ask(address, f"/trains.csv?{day}").content.splitlines()) == 3


def test_the_table_is_whole_and_safe_for_spreadsheets(serve, ask, log_of, monkeypatch):
    monkeypatch.setattr(table, "PAGE", 2)
    address = serve(db=log_of(recording("=cmd.wav", ["+a", 'b,"c', "d", None, "é"]) + train(9, 9.0, used=0)))
    ask(address, "/reviews", {"changes": [{"key": keys(ask, address)[0], "was": None, "label": "@sum"}]})
    content = ask(address, "/trains.csv").content
    assert content.startswith(b"\xef\xbb\xbf")  # by which Excel knows UTF-8
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [row["label"] for row in rows] == ["", "é", "", "d", 'b,"c', "'+a"]
    assert (rows[0]["train"], rows[0]["echoes"], rows[0]["train_echoes"]) == ("9", "", "4")
    assert (rows[-1]["source"], rows[-1]["correction"]) == ("'=cmd.wav", "'@sum")


def test_the_sound_is_slowed_into_hearing_range(serve, ask, log_of):
    address = serve(db=log_of(sounding(recording(), 0.001 * np.sin(2 * np.pi * 120 / 500 * np.arange(256)))))
    wav = ask(address, f"/trains/{keys(ask, address)[0]}/sound.wav").content
    sound, rate_hz = soundfile.read(io.BytesIO(wav))
    assert np.abs(np.fft.rfft(sound)).argmax() * rate_hz / len(sound) == pytest.approx(120_000 / 40, rel=0.01)
    assert np.abs(sound).max() == pytest.approx(0.7, abs=0.01)
    assert np.count_nonzero(sound) == pytest.approx(4 * 256, rel=0.1)


def test_a_long_train_is_given_whole_among_its_neighbours(serve, ask, log_of):
    strays = [replace(echo, train=None) for echo in of_kind(Echo, train(0, 2.001, echoes=100, used=0))]
    others = train(1, 6.0), train(2, 50.0), train(0, 7.0, channel=2), strays
    address = serve(db=log_of(interleaved(train(0, 5.0, echoes=876, used=876), *others)))
    (key,) = (e["key"] for e in ask(address, "/trains").json()["entries"] if e["train"]["echoes"] == 876)
    whole = ask(address, f"/trains/{key}").json()
    assert (len(whole["course"]["own"]), whole["course"]["span_s"]) == (876, [4.0, 32.25])
    assert [mark["train"] for mark in whole["course"]["near"]] == [None] * 33 + [1] * 4
    assert (len(whole["steps"]), whole["steps"][0][0], whole["steps"][-1][0]) == (200, 1, 876)
    assert whole["echoes"][-1]["time_s"] > 29


def test_the_means_recover_a_click_from_shifted_and_noisy_echoes():
    rng = np.random.default_rng(1)
    *messages, ended = train(0, 1.0, echoes=32)
    echoes = [
        sounding([echo], 0.01 * (click(delay=rng.uniform(-2, 2)) + 0.1 * rng.standard_normal(256)))[0]
        for echo in of_kind(Echo, messages)
    ]
    averages = Averages(ended, echoes)
    assert abs(averages.waveform()).max() == pytest.approx(0.01, rel=0.15)
    assert averages.waveform()[150:].std() < 0.0003
    spectrum = averages.spectrum(250e3, 25)
    assert spectrum.argmax() == 12
    assert spectrum[10:15].sum() > 0.95  # Without the gate, noise would hold a quarter of the power.


def test_trains_of_any_rate_are_grouped_by_sound_and_silent_ones_are_counted(serve, ask, log_of):
    halved = [
        replace(m, window_rate_hz=RATE_HZ // 2) if isinstance(m, Echo) else m
        for m in sounding(train(4, 5.0), click(60e3)[::2])
    ]
    trains = [m for n in range(4) for m in sounding(train(n, n + 1.0), click((60e3, 130e3)[n % 2]))]
    trains += [*halved, *sounding(train(5, 6.0), np.zeros(256)), *of_kind(Train, train(6, 7.0, used=0))]
    answer = ask(serve(db=log_of(trains)), "/groups").json()
    groups = [{card["entry"]["train"]["train"] for card in group} for group in answer["groups"]]
    assert (groups, answer["soundless"]) == ([{0, 2, 4}, {1, 3}, {5}], 1)


def test_a_large_group_is_split_into_screens_with_the_oddest_train_last():
    groups = grouped(np.ones((100, 4)), [0.05] * 99 + [None])
    assert sorted(index for group in groups for index in group) == list(range(100))
    assert max(map(len, groups)) <= MOST_IN_GROUP
    assert grouped(np.ones((4, 4)), [0.05, 0.06, 0.002, 0.05]) == [[0, 3, 1], [2]]


@pytest.mark.parametrize(
    ("counts", "words", "enough"),
    [
        ({"seal": 500, "unknown": 500}, "two or more things other than unknown", False),
        ({"seal": 500, "boat": 3}, "7 more of “boat”.", False),
        ({"seal": 30, "boat": 9}, "1 more of “boat”, and 35 more trains in all", False),
        ({"seal": 64, "boat": 10}, "There are enough labels to train a model.", True),
        ({"seal": 64, "boat": 10, "eel": 1}, "To test every label, add 9 more of “eel”", True),
    ],
)
def test_the_advice_says_what_is_missing_or_how_to_train(counts, words, enough):
    advice = advice_for(counts, Path("/my logs/$x.db"))
    assert words in advice.text
    assert advice.commands[:1] == ["rt-sonar train '/my logs/$x.db' -o mine.npz"] * enough
