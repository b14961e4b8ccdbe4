"""From labelled trains to a calibrated model: by the default recipe, or as the papers did it."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from msgspec import structs

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.front_end import Ear, FrontEnd
from rt_sonar.model.gateway import Gateway
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import MAX_LABELS
from rt_sonar.settings import Analysis
from rt_sonar.stages.segmenter.plan import USABLE
from rt_sonar.training import rule_1988
from rt_sonar.training.calibration import HeldOut, calibrated, drives
from rt_sonar.training.data.loading import DataSet, LabelledFiles, UnheardError
from rt_sonar.training.fitting import Lesson, Plan, fit, shuffled
from rt_sonar.training.data.recordings import folded
from rt_sonar.evaluation.validation import summarise
from rt_sonar.training.estimate_band import LOWEST, Survey, survey
from rt_sonar.training.augment.window_augmenter import EnvelopeVariations, WindowVariations

Recipe = Literal["default", "paper"]

FOLDS = 5
# Ear the held-out trains again, with their echoes reordered, steadies calibration.
HELD_OUT_ECHOES = 150_000
MOST_REPEATS = 16
HIDDEN_1988 = 12
MOST_STEPS_1988 = 300_000

ECHOES = Plan(
    "average", "relu", 80, steps=13_000, batch=256, learning_rate=0.01, weight_decay=0.03, whitening=0.3
)
ECHOES_1993 = replace(
    ECHOES, integrator="accumulator", activation="sigmoid", hidden=32, finals=1, whitening=1, strangers=False
)
ENVELOPES = Plan(
    "average", "sigmoid", 64, steps=1600, batch=128, learning_rate=0.03, weight_decay=0.1, finals=3
)


def train(
    files: LabelledFiles,
    settings: Analysis,
    recipe: Recipe = "default",
    seed: int = 0,
    sweep: tuple[float, float, float] | None = None,
) -> Model:
    """Hears the files as the model will, and trains on that. `sweep` is a chirp's start, stop and length."""
    surveyed = None
    ear: Ear | None
    if sweep:
        if settings.band:
            raise UsageError("a chirp is listened for in its own band: leave out --band")
        chirp = Chirp(files.rate_hz(), *sweep)
        ear = Ear(chirp, chirp.band_hz, settings.threshold)
    elif files.tables:
        ear = None
    else:
        surveyed = survey(_first_hearing(files, settings), settings.band)
        cochlea = surveyed.cochlea if recipe == "default" else Cochlea.of_1993(surveyed.rate_hz)
        ear = Ear(cochlea, surveyed.band_hz, settings.threshold)
    data = _every_label(files, settings, ear)
    model = train_on(data, ear, recipe, seed, surveyed)
    model.provenance["data"] = [Path(source).name for source in dict.fromkeys(data.sources)][:100]
    return model


def _first_hearing(files: LabelledFiles, settings: Analysis) -> DataSet:
    """In the usual band or, if a label cannot be heard there, in the widest. The second hearing warns."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        if files.recordings and not settings.band:
            rate_hz = files.rate_hz()
            with suppress(UnheardError):
                return _every_label(files, settings)
            settings = structs.replace(settings, band=(LOWEST * rate_hz, USABLE * rate_hz))
        return _every_label(files, settings)
    finally:
        logging.disable(disabled)


def _every_label(files: LabelledFiles, settings: Analysis, ear: Ear | None = None) -> DataSet:
    data = files.load(settings, ear)
    heard = {folded(label) for label in (*data.labels, UNKNOWN)}
    for recording in files.recordings:
        for label, place in recording.places.items():
            if folded(label) not in heard:
                raise UnheardError(
                    f"{place}: no echo was found for the label {label!r}, here or elsewhere: "
                    "check --band and --threshold, or leave the label out. Sounds longer than about a "
                    "millisecond are not heard"
                )
    return data


def train_on(
    data: DataSet,
    ear: Ear | None,
    recipe: Recipe = "default",
    seed: int = 0,
    surveyed: Survey | None = None,
    effort: float = 1.0,
    plan: Plan | None = None,
) -> Model:
    """Cross-validates, and calibrates on the held-out trains.

    `effort` multiplies the recipe's training steps, and a `plan` takes the place of the recipe's own.

    The model is several networks together, or has seen all the data, or both. Either way it does a little
    better than the folds did, which adds to the margin.
    """
    labels = _labels(data)
    if recipe == "default" or UNKNOWN in data.labels:
        labels += (UNKNOWN,)
    rng, index = np.random.default_rng(seed), {label: output for output, label in enumerate(labels)}
    truth = np.array([index[label] for label in data.labels])
    folds = folds_of(rng, data)
    count = int(folds.max()) + 1

    plan = plan or _plan(data, ear.front_end if ear else None, recipe, effort)
    shown = np.arange(count + (plan.finals if plan else 1))[:, None] != folds
    if plan:
        variations = (
            WindowVariations(rng, surveyed or survey(data, ear.band_hz), ear.front_end)
            if ear and isinstance(ear.front_end, Cochlea)
            else EnvelopeVariations(data.rows)
        )
        gateway = fit(rng, Lesson(data, truth, len(labels), shown, variations), plan)
    else:
        gateway = _fit_1988(rng, data, np.eye(len(labels))[truth], shown)

    held_out = _held_out(rng, gateway, data, ear, folds, truth, index.get(UNKNOWN))
    gateway = calibrated(gateway, held_out)
    if len(shown) > count:
        gateway = replace(gateway, network=gateway.network.only(slice(count, None)))
    summary = summarise(gateway, held_out, labels, count, data)
    provenance = {"rt_sonar": version("rt-sonar"), "recipe": recipe, "seed": seed}
    provenance["validation"] = msgspec.to_builtins(summary)
    return Model("new", labels, gateway, ear, provenance)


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
            events = len(np.unique(data.events[data.labels == label]))
            copies = " (identical or simultaneous ones count as one)" if counts[label] > 1 else ""
            what = "trains of one group only" if events > 1 else f"only one train{copies}"
            raise InputError(
                f"{data.place(label)}: the label {label!r} has {what}, so none can be held out to test it: "
                "add more, or check its spelling"
            )
    return labels


def _plan(data: DataSet, front_end: FrontEnd | None, recipe: Recipe, effort: float) -> Plan | None:
    """None stands for the 1988 rule. More data takes more steps, but far fewer than in proportion."""
    if isinstance(front_end, Cochlea):
        plan, usual_rows = ECHOES if recipe == "default" else ECHOES_1993, 40_000
    elif recipe == "default":
        plan, usual_rows = replace(ENVELOPES, sequential=front_end is not None), 200
    else:
        return None
    growth = np.clip((len(data.rows) / usual_rows) ** 0.4, 0.25, 6)
    return replace(plan, steps=round(plan.steps * growth * effort))


def folds_of(rng: np.random.Generator, data: DataSet) -> np.ndarray:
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
    ear: Ear | None,
    folds: np.ndarray,
    truth: np.ndarray,
    unknown: int | None,
) -> HeldOut:
    responses = data.responses(ear)
    repeats = min(max(1, HELD_OUT_ECHOES // len(responses)), MOST_REPEATS, int(data.lengths.max()))
    parts = []
    for repeat in range(repeats):
        reordered = responses[shuffled(rng, data.lengths)] if repeat else responses
        for fold in range(folds.max() + 1):
            own, blind = folds == fold, replace(gateway, network=gateway.network.only(slice(fold, fold + 1)))
            lengths = data.lengths[own]
            drive = drives(blind, reordered[np.repeat(own, data.lengths)], lengths)
            parts.append((drive, lengths, truth[own], data.weights[own]))
    drive, lengths, truth, weights = map(np.concatenate, zip(*parts, strict=True))
    return HeldOut(drive, lengths, truth, repeats, unknown, weights)
