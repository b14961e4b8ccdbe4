"""The public messages: what subscribers, scripts and the log see. docs/subscribing.md is their contract."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

UNKNOWN = "unknown"
Outcome = Literal["decided", "undecided", "unknown"]


class Stamped(Struct, frozen=True, gc=False, kw_only=True, tag_field="type", tag=str.lower):
    """The publisher sets these three; they are absent from messages that were never on the wire."""

    v: int | UnsetType = UNSET
    run: str | UnsetType = UNSET
    seq: int | UnsetType = UNSET


class Placed(Stamped, frozen=True):
    """Where and when an echo's first highlight was heard. What is not known is None."""

    source: str
    channel: int | None
    train: int
    sample: int | None
    time_s: float | None
    utc: str | None


class Echo(Placed, frozen=True):
    """One segmented echo. The bytes are little-endian float32, left out where not needed."""

    snr_db: float | None = None
    range_m: float | None = None
    clipped: bool | None = None
    interval_s: float | None = None
    peak_hz: float | None = None
    centroid_hz: float | None = None
    bandwidth_3db_hz: float | None = None
    bandwidth_10db_hz: float | None = None
    duration_s: float | None = None
    peak_dbfs: float | None = None
    peak_db_re_1upa: float | None = None
    window_rate_hz: int | UnsetType = UNSET
    window: bytes | UnsetType = UNSET
    response: bytes | UnsetType = UNSET
    response_hz: bytes | UnsetType = UNSET  # the centre of each value's filter


class Confidence(Placed, frozen=True):
    """The ratios after one more echo of a train."""

    echoes: int
    ratios: dict[str, float]


class Decision(Placed, frozen=True):
    """The verdict on a train, placed at the last echo that it used. `stored` is set when there is a log."""

    echoes: int
    outcome: Outcome
    label: str | None
    confidence: float
    model: str
    stored: bool | UnsetType = UNSET


class Train(Stamped, frozen=True):
    """A train has ended. The times are of its first and last echoes, `utc` of the first; the band is the
    one that the segmenter listened to."""

    source: str
    channel: int | None
    train: int
    start_s: float | None
    end_s: float | None
    utc: str | None
    echoes: int
    low_hz: float | None = None
    high_hz: float | None = None


class Gap(Stamped, frozen=True):
    """Input was lost, from `sample` on."""

    source: str
    sample: int | None
    utc: str | None
    lost_samples: int | None
    reason: str


class ChannelStatus(Struct, frozen=True, gc=False):
    """One channel over the last second. Levels are None when it gave only zeros, or nothing."""

    channel: int
    peak_dbfs: float | None
    level_dbfs: float | None
    noise_dbfs: float | None
    clipped_samples: int
    dead: bool


class Status(Stamped, frozen=True):
    """A live run's health, once a second. The counts are since the segmenter started."""

    source: str
    time_s: float
    utc: str | None
    channels: list[ChannelStatus]
    echoes: int
    gaps: int
    lost_samples: int
    lag_s: float | None = None


class End(Stamped, frozen=True):
    """The run has ended in order. `failed` counts the inputs that could not be read."""

    frames: int = 0
    duration_s: float = 0.0
    sources: int = 0
    failed: int = 0
    echoes: int = 0
    trains: int = 0
    decisions: int = 0
    gaps: int = 0


Message = Echo | Confidence | Decision | Train | Gap | Status | End


def unix_s_of(utc: str) -> float:
    """Undoes `iso_utc`."""
    return datetime.fromisoformat(utc).timestamp()


def iso_utc(unix_s: float | None) -> str | None:
    """The one spelling of a time: fixed width, so that text order is time order."""
    if unix_s is None:
        return None
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
