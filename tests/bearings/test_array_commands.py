"""An array through the commands."""

import csv

import numpy as np
import pytest
import soundfile
from commands import messages, run

from rt_sonar.bearings.course import course_of

PLACES = "0,0,0;0.05,0,0;0.025,0.0433,0;0.025,0.0144,0.0408"


def test_a_simulated_array_is_heard_where_its_truth_says(tmp_path):
    scene, config, log = tmp_path / "array_20240601_120000.wav", tmp_path / "array.toml", tmp_path / "log.db"
    run("simulate", "-o", scene, "--trains", 1, "--seed", 3, "--snr", "30:30", "--hydrophones", PLACES)
    assert soundfile.info(scene).channels == 4
    (truth,) = csv.DictReader(scene.with_suffix(".selections.txt").read_text().splitlines(), delimiter="\t")

    config.write_text(f'hydrophones = "{PLACES}"')
    stream = messages(
        "replay", scene, "--speed", "max", "--config", config, "--db", log, "--plot", tmp_path / "plot.svg"
    )
    echoes = [message for message in stream if message["type"] == "echo"]
    assert [echoes[0]["bearing_deg"], echoes[0]["elevation_deg"]] == pytest.approx(
        [float(truth["Bearing (deg)"]), float(truth["Elevation (deg)"])], abs=0.5
    )
    assert [message["label"] for message in stream if message["type"] == "decision"] == [truth["Label"]]
    assert [message for message in messages("export", log) if message["type"] == "echo"] == echoes
    assert "Bearing (°)" in (tmp_path / "plot.svg").read_text()

    (train,) = csv.DictReader(run("export", log, "--format", "csv").stdout.splitlines())
    first, last = echoes[0], echoes[-1]
    turn = (last["bearing_deg"] - first["bearing_deg"]) / (last["time_s"] - first["time_s"])
    assert float(train["bearing_deg"]) == pytest.approx(
        (first["bearing_deg"] + last["bearing_deg"]) / 2, abs=0.2
    )
    assert float(train["turn_deg_per_s"]) == pytest.approx(turn, abs=0.4)

    (selection,) = csv.DictReader(run("export", log, "--format", "raven").stdout.splitlines(), delimiter="\t")
    assert selection["Bearing (deg)"] == train["bearing_deg"]
    assert (
        f"bearing {echoes[int(train['echoes_used']) - 1]['bearing_deg']:.1f}°"
        in run("export", log, "--format", "text").stdout
    )

    run("report", log, "-o", tmp_path / "report.html", "--tables", tmp_path / "tables")
    assert "<h2>Bearings</h2>" in (tmp_path / "report.html").read_text()
    (encounter,) = csv.DictReader((tmp_path / "tables/encounters.csv").read_text().splitlines())
    assert encounter["first_bearing_deg"] == encounter["last_bearing_deg"] == train["bearing_deg"]


def test_a_course_crosses_north_and_ignores_wrong_bearings():
    times_s = np.linspace(10, 12, 21)
    bearings = (358 + 3 * (times_s - 10)) % 360
    bearings[[0, 3, 9]] = np.nan, 200, 30
    course = course_of(times_s, bearings, np.where(times_s < 11, np.nan, -20))
    assert course == {"bearing_deg": 1, "turn_deg_per_s": 3, "elevation_deg": -20}
    assert course_of(times_s[:2], bearings[:2], np.full(2, np.nan)) == {"bearing_deg": 358.3}
    assert course_of(times_s[:1], bearings[:1], bearings[:1]) == {}
