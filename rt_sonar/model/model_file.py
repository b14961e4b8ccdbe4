"""Model files: an `.npz` with a JSON header and the network's layers. They hold no pickle."""

from dataclasses import replace
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, cast

import msgspec
import numpy as np
from msgspec import Meta, Struct

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.messages import UNKNOWN
from rt_sonar.formats.npz import read_arrays
from rt_sonar.formats.opening import name_of
from rt_sonar.formats.writing import replacing
from rt_sonar.model.analytic import has_analytic, step_of
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.cues import Cues, Observed
from rt_sonar.model.front_end import Ear
from rt_sonar.model.gateway import Gateway, Integrator
from rt_sonar.model.goodness_of_fit import FitTest, vectors_of
from rt_sonar.model.long_window import Spectrogram
from rt_sonar.model.mlp import Activation, Mlp
from rt_sonar.model.model import Model
from rt_sonar.settings import Analysis, Positive, Rate

VERSION = 2  # Version 1 lacks the fields that have defaults here, and its cochleas state no window.
MAX_BYTES = 64 * 2**20
MAX_LABELS = 256
MAX_UNITS = 4096  # in one layer, over all the networks
MAX_WEIGHT = 1e6
MOST_LEAST_ECHOES = 1000


class _Versioned(Struct):
    version: Annotated[int, Meta(ge=1)]


class _Header(_Versioned):
    labels: Annotated[
        tuple[Annotated[str, Meta(min_length=1)], ...], Meta(min_length=2, max_length=MAX_LABELS)
    ]
    front_end: Cochlea | Chirp | Spectrogram | None
    band_hz: tuple[Positive, Positive] | None
    threshold_db: Annotated[float, Meta(gt=0, le=120)] | None
    integrator: Integrator
    activation: Activation
    layers: Annotated[int, Meta(ge=1, le=8)]
    temperature: Annotated[float, Meta(ge=1e-3, le=1e6)]
    provenance: dict[str, Any]
    cues: Cues = Cues()
    fit_limits: list[Annotated[float, Meta(ge=-100, le=100)]] | None = None
    least_echoes: Annotated[int, Meta(ge=1, le=MOST_LEAST_ECHOES)] = 1
    segmenter: Analysis = Analysis()
    lowest_rate_hz: Rate | None = None


def shipped_models() -> list[str]:
    names = (file.name for file in resources.files("rt_sonar.models").iterdir())
    return sorted(name.removesuffix(".npz") for name in names if name.endswith(".npz") and name[0] != ".")


def card(name: str) -> str:
    """A shipped model's description, in Markdown."""
    return (resources.files("rt_sonar.models") / f"{name}.md").read_text(encoding="utf-8")


def load_model(name_or_path: str) -> Model:
    """A shipped model by its name, or else a model file by its path."""
    if name_or_path in shipped_models():
        with resources.as_file(resources.files("rt_sonar.models") / f"{name_or_path}.npz") as path:
            return _read(path)
    if not Path(name_or_path).exists():
        raise InputError(
            f"{name_of(Path(name_or_path))}: there is no such model or file: "
            f"give a file that rt-sonar train wrote, or one of {', '.join(shipped_models())}"
        )
    return _read(Path(name_or_path))


def save_model(model: Model, path: Path) -> None:
    """Writes a model file, which replaces `path` only once it is whole.

    The same model gives the same bytes.
    """
    gateway, network, ear = model.gateway, model.gateway.network, model.ear
    header = _Header(
        VERSION,
        model.labels,
        cast(Cochlea | Chirp | Spectrogram, ear.front_end) if ear else None,
        ear.band_hz if ear else None,
        ear.threshold_db if ear else None,
        gateway.integrator,
        network.activation,
        len(network.weights),
        gateway.temperature,
        model.provenance,
        model.cues,
        model.fit_test.limits.tolist() if model.fit_test else None,
        model.least_echoes,
        ear.trained_with if ear else Analysis(),
        ear.lowest_rate_hz if ear else None,
    )
    arrays: dict[str, Any] = {"header": np.frombuffer(msgspec.json.encode(header), np.uint8)}
    for layer, (weights, biases) in enumerate(zip(network.weights, network.biases, strict=True)):
        arrays |= {f"weights_{layer}": weights.astype("<f4"), f"biases_{layer}": biases.astype("<f4")}
    if fit_test := model.fit_test:
        arrays["fit_bases"] = fit_test.bases.astype("<c8" if fit_test.of_waveforms else "<f4")
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def _read(path: Path) -> Model:
    arrays, name = read_arrays(path, MAX_BYTES), name_of(path)
    if "header" not in arrays:
        raise InputError(f"{name}: is not a model file: make one with rt-sonar train")
    text = arrays["header"].tobytes()
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) > VERSION:
            raise InputError(
                f"{name}: is a model file of version {version}, and this release reads up to {VERSION}: "
                "upgrade rt-sonar"
            )
        return _model(name_of(Path(path.stem)), msgspec.json.decode(text, type=_Header), arrays)
    except (ValueError, RecursionError, UsageError, msgspec.DecodeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{name}: the model is damaged ({cause}): copy or train it again") from None


def _model(name: str, header: _Header, arrays: dict[str, np.ndarray]) -> Model:
    weights, biases = (
        tuple(_layer(arrays, f"{kind}_{layer}") for layer in range(header.layers))
        for kind in ("weights", "biases")
    )
    gateway = Gateway(header.integrator, Mlp(weights, biases, header.activation), header.temperature)
    ear, fit_test = _ear(header), _fit_test(header, arrays)
    model = Model(
        name, header.labels, gateway, ear, header.provenance, header.cues, fit_test, header.least_echoes
    )
    evidence = _evidence_of_silence(model)
    sizes = [gateway.inputs(evidence, np.ones(1)).shape[1], *(layer.shape[2] for layer in weights[:-1])]
    networks = len(weights[0])
    for layer, (inputs, units) in enumerate(pairwise([*sizes, len(header.labels)])):
        shapes = (networks, inputs, units), (networks, 1, units)
        if (weights[layer].shape, biases[layer].shape) != shapes or not 0 < networks * units <= MAX_UNITS:
            raise ValueError(f"layer {layer} does not fit the front end and the labels")
    if len(set(header.labels)) < len(header.labels):
        raise ValueError("a label is there twice")
    return model


def _evidence_of_silence(model: Model) -> np.ndarray:
    """What the network gets of one silent echo.

    Raises ValueError if the cues or the fit test do not suit the ear.
    """
    ear, cues, fit_test = model.ear, model.cues, model.fit_test
    has_windows = ear and has_analytic(ear)
    if model.hears_waveforms and not has_windows:
        raise ValueError("it tests waveforms, which its front end does not give")
    windows = np.zeros((1, ear.front_end.length)) if ear and has_windows else None
    silence = Observed(np.ones((1, model.response_size)), windows, np.zeros(1), np.ones(1, bool))
    if cues.timing and not (
        ear and 0 <= cues.timing[0] <= cues.timing[1] - step_of(ear) < ear.front_end.length
    ):
        raise ValueError("its timing lies outside the window")
    if fit_test and fit_test.bases.shape[1] != vectors_of(ear, silence, fit_test.of_waveforms).shape[1]:
        raise ValueError("its fit test does not suit the front end")
    return replace(model, fit_test=None).evidence(silence)[0]


def _fit_test(header: _Header, arrays: dict[str, np.ndarray]) -> FitTest | None:
    if header.fit_limits is None:
        return None
    bases = _layer(arrays, "fit_bases", kinds="fc")
    if not (len(bases) == len(header.fit_limits) == len(header.labels) - 1 and header.labels[-1] == UNKNOWN):
        raise ValueError("its fit test does not suit the labels")
    return FitTest(bases, np.array(header.fit_limits))


def _ear(header: _Header) -> Ear | None:
    front_end, band_hz = header.front_end, header.band_hz
    if not (front_end or band_hz):
        return None
    if not (front_end and band_hz and band_hz[0] < band_hz[1] <= front_end.rate_hz / 2):
        raise ValueError("its band does not fit its front end")
    return Ear(front_end, band_hz, header.threshold_db, lowest_rate_hz=header.lowest_rate_hz).keeping(
        header.segmenter
    )


def _layer(arrays: dict[str, np.ndarray], key: str, kinds: str = "f") -> np.ndarray:
    array = arrays.get(key)
    if (
        array is None
        or array.ndim != 3
        or array.dtype.kind not in kinds
        or not (abs(array) <= np.float64(MAX_WEIGHT)).all()
    ):
        raise ValueError(f"{key} is missing, or is not an array of weights")
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
