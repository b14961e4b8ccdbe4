"""What `evaluate` prints."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec

from rt_sonar.display.text_table import text_table
from rt_sonar.display.wording import printable, ratio
from rt_sonar.evaluation.detection import DetectionScore, detection_score
from rt_sonar.evaluation.hearing import counts_table
from rt_sonar.evaluation.outcomes import STRANGER, Evaluation
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.stopping import outcome_of

MOST_NAMES = 8  # in one sentence


class TrainRow(msgspec.Struct, frozen=True, gc=False):
    """One train's result. All but `truth`, `length` and `right` are fields of its `decision` message."""

    source: str
    train: int
    truth: str
    outcome: str
    label: str | None
    confidence: float
    echoes: int
    length: int
    right: bool


def as_json(evaluation: Evaluation) -> str:
    rows = train_rows(evaluation)
    report = {
        "model": evaluation.model.name,
        "criterion": evaluation.criterion,
        "cautions": list(cautions(evaluation)),
        "score": evaluation.figures(),
        "detection": _detection(evaluation, rows).figures() if evaluation.recordings else None,
        "confusion": confusion(evaluation, rows),
        "trains": rows,
    }
    return msgspec.json.encode(report).decode()


def as_text(evaluation: Evaluation) -> str:
    """The report for a terminal. The long tables come first, so that the score stays on the screen."""
    rows = train_rows(evaluation)
    heading = f"The model {printable(evaluation.model.name)} at criterion {evaluation.criterion:g}. "
    parts = [
        *_train_tables(rows),
        heading + "Rows are the truth, columns what it said.",
        _confusion_table(evaluation, rows),
        evaluation.scorecard().as_text(),
    ]
    if not rows:
        parts = [heading + "No train was heard, and a pulse outside a train is never judged."]
    if evaluation.recordings:
        parts.append(_detection(evaluation, rows).as_text())
    if evaluation.without_echo:
        parts += ["What gave no echo is not scored above:", counts_table(evaluation.counts)]
    return "\n\n".join([*parts, *cautions(evaluation)])


def _detection(evaluation: Evaluation, rows: list[TrainRow]) -> DetectionScore:
    decided = {(row.source, row.train): row.label for row in rows if row.label and row.outcome == "decided"}
    return detection_score(evaluation.recordings, decided, evaluation.model.targets)


def train_rows(evaluation: Evaluation) -> list[TrainRow]:
    data, stopped = evaluation.data, evaluation.stopped
    leading = [evaluation.model.labels[choice] for choice in stopped.choice.tolist()]
    said = map(outcome_of, leading, stopped.settled), (None if each == UNKNOWN else each for each in leading)
    before = (column.tolist() for column in (data.sources, data.numbers, data.labels))
    after = (column.tolist() for column in (stopped.ratio, stopped.echoes, data.lengths, evaluation.right))
    return list(map(TrainRow, *before, *said, *after))


def confusion(evaluation: Evaluation, rows: list[TrainRow]) -> dict[str, dict[str, Any]]:
    """For each true label, the trains that were decided as each target, undecided, and unknown."""
    counts = Counter((row.truth, row.outcome, row.outcome == "decided" and row.label) for row in rows)
    return {
        truth: {"decided": {label: counts[truth, "decided", label] for label in evaluation.model.targets}}
        | {outcome: counts[truth, outcome, False] for outcome in ("undecided", UNKNOWN)}
        for truth in evaluation.true_labels()
    }


def cautions(evaluation: Evaluation) -> Iterator[str]:
    """Warnings for data on which the score means less than it seems to."""
    if evaluation.true_labels() and (evaluation.truth == STRANGER).all():
        yield (
            f"The data and the model share no label: the data has {_names(evaluation.true_labels())}, the "
            f"model {_names(list(evaluation.model.targets))}. So every train counts as a stranger, and this "
            "says nothing of how well the model tells its own labels apart. If they mean the same things, "
            "rename them in the data."
        )
    if seen := evaluation.trained_on:
        yield (
            f"The model was trained on these very echoes ({seen:,} trains or more), so these figures "
            "flatter it: for those on held-out trains, run rt-sonar models with its name or file."
        )


def _names(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(map(repr, names[:MOST_NAMES])) + more


def _train_tables(rows: list[TrainRow]) -> Iterator[str]:
    def cells(row: TrainRow) -> tuple[object, ...]:
        label = printable(row.label or UNKNOWN)
        said = f"undecided ({label})" if row.outcome == "undecided" else label
        mark = "WRONG" if row.outcome == "decided" and not row.right else ""
        return row.train, printable(row.truth), said, ratio(row.confidence), row.echoes, row.length, mark

    header = ("train", "truth", "decision", "ratio", "echoes", "of", "")
    for source, own in groupby(rows, attrgetter("source")):
        yield f"{printable(source)}\n{text_table(header, map(cells, own))}"


def _confusion_table(evaluation: Evaluation, rows: list[TrainRow]) -> str:
    targets, others, lines = evaluation.model.targets, ["undecided", UNKNOWN, "trains"], []
    for truth, said in confusion(evaluation, rows).items():
        counts = [*said["decided"].values(), said["undecided"], said[UNKNOWN]]
        lines.append([printable(truth) + ("" if truth in targets else " (stranger)"), *counts, sum(counts)])
    names = [f"{label} (label)" if label in others else printable(label) for label in targets]
    return text_table(["", *names, *others], lines)
