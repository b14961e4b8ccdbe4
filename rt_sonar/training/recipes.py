"""From labelled trains to a calibrated model: by the default recipe, or as the papers did it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.evaluation.hearing import Hearing
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.analytic import has_analytic
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.cues import Cues
from rt_sonar.model.front_end import Ear
from rt_sonar.model.gateway import Gateway
from rt_sonar.model.long_window import Spectrogram
from rt_sonar.model.mlp import Mlp
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import MAX_LABELS
from rt_sonar.outputs.examples import HeardExamples
from rt_sonar.settings import Analysis
from rt_sonar.training import rule_1988
from rt_sonar.training.augment.envelope_augmenter import EnvelopeAugmenter
from rt_sonar.training.augment.spectrogram_augmenter import SpectrogramAugmenter
from rt_sonar.training.augment.window_augmenter import WindowAugmenter
from rt_sonar.training.calibration import cross_validated
from rt_sonar.training.choose_ear import choose_ear
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.data.groups import folds_of
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.estimate_band import BandEstimate, estimate_band
from rt_sonar.training.fit_limits import learn_fit_tests
from rt_sonar.training.fitting import Augmenter, TrainingSet, fit
from rt_sonar.training.hyperparameters import Hyperparameters, Recipe, hyperparameters_for
from rt_sonar.training.listening import examples_of, heard, hearing
from rt_sonar.training.long_echoes.front_ends import favoured_ears

MOST_FINGERPRINTS = 2000  # of trains, by which `evaluate` knows the training data
HIDDEN_1988 = 12
MOST_STEPS_1988 = 300_000


def train(
    files: LabelledFiles,
    settings: Analysis,
    recipe: Recipe = "default",
    seed: int = 0,
    sweep: tuple[float, float, float] | None = None,
    show: Callable[[HeardExamples], None] | None = None,
) -> Model:
    """Chooses an ear for the files, reads them as it hears them, and trains on that.

    `show` is given examples of what was heard.
    """
    ear, estimate, records = choose_ear(files, settings, recipe, sweep)
    ear = ear and ear.keeping(settings)
    data = files.require_labels(files.load(settings, ear))
    model = train_on(data, ear, recipe, seed, estimate=estimate)
    model.provenance["data"] = [Path(source).name for source in dict.fromkeys(data.sources)][:100]
    examples = examples_of(records, settings, ear)
    if (found := hearing(model, examples, data, seed)) != Hearing():
        model.provenance["hearing"] = msgspec.to_builtins(found)
    if show:
        show(heard(examples, data, model.ear))
    return model


def train_on(
    data: DataSet,
    ear: Ear | None,
    recipe: Recipe = "default",
    seed: int = 0,
    *,
    estimate: BandEstimate | None = None,
    effort: float = 1.0,
    hyperparameters: Hyperparameters | None = None,
) -> Model:
    """Fits a model to data that `ear` has heard, and calibrates and scores it by cross-validation.

    An `estimate` saves making one. `effort` multiplies the recipe's training steps, and `hyperparameters`
    take the place of its own. The model averages several networks, or has seen all the data, so it does a
    little better than the folds did. If the ear has rivals, each fold takes the one that its data favours.
    """
    labels = _targets(data) + (UNKNOWN,) * (recipe == "default" or UNKNOWN in data.labels)
    rng = np.random.default_rng(seed)
    folds = folds_of(rng, data)
    chosen = hyperparameters or hyperparameters_for(len(data.rows), ear, recipe, effort)
    ears = favoured_ears(data, ear, folds)
    fitted = {
        each: _fitted(rng, data, labels, folds, each, recipe, chosen, estimate)
        for each in dict.fromkeys(ears)
    }
    *blind, model = (fitted[each][fold] for fold, each in enumerate(ears))

    model, validation = cross_validated(rng, model, blind, data, folds)
    model.provenance.update(rt_sonar=version("rt-sonar"), recipe=recipe, seed=seed)
    model.provenance["fingerprints"] = sorted(data.fingerprints())[:MOST_FINGERPRINTS]
    model.provenance["validation"] = msgspec.to_builtins(validation)
    if kinds := [
        each.front_end.kind for each in ears[:-1] if each and isinstance(each.front_end, Spectrogram)
    ]:
        model.provenance["hearing"] = msgspec.to_builtins(Hearing(front_ends=dict(Counter(kinds))))
    return model


def _fitted(
    rng: np.random.Generator,
    data: DataSet,
    labels: tuple[str, ...],
    folds: np.ndarray,
    ear: Ear | None,
    recipe: Recipe,
    chosen: Hyperparameters | None,
    estimate: BandEstimate | None,
) -> list[Model]:
    """For each fold a model that has not seen its trains, and last the model to keep. None is calibrated."""
    truth, count = np.array([labels.index(label) for label in data.labels]), int(folds.max()) + 1
    if ear and isinstance(ear.front_end, Spectrogram):  # It is the responses that are augmented.
        data = replace(data, rows=data.responses(ear), rate_hz=None)
    train_mask = np.arange(count + (chosen.final_networks if chosen else 1))[:, None] != folds
    of_waveforms = bool(ear and data.rate_hz and recipe == "default" and has_analytic(ear))
    model = Model("new", labels, Gateway("plain", Mlp((), (), "sigmoid")), ear)
    if chosen:
        gate = ear.front_end.gate if of_waveforms and ear and isinstance(ear.front_end, Cochlea) else None
        model = replace(model, cues=Cues(gate, chosen.steadiness), least_echoes=chosen.least_echoes)
        augmenter = _augmenter(rng, data, ear, estimate, chosen)
        gateway = fit(rng, TrainingSet(data, truth, train_mask, augmenter), model, chosen)
    else:
        gateway = _fit_1988(rng, data, np.eye(len(labels))[truth], train_mask)

    blind = [replace(model, gateway=gateway.only(slice(fold, fold + 1))) for fold in range(count)]
    model = replace(model, gateway=gateway.only(slice(count if len(train_mask) > count else 0, None)))
    if recipe == "default":
        fit_test, blind_tests = learn_fit_tests(data, model, folds, of_waveforms)
        model = replace(model, fit_test=fit_test)
        blind = [replace(each, fit_test=test) for each, test in zip(blind, blind_tests, strict=True)]
    return [*blind, model]


def _augmenter(
    rng: np.random.Generator,
    data: DataSet,
    ear: Ear | None,
    estimate: BandEstimate | None,
    chosen: Hyperparameters,
) -> Augmenter:
    if ear and isinstance(ear.front_end, Spectrogram):
        return SpectrogramAugmenter(ear.front_end)
    if ear and data.rate_hz:
        return WindowAugmenter(rng, ear, estimate or estimate_band(data, ear.band_hz), chosen.added_snr_db)
    return EnvelopeAugmenter(data.rows)


def _targets(data: DataSet) -> tuple[str, ...]:
    """The data's labels other than `unknown`.

    Raises InputError if there are too few to train and validate.
    """
    counts = Counter(data.labels.tolist())
    labels = tuple(sorted(counts.keys() - {UNKNOWN}))
    if not 2 <= len(labels) < MAX_LABELS:
        found = f"only the label {[*labels, UNKNOWN][0]!r}" if len(labels) < 2 else f"{len(labels)} labels"
        raise InputError(
            f"{data.sources[0]}: the data has {found}, and a model needs from 2 to {MAX_LABELS - 1} besides "
            f"{UNKNOWN!r}: give trains of each thing that it must tell apart. Recordings and pings "
            "without labels take their folder's name"
        )
    for label in labels:
        if len(np.unique(data.groups[data.labels == label])) < 2:
            own = data.labels == label
            copies = " (identical or simultaneous ones count as one)" if counts[label] > 1 else ""
            stated = counts[label] > 1 and "groups" in data.units[own]
            what = "trains of one group only" if stated else f"only one train{copies}"
            raise InputError(
                f"{data.place(label)}: the label {label!r} has {what}, so none can be held out to test it: "
                "add more, or check its spelling"
            )
    return labels


def _fit_1988(
    rng: np.random.Generator, data: DataSet, targets: np.ndarray, train_mask: np.ndarray
) -> Gateway:
    """Fits by the 1988 rule. All networks need the same number of rows, so each fold's repeats a few."""
    rows = len(data.rows)
    own = [rng.permutation(np.flatnonzero(np.repeat(trains, data.lengths))) for trains in train_mask]
    order = np.array([np.resize(indices, min(rows, MOST_STEPS_1988)) for indices in own])
    epochs = min(rule_1988.EPOCHS, MOST_STEPS_1988 // order.shape[1])
    targets = np.repeat(targets, data.lengths, axis=0)
    return Gateway("plain", rule_1988.fit(rng, data.rows[order], targets[order], HIDDEN_1988, epochs))
