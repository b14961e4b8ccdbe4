import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
import soundfile
from commands import messages, run
from sounds import of
from streams import add_correction

import rt_sonar


def verdicts(stream):
    return [(d.channel, d.sample, d.label) for d in of(rt_sonar.Decision, stream)]


def test_a_file_gives_the_commands_messages_and_the_windows(bottles):
    stream = msgspec.json.decode(msgspec.json.encode(list(rt_sonar.classify(bottles[0]))))
    expected = messages("classify", bottles[0])
    assert [
        {key: got[key] for key in wanted} for got, wanted in zip(stream, expected, strict=True)
    ] == expected
    assert len(list(rt_sonar.classify(bottles[0]))[1].window) == 4 * 256


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32", "float64"])
def test_an_array_gives_what_its_file_does(bottles, dtype):
    samples, rate_hz = soundfile.read(bottles[0], dtype=dtype)
    expected = verdicts(rt_sonar.classify(bottles[0]))
    assert verdicts(rt_sonar.classify(samples, rate_hz)) == expected
    turned = np.stack([0 * samples, samples]).T
    assert verdicts(rt_sonar.classify(turned, 500e3, channel=2)) == [(2, *rest) for _, *rest in expected]


@pytest.mark.parametrize(
    ("arguments", "settings", "named"),
    [
        ((np.zeros(9),), {}, "rate_hz"),
        (("missing.wav",), {}, "missing.wav"),
        ((["missing.wav", "other.wav"],), {}, "missing.wav"),
        (([],), {}, "at least one"),
        ((np.zeros((2, 9000)), 5e5), {}, "frames × channels"),
        ((np.zeros(9, np.int64), 5e5), {}, "int64"),
        ((np.zeros(9), 48_000), {}, "too low"),
        ((np.zeros(9), 5e5), {"modle": "none"}, "'model'"),
        ((np.zeros(9), 5e5), {"db": "log.db"}, "command line"),
    ],
)
def test_mistakes_raise_at_once(arguments, settings, named):
    with pytest.raises(rt_sonar.SonarError, match=named):
        rt_sonar.classify(*arguments, **settings)


def test_the_tables_are_the_commands_and_a_log_adds_its_reviews(bottles, tmp_path):
    db, trains_csv, echoes_csv = (tmp_path / name for name in ("log.db", "trains.csv", "echoes.csv"))
    start = "2024-06-01T12:00"
    exports = "--format", "csv", "-o", trains_csv, "--echoes", echoes_csv
    run("classify", bottles[0], "--start", start, "--db", db, *exports)
    found = rt_sonar.tables(bottles[0], start=start)
    assert rt_sonar.tables(db) == rt_sonar.tables([bottles[0]], start=start) == found
    for table, path in zip(found, (trains_csv, echoes_csv), strict=True):
        assert pl.read_csv(path, try_parse_dates=True).to_dict(as_series=False) == table
        assert pl.DataFrame(table).schema["utc"] == pl.Datetime("us", "UTC")
        assert pd.DataFrame(table)["utc"].dt.hour.unique().tolist() == [12]
    add_correction(db, 1, "air")
    trains, echoes = rt_sonar.tables(db)
    assert (trains["label"][0], trains["final_label"][:2]) == (
        found.trains["label"][0],
        ["air", trains["label"][1]],
    )
    assert echoes["final_label"].count("air") == trains["echoes"][0]
    assert rt_sonar.tables(db, echoes=False) == (trains, {name: [] for name in echoes})
