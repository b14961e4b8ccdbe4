"""What recorders put in their files: times, rates and pauses; and the user's word against them."""

import numpy as np
import pytest
from recorders import RATE_HZ, START_S, audiomoth, harp, wav
from sounds import add_clicks, hiss, of, pcm

from rt_sonar import classify
from rt_sonar.errors import UsageError
from rt_sonar.events.messages import PAUSED, Closed, Echo, Gap, Opened, unix_s_of

AT = np.arange(10_000, 60_000, 5000)
SOUND = pcm(add_clicks(hiss(0.128), AT, 30))[:, 0]


def heard(path, content=None, **settings):
    if content:
        path.write_bytes(content)
    return list(classify(path, model="none", **settings))


def starts(stream):
    return [opened.utc and round(unix_s_of(opened.utc) - START_S, 6) for opened in of(Opened, stream)]


def times(stream):
    return np.sort([unix_s_of(echo.utc) - START_S for echo in of(Echo, stream)])


@pytest.mark.parametrize("version", [1, 2])
def test_a_harps_pauses_and_true_rate_are_restored(tmp_path, version):
    offsets_s = np.array([0.25, 0.378, 600.25])
    stream = heard(tmp_path / "a.x.wav", harp([(START_S + s, SOUND) for s in offsets_s], 50_000, version))
    assert times(stream) == pytest.approx((offsets_s[:, None] + AT / RATE_HZ).ravel(), abs=1e-5)
    assert [(gap.sample, gap.lost_samples, gap.reason) for gap in of(Gap, stream)] == [
        (128_000, 600 * RATE_HZ - 128_000, PAUSED)
    ]
    assert [(c.frames, c.duration_s) for c in of(Closed, stream)] == [(3 * len(SOUND), 600.128)]


def test_a_triggered_audiomoths_pauses_are_restored(tmp_path):
    stream = heard(tmp_path / "20240601_110505T.WAV", audiomoth([640, SOUND, 70_000, SOUND, 128]))
    firsts = np.array([640 * 256, 70_640 * 256 + len(SOUND)])
    assert times(stream) == pytest.approx((firsts[:, None] + AT).ravel() / RATE_HZ, abs=1e-5)
    assert [gap.lost_samples for gap in of(Gap, stream)] == [640 * 256, 70_000 * 256, 128 * 256]
    assert of(Closed, stream)[0].duration_s == (70_768 * 256 + 2 * len(SOUND)) / RATE_HZ


def test_guano_gives_the_zone_and_the_time_expansion(tmp_path):
    guano = b"GUANO|Version: 1.0\nTimestamp: 2024-06-01T14:05:05+11:00\nTE: 10\n"
    stream = heard(tmp_path / "20240601_140505.wav", wav(SOUND, 50_000, after=[(b"guan", guano)]))
    assert (stream[0].utc, stream[0].rate_hz) == ("2024-06-01T03:05:05.000000Z", RATE_HZ)


def test_a_soundtraps_log_gives_the_fraction_despite_nul_bytes(tmp_path):
    (tmp_path / "5100.240601160505.log.xml").write_bytes(
        b'\0\0<WavFileHandler SamplingStartTimeUTC="2024-06-01T14:05:05"/>\0'
        b'<WavFileHandler SamplingStartTimeSubS="873000 us"/>'
    )
    assert starts(heard(tmp_path / "5100.240601160505.wav", wav(SOUND))) == [0.873]


def test_arecords_24_bits_in_4_bytes_have_their_true_level(tmp_path):
    loud = np.clip(SOUND.astype(np.int32) << 14, -(1 << 23), (1 << 23) - 1)
    low, high = (
        [(e.peak_dbfs, e.clipped) for e in of(Echo, heard(tmp_path / "a.wav", content))]
        for content in (wav(loud, bits=24), wav(loud << 8, bits=32))
    )
    assert low == high
    assert [clipped for _, clipped in low] == [True] * len(AT)


def test_the_users_word_wins_for_a_whole_deployment(tmp_path):
    for name in ("b_20200101_000000+0000.wav", "a_20200101_001000+0000.wav"):
        (tmp_path / name).write_bytes(wav(SOUND))
    stated = np.array(starts(heard(tmp_path)))
    assert starts(heard(tmp_path, start="2024-06-01 14:05:05")) == [600, 0]
    assert starts(heard(tmp_path / name, start="2024-06-01 14:05:05")) == [0]
    assert starts(heard(tmp_path, timezone="+02:00")) == list(stated - 7200)
    assert starts(heard(tmp_path, clock_offset=-3.5)) == list(stated - 3.5)


def test_a_pattern_finds_the_time_in_any_name(tmp_path):
    assert starts(heard(tmp_path / "rec7 010624-140505.wav", wav(SOUND))) == [None]
    assert starts(heard(tmp_path, name_pattern="%d%m%y-%H%M%S")) == [0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sensitivity": 176}, "negative"),
        ({"model": ""}, "no name"),
        ({"name_pattern": "%H%M"}, "year, day and hour"),
        ({"start": "2024-06-01", "clock_offset": 3}, "one of them"),
    ],
)
def test_settings_that_cannot_be_meant(settings, cause):
    with pytest.raises(UsageError, match=cause):
        classify("a.wav", **settings)


def test_a_file_under_several_names_is_read_once(tmp_path, caplog):
    (tmp_path / "x.wav").write_bytes(wav(SOUND))
    (tmp_path / "latest.wav").symlink_to("x.wav")
    assert [opened.source for opened in of(Opened, heard(tmp_path))] == [str(tmp_path / "x.wav")]
    assert "latest.wav: is among the inputs already" in caplog.text
