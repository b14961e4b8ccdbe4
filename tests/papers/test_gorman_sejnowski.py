import json
from dataclasses import replace

import numpy as np
import pytest
from commands import run_here
from scipy import stats

from rt_sonar.errors import InputError
from rt_sonar.papers.gorman_sejnowski.experiments import (
    Accuracy,
    Rerun1988,
    analyse_variance,
    nearest_neighbour,
    rerun,
)
from rt_sonar.papers.gorman_sejnowski.report import F_RATIOS, TABLE_1, TABLE_2, as_text, not_reproduced
from rt_sonar.papers.gorman_sejnowski.returns import Returns, read_returns

CLASSES = np.arange(27) % 2
MARKED = np.arange(27) % 4 < 2
HUMPS = np.exp(-(((np.arange(60) - 20 - 20 * CLASSES[:, None]) / 8) ** 2))
VALUES = (0.8 * HUMPS + np.random.default_rng(0).uniform(0.01, 0.2, HUMPS.shape)).round(4)


def write_table(path, labels):
    lines = [",".join([*map(str, row), label]) for row, label in zip(VALUES, labels, strict=False)]
    path.write_text("\n".join(lines))
    return path


@pytest.fixture
def folder(tmp_path):
    write_table(tmp_path / "sonar.all-data", np.array(["M", "R"])[CLASSES])
    for kind, name in enumerate(["sonar.mines", "sonar.rocks"]):
        returns = [
            f"{'*' * int(MARKED[row])}C{row:03}:\n{{" + "\n ".join(map(str, VALUES[row])) + "}\n"
            for row in np.flatnonzero(kind == CLASSES)[::-1]
        ]
        (tmp_path / name).write_text('Made up; a "*" marks training.\n\n' + " \n".join(returns))
    return tmp_path


def test_marks_are_matched_to_rows_by_value(folder):
    returns = read_returns(folder)
    assert returns.marked.tolist() == MARKED.tolist()
    assert returns.classes.tolist() == CLASSES.tolist()


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("0.", "1.", "lack 27"), ("{0", "{x", "holds a word"), ("*", "", "must mark")]
)
def test_damaged_marks_are_refused(folder, old, new, cause):
    for path in folder / "sonar.mines", folder / "sonar.rocks":
        path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_returns(folder)


@pytest.mark.parametrize(
    ("labels", "cause"), [([""] * 20, "no labels"), ("abc" * 9, "labels, not 3"), ("ab" * 6, "at least 13")]
)
def test_a_table_unfit_for_the_experiments_is_refused(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        read_returns(write_table(tmp_path / "table.csv", labels))


def test_a_folder_gives_both_series_and_the_figures(folder):
    options = "--hidden", 3, "--hidden", 0, "--format", "json", "--plot", folder / "new/figures"
    done = run_here("paper", "gorman-sejnowski", folder, *options)
    found = json.loads(done.stdout)
    assert found["nearest_neighbour"] == 100
    for series, tests in ("aspect_independent", 13), ("aspect_dependent", 10):
        assert list(found[series]) == ["0", "3"]
        row = found[series]["3"]
        assert (row["train"], row["test"], len(row["tests"]), len(row["test_curve"])) == (
            100,
            100,
            tests,
            300,
        )
    assert found["published"]["aspect_dependent"]["12"]["test"] == 90.4
    assert "not the paper's" in done.stderr
    assert len(list((folder / "new/figures").glob("*.png"))) == 3


def test_a_table_alone_gives_the_first_series(folder):
    text = run_here(
        "paper", "gorman-sejnowski", folder / "sonar.all-data", "--hidden", 5, "--plot", folder
    ).stdout
    assert "100.0 ± 0.0" in text
    assert "Table 2 was not run" in text


def test_held_out_rows_are_never_learnt_and_a_size_stands_alone():
    noise = Returns(np.random.default_rng(1).random((27, 60), np.float32), CLASSES, None)
    alone, among = (rerun(noise, sizes, seed=0).aspect_independent[6] for sizes in ([6], [0, 6]))
    assert alone == among
    assert alone.train > 95
    assert alone.test < 75


def test_the_nearest_neighbour_comes_from_outside_the_fold():
    returns = Returns(np.array([[0.0], [1], [5], [6]]), np.array([0, 0, 1, 1]), None)
    assert nearest_neighbour(returns, np.eye(4, dtype=bool)) == 100
    assert nearest_neighbour(returns, np.array([[True, True, False, False]])) == 0


def test_the_analysis_of_variance_agrees_with_scipy():
    groups = {hidden: np.random.default_rng(hidden).normal(80 + hidden / 4, 3, 10) for hidden in (0, 3, 12)}
    found, expected = analyse_variance(groups)["hidden_units"], stats.f_oneway(*groups.values())
    assert (found.f, found.p) == pytest.approx((expected.statistic, expected.pvalue))
    del groups[3]
    contrast = analyse_variance(groups)["some_against_none"]
    assert contrast.f == pytest.approx(stats.ttest_ind(*groups.values()).statistic ** 2)


def test_the_papers_own_table_gives_nearly_its_f_ratios():
    spread = stats.zscore(np.arange(10), ddof=1)
    found = analyse_variance({hidden: row.test + row.test_sd * spread for hidden, row in TABLE_2.items()})
    assert list(found) == list(F_RATIOS)
    for effect in "hidden_units", "some_against_none", "linear_trend", "quadratic_trend":
        assert found[effect].f == pytest.approx(F_RATIOS[effect], rel=0.15)


def test_what_does_not_reproduce_follows_from_the_figures():
    first, second = (
        {
            hidden: Accuracy(**vars(row), tests=[row.test], train_curve=[], test_curve=[])
            for hidden, row in table.items()
        }
        for table in (TABLE_1, TABLE_2)
    )
    same = Rerun1988(0, 208, 82.7, 82.7, 82.7, (82.7, 91.4), first, second, {})
    assert as_text(same).endswith("All that was run reproduces.")
    other = replace(
        same,
        nearest_neighbour_on_split=90.0,
        aspect_independent=first | {2: replace(first[2], test=86.0)},
        analysis_of_variance=analyse_variance({0: [1, 3], 2: [2, 3]}),
    )
    far, best, rival, *effects = not_reproduced(other)
    assert far == "Table 1, 2 hidden units: test accuracy is 86.0, 4.1 points above the published 81.9."
    assert "best size is 2" in best
    assert rival.startswith("Table 2: 12 hidden units (90.4) do not clearly beat")
    assert "'hidden units' is not significant" in effects[0]
