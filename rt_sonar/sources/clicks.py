"""Clicks that another detector found and stored: PAMGuard's, and a SoundTrap's own."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from rt_sonar.events.internal import Clicks, Source
from rt_sonar.formats.opening import name_of
from rt_sonar.formats.pamguard import PamguardClicks
from rt_sonar.formats.soundtrap_clicks import SoundTrapClicks
from rt_sonar.formats.start_times import Stamp, series_of
from rt_sonar.formats.stored_clicks import ClickFile, StoredClicks
from rt_sonar.settings import Analysis
from rt_sonar.sources.reader import TimedReader, file_of, pieces

CLICK_FILES: dict[str, Callable[[Path, int | None], ClickFile]] = {
    ".pgdf": PamguardClicks,
    ".bcl": SoundTrapClicks,
}
DISORDER_S = 1.0  # A click can be stored this late, as each group of channels stores its own.
RECOUNT_S = 1.0  # A count that jumps this far against the clock has started again.
JOIN_RESOLUTION_S = 1.0


class ClickReader(TimedReader):
    """A file of stored clicks. It gives a waveform for each channel of each click."""

    def __init__(self, path: Path, analysis: Analysis) -> None:
        identity, self._path = file_of(path), path
        self._file = file = CLICK_FILES[path.suffix.lower()](path, analysis.click_rate)
        self._length_s = (file.end_unix_s or file.start_unix_s) - file.start_unix_s
        frames = round(self._length_s * (file.rate_hz or 0)) or None
        channels = file.channels or len(analysis.hydrophones or ()) or 1
        source = Source(name_of(path), file.rate_hz, channels, frames=frames, kind="clicks", file=identity)
        super().__init__(source, analysis)

    def stamp(self) -> Stamp:
        return Stamp(
            self._file.start_unix_s, JOIN_RESOLUTION_S, series_of(self._path), self._file.first_count
        )

    def items(self, span_s: float | None = None, first: int = 0, stop: int | None = None) -> Iterator[Clicks]:
        rate_hz, start_unix_s, done, heard = self.source.rate_hz, self.start_unix_s(), first, False
        assert start_unix_s is not None
        shift_s, timeline = start_unix_s - self._file.start_unix_s, _Timeline(self._file)
        for stored in self._file.clicks():
            assert rate_hz
            starts, settled = timeline.place(stored)
            rows, channels, firsts = self._waveforms(stored, (starts >= first) & (starts < (stop or np.inf)))
            begins = np.flatnonzero(np.diff(rows, prepend=-1, append=-1))  # A click's channels stay together.
            for clicks in pieces(np.maximum.accumulate(starts[rows[begins[:-1]]]) / rate_hz, span_s):
                part = slice(begins[clicks.start], begins[clicks.stop])
                own, heard = rows[part], True
                since, done = done, max(done, min(int(settled[own[-1]]), stop or 1 << 62))
                columns = channels[part], starts[own], stored.unix_s[own] + shift_s, stored.uid[own]
                sound = stored.length[own], _scaled(stored, own, firsts[part])
                due_s = int(starts[own].max()) / rate_hz
                yield Clicks(self.source, since, done, due_s, start_unix_s, *columns, *sound)
            if stop and settled[-1] >= stop:
                break
        if timeline.end and not (heard or first or stop):
            logging.getLogger(__name__).warning("%s: has no click on the channels chosen", self.source.name)
        until = max(done, stop or self.source.frames or 0, 0 if stop else timeline.end)
        yield Clicks(self.source, done, until, until / rate_hz if rate_hz else self._length_s, start_unix_s)

    def _waveforms(self, stored: StoredClicks, wanted: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each wanted waveform's click, its channel, and its place among the samples."""
        bits = np.arange(int(stored.channel_map.max()).bit_length())
        present = stored.channel_map[:, None] >> bits & 1
        chosen = np.isin(bits + 1, self._analysis.channel or bits + 1)
        rows, columns = np.nonzero(present * chosen * wanted[:, None])
        earlier = present.cumsum(axis=1)[rows, columns] - 1
        return rows, columns + 1, stored.first[rows] + earlier * stored.length[rows]


def _scaled(stored: StoredClicks, rows: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """The waveforms end to end, with full scale 1."""
    lengths = stored.length[rows]
    waveforms = [
        stored.samples[a:b] for a, b in zip(firsts.tolist(), (firsts + lengths).tolist(), strict=True)
    ]
    scaled: np.ndarray = np.concatenate(waveforms) * stored.scale[rows].astype(np.float32).repeat(lengths)
    return scaled.astype(np.float32, copy=False)


class _Timeline:
    """Places a file's clicks by the detector's count of samples, which keeps their rhythm as no stamp does.

    `end` is the sample after the last click so far.
    """

    def __init__(self, file: ClickFile) -> None:
        self._file = file
        self._origin = file.first_count or 0  # the count at sample 0
        self._lead = self._origin  # the count less the clock, at the last click
        self._previous = self._settled = self.end = 0

    def place(self, stored: StoredClicks) -> tuple[np.ndarray, np.ndarray]:
        """Each click's first sample, and the sample before which no later click will be placed."""
        rate_hz = self._file.rate_hz or 0
        leads = stored.counted - np.rint((stored.unix_s - self._file.start_unix_s) * rate_hz).astype(np.int64)
        jumps = np.diff(leads, prepend=self._lead)
        origins = self._origin + np.where(abs(jumps) > RECOUNT_S * rate_hz, jumps, 0).cumsum()
        starts = stored.counted - origins
        # It takes two clicks to move time on, so that one with a damaged stamp cannot.
        reached = np.minimum(starts, np.r_[self._previous, starts[:-1]]) - round(DISORDER_S * rate_hz)
        settled = np.maximum(np.maximum.accumulate(reached), self._settled)
        starts = np.maximum(starts, settled)
        self._lead, self._origin = leads[-1], origins[-1]
        self._previous, self._settled = starts[-1], settled[-1]
        self.end = max(self.end, int(starts[-1] + stored.length[-1]))
        return starts, settled
