import errno
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from adc import needs_portaudio, virtual_adc
from capturing import capturing
from commands import configured
from commands import run as run_command

from rt_sonar.errors import SonarError
from rt_sonar.events.internal import Block
from rt_sonar.events.messages import Gap
from rt_sonar.sources.live import alsa, backends, portaudio
from rt_sonar.sources.live.stream import Device, MissingError, match

RATE_HZ = 96_000
COUNT = np.arange(30 * RATE_HZ, dtype=np.int32)  # each sample says when it was taken
SILENCE = np.zeros(100, np.int16)
SLACK_S = 0.5  # for a loaded machine; the faults last several times as long


@pytest.fixture(params=["alsa", "portaudio"])
def backend(request):
    if request.param == "portaudio":
        needs_portaudio()
    return request.param


@pytest.fixture
def counter(tmp_path, backend):
    env = virtual_adc(tmp_path, COUNT, RATE_HZ, loop=True)
    return {"env": env, "device": "sonar", "rate": RATE_HZ, "encoding": "s32le", "backend": backend}


def configure(env, text):
    with Path(env["ALSA_CONFIG_PATH"]).open("a") as file:
        print(text, file=file)


def refusal(env, **settings):
    with capturing(env, **{"device": "sonar", "duration": 0.1} | settings) as run:
        error = run.finish()
    assert isinstance(error, SonarError)
    assert run.stderr == ""
    return str(error)


def assert_in_step(early, late):
    """The sample clock has moved as far as the host's."""
    assert (late.sample - early.sample) / RATE_HZ == pytest.approx(late.unix_s - early.unix_s, abs=SLACK_S)


@pytest.mark.parametrize(("bits", "channels"), [(16, 1), (24, 2), (32, 8)])
def test_samples_are_exact(tmp_path, backend, bits, channels):
    rate_hz = 500_000 if backend == "alsa" else 384_000
    samples = np.random.default_rng(bits).integers(-(2**31), 2**31, (rate_hz // 4, channels), np.int32)
    samples = {16: (samples >> 16).astype(np.int16), 24: samples & -256, 32: samples}[bits]
    env, before = virtual_adc(tmp_path, samples, rate_hz, bits=bits), time.time()
    form = {"rate": rate_hz, "channels": channels, "encoding": f"s{bits}le"}
    with capturing(env, device="sonar", backend=backend, duration=0.25, **form) as run:
        run.finish()
    np.testing.assert_array_equal(run.samples(), samples, strict=True)
    assert before < run.items[0].unix_s < time.time()
    assert run.stderr == ""
    run.assert_all_accounted_for()


def test_blocks_are_short_and_a_backlog_clears_in_long_ones(counter):
    with capturing(**counter) as run:
        run.until(lambda block: block.sample > RATE_HZ // 2)
        time.sleep(1)
        run.until(lambda block: block.sample > 2 * RATE_HZ)
    lengths = [len(block.samples) for block in run.all(Block) if len(block.samples)]
    assert (min(lengths), max(lengths)) == (0.003 * RATE_HZ, 0.25 * RATE_HZ)


def test_an_overrun_is_one_gap_and_positions_stay_true(counter):
    with capturing(**counter) as run:
        run.frames()
        time.sleep(3.5)
        gap, block = run.gap(), run.frames()
        run.stop()
    assert "overrun" in gap.reason
    assert gap.lost_samples > RATE_HZ
    assert abs(block.samples[0, 0] - block.sample) < SLACK_S * RATE_HZ
    run.assert_all_accounted_for()


@pytest.mark.parametrize(("fault", "reason"), [("gone", "unplugged"), ("stall", "stalled")])
def test_an_outage_is_reported_while_it_lasts_and_capture_returns(tmp_path, counter, fault, reason):
    with capturing(**counter) as run:
        first = run.frames()
        (tmp_path / fault).touch()
        gap = run.gap()
        tick = run.until(lambda block: block.sample > gap.sample + 2 * RATE_HZ)
        (tmp_path / fault).unlink()
        back = run.frames()
        later = run.until(lambda block: block.sample > back.sample + RATE_HZ // 4)
        run.stop()
    assert reason in gap.reason
    assert len(tick.samples) == 0
    assert len(run.all(Gap)) == 2
    assert_in_step(first, later)
    assert "ALSA lib" not in run.stderr
    run.assert_all_accounted_for()


def test_a_run_can_be_stopped_in_a_stall(tmp_path, counter):
    with capturing(**counter) as run:
        run.frames()
        (tmp_path / "stall").touch()
        run.gap()
        run.until(lambda block: True)
        run.stop()
    run.assert_all_accounted_for()


def test_the_duration_ends_an_outage(tmp_path):
    env = virtual_adc(tmp_path, SILENCE)
    (tmp_path / "gone").touch()
    with capturing(env, device="sonar", duration=0.5, patient=True) as run:
        assert run.finish().frames == 0
    assert sum(gap.lost_samples for gap in run.all(Gap)) == 250_000
    assert run.stderr.count("still trying") == 1


def test_a_patient_start_waits_for_the_device(tmp_path, counter):
    (tmp_path / "gone").touch()
    with capturing(patient=True, **counter) as run:
        assert "no capture device 'sonar'" in run.gap().reason
        (tmp_path / "gone").unlink()
        run.frames()
        run.stop()
    run.assert_all_accounted_for()


def test_a_restart_continues_the_sample_clock(counter):
    died_s = time.time() - 5
    with capturing(resume=(1000, died_s), **counter) as run:
        block = run.frames()
        run.stop()
    assert run.items[0].reason == "capture restarted"
    assert (block.sample - 1000) / RATE_HZ == pytest.approx(block.unix_s - died_s, abs=SLACK_S)
    run.assert_all_accounted_for(since=1000)


@pytest.mark.parametrize(
    ("backend", "device", "wrong"),
    [
        ("alsa", "sonar", {"rate": 48_001, "patient": True}),
        ("alsa", "converter", {"rate": 384_000}),
        ("alsa", "converter", {"channels": 2}),
        ("alsa", "converter", {"encoding": "f32le"}),
        ("portaudio", "sonar", {"encoding": "f32le"}),
        ("portaudio", "converter", {"rate": 384_000}),
    ],
    indirect=["backend"],
)
def test_what_the_hardware_does_not_give_is_refused(tmp_path, backend, device, wrong):
    env, settings = virtual_adc(tmp_path, SILENCE, 48_000), {"rate": 48_000} | wrong
    configure(env, "pcm.converter { type plug slave.pcm sonar }")
    message = refusal(env, device=device, backend=backend, **settings)
    assert f"cannot give {settings['rate']} Hz" in message
    assert "(48000 Hz, 1 channel, s16le)" in message


@pytest.mark.parametrize("device", ["resampler", "plugged", "sonar"])
def test_a_device_that_always_resamples_is_refused(tmp_path, device):
    traits = {"max_rate": 768_000, "server": "true"} if device == "sonar" else {}
    env = virtual_adc(tmp_path, SILENCE, 48_000, **traits)
    configure(env, "pcm.resampler { type rate slave { pcm sonar rate 48000 } }")
    configure(env, "pcm.plugged { type plug slave.pcm resampler }")
    assert "would resample to 96000 Hz" in refusal(env, device=device, rate=96_000)


def test_a_card_that_takes_any_rate_is_used_behind_plug(tmp_path, backend):
    env = virtual_adc(tmp_path, COUNT, 8000, max_rate=768_000)
    configure(env, "pcm.converter { type plug slave.pcm sonar }")
    form = {"rate": RATE_HZ, "encoding": "s32le", "backend": backend}
    with capturing(env, device="converter", duration=0.1, **form) as run:
        run.finish()
    np.testing.assert_array_equal(run.samples()[:, 0], COUNT[:9600])


@pytest.mark.parametrize("access", ["RW_NONINTERLEAVED", "MMAP_NONINTERLEAVED", "MMAP_INTERLEAVED"])
def test_every_way_of_access_gives_the_same_frames(tmp_path, backend, access):
    samples = np.random.default_rng(0).integers(-(2**31), 2**31, (RATE_HZ // 10, 3), np.int32) & -256
    env = virtual_adc(tmp_path, samples, RATE_HZ, bits=24, access=access)
    form = {"rate": RATE_HZ, "channels": 3, "encoding": "s24le", "backend": backend}
    with capturing(env, device="sonar", duration=0.1, **form) as run:
        run.finish()
    np.testing.assert_array_equal(run.samples(), samples)


def test_a_driver_with_few_periods_still_buffers_for_long(tmp_path, counter):
    counter["env"] = virtual_adc(tmp_path, COUNT, RATE_HZ, periods=32, fine="true")
    with capturing(**counter) as run:
        run.until(lambda block: block.sample > RATE_HZ // 4)
        run.process.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        run.process.send_signal(signal.SIGCONT)
        run.until(lambda block: block.sample > 1.5 * RATE_HZ)
        run.stop()
    assert not run.all(Gap)
    np.testing.assert_array_equal(run.samples()[:, 0], COUNT[: len(run.samples())])
    if counter["backend"] == "alsa":  # It reads between the long periods, so echoes come as promptly as ever.
        assert np.median([len(block.samples) for block in run.all(Block)]) < 0.02 * RATE_HZ


def test_a_loss_that_the_driver_does_not_report_is_noticed_from_the_clock(tmp_path, counter):
    with capturing(**counter) as run:
        run.until(lambda block: block.sample > RATE_HZ // 4)
        (tmp_path / "lose").touch()
        time.sleep(0.2)
        (tmp_path / "lose").unlink()
        gap, block = run.gap(), run.frames()
        run.stop()
    assert (run.all(Gap), "lost samples" in gap.reason) == ([gap], True)
    assert gap.lost_samples > 0.15 * RATE_HZ
    assert abs(block.samples[-1, 0] - block.sample - len(block.samples)) < 0.02 * RATE_HZ
    run.assert_all_accounted_for()


@pytest.mark.parametrize(("system", "kind"), [("Core Audio", "CoreAudio"), ("Windows WASAPI", "Wasapi")])
def test_other_systems_are_asked_for_unconverted_samples(tmp_path, system, kind):
    """Their settings cannot be made on Linux, but sounddevice's own classes can check the arguments."""
    needs_portaudio()
    check = f"""from unittest import mock
from rt_sonar.sources.live import portaudio
with mock.patch("sounddevice.{kind}Settings", autospec=True) as settings:
    assert portaudio._without_conversion("{system}") is settings.return_value"""
    subprocess.run([sys.executable, "-c", check], env=virtual_adc(tmp_path, SILENCE), check=True)


def test_a_plug_device_that_need_not_convert_is_used(tmp_path, counter):
    configure(counter["env"], "pcm.converter { type plug slave.pcm sonar }")
    with capturing(**counter | {"device": "converter", "duration": 0.1}) as run:
        run.finish()
    np.testing.assert_array_equal(run.samples()[:, 0], COUNT[:9600])


def test_a_rate_past_portaudio_needs_no_setting(tmp_path):
    needs_portaudio()
    env = virtual_adc(tmp_path, SILENCE)
    with capturing(env, device="virtual adc", duration=0.1) as run:
        assert run.finish().frames == 50_000
    assert "--stdin" in refusal(env, backend="portaudio")


@pytest.mark.parametrize(
    ("failure", "advice"),
    [("OSError('library not found')", "install libportaudio2"), ("Exception('no server')", "no server")],
)
def test_portaudio_is_needed_only_when_it_is_asked_for(tmp_path, failure, advice):
    (tmp_path / "sounddevice.py").write_text(f"raise {failure}")
    env = virtual_adc(tmp_path, SILENCE, RATE_HZ) | {"PYTHONPATH": str(tmp_path)}
    with capturing(env, device="sonar", rate=RATE_HZ, duration=0.1) as run:
        assert run.finish().frames == 9600
    assert advice in refusal(env, rate=RATE_HZ, backend="portaudio")


def test_without_alsa_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setattr(alsa, "LIBRARY", "libasound.so.absent")
    with pytest.raises(SonarError, match="install libasound2"):
        alsa.library.__wrapped__()


def test_an_unknown_name_lists_the_devices(tmp_path):
    message = refusal(virtual_adc(tmp_path, SILENCE), device="hydrophone")
    assert "'hydrophone'" in message
    assert "'sonar'" in message


@pytest.mark.parametrize(("code", "advice"), [(errno.EBUSY, "is busy"), (errno.EACCES, "audio group")])
def test_a_device_that_will_not_open_says_why(tmp_path, code, advice):
    env, plugin = virtual_adc(tmp_path, SILENCE), tmp_path / "shut.so"
    source = f"""#include <alsa/asoundlib.h>
        #include <alsa/pcm_external.h>
        SND_PCM_PLUGIN_DEFINE_FUNC(shut) {{ return -{code}; }}
        SND_PCM_PLUGIN_SYMBOL(shut);"""
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-DPIC", "-xc", "-", "-o", plugin], input=source.encode(), check=True
    )
    configure(env, f'pcm_type.shut {{ lib "{plugin}" }} pcm.taken {{ type shut }}')
    assert advice in refusal(env, device="taken")


def test_names_match_exactly_or_by_a_unique_part():
    devices = [Device("sonar"), Device("sonar2"), Device("hw:CARD=U,DEV=0", "UltraMic 384K")]
    found = [match(name, devices) for name in ("sonar", "SONAR", "ultramic", "other", " ")]
    assert found == [devices[0], devices[0], devices[2], None, None]
    with pytest.raises(SonarError, match="'sonar', 'sonar2'"):
        match("son", devices)


def test_a_namesake_does_not_stand_in_for_an_unplugged_device(monkeypatch):
    monkeypatch.setattr(backends, "HAS_ALSA", False)
    monkeypatch.setattr(portaudio, "inputs", lambda: {Device("UltraMic #2"): {}})
    with pytest.raises(MissingError, match="'UltraMic': plug it in"):
        backends.open_device(configured(device="ultra").live_input, "UltraMic")


@pytest.mark.parametrize(("code", "unplugged"), [("EBADFD", True), ("ESTRPIPE", False)])
def test_a_drivers_own_errors_are_outages_too(tmp_path, code, unplugged):
    """A kernel driver gives the first for some unplugged cards, and the second after the host has slept."""
    env, shim = virtual_adc(tmp_path, SILENCE), tmp_path / "driver.so"
    fault, gone = tmp_path / "fault", tmp_path / ("gone" if unplugged else "over")
    source = f"""#include <dlfcn.h>
        #include <errno.h>
        #include <stdio.h>
        int snd_pcm_wait(void *pcm, int ms) {{
            int (*real)(void *, int) = dlsym(dlopen("{alsa.LIBRARY}", RTLD_NOW), "snd_pcm_wait");
            return rename("{fault}", "{gone}") ? real(pcm, ms) : -{code};
        }}"""
    build = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", shim, "-Wl,--no-as-needed", "-lasound"]
    subprocess.run(build, input=source.encode(), check=True)
    (tmp_path / "sitecustomize.py").write_text(
        f"from rt_sonar.sources.live import alsa; alsa.LIBRARY = '{shim}'"
    )
    with capturing(env | {"PYTHONPATH": str(tmp_path)}, device="sonar") as run:
        run.frames()
        fault.touch()
        gap = run.gap()
        gone.unlink()
        run.frames()
        run.stop()
    assert ("unplugged" if unplugged else "the device failed") in gap.reason
    run.assert_all_accounted_for()


def test_a_portaudio_name_finds_its_card_whatever_its_number(monkeypatch):
    cards = [Device(f"hw:CARD={card},DEV=0", title) for card, title in ("UX", "AY", "BY")]
    monkeypatch.setattr(alsa, "devices", lambda: cards)
    assert alsa.find("X: USB Audio (hw:3,0)") == "hw:CARD=U,DEV=0"
    assert alsa.find("Y: USB Audio (hw:2,0)") == "hw:2,0"
    assert alsa.find("plughw:1,0") == "plughw:1,0"
    with pytest.raises(MissingError):
        alsa.find("Z: USB Audio (hw:0,0)")


def test_devices_are_listed_with_what_they_offer(tmp_path):
    env = virtual_adc(tmp_path, np.zeros((10, 4), np.int32), bits=24)
    done = run_command("devices", env=env)
    assert "sonar\n    Virtual ADC\n    500000 Hz, 4 channels, s24le\n" in done.stdout
    assert done.stderr == ""
    (tmp_path / "gone").touch()
    assert "not connected" in run_command("devices", env=env).stdout


@pytest.mark.skipif(any(alsa.NODES.glob("pcm*c")), reason="this machine has a sound card")
def test_no_devices_comes_with_advice(tmp_path):
    env = virtual_adc(tmp_path, SILENCE)
    Path(env["ALSA_CONFIG_PATH"]).write_text("")
    done = run_command("devices", env=env)
    assert done.stdout == ""
    assert "--stdin" in done.stderr
