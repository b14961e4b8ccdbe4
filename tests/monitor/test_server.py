"""The monitor over HTTP and WebSocket, and its command."""

import json
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from commands import configured, eventually, free_endpoint, run
from prometheus_client.parser import text_string_to_metric_families
from streams import recording, train
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from rt_sonar.events.messages import ChannelStatus, Status
from rt_sonar.monitor import server
from rt_sonar.net.curve import make_keys
from rt_sonar.store.corrections import reviewed_trains

LABEL = "/reviews"


def feed(address, **options):
    return connect(f"ws://127.0.0.1:{urlsplit(address).port}/feed", proxy=None, **options)


def samples(answer):
    families = text_string_to_metric_families(answer.content.decode())
    return {
        (s.name.removeprefix("rt_sonar_"), *s.labels.values()): s.value for f in families for s in f.samples
    }


def test_health_and_metrics_follow_the_station(serve, ask, new_station):
    station = new_station()
    address, name, label = serve(station.endpoint), station.endpoint, 'a "b"\n'
    assert (ask(address, "/healthz").status, ask(address, "/healthz").json()["stations"]) == (
        503,
        {name: "waiting"},
    )
    station.publish(train(0, 1.0, label))
    eventually(lambda: ask(address, "/healthz").status == 200)

    def measured():
        station.publish(
            [Status("a.wav", 2, None, [ChannelStatus(1, -3, -40, None, 0, False)], 4, 0, 0, 0.02)]
        )
        return (found := samples(ask(address, "/metrics"))).get(("lag_seconds", name)) and found

    found = eventually(measured)
    assert found["echoes_total", name] == 4
    assert found["decisions_total", label, "decided", name] == found["station_up", name] == 1
    assert (found["peak_dbfs", "1", name], found["dead", "1", name]) == (-3, 0)
    station.close()
    eventually(lambda: ask(address, "/healthz").json() == {"ok": False, "stations": {name: "quiet"}})
    assert ("peak_dbfs", "1", name) not in samples(ask(address, "/metrics"))


def test_twenty_pages_with_one_stalled_lose_no_message(serve, ask, new_station, stack):
    station = new_station()
    address = serve(station.endpoint)
    stalled, *pages = [stack.enter_context(feed(address, max_queue=1, close_timeout=0)) for _ in range(20)]
    for _ in range(50):
        stalled.send("{}")  # and never reads
    for number in range(5):
        station.publish(train(number, 2.0 * number, echoes=500))
        for page in pages:

            def heard(page=page):
                page.send('{"channel": 1}')
                return json.loads(page.recv())["stations"][0]["echoes"]

            eventually(lambda number=number: heard() == 500 * (number + 1))
    found = samples(ask(address, "/metrics"))
    assert (found["pages",], found["stream_holes_total", station.endpoint]) == (20, 0)


@pytest.mark.parametrize("wish", ["", "[1]", '{"since": "x"}', b"\0", "[" * 1000, " " * 5000])
def test_a_senseless_wish_ends_only_that_feed(serve, wish, caplog):
    address = serve()
    with feed(address) as page:
        page.send(wish)
        with pytest.raises(ConnectionClosed):
            page.recv()
    with feed(address) as page:
        page.send('{"station": -5, "channel": 99}')
        assert json.loads(page.recv())["detail"] is None
    assert not caplog.records


def test_a_station_with_keys_admits_or_refuses(serve, ask, new_station, tmp_path):
    (public, secret), (_, stranger) = make_keys(tmp_path / "station"), make_keys(tmp_path / "stranger")
    station = new_station(key=str(secret))
    admitted = serve(station.endpoint, key=str(secret))
    station.publish(train(0, 1.0))
    eventually(lambda: ask(admitted, "/healthz").status == 200)
    refused = serve(station.endpoint, key=str(stranger), server_key=str(public))
    eventually(lambda: ask(refused, "/healthz").json()["stations"] == {station.endpoint: "refused"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Host": "localhost.other.example", "Origin": "http://localhost.other.example"},
        {"Host": "other.example@localhost"},
        {"Host": "192.0.2.1"},
        {"Host": ""},
    ],
)
def test_other_origins_and_foreign_hosts_are_refused(serve, ask, log_of, tmp_path, headers):
    address = serve(db=log_of(recording()))
    change = {"key": ask(address, "/trains").json()["entries"][0]["key"], "was": None, "label": "x"}
    assert ask(address, LABEL, {"changes": [change]}, **headers).status == 403
    assert ask(address, "/logbook/notes", {"text": "x"}, **headers).status == 403
    assert ask(address, "/trains", **headers).status == 403
    assert not list(reviewed_trains(tmp_path / "log.db"))


def test_the_feed_and_writes_are_for_the_pages_own_origin(serve, ask, log_of):
    address = serve(db=log_of(recording()))
    with pytest.raises(InvalidStatus, match="403"), feed(address, origin="http://other.example"):
        pass
    for host in ("localhost:9000", "[::1]:9000"):  # as through an SSH tunnel
        assert ask(address, LABEL, {"changes": []}, Host=host, Origin=f"http://{host}").status == 200
    assert "default-src 'none'" in ask(address, "/").headers["content-security-policy"]
    assert ask(address, "/../server.py").status == 404


def test_beyond_loopback_everything_needs_the_token(monitor, ask, log_of):
    address = monitor("--host", "0.0.0.0", "--db", log_of(recording()))[1]
    token = urlsplit(address).query.removeprefix("token=")
    for path in (
        "/",
        "/main.js",
        "/healthz",
        "/metrics",
        "/trains.csv",
        "/?token=%C3%A9",
        f"/?token={token}x",
    ):
        assert ask(address, path).status == 401
    assert ask(address, LABEL, {"changes": []}).status == 401
    with pytest.raises(InvalidStatus), feed(address):
        pass
    welcome = ask(address, f"/?token={token}")
    assert (welcome.status, welcome.headers["location"]) == (303, "/")
    cookie = welcome.headers["set-cookie"].partition(";")[0]
    assert ask(address, LABEL, {"changes": []}, Cookie=cookie, Host="192.0.2.1:8556").status == 200
    assert ask(address, LABEL, {"changes": []}, Cookie=cookie, Host="other.example").status == 403
    assert ask(address, "/metrics", Authorization=f"Bearer {token}").status == 200


def test_the_operators_token_is_used_even_on_loopback(serve, ask, monkeypatch):
    monkeypatch.setenv("RT_SONAR_TOKEN", "a-long-enough-token")
    address = serve()
    assert address.endswith("/?token=a-long-enough-token")
    assert ask(address, "/").status == 401
    monkeypatch.setenv("RT_SONAR_TOKEN", "short")
    assert "16 to 200" in run("monitor", "--port", 0, status=2).stderr


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(ask, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        (line,) = run("monitor", "--port", port, status=1).stderr.splitlines()
        assert f"port {port}: address already in use: choose another with --port" in line
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with server.serving([], configured().keys, None) as address:
            assert urlsplit(address).port != port
            assert ask(address, "/healthz").status == 200


def test_wrong_arguments_get_one_line(tmp_path):
    (tmp_path / "notes.txt").write_text("not a log, but long enough to be read as one")
    assert "not an endpoint" in run("monitor", "5556", "--port", 0, status=2).stderr
    assert (
        "name an rt-sonar log" in run("monitor", "--db", tmp_path / "notes.txt", "--port", 0, status=1).stderr
    )


def test_a_stations_settings_file_is_enough_and_sigterm_ends_it(monitor, ask, log_of, tmp_path):
    endpoint = free_endpoint()
    (tmp_path / "station.toml").write_text(f"publish = '{endpoint}'\ndb = '{log_of(recording())}'\n")
    process, address = monitor("--config", tmp_path / "station.toml")
    assert list(ask(address, "/healthz").json()["stations"]) == [endpoint]
    assert len(ask(address, "/trains").json()["entries"]) == 2
    with (
        feed(address, close_timeout=0) as stalled,
        socket.create_connection(("127.0.0.1", urlsplit(address).port)) as slow,
    ):
        stalled.send('{"since": 99}')
        slow.sendall(f"POST {LABEL} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n".encode())
        process.send_signal(signal.SIGTERM)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)


def test_the_missing_extra_is_named():
    program = "import sys; sys.modules['uvicorn'] = None; from rt_sonar.__main__ import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "monitor"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("rt-sonar: this needs the monitor extra (uvicorn is missing)")
