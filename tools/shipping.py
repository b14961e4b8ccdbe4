"""What the scripts that build the shipped models share."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads would change the rounding, and so the model

from pathlib import Path

from rt_sonar.evaluation.validation import describe
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import save_model

MODELS = Path(__file__).parent.parent / "models"


def ship(model: Model, name: str, about: str, data: str) -> None:
    model.provenance.update(about=about, data=[data])
    save_model(model, MODELS / f"{name}.npz")
    print(f"Wrote models/{name}.npz\n{describe(model)}\n")
