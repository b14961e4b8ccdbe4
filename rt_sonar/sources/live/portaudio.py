"""Sound devices through sounddevice and PortAudio, on any system."""

import ctypes
import sys
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from rt_sonar.errors import SonarError
from rt_sonar.settings import Encoding, LiveInput
from rt_sonar.sources.live.stream import (
    BUFFER_S,
    PERIOD_S,
    WAIT_S,
    Device,
    OverrunError,
    UnavailableError,
)

MAX_RATE_HZ = 384_000  # PortAudio 19.6 and 19.7 refuse more, whatever the device
FORMATS: dict[Encoding, str] = {"s16le": "int16", "s24le": "int24", "s32le": "int32", "f32le": "float32"}
RESAMPLING_SYSTEMS = ("MME", "Windows DirectSound")
UNSUITABLE = (-9998, -9997, -9994)  # PortAudio's codes for the channel count, the rate and the format


def library() -> Any:
    try:
        import sounddevice
    except OSError:
        raise SonarError(
            "this needs the PortAudio library: install libportaudio2 (portaudio on Fedora), or use --stdin"
        ) from None
    except Exception as error:  # its PortAudioError, as when a sound server that it was built for is absent
        raise _cannot_start(error) from error
    return sounddevice


def _cannot_start(error: Exception) -> UnavailableError:
    return UnavailableError(f"PortAudio cannot start ({error}): use --stdin or, on Linux, --backend alsa")


def inputs() -> dict[Device, dict[str, Any]]:
    """The capture devices that are there now, with what PortAudio says of each. It ends open streams."""
    if "sounddevice" in sys.modules:  # PortAudio looks for devices only as it starts
        with suppress(library().PortAudioError):  # the last start may have failed
            library()._terminate()
        try:
            library()._initialize()
        except library().PortAudioError as error:
            raise _cannot_start(error) from None
    sounddevice, found = library(), {}
    for facts in sounddevice.query_devices():
        system = sounddevice.query_hostapis(facts["hostapi"])["name"]
        if facts["max_input_channels"] and system not in RESAMPLING_SYSTEMS:
            name = f"{facts['name']}, {system}" if sys.platform == "win32" else facts["name"]
            found[Device(name)] = facts | {"system": system}
    return found


def offer(facts: dict[str, Any]) -> str:
    return f"{facts['default_samplerate']:.0f} Hz by default, channels up to {facts['max_input_channels']}"


class Recording:
    """A running stream. PortAudio's thread only copies each period into a queue.

    `alsa_periods` is how many periods the device's buffer can hold, on Linux.
    """

    def __init__(self, facts: dict[str, Any], live: LiveInput, alsa_periods: int | None = None) -> None:
        sounddevice = library()
        if alsa_periods:  # left alone, PortAudio cuts the buffer in four, and a long one delays every echo
            ctypes.CDLL(sounddevice._libname).PaAlsa_SetNumPeriods(alsa_periods)
        self._periods: SimpleQueue[bytes] = SimpleQueue()
        self._overrun = False
        refusal = SonarError(
            f"PortAudio cannot get {live.rate} Hz, --channels {live.channels}, {live.encoding} "
            f"from device {facts['name']!r} ({offer(facts)}; PortAudio stops at {MAX_RATE_HZ} Hz): "
            "change them, or pipe the samples from the device's own program into --stdin"
        )
        self._stream = None
        try:
            self._stream = sounddevice.RawInputStream(
                device=facts["index"],
                samplerate=live.rate,
                channels=live.channels,
                dtype=FORMATS[live.encoding],
                blocksize=round(PERIOD_S * live.rate),
                latency=(alsa_periods - 1) * PERIOD_S if alsa_periods else "high",
                extra_settings=_without_conversion(facts["system"]),
                dither_off=True,
                callback=self._copy,
            )
            self._stream.start()
        except sounddevice.PortAudioError as error:
            self.close()
            if any(code in error.args for code in UNSUITABLE):
                raise refusal from None
            raise UnavailableError(
                f"device {facts['name']!r} cannot be opened ({error}): check that no other program is "
                "using it, and that this one is allowed to record"
            ) from None
        if abs(self._stream.samplerate / live.rate - 1) > 1e-3:  # PortAudio settles for a near rate
            self.close()
            raise refusal

    def _copy(self, samples: Any, _frames: int, _times: Any, status: Any) -> None:
        if self._overrun:  # until `read` has told of it, so that the queue never holds a splice
            return
        self._overrun = status.input_overflow or self._periods.qsize() > BUFFER_S / PERIOD_S
        self._periods.put(b"" if self._overrun else samples[:])

    def read(self) -> bytes:
        if self._overrun and self._periods.empty():
            self._overrun = False
            raise OverrunError
        with suppress(Empty):
            first = self._periods.get(timeout=WAIT_S)
            return b"".join([first, *(self._periods.get() for _ in range(self._periods.qsize()))])
        return b""

    def close(self) -> None:
        if self._stream:
            self._stream.abort()  # stop() hangs on a stalled device
            self._stream.close()


def _without_conversion(system: str) -> Any:
    if system == "Core Audio":
        return library().CoreAudioLiveInput(change_device_parameters=True, fail_if_conversion_required=True)
    return library().WasapiLiveInput(exclusive=True) if system == "Windows WASAPI" else None
