"""Makes the trains that `porpoise` learns from: real clicks and simulated company, as the segmenter hears
them.

Levels are peaks over the noise's rms, which is 1.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import soxr
from porpoise_data import RATE_HZ, Clips, Track
from scipy.ndimage import gaussian_filter1d
from scipy.signal import fftconvolve
from scipy.signal.windows import tukey

from rt_sonar.dsp.rumble import without_rumble
from rt_sonar.events.internal import Echoes
from rt_sonar.events.messages import UNKNOWN, Closed
from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.model.front_end import Ear
from rt_sonar.settings import Analysis
from rt_sonar.sim import bottles, company, porpoises
from rt_sonar.sources.sound import ArrayReader
from rt_sonar.stages.segmenter.segmenter import Segmenter
from rt_sonar.training.data.data_set import LabelledTrain

ECHOES = 14  # in a train, before the segmenter misses some
RUN_GAP_S = 0.5
# Peaks lie near 127 kHz in the wild track and 137 kHz in the clips, and other sites' are as low as 118 kHz.
WILD_PITCH, CLIP_PITCH, SIMULATED_PITCH = (0.9, 1.1), (0.83, 1.04), (0.92, 1.06)
PACE = (0.5, 1.6)
LATEST = (
    12  # samples by which a clip's peak may follow the first highlight, where the segmenter puts a window
)
MISSED = 0.1  # the share of a source's pulses that the tracker does not get
STEADY_BUZZES = 0.25  # of the made-up rhythms. A buzz can be as steady as a machine, but is far faster.
RECORDERS_HZ = (500_000, 500_000, 384_000, 288_000)
SLOT = 4096  # samples of noise for each pulse that is played to the segmenter
PLAYED_AT_ONCE = 100  # trains
NOISE = 1e-3  # its rms, with full scale 1
SAMPLES = np.arange(WINDOW)


class Pulses(NamedTuple):
    """One source's pulses. Waves that have their `own_noise` take the place of the background."""

    label: str
    waves: Sequence[np.ndarray]
    times_s: np.ndarray
    group: object = None
    own_noise: bool = False


def at_pitch(wave: np.ndarray, pitch: float) -> np.ndarray:
    return soxr.resample(wave, round(1000 * pitch), 1000)


def levelled(waves: np.ndarray, snr_db: np.ndarray | float) -> np.ndarray:
    return waves / abs(waves).max(axis=1, keepdims=True) * 10 ** (np.reshape(snr_db, (-1, 1)) / 20)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def rhythm(
    rng: np.random.Generator, paces_s: tuple[float, float], jitters: tuple[float, float]
) -> np.ndarray:
    """Times at one of these paces, which the intervals depart from by one of these shares."""
    jitter = log_uniform(rng, *jitters)
    intervals_s = log_uniform(rng, *paces_s) * rng.lognormal(0, jitter, 2 * ECHOES)
    return intervals_s.cumsum()[rng.random(2 * ECHOES) > MISSED * rng.integers(2)][:ECHOES]


def porpoise_rhythm(rng: np.random.Generator) -> np.ndarray:
    if rng.random() < STEADY_BUZZES:
        return rhythm(rng, (0.0014, 0.008), (0.0005, 0.02))
    times_s = porpoises.intervals_s(rng, rng.random() < 0.3, log_uniform(rng, 0.015, 0.35)).cumsum()
    first = rng.integers(len(times_s) - ECHOES + 1)
    return times_s[first : first + ECHOES] * log_uniform(rng, 0.7, 2.5)


def wild_clicks(rng: np.random.Generator, track: Track, stretches: np.ndarray) -> Pulses:
    """Successive clicks on one hydrophone, with their own levels and rhythm, at another pitch and pace."""
    first = rng.integers(len(track.times_s) - 3)
    times_s = track.times_s[first : first + ECHOES + 6]
    count = np.r_[np.diff(times_s) > RUN_GAP_S, True].argmax() + 1
    hydrophone, pitch = rng.integers(track.waves[0].shape[1]), rng.uniform(*WILD_PITCH)
    waves = [at_pitch(wave[:, hydrophone], pitch) for wave in track.waves[first : first + count]]
    return Pulses(
        "porpoise", waves, times_s[:count] * log_uniform(rng, *PACE), f"stretch {stretches[first]}", True
    )


def clips_of_a_day(rng: np.random.Generator, clips: Clips, label: str) -> Pulses:
    """The clips have no times, so like ones of one day are put together, as a tracker might group them.

    Clicks get a porpoise's rhythm. Noise gets a loose one, such as chance gives.
    """
    first = rng.choice(np.flatnonzero(clips.labels == label))
    pool = rng.choice(np.flatnonzero((clips.labels == label) & (clips.days == clips.days[first])), 4 * ECHOES)
    spectra = gaussian_filter1d(abs(np.fft.rfft(clips.windows[pool])), 3)
    likeness = spectra @ spectra[0] / np.linalg.norm(spectra, axis=1)
    rows = rng.permutation(pool[np.argsort(-likeness)[:ECHOES]])
    if label == "porpoise":
        times_s, snr_db = porpoise_rhythm(rng), rng.uniform(14, 38) + rng.normal(0, 3, ECHOES)
    else:
        times_s, snr_db = (
            rhythm(rng, (0.004, 0.3), (0.03, 1)),
            rng.uniform(13, 22) + rng.exponential(4, ECHOES),
        )
    pitch = rng.uniform(*CLIP_PITCH) if label == "porpoise" or rng.random() < 0.5 else 1
    waves = [at_pitch(wave, pitch) for wave in levelled(clips.windows[rows], snr_db)]
    return Pulses(label, waves, times_s, f"day {clips.days[first]}")


def simulated_clicks(rng: np.random.Generator) -> Pulses:
    times_s, pitch = porpoise_rhythm(rng), rng.uniform(*SIMULATED_PITCH)
    waves = porpoises.clicks(rng, times_s) * 10 ** (rng.uniform(22, 55) / 20)
    return Pulses("porpoise", [at_pitch(wave, pitch) for wave in waves], times_s)


def snaps(rng: np.random.Generator) -> Pulses:
    """Shrimp, or with a steadier rhythm a propeller's cavitation."""
    waves = [wave for _, wave in company.snaps(rng, np.arange(ECHOES)).sounds()]
    return Pulses("noise", waves, rhythm(rng, (0.004, 0.3), (0.02, 1)))


def sounder(rng: np.random.Generator) -> Pulses:
    """An echosounder's or a pinger's tone bursts, their returns from a rough bottom, or both in one train."""
    length = round(log_uniform(rng, 40e-6, rng.choice([2e-4, 1e-3])) * RATE_HZ)
    cycles = rng.choice([rng.uniform(60e3, 200e3), rng.uniform(110e3, 145e3)]) / RATE_HZ * np.arange(length)
    pings = tukey(length, rng.uniform(0.05, 1) ** 2) * np.sin(2 * np.pi * (cycles + rng.random((ECHOES, 1))))
    bottom = rng.standard_normal((ECHOES, 1500)) * np.exp(-np.arange(1500) / rng.uniform(100, 800))
    snr_db = rng.uniform(14, 50) + rng.normal(0, 1.5, ECHOES)
    direct = levelled(pings, snr_db)
    returns = levelled(fftconvolve(pings, bottom, axes=1), np.maximum(snr_db - rng.uniform(0, 20), 16))
    match rng.choice(["direct", "returns", "both"], p=[0.4, 0.25, 0.35]):
        case "direct":  # Only a machine's rhythm tells the shortest bursts from clicks.
            return Pulses(UNKNOWN, direct, rhythm(rng, (0.03, 0.5), (1e-5, 1e-3 if length < 100 else 0.1)))
        case "returns":
            return Pulses(UNKNOWN, returns, rhythm(rng, (0.03, 0.5), (1e-4, 0.02)))
    times_s = rhythm(rng, (0.05, 0.5), (1e-5, 1e-3))
    times_s = np.c_[times_s, times_s + rng.uniform(0.03, 0.6) * np.diff(times_s).min()].ravel()
    waves = [wave for pair in zip(direct, returns, strict=True) for wave in pair]
    return Pulses(UNKNOWN, waves[:ECHOES], times_s[:ECHOES])


def broad_clicks(rng: np.random.Generator) -> Pulses:
    """Dolphin-like clicks or their echoes, in a rhythm like a porpoise's."""
    waves = bottles.clicks_and_echoes(rng, rng.choice([*bottles.LIQUIDS, "air"]), ECHOES)[rng.integers(2)]
    return Pulses(UNKNOWN, levelled(waves, rng.uniform(14, 45)), porpoise_rhythm(rng))


def heard(rng: np.random.Generator, sources: list[Pulses], ear: Ear) -> Iterator[LabelledTrain]:
    """Plays the pulses one by one through a recorder and the segmenter, and gives them back their times."""
    order = rng.permutation(len(sources)).tolist()
    for turn, start in enumerate(range(0, len(order), PLAYED_AT_ONCE)):
        some = [sources[number] for number in order[start : start + PLAYED_AT_ONCE]]
        firsts = np.cumsum([100, *(len(source.waves) for source in some)])  # It learns the noise first.
        sound = rng.standard_normal((firsts[-1] + 1, SLOT), np.float32)
        for first, source in zip(firsts, some, strict=False):
            for slot, wave in zip(sound[first:, WINDOW:], source.waves, strict=False):
                slot[: len(wave)] = wave + (0 if source.own_noise else slot[: len(wave)])
        slots, windows = _found(sound.ravel(), RECORDERS_HZ[turn % len(RECORDERS_HZ)], ear)
        for first, source in zip(firsts, some, strict=False):
            own = (slots >= first) & (slots < first + len(source.waves))
            if own.sum() >= 4:
                times_s = source.times_s[slots[own] - first]
                yield LabelledTrain(source.label, windows[own], RATE_HZ, "", first, source.group, times_s)


def recorded(sound: np.ndarray, rate_hz: int) -> np.ndarray:
    """What a recorder at this rate makes of sound at 500 kHz."""
    return NOISE * (sound if rate_hz == RATE_HZ else soxr.resample(sound, RATE_HZ, rate_hz))


def _found(sound: np.ndarray, rate_hz: int, ear: Ear) -> tuple[np.ndarray, np.ndarray]:
    """The slots in which a pulse is found, and the window of the first in each."""
    reader, segmenter = ArrayReader(recorded(sound, rate_hz), rate_hz, Analysis()), Segmenter(Analysis(), ear)
    items = (
        found for item in (*reader.items(), Closed(reader.source.name)) for found in segmenter.push(item)
    )
    batches = [(item.time_s, item.windows) for item in items if isinstance(item, Echoes) and len(item.train)]
    times_s, windows = map(np.concatenate, zip(*batches, strict=True))
    order = times_s.argsort()
    slots, firsts = np.unique((times_s[order] * RATE_HZ // SLOT).astype(int), return_index=True)
    return slots, windows[order[firsts]]


def filled(rng: np.random.Generator, clips: Clips) -> np.ndarray:
    """The clips with noise for their padding, whose length would give the label away.

    It has the clips' usual colour, and is as strong as the quieter part of its own clip.
    """
    windows, real = clips.windows, clips.real
    tails = np.abs(np.fft.rfft(windows * (SAMPLES > 100))) ** 2
    colour = (tails / (tails.sum(axis=1, keepdims=True) + 1e-30)).mean(axis=0)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(windows.shape)) * np.sqrt(colour))
    power = gaussian_filter1d(windows**2, 8) / (gaussian_filter1d(real * 1.0, 8) + 1e-9)
    rms = np.sqrt(np.nanquantile(np.where(real, power, np.nan), 0.25, axis=1, keepdims=True))
    return np.where(real, windows, noise / noise.std() * rms)


def elsewhere(rng: np.random.Generator, windows: np.ndarray) -> np.ndarray:
    """The windows at other pitches and a little later. Both labels get this, so it says nothing of either."""
    fine, each = np.fft.irfft(np.fft.rfft(windows), 16 * WINDOW), (len(windows), 1)
    late = rng.uniform(0, LATEST, each) * (rng.random(each) < 0.5)
    places = ONSET + (SAMPLES - ONSET - late) * rng.uniform(*CLIP_PITCH, each)
    return np.take_along_axis(fine, np.rint(16 * places).astype(int) % (16 * WINDOW), axis=1)


def single_clips(windows: np.ndarray, clips: Clips, ear: Ear) -> list[LabelledTrain]:
    """These forms of the clips, each as a train of one."""
    rows = zip(
        clips.labels.tolist(), without_rumble(windows, RATE_HZ, ear.band_hz[0]), clips.days, strict=True
    )
    return [
        LabelledTrain(label, window[None], RATE_HZ, "", number, f"day {day}")
        for number, (label, window, day) in enumerate(rows)
    ]
