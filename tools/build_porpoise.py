"""Builds `porpoise` from published recordings, and prints its card's figures.

    python tools/build_porpoise.py FOLDER

FOLDER holds the published files that the card names, as they are.
"""

from shipping import ship  # isort: skip

import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import porpoise_trains as make
from porpoise_data import RATE_HZ, Clips, Track, captive_track, labelled_clips, wild_track

from rt_sonar.display.text_table import text_table
from rt_sonar.events.messages import Closed, Decision, Echo
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.front_end import Ear
from rt_sonar.model.model import Model
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Analysis
from rt_sonar.sim import company
from rt_sonar.sources.sound import ArrayReader
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.hyperparameters import Hyperparameters
from rt_sonar.training.recipes import train_on

SEED = 2019
# The bank ends where 384 kHz recordings do. So few clicks call for few filters.
BANK = {"count": 32, "low_hz": 45_000, "high_hz": 175_000, "sigma_hz": 2500, "sigma_exponent": 0}
EAR = Ear(
    Cochlea(rate_hz=RATE_HZ, gate=(20, 108), even=True, **BANK),
    (100_000.0, 160_000.0),
    lowest_rate_hz=288_000,
)
HYPERPARAMETERS = Hyperparameters(
    "average",
    "relu",
    hidden=64,
    steps=12_000,
    weight_decay=0.05,
    steadiness=True,
    least_echoes=4,
    added_snr_db=(10, 36),
)
STRETCHES = 12  # of the wild track, which are held out whole
FOLDS = 3
LEAST_RUN = 10  # clicks
LONGEST_PAUSE_S = 0.8
NEAR = 300  # samples between a reported echo and the start of its clip, at most
TRIALS = [(500_000, 0), (500_000, 20), (384_000, 0), (288_000, 0)]  # a recorder's rate, and snaps a second


def stretches_of(track: Track) -> np.ndarray:
    """Numbers stretches of time with about as many clicks each, and splits no run of clicks."""
    begins_run = np.diff(track.times_s, prepend=-np.inf) > make.RUN_GAP_S
    return np.flatnonzero(begins_run)[begins_run.cumsum() - 1] * STRETCHES // len(begins_run)


def fitted(rng: np.random.Generator, clips: Clips, wild: Track) -> Model:
    stretches = stretches_of(wild)
    sources = [
        *(make.wild_clicks(rng, wild, stretches) for _ in range(1400)),
        *(make.clips_of_a_day(rng, clips, "porpoise") for _ in range(500)),
        *(make.simulated_clicks(rng) for _ in range(700)),
        *(make.clips_of_a_day(rng, clips, "noise") for _ in range(1400)),
        *(make.snaps(rng) for _ in range(400)),
        *(make.sounder(rng) for _ in range(1100)),
        *(make.broad_clicks(rng) for _ in range(300)),
    ]
    trains = list(make.heard(rng, sources, EAR))
    for copy in range(4):
        windows = make.filled(rng, clips)
        trains += make.single_clips(make.elsewhere(rng, windows) if copy > 1 else windows, clips, EAR)
    return train_on(DataSet.of(trains), EAR, seed=SEED, hyperparameters=HYPERPARAMETERS)


def on_a_track(
    rng: np.random.Generator, model: Model, track: Track, own_noise: bool, rate_hz: int, snaps_per_s: float
) -> Counter[str]:
    """Plays the first hydrophone's clicks at their own times, in noise, and counts what `classify` says."""
    pauses_s = np.diff(track.times_s, prepend=-np.inf).clip(max=LONGEST_PAUSE_S)
    starts, runs = (pauses_s.cumsum() * RATE_HZ).astype(int), (pauses_s > make.RUN_GAP_S).cumsum()
    sound = rng.standard_normal(starts[-1] + RATE_HZ, np.float32)
    for start, wave in zip(starts, track.waves, strict=True):
        place = sound[start : start + len(wave)]
        place[:] = wave[:, 0] + (0 if own_noise else place)
    at = rng.integers(1000, len(sound) - 1000, size=round(snaps_per_s * len(sound) / RATE_HZ))
    for start, wave in company.snaps(rng, at).sounds():
        sound[start : start + len(wave)] += wave

    reader = ArrayReader(make.recorded(sound, rate_hz), rate_hz, Analysis())
    batches = Pipeline(Analysis(), model).analyse([*reader.items(), Closed(reader.source.name)])
    origins, decisions = defaultdict(list), []
    for message in (message for batch in batches for message in batch.messages):
        if isinstance(message, Echo):
            click = np.searchsorted(starts, message.time_s * RATE_HZ + 50) - 1
            origins[message.train].append(
                runs[click] * (abs(message.time_s * RATE_HZ - starts[click]) < NEAR)
            )
        elif isinstance(message, Decision):
            decisions.append(message)
    counts, named = Counter[str](), set()
    for decision in decisions:
        run = np.bincount(origins[decision.train]).argmax()  # 0 is none of the animal's
        counts["own trains"] += bool(run)
        if decision.outcome == "decided":
            is_porpoise = decision.label == "porpoise"
            counts["wrong" if is_porpoise != bool(run) else "trains named" if run else "snaps"] += 1
            named |= {run} if is_porpoise else set()
    long = set(np.flatnonzero(np.bincount(runs) >= LEAST_RUN))
    return counts + Counter({"runs": len(long), "runs named": len(long & named)})


def captive(folder: Path, hydrophone: int) -> Track:
    """The pool's animal, with its median click 24 dB over the noise."""
    track = captive_track(folder, hydrophone)
    gain = 10 ** (24 / 20) / np.median([abs(wave).max() for wave in track.waves])
    return track._replace(waves=[gain * wave for wave in track.waves])


def print_figures(rng: np.random.Generator, model: Model, folder: Path, clips: Clips, wild: Track) -> None:
    """Runs the whole recipe afresh without each fold of days and of stretches, and tests it on that fold."""
    days, stretches = (
        np.unique(clips.days, return_inverse=True)[1] % FOLDS,
        stretches_of(wild) * FOLDS // STRETCHES,
    )
    totals: dict[tuple[object, ...], Counter[str]] = defaultdict(Counter)
    guesses = np.empty(len(days), bool)
    for fold in range(FOLDS):
        blind = fitted(rng, clips.only(days != fold), wild.only(stretches != fold))
        for trial in TRIALS:
            totals["wild, held out", *trial] += on_a_track(
                rng, blind, wild.only(stretches == fold), True, *trial
            )
        held_out = clips.only(days == fold)
        judged = DataSet.of(make.single_clips(make.filled(rng, held_out), held_out, EAR)).judged_by(blind)
        guesses[days == fold] = judged.stopped.choice == blind.labels.index("porpoise")
    for trial in TRIALS:
        for hydrophone in range(2):
            totals["captive", *trial] += on_a_track(rng, model, captive(folder, hydrophone), False, *trial)
    columns = ("runs", "runs named", "own trains", "trains named", "wrong")
    rows = [(*trial, *(counts[column] for column in columns)) for trial, counts in totals.items()]
    print(text_table(("Animal", "Rate", "Snaps a second", *columns), rows))
    found, false = (guesses[clips.labels == label].mean() for label in ("porpoise", "noise"))
    print(f"Single clips of held-out days, by best guess: {found:.1%} found, {false:.1%} false alarms")


def main(folder: Path) -> None:
    rng, clips, wild = np.random.default_rng(SEED), labelled_clips(folder), wild_track(folder)
    model = fitted(rng, clips, wild)
    # The validation counts each click many times over, and no file holds these trains. The card has figures.
    kept = {
        key: value for key, value in model.provenance.items() if key not in ("validation", "fingerprints")
    }
    model = replace(model, provenance=kept)
    about = "A harbour porpoise's click trains or high-frequency noise, from field recordings."
    ship(model, "porpoise", about, "Cosentino and others (2019); Macaulay and others' SoundNet track")
    print_figures(rng, model, folder, clips, wild)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
