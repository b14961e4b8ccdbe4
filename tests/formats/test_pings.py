"""Matrices of pings, as researchers save them."""

import numpy as np
import pytest
from scipy.io import savemat

from rt_sonar.errors import InputError
from rt_sonar.settings import Analysis
from rt_sonar.sim.air import example_pings
from rt_sonar.sources.registry import open_input

PINGS = (example_pings(3, repeats=1).pings * 2000).round().astype(float)
LABELS = ["post", "two posts", "hédge"]


def read(path, sample_rate=250_000):
    with open_input(path, Analysis(sample_rate=sample_rate)) as reader:
        assert (reader.source.kind, reader.source.rate_hz) == ("pings", 250_000)
        return np.concatenate([clips.rows for clips in reader.items()]), list(reader.labels.values())


def text(rows, separator=",", newline="\n"):
    return "".join(separator.join(map(str, row)) + newline for row in rows)


NUMBERS = range(PINGS.shape[1])
TEXTS = {
    "plain": text(PINGS),
    "no last newline": text(PINGS).strip(),
    "excel": "\ufeff" + text(PINGS, ";", "\r\n").replace(".", ","),
    "trailing commas and blank lines": text(PINGS, newline=",\n\n"),
    "savetxt": "# my pings\n" + text(PINGS, " "),
    "named columns": text([[f"s{n}" for n in NUMBERS], *PINGS], "\t"),
    "pandas": text([["", *NUMBERS], *([n, *row] for n, row in enumerate(PINGS))]),
    "index and date": text(
        [["id", *(f"{n - 9} us" for n in NUMBERS), "day"], *([7, *row, 1] for row in PINGS)]
    ),
    "title and settings": "Tank trial\nGain,20\n\n" + text([[f"s{n}" for n in NUMBERS], *PINGS]),
    "quoted": text([f'"{value}"' for value in row] for row in PINGS),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_gives_the_same_pings_however_it_was_saved(tmp_path, form):
    (tmp_path / "x.csv").write_bytes(TEXTS[form].encode())
    pings, labels = read(tmp_path / "x.csv")
    assert (pings.tolist(), labels) == (PINGS.tolist(), [])


@pytest.mark.parametrize("header", [[], [[*NUMBERS, "Label"]]], ids=["bare", "header"])
def test_text_can_have_a_column_of_labels(tmp_path, header):
    rows = [[*row, label] for row, label in zip(PINGS, LABELS, strict=True)]
    (tmp_path / "x.csv").write_text(text(header + rows))
    pings, labels = read(tmp_path / "x.csv")
    assert (pings.tolist(), labels) == (PINGS.tolist(), LABELS)


@pytest.mark.parametrize("header", [[], [[*(f"s{n}" for n in NUMBERS), "Class"]]], ids=["bare", "header"])
def test_a_numeric_label_is_no_sample(tmp_path, header):
    (tmp_path / "x.csv").write_text(text(header + [[*row + 0.5, n % 2] for n, row in enumerate(PINGS)]))
    pings, labels = read(tmp_path / "x.csv")
    assert (pings.tolist(), labels) == ((PINGS + 0.5).tolist(), ["0", "1", "0"])


@pytest.mark.parametrize("rows", [PINGS[:1], PINGS[:1].T], ids=["row", "column"])
def test_a_file_can_hold_one_ping(tmp_path, rows):
    (tmp_path / "x.csv").write_text(text(rows))
    np.save(tmp_path / "x.npy", rows)
    assert read(tmp_path / "x.csv")[0].tolist() == read(tmp_path / "x.npy")[0].tolist() == PINGS[:1].tolist()


def test_matlab_files_bring_their_rate_and_labels(tmp_path):
    others = {"Fs": 250e3, "label": np.array(LABELS, object), "t": np.arange(PINGS.shape[1])}
    savemat(tmp_path / "x.mat", {"echoes": PINGS} | others)
    pings, labels = read(tmp_path / "x.mat", None)
    assert (pings.tolist(), labels) == (PINGS.tolist(), LABELS)


def test_a_converters_unsigned_counts_are_taken(tmp_path):
    np.save(tmp_path / "x.npy", (PINGS + 2048).astype(np.uint16))
    assert (read(tmp_path / "x.npy")[0] - 2048).tolist() == PINGS.tolist()


RAGGED = np.array([PINGS[0], PINGS[1, :-5]], object)
FAULTS = {
    "ragged.csv": (
        lambda path: path.write_text(text(RAGGED)),
        "line 1: has 3,750 values, but line 2 has 3,745",
    ),
    "ragged.npy": (lambda path: np.save(path, RAGGED), "rows of one length"),
    "ragged.mat": (lambda path: savemat(path, {"x": RAGGED}), "cut all the pings to one length"),
    "padded.npy": (lambda path: np.save(path, np.c_[PINGS, [0, np.nan, 0]]), "row 1 ends in NaN"),
    "columns.csv": (lambda path: path.write_text(text(PINGS.T)), "transpose it"),
    "columns.npy": (lambda path: np.save(path, example_pings(45).pings.T), "3,750 × 135.*transpose it"),
    "channels.npy": (lambda path: np.save(path, np.stack([PINGS, PINGS])), "one channel's"),
    "word.csv": (
        lambda path: path.write_text(text([PINGS[0], [*PINGS[1, :5], "x", *PINGS[1, 6:]]])),
        "column 6",
    ),
    "error.csv": (lambda path: path.write_text(text([["#DIV/0!", *PINGS[0, 1:]], PINGS[1]])), "not a number"),
    "sorted.csv": (
        lambda path: path.write_text(text([sorted(f"s{n}" for n in NUMBERS), *PINGS])),
        "in order",
    ),
    "latin.csv": (lambda path: path.write_text(text([*row, "é"] for row in PINGS), "latin-1"), "not UTF-8"),
    "two.mat": (lambda path: savemat(path, {"a": PINGS, "b": PINGS}), r"several matrices \(a, b\)"),
    "other-rate.npz": (lambda path: np.savez(path, pings=PINGS, sample_rate_hz=1e6), "rate of 1000000 Hz"),
    "cut.npy": (lambda path: path.write_bytes(b"\x93NUMPY\x01"), "is damaged"),
    "cut.mat": (lambda path: path.write_bytes(b"MATLAB 5.0"), "is damaged"),
    "sheet.xlsx": (lambda path: path.write_bytes(b"PK\x03\x04 and so on"), "matrix of pings as CSV"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_with_what_to_do(tmp_path, name):
    write, message = FAULTS[name]
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(tmp_path / name)


def test_a_missing_rate_is_asked_for(tmp_path):
    np.save(tmp_path / "x.npy", PINGS)
    with pytest.raises(InputError, match="give it with --sample-rate"):
        read(tmp_path / "x.npy", None)
