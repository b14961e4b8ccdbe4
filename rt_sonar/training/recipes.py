"""From labelled trains to a calibrated model: by the default recipe, or as the papers did it."""

from collections import Counter
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from rt_sonar.dsp.chirp import Chirp
from rt_sonar.dsp.cochlea import Cochlea
from rt_sonar.errors import InputError, UsageError
from rt_sonar.io.model_file import MAX_LABELS
from rt_sonar.messages import UNKNOWN
from rt_sonar.model import FrontEnd, Model
from rt_sonar.nets.gateway import Gateway
from rt_sonar.settings import Analysis
from rt_sonar.training import rule_1988
from rt_sonar.training.calibration import HeldOut, calibrated, drives
from rt_sonar.training.data_sets import DataSet, LabelledFiles
from rt_sonar.training.fitting import Lesson, Plan, fit, shuffled
from rt_sonar.training.summary import summarise
from rt_sonar.training.survey import Survey, survey
from rt_sonar.training.variations import EnvelopeVariations, WindowVariations

Recipe = Literal["default", "paper"]

FOLDS = 5
HELD_OUT_ECHOES = (
    150_000  # reordering the held-out trains, up to about this many echoes, steadies calibration
)
MOST_REPEATS = 16
HIDDEN_1988 = 12
MOST_STEPS_1988 = 300_000

ECHOES = Plan("average", "relu", hidden=80, steps=9000)
ECHOES_1993 = Plan("accumulator", "sigmoid", hidden=32, steps=9000, whitening=1, strangers=False)
ENVELOPES = Plan("average", "relu", hidden=64, steps=1500, batch=128)


@dataclass(frozen=True)
class Untrained:
    """How a model will listen, before it has a network."""

    front_end: FrontEnd | None = None
    band_hz: tuple[float, float] | None = None
    threshold_db: float | None = None
    name: str = "being trained"


def train(
    files: LabelledFiles,
    settings: Analysis,
    recipe: Recipe = "default",
    seed: int = 0,
    sweep: tuple[float, float, float] | None = None,
) -> Model:
    """Hears the files as the model will, and trains on that. `sweep` is a chirp's start, stop and length."""
    surveyed = None
    if sweep:
        hearing = _for_chirp(files, settings, sweep)
        data = files.load(settings, hearing)
    elif (data := files.load(settings)).rate_hz:
        _labels(data)
        surveyed = survey(data, settings.band)
        cochlea = surveyed.cochlea if recipe == "default" else Cochlea.of_1993(data.rate_hz)
        hearing = Untrained(cochlea, surveyed.band_hz, settings.threshold)
        del data
        data = files.load(settings, hearing)
    else:
        hearing = Untrained()
    model = train_on(data, hearing, recipe, seed, surveyed)
    model.provenance["data"] = [path.name for path in map(Path, dict.fromkeys(data.sources))][:100]
    return model


def _for_chirp(files: LabelledFiles, settings: Analysis, sweep: tuple[float, float, float]) -> Untrained:
    if settings.band:
        raise UsageError("a chirp is listened for in its own band: leave out --band")
    chirp = Chirp(files.rate_hz(), *sweep)
    return Untrained(chirp, chirp.band_hz, settings.threshold)


def train_on(
    data: DataSet,
    hearing: Untrained,
    recipe: Recipe = "default",
    seed: int = 0,
    surveyed: Survey | None = None,
    effort: float = 1.0,
) -> Model:
    """Cross-validates, and calibrates on the held-out trains. `effort` multiplies the training steps.

    The default recipe's model is its folds' networks together, which do a little better than each did alone.
    The papers' is one more network, fitted to all the data.
    """
    labels = _labels(data)
    if recipe == "default" or UNKNOWN in data.labels:
        labels += (UNKNOWN,)
    rng, index = np.random.default_rng(seed), {label: output for output, label in enumerate(labels)}
    truth = np.array([index[label] for label in data.labels])
    folds = _folds(rng, data)
    shown = np.arange(folds.max() + (1 if recipe == "default" else 2))[:, None] != folds

    if isinstance(hearing.front_end, Cochlea):
        variations = WindowVariations(rng, surveyed or survey(data, hearing.band_hz), hearing.front_end)
        plan = _sized(ECHOES if recipe == "default" else ECHOES_1993, data, effort)
        gateway = fit(rng, Lesson(data, truth, len(labels), shown, variations), plan)
    elif recipe == "default":
        plan = _sized(ENVELOPES if hearing.front_end else replace(ENVELOPES, restarts=(1,)), data, effort)
        gateway = fit(rng, Lesson(data, truth, len(labels), shown, EnvelopeVariations()), plan)
    else:
        gateway = _fit_1988(rng, data, np.eye(len(labels))[truth], shown)

    held_out = _held_out(rng, gateway, data, hearing.front_end, folds, truth, index.get(UNKNOWN))
    gateway = calibrated(gateway, held_out)
    if recipe == "paper":
        gateway = replace(gateway, network=gateway.network.only(slice(-1, None)))
    summary = summarise(gateway, held_out, labels, folds=int(folds.max()) + 1)
    provenance = {"rt_sonar": version("rt-sonar"), "recipe": recipe, "seed": seed}
    provenance["validation"] = msgspec.to_builtins(summary)
    return Model("new", labels, gateway, hearing.front_end, hearing.band_hz, hearing.threshold_db, provenance)


def _labels(data: DataSet) -> tuple[str, ...]:
    """The data's own labels, if there are enough of them and enough trains of each."""
    counts = Counter(data.labels.tolist())
    labels = tuple(sorted(counts.keys() - {UNKNOWN}))
    if not 2 <= len(labels) < MAX_LABELS:
        found = f"only the label {[*labels, UNKNOWN][0]!r}" if len(labels) < 2 else f"{len(labels)} labels"
        raise InputError(
            f"{data.sources[0]}: the data has {found}, and a model needs from 2 to {MAX_LABELS - 1} besides "
            f"{UNKNOWN!r}: give trains of each thing that it must tell apart"
        )
    for label in labels:
        if len(np.unique(data.groups[data.labels == label])) < 2:
            what = "trains of one group only" if counts[label] > 1 else "only one train"
            raise InputError(
                f"{data.place(label)}: the label {label!r} has {what}, so none can be held out to test it: "
                "add more, or check its spelling"
            )
    return labels


def _sized(plan: Plan, data: DataSet, effort: float) -> Plan:
    """More data takes more steps, but far fewer than in proportion."""
    usual = 40_000 if data.rate_hz else 200
    growth = np.clip((len(data.rows) / usual) ** 0.4, 0.3, 6)
    return replace(plan, steps=round(plan.steps * growth * effort))


def _folds(rng: np.random.Generator, data: DataSet) -> np.ndarray:
    """Each train's fold. Groups stay whole, and each label is spread as evenly as they allow."""
    _, groups = np.unique(data.groups, return_inverse=True)
    _, labels = np.unique(data.labels.astype(str), return_inverse=True)
    members: list[Counter[int]] = [Counter() for _ in range(groups.max() + 1)]
    for group, label in zip(groups.tolist(), labels.tolist(), strict=True):
        members[group][label] += 1
    totals = np.bincount(labels)
    shares, fold_of = np.zeros((len(totals), min(FOLDS, len(members)))), np.empty(len(members), int)
    for group in sorted(rng.permutation(len(members)).tolist(), key=lambda group: -members[group].total()):
        own = list(members[group])
        adds = np.array(list(members[group].values())) / totals[own]
        fold_of[group] = fold = (adds @ shares[own] + 1e-9 * shares.sum(axis=0)).argmin()
        shares[own, fold] += adds
    folds: np.ndarray = fold_of[groups]
    return folds


def _fit_1988(rng: np.random.Generator, data: DataSet, targets: np.ndarray, shown: np.ndarray) -> Gateway:
    """Networks that stand side by side need as many rows each, so the folds' repeat a few of theirs."""
    rows = len(data.rows)
    own = [rng.permutation(np.flatnonzero(np.repeat(trains, data.lengths))) for trains in shown]
    order = np.array([np.resize(indices, min(rows, MOST_STEPS_1988)) for indices in own])
    epochs = min(rule_1988.EPOCHS, MOST_STEPS_1988 // order.shape[1])
    targets = np.repeat(targets, data.lengths, axis=0)
    return Gateway("plain", rule_1988.fit(rng, data.rows[order], targets[order], HIDDEN_1988, epochs))


def _held_out(
    rng: np.random.Generator,
    gateway: Gateway,
    data: DataSet,
    front_end: FrontEnd | None,
    folds: np.ndarray,
    truth: np.ndarray,
    unknown: int | None,
) -> HeldOut:
    responses = data.responses(front_end)
    repeats = min(max(1, HELD_OUT_ECHOES // len(responses)), MOST_REPEATS, int(data.lengths.max()))
    parts = []
    for repeat in range(repeats):
        reordered = responses[shuffled(rng, data.lengths)] if repeat else responses
        for fold in range(folds.max() + 1):
            own, blind = folds == fold, replace(gateway, network=gateway.network.only(slice(fold, fold + 1)))
            lengths = data.lengths[own]
            parts.append(
                (drives(blind, reordered[np.repeat(own, data.lengths)], lengths), lengths, truth[own])
            )
    drive, lengths, truth = map(np.concatenate, zip(*parts, strict=True))
    return HeldOut(drive, lengths, truth, repeats, unknown)
