"""An array through the commands."""

import csv

import pytest
import soundfile
from commands import messages, run

PLACES = "0,0,0;0.05,0,0;0.025,0.0433,0;0.025,0.0144,0.0408"


def test_a_simulated_array_is_heard_where_its_truth_says(tmp_path):
    scene, config, log = tmp_path / "array.wav", tmp_path / "array.toml", tmp_path / "log.db"
    run("simulate", "-o", scene, "--trains", 1, "--seed", 3, "--snr", "30:30", "--hydrophones", PLACES)
    assert soundfile.info(scene).channels == 4
    (truth,) = csv.DictReader(scene.with_suffix(".selections.txt").read_text().splitlines(), delimiter="\t")

    config.write_text(f'hydrophones = "{PLACES}"')
    stream = messages("replay", scene, "--speed", "max", "--config", config, "--db", log)
    echoes = [message for message in stream if message["type"] == "echo"]
    assert [echoes[0]["bearing_deg"], echoes[0]["elevation_deg"]] == pytest.approx(
        [float(truth["Bearing (deg)"]), float(truth["Elevation (deg)"])], abs=0.5
    )
    assert [message["label"] for message in stream if message["type"] == "decision"] == [truth["Label"]]
    assert [message for message in messages("export", log) if message["type"] == "echo"] == echoes
