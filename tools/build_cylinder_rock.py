"""Builds `cylinder-rock` from Gorman and Sejnowski's 208 returns, and prints its card's figures.

python tools/build_cylinder_rock.py sonar.all-data
"""

from shipping import ship  # isort: skip

import sys

import numpy as np

from rt_sonar.display.text_table import text_table
from rt_sonar.settings import Analysis
from rt_sonar.training.data.data_set import DataSet
from rt_sonar.training.data.loading import LabelledFiles
from rt_sonar.training.recipes import train_on

SEED = 1988
FOLDS = 13
DRAWS = 5


def cross_validated(data: DataSet, folds: np.ndarray) -> tuple[str, ...]:
    """The whole recipe, calibration included, is run afresh for each fold."""
    right, decided = np.zeros((2, len(folds)), bool)
    for own in (folds == fold for fold in np.unique(folds)):
        judged = data.only(own).judged_by(train_on(data.only(~own), None, seed=SEED))
        right[own], decided[own] = judged.right, judged.decided
    return f"{right.mean():.1%}", f"{decided.sum()}", f"{right[decided].sum()}"


def blocks(labels: np.ndarray, count: int) -> np.ndarray:
    """Neighbouring rows of a label are neighbouring aspects, so runs of them are held out together."""
    folds = np.empty(len(labels), int)
    for own in (labels == label for label in set(labels)):
        folds[own] = np.arange(own.sum()) * count // own.sum()
    return folds


def main(table: str) -> None:
    data = LabelledFiles([table]).load(Analysis(), spellings=("cylinder", "rock"))
    about = "A metal cylinder or a rock, from the 1988 paper's spectral envelopes."
    ship(train_on(data, None, seed=SEED), "cylinder-rock", about, "Gorman and Sejnowski (1988), CC BY 4.0")

    rng = np.random.default_rng(SEED)
    splits = {
        f"{FOLDS} random folds, draw {draw + 1}": rng.permutation(len(data.rows)) % FOLDS
        for draw in range(DRAWS)
    }
    splits |= {f"{count} blocks of aspects": blocks(data.labels, count) for count in (FOLDS, 5)}
    rows = [(name, *cross_validated(data, folds)) for name, folds in splits.items()]
    print(text_table(("Held out", "Right if forced", "Decided", "Of those right"), rows))


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
