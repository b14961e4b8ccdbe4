"""Whatever happens to a file, its reader gives a sound result or a one-line refusal."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.errors import InputError, UsageError
from rt_sonar.formats.audio import Recording
from rt_sonar.formats.labels import read_selections
from rt_sonar.formats.recorded_trains import read_trains
from rt_sonar.formats.start_times import parse_time, stamp_of
from rt_sonar.settings import Analysis

pytestmark = pytest.mark.filterwarnings("error")

WORDS = [b"", bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"data", b"LIST", b"\t", b"\n", b",", b'"', b"-"]
# Each replaces some bytes at a place, most often within the header.
EDITS = st.lists(
    st.tuples(
        st.integers(0, 130) | st.integers(0, 10_000),
        st.sampled_from([0, 1, 1, 4, 4, 10_000]),
        st.sampled_from(WORDS) | st.binary(min_size=1, max_size=4),
    ),
    min_size=1,
    max_size=4,
)


def audio(container, subtype):
    file = io.BytesIO()
    samples = np.random.default_rng(0).uniform(-0.1, 0.1, (5000 if container == "FLAC" else 300, 2))
    soundfile.write(file, samples, 500_000, subtype, format=container)
    return file.getvalue()


def trains(save):
    file = io.BytesIO()
    save(file, windows=np.ones((2, 256), "i2"), train=[0, 1], label=["a", "b"], sample_rate_hz=500_000)
    return file.getvalue()


def check_audio(path):
    with Recording(path) as recording:
        for block in recording.blocks(4096):
            assert block.shape[1] == recording.source.channels
            assert block.dtype in (np.int16, np.int32, np.float32)


def check_trains(path):
    found = read_trains(path)
    assert found.windows.shape == (len(found.train), 256)
    assert np.isfinite(found.windows).all()


def check_labels(path):
    for selection in read_selections(path):
        assert selection.label
        assert 0 <= selection.begin_s <= selection.end_s


SAMPLES = {
    "wav": (check_audio, audio("WAV", "PCM_16")),
    "wavex": (check_audio, audio("WAVEX", "PCM_24")),
    "adpcm": (check_audio, audio("WAV", "MS_ADPCM")),
    "rf64": (check_audio, audio("RF64", "FLOAT")),
    "w64": (check_audio, audio("W64", "DOUBLE")),
    "aiff": (check_audio, audio("AIFF", "PCM_24")),
    "flac": (check_audio, audio("FLAC", "PCM_16")),
    "npz": (check_trains, trains(np.savez)),
    "compressed npz": (check_trains, trains(np.savez_compressed)),
    "raven": (
        check_labels,
        b"Channel,Begin Time (s),End Time (s),Begin File,File Offset (s),Label\n1,1.5,2,a.wav,1,x\n",
    ),
    "audacity": (check_labels, b"0.5\t1.25\tporpoise\n\\\t1000\t2000\n2\t3\tnoise\n"),
}


def refusal(check, path):
    try:
        check(path)
    except InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize("kind", SAMPLES)
@given(edits=EDITS)
def test_mutated_files(tmp_path, kind, edits):
    check, sample = SAMPLES[kind]
    content = bytearray(sample)
    for place, length, replacement in edits:
        start = place % (len(content) + 1)
        content[start : start + length] = replacement
    path = tmp_path / "mutated"
    path.write_bytes(content)
    if message := refusal(check, path):
        assert message.startswith(str(path))
        assert "\n" not in message


@given(
    st.from_regex(
        r"[0-9]{4}-?[01][0-9]-?[0-3][0-9][T_ ][0-9:.]{0,12}(Z|UTC)?([+-][0-9:]{1,5})?", fullmatch=True
    ),
    st.sampled_from([None, "America/Nuuk", "+14:00"]),
)
def test_mutated_times(text, timezone):
    with suppress(UsageError):
        assert isinstance(parse_time(text, timezone), float)
    with suppress(InputError):
        assert not (stamp := stamp_of(Path(f"{text}.wav"), Analysis(timezone=timezone))) or stamp.unix_s > 0
