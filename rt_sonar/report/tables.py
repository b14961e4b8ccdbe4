"""The report's tables. docs/report.md defines their columns."""

from collections import Counter
from typing import Any

import numpy as np

from rt_sonar.report.deployment import Deployment
from rt_sonar.report.periods import DAY_MIN, HOUR_MIN, MINUTE, SECOND, Spans, local_minutes
from rt_sonar.report.presence import Kind, Periods, Presence
from rt_sonar.report.sun import Position

# The columns by name. What is not known is NaN, and a time is a datetime64.
Table = dict[str, np.ndarray]

PERIODS_MIN = {"ten_minutes": 10, "hours": HOUR_MIN, "days": DAY_MIN}


def tables_of(presence: Presence, encounter_gap_min: float, position: Position | None) -> dict[str, Table]:
    """Every table, by the name of its CSV file."""
    periods = {name: presence.periods(length) for name, length in PERIODS_MIN.items()}
    encounters = {kind.name: _encounters(presence, kind, encounter_gap_min) for kind in presence.kinds}
    listed = [encounters[kind.name] for kind in presence.labels or [presence.any_train]]
    in_order = np.argsort(np.concatenate([table["start_utc"] for table in listed]), kind="stable")
    hours_of_day = presence.by(presence.local % DAY_MIN // HOUR_MIN)
    tables = {
        "effort": _effort(presence, periods),
        "holes": _holes(presence.deployment),
        "summary": _stacked(
            [_summary(presence, kind, periods, encounters[kind.name]) for kind in presence.kinds]
        ),
        "days": {"date": _times(periods["days"].keys * MINUTE, "D")} | _counts(presence, periods["days"]),
        **{
            name: {"start_utc": _times(periods[name].keys * MINUTE, "s")} | _counts(presence, periods[name])
            for name in ("hours", "ten_minutes")
        },
        "diel": {"hour_of_day": hours_of_day.keys} | _counts(presence, hours_of_day),
        "encounters": {
            name: np.concatenate([table[name] for table in listed])[in_order] for name in listed[0]
        },
        "conditions": _conditions(presence, periods["hours"]),
        "review": _review(presence.deployment),
        "corrections": _corrections(presence.deployment),
    }
    if position:
        light = presence.by(position.sun_over_horizon_deg(presence.minutes * 60.0 + 30) <= 0)
        tables["daylight"] = {"light": np.where(light.keys, "night", "day")} | _counts(presence, light)
    return tables


def _effort(presence: Presence, periods: dict[str, Periods]) -> Table:
    recorded = presence.deployment.recorded
    span = recorded.ends[-1:] - recorded.starts[:1]
    totals = {
        "span_minutes": span / MINUTE,
        "recorded_minutes": (recorded.ends - recorded.starts).sum() / MINUTE,
        "listened_minutes": presence.listened.sum(),
        "minutes": len(presence.minutes),
        **{name: len(each.keys) for name, each in periods.items()},
    }
    return {"start_utc": _times(recorded.starts[:1]), "end_utc": _times(recorded.ends[-1:])} | {
        name: np.round(np.broadcast_to(total, span.shape), 3) for name, total in totals.items()
    }


def _holes(deployment: Deployment) -> Table:
    edges = np.unique(np.concatenate([*deployment.recorded, *deployment.listened]))
    silent = ~deployment.listened.hold(edges[:-1])
    # Files that adjoin can seem to be up to a second apart, as their names give only whole seconds.
    silent &= deployment.recorded.hold(edges[:-1]) | (np.diff(edges) >= SECOND)
    starts, ends = edges[:-1][silent], edges[1:][silent]
    return {
        "start_utc": _times(starts),
        "end_utc": _times(ends),
        "duration_s": (ends - starts) / SECOND,
        "cause": np.where(deployment.recorded.hold(starts), "paused, lost or dead", "no recording"),
    }


def _summary(
    presence: Presence, kind: Kind, periods: dict[str, Periods], encounters: Table
) -> dict[str, Any]:
    return {
        "label": kind.name,
        "trains": encounters["trains"].sum(),
        "positive_minutes": len(kind.positive),
        "positive_percent": _percent(len(kind.positive), len(presence.minutes)),
        **{
            f"positive_{name}": np.count_nonzero(each.counts(kind.positive)) for name, each in periods.items()
        },
        "buzz_minutes": len(kind.buzzing),
        "buzz_percent": _percent(len(kind.buzzing), len(kind.positive)),
        "encounters": len(encounters["trains"]),
        "model_positive_minutes": len(kind.by_the_model),
    }


def _counts(presence: Presence, periods: Periods) -> Table:
    """The effort, the positive minutes and the buzz minutes in each period."""
    return {
        "listened_minutes": periods.total(presence.listened).round(3),
        "minutes": periods.counts(np.arange(len(presence.minutes))),
        **{kind.column: periods.counts(kind.positive) for kind in presence.kinds},
        **{kind.buzz_column: periods.counts(kind.buzzing) for kind in (*presence.labels, presence.any_train)},
    }


def _encounters(presence: Presence, kind: Kind, gap_min: float) -> Table:
    trains, deployment = presence.trains_of(kind), presence.deployment
    # A train's span ends a microsecond after its last echo, from which the gap counts.
    starts, ends = Spans.joining(trains["start"], trains["end"], round(gap_min * MINUTE) - 1)
    encounter_of = starts.searchsorted(trains["start"], "right") - 1
    reviewed = np.array([verdict.reviewed_label is not None for verdict in deployment.verdicts], bool)
    loudest_db = np.full(len(starts), np.nan)
    np.fmax.at(loudest_db, encounter_of, trains["level_db"])

    def count(chosen: np.ndarray | slice) -> np.ndarray:
        return np.bincount(encounter_of[chosen], minlength=len(starts))

    return {
        "label": np.array([kind.name] * len(starts), object),
        "start_utc": _times(starts),
        "end_utc": _times(ends - 1),
        "duration_s": (ends - 1 - starts) / SECOND,
        "trains": count(slice(None)),
        "buzz_trains": count(trains["buzz"] == 1),
        "reviewed_trains": count(reviewed[trains["verdict"]]),
        f"peak_to_peak_{deployment.level_unit[0]}": loudest_db.round(2),
    } | (_first_and_last_bearings(trains, encounter_of, len(starts)) if deployment.has_bearings else {})


def _first_and_last_bearings(trains: np.ndarray, encounter_of: np.ndarray, encounters: int) -> Table:
    """The bearings of each encounter's first and last trains that have one."""
    in_order = np.argsort(trains["start"], kind="stable")
    in_order = in_order[np.isfinite(trains["bearing_deg"][in_order])]
    table = {}
    for name, rows in (("first_bearing_deg", in_order), ("last_bearing_deg", in_order[::-1])):
        owners, firsts = np.unique(encounter_of[rows], return_index=True)
        table[name] = np.full(encounters, np.nan)
        table[name][owners] = trains["bearing_deg"][rows[firsts]].astype(float).round(2)
    return table


def _conditions(presence: Presence, hours: Periods) -> Table:
    """The median noise and the rate of strays, for each hour and channel that has either."""
    noise, strays = presence.deployment.noise, presence.deployment.strays
    minutes, channels = (np.concatenate([noise[name], strays[name]]) for name in ("minute", "channel"))
    hour_starts = minutes - local_minutes(minutes, presence.zone) % HOUR_MIN
    width = int(channels.max(initial=0)) + 1
    keys, row_of = np.unique(hour_starts * width + channels, return_inverse=True)
    hour_starts, channels = np.divmod(keys, width)
    of_noise, of_strays = row_of[: len(noise)], row_of[len(noise) :]

    counts = np.bincount(of_noise, minlength=len(keys))
    ranked_db = np.append(noise["level_db"][np.lexsort((noise["level_db"], of_noise))], np.nan)
    middles = np.where(counts, np.cumsum(counts) - counts + [(counts - 1) // 2, counts // 2], -1)
    listened_in = dict(zip(hours.keys.tolist(), hours.total(presence.listened).tolist(), strict=True))
    listened = np.array([listened_in.get(start) or np.nan for start in hour_starts.tolist()])
    totals = np.bincount(of_strays, strays["strays"], len(keys)).astype(np.int64)
    return {
        "start_utc": _times(hour_starts * MINUTE, "s"),
        "channel": channels,
        f"noise_{presence.deployment.level_unit[0]}": ranked_db[middles].mean(axis=0).round(2),
        "strays": totals,
        "strays_per_minute": (totals / listened).round(3),
    }


def _by_verdict(deployment: Deployment) -> Counter[tuple[str, str | None, bool | None]]:
    """Counts trains by what the model said, the reviewer's label, and whether a verdict was agreed with."""
    counts = np.bincount(deployment.trains["verdict"], minlength=len(deployment.verdicts)).tolist()
    found: Counter[tuple[str, str | None, bool | None]] = Counter()
    for verdict, trains in zip(deployment.verdicts, counts, strict=True):
        label = verdict.models_label
        said = label if label and verdict.outcome == "decided" else f"({verdict.outcome or 'not judged'})"
        found[said, verdict.reviewed_label, label == verdict.reviewed_label if label else None] += trains
    return found


def _review(deployment: Deployment) -> Table:
    counts, rows = _by_verdict(deployment), []
    for name in sorted({said for said, _, _ in counts}, key=_labels_first):
        own = [(label, agrees, trains) for (said, label, agrees), trains in counts.items() if said == name]
        total, reviewed = sum(n for _, _, n in own), sum(n for label, _, n in own if label)
        agreed = np.nan if own[0][1] is None else sum(n for _, agrees, n in own if agrees)
        rows.append((name, total, reviewed, _percent(reviewed, total), agreed, _percent(agreed, reviewed)))
    return _table(("model", "trains", "reviewed", "reviewed_percent", "agreed", "agreed_percent"), rows)


def _corrections(deployment: Deployment) -> Table:
    rows = [
        (said, label, n)
        for (said, label, agrees), n in _by_verdict(deployment).items()
        if label and not agrees
    ]
    return _table(("model", "reviewer", "trains"), sorted(rows, key=lambda row: (-row[2], row)))


def _labels_first(name: str) -> tuple[bool, str]:
    return name.startswith("("), name


def _table(names: tuple[str, ...], rows: list[Any]) -> Table:
    return {name: np.array([row[index] for row in rows], object) for index, name in enumerate(names)}


def _stacked(rows: list[dict[str, Any]]) -> Table:
    return _table(tuple(rows[0]), [tuple(row.values()) for row in rows])


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 3) if whole else np.nan


def _times(microseconds: np.ndarray, unit: str = "us") -> np.ndarray:
    return microseconds.astype("datetime64[us]").astype(f"datetime64[{unit}]")
