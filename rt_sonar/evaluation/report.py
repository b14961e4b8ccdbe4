"""What `evaluate` prints."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import PurePath

import msgspec
import numpy as np

from rt_sonar.display.text_table import text_table
from rt_sonar.display.wording import printable, ratio
from rt_sonar.errors import InputError
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.evaluation.outcomes import STRANGER, Evaluation, Score
from rt_sonar.evaluation.validation import validation_of

MOST_NAMES = 8  # in one sentence


class TrainRow(msgspec.Struct, frozen=True, gc=False):
    """`truth`, `length` and `right` aside, these are the fields of the train's `decision` message."""

    source: str
    train: int
    truth: str
    outcome: str
    label: str | None
    confidence: float
    echoes: int
    length: int
    right: bool


@dataclass(frozen=True)
class ConfusionRow:
    """What became of one true label's trains."""

    decided: dict[str, int]
    undecided: int
    unknown: int


def as_json(evaluation: Evaluation) -> str:
    report = {
        "model": evaluation.model.name,
        "criterion": evaluation.criterion,
        "cautions": list(cautions(evaluation)),
        "score": evaluation.score(),
        "confusion": confusion(evaluation),
        "trains": train_rows(evaluation),
    }
    return msgspec.json.encode(report).decode()


def as_text(evaluation: Evaluation) -> str:
    """The long tables come first, so that the summary is what stays on the screen."""
    parts = [
        *_train_tables(evaluation),
        f"The model {printable(evaluation.model.name)} at criterion {evaluation.criterion:g}. "
        "Rows are the truth, columns what it said.",
        _confusion_table(evaluation),
        "\n".join(_summary(evaluation.score())),
        *cautions(evaluation),
    ]
    return "\n\n".join(parts)


def percent(share: float | None) -> str:
    """Only all reads as 100%, and only none as 0%."""
    if share is None:
        return "-"
    return f"{share if share in (0, 1) else min(max(share, 0.001), 0.999):.1%}"


def train_rows(evaluation: Evaluation) -> list[TrainRow]:
    data, stopped = evaluation.data, evaluation.stopped
    labels = np.where(evaluation.named, evaluation.choices, np.array(None))
    columns = [data.sources, data.numbers, data.labels, evaluation.outcomes, labels]
    columns += [stopped.ratio, stopped.echoes, data.lengths, evaluation.right]
    return list(map(TrainRow, *(column.tolist() for column in columns)))


def confusion(evaluation: Evaluation) -> dict[str, ConfusionRow]:
    truths, decided = evaluation.data.labels, evaluation.decided
    decisions = Counter(zip(truths[decided], evaluation.choices[decided], strict=True))
    outcomes = Counter(zip(truths, evaluation.outcomes.tolist(), strict=True))
    return {
        truth: ConfusionRow(
            {label: decisions[truth, label] for label in _targets(evaluation)},
            outcomes[truth, "undecided"],
            outcomes[truth, UNKNOWN],
        )
        for truth in evaluation.true_labels()
    }


def cautions(evaluation: Evaluation) -> Iterator[str]:
    """What would make a reader take the figures for more, or other, than they are."""
    targets, truths = _targets(evaluation), evaluation.true_labels()
    if (evaluation.truth == STRANGER).all():
        yield (
            f"The data and the model share no label: the data has {_names(truths)}, the model "
            f"{_names(targets)}. So every train counts as a stranger, and this says nothing of how well the "
            "model tells its own labels apart. If they mean the same things, rename them in the data."
        )
    if likeness := _likeness_to_training_data(evaluation):
        yield (
            f"The model was trained on data with {likeness}. If it is this data, these figures flatter the "
            "model: for those on held-out trains, run rt-sonar models with its name or file."
        )


def _likeness_to_training_data(evaluation: Evaluation) -> str | None:
    """A model keeps only its data's file names and counts. The counts survive a renamed or re-saved copy."""
    fitted = evaluation.model.provenance.get("data")
    names = dict.fromkeys(PurePath(source).name for source in dict.fromkeys(evaluation.data.sources))
    if isinstance(fitted, list) and (seen := [name for name in names if name in fitted]):
        return f"the same name ({_names(seen)})"
    with suppress(InputError):
        counts = {label: own.trains for label, own in validation_of(evaluation.model).labels.items()}
        if counts == Counter(evaluation.data.labels.tolist()):
            return "just as many trains of each label"
    return None


def _targets(evaluation: Evaluation) -> list[str]:
    return [label for label in evaluation.model.labels if label != UNKNOWN]


def _names(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(map(repr, names[:MOST_NAMES])) + more


def _train_tables(evaluation: Evaluation) -> Iterator[str]:
    def cells(row: TrainRow) -> tuple[object, ...]:
        label = printable(row.label or UNKNOWN)
        said = f"undecided ({label})" if row.outcome == "undecided" else label
        mark = "WRONG" if row.outcome == "decided" and not row.right else ""
        return row.train, printable(row.truth), said, ratio(row.confidence), row.echoes, row.length, mark

    header = ("train", "truth", "decision", "ratio", "echoes", "of", "")
    for source, rows in groupby(train_rows(evaluation), attrgetter("source")):
        yield f"{printable(source)}\n{text_table(header, map(cells, rows))}"


def _confusion_table(evaluation: Evaluation) -> str:
    targets, rows = _targets(evaluation), []
    for truth, row in confusion(evaluation).items():
        counts = [*row.decided.values(), row.undecided, row.unknown]
        rows.append([printable(truth) + ("" if truth in targets else " (stranger)"), *counts, sum(counts)])
    others = ["undecided", UNKNOWN, "trains"]
    names = [f"{label} (label)" if label in others else printable(label) for label in targets]
    return text_table(["", *names, *others], rows)


def _summary(score: Score) -> Iterator[str]:
    if score.trains:
        whose = " with the model's labels" if score.strangers else ""
        yield f"Decided:              {percent(score.share_decided)} of {score.trains:,} trains{whose}"
        if score.interval:
            low, high = map(percent, score.interval)
            yield (
                f"Right among decided:  {percent(score.right_among_decided)} ({score.right:,} of "
                f"{score.decisions:,}); between {low} and {high}, each bound at 95% confidence"
            )
        yield f"Right if forced:      {percent(score.right_if_forced)}, with the best guess where undecided"
        yield f"Echoes spent:         {score.mean_echoes:.2f} a train"
    if score.strangers:
        share = percent(score.strangers_decided / score.strangers)
        yield f"Strangers decided:    {share} ({score.strangers_decided:,} of {score.strangers:,})"
