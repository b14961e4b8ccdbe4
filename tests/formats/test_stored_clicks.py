"""Clicks that PAMGuard or a SoundTrap stored."""

import numpy as np
import pytest
from commands import messages, run
from recorders import RATE_HZ, START_S, clicks_of, pgdf, pgdf_click, soundtrap_clicks
from sounds import add_clicks, hiss, of, pcm, short_scene

from rt_sonar import classify
from rt_sonar.errors import InputError
from rt_sonar.events.messages import Closed, Decision, Echo, Opened, unix_s_of

AT = np.arange(20_000, 400_000, 10_000)
SOUND = pcm(add_clicks(hiss(1), AT, 30))


def written(path, content):
    path.write_bytes(content)
    return path


def echoes(path, **settings):
    return of(Echo, classify(path, model="none", **settings))


@pytest.fixture(scope="module")
def scene():
    sound = np.concatenate(list(short_scene().blocks()))[:, None]
    heard = list(classify(sound, RATE_HZ))
    return sound, [echo.sample for echo in of(Echo, heard)], heard


@pytest.mark.parametrize("detector", ["pamguard", "soundtrap"])
def test_stored_clicks_give_what_their_sound_gives(scene, tmp_path, detector):
    sound, at, heard = scene
    if detector == "pamguard":
        path = written(tmp_path / "a.pgdf", pgdf(clicks_of(sound, at), 3))
    else:
        path = soundtrap_clicks(tmp_path / "5100.240601140505", sound, at, 3)
    stored = list(classify(path))
    assert [d.label for d in of(Decision, stored)] == [d.label for d in of(Decision, heard)] != []
    for ours, theirs in zip(of(Echo, stored), of(Echo, heard), strict=True):
        assert (ours.train, ours.sample) == (theirs.train, pytest.approx(theirs.sample, abs=3))
        assert ours.peak_dbfs == pytest.approx(theirs.peak_dbfs, abs=0.1)
        assert unix_s_of(ours.utc) == pytest.approx(START_S + theirs.time_s, abs=0.001)
    assert (stored[0].kind, stored[0].rate_hz, of(Closed, stored)[0].duration_s) == ("clicks", RATE_HZ, 3)


def test_a_replay_gives_the_same(scene, tmp_path):
    path = written(tmp_path / "a.pgdf", pgdf(clicks_of(*scene[:2]), 3))
    assert messages("replay", path, "--speed", 20) == messages("classify", path)


@pytest.mark.parametrize(("lead", "length"), [(20, 41), (100, 256), (7000, 8000)])
def test_a_click_is_found_anywhere_in_a_waveform_of_any_length(tmp_path, lead, length):
    found = echoes(written(tmp_path / "a.pgdf", pgdf(clicks_of(SOUND, AT, lead, length), 1)))
    assert [echo.sample for echo in found] == pytest.approx(AT, abs=1)
    assert [echo.uid for echo in found] == list(range(1, len(AT) + 1))


def test_each_channel_keeps_its_number_and_its_level_however_quiet(tmp_path):
    waveform = SOUND[AT[0] - 100 : AT[0] + 300, 0] / abs(SOUND[AT[0] - 100 : AT[0] + 300]).max()
    clicks = [pgdf_click(START_S + 0.5, 250_000, 7, np.outer([1e-4, 5e-5], waveform), 0b1010)]
    path = written(tmp_path / "a.pgdf", pgdf(clicks, 1))
    assert [(echo.channel, round(echo.peak_dbfs)) for echo in echoes(path)] == [(2, -80), (4, -86)]
    assert [echo.channel for echo in echoes(path, channel=4)] == [4]


def test_a_channel_that_first_clicks_late_in_a_file_is_heard(tmp_path):
    waveform = SOUND[AT[0] - 100 : AT[0] + 300].T / 32768
    clicks = [pgdf_click(START_S + n / 100, 5000 * n, n, waveform, 1 + (n > 389)) for n in range(400)]
    found = echoes(written(tmp_path / "a.pgdf", pgdf(clicks, 4)))
    assert np.bincount([echo.channel for echo in found]).tolist() == [0, 390, 10]


def test_times_follow_the_stamps_when_the_count_drifts_or_starts_again(tmp_path):
    waveform, times_s = SOUND[AT[0] - 100 : AT[0] + 300].T / 32768, np.arange(1, 200)
    counts = np.rint(times_s % 150 * RATE_HZ * 1.001).astype(int)
    clicks = [pgdf_click(START_S + s, count, 1, waveform) for s, count in zip(times_s, counts, strict=True)]
    found = echoes(written(tmp_path / "a.pgdf", pgdf(clicks, 200)), clock_offset=60)
    assert [unix_s_of(echo.utc) - START_S - 60 for echo in found] == pytest.approx(times_s, abs=0.001)
    assert [echo.time_s for echo in found] == pytest.approx(times_s, abs=0.25)


def test_a_cut_or_damaged_file_gives_its_whole_clicks_and_a_warning(tmp_path, caplog):
    clicks = clicks_of(SOUND, AT)
    assert len(echoes(written(tmp_path / "cut.pgdf", pgdf(clicks, None)[:-9]))) == len(AT) - 1
    assert "cut short" in caplog.text
    clicks[5], clicks[9] = clicks[5][:200], b"\xff" * 30 + clicks[9][30:]
    found = echoes(written(tmp_path / "damaged.pgdf", pgdf(clicks, 1)))
    assert {*range(1, len(AT) + 1)} - {echo.uid for echo in found} == {6, 10}
    assert "damaged; reading the 36 whole clicks" in caplog.text


def test_a_rate_that_cannot_be_told_is_asked_for(tmp_path):
    path = written(tmp_path / "a.pgdf", pgdf(clicks_of(SOUND, AT[:1]), None))
    with pytest.raises(InputError, match="--click-rate"):
        echoes(path)
    assert len(echoes(path, click_rate=RATE_HZ)) == 1


@pytest.mark.parametrize("settings", [{"channel": 2}, {"hydrophones": "0,0,0;0,-0.25,0"}])
@pytest.mark.parametrize("rate_hz", [RATE_HZ, 0])
def test_a_file_without_clicks_is_still_effort(tmp_path, rate_hz, settings):
    stream = list(classify(written(tmp_path / "a.pgdf", pgdf([], 600, rate_hz=rate_hz)), **settings))
    assert (of(Opened, stream)[0].utc[:19], of(Closed, stream)[0].duration_s) == ("2024-06-01T14:05:05", 600)


def test_another_modules_file_is_passed_over_in_a_folder_and_refused_by_name(tmp_path):
    written(tmp_path / "clicks.pgdf", pgdf(clicks_of(SOUND, AT), 1))
    written(tmp_path / "clicks.pgdx", pgdf([], 1))
    other = written(tmp_path / "whistles.pgdf", pgdf([], 1, module=b"WhistlesMoans"))
    assert len(echoes(tmp_path)) == len(AT)
    assert "WhistlesMoans" in run("classify", other, status=1).stderr


def test_a_soundtraps_microseconds_can_pass_a_million_and_its_waveforms_can_run_out(tmp_path, caplog):
    path = soundtrap_clicks(tmp_path / "5100", SOUND, AT[:3], 2)
    *lines, _ = path.read_text().splitlines()
    path.write_text("\r\n".join([*lines, f"{START_S},1000265,D,1,41,,", f"{START_S + 1},9000,D,1,41,,"]))
    assert [echo.time_s for echo in echoes(path)] == pytest.approx([0.04, 0.06, 1.000465], abs=1e-5)
    assert "lists 4 clicks" in caplog.text
