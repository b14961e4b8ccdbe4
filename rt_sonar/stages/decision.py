"""The last stage: judges each train, and turns everything into public messages in their order."""

from operator import itemgetter

from msgspec.structs import replace

from rt_sonar.events.internal import Batch, Block, Clicks, Clips, Echoes, Item
from rt_sonar.events.messages import Closed, End, Gap, Message, Opened
from rt_sonar.model.model import Model
from rt_sonar.stages.echo_messages import echo_messages, places_of
from rt_sonar.stages.judge import Judge
from rt_sonar.stages.train_summaries import TrainSummaries

RESTARTED = "a node restarted"


class Decider:
    """Opens each source with its first echoes, and reports a gap where a restarted node has left a hole."""

    def __init__(self, criterion: float, model: Model | None, with_windows: bool = False) -> None:
        self._criterion, self._model, self._with_windows = criterion, model, with_windows
        self._judge = Judge(criterion, model) if model else None
        self._summaries = TrainSummaries()
        self._opened: Opened | None = None
        self._until: int | None = None  # how far the source is accounted for
        self._reported = 0  # the samples that gaps have reported since then

    def push(self, item: Item) -> list[Batch]:
        match item:
            case Echoes():
                return [
                    Batch([*self._missed(item), *self._messages(self._summaries.push(item))], item.progress)
                ]
            case Closed() | End():
                self._opened, self._until = None, 0
                self._summaries.end_source()
                return [Batch([*(self._judge.end_source() if self._judge else ()), item])]
            case Block() | Clicks() | Clips():
                return []
            case Gap():
                self._reported += item.lost_samples or 0
        return [Batch([item])]

    def _missed(self, echoes: Echoes) -> list[Message]:
        """The messages due before these echoes: a source's opening, and a gap for an unreported hole."""
        expected, reported, source = self._until, self._reported, echoes.opened.source
        self._until, self._reported = echoes.until, 0
        opening = [] if echoes.opened == self._opened else [self._open(echoes.opened)]
        if echoes.since == (expected or 0):
            return [*opening]
        if expected is None or echoes.since < expected:
            gap = Gap(source, echoes.since, None, None, RESTARTED)
        else:
            gap = Gap(source, expected, None, max(0, echoes.since - expected - reported), RESTARTED)
        return [*(self._judge.give_up() if self._judge else ()), *opening, gap]

    def _open(self, opened: Opened) -> Opened:
        self._opened = opened
        if not self._model:
            return opened
        return replace(opened, model=self._model.name, labels=self._model.labels, criterion=self._criterion)

    def _messages(self, echoes: Echoes) -> list[Message]:
        places = places_of(echoes)
        shown = echoes
        if self._with_windows and self._model and self._model.ear and echoes.responses is not None:
            shown = replace(echoes, responses=self._model.ear.front_end.powers(echoes.responses))
        heard = echo_messages(shown, places, self._with_windows)
        # The other messages, each with the number of echoes that come before it.
        others = self._judge.push(echoes, places) if self._judge else echoes.ends
        messages: list[Message] = []
        done = 0
        for row, message in sorted(others, key=itemgetter(0)):
            messages += heard[done:row]
            messages.append(message)
            done = row
        messages += heard[done:]
        return messages
