"""The echoes that a model is explained on, from any data that `train` takes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rt_sonar.errors import InputError
from rt_sonar.formats.envelope_table import Envelopes, read_table
from rt_sonar.model.model import Model
from rt_sonar.settings import Analysis
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.data.spelling import spelled_alike

MOST_RETURNS = 5000
MOST_ECHOES = 1000  # that are taken, evenly spread, from other data than a lone table


def echoes_for(model: Model, files: LabelledFiles, settings: Analysis) -> tuple[Envelopes, np.ndarray | None]:
    """Some echoes' responses with their labels, and the cues that the model hears beside them."""
    if len(files.paths) == 1 and files.tables:
        return _table(model, files.tables[0]), None
    data = files.load(settings, files.ear_of(model), spellings=model.labels)
    responses, cues = [], []
    for echoes, _ in data.observed(model.ear):
        responses.append(echoes.responses)
        cues.append(np.hstack([echoes.responses[:, :0], *model.cues.evidence(model.ear, echoes)[0]]))
    rows = np.unique(np.linspace(0, len(data.rows) - 1, MOST_ECHOES, dtype=int))
    labels = np.repeat(data.labels, data.lengths).astype(str)
    chosen = np.concatenate(responses)[rows]
    if model.ear:  # Otherwise a centroid would be little but its loudest echo.
        chosen = chosen / (chosen.max(axis=1, keepdims=True) + np.float32(1e-30))
    return Envelopes(chosen, labels[rows]), np.concatenate(cues)[rows]


def _table(model: Model, path: Path) -> Envelopes:
    """All of a table's rows, in their order. They need no labels."""
    if not model.takes_envelopes:
        raise InputError(
            f"{path}: is an envelope table, but {model.name} takes sound: give recordings or pings"
        )
    table = read_table(path, MOST_RETURNS)
    return table if table.labels is None else replace(table, labels=spelled_alike(table.labels, model.labels))
