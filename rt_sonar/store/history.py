"""Looking up past decisions, as the monitor does. No query of the latest analyses slows as the log grows."""

from collections.abc import Collection
from itertools import product
from typing import Any, get_args

from msgspec import Struct

from rt_sonar.events.messages import UNKNOWN, Confidence, Decision, Echo, Outcome
from rt_sonar.store.columns import BUILD, columns_of, same_train, select, stored_decision
from rt_sonar.store.reader import LogReader, span_of

LARGEST_ID = 2**63 - 1


class Entry(Struct, frozen=True):
    """A stored decision, with its `run`, and the label that an operator last gave its train.

    `filed_utc` is the decision's `utc` or, without one, the time when it was stored.
    """

    id: int
    filed_utc: str
    decision: Decision
    correction: str | None
    corrected_utc: str | None


class Evidence(Struct, frozen=True):
    """The echoes that a decision used, with their windows, and its ratios: what the budget has left."""

    entry: Entry
    echoes: list[Echo]
    ratios: list[Confidence]


class History(LogReader):
    """Gives each recording's latest analysis, unless a `run` is named."""

    def labels(self, run: str | None = None) -> list[str]:
        """The labels that decisions carry, in alphabetical order."""
        found, following = [""], f"SELECT min(label) FROM {_decisions_of(run)} AND label > :last"
        while label := self.rows(following, {"last": found[-1], "run": run})[0][0]:
            found.append(label)
        return found[1:]

    def page(
        self,
        since: float | None = None,
        until: float | None = None,
        labels: Collection[str] = (),
        outcomes: Collection[str] = (),
        before: int | None = None,
        limit: int = 50,
        run: str | None = None,
    ) -> list[Entry]:
        """A page of decisions, newest first.

        For the next page, `before` is the id of the last entry. Times are Unix seconds. `labels` are the
        model's, not the operator's; `unknown` stands for none.
        """
        span = span_of(since, until)
        last = (span["until"], 0)
        if before is not None:
            if not (cursor := self.entry(before)):
                return []
            last = min(last, (cursor.filed_utc, before))
        # An index holds each verdict's decisions in time order, so a rare verdict is as quick as any.
        verdict = f"SELECT filed_utc, id FROM {_decisions_of(run)} AND label IS :label AND outcome = :outcome"
        newest = (
            f"{verdict} AND filed_utc = :utc AND filed_utc >= :since AND id < :id UNION ALL "
            f"{verdict} AND filed_utc < :utc AND filed_utc >= :since "
            "ORDER BY filed_utc DESC, id DESC LIMIT :limit"
        )
        values = {"since": span["since"], "utc": last[0], "id": last[1], "limit": limit, "run": run}
        wanted = {None if label == UNKNOWN else label for label in labels or [*self.labels(run), UNKNOWN]}
        keys = [
            key
            for label, outcome in product(wanted, set(outcomes or get_args(Outcome)))
            for key in self.rows(newest, values | {"label": label, "outcome": outcome})
        ]
        return [entry for _, found in sorted(keys, reverse=True)[:limit] if (entry := self.entry(found))]

    def entry(self, decision_id: int) -> Entry | None:
        if not 0 < decision_id <= LARGEST_ID:
            return None
        fields = columns_of("decisions")
        latest = f"SELECT correction FROM reviews WHERE {same_train('reviews', 'm')}"
        for filed_utc, correction, corrected_utc, run, *values in self.rows(
            f"SELECT filed_utc, c.label, c.utc, run, name, {fields} FROM decisions AS m "
            f"JOIN sources ON sources.id = m.source_id LEFT JOIN corrections AS c ON c.id = ({latest}) "
            "WHERE m.id = ?",
            [decision_id],
        ):
            return Entry(decision_id, filed_utc, stored_decision(*values, run=run), correction, corrected_utc)
        return None

    def evidence(self, decision_id: int) -> Evidence | None:
        if not (entry := self.entry(decision_id)):
            return None

        def messages(table: str) -> list[Any]:
            rows = self.rows(
                f"{select(table)} JOIN decisions AS d ON {same_train('m', 'd')} "
                "WHERE d.id = ? AND m.position BETWEEN d.first_position AND d.position ORDER BY m.position",
                [decision_id],
            )
            return [BUILD[table](entry.decision.source, *row[1:]) for row in rows]

        return Evidence(entry, messages("echoes"), messages("confidences"))


def _decisions_of(run: str | None) -> str:
    """SQL for the table and the condition that give the decisions of `:run`, or else the current ones."""
    if run is None:
        return "decisions INDEXED BY current_decisions_by_verdict WHERE is_current"
    of_run = "source_id IN (SELECT id FROM sources WHERE run = :run)"
    return f"decisions INDEXED BY decisions_by_verdict WHERE {of_run}"
