"""Builds `bottles` and `bottles-1993` from the simulator alone, and prints their cards' figures.

python tools/build_bottles.py
"""

from shipping import ship  # isort: skip

from dataclasses import replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rt_sonar.display.text_table import text_table
from rt_sonar.dsp.rumble import without_rumble
from rt_sonar.evaluation.score import HEADER
from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.settings import Analysis
from rt_sonar.sim import bottles
from rt_sonar.sim.scenes import bottle_scene
from rt_sonar.training.data.data_set import DataSet, LabelledTrain
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.recipes import train

SEED = 1993
BAND_HZ = (50_000.0, 150_000.0)
CUT = {(0, 8): 2100, (8, 24): 1800, (24, 56): 600}  # trains at each span of dB, as windows already cut
SEGMENTED = {(11, 26): 900}  # and as recordings, whose windows the segmenter places
DATA = f"{sum((CUT | SEGMENTED).values())} simulated trains, seed {SEED}"
TRIALS = [
    ("0-8 dB", bottles.LIQUIDS, (0, 8)),
    ("8-24 dB", bottles.LIQUIDS, (8, 24)),
    ("26-55 dB", bottles.LIQUIDS, (26, 55)),
    ("air, 16-24 dB", ("air",), (16, 24)),
    ("air, 8-16 dB", ("air",), (8, 16)),
    ("three random highlights", (3,), (14, 35)),
    ("five random highlights", (5,), (14, 35)),
]


def simulate(rng: np.random.Generator, folder: Path) -> list[str]:
    for (low, high), trains in CUT.items():
        bottle_scene(rng, trains, snr_db=(low, high)).write_trains(folder / f"{low}.npz")
    for (low, high), trains in SEGMENTED.items():
        scene = bottle_scene(rng, trains, snr_db=(low, high), interval_s=(0.003, 0.004), pause_s=0.06)
        scene.write(folder / f"{low}.wav")
    return sorted(str(path) for path in folder.iterdir() if path.suffix != ".txt")


def new_trains(
    rng: np.random.Generator, kinds: tuple[str | int, ...], snr_db: tuple[float, float]
) -> DataSet:
    """Trains of bottles with these contents, or of strangers with these numbers of highlights."""
    trains = []
    for number, kind in zip(range(900), cycle(kinds), strict=False):
        clean = (
            stranger(rng, kind)
            if isinstance(kind, int)
            else bottles.echo_train(rng, kind, rng.integers(15, 46))
        )
        noisy = clean * 10 ** (rng.uniform(*snr_db) / 20) + rng.standard_normal(clean.shape)
        windows = without_rumble(noisy, bottles.RATE_HZ, BAND_HZ[0])
        trains.append(LabelledTrain(str(kind), windows, bottles.RATE_HZ, "", number))
    return DataSet.of(trains)


def stranger(rng: np.random.Generator, highlights: int) -> np.ndarray:
    """25 echoes of no bottle: a short click, and weaker copies of it 20-240 µs later."""
    delays = np.r_[0, rng.uniform(10, 120, highlights - 1)]
    gains = np.r_[1, rng.uniform(0.4, 1, highlights - 1) * rng.choice((-1, 1), highlights - 1)]
    t, pitch = np.arange(WINDOW) - ONSET - delays[:, None], rng.uniform(85e3, 125e3) / bottles.RATE_HZ
    return (
        gains @ np.exp(2j * np.pi * pitch * t - (t / 5) ** 2) * np.exp(2j * np.pi * rng.random((25, 1)))
    ).real


def main() -> None:
    rng, settings = np.random.default_rng(SEED), Analysis(band=BAND_HZ, train_gap=0.05)
    with TemporaryDirectory() as folder:
        files = LabelledFiles(simulate(rng, Path(folder)))
        models = {
            "bottles": train(files, settings, "default", SEED),
            "bottles-1993": train(files, settings, "paper", SEED),
        }
    # The short train gap served only to keep the simulated recording short.
    models = {name: replace(own, ear=own.ear.keeping(Analysis())) for name, own in models.items()}
    ship(models["bottles"], "bottles", "The liquid in a simulated bottle, from echoes of clicks.", DATA)
    ship(
        models["bottles-1993"],
        "bottles-1993",
        "The same simulated bottles, by the 1993 paper's design.",
        DATA,
    )

    trials = {name: new_trains(rng, contents, snr_db) for name, contents, snr_db in TRIALS}
    for name, model in models.items():
        cards = {trial: data.judged_by(model).scorecard() for trial, data in trials.items()}
        rows = [
            (trial, *(card.all if card.all.trains else card.strangers).cells())
            for trial, card in cards.items()
        ]
        print(text_table((name, *HEADER), rows))


if __name__ == "__main__":
    main()
