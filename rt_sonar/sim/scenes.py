"""Scenes: trains of echoes laid in sea noise, with the truth about each."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
from msgspec import Struct

from rt_sonar.errors import SonarError
from rt_sonar.formats.writing import replacing
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.settings import Analysis
from rt_sonar.sim import bottles, pings, sea

WRITER = "simulate"
BLOCK = 1 << 16
HISS_COUNTS = 32.0  # its rms, unless the echoes need the room
CLICK_OVER_ECHO_DB = 30.0
BOTTLE_BAND_HZ = (40_000.0, 165_000.0)
BOTTLE_SNR_DB = (18, 26)
CHIRP_SNR_DB = (4, 15)
_DEFAULTS = Analysis()
_RAVEN_COLUMNS = (
    "Selection",
    "View",
    "Channel",
    "Begin Time (s)",
    "End Time (s)",
    "Low Freq (Hz)",
    "High Freq (Hz)",
    "Label",
)


class TrueTrain(Struct, frozen=True):
    """One target. `samples` holds each echo's first highlight; `seed` gives the target and its echoes."""

    label: str
    samples: np.ndarray
    snr_db: float
    seed: int


Sound = tuple[int, np.ndarray]  # a first sample, and a waveform in units of the hiss's rms


class Scene(Struct, frozen=True):
    """A mono recording that is only made as it is read, and is the same every time.

    `sounds` gives a train's, earliest first; none is higher than `peak`. The truth table's rows reach
    `margin_s` before a train's first highlight and after its last.
    """

    rate_hz: int
    frames: int
    trains: list[TrueTrain]
    band_hz: tuple[float, float]
    margin_s: tuple[float, float]
    sounds: Callable[[TrueTrain], Iterator[Sound]]
    peak: float
    seed: int

    def blocks(self, frames: int = BLOCK) -> Iterator[np.ndarray]:
        """The recording as one-dimensional int16 arrays."""
        noise = sea.Sea(self.seed, self.rate_hz)
        coming = (sound for train in self.trains for sound in self.sounds(train))
        sounding: deque[Sound] = deque()
        for start in range(0, self.frames, frames):
            stop = min(start + frames, self.frames)
            block = noise.read(stop - start)
            while (not sounding or sounding[-1][0] < stop) and (sound := next(coming, None)):
                sounding.append(sound)
            while sounding and sounding[0][0] + len(sounding[0][1]) <= start:
                sounding.popleft()
            for first, waveform in sounding:
                part = waveform[max(start - first, 0) : max(stop - first, 0)]
                block[max(first - start, 0) :][: len(part)] += part
            yield self._digitised(block)

    def write(self, path: Path, progress: Callable[[int], object] = lambda frames: None) -> None:
        """Writes a 16-bit WAV file, and the truth beside it. `progress` is told each block's length."""
        kind = "WAV" if 2 * self.frames < 2**32 - 1024 else "RF64"
        with replacing(truth_path(path), WRITER) as table, replacing(path, WRITER) as audio:
            table.write_text(self._selection_table(), encoding="utf-8")
            try:
                with soundfile.SoundFile(audio, "w", self.rate_hz, 1, "PCM_16", format=kind) as recording:
                    for block in self.blocks():
                        recording.write(block)
                        progress(len(block))
            except soundfile.LibsndfileError as error:
                raise SonarError(
                    f"{path} could not be written: check that there is room for {self.frames / 5e5:,.0f} MB"
                ) from error

    def write_trains(self, path: Path, progress: Callable[[int], object] = lambda trains: None) -> None:
        """Writes a scene of bottle echoes as recorded trains: windows already cut, in hiss alone."""
        rng = np.random.default_rng(self.seed)
        lengths = [len(train.samples) for train in self.trains]
        windows = np.empty((sum(lengths), WINDOW), np.int16)
        with replacing(path, WRITER) as partial, partial.open("wb") as file:
            for train, rows in zip(self.trains, np.split(windows, np.cumsum(lengths)[:-1]), strict=True):
                echoes = np.array([waveform for _, waveform in self.sounds(train)])
                rows[:] = self._digitised(echoes + rng.standard_normal(rows.shape))
                progress(1)
            np.savez(
                file,
                windows=windows,
                train=np.repeat(np.arange(len(lengths)), lengths),
                label=np.repeat([train.label for train in self.trains], lengths),
                sample_rate_hz=self.rate_hz,
            )

    def _digitised(self, signal: np.ndarray) -> np.ndarray:
        counts: np.ndarray = np.rint(signal * min(HISS_COUNTS, 32_000 / (self.peak + sea.PEAK)))
        return counts.clip(-32_768, 32_767).astype(np.int16)

    def _selection_table(self) -> str:
        rows: list[Sequence[object]] = [_RAVEN_COLUMNS]
        for number, train in enumerate(self.trains, 1):
            begin_s = train.samples[0] / self.rate_hz - self.margin_s[0]
            end_s = train.samples[-1] / self.rate_hz + self.margin_s[1]
            times = f"{begin_s:.6f}", f"{end_s:.6f}"
            rows.append((number, "Spectrogram 1", 1, *times, *self.band_hz, train.label))
        return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def truth_path(recording: Path) -> Path:
    """Where a recording's Raven selection table goes."""
    return recording.with_suffix(".selections.txt")


def bottle_scene(
    rng: np.random.Generator,
    trains: int,
    *,
    snr_db: tuple[float, float] = BOTTLE_SNR_DB,
    echoes: tuple[int, int] = (15, 45),
    interval_s: tuple[float, float] = (0.02, 0.04),
    pause_s: float = 0.7,
    range_m: float | None = None,
) -> Scene:
    """Clicks on bottles, a new one each train. `snr_db` is an echo's peak over the hiss's rms.

    With `range_m` the outgoing clicks are heard too, and each waits `interval_s` after the last echo.
    """
    rate_hz = bottles.RATE_HZ
    round_trip_s = 2 * (range_m or 0) / _DEFAULTS.sound_speed
    click_gain = _amplitude(CLICK_OVER_ECHO_DB) if range_m else 1.0

    def sounds(train: TrueTrain) -> Iterator[Sound]:
        windows = bottles.clicks_and_echoes(
            np.random.default_rng(train.seed), train.label, len(train.samples)
        )
        level = _amplitude(train.snr_db)
        for start, click, echo in zip(train.samples - ONSET, *windows, strict=True):
            if range_m:
                yield start - round(round_trip_s * rate_hz), click * level * click_gain
            yield start, echo * level

    spacing_s = interval_s[0] + round_trip_s, interval_s[1] + round_trip_s
    truth, frames = _timetable(
        rng, bottles.LIQUIDS, trains, rate_hz, snr_db, echoes, spacing_s, pause_s + round_trip_s
    )
    margin_s = 4 * WINDOW / rate_hz
    peak = _amplitude(snr_db[1]) * click_gain
    return Scene(rate_hz, frames, truth, BOTTLE_BAND_HZ, (margin_s, margin_s), sounds, peak, _seed(rng))


def chirp_scene(
    rng: np.random.Generator,
    trains: int,
    chirp: Chirp,
    *,
    snr_db: tuple[float, float] = CHIRP_SNR_DB,
    echoes: tuple[int, int] = (8, 16),
) -> Scene:
    """Pings on cylinders and rocks, a new one at a new aspect each train.

    `snr_db` is the specular return's power over that of the hiss within the chirp's band.
    """
    low_hz, high_hz = chirp.band_hz
    level_at_0_db = np.sqrt(2 * (high_hz - low_hz) / (chirp.rate_hz / 2))

    def sounds(train: TrueTrain) -> Iterator[Sound]:
        returns = pings.returns(np.random.default_rng(train.seed), train.label, chirp, len(train.samples))
        for sample, window in zip(train.samples, returns, strict=True):
            yield sample - chirp.onset, window * level_at_0_db * _amplitude(train.snr_db)

    interval_s = ping_interval_s(chirp)
    pause_s = max(0.7, 3 * interval_s[1])
    truth, frames = _timetable(
        rng, list(pings.TARGETS), trains, chirp.rate_hz, snr_db, echoes, interval_s, pause_s
    )
    margin_s = chirp.onset / chirp.rate_hz, (chirp.length - chirp.onset) / chirp.rate_hz
    peak = 10 * level_at_0_db * _amplitude(snr_db[1])  # highlights overlap
    return Scene(chirp.rate_hz, frames, truth, chirp.band_hz, margin_s, sounds, peak, _seed(rng))


def ping_interval_s(chirp: Chirp) -> tuple[float, float]:
    """The least and most time from ping to ping: over two sweeps and, if it can be, under the train gap."""
    least_s = max(0.03, 2.05 * chirp.duration_s)
    return least_s, max(least_s, min(1.3 * least_s, 0.98 * _DEFAULTS.train_gap))


def _timetable(
    rng: np.random.Generator,
    labels: Sequence[str],
    trains: int,
    rate_hz: int,
    snr_db: tuple[float, float],
    echoes: tuple[int, int],
    interval_s: tuple[float, float],
    pause_s: float,
) -> tuple[list[TrueTrain], int]:
    """Trains with a pause before, between and after them, and the frames that this takes."""
    pause = sample = round(pause_s * rate_hz)
    truth = []
    for label in islice(_shuffled_rounds(rng, labels), trains):
        intervals = rng.uniform(*interval_s, rng.integers(*echoes, endpoint=True) - 1)
        times_s = np.append(0, intervals.cumsum())
        times_s = times_s[times_s < _DEFAULTS.train_limit]  # or the segmenter would see two trains
        samples = sample + np.rint(times_s * rate_hz).astype(np.int64)
        truth.append(TrueTrain(label, samples, rng.uniform(*snr_db), _seed(rng)))
        sample = int(samples[-1]) + pause
    return truth, sample


def _shuffled_rounds(rng: np.random.Generator, labels: Sequence[str]) -> Iterator[str]:
    while True:
        yield from rng.permutation(labels).tolist()


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _amplitude(level_db: float) -> float:
    return float(10 ** (level_db / 20))
