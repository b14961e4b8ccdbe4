"""`--format text`: a line for each decision, for a person to read, and a summary."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from rt_sonar.events.internal import Result
from rt_sonar.events.messages import Confidence, Decision, Echo, End, Gap, Status, Train

HEADING = f"{'time':>23}  channel    train  echoes  ratio  decision"
MAX_OPEN_TRAINS = 10_000  # a subscriber may never hear some trains end


class TextReport:
    """A train that ends with no decision, as all do under `--model none`, gets its line then."""

    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._source: str | None = None
        self._decided: dict[tuple[int | None, int], None] = {}
        self._verdicts: Counter[str] = Counter()
        self._troubles: set[str] | None = None

    def write(self, results: Sequence[Result]) -> None:
        lines = (self._lines(result) for result in results if type(result) not in (Echo, Confidence))
        self._out.write("".join(lines))

    def close(self) -> None:
        """Nothing is held back."""

    def _lines(self, result: Result) -> str:
        match result:
            case Decision():
                self._decided[result.channel, result.train] = None
                if len(self._decided) > MAX_OPEN_TRAINS:
                    del self._decided[next(iter(self._decided))]
                self._verdicts[
                    printable(result.label or "") if result.outcome == "decided" else result.outcome
                ] += 1
                unstored = "  (not stored yet)" if result.stored is False else ""
                return self._row(
                    result, result.time_s, f"{ratio(result.confidence)}  {verdict(result)}{unstored}"
                )
            case Train() if self._decided.pop((result.channel, result.train), True):
                return self._row(result, result.start_s, f"{'-':>5}  not classified")
            case Gap():
                return (
                    f"{self._heading(result.source)}{_when(result.utc, None):>23}  {describe_gap(result)}\n"
                )
            case Status():
                return self._heading(result.source) + self._changes(result)
            case End() if result.sources > result.failed or result.trains:
                return f"\n{self._summary(result)}\n" if self._source else f"{self._summary(result)}\n"
        return ""

    def _row(self, about: Decision | Train, time_s: float | None, rest: str) -> str:
        columns = (
            f"{_when(about.utc, time_s):>23}  {about.channel or '-':>7}  {about.train:>7}  {about.echoes:>6}"
        )
        return f"{self._heading(about.source)}{columns}  {rest}\n"

    def _heading(self, source: str) -> str:
        if source == self._source:
            return ""
        before, self._source = "\n" if self._source else "", source
        return f"{before}{printable(source)}\n{HEADING}\n"

    def _changes(self, status: Status) -> str:
        """A line when the input first comes in, and whenever what is wrong with it changes."""
        troubles = {f"channel {one.channel} is dead" for one in status.channels if one.dead}
        troubles |= {f"channel {one.channel} is clipping" for one in status.channels if one.clipped_samples}
        if troubles == self._troubles:
            return ""
        self._troubles = troubles
        noise = ", ".join(f"{one.noise_dbfs:.0f}" for one in status.channels if one.noise_dbfs is not None)
        news = ", ".join(sorted(troubles)) or f"listening; noise in the band is {noise} dBFS"
        return f"{_when(status.utc, status.time_s):>23}  {news}\n"

    def _summary(self, end: End) -> str:
        heard = f"{_length(end.duration_s)} of sound" if end.duration_s else _count(end.frames, "row")
        summary = f"{heard} in {_count(end.sources - end.failed, 'input')}: " if end.frames else ""
        summary += f"{_count(end.echoes, 'echo', 'es')} in " if end.echoes or not end.trains else ""
        summary += _count(end.trains, "train")
        if self._verdicts:
            summary += f" ({', '.join(f'{count:,} {name}' for name, count in self._verdicts.most_common())})"
        summary += f"; {_count(end.gaps, 'gap')}" if end.gaps else ""
        return summary + (f"; {_count(end.failed, 'input')} not read to the end" if end.failed else "")


def verdict(decision: Decision) -> str:
    label = printable(decision.label or "")
    return {"decided": label, "undecided": f"undecided (best guess {label})"}.get(decision.outcome, "unknown")


def ratio(value: float) -> str:
    """Rounded down, so that a ratio short of the criterion never reads as the criterion."""
    return f"{math.floor(round(value * 1000, 6)) / 1000:.3f}" if math.isfinite(value) else "-"


def describe_gap(gap: Gap) -> str:
    lost = "an unknown length" if gap.lost_samples is None else _count(gap.lost_samples, "sample")
    place = "" if gap.sample is None else f" at sample {gap.sample:,}"
    return f"gap of {lost}{place}: {printable(gap.reason)}"


def printable(text: str) -> str:
    """Control characters spelled out: in a terminal they would be commands."""
    return text if text.isprintable() else repr(text)[1:-1]


def _when(utc: str | None, time_s: float | None) -> str:
    if utc:
        return printable(utc[:22].replace("T", " ")) + "Z"
    return "-" if time_s is None else f"{time_s:.3f} s"


def _length(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _count(number: int, noun: str, plural: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else plural}"
