"""The part of a run's summary that names the model and the band, and says if the band seems wrong."""

from collections.abc import Sequence
from statistics import median

from rt_sonar.display.wording import printable
from rt_sonar.events.messages import Echo, End, Message, Opened

MOST_COUNTED = 2000  # echoes: the first so many show where the pulses lie
FEWEST_OUTSIDE = 3


class ListeningNote:
    """Follows a run's messages. Only loud pulses are heard from outside the band, so even a few count."""

    def __init__(self) -> None:
        self._bands_hz: dict[tuple[float, float], None] = {}
        self._opened: Opened | None = None
        self._counted = 0
        self._outside_hz: list[float] = []

    def follow(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if type(message) is Opened:
                self._opened = message
                if message.low_hz and message.high_hz:
                    self._bands_hz[message.low_hz, message.high_hz] = None
            elif self._counted < MOST_COUNTED and type(message) is Echo and message.peak_hz and self._opened:
                self._counted += 1
                if not (self._opened.low_hz or 0) <= message.peak_hz <= (self._opened.high_hz or 0):
                    self._outside_hz.append(message.peak_hz)

    def lines(self, end: End) -> str:
        """Whole lines, or nothing if the run had no band."""
        if not (self._opened and self._bands_hz):
            return ""
        model = self._opened.model
        bands = " or ".join(f"{low_hz / 1000:g} to {high_hz / 1000:g}" for low_hz, high_hz in self._bands_hz)
        lines = (
            f"Listened from {bands} kHz, with {f'the model {printable(model)}' if model else 'no model'}.\n"
        )
        if len(self._outside_hz) >= max(FEWEST_OUTSIDE, self._counted / 2):
            remedy = (
                "Is the model made for these sounds?" if model else "Widen it with --band LOW_HZ:HIGH_HZ."
            )
            usual_khz = median(self._outside_hz) / 1000
            lines += (
                f"Most of the pulses heard peak outside that band, near {usual_khz:.3g} kHz "
                f"or farther out, so fainter ones were missed. {remedy}\n"
            )
        elif not (end.echoes or end.trains or model):
            lines += (
                "Nothing was heard: try another --band, or --pulse-length for sounds longer than a click.\n"
            )
        return lines
