"""What the scripts that build the shipped models share."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads would change the rounding, and so the model

from pathlib import Path

import numpy as np

from rt_sonar.events.messages import UNKNOWN
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import save_model
from rt_sonar.model.stopping import stops
from rt_sonar.training.calibration import CRITERION, drives
from rt_sonar.training.data.loading import DataSet
from rt_sonar.evaluation.validation import describe

MODELS = Path(__file__).parent.parent / "models"


def ship(model: Model, name: str, about: str, data: str) -> None:
    model.provenance.update(about=about, data=[data])
    save_model(model, MODELS / f"{name}.npz")
    print(f"Wrote models/{name}.npz\n{describe(model)}\n")


def ratios(model: Model, data: DataSet) -> np.ndarray:
    """After every echo."""
    return model.gateway.ratios_of(drives(model.gateway, data.responses(model.ear), data.lengths))


def verdicts(model: Model, data: DataSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each train's leading label, whether it was decided, and the echoes spent."""
    stopped = stops(ratios(model, data), data.lengths, CRITERION)
    labels = np.array(model.labels, object)[stopped.choice]
    return labels, (stopped.ratio >= CRITERION) & (labels != UNKNOWN), stopped.echoes
