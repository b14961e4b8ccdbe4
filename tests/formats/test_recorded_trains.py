import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy

from rt_sonar.errors import InputError
from rt_sonar.formats.npz import read_arrays
from rt_sonar.formats.recorded_trains import read_trains

WINDOWS = np.full((4, 256), 0.25, np.float32)


@pytest.fixture
def saved(tmp_path):
    def save(**changes):
        arrays = {"windows": WINDOWS, "train": [7, 7, 9, 9], "sample_rate_hz": 500_000} | changes
        np.savez(tmp_path / "a.npz", **{key: value for key, value in arrays.items() if value is not None})
        return tmp_path / "a.npz"

    return save


@pytest.mark.parametrize(
    ("dtype", "scale"), [("i2", 2**15), (">i2", 2**15), ("i4", 2**31), ("f2", 1), ("f8", 1), (">f4", 1)]
)
def test_windows_come_out_at_full_scale_one(saved, dtype, scale):
    trains = read_trains(saved(windows=np.asfortranarray(WINDOWS * scale).astype(dtype)))
    np.testing.assert_array_equal(trains.windows, WINDOWS, strict=True)
    assert trains.windows.flags.c_contiguous
    assert (trains.time_s, trains.channel, trains.label, trains.group) == (None,) * 4


def test_arrays_as_matlab_would_have_them(saved):
    column = np.array([[1.0], [1.0], [2.0], [2.0]])
    path = saved(
        train=column, group=column.T, channel=column, time_s=column, label=column, sample_rate_hz=[[5e5]]
    )
    trains = read_trains(path)
    for whole in (trains.train, trains.channel):
        np.testing.assert_array_equal(whole, np.array([1, 1, 2, 2], np.int64), strict=True)
    assert trains.label.tolist() == trains.group.tolist() == ["1", "1", "2", "2"]
    assert trains.rate_hz == 500_000


@pytest.mark.parametrize("label", ["sjø", "sjø ", "sjø".encode()])
def test_labels_come_out_as_text(saved, label):
    assert read_trains(saved(label=[label] * 4)).label.tolist() == ["sjø"] * 4


def test_channels_counted_from_zero(saved, caplog):
    assert read_trains(saved(channel=[0, 0, 1, 1])).channel.tolist() == [1, 1, 2, 2]
    assert "count from 0" in caplog.text


def test_other_keys_are_not_even_loaded(saved):
    assert len(read_trains(saved(notes=np.array([{}]))).train) == 4


def test_no_rows(saved):
    trains = read_trains(saved(windows=WINDOWS[:0], train=[], label=np.array([], str), channel=[]))
    assert trains.windows.shape == (0, 256)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"train": None}, "has no 'train'"),
        ({"windows": WINDOWS.T}, r"'windows' has the shape \(256, 4\)"),
        ({"windows": WINDOWS.astype(complex)}, "'windows' holds complex"),
        ({"windows": WINDOWS * [[1], [1], [np.nan], [1]]}, "'windows' has nan in row 2"),
        ({"windows": WINDOWS * [[1], [-1e300], [1], [1]]}, "'windows' has inf in row 1"),
        ({"train": [1, 2, 3]}, "'train' has the shape .* 4 rows"),
        ({"train": [[1, 2], [3, 4]]}, "'train' has the shape"),
        ({"train": [1, 1, 1.5, 2]}, "'train' has 1.5 in row 2"),
        ({"train": list("aabb")}, "'train' holds"),
        ({"group": [1, 1, 1, 1e30]}, "train 9 has the group '1' in row 2 but .* row 3"),
        ({"time_s": [0, np.nan, 1, 2]}, "'time_s' has nan in row 1"),
        ({"channel": [1, 1, -1, 1]}, "'channel' has -1 in row 2"),
        ({"label": list("aaab")}, "train 9 has the label 'a' in row 2 but 'b' in row 3"),
        ({"label": ["a", "a", " ", " "]}, "'label' has '' in row 2"),
        ({"label": [b"\xff"] * 4}, "'label' is not UTF-8"),
        ({"label": np.full(4, 2**31, "u4").view("U1")}, "'label' is not UTF-8"),
        ({"label": np.array(list("aabb"), object)}, "'label' holds Python objects"),
        ({"sample_rate_hz": 500}, "'sample_rate_hz' is"),
        ({"sample_rate_hz": [500_000, 384_000]}, "one rate"),
    ],
)
def test_what_is_wrong_is_named(saved, changes, cause):
    with pytest.raises(InputError, match=f"a.npz: .*{cause}"):
        read_trains(saved(**changes))


def test_the_size_limit_counts_unpacked_bytes(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", a=np.zeros(2**20, np.uint8), b=np.zeros(2**20, np.uint8))
    assert read_arrays(tmp_path / "a.npz", 2**21).keys() == {"a", "b"}
    with pytest.raises(InputError, match="2 MiB, over the limit of 1 MiB"):
        read_arrays(tmp_path / "a.npz", 2**20)


@pytest.mark.parametrize(("descr", "shape"), [("<f8", (2**40,)), ("<f8", (-1, 2)), ("<U0", (2**40,))])
def test_a_header_that_asks_for_more_than_is_stored(tmp_path, descr, shape):
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": descr, "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("a.npy", header.getvalue())
    with pytest.raises(InputError, match="damaged"):
        read_arrays(tmp_path / "a.npz")


def test_one_changed_sample_is_noticed(saved):
    path = saved()
    content = bytearray(path.read_bytes())
    content[1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_trains(path)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_huge_header_is_not_unpacked(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", method) as archive:
        archive.writestr("a.npy", npy.magic(2, 0) + (2**24).to_bytes(4, "little") + b" " * 2**24)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="damaged"):
            read_arrays(tmp_path / "a.npz")
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
