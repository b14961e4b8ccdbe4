import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.errors import InputError, UsageError
from rt_sonar.formats.start_times import parse_time, stamp_of, zone
from rt_sonar.formats.wav_metadata import WavMetadata
from rt_sonar.settings import Analysis

AFTERNOON = "2024-06-01T14:05:05"


def start_time(path, timezone=None, metadata=None):
    stamp = stamp_of(path, Analysis(timezone=timezone), metadata)
    return stamp and stamp.unix_s


def unix_s(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("name", "utc"),
    [
        ("67416073.240601140505.wav", AFTERNOON),
        ("20240601_140505.WAV", AFTERNOON),
        ("2453AC025DAEB669_20240601_140505T.WAV", AFTERNOON),
        ("5B07C752.WAV", "2018-05-25T08:20:34"),
        ("BAY_0+1_20240601$140505.wav", AFTERNOON),
        ("BAY__0__20240601_140505.wav", AFTERNOON),
        ("PAM_20240601_140505_123.wav", AFTERNOON + ".123"),
        ("Site01_FR05_240601_140505.x.wav", AFTERNOON),
        ("RBW_2001_20240601_140505.wav", AFTERNOON),
        ("20240602T000505+1000_00600.wav", AFTERNOON),
        ("20240602T013505.789+1130_00600.wav", AFTERNOON + ".789"),
        ("20240601T110505-03.wav", AFTERNOON),
        ("20240601_110505-0300.wav", AFTERNOON),
        ("20240601_160505_UTC+2.wav", AFTERNOON),
        ("2024-06-01T16:05:05+02:00.flac", AFTERNOON),
        ("2024-06-01_14-05-05.wav", AFTERNOON),
        ("2024-06-01 14.05.05.wav", AFTERNOON),
        ("2024_06_01_14h05m05s.wav", AFTERNOON),
        ("SMART1_20240601_140505_750000.wav", AFTERNOON + ".75"),
        ("2024-06-01 02-05-05 PM.wav", AFTERNOON),
        ("2024-06-01 12-05-05 AM.wav", "2024-06-01T00:05:05"),
        ("WISPR_240601_140505.wav", AFTERNOON),
        ("20240601140505.wav", AFTERNOON),
        ("GG2024-06-01_14-05-05_062.wav", AFTERNOON),
        ("20240601_140505-0001.wav", AFTERNOON),
        ("20240601_140505-02.wav", AFTERNOON),
        ("20240601_140505-20240601_150505.wav", AFTERNOON),
    ],
)
def test_times_in_names(name, utc):
    assert start_time(Path(name)) == unix_s(utc)


@pytest.mark.parametrize(
    "name",
    [
        "scene.wav",
        "67416073.wav",
        "DEADBEEF.WAV",
        "5b07c752.wav",
        "1000000.wav",
        "20240601.wav",
        "20240601_0001.wav",
        "20240231_140505.wav",
        "20240601_250505.wav",
        "19700101_000000.WAV",
        "010624_140505.wav",
        "01-06-2024_14_05_05.wav",
        "920240601140505.wav",
        "20240601_140505/take.wav",
    ],
)
def test_names_without_a_time(name):
    assert start_time(Path(name)) is None


@pytest.mark.parametrize("where", ["Europe/Oslo", "europe/oslo", "+02:00", "+0200", "UTC+2"])
def test_a_zone_overrules_the_names_own(where):
    assert start_time(Path("20240601_160505.wav"), where) == unix_s(AFTERNOON)
    assert start_time(Path("20240601_160505Zone3.wav"), where) == unix_s(AFTERNOON)
    assert start_time(Path("20240601_160505Z.wav"), where) == unix_s(AFTERNOON)
    assert start_time(Path("5B07C752.WAV"), where) == 0x5B07C752


def test_the_hosts_zone_plays_no_part():
    program = (
        "import pathlib; from rt_sonar.formats.start_times import *;"
        f"print(stamp_of(pathlib.Path('20240601_140505.wav'), Analysis())[0], parse_time('{AFTERNOON}'))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"TZ": "EST5EDT"})
    assert list(map(float, printed.split())) == [unix_s(AFTERNOON)] * 2


@pytest.mark.parametrize(
    ("clock", "cause"), [("20241027_023000", "ambiguous"), ("20240331_023000", "does not exist")]
)
def test_daylight_saving(clock, cause):
    with pytest.raises(InputError, match=f"^{clock}.wav: .*{cause}.*--timezone"):
        start_time(Path(f"{clock}.wav"), "Europe/Oslo")
    with pytest.raises(UsageError, match=cause):
        parse_time(clock, "Europe/Oslo")


def test_a_soundtrap_log_wins_if_it_can_be_read(tmp_path, caplog):
    recording, log = tmp_path / "5100.240601160505.wav", tmp_path / "5100.240601160505.log.xml"
    log.write_text(f'<WavFileHandler SamplingStartTimeUTC="{AFTERNOON}" />')
    assert start_time(recording, "-05:00") == unix_s(AFTERNOON)
    log.write_text('<WavFileHandler SamplingStartTimeUTC="1/06/2024 2:05:05 PM" />')
    assert start_time(recording, "+02:00") == unix_s(AFTERNOON)
    assert "log.xml" in caplog.text


def test_an_audiomoth_says_its_zone_in_its_header(tmp_path):
    metadata = WavMetadata({b"LIST": b"INFOICMT....Recorded at 11:05:05 01/06/2024 (UTC-3) by AudioMoth"})
    assert start_time(tmp_path / "20240601_110505.WAV", None, metadata) == unix_s(AFTERNOON)
    assert start_time(tmp_path / "60123456.WAV", None, metadata) == 0x60123456


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        (" 2024-06-01 14:05:05 ", AFTERNOON),
        ("2024-06-01t14:05:05z", AFTERNOON),
        ("2024-06-01 14:05:05 UTC", AFTERNOON),
        ("2024-06-01T16:05:05,5+02:00", AFTERNOON + ".5"),
        ("2024-06-01 11:05:05 -0300", AFTERNOON),
        ("20240601T140505", AFTERNOON),
        ("2024/6/1 4:05", "2024-06-01T04:05"),
        ("2024.06.01, 14:05", "2024-06-01T14:05"),
        ("2024-06-01 16:05 UTC+2", "2024-06-01T14:05"),
        ("2024-06-01", "2024-06-01"),
        ("2024-06-01+02:00", "2024-05-31T22:00"),
    ],
)
def test_typed_times(text, utc):
    assert parse_time(text) == unix_s(utc)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2024", "ambiguous"),
        ("1.2.24 14:00", "ambiguous"),
        ("2024-06-01-14:05", "not a time"),
        ("2024-06-01 14.05", "not a time"),
        ("2024-06-01 14:05.5", "not a time"),
        ("2024-06-01 2:05 PM", "not a time"),
        ("2024-13-01", "month"),
        ("noon", "not a time"),
        ("", "not a time"),
    ],
)
def test_typed_times_that_are_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_time(text)


@pytest.mark.parametrize("name", ["Mars/Olympus", "Europe", "localtime", "+25:00", "../UTC", "\0"])
def test_zones_that_are_refused(name):
    with pytest.raises(UsageError, match="no time zone"):
        zone(name)


@given(st.integers(10**9, 4 * 10**9), st.sampled_from([-570, -180, 0, 60, 345, 840]))
def test_iso_times_come_back(seconds, minutes):
    moment = datetime.fromtimestamp(seconds, timezone(timedelta(minutes=minutes)))
    assert parse_time(moment.isoformat()) == seconds
    assert start_time(Path(f"site_{moment:%Y%m%dT%H%M%S%z}.wav")) == seconds
