import json
from dataclasses import replace

import numpy as np
import pytest
from commands import run, run_here
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage

from rt_sonar.errors import SonarError
from rt_sonar.formats.envelope_table import Envelopes
from rt_sonar.model.front_end import Ear
from rt_sonar.model.gateway import Gateway
from rt_sonar.model.long_window import Spectrogram
from rt_sonar.model.mlp import Mlp
from rt_sonar.model.model import Model
from rt_sonar.model.model_file import load_model, save_model
from rt_sonar.papers.explain.echoes import echoes_for
from rt_sonar.papers.explain.figures import FIGURES
from rt_sonar.papers.explain.weight_analysis import analyse, cut, features
from rt_sonar.settings import Analysis
from rt_sonar.sim.scenes import bottle_scene
from rt_sonar.training.data.loading import LabelledFiles

WIDTHS = np.linspace(3, 20, 100)
HUMPS = np.exp(-(((np.arange(60) - 30) / WIDTHS[:, None]) ** 2)).astype(np.float32)
TABLE = Envelopes(HUMPS, np.where(WIDTHS > 10, "$wide^$", "narrow"))


def model_with(sizes, labels=("cylinder", "rock"), integrator="average"):
    network = Mlp.random(np.random.default_rng(0), 3, [*sizes, len(labels)], "relu")
    return Model("planted", labels, Gateway(integrator, network))


def planted():
    """Unit 7 is excited by the outer bands and speaks loudly for the cylinder; unit 2 only for `unknown`."""
    model = model_with([61, 20], ("cylinder", "rock", "unknown"))
    hidden, output = model.gateway.network.weights
    hidden[0, :60, 6] = hidden[0, :60, 1] = np.abs(np.arange(60) - 30) / 100
    output[0, 6], output[0, 1] = (5, -5, 0), (0, 0, 50)
    return model


def test_a_planted_bandwidth_detector_is_found():
    found = analyse(planted(), TABLE)
    assert (found.unit.number, found.unit.speaks_for) == (7, "cylinder")
    assert found.unit.correlations["bandwidth"] > 0.95
    bandwidths = [cluster.features["bandwidth"] for cluster in found.clusters]
    assert (len(bandwidths), bandwidths) == (21, sorted(bandwidths))
    assert (list(found.clusters[0].labels), list(found.clusters[-1].labels)) == (["narrow"], ["$wide^$"])


@pytest.mark.parametrize(("inputs", "integrator"), [(61, "average"), (60, "accumulator")])
def test_activations_are_the_networks_own(inputs, integrator):
    model = model_with([inputs, 20], integrator=integrator)
    gateway = model.gateway
    states = gateway.network.forward(gateway.inputs(gateway.evidence(HUMPS), np.ones(100)))[1][0]
    for unit in range(1, 21):
        found = analyse(model, TABLE, unit)
        np.testing.assert_allclose(found.activations.clip(0), states[:, unit - 1], atol=1e-5)
        assert unit in [shown.number for shown in found.units]


def test_features_are_counted_in_bands_at_any_level():
    shape = np.interp(np.arange(60), [10, 30, 40, 45], [0, 1.01, 1.01, 0])
    found = features(np.array([shape, 8 * shape]))
    assert {name: pair.tolist() for name, pair in found.items()} == {
        "bandwidth": [23, 23],
        "onset": [16, 16],
        "decay": [4, 4],
    }


@given(st.lists(st.integers(0, 30), min_size=2, max_size=120))
def test_every_return_is_in_exactly_one_cluster(values):
    activations = np.array(values, float)
    clusters = cut(linkage(activations[:, None], "complete"), activations)
    assert sorted(row for rows in clusters for row in rows) == list(range(len(values)))


@pytest.mark.parametrize(
    ("sizes", "rows", "unit", "cause"),
    [([61], 9, None, "one hidden layer"), ([61, 4], 9, 5, "units 1 to 4"), ([61, 4], 1, None, "more rows")],
)
def test_what_cannot_be_explained_is_refused(sizes, rows, unit, cause):
    with pytest.raises(SonarError, match=cause):
        analyse(model_with(sizes), replace(TABLE, values=HUMPS[:rows], labels=None), unit)


def test_the_command_gives_tables_figures_and_json(tmp_path):
    model, table = tmp_path / "planted.npz", tmp_path / "table.csv"
    save_model(planted(), model)
    np.savetxt(table, np.column_stack([HUMPS.round(4), TABLE.labels]), "%s", ",")
    text = run_here("explain", model, table, "--plot", tmp_path / "figures").stdout
    assert "network 1 of 3: 12 of 20 hidden units" in text
    assert "Unit 7:" in text
    assert len(list((tmp_path / "figures").glob("*.png"))) == 4
    found = json.loads(run_here("explain", model, table, "--unit", 3, "--format", "json").stdout)
    assert (found["unit"], np.shape(found["weight_states"])) == (3, (100, 60))


def test_equal_unlabelled_rows_are_one_cluster(tmp_path):
    save_model(planted(), tmp_path / "planted.npz")
    np.savetxt(tmp_path / "table.txt", HUMPS[[50, 50, 50]])
    done = run(
        "explain", tmp_path / "planted.npz", tmp_path / "table.txt", "--plot", tmp_path, "--format", "json"
    )
    assert [cluster["rows"] for cluster in json.loads(done.stdout)["clusters"]] == [[0, 1, 2]]
    assert "Warning" not in done.stderr


def test_a_model_of_echoes_is_explained_on_a_recording_with_the_networks_own_activations(tmp_path):
    bottle_scene(np.random.default_rng(0), 3).write(tmp_path / "x.wav")
    model, files = load_model("bottles"), LabelledFiles([str(tmp_path / "x.wav")])
    responses, cues = echoes_for(model, files, Analysis())
    found = analyse(model, responses, None, cues)
    assert {label for cluster in found.clusters for label in cluster.labels} == set(model.targets)
    assert responses.values.max(axis=1) == pytest.approx(1)  # so that loud echoes do not make the centroids
    ((echoes, _),) = files.load(Analysis(), model.ear).observed(model.ear)
    evidence = replace(model, fit_test=None).evidence(echoes)[0]
    states = model.gateway.network.forward(model.gateway.inputs(evidence, np.ones(len(evidence))))[1][0]
    np.testing.assert_allclose(found.activations.clip(0), states[:, found.unit.number - 1], atol=1e-4)


def test_a_tables_published_labels_get_the_models_names(tmp_path):
    np.savetxt(tmp_path / "x.csv", np.column_stack([HUMPS.round(4), ["M", "R"] * 50]), "%s", ",")
    table, _ = echoes_for(planted(), LabelledFiles([str(tmp_path / "x.csv")]), Analysis())
    assert table.labels[:2].tolist() == ["cylinder", "rock"]


@pytest.mark.parametrize(("filters", "frames", "width"), [(3, 20, "duration"), (60, 1, "bandwidth")])
def test_a_front_ends_filters_are_drawn_by_their_frequencies(tmp_path, filters, frames, width):
    band = {"low_hz": 34e3, "high_hz": 46e3, "filters": filters, "frames": frames}
    ear = Ear(Spectrogram(rate_hz=130_000, length=640, onset=64, **band), (34e3, 46e3))
    found = analyse(replace(planted(), ear=ear), replace(TABLE, values=HUMPS[:8], labels=None))
    assert width in found.unit.correlations
    FIGURES["centroids"](found, tmp_path / "x.svg")
    assert "<!-- 40 -->" in (tmp_path / "x.svg").read_text()


def test_a_model_of_echoes_is_refused_a_table(tmp_path):
    np.savetxt(tmp_path / "table.txt", HUMPS)
    assert "takes sound" in run_here("explain", "bottles", tmp_path / "table.txt", status=1).stderr
