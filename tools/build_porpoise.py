"""Builds `porpoise` from PorCC's labelled clips, and prints its card's figures.

    python tools/build_porpoise.py clips.npz

The file holds recorded trains of one clip each, with the day as `group`, and `valid`: the first sample of
each window that is real, and the one after the last. The rest is zero padding, whose length gives the
label away. So it is filled with noise like the clip's own, and the gate is shorter than most clips.
"""

from shipping import ship  # isort: skip

import sys
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rt_sonar.display.text_table import text_table
from rt_sonar.dsp.rumble import without_rumble
from rt_sonar.evaluation.outcomes import Evaluation
from rt_sonar.evaluation.score import HEADER
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.formats.npz import read_arrays
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.model.front_end import Ear
from rt_sonar.model.model import Model
from rt_sonar.model.stopping import CRITERION
from rt_sonar.sim import bottles
from rt_sonar.training.data.data_set import DataSet, LabelledTrain
from rt_sonar.training.hyperparameters import Hyperparameters
from rt_sonar.training.recipes import train_on

SEED = 2019
RATE_HZ = 500_000
BAND_HZ = (70_000.0, 160_000.0)
GATE = (24, 100)
# The bank ends where 384 kHz recordings do. So few clicks call for few filters.
BANK = {
    "count": 32,
    "low_hz": 45_000,
    "high_hz": 175_000,
    "sigma_hz": 2500,
    "sigma_exponent": 0,
    "even": True,
}
EAR = Ear(Cochlea(rate_hz=RATE_HZ, gate=GATE, **BANK), BAND_HZ)
HYPERPARAMETERS = Hyperparameters("average", "relu", hidden=80, steps=10_000, weight_decay=0.05)
COPIES = 4
TRAINS, TRAIN_ECHOES = 3000, 12
PITCH = (0.82, 1.04)  # these clicks peak near 137 kHz, and those of other sites as low as 118 kHz
LATEST = 12  # samples by which the peak may follow the first highlight, where the segmenter puts a window
OTHERS = 300  # trains of simulated bottle echoes, and as many of tones
FOLDS = 5
FALSE_ALARMS = 0.028
SAMPLES = np.arange(WINDOW)


def clips(windows: np.ndarray, labels: np.ndarray, days: np.ndarray) -> list[LabelledTrain]:
    cleaned = without_rumble(windows, RATE_HZ, BAND_HZ[0])
    columns = enumerate(zip(labels.tolist(), cleaned, days.tolist(), strict=True))
    return [
        LabelledTrain(label, window[None], RATE_HZ, "", number, day)
        for number, (label, window, day) in columns
    ]


def filled(rng: np.random.Generator, windows: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The padding gets noise of the clips' usual colour, as strong as the quieter part of its own clip."""
    real = (valid[:, :1] <= SAMPLES) & (valid[:, 1:] > SAMPLES)
    tails = np.abs(np.fft.rfft(windows * (GATE[1] < SAMPLES))) ** 2
    colour = (tails / (tails.sum(axis=1, keepdims=True) + 1e-30)).mean(axis=0)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(windows.shape)) * np.sqrt(colour))
    power = gaussian_filter1d(windows**2, 8) / (gaussian_filter1d(real * 1.0, 8) + 1e-9)
    rms = np.sqrt(np.nanquantile(np.where(real, power, np.nan), 0.25, axis=1, keepdims=True))
    return np.where(real, windows, noise / noise.std() * rms)


def elsewhere(rng: np.random.Generator, windows: np.ndarray, pitch: float | None = None) -> np.ndarray:
    """At another pitch and a little later. Both labels get this, so it says nothing of either."""
    fine = np.fft.irfft(np.fft.rfft(windows), 16 * WINDOW)
    each = (len(windows), 1)
    late = rng.uniform(0, LATEST, each) * (rng.random(each) < 0.5)
    places = ONSET + (SAMPLES - ONSET - late) * (pitch or rng.uniform(*PITCH, each))
    return np.take_along_axis(fine, np.rint(16 * places).astype(int) % (16 * WINDOW), axis=1)


def day_trains(
    rng: np.random.Generator, windows: np.ndarray, labels: np.ndarray, days: np.ndarray, count: int
) -> list[LabelledTrain]:
    """The clips carry no times, so a train is made of one day's clips of one label, at one pitch."""
    trains = []
    for first in rng.integers(len(windows), size=count).tolist():
        alike = np.flatnonzero((labels == labels[first]) & (days == days[first]))
        echoes = elsewhere(rng, windows[rng.permutation(alike)[:TRAIN_ECHOES]], rng.uniform(*PITCH))
        cleaned = without_rumble(echoes, RATE_HZ, BAND_HZ[0])
        trains.append(LabelledTrain(str(labels[first]), cleaned, RATE_HZ, "", first, int(days[first])))
    return trains


def others(rng: np.random.Generator) -> list[LabelledTrain]:
    """Sonar echoes, and the tones of pingers: what a porpoise's band also holds, and the clips lack."""
    trains = []
    for number in range(2 * OTHERS):
        if number % 2:
            echoes = bottles.echo_train(rng, bottles.LIQUIDS[number % 3], 4)
        else:
            swell = 1 / (1 + np.exp((ONSET - rng.uniform(0, 60) - SAMPLES) / rng.uniform(2, 15)))
            echoes = swell * np.cos(
                2 * np.pi * (rng.uniform(*BAND_HZ) / RATE_HZ * SAMPLES + rng.random((4, 1)))
            )
        noisy = echoes * 10 ** (rng.uniform(14, 40) / 20) + rng.standard_normal(echoes.shape)
        trains.append(
            LabelledTrain(
                UNKNOWN, without_rumble(noisy, RATE_HZ, BAND_HZ[0]), RATE_HZ, "", number, str(number)
            )
        )
    return trains


def fitted(rng: np.random.Generator, stored: dict[str, np.ndarray], rows: np.ndarray) -> Model:
    windows, valid, labels, days = (stored[key][rows] for key in ("windows", "valid", "label", "group"))
    trains = others(rng)
    for copy in range(COPIES):
        whole = filled(rng, windows, valid)
        trains += clips(elsewhere(rng, whole) if copy > 1 else whole, labels, days)
    trains += day_trains(rng, whole, labels, days, TRAINS)
    return train_on(DataSet.of(trains), EAR, seed=SEED, hyperparameters=HYPERPARAMETERS)


def forms(rng: np.random.Generator, windows: np.ndarray, valid: np.ndarray) -> dict[str, np.ndarray]:
    """The clips, and the same with each leak closed or reversed."""
    real = (valid[:, :1] <= SAMPLES) & (valid[:, 1:] > SAMPLES)
    whole = filled(rng, windows, valid)
    return {
        "as published": windows,
        "padding filled": whole,
        "another clip's padding": whole * rng.permutation(real),
        "level at random, ±40 dB": windows * 10 ** rng.uniform(-2, 2, (len(windows), 1)),
        "pitch and place varied": elsewhere(rng, whole),
    }


def cross_validate(rng: np.random.Generator, stored: dict[str, np.ndarray]) -> None:
    """The whole recipe is run afresh for each fold of days."""
    folds = np.unique(stored["group"], return_inverse=True)[1] % FOLDS
    models = [fitted(rng, stored, folds != fold) for fold in range(FOLDS)]
    is_click, rows = stored["label"] == "porpoise", []
    for name, windows in forms(rng, stored["windows"], stored["valid"]).items():
        data = DataSet.of(clips(windows, stored["label"], stored["group"]))
        ratios = np.empty((len(folds), len(models[0].labels)))
        for fold, model in enumerate(models):
            ratios[folds == fold] = data.only(folds == fold).judged_by(model).ratios
        ratio = ratios[:, model.labels.index("porpoise")]
        found = ratio > np.quantile(ratio[~is_click], 1 - FALSE_ALARMS)
        score = Evaluation(model, data, CRITERION, ratios).scorecard().all
        rows.append((name, f"{found[is_click].mean():.1%}", *score.cells()))
    print(text_table(("Held-out days", f"Found at {FALSE_ALARMS:.1%}", *HEADER), rows))


def main(path: str) -> None:
    rng, stored = np.random.default_rng(SEED), read_arrays(Path(path))
    model = fitted(rng, stored, np.ones(len(stored["label"]), bool))
    del model.provenance["validation"]  # it counts every clip several times; the card has per-clip figures
    about = "A harbour porpoise's clicks or high-frequency noise, from real field clips."
    ship(model, "porpoise", about, "PorCC's labelled clips: Cosentino and others (2019)")
    cross_validate(rng, stored)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
