"""The demo's running commentary: every ratio as a bar, and each decision beside the truth."""

from collections.abc import Iterator, Sequence

from rt_sonar.display.wording import ratio, verdict
from rt_sonar.events.messages import Closed, Confidence, Decision, Message

BAR = 10
LATE = 1000  # samples by which an echo may be reported after its true place


class DemoReport:
    """`truth` holds each simulated train's label and last sample, in order."""

    def __init__(self, truth: Sequence[tuple[str, int]], criterion: float) -> None:
        self._truth, self._criterion = truth, criterion
        self._right = self._trains = 0
        self._introduced = False

    def lines(self, messages: Sequence[Message]) -> Iterator[str]:
        if not self._introduced:
            self._introduced = True
            yield f"Simulated sonar: {len(self._truth)} trains of faint echoes from bottles, in sea noise."
            yield f"Each echo moves the confidence ratios. The first to reach {self._criterion} decides."
        for message in messages:
            if isinstance(message, Confidence):
                if message.echoes == 1:
                    yield (
                        f"\n{f'Train {message.train}':<10}"
                        + "".join(f"{label:<{BAR + 7}}" for label in message.ratios).rstrip()
                    )
                yield f"  echo {message.echoes:<3}" + " ".join(map(_bar, message.ratios.values()))
            elif isinstance(message, Decision):
                yield self._judged(message)
            elif isinstance(message, Closed):
                yield f"\n{self._right} of {self._trains} simulated trains were decided rightly."
                self._right = self._trains = 0

    def _judged(self, decision: Decision) -> str:
        truth = next(
            (label for label, last in self._truth if (decision.sample or 0) < last + LATE), "no bottle"
        )
        right = (decision.outcome, decision.label) == ("decided", truth)
        self._right += right
        self._trains += 1
        mark = "right" if right else "WRONG" if decision.outcome == "decided" else "no claim made"
        return f"  decision: {verdict(decision)}   truth: {truth}   ({mark})"


def _bar(value: float) -> str:
    return f"{'█' * round(value * BAR):·<{BAR}} {ratio(value)}"
