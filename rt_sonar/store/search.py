"""Turns a reviewer's filters into SQL that reads an index in order, and so stays quick in a large log."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from rt_sonar.events.messages import UNKNOWN, Outcome
from rt_sonar.store.columns import same_train
from rt_sonar.store.reader import span_of
from rt_sonar.store.train_keys import TRAINS

Verdict = tuple[str, str | None, str]  # a decision's model, label and outcome

_REVIEWS = (
    f"reviews AS r CROSS JOIN {TRAINS} ON {same_train('t', 'r')} "
    f"LEFT JOIN decisions AS d INDEXED BY decisions_by_train ON {same_train('d', 'r')}"
)


class Search(Struct, frozen=True, kw_only=True):
    """Which of the current trains are wanted, and in which order. Times are Unix seconds.

    `label` is the model's, with `unknown` for none. A `corrected` train is one whose reviewer disagrees with
    the model. The `uncertain` order starts at the lowest ratio, and leaves out trains with no decision.
    """

    since: float | None = None
    until: float | None = None
    model: str | None = None
    label: str | None = None
    outcome: Outcome | None = None
    review: Literal["left", "done", "corrected"] | None = None
    reviewed_label: str | None = None
    order: Literal["newest", "oldest", "uncertain"] = "newest"

    @property
    def needs_decision(self) -> bool:
        return bool(self.model or self.label or self.outcome or self.order == "uncertain")

    @property
    def needs_review(self) -> bool:
        return bool(self.reviewed_label or self.review in ("done", "corrected"))

    def takes(self, verdict: Verdict) -> bool:
        model, label, outcome = verdict
        pairs = (self.model, model), (self.label, label or UNKNOWN), (self.outcome, outcome)
        return all(wanted in (None, found) for wanted, found in pairs)


class Scan(NamedTuple):
    """The parts of a query. It is run once with each set of `values`, and the results are merged.

    `tables` has the trains' ids under `alias`. The `order` columns are of a train `t` and its decision `d`.
    """

    tables: str
    alias: str
    conditions: list[str]
    order: tuple[str, ...]
    values: list[dict[str, Any]]

    def sql(self, columns: str, *conditions: str) -> str:
        return f"SELECT {columns} FROM {self.tables} WHERE {' AND '.join([*conditions, *self.conditions])}"


def scan_for(search: Search, verdicts: list[Verdict]) -> Scan:
    """Chooses the table that holds the fewest unwanted rows. `verdicts` are those that the log may hold."""
    span = span_of(search.since, search.until)
    if search.needs_review:
        scan = _of_reviews(search, span)
    elif search.needs_decision:
        scan = _of_decisions(search, span, verdicts)
    else:
        order = "t.filed_utc", "t.source_id", "t.position"
        scan = Scan("trains AS t INDEXED BY current_trains_by_time", "t", [], order, [span])
    own = scan.alias
    conditions = [f"{own}.is_current", *scan.conditions]
    conditions += [f"{own}.filed_utc >= :since"] * (search.since is not None)
    conditions += [f"{own}.filed_utc < :until"] * (search.until is not None)
    if search.review == "left":
        conditions.append(f"NOT EXISTS (SELECT 1 FROM reviews WHERE {same_train('reviews', own)})")
    return scan._replace(conditions=conditions)


def _of_decisions(search: Search, span: dict[str, str], verdicts: list[Verdict]) -> Scan:
    """Two indexes hold each verdict's decisions in order, so a rare verdict is as quick as any."""
    uncertain = search.order == "uncertain"
    return Scan(
        f"decisions AS d INDEXED BY current_decisions_by_{'certainty' if uncertain else 'verdict'}",
        "d",
        ["d.model = :model", "d.label IS :label", "d.outcome = :outcome"],
        ("d.confidence", "d.filed_utc", "d.id") if uncertain else ("d.filed_utc", "d.id"),
        [
            span | dict(zip(("model", "label", "outcome"), verdict, strict=True))
            for verdict in filter(search.takes, verdicts)
        ],
    )


def _of_reviews(search: Search, span: dict[str, str]) -> Scan:
    """People review few trains, so these are all read and then sorted."""
    label = f"coalesce(d.label, '{UNKNOWN}')"
    conditions = {
        "d.id IS NOT NULL": search.needs_decision or search.review == "corrected",
        f"r.label != {label}": search.review == "corrected",
        "r.label = :reviewed_label": search.reviewed_label,
        "d.model = :model": search.model,
        f"{label} = :label": search.label,
        "d.outcome = :outcome": search.outcome,
    }
    values = {name: getattr(search, name) for name in ("reviewed_label", "model", "label", "outcome")}
    order = "d.confidence" if search.order == "uncertain" else "t.filed_utc", "t.source_id", "t.position"
    return Scan(_REVIEWS, "t", [sql for sql, wanted in conditions.items() if wanted], order, [span | values])
