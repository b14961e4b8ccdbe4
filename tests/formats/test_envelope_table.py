import queue
import subprocess
import sys
import threading
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from commands import PATIENCE_S
from hypothesis import given, settings
from hypothesis import strategies as st

from rt_sonar.errors import InputError
from rt_sonar.formats import grid
from rt_sonar.formats.envelope_table import read_batches, read_table

VALUES = np.random.default_rng(0).uniform(0.001, 0.999, (6, 60)).round(4)
CELLS = [[f"{value:.4f}" for value in row] for row in VALUES]
WORDS = ["rock", "rock", "M", "M", "rock", "M"]
DIGITS = ["1", "1", "0", "0", "1", "0"]
NAMES = [f"V{band}" for band in range(1, 61)]
COUNT = [str(band) for band in range(60)]
IDS = [f"ping{row}" for row in range(6)]


def rows(*columns):
    """Joins columns side by side; `...` stands for the values."""
    return [
        [cell for column in columns for cell in (CELLS[row] if column is ... else [column[row]])]
        for row in range(6)
    ]


def text(lines, separator=","):
    return "".join(separator.join(cells) + "\n" for cells in lines)


def quoted(lines):
    return [[f'"{cell}"' for cell in cells] for cells in lines]


def save(folder, content):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def until_refused(path):
    good = []
    with pytest.raises(InputError) as refusal:
        good.extend(row for batch in read_batches(path) for row in batch.values)
    return len(good), str(refusal.value).removeprefix(f"{path}: ")


ARFF = "% made up\n@RELATION sonar\n" + "".join(f"@attribute '{name}' numeric\n" for name in NAMES)
FORMS = {
    "bare": (text(rows(...)), None),
    "header": (text([NAMES, *rows(...)]), None),
    "label last": (text(rows(..., WORDS)), WORDS),
    "label first": (text(rows(WORDS, ...)), WORDS),
    "digit last": (text(rows(..., DIGITS)), DIGITS),
    "digit first": (text(rows(DIGITS, ...)), DIGITS),
    "numbers as written": (text(rows(..., ["01", "-1", "1.0"] * 2)), ["01", "-1", "1.0"] * 2),
    "row names alone": (text(rows(IDS, ...)), None),
    "row names and labels": (text(rows(IDS, ..., WORDS)), WORDS),
    "row names last": (text(rows(WORDS, ..., IDS)), WORDS),
    "times": (text([["time", *NAMES], *rows([f"{row}.5" for row in range(6)], ...)]), None),
    "R": (text([*quoted([[*NAMES, "Class"]]), *rows([f'"{n}"' for n in COUNT], ..., WORDS)], " "), WORDS),
    "row names, unnamed label": (text([["id", *NAMES], *rows(IDS, ..., DIGITS)]), DIGITS),
    "unnamed label": (text([NAMES, *rows(..., DIGITS)]), DIGITS),
    "pandas": (text([["", *COUNT, "60"], *rows(COUNT, ..., DIGITS)]), DIGITS),
    "pandas unlabelled": (text([["", *COUNT], *rows(COUNT, ...)]), None),
    "pandas label first": (text([["", "kind", *COUNT], *rows(COUNT, DIGITS, ...)]), DIGITS),
    "spaced names": (text([[f"Band {n} energy" for n in COUNT], *rows(...)]), None),
    "frequencies": (text([[f"{500 + 10 * band} Hz" for band in range(60)], *rows(...)]), None),
    "titles": ("Sonar returns, 1988\nVersion 1.2,,,\n\n" + text([NAMES, *rows(...)]), None),
    "comments": ("# V1 V2\n" + text(rows(...)) + "# the end", None),
    "hash names": (text(rows([f"#{n}" for n in COUNT], ...)), None),
    "empty rows": ("\n" + text(rows(..., WORDS)).replace("\n", "\n \n" + "," * 60 + "\n"), WORDS),
    "padding": (text(rows([""] * 6, ..., WORDS, [""] * 6)), WORDS),
    "empty last column": (text(quoted([[*NAMES, "Class", "notes"], *rows(..., WORDS, [""] * 6)])), WORDS),
    "notes": (text([["", *COUNT, "label", "day", "notes"], *rows(COUNT, ..., WORDS, DIGITS, IDS)]), WORDS),
    "semicolons": (text(rows(..., ["a.b", "c"] * 3), ";").replace("0.", "0,"), ["a.b", "c"] * 3),
    "quoted decimal commas": (text(quoted(rows(..., WORDS))).replace(".", ","), WORDS),
    "spaced decimal commas": (text(rows(...), " ").replace(".", ","), None),
    "both decimal marks": (text(rows(...), ";").replace("0.", "0,", 200), None),
    "tabs": (text(rows(..., ["big rock", "M"] * 3), "\t"), ["big rock", "M"] * 3),
    "aligned": (text(rows([""] * 6, ..., WORDS), "   "), WORDS),
    "spaces after commas": (text(quoted(rows(..., ["a, b", "c"] * 3)), ", "), ["a, b", "c"] * 3),
    "windows": ("\ufeff" + text(rows(..., WORDS)).replace("\n", "\r\n").rstrip(), WORDS),
    "old mac": (text(rows(..., WORDS)).replace("\n", "\r"), WORDS),
    "arff": (ARFF + "@attribute Class {'a b',c}\n@data\n" + text(rows(..., ["'a b'"] * 6)), ["a b"] * 6),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(tmp_path, form):
    content, labels = FORMS[form]
    [table] = read_batches(save(tmp_path, content + "\n"))  # several would mean that bulk parsing gave up
    np.testing.assert_array_equal(table.values, VALUES.astype(np.float32), strict=True)
    assert (None if table.labels is None else table.labels.tolist()) == labels
    assert table.groups is None


GROUPS = ["day 1", "day 1", "2", "2", "2.5", "2.5"]


@pytest.mark.parametrize("name", ["group", "Group", "GROUP"])
@pytest.mark.parametrize(
    "order", ["bands label group", "bands group label", "group bands kind", "id label group bands"]
)
def test_a_group_column(tmp_path, name, order):
    headings = {"bands": NAMES, "group": [name]}
    columns = {"bands": ..., "group": GROUPS, "label": WORDS, "kind": WORDS, "id": IDS}
    header = [heading for part in order.split() for heading in headings.get(part, [part])]
    table = read_table(save(tmp_path, text([header, *rows(*map(columns.get, order.split()))])))
    np.testing.assert_array_equal(table.values, VALUES.astype(np.float32))
    assert (table.labels.tolist(), table.groups.tolist()) == (WORDS, GROUPS)


def test_a_group_column_alone_holds_the_labels(tmp_path):
    table = read_table(save(tmp_path, text([[*NAMES, "group"], *rows(..., WORDS)])))
    assert (table.labels.tolist(), table.groups) == (WORDS, None)


@pytest.mark.parametrize("row", [0, 3])
@pytest.mark.parametrize("band", [0, 7, 59])
@pytest.mark.parametrize("cell", ["", "oops", "NaN", "inf", "?", "-0.5", "1e39", "1_0", '"1,500"'])
def test_a_bad_cell_is_named_after_the_good_rows(tmp_path, row, band, cell):
    lines = rows(..., WORDS)
    lines[row][band] = cell
    good, message = until_refused(save(tmp_path, "A title\n\n" + text(lines)))
    assert good == row
    assert message.startswith(f"line {row + 3}, column {band + 1}: ")


@pytest.mark.parametrize("row", [0, 3])
@pytest.mark.parametrize("columns", [(...,), (..., WORDS), (..., DIGITS), (DIGITS, ...), (IDS, ..., DIGITS)])
@pytest.mark.parametrize("count", [12, 59, 61])
def test_a_row_of_the_wrong_length_is_named(tmp_path, row, columns, count):
    lines = rows(*columns)
    lines[row][5:55] = ["0.5"] * (count - 10)
    good, message = until_refused(save(tmp_path, text(lines)))
    assert good == row
    assert message.startswith(f"line {row + 1}, column ")
    assert f"{count} values" in message


@pytest.mark.parametrize(
    "lines",
    [
        [cells[1:] for cells in rows(..., WORDS)],
        [cells[1:] for cells in rows(..., DIGITS)],
        [cells[:-1] for cells in rows(DIGITS, ...)],
        [rows(..., DIGITS)[0][1:]],
        [[*NAMES[1:], "Class"], [*CELLS[0][1:], "0"]],
    ],
)
def test_a_label_does_not_pass_for_the_sixtieth_value(tmp_path, lines):
    good, message = until_refused(save(tmp_path, text(lines)))
    assert (good, "59 values" in message) == (0, True)


@pytest.mark.parametrize(
    "first",
    [
        ["NA"] * 60,
        ["#N/A"] * 60,
        ["0.1", "0.2"],
        ["0"],
        ["0.3", "M"],
        [""] * 60 + ["M"],
        ["0.5V"] * 60,
        ['"0.1', *CELLS[0][1:]],
    ],
)
def test_a_damaged_first_row_is_no_header(tmp_path, first):
    assert until_refused(save(tmp_path, text([first, *rows(..., WORDS)])))[1].startswith("line 1, column")


@pytest.mark.parametrize("label", ["", "0.25", "x" * 101, "é"])
def test_a_bad_label_is_named(tmp_path, label):
    content = text(rows(..., [*WORDS[:5], label])).encode("latin-1")
    good, message = until_refused(save(tmp_path, content))
    assert (good, message[:18], "label" in message) == (5, "line 6, column 61:", True)


def test_a_header_of_frequencies_is_passed_over_aloud(tmp_path, caplog):
    frequencies_khz = [f"{0.5 + band / 100:.2f}" for band in range(60)]
    assert len(read_table(save(tmp_path, text([frequencies_khz, *rows(...)]))).values) == 6
    assert "line 1 only rises" in caplog.text


def test_silent_bands_are_no_labels(tmp_path):
    for lines in (
        [["0", "0", *cells[4:], "0", "0"] for cells in CELLS],
        [NAMES, *(["0", *cells[2:], "0"] for cells in CELLS)],
    ):
        table = read_table(save(tmp_path, text(lines)))
        assert (table.values.shape, table.labels) == ((6, 60), None)


@pytest.mark.parametrize(
    "lines",
    [
        [[*cells[1:], "0"] for cells in CELLS],
        [["0.0", *cells[1:]] for cells in CELLS],
        [[name, *cells[1:], "0"] for name, cells in zip(IDS, CELLS, strict=True)],
        [[*CELLS[0][1:], "0"]],
        np.c_[np.random.default_rng(0).integers(0, 999, (40, 59)), np.arange(40) % 2].astype(str),
    ],
)
def test_59_bands_and_a_number_that_may_be_a_label_need_a_header(tmp_path, lines):
    good, message = until_refused(save(tmp_path, text(lines)))
    assert (good, "add a header" in message) == (0, True)


def test_whole_numbers_need_a_header_to_tell_the_label(tmp_path):
    counts = np.random.default_rng(0).integers(0, 3, (6, 61)).astype(str).tolist()
    assert "add a header" in until_refused(save(tmp_path, text(counts)))[1]
    table = read_table(save(tmp_path, text([["kind", *NAMES], *counts])))
    assert table.labels.tolist() == [cells[0] for cells in counts]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        (text([NAMES]), "no rows"),
        ("Some prose.\n" * 2000, "no rows"),
        (text(rows(...)).encode("utf-16"), "UTF-8"),
        (text(rows(...)) + "1" * 3_000_000, "line 7: is over"),
        (text(rows(WORDS, ..., DIGITS)), "could be the label"),
        (
            text([[*NAMES, "Class"], [*CELLS[0][1:], "0"]]),
            "line 2: the row has 60 cells, but the header has 61",
        ),
        (text([[*NAMES, "V61", "notes"], *rows(..., ["0.5"] * 6, [""] * 6)]), "61 values"),
        (text([["id", *NAMES, "V61"], *rows(IDS, ..., ["0.5"] * 6, WORDS)]), "61 values"),
        (text([["time", *NAMES[:59]], *rows(...)]), "'time' is not named like the bands"),
        (text([[*NAMES, "Class"], *rows(["0.5"] * 6, ..., WORDS)]), "name every column"),
        (text([sorted(NAMES), *rows(...)]), "'V2' follows 'V19'"),
        (text([NAMES, ["dB"] * 60, *rows(...)]), "line 2, column 1: 'dB' is not a number"),
    ],
    ids=range(13),
)
def test_what_is_no_table_is_refused(tmp_path, content, cause):
    assert cause in until_refused(save(tmp_path, content))[1]


def test_a_missing_file_is_an_input_error(tmp_path):
    assert "No such file" in until_refused(tmp_path / "absent.csv")[1]


def test_a_table_past_the_callers_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match="at most 5 rows"):
        read_table(save(tmp_path, text(rows(...))), most_rows=5)


def test_a_long_table_streams_and_counts_its_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_BYTES", 20_001)
    path = save(tmp_path, text(rows(..., WORDS)).replace("\n", "\r\n") * 2000 + "oops")
    seen = []
    tracemalloc.start()
    with pytest.raises(InputError, match="line 12001,"):
        seen.extend(len(batch.values) for batch in read_batches(path))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sum(seen) == 12000
    assert peak_bytes < path.stat().st_size / 3


def test_standard_input_yields_each_row_as_it_arrives():
    script = (
        "import pathlib, rt_sonar.formats.envelope_table as t\n"
        "for batch in t.read_batches(pathlib.Path('-')): print(*batch.labels, flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    answers = queue.Queue()
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as reader:
        threading.Thread(target=lambda: [answers.put(line) for line in reader.stdout], daemon=True).start()
        try:
            for cells in rows(DIGITS, ...):
                reader.stdin.write(text([cells]))
                assert answers.get(timeout=PATIENCE_S) == f"{cells[0]}\n"
        finally:
            reader.kill()


@settings(max_examples=300)
@given(
    st.sampled_from(list(FORMS)),
    st.floats(0, 1),
    st.integers(0, 9),
    st.text("\n\t ,;\"'.-e07x#@é", max_size=3),
)
def test_damage_is_refused_or_leaves_the_other_rows_whole(tmp_path, form, share, cut, typed):
    content = FORMS[form][0]
    at = int(share * len(content))
    with suppress(InputError):
        table = read_table(save(tmp_path, content[:at] + typed + content[at + cut :]))
        assert len(table.values) == 6 or "#" in typed + content[at - 1]
        assert (table.values[:, None] == VALUES.astype(np.float32)).all(axis=2).sum() >= 4
