"""Scenes of targets: which trains are heard, when, and how loud."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from rt_sonar.model.chirp import Chirp
from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.settings import Analysis
from rt_sonar.sim import bottles, pings, porpoises
from rt_sonar.sim.recording import Scene, Sound, TrueTrain, amplitude, draw_seed

CLICK_OVER_ECHO_DB = 30.0
BOTTLE_BAND_HZ = (40_000.0, 165_000.0)
PORPOISE_BAND_HZ = (100_000.0, 160_000.0)
BOTTLE_SNR_DB = (18, 26)
PORPOISE_SNR_DB = (32, 44)
CHIRP_SNR_DB = (4, 15)
STEADY = 0.03  # the jitter of a sonar that keeps its own pace
NEARER = 0.2  # of the range, from one target to the next in its group
STAGGER_S = (0.005, 0.15)  # from one train's start to the next in its group
_DEFAULTS = Analysis()


def bottle_scene(
    rng: np.random.Generator,
    trains: int,
    *,
    snr_db: tuple[float, float] = BOTTLE_SNR_DB,
    echoes: tuple[int, int] = (15, 45),
    interval_s: tuple[float, float] = (0.02, 0.04),
    pause_s: float = 0.7,
    range_m: float | None = None,
    at_once: int = 1,
    jitter: float | None = None,
) -> Scene:
    """Clicks on bottles, a new one each train. `snr_db` is an echo's peak over the hiss's rms.

    With `range_m` the outgoing clicks are heard too, and each waits `interval_s` after the last echo.
    Each interval is drawn anew from `interval_s`. With `jitter`, each train draws its own pace from there
    instead, and keeps it to within that share (rms). The trains come in groups of `at_once`, in which each
    target is nearer than the one before.
    """
    rate_hz = bottles.RATE_HZ
    round_trip_s = 2 * (range_m or 0) / _DEFAULTS.sound_speed
    click_gain = amplitude(CLICK_OVER_ECHO_DB) if range_m else 1.0

    def sounds(train: TrueTrain) -> Iterator[Sound]:
        windows = bottles.clicks_and_echoes(
            np.random.default_rng(train.seed), train.label, len(train.samples)
        )
        level = amplitude(train.snr_db)
        for start, click, echo in zip(train.samples - ONSET, *windows, strict=True):
            if range_m:
                yield start - round(round_trips_s[train.seed] * rate_hz), click * level * click_gain
            yield start, echo * level

    spacing_s = interval_s[0] + round_trip_s, interval_s[1] + round_trip_s
    rhythm = partial(_intervals_s, echoes, spacing_s, jitter)
    truth, frames = _timetable(
        rng, bottles.LIQUIDS, trains, rate_hz, snr_db, rhythm, pause_s + round_trip_s, at_once
    )
    round_trips_s = {
        train.seed: round_trip_s * (1 - NEARER * (number % at_once)) for number, train in enumerate(truth)
    }
    margin_s = 4 * WINDOW / rate_hz
    peak = amplitude(snr_db[1]) * click_gain * at_once
    return Scene(rate_hz, frames, truth, BOTTLE_BAND_HZ, (margin_s, margin_s), sounds, peak, draw_seed(rng))


def porpoise_scene(
    rng: np.random.Generator,
    trains: int,
    *,
    snr_db: tuple[float, float] = PORPOISE_SNR_DB,
    buzzing: float = 0.25,
    jitter: float = porpoises.JITTER,
    pause_s: float = 0.7,
    at_once: int = 1,
) -> Scene:
    """Porpoise-like click trains, a new animal each train. `snr_db` is a click's peak on the beam's axis.

    The share `buzzing` of the trains glide into a buzz and out of it. `jitter` is the rms share by which
    an interval departs from the animal's pace. The trains come in groups of `at_once`.
    """

    def sounds(train: TrueTrain) -> Iterator[Sound]:
        clicks = porpoises.clicks(np.random.default_rng(train.seed), train.samples / porpoises.RATE_HZ)
        return zip(train.samples - ONSET, clicks * amplitude(train.snr_db), strict=True)

    def rhythm(rng: np.random.Generator) -> np.ndarray:
        return porpoises.intervals_s(rng, rng.random() < buzzing, jitter)

    rate_hz = porpoises.RATE_HZ
    truth, frames = _timetable(rng, ["porpoise"], trains, rate_hz, snr_db, rhythm, pause_s, at_once)
    margin_s = 4 * WINDOW / rate_hz
    peak = amplitude(snr_db[1]) * at_once
    return Scene(rate_hz, frames, truth, PORPOISE_BAND_HZ, (margin_s, margin_s), sounds, peak, draw_seed(rng))


def chirp_scene(
    rng: np.random.Generator,
    trains: int,
    chirp: Chirp,
    *,
    snr_db: tuple[float, float] = CHIRP_SNR_DB,
    echoes: tuple[int, int] = (8, 16),
    range_m: float | None = None,
) -> Scene:
    """Pings on cylinders and rocks, a new one at a new aspect each train.

    `snr_db` is the specular return's power over that of the hiss within the chirp's band. With `range_m`
    the outgoing sweeps are heard too.
    """
    low_hz, high_hz = chirp.band_hz
    level_at_0_db = np.sqrt(2 * (high_hz - low_hz) / (chirp.rate_hz / 2))
    sweep, sweep_gain = chirp.replica(chirp.rate_hz).real, amplitude(CLICK_OVER_ECHO_DB) if range_m else 0
    round_trip = round(2 * (range_m or 0) / _DEFAULTS.sound_speed * chirp.rate_hz)

    def sounds(train: TrueTrain) -> Iterator[Sound]:
        returns = pings.returns(np.random.default_rng(train.seed), train.label, chirp, len(train.samples))
        for sample, window in zip(train.samples, returns, strict=True):
            level = level_at_0_db * amplitude(train.snr_db)
            if range_m:
                yield sample - round_trip, sweep * level * sweep_gain
            yield sample - chirp.onset, window * level

    interval_s = ping_interval_s(chirp, range_m)
    pause_s = max(0.7, 3 * interval_s[1])
    rhythm = partial(_intervals_s, echoes, interval_s, None)
    truth, frames = _timetable(rng, list(pings.TARGETS), trains, chirp.rate_hz, snr_db, rhythm, pause_s, 1)
    margin_s = chirp.onset / chirp.rate_hz, (chirp.length - chirp.onset) / chirp.rate_hz
    peak = (10 + sweep_gain) * level_at_0_db * amplitude(snr_db[1])  # highlights overlap
    return Scene(chirp.rate_hz, frames, truth, chirp.band_hz, margin_s, sounds, peak, draw_seed(rng))


def ping_interval_s(chirp: Chirp, range_m: float | None = None) -> tuple[float, float]:
    """The least and most time from ping to ping: over two sweeps and, if it can be, under the train gap."""
    least_s = max(0.03, 2.05 * chirp.duration_s) + 2 * (range_m or 0) / _DEFAULTS.sound_speed
    return least_s, max(least_s, min(1.3 * least_s, 0.98 * _DEFAULTS.train_gap))


def _intervals_s(
    echoes: tuple[int, int], interval_s: tuple[float, float], jitter: float | None, rng: np.random.Generator
) -> np.ndarray:
    count = rng.integers(*echoes, endpoint=True) - 1
    if jitter is None:
        return rng.uniform(*interval_s, count)
    return rng.uniform(*interval_s) * rng.lognormal(0, jitter, count)


def _timetable(
    rng: np.random.Generator,
    labels: Sequence[str],
    trains: int,
    rate_hz: int,
    snr_db: tuple[float, float],
    rhythm: Callable[[np.random.Generator], np.ndarray],
    pause_s: float,
    at_once: int,
) -> tuple[list[TrueTrain], int]:
    """Groups of trains with a pause before, between and after them, and the frames that this takes.

    `rhythm` draws a train's intervals in seconds. The labels in a group differ, if there are enough.
    """
    pause = start = end = round(pause_s * rate_hz)
    truth: list[TrueTrain] = []
    turns = _shuffled_rounds(rng, labels)
    for number in range(trains):
        group = truth[number - number % at_once :]
        taken = {train.label for train in group} if at_once <= len(labels) else set()
        label = next(label for label in turns if label not in taken)
        start = start + round(rng.uniform(*STAGGER_S) * rate_hz) if group else end
        times_s = np.append(0, rhythm(rng).cumsum())
        times_s = times_s[times_s < _DEFAULTS.train_limit]  # or the segmenter would see two trains
        samples = start + np.rint(times_s * rate_hz).astype(np.int64)
        truth.append(TrueTrain(label, samples, rng.uniform(*snr_db), draw_seed(rng)))
        end = max(end, int(samples[-1]) + pause)
    return truth, end


def _shuffled_rounds(rng: np.random.Generator, labels: Sequence[str]) -> Iterator[str]:
    while True:
        yield from rng.permutation(labels).tolist()
