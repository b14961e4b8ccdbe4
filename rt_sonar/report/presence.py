"""When each kind of train was heard, and for how long anyone listened, minute by minute."""

from collections.abc import Callable
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from rt_sonar.events.messages import UNKNOWN
from rt_sonar.report.deployment import Deployment, Verdict
from rt_sonar.report.periods import DAY_MIN, MINUTE, Spans, local_minutes


class Kind(NamedTuple):
    """The trains with one label, or with none. Its minutes are indices into those of the `Presence`.

    `column` and `buzz_column` name it in tables, as `--minutes` does.
    """

    name: str
    column: str
    buzz_column: str
    verdicts: np.ndarray  # whether each of the deployment's verdicts is of this kind
    positive: np.ndarray
    buzzing: np.ndarray
    by_the_model: np.ndarray  # the minutes that would be positive without the reviewer


class Periods(NamedTuple):
    """Groups the minutes of a `Presence`: `keys` names each group, and `of` gives each minute's."""

    keys: np.ndarray
    of: np.ndarray

    def counts(self, minutes: np.ndarray) -> np.ndarray:
        """How many of these minutes, given as indices, each period has."""
        return np.bincount(self.of[minutes], minlength=len(self.keys))

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum in each period of a value for each minute."""
        return np.bincount(self.of, values, len(self.keys))


class Presence:
    """Holds the `minutes` that have any effort or any train, in order, and what the `local` clock shows then.

    `listened` is the share of each that was listened to.
    """

    def __init__(self, deployment: Deployment, zone: tzinfo) -> None:
        self.deployment, self.zone = deployment, zone
        trains, listened = deployment.trains, deployment.listened
        self.minutes = np.union1d(listened.minutes(), _minutes_of(trains))
        self.local = local_minutes(self.minutes, zone)
        passes = Spans(*map(np.concatenate, zip(listened, deployment.repeated, strict=True)))
        before, through = (passes.covered_before((self.minutes + n) * MINUTE) for n in (0, 1))
        self.listened = (through - before) / MINUTE
        self.labels = [self._labelled(label) for label in deployment.labels]
        self.any_train = self._kind("(any train)", "any_train", lambda verdict, label: True)
        self.kinds = [
            *self.labels,
            self._kind(
                "(undecided)", "undecided", lambda verdict, label: bool(verdict.outcome) and not label
            ),
            self._kind("(unknown)", UNKNOWN, lambda verdict, label: label == UNKNOWN),
            self.any_train,
        ]

    def trains_of(self, kind: Kind) -> np.ndarray:
        trains: np.ndarray = self.deployment.trains[kind.verdicts[self.deployment.trains["verdict"]]]
        return trains

    def by(self, keys: np.ndarray) -> Periods:
        """Groups the minutes by a key for each."""
        return Periods(*np.unique(keys, return_inverse=True))

    def periods(self, length_min: int) -> Periods:
        """The periods of the local clock, each keyed by its first minute: in UTC, but local for a day.

        So the hour that is repeated when summer time ends counts twice, and its day has 25 hours.
        """
        return self.by((self.local if length_min == DAY_MIN else self.minutes) - self.local % length_min)

    def _labelled(self, wanted: str) -> Kind:
        kind = self._kind(wanted, wanted, lambda verdict, label: label == wanted)
        return kind._replace(column=f"dpm_{wanted}", buzz_column=f"buzz_dpm_{wanted}")

    def _kind(self, name: str, stem: str, holds: Callable[[Verdict, str | None], bool]) -> Kind:
        verdicts, trains = self.deployment.verdicts, self.deployment.trains
        final = np.array([holds(verdict, verdict.final_label) for verdict in verdicts], bool)
        models = np.array([holds(verdict, verdict.models_label) for verdict in verdicts], bool)
        own = trains[final[trains["verdict"]]]
        minutes = (
            self.minutes.searchsorted(_minutes_of(some))
            for some in (own, own[own["buzz"] == 1], trains[models[trains["verdict"]]])
        )
        return Kind(name, f"{stem}_minutes", f"{stem}_buzz_minutes", final, *minutes)


def _minutes_of(trains: np.ndarray) -> np.ndarray:
    return Spans.joining(trains["start"], trains["end"]).minutes()
