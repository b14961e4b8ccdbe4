"""The report's page, its options, and logs that are out of the ordinary."""

import base64
import html
import re
import shutil
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from commands import configured, run_here
from hypothesis import given
from hypothesis import strategies as st
from streams import NOON, add_correction, opened, recording

from rt_sonar.errors import UsageError
from rt_sonar.events.messages import Background, Closed, iso_utc, unix_s_of
from rt_sonar.report.periods import Spans
from rt_sonar.report.sun import Position
from rt_sonar.store.writer import LogWriter

RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def store(results, **settings):
    with closing(LogWriter(Path("log.db"), "run", configured(**settings))) as log:
        log.store(results)


def report(*options):
    run_here("report", "log.db", "-o", "r.html", *options)
    return Path("r.html").read_text()


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_the_page_stands_alone_and_names_stay_text():
    name = "=<script>$x$</script>&_"
    store([*recording(labels=(name, "saline", "saline")), Closed("<b>.wav", error="<b>.wav: is empty")])
    add_correction(Path("log.db"), 2, "<i>鲸")
    page = report("--title", name, "--tables", "tables", "--position", "78.2 N, 15.6 E")
    assert not re.search(r"<(script|i|b|a|link)\b|https?:", page)
    assert f"{name} 1 1 100.0% 1 1 1 0 0.0% 1" in words(page)
    assert "saline 2 1 50.0% 0 0.0%" in words(page)
    assert "<b>.wav: is empty" in words(page)
    drawings = [base64.b64decode(found).decode() for found in re.findall(r'src="data:[^,]*,(.*?)"', page)]
    assert [ElementTree.fromstring(svg).findall(".//{*}script") for svg in drawings] == [[], []]
    assert f"\n'{name},1," in Path("tables/summary.csv").read_text()


def test_a_users_model_is_described_after_its_file_is_gone():
    shutil.copyfile(RELEASED / "bottles.npz", "own.npz")
    store([], model="own.npz")
    assert "holds no recording" in report()
    Path("log.db").unlink()
    store(recording(origin=None), model="own.npz")
    Path("own.npz").unlink()
    page = words(report("--tables", "tables"))
    assert "Left out for want of a start time: 1 recording, with 2 trains" in page
    assert re.search("The model own .*On held-out", page)


def test_a_log_of_release_0_1_is_reported_and_says_what_it_lacks():
    shutil.copyfile(RELEASED / "log.db", "log.db")
    page = words(report())
    assert "Trains 8 Reviewed 2" in page
    assert "Buzzes were not looked for in 8 trains" in page
    assert "no noise levels" in page


@pytest.mark.parametrize("step_s", [3 * 3600, -90])
def test_a_step_of_a_stations_clock_changes_no_effort(step_s):
    minutes = [
        Background("adc", s, iso_utc(NOON + s + step_s * (s > 60)), 60, {"1": -80}) for s in (0, 60, 120)
    ]
    store([opened("adc", live=True), *minutes])
    assert "Listened 3 min" in words(report())


def test_a_name_that_is_rounded_to_the_second_makes_no_hole():
    store(recording(duration_s=9.6) + recording("b.wav", origin=NOON + 10))
    assert "19.6 s had input. That leaves 0 holes" in words(report())


def test_a_recorder_whose_clock_was_never_set_costs_no_more():
    store(recording(origin=1.0) + recording("b.wav", origin=NOON))
    assert "Listened 20 s" in words(report("--position=-33.9,151.2"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("-o", "r.pdf"), "must end in .html"),
        (("-o", "link.html"), "is an input"),
        (("--run", "other"), "no run 'other'"),
        (("--since", "2025-01-01", "--until", "2024-01-01"), "not before"),
        (("--encounter-gap", "nan"), "number of minutes"),
        (("--tables", "."), "holds labels"),
    ],
)
def test_wrong_usage_writes_nothing(options, cause):
    store(recording())
    Path("link.html").symlink_to("log.db")
    Path("days.csv").write_text("1.0\t2.0\tporpoise\n")
    assert cause in run_here("report", "log.db", "-o", "r.html", *options, status=2).stderr
    assert not Path("r.html").exists()


@pytest.mark.parametrize(
    "text", ["56.1,-2.5", " 56.1, −2.5 ", "56.1n 2.5w", "56.1° N, 2.5° W", "(+56.1;-2.5)"]
)
def test_a_position_as_people_type_it(text):
    assert Position.parse(text) == (56.1, -2.5)


@pytest.mark.parametrize("text", ["", "56.1", "56,1,-2,5", "151.2,-33.9", "2.5W,56.1N", "56N,-2W", "nan,nan"])
def test_a_position_that_is_none_or_ambiguous(text):
    with pytest.raises(UsageError, match="latitude and then the longitude"):
        Position.parse(text)


@pytest.mark.parametrize(
    ("place", "day", "minutes_utc"),
    [
        ((51.5, -0.13), "2024-06-21", [223.6, 1221.2]),
        ((-33.9, 151.2), "2024-01-15", [549.0, 1140.2]),
        ((21.3, -157.9), "2001-11-03", [234.6, 996.0]),
        ((78.2, 15.6), "2024-06-21", []),
    ],
)
def test_sunrise_and_sunset(place, day, minutes_utc):
    """The times are those that the astral package gives."""
    up = Position(*place).sun_over_horizon_deg(unix_s_of(f"{day}T00:00Z") + 60 * np.arange(1440)) > 0
    assert (np.flatnonzero(np.diff(up)) + 0.5).tolist() == pytest.approx(minutes_utc, abs=1.5)


@given(st.lists(st.tuples(st.integers(-20, 20), st.integers(0, 9))))
def test_spans_cover_what_their_parts_do(parts):
    starts, lengths = np.array(parts, np.int64).reshape(-1, 2).T
    covered = {time for start, length in parts for time in range(start, start + length)}
    spans, times = Spans.joining(starts, starts + lengths), np.arange(-25, 35)
    assert spans.covered_before(times).tolist() == [sum(t < time for t in covered) for time in times]
    assert len(spans.starts) == sum(time - 1 not in covered for time in covered)
