"""The Python API for training: a classifier of pings that follows scikit-learn's conventions."""

import logging
import os
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from rt_sonar.display.repeats import counting_repeats
from rt_sonar.errors import UsageError
from rt_sonar.evaluation import report
from rt_sonar.evaluation.hearing import hearing_of
from rt_sonar.evaluation.validation import describe, validation_of
from rt_sonar.events.messages import folded
from rt_sonar.formats.overwriting import Content, Output, refuse_overwriting
from rt_sonar.formats.recorded_trains import trains_of
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import load_model, save_model
from rt_sonar.model.stopping import CRITERION
from rt_sonar.settings import Analysis, settings_from
from rt_sonar.stages.segmenter.pings import advice_on_silent_pings
from rt_sonar.training import recipes
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.data.pings import LabelledPings

log = logging.getLogger(__name__)

SETTINGS = ("range", "sound_speed", "band", "threshold", "criterion")


class Assessment(NamedTuple):
    """What `rt-sonar evaluate` gives: its report, and the figures that its JSON has under `score`."""

    figures: dict[str, Any]
    report: str


@dataclass(eq=False)
class Classifier:
    """Learns to tell targets apart from a matrix with one ping's record in each row, sampled at `rate_hz`.

    If the rows are windows that are `cut` already, no echo is searched for. The other arguments are the
    options of `rt-sonar train`. Rows that share a number in `trains` are judged together, and each of them
    gets that train's answer. After `fit` or `load`, `classes_` holds the labels.
    """

    rate_hz: float
    _: KW_ONLY
    range: tuple[float, float] | None = None
    sound_speed: float | None = None
    band: tuple[float, float] | None = None
    threshold: float | None = None
    criterion: float = CRITERION
    cut: bool = False
    seed: int = 0

    @classmethod
    def load(cls, model: str | os.PathLike[str], rate_hz: float, **params: Any) -> Self:
        """A classifier with a shipped model, or one from a file, for pings at `rate_hz`."""
        loaded = cls(rate_hz, **params)
        loaded.model_ = load_model(os.fspath(model))
        loaded.classes_, loaded._outputs = np.array(loaded.model_.targets), slice(None)
        if not loaded.model_.ear:
            raise UsageError(
                f"the model {loaded.model_.name} takes envelope tables, not sound: choose another"
            )
        return loaded

    def fit(
        self,
        pings: ArrayLike,
        labels: ArrayLike,
        groups: ArrayLike | None = None,
        trains: ArrayLike | None = None,
    ) -> Self:
        """Trains and calibrates a model. Its cross-validation keeps `groups` whole, or else near repeats."""
        rows = self._rows(pings, label=labels, group=groups, train=trains)
        with counting_repeats():
            self.model_: Model = recipes.train(
                LabelledFiles([], arrays=[rows]), self._settings(None), seed=self.seed
            )
        given = dict(zip(map(folded, rows.labels), np.ravel(labels).tolist(), strict=True))
        classes = np.array([given[folded(label)] for label in self.model_.targets])
        self.classes_: np.ndarray = np.sort(classes)
        self._outputs: np.ndarray | slice = np.argsort(classes)
        validation = validation_of(self.model_)
        for caution in (*hearing_of(self.model_).cautions(), *(validation.cautions() if validation else ())):
            log.warning("%s", caution)
        return self

    def predict(self, pings: ArrayLike, trains: ArrayLike | None = None) -> np.ndarray:
        """The best guess for each row, however unsure. A ping without an echo gets the first label."""
        guesses: np.ndarray = self.classes_[self.predict_proba(pings, trains).argmax(axis=1)]
        return guesses

    def predict_proba(self, pings: ArrayLike, trains: ArrayLike | None = None) -> np.ndarray:
        """The ratios of `classes_`, as rows × labels, scaled to a sum of 1 without that of `unknown`."""
        ratios = self._ratios(pings, trains) + 1e-12
        shares: np.ndarray = ratios / ratios.sum(axis=1, keepdims=True)
        return shares

    def decide(self, pings: ArrayLike, trains: ArrayLike | None = None) -> list[Any]:
        """Each row's label if its train is decided, as by `classify`, and otherwise None."""
        ratios = self._ratios(pings, trains, only_decided=True)
        labels, sure = self.classes_[ratios.argmax(axis=1)].tolist(), ratios.max(axis=1) > 0
        return [label if decided else None for label, decided in zip(labels, sure, strict=True)]

    def score(self, pings: ArrayLike, labels: ArrayLike) -> float:
        """The share of the rows whose best guess is right. A ping without an echo is wrong."""
        ratios = self._ratios(pings, None)
        return float(np.mean((self.classes_[ratios.argmax(axis=1)] == np.ravel(labels)) & ratios.any(axis=1)))

    def evaluate(
        self,
        pings: ArrayLike,
        labels: ArrayLike,
        groups: ArrayLike | None = None,
        trains: ArrayLike | None = None,
    ) -> Assessment:
        """Sets the decisions against the truth, as `rt-sonar evaluate` does."""
        model, rows = self._model(), self._rows(pings, label=labels, group=groups, train=trains)
        evaluation = LabelledFiles([], arrays=[rows]).evaluated(self._settings(model), model)
        return Assessment(evaluation.figures(), report.as_text(evaluation))

    def transform(self, pings: ArrayLike) -> np.ndarray:
        """The front end's response to each ping's echo, as rows × values. It is NaN if there is no echo."""
        numbers, data = self._heard(pings, None)
        features = np.full((len(numbers), self._model().response_size), np.nan, np.float32)
        if data:
            features[data.numbers] = data.responses(self._model().ear)
        return features

    def describe(self) -> str:
        """What `rt-sonar train` prints: what was heard, and the score on held-out data."""
        return describe(self._model())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file, which every command takes as `--model`."""
        refuse_overwriting([Output(Path(path), "train", Content.MODEL)])
        save_model(self._model(), Path(path))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if others := sorted(params.keys() - self.get_params().keys()):
            raise UsageError(f"a classifier has no {others[0]!r}: it has {', '.join(self.get_params())}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so rt-sonar need not depend on it."""
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise UsageError("the classifier has no model yet: call fit, or make it with Classifier.load")
        return self.model_

    def _settings(self, model: Model | None) -> Analysis:
        """The settings that are given, over those that a model keeps."""
        given = {name: value for name in SETTINGS if (value := getattr(self, name)) is not None}
        return settings_from((model.ear.kept() if model and model.ear else {}) | given).analysis

    def _rows(self, pings: ArrayLike, **columns: ArrayLike | None) -> LabelledPings:
        """Checks the arrays as those of a file are."""
        try:
            matrix = np.asarray(pings)
        except ValueError:
            matrix = np.asarray(pings, object)  # It is ragged, which the check will say.
        rows = len(np.atleast_2d(matrix))
        arrays = {"train": np.arange(rows), "label": np.full(rows, "unlabelled")}
        for key, column in columns.items():
            if column is not None:
                arrays[key] = np.array(np.asarray(column).tolist())  # pandas keeps text as objects.
        arrays |= {"windows" if self.cut else "pings": matrix, "sample_rate_hz": np.asarray(self.rate_hz)}
        return LabelledPings("the array", trains_of(arrays, "the array", None))

    def _heard(self, pings: ArrayLike, trains: ArrayLike | None) -> tuple[np.ndarray, DataSet | None]:
        """Each row's train, and the trains that have an echo."""
        model, rows = self._model(), self._rows(pings, train=trains)
        settings, numbers = self._settings(model), rows.rows.train
        heard = list(rows.trains(settings, model.ear))
        if silent := len(numbers) - sum(len(train.rows) for train in heard):
            advice = advice_on_silent_pings(rows.plan(settings, model.ear))
            log.warning("%d of %d pings gave no echo: %s", silent, len(numbers), advice)
        return numbers, DataSet.of(heard) if heard else None

    def _ratios(self, pings: ArrayLike, trains: ArrayLike | None, only_decided: bool = False) -> np.ndarray:
        """The ratios of `classes_` where each row's train stopped. They are 0 if it had no echo."""
        numbers, data = self._heard(pings, trains)
        ratios = np.zeros((len(numbers), len(self.classes_)))
        if data:
            evaluation, heard = data.judged_by(self.model_, self.criterion), np.isin(numbers, data.numbers)
            own = evaluation.stopped.ratios[:, evaluation.is_target][:, self._outputs]
            own = own * evaluation.decided[:, None] if only_decided else own
            ratios[heard] = own[np.searchsorted(data.numbers, numbers[heard])]
        return ratios
