import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.formats import grid
from rt_sonar.formats.grid import Grid, RowError, read_lines


def lines_of(text):
    return [line for lines in read_lines(io.BytesIO(text.encode())) for line in lines]


@pytest.mark.parametrize("chunk_bytes", [1, 2, 3, 100])
def test_lines_keep_their_numbers_however_the_bytes_arrive(monkeypatch, chunk_bytes):
    monkeypatch.setattr(grid, "CHUNK_BYTES", chunk_bytes)
    assert lines_of('\ufeff海,1\r\n\r\n , ;\n"",""\rb\r\nlast') == [(1, "海,1"), (5, "b"), (6, "last")]


CELLS = st.text("a,;\t\"' 海", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.lists(CELLS, max_size=3), max_size=3), st.sampled_from("\t;,"))
def test_rows_come_back_as_csv_wrote_them(rows, separator):
    rows, text = [["first", *row] for row in rows], io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    assert [row.cells for row in Grid(separator).rows(lines_of(text.getvalue()))] == rows


def test_a_quoted_cell_may_run_over_several_lines():
    rows = Grid(",").rows(lines_of('1,"two\nlines\n",2\n3,4'))
    assert list(rows) == [(1, ["1", "two\nlines", "2"]), (4, ["3", "4"])]
    with pytest.raises(RowError, match=r"line 2: .*quotes"):
        list(Grid(",").rows(lines_of('1,2\n3,"open\n5,6')))


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", "."), (" ", ",")])
def test_a_wide_matrix_between_other_cells(separator, mark):
    matrix = np.random.default_rng(0).normal(size=(3, 16_384)).astype(np.float32)
    rows = [["a.b", *(f"{value:.18e}".replace(".", mark) for value in row), '"c, d"'] for row in matrix]
    lines = lines_of("\n".join(map(separator.join, rows)))
    found = Grid.of(lines[0][1], lambda cells: sum(grid.number(cell) is not None for cell in cells))
    values, others = found.with_decimal_mark_of(found.cells(lines[0][1])).values(lines, 1, 1)
    np.testing.assert_array_equal(values, matrix, strict=True)
    assert others == [["a.b", "c, d"]] * 3


def test_a_number_that_may_mean_thousands_does_not_settle_the_decimal_mark():
    found = Grid(";").with_decimal_mark_of(["1,003", "1,004", "1100.5"])
    with pytest.raises(RowError, match="line 7, column 3: '1,003' may mean thousands"):
        found.value("1,003", 7, 2)
    assert Grid(";").with_decimal_mark_of(["1,003", "2"]).value("1,003", 7, 2) == 1.003
