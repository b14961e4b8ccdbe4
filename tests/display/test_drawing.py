import pytest

from rt_sonar.display.drawing import COLOURS, drawing_into, figure
from rt_sonar.errors import UsageError


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")])
def test_a_figure_is_saved_whatever_its_labels_hold(tmp_path, name, start):
    with figure(tmp_path / name, 2, 2) as drawing:
        (line,) = drawing.subplots().plot([1, 2])
        drawing.suptitle(r"$\no_such{maths$")
    assert line.get_color() == COLOURS[0]
    assert [path.read_bytes()[: len(start)] for path in tmp_path.iterdir()] == [start]


def test_an_unknown_kind_of_file_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"\.png"), figure(tmp_path / "a.csv", 2, 2):
        pass


def test_a_failed_drawing_leaves_the_old_figure(tmp_path):
    (tmp_path / "a.png").write_text("old")
    with pytest.raises(ZeroDivisionError), figure(tmp_path / "a.png", 2, 2) as drawing:
        drawing.suptitle(1 / 0)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("place", "names", "files"),
    [
        ("new", "ab", ["new/a.png", "new/b.png"]),
        ("x.pdf", "ab", ["x-a.pdf", "x-b.pdf"]),
        ("x.svg", "a", ["x.svg"]),
    ],
)
def test_figures_go_into_a_folder_or_take_a_files_name_and_format(tmp_path, place, names, files):
    def blank(subject, path):
        with figure(path, 1, 1):
            pass

    drawing_into(tmp_path / place, dict.fromkeys(names, blank), [])(None)
    assert sorted(tmp_path.rglob("*.*")) == [tmp_path / name for name in files]
    assert (tmp_path / files[0]).read_bytes()[1:4] == {"png": b"PNG", "pdf": b"PDF", "svg": b"?xm"}[
        files[0][-3:]
    ]
