"""The house style of every figure."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from rt_sonar.errors import UsageError, needs_extra
from rt_sonar.formats.overwriting import Output, refuse_overwriting
from rt_sonar.formats.writing import FIGURE_SUFFIXES, replacing

with needs_extra("plot"):
    import matplotlib.style
    from matplotlib.figure import Figure

Subject = TypeVar("Subject")

# Okabe and Ito's palette, which colour-blind readers can tell apart; the faint yellow comes last.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
STYLE = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Journals refuse the default Type 3 fonts.
    "savefig.dpi": 150,
    "text.parse_math": False,
}


@contextmanager
def figure(path: Path, width_in: float, height_in: float) -> Iterator[Figure]:
    """An empty figure to draw on, saved to `path` on leaving.

    All text is shown as written, so a logarithmic axis needs a plain tick formatter such as "{x:g}".
    """
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise UsageError(f"{path}: a figure's name must end in one of {', '.join(FIGURE_SUFFIXES)}")
    with replacing(path) as partial, matplotlib.style.context(STYLE, after_reset=True):
        drawing = Figure(figsize=(width_in, height_in), layout="constrained")
        yield drawing
        drawing.savefig(partial)


def drawing_into(
    place: Path, figures: Mapping[str, Callable[[Subject, Path], None]], inputs: Iterable[Path]
) -> Callable[[Subject], None]:
    """Makes the folder now, so that a wrong one is refused before the work. The result draws into it.

    `place` is a folder for PNG files, or a name such as `run.pdf`. That is the name of a lone figure, and
    several become `run-NAME.pdf`.
    """
    paths = {name: place / f"{name}.png" for name in figures}
    if place.suffix.lower() in FIGURE_SUFFIXES:
        paths = {
            name: place.with_stem(f"{place.stem}-{name}") if len(figures) > 1 else place for name in figures
        }
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)
    refuse_overwriting([Output(path, "figures") for path in paths.values()], inputs)

    def draw(subject: Subject) -> None:
        for name, draw_one in figures.items():
            draw_one(subject, paths[name])

    return draw
