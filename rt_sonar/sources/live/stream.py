"""What the back ends share: raw samples, the ways in which a device fails, and the names of devices."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from msgspec import Struct

from rt_sonar.errors import SonarError
from rt_sonar.formats import pcm
from rt_sonar.settings import Encoding, LiveInput

PERIOD_S = 0.003  # A device hands over its samples this often.
BUFFER_S = 2.0  # They can wait this long for capture.
WAIT_S = 0.2  # A read blocks for this long at most.
UNPLUGGED = "the device was unplugged"

SAMPLE_BYTES: dict[Encoding, int] = {"s16le": 2, "s24le": 3, "s32le": 4, "f32le": 4}
DTYPES: dict[Encoding, str] = {"s16le": "<i2", "s24le": "<i4", "s32le": "<i4", "f32le": "<f4"}


class UnavailableError(SonarError):
    """The device cannot be opened now, but waiting may help."""


class MissingError(UnavailableError):
    """The device is not there."""


class OverrunError(Exception):
    """Samples were lost, and the stream goes on."""


class BrokenError(Exception):
    """The stream is dead and must be opened anew. The message is the gap's reason."""


class Stream(Protocol):
    """A running device."""

    def read(self) -> bytes:
        """Returns all the frames that are waiting, interleaved, or nothing after `WAIT_S`."""

    def close(self) -> None: ...


class Device(Struct, frozen=True):
    """A capture device. `name` is what `--device` takes."""

    name: str
    description: str = ""

    def __str__(self) -> str:
        return f"{self.name!r} ({self.description})" if self.description else repr(self.name)


def frame_bytes(live: LiveInput) -> int:
    return SAMPLE_BYTES[live.encoding] * live.channels


def decode(raw: bytes, encoding: Encoding, channels: int) -> np.ndarray:
    """Whole frames as frames × channels, with 24-bit samples widened to the full scale of int32."""
    return pcm.decode(raw, SAMPLE_BYTES[encoding], DTYPES[encoding]).reshape(-1, channels)


def match(name: str, devices: Sequence[Device]) -> Device | None:
    """Finds the device of exactly this name, or else the only one with it in its name or description."""
    part = name.strip().casefold()
    found = (
        [device for device in devices if device.name == name]
        or [device for device in devices if device.name.casefold() == part]
        or [
            device for device in devices if part and part in f"{device.name}\n{device.description}".casefold()
        ]
    )
    if len(found) > 1:
        raise SonarError(f"{name!r} fits several devices: choose one of {', '.join(map(str, found))}")
    return found[0] if found else None


def no_such_device(name: str, devices: Sequence[Device]) -> MissingError:
    others = f", or choose one of {', '.join(map(str, devices))}" if devices else " (no others were found)"
    return MissingError(f"there is no capture device {name!r}: plug it in{others}")
