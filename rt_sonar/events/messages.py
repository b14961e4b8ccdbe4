"""The public messages: what subscribers, scripts and the log see. docs/subscribing.md is their contract.

A run is one source after another, and then `End`. A source's messages lie between its `Opened` and its
`Closed`. Each train gives its `Echo`s, a `Confidence` after each until it is settled, one `Decision`, and
last a `Train`.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self
from unicodedata import normalize

from msgspec import UNSET, Meta, Struct, UnsetType

from rt_sonar.settings import MAX_CHANNELS, Rate

UNKNOWN = "unknown"
PAUSED = "the recorder paused"  # the reason of a gap in which nothing went wrong
STOPPED_EARLY = "the replay was stopped before its end"  # how the `error` of a `Closed` then ends
MOST_S = 1e10  # the largest time: sums of times must still fit the calendar

Outcome = Literal["decided", "undecided", "unknown"]
Kind = Literal["sound", "clicks", "clips", "pings", "envelopes"]
TrainKey = tuple[str, int | None, int | None]  # source, channel and train
# The limits are checked when a message is decoded, so that no peer can overflow a sum or the log.
Count = Annotated[int, Meta(ge=0, lt=1 << 60)]
Int64 = Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)]
Seconds = Annotated[float, Meta(ge=-MOST_S, le=MOST_S)]
Channels = Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]
Utc = Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$")]


class Stamped(Struct, frozen=True, gc=False, kw_only=True, tag_field="type", tag=str.lower):
    """The fields that the publisher adds. They are absent from messages that were never on the wire."""

    v: int | UnsetType = UNSET
    run: str | UnsetType = UNSET
    seq: int | UnsetType = UNSET


class Opened(Stamped, frozen=True):
    """A source begins: what it is, and how it is analysed.

    `utc` is the time of its first sample, and `offset_s` the length of the run's earlier sources. `path`,
    `size_bytes` and `modified_ns` describe a file as it was when it was opened.
    """

    source: str
    kind: Kind
    rate_hz: Rate | None
    channels: Channels | None
    live: bool = False
    utc: Utc | None = None
    offset_s: Seconds = 0.0
    path: str | None = None
    size_bytes: Count | None = None
    modified_ns: Int64 | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    train_gap_s: Seconds | None = None
    train_limit_s: Seconds | None = None
    model: str | None = None
    labels: tuple[str, ...] = ()
    criterion: float | None = None


class Closed(Stamped, frozen=True):
    """A source has ended: it was read whole, or up to `error`. Clips and envelopes have no `duration_s`."""

    source: str
    frames: Count = 0
    duration_s: Seconds | None = None
    error: str | None = None


class OfTrain(Stamped, frozen=True):
    """The fields that name a train. `train` is None only for a stray, an echo that belongs to none."""

    source: str
    channel: Count | None
    train: Int64 | None

    @property
    def key(self) -> TrainKey:
        return self.source, self.channel, self.train


class Placed(OfTrain, frozen=True):
    """Where and when an echo's first highlight was heard. What is not known is None."""

    sample: int | None
    time_s: float | None
    utc: str | None


class Measured(Placed, frozen=True):
    """An echo's measures. The segmenter's columns, the exports and the log all follow this list."""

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
    peak_to_peak_dbfs: float | None = None
    peak_to_peak_db_re_1upa: float | None = None
    bearing_deg: float | None = None
    elevation_deg: float | None = None
    uid: int | None = None
    file: str | None = None
    file_sample: int | None = None


class Echo(Measured, frozen=True):
    """One segmented echo. The bytes are little-endian float32, and are left out where nothing needs them."""

    window_rate_hz: int | UnsetType = UNSET
    window: bytes | UnsetType = UNSET
    response: bytes | UnsetType = UNSET
    response_hz: bytes | UnsetType = UNSET  # the centre of each value's filter


class Confidence(Placed, frozen=True):
    """The ratios after one more echo of a train."""

    echoes: int
    ratios: dict[str, float]


class Decision(Placed, frozen=True):
    """The verdict on a train, placed at the last echo that it used.

    `best_guess` is the likeliest label other than `unknown`. `stored` is set when there is a log.
    """

    echoes: int
    outcome: Outcome
    label: str | None
    confidence: float
    model: str
    best_guess: str | None = None
    stored: bool | UnsetType = UNSET


class Train(OfTrain, frozen=True):
    """A train has ended, with its decision if it was judged.

    The times are those of its first and last echoes, and `utc` that of its first. The band is the one that
    the segmenter listened to, and `interval_s` the median time from echo to echo. The levels are the greatest
    of its echoes', and the other measures their medians. The bearing is that halfway through the train, and
    turns clockwise by `turn_deg_per_s`. Only a train that is read from a log can have a `reviewed_label`.
    """

    start_s: Seconds | None
    end_s: Seconds | None
    utc: Utc | None
    echoes: Count | None
    low_hz: float | None = None
    high_hz: float | None = None
    interval_s: float | None = None
    snr_db: float | None = None
    peak_hz: float | None = None
    centroid_hz: float | None = None
    bandwidth_3db_hz: float | None = None
    bandwidth_10db_hz: float | None = None
    peak_dbfs: float | None = None
    peak_to_peak_dbfs: float | None = None
    peak_db_re_1upa: float | None = None
    peak_to_peak_db_re_1upa: float | None = None
    buzz: bool | None = None
    bearing_deg: float | None = None
    elevation_deg: float | None = None
    turn_deg_per_s: float | None = None
    paused_s: float = 0.0
    decision: Decision | None = None
    reviewed_label: str | None = None

    @property
    def final_label(self) -> str | None:
        """The label that counts: the reviewer's, or else the one that the model decided on, or `unknown`.

        An undecided train's best guess does not count.
        """
        if self.reviewed_label or not self.decision or self.decision.outcome == "undecided":
            return self.reviewed_label
        return self.decision.label or UNKNOWN

    @classmethod
    def known_from(cls, decision: Decision) -> Self:
        """Stands in for a train whose end was missed: it lies at its decision, and has no count of echoes."""
        return cls(*decision.key, decision.time_s, decision.time_s, decision.utc, None, decision=decision)


class Gap(Stamped, frozen=True):
    """Input was lost, from `sample` on."""

    source: str
    sample: Count | None
    utc: Utc | None
    lost_samples: Count | None
    reason: str


class ChannelStatus(Struct, frozen=True, gc=False):
    """One channel over the last second. Levels are None when it gave only zeros, or nothing.

    It is `swamped` while pulses come too thickly for trains to be told from chance. An array's later
    hydrophones have no echoes of their own: `echoes_on` names the channel of its first.
    """

    channel: int
    peak_dbfs: float | None
    level_dbfs: float | None
    noise_dbfs: float | None
    clipped_samples: int
    dead: bool
    strays_per_s: float = 0.0
    swamped: bool = False
    echoes_on: int | None = None


class Status(Stamped, frozen=True):
    """A live run's health, once a second. The counts are since the segmenter started."""

    source: str
    time_s: Seconds
    utc: Utc | None
    channels: list[ChannelStatus]
    echoes: Count
    gaps: Count
    lost_samples: Count
    lag_s: float | None = None
    strays: Count = 0


class Background(Stamped, frozen=True):
    """The noise in the band over at most a minute of a source, by channel. A dead channel is left out.

    It is stored and published, but not printed. The channels are text, as msgpack readers expect of keys.
    """

    source: str
    time_s: Seconds
    utc: Utc | None
    duration_s: Seconds
    noise_dbfs: dict[str, float]


class End(Stamped, frozen=True):
    """The run has ended in order. `failed` counts unreadable inputs, and `echoes` includes the `strays`."""

    frames: int = 0
    duration_s: float = 0.0
    sources: int = 0
    failed: int = 0
    echoes: int = 0
    trains: int = 0
    decisions: int = 0
    gaps: int = 0
    strays: int = 0


class Recap(Stamped, frozen=True):
    """What a subscriber that has just joined may have missed. It is published only when one asks for it.

    It holds the run's `latest` decisions, and those of the trains that are `unended`, as they were published.
    """

    latest: list[Decision]
    unended: list[Decision]


Message = Opened | Echo | Confidence | Decision | Train | Gap | Status | Background | Closed | End | Recap


def fields_of(kind: type[Struct], beyond: type[Struct] = Stamped) -> tuple[str, ...]:
    """The fields that a kind of message adds to its base `beyond`, in its constructor's order."""
    return tuple(name for name in kind.__struct_fields__ if name not in beyond.__struct_fields__)


MEASURES = fields_of(Measured, beyond=Placed)
WAVEFORM_FIELDS = fields_of(Echo, beyond=Measured)


def folded(label: str) -> str:
    """A form of the label that ignores letter case, and how its accents are encoded."""
    return normalize("NFC", label).casefold()


def unix_s_of(utc: str) -> float:
    """The Unix time of a message's `utc`."""
    return datetime.fromisoformat(utc).timestamp()


def unix_s_or_none(utc: str | None) -> float | None:
    return None if utc is None else unix_s_of(utc)


def iso_utc(unix_s: float | None) -> str | None:
    """Spells a Unix time as messages do: at a fixed width, so that text order is time order."""
    if unix_s is None:
        return None
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
