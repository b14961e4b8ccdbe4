"""Gathers from a run's messages the examples for a picture of what was heard."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from rt_sonar.display.drawing import drawing_into
from rt_sonar.events.internal import Clips
from rt_sonar.events.messages import Echo, Message, Opened, Train, TrainKey
from rt_sonar.model.front_end import Ear, FrontEnd
from rt_sonar.outputs.examples import SHOWN, Example, HeardExamples, HeardLabel, spread
from rt_sonar.outputs.heard import draw_heard
from rt_sonar.settings import Analysis
from rt_sonar.sources.registry import open_input
from rt_sonar.stages.segmenter.pings import echoes_in
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.stages.segmenter.suiting import bare_window

MOST_KEPT = 300  # echoes of a label
MOST_OF_A_TRAIN = 8
NO_ECHO = "no echo"


class HeardInRun:
    """Sorts echoes by their trains' best guesses. The records of a few pings are read again at the end."""

    def __init__(self, analysis: Analysis, ear: Ear | None) -> None:
        self._analysis, self._ear = analysis, ear
        self._opened: dict[str, Opened] = {}
        self._open: dict[TrainKey, list[Echo]] = defaultdict(list)
        self._kept: dict[str, list[Echo]] = defaultdict(list)
        self._counts: Counter[str] = Counter()

    def write(self, messages: Sequence[Message]) -> None:
        for message in messages:
            match message:
                case Opened():
                    self._opened[message.source] = message
                case Echo(train=None):
                    self._add("strays", [message], 1)
                case Echo() if len(self._open[message.key]) < MOST_OF_A_TRAIN:
                    self._open[message.key].append(message)
                case Train():
                    label = f"best guess {message.decision.best_guess}" if message.decision else "trains"
                    self._add(label, self._open.pop(message.key, []), message.echoes or 0)

    def _add(self, label: str, echoes: list[Echo], count: int) -> None:
        self._counts[label] += count
        self._kept[label] += [echo for echo in echoes if echo.window][: MOST_KEPT - len(self._kept[label])]

    def heard(self) -> HeardExamples:
        labels, front_end = [], None
        for label, echoes in sorted(each for each in self._kept.items() if each[1]):
            front_end = front_end or self._front_end(echoes[0])
            shown = [echo for echo in spread(echoes) if echo.window_rate_hz == front_end.rate_hz]
            examples = [each for echo in shown for each in islice(self._records(echo.source, echo.train), 1)]
            windows = _rows([echo.window for echo in shown])
            responses = _rows([echo.response for echo in echoes])
            labels.append(HeardLabel(label, self._counts[label], examples, windows, responses))
        records = (each for source in spread(list(self._opened)) for each in self._records(source, None))
        if silent := list(islice((each for each in records if each.onset is None), SHOWN)):
            labels.append(HeardLabel(NO_ECHO, 0, silent, None, np.empty((0, 0))))
        return HeardExamples(front_end, labels)

    def _records(self, source: str, train: int | None) -> Iterator[Example]:
        """The records of one train of a file of pings, or of all its trains."""
        opened = self._opened[source]
        if opened.kind == "pings" and opened.path:
            with open_input(Path(opened.path), self._analysis) as reader:
                plan = SegmenterPlan.of(reader.source, self._analysis, self._ear)
                for clips in (item for item in reader.items() if isinstance(item, Clips)):
                    if len(records := clips.rows if train is None else clips.rows[clips.train == train]):
                        heard, echoes = echoes_in(records, plan)
                        onsets = iter(echoes["sample"].tolist())
                        for record, has_echo in zip(records, heard, strict=True):
                            yield Example(record, plan.rate_hz, next(onsets) if has_echo else None)

    def _front_end(self, echo: Echo) -> FrontEnd:
        rate_hz = self._opened[echo.source].rate_hz
        assert rate_hz
        return self._ear.front_end if self._ear else bare_window(None, rate_hz, self._analysis.pulse_length)


@contextmanager
def drawing_heard(
    path: Path, inputs: list[Path], analysis: Analysis, ear: Ear | None
) -> Iterator[HeardInRun]:
    """Gives what takes the run's messages, and draws the picture if the run ends well."""
    draw = drawing_into(path, {"heard": draw_heard}, inputs)
    yield (examples := HeardInRun(analysis, ear))
    draw(examples.heard())


def _rows(packed: Sequence[object]) -> np.ndarray:
    return np.array([np.frombuffer(each, "<f4") for each in packed if isinstance(each, bytes)], ndmin=2)
