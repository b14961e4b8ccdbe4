"""Made-up streams of results, for testing what stores and exports them."""

from pathlib import Path

import numpy as np
from msgspec import UNSET
from msgspec.structs import asdict, replace

from rt_sonar.events.messages import Closed, Confidence, Decision, Echo, End, Opened, Train, iso_utc
from rt_sonar.events.tally import Tally
from rt_sonar.formats.opening import name_of
from rt_sonar.sources.reader import file_of
from rt_sonar.store.corrections import TrainId, review
from rt_sonar.store.reader import LogReader

RATE_HZ = 500_000
NOON = 1_717_243_200.0  # 2024-06-01T12:00:00Z
INTERVAL_S = 0.03


def train(
    number, start_s, label="saline", *, source="a.wav", channel=1, echoes=4, used=2, outcome=None, origin=NOON
):
    """One train's messages. It is decided after `used` echoes, or has no ratios or decision if that is 0."""
    outcome = outcome or ("decided" if label else "unknown")
    messages, places, decision = [], [], None
    for n in range(echoes):
        time_s = start_s + n * INTERVAL_S
        place = (
            source,
            channel,
            number,
            round(time_s * RATE_HZ),
            time_s,
            iso_utc(origin and origin + time_s),
        )
        places.append(place)
        window = np.full(256, number + n / 8, "<f4").tobytes()
        measures = {"snr_db": 20.5 + n, "clipped": n == 1, "peak_hz": 120e3, "peak_dbfs": -30.25}
        messages.append(
            Echo(
                *place,
                **measures,
                window_rate_hz=RATE_HZ,
                window=window,
                response=window[:120],
                response_hz=np.arange(35e3, 155e3, 4e3).astype("<f4").tobytes(),
            )
        )
        if n < used:
            lead = 0.5 + 0.47 * (n + 1) / used
            messages.append(Confidence(*place, n + 1, {label or "unknown": lead, "other": 1 - lead}))
        if n + 1 == used:
            messages.append(
                decision := Decision(*place, used, outcome, label, 0.97, "bottles", label or "other")
            )
    return [
        *messages,
        Train(
            source, channel, number, start_s, places[-1][4], places[0][5], echoes, 4e4, 2e5, decision=decision
        ),
    ]


def alike(count, *label, **options):
    """Trains with one and the same sound."""
    click = np.sinc(np.arange(256) / 2 - 30).astype("<f4").tobytes()
    stream = (message for n in range(count) for message in train(n, n + 1.0, *label, **options))
    return [replace(message, window=click) if isinstance(message, Echo) else message for message in stream]


def opened(source="a.wav", origin=NOON, **fields):
    file = file_of(Path(source)) if "\0" not in str(source) else None
    fields = {
        "train_gap_s": 0.5,
        "train_limit_s": 5.0,
        "labels": ("saline", "other"),
        "criterion": 0.96,
    } | fields
    fields |= {"low_hz": 4e4, "high_hz": 2e5, "model": "bottles", **(asdict(file) if file else {})}
    return Opened(
        name_of(Path(source)) if file else str(source), "sound", RATE_HZ, 2, utc=iso_utc(origin), **fields
    )


def in_one_run(results):
    """The results with each source's offset filled in."""
    tally = Tally()
    return [result if isinstance(result, End) else tally.count([result])[0] for result in results]


def recording(source="a.wav", labels=("saline", "glycerol"), duration_s=10.0, origin=NOON, **options):
    """A file with a train every second, from 1 s on."""
    first = opened(source, origin)
    trains = (
        train(n, n + 1.0, label, source=first.source, origin=origin, **options)
        for n, label in enumerate(labels)
    )
    closed = Closed(first.source, round(duration_s * RATE_HZ), duration_s)
    return [first, *(message for messages in trains for message in messages), closed]


def interleaved(*trains):
    """The trains' messages in time order."""
    messages = [message for messages in trains for message in messages]
    return sorted(messages, key=lambda m: m.end_s if isinstance(m, Train) else m.time_s)


def of_kind(kind, results):
    return [result for result in results if isinstance(result, kind)]


def read_log(db, **filters):
    with LogReader(db) as log:
        return [result for batch in log.messages(**filters) for result in batch]


def reviewed_labels(db):
    with LogReader(Path(db)) as log:
        return [label for (label,) in log.rows("SELECT reviewed_label FROM current_trains ORDER BY train")]


def add_correction(db, decision_id, label):
    """Reviews the train of the log's decision with this number, from 1."""
    with LogReader(db) as log:
        (found,) = log.rows("SELECT source_id, channel, train FROM decisions WHERE id = ?", [decision_id])
    review(db, [TrainId(*found)], label)


def as_stored(result):
    if isinstance(result, Train) and result.decision:
        return replace(result, decision=as_stored(result.decision))
    return replace(result, stored=True) if isinstance(result, Decision) else result


def as_kept(results, released=False):
    """What a log gives back of short trains: decisions are stored, and strays have no windows.

    The `released` version kept only the windows that decisions used.
    """
    used = {(r.source, r.channel, r.sample) for r in of_kind(Confidence, results)}

    def kept(result):
        if isinstance(result, Echo) and (
            (result.source, result.channel, result.sample) not in used if released else result.train is None
        ):
            return replace(result, window=UNSET, response=UNSET, response_hz=UNSET, window_rate_hz=UNSET)
        return as_stored(result)

    return in_one_run(map(kept, results))
