"""The feed's figures for Prometheus. docs/monitor.md lists them."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector, CollectorRegistry
from starlette.requests import Request
from starlette.responses import Response

from rt_sonar.monitor.live_feed import LiveFeed
from rt_sonar.monitor.station import Station

HELP = {
    "station_up": "Whether the station is listening.",
    "silent_seconds": "Time since the station's last message.",
    "lag_seconds": "Time from sound to status, in a live run.",
    "echoes_total": "Echoes heard.",
    "decisions_total": "Trains judged.",
    "gaps_total": "Gaps in the input.",
    "lost_samples_total": "Samples lost in gaps.",
    "stream_holes_total": "Occasions on which this monitor missed messages.",
    "clipped_samples_total": "Samples at full scale.",
    "peak_dbfs": "The input's peak over the last second.",
    "level_dbfs": "The input's rms level over the last second.",
    "noise_dbfs": "The noise in the band that is listened to.",
    "strays_per_s": "Echoes a second that belong to no train.",
    "dead": "Whether the channel gives no signal.",
    "swamped": "Whether pulses come too thickly for tracking.",
    "pages": "Open monitor pages.",
}

Sample = tuple[str, dict[str, str], float | None]


class Metrics(Collector):
    def __init__(self, feed: LiveFeed) -> None:
        self._feed = feed
        self._registry = CollectorRegistry()
        self._registry.register(self)

    async def serve(self, request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), headers={"content-type": content_type})

    def collect(self) -> Iterator[Metric]:
        families = {name: _family(name) for name in HELP}
        families["pages"].add_sample("rt_sonar_pages", {}, self._feed.pages)
        for station in self._feed.stations:
            for name, labels, value in _samples(station):
                if value is not None:
                    families[name].add_sample(
                        f"rt_sonar_{name}", {"station": station.endpoint} | labels, value
                    )
        yield from families.values()


def _family(name: str) -> Metric:
    stem = name.removesuffix("_total")
    return Metric(f"rt_sonar_{stem}", HELP[name], "gauge" if stem == name else "counter")


def _samples(station: Station) -> Iterator[Sample]:
    yield "station_up", {}, int(station.state == "listening")
    yield "silent_seconds", {}, station.silent_s
    yield "echoes_total", {}, station.echoes
    yield "gaps_total", {}, station.gaps
    yield "lost_samples_total", {}, station.lost_samples
    yield "stream_holes_total", {}, station.holes
    for (label, outcome), count in station.decisions.items():
        yield "decisions_total", {"label": label, "outcome": outcome}, count
    for channel, count in station.clipped_samples.items():
        yield "clipped_samples_total", {"channel": str(channel)}, count
    if station.state in ("listening", "deaf") and station.status:  # a stale level would pass for a steady one
        yield "lag_seconds", {}, station.status.lag_s
        for levels in station.status.channels:
            for name in ("peak_dbfs", "level_dbfs", "noise_dbfs", "strays_per_s", "dead", "swamped"):
                yield name, {"channel": str(levels.channel)}, getattr(levels, name)
