"""The wire formats, both msgpack: public messages (docs/subscribing.md), and the items between nodes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from msgspec import DecodeError, Struct, msgpack, structs

from rt_sonar.errors import SonarError
from rt_sonar.flow import Item, Result
from rt_sonar.messages import Message

VERSION = 1
TOPICS = {kind: kind.__name__.lower().encode() for kind in get_args(Message)}
ARRAY_TYPES = frozenset({"<i2", "<i4", "<i8", "<f4", "<f8", "|b1"})


class MalformedError(SonarError):
    """One message from a peer makes no sense; the next may."""


class _Versioned(Struct):
    v: int


def _from_array(array: np.ndarray) -> object:
    return array.dtype.str, array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _to_array(_: type, parts: Any) -> np.ndarray:
    dtype, shape, content = parts
    if dtype not in ARRAY_TYPES:
        raise ValueError(f"an array of {dtype!r}")
    return np.frombuffer(content, dtype).reshape(shape)


encode = msgpack.Encoder(enc_hook=_from_array).encode
decode_results = msgpack.Decoder(list[Result]).decode
_decode_version = msgpack.Decoder(_Versioned).decode
_decode_message = msgpack.Decoder(Message).decode
_decode_item = msgpack.Decoder(tuple[int, Item], dec_hook=_to_array).decode
_UNREADABLE = (DecodeError, UnicodeDecodeError, RecursionError)


class Stamper:
    """Makes the two frames of each message of one run."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._sent: Counter[bytes] = Counter()

    def frames(self, message: Message) -> tuple[bytes, bytes]:
        topic = TOPICS[type(message)]
        stamped = structs.replace(message, v=VERSION, run=self._run, seq=self._sent[topic])
        self._sent[topic] += 1
        return topic, encode(stamped)


def decode_message(frames: Sequence[bytes]) -> Message:
    if len(frames) != 2:
        raise MalformedError(f"it has {len(frames)} frames, not 2")
    try:
        _check_version(_decode_version(frames[1]).v)
        message: Message = _decode_message(frames[1])
    except _UNREADABLE as error:
        raise MalformedError(str(error)[:200]) from None
    return message


def encode_item(item: Item) -> bytes:
    return encode((VERSION, item))


def decode_item(content: bytes | memoryview) -> Item:
    try:
        version, item = _decode_item(content)
    except _UNREADABLE as error:
        raise MalformedError(str(error)[:200]) from None
    _check_version(version)
    checked: Item = item
    return checked


def _check_version(version: int) -> None:
    if version != VERSION:
        raise SonarError(
            f"the peer speaks version {version} of the wire format, not {VERSION}: upgrade the older side"
        )
