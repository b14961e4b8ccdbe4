"""The wire formats, both msgpack: public messages (docs/subscribing.md), and the items between nodes."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from msgspec import DecodeError, Struct, msgpack, structs

from rt_sonar.errors import SonarError
from rt_sonar.events.internal import Block, Closed, Echoes, Item, Source
from rt_sonar.events.messages import End, Gap, Message, Status, Train, iso_utc, unix_s_of
from rt_sonar.settings import MAX_CHANNELS, MAX_RATE_HZ

VERSION = 1
TOPICS = {kind: kind.__name__.lower().encode() for kind in get_args(Message)}
ARRAY_TYPES = frozenset({"<i2", "<i4", "<i8", "<f4", "<f8", "|b1"})
MOST = 1 << 60  # of any count or position: sums of them must fit 64 bits
MOST_S = 1e10  # of any time: sums of them must fit the calendar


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


def decode_item(content: bytes | memoryview, trusted: bool = False) -> Item:
    """Unless the sender is `trusted`, the item's shapes and values must also agree with flow.py."""
    item: Item
    try:
        version, item = _decode_item(content)
        _check_version(version)
        if not trusted:
            _check(item)
    except (*_UNREADABLE, ValueError, OverflowError, SonarError) as error:
        raise MalformedError(str(error)[:200]) from None
    return item


def _check_version(version: int) -> None:
    if version != VERSION:
        raise SonarError(
            f"the peer speaks version {version} of the wire format, not {VERSION}: upgrade the older side"
        )


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise MalformedError(otherwise)


def _check(item: Item) -> None:
    match item:
        case Block():
            _check_block(item)
        case Echoes():
            _check_echoes(item)
        case Closed():
            _check_values(item.utc, [item.frames], [item.duration_s])
        case Gap():
            _check_values(item.utc, [item.sample, item.lost_samples], [])
        case Status():
            _check_values(item.utc, [item.echoes, item.gaps, item.lost_samples], [item.time_s])
        case End():
            pass  # its counts are filled in later


def _check_values(utc: str | None, counts: list[int | None], times_s: list[float | None]) -> None:
    _require(all(0 <= (count or 0) < MOST for count in counts), "an impossible count or position")
    _require(all(abs(time_s or 0) <= MOST_S for time_s in times_s), "an impossible time")
    _require(utc is None or utc == iso_utc(unix_s_of(utc)), "a misspelt time")


def _check_source(source: Source) -> None:
    _require(source.rate_hz is None or 1000 <= source.rate_hz <= MAX_RATE_HZ, "an impossible sample rate")
    _require(1 <= source.channels <= MAX_CHANNELS, "an impossible number of channels")
    _require(0 <= source.resolution <= 1, "an impossible resolution")


def _check_block(block: Block) -> None:
    source, samples = block.source, block.samples
    _check_source(source)
    _require(samples.shape[1:] == (source.channels,), "samples that are not frames × channels")
    _require(samples.dtype.kind != "b" and samples.itemsize <= 4, "samples of an unknown type")
    _require(source.rate_hz and 0 <= block.sample <= MOST_S * source.rate_hz, "an impossible position")
    _require(abs(block.unix_s or 0) <= MOST_S, "an impossible time")


def _check_echoes(echoes: Echoes) -> None:
    _check_source(echoes.source)
    _check_values(None, [echoes.since, echoes.until], [])
    count = echoes.train.size
    typed = [(column, "<i8") for column in (echoes.channel, echoes.train, echoes.position)]
    typed += [(column, "<f8") for column in (echoes.time_s, echoes.unix_s)]
    for column in (*(column for column, _ in typed), *echoes.measures.values()):
        _require(column.shape == (count,), "columns of unequal lengths")
    _require(all(column.dtype == dtype for column, dtype in typed), "a column of the wrong type")
    for row, train in echoes.ends:
        _require(0 <= row <= count, "a train that ends outside its batch")
        _check_train(train)
    for rows in (echoes.windows, echoes.responses):
        if rows is not None:
            _require(rows.ndim == 2 and len(rows) == count > 0, "not one window or response an echo")
            _require(rows.dtype.kind == "f" and np.isfinite(rows).all(), "values that are not finite numbers")
    _require(echoes.windows is None or echoes.source.rate_hz, "windows without a sample rate")
    if count:
        _require(0 <= echoes.position.min() <= echoes.position.max() < MOST, "an impossible position")
        for times_s in (echoes.time_s, echoes.unix_s):
            known = not math.isnan(times_s[0])
            _require(abs(times_s).max() <= MOST_S if known else np.isnan(times_s).all(), "an impossible time")


def _check_train(train: Train) -> None:
    _check_values(train.utc, [train.channel, train.echoes], [train.start_s, train.end_s])
    _require(-(1 << 63) <= train.train < 1 << 63, "an impossible train number")
