import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rt_sonar.errors import InputError
from rt_sonar.model.chirp import Chirp
from rt_sonar.model.cues import Observed
from rt_sonar.model.front_end import Ear
from rt_sonar.model.gateway import Gateway
from rt_sonar.model.mlp import Mlp
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import card, load_model, save_model, shipped_models

FROZEN = Path(__file__).parents[1] / "released/model-version-1.npz"  # never to be written again
WINDOWS = np.sin(np.arange(512).reshape(2, 256) ** 1.1)
ARRAYS = dict(np.load(FROZEN))
HEADER = json.loads(ARRAYS["header"].tobytes())
VALUES = st.sampled_from([None, True, -1, 0, 1, 1e-300, 1e300, 10**30, "", "chirp", [], [0, 0], [9, 1], {}])


def ratios(model):
    responses = model.ear.front_end.respond(WINDOWS) if model.ear else np.ones((2, 60))
    evidence, _ = model.evidence(
        Observed(responses, WINDOWS.astype(float), np.arange(2.0), np.array([True, False]))
    )
    return model.ratios_of(model.scores_along(evidence, np.array([2])))


def altered(folder, header, arrays=None):
    text = json.dumps(HEADER | header).encode()
    arrays = ARRAYS | {"header": np.frombuffer(text, np.uint8)} | (arrays or {})
    np.savez(folder / "altered.npz", **{key: array for key, array in arrays.items() if array is not None})
    return str(folder / "altered.npz")


def works_or_says_why(path):
    try:
        return ratios(load_model(path)).sum(axis=1) == pytest.approx(1, abs=1e-5)
    except InputError as error:
        return str(error).startswith(path) and "\n" not in str(error)


def test_a_version_1_file_still_opens_and_means_the_same():
    model = load_model(str(FROZEN))
    assert (model.labels, model.ear.band_hz, model.ear.threshold_db) == (
        ("near", "far", "unknown"),
        (50e3, 150e3),
        7.5,
    )
    assert ratios(model) == pytest.approx(
        np.array([[0.000435, 0.004344, 0.995221], [0.000334, 0.005976, 0.99369]]), abs=1e-6
    )


def test_a_model_comes_back_whole_under_any_suffix(tmp_path):
    network = Mlp.random(np.random.default_rng(0), 1, (60, 2), "sigmoid")
    chirp = Chirp(8000, 1100, 500, 0.25)
    model = Model(
        "mine", ("å", "<b>"), Gateway("plain", network, 2.0), Ear(chirp, chirp.band_hz), {"seed": 3}
    )
    save_model(model, tmp_path / "mine.model")
    loaded = load_model(str(tmp_path / "mine.model"))
    assert replace(loaded, gateway=None) == replace(model, gateway=None)
    assert np.array_equal(loaded.gateway.network.weights, network.weights)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.model"]


def test_every_shipped_model_works_and_has_a_card():
    assert shipped_models() == ["bottles", "bottles-1993", "cylinder-rock", "porpoise"]
    for name in shipped_models():
        assert ratios(load_model(name)).sum(axis=1) == pytest.approx(1, abs=1e-5)
        assert card(name).startswith(f"# {name}\n")


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(InputError, match=r"botles: .*bottles, bottles-1993"):
        load_model("botles")


@pytest.mark.parametrize(
    ("header", "arrays", "named"),
    [
        ({"version": 3, "labels": 7}, {}, "version 3.*upgrade"),
        ({}, {"header": None}, "not a model file"),
        ({}, {"weights_1": None}, "weights_1 is missing"),
        ({}, {"biases_0": np.full((2, 1, 3), np.nan)}, "biases_0"),
        ({}, {"weights_0": np.ones((2, 6, 3))}, "layer 0 does not fit"),
        ({}, {"weights_0": np.array([print], object)}, "Python objects"),
        ({"labels": ["a", "b"]}, {}, "layer 1 does not fit"),
        ({"labels": ["a", "a", "b"]}, {}, "twice"),
        ({"band_hz": [5e4, 3e5]}, {}, "band"),
        ({"front_end": HEADER["front_end"] | {"count": 10**9}}, {}, "count"),
        (
            {"front_end": {"type": "chirp", "rate_hz": 8000, "start_hz": 1, "stop_hz": 9, "duration_s": 1e9}},
            {},
            "cannot last",
        ),
    ],
)
def test_what_is_wrong_is_named(tmp_path, header, arrays, named):
    with pytest.raises(InputError, match=named):
        load_model(altered(tmp_path, header, arrays))


@settings(max_examples=300)
@given(st.sampled_from([*HEADER, *HEADER["front_end"]]), VALUES)
def test_any_header_works_or_is_refused(tmp_path, key, value):
    header = {key: value} if key in HEADER else {"front_end": HEADER["front_end"] | {key: value}}
    assert works_or_says_why(altered(tmp_path, header))


@given(st.sampled_from(list(ARRAYS)), st.lists(st.integers(0, 5), max_size=4), st.sampled_from("efgiU?D"))
def test_any_array_works_or_is_refused(tmp_path, key, shape, kind):
    arrays = {key: np.ones(shape, kind)}
    np.savez(tmp_path / "altered.npz", **ARRAYS | arrays)
    assert works_or_says_why(str(tmp_path / "altered.npz"))


@given(st.integers(0, FROZEN.stat().st_size), st.integers(0, 3000), st.binary(max_size=4))
def test_any_damage_is_harmless_or_refused(tmp_path, start, lost, inserted):
    whole = FROZEN.read_bytes()
    (tmp_path / "damaged.npz").write_bytes(whole[:start] + inserted + whole[start + lost :])
    assert works_or_says_why(str(tmp_path / "damaged.npz"))
