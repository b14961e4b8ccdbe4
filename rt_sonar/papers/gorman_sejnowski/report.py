"""The rerun beside the figures published in Neural Networks 1, 75–89 (1988), and which of them hold."""

from collections.abc import Iterator

import msgspec

from rt_sonar.display.text_table import text_table
from rt_sonar.papers.gorman_sejnowski.experiments import Accuracy, FTest, Rerun1988, TableRow

TOLERANCE_POINTS = 3
CLEAR_LEAD_POINTS = 1  # about one return in Table 2's test set
SIGNIFICANCE = 0.05


TABLE_1 = {
    0: TableRow(89.4, 2.1, 77.1, 8.3),
    2: TableRow(96.5, 0.7, 81.9, 6.2),
    3: TableRow(98.8, 0.4, 82.0, 7.3),
    6: TableRow(99.7, 0.2, 83.5, 5.6),
    12: TableRow(99.8, 0.1, 84.7, 5.7),
    24: TableRow(99.8, 0.1, 84.5, 5.7),
}
TABLE_2 = {
    0: TableRow(79.3, 3.4, 73.1, 4.8),
    2: TableRow(96.2, 2.2, 85.7, 6.3),
    3: TableRow(98.1, 1.5, 87.6, 3.0),
    6: TableRow(99.4, 0.9, 89.3, 2.4),
    12: TableRow(99.8, 0.6, 90.4, 1.8),
    24: TableRow(100.0, 0.0, 89.2, 1.4),
}
F_RATIOS = {
    "hidden_units": 32.3,
    "some_against_none": 147.29,
    "six_or_more_against_fewer": 12.02,
    "linear_trend": 52.7,
    "quadratic_trend": 65.94,
}
NEAREST_NEIGHBOUR = 82.7
BAYES_BOUNDS = (82.7, 91.4)
THREE_LISTENERS = (88, 97)
LISTENER_ON_SPLIT = {"train": 88, "test": 82}


def series_of(results: Rerun1988) -> Iterator[tuple[str, dict[int, Accuracy], dict[int, TableRow]]]:
    """Each series that was run: its table in the paper, its figures here, and the published ones."""
    yield "Table 1", results.aspect_independent, TABLE_1
    if results.aspect_dependent:
        yield "Table 2", results.aspect_dependent, TABLE_2


def as_json(results: Rerun1988) -> str:
    published = {
        "nearest_neighbour": NEAREST_NEIGHBOUR,
        "bayes_bounds": BAYES_BOUNDS,
        "aspect_independent": TABLE_1,
        "aspect_dependent": TABLE_2,
        "analysis_of_variance": F_RATIOS,
        "three_listeners": THREE_LISTENERS,
        "listener_on_split": LISTENER_ON_SPLIT,
    }
    beside = {"published": published, "not_reproduced": list(not_reproduced(results))}
    return msgspec.json.encode(msgspec.to_builtins(results) | beside).decode()


def as_text(results: Rerun1988) -> str:
    parts = [
        f"Gorman and Sejnowski 1988, rerun on {results.returns} returns with seed {results.seed}. "
        "Accuracies are in per cent.",
        "Table 1. Aspect-independent: 13 random folds, 10 networks each; ± is the deviation over folds\n"
        + _accuracies(results.aspect_independent, TABLE_1),
        "Test accuracy, fold by fold\n" + _folds(results.aspect_independent),
    ]
    if results.aspect_dependent:
        parts.append(
            "Table 2. Aspect-dependent: the marked split, 10 networks; ± is the deviation over networks\n"
            + _accuracies(results.aspect_dependent, TABLE_2)
        )
    else:
        parts.append("Table 2 was not run: give the folder that also holds sonar.mines and sonar.rocks.")
    if results.analysis_of_variance:
        parts.append("Analysis of variance of Table 2's test accuracy\n" + _variance(results))
    parts.append("Other classifiers\n" + _yardsticks(results))
    misses = "".join(f"\n- {miss}" for miss in not_reproduced(results))
    parts.append(f"What does not reproduce{misses}" if misses else "All that was run reproduces.")
    return "\n\n".join(parts)


def not_reproduced(results: Rerun1988) -> Iterator[str]:
    """Accuracies over three points off, effects that are not significant, and conclusions that fail."""
    rivals = {"Table 1": results.nearest_neighbour_on_folds, "Table 2": results.nearest_neighbour_on_split}
    for table, measured, published in series_of(results):
        for hidden in sorted(measured.keys() & published.keys()):
            here, there = measured[hidden], published[hidden]
            for rows, found, stated in ("training", here.train, there.train), ("test", here.test, there.test):
                yield from _if_far(f"{table}, {hidden} hidden units: {rows} accuracy", found, stated)
        best = max(measured, key=lambda hidden: measured[hidden].test)
        if 12 in measured and measured[best].test - measured[12].test >= CLEAR_LEAD_POINTS:
            yield (
                f"{table}: the best size is {best} hidden units ({measured[best].test:.1f}), "
                f"not 12 ({measured[12].test:.1f})."
            )
        if 12 in measured and measured[12].test - (rival := rivals[table] or 0) < CLEAR_LEAD_POINTS:
            yield (
                f"{table}: 12 hidden units ({measured[12].test:.1f}) do not clearly beat the nearest "
                f"neighbour on the same rows ({rival:.1f})."
            )
    yield from _if_far("The nearest neighbour's accuracy", results.nearest_neighbour, NEAREST_NEIGHBOUR)
    for effect, test in results.analysis_of_variance.items():
        if _has_papers_sizes(results) and test.p >= SIGNIFICANCE:
            yield f"The effect '{effect.replace('_', ' ')}' is not significant (p = {test.p:.2f})."


def _if_far(what: str, found: float, stated: float) -> Iterator[str]:
    if abs(found - stated) > TOLERANCE_POINTS:
        side = "above" if found > stated else "below"
        yield f"{what} is {found:.1f}, {abs(found - stated):.1f} points {side} the published {stated}."


def _has_papers_sizes(results: Rerun1988) -> bool:
    return results.aspect_independent.keys() == TABLE_1.keys()


def _accuracies(measured: dict[int, Accuracy], published: dict[int, TableRow]) -> str:
    def pair(row: TableRow | None) -> tuple[str, str]:
        if row is None:
            return "", ""
        return f"{row.train:.1f} ± {row.train_sd:.1f}", f"{row.test:.1f} ± {row.test_sd:.1f}"

    rows = []
    for hidden, row in measured.items():
        (train, test), (stated_train, stated_test) = pair(row), pair(published.get(hidden))
        rows.append([hidden, train, stated_train, test, stated_test])
    return text_table(["hidden", "training", "published", "test", "published"], rows)


def _folds(measured: dict[int, Accuracy]) -> str:
    rows = [[hidden, *(f"{test:.1f}" for test in row.tests)] for hidden, row in measured.items()]
    return text_table(["hidden", *range(1, len(rows[0]))], rows)


def _variance(results: Rerun1988) -> str:
    def cells(effect: str, test: FTest) -> list[object]:
        stated = f"{F_RATIOS[effect]:.1f}" if _has_papers_sizes(results) else ""
        p = f"{test.p:.3f}" if test.p >= 0.001 else "< 0.001"
        return [effect.replace("_", " "), "{}, {}".format(*test.degrees), f"{test.f:.1f}", p, stated]

    rows = [cells(*item) for item in results.analysis_of_variance.items()]
    return text_table(["effect", "degrees", "F", "p", "published F"], rows)


def _yardsticks(results: Rerun1988) -> str:
    on_split = results.nearest_neighbour_on_split
    rows: list[list[object]] = [
        ["nearest neighbour, leaving one out", f"{results.nearest_neighbour:.1f}", NEAREST_NEIGHBOUR],
        ["nearest neighbour, Table 1's folds", f"{results.nearest_neighbour_on_folds:.1f}", ""],
        ["nearest neighbour, Table 2's split", "" if on_split is None else f"{on_split:.1f}", ""],
        ["Bayes bounds", "{:.1f}–{:.1f}".format(*results.bayes_bounds), "{}–{}".format(*BAYES_BOUNDS)],
        ["three trained listeners, 100 returns", "", "{}–{}".format(*THREE_LISTENERS)],
        ["one listener, Table 2's training set", "", LISTENER_ON_SPLIT["train"]],
        ["that listener, Table 2's test set", "", LISTENER_ON_SPLIT["test"]],
    ]
    return text_table(["classifier", "here", "published"], rows)
