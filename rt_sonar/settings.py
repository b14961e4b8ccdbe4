"""Every setting, once. The command line, a TOML file and the Python API all fill in this one structure."""

import difflib
import math
import numbers
import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from rt_sonar.errors import UsageError

MAX_RATE_HZ = 10_000_000
MAX_CHANNELS = 256

Positive = Annotated[float, Meta(gt=0, le=1e12)]
NotNegative = Annotated[float, Meta(ge=0, le=1e12)]
Decibels = Annotated[float, Meta(ge=-400, le=400)]
Channel = Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]
TrainSeconds = Annotated[float, Meta(ge=0.001, le=86_400)]
Format = Literal["text", "json", "csv", "raven", "audacity"]
Encoding = Literal["s16le", "s24le", "s32le", "f32le"]
Backend = Literal["portaudio", "alsa"]


class Analysis(Struct, frozen=True, kw_only=True):
    """The settings that results depend on. None means the model's own, or not in use."""

    model: str = "bottles"
    criterion: Annotated[float, Meta(gt=0.5, le=1)] = 0.96
    band: tuple[Positive, Positive] | None = None
    threshold: Annotated[float, Meta(gt=0, le=120)] | None = None
    channel: tuple[Channel, ...] = ()
    train_gap: TrainSeconds = 0.5
    train_limit: TrainSeconds = 5.0
    click_channel: Channel | None = None
    range: tuple[NotNegative, Annotated[float, Meta(gt=0, le=10_000)]] | None = None
    sound_speed: Annotated[float, Meta(ge=100, le=10_000)] = 1500.0
    sensitivity: Decibels | None = None
    gain: Decibels = 0.0
    adc_vpp: Positive = 2.0
    timezone: str | None = None
    start: str | None = None

    def __post_init__(self) -> None:
        for name, span in (("band", self.band), ("range", self.range)):
            if span and span[0] >= span[1]:
                raise UsageError(f"{name} {span[0]:g}:{span[1]:g} is inverted: give the lower end first")
        if self.click_channel and not self.range:
            raise UsageError("a click channel needs the target's distance too: add --range MIN:MAX")
        if self.click_channel in self.channel:
            raise UsageError("with clicks and echoes on one channel, give --range without --click-channel")

    @property
    def full_scale_db_re_1upa(self) -> float | None:
        """The sound level that just fills the converter's range."""
        if self.sensitivity is None:
            return None
        return 20 * math.log10(self.adc_vpp / 2) - self.sensitivity - self.gain


class Settings(Analysis, frozen=True, kw_only=True):
    """The analysis, and where its input comes from and its results go. docs/settings.md describes each."""

    inputs: tuple[str, ...] = ()
    speed: Annotated[float, Meta(ge=0.001, le=1e6)] | Literal["max"] = 1.0
    jobs: Annotated[int, Meta(ge=1, le=1024)] | None = None
    cluster: str | None = None

    device: str | None = None
    stdin: bool = False
    rate: Annotated[int, Meta(ge=1000, le=MAX_RATE_HZ)] = 500_000
    channels: Channel = 1
    encoding: Encoding = "s16le"
    backend: Backend | None = None
    duration: Positive | None = None

    format: Format = "text"
    output: str | None = None
    echoes: str | None = None
    windows: str | None = None
    minutes: str | None = None
    plot: str | None = None
    db: str | None = None
    db_budget: Positive = 10_000.0  # MB
    record: str | None = None
    record_budget: Positive = 10_000.0  # MB

    publish: str | None = None
    wait_for: Annotated[int, Meta(ge=0)] = 0
    segmenter_endpoint: str | None = None
    cochlea_endpoint: str | None = None
    decision_endpoint: str | None = None
    state_folder: str | None = None
    key: str | None = None
    server_key: str | None = None
    clients: str | None = None
    insecure: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wait_for and not self.publish:
            raise UsageError("--wait-for needs somewhere to subscribe: add --publish ENDPOINT")

    @property
    def live(self) -> bool:
        return self.stdin or self.device is not None

    def require_one_live_input(self) -> None:
        if self.stdin == bool(self.device):
            raise UsageError("give either --device NAME (`rt-sonar devices` lists them) or --stdin")

    @property
    def needs_windows(self) -> bool:
        """Whether any output takes an echo's window and response."""
        return bool(self.publish or self.db or self.windows)


def setting_name(written: str) -> str:
    """A setting's own name, from `train-gap`, `train_gap` or `Train_Gap`."""
    name = written.lower().replace("-", "_")
    if name not in Settings.__struct_fields__:
        nearest = difflib.get_close_matches(name[:100], Settings.__struct_fields__, n=1, cutoff=0)[0]
        raise UsageError(f"there is no setting {written!r}: did you mean {nearest!r}?")
    return name


def settings_from(values: Mapping[str, Any]) -> Settings:
    """Checks values as users write them: a number as text, a span as `"2:8"` or `[2, 8]`, one for a list."""
    named = {setting_name(name): value for name, value in values.items() if value is not None}
    for name, form in (("band", "LOW_HZ:HIGH_HZ"), ("range", "MIN:MAX")):
        if isinstance(text := named.get(name), str):
            if text.count(":") != 1:
                raise UsageError(f"{name} {text!r} must have the form {form}")
            named[name] = text.split(":")
    for name in named.keys() & {"channel", "inputs"}:
        named[name] = named[name] if isinstance(named[name], list | tuple) else [named[name]]
    return Settings(**{name: _checked(name, value) for name, value in named.items()})


def _checked(name: str, value: object) -> Any:
    kind = _KINDS[name]
    if kind in (str, str | None, tuple[str, ...]):
        # File names need not be UTF-8, which msgspec insists on.
        parts = value if isinstance(value, list | tuple) and name == "inputs" else [value]
        if all(isinstance(part, str | os.PathLike) and "\0" not in str(part) for part in parts):
            return tuple(map(str, parts)) if name == "inputs" else str(value)
        raise UsageError(f"{name} cannot be {value!r}: it must be text")
    try:
        return msgspec.convert(_as_typed(value), kind, strict=False)
    except (msgspec.ValidationError, OverflowError) as error:
        problem = str(error).partition(" - at ")[0].replace(" | null", "").lower()
        for term, plain in _PLAIN_WORDS.items():
            problem = problem.replace(term, plain)
        raise UsageError(f"{name} cannot be {value!r}: {problem}") from None


def _as_typed(value: object) -> object:
    """Numbers as Python reads them (`.5`, `+6`, numpy's own), and choices in either case."""
    if isinstance(value, list | tuple):
        return [_as_typed(part) for part in value]
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return value
    try:
        return float(value)
    except ValueError:
        return str(value).lower()


_KINDS = {field.name: field.type for field in msgspec.structs.fields(Settings)}
_PLAIN_WORDS = {
    "`float`": "a number",
    "`int`": "a whole number",
    "`str`": "text",
    "`bool`": "true or false",
    "`array`": "a list",
    "invalid enum value": "there is no choice",
}
