"""The experiments of Roitblat, Moore, Helweg and Nachtigall (1993), for three designs side by side."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rt_sonar.dsp.rumble import without_rumble
from rt_sonar.errors import InputError
from rt_sonar.evaluation.outcomes import STRANGER, Evaluation
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.front_end import Ear
from rt_sonar.papers.roitblat.hearing import PAIRED_BINS, HearingTests, examine
from rt_sonar.settings import Analysis
from rt_sonar.sim.scenes import bottle_scene
from rt_sonar.stages.segmenter.suiting import default_band
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.data.groups import FOLDS, folds_of
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.estimate_band import estimate_band
from rt_sonar.training.hyperparameters import Recipe
from rt_sonar.training.recipes import train_on

SIMULATED_TRAINS = 900
SIMULATED_SNR_DB = (8, 24)
TEST_FOLDS = 2
TABLE_TRAINS = 10  # of each target
COMPARISONS = 3
MATCHING_TRIALS = 3000


@dataclass(frozen=True)
class Matching:
    """Delayed matching-to-sample. `mean_echoes` counts the sample's and all the comparisons'."""

    trials: int
    chance: float
    right: float
    mean_echoes: float


@dataclass(frozen=True)
class Design:
    """One design's results: `held_out` on every train that was not fitted, and `table` on Table 1's."""

    cochlea: Cochlea
    hearing: HearingTests
    held_out: Evaluation
    table: Evaluation
    matching: Matching


@dataclass(frozen=True)
class Rerun1993:
    seed: int
    simulated: bool
    fitted_trains: int
    designs: dict[str, Design]


def load_at_500_khz(files: LabelledFiles, settings: Analysis) -> DataSet:
    """The trains at the paper's 500 kHz, whatever their own rate."""
    return files.load(settings, Ear(Cochlea.of_1993(), default_band(500_000)), fewest_groups=FOLDS)


def simulated(seed: int) -> DataSet:
    """What `simulate` would write, read back as any other file is."""
    scene = bottle_scene(np.random.default_rng(seed), SIMULATED_TRAINS, snr_db=SIMULATED_SNR_DB)
    with (
        tempfile.TemporaryDirectory(prefix="rt-sonar-") as folder,
        tqdm(desc="Simulating", total=SIMULATED_TRAINS, unit="train", leave=False, disable=None) as progress,
    ):
        path = Path(folder, "simulated.npz")
        scene.write_trains(path, progress.update)
        data = load_at_500_khz(LabelledFiles([str(path)]), Analysis())
    return replace(data, sources=np.full_like(data.sources, "simulated"))


def rerun(data: DataSet, seed: int, is_simulated: bool, effort: float = 1.0) -> Rerun1993:
    """Runs the experiments. All designs are fitted to the same trains, and tested on the same trials."""
    assert data.rate_hz
    rng = np.random.default_rng(seed)
    is_test = hold_out(rng, data)
    estimate = estimate_band(data.only(~is_test))
    data = replace(data, rows=without_rumble(data.rows, data.rate_hz, estimate.band_hz[0]))
    fitted, test = data.only(~is_test), data.only(is_test)
    builds: dict[str, tuple[Cochlea, Recipe]] = {
        "paper": (Cochlea.of_1993(), "paper"),
        "even bins": (PAIRED_BINS, "paper"),
        "default": (estimate.cochlea, "default"),
    }
    evaluations = {}
    for name, (cochlea, recipe) in tqdm(builds.items(), "Designs", unit="design", leave=False, disable=None):
        model = train_on(
            fitted, Ear(cochlea, estimate.band_hz), recipe, seed, estimate=estimate, effort=effort
        )
        evaluations[name] = cochlea, test.judged_by(model)
    trials = matching_trials(rng, test.labels)
    designs = {
        name: Design(cochlea, examine(cochlea, rng), held_out, _table_1(held_out), match(held_out, trials))
        for name, (cochlea, held_out) in evaluations.items()
    }
    return Rerun1993(seed, is_simulated, len(fitted.lengths), designs)


def hold_out(rng: np.random.Generator, data: DataSet) -> np.ndarray:
    """Marks the trains to test on: about two in five of each label, with groups kept whole."""
    is_test: np.ndarray = folds_of(rng, data) < TEST_FOLDS
    for label in sorted(set(data.labels) - {UNKNOWN}):
        own = data.labels == label
        if (own & is_test).sum() < 2 or len(np.unique(data.groups[own & ~is_test])) < 2:
            raise InputError(
                f"{data.place(label)}: the label {label!r} has too few trains both to fit and to test: "
                f"give at least {FOLDS}, in as many groups if they are grouped"
            )
    return is_test


def matching_trials(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    """Trains by their index, as trials × places: the sample, then comparisons in a random order.

    One comparison is another train of the sample's target. The rest are of as many other targets.
    """
    pools = [np.flatnonzero(labels == label) for label in sorted(set(labels) - {UNKNOWN})]
    trials = []
    for _ in range(MATCHING_TRIALS):
        own, *others = (pools[target] for target in rng.permutation(len(pools))[:COMPARISONS])
        sample, twin = rng.choice(own, 2, replace=False)
        trials.append([sample, *rng.permutation([twin, *map(rng.choice, others)])])
    return np.array(trials)


def match(evaluation: Evaluation, trials: np.ndarray) -> Matching:
    """Scores the trials.

    Each train is judged until it stops. The comparison whose ratios agree best with the sample's wins.
    """
    echoes, truth = evaluation.stopped.echoes, evaluation.truth
    beliefs = evaluation.stopped.ratios[:, evaluation.is_target]
    samples, comparisons = trials[:, 0], trials[:, 1:]
    agreement = np.einsum("tl,tcl->tc", beliefs[samples], beliefs[comparisons])
    chosen = comparisons[np.arange(len(trials)), agreement.argmax(axis=1)]
    right, spent = np.mean(truth[chosen] == truth[samples]), echoes[trials].sum(axis=1).mean()
    return Matching(len(trials), 1 / comparisons.shape[1], float(right), float(spent))


def _table_1(evaluation: Evaluation) -> Evaluation:
    wanted = np.zeros(len(evaluation.truth), bool)
    for target in set(evaluation.truth.tolist()) - {STRANGER}:
        wanted[np.flatnonzero(evaluation.truth == target)[:TABLE_TRAINS]] = True
    return evaluation.only(wanted)
