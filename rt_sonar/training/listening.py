"""Says what the trainer heard: in words for the model's report, and as examples for its picture."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from rt_sonar.evaluation.hearing import Hearing, hearing_of
from rt_sonar.events.internal import Source
from rt_sonar.events.messages import folded
from rt_sonar.model.front_end import Ear
from rt_sonar.model.model import Model
from rt_sonar.outputs.examples import SHOWN, Example, HeardExamples, HeardLabel, spread
from rt_sonar.settings import Analysis
from rt_sonar.stages.segmenter.pings import echoes_in
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.long_echoes.control import control
from rt_sonar.training.long_echoes.records import Record


def examples_of(
    records: Sequence[Record], settings: Analysis, ear: Ear | None
) -> list[tuple[Record, Example]]:
    """The whole records, each with the onset that this ear finds in it."""
    examples, plans = [], {}
    settings = Analysis(range=settings.range, sound_speed=settings.sound_speed)
    for record in (record for record in records if ear and record.whole):
        if record.rate_hz not in plans:
            plans[record.rate_hz] = SegmenterPlan.of(
                Source(record.source, record.rate_hz, kind="pings"), settings, ear
            )
        onsets = echoes_in(record.samples[None], plans[record.rate_hz])[1]["sample"].tolist()
        examples.append((record, Example(record.samples, record.rate_hz, next(iter(onsets), None))))
    return examples


def hearing(model: Model, examples: Sequence[tuple[Record, Example]], data: DataSet, seed: int) -> Hearing:
    """Adds the counts and the control to what a new model records of its choice of front end."""
    found = hearing_of(model)
    if examples and (ear := model.ear):
        lead_s = ear.front_end.onset / ear.front_end.rate_hz
        starts = np.array([(example.onset or -1) - lead_s * example.rate_hz for _, example in examples])
        found = structs.replace(
            found, control=control([record for record, _ in examples], starts, data, seed)
        )
    if examples or any(silent for _, silent in data.counts.values()):
        found = structs.replace(found, counts=data.counts)
    return found


def heard(examples: Sequence[tuple[Record, Example]], data: DataSet, ear: Ear | None) -> HeardExamples:
    """Each label's examples. If any of its records has no echo, the last is one of those."""
    labels = []
    for label in sorted(set(data.labels)):
        own = data.only(data.labels == label)
        records = [example for record, example in examples if record.label == folded(label)]
        silent = [example for example in records if example.onset is None][:1]
        shown = spread([example for example in records if example.onset is not None], SHOWN - len(silent))
        windows = own.rows[spread(range(len(own.rows)))] if own.rate_hz else None
        powers = ear.front_end.powers(own.responses(ear)) if ear else own.rows
        labels.append(HeardLabel(label, len(own.rows), shown + silent, windows, powers))
    return HeardExamples(ear.front_end if ear else None, labels)
