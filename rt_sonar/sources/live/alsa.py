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

import numpy as np

from rt_sonar.errors import SonarError
from rt_sonar.settings import Encoding, LiveInput
from rt_sonar.sources.live.stream import (
    BUFFER_S,
    PERIOD_S,
    SAMPLE_BYTES,
    UNPLUGGED,
    WAIT_S,
    BrokenError,
    Device,
    MissingError,
    OverrunError,
    UnavailableError,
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
NO_CONVERSION = 0x10000 | 0x20000 | 0x40000  # These forbid converting the rate, the channels and the format.
# The ways of access in order of preference, each with the function that reads it. Those that end in `i` give
# interleaved frames, and those in `n` a buffer for each channel.
READERS = {3: "snd_pcm_readi", 4: "snd_pcm_readn", 0: "snd_pcm_mmap_readi", 1: "snd_pcm_mmap_readn"}
FORMATS: dict[Encoding, int] = {"s16le": 2, "s24le": 32, "s32le": 10, "f32le": 14}


@cache
def library() -> ctypes.CDLL:
    try:
        alsa = ctypes.CDLL(LIBRARY)
    except OSError:
        raise SonarError(
            "capture needs the ALSA library: install libasound2 (alsa-lib on Fedora), or use --stdin"
        ) from None
    for reader in (getattr(alsa, name) for name in READERS.values()):
        reader.argtypes, reader.restype = (c_void_p, c_void_p, c_ulong), c_long
    alsa.snd_device_name_get_hint.restype = c_void_p
    alsa.snd_strerror.restype = c_char_p
    # A C function without effects silences the library, and unlike a Python one is safe in any thread.
    alsa.snd_lib_error_set_handler(alsa.snd_asoundlib_version)
    return alsa


def devices() -> list[Device]:
    """Lists the sound cards' inputs, then the devices that ALSA's configuration adds."""
    return [*_cards(), *_configured()]


def find(name: str) -> str:
    """Returns ALSA's name for a device. A name that fits no listed device is left for ALSA to try."""
    listed = devices()
    if numbered := re.fullmatch(r"(.+) \(hw:(\d+),(\d+)\)", name):
        # This is PortAudio's spelling. Card numbers change with the order of plugging, so the title counts.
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
    """Says what a device can give, or why it cannot be asked."""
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

    def configure(self, live: LiveInput) -> tuple[int, int]:
        """Sets the device up, and returns the number of periods in its buffer and the frames in each.

        Raises SonarError for settings that the hardware does not really give.
        """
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
        access = next((way for way in READERS if not alsa.snd_pcm_hw_params_test_access(*both, way)), 3)
        self._check(alsa.snd_pcm_hw_params_set_access(*both, access))
        # Where the driver allows few periods, they are made longer so that the buffer keeps its length.
        buffer = c_ulong(min(round(BUFFER_S * live.rate), self._range("buffer_size")[1]))
        period = c_ulong(max(round(PERIOD_S * live.rate), buffer.value // self._range("periods")[1]))
        self._check(alsa.snd_pcm_hw_params_set_period_size_near(*both, byref(period), None))
        self._check(alsa.snd_pcm_hw_params_set_buffer_size_near(*both, byref(buffer)))
        self._check(alsa.snd_pcm_hw_params(*both))
        self._reader = getattr(alsa, READERS[access])
        self._make_room(buffer.value, live, interleaved=READERS[access].endswith("i"))
        # ALSA wakes a reader once a period, but most cards can be read in between.
        self._wait_s = PERIOD_S if period.value > 2 * PERIOD_S * live.rate else WAIT_S
        return buffer.value // period.value, period.value

    def _make_room(self, frames: int, live: LiveInput, interleaved: bool) -> None:
        """Makes `_frames`, which is frames × channels, and the pointer through which ALSA fills it."""
        sample = f"V{SAMPLE_BYTES[live.encoding]}"
        self._frames = np.empty((frames, live.channels), sample, order="C" if interleaved else "F")
        channels = (c_void_p * live.channels)(*(channel.ctypes.data for channel in self._frames.T))
        self._destination = channels[0] if interleaved else channels

    def start(self) -> None:
        self._check(self._alsa.snd_pcm_start(self._pcm))

    def read(self) -> bytes:
        alsa, pcm = self._alsa, self._pcm
        for _ in range(round(WAIT_S / self._wait_s)):
            if (result := alsa.snd_pcm_wait(pcm, round(self._wait_s * 1000))) >= 0:
                result = self._reader(pcm, self._destination, len(self._frames))
            if result > 0:
                return self._frames[:result].tobytes()
            if result not in (0, -errno.EAGAIN, -errno.EINTR):
                break
        else:
            return b""
        if result == -errno.EPIPE and (result := alsa.snd_pcm_prepare(pcm) or alsa.snd_pcm_start(pcm)) == 0:
            raise OverrunError
        raise BrokenError(UNPLUGGED if result == -errno.ENODEV else f"the device failed: {_problem(result)}")

    def close(self) -> None:
        self._alsa.snd_pcm_close(self._pcm)

    def address(self) -> str | None:
        """Returns `hw:CARD,DEVICE` in numbers, if a sound card is behind the name."""
        info = ctypes.create_string_buffer(self._alsa.snd_pcm_info_sizeof())
        if (
            self._alsa.snd_pcm_info(self._pcm, info) < 0
            or (card := self._alsa.snd_pcm_info_get_card(info)) < 0
        ):
            return None
        return f"hw:{card},{self._alsa.snd_pcm_info_get_device(info)}"

    def offer(self) -> str:
        """Lists the rates, channels and encodings in words."""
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
        """Resets the hardware parameters, and returns the two first arguments of ALSA's calls on them."""
        both = self._pcm, self._choices
        self._check(self._alsa.snd_pcm_hw_params_any(*both))
        self._check(self._alsa.snd_pcm_hw_params_set_rate_resample(*both, 0))
        return both

    def _range(self, parameter: str) -> tuple[int, int]:
        """Returns the least and the most that a hardware parameter can still be."""
        number = c_ulong if parameter == "buffer_size" else c_uint
        low, high = number(), number()
        direction = [None] if parameter in ("rate", "periods") else []
        for end, value in (("min", low), ("max", high)):
            self._alsa[f"snd_pcm_hw_params_get_{parameter}_{end}"](self._choices, byref(value), *direction)
        return low.value, high.value

    def _takes_rate(self, rate_hz: int) -> bool:
        return not self._alsa.snd_pcm_hw_params_test_rate(self._pcm, self._choices, rate_hz, 0)

    def _resamples(self) -> bool:
        """Whether the device is a sound server or a `rate` plugin, which cannot be told not to resample.

        Those take any odd rate. So do some cards, and ALSA's description of the device tells them apart.
        """
        if not self._takes_rate(48_001):
            return False
        chain = self._description()
        return b"Rate conversion" in chain or b"Hardware PCM" not in chain

    def _description(self) -> bytes:
        """Returns ALSA's account of the plugins and the card behind the device's name."""
        alsa, output, text = self._alsa, c_void_p(), c_void_p()
        self._check(alsa.snd_output_buffer_open(byref(output)))
        alsa.snd_pcm_dump(self._pcm, output)
        length = alsa.snd_output_buffer_string(output, byref(text))
        description = ctypes.string_at(text, length)
        alsa.snd_output_close(output)
        return description

    def _check(self, result: int) -> None:
        if result >= 0:
            return
        absent = -result in (errno.ENOENT, errno.ENODEV, errno.ENXIO)
        # ALSA reports a card that it may not open as missing.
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
    """Yields the cards' inputs, named by each card's id, which unlike its number outlasts replugging."""
    for node in sorted(NODES.glob("pcmC*D*c")):
        card, number = re.findall(r"\d+", node.name)
        title = c_void_p()
        library().snd_card_get_name(int(card), byref(title))
        description = _take_text(title.value)
        with suppress(OSError):
            card = (CARDS / f"card{card}/id").read_text().strip()
        yield Device(f"hw:CARD={card},DEV={number}", description)


def _configured() -> Iterator[Device]:
    """Yields the capture devices that ALSA's configuration defines."""
    alsa, hints = library(), ctypes.POINTER(c_void_p)()
    if alsa.snd_device_name_hint(c_int(-1), b"pcm", byref(hints)) < 0:
        return
    for hint in takewhile(bool, (hints[index] for index in count())):
        name, description, direction = (
            _take_text(alsa.snd_device_name_get_hint(c_void_p(hint), key))
            for key in (b"NAME", b"DESC", b"IOID")
        )
        if direction != "Output" and name != "null" and "CARD=" not in name:  # Skip cards' aliases.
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
