from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sounds import add_clicks, as_blocks, hiss, pcm

from rt_sonar.errors import InputError, UsageError
from rt_sonar.events.messages import Closed
from rt_sonar.formats.config import read_config
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import DECLARED, Analysis, Exports, Settings, settings_from

scalars = st.one_of(st.booleans(), st.integers(), st.floats(), st.text(max_size=8), st.floats().map(str))
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3), max_leaves=4)


@pytest.mark.parametrize(
    "written",
    [
        b'band = "5e4:1.5e5"\nchannel = 2\ntrain-gap = 1\nformat = "JSON"',
        b"\xef\xbb\xbf# station\r\n\r\nBAND = [50_000, 150000.0]\r\n"
        b"channel = [2]\r\ntrain_gap = '1'\r\nformat = 'json'\r\n",
    ],
)
def test_settings_as_people_write_them(tmp_path, written):
    (path := tmp_path / "station.toml").write_bytes(written)
    assert settings_from(read_config(path)) == Settings(
        analysis=Analysis(band=(50e3, 150e3), channel=(2,), train_gap=1), exports=Exports(format="json")
    )


@pytest.mark.parametrize(
    ("written", "named"),
    [
        (b"devcie = 'x'", "did you mean 'device'"),
        (b"[capture]\ndevice = 'x'", r"\[capture\]"),
        (b"train-gap = 1\ntrain_gap = 2", "twice"),
        (b"model = bottles", "line 1"),
        (b"criterion = '0,96'", "criterion cannot be '0,96': give a plain number over 0.5 up to 1$"),
        (b"format = 'xlsx'", "give audacity or csv or json"),
        (b"channel = '1,2'", "a whole number from 1 up to 256, once or several times"),
        (b"speed = 0", "a plain number from 0.001 up to 1000000 or max"),
        (b"band = [1, 2, 3]", "2 values, each a plain number over 0"),
        (b"stdin = 'perhaps'", "true or false"),
        (b"device = 3", "text"),
        (b"\xff\xfem\x00", "UTF-8"),
        pytest.param(b"band = " + b"[" * 5000, "TOML", id="deep"),
        pytest.param(b"#" * (2 << 20), "too large", id="huge"),
    ],
)
def test_what_is_wrong_in_a_file_is_named(tmp_path, written, named):
    (path := tmp_path / "station.toml").write_bytes(written)
    with pytest.raises(UsageError, match=named):
        settings_from(read_config(path))


@settings(max_examples=500)
@given(st.dictionaries(st.sampled_from(list(DECLARED)) | st.text(max_size=5), values, max_size=2))
def test_any_values_give_settings_or_one_line(written):
    try:
        outcome = settings_from(written)
    except UsageError as error:
        outcome = str(error)
    assert isinstance(outcome, Settings) or "\n" not in outcome


@settings(max_examples=150)
@given(
    st.sampled_from([1000, 8000, 250_000, 500_000, 10_000_000]),
    st.fixed_dictionaries(
        {},
        optional={
            "band": st.lists(st.floats(0, 6e5), min_size=2, max_size=2).map(sorted),
            "range": st.lists(st.floats(0, 1e4), min_size=2, max_size=2).map(sorted),
            "threshold": st.floats(0, 120),
            "train_gap": st.floats(0, 1e5),
        },
    ),
)
def test_any_accepted_settings_can_be_run(rate_hz, written):
    blocks = as_blocks(pcm(add_clicks(hiss(0.02), [3000, 6000], 40)), rate_hz=rate_hz)
    with suppress(UsageError, InputError):
        *_, last = Pipeline(settings_from(written).analysis, None).analyse([*blocks, Closed("test")])
        assert last.messages == [Closed("test")]
