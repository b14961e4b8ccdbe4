"""Recorded trains: echoes that are already cut out, in an `.npz` file. docs/formats.md lists the keys."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.events.internal import full_scale
from rt_sonar.formats.npz import read_arrays
from rt_sonar.formats.opening import name_of
from rt_sonar.formats.ping_matrix import as_ping_matrix
from rt_sonar.settings import MAX_CHANNELS, MAX_RATE_HZ

log = logging.getLogger(__name__)

REQUIRED = ("windows", "train", "sample_rate_hz")
OPTIONAL = ("time_s", "channel", "label", "group")
LENGTHS = range(64, 524_289)  # of a window: from a short click's to the longest chirp's
MAX_TIME_S = 1e10  # leaves room for Unix times


@dataclass(frozen=True)
class RecordedTrains:
    """One row an echo, in the file's order.

    `windows` is float32, N × samples: integers are scaled to full scale 1, and floats keep whatever scale
    they had. `train` and `channel` are int64, `time_s` is float64, and `label` and `group` are str. Channels
    count from 1.
    """

    windows: np.ndarray
    train: np.ndarray
    rate_hz: int
    time_s: np.ndarray | None = None
    channel: np.ndarray | None = None
    label: np.ndarray | None = None
    group: np.ndarray | None = None
    pings: bool = False  # whether `windows` holds whole records, in which the echoes are still to be found


class _BadArrayError(Exception):
    """What is wrong with one array, without the file's name."""


def read_trains(path: Path, rate_hz: int | None = None) -> RecordedTrains:
    """Reads an `.npz` of windows or of pings. `rate_hz` is for pings that state no rate."""
    arrays = read_arrays(path, keys=frozenset((*REQUIRED, *OPTIONAL, "pings")))
    return trains_of(arrays, name_of(path), rate_hz)


def trains_of(arrays: dict[str, np.ndarray], name: str, rate_hz: int | None) -> RecordedTrains:
    """Checks a file's arrays. Whatever is wrong is named by its key and its row, counted from 0."""
    try:
        trains = _checked_pings(arrays, rate_hz) if "pings" in arrays else _checked(arrays)
    except _BadArrayError as error:
        raise InputError(f"{name}: {error}") from None
    if trains.channel is not None and not trains.channel.all():
        log.warning("%s: its channels count from 0; they are reported counting from 1", name)
        return replace(trains, channel=trains.channel + 1)
    return trains


def _checked_pings(arrays: dict[str, np.ndarray], rate_hz: int | None) -> RecordedTrains:
    if "windows" in arrays:
        raise _BadArrayError("has both 'pings' and 'windows': save only one of them")
    try:
        pings = _samples("pings", as_ping_matrix(arrays.pop("pings")))
    except ValueError as error:
        raise _BadArrayError(error) from None
    stated_hz = _rate_hz(arrays.pop("sample_rate_hz")) if "sample_rate_hz" in arrays else rate_hz
    if not stated_hz:
        raise _BadArrayError("holds pings, but not their sample rate: give it with --sample-rate HZ")
    if rate_hz not in (None, stated_hz):
        raise _BadArrayError(f"states a rate of {stated_hz} Hz: leave out --sample-rate, or correct the file")
    return _with_columns(pings, stated_hz, {"train": np.arange(len(pings))} | arrays, pings=True)


def _checked(arrays: dict[str, np.ndarray]) -> RecordedTrains:
    if missing := [key for key in REQUIRED if key not in arrays]:
        raise _BadArrayError(
            f"has no {missing[0]!r}: recorded trains need {', '.join(REQUIRED)}; whole records go in 'pings'"
        )
    windows = _windows(arrays.pop("windows"))
    return _with_columns(windows, _rate_hz(arrays.pop("sample_rate_hz")), arrays)


def _with_columns(
    windows: np.ndarray, rate_hz: int, arrays: dict[str, np.ndarray], pings: bool = False
) -> RecordedTrains:
    convert = {"train": _whole, "time_s": _times, "channel": _channels, "label": _labels, "group": _labels}
    columns = {key: convert[key](key, _column(key, array, len(windows))) for key, array in arrays.items()}
    trains = RecordedTrains(windows=windows, rate_hz=rate_hz, pings=pings, **columns)
    for key, names in (("label", trains.label), ("group", trains.group)):
        if names is None:
            continue
        _, first, index = np.unique(trains.train, return_index=True, return_inverse=True)
        differs = names != names[first[index]]
        if differs.any():
            row = differs.argmax()
            other = first[index[row]]
            raise _BadArrayError(
                f"train {trains.train[row]} has the {key} {names.item(other)!r} in row {other} but "
                f"{names.item(row)!r} in row {row}: give each train its own number"
            )
    return trains


def _windows(stored: np.ndarray) -> np.ndarray:
    if stored.ndim != 2 or stored.shape[1] not in LENGTHS:
        raise _BadArrayError(
            f"'windows' has the shape {stored.shape}: it must have one echo a row, such as N × 256"
        )
    return _samples("windows", stored)


def _samples(key: str, stored: np.ndarray) -> np.ndarray:
    if stored.dtype.kind not in "if":
        raise _BadArrayError(f"{key!r} holds {stored.dtype.name}: save it as int16, int32 or float32")
    with np.errstate(over="ignore", invalid="ignore"):
        windows = np.ascontiguousarray(stored, np.float32)
    if stored.dtype.kind == "f":
        peaks = np.maximum(windows.max(axis=1), -windows.min(axis=1))
        _require(np.isfinite(peaks), key, peaks, "a finite number")
    elif stored.itemsize < 8:  # int64 is what Python's own integers become, and no converter's scale
        windows /= full_scale(stored)
    return windows


def _rate_hz(stored: np.ndarray) -> int:
    rates = np.unique(_whole("sample_rate_hz", stored.ravel()))
    if len(rates) != 1 or not 1000 <= rates[0] <= MAX_RATE_HZ:
        raise _BadArrayError(
            f"'sample_rate_hz' is {rates[:3].tolist()}: it must be one rate from 1000 to {MAX_RATE_HZ} Hz"
        )
    return int(rates[0])


def _column(key: str, stored: np.ndarray, rows: int) -> np.ndarray:
    if stored.size != rows or stored.squeeze().ndim > 1:
        raise _BadArrayError(
            f"{key!r} has the shape {stored.shape}: it needs one value for each of {rows} rows"
        )
    return stored.ravel()


def _numbers(key: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "iuf":
        raise _BadArrayError(f"{key!r} holds {values.dtype.name}: save it as numbers")
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(np.float64)


def _whole(key: str, values: np.ndarray) -> np.ndarray:
    numbers = _numbers(key, values)
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    _require(whole == numbers, key, values, "a whole number")
    return whole


def _times(key: str, values: np.ndarray) -> np.ndarray:
    times_s = _numbers(key, values)
    _require(np.abs(times_s) <= MAX_TIME_S, key, values, "a time in seconds")
    return times_s


def _channels(key: str, values: np.ndarray) -> np.ndarray:
    channels = _whole(key, values)
    _require(
        (channels >= 0) & (channels < MAX_CHANNELS + channels.all()),
        key,
        channels,
        f"a channel from 1 to {MAX_CHANNELS}",
    )
    return channels


def _labels(key: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "USbiuf":
        raise _BadArrayError(f"{key!r} holds {values.dtype.name}: save it as text or numbers")
    if values.dtype.kind == "f":
        _require(np.isfinite(values), key, values, f"a {key}")
    distinct, index = np.unique(values, return_inverse=True)
    try:
        texts = [_text(value) for value in distinct]
    except (UnicodeError, SystemError):  # numpy's answer to a code point that does not exist
        raise _BadArrayError(f"{key!r} is not UTF-8 text: save it as str") from None
    labels: np.ndarray = np.array(texts, str)[index]
    _require(labels != "", key, labels, f"a {key}")
    return labels


def _text(label: object) -> str:
    if isinstance(label, np.floating):
        return str(label).removesuffix(".0")
    return (label if isinstance(label, bytes) else str(label).encode()).decode().strip()


def _require(good: np.ndarray, key: str, values: np.ndarray, kind: str) -> None:
    if not good.all():
        row = good.argmin()
        raise _BadArrayError(
            f"{key!r} has {values.item(row)!r} in row {row}, which is not {kind}: correct it"
        )
