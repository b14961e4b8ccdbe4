"""Scores a run on whole recordings: the labelled trains that it missed, and the decisions that it made up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from rt_sonar.display.text_table import text_table
from rt_sonar.display.wording import percent, printable
from rt_sonar.evaluation.score import share

Span = tuple[float, float]  # in seconds from a recording's start


class Mark(NamedTuple):
    """A selection, or a whole recording that bears its folder's label, with the numbers of its own trains."""

    label: str
    span_s: Span | None
    trains: frozenset[int]


class MarkedRecording(NamedTuple):
    """One labelled recording: its marks, and the span of every train that was heard in it."""

    source: str
    duration_s: float
    marks: Sequence[Mark]
    trains: Mapping[int, Span]


class Detections(Struct):
    """The counts of one label. `false_decisions` name it for a train that none of its marks owns."""

    labelled: int = 0
    missed: int = 0
    false_decisions: int = 0
    minutes: int = 0
    missed_minutes: int = 0
    false_minutes: int = 0


class DetectionScore(Struct, frozen=True):
    hours: float
    labels: dict[str, Detections]

    @property
    def all(self) -> Detections:
        return Detections(*map(sum, zip(*map(structs.astuple, self.labels.values()), strict=True)))

    def figures(self) -> dict[str, object]:
        """The score as JSON gives it."""

        def own(counts: Detections) -> dict[str, object]:
            return structs.asdict(counts) | {
                "false_decisions_per_hour": share(counts.false_decisions, self.hours)
            }

        return {"hours": self.hours, **own(self.all), "labels": {k: own(v) for k, v in self.labels.items()}}

    def as_text(self) -> str:
        def cells(name: str, counts: Detections) -> list[object]:
            named = percent(share(counts.labelled - counts.missed, counts.labelled))
            false = counts.false_decisions, f"{share(counts.false_decisions, self.hours) or 0:,.1f}"
            minutes = counts.minutes, counts.missed_minutes, counts.false_minutes
            return [printable(name), counts.labelled, named, counts.missed, *false, *minutes]

        header = ("Label", "Labelled", "Named", "Missed", "False decisions", "An hour")
        rows = [cells(*row) for row in (*self.labels.items(), ("(all)", self.all))]
        table = text_table((*header, "Minutes", "Missed minutes", "False minutes"), rows)
        return (
            f"In {60 * self.hours:,.1f} minutes of recordings, heard whole as classify hears them:\n\n{table}"
        )


def detection_score(
    recordings: Sequence[MarkedRecording], decided: Mapping[tuple[str, int], str], targets: Sequence[str]
) -> DetectionScore:
    """Sets the labels that trains were `decided` as, by source and number, against the recordings' marks.

    A mark is missed unless one of its trains was decided as its label. A minute is truly positive if a
    selection, or a train of a recording without selections, lies in it.
    """
    labels = {label: Detections() for label in targets}
    for recording in recordings:
        said = {n: label for n in recording.trains if (label := decided.get((recording.source, n)))}
        true_spans: dict[str, list[Span]] = defaultdict(list)
        owned = set()
        for mark in (mark for mark in recording.marks if mark.label in labels):
            labels[mark.label].labelled += 1
            labels[mark.label].missed += all(said.get(number) != mark.label for number in mark.trains)
            true_spans[mark.label] += (
                [mark.span_s] if mark.span_s else [recording.trains[n] for n in mark.trains]
            )
            owned |= {(number, mark.label) for number in mark.trains}
        false = Counter(label for _, label in said.items() - owned)
        for label, counts in labels.items():
            true = _minutes(true_spans[label])
            found = _minutes(recording.trains[number] for number in said if said[number] == label)
            counts.false_decisions += false[label]
            counts.minutes += len(true)
            counts.missed_minutes += len(true - found)
            counts.false_minutes += len(found - true)
    return DetectionScore(sum(recording.duration_s for recording in recordings) / 3600, labels)


def _minutes(spans_s: Iterable[Span]) -> set[int]:
    return {minute for start, end in spans_s for minute in range(int(start // 60), int(end // 60) + 1)}
