import os
import struct
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.errors import InputError
from rt_sonar.formats.audio import Recording

RATE_HZ = 500_000
GUANO = b"guan" + struct.pack("<I", 17) + b"GUANO|Version:1.0\0"


def noise(frames=5000, channels=1):
    return np.random.default_rng(0).integers(-(2**15), 2**15, (frames, channels), dtype=np.int16)


def saved(path, samples, **options):
    soundfile.write(path, samples, RATE_HZ, **options)
    return path


def whole(path, frames=1024):
    with Recording(path) as recording:
        return np.concatenate(list(recording.blocks(frames)))


def patch(path, marker, offset, value):
    content = bytearray(path.read_bytes())
    at = content.index(marker) + offset
    content[at : at + len(value)] = value
    path.write_bytes(content)


def declare(path, size):
    patch(path, b"RIFF", 4, struct.pack("<I", min(size + 36, 2**32 - 1)))
    patch(path, b"data", 4, struct.pack("<I", size))


def append(path, tail):
    path.write_bytes(path.read_bytes() + tail)


KINDS = [
    (container, subtype, endian)
    for container in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "FLAC")
    for subtype in ("PCM_S8", "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
    for endian in ("FILE", "BIG", "LITTLE")
    if soundfile.check_format(container, subtype, endian) and (container, endian) != ("WAVEX", "BIG")
]


@pytest.mark.parametrize(("container", "subtype", "endian"), [*KINDS, ("WAV", "IMA_ADPCM", "FILE")])
def test_every_encoding_reads_as_libsndfile_does(tmp_path, caplog, container, subtype, endian):
    samples = np.random.default_rng(0).uniform(-1, 1, (2502, 2))
    path = saved(tmp_path / "a", samples, format=container, subtype=subtype, endian=endian)
    dtype = {"PCM_24": "int32", "PCM_32": "int32", "FLOAT": "float32", "DOUBLE": "float32"}.get(
        subtype, "int16"
    )
    expected = soundfile.read(path, dtype=dtype)[0]
    with Recording(path) as recording:
        blocks = list(recording.blocks(1000))
    assert (recording.source.rate_hz, recording.source.channels) == (RATE_HZ, 2)
    assert recording.source.frames == len(expected)
    assert [len(block) for block in blocks[:2]] == [1000, 1000]
    assert all(b.dtype == dtype and b.flags.carray for b in blocks)
    np.testing.assert_array_equal(np.concatenate(blocks), expected)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("subtype", "step"), [("PCM_U8", 2**-7), ("PCM_16", 2**-15), ("PCM_24", 2**-23), ("FLOAT", 2**-24)]
)
def test_resolution(tmp_path, subtype, step):
    with Recording(saved(tmp_path / "a.wav", noise(), subtype=subtype)) as recording:
        assert recording.source.resolution == step


@given(st.integers(1, 300), st.integers(1, 5), st.integers(1, 400), st.sampled_from(["PCM_16", "PCM_24"]))
def test_block_size_changes_nothing(tmp_path, frames, channels, block, subtype):
    path = saved(tmp_path / "a.wav", noise(frames, channels), subtype=subtype)
    np.testing.assert_array_equal(whole(path, block) >> 16 * (subtype == "PCM_24"), noise(frames, channels))


@pytest.mark.parametrize("size", [0, 1, 4096, 2**31 - 1, 2**32 - 1])
@pytest.mark.parametrize("tail", [b"", GUANO, b"LIST\4\0\0\0INFO" + GUANO], ids=len)
def test_unfinished_header(tmp_path, caplog, size, tail):
    path = saved(tmp_path / "a.wav", noise())
    declare(path, size)
    append(path, tail)
    np.testing.assert_array_equal(whole(path), noise())
    assert len(caplog.messages) == 1
    assert "never finished; reading the 5000 frames" in caplog.text


@pytest.mark.parametrize("opening", [b"abcd\x10\0\0\0", b"fmt \x10\0\0\0", b"data\x10\0\0\0", bytes(8)])
def test_samples_that_look_like_a_chunk_are_samples(tmp_path, opening):
    samples = noise(50_000)
    samples[2048:2052, 0] = np.frombuffer(opening, "<i2")
    path = saved(tmp_path / "a.wav", samples)
    declare(path, 4096)
    np.testing.assert_array_equal(whole(path), samples)


@pytest.mark.parametrize(
    ("container", "fields"),
    [
        ("RF64", [(b"ds64", 8, 24)]),
        ("W64", [(b"riff", 16, 8), (b"data", 16, 8)]),
        ("AIFF", [(b"FORM", 4, 4), (b"COMM", 10, 4), (b"SSND", 4, 4)]),
    ],
)
def test_other_unfinished_containers(tmp_path, caplog, container, fields):
    path = saved(tmp_path / "a", noise(), format=container, subtype="PCM_16")
    for marker, offset, length in fields:
        patch(path, marker, offset, bytes(length))
    np.testing.assert_array_equal(whole(path), noise())
    assert len(caplog.messages) == 1


@pytest.mark.parametrize(
    "tail",
    [
        GUANO,
        GUANO[:-6],
        GUANO + bytes(999),
        b"_PMX\3\0\0\0<x>",
        b"own1\1\0\0\0a\0own2\0\0\0\0",
        b"ID3\3\0\0\0\0\0\x14" + b"x" * 20,
        b"TAG" + b"x" * 125,
        bytes(100_000),
        b"\xff" * 512,
        b"\r\n",
    ],
    ids=lambda tail: repr(tail[:4]),
)
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_what_follows_the_samples_is_not_audio(tmp_path, caplog, tail, subtype):
    path = saved(tmp_path / "a.wav", noise(5001), subtype=subtype)
    append(path, tail)
    assert len(whole(path)) == 5001
    assert not caplog.messages


def test_a_joined_recording_is_not_dropped_silently(tmp_path):
    path = saved(tmp_path / "a.wav", noise())
    append(path, path.read_bytes())
    with pytest.raises(InputError, match="two recordings"):
        Recording(path)


@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "AIFF", "FLAC"])
def test_a_cut_file_is_read_as_far_as_it_goes(tmp_path, caplog, container):
    samples = noise(50_000, 2)
    path = saved(tmp_path / "a", samples, format=container, subtype="PCM_16")
    os.truncate(path, 100_001)
    found = whole(path)
    assert len(found) > 24_000
    np.testing.assert_array_equal(found, samples[: len(found)])
    assert len(caplog.messages) == 1
    assert "cut short" in caplog.text


@pytest.mark.skipif(sys.platform == "win32", reason="needs sparse files")
@pytest.mark.parametrize("tail", [b"", GUANO], ids=len)
def test_a_size_that_wrapped_past_4_gib(tmp_path, caplog, tail):
    path = saved(tmp_path / "a.wav", noise())
    with path.open("r+b") as file:
        file.seek(2**32, os.SEEK_END)
        file.seek(-2, os.SEEK_CUR)
        file.write(struct.pack("<h", 1234) + tail)
    with Recording(path) as recording:
        assert recording.source.frames == 2**31 + 5000
        np.testing.assert_array_equal(next(recording.blocks(5000)), noise())
    path.unlink()
    assert len(caplog.messages) == 1
    assert "4 GiB" in caplog.text


def forget_length(path):
    patch(path, b"fLaC", 22, bytes(4))


def test_flac_of_unknown_length(tmp_path, caplog):
    path = saved(tmp_path / "a.flac", noise(20_000))
    forget_length(path)
    with Recording(path) as recording:
        assert recording.source.frames is None
    np.testing.assert_array_equal(whole(path), noise(20_000))
    assert not caplog.messages


@pytest.mark.parametrize("length_known", [True, False])
def test_damaged_flac_yields_its_start_and_then_fails(tmp_path, length_known):
    samples = noise(100_000) // 100
    path = saved(tmp_path / "a.flac", samples)
    patch(path, b"fLaC", path.stat().st_size // 2, bytes(100))
    if not length_known:
        forget_length(path)
    blocks = []
    with Recording(path) as recording, pytest.raises(InputError, match=r"a.flac: is damaged at 0\.\d+ s"):
        blocks.extend(recording.blocks(30_000))
    np.testing.assert_array_equal(np.concatenate(blocks)[:45_000], samples[:45_000])


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (12, struct.pack("<I", 2_000_000_000), "2000000000 Hz"),
        (12, struct.pack("<I", 1), "1 Hz"),
        (12, struct.pack("<I", 0), "header"),
        (10, struct.pack("<H", 1000), "1000 channels"),
        (10, struct.pack("<H", 65_535), "channel"),
        (10, struct.pack("<H", 0), "[Cc]hannel"),
    ],
)
def test_absurd_headers(tmp_path, offset, value, cause):
    path = saved(tmp_path / "a.wav", noise())
    patch(path, b"fmt ", offset, value)
    with pytest.raises(InputError, match=cause):
        Recording(path)


def test_files_without_audio(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not audio at all")
    (tmp_path / "folder.wav").mkdir()
    saved(tmp_path / "header.wav", noise(0))
    causes = {
        "missing": "no such file",
        "empty": "empty",
        "text": "not a WAV",
        "folder": "folder",
        "header": "no samples",
    }
    for name, cause in causes.items():
        path = tmp_path / f"{name}.wav"
        with pytest.raises(InputError) as refusal:
            Recording(path)
        assert str(refusal.value).startswith(f"{path}: ")
        assert cause in str(refusal.value).removeprefix(str(path))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(tmp_path):
    path = saved(tmp_path / "a.wav", noise()).rename(tmp_path / os.fsdecode(b"\xcele.wav"))
    with Recording(path) as recording:
        assert recording.source.name.encode().endswith(rb"\xcele.wav")
    assert len(whole(path)) == 5000
