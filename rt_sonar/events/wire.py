"""The two wire formats, both MessagePack: public messages, and the items on the links between nodes.

Each has its own version, since subscribers are other people's programs and nodes are upgraded together.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from msgspec import DecodeError, Raw, Struct, msgpack, structs

from rt_sonar.errors import SonarError
from rt_sonar.events.internal import Captured, Echoes, Item
from rt_sonar.events.messages import Background, Gap, Message, Status, unix_s_or_none

VERSION = 1
LINK_VERSION = 2
TOPICS = {kind: kind.__name__.lower().encode() for kind in get_args(Message)}
ARRAY_TYPES = frozenset({"<i2", "<i4", "<i8", "<f4", "<f8", "|b1"})


class MalformedError(SonarError):
    """One message from a peer makes no sense; the next may."""


class _Heading(Struct):
    v: int
    type: str


def _from_array(array: np.ndarray) -> object:
    return array.dtype.str, array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _to_array(_: type, parts: Any) -> np.ndarray:
    dtype, shape, content = parts
    if dtype not in ARRAY_TYPES:
        raise ValueError(f"an array of {dtype!r}")
    return np.frombuffer(content, dtype).reshape(shape)


encode = msgpack.Encoder(enc_hook=_from_array).encode
_decode_heading = msgpack.Decoder(_Heading).decode
_decode_message = msgpack.Decoder(Message).decode
_decode_versioned = msgpack.Decoder(tuple[int, Raw]).decode
_decode_item = msgpack.Decoder(Item, dec_hook=_to_array).decode
_UNREADABLE = (DecodeError, UnicodeDecodeError, RecursionError)


class Stamper:
    """Gives each message of one run its version, its run and its number."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._sent: Counter[bytes] = Counter()

    def stamp(self, message: Message) -> Message:
        topic = TOPICS[type(message)]
        stamped = structs.replace(message, v=VERSION, run=self._run, seq=self._sent[topic])
        self._sent[topic] += 1
        return stamped


def encode_message(message: Message) -> tuple[bytes, bytes]:
    return TOPICS[type(message)], encode(message)


def decode_message(frames: Sequence[bytes]) -> Message | None:
    """Decodes a published message. One of a type that a later release added gives None."""
    if len(frames) != 2:
        raise MalformedError(f"it has {len(frames)} frames, not 2")
    try:
        heading = _decode_heading(frames[1])
        _check_version(heading.v, VERSION)
        message: Message | None = (
            _decode_message(frames[1]) if heading.type.encode() in TOPICS.values() else None
        )
    except _UNREADABLE as error:
        raise MalformedError(str(error)[:200]) from None
    return message


def encode_item(item: Item) -> bytes:
    return encode((LINK_VERSION, item))


def decode_item(content: bytes | memoryview, trusted: bool = False) -> Item:
    """Decodes an item from the node before. Unless that is `trusted`, its arrays are checked too."""
    try:
        version, body = _decode_versioned(content)
        _check_version(version, LINK_VERSION)
        item: Item = _decode_item(body)
        if not trusted and isinstance(item, Captured | Echoes):
            item.check()
        elif isinstance(item, Gap | Status | Background):
            unix_s_or_none(item.utc)  # The date must exist.
    except (*_UNREADABLE, ValueError, OverflowError, SonarError) as error:
        raise MalformedError(str(error)[:200]) from None
    return item


def _check_version(version: int, own: int) -> None:
    if version != own:
        raise SonarError(
            f"the peer speaks version {version} of the wire format, not {own}: upgrade the older side"
        )
