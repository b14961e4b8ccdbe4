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

MAX_RATE_HZ = 384_000  # PortAudio 19.6 and 19.7 refuse more, whatever the device.
FORMATS: dict[Encoding, str] = {"s16le": "int16", "s24le": "int24", "s32le": "int32", "f32le": "float32"}
RESAMPLING_SYSTEMS = ("MME", "Windows DirectSound")
UNSUITABLE = (-9998, -9997, -9994)  # These are PortAudio's errors for the channels, rate and format.


def library() -> Any:
    try:
        import sounddevice
    except OSError:
        raise SonarError(
            "this needs the PortAudio library: install libportaudio2 (portaudio on Fedora), or use --stdin"
        ) from None
    except Exception as error:  # The import starts PortAudio, which fails if its sound server is absent.
        raise _cannot_start(error) from error
    return sounddevice


def _cannot_start(error: Exception) -> UnavailableError:
    return UnavailableError(f"PortAudio cannot start ({error}): use --stdin or, on Linux, --backend alsa")


def inputs() -> dict[Device, dict[str, Any]]:
    """Lists the capture devices that are there now, with PortAudio's facts. It ends any open stream."""
    if "sounddevice" in sys.modules:  # PortAudio looks for devices only as it starts.
        with suppress(library().PortAudioError):  # The last start may have failed.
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


class PortAudioCapture:
    """A running stream. PortAudio's thread only copies each period into a queue.

    On Linux, `buffering` is the number of periods in the device's buffer, and the frames in each.
    """

    def __init__(
        self, facts: dict[str, Any], live: LiveInput, buffering: tuple[int, int] | None = None
    ) -> None:
        sounddevice, period = library(), round(PERIOD_S * live.rate)
        latency: str | float = "high"
        if buffering:  # By default PortAudio cuts the buffer in four, and such long periods delay every echo.
            periods, period = buffering
            ctypes.CDLL(sounddevice._libname).PaAlsa_SetNumPeriods(periods)
            latency = (periods - 1) * period / live.rate
        self._most_periods = BUFFER_S * live.rate / period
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
                blocksize=period,
                latency=latency,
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
        if abs(self._stream.samplerate / live.rate - 1) > 1e-3:  # PortAudio settles for a near rate.
            self.close()
            raise refusal

    def _copy(self, samples: Any, _frames: int, _times: Any, status: Any) -> None:
        if self._overrun:  # Nothing is queued until `read` has reported it, so the queue has no hidden gap.
            return
        self._overrun = status.input_overflow or self._periods.qsize() > self._most_periods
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
            self._stream.abort()  # stop() hangs on a stalled device.
            self._stream.close()


def _without_conversion(system: str) -> Any:
    """Returns the settings that keep macOS or Windows from resampling."""
    if system == "Core Audio":
        return library().CoreAudioSettings(change_device_parameters=True, fail_if_conversion_required=True)
    return library().WasapiSettings(exclusive=True) if system == "Windows WASAPI" else None
