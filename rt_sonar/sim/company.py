"""What is heard besides the targets in a busy sea: snaps, a boat, surface bounces and an echosounder."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.sim.recording import Scene, Sound, TrueTrain, Voice, amplitude, draw_seed, interleaved

SNAP_SNR_DB = (15.0, 50.0)
SNAP_EXCESS_DB = 5.0  # the mean of a snap's level over the least
KNOCKS = 0.4  # the share of snaps that ring one of the site's few resonances, and so resemble each other
BOUNCE_DELAY_S = (0.001, 0.01)
BOUNCE_LOSS_DB = (3.0, 9.0)
SOUNDER_SNR_DB = 38.0

_RESONANCES = 4
_AT_ONCE = 256  # snaps made in one go


def with_company(
    scene: Scene,
    rng: np.random.Generator,
    *,
    snaps_per_s: float = 0,
    boat: bool = False,
    bounces: bool = False,
    echosounder: bool = False,
) -> Scene:
    """The scene with other voices added. Its trains and its noise stay as they are."""
    voices = list(scene.company)
    if snaps_per_s:
        count = rng.poisson(snaps_per_s * scene.frames / scene.rate_hz)
        voices.append(snaps(rng, rng.integers(scene.frames, size=count)))
    if boat:
        voices.append(_cavitation(rng, scene))
    if bounces:
        voices.append(_bounces(rng, scene))
    if echosounder:
        voices.append(_echosounder(rng, scene))
    return replace(scene, company=tuple(voices))


def snaps(rng: np.random.Generator, samples: np.ndarray, kind: str = "snap") -> Voice:
    """Shrimp-like snaps at these samples. Their shapes scale with the scene's rate."""
    samples, seed = np.sort(samples), draw_seed(rng)
    resonances = np.c_[rng.uniform(0.12, 0.3, _RESONANCES), rng.uniform(4, 16, _RESONANCES)]

    def sounds() -> Iterator[Sound]:
        own = np.random.default_rng(seed)
        for first in range(0, len(samples), _AT_ONCE):
            starts = samples[first : first + _AT_ONCE] - ONSET
            yield from zip(starts.tolist(), _snap_waves(own, len(starts), resonances), strict=True)

    return Voice(kind, samples, sounds, amplitude(SNAP_SNR_DB[1]))


def _snap_waves(rng: np.random.Generator, count: int, resonances: np.ndarray) -> np.ndarray:
    """Each snap is a damped oscillation and a rough tail. `resonances` holds cycles a sample and decay."""
    each = (count, 1)
    free = np.c_[rng.uniform(0.05, 0.35, count), rng.uniform(0.7, 3, count)]
    rung = resonances[rng.integers(len(resonances), size=count)] * rng.lognormal(0, (0.03, 0.2), (count, 2))
    cycles, decay = np.hsplit(np.where(rng.random(each) < KNOCKS, rung, free), 2)
    t = np.maximum(np.arange(WINDOW) - ONSET + rng.random(each), 0)
    tail = rng.uniform(0, 0.3, each) * np.exp(-t / rng.uniform(3, 30, each)) * (t > 0)
    waves = np.sin(2 * np.pi * cycles * t) * np.exp(-t / decay) + tail * rng.standard_normal(t.shape)
    level_db = np.minimum(SNAP_SNR_DB[0] + rng.exponential(SNAP_EXCESS_DB, each), SNAP_SNR_DB[1])
    scaled: np.ndarray = waves / np.abs(waves).max(axis=1, keepdims=True) * 10 ** (level_db / 20)
    return scaled


def _cavitation(rng: np.random.Generator, scene: Scene) -> Voice:
    """A propeller: up to four snaps as each blade passes."""
    period = scene.rate_hz / rng.uniform(15, 35)
    blades = np.arange(period, scene.frames - period, period)
    passes = blades.repeat(rng.integers(5, size=len(blades)))
    return snaps(rng, np.rint(passes + rng.normal(0, 0.08 * period, len(passes))).astype(np.int64), "boat")


def _bounces(rng: np.random.Generator, scene: Scene) -> Voice:
    """Every train again off the surface: inverted, weaker, and later by a delay that the waves unsettle."""

    def drawn(train: TrueTrain) -> tuple[TrueTrain, np.ndarray, np.ndarray]:
        count = len(train.samples)
        delays_s = rng.uniform(*BOUNCE_DELAY_S) + rng.normal(0, 10e-6, count).cumsum() / np.sqrt(count / 10)
        losses_db = rng.uniform(*BOUNCE_LOSS_DB) + rng.normal(0, 2, count)
        return train, np.rint(delays_s * scene.rate_hz).astype(np.int64), -(10 ** (-losses_db.clip(0) / 20))

    def bounced(train: TrueTrain, delays: np.ndarray, gains: np.ndarray) -> Iterator[Sound]:
        direct = list(scene.sounds(train))
        echoes = direct[len(direct) // len(delays) - 1 :: len(direct) // len(delays)]  # not outgoing clicks
        for (first, waveform), delay, gain in zip(echoes, delays, gains, strict=True):
            yield first + delay, waveform * gain

    paths = sorted(map(drawn, scene.trains), key=lambda path: path[0].samples[0] + path[1][0])
    samples = np.concatenate([np.empty(0, np.int64), *(train.samples + late for train, late, _ in paths)])
    return Voice(
        "bounce", np.sort(samples), lambda: interleaved(bounced(*path) for path in paths), scene.peak
    )


def _echosounder(rng: np.random.Generator, scene: Scene) -> Voice:
    """Tone bursts within the scene's band, at a rate that never varies."""
    period = round(rng.uniform(0.1, 0.4) * scene.rate_hz)
    samples = np.arange(rng.integers(WINDOW, WINDOW + period), scene.frames - WINDOW, period)
    t = np.arange(rng.integers(50, 150))
    edges = np.sin(np.pi / 2 * np.minimum(np.minimum(t, t[::-1]) / 8, 1)) ** 2
    ping = (
        amplitude(SOUNDER_SNR_DB)
        * edges
        * np.sin(2 * np.pi * rng.uniform(*scene.band_hz) / scene.rate_hz * t)
    )
    return Voice("echosounder", samples, lambda: ((at - 8, ping) for at in samples.tolist()), ping.max())
