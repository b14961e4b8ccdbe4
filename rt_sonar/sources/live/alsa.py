"""Linux's sound devices through libasound, which has no limit on the rate and can refuse to convert."""

import ctypes
import errno
import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from ctypes import byref, c_char_p, c_int, c_long, c_uint, c_ulong, c_void_p
from functools import cache
from itertools import count, takewhile
from pathlib import Path

from rt_sonar.errors import SonarError
from rt_sonar.settings import Encoding, LiveInput
from rt_sonar.sources.live.stream import (
    BUFFER_S,
    PERIOD_S,
    UNPLUGGED,
    WAIT_S,
    BrokenError,
    Device,
    MissingError,
    OverrunError,
    UnavailableError,
    frame_bytes,
    match,
    no_such_device,
)

LIBRARY = "libasound.so.2"
NODES = Path("/dev/snd")
CARDS = Path("/sys/class/sound")
PERMISSION = "add this user to the audio group (sudo usermod -aG audio $USER) and log in again"
USUAL_RATES_KHZ = (8, 16, 32, 44.1, 48, 88.2, 96, 176.4, 192, 250, 256, 300, 352.8, 384, 500, 705.6, 768)

# From alsa/pcm.h
CAPTURE = 1
NONBLOCK = 0x1
NO_CONVERSION = 0x10000 | 0x20000 | 0x40000  # of the rate, the channels and the format
TYPE_HW = 0
RW_INTERLEAVED = 3
FORMATS: dict[Encoding, int] = {"s16le": 2, "s24le": 32, "s32le": 10, "f32le": 14}


@cache
def library() -> ctypes.CDLL:
    try:
        alsa = ctypes.CDLL(LIBRARY)
    except OSError:
        raise SonarError(
            "capture needs the ALSA library: install libasound2 (alsa-lib on Fedora), or use --stdin"
        ) from None
    alsa.snd_pcm_readi.argtypes, alsa.snd_pcm_readi.restype = (c_void_p, c_void_p, c_ulong), c_long
    alsa.snd_device_name_get_hint.restype = c_void_p
    alsa.snd_strerror.restype = c_char_p
    # A C function without effects silences the library, and unlike a Python one is safe in any thread.
    alsa.snd_lib_error_set_handler(alsa.snd_asoundlib_version)
    return alsa


def devices() -> list[Device]:
    """The sound cards' inputs, then the devices that ALSA's configuration adds."""
    return [*_cards(), *_configured()]


def find(name: str) -> str:
    """ALSA's name for a device. What matches no listed device may still be a name that ALSA knows."""
    listed = devices()
    if numbered := re.fullmatch(r"(.+) \(hw:(\d+),(\d+)\)", name):
        # PortAudio's spelling. Card numbers change with the order of plugging, so the card's name counts.
        title, card, number = numbered.groups()
        same = [
            device.name
            for device in listed
            if title.startswith(f"{device.description}:") and device.name.endswith(f",DEV={number}")
        ]
        if not same:
            raise no_such_device(name, listed)
        return same[0] if len(same) == 1 else f"hw:{card},{number}"
    return device.name if (device := match(name, listed)) else name


def offer(name: str) -> str:
    """What a device can give, or why that cannot be told."""
    try:
        with closing(Pcm(name)) as pcm:
            return pcm.offer()
    except MissingError:
        return "not connected"
    except UnavailableError as error:
        return str(error)


class Pcm:
    """An open device, with ALSA's conversions off. It gives samples once it is configured and started."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._alsa = alsa = library()
        self._pcm = c_void_p()
        self._choices = ctypes.create_string_buffer(alsa.snd_pcm_hw_params_sizeof())
        self._check(alsa.snd_pcm_open(byref(self._pcm), os.fsencode(name), CAPTURE, NONBLOCK | NO_CONVERSION))

    def configure(self, live: LiveInput) -> int:
        """Refuses settings that the hardware does not really give. Returns the periods in its buffer."""
        alsa, both = self._alsa, self._all_choices()
        if self._resamples():
            raise SonarError(
                f"device {self.name!r} would resample to {live.rate} Hz from whatever the hardware "
                "gives: choose the hardware itself from `rt-sonar devices`"
            )
        if (
            alsa.snd_pcm_hw_params_set_format(*both, FORMATS[live.encoding]) < 0
            or alsa.snd_pcm_hw_params_set_channels(*both, live.channels) < 0
            or alsa.snd_pcm_hw_params_set_rate(*both, live.rate, 0) < 0
        ):
            raise SonarError(
                f"device {self.name!r} cannot give {live.rate} Hz, {_channels(live.channels)}, "
                f"{live.encoding}: set --rate, --channels and --encoding to what it offers "
                f"({self.offer()})"
            )
        period, buffer = (c_ulong(round(span_s * live.rate)) for span_s in (PERIOD_S, BUFFER_S))
        self._check(alsa.snd_pcm_hw_params_set_access(*both, RW_INTERLEAVED))
        self._check(alsa.snd_pcm_hw_params_set_period_size_near(*both, byref(period), None))
        self._check(alsa.snd_pcm_hw_params_set_buffer_size_near(*both, byref(buffer)))
        self._check(alsa.snd_pcm_hw_params(*both))
        self._frame_bytes, self._buffer_frames = frame_bytes(live), buffer.value
        return buffer.value // period.value

    def start(self) -> None:
        self._buffer = ctypes.create_string_buffer(self._buffer_frames * self._frame_bytes)
        self._check(self._alsa.snd_pcm_start(self._pcm))

    def read(self) -> bytes:
        alsa, pcm = self._alsa, self._pcm
        result = alsa.snd_pcm_wait(pcm, int(WAIT_S * 1000))
        if result > 0:
            result = alsa.snd_pcm_readi(pcm, self._buffer, self._buffer_frames)
        if result >= 0 or result in (-errno.EAGAIN, -errno.EINTR):
            return ctypes.string_at(self._buffer, max(result, 0) * self._frame_bytes)
        if result == -errno.EPIPE and (result := alsa.snd_pcm_prepare(pcm) or alsa.snd_pcm_start(pcm)) == 0:
            raise OverrunError
        raise BrokenError(UNPLUGGED if result == -errno.ENODEV else f"the device failed: {_problem(result)}")

    def close(self) -> None:
        self._alsa.snd_pcm_close(self._pcm)

    def address(self) -> str | None:
        """`hw:CARD,DEVICE` in numbers, if a sound card is behind the name."""
        info = ctypes.create_string_buffer(self._alsa.snd_pcm_info_sizeof())
        if (
            self._alsa.snd_pcm_info(self._pcm, info) < 0
            or (card := self._alsa.snd_pcm_info_get_card(info)) < 0
        ):
            return None
        return f"hw:{card},{self._alsa.snd_pcm_info_get_device(info)}"

    def offer(self) -> str:
        """The rates, channels and encodings, in words."""
        alsa, both = self._alsa, self._all_choices()
        if self._resamples():
            return "resamples, so it cannot be used"
        usual = (round(khz * 1000) for khz in USUAL_RATES_KHZ)
        rates = {*self._range("rate"), *filter(self._takes_rate, usual)}
        encodings = [
            name for name, code in FORMATS.items() if not alsa.snd_pcm_hw_params_test_format(*both, code)
        ]
        return (
            f"{' '.join(map(str, sorted(rates)))} Hz, {_channels(*self._range('channels'))}, "
            f"{' '.join(encodings) or 'no usable encoding'}"
        )

    def _all_choices(self) -> tuple[c_void_p, ctypes.Array[ctypes.c_char]]:
        both = self._pcm, self._choices
        self._check(self._alsa.snd_pcm_hw_params_any(*both))
        self._check(self._alsa.snd_pcm_hw_params_set_rate_resample(*both, 0))
        return both

    def _range(self, parameter: str) -> tuple[int, int]:
        low, high = c_uint(), c_uint()
        direction = [None] if parameter == "rate" else []
        for end, value in (("min", low), ("max", high)):
            self._alsa[f"snd_pcm_hw_params_get_{parameter}_{end}"](self._choices, byref(value), *direction)
        return low.value, high.value

    def _takes_rate(self, rate_hz: int) -> bool:
        return not self._alsa.snd_pcm_hw_params_test_rate(self._pcm, self._choices, rate_hz, 0)

    def _resamples(self) -> bool:
        """Sound servers and `rate` plugins cannot be told not to. They show it by taking any odd rate."""
        return self._alsa.snd_pcm_type(self._pcm) != TYPE_HW and self._takes_rate(48_001)

    def _check(self, result: int) -> None:
        if result >= 0:
            return
        absent = -result in (errno.ENOENT, errno.ENODEV, errno.ENXIO)
        # ALSA takes a card that it may not open for one that is not there.
        locked_out = absent and any(not os.access(node, os.R_OK) for node in NODES.glob("pcmC*c"))
        if locked_out or -result in (errno.EACCES, errno.EPERM):
            raise UnavailableError(f"no permission to use device {self.name!r}: {PERMISSION}")
        if absent:
            raise no_such_device(self.name, [device for device in devices() if device.name != self.name])
        if result == -errno.EBUSY:
            raise UnavailableError(
                f"device {self.name!r} is busy: stop the program that is recording from it"
            )
        raise UnavailableError(f"device {self.name!r} cannot be opened: {_problem(result)}")


def _cards() -> Iterator[Device]:
    """Named by the card's id, which outlasts replugging as its number does not."""
    for node in sorted(NODES.glob("pcmC*D*c")):
        card, number = re.findall(r"\d+", node.name)
        title = c_void_p()
        library().snd_card_get_name(int(card), byref(title))
        description = _take_text(title.value)
        with suppress(OSError):
            card = (CARDS / f"card{card}/id").read_text().strip()
        yield Device(f"hw:CARD={card},DEV={number}", description)


def _configured() -> Iterator[Device]:
    alsa, hints = library(), ctypes.POINTER(c_void_p)()
    if alsa.snd_device_name_hint(c_int(-1), b"pcm", byref(hints)) < 0:
        return
    for hint in takewhile(bool, (hints[index] for index in count())):
        name, description, direction = (
            _take_text(alsa.snd_device_name_get_hint(c_void_p(hint), key))
            for key in (b"NAME", b"DESC", b"IOID")
        )
        if direction != "Output" and name != "null" and "CARD=" not in name:  # a card has a dozen aliases
            yield Device(name, description.partition("\n")[0])
    alsa.snd_device_name_free_hint(hints)


def _take_text(address: int | None) -> str:
    """Reads a string that ALSA allocated, and frees it."""
    text = ctypes.string_at(address).decode(errors="replace") if address else ""
    library().free(c_void_p(address))
    return text


def _problem(result: int) -> str:
    return str(library().snd_strerror(result).decode(errors="replace").lower())


def _channels(*counts: int) -> str:
    return " to ".join(map(str, sorted(set(counts)))) + (" channel" if max(counts) == 1 else " channels")
