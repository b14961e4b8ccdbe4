"""A labelled recording as `classify` hears it: what it teaches, and how its trains are scored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import inf
from typing import Self

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.evaluation.detection import Mark, MarkedRecording
from rt_sonar.evaluation.hearing import Counts
from rt_sonar.events.internal import STRAY, Block, Clicks, Echoes, Item
from rt_sonar.events.messages import PAUSED, Closed, Gap, folded
from rt_sonar.formats.labels import Selection
from rt_sonar.formats.opening import name_of
from rt_sonar.model.front_end import Ear
from rt_sonar.settings import Analysis
from rt_sonar.sources.reader import closed_after
from rt_sonar.sources.registry import open_input
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.stages.segmenter.segmenter import Segmenter
from rt_sonar.training.data.data_set import Found, LabelledTrain
from rt_sonar.training.data.outgoing import OutgoingPings
from rt_sonar.training.data.ownership import Holding, Pulses, holdings, rows_by_train, without_company
from rt_sonar.training.data.recordings import (
    LabelledRecording,
    Warn,
    moments_of,
    rows_to_keep,
)

UNLABELLED = "(no label)"  # the truth of a train that no selection owns
ROUNDING_S = 0.01  # a selection may overrun its recording by this much
LONE = 3  # pulses on a channel: a selection with no more is of the loudest, not of its bounces
AS_LOUD = 0.5  # of the loudest pulse's energy: a pulse with this much is no bounce of it
MOST_SCATTERED = 500  # strays that one selection can teach


@dataclass
class Lesson:
    """What one recording teaches.

    A selection with many strays and no train is `scattered`. They may be the snaps around a train that was
    too faint to find, or just what the label means. `votes` counts each label's scattered selections less its
    others.
    """

    recording: LabelledRecording
    pings: Counts
    trains: list[LabelledTrain] = field(default_factory=list)
    scattered: list[LabelledTrain] = field(default_factory=list)
    votes: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Heard:
    """A recording's pulses, with their `rows`. Without selections, the whole recording counts as one.

    If it holds a sonar's outgoing pulses, `pings` counts them for each label. Long echoes are found just as
    in a file of pings, so `every_echo` teaches, in a train or not.
    """

    recording: LabelledRecording
    pulses: Pulses
    rows: np.ndarray
    rate_hz: int | None
    duration_s: float
    pings: Counts
    every_echo: bool

    @classmethod
    def of(cls, recording: LabelledRecording, settings: Analysis, ear: Ear | None, warn: Warn) -> Self:
        """Runs the segmenter over a recording. Raises InputError if a selection lies past its end."""
        outgoing, rate_hz, duration_s = OutgoingPings(), None, 0.0
        segmenter = Segmenter(settings, ear, on_ping=outgoing.note)
        batches = [(np.empty(0), *[np.empty(0, int)] * 3)]
        tables = []
        with open_input(recording.path, settings) as reader:
            for item in chain[Item](reader.items(), [Closed(reader.source.name)]):
                if isinstance(item, Block | Clicks) and reader.source.rate_hz:
                    duration_s = closed_after(item).frames / reader.source.rate_hz
                outgoing.follow(item)
                for found in segmenter.push(item):
                    if isinstance(found, Gap) and found.reason != PAUSED:
                        warn(f"{found.source}: leaving out {found.reason} from sample {found.sample}")
                    elif isinstance(found, Echoes) and found.windows is not None:
                        rows, rate_hz = rows_to_keep(found, ear)
                        times_s, uids = found.time_s.copy(), found.measures.get("uid", 0 * found.train)
                        for row, (_, frame) in found.stored_at.items():  # Label files know nothing of pauses.
                            times_s[row] = frame / (reader.source.rate_hz or 1)
                        batches.append((times_s, found.channel, found.train, uids))
                        tables.append(rows)
        for selection in recording.selections:
            if selection.begin_s > duration_s or selection.end_s > duration_s + ROUNDING_S:
                raise InputError(
                    f"{selection.where}: the selection ends at {selection.end_s:g} s, but "
                    f"{name_of(recording.path)} lasts only {duration_s:g} s: correct it, or check that the "
                    "labels are this recording's"
                )
        columns = list(map(np.concatenate, zip(*batches, strict=True)))
        order = np.argsort(columns[0], kind="stable")
        rows = np.concatenate(tables)[order] if tables else np.empty((0, 0), np.float32)
        pings = {}
        if outgoing:
            pings = outgoing.counts(_selections_of(recording), SegmenterPlan.of(reader.source, settings, ear))
        pulses = Pulses(*(column[order] for column in columns))
        return cls(
            recording, pulses, rows, rate_hz, duration_s, pings, bool(pings and ear and ear.front_end.is_long)
        )

    def lesson(self, warn: Warn) -> Lesson:
        """Each selection teaches its own trains or, if it has none, its single click."""
        if not len(self.rows):
            warn(f"{self._name}: no echo was found in it, so it is left out: check --band and --threshold")
            return Lesson(self.recording, self.pings)
        parts: list[tuple[int, np.ndarray]] = []
        scattered: list[tuple[int, np.ndarray]] = []
        votes: Counter[str] = Counter()
        left_out, strays = defaultdict(list), set[int]()
        for index, (selection, held) in enumerate(self._holdings()):
            is_span = self.recording.selections and not selection.uids
            own = without_company(self.pulses, held.trains) if is_span else held.trains
            if len(own) < len(held.trains):
                left_out["holds several trains at once; leaving out all but the longest in"].append(selection)
            clicks = [*own.values(), *self._single_clicks(selection, held)]
            parts += ((index, rows) for rows in clicks)
            strays.update(held.strays.tolist() if own and self.pings and not self.every_echo else ())
            if held.contested:
                left_out["shares a train with another label's; leaving out that train in"].append(selection)
            elif not (clicks or len(held.strays)):
                left_out["no echo was found in it; leaving out"].append(selection)
            elif not clicks:
                step = -(-len(held.strays) // MOST_SCATTERED)
                scattered += ((index, rows) for rows in held.strays[::step, None])
            votes[folded(selection.label)] += -1 if clicks else bool(len(held.strays))
        for fault, selections in left_out.items():
            warn(f"{selections[0].where}: {fault} such selections ({len(selections)})")
        if strays:
            warn(f"{self._name}: leaving out the pings whose echoes belong to no train ({len(strays)})")
        return Lesson(self.recording, self.pings, self._labelled(parts), self._labelled(scattered), votes)

    def as_classified(self, spellings: Sequence[str]) -> tuple[Found, MarkedRecording]:
        """Every train whole, under the label that owns most of it, and the marks to score them against."""
        whole = rows_by_train(self.pulses.train, np.arange(len(self.rows)))
        owners: dict[int, Counter[int]] = defaultdict(Counter)
        marks, spelled = [], {folded(label): label for label in spellings}
        for index, (selection, held) in enumerate(self._holdings()):
            span_s = (selection.begin_s, selection.end_s) if self.recording.selections else None
            marks.append(
                Mark(spelled.get(folded(selection.label), selection.label), span_s, frozenset(held.trains))
            )
            for number, rows in held.trains.items():
                owners[number][index] = len(rows)
        parts = [(max(owners[n], key=owners[n].__getitem__, default=None), rows) for n, rows in whole.items()]
        spans_s = {
            n: (self.pulses.times_s[rows[0]], self.pulses.times_s[rows[-1]]) for n, rows in whole.items()
        }
        found = _found(self.recording, self.pings, self._labelled(parts))
        return found, MarkedRecording(self._name, self.duration_s, marks, spans_s)

    @property
    def _name(self) -> str:
        return name_of(self.recording.path)

    @property
    def _selections(self) -> Sequence[Selection]:
        return _selections_of(self.recording)

    def _holdings(self) -> Iterator[tuple[Selection, Holding]]:
        return zip(self._selections, holdings(self.pulses, self._selections), strict=True)

    def _single_clicks(self, selection: Selection, held: Holding) -> list[np.ndarray]:
        """The strays that a selection teaches one by one: as a rule the loudest, if it holds little else."""
        if self.every_echo or (selection.uids and not held.trains):
            return list(held.strays[:, None])
        channels, energies = self.pulses.channel[held.strays], np.square(self.rows[held.strays]).sum(axis=1)
        if held.trains or held.contested or np.bincount(channels).max(initial=0) > LONE:
            return []
        loudest = (energies * (channels == channels[:, None])).max(axis=1, initial=0)
        return list(held.strays[energies >= AS_LOUD * loudest, None])

    def _event_of(self, indices: Iterable[int | None]) -> str | None:
        """The PAMGuard event among some selections. Its files stay together, as a sub-folder's do."""
        selections = (self._selections[index] for index in indices if index is not None)
        return next((selection.where for selection in selections if selection.uids), None)

    def _labelled(self, parts: Iterable[tuple[int | None, np.ndarray]]) -> list[LabelledTrain]:
        """Makes trains of rows, each given with its selection's index.

        One label's parts of a train are joined. A stray gets a number that no train has.
        """
        pulses, selections = self.pulses, self._selections
        first_free = int(pulses.train.max(initial=0)) + 1
        members: dict[tuple[int, str], dict[int | None, np.ndarray]] = defaultdict(dict)
        for index, rows in parts:
            number = int(pulses.train[rows[0]])
            label = UNLABELLED if index is None else selections[index].label
            members[first_free + int(rows[0]) if number == STRAY else number, label][index] = rows
        joined = {key: np.unique(np.concatenate(list(members[key].values()))) for key in sorted(members)}
        spans_s = np.array([pulses.times_s[rows[[0, -1]]] for rows in joined.values()]).reshape(-1, 2)
        channels = np.array([pulses.channel[rows[0]] for rows in joined.values()])
        moments = moments_of(spans_s, channels)
        return [
            LabelledTrain(
                label,
                self.rows[rows],
                self.rate_hz,
                self._name,
                number,
                times_s=pulses.times_s[rows],
                recording=self.recording.path,
                folder=self._event_of(members[number, label]) or self.recording.folder,
                selections=frozenset(
                    n for n in members[number, label] if n is not None and self.recording.selections
                ),
                moment=moment,
            )
            for ((number, label), rows), moment in zip(joined.items(), moments.tolist(), strict=True)
        ]


def _selections_of(recording: LabelledRecording) -> Sequence[Selection]:
    return recording.selections or [Selection(recording.label, 0, inf, None, None, name_of(recording.path))]


def _found(recording: LabelledRecording, pings: Counts, trains: list[LabelledTrain]) -> Found:
    """Counts a recording by its pings. Without pings or selections, it counts as one."""
    return Found(trains, pings or ({} if recording.selections else {recording.label: (1, int(not trains))}))


def taught(lessons: Sequence[Lesson], warn: Warn) -> list[Found]:
    """Each recording's trains. Scattered strays teach only a label of which most selections are like that."""
    votes: Counter[str] = Counter()
    for lesson in lessons:
        votes.update(lesson.votes)
    kept = [[stray for stray in lesson.scattered if votes[folded(stray.label)] > 0] for lesson in lessons]
    for lesson, strays in zip(lessons, kept, strict=True):
        if len(strays) < len(lesson.scattered):
            first = next(stray for stray in lesson.scattered if votes[folded(stray.label)] <= 0)
            warn(
                f"{first.source}: leaving out stretches labelled {first.label!r} that hold stray pulses but "
                "no train: check --band, --threshold and --train-gap"
            )
    return [
        _found(lesson.recording, lesson.pings, lesson.trains + strays)
        for lesson, strays in zip(lessons, kept, strict=True)
    ]
