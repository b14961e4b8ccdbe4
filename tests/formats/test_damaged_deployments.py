"""Whatever happens to a recorder's or a detector's file, it is classified or refused in one line."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorders import START_S, audiomoth, clicks_of, harp, pgdf, soundtrap_clicks, wav
from sounds import add_clicks, hiss, pcm

from rt_sonar import classify
from rt_sonar.errors import InputError
from rt_sonar.events.messages import End

pytestmark = pytest.mark.filterwarnings("error")

AT = np.arange(500, 3500, 600)
SOUND = pcm(add_clicks(hiss(0.008, channels=2), AT, 30))
MONO = SOUND[:, 0].copy()
GUANO = b"GUANO|Version: 1.0\nTimestamp: 2024-06-01T14:05:05.25+11:00\nTE: 10\n"
SAMPLES = {
    "a.pgdf": pgdf(clicks_of(SOUND, AT, 20, 41), 1),
    "a.x.wav": harp([(START_S + 60 * n, MONO) for n in range(3)]),
    "20240601_140505T.WAV": audiomoth([64, MONO[:512], 128, MONO]),
    "guano.wav": wav(MONO, 50_000, before=[(b"guan", GUANO)]),
    "a.bcl": None,
    "a.dwv": None,
    "a.log.xml": None,
}
WORDS = [b"", bytes(8), b"\xff" * 8, b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"\x80", b"9999999999", b"\n"]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 1000), st.sampled_from(WORDS) | st.binary(min_size=1, max_size=4), st.booleans()
    ),
    min_size=1,
    max_size=4,
)


def mutate_and_classify(folder, name, edits):
    """Each edit is a place, some bytes, and whether they take the place of as many or of just one."""
    path = folder / name
    read = path if SAMPLES[name] else soundtrap_clicks(folder / "a", MONO, AT, 1, 20, 64)
    content = bytearray(SAMPLES[name] or path.read_bytes())
    for place, replacement, in_place in edits:
        start = place % (len(content) + 1)
        content[start : start + (len(replacement) if in_place else 1)] = replacement
    path.write_bytes(content)
    try:
        *_, outcome = classify(read, model="none")
    except InputError as error:
        outcome = str(error)
    assert isinstance(outcome, End) or (outcome.startswith(str(read)) and "\n" not in outcome)


@pytest.mark.parametrize("name", SAMPLES)
@given(edits=EDITS)
def test_mutated_files(tmp_path, name, edits):
    mutate_and_classify(tmp_path, name, edits)
