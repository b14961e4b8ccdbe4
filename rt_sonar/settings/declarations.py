"""Each setting's type, limits, default and help, grouped by the part of the program that needs it."""

import math
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct, structs, to_builtins

from rt_sonar.errors import UsageError
from rt_sonar.settings.places import check_places

MIN_RATE_HZ = 1000
MAX_RATE_HZ = 10_000_000
MAX_CHANNELS = 256
LONGEST_PULSE_S = 0.02
LONGEST_TRAIN_S = 86_400
# The settings that a model keeps from its training, besides its band and its threshold.
KEPT = ("train_gap", "train_limit", "range", "click_channel", "sound_speed")
NODES = ("capture", "segmenter", "cochlea", "decision")

Positive = Annotated[float, Meta(gt=0, le=1e12)]
Decibels = Annotated[float, Meta(ge=-400, le=400)]
Metres = Annotated[float, Meta(ge=0, le=10_000)]
Rate = Annotated[int, Meta(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)]
Coordinate = Annotated[float, Meta(ge=-1e8, le=1e8)]
Channel = Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]
Threshold = Annotated[float, Meta(gt=0, le=120)]
TrainSeconds = Annotated[float, Meta(ge=0.001, le=LONGEST_TRAIN_S)]
Format = Literal["text", "json", "csv", "raven", "audacity"]
Encoding = Literal["s16le", "s24le", "s32le", "f32le"]


class Help(NamedTuple):
    """How `--help` shows a setting. `form` stands for its value; numbers joined by colons are a span."""

    form: str
    text: str


class Analysis(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The settings that results depend on. None means the model's own, or not in use."""

    model: Annotated[str, Help("NAME|FILE", "A shipped model, a model file, or none to segment only.")] = (
        "bottles"
    )
    criterion: Annotated[
        float, Meta(gt=0.5, le=1), Help("X", "The confidence ratio that decides a train.")
    ] = 0.96
    band: Annotated[
        tuple[Positive, Positive] | None, Help("LOW_HZ:HIGH_HZ", "Where to listen for echoes. [the model's]")
    ] = None
    threshold: Annotated[
        Threshold | None, Help("DB", "An echo's energy over the noise. [about one false echo an hour]")
    ] = None
    pulse_length: Annotated[
        Annotated[float, Meta(ge=1e-5, le=LONGEST_PULSE_S)] | None,
        Help("S", "With --model none: hear pulses that last up to this long. [a click's length]"),
    ] = None
    sample_rate: Annotated[Rate | None, Help("HZ", "Of pings in a file that does not state it.")] = None
    channel: Annotated[tuple[Channel, ...], Help("N", "Analyse this channel, from 1; repeatable. [all]")] = ()
    train_gap: Annotated[TrainSeconds, Help("S", "The pause that ends a train.")] = 0.5
    train_limit: Annotated[TrainSeconds, Help("S", "Cut a train after this long.")] = 5.0
    range: Annotated[
        tuple[Metres, Metres] | None,
        Help("MIN:MAX", "Active sonar: keep one echo a click, from this many metres away."),
    ] = None
    click_channel: Annotated[
        Channel | None, Help("N", "Where outgoing clicks are heard. [the echoes' own channel]")
    ] = None
    hydrophones: Annotated[
        tuple[tuple[Coordinate, Coordinate, Coordinate], ...] | None,
        Help("X,Y,Z;X,Y,Z…", "The channels are one array, at these places in metres: gives bearings."),
    ] = None
    sound_speed: Annotated[float, Meta(ge=100, le=10_000), Help("M/S", "For --range and --hydrophones.")] = (
        1500.0
    )
    sensitivity: Annotated[
        Decibels | None, Help("DB", "The hydrophone's, in dB re 1 V/µPa: gives levels in dB re 1 µPa.")
    ] = None
    gain: Annotated[Decibels, Help("DB", "All gain between hydrophone and converter. [0]")] = 0.0
    adc_vpp: Annotated[Positive, Help("V", "The converter's range, peak to peak.")] = 2.0
    timezone: Annotated[
        str | None, Help("ZONE", "Of the recorder's clock, such as Europe/Oslo. [the file's, or UTC]")
    ] = None
    start: Annotated[str | None, Help("TIME", "When the input starts, whatever its files say.")] = None
    clock_offset: Annotated[
        Annotated[float, Meta(ge=-4e9, le=4e9)] | None, Help("S", "Add this to the time of every file.")
    ] = None
    name_pattern: Annotated[
        str | None, Help("PATTERN", "How the files' names give the time, such as %d%m%y_%H%M%S.")
    ] = None
    click_rate: Annotated[Rate | None, Help("HZ", "The sample rate of stored clicks. [worked out]")] = None

    def __post_init__(self) -> None:
        for name, span in (("band", self.band), ("range", self.range)):
            if span and span[0] >= span[1]:
                raise UsageError(f"{name} {span[0]:g}:{span[1]:g} is inverted: give the lower end first")
        if self.pulse_length and self.model.lower() != "none":
            raise UsageError("a model has its own window: give --pulse-length only with --model none")
        if not self.model.strip():
            raise UsageError("the model has no name: give a shipped model, a model file, or none")
        if self.sensitivity is not None and self.sensitivity >= 0:
            raise UsageError(
                f"sensitivity cannot be {self.sensitivity:g}: it is negative, in dB re 1 V/µPa. "
                "For a SoundTrap whose calibration is 176 dB, give -176"
            )
        if self.start and self.clock_offset is not None:
            raise UsageError("--start and --clock-offset both correct the time: give one of them")
        if self.click_channel and not self.range:
            raise UsageError("a click channel needs the target's distance too: add --range MIN:MAX")
        if self.click_channel in self.channel:
            raise UsageError("with clicks and echoes on one channel, give --range without --click-channel")
        if self.hydrophones is not None:
            check_places(self.hydrophones)

    @property
    def full_scale_db_re_1upa(self) -> float | None:
        """The sound level that just fills the converter's range."""
        if self.sensitivity is None:
            return None
        return 20 * math.log10(self.adc_vpp / 2) - self.sensitivity - self.gain


class Files(Struct, frozen=True, kw_only=True):
    """The input files, and how quickly to work through them."""

    inputs: tuple[str, ...] = ()
    speed: Annotated[
        Annotated[float, Meta(ge=0.001, le=1e6)] | Literal["max"], Help("X|max", "Times real time.")
    ] = 1.0
    repeat: Annotated[int, Meta(ge=1, le=10**9), Help("N", "Play the inputs this many times.")] = 1
    jobs: Annotated[
        Annotated[int, Meta(ge=1, le=1024)] | None, Help("N", "Processes to work in. [one a core]")
    ] = None
    cluster: Annotated[str | None, Help("ADDRESS", "Send the files to this Dask scheduler.")] = None


class LiveInput(Struct, frozen=True, kw_only=True):
    """The device or pipe that a live run captures."""

    device: Annotated[str | None, Help("NAME", "The sound device, as `rt-sonar devices` names it.")] = None
    stdin: Annotated[bool, Help("", "Take raw interleaved samples from standard input.")] = False
    rate: Annotated[Rate, Help("HZ", "The input's sample rate.")] = 500_000
    channels: Annotated[Channel, Help("N", "The input's number of channels.")] = 1
    encoding: Annotated[Encoding, Help("s16le|s24le|s32le|f32le", "The input's kind of sample.")] = "s16le"
    backend: Annotated[
        Literal["portaudio", "alsa"] | None,
        Help("portaudio|alsa", "How to reach the device. [ALSA on Linux, else PortAudio]"),
    ] = None
    duration: Annotated[Positive | None, Help("S", "Stop after this long. [at Ctrl-C]")] = None

    @property
    def name(self) -> str:
        return self.device or "stdin"


class Exports(Struct, frozen=True, kw_only=True):
    """The files that results are written to."""

    format: Annotated[Format, Help("text|json|csv|raven|audacity", "Of the results.")] = "text"
    output: Annotated[str | None, Help("FILE", "Write the results here. [standard output]")] = None
    echoes: Annotated[str | None, Help("FILE", "Also write every echo's measures, as CSV.")] = None
    windows: Annotated[
        str | None, Help("FILE", "Also write the echoes' windows, as recorded trains (.npz).")
    ] = None
    minutes: Annotated[str | None, Help("FILE", "Also write detection-positive minutes by hour, as CSV.")] = (
        None
    )
    plot: Annotated[str | None, Help("FILE", "Also draw an overview (.png, .pdf or .svg).")] = None


class Storage(Struct, frozen=True, kw_only=True):
    """What a run keeps on disk, and how many megabytes each may take."""

    db: Annotated[str | None, Help("FILE", "Also store the run in this SQLite log.")] = None
    db_budget: Annotated[
        Positive, Help("MB", "Past this size the log drops old windows, never decisions.")
    ] = 10_000.0
    record: Annotated[str | None, Help("FOLDER", "Save the sound around each train.")] = None
    record_budget: Annotated[Positive, Help("MB", "Past this size the oldest recordings are removed.")] = (
        10_000.0
    )


class Network(Struct, frozen=True, kw_only=True):
    """Where a run publishes, and where separately started nodes find each other."""

    publish: Annotated[
        str | None, Help("ENDPOINT", "Publish every message, for instance on tcp://127.0.0.1:5556.")
    ] = None
    wait_for: Annotated[int, Meta(ge=0), Help("N", "Start once this many subscribers have joined.")] = 0
    segmenter_endpoint: str | None = None
    cochlea_endpoint: str | None = None
    decision_endpoint: str | None = None
    state_folder: str | None = None

    def __post_init__(self) -> None:
        if self.wait_for and not self.publish:
            raise UsageError("--wait-for needs somewhere to subscribe: add --publish ENDPOINT")


class Keys(Struct, frozen=True, kw_only=True):
    """The CURVE keys that endpoints beyond loopback need."""

    key: Annotated[str | None, Help("FILE", "This side's secret key, for endpoints beyond loopback.")] = None
    server_key: Annotated[str | None, Help("FILE", "The station's public key.")] = None
    clients: Annotated[str | None, Help("FOLDER", "The public keys of the subscribers to admit.")] = None
    insecure: Annotated[bool, Help("", "Go beyond loopback with no keys.")] = False

    @property
    def within_station(self) -> "Keys":
        """The keys between a station's own processes: both ends hold its secret key, and admit no other."""
        return Keys(key=self.key, insecure=self.insecure)


class Alerts(Struct, frozen=True, kw_only=True):
    """Which decisions the monitor raises, and the commands that it runs."""

    alert: Annotated[
        tuple[str, ...], Help("LABEL", "Raise an alert when a train is decided as this; repeatable.")
    ] = ()
    alert_pause: Annotated[
        float, Meta(ge=0, le=1e7), Help("S", "Alert again only after this long without the label. [0]")
    ] = 0.0
    on_alert: Annotated[
        str | None, Help("COMMAND", "Run this for each alert, with the decision as JSON.")
    ] = None
    on_alarm: Annotated[
        str | None,
        Help("COMMAND", "Run this when a station goes deaf, stops or is gone, and when it is back."),
    ] = None


class Settings(Struct, frozen=True, kw_only=True):
    """All the parts. Users write them as one flat list, which docs/settings.md describes."""

    analysis: Analysis = Analysis()
    files: Files = Files()
    live_input: LiveInput = LiveInput()
    exports: Exports = Exports()
    storage: Storage = Storage()
    network: Network = Network()
    keys: Keys = Keys()
    alerts: Alerts = Alerts()

    @property
    def live(self) -> bool:
        return self.live_input.stdin or self.live_input.device is not None

    @property
    def needs_windows(self) -> bool:
        """Whether any output takes an echo's window and response."""
        return bool(self.network.publish or self.storage.db or self.exports.windows)

    @property
    def needs_background(self) -> bool:
        """Whether any output takes the noise level, and the times when the input was dead."""
        return bool(self.storage.db or self.exports.minutes or self.network.publish)

    def as_flat_dict(self) -> dict[str, Any]:
        """The settings that a log keeps of its run. Not the monitor's: a command may hold a password."""
        parts = [structs.asdict(part) for part in structs.astuple(self) if part is not self.alerts]
        return {name: to_builtins(value) for part in parts for name, value in part.items()}
