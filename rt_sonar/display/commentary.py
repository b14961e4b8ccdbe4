"""The demo's running commentary: every ratio as a bar, and each decision beside the truth."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from rt_sonar.display.wording import ratio, verdict
from rt_sonar.events.messages import Closed, Confidence, Decision, Echo, Message

BAR = 10
INTRODUCTION = """\
Simulated sonar: {targets} bottles, two at a time, with faint echoes among snapping shrimp.
Each bottle's echoes get a train of their own, and each echo moves that train's confidence ratios.
The first ratio to reach {criterion} decides.
"""


class DemoReport:
    """`labels` are the simulated targets'. `target_at` gives the index of the one at a sample, or -1."""

    def __init__(self, labels: Sequence[str], target_at: Callable[[int], int], criterion: float) -> None:
        self._labels, self._target_at = labels, target_at
        self._introduction = INTRODUCTION.format(targets=len(labels), criterion=criterion)
        self._named: set[int] = set()
        self._targets: defaultdict[int | None, Counter[int]] = defaultdict(Counter)  # of each train's echoes
        self._headed = False

    def lines(self, messages: Sequence[Message]) -> Iterator[str]:
        if self._introduction:
            yield self._introduction
            self._introduction = ""
        for message in messages:
            match message:
                case Echo():
                    self._targets[message.train][self._target_at(message.sample or 0)] += 1
                case Confidence():
                    yield from self._bars(message)
                case Decision():
                    self._headed = False
                    yield self._judged(message)
                case Closed():
                    yield (
                        f"{len(self._named)} of {len(self._labels)} simulated bottles were named rightly. "
                        f"Stray pulses within range, which were not judged: {self._targets[None].total()}."
                    )
                    self._named.clear()
                    self._targets.clear()

    def _bars(self, confidence: Confidence) -> Iterator[str]:
        if not self._headed:
            self._headed = True
            yield " " * 18 + "".join(f"{label:<{BAR + 7}}" for label in confidence.ratios).rstrip()
        bars = " ".join(
            f"{'█' * round(value * BAR):·<{BAR}} {ratio(value)}" for value in confidence.ratios.values()
        )
        yield f"train {confidence.train:<3} echo {confidence.echoes:<3}{bars}"

    def _judged(self, decision: Decision) -> str:
        ((target, _),) = self._targets[decision.train].most_common(1)
        truth = self._labels[target] if target >= 0 else "no bottle"
        if right := (decision.outcome, decision.label) == ("decided", truth):
            self._named.add(target)
        mark = "right" if right else "WRONG" if decision.outcome == "decided" else "no claim made"
        return f"train {decision.train:<3} decision: {verdict(decision)}   truth: {truth}   ({mark})\n"
