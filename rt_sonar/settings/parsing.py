"""Checks settings as users write them, and sorts them into their parts."""

import difflib
import math
import numbers
import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec import inspect
from msgspec.structs import fields

from rt_sonar.errors import UsageError
from rt_sonar.settings.declarations import Help, Settings
from rt_sonar.settings.places import split_places


class Declaration(NamedTuple):
    """One setting. `part` names the field of `Settings` that holds it; without `help` it is not an option."""

    part: str
    type: Any
    default: Any
    help: Help | None

    @property
    def repeatable(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def is_text(self) -> bool:
        return (get_args(self.type)[0] if self.help else self.type) in (str, str | None, tuple[str, ...])


DECLARED = {
    field.name: Declaration(
        part.name, field.type, field.default, next((a for a in get_args(field.type) if type(a) is Help), None)
    )
    for part in fields(Settings)
    for field in fields(part.type)
}


def setting_name(written: str) -> str:
    """A setting's own name, from `train-gap`, `train_gap` or `Train_Gap`."""
    name = written.lower().replace("-", "_")
    if name not in DECLARED:
        nearest = difflib.get_close_matches(name[:100], DECLARED, n=1, cutoff=0)[0]
        raise UsageError(f"there is no setting {written!r}: did you mean {nearest!r}?")
    return name


def settings_from(values: Mapping[str, Any]) -> Settings:
    """Checks values as users write them: a number as text, a span as `"2:8"` or `[2, 8]`, one for a list."""
    parts: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for written, value in values.items():
        if value is not None:
            name = setting_name(written)
            parts[DECLARED[name].part][name] = _checked(name, value)
    return Settings(**{part.name: part.type(**parts[part.name]) for part in fields(Settings)})


def span_of(text: str, form: str) -> tuple[float, ...]:
    """The numbers in `4:15`, which must be as many as in a `form` such as `LOW:HIGH`. Raises ValueError."""
    values = tuple(map(_as_typed, text.split(":")))
    if len(values) != len(form.split(":")) or not all(type(v) is float and math.isfinite(v) for v in values):
        raise ValueError(f"it must have the form {form}, in plain numbers")
    return values


def _checked(name: str, value: Any) -> Any:
    declared = DECLARED[name]
    given = [value] if declared.repeatable and not isinstance(value, list | tuple) else value
    try:
        if declared.is_text:
            return tuple(map(_text, given)) if declared.repeatable else _text(given)
        if declared.help and ":" in declared.help.form and isinstance(given, str):
            given = span_of(given, declared.help.form)
        if name == "hydrophones":
            given = split_places(given)
        return msgspec.convert(_as_typed(given), declared.type, strict=False)
    except (OverflowError, msgspec.ValidationError):
        fault = f"give {_wanted(inspect.type_info(declared.type))}"
    except ValueError as error:
        fault = str(error)
    shown = value[0] if isinstance(value, tuple) and len(value) == 1 else value
    raise UsageError(f"{name} cannot be {shown!r}: {fault}")


def _wanted(kind: inspect.Type) -> str:
    """The values of a type, in users' words."""
    match kind:
        case inspect.UnionType(types):
            return " or ".join(_wanted(each) for each in types if not isinstance(each, inspect.NoneType))
        case inspect.LiteralType(values):
            return " or ".join(map(str, values))
        case inspect.IntType() | inspect.FloatType():
            limits = {"from": kind.ge, "over": kind.gt, "up to": kind.le}
            span = "".join(f" {word} {limit:.10g}" for word, limit in limits.items() if limit is not None)
            return f"a whole number{span}" if isinstance(kind, inspect.IntType) else f"a plain number{span}"
        case inspect.TupleType(types):
            return f"{len(types)} values, each {_wanted(types[0])}"
        case inspect.VarTupleType(item):
            return f"{_wanted(item)}, once or several times"
    return "true or false"


def _text(value: object) -> str:
    """Checks text without msgspec, which refuses a file name that is not UTF-8."""
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise ValueError("it must be text")
    return str(value)


def _as_typed(value: object) -> Any:
    """Takes numbers as Python reads them (`.5`, `+6`, numpy's own), and choices in either letter case."""
    if isinstance(value, list | tuple):
        return [_as_typed(part) for part in value]
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return value
    try:
        return float(value)
    except ValueError:
        return str(value).lower()
