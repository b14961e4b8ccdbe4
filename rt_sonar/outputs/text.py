"""`--format text`: a line for each decision, for a person to read, and a summary."""

from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from rt_sonar.display.wording import counted, printable, ratio, verdict
from rt_sonar.events.messages import (
    PAUSED,
    Confidence,
    Decision,
    Echo,
    End,
    Gap,
    Message,
    Status,
    Train,
    TrainKey,
)
from rt_sonar.outputs.listening_note import ListeningNote

HEADING = f"{'time':>23}  channel    train  echoes  ratio  decision"


class TextReport:
    """Prints a line for each decision, and for each train that ends without one, as under `--model none`."""

    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._source: str | None = None
        self._verdicts: Counter[str] = Counter()
        self._troubles: set[str] | None = None
        self._listening = ListeningNote()
        self._bearings_deg: dict[TrainKey, float] = {}  # the latest of each open train

    def write(self, messages: Sequence[Message]) -> None:
        self._listening.follow(messages)
        lines = []
        for message in messages:
            if type(message) is Echo:
                if message.bearing_deg is not None:
                    self._bearings_deg[message.key] = message.bearing_deg
            elif type(message) is not Confidence:
                lines.append(self._lines(message))
                if type(message) is Train:
                    self._bearings_deg.pop(message.key, None)
        self._out.write("".join(lines))

    def close(self) -> None:
        """Nothing is held back."""

    def _lines(self, message: Message) -> str:
        match message:
            case Decision():
                said = printable(message.label or "") if message.outcome == "decided" else message.outcome
                self._verdicts[said] += 1
                unstored = "  (not stored yet)" if message.stored is False else ""
                return self._row(
                    message, message.time_s, f"{ratio(message.confidence)}  {verdict(message)}{unstored}"
                )
            case Train(reviewed_label=str(label)):
                return self._row(message, message.start_s, f"{'-':>5}  reviewed as {printable(label)}")
            case Train(decision=None):
                return self._row(message, message.start_s, f"{'-':>5}  not classified")
            case Gap() if message.reason != PAUSED:
                line = f"{_when(message.utc, None):>23}  {describe_gap(message)}\n"
                return self._heading(message.source) + line
            case Status():
                return self._heading(message.source) + self._changes(message)
            case End() if message.sources > message.failed or message.trains:
                return (
                    "\n" * bool(self._source) + f"{self._summary(message)}\n{self._listening.lines(message)}"
                )
        return ""

    def _row(self, about: Decision | Train, time_s: float | None, rest: str) -> str:
        numbers = f"{about.channel or '-':>7}  {about.train:>7}  {about.echoes or '-':>6}"
        bearing_deg = self._bearings_deg.get(about.key)
        rest += "" if bearing_deg is None else f", bearing {bearing_deg:.1f}°"
        return f"{self._heading(about.source)}{_when(about.utc, time_s):>23}  {numbers}  {rest}\n"

    def _heading(self, source: str) -> str:
        if source == self._source:
            return ""
        before, self._source = "\n" if self._source else "", source
        return f"{before}{printable(source)}\n{HEADING}\n"

    def _changes(self, status: Status) -> str:
        """A line when the input first comes in, and whenever what is wrong with it changes."""
        troubles = {f"channel {one.channel} is dead" for one in status.channels if one.dead}
        troubles |= {f"channel {one.channel} is clipping" for one in status.channels if one.clipped_samples}
        troubles |= {f"channel {one.channel} is swamped by strays" for one in status.channels if one.swamped}
        if troubles == self._troubles:
            return ""
        self._troubles = troubles
        noise = ", ".join(f"{one.noise_dbfs:.0f}" for one in status.channels if one.noise_dbfs is not None)
        news = ", ".join(sorted(troubles)) or f"listening; noise in the band is {noise} dBFS"
        return f"{_when(status.utc, status.time_s):>23}  {news}\n"

    def _summary(self, end: End) -> str:
        heard = f"{_length(end.duration_s)} of sound" if end.duration_s else counted(end.frames, "row")
        summary = f"{heard} in {counted(end.sources - end.failed, 'input')}: " if end.frames else ""
        summary += (
            f"{counted(end.echoes - end.strays, 'echo', 'es')} in " if end.echoes or not end.trains else ""
        )
        summary += counted(end.trains, "train")
        if self._verdicts:
            summary += f" ({', '.join(f'{count:,} {name}' for name, count in self._verdicts.most_common())})"
        summary += f"; {counted(end.strays, 'stray')}" if end.strays else ""
        summary += f" ({end.strays / end.duration_s:,.1f} a second)" if end.strays and end.duration_s else ""
        summary += f"; {counted(end.gaps, 'gap')}" if end.gaps else ""
        return summary + (f"; {counted(end.failed, 'input')} not read to the end" if end.failed else "")


def describe_gap(gap: Gap) -> str:
    lost = "an unknown length" if gap.lost_samples is None else counted(gap.lost_samples, "sample")
    place = "" if gap.sample is None else f" at sample {gap.sample:,}"
    return f"gap of {lost}{place}: {printable(gap.reason)}"


def _when(utc: str | None, time_s: float | None) -> str:
    if utc:
        return printable(utc[:22].replace("T", " ")) + "Z"
    return "-" if time_s is None else f"{time_s:.3f} s"


def _length(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
