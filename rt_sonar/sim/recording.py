"""A simulated recording: how its sounds are mixed and written, and the truth about each pulse."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np
import soundfile
from msgspec import Struct

from rt_sonar.errors import SonarError
from rt_sonar.formats.selection_columns import STANDARD_COLUMNS
from rt_sonar.formats.writing import replacing
from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.sim import sea

WRITER = "simulate"
BLOCK = 1 << 16
HISS_COUNTS = 32.0  # its rms, unless the echoes need the room
_RAVEN_COLUMNS = (*STANDARD_COLUMNS, "Label")

Sound = tuple[int, np.ndarray]  # a first sample, and a waveform in units of the hiss's rms


class TrueTrain(Struct, frozen=True):
    """One target. `samples` holds each echo's first highlight; `seed` gives the target and its echoes."""

    label: str
    samples: np.ndarray
    snr_db: float
    seed: int


class Voice(Struct, frozen=True):
    """Pulses that are no target's, such as snaps. `sounds` gives them earliest first; none exceeds `peak`."""

    kind: str
    samples: np.ndarray
    sounds: Callable[[], Iterator[Sound]]
    peak: float


class Truth(Struct, frozen=True):
    """Every pulse of a scene in time order, as columns.

    `train` is an index into the scene's `trains`, or -1. `kind` is that train's label, or the voice's kind.
    """

    sample: np.ndarray
    train: np.ndarray
    kind: np.ndarray

    def trains_at(self, samples: np.ndarray, tolerance: int = WINDOW // 2) -> np.ndarray:
        """For each sample, the train with the nearest echo; -1 if none is within `tolerance` samples."""
        own = self.train >= 0
        if not own.any():
            return np.full(len(samples), -1)
        echoes = self.sample[own]
        nearest = np.searchsorted((echoes[1:] + echoes[:-1]) / 2, samples)
        return np.where(np.abs(echoes[nearest] - samples) <= tolerance, self.train[own][nearest], -1)


class Scene(Struct, frozen=True):
    """A mono recording that is only made as it is read, and is the same every time.

    `trains` are in the order of their starts, and may overlap. `sounds` gives a train's, earliest first;
    together they are never higher than `peak`. `company` is all else that is heard. The truth table's rows
    reach `margin_s` before a train's first highlight and after its last.
    """

    rate_hz: int
    frames: int
    trains: list[TrueTrain]
    band_hz: tuple[float, float]
    margin_s: tuple[float, float]
    sounds: Callable[[TrueTrain], Iterator[Sound]]
    peak: float
    seed: int
    company: tuple[Voice, ...] = ()

    @property
    def channels(self) -> int:
        return 1

    def truth(self) -> Truth:
        """Where every pulse came from. The outgoing clicks of an active sonar are not listed."""
        sources = [(train.samples, number, train.label) for number, train in enumerate(self.trains)]
        sources += [(voice.samples, -1, voice.kind) for voice in self.company]
        samples, numbers, kinds = zip(*sources, strict=True) if sources else ((), (), ())
        sample = np.concatenate([np.empty(0, np.int64), *samples])
        order = np.argsort(sample, kind="stable")
        source = np.repeat(np.arange(len(sources)), [len(own) for own in samples])[order]
        return Truth(sample[order], np.array(numbers, np.int64)[source], np.array(kinds, object)[source])

    def blocks(self, frames: int = BLOCK) -> Iterator[np.ndarray]:
        """The recording as int16 arrays of frames, or of frames × channels if there are several."""
        noise, coming = self._noise(), self._all_sounds()
        sounding: deque[Sound] = deque()
        for start in range(0, self.frames, frames):
            stop = min(start + frames, self.frames)
            block = noise(stop - start)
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
        size = 2 * self.channels * self.frames
        kind = "WAV" if size < 2**32 - 1024 else "RF64"
        with replacing(truth_path(path), WRITER) as table, replacing(path, WRITER) as audio:
            table.write_text(self._selection_table(), encoding="utf-8")
            try:
                with soundfile.SoundFile(
                    audio, "w", self.rate_hz, self.channels, "PCM_16", format=kind
                ) as recording:
                    for block in self.blocks():
                        recording.write(block)
                        progress(len(block))
            except soundfile.LibsndfileError as error:
                raise SonarError(
                    f"{path} could not be written: check that there is room for {size / 1e6:,.0f} MB"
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

    def _noise(self) -> Callable[[int], np.ndarray]:
        return sea.Sea(self.seed, self.rate_hz).read

    def _all_sounds(self) -> Iterator[Sound]:
        voices = (voice.sounds() for voice in self.company)
        return heapq.merge(interleaved(map(self.sounds, self.trains)), *voices, key=itemgetter(0))

    def _further_truth(self) -> dict[str, list[float]]:
        """More columns for the selection table, with a value for each train."""
        return {}

    def _digitised(self, signal: np.ndarray) -> np.ndarray:
        peak = self.peak + sum(voice.peak for voice in self.company) + sea.PEAK
        counts: np.ndarray = np.rint(signal * min(HISS_COUNTS, 32_000 / peak))
        return counts.clip(-32_768, 32_767).astype(np.int16)

    def _selection_table(self) -> str:
        further = self._further_truth()
        rows: list[Sequence[object]] = [(*_RAVEN_COLUMNS, *further)]
        for number, train in enumerate(self.trains, 1):
            begin_s = train.samples[0] / self.rate_hz - self.margin_s[0]
            end_s = train.samples[-1] / self.rate_hz + self.margin_s[1]
            times = f"{begin_s:.6f}", f"{end_s:.6f}"
            more = (column[number - 1] for column in further.values())
            rows.append((number, "Spectrogram 1", 1, *times, *self.band_hz, train.label, *more))
        return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def truth_path(recording: Path) -> Path:
    """Where a recording's Raven selection table goes."""
    return recording.with_suffix(".selections.txt")


def interleaved(runs: Iterable[Iterator[Sound]]) -> Iterator[Sound]:
    """Merges runs of sounds, given in the order of their starts. A run is begun only when it is due."""
    begun: list[tuple[int, int, np.ndarray, Iterator[Sound]]] = []  # a heap of each run's next sound

    def advance(number: int, run: Iterator[Sound]) -> float:
        for first, waveform in run:
            heapq.heappush(begun, (first, number, waveform, run))
            return first
        return -math.inf

    def before(sample: float) -> Iterator[Sound]:
        while begun and begun[0][0] < sample:
            first, number, waveform, run = heapq.heappop(begun)
            yield first, waveform
            advance(number, run)

    for number, run in enumerate(runs):
        yield from before(advance(number, run))
    yield from before(math.inf)


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def amplitude(level_db: float) -> float:
    return float(10 ** (level_db / 20))
