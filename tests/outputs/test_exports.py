import csv
import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import UNSET
from msgspec.structs import replace
from streams import NOON, RATE_HZ, in_one_run, interleaved, of_kind, opened, recording, train

from rt_sonar.errors import UsageError
from rt_sonar.events.messages import (
    ChannelStatus,
    Closed,
    Decision,
    Echo,
    End,
    Gap,
    Status,
    Train,
    iso_utc,
)
from rt_sonar.formats.labels import read_selections
from rt_sonar.formats.recorded_trains import read_trains
from rt_sonar.outputs.minutes import PositiveMinutes
from rt_sonar.outputs.missed_ends import MissedEnds
from rt_sonar.outputs.overview import OverviewPlot
from rt_sonar.outputs.raven import AudacityLabels, RavenTable
from rt_sonar.outputs.spreadsheet import EchoCsv, TrainCsv, safe_text
from rt_sonar.outputs.text import TextReport
from rt_sonar.outputs.windows_file import WindowsFile


def feed(sink, results, batch=3):
    results = in_one_run(MissedEnds().complete([*results, End()]))
    try:
        for start in range(0, len(results), batch):
            sink.write(results[start : start + batch])
    finally:
        sink.close()


def text_of(kind, results, batch=3):
    feed(kind(out := io.StringIO()), results, batch)
    return out.getvalue()


def rows_of(kind, results, batch=3):
    delimiter = "\t" if kind is RavenTable else ","
    return list(csv.DictReader(io.StringIO(text_of(kind, results, batch), newline=""), delimiter=delimiter))


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def without(kind, results):
    return [result for result in results if not isinstance(result, kind)]


def untimed(results):
    unknown = {"start_s": None, "end_s": None, "time_s": None, "utc": None, "duration_s": None}
    return [replace(r, **{name: None for name in unknown if hasattr(r, name)}) for r in results]


def test_csv_has_a_row_a_train_whatever_is_missing():
    results = train(0, 1.0) + without(Train, train(1, 2.0, None)) + train(2, 3.0, used=0)
    results += without(Train, train(3, 4.0, outcome="undecided"))
    assert columns(
        rows_of(TrainCsv, results), "train", "start_s", "echoes", "outcome", "label", "echoes_used"
    ) == [
        ("0", "1.0", "4", "decided", "saline", "2"),
        ("2", "3.0", "4", "", "", ""),
        ("1", "", "", "unknown", "", "2"),
        ("3", "", "", "undecided", "saline", "2"),
    ]


def test_trains_that_overlap_on_a_channel_are_right_in_every_format(tmp_path):
    trains = train(0, 1.0, echoes=9), train(1, 1.01, "glycerol"), train(2, 1.05, used=0)
    results = [opened(), *interleaved(*trains), Closed("a.wav", 2 * RATE_HZ, 2.0)]
    assert columns(rows_of(TrainCsv, results), "echoes", "label") == [
        ("4", "glycerol"),
        ("4", ""),
        ("9", "saline"),
    ]
    selections = [
        ("1.000000", "1.240500", "saline"),
        ("1.010000", "1.100500", "glycerol"),
        ("1.050000", "1.140500", ""),
    ]
    assert columns(rows_of(RavenTable, results), "Begin Time (s)", "End Time (s)", "Label") == selections
    assert text_of(AudacityLabels, results).splitlines() == list(map("\t".join, selections))
    assert hours(results, "dpm_saline", "dpm_glycerol", "any_train_minutes") == [("12:00", "1", "1", "1")]
    verdicts = [line.split("  ")[-1] for line in text_of(TextReport, results).splitlines()[2:]]
    assert verdicts == ["saline", "glycerol", "not classified"]
    feed(WindowsFile(windows := tmp_path / "w.npz"), results)
    assert np.bincount(read_trains(windows).train).tolist() == [9, 4, 4]
    feed(OverviewPlot(plot := tmp_path / "overview.svg"), results)
    assert all(lane in plot.read_text() for lane in ("saline (1)", "glycerol (1)", "not judged (1)"))


def test_a_train_from_release_0_1_gets_its_decision():
    *messages, ended = train(0, 1.0)
    assert rows_of(TrainCsv, [*messages, replace(ended, decision=None)]) == rows_of(TrainCsv, train(0, 1.0))


def test_echo_csv_has_the_measures():
    rows = rows_of(EchoCsv, recording())
    assert len(rows) == 8
    assert columns(rows[1:2], "sample", "utc", "snr_db", "clipped", "range_m", "peak_dbfs") == [
        ("515000", "2024-06-01T12:00:01.030000Z", "21.5", "True", "", "-30.25")
    ]
    assert not [column for column in rows[0] if column.startswith(("window", "response"))]


def reviewed(results, label):
    return [replace(r, reviewed_label=label) if isinstance(r, Train) else r for r in results]


def test_echoes_keep_their_order_and_get_their_own_trains_labels():
    stray = replace(train(0, 1.04)[0], train=None)
    trains = train(0, 1.0, echoes=3), reviewed(train(1, 1.01, "glycerol", echoes=2), "air"), [stray]
    results = interleaved(*trains) + without(Train, train(2, 2.0, echoes=1, used=1, outcome="undecided"))
    assert columns(rows_of(EchoCsv, results), "time_s", "label", "final_label") == [
        ("1.0", "saline", "saline"),
        ("1.01", "glycerol", "air"),
        ("1.03", "saline", "saline"),
        ("1.04", "glycerol", "air"),
        ("1.04", "", ""),
        ("1.06", "saline", "saline"),
        ("2.0", "saline", ""),
    ]


def test_a_reviewers_label_counts_beside_the_models():
    results = [opened(), *reviewed(train(0, 1.0), "air"), *train(1, 61.0), *train(2, 121.0, used=0)]
    results += reviewed(train(3, 181.0), "unknown")
    names = "dpm_saline", "dpm_air", "unknown_minutes", "model_dpm_saline", "model_dpm_air"
    assert hours(results, *names) == [("12:00", "1", "1", "1", "3", "0")]
    assert "reviewed as air" in text_of(TextReport, results)
    assert columns(rows_of(RavenTable, results), "Label", "Best Guess", "Annotation") == [
        ("air", "saline", "air"),
        ("saline", "saline", "saline"),
        ("", "", "unclassified"),
        ("", "saline", "unknown"),
    ]


@pytest.mark.parametrize("kind", [TrainCsv, RavenTable])
def test_a_restarted_node_adds_no_second_header(tmp_path, kind):
    for number in range(2):
        with (tmp_path / "out").open("a") as out:
            feed(kind(out), train(number, float(number)))
    assert len((tmp_path / "out").read_text().splitlines()) == 3


@given(st.text("=+-@;,'\"\t\r\n\\ a\0\u2028", min_size=1, max_size=6))
def test_text_stays_one_cell_and_no_formula(text):
    results = recording(text, [text])
    for kind in (TrainCsv, EchoCsv, RavenTable, PositiveMinutes):
        for row in rows_of(kind, results):
            assert None not in row
            assert None not in row.values()
            for cell in [*row, *row.values()]:
                assert not cell.lstrip().startswith(tuple("=+-@")) or cell == "-30.25"
                assert ";=" not in cell
    (line,) = text_of(AudacityLabels, results).splitlines()
    assert line.count("\t") == 2
    assert len(text_of(RavenTable, results).splitlines()) == 2


@pytest.mark.parametrize("text", ["/sea/Tromsø-2024/a+b=c @1.wav", r"C:\sea\tows\new.wav", "it's; a, b"])
def test_ordinary_names_are_unchanged(text):
    assert safe_text(text) == text
    assert rows_of(RavenTable, recording(text))[0]["Begin Path"] == text
    assert rows_of(TrainCsv, recording(text))[0]["source"] == text


def test_raven_times_run_on_through_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").touch()
    unreadable = Closed("bad.wav", error="bad.wav: not audio")
    results = [
        *recording(),
        *recording("quiet.wav", (), 5.0),
        unreadable,
        *recording(labels=["rock"], echoes=1, used=1),
    ]
    rows = rows_of(RavenTable, results)
    assert columns(rows, "Selection", "Begin Time (s)", "End Time (s)", "File Offset (s)", "Label") == [
        ("1", "1.000000", "1.090500", "1.000000", "saline"),
        ("2", "2.000000", "2.090500", "2.000000", "glycerol"),
        ("3", "16.000000", "16.000500", "1.000000", "rock"),
    ]
    assert set(columns(rows, "Begin Path", "Begin File", "Low Freq (Hz)", "High Freq (Hz)", "View")) == {
        (str(tmp_path / "a.wav"), "a.wav", "40000.0", "200000.0", "Spectrogram 1")
    }


@given(st.lists(st.tuples(st.floats(0, 0.4), st.integers(2, 15)), max_size=12), st.integers(1, 20))
def test_selections_are_in_order_of_start(shapes, batch):
    trains = [
        train(n, n // 3 + at, channel=1 + n % 2, echoes=echoes) for n, (at, echoes) in enumerate(shapes)
    ]
    begins = [
        float(row["Begin Time (s)"]) for row in rows_of(RavenTable, [opened(), *interleaved(*trains)], batch)
    ]
    assert begins == pytest.approx(sorted(messages[0].time_s for messages in trains), abs=1.1e-6)


def test_a_live_table_is_written_as_it_goes():
    table = RavenTable(out := io.StringIO())
    table.write([opened(live=True), *train(0, 1.0), *train(1, 2.0), *train(2, 3.0), *statuses([10])])
    assert len(out.getvalue().splitlines()) == 3


def test_only_decided_trains_read_as_labelled(tmp_path):
    results = train(0, 1.0) + train(1, 2.0, outcome="undecided") + train(2, 3.0, None)
    (tmp_path / "a.txt").write_text(text_of(RavenTable, results))
    assert [(s.label, s.begin_s, s.channel) for s in read_selections(tmp_path / "a.txt")] == [
        ("saline", 1.0, 1)
    ]
    assert text_of(AudacityLabels, results).splitlines() == [
        "1.000000\t1.090500\tsaline",
        "2.000000\t2.090500\tsaline?",
        "3.000000\t3.090500\tunknown",
    ]


@pytest.mark.parametrize(
    ("kind", "results", "cause"),
    [
        (RavenTable, untimed(recording()), "no times"),
        (AudacityLabels, untimed(recording()), "no times"),
        (AudacityLabels, recording() + recording("b.wav"), "one recording"),
        (RavenTable, without(Closed, recording() + recording("b.wav")), "length of a.wav"),
        (RavenTable, without(Closed, recording() + recording()), "length of a.wav"),
    ],
)
def test_times_that_would_be_wrong_are_refused(kind, results, cause):
    with pytest.raises(UsageError, match=cause):
        text_of(kind, results)


def hours(results, *names):
    return [
        (hour[11:16], *rest) for hour, *rest in columns(rows_of(PositiveMinutes, results), "hour_utc", *names)
    ]


def test_minutes_count_each_clock_minute_once():
    start = NOON + 1800
    results = [
        opened(origin=start),
        *train(0, 10.0, origin=start),
        *train(1, 20.0, origin=start),
        *train(2, 1799.95, origin=start),  # across the hour
        *train(3, 1900.0, origin=start, outcome="undecided"),
        *train(4, 2000.0, None, origin=start),
        Gap("a.wav", 2400 * RATE_HZ, iso_utc(start + 2400), 90 * RATE_HZ, "unplugged"),
        Closed("a.wav", 7200 * RATE_HZ, 7200.0),
        *recording("overlapping.wav", ["saline"], 600.0, start),
        *recording("evening.wav", [], 60.0, NOON + 6 * 3600),
    ]
    names = ("listened_minutes", "dpm_saline", "dpm_other", "undecided_minutes", "unknown_minutes")
    assert hours(results, *names, "any_train_minutes") == [
        ("12:00", "30.0", "2", "0", "0", "0", "2"),
        ("13:00", "58.5", "1", "0", "1", "1", "3"),
        ("14:00", "30.0", "0", "0", "0", "0", "0"),
        ("18:00", "1.0", "0", "0", "0", "0", "0"),
    ]


def statuses(seconds, dead=False):
    levels = [ChannelStatus(1, None, None, None, 0, dead)]
    return [Status("adc", float(s), iso_utc(NOON + s), levels, 0, 0, 0) for s in seconds]


OUTAGE = [*statuses(range(61)), Gap("adc", 60 * RATE_HZ, iso_utc(NOON + 60), 120 * RATE_HZ, "unplugged")]
CLOSED = Closed("adc", 480 * RATE_HZ, 600.0)


@pytest.mark.parametrize(
    ("results", "listened"),
    [
        ([*OUTAGE, *statuses(range(180, 600)), CLOSED], "8.0"),
        ([*OUTAGE, *statuses(range(180, 301))], "3.0"),  # killed
        ([*statuses(range(61)), *statuses(range(61, 600), dead=True)], "1.0"),  # still unplugged
        (statuses(range(120, 301)), "3.0"),  # joined late
        (
            [Gap("adc", 300 * RATE_HZ, None, None, "a node restarted"), *statuses(range(300, 600)), CLOSED],
            "5.0",
        ),
    ],
)
def test_a_quiet_station_listens_only_while_it_has_input(results, listened):
    assert hours([opened("adc", live=True), *results], "listened_minutes") == [("12:00", listened)]


@pytest.mark.parametrize(("seq", "listened"), [(0, "10.0"), (1, "4.0")])
def test_a_subscriber_listens_from_when_it_joined(seq, listened):
    results = [opened("adc", live=True, run="a", seq=seq), *statuses(range(360, 600)), CLOSED]
    assert hours(results, "listened_minutes") == [("12:00", listened)]


@pytest.mark.parametrize(("step_h", "hour"), [(3, "15:00"), (-2, "10:00")])
def test_a_step_of_the_clock_moves_effort_and_adds_none(step_h, hour):
    stepped = [replace(s, utc=iso_utc(NOON + step_h * 3600 + s.time_s)) for s in statuses(range(3, 7))]
    results = [opened("adc", live=True), *statuses(range(1, 3)), *stepped, Closed("adc", 6 * RATE_HZ, 6.0)]
    assert hours(results, "listened_minutes") == sorted([("12:00", "0.05"), (hour, "0.05")])


def test_time_that_the_clock_goes_through_twice_counts_twice():
    stuck = [
        replace(s, utc=iso_utc(NOON + s.time_s / 100)) for s in statuses(range(1, 7))
    ]  # as in a fast pipe
    results = [opened("adc", live=True), *stuck, Closed("adc", 6 * RATE_HZ, 6.0)]
    assert hours(results, "listened_minutes") == [("12:00", "0.1")]


def test_a_drifting_clock_leaves_no_hole():
    drifting = [replace(s, utc=iso_utc(NOON + 1.001 * s.time_s)) for s in statuses(range(60, 6001, 60))]
    assert hours([opened("adc", live=True), *drifting, Closed("adc", 1, 6000.0)], "listened_minutes") == [
        ("12:00", "60.0"),
        ("13:00", "40.1"),
    ]


def test_minutes_without_a_start_share_a_row(caplog):
    results = recording(duration_s=30.0, origin=None) * 2 + recording(duration_s=6.0) + untimed(recording())
    assert hours(results, "listened_minutes", "dpm_saline") == [("12:00", "0.1", "1"), ("", "1.0", "2")]
    assert "no known start (2)" in caplog.text
    assert "without times (2)" in caplog.text


def test_windows_are_recorded_trains(tmp_path):
    results = [
        *interleaved(train(0, 1.0), train(0, 1.01, channel=2)),
        Closed("a.wav", 1, 10.0),
        *recording() * 2,
    ]
    feed(WindowsFile(path := tmp_path / "w.npz"), results)
    trains, echoes = read_trains(path), of_kind(Echo, results)
    assert trains.windows.tobytes() == b"".join(echo.window for echo in echoes)
    assert trains.train.tolist() == [0, 1] * 4 + np.repeat([2, 3, 4, 5], 4).tolist()
    assert trains.time_s.tolist() == [echo.time_s + 10 * (n // 8) for n, echo in enumerate(echoes)]
    assert trains.channel.tolist() == [echo.channel for echo in echoes]
    assert (trains.rate_hz, trains.label) == (RATE_HZ, None)
    assert list(tmp_path.iterdir()) == [path]


def test_windows_without_times_or_not_kept(tmp_path, caplog):
    results = untimed(recording())
    feed(WindowsFile(path := tmp_path / "w.npz"), [replace(results[1], window=UNSET), *results[2:]])
    assert (read_trains(path).time_s, len(read_trains(path).train)) == (None, 7)
    assert "1 echoes are left out" in caplog.text
    feed(WindowsFile(path), recording(labels=()))
    assert np.load(path)["windows"].shape == (0, 256)


@pytest.mark.parametrize("change", [{"window": bytes(4096)}, {"window_rate_hz": 384_000}])
def test_unlike_windows_are_refused_and_harm_nothing(tmp_path, change):
    (path := tmp_path / "w.npz").write_text("earlier")
    results = recording()
    with pytest.raises(UsageError):
        feed(WindowsFile(path), [*results, replace(results[1], **change)])
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("results", "texts"),
    [
        (
            recording(labels=["$x^$", "_b", None]),
            ["Time (UTC)", "$x^$ (1)", "unknown (1)", "criterion, 0.96"],
        ),
        (recording(origin=None) + recording(), ["2 sources: 4 trains", "Time through the recordings (s)"]),
        (untimed(recording()), ["in the order of the input"]),
        (recording(labels=["a"] * 999, duration_s=1e3), ["Trains in each 10 s", "25 of 999 trains"]),
        (without(Decision, recording(used=0)), ["not judged (2)"]),
        (recording(labels=()), ["a.wav: 0 trains"]),
        (
            [opened(origin=None), *[Echo("a.wav", 1, None, 0, 0.5, None)] * 400, *train(0, 1.0, origin=None)],
            ["strays (400)", "no train, in each 1 s", "saline (1)"],
        ),
        ([opened(), replace(train(0, 1.0)[-1], reviewed_label="air")], ["air (1)"]),
        ([Closed("empty.npz")], ["empty.npz: 0 trains"]),
    ],
)
def test_the_overview_says_what_it_shows(tmp_path, results, texts):
    feed(OverviewPlot(path := tmp_path / "overview.svg"), results, batch=100)
    for text in texts:
        assert text in path.read_text()


@pytest.mark.parametrize("kind", [TrainCsv, EchoCsv, RavenTable, PositiveMinutes, WindowsFile, OverviewPlot])
def test_memory_does_not_grow_with_the_trains(tmp_path, kind):
    def held_after(numbers):
        for number in numbers:
            sink.write(train(number, float(number), echoes=2))
        return tracemalloc.get_traced_memory()[0]

    with (tmp_path / "out").open("w") as out:
        sink = kind({WindowsFile: tmp_path / "w.npz", OverviewPlot: tmp_path / "p.png"}.get(kind, out))
        sink.write([opened()])
        tracemalloc.start()
        early, late = held_after(range(500)), held_after(range(500, 2000))
        tracemalloc.stop()
        sink.close()
    assert late - early < 50_000
