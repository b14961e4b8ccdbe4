import csv
import os
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.errors import InputError
from rt_sonar.formats import labels
from rt_sonar.formats.labels import label_files, read_selections

RAVEN = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n"
    "1\tSpectrogram 1\t1\t0.5\t1.25\t100000.0\t150000.0\tporpoise\n"
    "2\tSpectrogram 1\t2\t1002.5\t1003\t100000.0\t150000.0\tship noise\n"
)
AUDACITY = "0.5\t1.25\tporpoise\n\\\t100000.0\t150000.0\n1002.5\t1003\tship noise\n"
EXPECTED = [("porpoise", 0.5, 1.25), ("ship noise", 1002.5, 1003)]

RESAVED = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "decimal commas": lambda text: text.replace(".", ","),
    "commas": lambda text: text.replace("\t", ","),
    "semicolons": lambda text: text.replace(".", ",").replace("\t", ";"),
    "quoted": lambda text: '"' + text.replace(".", ",").replace("\t", '","').replace("\n", '"\n"')[:-1],
    "title": lambda text: "Harbour mouth, June\n\n" + text,
    "dated title": lambda text: "2024-06-01 survey\t\t\n" + text,
    "empty rows": lambda text: text.replace("\n", "\t\t\n\n\t\t\t\n"),
    "thousands": lambda text: text.replace("1002.5", "1,002.5"),
    "empty column": lambda text: re.sub("\t(?=porp|ship|Annot)", "\t\t", text),
    "joined on windows": lambda text: 2 * ("\ufeff" + text),
    "twice": lambda text: text + text.replace("Spectrogram", "Waveform"),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "x.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_selections(tmp_path / "x.txt")

    return write_and_read


def stretches(selections):
    return [(selection.label, selection.begin_s, selection.end_s) for selection in selections]


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize("text", [RAVEN, AUDACITY], ids=["raven", "audacity"])
def test_however_it_was_saved(read, text, change):
    assert stretches(read(RESAVED[change](text))) == EXPECTED


def test_places(read, tmp_path):
    second = read("\n" + RAVEN)[1]
    assert (second.channel, second.recording, second.where) == (2, None, f"{tmp_path / 'x.txt'}, line 4")
    assert read(AUDACITY)[0].channel is None


@given(st.permutations(range(8)), st.sampled_from([str.lower, str.upper]))
def test_columns_in_any_order_and_case(read, order, case):
    heading, *rows = (line.split("\t") for line in RAVEN.splitlines())
    lines = ["\t".join(row[column] for column in order) for row in ([*map(case, heading)], *rows)]
    assert stretches(read("\n".join(lines))) == EXPECTED


@given(
    st.text(st.sampled_from("a,;\"' =海\u2028"), min_size=1).map(str.strip).filter(bool),
    st.sampled_from("\t,;"),
)
def test_labels_stay_as_a_spreadsheet_saved_them(tmp_path, label, separator):
    with (tmp_path / "x.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("start", "end", "label"), (1, 2, label)])
    assert stretches(read_selections(tmp_path / "x.csv")) == [(label, 1, 2)]


def test_a_stray_quote_and_a_point_label(read):
    assert stretches(read('1\t1\t"5 pipe\n3\t4\trock\n')) == [('"5 pipe', 1, 1), ("rock", 3, 4)]


def test_a_table_over_several_files(read):
    selections = read(
        "Begin Time (s)\tEnd Time (s)\tBegin File\tBegin Path\tFile Offset (s)\tSpecies\n"
        "1\t2\ta.wav\tC:\\sea\\a.wav\t1\tporpoise\n"
        "61.1\t62.3\tb.wav\tC:\\sea\\b.wav\t1.1\tporpoise\n"
    )
    assert [(s.recording, s.begin_s, s.end_s) for s in selections] == [
        ("C:/sea/a.wav", 1, 2),
        ("C:/sea/b.wav", 1.1, 2.3),
    ]


def click_boxes(clicks_s, start_s, begin_places, offset_places):
    """A table of a box of 0.1 ms on each click, in a file that starts `start_s` into Raven's sequence."""
    return "Begin Time (s)\tEnd Time (s)\tFile Offset (s)\tBegin File\tLabel\n" + "".join(
        f"{start_s + s:.{begin_places}f}\t{start_s + s + 1e-4:.9f}\t{s:.{offset_places}f}\t{start_s}.wav\tx\n"
        for s in clicks_s
    )


@pytest.mark.parametrize("offset_places", [2, 3, 4, 9])
def test_a_rounded_file_offset_does_not_move_selections(read, offset_places):
    clicks_s = np.random.default_rng(0).uniform(0, 60, 200).round(9).tolist()
    table = "".join(click_boxes(clicks_s, start_s, 9, offset_places) for start_s in (0, 60, 120.348672))
    first, second, third = np.reshape([(s.begin_s, s.end_s - 1e-4) for s in read(table)], (3, -1, 2))
    np.testing.assert_allclose([*first.T, *second.T], [clicks_s] * 4, rtol=0, atol=1e-9)
    np.testing.assert_allclose(third.T, [clicks_s] * 2, rtol=0, atol=10.0**-offset_places / 50 + 1e-9)


@pytest.mark.parametrize(
    ("begin", "offset"),
    [("1.169354927", "1.169"), ("1.169354927", "1.17"), ("1.169", "1.169354927"), ("1,169354927", "1,169")],
)
def test_the_more_exact_begin_time_is_used(read, begin, offset):
    table = f"Begin Time (s)\tEnd Time (s)\tFile Offset (s)\tLabel\n{begin}\t2\t{offset}\tx"
    assert read(table)[0].begin_s == 1.169354927


def test_tables_of_one_file_from_two_sequences_keep_their_offsets(read):
    table = click_boxes([1.23456], 0, 9, 3) + click_boxes([2.34567], 60, 9, 3).replace("60.wav", "0.wav")
    assert [selection.begin_s for selection in read(table)] == [1.235, 2.346]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Peak Time Relative\tAnnotation", "0.412\t"),
        ("Peak Time Relative", "1"),
        ("Time 5% Rel.", "0"),
        ("PFC Num Inf Pts", "3"),
        ("Kurtosis", "3,5"),
        ("Label\tEchoes", "\t12"),
    ],
)
def test_measurements_are_not_taken_for_labels(read, headings, cells):
    with pytest.raises(InputError, match="no column holds labels"):
        read(f"Begin Time (s)\tEnd Time (s)\t{headings}\n1\t2\t{cells}")


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Peak Time Relative\tKurtosis\tLiquid\tAnnotation", "0.412\t3.5\tsaline\t"),
        ("Liquid\tPeak Freq (Hz)", "saline\t120000"),
        ("Notes\tClass", "faint\tsaline"),
        ("Annotation\tSpecies", "\tsaline"),
        ("Species\tLabel", "none\tsaline"),
    ],
)
def test_finding_the_label_column(read, headings, cells):
    assert read(f"Begin Time (s)\tEnd Time (s)\t{headings}\n1\t2\t{cells}")[0].label == "saline"


@pytest.mark.parametrize("label", ["", "porpoise?"])
def test_unlabelled_selections_and_guesses_are_left_out_aloud(read, caplog, label):
    assert stretches(read(RAVEN.replace("porpoise", label))) == EXPECTED[1:]
    assert "line 2: has no label" in caplog.text


@pytest.mark.parametrize("text", ["", "\n\n", RAVEN.splitlines()[0]])
def test_nothing_selected(read, caplog, text):
    assert read(text) == []
    assert "no selections" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RAVEN.replace("1003", "soon"), "line 3, column 5: 'soon'"),
        (RAVEN.replace("1003", "nan"), "line 3, column 5: 'nan'"),
        (RAVEN.replace("1003", "1e999"), "line 3, column 5: '1e999'"),
        (RAVEN.replace("0.5", "-0.5"), "line 2, column 4: '-0.5'"),
        (RAVEN.replace("1003", "3"), "line 3: ends at 3"),
        (RAVEN.replace("1003", "1,003"), "line 3, column 5: '1,003' may mean thousands"),
        (RAVEN.replace("1\t2\t", "1\t0\t"), "line 3: '0' is not a channel"),
        (RAVEN.replace("Annotation", "Peak Freq (Hz)"), "line 1: no column holds labels"),
        (RAVEN.replace("View", "Species"), "line 1: .*'Species', 'Annotation'"),
        (RAVEN.replace("View", "Begin Time (s)"), "line 1: has two columns"),
        (RAVEN.replace("\t", ",").replace(".", ","), "line 2: has 12 cells"),
        (RAVEN.replace("\t", ",").replace("porp", '"porp'), "line 2: .*quotes"),
        (RAVEN.encode("utf-16"), "UTF-8"),
        (RAVEN.replace("ship", "bâteau").encode("latin-1"), "line 3, column 8: .*UTF-8"),
        (
            "Begin Time (s)\tEnd Time (s)\tBegin File\tLabel\n1\t2\ta.wav\tx\n3\t4\tb.wav\tx",
            "line 3: .*File Offset",
        ),
        ("Begin Time (s)\tEnd Time (s)\tFile Offset (s)\tLabel\n61\t62\t1\tx", "line 2: .*Begin File"),
        ("start (ms)\tend (ms)\tlabel\n1\t2\tx", "line 1: is neither"),
        (RAVEN.replace("Begin", "Bgin") + RAVEN, "line 2: a label needs"),
        (AUDACITY.replace("0.5", "O.5"), "line 1"),
        (AUDACITY.replace("1.25", ""), "line 1"),
        ("0.25 0.4 porpoise\n" + AUDACITY, "line 1"),
        ("1\t2\n3\t4\n", "line 1: no selection has a label"),
        ("x\n" * 500_001, "500,000 lines"),
        ("The battery was changed at noon.", "neither Raven"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_wrong_is_named(read, text, cause):
    with pytest.raises(InputError, match=f"x.txt.*{cause}"):
        read(text)


def test_label_files_beside_a_recording(tmp_path):
    own = ["x.selections.txt", "X.Table.1.selections.TXT", "x.txt", "x_labels.txt", "x.wav.txt", "x.csv"]
    others = [
        "x.1.wav",
        "x.1.txt",
        "x.1.Table.1.selections.txt",
        "x2.txt",
        "x.notes.txt",
        "x_2.selections.txt",
    ]
    for name in ["x.WAV", *own, *others]:
        (tmp_path / name).touch()
    assert label_files(tmp_path / "x.WAV") == [tmp_path / name for name in sorted(own)]
    assert len(label_files(tmp_path / "x.1.wav")) == 2
    (tmp_path / "x.labels.txt").touch()
    assert tmp_path / "x.labels.txt" in label_files(tmp_path / "x.WAV")


def test_a_folder_is_listed_once(tmp_path):
    for number in range(20):
        (tmp_path / f"{number}.wav").touch()
        (tmp_path / f"{number}.txt").touch()
    os.utime(tmp_path, (0, 0))
    labels._label_names.cache_clear()
    assert all(label_files(path) == [path.with_suffix(".txt")] for path in tmp_path.glob("*.wav"))
    assert labels._label_names.cache_info().misses == 1
