"""The one score, which `train`, `evaluate` and `paper roitblat` all report."""

from msgspec import Struct
from scipy.special import betaincinv

from rt_sonar.display.text_table import text_table
from rt_sonar.display.wording import percent, printable

HEADER = ("Trains", "Decided", "Right among decided", "Unknown", "Right if forced", "Echoes spent")


def interval(right: float, total: float) -> tuple[float, float]:
    """The exact binomial (Clopper–Pearson) bounds of the share that is right, each one-sided at 95%."""
    wrong = round(total - right, 6)
    low = betaincinv(right, wrong + 1, 0.05) if right else 0
    return float(low), float(betaincinv(right + 1, wrong, 0.95) if wrong else 1)


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


class Score(Struct, frozen=True):
    """Counts of what became of some trains, and the echoes that they spent in all.

    `right` counts among the decided. `guessed` counts the trains that are right if a choice is forced.
    """

    trains: float = 0
    decided: float = 0
    right: float = 0
    unknown: float = 0
    guessed: float = 0
    echoes: float = 0

    def cells(self) -> list[str]:
        """The figures as they are printed under `HEADER`."""
        decided, unknown, forced = (share(n, self.trains) for n in (self.decided, self.unknown, self.guessed))
        shares = map(percent, (decided, share(self.right, self.decided), unknown, forced))
        return [f"{self.trains:,.0f}", *shares, f"{self.echoes / max(1, self.trains):.2f}"]


class Scorecard(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The scores of each true label's trains, of `all` that bear one of the model's labels, and of the rest.

    Deciding a stranger is a wrong decision. If some trains are not independent, `independent` counts all
    trains again by their weights.
    """

    all: Score
    labels: dict[str, Score]
    strangers: Score = Score()
    independent: Score | None = None

    @property
    def decisions(self) -> float:
        return self.all.decided + self.strangers.decided

    @property
    def cases(self) -> Score:
        """The counts of independent trains."""
        trains = self.all.trains + self.strangers.trains
        return self.independent or Score(trains, self.decisions, self.all.right)

    @property
    def bounds(self) -> tuple[float, float]:
        """The bounds of the share of decisions that are right. Repeats of right ones do not raise them."""
        cases = self.cases
        return interval(
            min(cases.right, cases.decided * self.all.right / max(1, self.decisions)), cases.decided
        )

    def figures(self) -> dict[str, object]:
        """The score as JSON gives it. Shares run from 0 to 1, and are None if there is nothing to count."""
        own = self.all
        return {
            "trains": own.trains,
            "share_decided": share(own.decided, own.trains),
            "right_if_forced": share(own.guessed, own.trains),
            "mean_echoes": share(own.echoes, own.trains),
            "decisions": self.decisions,
            "right": own.right,
            "right_among_decided": share(own.right, self.decisions),
            "interval": self.bounds if self.decisions else None,
            "strangers": self.strangers.trains,
            "strangers_decided": self.strangers.decided,
        }

    def as_text(self) -> str:
        """The table of scores, and below it the share of decisions that were right."""
        sums = {"(the model's labels)" if self.strangers.trains else "(all)": self.all}
        scores = [*self.labels.items(), *sums.items(), ("(strangers)", self.strangers)]
        rows = [[printable(name), *score.cells()] for name, score in scores if score.trains]
        low, high = map(percent, self.bounds)
        verdict = (
            f"{self.all.right:,.0f} of {self.decisions:,.0f} decisions were right: "
            f"between {low} and {high} (each bound at 95% confidence)."
        )
        lines = [
            text_table(["Label", *HEADER], rows),
            "",
            verdict if self.decisions else "No train was decided.",
        ]
        count, cases = self.all.trains + self.strangers.trains, self.cases.trains
        if cases < 0.99 * count:
            lines.append(
                "Some trains are copies or much alike, "
                f"so the {count:,.0f} count as {cases:,.0f} independent ones."
            )
        return "\n".join(lines)
