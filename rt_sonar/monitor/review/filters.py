"""Reads a search from the page's address."""

from collections.abc import Mapping

import msgspec

from rt_sonar.errors import UsageError
from rt_sonar.formats.start_times import parse_time
from rt_sonar.store.search import Search

DAY_S = 86_400
LAST_S = 253_402_300_799  # the end of the year 9999, and of the calendar
LABELLED = "as:"  # `review=as:seal` asks for the trains that a reviewer labelled seal.


def search_of(query: Mapping[str, str]) -> Search:
    fields: dict[str, object] = {
        name: query[name] for name in ("model", "label", "outcome", "review", "order") if query.get(name)
    }
    if (review := query.get("review", "")).startswith(LABELLED):
        fields |= {"review": None, "reviewed_label": review.removeprefix(LABELLED)}
    since, until = _time(query, "from", day_ends=False), _time(query, "to", day_ends=True)
    if since is not None and until is not None and since >= until:
        raise UsageError("the span ends before it starts: give the earlier time first")
    try:
        return msgspec.convert(fields | {"since": since, "until": until}, Search)
    except msgspec.ValidationError as error:
        raise UsageError(f"the address has a filter that is not known ({error})") from None


def _time(query: Mapping[str, str], name: str, day_ends: bool) -> float | None:
    """A date without a time stands for the whole of that day."""
    date, clock = query.get(name, ""), query.get(f"{name}_time", "")
    if clock and not date:
        raise UsageError(f"the {name.title()} time needs a date")
    if not date:
        return None
    return min(parse_time(f"{date} {clock}") + DAY_S * (day_ends and not clock), LAST_S)
