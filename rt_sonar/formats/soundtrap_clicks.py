"""Reads the files of a SoundTrap's own click detector.

`NAME.bcl` lists the clicks' times as text. `NAME.dwv` is a WAV file that holds their waveforms end to end,
all of one length, which `NAME.log.xml` states.
"""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.events.internal import full_scale
from rt_sonar.formats.audio import Recording
from rt_sonar.formats.opening import name_of, reading
from rt_sonar.formats.soundtrap_log import read_log
from rt_sonar.formats.stored_clicks import StoredClicks
from rt_sonar.settings import MAX_RATE_HZ, MIN_RATE_HZ

log = logging.getLogger(__name__)

TEXT_BYTES = 1 << 16  # of the list, at a time
BLOCK_SAMPLES = 1 << 20
LONGEST_CLICK = 1 << 16
LONGEST_FILE_S = 31 * 86_400

# A line of the list starts with Unix seconds, microseconds (at times over a million), and D for a click or E
# for a change of effort.
CLICK_LINE = re.compile(rb"^(?:(\d{1,10}),(\d{1,7})|[^\n]{,40}?),D,", re.MULTILINE)
EFFORT_LINE = re.compile(rb"^(\d{1,10}),(\d{1,7}),E,([01])", re.MULTILINE)
HEADING = re.compile(rb'\W{,4}rtime"?,"?mticks')


def with_suffix(path: Path, suffix: str) -> Path:
    """The companion file with another suffix, in the same letter case."""
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


class SoundTrapClicks:
    """A `ClickFile`, given its `.bcl`. The detector's count is its clock's, in samples."""

    channels = 1

    def __init__(self, path: Path, rate_hz: int | None) -> None:
        self._path, self._name, self._waveforms = path, name_of(path), with_suffix(path, ".dwv")
        with reading(path) as file:
            opening = file.read(TEXT_BYTES)
            file.seek(max(0, file.seek(0, os.SEEK_END) - TEXT_BYTES))
            ending = file.read()
        starts = [
            line[:2] for line in (*EFFORT_LINE.findall(opening), *CLICK_LINE.findall(opening)) if line[0]
        ]
        if not (HEADING.match(opening) and starts):
            raise InputError(
                f"{self._name}: is empty, or not as a SoundTrap's software writes it: unpack it again"
            )
        self.start_unix_s = _unix_s(*starts[0])
        facts = read_log(path, "dwv")
        stops = [_unix_s(*line[:2]) for line in EFFORT_LINE.findall(ending)[-1:] if line[2] == b"0"]
        length_s = stops[0] - self.start_unix_s if stops else (facts.number("SamplingTimePeriod") or 0) / 1e6
        self.end_unix_s = self.start_unix_s + length_s if 0 < length_s <= LONGEST_FILE_S else None
        self._length, logged_hz = facts.number("BLKLEN") or 0, facts.number("FS") or 0
        self.rate_hz = rate_hz or (logged_hz if MIN_RATE_HZ <= logged_hz <= MAX_RATE_HZ else None)
        self._has_clicks = bool(CLICK_LINE.search(opening))
        if self._has_clicks:
            self._describe_waveforms(rate_hz)
        self.first_count = self.rate_hz and round(self.start_unix_s * self.rate_hz)

    def clicks(self) -> Iterator[StoredClicks]:
        listed = whole = 0
        with ExitStack() as stack:
            recording = stack.enter_context(Recording(self._waveforms)) if self._has_clicks else None
            for unix_s in self._times():
                if recording:
                    for clicks in self._with_waveforms(recording, listed, unix_s):
                        whole += len(clicks.unix_s)
                        yield clicks
                listed += len(unix_s)
        stored = (recording.source.frames or 0) // self._length if recording else 0
        if whole < max(listed, stored):
            log.warning(
                "%s: it lists %d clicks, and %s holds %d; reading the %d whole clicks found",
                *(self._name, listed, name_of(Path(self._waveforms.name)), stored, whole),
            )

    def _describe_waveforms(self, rate_hz: int | None) -> None:
        try:
            with Recording(self._waveforms) as recording:
                source = recording.source
        except InputError as error:
            raise InputError(f"{self._name}: its waveforms cannot be read ({error})") from None
        self.rate_hz = rate_hz or source.rate_hz
        if not self._length:
            length, rest = divmod(source.frames or 0, sum(map(len, self._times())))
            self._length = 0 if rest else length
        if not 0 < self._length <= LONGEST_CLICK or source.channels > 1 or not recording.is_divisible:
            raise InputError(
                f"{self._name}: its waveforms cannot be told apart: "
                "put its .log.xml beside it, or unpack it again"
            )

    def _times(self) -> Iterator[np.ndarray]:
        """The clicks' times. A damaged line's is NaN, since it still has its place among the waveforms."""
        with reading(self._path) as file:
            while text := file.read(TEXT_BYTES) + file.readline(TEXT_BYTES):
                yield np.array([_unix_s(*line) if line[0] else np.nan for line in CLICK_LINE.findall(text)])

    def _with_waveforms(self, recording: Recording, done: int, unix_s: np.ndarray) -> Iterator[StoredClicks]:
        assert self.rate_hz
        length, latest_s = self._length, self.start_unix_s + LONGEST_FILE_S
        for block in recording.blocks(
            BLOCK_SAMPLES // length * length, done * length, (done + len(unix_s)) * length
        ):
            own_s, unix_s = np.split(unix_s, [len(block) // length])
            rows = np.flatnonzero((own_s >= self.start_unix_s - 1) & (own_s <= latest_s))
            if len(rows):
                ones, counted = np.ones_like(rows), np.rint(own_s[rows] * self.rate_hz).astype(np.int64)
                scale = ones / full_scale(block)
                yield StoredClicks(
                    own_s[rows], counted, 0 * ones, ones, length * ones, scale, length * rows, block[:, 0]
                )


def _unix_s(seconds: bytes, microseconds: bytes) -> float:
    return int(seconds) + int(microseconds) / 1e6
