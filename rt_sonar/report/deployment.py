"""Reads from a log what a report is made of: trains, effort, noise and strays, as columns."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import convert

from rt_sonar.events.messages import UNKNOWN, Background, Gap, Status
from rt_sonar.outputs.effort import Effort, Span, repeated
from rt_sonar.report.periods import MINUTE, SECOND, Spans, microseconds
from rt_sonar.settings import LONGEST_TRAIN_S, Analysis
from rt_sonar.store.reader import LogReader, StoredSource, span_of

PAGE = 20_000  # trains read at once
TRAIN = np.dtype(
    [
        ("start", "i8"),
        ("end", "i8"),
        ("verdict", "i4"),
        ("buzz", "f4"),
        ("level_db", "f8"),
        ("bearing_deg", "f4"),
        ("turn_deg_per_s", "f4"),
    ]
)
NOISE = np.dtype([("minute", "i8"), ("channel", "i4"), ("level_db", "f8")])
STRAYS = np.dtype([("minute", "i8"), ("channel", "i4"), ("strays", "i8")])


class Verdict(NamedTuple):
    """What the model and the reviewer said of a train, and the label that counts."""

    outcome: str | None
    label: str | None
    reviewed_label: str | None
    final_label: str | None

    @property
    def models_label(self) -> str | None:
        """The final label as it would be without the reviewer."""
        return {"decided": self.label, "unknown": UNKNOWN}.get(self.outcome or "")


class ReportedRun(NamedTuple):
    """A run that analysed some of the deployment's recordings."""

    id: str
    started_utc: str
    settings: dict[str, Any]
    sources: list[StoredSource]

    @property
    def full_scale_db(self) -> float | None:
        """The sound level that fills the converter's range, if the run was calibrated."""
        calibration = {name: self.settings[name] for name in ("sensitivity", "gain", "adc_vpp")}
        return convert(calibration, Analysis).full_scale_db_re_1upa


@dataclass
class Deployment:
    """The recordings of a log that have a date, and a count of those that do not.

    A train's `verdict` indexes `verdicts`, its `level_db` is from peak to peak, and its `buzz` is 1 or 0.
    What was not measured is NaN. Levels are in dB re 1 µPa if every run was `calibrated`, and else in dBFS.
    """

    runs: list[ReportedRun]
    labels: list[str]
    trains: np.ndarray
    verdicts: list[Verdict]
    recorded: Spans
    listened: Spans
    repeated: Spans  # listened to again after a clock stepped back; only these may overlap
    noise: np.ndarray
    strays: np.ndarray
    calibrated: bool
    recordings: int
    undated_sources: int
    undated_trains: Counter[Verdict]

    @property
    def has_bearings(self) -> bool:
        return bool(np.isfinite(self.trains["bearing_deg"]).any())

    @property
    def level_unit(self) -> tuple[str, str]:
        """The unit of levels, as a column's name ends and as it is read."""
        return ("db_re_1upa", "dB re 1 µPa") if self.calibrated else ("dbfs", "dBFS")


def read_deployment(
    log: LogReader, run: str | None = None, since: float | None = None, until: float | None = None
) -> Deployment:
    """Reads each recording's latest analysis, or else one `run`, between two Unix times."""
    runs = [
        ReportedRun(run_id, started_utc, json.loads(settings), list(log.sources(run_id, run is None)))
        for run_id, started_utc, settings in log.chosen_runs("id, started_utc, settings", run)
    ]
    return _Reading(log, [each for each in runs if each.sources], since, until).deployment()


class _Reading:
    """Collects one source after another."""

    def __init__(
        self, log: LogReader, runs: list[ReportedRun], since: float | None, until: float | None
    ) -> None:
        self._log, self._runs, self._span = log, runs, span_of(since, until)
        self._limits: list[Any] = [
            None if unix_s is None else round(unix_s * SECOND) for unix_s in (since, until)
        ]
        self._calibrated = bool(runs) and all(run.full_scale_db is not None for run in runs)
        self._labels: set[str | None] = set()
        self._verdicts: dict[tuple[str | None, ...], int] = defaultdict(count().__next__)
        self._trains, self._noise, self._strays = ([np.empty(0, kind)] for kind in (TRAIN, NOISE, STRAYS))
        self._recorded: list[Span] = []
        self._listened: list[Span] = []
        self._repeated: list[Span] = []
        self._recordings = self._undated_sources = 0
        self._undated_trains: Counter[Verdict] = Counter()

    def deployment(self) -> Deployment:
        for run in self._runs:
            to_db = (run.full_scale_db or 0.0) if self._calibrated else 0.0
            for source in run.sources:
                self._read_trains(source, to_db)
                self._read_effort_and_noise(source, to_db)
                self._read_strays(source)
        verdicts = list(map(Verdict._make, self._verdicts))
        self._labels.update(verdict.final_label for verdict in (*verdicts, *self._undated_trains))
        trains = np.concatenate(self._trains)
        trains["end"] = trains["end"].clip(*self._limits)
        return Deployment(
            self._runs,
            sorted(label for label in self._labels if label and label != UNKNOWN),
            trains,
            verdicts,
            Spans.joining(*self._spans(self._recorded)),
            Spans.joining(*self._spans(self._listened)),
            self._spans(self._repeated),
            np.concatenate(self._noise),
            np.concatenate(self._strays),
            self._calibrated,
            self._recordings,
            self._undated_sources,
            self._undated_trains,
        )

    def _spans(self, spans_s: list[Span]) -> Spans:
        milliseconds = np.rint(np.reshape(spans_s, (-1, 2)) * 1000).astype(np.int64)
        return Spans(*(milliseconds * 1000).clip(*self._limits).T)

    def _read_trains(self, source: StoredSource, to_db: float) -> None:
        query = (
            f"SELECT position, utc, coalesce(end_s - start_s, 0), buzz, peak_to_peak_dbfs, bearing_deg, "
            f"turn_deg_per_s, {', '.join(Verdict._fields)} FROM all_trains "
            "WHERE source_id = :source AND position > :after "
            f"AND (utc IS NULL OR utc >= :since AND utc < :until) ORDER BY position LIMIT {PAGE}"
        )
        after, verdict_of = -1, itemgetter(slice(7, None))
        while rows := self._log.rows(query, {"source": source.id, "after": after, **self._span}):
            after = rows[-1][0]
            self._undated_trains.update(Verdict(*verdict_of(row)) for row in rows if not row[1])
            if rows := [row for row in rows if row[1]]:
                utc, length_s, buzz, level_dbfs, *course = (
                    list(map(itemgetter(n), rows)) for n in range(1, 7)
                )
                trains = np.empty(len(rows), TRAIN)
                trains["start"] = microseconds(utc)
                lengths = np.rint(np.clip(length_s, 0, LONGEST_TRAIN_S) * SECOND).astype(np.int64)
                trains["end"] = trains["start"] + lengths + 1  # It holds its last echo.
                trains["verdict"] = list(map(self._verdicts.__getitem__, map(verdict_of, rows)))
                trains["buzz"] = np.array(buzz, float)
                trains["level_db"] = np.array(level_dbfs, float) + to_db
                trains["bearing_deg"], trains["turn_deg_per_s"] = np.array(course, float)
                self._trains.append(trains)

    def _read_effort_and_noise(self, source: StoredSource, to_db: float) -> None:
        opened = source.opened()
        self._labels.update(opened.labels)
        effort, noise = Effort(opened), []
        for message in self._log.messages_in(source, ("gaps", "statuses", "backgrounds")):
            assert isinstance(message, Gap | Status | Background)
            effort.take(message)
            if (
                isinstance(message, Background)
                and self._span["since"] <= (message.utc or "~") < self._span["until"]
            ):
                noise += [(message.utc, int(key), db + to_db) for key, db in message.noise_dbfs.items()]
        if source.duration_s is None:  # Its first and last trains may be the only signs of its length.
            for extreme in ("min(start_s)", "max(end_s)"):
                query = f"SELECT utc, start_s, end_s - start_s, {extreme} FROM trains WHERE source_id = ?"
                if (train := self._log.rows(query, [source.id])[0])[1] is not None:
                    effort.hear(*train[:3])
        if effort.dated:
            recorded = effort.spans(source.duration_s, with_losses=True)
            self._recordings += bool(np.less(*self._spans(recorded)).any())
            self._recorded += recorded
            self._listened += (listened := effort.spans(source.duration_s))
            self._repeated += repeated(listened)
        elif opened.kind:
            self._undated_sources += 1
        self._noise.append(_by_minute(noise, NOISE))

    def _read_strays(self, source: StoredSource) -> None:
        rows = self._log.rows(
            "SELECT minute, channel, strays FROM stray_counts WHERE source_id = :source "
            "AND minute >= substr(:since, 1, length(minute)) AND minute || ':00.000000Z' < :until",
            {"source": source.id, **self._span},
        )
        self._strays.append(_by_minute(rows, STRAYS))


def _by_minute(rows: list[tuple[Any, ...]], kind: np.dtype) -> np.ndarray:
    """The rows as an array, with the UTC that starts each turned into its minute."""
    minutes = microseconds([row[0] for row in rows]) // MINUTE
    return np.array([(minute, *row[1:]) for minute, row in zip(minutes.tolist(), rows, strict=True)], kind)
